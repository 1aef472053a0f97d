"""Commands that meet in one family: an outermost tenant and those nested in it."""

import fcntl
import time

import pytest
from cli_support import (
    ECHO,
    GIB,
    HOLD,
    admits,
    changed,
    child,
    gpu,
    hold,
    limits_by_name,
    nested,
    queue,
    record_of,
    release,
    starts,
    stays,
)
from tenant_support import eventually

# See src/ledger/record.h.
CONTROL_BYTE, FIRST_FAMILY_BYTE, FAMILY_BYTES = 4096, 4097, 1 << 22


def lock(machine, length, first=FIRST_FAMILY_BYTE, mode="r+b", kind=fcntl.LOCK_EX):
    """With one byte as a run does, and with all as `set` does."""
    file = record_of(machine, "lab").open(mode)
    fcntl.lockf(file, kind | fcntl.LOCK_NB, length, first)
    return file


def together(machine, *commands):
    gate = ("sh", "-c", 'read -r _; exec "$@"', "sh", machine.tranche)
    racers = [machine.start(*gate, *words) for words in commands]
    for racer in racers:
        racer.stdin.write("\n")
        racer.stdin.flush()
    return racers


def exit_codes(racers):
    return [racer.communicate(timeout=60) and racer.returncode for racer in racers]


def test_a_larger_guarantee_and_a_new_card_do_not_both_win(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--gpu=1", "--guarantee=80")
    for _ in range(40):
        lab = hold(machine, "--name=lab", "--gpu=0", "--guarantee=10")
        raises, adds = ("set", "lab", "--guarantee=90"), ("run", "--name=lab", "--gpu=1", "true")
        assert sorted(exit_codes(together(machine, raises, adds))) == [0, 125]
        lab.communicate()


@pytest.mark.parametrize(
    "words",
    [
        ("set", "kid", "--guarantee=45"),
        ("resume", "kid"),
        ("run", "--name=lab", "--gpu=1", "true"),
        ("run", "--name=lab", "--", "{tranche}", "run", "true"),
    ],
    ids=["set", "resume", "new card", "new tenant"],
)
def test_what_adds_to_a_familys_promises_waits_for_a_change_of_it(machine, words):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--name=lab", "--guarantee=50")
    child(machine, "lab", "middle")
    child(machine, "middle", "kid")
    assert machine.run(machine.tranche, "pause", "kid", "--evict").returncode == 0
    with lock(machine, FAMILY_BYTES):
        command = machine.start(
            machine.tranche, *(w.format(tranche=machine.tranche) for w in words)
        )
        assert admits(machine, "--name=kid")
        time.sleep(0.3)
        assert command.poll() is None
    assert exit_codes([command]) == [0]


def test_a_stopped_command_is_waited_for_only_a_while(machine):
    hold(machine, "--name=lab")
    with lock(machine, FAMILY_BYTES):
        nests = ("run", "--name=lab", *nested(machine, "--wait", *ECHO))
        for racer in together(machine, nests, ("set", "lab", "--compute=30")):
            assert racer.wait(timeout=60) == 125
            assert "another command is changing tenant 'lab'" in racer.stderr.read()
    assert limits_by_name(machine) == {"lab": (None,) * 4}


def test_a_run_waits_for_no_other_run_and_no_eviction(machine):
    hold(machine, "--name=lab")
    with lock(machine, 2, first=CONTROL_BYTE):
        child(machine, "lab", "kid")
        command = machine.start(machine.tranche, "set", "kid", "--compute=30")
        time.sleep(0.3)
        assert command.poll() is None
    assert exit_codes([command]) == [0]


def test_a_mere_reader_locks_nobody_out_of_a_family(machine):
    hold(machine, "--name=lab")
    with lock(machine, FAMILY_BYTES, mode="rb", kind=fcntl.LOCK_SH):
        child(machine, "lab", "kid")
        assert changed(machine, "kid", "--compute=30") == "kid: compute none -> 30%\n"


def test_a_tenant_that_nests_during_a_change_gets_the_new_limits(machine):
    hold(machine, "--name=lab", "--memory=1G")
    for size in range(2, 22):
        nests = ("run", "--name=lab", *nested(machine, "--name=kid", "--", *HOLD))
        kid, command = together(machine, nests, ("set", "lab", f"--memory={size}G"))
        assert starts(kid) and exit_codes([command]) == [0]
        assert limits_by_name(machine)["kid"][0] == size * GIB
        release(kid)


@pytest.mark.parametrize("flag", ["--guarantee", "--memory"])
@pytest.mark.parametrize("nests", [False, True], ids=["joins", "nests"])
def test_a_waiter_asks_for_what_its_tenant_has_now(machine, flag, nests):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--gpu=1", f"{flag}=80%")
    hold(machine, "--name=lab", f"{flag}=50%")
    if nests:
        inner = (machine.tranche, "run", "--gpu=1", "--wait", "--", *HOLD)
        waiter = queue(machine, "--name=lab", command=inner)
    else:
        waiter = queue(machine, "--name=lab", "--gpu=1")
    changed(machine, "lab", f"{flag}=30%")
    key = "guarantee_percent" if flag == "--guarantee" else "memory_limit_percent"
    assert eventually(lambda: [each[key] for each in gpu(machine, 1)["waiting"]] == [30])
    assert stays(waiter)
    changed(machine, "lab", f"{flag}=10%")
    assert starts(waiter)


def test_a_waiter_that_gave_the_old_limits_is_refused_and_leaves_the_queue(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--gpu=1", "--guarantee=80")
    hold(machine, "--name=lab", "--guarantee=50")
    waiter = queue(machine, "--name=lab", "--guarantee=50", "--gpu=1")
    changed(machine, "lab", "--guarantee=10")
    assert waiter.wait(timeout=30) == 125
    assert "different limits (10%, not 50%)" in waiter.stderr.read()
    assert gpu(machine, 1)["waiting"] == []


def test_nested_guarantees_beyond_their_parents_get_a_warning_from_each_command(machine):
    def warning(*words):
        result = machine.run(machine.tranche, *words)
        assert result.returncode == 0 and result.stderr.count("\n") <= 1, result.stderr
        return result.stderr

    def nests(*flags):
        return warning("run", "--name=lab", *nested(machine, *flags, "true"))

    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--name=lab", "--guarantee=50", "--gpu=0,1")
    child(machine, "lab", "heir")
    child(machine, "heir", "kid", "--guarantee=40")
    child(machine, "kid", "grandchild", "--guarantee=30")
    assert nests() == nests("--guarantee=10") == nests("--guarantee=40", "--gpu=1") == ""
    assert warning("status") == ""
    said = nests("--guarantee=11")
    assert "nested in tenant 'lab'" in said and "add up to 51%, more than its 50%" in said

    assert "40%, more than its 35%" in warning("set", "lab", "--guarantee=35")
    assert "40%, more than its 35%" in warning("status")
    assert warning("set", "kid", "--guarantee=35") == ""
    child(machine, "lab", "other")
    assert "40%, more than its 35%" in warning("set", "other", "--guarantee=5")
