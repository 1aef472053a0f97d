"""An executable graph stays under the quota when it changes, or outlives a context."""

import pytest
from memory_support import HEAP_LIMIT, HEAP_USER, OUT, Program, RefusedError
from tenant_support import GIB, MIB

UPDATES = {"cuGraphExecUpdate": (OUT, OUT), "cuGraphExecUpdate_v2": (bytes(24),)}


def graph_using(program, size):
    def steps():
        address = program.allocate_async(size)
        program.run(program.worker, parameter=1)
        program.free_async(address)

    return program.capture(steps)


@pytest.mark.parametrize("update", UPDATES)
def test_an_update_brings_its_own_allocations(machine, update):
    program = Program(machine).open()
    executable = program.instantiate(graph_using(program, 32 * MIB))
    program.must(update, executable, graph_using(program, 4 * GIB), *UPDATES[update])
    with pytest.raises(RefusedError):
        program.launch_graph(executable)
    program.assert_never_over()

    program.must(update, executable, graph_using(program, GIB), *UPDATES[update])
    program.launch_graph(executable)
    program.synchronize()
    assert program.status()["memory_graph_bytes"] == GIB
    program.assert_exact()


def test_a_graph_is_held_to_the_quota_after_the_context_that_instantiated_it(machine):
    program = Program(machine).open()
    graphs = [graph_using(program, size) for size in (4 * GIB, GIB)]
    other = program.make("cuCtxCreate_v2", 0, 0)
    too_large, fitting = map(program.instantiate, graphs)
    program.must("cuCtxDestroy_v2", other)
    program.must("cuCtxSetCurrent", program.context)
    with pytest.raises(RefusedError):
        program.launch_graph(too_large)
    program.launch_graph(fitting)
    assert program.status()["memory_graph_bytes"] == GIB
    program.assert_never_over()
    program.assert_exact()


def test_a_heap_that_an_updated_graph_takes_is_charged_once(machine):
    program = Program(machine).open()
    program.must("cuCtxSetLimit", HEAP_LIMIT, 600 * MIB)
    user = program.function(HEAP_USER)
    executable = program.instantiate(program.capture(lambda: program.run(program.worker)))
    program.launch_graph(executable)
    before = program.held()
    graph = program.capture(lambda: program.run(user))
    program.must("cuGraphExecUpdate_v2", executable, graph, bytes(24))
    program.launch_graph(executable)
    program.synchronize()
    assert program.held() >= before + 600 * MIB
    # The audit before a refusal finds whatever the launch took unseen.
    with pytest.raises(RefusedError):
        program.allocate(program.quota)
    program.allocate(600 * MIB)
    program.assert_exact()
