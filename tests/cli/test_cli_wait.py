"""`run --wait`, and its queue."""

import os
import signal
import struct
import time

import pytest
from cli_support import (
    GIB,
    assert_refused,
    hold,
    queue,
    records,
    release,
    run,
    start_unmanaged,
    starts,
    status,
    stays,
    table,
    write_at,
)


def waiting(machine, index=0):
    return [waiter["name"] for waiter in status(machine)["gpus"][index]["waiting"]]


def eventually(holds):
    give_up = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < give_up
        time.sleep(0.05)


@pytest.mark.parametrize("flags", [[], ["--memory=10G"]])
def test_with_room_it_starts_in_silence(machine, flags):
    hold(machine, "--memory=60G")
    result = run(machine, "--wait", *flags, "--", "echo", "ran")
    assert (result.returncode, result.stdout, result.stderr) == (0, "ran\n", "")


@pytest.mark.scenario
def test_it_says_once_what_it_waits_for_and_starts_when_the_holder_dies(machine):
    holder = hold(machine, "--name=holder", "--memory=60%")
    waiter = queue(machine, "--name=w", "--memory=50%")
    assert "50%" in waiter.said
    assert "'holder'" in waiter.said
    assert stays(waiter)
    holder.kill()
    assert starts(waiter)
    assert [tenant["name"] for tenant in status(machine)["tenants"]] == ["w"]
    assert len(records(machine)) == 1
    assert waiter.communicate("") == ("", "")


@pytest.mark.scenario
def test_it_waits_for_an_unmanaged_process(machine):
    stranger = start_unmanaged(machine, 0, GIB)
    waiter = queue(machine, "--memory=100%")
    assert "unmanaged" in waiter.said
    assert stays(waiter)
    release(stranger)
    assert starts(waiter)


def test_nvml_is_left_alone_while_promises_are_in_the_way(machine):
    hold(machine, "--memory=60G")
    log = machine.scratch / "loader"
    waiter = queue(machine, "--memory=30G", env={"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": log})
    assert stays(waiter)
    assert log.with_suffix(f".{waiter.pid}").read_text().count("`nvmlInit_v2'") == 1


def test_a_waiter_shows_in_status_and_is_no_tenant(machine):
    hold(machine, "--name=holder", "--memory=60G")
    waiter = queue(machine, "--name=w", "--memory=30G")
    snapshot = status(machine)
    assert [tenant["name"] for tenant in snapshot["tenants"]] == ["holder"]
    assert snapshot["gpus"][0]["memory_promised_bytes"] == 60 * GIB
    (shown,) = snapshot["gpus"][0]["waiting"]
    assert (shown["name"], shown["pid"], shown["uid"]) == ("w", waiter.pid, os.geteuid())
    assert (shown["memory_limit_bytes"], shown["any_gpu"]) == (30 * GIB, False)
    assert 0 < shown["waited_seconds"] < 60
    (row,) = table(machine, "WAITING")
    assert (row["WAITING"], row["QUOTA"], row["PID"]) == ("w", "30 GiB", str(waiter.pid))


def test_waiters_start_in_order_and_a_small_one_does_not_pass_a_large_one(machine):
    holder = hold(machine, "--memory=40G")
    large = queue(machine, "--name=z", "--memory=75G")
    small = queue(machine, "--name=y", "--memory=10G")
    last = queue(machine, "--name=x", "--memory=75G")
    assert "behind 1 earlier run:" in small.said
    assert waiting(machine) == ["z", "y", "x"]
    assert stays(small)
    for ending, starting, staying in [(holder, large, small), (large, small, last)]:
        release(ending)
        assert starts(starting)
        assert stays(staying)
    release(small)
    assert starts(last)


def test_a_waiter_is_promised_nothing_and_holds_up_only_its_own_cards(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--memory=40G")
    queue(machine, "--memory=75G")
    hold(machine, "--memory=10G")
    hold(machine, "--memory=75G", "--gpu=1", "--wait")


def test_a_dead_waiter_loses_its_place(machine):
    hold(machine, "--memory=40G")
    large = queue(machine, "--memory=75G")
    small = queue(machine, "--memory=10G")
    large.kill()
    assert starts(small)
    assert len(records(machine)) == 2


def test_a_stopped_waiter_goes_to_the_back(machine):
    holder = hold(machine, "--memory=40G")
    first = queue(machine, "--name=first", "--memory=75G")
    second = queue(machine, "--name=second", "--memory=75G")
    first.send_signal(signal.SIGSTOP)
    eventually(lambda: waiting(machine) == ["second"])
    first.send_signal(signal.SIGCONT)
    eventually(lambda: len(waiting(machine)) == 2)
    assert waiting(machine) == ["second", "first"]

    second.send_signal(signal.SIGSTOP)
    release(holder)
    assert starts(first)
    second.send_signal(signal.SIGCONT)
    assert stays(second)


@pytest.mark.parametrize(("stage", "blocks"), [(2, False), (3, True)], ids=["claim", "grant"])
def test_a_stopped_runs_claim_lapses_and_its_grant_stays_charged(machine, stage, blocks):
    holder = hold(machine, "--memory=40G")
    stopped = queue(machine, "--memory=75G")
    stopped.send_signal(signal.SIGSTOP)
    os.waitpid(stopped.pid, os.WUNTRACED)
    release(holder)
    (ticket,) = machine.state.glob("*.ticket")
    write_at(ticket, 24, struct.pack("qQ", time.monotonic_ns() + 500_000_000, 1))
    write_at(ticket, 8, bytes([stage]))
    assert run(machine, "--memory=75G", "--", "true").returncode == (125 if blocks else 0)
    stopped.kill()
    stopped.wait()
    assert run(machine, "--memory=75G", "--", "true").returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("report", [[], ["--report"]])
def test_an_interrupted_waiter_leaves_nothing(machine, number, report):
    hold(machine, "--memory=60G")
    before = records(machine)
    waiter = queue(machine, "--memory=30G", *report)
    waiter.send_signal(number)
    assert waiter.communicate(timeout=30) == ("", "")
    assert waiter.returncode == -number
    assert records(machine) == before


def test_the_command_gets_the_callers_signals_and_no_stray_descriptor(machine):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})

    command = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    holder = hold(machine, "--memory=60G")
    waiter = queue(machine, "--memory=30G", command=command, preexec_fn=prepare)
    lister = queue(machine, "--memory=30G", command=("ls", "-l", "/proc/self/fd"))
    waiter.send_signal(signal.SIGHUP)
    release(holder)
    assert waiter.communicate()[0] == machine.run(*command, preexec_fn=prepare).stdout
    descriptors = lister.communicate()[0]
    assert (descriptors.count(".tenant"), descriptors.count(".ticket")) == (1, 0)


def test_a_waiter_keeps_its_place_when_its_ticket_is_deleted(machine):
    hold(machine, "--memory=60G")
    queue(machine, "--name=b", "--memory=30G")
    (ticket,) = machine.state.glob("*.ticket")
    queue(machine, "--name=a", "--memory=30G")
    ticket.unlink()
    eventually(lambda: waiting(machine) == ["b", "a"])


def test_waiters_for_one_tenant_start_together(machine):
    holder = hold(machine, "--memory=60G")
    waiters = [queue(machine, "--name=t", "--memory=60G") for _ in range(3)]
    release(holder)
    assert all(starts(waiter) for waiter in waiters)


@pytest.mark.parametrize(
    "flags", [[], ["--memory=1G"], ["--memory=20G", "--wait"], ["--memory=30G", "--oversubscribe"]]
)
def test_a_waiters_name_cannot_be_taken_with_other_limits(machine, flags):
    holder = hold(machine, "--memory=60G")
    first = queue(machine, "--name=t", "--memory=30G", "--compute=50")
    result = run(machine, "--name=t", *flags, "--", "echo", "ran")
    advice = "--memory 30G --compute 50% --wait"
    assert_refused(result, "'t'", first.pid, advice)
    second = queue(machine, "--name=t", *advice.split())
    release(holder)
    assert starts(first)
    assert starts(second)


def test_a_running_tenant_can_be_joined_while_it_waits_for_another_card(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--memory=60G", "--gpu=1")
    hold(machine, "--name=t", "--memory=30G")
    queue(machine, "--name=t", "--gpu=1")
    assert run(machine, "--name=t", "--", "printenv", "TRANCHE_MEMORY").stdout == "30G\n"


def test_a_waiter_that_adds_a_card_keeps_the_tenants_limits(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    holder = hold(machine, "--gpu=1", "--memory=60G")
    founder = hold(machine, "--name=t", "--memory=30G")
    waiter = queue(machine, "--name=t", "--gpu=1", command=("printenv", "TRANCHE_MEMORY"))
    release(founder)
    release(holder)
    assert waiter.communicate()[0] == "30G\n"


def test_auto_waits_for_whichever_card_is_free_first(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    holders = [hold(machine, f"--gpu={index}", "--memory=60G") for index in range(2)]
    first, second = (queue(machine, f"--name={n}", "--gpu=auto", "--memory=60G") for n in "ab")
    assert waiting(machine, 0) == waiting(machine, 1) == ["a", "b"]
    release(holders[1])
    assert starts(first)
    assert stays(second)
    release(holders[0])
    assert starts(second)
    assert [(t["name"], t["gpu_index"]) for t in status(machine)["tenants"]] == [("a", 1), ("b", 0)]


def test_a_crowd_of_waiters_all_run_and_never_together(machine):
    script = 'mkdir "$0" && sleep 0.05 && rmdir "$0"'
    command = ("--", "sh", "-c", script, machine.scratch / "inside")
    crowd = [
        machine.start(machine.tranche, "run", "--wait", "--memory=60%", *command) for _ in range(16)
    ]
    assert [process.wait(timeout=60) for process in crowd] == [0] * 16
