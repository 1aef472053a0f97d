"""The script that moves a working job out of the GPU and back."""

from ..job import LoadError
from .figures import Figure
from .stage import Stage

# A framework does this many steps, bare and under Tranche, and their results are compared.
COMPARED_STEPS = 30
# The driver keeps a few MiB under no process.
_MOST_LEFT_MIB = 16


def evicting(stage: Stage) -> list[Figure]:
    (player,) = stage.players
    if not stage.gauge:
        raise LoadError("no NVML")
    if player.bare.digest:
        stage.begin([], 0)
        player.trial.begin(f"steps {COMPARED_STEPS}")
        stage.sleep_until(COMPARED_STEPS / 2 / player.bare.steps_per_s)
    else:
        stage.begin(stage.players, stage.settle_s)
        stage.sleep_until(stage.settle_s / 2)
    held_mib = stage.gauge.read_mib()
    evicted_s = stage.command("pause", player.tenant.name, "--evict")
    out_s = stage.now_s()
    left_mib = stage.gauge.least_mib_over(0.2)
    resumed_s = stage.command("resume", player.tenant.name)
    back_s = stage.now_s()
    stage.collect(stage.players)

    ends = player.progress.timelines[0]
    figures = [
        Figure("GPU memory before", held_mib, "MiB", 0),
        Figure("GPU memory while evicted", left_mib, "MiB", 0).at_most(_MOST_LEFT_MIB),
        Figure("Eviction takes", out_s - evicted_s, "s"),
        Figure("Resume takes", back_s - resumed_s, "s"),
        Figure("Steps before", sum(end < out_s for end in ends), "", 0).at_least(1),
        Figure("Steps after", sum(end > resumed_s for end in ends), "", 0).at_least(1),
    ]
    if player.bare.digest:
        differ = player.report["digest"] != player.bare.digest
        figures.append(Figure("Results that differ from bare", int(differ), "", 0).at_most(0))
    return figures
