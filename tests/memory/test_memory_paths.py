"""Each way to allocate is charged what it takes, and refused before it is taken."""

import struct

import pytest
from memory_support import (
    BLOCK,
    CHUNK,
    ON_HOST_NODE,
    OUT,
    QUOTA,
    UNUSABLE_BYTES,
    Program,
    RefusedError,
    array_shape,
    pool_properties,
    word,
)
from tenant_support import GIB, MIB


# Each takes about 64 MiB, in a size that the driver rounds up, and returns the call that undoes it.
def plain(program):
    return "cuMemFree_v2", program.allocate(62 * MIB + 1)


def narrow_rows(program):
    return "cuMemFree_v2", program.make("cuMemAllocPitch_v2", OUT, 4, 130000, 4)


def default_pool(program):
    return "cuMemFreeAsync", program.allocate_async(50 * MIB + 1), program.stream


def explicit_pool(program):
    pool = program.make("cuMemPoolCreate", pool_properties())
    address = program.make("cuMemAllocFromPoolAsync", 33 * MIB, pool, program.stream)
    return "cuMemFreeAsync", address, program.stream


def released_while_mapped(program):
    handle = program.create_physical(64 * MIB)
    address = program.map(handle, 64 * MIB)
    program.must("cuMemRelease", handle)
    return "cuMemUnmap", address, 64 * MIB


def array(program):
    return "cuArrayDestroy", program.make("cuArrayCreate_v2", array_shape(4097, 4097))


def thin_array(program):
    """Its padding is 16 times its elements."""
    return "cuArrayDestroy", program.make("cuArray3DCreate_v2", array_shape(1, 1024, 1024))


def mipmap(program):
    handle = program.make("cuMipmappedArrayCreate", array_shape(4096, 3000, 0), 13)
    return "cuMipmappedArrayDestroy", handle


def captured(program):
    made = []
    graph = program.capture(lambda: made.append(program.allocate_async(50 * MIB)))
    program.launch_graph(program.instantiate(graph))
    return "cuMemFreeAsync", made[0], program.stream


def graph_node(program):
    graph = program.make("cuGraphCreate", 0)
    parameters = pool_properties() + struct.pack("4Q", 0, 0, 50 * MIB, 0)
    _, filled = program.must("cuGraphAddMemAllocNode", OUT, graph, 0, 0, parameters)
    program.launch_graph(program.instantiate(graph))
    return "cuMemFreeAsync", word(filled[-8:]), program.stream


KINDS = {
    plain: "memory_allocation_bytes",
    narrow_rows: "memory_allocation_bytes",
    default_pool: "memory_pool_reserved_bytes",
    explicit_pool: "memory_pool_reserved_bytes",
    released_while_mapped: "memory_allocation_bytes",
    array: "memory_allocation_bytes",
    thin_array: "memory_allocation_bytes",
    mipmap: "memory_allocation_bytes",
    captured: "memory_graph_bytes",
    graph_node: "memory_graph_bytes",
}


def take_until_refused(program, path):
    undoings = []
    with pytest.raises(RefusedError):
        while len(undoings) < QUOTA // CHUNK:
            undoings.append(path(program))
    return undoings


def assert_full(program):
    program.assert_never_over()
    assert program.held() >= QUOTA - UNUSABLE_BYTES


@pytest.mark.scenario
@pytest.mark.parametrize("path", KINDS)
def test_a_path_fills_the_quota_and_no_more_and_is_refunded(machine, path):
    program = Program(machine).open()
    before = program.held()
    undoings = take_until_refused(program, path)
    assert_full(program)
    program.assert_exact()
    assert program.status()[KINDS[path]] == pytest.approx(program.held() - before, abs=8 * MIB)

    for undoing in undoings:
        program.must(*undoing)
    program.synchronize()
    program.must("cuDeviceGraphMemTrim", 0)
    assert program.status()[KINDS[path]] == 0
    program.assert_exact()
    path(program)


@pytest.mark.parametrize("nvml", ["foreign", "empty", "unsupported"])
@pytest.mark.parametrize("path", KINDS)
def test_a_path_is_held_whatever_nvml_shows(machine, path, nvml):
    program = Program(machine, env={"TRANCHE_SIM_NVML_PIDS": nvml}).open()
    take_until_refused(program, path)
    assert_full(program)


@pytest.mark.scenario
@pytest.mark.parametrize("size", [1, 70000, MIB, MIB + 1, BLOCK + 1])
def test_allocations_are_charged_the_blocks_that_they_lie_in(machine, size):
    program = Program(machine).open()
    before, charged_before = program.held(), program.charged()
    addresses = [program.allocate(size) for _ in range(40)]
    assert program.charged() - charged_before == program.held() - before > 0
    for address in addresses[::2]:
        program.must("cuMemFree_v2", address)
    assert program.charged() - charged_before == program.held() - before > 0


@pytest.mark.scenario
def test_small_arrays_share_blocks(machine):
    program = Program(machine).open()
    arrays = [program.make("cuArrayCreate_v2", array_shape(200, 200)) for _ in range(200)]
    program.assert_exact()
    for handle in arrays:
        program.must("cuArrayDestroy", handle)
    program.assert_exact()


@pytest.mark.scenario
def test_managed_memory_is_charged_in_full_before_it_is_touched(machine):
    program = Program(machine).open()
    program.fill(leaving=100 * MIB)
    before = program.charged()
    address = program.make("cuMemAllocManaged", 64 * MIB, 1)
    assert program.charged() == before + 64 * MIB
    with pytest.raises(RefusedError):
        program.make("cuMemAllocManaged", 64 * MIB, 1)
    program.must("cuMemFree_v2", address)
    assert program.charged() == before


@pytest.mark.scenario
@pytest.mark.parametrize("order", ["hmr", "hrm", "mhr", "mrh", "rhm", "rmh"])
def test_physical_memory_is_charged_until_its_last_reference_goes(machine, order):
    program = Program(machine).open()
    size = 64 * MIB
    handle = program.create_physical(size)
    mapping = program.map(handle, size)
    retained = program.make("cuMemRetainAllocationHandle", mapping)
    undoings = {
        "h": ("cuMemRelease", handle),
        "m": ("cuMemUnmap", mapping, size),
        "r": ("cuMemRelease", retained),
    }
    for letter in order:
        assert program.status()["memory_allocation_bytes"] == size
        program.must(*undoings[letter])
        program.assert_exact()
    assert program.status()["memory_allocation_bytes"] == 0


def pinned(program, size):
    program.make("cuMemAllocHost_v2", size)


def physical_on_host(program, size):
    program.create_physical(size, place=ON_HOST_NODE)


def pool_on_host(program, size):
    pool = program.make("cuMemPoolCreate", pool_properties(ON_HOST_NODE))
    program.make("cuMemAllocFromPoolAsync", size, pool, program.stream)


def addresses_alone(program, size):
    program.make("cuMemAddressReserve", 100 * GIB + size, 0, 0, 0)


def deferred_array(program, size):
    program.make("cuArray3DCreate_v2", array_shape(4096, size // 4096 // 4, 0, flags=0x80))


@pytest.mark.scenario
@pytest.mark.parametrize(
    "path", [pinned, physical_on_host, pool_on_host, addresses_alone, deferred_array]
)
def test_what_takes_none_of_the_card_is_neither_charged_nor_refused(machine, path):
    program = Program(machine).open()
    program.fill(leaving=16 * MIB)
    path(program, 128 * MIB)
    program.assert_exact()


def test_the_default_pool_of_the_host_is_not_charged(machine):
    program = Program(machine).open()
    program.fill()
    pool = program.make("cuMemGetDefaultMemPool", struct.pack("2I", ON_HOST_NODE, 0), 1)
    program.make("cuMemAllocFromPoolAsync", 128 * MIB, pool, program.stream)
    program.assert_exact()
