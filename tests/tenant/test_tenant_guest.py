"""The library as a careful guest in the program's process."""

import re
import signal
import time
from pathlib import Path

import pytest
from tenant_support import (
    GIB,
    MIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_near_cap,
    eventually,
    only_tenant,
    tenants,
    under,
)

LIMITS = ("--name", "host", "--memory", "3G", "--compute", "30%")


def use_the_gpu(puppet):
    """Allocates, and launches enough to be held back."""
    puppet.open().do("free", puppet.take(256 * MIB))
    puppet.work(130, 1000)
    return puppet


def helper_threads(puppet):
    tasks = Path(f"/proc/{puppet.process.pid}/task").iterdir()
    return [task for task in tasks if (task / "comm").read_text() == "tranche\n"]


@pytest.mark.scenario
def test_handlers_mask_and_umask_are_as_bare(machine):
    def state_after_use(puppet):
        puppet.do("handle", int(signal.SIGUSR1))
        puppet.do("handle", int(signal.SIGUSR2))
        puppet.do("mask", int(signal.SIG_BLOCK), int(signal.SIGHUP))
        return use_the_gpu(puppet).do("host_state")

    bare = state_after_use(Puppet(machine, umask=0o057))
    puppet = under(machine, *LIMITS, umask=0o057)
    assert state_after_use(puppet) == bare
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        puppet.process.send_signal(number)
        assert eventually(lambda number=number: puppet.do("times_handled", int(number)) == 1)


def test_a_signal_that_the_program_blocks_waits_for_it(machine):
    number = int(signal.SIGUSR1)
    puppet = use_the_gpu(under(machine, *LIMITS))
    assert helper_threads(puppet)
    puppet.do("handle", number)
    puppet.do("mask", int(signal.SIG_BLOCK), number)
    puppet.process.send_signal(number)
    time.sleep(0.1)
    assert puppet.do("times_handled", number) == 0
    puppet.do("mask", int(signal.SIG_UNBLOCK), number)
    assert eventually(lambda: puppet.do("times_handled", number) == 1)


@pytest.mark.scenario
def test_signals_do_not_cut_the_waits_short(machine):
    puppet = under(machine, *LIMITS).open()
    puppet.do("handle", int(signal.SIGALRM))
    puppet.do("start_alarms", 1000)
    assert_near_cap(puppet.busy_percent(), 30)
    assert puppet.do("times_handled", int(signal.SIGALRM)) > 10


def test_errno_is_left_alone(machine):
    puppet = under(machine, *LIMITS).open()
    neighbour = under(machine, *LIMITS).open()
    neighbour.take(GIB)
    commands = [
        ("allocate", "plain", 256 * MIB),
        ("allocate", "async", 256 * MIB),
        ("allocate", "plain", GIB),
        ("memory_info",),
        ("launch", 150, puppet.iterations(1000)),
        ("synchronize",),
        ("renew_stream",),
        ("keep_busy", "new-graph", puppet.iterations(100), 20),
        ("reset_primary",),
    ]
    changed = [words for words in commands if (puppet.do(*words), puppet.do("errno_kept"))[1] == 0]
    assert changed == []


@pytest.mark.scenario
def test_it_is_silent_while_all_is_well(machine):
    puppet = use_the_gpu(under(machine, *LIMITS))
    puppet.finish()
    assert puppet.said() == []


@pytest.mark.scenario
def test_a_warning_to_a_closed_pipe_does_not_kill(machine):
    puppet = under(machine, *LIMITS).open()
    puppet.process.stderr.close()
    assert puppet.ask_for(3 * GIB) == OUT_OF_MEMORY
    puppet.finish()


def test_one_helper_thread_starts_at_first_use_and_sleeps_when_idle(machine):
    puppet = under(machine, *LIMITS).open()
    assert helper_threads(puppet) == []
    puppet.do("keep_busy", "new-thread", puppet.iterations(100), 50)
    (helper,) = helper_threads(puppet)

    def sleeps():
        counts = []
        for pause_s in (0.2, 0):
            counts.append(re.findall(r"ctxt_switches:\s+(\d+)", (helper / "status").read_text()))
            time.sleep(pause_s)
        return counts[0] and counts[0] == counts[1]

    assert eventually(sleeps)


@pytest.mark.scenario
def test_a_child_forked_before_cuda_starts_is_listed_and_limited(machine):
    puppet = under(machine, *LIMITS)
    puppet.do("fork")
    assert puppet.open().ask_for(3 * GIB) == OUT_OF_MEMORY
    assert only_tenant(machine)["pids"] == [puppet.do("pid")] != [puppet.process.pid]
    assert_near_cap(puppet.busy_percent(), 30)
    assert puppet.do("exit", 0) == 0


@pytest.mark.scenario
def test_a_child_forked_after_cuda_starts_fares_as_bare_and_changes_nothing(machine):
    def at_work(puppet):
        puppet.open().take(GIB)
        puppet.launch(20, 1000)
        return puppet

    def childs_answers(puppet):
        puppet.do("fork")
        return puppet.do("init"), puppet.ask_for(MIB), puppet.do("exit", 0)

    # The leak checker cannot work in the child of a process that has threads.
    machine.env["ASAN_OPTIONS"] = machine.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    bare = childs_answers(at_work(Puppet(machine)))
    puppet = at_work(under(machine, *LIMITS))
    used = puppet.used()
    assert childs_answers(puppet) == bare
    tenant = only_tenant(machine)
    assert (tenant["pids"], tenant["memory_used_bytes"]) == ([puppet.process.pid], used)
    assert tenant["memory_allocation_bytes"] == GIB
    assert_near_cap(puppet.busy_percent(), 30)


@pytest.mark.scenario
def test_a_program_that_closes_its_descriptors_before_cuda_starts_is_limited(machine):
    puppet = under(machine, *LIMITS)
    puppet.do("close_descriptors")
    assert puppet.open().memory().total == 3 * GIB
    assert only_tenant(machine)["pids"] == [puppet.process.pid]


def test_a_program_that_closes_and_reuses_descriptors_later_stays_charged(machine):
    puppet = use_the_gpu(under(machine, *LIMITS))
    context = puppet.used()
    puppet.take(GIB)
    puppet.do("close_descriptors")
    puppet.do("open_descriptors", 900)
    neighbour = under(machine, *LIMITS).open()
    neighbour.take(512 * MIB)
    # Long enough for an audit to be due.
    time.sleep(0.2)
    assert puppet.used() == neighbour.used() == 2 * context + GIB + 512 * MIB
    neighbour.kill()
    assert puppet.used() == context + GIB
    assert puppet.do("null_descriptors") == 900


@pytest.mark.parametrize(
    "from_a_thread",
    # A real driver fails the thread's calls during exit, and the thread then exits too.
    [pytest.param(False, marks=pytest.mark.scenario), True],
    ids=["queued", "still-launching"],
)
def test_exit_with_work_in_flight_is_prompt_and_keeps_its_status(machine, from_a_thread):
    puppet = under(machine, "--compute", "1%").open()
    if from_a_thread:
        puppet.do("churn", puppet.iterations(30_000))
        time.sleep(0.3)
    else:
        puppet.launch(2, 200_000)
    puppet.send("exit", 7)
    assert puppet.process.wait(timeout=3) == 7
    assert eventually(lambda: tenants(machine) == [])


def test_a_kernels_fault_is_reported_as_bare(machine):
    def answers(puppet):
        puppet.open().launch(150, 1000)
        return puppet.do("fault")

    bare = answers(Puppet(machine))
    assert bare[1] != SUCCESS
    puppet = under(machine, *LIMITS)
    assert answers(puppet) == bare
    puppet.do("reset_primary")
    assert_near_cap(puppet.open().busy_percent(), 30)


@pytest.mark.parametrize("ending", ["renew_stream", "destroy_context", "reset_primary"])
def test_no_handle_is_used_after_the_program_destroys_it(machine, ending):
    puppet = under(machine, "--compute", "50%")
    for round_ in range(12):
        puppet.open()
        if ending == "destroy_context":
            puppet.do("create_context")
        puppet.launch(10, 1000)
        time.sleep(round_ / 1000)
        puppet.do(ending)
    assert_near_cap(puppet.open().busy_percent(), 50)
    assert (puppet.do("misuses"), puppet.said()) == (0, [])


@pytest.mark.no_sanitizer(reason="a sanitizer's runtime makes system calls of its own")
@pytest.mark.parametrize(
    "flags", [(), ("--memory", "1G", "--compute", "99%")], ids=["free", "held"]
)
def test_the_usual_launch_makes_no_system_call(machine, flags):
    def calling_fraction(puppet):
        puppet.open().work(500, 1)
        if not puppet.do("watch_system_calls"):
            pytest.skip("this kernel does not let a process watch its own system calls")
        launches, calling, seen = puppet.do("launch_watched", 40)
        assert seen >= 40, "the yield after each batch must be seen"
        return calling / launches

    if calling_fraction(Puppet(machine)) > 0.01:
        pytest.skip("launches make system calls here even bare, as with a clock that needs one")
    assert calling_fraction(under(machine, *flags)) < 0.02
