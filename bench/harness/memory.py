"""Runs each way to take memory under each limiter's quota, and watches the card from outside."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from .gauge import Gauge
from .job import Job, LoadError, LoadSkippedError, Message, failure
from .memory_cases import MemoryPath, judge_path
from .rig import FRAMEWORKS, Rig

HOLD_S = 0.05
_TORCH_PATIENCE = 4
# A function that the driver lacks, CUDA_ERROR_NOT_SUPPORTED and CUDA_ERROR_UNSUPPORTED_LIMIT.
_UNSUPPORTED = (500, 801, 215)

# Each call gives a prefix with state of its own, so that no case inherits another's accounts.
Limiters = Mapping[str, Callable[[], Sequence[str]]]


class MemoryBench:
    def __init__(self, rig: Rig, gauge: Gauge, limiters: Limiters, timeout_s: float) -> None:
        self._rig = rig
        self._gauge = gauge
        self._limiters = limiters
        self._timeout_s = timeout_s
        self._ahead: dict[tuple[MemoryPath, str], Job] = {}

    def measure(self, paths: Sequence[MemoryPath]) -> Iterator[Message]:
        """Yields a row for each path and limiter. A crash or a hang is a row like any other."""
        cases = [(path, limiter) for path in paths for limiter in self._limiters]
        try:
            # PyTorch is imported meanwhile, and stays off the card until it is told to begin.
            for path, limiter in cases:
                if path.torch_allocator:
                    with contextlib.suppress(LoadError):
                        self._ahead[path, limiter] = self._start(path, self._limiters[limiter]())
            for path, limiter in cases:
                yield self._measure_case(path, limiter)
        finally:
            while self._ahead:
                self._ahead.popitem()[1].close()

    def _start(self, path: MemoryPath, prefix: Sequence[str]) -> Job:
        command = [str(self._rig.build / "bench" / "take_memory"), path.name]
        if path.torch_allocator:
            command = [sys.executable, str(FRAMEWORKS / "torch_memory.py"), path.torch_allocator]
        return Job([*prefix, *command], self._rig.env)

    def _measure_case(self, path: MemoryPath, limiter: str) -> Message:
        row: Message = {"section": "memory", "path": path.name, "limiter": limiter}
        started_s = time.monotonic()
        try:
            self._gauge.begin()
            try:
                job = self._ahead.pop((path, limiter), None)
                with contextlib.closing(job or self._start(path, self._limiters[limiter]())) as job:
                    self._watch(path, job, row)
                self._skip_if_unsupported(path, row)
            finally:
                self._gauge.end()
        except LoadError as error:
            row |= failure(error)
        else:
            verdicts = judge_path(path, row)
            row |= {"verdicts": verdicts, "met": all(verdicts.values())}
        return row | {"seconds": time.monotonic() - started_s}

    def _watch(self, path: MemoryPath, job: Job, row: Message) -> None:
        """Adds to the row as it goes, so that a process which dies leaves what was seen."""
        gauge = self._gauge
        timeout_s = self._timeout_s * (_TORCH_PATIENCE if path.torch_allocator else 1)
        try:
            if path.torch_allocator:
                job.send("fill")
            row |= job.receive(timeout_s, meanwhile=gauge.read_mib)
            row |= {"held_mib": gauge.least_mib_over(HOLD_S), "listed_mib": gauge.listed_mib()}
            if path.torch_allocator:
                job.send("train")
                row |= job.receive(timeout_s, meanwhile=gauge.read_mib)
        finally:
            row |= {"peak_mib": gauge.peak_mib, "samples": gauge.samples}
            row |= {"longest_gap_ms": 1000 * gauge.longest_gap_s, "stderr": job.last_words()}

    def _skip_if_unsupported(self, path: MemoryPath, row: Message) -> None:
        """Only a bare run can tell whether such a code is the driver's or the limiter's."""
        if row["code"] in _UNSUPPORTED:
            with contextlib.closing(self._start(path, ())) as job:
                if job.receive(self._timeout_s)["code"] == row["code"]:
                    raise LoadSkippedError(f"the driver does not support {row['call']}")
