"""The memory of graphs, and graphs built node by node."""

import ctypes

import pytest
from cuda.bindings import driver as cu
from sim_memory import Meter, pool_properties
from sim_support import MIB, Gpu, error, in_child, misuses, ok

AUTO_FREE, UPLOAD = 1, 2


class Graphs(Meter):
    def build(self, *mibs, frees="last", flags=0):
        """Captures allocations and a kernel that runs until `finish`, and instantiates them."""
        graphs, self.addresses = [], []
        with self.capture(graphs):
            for mib in mibs:
                self.addresses.append(int(ok(cu.cuMemAllocAsync(mib * MIB, self.first))))
                if frees == "each":
                    ok(cu.cuMemFreeAsync(self.addresses[-1], self.first))
            self.launch("wait_flag", self.first, self.flag, 1, 5 * 10**9)
            for address in self.addresses if frees == "last" else []:
                ok(cu.cuMemFreeAsync(address, self.first))
        executable = ok(cu.cuGraphInstantiate(graphs[0], flags))
        assert self.after(cu.cuGraphDestroy(graphs[0])) == 0
        self.word.value = 0
        return executable

    def finish(self):
        super().finish()
        self.word.value = 0

    def run(self, executable, stream=None):
        return self.after(cu.cuGraphLaunch(executable, stream or self.first))

    def trim(self):
        return self.after(cu.cuDeviceGraphMemTrim(0))


def reserved_and_used_mib():
    attributes = (cu.CUgraphMem_attribute(n) for n in (2, 0))
    return [int(ok(cu.cuDeviceGetGraphMemAttribute(0, each))) / MIB for each in attributes]


@pytest.mark.scenario
@in_child()
def test_a_graph_takes_memory_at_upload_or_launch_and_keeps_it_until_a_trim():
    gpu = Graphs()
    executable = gpu.build(100, 1, 33)
    assert [(at - gpu.addresses[0]) // MIB for at in gpu.addresses] == [0, 100, 101]
    assert gpu.after(cu.cuGraphUpload(executable, gpu.first)) == 192
    assert reserved_and_used_mib() == [192, 160]
    assert [gpu.trim(), gpu.run(executable), gpu.trim()] == [-192, 192, 0]
    gpu.finish()
    assert [gpu.after(cu.cuGraphExecDestroy(executable)), gpu.trim()] == [0, -192]


@pytest.mark.scenario
@in_child()
def test_a_graph_reuses_its_own_freed_addresses():
    gpu = Graphs()
    executable = gpu.build(100, 100, 150, 20, frees="each")
    assert [(at - gpu.addresses[0]) // MIB for at in gpu.addresses] == [0, 0, 100, 0]
    assert (gpu.run(executable), reserved_and_used_mib()) == (288, [288, 256])
    gpu.finish()


@pytest.mark.scenario
@in_child()
def test_graphs_share_memory_unless_they_may_overlap():
    gpu = Graphs()
    a, b = gpu.build(256), gpu.build(300)
    assert [gpu.run(a), gpu.run(b)] == [256, 64]
    gpu.finish()
    assert [gpu.run(a, gpu.second), gpu.run(b)] == [0, 256]
    gpu.finish()
    assert [gpu.run(a), gpu.run(a, gpu.second)] == [0, 0]
    gpu.finish()
    assert gpu.trim() == -576


@pytest.mark.scenario
@in_child()
def test_an_unfreed_allocation_outlives_its_launch_and_its_graph():
    gpu = Graphs()
    other, leaky = gpu.build(200), gpu.build(256, frees="never")
    [address] = gpu.addresses
    assert gpu.run(leaky) == 256
    assert error(cu.cuGraphLaunch(leaky, gpu.first)) == "INVALID_VALUE"
    assert gpu.run(other) == 224
    gpu.finish()
    assert gpu.trim() == -224
    ok(cu.cuMemFreeAsync(address, gpu.first))
    assert gpu.run(leaky) == 0
    gpu.finish()
    ok(cu.cuGraphExecDestroy(leaky))
    assert [gpu.trim(), gpu.after(cu.cuMemFree(address)), gpu.trim()] == [0, 0, -256]


@pytest.mark.scenario
@in_child()
def test_a_graph_that_frees_on_launch_holds_one_copy_even_through_a_reset():
    gpu = Graphs()
    executable = gpu.build(256, frees="never", flags=AUTO_FREE)
    assert [gpu.run(executable) for _ in range(3)] == [256, 0, 0]
    gpu.finish()
    ok(cu.cuDevicePrimaryCtxReset(0))
    assert reserved_and_used_mib()[0] == 256


@pytest.mark.scenario
@in_child()
def test_instantiating_takes_memory_for_each_node():
    gpu = Meter()
    graph = gpu.graph_of("empty", 5000)
    for _ in range(3):
        executable = ok(cu.cuGraphInstantiate(graph, 0))
        assert gpu.change() == 12
    assert gpu.after(cu.cuGraphExecDestroy(executable)) == 0


def add_allocation(graph, mib, *parents):
    request = cu.CUDA_MEM_ALLOC_NODE_PARAMS()
    request.poolProps, request.bytesize = pool_properties(), mib * MIB
    node = ok(cu.cuGraphAddMemAllocNode(graph, parents, len(parents), request))
    return node, int(request.dptr)


@in_child()
def test_an_added_allocation_reuses_only_what_its_ancestors_freed():
    gpu, graph = Graphs(), ok(cu.cuGraphCreate(0))
    node, address = add_allocation(graph, 64)
    free = ok(cu.cuGraphAddMemFreeNode(graph, [node], 1, address))
    assert error(cu.cuGraphAddMemFreeNode(graph, [free], 1, address)) == "INVALID_VALUE"
    assert add_allocation(graph, 64)[1] == address + 64 * MIB
    assert add_allocation(graph, 64, ok(cu.cuGraphAddEmptyNode(graph, [free], 1)))[1] == address
    described = ok(cu.cuGraphMemAllocNodeGetParams(node))
    assert (int(described.dptr), described.bytesize) == (address, 64 * MIB)
    assert int(ok(cu.cuGraphMemFreeNodeGetParams(free))) == address

    request = cu.CUDA_GRAPH_INSTANTIATE_PARAMS()
    request.flags, request.hUploadStream = UPLOAD, gpu.first
    assert gpu.after(cu.cuGraphInstantiateWithParams(graph, request)) == 128
    assert error(cu.cuGraphInstantiate(graph, 0)) == "NOT_SUPPORTED"


@in_child()
def test_one_graph_frees_what_another_allocated():
    gpu, freeing = Graphs(), ok(cu.cuGraphCreate(0))
    allocating = gpu.build(64, frees="never")
    ok(cu.cuGraphAddMemFreeNode(freeing, [], 0, gpu.addresses[0]))
    freeing = ok(cu.cuGraphInstantiate(freeing, 0))
    assert error(cu.cuGraphLaunch(freeing, gpu.first)) == "INVALID_VALUE"
    assert [gpu.run(allocating), gpu.run(freeing)] == [64, 0]
    gpu.finish()
    assert gpu.trim() == -64


@in_child()
def test_captured_and_added_nodes_can_be_read_back_and_run():
    gpu = Gpu()
    stream, word = gpu.stream(), ok(cu.cuMemAlloc(4))
    ok(cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode(0)))
    ok(cu.cuMemsetD32Async(word, 5, 1, stream))
    gpu.launch("add_one", stream, word)
    child, parent = ok(cu.cuStreamEndCapture(stream)), ok(cu.cuGraphCreate(0))
    node = ok(cu.cuGraphAddChildGraphNode(parent, [], 0, child))
    ok(cu.cuGraphDestroy(child))

    nodes, _ = ok(cu.cuGraphGetNodes(ok(cu.cuGraphChildGraphNodeGetGraph(node)), 2))
    assert [int(ok(cu.cuGraphNodeGetType(each))) for each in (node, *nodes)] == [4, 2, 0]
    driver, kernel = ctypes.CDLL("libcuda.so.1"), (ctypes.c_uint64 * 9)()
    handles = [ctypes.c_void_p(int(each)) for each in (nodes[1], parent, node)]
    assert driver.cuGraphKernelNodeGetParams_v2(handles[0], kernel) == 0
    assert kernel[0] == int(ok(cu.cuModuleGetFunction(gpu.module, b"add_one")))
    added, after = ctypes.c_void_p(), ctypes.byref(handles[2])
    one = ctypes.c_size_t(1)
    assert driver.cuGraphAddKernelNode(ctypes.byref(added), handles[1], after, one, kernel) == 0

    ok(cu.cuGraphLaunch(ok(cu.cuGraphInstantiate(parent, 0)), stream))
    ok(cu.cuStreamSynchronize(stream))
    assert (gpu.read(word), misuses()) == (b"\7\0\0\0", 0)
