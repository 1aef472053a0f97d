"""Measures the planned cases. Each load runs bare once, and all its cases compare with that."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .activity import ActivityCounter, busy_percent
from .arithmetic import right_share, share_of
from .job import LoadError, Message, failure
from .limiters import SETTLE_S, own_state_prefix, tranche_prefix
from .loads import LOADS, Load
from .plan import Case, judge
from .rig import Rig, Trial

# Loads with a larger quota warm up one at a time, or together they would fill the card.
_MOST_SHARED_WARM_UP_GIB = 8


@dataclass(frozen=True)
class Durations:
    bare_s: float
    measured_s: float


class ShareBench:
    def __init__(
        self, rig: Rig, counter: ActivityCounter | None, durations: Durations, scratch: Path
    ) -> None:
        self._rig = rig
        self._counter = counter
        self._durations = durations
        self._scratch = scratch
        self._ahead: dict[Case | Load, Trial] = {}

    def measure(self, cases: Sequence[Case]) -> Iterator[Message]:
        """Yields a row for each bare run and each case. A failure is a row like any other."""
        loads = list(dict.fromkeys(case.load for case in cases))
        try:
            self._start_frameworks([*loads, *cases])
            for load in loads:
                bare = self._measure_bare(load)
                yield bare
                for case in cases:
                    if case.load == load:
                        yield self._measure_case(case, bare)
        finally:
            while self._ahead:
                self._ahead.popitem()[1].close()

    def _start(self, subject: Case | Load) -> Trial:
        if isinstance(subject, Load):
            return self._rig.start(LOADS[subject.bare_stand_in or subject.name])
        load, percent = subject.load, subject.cap_percent
        if subject.peer and percent:
            prefix = subject.peer.prefix(percent, load.memory_gib, self._scratch)
        else:
            prefix = own_state_prefix(self._scratch)
            prefix += tranche_prefix(self._rig.build, percent, load.memory_gib)
        return self._rig.start(load, prefix)

    def _start_frameworks(self, subjects: Sequence[Case | Load]) -> None:
        """Imports and warm-ups overlap, and all end before anything is measured.

        A peer only imports now, and warms up alone when its turn comes: some peers find their own
        process by watching which one appears on the GPU. Failures here show again at the turn.
        """
        ours = []
        for subject in subjects:
            load = subject if isinstance(subject, Load) else subject.load
            if load.is_framework:
                with contextlib.suppress(LoadError):
                    self._ahead[subject] = self._start(subject)
                    if isinstance(subject, Load) or not subject.peer:
                        ours.append(self._ahead[subject])
        for trial in ours:
            if trial.load.memory_gib <= _MOST_SHARED_WARM_UP_GIB:
                trial.begin_warm_up()
        for trial in ours:
            with contextlib.suppress(LoadError):
                trial.await_ready()

    def _take(self, subject: Case | Load) -> contextlib.closing[Trial]:
        if subject in self._ahead:
            return contextlib.closing(self._ahead.pop(subject))
        return contextlib.closing(self._start(subject))

    def _measure_bare(self, load: Load) -> Message:
        row: Message = {"section": "bare", "load": load.name}
        # A framework's first step refills its allocator's cache, and its steps are longer.
        seconds = self._durations.bare_s * (2 if load.is_framework else 1)
        try:
            with self._take(load) as trial:
                ready = trial.await_ready()
                run = trial.run(seconds, self._counter)
            rate = run.bare_rate()
        except (LoadError, ValueError) as error:
            return row | failure(error)
        busy, source = busy_percent(run.activity, load.may_use_copy_engine)
        return row | {
            "steps_per_s": rate,
            "busy_percent": busy,
            "busy_source": source,
            "activity": asdict(run.activity),
            "sm_clock_mhz": run.activity.sm_clock_mhz,
            "digest": ready.get("digest"),
            "version": ready.get("version"),
            "step_ends_s": run.progress.timelines,
        }

    def _measure_case(self, case: Case, bare: Message) -> Message:
        row: Message = {
            "section": case.section,
            "load": case.load.name,
            "limiter": case.limiter,
            "cap_percent": case.cap_percent,
        }
        if "steps_per_s" not in bare:
            if case in self._ahead:
                self._ahead.pop(case).close()
            return row | {"skipped": bare.get("skipped", "the bare run failed")}
        settle_s = case.peer.settle_s if case.peer else SETTLE_S
        try:
            with self._take(case) as trial:
                digest = trial.await_ready().get("digest")
                run = trial.run(settle_s + self._durations.measured_s, self._counter, settle_s)
            share = share_of(run.progress, bare["steps_per_s"], settle_s, run.seconds)
        except (LoadError, ValueError) as error:
            return row | failure(error)
        right = right_share(case.cap_percent, bare["busy_percent"])
        if case.section == "light" and bare["busy_source"] == "assumed":
            right = 100
        target, met = judge(case.section, share, right)
        if case.load.cpu_bound and right >= 100:
            # One run against one cannot resolve this target, so the paired section judges it.
            target, met = "same results", True
        return row | {
            "right_percent": right,
            "percent": share.percent,
            "each_second_percent": share.each_second,
            "worst_second_percent": share.worst_second(right),
            "active_percent": run.activity.graphics,
            "sm_clock_mhz": run.activity.sm_clock_mhz,
            "digest": digest,
            "same_results": digest == bare["digest"] if digest else None,
            "target": target,
            "met": met and digest == bare["digest"],
            "settle_s": settle_s,
            "step_ends_s": run.progress.timelines,
        }
