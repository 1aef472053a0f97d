"""Stream-ordered allocation."""

import ctypes
import itertools
import random
import time

import pytest
from cuda.bindings import driver as cu
from sim_memory import HOST_NUMA, MANAGED, PINNED, Meter, location, pool_properties
from sim_support import MIB, error, in_child, ok

THRESHOLD, RESERVED, USED = (cu.CUmemPool_attribute(n) for n in (4, 5, 7))
CHUNK = 32 * MIB


class Pool(Meter):
    def __init__(self, keeps=False):
        super().__init__()
        self.pool = ok(cu.cuDeviceGetDefaultMemPool(0))
        if keeps:
            ok(cu.cuMemPoolSetAttribute(self.pool, THRESHOLD, cu.cuuint64_t(2**64 - 1)))

    def take(self, mib, stream=None):
        return int(ok(cu.cuMemAllocFromPoolAsync(int(mib * MIB), self.pool, stream or self.first)))

    def free(self, *addresses):
        for address in addresses:
            ok(cu.cuMemFreeAsync(address, self.first))

    def trim(self):
        return self.after(cu.cuMemPoolTrimTo(self.pool, 0))

    def mib(self, attribute):
        return int(ok(cu.cuMemPoolGetAttribute(self.pool, attribute))) / MIB


@pytest.mark.scenario
@in_child()
def test_a_pool_packs_allocations_and_grows_by_chunks():
    gpu, addresses, changes = Pool(), [], []
    for mib in (1 / MIB, 1, 20, 20, 33, 100, 64, 1 / MIB, 32):
        addresses.append(gpu.take(mib))
        changes.append(gpu.change())
    assert changes == [32, 0, 0, 32, 32, 96, 64, 0, 32]
    assert addresses[0] % CHUNK == 0
    assert [at - addresses[0] for at in addresses[:4]] == [0, 0x200, 0x100200, 0x1500200]


@pytest.mark.scenario
@pytest.mark.parametrize("sync", ["stream", "event", "context"])
@in_child()
def test_only_a_sync_that_covers_a_free_lets_its_memory_go(sync):
    gpu, event = Pool(), ok(cu.cuEventCreate(2))
    gpu.free(gpu.take(100))
    ok(cu.cuEventRecord(event, gpu.first))
    time.sleep(0.02)
    ok(cu.cuStreamQuery(gpu.first))
    ok(cu.cuEventQuery(event))
    ok(cu.cuStreamSynchronize(gpu.second))
    assert (gpu.trim(), gpu.mib(USED)) == (128, 0)
    call, *arguments = {
        "stream": (cu.cuStreamSynchronize, gpu.first),
        "event": (cu.cuEventSynchronize, event),
        "context": (cu.cuCtxSynchronize,),
    }[sync]
    assert gpu.after(call(*arguments)) == -128


@in_child()
def test_a_sync_covers_what_its_stream_waited_for_and_nothing_later():
    gpu, event = Pool(), ok(cu.cuEventCreate(2))
    early, late, legacy = gpu.take(64), gpu.take(32), gpu.take(96)
    gpu.free(early)
    ok(cu.cuEventRecord(event, gpu.first))
    gpu.free(late)
    assert gpu.after(cu.cuStreamWaitEvent(gpu.second, event, 0)) == 192
    assert gpu.after(cu.cuStreamSynchronize(gpu.second)) == -64
    ok(cu.cuMemFreeAsync(legacy, gpu.stream(blocking=True)))
    assert gpu.after(cu.cuStreamSynchronize(0)) == -96
    ok(cu.cuStreamDestroy(gpu.first))
    assert gpu.after(cu.cuCtxSynchronize()) == -32


@pytest.mark.scenario
@in_child()
def test_a_plain_free_of_pool_memory_counts_at_once_but_not_as_unused():
    gpu = Pool()
    address = gpu.take(100)
    with gpu.busy(gpu.first):
        assert gpu.after(cu.cuMemFree(address)) == 0
    assert (gpu.mib(RESERVED), gpu.mib(USED)) == (0, 100)


@pytest.mark.scenario
@pytest.mark.parametrize(
    ("taker", "mib", "held"),
    [
        ("same", 512, 512),
        ("same", 700, 1216),
        ("other", 512, 1024),
        ("waiting", 512, 512),
        ("waiting", 700, 1216),
    ],
)
@in_child()
def test_who_may_reuse_a_pending_free(taker, mib, held):
    gpu = Pool(keeps=True)
    address = gpu.take(512)
    with gpu.busy(gpu.first):
        gpu.free(address)
        if taker == "waiting":
            ok(cu.cuStreamWaitEvent(gpu.second, gpu.stamp(gpu.first), 0))
        gpu.take(mib, gpu.first if taker == "same" else gpu.second)
        assert gpu.change() == held


@pytest.mark.scenario
@in_child()
def test_anyone_reuses_a_complete_free():
    gpu = Pool(keeps=True)
    gpu.free(gpu.take(512))
    time.sleep(0.02)
    gpu.take(512, gpu.second)
    assert gpu.change() == 512


@pytest.mark.scenario
@pytest.mark.parametrize(
    ("state", "held"), [("observed", 1024), ("complete", 1024), ("pending", 1536)]
)
@in_child()
def test_free_chunks_move_before_the_pool_grows(state, held):
    gpu = Pool(keeps=True)
    addresses = [gpu.take(64) for _ in range(16)]
    if state == "pending":
        gpu.occupy(gpu.first)
    gpu.free(*addresses[::2])
    if state == "observed":
        ok(cu.cuStreamSynchronize(gpu.first))
    time.sleep(0.02)
    assert (gpu.take(512) - addresses[0], gpu.change()) == (1024 * MIB, held)
    gpu.finish()


@pytest.mark.scenario
@pytest.mark.parametrize(("mib", "trimmed"), [(1, 0), (16, 0), (48, -256)])
@in_child()
def test_a_trim_gives_back_only_whole_chunks(mib, trimmed):
    gpu = Pool(keeps=True)
    addresses = [gpu.take(mib) for _ in range(768 // mib)]
    gpu.free(*addresses[::2])
    assert gpu.after(cu.cuStreamSynchronize(gpu.first)) == 768
    assert gpu.trim() == trimmed
    gpu.take(256)
    assert gpu.change() == 256


@in_child()
def test_after_a_sync_a_pool_holds_the_chunks_that_live_addresses_touch():
    gpu, chance, live = Pool(), random.Random(2), {}
    for _ in range(60):
        with gpu.busy(gpu.first):
            for _ in range(50):
                stream = chance.choice([gpu.first, gpu.second])
                if live and chance.random() < 0.48:
                    address = chance.choice(list(live))
                    ok(cu.cuMemFreeAsync(address, stream))
                    del live[address]
                else:
                    size = chance.randint(1, 1 << chance.randint(18, 27))
                    live[gpu.take(size / MIB, stream)] = size
        spans = sorted((at, at + size) for at, size in live.items())
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(spans))
        chunks = {n for at, end in spans for n in range(at // CHUNK, (end - 1) // CHUNK + 1)}
        assert gpu.mib(RESERVED) == 32 * len(chunks)
    assert gpu.change() == gpu.mib(RESERVED)


@pytest.mark.scenario
@in_child()
def test_a_destroyed_pool_goes_chunk_by_chunk():
    gpu = Pool()
    gpu.pool = ok(cu.cuMemPoolCreate(pool_properties()))
    first, second, third = gpu.take(100), gpu.take(200), gpu.take(200)
    assert gpu.change() == 512
    gpu.free(second)
    assert gpu.after(cu.cuMemPoolDestroy(gpu.pool)) == -160
    gpu.free(third)
    assert gpu.after(cu.cuCtxSynchronize()) == -224
    with gpu.busy(gpu.first):
        gpu.free(first)
        assert gpu.change() == 0
    assert gpu.change() == -128


@pytest.mark.scenario
@in_child()
def test_a_pool_outlives_a_reset():
    gpu = Pool(keeps=True)
    kept = gpu.take(100)
    gpu.free(gpu.take(300))
    ok(cu.cuDevicePrimaryCtxReset(0))
    assert gpu.mib(RESERVED) == 416
    ok(cu.cuDevicePrimaryCtxRetain(0))
    assert int(ok(cu.cuDeviceGetDefaultMemPool(0))) == int(gpu.pool)
    ok(cu.cuMemFree(kept))


@pytest.mark.scenario
@pytest.mark.parametrize("call", ["ask", "trim"])
@pytest.mark.parametrize("relaxed", [False, True])
@in_child()
def test_asking_or_trimming_a_pool_is_unsafe_in_a_capture(call, relaxed):
    gpu = Pool()
    ok(cu.cuStreamBeginCapture(gpu.first, cu.CUstreamCaptureMode(0)))
    ok(cu.cuThreadExchangeStreamCaptureMode(cu.CUstreamCaptureMode(2 if relaxed else 0)))
    ok(cu.cuDeviceGraphMemTrim(0))
    ok(cu.cuCtxGetLimit(cu.CUlimit(0)))
    if call == "ask":
        result = cu.cuMemPoolGetAttribute(gpu.pool, RESERVED)
    else:
        result = cu.cuMemPoolTrimTo(gpu.pool, 0)
    codes = (int(result[0]), int(cu.cuStreamEndCapture(gpu.first)[0]))
    assert codes == ((0, 0) if relaxed else (900, 901))


@pytest.mark.parametrize("kind", ["host", "managed"])
@in_child()
def test_host_and_managed_pools_are_in_no_figure(kind):
    gpu = Pool()
    where, memory = (HOST_NUMA, PINNED) if kind == "host" else (1, MANAGED)
    key = (location(where), cu.CUmemAllocationType(memory))
    default = ok(cu.cuMemGetDefaultMemPool(*key))
    assert error(cu.cuMemSetMemPool(*key, gpu.pool)) == "INVALID_VALUE"
    ok(cu.cuMemSetMemPool(*key, ok(cu.cuMemPoolCreate(pool_properties(where, memory)))))
    gpu.pool = ok(cu.cuMemGetMemPool(*key))
    assert int(gpu.pool) != int(default)
    address = gpu.take(40)
    ok(cu.cuMemsetD8Async(address, 7, 2, gpu.first))
    assert gpu.after(cu.cuCtxSynchronize()) == 0
    assert (gpu.mib(RESERVED), ctypes.string_at(address, 2)) == (64, b"\7\7")
    ok(cu.cuMemPoolDestroy(gpu.pool))
    assert int(ok(cu.cuMemGetMemPool(*key))) == int(default)
