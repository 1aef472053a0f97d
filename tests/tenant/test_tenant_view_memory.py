"""NVML's memory figures inside a tenant, held against CUDA's and those of `tranche status`."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from tenant_support import (
    GIB,
    SUCCESS,
    Puppet,
    assert_one_line,
    eventually,
    only_tenant,
    preloaded,
    run_prefix,
    tenants,
    under,
)
from view_support import MEMORY_V2, UNINITIALIZED, Figures, Monitor, alone, tenant_named

QUOTA = 4 * GIB
TEAM = ("--name", "team", "--memory", "4G")
UNUSED = Figures(total=QUOTA, used=0, free=QUOTA, reserved=0)


def figures_by_status(machine, name="team"):
    tenant = tenant_named(machine, name)
    quota, used = tenant["memory_limit_bytes"], tenant["memory_used_bytes"]
    assert used > 0
    return Figures(quota, used, quota - used, 0)


def holding(puppet, size=GIB):
    puppet.open().take(size)
    return puppet


@pytest.mark.scenario
@pytest.mark.parametrize("quota", ["4G", "12.5%"])
def test_nvml_cuda_and_status_agree(machine, quota):
    flags = ("--name", "team", "--memory", quota)
    monitor = Monitor(machine, *flags)
    before = monitor.figures()
    holding(under(machine, *flags))
    worker = holding(under(machine, *flags))

    shown, by_cuda = monitor.figures(), worker.memory()
    assert shown == figures_by_status(machine)
    assert shown.used >= 2 * GIB
    assert (shown.total, shown.free) == (by_cuda.total, by_cuda.free)
    assert before == Figures(shown.total, 0, shown.total, 0)
    monitor.finish()
    assert monitor.said() == []


@pytest.mark.scenario
def test_a_neighbour_does_not_move_the_figures(machine):
    monitor = Monitor(machine, *TEAM)
    holding(under(machine, *TEAM))
    before = monitor.figures()
    holding(Puppet(machine))
    holding(under(machine, "--memory", "3G"))
    assert monitor.figures() == before


def test_free_memory_is_lowered_when_the_card_is_short(machine):
    monitor, worker = Monitor(machine, *TEAM), holding(under(machine, *TEAM))
    before = monitor.figures()
    neighbour = Puppet(machine).open()
    neighbour.take(neighbour.memory().free - GIB)

    shown = monitor.figures()
    assert (shown.total, shown.used) == (before.total, before.used)
    assert shown.free == Monitor(machine).figures().free == worker.memory().free < before.free


@pytest.mark.scenario
def test_an_outer_quota_bounds_what_is_free(machine):
    inner = (*TEAM, "--", machine.tranche, "run", "--name", "inner", "--memory", "3G")
    monitor = Monitor(machine, *inner)
    worker = holding(under(machine, *inner), GIB // 2)
    holding(under(machine, *TEAM), 2 * GIB)

    shown, own = monitor.figures(), figures_by_status(machine, "inner")
    assert (shown.total, shown.used) == (3 * GIB, own.used)
    assert shown.free == worker.memory().free == figures_by_status(machine).free < own.free
    assert Monitor(machine, *TEAM).figures() == figures_by_status(machine)


def test_each_card_has_its_own_figures(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"
    monitor = Monitor(machine, *TEAM)
    holding(under(machine, *TEAM, env={"CUDA_VISIBLE_DEVICES": "2,0"}))
    used = []
    for index in range(3):
        monitor.do("choose", index)
        assert monitor.figures().total == QUOTA
        used.append((monitor.figures().used, len(monitor.processes())))
    assert used == [(0, 0), (0, 0), (sum(t["memory_used_bytes"] for t in tenants(machine)), 1)]
    assert used[2][0] >= GIB


@pytest.mark.scenario
def test_a_killed_process_leaves_the_figures_though_nobody_reaps_it(machine):
    monitor, victim = Monitor(machine, *TEAM), holding(under(machine, *TEAM))
    assert monitor.figures().used >= GIB
    victim.process.kill()
    assert eventually(lambda: monitor.processes() == {})
    assert monitor.figures() == UNUSED


def test_use_above_the_quota_does_not_wrap(machine):
    monitor = Monitor(machine, *TEAM)
    holding(under(machine, *TEAM), 3 * GIB)
    (record,) = machine.state.iterdir()
    with record.open("r+b") as file:
        file.seek(file.read(512).index(QUOTA.to_bytes(8, "little")))
        file.write((2 * GIB).to_bytes(8, "little"))
    assert monitor.figures() == Figures(2 * GIB, 2 * GIB, 0, 0)


def test_a_quota_above_the_card_shows_cudas_total(machine):
    monitor = alone(machine, TRANCHE_MEMORY="1000G")
    assert monitor.figures().total == Puppet(machine).open().memory().total


@pytest.mark.scenario
@pytest.mark.parametrize("name", [None, "team"])
@pytest.mark.parametrize("quota", ["4G", "12.5%"])
def test_asking_makes_no_tenant_and_starts_nothing(machine, name, quota):
    def held(monitor):
        folder = Path("/proc") / str(monitor.process.pid)
        return [len(os.listdir(folder / part)) for part in ("task", "fd")]

    variables = {"TRANCHE_MEMORY": quota, "TRANCHE_NAME": name}
    monitor, bare = alone(machine, **variables), Monitor(machine)
    shown = monitor.figures()
    assert monitor.processes() == {}
    bare.do("memory", 1)
    bare.listing()
    assert held(monitor) == held(bare)
    assert not machine.state.exists()

    total = preloaded(machine, **variables).open().memory().total
    assert shown == Figures(total, 0, total, 0)


@pytest.mark.scenario
def test_a_monitor_follows_a_tenant_that_comes_and_goes(machine):
    monitor = alone(machine, TRANCHE_MEMORY="4G", TRANCHE_NAME="team")
    for quota in ("3G", "5G"):
        assert monitor.figures() == UNUSED
        worker = holding(preloaded(machine, TRANCHE_MEMORY=quota, TRANCHE_NAME="team"))
        assert monitor.figures() == figures_by_status(machine)
        assert only_tenant(machine)["pids"] == [worker.process.pid]
        worker.finish()
    assert monitor.figures() == UNUSED
    assert tenants(machine) == []


@pytest.mark.scenario
def test_a_name_alone_finds_the_recorded_quota(machine):
    holding(under(machine, *TEAM))
    assert alone(machine, TRANCHE_NAME="team").figures() == figures_by_status(machine)


@pytest.mark.scenario
@pytest.mark.no_sanitizer("Python is not instrumented")
def test_pynvml_in_a_parent_sees_its_unnamed_tenants_worker(machine):
    script = """if True:
        import json, subprocess, sys, pynvml as nvml
        nvml.nvmlInit()
        card = nvml.nvmlDeviceGetHandleByIndex(0)
        before = nvml.nvmlDeviceGetMemoryInfo(card)
        worker = subprocess.Popen(sys.argv[1], stdin=-1, stdout=-1, bufsize=0)
        for line in (b"open 0\\n", b"allocate plain 1073741824\\n"):
            worker.stdin.write(line), worker.stdout.readline()
        after = nvml.nvmlDeviceGetMemoryInfo(card, nvml.nvmlMemory_v2)
        listed = [(p.pid, p.usedGpuMemory) for p in nvml.nvmlDeviceGetComputeRunningProcesses(card)]
        print(json.dumps([before.free, after.total, after.used, listed]), flush=True)
        sys.stdin.read()
    """
    pytest.importorskip("pynvml")
    env = {"LD_PRELOAD": machine.library, "TRANCHE_MEMORY": "4G"}
    parent = Puppet(machine, [sys.executable, "-c", script], env=env)
    seen, tenant = json.loads(parent.receive_line()), only_tenant(machine)
    used = tenant["memory_used_bytes"]
    assert used >= GIB
    assert seen == [QUOTA, QUOTA, used, [[*tenant["pids"], used]]]


@pytest.mark.scenario
def test_a_member_sees_its_own_use_whatever_becomes_of_its_variables(machine):
    monitor = Monitor(machine, *TEAM)
    monitor.do("take", GIB)
    monitor.do("set_variable", "TRANCHE_NAME", "other")
    expected = figures_by_status(machine)
    assert monitor.figures() == expected
    assert monitor.processes() == {monitor.process.pid: expected.used}


@pytest.mark.parametrize("is_member", [False, True])
def test_a_forked_child_sees_the_same(machine, is_member):
    monitor = Monitor(machine, *TEAM)
    holding(under(machine, *TEAM))
    if is_member:
        monitor.do("take", GIB)
    before = monitor.figures(), monitor.processes()
    monitor.do("fork")
    assert (monitor.figures(), monitor.processes()) == before
    assert before[0] == figures_by_status(machine)


def test_a_forked_child_may_name_another_tenant(machine):
    holding(under(machine, *TEAM))
    monitor = alone(machine)
    assert monitor.figures().total > QUOTA
    monitor.do("fork")
    monitor.do("set_variable", "TRANCHE_NAME", "team")
    assert monitor.figures() == figures_by_status(machine)


@pytest.mark.parametrize("is_member", [False, True])
def test_threads_with_small_stacks_and_forks_among_them_all_see_it(machine, is_member):
    monitor = Monitor(machine, *TEAM)
    holding(under(machine, *TEAM))
    if is_member:
        monitor.do("take", GIB)
    assert monitor.do("crowd", QUOTA, figures_by_status(machine).used, 1 + is_member) == 0


@pytest.mark.parametrize("is_member", [False, True])
def test_the_view_outlives_the_records_name(machine, is_member):
    monitor = Monitor(machine, *TEAM)
    holding(under(machine, *TEAM))
    if is_member:
        monitor.do("take", GIB)
    expected = figures_by_status(machine)
    shutil.rmtree(machine.state)
    assert monitor.figures() == expected


def test_the_view_outlives_closed_descriptors_and_keeps_errno(machine):
    holding(under(machine, *TEAM))
    monitor = Monitor(machine, *TEAM)
    monitor.figures()
    assert monitor.do("errno_kept") == 1
    monitor.do("close_descriptors")
    assert monitor.do("memory", 1)[:2] == [SUCCESS, QUOTA]
    assert list(monitor.processes().values()) == [figures_by_status(machine).used]


@pytest.mark.parametrize("flags", [("--name", "free"), ("--compute", "50%"), None])
def test_without_a_quota_nvml_is_as_bare(machine, flags):
    holding(under(machine, *TEAM))
    monitor = Monitor(machine, *flags) if flags else alone(machine)
    bare = Monitor(machine)
    for _ in range(2):
        assert monitor.figures() == bare.figures()
        assert monitor.listing() == bare.listing()
        monitor.do("take", GIB)
    assert monitor.said() == []


@pytest.mark.scenario
def test_bad_arguments_get_nvmls_own_answers(machine):
    def answers(monitor):
        seen = [monitor.do("memory", 0), monitor.do("memory_v2", 0), monitor.do("memory_v2", 2)]
        for step in (("choose", 99), ("stop",)):
            monitor.do(*step)
            seen += [monitor.do("memory", 1), monitor.do("memory_v2", MEMORY_V2)]
        return seen

    monitor = Monitor(machine, *TEAM)
    seen = answers(monitor)
    assert seen == answers(Monitor(machine))
    assert seen[-1][0] == UNINITIALIZED
    assert monitor.said() == []


def test_a_bad_variable_is_reported_once(machine):
    monitor = alone(machine, TRANCHE_MEMORY="8", TRANCHE_LOG="quiet")
    assert monitor.figures() == Monitor(machine).figures()
    assert_one_line(monitor.said(), "NVML", "TRANCHE_MEMORY")


def test_a_damaged_record_is_reported_once_and_promises_nothing(machine):
    monitor = Monitor(machine, *TEAM)
    (record,) = machine.state.iterdir()
    os.truncate(record, 1000)
    assert monitor.figures() == Figures(QUOTA, 0, 0, QUOTA)
    assert monitor.processes() == {}
    assert_one_line(monitor.said(), "NVML", record.name, "damaged")


def test_a_card_with_no_uuid_is_reported_and_the_next_answer_is_whole(machine):
    monitor = alone(machine, TRANCHE_MEMORY="4G", TRANCHE_SIM_FAIL="nvmlDeviceGetUUID:1")
    assert monitor.do("memory", 1) == [SUCCESS, QUOTA, QUOTA, 0]
    assert monitor.figures() == UNUSED
    assert_one_line(monitor.said(), "UUID")


@pytest.mark.scenario
@pytest.mark.parametrize("copied", [False, True])
def test_the_program_sees_the_real_card_from_inside_a_tenant(machine, copied):
    program = machine.tranche
    if copied:
        for part in ("bin", "lib"):
            shutil.copytree(machine.build / part, machine.scratch / part)
        program = machine.scratch / "bin" / "tranche"

    def totals(*prefix):
        done = machine.run(*prefix, program, "status", "--json")
        assert (done.returncode, done.stderr) == (0, "")
        return [gpu["memory_total_bytes"] for gpu in json.loads(done.stdout)["gpus"]]

    assert totals(*run_prefix(machine, *TEAM)) == totals() != [QUOTA]
    nested = Monitor(machine, "--memory", "25%", "--", program, "run", "--memory", "12.5%")
    assert nested.figures().total == Puppet(machine).open().memory().total // 8
