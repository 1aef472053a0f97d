"""The arithmetic and verdicts of the sharing cases, on made-up runs with known answers."""

import pytest
from harness.arithmetic import Progress, change_delay, jain_index, percentile, stop_delay
from harness.limiters import Peer
from harness.loads import LOADS
from harness.sharing.bench import plan_sharing
from harness.sharing.cases import CASES
from harness.sharing.figures import Figure
from harness.sharing.stage import Bare, Player, Stage


def ends_at(*stretches):
    """The ends of steps of 10 ms, for a load that works at each percentage until each time."""
    ends, work = [], 0
    for tick in range(1, round(stretches[-1][1] * 10000) + 1):
        work += next(percent for percent, until_s in stretches if tick <= round(until_s * 10000))
        if work >= 10000:
            ends.append(tick / 10000)
            work -= 10000
    return ends


@pytest.mark.parametrize(
    ("shares", "index"), [([12] * 8, 1), ([9, 0, 0, 0], 0.25), ([75, 25], 0.8)]
)
def test_jains_index(shares, index):
    assert jain_index(shares) == pytest.approx(index)


@pytest.mark.parametrize(("count", "rank"), [(1, 1), (99, 99), (100, 99), (300, 297), (301, 298)])
def test_a_percentile_is_one_of_the_values(count, rank):
    assert percentile(range(count, 0, -1), 99) == rank


def test_no_values_have_no_percentile():
    with pytest.raises(ValueError, match="no value"):
        percentile([], 99)


@pytest.mark.parametrize(("old", "new"), [(25, 100), (100, 25)])
@pytest.mark.parametrize("delay_s", [0, 0.04, 0.3])
def test_a_sudden_change_reads_as_when_it_happened(old, new, delay_s):
    progress = Progress([ends_at((old, 1 + delay_s), (new, 3))])
    assert change_delay(progress, old, new, 1, 2) == pytest.approx(delay_s, abs=0.005)


def test_a_change_counts_from_its_last_relapse():
    progress = Progress([ends_at((25, 1), (100, 1.3), (25, 1.5), (100, 3))])
    assert change_delay(progress, 25, 100, 1, 2) == pytest.approx(0.5, abs=0.005)


def test_turns_are_no_relapse():
    turns = [(100 * (turn % 4 == 0), 1 + (turn + 1) / 100) for turn in range(200)]
    assert change_delay(Progress([ends_at((100, 1), *turns)]), 100, 25, 1, 2) < 0.02


def test_a_change_that_never_came_has_no_delay_and_misses_its_target():
    delay = change_delay(Progress([ends_at((45, 3))]), 25, 100, 1, 2)
    assert delay is None
    assert Figure("", delay).at_most(100).met is False


@pytest.mark.parametrize(("stopped_s", "most_s"), [(1.035, 0.04), (0.995, 0.01), (2, 1)])
def test_a_stop_is_never_put_earlier_than_it_was(stopped_s, most_s):
    progress = Progress([ends_at((100, stopped_s), (0, 2), (100, 3))])
    assert stop_delay(progress, 0.01, 1, 2) == pytest.approx(most_s)


class Recorded:
    """Stands in for a load, and gives these reports in turn."""

    def __init__(self, reports):
        self._reports = list(reports)

    def begin(self, order):
        pass

    def report(self, timeout_s):
        return self._reports.pop(0)


class Replay(Stage):
    """Its clock moves only when it sleeps, and its commands do nothing."""

    clock_s = 0

    def begin(self, players, seconds):
        pass

    def now_s(self):
        return self.clock_s

    def sleep_until(self, time_s):
        self.clock_s = time_s

    def command(self, *words):
        return self.clock_s


def report(*stretches, start=0, **more):
    return {"start": start, "timelines": [ends_at(*stretches)], **more}


def missed(name, *reports, bare=None, gauge=None):
    """What a case's script finds amiss, given each tenant's report or list of reports."""
    case = CASES[name]
    players = [
        Player(tenant, Recorded(runs if isinstance(runs, list) else [runs]), bare or Bare(100))
        for tenant, runs in zip(case.tenants, reports, strict=True)
    ]
    figures = case.script(Replay(players, 1, 3 * case.stretch, [], {}, gauge))
    return [figure.what for figure in figures if figure.met is False]


@pytest.mark.parametrize(
    ("name", "percents", "expected"),
    [
        ("guarantees", (73.5, 24.6), []),
        ("guarantees", (70.9, 23.3), ["Sum"]),
        ("guarantees", (76.5, 23), ["The larger's part of the sum"]),
        ("training", (73.5, 22.1), []),
        ("eight", (12,) * 7 + (11,), []),
        ("eight", (13,) * 7 + (8,), ["Jain's index"]),
        ("caps-unlike", (50.9, 28.8, 15), ["Cap 30"]),
        ("beside-light", (47.5, 89), ["The light tenant"]),
        ("beside-unmanaged", (26, 5), ["Cap 30"]),
    ],
)
def test_steady_shares_are_judged_after_the_settling_time(name, percents, expected):
    assert missed(name, *(report((100, 1), (percent, 7)) for percent in percents)) == expected


def test_a_cap_is_on_the_time_that_a_load_keeps_the_gpu_busy():
    reports = [report((percent, 5)) for percent in (62.5, 37.5, 18.75)]
    assert missed("caps-kernels", *reports, bare=Bare(100, busy_percent=80)) == []


@pytest.mark.parametrize(
    ("rise_s", "lent", "fall_s", "expected"),
    [
        (1.05, 99, 2.55, []),
        (1.05, 95, 2.55, ["The smaller, meanwhile"]),
        (1.115, 100, 2.615, ["The smaller rises after", "The smaller falls after"]),
    ],
)
def test_lending_is_timed_both_ways(rise_s, lent, fall_s, expected):
    large = [report((75, 1)), report((0, fall_s), (75, 5), start=2.5)]
    assert missed("lending", large, report((25, rise_s), (lent, fall_s), (25, 5))) == expected


@pytest.mark.parametrize(("slow", "expected"), [(3, []), (4, ["p99 against alone"])])
def test_a_few_slow_requests_move_the_p99(slow, expected):
    high = report((40, 10))
    high["latencies"] = [0.004] * 100 + [0.005] * slow + [0.004] * (300 - slow)
    bare = Bare(100, latencies_s=[0.004] * 320)
    assert missed("priority", high, report((80, 10)), bare=bare) == expected


def test_too_few_requests_meet_nothing():
    high = report((10, 10), latencies=[0.004] * 100)
    bare = Bare(100, latencies_s=[0.004] * 320)
    assert missed("priority", high, report((80, 10)), bare=bare) == ["Requests"]


def test_each_setting_is_timed_from_its_own_command():
    late = ["--compute 75% in force after"]
    assert missed("set", report((100, 1.05), (25, 2.62), (75, 5))) == late


@pytest.mark.parametrize(("stopped_s", "expected"), [(1.08, []), (1.2, ["Work stops within"])])
def test_a_pause_is_timed_from_its_command(stopped_s, expected):
    assert missed("pause", report((100, stopped_s), (0, 2), (100, 3))) == expected


def test_a_waiter_must_have_waited_and_used_little_cpu():
    holder = report((75, 4), cpu=4)
    waiters = report((15, 4), cpu=0.1), report((10, 4), cpu=0.3), report((90, 4), cpu=0.1)
    assert missed("waiting", holder, *waiters) == ["CPU, capped", "Work, paused"]


class StuckGauge:
    def __init__(self, mib):
        self.read_mib = self.least_mib_over = lambda *_: mib


@pytest.mark.parametrize(
    ("left_mib", "digest", "until_s", "expected"),
    [
        (3, "same", 0.3, []),
        (520, "same", 0.3, ["GPU memory while evicted"]),
        (3, "other", 0.3, ["Results that differ from bare"]),
        (3, "same", 0.1, ["Steps after"]),
    ],
)
def test_an_eviction_must_interrupt_free_and_change_nothing(left_mib, digest, until_s, expected):
    job = report((100, until_s), digest=digest)
    bare = Bare(100, digest="same")
    assert missed("evict-training", job, bare=bare, gauge=StuckGauge(left_mib)) == expected


def test_cases_name_known_loads_and_distinct_tenants():
    assert not set(CASES) & set(LOADS)
    for case in CASES.values():
        assert {tenant.load for tenant in case.tenants} <= set(LOADS)
        assert len({tenant.name for tenant in case.tenants}) == len(case.tenants)


def test_a_peer_runs_its_own_cases_and_none_that_needs_our_commands():
    peers = [Peer("All", "env"), Peer("One", "env", cases=frozenset({"lending"}))]
    plan = plan_sharing({"guarantees", "lending", "pause"}, peers)
    assert [(case.name, getattr(limiter, "name", limiter)) for case, limiter in plan] == [
        *(("guarantees", limiter) for limiter in ("Tranche", "Driver", "All")),
        *(("lending", limiter) for limiter in ("Tranche", "All", "One")),
        ("pause", "Tranche"),
    ]
