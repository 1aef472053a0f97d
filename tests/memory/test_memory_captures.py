"""A capture survives what the library asks of the driver, in its own thread and in others."""

import pytest
from memory_support import (
    GLOBAL_CAPTURE,
    LOCAL_CAPTURE,
    OUT,
    QUOTA,
    Program,
    array_shape,
    image,
    physical_properties,
    with_stack,
    with_table,
    word,
)
from tenant_support import MIB, OUT_OF_MEMORY, SUCCESS

pytestmark = pytest.mark.scenario

RELAXED = (2).to_bytes(4, "little")


def prepare(machine):
    """A pool has spare, and frees are queued, so that a refusal has things to try first."""
    program = Program(machine).open()
    program.keep_spare()
    side = program.new_stream()
    addresses = [program.allocate_async(256 * MIB, s) for s in (program.stream, side)]
    program.fill(leaving=64 * MIB)
    program.free_async(addresses[0])
    program.free_async(addresses[1], side)
    return program, side


def assert_runs(program, graph, nodes):
    assert word(program.must("cuGraphGetNodes", graph, 0, OUT)[0]) == nodes
    program.launch_graph(program.instantiate(graph))
    program.synchronize()
    program.assert_never_over()


@pytest.mark.parametrize("mode", [GLOBAL_CAPTURE, LOCAL_CAPTURE])
def test_another_thread_allocates_and_is_refused(machine, mode):
    program, side = prepare(machine)

    def steps():
        program.run(program.worker, parameter=1)
        with program.in_thread(1):
            program.must("cuCtxSetCurrent", program.context)
            if mode == GLOBAL_CAPTURE:
                program.must("cuThreadExchangeStreamCaptureMode", RELAXED)
            program.figures()
            program.allocate(MIB)
            program.free_async(program.allocate_async(MIB, side), side)
            program.make("cuArrayCreate_v2", array_shape(100, 100))
            # These fit only if the queued frees can be waited for, so either answer is right.
            for call in [("cuMemAlloc_v2", 400 * MIB), ("cuMemAllocAsync", 400 * MIB, side)]:
                assert program.result(call[0], OUT, *call[1:]) in (SUCCESS, OUT_OF_MEMORY)
            assert program.result("cuMemAlloc_v2", OUT, QUOTA) == OUT_OF_MEMORY
        program.run(program.worker, parameter=1)

    assert_runs(program, program.capture(steps, mode), nodes=2)


@pytest.mark.parametrize("thread", [0, 1])
def test_calls_that_a_global_capture_allows_stay_allowed(machine, thread):
    program, _ = prepare(machine)

    def steps():
        program.run(program.worker, parameter=1)
        with program.in_thread(thread):
            program.must("cuCtxSetCurrent", program.context)
            program.figures()
            program.new_stream()
            program.make("cuModuleLoadData", image(with_table(64)))
            program.must("cuMemRelease", program.create_physical(2 * MIB))
            for size in (400 * MIB, QUOTA):
                result = program.result("cuMemCreate", OUT, size, physical_properties(), 0)
            assert result == OUT_OF_MEMORY
        program.run(program.worker, parameter=1)

    assert_runs(program, program.capture(steps), nodes=2)


def test_a_kernel_is_first_launched_and_memory_allocated_inside_a_capture(machine):
    program, _ = prepare(machine)
    kernel = program.make("cuLibraryGetKernel", program.library(with_stack(1100)), b"run")

    def steps():
        address = program.allocate_async(128 * MIB)
        program.run(kernel)
        program.free_async(address)

    assert_runs(program, program.capture(steps), nodes=3)
    program.assert_exact()
