"""Limits that differ from card to card."""

import re

import pytest
from hami_support import COMPUTE, MEMORY, card_uuids, drop_in, status
from tenant_support import (
    GIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_near_cap,
    assert_one_line,
    command,
    keep_busy,
    tenants,
)
from view_support import Monitor

QUOTAS = {f"{MEMORY}_0": "2g", f"{MEMORY}_1": "3g", f"{MEMORY}_2": "5g"}


@pytest.fixture(autouse=True)
def three_gpus(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"


def start(machine, variables, ordinal=0):
    return Puppet(machine, env=drop_in(machine, **variables)).open(ordinal)


def nvml_totals(machine, variables):
    monitor = Monitor(machine, env=drop_in(machine, **variables))
    return [monitor.figures().total for index in range(3) if monitor.do("choose", index) == SUCCESS]


def limits_by_card(machine):
    uuids = card_uuids(machine)
    return {
        uuids.index(row["gpu_uuid"]): (row["memory_limit_bytes"], row["compute_limit_percent"])
        for row in tenants(machine)
    }


def test_each_card_has_its_own_quota_in_every_view(machine):
    sizes = [2 * GIB, 3 * GIB, 5 * GIB]
    variables = QUOTAS | {COMPUTE: 60, f"{COMPUTE}_1": 20, f"{COMPUTE}_2": 100}
    assert nvml_totals(machine, variables) == sizes
    for ordinal, size in enumerate(sizes):
        puppet = start(machine, variables, ordinal)
        assert puppet.memory()[1:] == (size, size)
        puppet.fill()
        assert puppet.ask_for(GIB // 4) == OUT_OF_MEMORY
    assert limits_by_card(machine) == {0: (2 * GIB, 60), 1: (3 * GIB, 20), 2: (5 * GIB, None)}
    assert len({row["name"] for row in tenants(machine)}) == 1
    assert [gpu["memory_promised_bytes"] for gpu in status(machine)["gpus"]] == sizes
    assert nvml_totals(machine, variables | {f"{MEMORY}_1": "9g"}) == sizes


def test_each_card_has_its_own_cap(machine):
    variables = {f"{COMPUTE}_0": 15, f"{COMPUTE}_1": 45}
    slow, fast, free = keep_busy([start(machine, variables, ordinal) for ordinal in range(3)])
    assert_near_cap(slow.percent, 15)
    assert_near_cap(fast.percent, 45)
    assert free.percent > fast.percent


@pytest.mark.parametrize(
    ("visible", "gibibytes"), [("2,0", [5, 2]), ("1", [3]), ("{2},{1}", [5, 3])]
)
def test_an_index_keeps_its_card_whatever_cuda_shows(machine, visible, gibibytes):
    variables = QUOTAS | {"CUDA_VISIBLE_DEVICES": visible.format(*card_uuids(machine))}
    puppets = [start(machine, variables, ordinal) for ordinal in range(len(gibibytes))]
    assert [puppet.memory().total // GIB for puppet in puppets] == gibibytes
    assert nvml_totals(machine, variables) == [2 * GIB, 3 * GIB, 5 * GIB]


def test_the_schedulers_list_of_cards_orders_the_indices(machine):
    listed = "{2},{0},{1}".format(*card_uuids(machine))
    variables = QUOTAS | {"NVIDIA_VISIBLE_DEVICES": listed}
    sizes = [3 * GIB, 5 * GIB, 2 * GIB]
    assert nvml_totals(machine, variables) == sizes
    assert [start(machine, variables, ordinal).memory().total for ordinal in range(3)] == sizes


def test_a_card_that_no_variable_names_is_free_and_that_is_said(machine):
    card_bytes = Puppet(machine).open(1).memory().total
    puppet = start(machine, {f"{MEMORY}_0": "2g", "CUDA_VISIBLE_DEVICES": 1})
    assert puppet.memory().total == card_bytes
    assert_one_line(puppet.said(), "no GPU that this program sees has a limit", MEMORY)


def test_with_no_nvml_to_tell_the_index_the_tightest_limit_holds(machine):
    alone = machine.scratch / "driver"
    alone.mkdir()
    (alone / "libcuda.so.1").symlink_to(machine.build / "sim" / "libcuda.so.1")
    puppet = start(machine, QUOTAS | {"LD_LIBRARY_PATH": alone}, 2)
    assert puppet.memory().total == 2 * GIB
    assert "tightest" in puppet.said()[0]


def test_set_tightens_every_card_and_raises_none(machine):
    for ordinal in range(3):
        start(machine, QUOTAS, ordinal)
    said = command(machine, "set", tenants(machine)[0]["name"], "--memory=4G", "--compute=40")
    assert re.findall(r"still hold it to (\w+)", said) == ["2G", "3G"]
    assert limits_by_card(machine) == {0: (2 * GIB, 40), 1: (3 * GIB, 40), 2: (4 * GIB, 40)}
