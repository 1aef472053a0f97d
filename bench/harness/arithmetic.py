"""From step-end times to shares, and from repeated timings to an estimate. No I/O."""

import math
import statistics
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """When each step of each worker ended, in seconds from the start of a run."""

    timelines: Sequence[Sequence[float]]

    def steps_by(self, time_s: float) -> float:
        """Steps finished by this time, with the one under way counted in proportion."""
        return sum(_steps_by(ends, time_s) for ends in self.timelines)

    def rate(self, from_s: float, to_s: float) -> float:
        """Steps a second."""
        if to_s <= from_s:
            raise ValueError(f"the window from {from_s} to {to_s} s is empty")
        return (self.steps_by(to_s) - self.steps_by(from_s)) / (to_s - from_s)


def _steps_by(ends: Sequence[float], time_s: float) -> float:
    if not ends or time_s > ends[-1]:
        raise ValueError(f"the load stopped before {time_s} s")
    done = bisect_right(ends, time_s)
    if done == len(ends):
        return done
    began_s = ends[done - 1] if done else 0.0
    return done + (time_s - began_s) / (ends[done] - began_s)


@dataclass(frozen=True)
class Share:
    """Finished work as a percentage of the bare run's: overall, and in each whole second."""

    percent: float
    each_second: list[float]

    def worst_second(self, right: float) -> float:
        return max(self.each_second, key=lambda second: abs(second - right), default=self.percent)


def share_of(progress: Progress, bare_rate: float, from_s: float, to_s: float) -> Share:
    starts = [from_s + second for second in range(math.floor(to_s - from_s + 1e-5))]
    return Share(
        100 * progress.rate(from_s, to_s) / bare_rate,
        [100 * progress.rate(start, min(start + 1, to_s)) / bare_rate for start in starts],
    )


def right_share(cap_percent: float | None, busy_percent: float) -> float:
    """The percentage of its bare speed that a load should reach under a cap on GPU time."""
    if cap_percent is None or busy_percent <= cap_percent:
        return 100.0
    return 100 * cap_percent / busy_percent


def jain_index(shares: Sequence[float]) -> float:
    """1 where all are equal, and 1/n where one has everything."""
    return sum(shares) ** 2 / (len(shares) * sum(share**2 for share in shares))


def percentile(values: Sequence[float], percent: int) -> float:
    """The least of the values that this percentage of them do not exceed."""
    if not values:
        raise ValueError("there is no value to take a percentile of")
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


# Long enough to hold several turns of each tenant.
_CHANGE_WINDOW_S = 0.1
_CHANGE_RESOLUTION_S = 0.001


def change_delay(
    progress: Progress, old_rate: float, new_rate: float, from_s: float, to_s: float
) -> float | None:
    """Seconds after `from_s` from which the rate stays nearer to the new one than to the old.

    The rate at a moment is taken over a window centred on it, so a sudden change reads as the time
    at which it happened. None if the rate is still nearer to the old one as `to_s` comes.
    """
    half_s = _CHANGE_WINDOW_S / 2
    last = math.floor((to_s - half_s - from_s) / _CHANGE_RESOLUTION_S - 1e-6)
    if last < 0:
        raise ValueError(f"the window from {from_s} to {to_s} s is too short to show a change")
    for tick in range(last, -1, -1):
        time_s = from_s + tick * _CHANGE_RESOLUTION_S
        rate = progress.rate(max(time_s - half_s, 0), time_s + half_s)
        if abs(rate - old_rate) <= abs(rate - new_rate):
            return None if tick == last else (tick + 1) * _CHANGE_RESOLUTION_S
    return 0.0


def stop_delay(progress: Progress, step_s: float, from_s: float, to_s: float) -> float:
    """The longest that work can have gone on after `from_s`, in a pause that lasts until `to_s`.

    The step under way at the stop is unseen, so it is taken as all but finished.
    """
    ends = [end for line in progress.timelines for end in line if from_s <= end < to_s]
    return max(ends, default=from_s) + step_s - from_s


@dataclass(frozen=True)
class Estimate:
    """A median, and the interval that holds the true one with 95% confidence."""

    median: float
    low: float
    high: float
    count: int


def estimate(values: Sequence[float]) -> Estimate:
    """Uses order statistics, so it assumes no distribution. Under 6 values, it gives the range."""
    ordered = sorted(values)
    count = len(ordered)
    # The ways in which trimmed + 1 values, or fewer, can lie below the true median.
    trimmed, ways, ways_or_fewer = 0, count, 1 + count
    while 40 * ways_or_fewer <= 2**count:
        trimmed += 1
        ways = ways * (count - trimmed) // (trimmed + 1)
        ways_or_fewer += ways
    return Estimate(statistics.median(ordered), ordered[trimmed], ordered[-1 - trimmed], count)


def verdict_of(worst_end_meets: bool, best_end_meets: bool) -> bool | None:
    """Whether an interval meets a target: None where it lies on both sides."""
    return worst_end_meets if worst_end_meets == best_end_meets else None


def warm_rate(turns: Sequence[Sequence[float]]) -> float:
    """Steps a second over many turns, less the first step of each, which meets cold caches."""
    seconds = sum(ends[-1] - ends[0] for ends in turns)
    if seconds <= 0:
        raise ValueError("no turn held a second step")
    return sum(len(ends) - 1 for ends in turns) / seconds


@dataclass(frozen=True)
class Ratio:
    """A percentage, and the interval that holds the true one with 95% confidence."""

    percent: float
    low: float
    high: float


# Student's t for 1, 2, ... degrees of freedom. The last stands for all later ones, which are less.
_T_95 = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14, 2.13)


def ratio_of_pairs(rates: Sequence[tuple[float, float]]) -> Ratio:
    """The geometric mean of each pair's second rate over its first. Needs two pairs or more."""
    logs = [math.log(second / first) for first, second in rates]
    error = statistics.stdev(logs) / math.sqrt(len(logs))
    margin = error * _T_95[min(len(logs) - 1, len(_T_95)) - 1]
    mean = statistics.fmean(logs)
    return Ratio(*(100 * math.exp(value) for value in (mean, mean - margin, mean + margin)))
