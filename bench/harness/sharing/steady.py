"""Scripts in which the tenants work side by side and nothing changes."""

from ..arithmetic import jain_index, percentile
from .figures import Figure, milliseconds
from .stage import Stage

# Three requests then lie beyond the 99th percentile.
ENOUGH_REQUESTS = 300


def guarantees(stage: Stage, margin: float, least_sum: float) -> list[Figure]:
    large, small = stage.run_all()
    right = stage.players[0].tenant.guarantee
    assert right
    return [
        Figure("The larger", large),
        Figure("The smaller", small),
        Figure("The larger's part of the sum", 100 * large / (large + small)).near(right, margin),
        Figure("Sum", large + small).at_least(least_sum),
    ]


def equals(stage: Stage) -> list[Figure]:
    shares = stage.run_all()
    return [
        *(Figure(p.tenant.load, share) for p, share in zip(stage.players, shares, strict=True)),
        Figure("Sum", sum(shares)),
        Figure("Jain's index", jain_index(shares), "", 4).at_least(0.99),
    ]


def caps(stage: Stage, margin: float) -> list[Figure]:
    """A tenant with no cap is a light one. An unmanaged process is promised nothing."""
    figures = []
    for player, share in zip(stage.players, stage.run_all(), strict=True):
        cap = player.tenant.cap
        if cap:
            figures.append(Figure(f"Cap {cap:g}", share).near(player.right(cap), margin))
        elif player.tenant.managed:
            figures.append(Figure("The light tenant", share).at_least(90))
        else:
            figures.append(Figure("The unmanaged process", share))
    return figures


def priority(stage: Stage) -> list[Figure]:
    _, low_share = stage.run_all()
    high = stage.players[0]
    served = zip(high.progress.timelines[0], high.report["latencies"], strict=True)
    # A request counts by its arrival, so one that is held past the end is not lost.
    beside = [took for end, took in served if stage.settle_s <= end - took <= stage.end_s]
    alone = high.bare.latencies_s
    p99_s, alone_p99_s = percentile(beside, 99), percentile(alone, 99)
    count = min(len(beside), len(alone))
    ratio = Figure("p99 against alone", p99_s / alone_p99_s, "times", 2).at_most(1.1)
    return [
        Figure("Requests", count, "", 0).at_least(ENOUGH_REQUESTS),
        milliseconds("p99 alone", alone_p99_s, 2),
        milliseconds("p99", p99_s, 2),
        ratio,
        Figure("Median against alone", percentile(beside, 50) / percentile(alone, 50), "times", 2),
        Figure("The low tenant", low_share).at_least(75),
    ]


def waiting(stage: Stage) -> list[Figure]:
    """The waiters' load never syncs, so all of its CPU time is spent launching or held back."""
    *working, paused = stage.players
    stage.command("pause", paused.tenant.name)
    stage.begin(stage.players, stage.measured_s)
    stage.collect(working)
    stage.command("resume", paused.tenant.name)
    stage.collect([paused])
    figures = []
    for player in stage.players[1:]:
        lived_s = player.report["timelines"][0][-1] - player.report["start"]
        cpu = Figure(f"CPU, {player.tenant.name}", 100 * player.report["cpu"] / lived_s)
        work = Figure(f"Work, {player.tenant.name}", player.percent(0, stage.measured_s))
        # A tenant that was not held back would prove nothing.
        figures += [cpu.at_most(5), work.at_most(50)]
    return figures
