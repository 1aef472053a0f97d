"""What each of HAMi-core's variables means, with the library preloaded as libvgpu.so."""

import pytest
from hami_support import CACHE, COMPUTE, MEMORY, drop_in
from tenant_support import (
    GIB,
    MIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_near_cap,
    assert_one_line,
    only_tenant,
    tenants,
)
from view_support import Monitor

INVALID_VALUE = 1
POLICY, PRIORITY = "GPU_CORE_UTILIZATION_POLICY", "CUDA_TASK_PRIORITY"


def start(machine, variables):
    return Puppet(machine, env=drop_in(machine, **variables))


@pytest.mark.scenario
def test_the_quota_and_the_cap_hold(machine):
    variables = {f"{MEMORY}_0": "2048m", COMPUTE: 33, CACHE: machine.scratch / "own.cache"}
    puppet = start(machine, variables).open()
    assert puppet.memory()[1:] == (2 * GIB, 2 * GIB)
    assert [puppet.ask_for(GIB), puppet.ask_for(GIB)] == [SUCCESS, OUT_OF_MEMORY]
    shown = Monitor(machine, env=drop_in(machine, **variables)).figures()
    assert (shown.total, shown.used) == (2 * GIB, puppet.used())
    assert_near_cap(puppet.busy_percent(), 33)
    assert_one_line(puppet.said(), "refused 1 GiB")


@pytest.mark.scenario
def test_a_card_is_found_by_its_index_when_cuda_shows_only_some(machine):
    variables = {f"{MEMORY}_0": "2g", f"{MEMORY}_1": "1g", "CUDA_VISIBLE_DEVICES": 0}
    puppet = start(machine, variables | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}).open()
    assert (puppet.memory().total, puppet.said()) == (2 * GIB, [])


@pytest.mark.parametrize(
    ("variables", "quota_bytes", "cap"),
    [
        *(({MEMORY: text}, 4 * GIB, None) for text in ("4g", "4096M", "4194304k", "4Gi", " 4G ")),
        ({MEMORY: "4294967297"}, 4 * GIB + 1, None),
        ({f"{MEMORY}_0": "4294967297"}, 4 * GIB + 1, None),
        ({MEMORY: "1g", f"{MEMORY}_0": "3g"}, 3 * GIB, None),
        ({MEMORY: "3g", f"{MEMORY}_0": "0"}, 3 * GIB, None),
        ({f"{MEMORY}_0": "0m", COMPUTE: "0"}, None, None),
        ({MEMORY: "", COMPUTE: "100"}, None, None),
        ({COMPUTE: "150"}, None, None),
        ({COMPUTE: "1"}, None, 1),
        ({COMPUTE: "12.5%"}, None, 12.5),
        ({COMPUTE: "30", f"{COMPUTE}_0": "0"}, None, 30),
        ({COMPUTE: "30", POLICY: "FORCE"}, None, 30),
        ({COMPUTE: "30", POLICY: "default"}, None, 30),
        ({MEMORY: "4g", f"{COMPUTE}_0": "30", POLICY: "disable"}, 4 * GIB, None),
        ({MEMORY: "2027m", "GPU_PORTION": "0.18"}, 2027 * MIB, None),
        ({MEMORY: "4g", "CUDA_OVERSUBSCRIBE": "true", "ACTIVE_OOM_KILLER": "1"}, 4 * GIB, None),
        ({"GPU_PORTION": "1.00"}, None, None),
    ],
    ids=str,
)
def test_spellings(machine, variables, quota_bytes, cap):
    puppet = start(machine, variables).open()
    tenant = only_tenant(machine)
    assert (tenant["memory_limit_bytes"], tenant["compute_limit_percent"]) == (quota_bytes, cap)
    assert puppet.said() == []


def test_a_portion_limits_memory_where_kai_gave_no_size(machine):
    card_bytes = Puppet(machine).open().memory().total
    assert start(machine, {"GPU_PORTION": "0.25"}).open().memory().total == card_bytes // 4


@pytest.mark.parametrize(
    ("rank", "priority"), [(None, "normal"), (0, "high"), (1, "normal"), (2, "low"), (9, "low")]
)
def test_priorities(machine, rank, priority):
    start(machine, {MEMORY: "4g", PRIORITY: rank}).open()
    assert only_tenant(machine)["priority"] == priority


@pytest.mark.parametrize(
    ("variables", "talks"),
    [
        ({"LIBCUDA_LOG_LEVEL": 2}, False),
        ({"LIBCUDA_LOG_LEVEL": 3}, True),
        ({"LIBCUDA_LOG_LEVEL": 4, "TRANCHE_LOG": "warn"}, False),
    ],
    ids=str,
)
def test_log_levels(machine, variables, talks):
    said = start(machine, {MEMORY: "4g"} | variables).open().said()
    assert any("attached to tenant" in line for line in said) == talks


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((MEMORY, text) for text in ("4x", "-1", "4096", "50%", "0x100000000", "9" * 30 + "g")),
        (f"{MEMORY}_3", "lots"),
        (f"{MEMORY}_16", "4g"),
        (f"{MEMORY}_00", "4g"),
        (f"{MEMORY}0", "4g"),
        (COMPUTE.lower(), "30"),
        *((COMPUTE, text) for text in ("0.3", "-5", "3O")),
        (POLICY, "off"),
        (PRIORITY, "-1"),
        *(("GPU_PORTION", text) for text in ("50", "0.0000001")),
        ("CUDA_OVERSUBSCRIBE", "perhaps"),
        ("LIBCUDA_LOG_LEVEL", "loud"),
    ],
)
def test_a_bad_value_stops_cuda_and_is_named(machine, name, text):
    variables = {f"{COMPUTE}_1": 50, name: text}
    puppet = start(machine, variables)
    assert puppet.do("init") == INVALID_VALUE
    assert_one_line(puppet.said(), name)
    assert tenants(machine) == []
    shell = machine.run("true", env=drop_in(machine, **variables))
    assert (shell.returncode, shell.stderr) == (0, "")


def test_the_cache_tells_tenants_apart(machine):
    for folder in ("a", "a", "b"):
        start(machine, {MEMORY: "4g", CACHE: machine.scratch / folder}).open()
    assert sorted(len(tenant["pids"]) for tenant in tenants(machine)) == [1, 2]


@pytest.mark.parametrize("name", [MEMORY, f"{MEMORY}_0"])
@pytest.mark.parametrize("later", ["8g", "0"])
def test_a_process_cannot_raise_the_limit_of_its_running_container(machine, name, later):
    start(machine, {name: "2g"}).open()
    greedy = start(machine, {name: later}).open()
    assert_one_line(greedy.said(), "other limits")
    assert greedy.memory()[1:] == (2 * GIB, 2 * GIB)
    assert greedy.ask_for(2 * GIB) == OUT_OF_MEMORY


@pytest.mark.parametrize("name", [MEMORY, f"{MEMORY}_0"])
@pytest.mark.parametrize(("ours", "holds"), [("2G", 2 * GIB), ("8G", 4 * GIB)])
def test_the_tighter_of_their_variable_and_ours_holds(machine, name, ours, holds):
    variables = {name: "4g", "TRANCHE_MEMORY": ours}
    assert Monitor(machine, env=drop_in(machine, **variables)).figures().total == holds
    puppet = start(machine, variables).open()
    assert puppet.memory().total == holds
    assert puppet.ask_for(holds) == OUT_OF_MEMORY
    assert min(tenant["memory_limit_bytes"] for tenant in tenants(machine)) == holds


@pytest.mark.parametrize(("name", "text"), [(COMPUTE, 0), (PRIORITY, 1), ("GPU_PORTION", 0.5)])
def test_commands_name_the_variable_that_makes_a_share(machine, name, text):
    refused = machine.run(machine.tranche, "run", "--guarantee=20", "--", "true", env={name: text})
    assert refused.returncode == 125
    assert_one_line(refused.stderr.splitlines(), "--guarantee", f"HAMi's variable {name}")
    shown = machine.run(machine.tranche, "limits", env={name: text}).stdout
    assert f"HAMi's variables, such as {name}, hold this process" in shown


def test_two_copies_of_the_library_count_everything_once(machine):
    variables = drop_in(machine, **{MEMORY: "4g"})
    variables["LD_PRELOAD"] = f"{machine.library}:{variables['LD_PRELOAD']}"
    puppet = Puppet(machine, env=variables).open()
    puppet.take(GIB)
    assert puppet.used() == puppet.do("true_bytes") == only_tenant(machine)["memory_used_bytes"]
