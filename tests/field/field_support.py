"""Shares of the GPU, judged by finished work against the same load run bare."""

import itertools
import sys
from pathlib import Path

from harness.rig import Rig
from memory_support import PREAMBLE, WORK

BARE_S = 0.4
# What an idle tenant can save up.
MOST_SAVED_S = 0.1


def rig_of(machine):
    return Rig(machine.build, machine.environment())


def bare_rate(rig, load):
    """Steps a second, from the faster steps: a loaded host can only make a step longer."""
    (ends,) = rig.run(load, [], BARE_S).progress.timelines
    lengths = sorted(end - start for start, end in itertools.pairwise(ends))
    return 1 / lengths[len(lengths) // 4]


def points(machine):
    """How far a share may be from right. Tests on the simulator must pass on a loaded host."""
    return 2 if machine.real else 5


def start_client(machine, prefix, *words, env=None):
    program = Path(__file__).with_name("field_client.py")
    return machine.start(*prefix, sys.executable, program, PREAMBLE + WORK, *words, env=env)


def assert_held_back(cap, *runs):
    """Together, these runs of the client did no more than the cap and the savings allow."""
    work_s = sum(run["work_s"] for run in runs)
    wall_s = max(run["ended"] for run in runs) - min(run["began"] for run in runs)
    assert work_s > 2 * MOST_SAVED_S, "too little work to tell"
    assert work_s < 1.2 * cap / 100 * wall_s + 1.3 * MOST_SAVED_S, f"{work_s} s in {wall_s} s"
