"""Drives the simulator through NVIDIA's cuda-bindings. Prints the total memory, the results of
three allocations of 768 MiB, and the percentage of a second that its kernels filled."""

import ctypes
import time

from cuda.bindings import driver as cu

PTX = b".version 7.0\n.target sm_60\n.visible .entry work(.param .u32 n) { ret; }\0"
MILLISECOND = ((500_000,), (ctypes.c_uint32,))
SIZE = 768 << 20


def ok(result):
    assert result[0] == cu.CUresult.CUDA_SUCCESS, result[0]
    return result[-1]


def busy_percent(work, seconds):
    began, kernels = time.monotonic(), 0
    while time.monotonic() < began + seconds:
        for _ in range(10):
            ok(cu.cuLaunchKernel(work, 1, 1, 1, 128, 1, 1, 0, 0, MILLISECOND, 0))
            kernels += 1
        ok(cu.cuStreamSynchronize(0))
    return kernels / 10 / (time.monotonic() - began)


def main():
    ok(cu.cuInit(0))
    ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
    print(ok(cu.cuMemGetInfo()))
    for result, _ in (
        cu.cuMemAllocAsync(SIZE, 0),
        cu.cuMemAllocAsync(SIZE, 0),
        cu.cuMemAlloc(SIZE),
    ):
        print(result.name)
    work = ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(PTX)), b"work"))
    busy_percent(work, 0.4)
    print(busy_percent(work, 1))


if __name__ == "__main__":
    main()
