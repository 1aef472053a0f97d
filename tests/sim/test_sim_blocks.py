"""Plain and managed memory, arrays, and the figures that tests read."""

import ctypes
import itertools
import random

import pytest
from cuda.bindings import driver as cu
from sim_memory import Meter, extension, figures_mib, own_mib, physical_properties
from sim_support import GIB, MIB, Gpu, error, in_child, neighbour, ok, stay

BLOCK = 2 * MIB
SPARSE, DEFERRED = 0x40, 0x80
FLOAT = 0x20

# fmt: off
# The size, and the change at its allocation and at its free.
PLAIN = [
    (1, 2, 0), (512, 0, 0), (4096, 0, 0), (70000, 0, 0), (MIB // 2, 0, 0), (MIB, 0, 0), (MIB, 2, 0),
    (MIB + 1, 2, 0), (MIB // 2, 0, 0), (300000, 0, 0), (3 * MIB // 2, 2, 0), (MIB // 4, 0, -2),
    (2 * MIB + 1, 4, -4), (MIB // 2, 0, -2), (MIB, 0, -2), (3 * MIB, 4, -4), (5 * MIB + 7, 6, -6),
    (1, 0, -2), (64 * MIB, 64, -64),
]
# Width, height, depth, format, channels, flags, levels; the bytes required; the change.
ARRAYS = [
    ((16, 16, 0, 1, 1, 0, 0), 65536, 2), ((16, 16, 0, 1, 1, 0, 0), 65536, 0),
    ((100, 100, 0, FLOAT, 4, 0, 0), 262144, 2), ((512, 512, 0, FLOAT, 1, 0, 0), 1048576, 2),
    ((513, 513, 0, FLOAT, 1, 0, 0), 1376256, 2), ((4097, 4097, 0, FLOAT, 1, 0, 0), 69533696, 68),
    ((1, 65536, 0, 1, 1, 0, 0), 4194304, 4), ((131072, 1, 0, FLOAT, 4, 0, 0), 16777216, 16),
    ((131072, 0, 0, FLOAT, 4, 0, 0), 16777216, 16), ((1, 1, 16384, 1, 1, 0, 0), 8388608, 8),
    ((1, 2048, 2048, 1, 1, 0, 0), 268435456, 256), ((257, 257, 257, FLOAT, 1, 0, 0), 78184448, 76),
    ((100, 100, 2000, 1, 1, 1, 0), 32768000, 32), ((1024, 1024, 6, FLOAT, 1, 4, 0), 25165824, 24),
    ((4096, 4096, 0, FLOAT, 1, 0, 13), 89522176, 86),
    ((4097, 4097, 0, FLOAT, 1, 0, 99), 91881472, 88),
    ((256, 256, 256, FLOAT, 1, 0, 9), 76742656, 74), ((4096, 4096, 0, 0x91, 4, 0, 0), 8388608, 8),
    ((4096, 4096, 0, FLOAT, 1, DEFERRED, 0), 67108864, 0),
]
# fmt: on


@pytest.mark.scenario
@in_child()
def test_small_allocations_go_to_the_tightest_hole():
    gpu, addresses, rises = Meter(), [], []
    for size, _, _ in PLAIN:
        addresses.append(ok(cu.cuMemAlloc(size)))
        rises.append(gpu.change())
    falls = [gpu.after(cu.cuMemFree(address)) for address in addresses]
    assert (rises, falls) == ([row[1] for row in PLAIN], [row[2] for row in PLAIN])


@pytest.mark.scenario
@in_child()
def test_many_small_allocations():
    gpu = Meter()
    addresses = [ok(cu.cuMemAlloc(512)) for _ in range(100000)]
    assert gpu.change() == 50
    for address in addresses:
        ok(cu.cuMemFree(address))
    assert gpu.change() == -50


@in_child()
def test_the_memory_held_is_the_blocks_that_live_addresses_touch():
    Gpu()
    held, chance, live = extension("simHeldBytes"), random.Random(1), {}
    before = held(0)
    for _ in range(3000):
        if live and chance.random() < 0.45:
            address = chance.choice(list(live))
            ok(cu.cuMemFree(address))
            del live[address]
        else:
            size = chance.randint(1, 1 << chance.randint(9, 22))
            live[int(ok(cu.cuMemAlloc(size)))] = size
        spans = sorted((at, at + size) for at, size in live.items())
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(spans))
        blocks = {n for at, end in spans for n in range(at // BLOCK, (end - 1) // BLOCK + 1)}
        assert held(0) - before == len(blocks) * BLOCK


@pytest.mark.scenario
@in_child()
def test_plain_memory_freed_in_a_stream_goes_at_the_sync():
    gpu = Meter()
    address = ok(cu.cuMemAlloc(64 * MIB))
    with gpu.busy(gpu.first):
        assert gpu.after(cu.cuMemFreeAsync(address, gpu.first)) == 64
        assert gpu.after(cu.cuStreamSynchronize(gpu.second)) == 0
    assert gpu.change() == -64


@pytest.mark.scenario
@in_child()
def test_managed_memory_is_packed_and_in_no_figure():
    gpu = Meter()
    sizes = (1, 4096, MIB, MIB + 1, 64 * MIB)
    addresses = [int(ok(cu.cuMemAllocManaged(size, 1))) for size in sizes]
    assert [at % BLOCK for at in addresses] == [0, 0x200, 0x1200, 0, 0]
    assert len({at // BLOCK for at in addresses}) == 3
    ok(cu.cuMemsetD8(addresses[1], 7, 4096))
    assert gpu.after(cu.cuCtxSynchronize()) == 0
    assert ctypes.string_at(addresses[1], 2) == b"\7\7"


def try_array(width, height, depth, kind, channels, flags, levels):
    shape = cu.CUDA_ARRAY3D_DESCRIPTOR()
    shape.Width, shape.Height, shape.Depth = width, height, depth
    shape.Format, shape.NumChannels, shape.Flags = cu.CUarray_format(kind), channels, flags
    return cu.cuMipmappedArrayCreate(shape, levels) if levels else cu.cuArray3DCreate(shape)


@pytest.mark.scenario
@in_child()
def test_arrays_are_padded():
    gpu, seen, made = Meter(), [], []
    for shape, _, _ in ARRAYS:
        *sides, flags, levels = shape
        ask = (
            cu.cuMipmappedArrayGetMemoryRequirements if levels else cu.cuArrayGetMemoryRequirements
        )
        destroy = cu.cuMipmappedArrayDestroy if levels else cu.cuArrayDestroy
        probe = ok(try_array(*sides, flags | DEFERRED, levels))
        required = ok(ask(probe, 0)).size
        ok(destroy(probe))
        made.append((destroy, ok(try_array(*shape))))
        seen.append((shape, required, gpu.change()))
    assert seen == ARRAYS
    assert sum(gpu.after(destroy(array)) for destroy, array in made) == -sum(r[2] for r in ARRAYS)
    assert gpu.after(try_array(4096, 4096, 0, FLOAT, 1, SPARSE, 0)) == 0
    assert error(try_array(4096, 4096, 0, FLOAT, 1, SPARSE | DEFERRED, 0)) == "INVALID_VALUE"


@pytest.mark.scenario
@pytest.mark.parametrize(("side", "mib"), [(16, 2), (300, 500), (500, 1000)])
@in_child()
def test_small_arrays_share_blocks_only_with_their_like(side, mib):
    gpu = Meter()
    arrays = [ok(try_array(side, side, 0, FLOAT, 1, 0, 0)) for _ in range(1000)]
    assert gpu.change() == mib
    assert gpu.after(cu.cuMemAlloc(512)) == 2
    for half, change in ((arrays[::2], 0), (arrays[1::2], -mib)):
        for array in half:
            ok(cu.cuArrayDestroy(array))
        assert gpu.change() == change


@in_child()
def test_a_deferred_array_keeps_the_memory_that_it_is_mapped_to():
    gpu, properties, request = Meter(), physical_properties(), cu.CUarrayMapInfo()
    properties.allocFlags.usage = cu.CU_MEM_CREATE_USAGE_TILE_POOL
    small, large = (ok(cu.cuMemCreate(mib * MIB, properties, 0)) for mib in (2, 64))
    request.resource.array = ok(try_array(4096, 4096, 0, FLOAT, 1, DEFERRED, 0))
    request.memOperationType, request.deviceBitMask = cu.CUmemOperationType(1), 1
    request.memHandle.memHandle = small
    assert error(cu.cuMemMapArrayAsync([request], 1, gpu.first)) == "INVALID_VALUE"
    request.memHandle.memHandle = large
    ok(cu.cuMemMapArrayAsync([request], 1, gpu.first))
    assert gpu.after(cu.cuMemRelease(large)) == 66
    request.memOperationType = cu.CUmemOperationType(2)
    assert gpu.after(cu.cuMemMapArrayAsync([request], 1, gpu.first)) == -64


def overshoot_briefly():
    Gpu()
    ok(cu.cuMemFree(ok(cu.cuMemAlloc(GIB))))
    stay()


@in_child()
def test_held_and_peak_bytes_need_no_context():
    held, peak = extension("simHeldBytes"), extension("simPeakBytes")
    ok(cu.cuInit(0))
    ok(cu.cuMemCreate(64 * MIB, physical_properties(), 0))
    assert (held(0), peak(0), figures_mib()) == (64 * MIB, 64 * MIB, {})
    with neighbour(overshoot_briefly):
        assert (held(0), peak(0)) == (64 * MIB, (64 + 518) * MIB + GIB)
    Gpu()
    assert held(0) == own_mib() * MIB == (64 + 518) * MIB
    assert held(1) == peak(-1) == 2**64 - 1
