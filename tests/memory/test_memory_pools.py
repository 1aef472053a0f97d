"""Near the quota, pools and graphs reuse what they hold, as they do on a full card."""

import pytest
from memory_support import CHUNK, OUT, Program, RefusedError, pool_properties
from tenant_support import MIB, OUT_OF_MEMORY, SUCCESS

pytestmark = pytest.mark.scenario

SIZE = 512 * MIB
PER_THREAD_STREAM = 2


@pytest.fixture
def program(machine):
    program = Program(machine).open()
    yield program
    program.assert_never_over()
    program.synchronize()
    program.assert_exact()


def test_a_free_in_the_same_stream_is_reused(program):
    address = program.allocate_async(SIZE)
    program.fill()
    program.keep_busy()
    for _ in range(3):
        program.free_async(address)
        address = program.allocate_async(SIZE)
    assert program.said() == []


def test_a_free_that_is_pending_in_another_stream_is_waited_for(program):
    other = program.new_stream()
    address = program.allocate_async(SIZE)
    program.fill()
    program.keep_busy()
    program.free_async(address)
    program.allocate_async(SIZE, other)


def test_a_pending_free_makes_room_for_something_larger(program):
    address = program.allocate_async(SIZE)
    program.fill(leaving=256 * MIB)
    program.keep_busy()
    program.free_async(address)
    program.allocate_async(700 * MIB)


def test_holes_between_live_allocations_are_reused(program):
    addresses = [program.allocate_async(4 * MIB) for _ in range(64)]
    program.fill()
    for address in addresses[::2]:
        program.free_async(address)
    program.synchronize()
    for _ in range(32):
        program.allocate_async(4 * MIB)
    with pytest.raises(RefusedError):
        program.allocate_async(4 * MIB)


def test_scattered_spare_chunks_serve_one_large_allocation(program):
    program.keep_spare()
    addresses = [program.allocate_async(64 * MIB) for _ in range(16)]
    program.fill()
    for address in addresses[::2]:
        program.free_async(address)
    program.allocate_async(SIZE)


def test_a_pool_that_would_pass_over_a_hole_does_not_pass_the_quota(program):
    """The driver picks a gap by its size, even one that it has to back again."""
    first = program.allocate_async(CHUNK)
    program.allocate_async(MIB)
    program.free_async(first)
    program.synchronize()
    program.fill()
    assert program.result("cuMemAllocAsync", OUT, MIB, program.stream) in (SUCCESS, OUT_OF_MEMORY)


TAKERS = {
    "plain": lambda program: program.allocate(SIZE),
    "physical": lambda program: program.create_physical(SIZE),
    "pool": lambda program: program.make(
        "cuMemAllocFromPoolAsync",
        SIZE,
        program.make("cuMemPoolCreate", pool_properties()),
        program.stream,
    ),
}


@pytest.mark.parametrize("pending", [False, True])
@pytest.mark.parametrize("taker", TAKERS)
def test_a_pools_spare_goes_to_whatever_needs_it(program, taker, pending):
    program.keep_spare()
    address = program.allocate_async(SIZE)
    program.fill()
    program.keep_busy()
    program.free_async(address)
    if not pending:
        program.synchronize()
    TAKERS[taker](program)
    assert program.said() == []


def test_a_request_that_cannot_fit_leaves_the_spare_alone(program):
    program.keep_spare()
    program.free_async(program.allocate_async(SIZE))
    program.synchronize()
    with pytest.raises(RefusedError):
        program.allocate(program.quota)
    assert program.status()["memory_pool_reserved_bytes"] == SIZE


def test_a_destroyed_pool_is_charged_the_chunks_of_its_live_allocations(program):
    pool = program.make("cuMemPoolCreate", pool_properties())
    addresses = [
        program.make("cuMemAllocFromPoolAsync", size * MIB, pool, program.stream)
        for size in (100, 200, 200)
    ]
    program.free_async(addresses.pop())
    program.must("cuMemPoolDestroy", pool)
    for address in addresses:
        program.synchronize()
        program.assert_exact()
        program.free_async(address)
    program.synchronize()
    assert program.status()["memory_pool_reserved_bytes"] == 0


def free_in_a_destroyed_stream(program, address):
    doomed = program.new_stream()
    program.keep_busy(doomed)
    program.free_async(address, doomed)
    program.must("cuStreamDestroy_v2", doomed)


def free_in_another_threads_stream(program, address):
    with program.in_thread(1):
        program.must("cuCtxSetCurrent", program.context)
        program.keep_busy(PER_THREAD_STREAM)
        program.free_async(address, PER_THREAD_STREAM)


@pytest.mark.parametrize("allocate", [Program.allocate, Program.allocate_async])
@pytest.mark.parametrize("free", [free_in_a_destroyed_stream, free_in_another_threads_stream])
def test_a_free_that_cannot_be_waited_for_is_not_taken_as_done(program, free, allocate):
    address = allocate(program, SIZE)
    program.fill()
    free(program, address)
    for call in [("cuMemAllocAsync", OUT, SIZE, program.stream), ("cuMemAlloc_v2", OUT, SIZE)]:
        assert program.result(*call) in (SUCCESS, OUT_OF_MEMORY)


def test_what_the_driver_keeps_of_such_a_free_stays_charged_without_nvml(machine):
    if machine.real:
        pytest.skip("only the simulator can hide NVML's process list")
    machine.env["TRANCHE_SIM_NVML_PIDS"] = "empty"
    program = Program(machine).open()
    address = program.allocate(SIZE)
    program.fill()
    free_in_another_threads_stream(program, address)
    assert program.result("cuMemAlloc_v2", OUT, SIZE) == OUT_OF_MEMORY
    program.synchronize()
    program.allocate(SIZE)
    program.assert_never_over()


def test_a_free_that_the_driver_keeps_is_not_waited_for_at_every_query(machine):
    if machine.real:
        pytest.skip("only the simulator counts calls")
    program = Program(machine).open()
    address = program.allocate(SIZE)
    with program.in_thread(1):
        program.must("cuCtxSetCurrent", program.context)
        program.free_async(address, PER_THREAD_STREAM)
    before = program.count("cuCtxRecordEvent")
    for _ in range(10):
        program.figures()
    assert program.count("cuCtxRecordEvent") == before + 1


def test_a_destroyed_pool_stays_charged_until_all_its_frees_are_done(program):
    pool, other = program.make("cuMemPoolCreate", pool_properties()), program.new_stream()
    slow, quick = (
        program.make("cuMemAllocFromPoolAsync", size, pool, program.stream) for size in (SIZE, MIB)
    )
    program.fill()
    program.keep_busy()
    program.free_async(slow)
    program.free_async(quick, other)
    program.must("cuMemPoolDestroy", pool)
    program.must("cuStreamSynchronize", other)
    program.allocate(SIZE)


@pytest.mark.parametrize("allocate", [Program.allocate, Program.allocate_async])
def test_a_queued_free_is_refunded_once_an_event_behind_it_is_waited_for(program, allocate):
    before = program.figures()[0]
    program.free_async(allocate(program, SIZE))
    event = program.make("cuEventCreate", 2)
    program.must("cuEventRecord", event, program.stream)
    program.must("cuEventSynchronize", event)
    assert program.figures()[0] == pytest.approx(before, abs=8 * MIB)


def scratch_graph(program, size=SIZE):
    def steps():
        address = program.allocate_async(size)
        program.keep_busy()
        program.free_async(address)

    return program.instantiate(program.capture(steps))


def test_a_graph_takes_its_memory_when_launched_and_is_refused_then(program):
    filler = program.fill(leaving=64 * MIB)
    graph = scratch_graph(program)
    with pytest.raises(RefusedError):
        program.launch_graph(graph)
    with pytest.raises(RefusedError):
        program.must("cuGraphUpload", graph, program.stream)
    program.must("cuMemFree_v2", filler)
    program.launch_graph(graph)
    assert program.status()["memory_graph_bytes"] == SIZE


def test_a_graph_is_launched_again_at_the_quota(program):
    graph, other = scratch_graph(program), program.new_stream()
    program.launch_graph(graph)
    program.fill()
    for stream in (program.stream, program.stream, other):
        program.launch_graph(graph, stream)


def test_a_graph_that_frees_on_launch_is_launched_again_at_the_quota(program):
    graph = program.instantiate(program.capture(lambda: program.allocate_async(SIZE)), flags=1)
    program.launch_graph(graph)
    program.fill()
    for _ in range(3):
        program.launch_graph(graph)


def test_graphs_in_different_streams_take_turns_with_their_memory(program):
    first, second = scratch_graph(program), scratch_graph(program, SIZE - CHUNK)
    other = program.new_stream()
    program.launch_graph(first)
    program.fill()
    for _ in range(2):
        program.launch_graph(second, other)
        program.launch_graph(first)


def test_a_graph_that_keeps_little_of_much_does_not_pass_the_quota_later(program):
    def steps():
        program.free_async(program.allocate_async(SIZE))
        program.allocate_async(MIB)

    first = program.instantiate(program.capture(steps), flags=1)
    second = program.instantiate(program.capture(lambda: program.allocate_async(SIZE - CHUNK)))
    program.launch_graph(first)
    program.launch_graph(second)
    program.fill()
    # A driver that leaves the first graph all its memory has charged the second for more.
    assert program.result("cuGraphLaunch", first, program.stream) in (SUCCESS, OUT_OF_MEMORY)


def test_a_stream_follows_its_device_to_another_pool_and_back(program):
    pool = program.make("cuMemPoolCreate", pool_properties())
    for change in (("cuDeviceSetMemPool", 0, pool), ("cuMemPoolDestroy", pool)):
        for _ in range(3):
            program.allocate_async(MIB)
        program.must(*change)
        program.allocate_async(3 * CHUNK)
        program.synchronize()
        program.assert_exact()
