"""Programs that a limiter must not alter, and places in which it must not hang."""

import os
import signal
import time

import pytest
from cli_support import ECHO, assert_refused
from tenant_support import (
    SUCCESS,
    Puppet,
    assert_one_line,
    eventually,
    under,
)

GLOBAL_CAPTURE = 0
MOUNT_READ_ONLY = 'mount -n --bind -o ro "$0" "$0" && exec "$@"'


@pytest.mark.scenario
def test_a_capture_that_stays_open_for_two_seconds_is_as_bare(machine):
    """The tenant is in debt at the start, and half-way a rival for turns comes, works and goes."""
    bare, capped = puppets = [Puppet(machine).open(), under(machine, "--compute=20%").open()]
    iterations = bare.iterations(1000)
    for puppet in puppets:
        puppet.do("prepare_capture")
        puppet.do("count_up", 100)
        puppet.launch(110, 1000)
        puppet.do("begin_capture", GLOBAL_CAPTURE)
    for part in range(10):
        for puppet in puppets:
            puppet.do("count_up", 500)
        if part == 5:
            rival = under(machine, "--priority=high").open()
            rival.do("keep_busy", "main-stream", iterations, 200)
            rival.finish()
        else:
            time.sleep(0.2)
    assert capped.do("end_capture", 2) == bare.do("end_capture", 2) == [5000, 100 + 2 * 5000, 0]
    assert capped.said() == []


@pytest.mark.scenario
def test_user_signals_reach_a_throttled_program_and_nothing_is_printed(machine):
    numbers = [int(signal.SIGUSR1), int(signal.SIGUSR2)]
    puppet = under(machine, "--memory=2G", "--compute=20%")
    for number in numbers:
        puppet.do("handle", number)
    puppet.open().work(110, 1000)
    puppet.send("keep_busy", "main-stream", puppet.iterations(1000), 200)
    for number in numbers:
        time.sleep(0.05)
        puppet.process.send_signal(number)
    puppet.receive()
    assert eventually(lambda: [puppet.do("times_handled", n) for n in numbers] == [1, 1])
    puppet.finish()
    assert puppet.said() == []


def by_mount(folder):
    prefix = ("unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT_READ_ONLY, folder)
    return prefix, "Read-only file system"


def by_mode(folder):
    """Root passes over the mode until it loses the capability."""
    folder.chmod(0o555)
    drop = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
    return drop if os.geteuid() == 0 else (), "Permission denied"


@pytest.mark.parametrize("below", ["", "state"], ids=["itself", "its-parent"])
@pytest.mark.parametrize("protect", [by_mount, by_mode], ids=["mount", "mode"])
def test_a_read_only_state_directory_is_a_quick_error_with_its_path(machine, protect, below):
    folder = machine.scratch / "fixed"
    folder.mkdir()
    prefix, cause = protect(folder)
    if machine.run(*prefix, "sh", "-c", '! touch "$0/file"', folder).returncode:
        pytest.skip("cannot make a directory read-only in this way here")
    machine.env["TRANCHE_STATE_DIR"] = state = folder / below

    refusal = machine.run(*prefix, machine.tranche, "run", "--memory=1G", *ECHO, timeout=10)
    assert_refused(refusal, state, cause)
    preload = machine.environment({"LD_PRELOAD": machine.library})["LD_PRELOAD"]
    puppet = Puppet(machine, (*prefix, "env", f"LD_PRELOAD={preload}", "TRANCHE_MEMORY=1G"))
    began = time.monotonic()
    assert puppet.do("init") != SUCCESS
    assert time.monotonic() - began < 10
    assert_one_line(puppet.said(), state, cause)
