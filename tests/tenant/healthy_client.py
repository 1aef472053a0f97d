"""Makes only calls that succeed, and prints the driver's log of the calls that failed."""

import ctypes

from bindings_client import MILLISECOND, PTX, busy_percent, ok
from cuda.bindings import driver as cu

LOG_BYTES = 1 << 16


def main():
    ok(cu.cuInit(0))
    ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
    stream = ok(cu.cuStreamCreate(1))
    work = ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(PTX)), b"work"))
    ok(cu.cuMemFree(ok(cu.cuMemAlloc(1 << 20))))
    ok(cu.cuMemFreeAsync(ok(cu.cuMemAllocAsync(1 << 20, stream)), stream))
    ok(cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    for _ in range(40):
        ok(cu.cuLaunchKernel(work, 1, 1, 1, 128, 1, 1, 0, stream, MILLISECOND, 0))
    graph = ok(cu.cuGraphInstantiate(ok(cu.cuStreamEndCapture(stream)), 0))
    busy_percent(work, 0.2)
    ok(cu.cuGraphLaunch(graph, stream))
    ok(cu.cuStreamSynchronize(stream))
    ok(cu.cuStreamDestroy(stream))
    ok(cu.cuMemGetInfo())

    text, size = ctypes.create_string_buffer(LOG_BYTES), ctypes.c_size_t(LOG_BYTES)
    assert ctypes.CDLL("libcuda.so.1").cuLogsDumpToMemory(None, text, ctypes.byref(size), 0) == 0
    print(text.value.decode(), end="")


if __name__ == "__main__":
    main()
