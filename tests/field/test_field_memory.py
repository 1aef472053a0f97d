"""Memory that other limiters fail to count, or show in more than one way."""

import struct

import pytest
from gpu_support import QUOTA as FOUR_GIB
from gpu_support import needs, run_program, torch_allocator
from memory_support import (
    OUT,
    STACK_LIMIT,
    Program,
    RefusedError,
    pool_properties,
    with_table,
    word,
)
from tenant_support import GIB, MIB
from view_support import Figures, Monitor

QUOTA = 4 * GIB


# Each takes 1 GiB, and returns the call that gives it back.
def released_while_mapped(program):
    handle = program.create_physical(GIB)
    address = program.map(handle, GIB)
    program.must("cuMemRelease", handle)
    return "cuMemUnmap", address, GIB


def explicit_pool(program):
    pool = program.make("cuMemPoolCreate", pool_properties())
    address = program.make("cuMemAllocFromPoolAsync", GIB, pool, program.stream)
    return "cuMemFreeAsync", address, program.stream


def graph_node(program):
    graph = program.make("cuGraphCreate", 0)
    parameters = pool_properties() + struct.pack("4Q", 0, 0, GIB, 0)
    _, filled = program.must("cuGraphAddMemAllocNode", OUT, graph, 0, 0, parameters)
    program.launch_graph(program.instantiate(graph))
    return "cuMemFreeAsync", word(filled[-8:]), program.stream


PATHS = [released_while_mapped, explicit_pool, graph_node]


@pytest.mark.scenario
@pytest.mark.parametrize(
    "paths",
    [[released_while_mapped] * 3, [graph_node] * 3, PATHS],
    ids=["released-while-mapped", "graph-nodes", "one-of-each"],
)
def test_three_gib_fit_in_four_and_no_path_gets_a_fourth(machine, paths):
    program = Program(machine, QUOTA).open()
    before = program.held()
    for _ in range(2):
        undoings = [path(program) for path in paths]
        for path in PATHS:
            with pytest.raises(RefusedError):
                path(program)
        assert program.held() == pytest.approx(before + 3 * GIB, abs=8 * MIB)
        program.assert_never_over()
        program.assert_exact()
        for undoing in undoings:
            program.must(*undoing)
        program.synchronize()
    program.must("cuDeviceGraphMemTrim", 0)
    assert program.charged() == pytest.approx(before, abs=8 * MIB)


@pytest.mark.gpu
@needs("torch")
def test_three_expandable_segments_fit_in_four_gib_time_and_again(machine):
    env = torch_allocator("expandable_segments:True")
    seen = run_program(machine, FOUR_GIB, "fill_memory.py", "torch-expandable", GIB, env=env)
    assert seen["held_bytes"] == [3 * GIB, 3 * GIB]


@pytest.mark.scenario
def test_eager_code_and_deep_stacks_leave_only_the_rest_to_fill(machine):
    piece = 64 * MIB
    program = Program(machine, QUOTA, env={"CUDA_MODULE_LOADING": "EAGER"}).open()
    before = program.held()
    program.library(with_table(256 * MIB))
    program.must("cuCtxSetLimit", STACK_LIMIT, 4096)
    program.run(program.worker, parameter=1)
    program.synchronize()
    assert program.held() > before + 256 * MIB + piece
    program.assert_exact()
    with pytest.raises(RefusedError):
        for _ in range(QUOTA // piece):
            program.allocate(piece)
    assert QUOTA - piece - 8 * MIB < program.held() <= QUOTA + 8 * MIB
    program.assert_exact()


@pytest.mark.scenario
def test_every_view_stands_still_while_a_neighbour_allocates(machine):
    program = Program(machine, QUOTA).open()
    program.allocate(GIB)
    monitor = Monitor(machine, "--name", program.name, "--memory", QUOTA)
    used = program.charged()
    neighbour = Program(machine, quota=None).open()
    for _ in range(20):
        neighbour.begin("churn", 100)
        for _ in range(5):
            assert program.figures() == (QUOTA - used, QUOTA)
            assert monitor.figures() == Figures(QUOTA, used, QUOTA - used, 0)
        assert neighbour.end() == [0]
    assert program.charged() == used
