"""Shares that other limiters miss, swing around or report wrongly.

FIELD_IDLE_S sets how long a tenant idles before it returns to work.
"""

import os
import time

import pytest
from exporter_support import Exporter
from field_support import BARE_S, MOST_SAVED_S, bare_rate, points, rig_of
from gpu_support import needs
from harness.arithmetic import share_of
from harness.rig import progress_of
from harness.sharing.together import PATIENCE_S, ready_trials, run_together
from tenant_support import run_prefix

SETTLE_S = 0.6


@pytest.mark.scenario
def test_grids_of_one_block_and_of_thousands_get_the_cap_on_a_small_card(machine):
    """A real card keeps its own number of SMs."""
    if not machine.real:
        machine.env["TRANCHE_SIM_CARD"] = "p4"
    rig = rig_of(machine)
    assert machine.real or rig.card["sm_count"] == 20
    rate = bare_rate(rig, "mixed-grids")
    run = rig.run("mixed-grids", run_prefix(machine, "--compute=33%"), 2)
    share = share_of(run.progress, rate, SETTLE_S, run.seconds)
    assert share.percent == pytest.approx(33, abs=points(machine))


@pytest.mark.scenario
def test_every_second_is_near_the_cap_before_and_after_idleness(machine):
    idle_s = float(os.environ.get("FIELD_IDLE_S", "30" if machine.real else "1"))
    seconds = 5 if machine.real else 2
    rig = rig_of(machine)
    rate = bare_rate(rig, "kernels-1ms")
    near = points(machine) + 1
    with ready_trials(rig, [("kernels-1ms", run_prefix(machine, "--compute=30%"))]) as (trial,):
        for pause_s in (0, idle_s):
            time.sleep(pause_s)
            trial.begin(f"{seconds + 0.01} more")
            report = trial.report(seconds + PATIENCE_S)
            share = share_of(progress_of(report, report["start"]), rate, 0, seconds)
            first, *later = share.each_second
            assert 30 - near < first < 30 + 100 * MOST_SAVED_S + near
            assert later == pytest.approx([30] * (seconds - 1), abs=near)


@pytest.mark.scenario
@pytest.mark.parametrize(("syncing", "queueing"), [(80, 20), (20, 80)])
def test_80_and_20_get_four_to_one_however_they_queue(machine, syncing, queueing):
    rig = rig_of(machine)
    promised = {"sync-each": syncing, "deep-queue": queueing}
    rates = [rig.run(load, [], BARE_S).bare_rate() for load in promised]
    members = [(load, run_prefix(machine, f"--guarantee={g}")) for load, g in promised.items()]
    with ready_trials(rig, members) as trials:
        runs = run_together(trials, 2.2)
    shares = [share_of(*pair, SETTLE_S, 2.2).percent for pair in zip(runs, rates, strict=True)]
    assert shares[1] == pytest.approx(queueing, abs=points(machine) + 1)
    if machine.real:
        assert shares[0] == pytest.approx(syncing, abs=4)
    else:
        # The host's load sets the speed of one that waits for each kernel, and does so bare too.
        assert shares[0] > syncing / 2


@pytest.mark.gpu
@pytest.mark.parametrize(
    "load",
    [
        "graph",
        "launch-ex",
        "cooperative",
        pytest.param("triton", marks=needs("triton")),
        pytest.param("jax", marks=needs("jax")),
    ],
)
def test_each_way_to_launch_gets_the_same_share(machine, load):
    """JAX leaves gaps and lowers the card's clock when bare, so 33% of the time is more work."""
    share = rig_of(machine).measure_share(load, run_prefix(machine, "--compute=33%"))
    assert 31 < share.percent < (40 if load == "jax" else 36)


@pytest.mark.scenario
def test_the_exporter_gives_each_tenant_the_share_that_it_worked(machine):
    flags = {"idle": [], "fifth": ["--compute=20%"], "half": ["--compute=50%"], "uncapped": []}
    rig = rig_of(machine)
    rate = bare_rate(rig, "kernels-1ms")
    exporter = Exporter(machine)
    members = [
        ("kernels-1ms", run_prefix(machine, f"--name={name}", *more))
        for name, more in flags.items()
    ]

    def seconds_shown():
        return exporter.scrape().by("tenant", "tranche_tenant_gpu_seconds_total")

    with ready_trials(rig, members) as trials:
        time.sleep(0.3)
        before = seconds_shown()
        runs = run_together(trials[1:], 2)
        time.sleep(0.3)
        shown = {name: seconds - before[name] for name, seconds in seconds_shown().items()}
    exporter.stop()

    worked = [0, *(len(run.timelines[0]) / rate for run in runs)]
    assert shown == pytest.approx(dict(zip(flags, worked, strict=True)), rel=0.1, abs=0.005)
    assert 0 < shown["fifth"] < 0.8 * min(shown["half"], shown["uncapped"])
