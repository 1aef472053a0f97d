"""The GPU time that Tranche shows, held against the work that was done."""

import re
import time

import pytest
from pytest import approx
from tenant_support import (
    SECOND_NS,
    SUCCESS,
    Puppet,
    eventually,
    keep_busy,
    only_tenant,
    tenants,
    under,
)

# The simulator has no decompression engine.
UNMODELLED = {"cuMemBatchDecompressAsync", "cuMemBatchDecompressAsync_ptsz"}


def billed_s(machine):
    return only_tenant(machine)["gpu_seconds"]


def assert_billed(machine, seconds, rel=0.25):
    eventually(lambda: billed_s(machine) > (1 - rel) * seconds, within_s=2)
    time.sleep(0.05)
    assert billed_s(machine) == approx(seconds, rel=rel)


@pytest.mark.scenario
@pytest.mark.parametrize("flags", [(), ("--compute", "100%")], ids=["no-limit", "whole-gpu"])
@pytest.mark.parametrize(("count", "microseconds"), [(2000, 100), (2, 100_000)])
def test_the_meter_runs_without_a_cap(machine, flags, count, microseconds):
    puppet = under(machine, *flags).open()
    puppet.work(count, microseconds)
    assert_billed(machine, 0.2)
    assert only_tenant(machine)["throttled_seconds"] == 0


@pytest.mark.scenario
def test_work_is_billed_though_the_program_never_waits_for_it(machine):
    under(machine).open().launch(400, 500)
    assert_billed(machine, 0.2)


@pytest.mark.scenario
def test_work_is_billed_though_its_stream_is_destroyed(machine):
    puppet = under(machine).open()
    puppet.launch(400, 500)
    puppet.do("renew_stream")
    assert_billed(machine, 0.2)


@pytest.mark.scenario
def test_idle_time_is_not_billed(machine):
    puppet = under(machine).open()
    for pause_s in (0.001, 0.02, 0.06, 0.3):
        puppet.work(100, 200)
        time.sleep(pause_s)
    assert_billed(machine, 0.08)


@pytest.mark.scenario
def test_copies_to_and_from_the_host_are_not_billed(machine):
    puppet = under(machine).open()
    wall_s = puppet.do("copy_with_host", 40, puppet.iterations(500)) / SECOND_NS
    assert wall_s > 3 * 0.02
    assert_billed(machine, 0.02, rel=0.5)


@pytest.mark.scenario
def test_a_failed_launch_is_the_drivers_error_and_is_not_billed(machine):
    puppet = under(machine, "--compute", "50%").open()
    puppet.work(5, 4000)
    assert {puppet.do("launch_badly") for _ in range(100)} == {1}
    assert_billed(machine, 0.02)
    (line,) = puppet.said()
    assert line.startswith("tranche: work failed to launch: its grid of 0 x 1 x 1 blocks is empty")


@pytest.mark.scenario
def test_launches_that_are_only_captured_are_not_billed(machine):
    puppet = under(machine).open()
    puppet.do("prepare_capture")
    puppet.do("count_up", 10)
    puppet.do("begin_capture", 0)
    for _ in range(10):
        puppet.do("count_up", 1000)
        time.sleep(0.01)
    assert puppet.do("end_capture", 0)[:2] == [10_000, 10]
    time.sleep(0.1)
    assert billed_s(machine) < 0.003


@pytest.mark.scenario
def test_time_held_back_is_shown(machine):
    puppet = under(machine, "--compute", "20%").open()
    elapsed_s = puppet.work(300, 1000)
    assert 0.4 * elapsed_s < only_tenant(machine)["throttled_seconds"] < elapsed_s


@pytest.mark.scenario
def test_the_report_includes_work_done_just_before_exit(machine):
    puppet = under(machine, "--report").open()
    puppet.work(200, 1000)
    puppet.finish()
    _by_kind, line = puppet.said()
    assert float(re.search(r"GPU time ([\d.]+) s", line)[1]) == approx(0.2, rel=0.25)


def test_the_end_of_a_very_deep_queue_is_billed_too(machine):
    puppet = under(machine).open()
    for _ in range(5):
        puppet.work(1, 6000)
    puppet.work(300, 6000)
    assert_billed(machine, 1.83, rel=0.02)


def test_each_tenant_and_each_gpu_has_its_own_figure(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    idle = under(machine, "--name", "idle").open()
    puppet = under(machine, "--name", "busy")
    puppet.open(0).work(50, 1000)
    puppet.open(1).work(150, 1000)

    def figures():
        return {(t["name"], t["gpu_index"]): t["gpu_seconds"] for t in tenants(machine)}

    expected = approx({("idle", 0): 0, ("busy", 0): 0.05, ("busy", 1): 0.15}, rel=0.25)
    assert eventually(lambda: figures() == expected), figures()
    idle.finish()


def test_processes_that_share_the_card_are_billed_no_more_than_the_clock(machine):
    puppets = [under(machine, "--name", "pair").open() for _ in range(2)]
    began = time.monotonic()
    keep_busy(puppets)
    true_s = sum(puppet.do("true_gpu_ns") for puppet in puppets) / SECOND_NS
    assert_billed(machine, true_s)
    assert billed_s(machine) < time.monotonic() - began


@pytest.mark.scenario
@pytest.mark.no_sanitizer(reason="it can make every launch call so slow that it counts as held up")
@pytest.mark.parametrize("neighbour", [False, True], ids=["alone", "beside-an-idle-process"])
def test_a_kernel_of_uneven_length_is_billed_in_full_between_copies(machine, neighbour):
    # On a real card, a kernel that fills it takes longer an iteration than the calibrated one.
    bare = Puppet(machine).open()
    trials = [bare.do("rarely_long", 1, 1, bare.iterations(50_000), 40) for _ in range(3)]
    iterations_per_s = max(done / took_ns for done, took_ns in trials) * SECOND_NS
    if not neighbour:
        bare.finish()
    puppet = under(machine).open()
    iterations = round(iterations_per_s * 20e-6)
    # Until a sample meets a long launch, which is a matter of chance, the bill is too low.
    puppet.do("rarely_long", 2, 50, iterations, 200)
    time.sleep(0.05)
    before_s = billed_s(machine)
    done, _ = puppet.do("rarely_long", 20, 50, iterations, 1500)
    time.sleep(0.05)
    assert billed_s(machine) - before_s == approx(done / iterations_per_s, rel=0.25)


def test_a_neighbours_slices_are_still_left_out_after_a_slow_launch_call(machine):
    puppet = under(machine).open()
    iterations = puppet.iterations(1000)
    Puppet(machine).open().send("keep_busy", "main-stream", iterations, 20_000)
    puppet.work(100, 1000)
    puppet.do("hold_up_a_timed_launch", 50)
    puppet.do("keep_busy", "main-stream", iterations, 1500)
    # With them, the bill would be twice the work.
    assert_billed(machine, puppet.do("true_gpu_ns") / SECOND_NS, rel=0.4)


def test_every_hook_that_queues_work_is_billed(machine):
    puppet = under(machine).open()
    failed, wrong = set(), {}
    for index in range(puppet.do("prepare_hooks")):
        true_before_ns, before_s = puppet.do("true_gpu_ns"), billed_s(machine)
        puppet.send("call_hook", index, 8)
        symbol = puppet.receive_line()
        if puppet.receive() != SUCCESS:
            failed.add(symbol)
            continue
        true_s = (puppet.do("true_gpu_ns") - true_before_ns) / SECOND_NS
        assert true_s > 0.002, symbol
        least_s = before_s + 0.7 * true_s
        eventually(lambda least_s=least_s: billed_s(machine) > least_s, within_s=0.5)
        ratio = (billed_s(machine) - before_s) / true_s
        if not 0.7 < ratio < 3:
            wrong[symbol] = ratio
    assert (failed, wrong) == (UNMODELLED, {})
