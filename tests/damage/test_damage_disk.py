"""The state directory's disk runs out of bytes or of inodes, before and during runs."""

import errno
import itertools
import resource

import pytest
from damage_support import (
    OPERATING_SYSTEM,
    OWN_FAILURE,
    TEAM,
    assert_held,
    await_line,
    tranche,
    troubles,
    watch,
)
from site_support import STATE
from tenant_support import GIB, OUT_OF_MEMORY, SUCCESS, assert_one_line, command, preloaded, under

FULL = "No space left on device"


class Disk:
    def __init__(self, machine, lacks):
        self.lacks = lacks
        self._folder = machine.state
        options = "size=2m,nr_inodes=32,mode=1777"
        assert machine.run("mount", "-t", "tmpfs", "-o", options, "tmpfs", STATE).returncode == 0

    def fill(self):
        with pytest.raises(OSError) as full:
            for number in itertools.count():
                size = 1 << 20 if self.lacks == "space" else 0
                (self._folder / f"ballast-{number}").write_bytes(bytes(size))
        assert full.value.errno == errno.ENOSPC

    def free(self):
        for path in self._folder.glob("ballast-*"):
            path.unlink()

    def own_files(self):
        return [path.name for path in self._folder.iterdir() if "ballast" not in path.name]


@pytest.fixture(params=["space", "inodes"])
def disk(machine, host, request):
    return Disk(machine, request.param)


def test_nothing_starts_without_its_limits(machine, disk):
    disk.fill()
    for flags in (TEAM, ["--compute=20"], [*TEAM, "--wait"]):
        result = tranche(machine, "run", *flags, "--", "echo", "started")
        assert (result.returncode, result.stdout) == (OWN_FAILURE, "")
        assert_one_line(result.stderr.splitlines(), STATE, FULL)
    puppet = preloaded(machine, TRANCHE_MEMORY="3G")
    assert puppet.do("init") == OPERATING_SYSTEM
    assert_one_line(puppet.said(), STATE, FULL)

    said = watch(machine)
    assert f"the disk of {STATE} has run out of {disk.lacks}" in said["status"]
    assert FULL in " ".join(said["doctor"].split())
    assert disk.own_files() == []
    disk.free()
    assert_held(under(machine, *TEAM).open())
    assert command(machine, "status") == ""


def test_a_running_tenant_needs_no_more_room(machine, disk):
    first = under(machine, *TEAM, "--guarantee=50").open()
    disk.fill()
    first.take(3 * GIB // 2)
    assert_held(first)
    later = preloaded(machine, TRANCHE_NAME="team").open()
    assert later.ask_for(GIB) == OUT_OF_MEMORY
    for words in (["set", "team", "--memory=2900M"], ["pause", "team"], ["resume", "team"]):
        command(machine, *words)
    assert_held(later, 2900 << 20)
    raised = tranche(machine, "set", "team", "--memory=9G")
    assert_one_line(raised.stderr.splitlines(), STATE, FULL)
    assert_held(first, 2900 << 20)
    assert troubles(first) + troubles(later) == []


def test_with_no_room_for_a_board_a_promise_is_refused_and_a_quota_holds(machine, disk):
    promised, plain = under(machine, "--guarantee=50"), under(machine, *TEAM)
    assert promised.do("init") == plain.do("init") == SUCCESS
    disk.fill()
    assert promised.do("retain") == OPERATING_SYSTEM
    assert_one_line(promised.said(), f"{STATE}/gpu-", FULL)
    assert_one_line(await_line(plain.open(), FULL), f"{STATE}/gpu-", "takes no turns")
    assert_held(plain)
    disk.free()
    assert promised.do("retain") == SUCCESS


@pytest.mark.parametrize("promise", ["--guarantee=50", "--compute=50"])
def test_a_limit_on_file_size_does_not_end_a_process_that_joins(machine, promise):
    """Writing a seat beyond it would raise SIGXFSZ."""
    puppet = under(machine, *TEAM, promise)
    assert puppet.do("init") == SUCCESS
    resource.prlimit(puppet.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    if "guarantee" in promise:
        assert puppet.do("retain") == OPERATING_SYSTEM
        assert_one_line(puppet.said(), ".board", "File too large")
    else:
        assert_one_line(await_line(puppet.open(), "File too large"), ".board", "takes no turns")
        assert_held(puppet)
