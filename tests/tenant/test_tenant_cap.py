"""The cap on GPU time, judged by finished work."""

import time

import pytest
from harness.rig import Rig
from tenant_support import Puppet, assert_near_cap, keep_busy, run_prefix, under

CAP = 33
CAPPED = ("--compute", f"{CAP}%")


def share_of_bare(machine, load, **variables):
    rig = Rig(machine.build, machine.environment(variables))
    prefix = run_prefix(machine, *CAPPED)
    return rig.measure_share(load, prefix, seconds=1.7, settle_s=0.5, bare_s=0.6).percent


@pytest.mark.scenario
@pytest.mark.parametrize(
    "load",
    [
        "kernels-200us",
        "launch-ex",
        "cooperative",
        "graph",
        "fills",
        "copies",
        "threads",
        "streams",
        "two-contexts",
        "two-processes",
        "deep-queue",
        "mixed-durations",
    ],
)
def test_a_busy_load_gets_its_cap(machine, load):
    percent = share_of_bare(machine, load)
    if load == "threads" and "tsan" in str(machine.sanitizer):
        # Launches are so slow there that the four threads overlap less after each wait. The same
        # GPU time then finishes less work, down to a quarter with no overlap at all.
        assert CAP / 4 < percent < 1.5 * CAP
    else:
        assert_near_cap(percent, CAP)


@pytest.mark.parametrize("card", ["p4", "large"])
def test_the_share_does_not_depend_on_the_card_or_the_grid(machine, card):
    assert_near_cap(share_of_bare(machine, "mixed-grids", TRANCHE_SIM_CARD=card), CAP)


@pytest.mark.scenario
@pytest.mark.parametrize(
    "step", ["new-stream", "new-thread", "handed-over", "new-graph", "event-polling"]
)
def test_the_cap_holds_when_nothing_lasts_longer_than_a_step(machine, step):
    assert_near_cap(under(machine, *CAPPED).open().busy_percent(step), CAP)


@pytest.mark.scenario
def test_a_nested_run_is_held_by_its_parents_cap_too(machine):
    family = run_prefix(machine, "--name", "family", "--compute", "30%")
    children = [Puppet(machine, family + run_prefix(machine, "--compute", "25%")) for _ in "abc"]
    results = keep_busy([child.open() for child in children])
    assert_near_cap(sum(busy.percent for busy in results), 30)


def test_each_gpu_has_the_whole_cap(machine):
    flags = ("--name", "wide", *CAPPED)
    puppets = [under(machine, *flags, env={"TRANCHE_SIM_GPUS": 2}).open(i) for i in range(2)]
    for busy in keep_busy(puppets):
        assert_near_cap(busy.percent, CAP)


@pytest.mark.scenario
def test_a_load_that_needs_less_than_its_cap_is_not_slowed(machine):
    assert share_of_bare(machine, "request") > 75


@pytest.mark.scenario
@pytest.mark.parametrize("microseconds", [500, 20_000])
def test_a_queue_of_kernels_never_seen_before_cannot_outrun_the_cap(machine, microseconds):
    puppet = under(machine, *CAPPED).open()
    # 0.5 s of work, of which savings and work in flight may each cover 0.1 s.
    assert puppet.work(500_000 // microseconds, microseconds) > 0.3 / 0.33


def crowd_percent(puppet, command, *operands, microseconds):
    """The share of the time that finished work fills, in a run after savings are spent."""
    for milliseconds in (500, 1500):
        done, wall_ns = puppet.do(command, *operands, puppet.iterations(microseconds), milliseconds)
    return 100 * (1e6 * done / puppet.iterations(1000)) / wall_ns


@pytest.mark.parametrize(("streams", "microseconds"), [(4, 100), (32, 5000), (100, 300)])
def test_streams_that_queue_for_the_card_are_not_starved(machine, streams, microseconds):
    puppet = under(machine, *CAPPED).open()
    assert_near_cap(crowd_percent(puppet, "round_robin", streams, microseconds=microseconds), CAP)


def test_two_threads_with_deep_queues_on_one_stream_get_the_cap(machine):
    puppet = under(machine, *CAPPED).open()
    assert_near_cap(crowd_percent(puppet, "two_erratic_threads", microseconds=20), CAP)


def test_a_rare_long_launch_before_a_copy_is_paid_for(machine):
    puppet = under(machine, "--compute", "20%").open()
    assert crowd_percent(puppet, "rarely_long", 700, 10_000, microseconds=5) < 30


def test_one_long_launch_does_not_hold_back_its_short_successors(machine):
    puppet = under(machine, "--compute", "50%").open()
    puppet.work(1, 1_000_000)
    time.sleep(1.3)
    # Paying for the first one's prediction would take 2 s.
    assert puppet.work(100, 100) < 1


def test_a_stray_launch_from_an_idle_thread_does_not_lift_the_cap(machine):
    puppet = under(machine, *CAPPED).open()
    done, wall_ns = puppet.do("one_stray_launch", puppet.iterations(400_000), 4000)
    assert 1e6 * done / puppet.iterations(1000) < 0.7 * wall_ns


def test_a_blocked_side_stream_does_not_lift_the_cap(machine):
    puppet = under(machine, *CAPPED).open()
    puppet.do("block_a_side_stream")
    assert_near_cap(puppet.busy_percent(), CAP)


def test_a_queue_spread_over_many_streams_cannot_outrun_the_cap(machine):
    puppet = under(machine, *CAPPED).open()
    began = time.monotonic()
    puppet.do("launch_apart", 100, puppet.iterations(5000))
    puppet.do("synchronize")
    assert time.monotonic() - began > 0.3 / 0.33


@pytest.mark.scenario
@pytest.mark.parametrize(("count", "microseconds"), [(600, 1000), (30, 20_000)])
def test_a_queue_of_a_kernel_that_turns_long_is_paid_for(machine, count, microseconds):
    puppet = under(machine, *CAPPED).open()
    puppet.work(2000, 5)
    # 0.8 s of work, of which savings and work in flight may each cover 0.1 s.
    assert puppet.work(count, microseconds) + puppet.work(200, 1000) > 0.55 / 0.33


@pytest.mark.scenario
@pytest.mark.parametrize("step", ["main-stream", "event-polling"])
def test_the_cap_holds_soon_after_a_kernel_turns_long(machine, step):
    puppet = under(machine, *CAPPED).open()
    puppet.work(2000, 2)
    assert_near_cap(puppet.busy_percent(step), CAP)


@pytest.mark.scenario
def test_idleness_saves_a_short_burst_and_no_more(machine):
    puppet = under(machine, "--compute", "20%").open()
    puppet.work(5, 1000)
    time.sleep(1.5)
    # With no savings the first would take 0.3 s, and with unbounded savings the second 0.24 s.
    assert puppet.work(60, 1000) < 0.2
    assert puppet.work(240, 1000) > 0.6


@pytest.mark.scenario
def test_short_processes_in_turn_share_one_budget(machine):
    flags = ("--name", "script", "--compute", "10%")
    puppets = [under(machine, *flags).open() for _ in range(5)]
    began = time.monotonic()
    for puppet in puppets:
        puppet.work(5, 10_000)
        puppet.finish()
    assert time.monotonic() - began > 1


@pytest.mark.scenario
def test_a_throttled_thread_sleeps(machine):
    puppet = under(machine, "--compute", "5%").open()
    puppet.work(100, 1000)
    (busy,) = keep_busy([puppet])
    assert busy.cpu_ns < 0.25 * busy.wall_ns


@pytest.mark.scenario
@pytest.mark.parametrize("mode", [0, 1, 2], ids=["global", "thread-local", "relaxed"])
@pytest.mark.parametrize("bystander", [False, True], ids=["alone", "beside-a-thread"])
def test_an_open_capture_is_not_disturbed(machine, mode, bystander):
    puppet = under(machine, "--compute", "20%").open()
    puppet.do("prepare_capture")
    puppet.do("count_up", 100)
    puppet.launch(110, 1000)
    if bystander:
        puppet.do("start_bystander", puppet.iterations(500))
    puppet.do("begin_capture", mode)
    for _ in range(5):
        puppet.do("count_up", 1000)
        time.sleep(0.08)
    nodes, counted, launched_meanwhile = puppet.do("end_capture", 2)
    assert (nodes, counted) == (5000, 100 + 2 * 5000)
    assert (launched_meanwhile > 0) == bystander
    assert puppet.said() == []


@pytest.mark.scenario
def test_a_contexts_first_launch_does_not_disturb_another_threads_capture(machine):
    puppet = under(machine, "--compute", "20%").open()
    iterations = puppet.iterations(500)
    puppet.do("prepare_capture")
    puppet.do("begin_capture", 0)
    puppet.do("count_up", 10)
    puppet.do("start_bystander", iterations)
    time.sleep(0.2)
    nodes, counted, launched_meanwhile = puppet.do("end_capture", 1)
    assert (nodes, counted) == (10, 10)
    assert launched_meanwhile > 0
