"""Which SMs a program's kernels reach under a limit, and how many it is told that it has."""

import ctypes
import json

import pytest
from cuda.bindings import driver as cu
from partition_support import (
    GLOBAL_CAPTURE,
    GRANT,
    Marker,
    confined,
    mark_ptx,
    marking,
    marks,
    primary_is_active,
    sms_program,
)
from sim_support import SM_RESOURCE, Gpu, green_context, ok, split
from tenant_support import (
    GIB,
    OUT_OF_MEMORY,
    assert_near_cap,
    assert_one_line,
    only_tenant,
    run_prefix,
    under,
)

SM_COUNT = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT


def alone(machine, **variables):
    return {"LD_PRELOAD": machine.library, **variables}


def hold(machine, *prefix, env=None):
    process = machine.start(*prefix, sms_program(machine), "hold", "default-stream", env=env)
    return set(json.loads(process.stdout.readline())["union"])


def test_every_way_reaches_the_same_granted_sms(machine):
    seen = marks(machine, *run_prefix(machine, "--sms", GRANT))
    assert seen["sm_count"] == len(seen["union"]) == GRANT
    assert list(seen["ways"].values()) == [seen["union"]] * 9


@pytest.mark.parametrize(("card", "asked", "granted"), [("h100", "17", 32), ("p4", "50%", 10)])
def test_the_library_alone_confines(machine, card, asked, granted):
    seen = marks(machine, env=alone(machine, TRANCHE_SMS=asked, TRANCHE_SIM_CARD=card))
    assert (seen["sm_count"], len(seen["union"])) == (granted, granted)


@pytest.mark.scenario
def test_tenants_get_disjoint_sms_with_and_without_run(machine):
    first = hold(machine, *run_prefix(machine, "--sms", 48))
    second = hold(machine, env=alone(machine, TRANCHE_SMS="64"))
    assert (len(first), len(second), len(first | second)) == (48, 64, 112)


def test_a_tenants_processes_share_its_sms_and_a_nested_one_has_some_of_them(machine):
    lab = run_prefix(machine, "--name", "lab", "--sms", 64)
    hold(machine, *run_prefix(machine, "--sms", 16))
    own = hold(machine, *lab)
    assert hold(machine, *lab) == hold(machine, *lab, *run_prefix(machine)) == own
    inner = hold(machine, *lab, *run_prefix(machine, "--sms", 16))
    assert len(inner) == 16
    assert inner < own


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"TRANCHE_SIM_DRIVER": "12030"}, "CUDA 12.4"),
        ({"TRANCHE_SMS": "129"}, "128"),
        ({"TRANCHE_SIM_FAIL": "cuDevResourceGenerateDesc:1"}, "no green context of 32 SMs"),
    ],
)
def test_a_limit_that_cannot_be_kept_stops_the_program(machine, variables, cause):
    env = alone(machine, TRANCHE_SMS="32") | variables
    result = machine.run(sms_program(machine), "mark", env=env)
    assert (result.returncode, result.stdout) == (1, "")
    ours = [line for line in result.stderr.splitlines() if line.startswith("tranche: ")]
    assert_one_line(ours, "limit on SMs", cause)


def test_the_cap_and_the_quota_hold_on_a_partition(machine):
    puppet = under(machine, "--sms", GRANT, "--compute", 30, "--memory", "2G").open()
    assert_near_cap(puppet.busy_percent(), 30)
    assert puppet.ask_for(2 * GIB) == OUT_OF_MEMORY
    assert only_tenant(machine)["gpu_seconds"] > 0.3
    assert_one_line(puppet.said(), "refused 2 GiB")


@pytest.mark.scenario
@confined()
def test_the_program_is_told_the_grant():
    ok(cu.cuInit(0))
    assert ok(cu.cuDeviceGetAttribute(SM_COUNT, 0)) == GRANT
    assert not primary_is_active()
    gpu, marker = marking()
    assert ok(cu.cuDeviceGetDevResource(0, SM_RESOURCE)).sm.smCount == GRANT
    assert ok(cu.cuCtxGetDevResource(gpu.context, SM_RESOURCE)).sm.smCount == GRANT
    blocks, threads = ok(cu.cuOccupancyMaxPotentialBlockSize(marker.function, 0, 0, 0))
    each = ok(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(marker.function, threads, 0))
    assert blocks == each * GRANT


@confined(TRANCHE_SIM_DRIVER="13020")
def test_a_default_stream_tells_the_grant():
    marking()
    driver, resource = ctypes.CDLL("libcuda.so.1"), cu.CUdevResource()
    for ask in (driver.cuStreamGetDevResource, driver.cuStreamGetDevResource_ptsz):
        resource.sm.smCount = 0
        assert ask(None, ctypes.c_void_p(resource.getPtr()), int(SM_RESOURCE)) == 0
        assert resource.sm.smCount == GRANT


@confined(TRANCHE_SIM_GPUS="2")
def test_each_card_is_confined():
    for device in (1, 0):
        gpu, marker = marking(device)
        assert gpu.sm_count() == len(marker.launch().take()) == GRANT


@pytest.mark.scenario
@confined()
def test_the_programs_own_green_context_lies_within_the_grant():
    gpu, marker = marking()
    granted = marker.launch().take()
    groups, _ = split(8)
    green, context = green_context(groups[:1])
    ok(cu.cuCtxSetCurrent(context))
    marker.launch()
    gpu.use()
    inner = marker.take()
    assert len(inner) == 8
    assert inner < granted
    ok(cu.cuGreenCtxDestroy(green))
    assert marker.launch().take() == granted


@pytest.mark.scenario
@confined()
def test_launches_and_captures_on_the_default_streams_are_confined():
    _, marker = marking()
    config = marker.shape(cu.CUlaunchConfig())
    for stream in (0, cu.CU_STREAM_LEGACY, cu.CU_STREAM_PER_THREAD):
        config.hStream = cu.CUstream(stream)
        ok(cu.cuLaunchKernelEx(config, marker.function, marker.arguments, 0))
        assert len(marker.take()) == GRANT
        assert int(config.hStream) == int(stream)

    ok(cu.cuStreamBeginCapture(cu.CU_STREAM_PER_THREAD, GLOBAL_CAPTURE))
    marker.launch(cu.CU_STREAM_PER_THREAD)
    assert ok(cu.cuStreamIsCapturing(cu.CU_STREAM_PER_THREAD)).name.endswith("ACTIVE")
    graph = ok(cu.cuStreamEndCapture(cu.CU_STREAM_PER_THREAD))
    assert marker.take() == set()
    ok(cu.cuGraphLaunch(ok(cu.cuGraphInstantiate(graph, 0)), 0))
    assert len(marker.take()) == GRANT


@pytest.mark.scenario
@confined()
def test_a_node_that_names_the_primary_context_is_confined():
    gpu, marker = Gpu(), Marker()
    library = ok(cu.cuLibraryLoadData(mark_ptx(), [], [], 0, [], [], 0))
    parameters = marker.shape(cu.CUDA_KERNEL_NODE_PARAMS())
    parameters.kern = ok(cu.cuLibraryGetKernel(library, b"mark_sms"))
    parameters.ctx = gpu.context
    parameters.kernelParams = marker.arguments
    graph = ok(cu.cuGraphCreate(0))
    node = ok(cu.cuGraphAddKernelNode(graph, None, 0, parameters))
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    ok(cu.cuGraphLaunch(executable, 0))
    assert len(marker.take()) == GRANT

    ok(cu.cuGraphExecKernelNodeSetParams(executable, node, parameters))
    ok(cu.cuGraphLaunch(executable, 0))
    assert len(marker.take()) == GRANT
    ok(cu.cuGraphKernelNodeSetParams(node, parameters))
    ok(cu.cuGraphLaunch(ok(cu.cuGraphInstantiate(graph, 0)), 0))
    assert len(marker.take()) == GRANT


@pytest.mark.gpu
@confined(bare_too=True)
def test_a_conditional_node_runs_its_kernel_and_its_fill():
    """The simulator has no such nodes."""
    gpu, marker = marking()
    graph = ok(cu.cuGraphCreate(0))
    outer = cu.CUgraphNodeParams()
    outer.type = cu.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
    outer.conditional.handle = ok(
        cu.cuGraphConditionalHandleCreate(graph, gpu.context, 1, cu.CU_GRAPH_COND_ASSIGN_DEFAULT)
    )
    outer.conditional.type = cu.CUgraphConditionalNodeType.CU_GRAPH_COND_TYPE_IF
    outer.conditional.size = 1
    outer.conditional.ctx = gpu.context
    ok(cu.cuGraphAddNode(graph, None, None, 0, outer))
    body = outer.conditional.phGraph_out[0]

    kernel = marker.shape(cu.CUDA_KERNEL_NODE_PARAMS())
    kernel.func, kernel.kernelParams = marker.function, marker.arguments
    ok(cu.cuGraphAddKernelNode(body, None, 0, kernel))
    fill, word = cu.CUDA_MEMSET_NODE_PARAMS(), ok(cu.cuMemAlloc(4))
    fill.dst, fill.value, fill.elementSize, fill.width, fill.height = word, 7, 1, 4, 1
    ok(cu.cuGraphAddMemsetNode(body, None, 0, fill, gpu.context))

    ok(cu.cuGraphLaunch(ok(cu.cuGraphInstantiate(graph, 0)), 0))
    assert len(marker.take()) == gpu.sm_count()
    assert gpu.read(word) == bytes([7] * 4)
