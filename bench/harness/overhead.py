"""What a limiter adds to a launch call, to start-up and to resident memory."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict

from .arithmetic import estimate
from .job import LoadError, Message
from .limiters import TRANCHE
from .rig import Rig

CAP_PERCENT = 99
MEMORY_GIB = 8
BARE = "bare"
TRANCHE_RUN = "tranche run"
# Every prefix but `run` begins with env, so the bare run pays for that program too.
BARE_PREFIX = ("env",)
_PAIRS_IN_A_PROCESS = 128
_MIB = 2**20

Prefixes = Mapping[str, Sequence[str]]


def alternate(
    probe: Callable[[Sequence[str]], Message], prefixes: Prefixes, rounds: int
) -> tuple[dict[str, list[Message]], dict[str, str]]:
    """Each round runs every prefix, in a rotating order. One that fails drops out."""
    results: dict[str, list[Message]] = {name: [] for name in prefixes}
    errors = {}
    for index in range(rounds):
        names = list(results)
        shift = index % max(len(names), 1)
        for name in names[shift:] + names[:shift]:
            try:
                result = probe(prefixes[name])
                if name != BARE and not result["intercepted"]:
                    raise LoadError("the timed call was not intercepted")
                results[name].append(result)
            except LoadError as error:
                errors[name] = str(error)
                del results[name]
    return results, errors


def figure_row(
    section: str, limiter: str, what: str, values: Sequence[float], unit: str, most: float | None
) -> Message:
    found = estimate(values)
    row: Message = {"section": section, "limiter": limiter, "what": what, "unit": unit}
    mean = statistics.fmean(values)
    if most is not None:
        # A launch's cost adds up over millions of calls, so its rare slow ones count.
        judged = mean if section == "launch" else found.median
        row |= {"target": f"at most {most:g}", "met": judged <= most}
    return row | asdict(found) | {"mean": mean, "values": values}


def failures(section: str, errors: Mapping[str, str]) -> list[Message]:
    return [{"section": section, "limiter": name, "error": text} for name, text in errors.items()]


def measure_launch(rig: Rig, prefixes: Prefixes, rounds: int) -> Iterator[Message]:
    """The bare run compares the driver's entry point with itself, which shows the noise."""
    results, errors = alternate(
        lambda prefix: rig.probe(prefix, "launches", str(_PAIRS_IN_A_PROCESS)), prefixes, rounds
    )
    yield from failures("launch", errors)
    for name, runs in results.items():
        pairs = [pair for run in runs for pair in run["given_and_own_ns"]]
        added = [given - own for given, own in pairs]
        yield figure_row("launch", name, "Whole launch call", [g for g, _ in pairs], "ns", None)
        if name == BARE:
            yield figure_row("launch", name, "Noise: the driver against itself", added, "ns", None)
        else:
            yield figure_row("launch", name, "Added to a launch", added, "ns", 150)


def _spans_ms(runs: Sequence[Message], until: str) -> list[float]:
    return [1000 * (run[until] - run["spawned"]) for run in runs]


def _minus(values: Sequence[float], others: Sequence[float]) -> list[float]:
    return [value - other for value, other in zip(values, others, strict=True)]


def measure_startup(rig: Rig, prefixes: Prefixes, rounds: int) -> Iterator[Message]:
    """Differences are taken within a round. `run`'s own time ends at the program's `main`."""
    results, errors = alternate(lambda prefix: rig.probe(prefix, "startup"), prefixes, rounds)
    yield from failures("startup", errors)
    under_run = results.pop(TRANCHE_RUN, None)
    if under_run and TRANCHE in results:
        own = _minus(_spans_ms(under_run, "entered"), _spans_ms(results[TRANCHE], "entered"))
        yield figure_row(
            "startup", TRANCHE_RUN, "Its own time, before the program", own, "ms", None
        )
    bare = results.pop(BARE, None)
    if not bare:
        return
    bare_ms = _spans_ms(bare, "allocated")
    bare_mib = [run["resident_bytes"] / _MIB for run in bare]
    yield figure_row("startup", BARE, "Time to the first allocation", bare_ms, "ms", None)
    yield figure_row("startup", BARE, "Resident memory", bare_mib, "MiB", None)
    for name, runs in results.items():
        added_ms = _minus(_spans_ms(runs, "allocated"), bare_ms)
        added_mib = _minus([run["resident_bytes"] / _MIB for run in runs], bare_mib)
        yield figure_row("startup", name, "Added up to the first allocation", added_ms, "ms", 20)
        yield figure_row("startup", name, "Added to resident memory", added_mib, "MiB", 8)
