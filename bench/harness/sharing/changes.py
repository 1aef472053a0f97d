"""Scripts that time how soon a change takes effect."""

from collections.abc import Sequence

from ..arithmetic import change_delay, stop_delay
from .figures import Figure, milliseconds
from .stage import Player, Stage

MOST_DELAY_MS = 100
# A level is measured from when its change is due, over only a second or so.
LEVEL_MARGIN = 3


def _change(
    what: str, player: Player, levels: tuple[float, float], from_s: float, to_s: float
) -> tuple[Figure, float]:
    """How long the move from one level to the other took, and the level that followed."""
    old, new = map(player.rate_at, levels)
    delay = milliseconds(what, change_delay(player.progress, old, new, from_s, to_s))
    return delay.at_most(MOST_DELAY_MS), player.percent(from_s + MOST_DELAY_MS / 1000, to_s)


def lending(stage: Stage) -> list[Figure]:
    """The larger tenant works until it has settled, idles, and works again."""
    large, small = stage.players
    assert large.tenant.guarantee and small.tenant.guarantee
    low = small.tenant.guarantee
    back_s = stage.settle_s + stage.measured_s / 2
    stage.begin([small], stage.end_s)
    large.trial.begin(f"{stage.settle_s} more")
    stage.collect([large])
    left_s = large.progress.timelines[0][-1]
    stage.sleep_until(back_s)
    large.trial.begin(str(stage.measured_s / 2 + 0.001))
    stage.collect(stage.players)
    back_s = large.report["start"] - stage.origin_s

    rise, lent = _change("The smaller rises after", small, (low, 100), left_s, back_s)
    fall, kept = _change("The smaller falls after", small, (100, low), back_s, stage.end_s)
    regained = large.percent(back_s + MOST_DELAY_MS / 1000, stage.end_s)
    return [
        rise,
        Figure("The smaller, meanwhile", lent).at_least(97),
        fall,
        Figure("The smaller, afterwards", kept).near(low, LEVEL_MARGIN),
        Figure("The larger, afterwards", regained).near(large.tenant.guarantee, LEVEL_MARGIN),
    ]


def setting(stage: Stage, flag: str, first: float, percents: Sequence[float]) -> list[Figure]:
    """Moves the first tenant from the level `first` through the others, at even intervals."""
    player = stage.players[0]
    stage.begin(stage.players, stage.end_s)
    times_s = []
    for index, percent in enumerate(percents):
        stage.sleep_until(stage.settle_s + index * stage.measured_s / len(percents))
        times_s.append(stage.command("set", player.tenant.name, flag, f"{percent:g}%"))
    stage.collect(stage.players)

    figures = []
    old = first
    for percent, from_s, to_s in zip(percents, times_s, [*times_s[1:], stage.end_s], strict=True):
        what, new = f"{flag} {percent:g}%", player.right(percent)
        delay, level = _change(f"{what} in force after", player, (old, new), from_s, to_s)
        figures += [delay, Figure(f"Work under {what}", level).near(new, LEVEL_MARGIN)]
        old = new
    return figures


def pausing(stage: Stage) -> list[Figure]:
    (player,) = stage.players
    third_s = stage.measured_s / 3
    stage.begin(stage.players, 3 * third_s)
    stage.sleep_until(third_s)
    paused_s = stage.command("pause", player.tenant.name)
    stage.sleep_until(stage.now_s() + third_s)
    resumed_s = stage.command("resume", player.tenant.name)
    stage.collect(stage.players)

    stopped_s = stop_delay(player.progress, 1 / player.bare.steps_per_s, paused_s, resumed_s)
    later = [end - resumed_s for end in player.progress.timelines[0] if end >= resumed_s]
    return [
        milliseconds("Work stops within", stopped_s).at_most(MOST_DELAY_MS),
        milliseconds("A step ends after resume", min(later, default=None)),
    ]
