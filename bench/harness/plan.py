"""Which cases the benchmark runs, and what each must reach."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .arithmetic import Ratio, Share, verdict_of
from .limiters import TRANCHE, Peer
from .loads import LOADS, Load

SECTIONS = (
    "busy",
    "caps",
    "light",
    "uncapped",
    "launch",
    "startup",
    "attributes",
    "frameworks",
    "paired",
    "memory",
    "sharing",
    "watching",
    "recording",
    "space",
)
MAIN_CAP = 33
OTHER_CAPS = (5, 10, 75, 90)
CAP_LOADS = ("kernels-200us",)
UNCAPPED_LOADS = ("kernels-10us", "graph", "resnet50")


@dataclass(frozen=True)
class Case:
    section: str
    load: Load
    cap_percent: float | None
    peer: Peer | None = None

    @property
    def limiter(self) -> str:
        return self.peer.name if self.peer else TRANCHE


def plan_cases(
    sections: Collection[str], names: Collection[str], peers: Sequence[Peer]
) -> list[Case]:
    """Names filter the sections. Where "caps" is the only section, they choose its loads."""
    cases = []
    for load in LOADS.values():
        if names and load.name not in names:
            continue
        if "uncapped" in sections and load.name in UNCAPPED_LOADS:
            cases.append(Case("uncapped", load, None))
        if load.section in sections:
            cases.append(Case(load.section, load, MAIN_CAP))
            cases += [Case(load.section, load, MAIN_CAP, p) for p in peers if load.name in p.cases]
        if "caps" in sections and (load.name in CAP_LOADS or (names and len(sections) == 1)):
            cases += [Case("caps", load, cap) for cap in OTHER_CAPS]
    return cases


def plan_paired(names: Collection[str], peers: Sequence[Peer]) -> list[Case]:
    return [
        Case("paired", load, MAIN_CAP, peer)
        for load in LOADS.values()
        if load.cpu_bound and (not names or load.name in names)
        for peer in (None, *peers)
        if not peer or load.name in peer.cases
    ]


def judge_interval(ratio: Ratio, throttled_percent: float) -> tuple[str, bool | None]:
    """The target in words, and the verdict: None where the interval lies on both sides of it."""
    low, high = (end - throttled_percent for end in (ratio.low, ratio.high))
    return "at least 98", verdict_of(low >= 98, high >= 98)


def judge(section: str, share: Share, right: float) -> tuple[str, bool]:
    """The target in words, and whether the share meets it."""
    if section == "uncapped":
        return "at least 99", share.percent >= 99
    if right >= 100:
        return "at least 98", share.percent >= 98
    error = abs(share.percent - right)
    if section == "caps":
        return "± 1.5", error <= 1.5
    return "± 1, each second ± 3", error <= 1 and abs(share.worst_second(right) - right) <= 3
