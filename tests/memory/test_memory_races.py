"""Races between threads, each forced by stopping one of them at a call to the simulator."""

import time

import pytest
from memory_support import OUT, QUOTA, Latch, Program, RefusedError, image, with_stack, with_table
from tenant_support import GIB, MIB, OUT_OF_MEMORY, SUCCESS

TABLE, SMALL_TABLE = 1000 * MIB, 8 * MIB
# The stacks grow by a gibibyte, which the quota holds once but not twice.
DEEP = 5000
AUTO_FREE_ON_LAUNCH = 1


def tap_nvml(machine):
    """Tranche opens the NVML that lies beside the driver."""
    folder = machine.scratch / "driver"
    folder.mkdir()
    (folder / "libcuda.so.1").symlink_to(machine.build / "sim/libcuda.so.1")
    (folder / "libnvidia-ml.so.1").symlink_to(
        machine.build / "tests/memory/tapped/libnvidia-ml.so.1"
    )
    machine.env["LD_LIBRARY_PATH"] = folder


NVML_LIST = "nvmlDeviceGetComputeRunningProcesses_v3"
# A refusal audits the accounts first.
TOO_MUCH = ("cuMemAlloc_v2", OUT, QUOTA)
SMALL_LOAD = ("cuModuleLoadData", OUT, image(with_table(SMALL_TABLE)))
READERS = {
    "audit-nvml": (TOO_MUCH, NVML_LIST, 1),
    "audit-card": (TOO_MUCH, "cuMemGetInfo_v2", 1),
    "before-a-load": (SMALL_LOAD, "cuMemGetInfo_v2", 1),
    "after-a-load": (SMALL_LOAD, "cuMemGetInfo_v2", 2),
}


@pytest.mark.parametrize("change", ["load", "unload"])
@pytest.mark.parametrize("reader", READERS)
def test_a_stale_reading_does_not_undo_another_threads_change(machine, reader, change):
    tap_nvml(machine)
    program = Program(machine).open()
    loading = ("cuModuleLoadData", image(with_table(TABLE)))
    module = program.make(*loading) if change == "unload" else None
    # The card's figure moves, so that an audit turns to NVML.
    Program(machine, None).open()
    request, reading, nth = READERS[reader]
    with program.stopped(request, after=reading, nth=nth):
        if module:
            program.must("cuModuleUnload", module)
        else:
            program.make(*loading)
    # Calls that overlap may leave the smaller one in doubt, until the program asks what is free.
    assert 0 <= program.charged() - program.held() <= SMALL_TABLE
    program.figures()
    program.assert_exact()
    assert program.result("cuMemAlloc_v2", OUT, 900 * MIB) == (SUCCESS if module else OUT_OF_MEMORY)


def test_a_graph_does_not_count_on_the_chunks_of_a_launch_under_way(machine):
    program = Program(machine).open()
    latch, other = Latch(program), program.new_stream()

    def steps():
        address = program.allocate_async(GIB)
        latch.block()
        program.free_async(address)

    first, second = (program.instantiate(program.capture(steps)) for _ in range(2))
    launch = ("cuGraphLaunch", first, program.stream)
    with program.stopped(launch, after="cuGraphLaunch") as answer, pytest.raises(RefusedError):
        program.launch_graph(second, other)
    assert answer == [SUCCESS]
    latch.open()
    program.launch_graph(second, other)
    program.synchronize()
    program.assert_never_over()
    program.assert_exact()


def test_a_trim_during_a_launch_does_not_make_the_graph_look_small(machine):
    program = Program(machine).open()

    def steps():
        large = program.allocate_async(GIB)
        # This outlives the launch, so the trim leaves its chunk.
        program.allocate_async(MIB)
        program.free_async(large)

    graph = program.instantiate(program.capture(steps), AUTO_FREE_ON_LAUNCH)
    launch = ("cuGraphLaunch", graph, program.stream)
    with program.stopped(launch, after="cuGraphLaunch") as answer:
        program.synchronize()
        program.must("cuDeviceGraphMemTrim", 0)
    assert answer == [SUCCESS]
    assert program.status()["memory_graph_bytes"] == 32 * MIB

    filler = program.fill(leaving=512 * MIB)
    # The graph stays with one thread, since a sanitizer cannot see the order that our pipes give.
    with program.in_thread(1):
        assert program.result(*launch) == OUT_OF_MEMORY
        program.must("cuMemFree_v2", filler)
        program.must(*launch)
    program.synchronize()
    program.assert_never_over()
    program.assert_exact()


@pytest.mark.parametrize(
    "where",
    [
        pytest.param({"after": "cuCtxGetLimit"}, id="forecast"),
        pytest.param({"after": "cuMemGetInfo_v2"}, id="reserved"),
        pytest.param({"before": "cuLaunchKernel"}, id="launching"),
        pytest.param({"after": "cuLaunchKernel"}, id="launched"),
    ],
)
def test_two_threads_that_first_launch_one_deep_kernel_both_succeed(machine, where):
    program = Program(machine).open()
    function = program.function(with_stack(DEEP))
    first, second = (program.launching(function, [bytes(4)], program.new_stream()) for _ in "12")
    with program.in_thread(2):
        program.must("cuCtxSetCurrent", program.context)
    with program.stopped(first, **where) as answer, program.in_thread(2):
        program.begin(*second)
        # It may wait for the first, so there is no answer to wait for. If it is slow to start, the
        # test is only easier.
        time.sleep(0.1)
    with program.in_thread(2):
        assert (answer, program.end()) == ([SUCCESS], [SUCCESS]), program.said()
    program.synchronize()
    assert program.held() > GIB
    program.assert_never_over()
    program.assert_exact()


def test_a_stopped_call_whose_room_a_context_needs_is_waited_for_only_once(machine):
    program = Program(machine).open()
    with program.stopped(("cuMemAlloc_v2", OUT, 1200 * MIB), before="cuMemAlloc_v2"):
        waits = []
        for _ in range(2):
            began = time.monotonic()
            assert program.result("cuCtxCreate_v2", OUT, 0, 0) == OUT_OF_MEMORY
            waits.append(time.monotonic() - began)
    assert waits[1] < waits[0] / 2
    program.assert_exact()


def test_an_unload_during_a_contexts_making_does_not_make_contexts_look_small(machine):
    program = Program(machine).open()
    module = program.make("cuModuleLoadData", image(with_table(200 * MIB)))
    with program.stopped(("cuModuleUnload", module), after="cuModuleUnload"):
        program.make("cuCtxCreate_v2", 0, 0)
    program.fill(leaving=400 * MIB)
    assert program.result("cuCtxCreate_v2", OUT, 0, 0) == OUT_OF_MEMORY
    program.assert_never_over()
    program.assert_exact()


@pytest.mark.parametrize("nvml", ["empty", "unsupported"])
@pytest.mark.parametrize("card", ["p4", "h100"])
def test_an_estimated_context_is_charged_what_a_sibling_learned_meanwhile(machine, card, nvml):
    machine.env |= {"TRANCHE_SIM_CARD": card, "TRANCHE_SIM_NVML_PIDS": nvml}
    slow, quick = Program(machine), Program(machine)
    with slow.stopped(("cuCtxCreate_v2", OUT, 0, 0), before="cuCtxCreate_v2"):
        quick.make("cuCtxCreate_v2", 0, 0)
    # Without NVML's figure, each context may be charged 10 MiB too much.
    assert 0 <= slow.charged() - slow.held() - quick.held() <= 2 * 10 * MIB


def test_a_context_that_is_ending_is_not_refunded_by_another_threads_call(machine):
    program = Program(machine).open()
    doomed = program.make("cuCtxCreate_v2", 0, 0)
    program.allocate(64 * MIB)
    program.must("cuCtxSetCurrent", program.context)
    before = program.charged()
    with program.stopped(("cuCtxDestroy_v2", doomed), after="cuCtxDestroy_v2"):
        program.make("cuModuleLoadData", image(with_table(SMALL_TABLE)))
        assert program.charged() >= before
    program.figures()
    program.assert_exact()


def test_a_free_that_is_not_yet_noted_is_not_refunded_by_an_audit(machine):
    program = Program(machine).open()
    address = program.allocate(64 * MIB)
    before = program.charged()
    with program.stopped(("cuMemFreeAsync", address, program.stream), after="cuMemFreeAsync"):
        program.synchronize()
        assert program.result(*TOO_MUCH) == OUT_OF_MEMORY
        assert program.charged() == before
    program.synchronize()
    program.assert_exact()


def test_a_chunk_that_goes_before_its_free_is_noted_leaves_no_hole(machine):
    program = Program(machine).open()
    address = program.allocate_async(256 * MIB)
    with program.stopped(("cuMemFreeAsync", address, program.stream), after="cuMemFreeAsync"):
        program.synchronize()
    program.allocate_async(256 * MIB)
    assert program.status()["memory_pool_reserved_bytes"] == 256 * MIB
    program.assert_exact()


def test_a_chunk_that_goes_before_its_free_is_noted_is_not_counted_on_at_a_full_quota(machine):
    program = Program(machine).open()
    first, second = program.allocate_async(MIB), program.allocate_async(MIB)
    program.free_async(first)
    with program.stopped(("cuMemFreeAsync", second, program.stream), after="cuMemFreeAsync"):
        program.synchronize()
        program.fill(leaving=8 * MIB)
        assert program.result("cuMemAllocAsync", OUT, MIB, program.stream) == OUT_OF_MEMORY
    assert program.held() <= QUOTA
    program.assert_exact()


@pytest.mark.parametrize("nvml", ["own", "empty"])
@pytest.mark.parametrize("other", ["cuMemFreeAsync", "cuDevicePrimaryCtxRelease_v2"])
def test_another_threads_call_does_not_hide_a_load_of_unknown_size(machine, other, nvml):
    machine.env["TRANCHE_SIM_NVML_PIDS"] = nvml
    path = machine.scratch / "long.ptx"
    path.write_bytes(image(".visible .entry bare() { ret; }\n") + b"\n" * (100 * MIB))
    program = Program(machine).open()
    program.make("cuDevicePrimaryCtxRetain", 0)
    operands = (program.allocate_async(MIB), program.stream) if "Free" in other else (0,)
    program.fill(leaving=20 * MIB)
    with program.stopped((other, *operands), before=other):
        assert program.result("cuModuleLoad", OUT, bytes(path)) == OUT_OF_MEMORY
    assert program.held() <= QUOTA


@pytest.mark.parametrize("nvml", ["own", "empty"])
def test_a_free_in_a_destroyed_stream_is_reused_while_another_thread_frees(machine, nvml):
    machine.env["TRANCHE_SIM_NVML_PIDS"] = nvml
    program = Program(machine).open()
    small, large = program.allocate_async(MIB), program.allocate(512 * MIB)
    doomed = program.new_stream()
    program.fill()
    program.free_async(large, doomed)
    program.must("cuStreamDestroy_v2", doomed)
    with program.stopped(("cuMemFreeAsync", small, program.stream), before="cuMemFreeAsync"):
        program.allocate(512 * MIB)
    program.assert_never_over()
