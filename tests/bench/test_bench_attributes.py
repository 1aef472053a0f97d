"""The benchmark of attribute calls: its verdicts, and its program."""

import json
from types import SimpleNamespace

import pytest
from harness.attributes import AttributeBench

PREFIXES = {"bare": ["env"], "Tranche": ["limiter"]}


def our_rows(machine, monkeypatch, part, **answer):
    bench = AttributeBench(SimpleNamespace(build=machine.build), PREFIXES, rounds=2)
    monkeypatch.setattr(bench, "_probe", lambda _: {"intercepted": True} | answer)
    return [row for row in getattr(bench, part)() if row["limiter"] == "Tranche"]


@pytest.mark.parametrize(("stall_us", "met"), [(10_000, True), (40_000, False)])
def test_one_long_stall_in_a_thousand_misses_the_target(machine, monkeypatch, stall_us, met):
    rows = our_rows(machine, monkeypatch, "stalls", each_us=[10] * 999 + [stall_us])
    assert [(row["median"], row["worst"], row["met"]) for row in rows] == [(10, stall_us, met)] * 7


@pytest.mark.parametrize(("low", "high", "met"), [(96, 99, True), (90, 99, None), (90, 94, False)])
def test_overlap_is_judged_by_its_whole_interval(machine, monkeypatch, low, high, met):
    rows = our_rows(machine, monkeypatch, "overlap", percents=[low, high] * 5)
    assert [row["met"] for row in rows] == [met] * 3


def test_the_program_sets_before_each_step_that_it_times(machine):
    program = machine.build / "bench" / "attributes"
    done = machine.run(
        machine.tranche, "run", "--report", "--", program, "stall", "kernel", "small"
    )
    answer = json.loads(done.stdout)
    assert answer["intercepted"]
    assert f": {len(answer['each_us'])} attribute call" in done.stderr
