"""What it costs to set a kernel's shared memory before each launch."""

from collections.abc import Iterator, Sequence

from .arithmetic import verdict_of
from .job import Message, ask
from .limiters import TRANCHE
from .overhead import Prefixes, alternate, failures, figure_row
from .rig import START_TIMEOUT_S, Rig

SECTION = "attributes"
MOST_STEP_US = 25
LEAST_OVERLAP_PERCENT = 95
_NO_SET = ("function", "none")
_SIZES = {
    "none": "no set",
    "same": "32 KiB each time",
    "small": "16 and 32 KiB in turn",
    "large": "200 and 1 KiB in turn",
}
_WAYS = [(way, sizes) for way in ("function", "kernel") for sizes in ("same", "small", "large")]


def _title(way: str, sizes: str) -> str:
    return _SIZES[sizes] if sizes == "none" else f"a {way}, {_SIZES[sizes]}"


def _row(limiter: str, what: str, values: Sequence[float], unit: str) -> Message:
    """Without the values, of which there are many thousands."""
    row = figure_row(SECTION, limiter, what, values, unit, None)
    del row["values"]
    return row


class AttributeBench:
    def __init__(self, rig: Rig, prefixes: Prefixes, rounds: int) -> None:
        self.rig = rig
        self.prefixes = prefixes
        self.rounds = rounds

    def _probe(self, command: Sequence[str]) -> Message:
        return ask(command, self.rig.env, START_TIMEOUT_S)

    def _commands(self, *mode: str) -> dict[str, list[str]]:
        program = str(self.rig.build / "bench" / "attributes")
        return {name: [*prefix, program, *mode] for name, prefix in self.prefixes.items()}

    def _steps(self, what: str, *mode: str) -> Iterator[Message]:
        results, errors = alternate(self._probe, self._commands(*mode), 1)
        yield from failures(SECTION, errors)
        for name, (run,) in results.items():
            yield _row(name, what, run["each_us"], "µs") | {"worst": max(run["each_us"])}

    def stalls(self) -> Iterator[Message]:
        """Judged by the mean, which one stall in a thousand would spoil."""
        for way, sizes in (_NO_SET, *_WAYS):
            what = f"A step beside a copy: {_title(way, sizes)}"
            for row in self._steps(what, "stall", way, sizes):
                if row["limiter"] == TRANCHE and "mean" in row:
                    row |= {"target": f"at most {MOST_STEP_US}", "met": row["mean"] <= MOST_STEP_US}
                yield row

    def kernel_speed(self) -> Iterator[Message]:
        for way in ("function", "kernel"):
            what = f"A kernel that needs the cache: {_title(way, 'large')}"
            yield from self._steps(what, "cache", way, "large")

    def overlap(self) -> Iterator[Message]:
        for way in (("function", "same"), ("function", "large"), ("kernel", "small")):
            results, errors = alternate(self._probe, self._commands("overlap", *way), self.rounds)
            yield from failures(SECTION, errors)
            for name, runs in results.items():
                percents = [percent for run in runs for percent in run["percents"]]
                what = f"Four threads' steps, against no set: {_title(*way)}"
                row = figure_row(SECTION, name, what, percents, "%", None)
                if name == TRANCHE:
                    least = LEAST_OVERLAP_PERCENT
                    met = verdict_of(row["low"] >= least, row["high"] >= least)
                    row |= {"target": f"at least {least}", "met": met}
                yield row

    def measure(self) -> Iterator[Message]:
        yield from self.stalls()
        yield from self.kernel_speed()
        yield from self.overlap()
