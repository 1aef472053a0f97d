"""Accounting adds no wait to a call, and keeps no room for a call that sleeps."""

import time

import pytest
from memory_support import (
    NOT_READY,
    QUOTA,
    Latch,
    Program,
    array_shape,
    image,
    unlimited,
    with_table,
)
from tenant_support import GIB, MIB, SUCCESS

DEFERRED_MAPPING = 0x80
ARRAYS = {
    "flat": (lambda side: ("cuArrayCreate_v2", array_shape(side, side)), "cuArrayDestroy"),
    "solid": (lambda side: ("cuArray3DCreate_v2", array_shape(side, side, 4)), "cuArrayDestroy"),
    "mipmap": (
        lambda side: ("cuMipmappedArrayCreate", array_shape(side, side, 0), 3),
        "cuMipmappedArrayDestroy",
    ),
}


def live_arrays(program):
    made = ("cuArrayCreate_v2", "cuArray3DCreate_v2", "cuMipmappedArrayCreate")
    destroyed = ("cuArrayDestroy", "cuMipmappedArrayDestroy")
    return sum(map(program.count, made)) - sum(map(program.count, destroyed))


@pytest.mark.parametrize("flags", [0, DEFERRED_MAPPING])
def test_the_simulator_destroys_an_array_only_after_the_queued_work(machine, flags):
    """The next test rests on this."""
    program = Program(machine, None).open()
    array = program.make("cuArray3DCreate_v2", array_shape(64, 64, 0, flags))
    program.keep_busy()
    program.must("cuArrayDestroy", array)
    assert program.result("cuStreamQuery", program.stream) == SUCCESS


@pytest.mark.parametrize("start", [Program, unlimited])
@pytest.mark.parametrize("kind", ARRAYS)
def test_an_array_is_made_while_a_kernel_waits_for_the_host(machine, kind, start):
    program = start(machine).open()
    latch = Latch(program)
    latch.block()
    for side in (64, 2048, 64):
        program.make(*ARRAYS[kind][0](side))
    assert program.result("cuStreamQuery", program.stream) == NOT_READY
    latch.open()
    program.assert_exact()


@pytest.mark.parametrize("kind", ARRAYS)
def test_sizing_leaves_no_array_behind(machine, kind):
    program = Program(machine).open()
    making, destroy = ARRAYS[kind]
    assert live_arrays(program) == 0
    arrays = [program.make(*making(100)) for _ in range(20)]
    assert len(arrays) <= live_arrays(program) <= len(arrays) + 1
    arrays += [program.make(*making(side)) for side in range(200, 2200, 100)]
    for array in arrays:
        program.must(destroy, array)
    assert live_arrays(program) == 0
    program.assert_exact()


@pytest.mark.parametrize("kind", ARRAYS)
def test_what_sized_an_array_is_forgotten_with_its_context(machine, kind):
    program = Program(machine).open()
    making, destroy = ARRAYS[kind]
    program.make(*making(100))
    program.must("cuDevicePrimaryCtxReset_v2", 0)
    program.open().must(destroy, program.make(*making(100)))
    assert program.result("simMisuseCount") == 0
    program.assert_exact()


@pytest.mark.parametrize("start", [Program, unlimited])
def test_a_synchronise_does_not_wait_for_a_free_in_a_destroyed_stream(machine, start):
    program = start(machine).open()
    latch, busy, gone = Latch(program), program.new_stream(), program.new_stream()
    latch.block(busy)
    program.free_async(program.allocate(400 * MIB), gone)
    program.must("cuStreamDestroy_v2", gone)
    assert program.count("cuCtxRecordEvent") == 0
    for _ in range(20):
        program.run(program.worker, parameter=1)
        program.must("cuStreamSynchronize", program.stream)
    assert program.count("cuCtxRecordEvent") == 0
    latch.open()
    program.assert_exact()


def test_a_pool_with_idle_room_does_not_wait_for_another_streams_free(machine):
    program = Program(machine).open()
    latch, busy = Latch(program), program.new_stream()
    program.keep_spare()
    for address in [program.allocate_async(500 * MIB) for _ in range(2)]:
        program.free_async(address)
    program.must("cuStreamSynchronize", program.stream)
    program.free_async(program.allocate_async(MIB, busy), busy)
    latch.block(busy)
    polls = program.count("cuEventQuery")
    program.allocate_async(800 * MIB)
    assert program.count("cuEventQuery") == polls
    assert program.result("cuStreamQuery", busy) == NOT_READY
    latch.open()
    program.assert_never_over()
    program.assert_exact()


@pytest.mark.parametrize("size", [3 * MIB, 30 * MIB])
def test_without_a_quota_a_load_does_not_stay_to_watch_a_neighbour(machine, size):
    machine.env["TRANCHE_SIM_NVML_PIDS"] = "empty"
    Program(machine, None).open()
    program = unlimited(machine).open()
    rounds, before = 10, program.count("cuMemGetInfo_v2")
    for _ in range(rounds):
        program.must("cuModuleUnload", program.make("cuModuleLoadData", image(with_table(size))))
    # One reading on each side of each call.
    assert 0 < program.count("cuMemGetInfo_v2") - before <= 4 * rounds


def test_a_graph_that_sleeps_for_its_compute_cap_keeps_no_room(machine):
    program = Program(machine, limits=["--compute", "1%"]).open()

    def steps():
        address = program.allocate_async(GIB // 2)
        program.run(program.worker, parameter=250_000_000)
        program.free_async(address)

    # Its half second of work takes most of a minute to pay for.
    graph = program.instantiate(program.capture(steps))
    program.launch_graph(graph)
    program.synchronize()
    with program.in_thread(1):
        program.must("cuCtxSetCurrent", program.context)
        program.begin("cuGraphLaunch", graph, program.stream)
    for _ in range(20):
        time.sleep(0.005)
        program.must("cuMemFree_v2", program.allocate(QUOTA - program.held()))
    assert not program.has_answered(1)
