"""Tenants are killed or stopped at seeded random moments, beside two that must not suffer for it.

STORM_STRIKES sets the number of moments, and STORM_SEED the seed.
"""

import contextlib
import itertools
import os
import random
import signal
import struct
import time

import pytest
from harness.rig import Rig
from harness.sharing.together import begin_all, ready_trials
from tenant_support import GIB, OUT_OF_MEMORY, run_prefix, tenants, under

STRIKES = int(os.environ.get("STORM_STRIKES", "40"))
SEED = int(os.environ.get("STORM_SEED", "1"))
ROUND_S = 5
CAP = 10
SEAT_BYTES, HOLDING = 128, 3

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
                    seat = board.read_bytes()[byte * SEAT_BYTES :][:SEAT_BYTES]
                    return len(seat) == SEAT_BYTES and struct.unpack_from("88xB", seat) == (
                        HOLDING,
                    )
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
    rig = Rig(machine.build, machine.environment())
    bare_rate = rig.run("kernels-200us", [], 0.5).bare_rate()
    members = [
        ("kernels-200us", run_prefix(machine, "--name=capped", f"--compute={CAP}")),
        ("kernels-200us", run_prefix(machine, "--name=plain")),
    ]
    storm = Storm(machine)
    struck, longest_s = 0, 0
    while struck < STRIKES:
        with ready_trials(rig, members) as survivors:
            origin_s = begin_all(survivors, ROUND_S)
            while struck < STRIKES and time.monotonic() < origin_s + ROUND_S - 1:
                storm.strike()
                struck += 1
            ends = [trial.report(ROUND_S + 20)["timelines"][0] for trial in survivors]
        for line in ends:
            gaps = [b - a for a, b in itertools.pairwise([origin_s, *line])]
            longest_s = max(longest_s, *gaps)
        assert longest_s < 1
        # It may also spend the 100 ms that it saved.
        assert len(ends[0]) / bare_rate < 1.1 * CAP / 100 * (ends[0][-1] - origin_s) + 0.1

    print(f"{struck} strikes, {storm.holders_struck} on a holder; longest step {longest_s:.3f} s")
    assert storm.holders_struck > 0
    for victim in storm.victims:
        victim.puppet.discard()
    assert tenants(machine) == []
