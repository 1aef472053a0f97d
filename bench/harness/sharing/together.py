"""Runs several loads at once, on one clock."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from ..arithmetic import Progress
from ..loads import LOADS
from ..rig import Rig, Trial, progress_of

# A load's name, and the command prefix that it runs under.
Member = tuple[str, Sequence[object]]

# How long past its time a load may take to report.
PATIENCE_S = 20
# Times are rounded to the microsecond, so a load works a little past what is measured.
_SPARE_S = 0.001


@contextlib.contextmanager
def ready_trials(
    rig: Rig, members: Sequence[Member], one_by_one: bool = False
) -> Iterator[list[Trial]]:
    """Starts the loads and warms them up, side by side unless told otherwise."""
    with contextlib.ExitStack() as processes:
        trials = []
        for name, prefix in members:
            trial = processes.enter_context(contextlib.closing(rig.start(LOADS[name], prefix)))
            trials.append(trial)
            trial.begin_warm_up()
            if one_by_one:
                trial.await_ready()
        for trial in trials:
            trial.await_ready()
        yield trials


def begin_all(trials: Sequence[Trial], seconds: float) -> float:
    """Sets them to work for at least this long from the returned time."""
    origin_s = time.monotonic()
    for trial in trials:
        trial.begin(f"{seconds + _SPARE_S:.6f}")
    return origin_s


def run_together(trials: Sequence[Trial], seconds: float) -> list[Progress]:
    origin_s = begin_all(trials, seconds)
    return [progress_of(trial.report(seconds + PATIENCE_S), origin_s) for trial in trials]


def shares_together(
    rig: Rig,
    members: Sequence[Member],
    *,
    seconds: float = 3,
    settle_s: float = 1,
    bare_s: float = 1,
) -> list[float]:
    """Runs each load bare and alone, and then all together for `seconds`, each under its prefix.

    Returns each one's finished work after `settle_s`, in percent of its bare run's.
    """
    names = dict.fromkeys(name for name, _ in members)
    rates = {name: rig.run(name, [], bare_s).bare_rate() for name in names}
    with ready_trials(rig, members) as trials:
        runs = run_together(trials, seconds)
    return [
        100 * progress.rate(settle_s, seconds) / rates[name]
        for (name, _), progress in zip(members, runs, strict=True)
    ]
