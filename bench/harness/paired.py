"""The speed of a load that is bound by the CPU, whose bare speed drifts with the host's.

Bare and limited processes stay alive together and take short turns on one core, so that drift
meets both alike. A process also keeps a speed of its own for life, so there are several pairs of
them, and the uncertainty comes from how the pairs differ.
"""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .arithmetic import ratio_of_pairs, warm_rate
from .job import LoadError, Message, failure
from .limiters import own_state_prefix, tranche_prefix
from .plan import Case, judge_interval
from .rig import START_TIMEOUT_S, Rig, Trial

TURN_S = 0.03
# A tenant saves up GPU time between its turns, so only a long stretch can show throttling.
UNBROKEN_S = 3


@dataclass(frozen=True)
class Pairing:
    pairs: int
    seconds: float


def take_turns(pairs: Sequence[Sequence[Trial]], seconds: float) -> list[list[list[list[float]]]]:
    """For each process of each pair, the ends of the steps in each of its turns."""
    cpu = max(os.sched_getaffinity(0))
    turns: list[list[list[list[float]]]] = [[[], []] for _ in pairs]
    deadline_s = time.monotonic() + seconds
    rounds = 0
    # An even number of rounds, so that each side goes first equally often.
    while rounds % 2 or time.monotonic() < deadline_s:
        for index, pair in enumerate(pairs):
            first = (rounds + index) % 2
            for side in (first, 1 - first):
                turns[index][side].append(pair[side].take_turn(TURN_S, cpu))
        rounds += 1
    return turns


class PairedBench:
    def __init__(self, rig: Rig, pairing: Pairing, scratch: Path) -> None:
        self._rig = rig
        self._pairing = pairing
        self._scratch = scratch

    def measure(self, cases: Sequence[Case]) -> Iterator[Message]:
        for case in cases:
            row: Message = {"section": case.section, "load": case.load.name}
            row |= {"limiter": case.limiter, "cap_percent": case.cap_percent}
            try:
                with contextlib.ExitStack() as processes:
                    row |= self._measure_case(case, processes)
            except (LoadError, ValueError, subprocess.SubprocessError) as error:
                row |= failure(error)
            yield row

    def _prefix(self, case: Case, own_state: list[str]) -> list[str]:
        percent, memory_gib = case.cap_percent, case.load.memory_gib
        if case.peer:
            return case.peer.prefix(percent or 100, memory_gib, self._scratch)
        return own_state + tranche_prefix(self._rig.build, percent, memory_gib)

    def _measure_case(self, case: Case, processes: contextlib.ExitStack) -> Message:
        def start(prefix: Sequence[str]) -> Trial:
            return processes.enter_context(contextlib.closing(self._rig.start(case.load, prefix)))

        states = [own_state_prefix(self._scratch) for _ in range(self._pairing.pairs)]
        pairs = [(start(()), start(self._prefix(case, state))) for state in states]
        # A peer's processes warm up alone: some find their own by watching which one appears.
        for trial in (bare for bare, _ in pairs) if case.peer else sum(pairs, ()):
            trial.begin_warm_up()
        digests = {pair[side].await_ready().get("digest") for side in (0, 1) for pair in pairs}

        turns = take_turns(pairs, self._pairing.seconds)
        rates = [(warm_rate(bare), warm_rate(limited)) for bare, limited in turns]
        ratio = ratio_of_pairs(rates)
        throttled = None if case.peer else self._throttled_percent(pairs[0][1], states[0])
        target, met = judge_interval(ratio, throttled or 0)
        if len(digests) > 1:
            met = False
        return {
            "paired_percent": ratio.percent,
            "low_percent": ratio.low,
            "high_percent": ratio.high,
            "throttled_percent": throttled,
            "bare_and_limited_steps_per_s": rates,
            "turns_each": len(turns[0][0]),
            "same_results": len(digests) == 1,
            "target": target,
            "met": met,
            "step_ends_s": turns,
        }

    def _throttled_percent(self, trial: Trial, own_state: list[str]) -> float:
        """The one figure taken from Tranche itself. It can only count against Tranche."""
        trial.take_turn(UNBROKEN_S, max(os.sched_getaffinity(0)))
        status = subprocess.run(
            [*own_state, str(self._rig.build / "bin" / "tranche"), "status", "--json"],
            env=self._rig.env,
            capture_output=True,
            timeout=START_TIMEOUT_S,
            check=True,
        )
        tenants = [tenant for tenant in json.loads(status.stdout)["tenants"] if tenant["pids"]]
        if not tenants or tenants[0]["throttled_seconds"] is None:
            raise LoadError("the load never reached the GPU through Tranche")
        return 100 * float(tenants[0]["throttled_seconds"]) / UNBROKEN_S
