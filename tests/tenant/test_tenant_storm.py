"""Tenants are killed or stopped at seeded random moments, beside two that must not suffer for it.

STORM_STRIKES sets the number of moments, and STORM_SEED the seed.
"""

import contextlib
import os
import random
import signal
import time

import pytest
from tenant_support import GIB, OUT_OF_MEMORY, SECOND_NS, tenants, under

STRIKES = int(os.environ.get("STORM_STRIKES", "40"))
SEED = int(os.environ.get("STORM_SEED", "1"))
ROUND_S = 5
CAP = 10
MOST_SAVED_MS = 100
SEAT_BYTES, STATE_AT, HOLDING = 128, 88, b"\3"

VICTIMS = [
    ["--guarantee=30"],
    ["--priority=high", "--compute=30"],
    ["--priority=low"],
    ["--name=pair", "--compute=50"],
    ["--name=pair", "--compute=50"],
]


class Victim:
    def __init__(self, machine, flags, chance):
        self.puppet = under(machine, "--memory=2G", *flags).open()
        assert self.puppet.ask_for(2 * GIB) == OUT_OF_MEMORY
        self.pid = self.puppet.process.pid
        self.stopped = False
        iterations = self.puppet.iterations(chance.choice([20, 200, 1000]))
        self.puppet.send("keep_busy", "main-stream", iterations, 60000)

    def holds_the_turn(self, board):
        """Its seat is the one whose byte it has locked."""
        with contextlib.suppress(OSError):
            for entry in os.scandir(f"/proc/{self.pid}/fd"):
                if os.readlink(entry) == str(board):
                    with open(f"/proc/{self.pid}/fdinfo/{entry.name}") as info:
                        (byte,) = [int(line.split()[-1]) for line in info if "WRITE" in line]
                    return board.read_bytes()[byte * SEAT_BYTES + STATE_AT :][:1] == HOLDING
        return False


class Storm:
    def __init__(self, machine):
        self.machine = machine
        self.chance = random.Random(SEED)
        self.victims = [Victim(machine, flags, self.chance) for flags in VICTIMS]
        self.holders_struck = 0

    def choose(self):
        """Every other strike waits a little for a victim that holds the turn."""
        (board,) = self.machine.state.glob("gpu-*.board")
        deadline = time.monotonic() + self.chance.choice([0, 0.1])
        index = self.chance.randrange(len(VICTIMS))
        while time.monotonic() < deadline:
            for holder, victim in enumerate(self.victims):
                if not victim.stopped and victim.holds_the_turn(board):
                    self.holders_struck += 1
                    return holder
        return index

    def replace(self, index):
        self.victims[index].puppet.discard()
        self.victims[index] = Victim(self.machine, VICTIMS[index], self.chance)

    def strike(self):
        """A victim stays stopped until it is drawn again, and then goes on or is killed."""
        while True:
            time.sleep(self.chance.uniform(0, 0.1))
            index, kills = self.choose(), self.chance.random() < 0.5
            victim = self.victims[index]
            assert victim.puppet.process.poll() is None, victim.puppet.said()
            was_stopped = victim.stopped
            if kills:
                self.replace(index)
            else:
                os.kill(victim.pid, signal.SIGCONT if was_stopped else signal.SIGSTOP)
                victim.stopped = not was_stopped
            if not was_stopped:
                return


@pytest.mark.timeout(60 + STRIKES)
def test_nobody_is_held_up_for_a_second_and_limits_stay_on(machine):
    capped = under(machine, "--memory=1G", f"--compute={CAP}").open()
    survivors = [capped, under(machine).open()]
    storm = Storm(machine)
    struck, longest_ns = 0, 0
    while struck < STRIKES:
        # A step is a millisecond of work.
        for puppet in survivors:
            puppet.send("time_steps", 4, puppet.iterations(250), 1000 * ROUND_S)
        until_s = time.monotonic() + ROUND_S - 1
        while struck < STRIKES and time.monotonic() < until_s:
            storm.strike()
            struck += 1
        (steps, wall_ns, held_ns), (_, _, plain_held_ns) = (p.receive() for p in survivors)
        longest_ns = max(longest_ns, held_ns, plain_held_ns)
        assert longest_ns < SECOND_NS
        assert steps < 1.1 * CAP / 100 * wall_ns / 1e6 + MOST_SAVED_MS
        assert capped.ask_for(GIB) == OUT_OF_MEMORY

    print(f"{struck} strikes, {storm.holders_struck} on a holder; longest step {longest_ns} ns")
    assert storm.holders_struck > 0
    for puppet in survivors + [victim.puppet for victim in storm.victims]:
        puppet.discard()
    assert tenants(machine) == []
