"""What a context takes with no allocation: stacks, the heap, streams and code."""

import os
import tempfile

import pytest
from cuda.bindings import driver as cu
from sim_memory import EMPTY, ONE_THREAD, Meter, own_mib, ptx, with_frame
from sim_support import MIB, Gpu, error, in_child, misuses, ok

STACK, HEAP = cu.CUlimit(0), cu.CUlimit(2)
LOCAL_SIZE = cu.CUfunction_attribute(3)
H200_THREADS = 132 * 2048
TABLE = ".visible .global .align 4 .u32 table[300][262144];\n"
CALLS_MALLOC = """
.extern .func (.param .b64 address) malloc(.param .b64 size);
.visible .entry heap() {
    .param .b64 size; .param .b64 address;
    st.param.b64 [size], 100;
    call.uni (address), malloc, (size);
    ret;
}
"""


def stacks(h200_mib):
    """The same change on the card in use."""
    sms, threads = (ok(cu.cuDeviceGetAttribute(cu.CUdevice_attribute(n), 0)) for n in (16, 39))
    if sms * threads == H200_THREADS:
        return h200_mib
    return pytest.approx(h200_mib * sms * threads / H200_THREADS, abs=6)


def limit():
    return ok(cu.cuCtxGetLimit(STACK))


@pytest.mark.scenario
@in_child()
def test_a_launch_raises_the_stack_limit():
    rows = [(1000, 1000, 1024, 0), (1100, 1104, 1104, 20), (512, 512, 1104, 0)]
    rows += [(2048, 2048, 2048, 244), (5000, 5000, 5008, 762)]
    gpu = Meter(*(with_frame(f"frame{size}", size) for size, *_ in rows))
    for size, local, raised, mib in rows:
        assert ok(cu.cuFuncGetAttribute(LOCAL_SIZE, gpu.function(f"frame{size}"))) == local
        gpu.launch(f"frame{size}", gpu.first)
        assert (gpu.after(cu.cuCtxSynchronize()), limit()) == (stacks(mib), raised)


@pytest.mark.scenario
@in_child()
def test_setting_the_stack_limit_takes_and_returns_memory():
    gpu = Meter()
    rows = [(0, 0, -264), (1, 16, 4), (100, 112, 24), (1024, 1024, 236), (1025, 1040, 4)]
    for asked, given, mib in [*rows, (4096, 4096, 788), (8200, 8208, 1060), (1024, 1024, -1852)]:
        assert (gpu.after(cu.cuCtxSetLimit(STACK, asked)), limit()) == (stacks(mib), given)
    assert error(cu.cuCtxSetLimit(STACK, 600000)) == "INVALID_VALUE"


@in_child()
def test_a_stack_that_does_not_fit_changes_nothing():
    gpu = Meter(with_frame("deep", 400000))
    assert error(cu.cuCtxSetLimit(STACK, 400000)) == "OUT_OF_MEMORY"
    assert error(gpu.try_launch("deep", gpu.first)) == "OUT_OF_MEMORY"
    assert (gpu.change(), limit()) == (0, 1024)


@pytest.mark.scenario
@in_child()
def test_a_graph_raises_the_stack_limit_when_instantiated_and_when_launched():
    gpu = Meter(with_frame("deep", 5000))
    graph = gpu.graph_of("deep")
    assert gpu.change() == 0
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    assert gpu.change() == stacks(1026)
    assert gpu.after(cu.cuCtxSetLimit(STACK, 1024)) == stacks(-1026)
    assert (gpu.after(cu.cuGraphLaunch(executable, gpu.first)), limit()) == (stacks(1026), 5008)


@pytest.mark.parametrize("way", ["update", "kernel", "child", "node"])
@in_child()
def test_changing_an_executable_raises_the_stack_limit(way):
    gpu, graph = Meter(with_frame("deep", 5000)), ok(cu.cuGraphCreate(0))
    child = ok(cu.cuGraphAddChildGraphNode(graph, [], 0, gpu.graph_of("empty")))
    [node], _ = ok(cu.cuGraphGetNodes(ok(cu.cuGraphChildGraphNodeGetGraph(child)), 1))
    executable, deep = ok(cu.cuGraphInstantiate(graph, 0)), gpu.graph_of("deep")
    assert error(cu.cuGraphExecUpdate(executable, deep)) == "GRAPH_EXEC_UPDATE_FAILURE"
    assert gpu.change() == 0
    if way == "update":
        other = ok(cu.cuGraphCreate(0))
        ok(cu.cuGraphAddChildGraphNode(other, [], 0, deep))
        result = cu.cuGraphExecUpdate(executable, other)
    elif way == "kernel":
        kernel = ok(cu.cuGraphKernelNodeGetParams(node))
        kernel.func = gpu.function("deep")
        result = cu.cuGraphExecKernelNodeSetParams(executable, node, kernel)
    elif way == "child":
        result = cu.cuGraphExecChildGraphNodeSetParams(executable, child, deep)
    else:
        request = cu.CUgraphNodeParams()
        request.type, request.graph.graph = cu.CUgraphNodeType(4), deep
        result = cu.cuGraphExecNodeSetParams(executable, child, request)
    assert gpu.after(result) == 1026
    assert gpu.after(cu.cuCtxSetLimit(STACK, 1024)) == -1026
    assert gpu.after(cu.cuGraphLaunch(executable, gpu.first)) == 1026


@pytest.mark.scenario
@pytest.mark.parametrize(("size", "mib"), [(8 * MIB, 10), (500 * MIB + 1, 502)])
@in_child()
def test_the_heap_is_taken_by_the_first_kernel_that_calls_malloc(size, mib):
    gpu = Meter(CALLS_MALLOC)
    ok(cu.cuCtxSetLimit(HEAP, size))
    assert gpu.after(gpu.try_launch("empty", gpu.first)) == 0
    assert [gpu.after(gpu.try_launch("heap", gpu.first)) for _ in range(2)] == [mib, 0]
    ok(cu.cuCtxSynchronize())
    assert error(cu.cuCtxSetLimit(HEAP, 2 * size)) == "INVALID_VALUE"


@pytest.mark.scenario
@in_child()
def test_streams_take_memory():
    gpu = Meter()
    for _ in range(1998):
        gpu.stream()
    assert gpu.change() == pytest.approx(1094, abs=4)


@pytest.mark.parametrize(("card", "mib"), [("h100", 518), ("p4", 106), ("large", 552)])
@in_child()
def test_a_context_takes_all_that_it_grew_with_it(card, mib):
    os.environ["TRANCHE_SIM_CARD"] = card
    Gpu()
    assert own_mib() == mib
    context = ok(cu.cuCtxCreate(None, 0, 0))
    module = ok(cu.cuModuleLoadData(ptx(TABLE, CALLS_MALLOC, with_frame("deep", 5000))))
    for name in (b"heap", b"deep"):
        ok(cu.cuLaunchKernel(ok(cu.cuModuleGetFunction(module, name)), *ONE_THREAD, 0, 0, 0))
    for _ in range(100):
        ok(cu.cuStreamCreate(0))
    assert own_mib() > 2 * mib + 500
    ok(cu.cuCtxDestroy(context))
    assert own_mib() == mib


@pytest.mark.scenario
@in_child()
def test_a_module_takes_its_variables_when_loaded():
    gpu = Meter()
    assert gpu.after(cu.cuModuleLoadData(ptx(EMPTY))) == 0
    with tempfile.NamedTemporaryFile(suffix=".ptx") as file:
        file.write(ptx(TABLE, EMPTY)[:-1])
        file.flush()
        module = ok(cu.cuModuleLoad(file.name.encode()))
    assert error(cu.cuModuleLoad(file.name.encode())) == "FILE_NOT_FOUND"
    assert gpu.change() == 300
    address, size = ok(cu.cuModuleGetGlobal(module, b"table"))
    ok(cu.cuMemsetD8(address, 7, 4))
    assert (size, gpu.read(address)) == (300 * MIB, b"\7" * 4)
    assert gpu.after(cu.cuModuleUnload(module)) == -300


@in_child()
def test_much_code_takes_memory_and_managed_variables_take_none():
    gpu = Meter()
    managed = ".visible .global .attribute(.managed) .align 4 .b8 shared[67108864];\n"
    library = ok(cu.cuLibraryLoadData(ptx(managed, EMPTY), [], [], 0, [], [], 0))
    assert (ok(cu.cuLibraryGetManaged(library, b"shared"))[1], gpu.change()) == (64 * MIB, 0)
    module = ok(cu.cuModuleLoadData(ptx(".entry long() {", "membar.gl;" * 600000, "}")))
    assert (gpu.change(), gpu.after(cu.cuModuleUnload(module))) == (6, -6)


@pytest.mark.scenario
@pytest.mark.parametrize("mode", ["LAZY", "EAGER"])
@pytest.mark.parametrize("use", ["launch", "function", "module", "variable"])
@in_child()
def test_a_library_takes_its_variables_at_first_use_or_at_once(mode, use):
    os.environ["CUDA_MODULE_LOADING"] = mode
    gpu = Meter()
    assert mode in ok(cu.cuModuleGetLoadingMode()).name
    library = ok(cu.cuLibraryLoadData(ptx(TABLE, EMPTY), [], [], 0, [], [], 0))
    kernel = ok(cu.cuLibraryGetKernel(library, b"empty"))
    at_load = gpu.after(cu.cuKernelGetAttribute(LOCAL_SIZE, kernel, 0))
    call, *arguments = {
        "launch": (cu.cuLaunchKernel, cu.CUfunction(int(kernel)), *ONE_THREAD, 0, 0, 0),
        "function": (cu.cuKernelGetFunction, kernel),
        "module": (cu.cuLibraryGetModule, library),
        "variable": (cu.cuLibraryGetGlobal, library, b"table"),
    }[use]
    assert (at_load, gpu.after(call(*arguments))) == ((0, 300) if mode == "LAZY" else (300, 0))
    ok(cu.cuCtxSynchronize())
    assert gpu.after(cu.cuLibraryUnload(library)) == -300


@in_child(CUDA_MODULE_LOADING="EAGER")
def test_each_new_context_loads_an_eager_library():
    ok(cu.cuInit(0))
    library = ok(cu.cuLibraryLoadData(ptx(TABLE), [], [], 0, [], [], 0))
    Gpu()
    ok(cu.cuCtxCreate(None, 0, 0))
    assert own_mib() == 2 * (518 + 300)
    ok(cu.cuDevicePrimaryCtxReset(0))
    ok(cu.cuLibraryUnload(library))
    assert (own_mib(), misuses()) == (518, 0)


@pytest.mark.scenario
@in_child()
def test_kernels_and_functions_are_different_handles():
    gpu = Meter()
    library = ok(cu.cuLibraryLoadData(ptx(EMPTY), [], [], 0, [], [], 0))
    kernel = ok(cu.cuLibraryGetKernel(library, b"empty"))
    as_function, as_kernel = cu.CUfunction(int(kernel)), cu.CUkernel(int(gpu.function("empty")))
    assert error(cu.cuFuncGetAttribute(LOCAL_SIZE, as_function)) == "INVALID_HANDLE"
    assert error(cu.cuFuncIsLoaded(as_function)) == "INVALID_HANDLE"
    assert error(cu.cuKernelGetAttribute(LOCAL_SIZE, as_kernel, 0)) == "INVALID_HANDLE"
    assert int(ok(cu.cuFuncIsLoaded(ok(cu.cuKernelGetFunction(kernel))))) == 1
