"""Memory that no allocation asks for: code, stacks and the device heap."""

import time

import pytest
from memory_support import (
    HEAP_LIMIT,
    HEAP_USER,
    NVML_MODES,
    OUT,
    STACK_LIMIT,
    Program,
    RefusedError,
    image,
    with_stack,
    with_table,
    word,
)
from tenant_support import MIB, OUT_OF_MEMORY, eventually

TABLE = 128 * MIB
# On a card with 132 multiprocessors these take 3 GiB and 264 MiB more than a context starts with.
TOO_DEEP, DEEP = 13 * 1024, 2048
both_loadings = pytest.mark.parametrize("loading", ["LAZY", "EAGER"])


def use_module(program):
    module = program.make("cuModuleLoadData", image(with_table(TABLE)))
    program.run(program.make("cuModuleGetFunction", module, b"run"))
    return "cuModuleUnload", module


def using_library(use):
    def load_and_use(program):
        library = program.library(with_table(TABLE))
        try:
            use(program, library, program.make("cuLibraryGetKernel", library, b"run"))
        except RefusedError:
            program.must("cuLibraryUnload", library)
            raise
        return "cuLibraryUnload", library

    return load_and_use


LOADS = {
    "module": use_module,
    "launch": using_library(lambda p, _, kernel: p.run(kernel)),
    "function": using_library(lambda p, _, kernel: p.make("cuKernelGetFunction", kernel)),
    "global": using_library(lambda p, lib, _: p.make("cuLibraryGetGlobal", OUT, lib, b"table")),
    "its-module": using_library(lambda p, lib, _: p.make("cuLibraryGetModule", lib)),
}


@pytest.mark.scenario
@both_loadings
@pytest.mark.parametrize("load", LOADS)
def test_code_is_charged_refunded_and_refused(machine, load, loading):
    program = Program(machine, env={"CUDA_MODULE_LOADING": loading}).open()
    before = program.status()["memory_context_bytes"]
    unloading = LOADS[load](program)
    program.synchronize()
    assert program.status()["memory_context_bytes"] - before == pytest.approx(TABLE, abs=8 * MIB)
    program.assert_exact()
    program.must(*unloading)
    program.assert_exact()

    program.fill(leaving=TABLE // 2)
    with pytest.raises(RefusedError):
        LOADS[load](program)
    assert program.held() <= program.quota
    program.assert_exact()
    program.allocate(TABLE // 4)


@both_loadings
@pytest.mark.parametrize("nvml", NVML_MODES[1:])
def test_code_is_charged_whatever_nvml_shows(machine, nvml, loading):
    env = {"CUDA_MODULE_LOADING": loading, "TRANCHE_SIM_NVML_PIDS": nvml}
    program = Program(machine, env=env).open()
    before = program.charged()
    LOADS["launch"](program)
    assert program.charged() == before + TABLE


@pytest.mark.scenario
def test_a_new_context_is_charged_the_libraries_that_it_loads_eagerly(machine):
    program = Program(machine, env={"CUDA_MODULE_LOADING": "EAGER"})
    program.library(with_table(TABLE))
    program.open().assert_exact()


@pytest.mark.scenario
def test_a_library_is_refunded_once_whichever_context_unloads_it(machine):
    program = Program(machine).open()
    library = program.library(with_table(TABLE))
    second = program.make("cuCtxCreate_v2", 0, 0)
    program.make("cuLibraryGetModule", library)
    program.must("cuCtxSetCurrent", program.context)
    program.must("cuLibraryUnload", library)
    program.must("cuCtxDestroy_v2", second)
    program.assert_exact()


def test_a_library_is_charged_on_each_card_that_it_is_loaded_on(machine):
    machine.env["TRANCHE_SIM_GPUS"] = 2
    program = Program(machine, env={"CUDA_MODULE_LOADING": "EAGER"}).open(1).open(0)
    library = program.library(with_table(TABLE))
    assert [program.charged(card) for card in (0, 1)] == [program.held(card) for card in (0, 1)]
    program.must("cuLibraryUnload", library)
    assert [program.charged(card) for card in (0, 1)] == [program.held(card) for card in (0, 1)]


@pytest.mark.scenario
def test_a_full_quota_still_lets_a_small_kernel_load_and_run(machine):
    program = Program(machine).open()
    program.fill()
    program.run(program.function(with_table(64)), program.new_stream())
    program.synchronize()
    program.assert_never_over()


def stack_limit(program):
    return word(program.must("cuCtxGetLimit", OUT, STACK_LIMIT)[0])


def by_limit(program, size):
    program.must("cuCtxSetLimit", STACK_LIMIT, size)


def by_launch(program, size):
    program.run(program.function(with_stack(size)))


def by_library_kernel(program, size):
    program.run(program.make("cuLibraryGetKernel", program.library(with_stack(size)), b"run"))


def graph_with_stack(program, size):
    function = program.function(with_stack(size))
    return program.capture(lambda: program.run(function))


def by_graph(program, size):
    program.launch_graph(program.instantiate(graph_with_stack(program, size)))


def by_child_graph(program, size):
    parent = program.make("cuGraphCreate", 0)
    program.make("cuGraphAddChildGraphNode", parent, 0, 0, graph_with_stack(program, size))
    program.launch_graph(program.instantiate(parent))


def by_update(program, size):
    executable = program.instantiate(graph_with_stack(program, 64))
    program.must("cuGraphExecUpdate_v2", executable, graph_with_stack(program, size), bytes(24))
    program.launch_graph(executable)


@pytest.mark.scenario
@pytest.mark.parametrize(
    "deepen", [by_limit, by_launch, by_library_kernel, by_graph, by_child_graph, by_update]
)
def test_a_stack_is_refused_before_it_grows_and_a_smaller_one_then_works(machine, deepen):
    program = Program(machine).open()
    before, limit = program.held(), stack_limit(program)
    with pytest.raises(RefusedError):
        deepen(program, TOO_DEEP)
    program.assert_never_over()
    assert stack_limit(program) == limit
    assert "stack" in program.said()[0]

    deepen(program, DEEP)
    program.synchronize()
    assert program.held() > before + 32 * MIB
    program.assert_exact()
    by_limit(program, limit)
    program.assert_exact()


@pytest.mark.scenario
@pytest.mark.parametrize(("in_graph", "runs"), [(False, 1), (False, 10), (True, 1)])
def test_a_kernel_that_has_run_is_refused_once_its_stack_is_gone(machine, in_graph, runs):
    program = Program(machine).open()
    function = program.function(with_stack(DEEP))
    graph = program.instantiate(program.capture(lambda: program.run(function)))
    launch = (lambda: program.launch_graph(graph)) if in_graph else (lambda: program.run(function))
    for _ in range(runs):
        launch()
        program.synchronize()
        time.sleep(0.01)  # for its cost to be learned
    by_limit(program, 1024)
    program.fill()
    # The next launch is then not the first after a rest, which gets a closer look anyway.
    program.run(program.worker, parameter=1)
    with pytest.raises(RefusedError):
        launch()
    program.assert_never_over()


@pytest.mark.scenario
def test_a_heap_that_cannot_fit_is_refused_when_it_is_set(machine):
    program = Program(machine).open()
    assert program.result("cuCtxSetLimit", HEAP_LIMIT, program.quota) == OUT_OF_MEMORY
    program.assert_exact()
    program.run(program.function(HEAP_USER))
    program.synchronize()
    program.assert_exact()


@pytest.mark.scenario
@pytest.mark.parametrize("deepen", [None, by_launch, by_graph])
def test_room_is_kept_for_a_raised_heap_until_it_is_taken(machine, deepen):
    program = Program(machine).open()
    user = program.function(HEAP_USER)
    program.must("cuCtxSetLimit", HEAP_LIMIT, 100 * MIB)
    if deepen:
        deepen(program, DEEP)
    program.fill()
    program.run(user)
    program.synchronize()
    program.assert_never_over()
    program.assert_exact()


def test_a_heap_whose_taking_was_missed_is_not_charged_twice(machine):
    """Each reading of the card around the launch fails in turn."""
    for nth in range(1, 30):
        program = Program(machine, env={"TRANCHE_SIM_FAIL": f"cuMemGetInfo:{nth}"}).open()
        program.must("cuCtxSetLimit", HEAP_LIMIT, 100 * MIB)
        program.run(program.function(HEAP_USER))

        def agrees(program=program):
            program.result("cuMemGetInfo_v2", OUT, OUT)
            return program.charged() == program.held()

        assert eventually(agrees, 1), (nth, program.charged(), program.held())
        program.finish()
