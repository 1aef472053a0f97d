"""What a limiter adds to the calls that allocate and free."""

from collections.abc import Iterator, Sequence

from .arithmetic import verdict_of
from .job import Message, ask
from .memory_cases import Cost
from .overhead import BARE, Prefixes, alternate, failures, figure_row
from .rig import Rig

SECTION = "memory-costs"


def _given(runs: Sequence[Message], key: str) -> list[float]:
    return [given for run in runs for given, _ in run[key]]


def _added(runs: Sequence[Message], key: str) -> list[float]:
    return [given - own for run in runs for given, own in run[key]]


def cost_rows(cost: Cost, limiter: str, runs: Sequence[Message]) -> Iterator[Message]:
    """The bare run compares the driver's entry points with themselves, which shows the noise."""

    def row(what: str, values: Sequence[float]) -> Message:
        return figure_row(SECTION, limiter, what, values, "ns", None) | {"case": cost.name}

    added = f"{'Noise in' if limiter == BARE else 'Added to'} {cost.title}"
    if cost.mode[0] == "pairs":
        yield row(f"The whole of {cost.title}", _given(runs, "given_and_own_ns"))
        judged = row(added, _added(runs, "given_and_own_ns"))
    else:
        growth: list[float] = []
        for count, key in (("100", "few_given_and_own_ns"), ("100,000", "many_given_and_own_ns")):
            if limiter == BARE:
                yield row(f"The whole of {cost.title} among {count}", _given(runs, key))
            else:
                yield row(f"{added} among {count}", _added(runs, key))
        for run in runs:
            few, many = (_added([run], f"{size}_given_and_own_ns") for size in ("few", "many"))
            growth += [late - early for early, late in zip(few, many, strict=False)]
        judged = row(f"{added}, 100,000 blocks against 100", growth)
    if limiter != BARE:
        met = verdict_of(judged["high"] <= cost.most_ns, judged["low"] <= cost.most_ns)
        judged |= {"target": f"at most {cost.most_ns:g}", "met": met}
    yield judged


def measure_cost(
    rig: Rig, cost: Cost, prefixes: Prefixes, rounds: int, timeout_s: float
) -> Iterator[Message]:
    program = str(rig.build / "bench" / "take_memory")
    results, errors = alternate(
        lambda prefix: ask([*prefix, program, *cost.mode], rig.env, timeout_s), prefixes, rounds
    )
    for row in failures(SECTION, errors):
        yield row | {"case": cost.name, "what": f"Added to {cost.title}"}
    for limiter, runs in results.items():
        yield from cost_rows(cost, limiter, runs)
