"""Whatever happens to the turn board, nobody hangs and no limit is lifted."""

import os
import random
import time

import pytest
from tenant_support import Busy, assert_near_cap, assert_one_line, keep_busy, under

OPERATING_SYSTEM = 304
SLOTS_IN_A_RECORD = 1024


def board_of(machine):
    (path,) = machine.state.glob("gpu-*.board")
    return path


def scribble(path, chance):
    with path.open("r+b") as file:
        file.write(chance.randbytes(chance.randrange(1, 70000)))


DAMAGE = {
    "garbage": scribble,
    "cut": lambda path, chance: os.truncate(path, chance.randrange(400)),
    "removed": lambda path, chance: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_tenants_go_on_within_their_limits(machine, damage):
    flags = ["--guarantee=65", "--guarantee=25", "--compute=10"]
    puppets = [under(machine, flag).open() for flag in flags]
    keep_busy(puppets)
    path, chance = board_of(machine), random.Random(1)
    for puppet in puppets:
        puppet.send("keep_busy", "main-stream", puppet.iterations(1000), 1500)
    for _ in range(20):
        time.sleep(0.05)
        if path.exists():
            DAMAGE[damage](path, chance)
    large, small, capped = (Busy(*puppet.receive()).percent for puppet in puppets)
    assert large > 1.6 * small > 15
    assert_near_cap(capped, 10)
    assert [puppet.said() for puppet in puppets] == [[], [], []]


@pytest.fixture
def blocked(machine):
    """The board's name is taken by a directory, while a tenant keeps the state alive."""
    under(machine).open().work(1, 10)
    path = board_of(machine)
    path.unlink()
    path.mkdir()
    return path


@pytest.mark.parametrize("flag", ["--guarantee=50", "--priority=high"])
def test_a_promise_that_needs_the_board_is_refused_without_it(machine, blocked, flag):
    puppet = under(machine, flag)
    puppet.send("open", 0)
    assert puppet.process.wait(30) != 0
    said = "\n".join(puppet.said())
    assert str(blocked) in said
    assert str(OPERATING_SYSTEM) in said or "OPERATING_SYSTEM" in said


def test_refusals_use_nothing_up_and_end_when_it_returns(machine, blocked):
    puppet = under(machine, "--guarantee=50")
    assert puppet.do("init") == 0
    assert {puppet.do("retain") for _ in range(2 * SLOTS_IN_A_RECORD)} == {OPERATING_SYSTEM}
    blocked.rmdir()
    assert puppet.do("retain") == 0
    puppet.open().work(1, 10)
    assert_one_line(puppet.said(), blocked)
    puppet.finish()


def test_a_cap_holds_without_it_and_turns_return_with_it(machine, blocked):
    capped = under(machine, "--compute=40").open()
    assert_near_cap(capped.busy_percent(), 40)
    assert_one_line(capped.said(), blocked, "takes no turns")
    blocked.rmdir()
    assert keep_busy([under(machine, "--guarantee=90").open(), capped])[1].percent < 25
