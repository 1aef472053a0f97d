"""The model of time. Figures come from events, so the host's load cannot move them."""

import ctypes
import resource
import signal
import threading
import time

import pytest
from cuda.bindings import driver as cu
from pytest import approx
from sim_support import (
    EMPTY_PAIR_US,
    GAP_US,
    GIB,
    SECOND_NS,
    STAMP_US,
    Gpu,
    error,
    in_child,
    neighbour,
    ok,
    stay,
)

WAVE = 132 * 16


def span_of(gpu, queue_work):
    stream = gpu.stream()
    with gpu.held(stream):
        first = gpu.stamp(stream)
        queue_work(stream)
        last = gpu.stamp(stream)
    return gpu.span_us(first, last) - STAMP_US


@in_child()
def test_kernels_take_their_iterations_for_each_wave():
    gpu = Gpu()
    for blocks, waves in ((1, 1), (WAVE, 1), (WAVE + 1, 2), (46080, 22)):
        span = span_of(gpu, lambda s, blocks=blocks: gpu.work(s, 100, blocks))
        assert span == approx(100 * waves + GAP_US, abs=0.01)
    assert span_of(gpu, lambda s: gpu.launch("work_too", s, 5000)) == approx(10 + GAP_US, abs=0.01)
    assert span_of(gpu, lambda s: gpu.launch("empty", s)) == approx(1 + GAP_US, abs=0.01)


@in_child(TRANCHE_SIM_CARD="p4")
def test_a_small_card_needs_more_waves():
    gpu = Gpu()
    assert span_of(gpu, lambda s: gpu.work(s, 10, 4608)) == approx(15 * 10 + GAP_US, abs=0.01)


@in_child()
def test_timing_every_launch_adds_to_each():
    gpu = Gpu()
    stream, stamps = gpu.stream(), []
    with gpu.held(stream):
        for _ in range(3):
            stamps.append(gpu.stamp(stream))
            gpu.work(stream, 10)
            stamps.append(gpu.stamp(stream))
    assert gpu.span_us(stamps[2], stamps[3]) == approx(10 + GAP_US + STAMP_US, abs=0.01)
    assert gpu.span_us(stamps[3], stamps[4]) == approx(EMPTY_PAIR_US, abs=0.01)


@in_child()
def test_streams_overlap_as_room_allows_and_count_once():
    gpu = Gpu()
    for blocks, in_turn in ((16, 10), (WAVE // 2, 20), (WAVE, 40)):
        streams, before_us = [gpu.stream() for _ in range(4)], gpu.busy_us()
        with gpu.held(*streams):
            for index in range(40):
                gpu.work(streams[index % 4], 200, blocks)
        ok(cu.cuCtxSynchronize())
        expected_us = in_turn * (200 + GAP_US) + 1 + GAP_US
        assert gpu.busy_us() - before_us == approx(expected_us, abs=0.1)


@in_child()
def test_the_legacy_stream_orders_blocking_streams_only():
    gpu = Gpu()
    blocking, apart = gpu.stream(blocking=True), gpu.stream()
    with gpu.held(blocking, apart):
        start = gpu.stamp(blocking)
        gpu.work(blocking, 1000)
        gpu.work(0, 1000)
        per_thread, unordered = gpu.stamp(cu.CU_STREAM_PER_THREAD), gpu.stamp(apart)
        assert error(cu.cuStreamQuery(0)) == "NOT_READY"
    assert gpu.span_us(start, per_thread) == approx(2 * (1000 + GAP_US) + STAMP_US, abs=0.01)
    assert gpu.span_us(start, unordered) == 0


@in_child()
def test_a_graph_replays_its_branches_side_by_side():
    gpu = Gpu()
    main, side, counter = gpu.stream(), gpu.stream(), ok(cu.cuMemAlloc(4))
    ok(cu.cuStreamBeginCapture(main, cu.CUstreamCaptureMode(0)))
    ok(cu.cuStreamWaitEvent(side, gpu.stamp(main), 0))
    gpu.work(main, 100)
    gpu.work(side, 300)
    ok(cu.cuStreamWaitEvent(main, gpu.stamp(side), 0))
    gpu.launch("add_one", main, counter)
    graph = ok(cu.cuStreamEndCapture(main))
    assert ok(cu.cuGraphGetNodes(graph))[1] == 3
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    ok(cu.cuGraphDestroy(graph))
    span = span_of(gpu, lambda s: [ok(cu.cuGraphLaunch(executable, s)) for _ in range(2)])
    assert span == approx(2 * (300 + 1 + 2 * GAP_US), abs=0.01)
    assert gpu.read(counter) == b"\2\0\0\0"


@in_child()
def test_transfers_go_by_bandwidth_and_touch_no_host_memory():
    gpu = Gpu()
    a, b, host = ok(cu.cuMemAlloc(30 * GIB)), ok(cu.cuMemAlloc(GIB)), ok(cu.cuMemAllocHost(GIB))
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    fill_us = span_of(gpu, lambda s: ok(cu.cuMemsetD8Async(a, 1, GIB, s)))
    copy_us = span_of(gpu, lambda s: ok(cu.cuMemcpyDtoDAsync(b, a, GIB, s)))
    host_us = span_of(gpu, lambda s: ok(cu.cuMemcpyDtoHAsync(host, a, GIB, s)))
    expected = [GIB / 3e6 + GAP_US, 2 * GIB / 3e6 + GAP_US, GIB / 25e3 + GAP_US]
    assert [fill_us, copy_us, host_us] == approx(expected, abs=0.02)
    assert gpu.busy_us() == approx(fill_us + copy_us, abs=10)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_kib < 64 * 1024


@in_child()
def test_a_sync_sleeps_until_the_work_is_done():
    gpu = Gpu()
    began, cpu = time.monotonic(), time.process_time()
    gpu.work(0, 300_000)
    ok(cu.cuStreamSynchronize(0))
    assert time.monotonic() - began >= 0.3
    assert time.process_time() - cpu < 0.1


@in_child()
def test_a_full_queue_blocks_the_launch():
    gpu = Gpu()
    stream, launched = gpu.stream(), []

    def launch_many():
        gpu.use()
        for index in range(1500):
            gpu.launch("empty", stream)
            launched.append(index)

    thread = threading.Thread(target=launch_many)
    with gpu.held(stream):
        thread.start()
        while len(launched) < 1023:
            time.sleep(0.01)
        time.sleep(0.05)
        assert len(launched) == 1023
    thread.join()
    assert len(launched) == 1500


@in_child(TRANCHE_SIM_GPUS=2)
def test_a_kernel_waits_for_another_card_the_host_or_its_timeout():
    other, gpu = Gpu(1), Gpu(0)
    address, word = gpu.host_word()
    timed_out_us = span_of(gpu, lambda s: gpu.launch("wait_flag", s, address, 1, 10**6))
    assert timed_out_us == approx(1000, abs=0.01)

    gpu.launch("wait_flag", 0, address, 1, 600 * SECOND_NS)
    gpu.launch("set_flag", 0, address, 2)
    gpu.launch("wait_flag", 0, address, 3, 600 * SECOND_NS)
    other.use()
    other.launch("set_flag", 0, address, 1)
    while word.value != 2:  # With no driver call, as a program that polls mapped memory does.
        time.sleep(0.001)
    gpu.use()
    assert error(cu.cuStreamQuery(0)) == "NOT_READY"
    word.value = 3
    ok(cu.cuCtxSynchronize())


@in_child()
def test_a_host_function_runs_in_order_and_holds_its_stream():
    gpu = Gpu()
    address, word = gpu.host_word()
    seen = []

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def host_function(_):
        time.sleep(0.02)
        seen.extend([word.value, error(cu.cuCtxSynchronize())])

    gpu.launch("add_one", 0, address)
    assert ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc(None, host_function, None) == 0
    gpu.launch("add_one", 0, address)
    ok(cu.cuCtxSynchronize())
    assert [*seen, word.value] == [1, "NOT_PERMITTED", 2]


def hog():
    gpu = Gpu()
    for _ in range(100):
        gpu.work(0, 1_000_000)
    stay()


def long_kernel_us(gpu):
    return span_of(gpu, lambda s: gpu.work(s, 100_000))


@pytest.mark.parametrize("stopped", [False, True])
@in_child()
def test_a_neighbours_slices_show_in_a_pair_until_it_dies(stopped):
    gpu = Gpu()
    with neighbour(hog) as process:
        if stopped:
            process.send_signal(signal.SIGSTOP)
        assert long_kernel_us(gpu) == approx(100_000 / 0.455, abs=2500)
        assert gpu.busy_us() == approx(100_001 + 2 * GAP_US, abs=0.1)
    assert long_kernel_us(gpu) == approx(100_000 + GAP_US, abs=0.1)


def churn():
    gpu = Gpu()
    print("ready", flush=True)
    while True:
        gpu.work(0, 5)
        ok(cu.cuMemFreeAsync(ok(cu.cuMemAllocAsync(GIB, 0)), 0))


@in_child()
def test_a_process_stopped_or_killed_anywhere_holds_nobody_up():
    gpu = Gpu()
    free_bytes = gpu.free_bytes()
    with neighbour(churn) as process:
        for _ in range(50):
            process.send_signal(signal.SIGSTOP)
            gpu.work(0, 10)
            ok(cu.cuMemFree(ok(cu.cuMemAlloc(GIB))))
            process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
    assert gpu.busy_us() == approx(50 * (10 + GAP_US), abs=0.1)
    assert gpu.free_bytes() == free_bytes


@in_child()
def test_threads_lose_no_work():
    gpu = Gpu()
    counter = ok(cu.cuMemAlloc(4))

    def count():
        gpu.use()
        for _ in range(50):
            stream = gpu.stream(blocking=True)
            gpu.launch("add_one", stream, counter)
            gpu.launch("add_one", cu.CU_STREAM_PER_THREAD, counter)
            ok(cu.cuStreamDestroy(stream))
            ok(cu.cuMemFree(ok(cu.cuMemAlloc(64))))

    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert int.from_bytes(gpu.read(counter), "little") == 400
