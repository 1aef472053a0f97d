"""A CUDA program in plain Python, which prints one line of JSON. Its first argument is the PTX.

workers METHOD BYTES      two workers of multiprocessing allocate, and then work side by side
lookups VERSION... BYTES  allocates and works through cuGetProcAddress
"""

import ctypes
import json
import multiprocessing
import os
import sys
import time
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p

ITERATIONS = 1_000_000
WORK_S = 0.24
PER_THREAD = 2
PATIENCE_S = 60
FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int)


def check(result):
    assert result == 0, result


class Driver:
    def __init__(self, ptx):
        self.cuda = cuda = ctypes.CDLL("libcuda.so.1")
        context, module, self.kernel = c_void_p(), c_void_p(), c_void_p()
        check(cuda.cuInit(0))
        check(cuda.cuDevicePrimaryCtxRetain(byref(context), 0))
        check(cuda.cuCtxSetCurrent(context))
        check(cuda.cuModuleLoadData(byref(module), ptx.encode()))
        check(cuda.cuModuleGetFunction(byref(self.kernel), module, b"work"))

    def look_up(self, form, name, version, flags):
        address = c_void_p()
        check(self.cuda[form](name.encode(), byref(address), version, c_uint64(flags), None))
        return FUNCTION(address.value)

    def work(self, launches, seconds):
        """Counts each kernel as long as the fastest, which nothing held back."""
        iterations = c_uint32(ITERATIONS)
        parameters = (c_void_p * 1)(ctypes.addressof(iterations))
        began, count, least_s = time.monotonic(), 0, float("inf")
        while count < len(launches) or count * least_s < seconds:
            launch, start = launches[count % len(launches)], time.monotonic()
            check(launch(self.kernel, 1, 1, 1, 32, 1, 1, 0, None, parameters, None))
            check(self.cuda.cuCtxSynchronize())
            count, least_s = count + 1, min(least_s, time.monotonic() - start)
        return {"began": began, "ended": time.monotonic(), "work_s": count * least_s}


def worker(ptx, size, barrier, reports):
    driver = Driver(ptx)
    barrier.wait(PATIENCE_S)
    allocated = driver.cuda.cuMemAlloc_v2(byref(c_uint64()), c_size_t(size))
    work = driver.work([driver.cuda.cuLaunchKernel], WORK_S / 2)
    reports.put({"pid": os.getpid(), "allocated": allocated, **work})
    barrier.wait(PATIENCE_S)


def workers(ptx, method, size):
    """They stay until a line comes on stdin."""
    context = multiprocessing.get_context(method)
    barrier, reports = context.Barrier(3), context.Queue()
    arguments = (ptx, int(size), barrier, reports)
    crew = [context.Process(target=worker, args=arguments) for _ in range(2)]
    for process in crew:
        process.start()
    barrier.wait(PATIENCE_S)
    print(json.dumps([reports.get(timeout=PATIENCE_S) for _ in crew]), flush=True)
    sys.stdin.readline()
    barrier.wait(PATIENCE_S)
    for process in crew:
        process.join()
    sys.exit(any(process.exitcode for process in crew))


def lookups(ptx, *words):
    """Takes the size twice by each function that each form of lookup gives."""
    *versions, size = map(int, words)
    driver = Driver(ptx)
    forms = [f for f in ("cuGetProcAddress", "cuGetProcAddress_v2") if hasattr(driver.cuda, f)]
    ways = [(f, v, flags) for f in forms for v in versions for flags in (0, PER_THREAD)]
    answers = set()
    for form, version, flags in ways:
        for kind, stream in (("", ()), ("Async", (None,))):
            allocate = driver.look_up(form, f"cuMemAlloc{kind}", version, flags)
            free = driver.look_up(form, f"cuMemFree{kind}", version, flags)
            blocks = [c_uint64(), c_uint64()]
            answers.add(tuple(allocate(byref(at), c_size_t(size), *stream) for at in blocks))
            check(free(blocks[0], *stream))
            check(driver.cuda.cuCtxSynchronize())
    launches = [driver.look_up(form, "cuLaunchKernel", *rest) for form, *rest in ways]
    print(json.dumps({"forms": forms, "answers": [*answers], **driver.work(launches, WORK_S)}))


if __name__ == "__main__":
    {"workers": workers, "lookups": lookups}[sys.argv[2]](sys.argv[1], *sys.argv[3:])
