"""What a start costs, counted in files opened and never timed."""

import ctypes
import os
import struct
from collections import Counter

import pytest
from tenant_support import preloaded, under

IN_CLOSE_NOWRITE, IN_OPEN = 0x10, 0x20
EVENT = struct.Struct("iIII")
DIRECTORY = ""


def opened_during(machine, start):
    """How often each file in the state directory was opened. Closings keep equal events apart."""
    libc = ctypes.CDLL(None, use_errno=True)
    watch = libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
    if watch < 0:
        pytest.skip(f"needs inotify: {os.strerror(ctypes.get_errno())}")
    with open(watch, "rb", buffering=0) as file:
        if libc.inotify_add_watch(watch, bytes(machine.state), IN_OPEN | IN_CLOSE_NOWRITE) < 0:
            pytest.skip(f"needs inotify: {os.strerror(ctypes.get_errno())}")
        start()
        events = file.read(1 << 20)
    opened = Counter()
    while events:
        _, mask, _, length = EVENT.unpack_from(events)
        name, events = events[EVENT.size :][:length], events[EVENT.size + length :]
        opened[name.rstrip(b"\0").decode()] += bool(mask & IN_OPEN)
    return opened


def test_admission_opens_nothing_for_a_tenant_but_its_record(machine):
    def run():
        result = machine.run(machine.tranche, "run", "--memory=1G", "--", "true")
        assert (result.returncode, result.stderr) == (0, "")

    under(machine, "--name=job0", "--memory=1G").open()
    beside_one = opened_during(machine, run)
    for number in range(1, 6):
        under(machine, f"--name=job{number}", "--memory=1G").open()
    beside_six = opened_during(machine, run)
    assert beside_six[DIRECTORY] == beside_one[DIRECTORY] > 0
    # Once to see whether it has ended, and once to count it.
    assert [count for name, count in beside_six.items() if ".job" in name] == [2] * 6


def test_a_tenant_with_no_given_name_searches_for_no_earlier_record(machine):
    machine.state.mkdir(exist_ok=True)

    def start(**name):
        return opened_during(
            machine, lambda: preloaded(machine, TRANCHE_MEMORY="1G", **name).open()
        )

    unnamed, named = start(), start(TRANCHE_NAME="job")
    assert unnamed[DIRECTORY] < named[DIRECTORY]
    searched = [any(".search-" in name for name in opened) for opened in (unnamed, named)]
    assert searched == [False, True]
    assert not list(machine.state.glob("*.draft"))
