"""Memory, and the lifetimes of the driver's objects."""

import ctypes
import os
import time

from cuda.bindings import driver as cu
from sim_support import GIB, MIB, PTX, Gpu, error, in_child, misuses, neighbour, ok, stay


@in_child()
def test_fills_and_copies_move_data():
    gpu = Gpu()
    a, b = int(ok(cu.cuMemAlloc(40 * GIB))) + 39 * GIB, int(ok(cu.cuMemAlloc(16)))
    ok(cu.cuMemsetD16(a, 0x6261, 8))
    ok(cu.cuMemsetD2D8(a + 1, 8, ord("-"), 2, 2))
    ok(cu.cuMemcpyDtoD(b, a, 16))
    assert gpu.read(b, 16) == b"a--bababa--babab"

    array = cu.CUDA_ARRAY_DESCRIPTOR()
    array.Width, array.Height, array.NumChannels = 3, 2, 1
    array.Format = cu.CUarray_format.CU_AD_FORMAT_UNSIGNED_INT8
    copy = cu.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcDevice, copy.srcPitch = cu.CUmemorytype(2), b, 8
    copy.dstMemoryType, copy.dstArray = cu.CUmemorytype(3), ok(cu.cuArrayCreate(array))
    copy.srcXInBytes, copy.WidthInBytes, copy.Height = 2, 3, 2
    ok(cu.cuMemcpy2D(copy))
    ok(cu.cuMemcpyAtoD(a, copy.dstArray, 0, 6))
    assert gpu.read(a, 6) == b"-ba-ba"


@in_child()
def test_queued_work_keeps_what_it_reads():
    gpu = Gpu()
    stream, source, kept = gpu.stream(), bytearray(b"old!"), ok(cu.cuMemAlloc(4))
    with gpu.held(stream):
        scratch = ok(cu.cuMemAllocAsync(4, stream))
        ok(cu.cuMemcpyHtoDAsync(scratch, source, 4, stream))
        ok(cu.cuMemcpyDtoDAsync(kept, scratch, 4, stream))
        ok(cu.cuMemFreeAsync(scratch, stream))
        source[:] = b"new!"
    ok(cu.cuStreamSynchronize(stream))
    assert gpu.read(kept) == b"old!"


def hold_and_fork(size):
    Gpu()
    ok(cu.cuMemAlloc(size))
    if os.fork() == 0:
        stay()  # Outlives its parent, until the test closes the pipe.
    else:
        time.sleep(600)


@in_child()
def test_processes_share_the_card_and_the_dead_hold_nothing():
    gpu = Gpu()
    before = gpu.free_bytes()
    with neighbour(hold_and_fork, 50 * GIB) as process:
        assert before - gpu.free_bytes() > 50 * GIB + 500 * MIB
        assert error(cu.cuMemAlloc(50 * GIB)) == "OUT_OF_MEMORY"
        process.kill()
        process.wait()
        assert gpu.free_bytes() == before
        ok(cu.cuMemAlloc(50 * GIB))


@in_child()
def test_a_pool_keeps_its_threshold_until_the_card_runs_out():
    gpu = Gpu()
    before, pool = gpu.free_bytes(), ok(cu.cuDeviceGetDefaultMemPool(0))
    threshold = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    ok(cu.cuMemPoolSetAttribute(pool, threshold, cu.cuuint64_t(50 * GIB)))
    ok(cu.cuMemFreeAsync(ok(cu.cuMemAllocAsync(60 * GIB, 0)), 0))
    assert before - gpu.free_bytes() == 60 * GIB
    ok(cu.cuStreamSynchronize(0))
    assert before - gpu.free_bytes() == 50 * GIB
    ok(cu.cuMemAlloc(70 * GIB))
    assert before - gpu.free_bytes() == 70 * GIB


@in_child()
def test_a_contexts_objects_die_with_it_and_their_use_is_counted():
    gpu = Gpu()
    before = gpu.free_bytes()
    context = ok(cu.cuCtxCreate(None, 0, 0))
    stream = gpu.stream()
    event = gpu.stamp(stream)
    ok(cu.cuMemAlloc(GIB))
    ok(cu.cuMemAllocAsync(64 * MIB, stream))
    ok(cu.cuCtxDestroy(context))
    assert before - gpu.free_bytes() == 64 * MIB
    assert misuses() == 0
    assert error(cu.cuEventQuery(event)) == "INVALID_HANDLE"
    assert error(cu.cuStreamSynchronize(stream)) == "INVALID_HANDLE"
    assert error(cu.cuCtxPushCurrent(context)) == "INVALID_CONTEXT"
    assert misuses() == 3


@in_child()
def test_a_library_kernel_outlives_contexts_and_a_function_does_not():
    gpu = Gpu()
    library = ok(cu.cuLibraryLoadData(PTX, [], [], 0, [], [], 0))
    kernel = ok(cu.cuLibraryGetKernel(library, b"empty"))
    function = ok(cu.cuModuleGetFunction(gpu.module, b"empty"))
    assert error(cu.cuLibraryGetKernel(library, b"commented_out")) == "NOT_FOUND"
    ok(cu.cuDevicePrimaryCtxReset(0))
    Gpu()
    shape = (1, 1, 1, 1, 1, 1, 0, 0, 0, 0)
    assert error(cu.cuLaunchKernel(cu.CUfunction(int(kernel)), *shape)) == "SUCCESS"
    assert error(cu.cuLaunchKernel(function, *shape)) == "INVALID_HANDLE"


@in_child()
def test_a_bad_address_in_a_kernel_spoils_the_context():
    gpu = Gpu()
    gpu.launch("add_one", 0, 8)
    assert error(cu.cuCtxSynchronize()) == "ILLEGAL_ADDRESS"
    assert error(cu.cuMemAlloc(1)) == "ILLEGAL_ADDRESS"


@in_child()
def test_stream_zero_of_a_twin_is_the_per_thread_stream():
    gpu = Gpu()
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuStreamBeginCapture_v2_ptsz(None, 0) == 0
    gpu.launch("empty", cu.CU_STREAM_PER_THREAD)
    assert error(cu.cuStreamIsCapturing(0)) == "STREAM_CAPTURE_IMPLICIT"
    assert ok(cu.cuGraphGetNodes(ok(cu.cuStreamEndCapture(cu.CU_STREAM_PER_THREAD))))[1] == 1
