"""The benchmark's arithmetic and verdicts, on values with known answers."""

from dataclasses import astuple

import pytest
from harness.activity import Activity, busy_percent
from harness.arithmetic import (
    Estimate,
    Progress,
    Ratio,
    Share,
    estimate,
    ratio_of_pairs,
    right_share,
    share_of,
    warm_rate,
)
from harness.limiters import Peer
from harness.overhead import measure_launch, measure_startup
from harness.plan import SECTIONS, judge, judge_interval, plan_cases
from harness.report import markdown, progress_line


@pytest.mark.parametrize(("time_s", "steps"), [(0, 0), (0.5, 0.5), (1, 1), (2.5, 1.75), (4, 3)])
def test_work_is_interpolated_between_step_ends(time_s, steps):
    assert Progress([[1, 3, 4]]).steps_by(time_s) == steps


def test_workers_are_summed():
    assert Progress([[1, 2], [2]]).rate(0.5, 1.5) == 1.5


@pytest.mark.parametrize("timelines", [[[1, 2]], [[]], [[3], [2]]])
def test_work_is_never_extrapolated(timelines):
    with pytest.raises(ValueError, match="stopped before"):
        Progress(timelines).steps_by(2.5)


def test_the_share_leaves_out_the_settling_time_and_lists_whole_seconds():
    ends = [0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4]
    share = share_of(Progress([ends]), bare_rate=4, from_s=1, to_s=3.5)
    assert share == Share(35, [50, 25])
    assert share.worst_second(33) == 50
    assert share.worst_second(45) == 25


@pytest.mark.parametrize(
    ("cap", "busy", "right"), [(33, 100, 33), (33, 66, 50), (33, 16, 100), (None, 100, 100)]
)
def test_the_right_share_follows_from_how_busy_the_bare_load_is(cap, busy, right):
    assert right_share(cap, busy) == right


@pytest.mark.parametrize(
    ("activity", "copies", "expected"),
    [
        (Activity(64.5, 80), False, (64.5, "GPM")),
        (Activity(None, 80), False, (80, "utilization")),
        (Activity(None, None), False, (100, "assumed")),
        (Activity(2, 3), True, (100, "assumed")),
        (Activity(98, 100), True, (98, "GPM")),
    ],
)
def test_the_busy_share_names_its_source(activity, copies, expected):
    assert busy_percent(activity, copies) == expected


def test_the_interval_of_a_median_is_that_of_the_sign_test():
    assert estimate(range(1, 21)) == Estimate(10.5, 6, 15, 20)
    assert estimate([*range(1, 12), 10**9]) == Estimate(6.5, 3, 10, 12)
    assert estimate([3, 1, 2]) == Estimate(2, 1, 3, 3)


@pytest.mark.parametrize(
    ("section", "share", "right", "met"),
    [
        ("busy", Share(33.9, [30.1, 35.9]), 33, True),
        ("busy", Share(31.9, [32]), 33, False),
        ("busy", Share(33, [29.9, 33]), 33, False),
        ("caps", Share(6.4, []), 5, True),
        ("caps", Share(6.6, []), 5, False),
        ("light", Share(98.1, [90]), 100, True),
        ("light", Share(97.9, []), 100, False),
        ("uncapped", Share(98.9, []), 100, False),
    ],
)
def test_each_section_has_its_target(section, share, right, met):
    assert judge(section, share, right)[1] is met


def test_a_peer_runs_only_its_cases():
    peer = Peer("Other", "env", cases=frozenset({"graph"}))
    cases = plan_cases(SECTIONS, {"graph", "fills"}, [peer])
    assert [(case.load.name, case.limiter, case.cap_percent) for case in cases] == [
        ("graph", "Tranche", None),
        ("graph", "Tranche", 33),
        ("graph", "Other", 33),
        ("fills", "Tranche", 33),
    ]


class ScriptedRig:
    """Answers each probe with the message that stands for its prefix."""

    def probe(self, prefix, *_mode):
        return prefix


def test_start_up_is_told_apart_from_the_time_of_run():
    def timing(entered, allocated, mib):
        return {
            "intercepted": True,
            "spawned": 1,
            "entered": entered,
            "allocated": allocated,
            "resident_bytes": mib << 20,
        }

    prefixes = {
        "bare": timing(1.001, 1.370, 100),
        "Tranche": timing(1.002, 1.375, 109),
        "tranche run": timing(1.032, 1.405, 109),
    }
    rows = measure_startup(ScriptedRig(), prefixes, 2)
    assert [(round(row["median"]), row.get("met")) for row in rows] == [
        (30, None),
        (370, None),
        (100, None),
        (5, True),
        (9, False),
    ]


def test_a_limiter_that_does_not_see_launches_gets_no_figure():
    prefixes = {
        "Blind": {"intercepted": False, "given_and_own_ns": [[2000, 2000]]},
        "Slow": {"intercepted": True, "given_and_own_ns": [[2200, 2000], [2500, 2340]]},
    }
    blind, _, slow = measure_launch(ScriptedRig(), prefixes, 1)
    assert "not intercepted" in blind["error"]
    assert (slow["median"], slow["met"]) == (180, False)


def test_a_failure_stays_text():
    row = {"section": "busy", "load": "graph", "limiter": "Tranche", "error": "a|b\n\x1b[2J"}
    card = {"name": "X", "sm_count": 1, "cuda_version": "13.0", "driver_version": None}
    assert progress_line(row).endswith("FAILED: a|b  [2J")
    assert "| FAILED: a\\|b  [2J |" in markdown(card | {"simulated": False}, [row])


def test_the_first_step_of_a_turn_is_left_out():
    assert warm_rate([[5, 6, 7], [9, 11]]) == 3 / 4


def test_the_uncertainty_of_a_ratio_comes_from_how_the_pairs_differ():
    """Speed that the two of a pair share, however it drifts, adds none."""
    assert astuple(ratio_of_pairs([(200, 100), (340, 170)])) == pytest.approx((50, 50, 50))
    spread = ratio_of_pairs([(100, 110), (110, 100), (100, 100)])
    assert astuple(spread) == pytest.approx((100, 78.93, 126.70), abs=0.01)


@pytest.mark.parametrize(
    ("low", "high", "throttled", "met"),
    [(98, 101, 0, True), (97, 101, 0, None), (95, 97.9, 0, False), (99, 101, 4, False)],
)
def test_only_a_whole_interval_meets_or_misses_a_target(low, high, throttled, met):
    assert judge_interval(Ratio((low + high) / 2, low, high), throttled)[1] is met
