"""Bad input gets the bare driver's answer, and leaves the accounts as they were."""

import pytest
from memory_support import (
    ALL_ONES,
    BLOCK,
    HEAP_LIMIT,
    OUT,
    STACK_LIMIT,
    Program,
    array_shape,
    physical_properties,
    pool_properties,
)
from tenant_support import MIB, SUCCESS

SIZE = 64 * MIB
UNKNOWN = 0x12345000
HUGE = [2**40, 2**63, ALL_ONES - BLOCK + 1, ALL_ONES - 511, ALL_ONES]
KINDS = ["used", "context", "allocation", "pool_reserved", "pool_in_use", "graph"]


def null_pointers(program):
    yield "cuMemAlloc_v2", 0, SIZE
    yield "cuMemAllocPitch_v2", 0, OUT, 4096, 16384, 4
    yield "cuMemAllocManaged", 0, SIZE, 1
    yield "cuMemAllocAsync", 0, SIZE, program.stream
    yield "cuArrayCreate_v2", 0, array_shape(4096, 4096)
    yield "cuArrayCreate_v2", OUT, 0
    yield "cuArray3DCreate_v2", OUT, 0
    yield "cuMipmappedArrayCreate", OUT, 0, 1
    yield "cuMemCreate", OUT, SIZE, 0, 0
    yield "cuModuleLoadData", OUT, 0
    yield "cuGraphInstantiateWithFlags", OUT, 0, 0
    yield "cuMemFree_v2", 0
    yield "cuMemFreeAsync", 0, program.stream
    yield "cuMemGetInfo_v2", 0, 0


def zero_sizes(program):
    yield "cuMemAlloc_v2", OUT, 0
    yield "cuMemAllocPitch_v2", OUT, OUT, 0, 100, 4
    yield "cuMemAllocPitch_v2", OUT, OUT, 100, 0, 4
    yield "cuMemAllocManaged", OUT, 0, 1
    yield "cuMemAllocAsync", OUT, 0, program.stream
    yield "cuMemCreate", OUT, 0, physical_properties(), 0
    yield "cuArrayCreate_v2", OUT, array_shape(0, 0)


def overflowing_sizes(program):
    for size in HUGE:
        yield "cuMemAlloc_v2", OUT, size
        yield "cuMemAllocAsync", OUT, size, program.stream
        yield "cuMemCreate", OUT, size, physical_properties(), 0
        yield "cuArrayCreate_v2", OUT, array_shape(size, size)
        yield "cuMipmappedArrayCreate", OUT, array_shape(size, 1, 0), 3
        yield "cuCtxSetLimit", STACK_LIMIT, size
    yield "cuMemAllocPitch_v2", OUT, OUT, 2**32, 2**32, 4
    yield "cuMemAllocPitch_v2", OUT, OUT, ALL_ONES, 2, 4


def bad_values(_):
    yield "cuMemAllocPitch_v2", OUT, OUT, 4096, 16384, 3
    yield "cuMemAllocManaged", OUT, SIZE, 0
    yield "cuMemCreate", OUT, SIZE + 1, physical_properties(), 0
    yield "cuMemCreate", OUT, SIZE, physical_properties(), 1
    yield "cuMemCreate", OUT, SIZE, physical_properties(index=99), 0
    yield "cuMemPoolCreate", OUT, pool_properties(index=99)
    yield "cuModuleLoadData", OUT, b"no code"
    yield "cuCtxSetLimit", 99, SIZE
    yield "cuCtxCreate_v2", OUT, 0, 99
    yield "cuCtxCreate_v2", OUT, 0xFFFF, 0
    yield "cuDevicePrimaryCtxRetain", OUT, 99


def wrong_frees(program):
    for address in (UNKNOWN, program.plain + 512, program.pooled + 512, program.mapped):
        yield "cuMemFree_v2", address
    yield "cuMemFreeAsync", UNKNOWN, program.stream
    yield "cuMemFree_v2", program.freed
    yield "cuMemFreeAsync", program.freed, program.stream
    yield "cuMemRelease", program.released
    yield "cuMemUnmap", program.mapped, SIZE // 2
    yield "cuMemPoolDestroy", program.make("cuDeviceGetDefaultMemPool", 0)


def unknown_handles(program):
    """A real driver follows these as pointers, and may crash."""
    yield "cuMemAllocAsync", OUT, SIZE, UNKNOWN
    yield "cuMemAllocFromPoolAsync", OUT, SIZE, UNKNOWN, program.stream
    yield "cuMemFreeAsync", program.plain, UNKNOWN
    yield "cuMemFreeAsync", program.pooled, UNKNOWN
    yield "cuMemMap", program.mapped + SIZE, SIZE, 0, UNKNOWN, 0
    yield "cuMemPoolTrimTo", UNKNOWN, 0
    yield "cuGraphInstantiateWithFlags", OUT, UNKNOWN, 0
    yield "cuGraphLaunch", UNKNOWN, program.stream
    yield "cuLaunchKernel", UNKNOWN, 1, 1, 1, 1, 1, 1, 0, program.stream, 0, 0
    yield "cuCtxSetLimit", HEAP_LIMIT, ALL_ONES
    for name in [
        "cuMemRelease",
        "cuMemPoolDestroy",
        "cuArrayDestroy",
        "cuMipmappedArrayDestroy",
        "cuModuleUnload",
        "cuLibraryUnload",
        "cuGraphExecDestroy",
        "cuStreamDestroy_v2",
        "cuCtxDestroy_v2",
    ]:
        yield name, UNKNOWN


def without_a_context(program):
    yield "cuCtxSetCurrent", 0
    yield "cuMemAlloc_v2", OUT, SIZE
    yield "cuMemAllocAsync", OUT, SIZE, 0
    yield "cuArrayCreate_v2", OUT, array_shape(4096, 4096)
    yield "cuCtxSetLimit", STACK_LIMIT, 4096
    yield "cuMemGetInfo_v2", OUT, OUT
    yield "cuCtxSetCurrent", program.context


def prepare(program):
    program.open()
    program.plain = program.allocate(SIZE)
    program.pooled = program.allocate_async(SIZE)
    program.released = program.create_physical(SIZE)
    program.mapped = program.map(program.released, SIZE)
    program.must("cuMemRelease", program.released)
    program.freed = program.allocate(2 * MIB)
    return program


def accounts(program):
    status = program.status()
    return [status[f"memory_{kind}_bytes"] for kind in KINDS]


ON_ANY_DRIVER = [
    pytest.param(calls, marks=pytest.mark.scenario)
    for calls in (null_pointers, zero_sizes, overflowing_sizes, bad_values, wrong_frees)
]


@pytest.mark.parametrize("full", [False, True], ids=["roomy", "full"])
@pytest.mark.parametrize("calls", [*ON_ANY_DRIVER, unknown_handles, without_a_context])
def test_the_answers_are_the_bare_drivers(machine, calls, full):
    bare, tenant = prepare(Program(machine, quota=None)), prepare(Program(machine))
    if full:
        tenant.fill()
    for program in (bare, tenant):
        program.must("cuMemFree_v2", program.freed)
    before = accounts(tenant)

    differences = []
    failures = 0
    for bare_call, call in zip(calls(bare), calls(tenant), strict=True):
        expected, result = bare.result(*bare_call), tenant.result(*call)
        failures += expected != SUCCESS
        if result != expected:
            differences.append((call, expected, result))
    assert differences == []
    assert failures >= 4
    assert accounts(tenant) == before

    for address in (tenant.plain, tenant.pooled):
        tenant.must("cuMemFree_v2", address)
    tenant.must("cuMemUnmap", tenant.mapped, SIZE)
    tenant.synchronize()
    assert tenant.charged() == before[0] - 3 * SIZE
