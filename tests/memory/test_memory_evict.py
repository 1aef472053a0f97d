"""`pause --evict` and `resume`, when nothing goes wrong."""

import os
import pty
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from evict_support import (
    CHECKPOINTED,
    EVICTED,
    FREE,
    PAUSED,
    RUNNING,
    Job,
    Outsider,
    assert_fails,
    evict,
    holder,
    resume,
    run_state,
    succeeds,
    tranche,
)
from memory_support import OUT, physical_properties
from tenant_support import (
    GIB,
    MIB,
    SUCCESS,
    assert_near_cap,
    eventually,
    run_prefix,
    tenants,
    under,
)

INNER = {"name": "inner", "limits": ("--memory", "1G"), "within": [("--name", "main")]}


@pytest.mark.scenario
def test_memory_leaves_the_card_and_comes_back_whole(small):
    jobs, outsider = [Job(small).load(64 * MIB), Job(small).load()], Outsider(small)
    before, charged = outsider.listed(), jobs[0].charged()
    assert len(before) >= len(jobs)
    assert re.fullmatch(r"evicted tenant 'main': .*iB of 2 processes is in host .*", evict(small))
    assert len(outsider.listed()) == len(before) - len(jobs)
    assert evict(small) == succeeds(small, "pause", "main") == "tenant 'main' is already evicted"

    jobs[0].begin("cuMemAlloc_v2", OUT, MIB)
    assert jobs[0].is_silent()
    assert re.fullmatch(r"resumed tenant 'main': .*iB of 2 processes is back .*", resume(small))
    assert jobs[0].end()[0] == SUCCESS
    for job in jobs:
        job.assert_whole()
    assert outsider.listed().keys() == before.keys()
    assert abs(jobs[0].charged() - charged - 2 * MIB) <= (32 * MIB if small.real else 0)
    assert resume(small) == "tenant 'main' is already running"


def test_a_busy_job_on_two_cards_loses_no_launch(small):
    small.env["TRANCHE_SIM_GPUS"] = "2"
    job, outsider = Job(small).load(device=1), Outsider(small)
    job.load(device=0)
    add_one = job.function(".visible .entry add_one(.param .u64 at) { ret; }", "add_one")
    count = job.allocate(4)
    launch = job.launching(add_one, [count.to_bytes(8, "little")])
    job.keep_busy()
    job.must(*launch)
    evict(small)
    job.begin(*launch)
    assert outsider.listed(0) == outsider.listed(1) == {}
    resume(small)
    assert job.end()[0] == SUCCESS
    job.synchronize()
    assert job.must("cuMemcpyDtoH_v2", bytes(4), count, 4) == [bytes([2, 0, 0, 0])]
    assert [outsider.listed(card)[job.pid] for card in (0, 1)] == [job.charged(0), job.charged(1)]


@pytest.mark.scenario
@pytest.mark.parametrize("limits", [(), ("--compute", "30")], ids=["free", "capped"])
def test_a_job_is_evicted_in_mid_stride_beside_a_busy_neighbour(small, limits):
    job, neighbour = (under(small, "--name", name, *limits).open() for name in ("main", "other"))
    iterations = job.iterations(1000)
    for puppet in (job, neighbour):
        puppet.send("keep_busy", "main-stream", iterations, 600)
    assert eventually(lambda: all(row["gpu_seconds"] for row in tenants(small)))
    assert "1 process" in evict(small)
    neighbour.receive()
    neighbour.work(10, 1000)
    resume(small)
    job.receive()
    job.work(10, 1000)
    assert job.said() == []


@pytest.mark.scenario
def test_after_an_eviction_new_kinds_of_launch_are_taken_and_capped(small):
    """Their cost is learned from events that have been off the card. Each new graph is a kind."""
    job = under(small, "--name", "main", "--compute", "30").open()
    job.work(10, 1000)
    evict(small)
    resume(small)
    job.do("launch_apart", 2, job.iterations(100))
    assert_near_cap(job.busy_percent("new-graph"), 30)
    assert job.said() == []


@pytest.mark.parametrize("limit", [("--memory", "5G"), ("--guarantee", "60")])
def test_another_run_gets_the_promise_and_keeps_it(small, limit):
    job = Job(small, limits=limit).load()
    assert tranche(small, "run", *limit, "--", "true").returncode == 125
    evict(small)
    other = holder(small, "--name", "other", *limit)
    assert_fails(tranche(small, "resume", "main"), "'other'", "stays evicted", "--oversubscribe")
    assert (run_state(small), Outsider(small).states(job)) == (EVICTED, [CHECKPOINTED])
    if limit[0] == "--memory":
        other.kill()
        other.wait()
        resume(small)
    else:
        resume(small, "main", "--oversubscribe")
    job.assert_whole()
    assert tranche(small, "run", *limit, "--", "true").returncode == 125


def test_no_restore_is_tried_on_a_card_that_is_too_full(small):
    job, outsider = Job(small, limits=()).load(64 * MIB), Outsider(small)
    evict(small)
    Job(small, "other", limits=()).load(GIB)
    filler = outsider.fill_card(leaving=128 * MIB)
    for flags in ((), ("--oversubscribe",)):
        result = tranche(small, "resume", "main", *flags)
        assert_fails(result, "GPU 0", "'other' of ", "1.1 GiB", "other processes 6.", "evicted")
        assert "moving" not in result.stderr
    assert (run_state(small), outsider.states(job)) == (EVICTED, [CHECKPOINTED])
    outsider.must("cuMemFree_v2", filler)
    resume(small)
    job.assert_whole()


def test_of_two_resumes_that_want_the_same_memory_one_is_refused_untried(small):
    jobs, outsider = [Job(small, name, limits=()).load() for name in "ab"], Outsider(small)
    for command in [small.start(small.tranche, "pause", name, "--evict") for name in "ab"]:
        assert command.wait() == 0
    outsider.fill_card(leaving=200 * MIB)
    commands = [small.start(small.tranche, "resume", name) for name in "ab"]
    said = [command.communicate()[1] for command in commands]
    assert sorted(command.returncode for command in commands) == [0, 125]
    assert "".join(said).count("back to the GPU") == 1
    assert sorted(outsider.states(*jobs)) == [FREE, CHECKPOINTED]
    assert sorted(run_state(small, name) for name in "ab") == [RUNNING, EVICTED]


def test_a_tenant_with_no_gpu_memory_needs_no_driver(small):
    holder(small, "--name", "main", "--memory", "5G")
    old = {"env": {"TRANCHE_SIM_DRIVER": "12040"}}
    assert evict(small, **old) == "evicted tenant 'main', which had no GPU memory to move"
    assert tranche(small, "run", "--memory", "5G", "--", "true").returncode == 0
    assert succeeds(small, "resume", "main", **old) == "resumed tenant 'main'"


def test_a_process_that_holds_nothing_takes_nothing_until_the_resume(small):
    early, outsider = Job(small), Outsider(small)
    evict(small)
    late, inner = Job(small), Job(small, **INNER)
    early.begin("cuDevicePrimaryCtxRetain", OUT, 0)
    late.begin("cuMemCreate", OUT, 2 * MIB, physical_properties(), 0)
    inner.begin("cuCtxCreate_v2", OUT, 0, 0)
    assert early.is_silent()
    assert late.is_silent(0) and inner.is_silent(0)
    assert outsider.result("simPeakBytes", 0) == 0
    resume(small)
    assert [job.end()[0] for job in (early, late, inner)] == [SUCCESS] * 3


def test_a_context_that_is_being_made_is_moved_too(small):
    job, outsider = Job(small), Outsider(small)
    with job.in_thread(1):
        job.must("tap_hold", b"cuDevicePrimaryCtxRetain", 0, 1)
        job.begin("cuDevicePrimaryCtxRetain", OUT, 0)
    while not job.result("tap_is_holding"):
        pass
    command = small.start(small.tranche, "pause", "main", "--evict")
    while run_state(small) <= PAUSED:
        assert command.poll() is None, command.stderr.read()
    job.must("tap_let_go")
    assert command.wait() == 0, command.stderr.read()
    assert (outsider.listed(), outsider.states(job)) == ({}, [CHECKPOINTED])
    resume(small)
    with job.in_thread(1):
        assert job.end()[0] == SUCCESS
    assert job.charged() >= outsider.listed()[job.pid]


def test_a_reading_of_nvml_in_mid_move_does_not_lower_the_account(small):
    """Thread 1 stops between the driver's last answer and its audit, and goes on as the figure
    falls."""
    job, outsider = Job(small).load(256 * MIB), Outsider(small)
    held = outsider.listed()[job.pid]
    # A refusal beside a neighbour has the job keep NVML open.
    outsider.fill_card(leaving=4 * GIB)
    assert job.result("cuMemAlloc_v2", OUT, 4 * GIB) != SUCCESS
    last_call = {"after": "cuThreadExchangeStreamCaptureMode", "nth": 2}
    with job.stopped(("cuMemAlloc_v2", OUT, 4 * GIB), **last_call):
        command = small.start(small.tranche, "pause", "main", "--evict")
        while outsider.listed().get(job.pid, 0) == held:
            assert command.poll() is None, command.stderr.read()
        job.must("tap_let_go")
        assert command.wait() == 0
        assert f": {held // MIB} MiB of 1 process" in resume(small)
    job.assert_exact()


def test_a_command_inside_a_tenant_does_not_join_it(small):
    job, outsider = Job(small).load(), Outsider(small)
    inside = [*run_prefix(small, "--name", "shell", "--memory", "1M"), "env"]
    script = '"$0" pause main --evict && "$0" resume main && "$0" status --json'
    result = small.run(*inside, "CUDA_VISIBLE_DEVICES=", "sh", "-c", script, small.tranche)
    assert result.returncode == 0, result.stderr
    shown = small.run("sh", "-c", "tail -n +3", input=result.stdout).stdout
    assert re.findall(r'"attached": (\w+)', shown).count("false") == 1
    assert outsider.result("simPeakBytes", 0) == job.held()
    assert len(tenants(small)) == 1


def test_progress_is_plain_lines_or_one_live_line(small):
    job = Job(small).load()
    lines = tranche(small, "pause", "main", "--evict").stderr.splitlines()
    assert lines[-1] == f"tranche: moving 108 MiB of process {job.pid} to host memory (1 of 1)"
    ours, theirs = pty.openpty()
    env = small.environment({"TERM": "xterm"})
    subprocess.run([small.tranche, "resume", "main"], stderr=theirs, env=env, check=True)
    drawn = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert re.fullmatch(r"(\r\x1b\[K[^\n]* back to the GPU \(1 of 1\): [\d.]+ s)+\r\x1b\[K", drawn)


def test_a_nested_tenant_goes_and_returns_with_its_parent(small):
    outer, inner, outsider = (
        Job(small, limits=()).load(),
        Job(small, **INNER).load(),
        Outsider(small),
    )
    assert "2 processes" in evict(small)
    assert_fails(tranche(small, "resume", "inner"), "nested in 'main', which is evicted")
    resume(small)
    assert outsider.states(outer, inner) == [FREE, FREE]
    inner.assert_whole()


@pytest.mark.parametrize("order", [("inner", "main"), ("main", "inner")])
def test_a_nested_tenant_that_was_evicted_itself_waits_for_its_own_resume(small, order):
    outer, inner, outsider = (
        Job(small, limits=()).load(),
        Job(small, **INNER).load(),
        Outsider(small),
    )
    for name in order:
        evict(small, name)
    assert_fails(tranche(small, "resume", "inner"), "nested in 'main'", "resume that first")
    assert "1 process " in resume(small)
    assert outsider.states(outer, inner) == [FREE, CHECKPOINTED]
    outer.assert_whole()
    resume(small, "inner")
    inner.assert_whole()


@pytest.mark.no_sanitizer(reason="another user cannot write the sanitizer's reports")
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start processes as other users")
def test_root_and_the_owner_may_move_a_tenant_and_nobody_else(small):
    owner, stranger = ({"user": uid, "group": uid, "umask": 0} for uid in (61001, 61002))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("bin/tranche", "lib/libtranche.so", "tests/memory/caller"):
            (folder / part).parent.mkdir(parents=True)
            shutil.copy(small.build / part, folder / part)
        for library in small.build.glob("sim/*.so.1"):
            shutil.copy(library, folder)
        folder.chmod(0o1777)
        small.build, small.tranche = folder, folder / "bin/tranche"
        small.env |= dict.fromkeys(("LD_LIBRARY_PATH", "TRANCHE_STATE_DIR"), name)
        small.env["TRANCHE_SIM_DIR"] = str(folder / "sim")

        job, outsider = Job(small, **owner).load(), Outsider(small)
        for flags in ((), ("--user", owner["user"])):
            assert_fails(tranche(small, "pause", "main", "--evict", *flags, **stranger), "'main'")
        assert outsider.states(job) == [FREE]
        for evicter, resumer in (({}, owner), (owner, {})):
            succeeds(small, "pause", "main", "--evict", "--user", owner["user"], **evicter)
            assert outsider.listed() == {}
            succeeds(small, "resume", "main", "--user", owner["user"], **resumer)
            job.assert_whole()
