"""NVML's lists of processes inside a tenant."""

import itertools

import pytest
from tenant_support import GIB, MIB, SUCCESS, Puppet, assert_one_line, under
from view_support import (
    DETAIL_LIST_V1,
    FORMS,
    INSUFFICIENT_SIZE,
    KINDS,
    NO_INSTANCE,
    NOT_SUPPORTED,
    UNINITIALIZED,
    Monitor,
    tenant_named,
)

TEAM = ("--name", "team", "--memory", "12G")


def members(machine, count):
    """PID -> bytes for new members of the team, by what each adds to the tenant's use."""
    sizes = {}
    for number in range(1, count + 1):
        puppet = under(machine, *TEAM).open()
        puppet.take(number * 64 * MIB)
        used = tenant_named(machine, "team")["memory_used_bytes"]
        sizes[puppet.process.pid] = used - sum(sizes.values())
    return sizes


def on_odd_nvml(machine, *flags, **variables):
    """A monitor whose NVML is monitor/odd_nvml.c."""
    folder = machine.build / "tests" / "tenant" / "monitor" / "odd"
    env = {"LD_LIBRARY_PATH": folder, "LD_PRELOAD": machine.library, "TRANCHE_NAME": "team"}
    return Monitor(machine, *flags, env=env | variables)


@pytest.mark.scenario
def test_every_form_lists_the_tenants_processes_and_no_others(machine):
    Puppet(machine).open().take(GIB)
    under(machine, "--memory", "2G").open().take(GIB)
    expected = members(machine, 2)
    monitor = Monitor(machine, *TEAM)
    for form in FORMS:
        assert monitor.processes("Compute", form) == expected
        assert monitor.processes("Graphics", form) == monitor.processes("MPSCompute", form) == {}
    for form in FORMS[1:]:
        instances = {entry[2:] for entry in monitor.listing(form=form).entries}
        assert instances == {(NO_INSTANCE, NO_INSTANCE)}
    assert monitor.said() == []


@pytest.mark.parametrize(
    "setting", ["NVML_PIDS=foreign", "NVML_PIDS=empty", "NVML_PIDS=unsupported", "CARD=p4"]
)
def test_the_list_needs_no_help_from_nvml(machine, setting):
    name, value = setting.split("=")
    machine.env[f"TRANCHE_SIM_{name}"] = value
    worker = under(machine, "--name", "small", "--memory", "2G").open()
    worker.take(GIB)
    used = tenant_named(machine, "small")["memory_used_bytes"]
    bare = Monitor(machine).listing(form="details")
    assert bare.result == NOT_SUPPORTED or worker.process.pid not in [e.pid for e in bare.entries]

    monitor = Monitor(machine, "--name", "small")
    for form in FORMS:
        assert monitor.processes("Compute", form) == {worker.process.pid: used}
        assert monitor.processes("Graphics", form) == {}


def test_many_members_are_all_listed(machine):
    expected = members(machine, 9)
    assert Monitor(machine, *TEAM).processes() == expected


@pytest.mark.scenario
def test_a_tenant_lists_those_nested_in_it_and_not_those_around_it(machine):
    inner = (*TEAM, "--", machine.tranche, "run", "--name", "inner", "--memory", "2G")
    outer = members(machine, 1)
    worker = under(machine, *inner).open()
    worker.take(GIB)
    nested = {worker.process.pid: tenant_named(machine, "inner")["memory_used_bytes"]}
    assert Monitor(machine, *inner).processes() == nested
    assert Monitor(machine, *TEAM).processes() == outer | nested


@pytest.mark.scenario
@pytest.mark.parametrize("form", FORMS)
def test_the_sizing_protocol(machine, form):
    Puppet(machine).open()
    monitor = Monitor(machine, *TEAM)
    assert monitor.listing(form=form, room=0, has_array=False) == (SUCCESS, 0, [])
    members(machine, 2)
    for room, has_array in ((0, False), (0, True), (1, True)):
        assert monitor.listing("Compute", form, room, has_array) == (INSUFFICIENT_SIZE, 2, [])
    assert monitor.listing(form=form, room=2)[:2] == (SUCCESS, 2)


@pytest.mark.scenario
def test_bad_arguments_get_nvmls_own_answers(machine):
    def results(monitor):
        lists = list(itertools.product(KINDS, FORMS))
        seen = [monitor.listing(*each, room=-1).result for each in lists]
        seen += [monitor.listing(*each, room=4, has_array=False).result for each in lists]
        seen += [monitor.do("details", *bad, 4, 1)[0] for bad in ((1, 0), (DETAIL_LIST_V1, 9))]
        # The real NVML crashes on a null card.
        for step in [("stop",)] if machine.real else [("choose", 99), ("stop",)]:
            monitor.do(*step)
            seen += [monitor.listing(*each).result for each in lists]
        return seen

    members(machine, 1)
    monitor = Monitor(machine, *TEAM)
    seen = results(monitor)
    assert seen == results(Monitor(machine))
    assert seen[-1] == UNINITIALIZED
    assert monitor.said() == []


def test_a_member_that_draws_is_in_the_graphics_list(machine):
    expected = members(machine, 2)
    pid, uuid = min(expected), tenant_named(machine, "team")["gpu_uuid"]
    monitor = on_odd_nvml(machine, ODD_UUID=uuid, ODD_PID=pid)
    assert monitor.processes("Graphics") == {pid: expected[pid]}
    assert monitor.processes("Compute") == expected


def test_a_mig_instance_is_known_by_its_uuid_and_named_in_the_list(machine):
    ((pid, used),) = members(machine, 1).items()
    uuid = tenant_named(machine, "team")["gpu_uuid"].replace("GPU-", "MIG-")
    monitor = on_odd_nvml(machine, ODD_UUID=uuid)
    assert monitor.listing().entries == [(pid, used, 5, 1)]
    assert monitor.do("memory", 1) == [SUCCESS, 12 * GIB, used, 12 * GIB - used]


def test_an_nvml_that_cannot_tell_what_is_reserved_gives_a_share_of_its_total(machine):
    uuid = "GPU-00000000-0000-0000-0000-000000000000"
    monitor = on_odd_nvml(machine, ODD_UUID=uuid, TRANCHE_MEMORY="25%")
    assert monitor.do("memory", 1) == [SUCCESS, 10 * GIB, 0, 10 * GIB]


@pytest.mark.parametrize("uuid", ["", "GPU-", "GPU-0", "MIG-GPU-00000000/1/0", "GPU-" + "0" * 33])
def test_a_uuid_of_an_unknown_form_is_reported(machine, uuid):
    members(machine, 1)
    monitor = on_odd_nvml(machine, ODD_UUID=uuid)
    assert monitor.processes() == monitor.processes() == {}
    assert_one_line(monitor.said(), "unknown form")


def test_a_newer_kind_of_list_passes_through_with_one_warning(machine):
    monitor = on_odd_nvml(machine, TRANCHE_MEMORY="4G")
    for _ in range(2):
        assert monitor.do("details", DETAIL_LIST_V1 + (1 << 24), 0, 0, 0)[0] == INSUFFICIENT_SIZE
    assert_one_line(monitor.said(), "nvmlDeviceGetRunningProcessDetailList", "upgrade")
