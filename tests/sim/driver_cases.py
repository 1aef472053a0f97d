"""The questions that driver_answers.py asks. Those of a group share a process, in this order."""

import ctypes as c
import os
import threading
from functools import partial

from driver_calls import (
    ALL_ONES,
    GIB,
    GLOBAL,
    MIB,
    PTX,
    RELAXED,
    THREAD_LOCAL,
    UNKNOWN,
    alloc,
    ask,
    ask_last,
    code,
    cu,
    event,
    free_bytes,
    function,
    get,
    launch,
    lookup,
    out,
    pinned,
    pool,
    pool_state,
    primary,
    recorded,
    stream,
    words,
)

GROUPS = {}


def group(name, setup):
    """Starts a group, and returns the function that adds a case to it."""
    cases = {}
    GROUPS[name] = (setup, cases)

    def add(case, action, *args):
        cases[f"{name}/{case}"] = partial(action, *args)

    return add


def add_calls(add, calls):
    """Cases named after their own call. `...` stands for an output."""

    def call(name, *args):
        return cu(name, *(out() if a is ... else a for a in args))

    for name, *args in calls:
        shown = ", ".join("out" if a is ... else repr(a) for a in args)
        add(f"{name}({shown})", call, name, *args)


# fmt: off
EARLY_CALLS = [
    ("cuDriverGetVersion", ...), ("cuDriverGetVersion", 0), ("cuDeviceGetCount", ...),
    ("cuDeviceGetCount", 0), ("cuDeviceGet", ..., 0), ("cuDeviceTotalMem_v2", ..., 0),
    ("cuDeviceGetAttribute", ..., 16, 0), ("cuDeviceGetUuid_v2", ..., 0), ("cuCtxGetCurrent", ...),
    ("cuCtxGetDevice", ...), ("cuCtxSetCurrent", 0), ("cuCtxPopCurrent_v2", ...),
    ("cuCtxPushCurrent_v2", 0), ("cuCtxSynchronize",), ("cuCtxDestroy_v2", 0),
    ("cuCtxGetId", 0, ...), ("cuDevicePrimaryCtxGetState", 0, ..., ...),
    ("cuDevicePrimaryCtxRelease_v2", 0), ("cuDevicePrimaryCtxRelease", 0),
    ("cuDevicePrimaryCtxReset_v2", 0), ("cuMemAlloc_v2", ..., MIB), ("cuMemAlloc_v2", ..., 0),
    ("cuMemAlloc_v2", 0, MIB), ("cuMemAlloc", ..., MIB), ("cuMemFree_v2", 0),
    ("cuMemFree_v2", UNKNOWN), ("cuMemGetInfo_v2", ..., ...), ("cuMemAllocHost_v2", ..., 64),
    ("cuMemAllocPitch_v2", ..., ..., 8, 8, 4), ("cuMemAllocManaged", ..., MIB, 1),
    ("cuMemAllocAsync", ..., MIB, 0), ("cuMemFreeAsync", 0, 0), ("cuMemFreeHost", 0),
    ("cuDeviceGetDefaultMemPool", ..., 0), ("cuStreamCreate", ..., 0), ("cuStreamQuery", 0),
    ("cuStreamSynchronize", 0), ("cuStreamGetCtx", 0, ...), ("cuStreamIsCapturing", 0, ...),
    ("cuEventCreate", ..., 0), ("cuEventQuery", 0), ("cuEventRecord", 0, 0),
    ("cuThreadExchangeStreamCaptureMode", ...), ("cuPointerGetAttribute", ..., 2, UNKNOWN),
    ("cuMemsetD8_v2", UNKNOWN, 0, 1), ("cuGetErrorName", 2, ...), ("cuGraphLaunch", 0, 0),
    ("cuLaunchKernel", 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0),
]
DEVICE_CALLS = [
    ("cuInit", 1), ("cuDeviceGet", ..., -1), ("cuDeviceGet", ..., 99), ("cuDeviceGet", 0, 0),
    ("cuDeviceGetName", ..., 64, 99), ("cuDeviceGetName", 0, 64, 0), ("cuDeviceGetName", ..., 0, 0),
    ("cuDeviceTotalMem_v2", 0, 0), ("cuDeviceTotalMem_v2", ..., 99), ("cuDeviceTotalMem", ..., 0),
    ("cuDeviceTotalMem_v2", ..., -1), ("cuDeviceGetUuid_v2", 0, 0), ("cuDeviceGetUuid", ..., 99),
    ("cuDeviceGetAttribute", 0, 16, 0), ("cuDeviceGetAttribute", ..., 16, 99),
    ("cuDevicePrimaryCtxRetain", 0, 0), ("cuDevicePrimaryCtxRetain", ..., 99),
    ("cuDevicePrimaryCtxRelease_v2", 99), ("cuDevicePrimaryCtxReset_v2", 99),
    ("cuDevicePrimaryCtxGetState", 0, 0, 0), ("cuDevicePrimaryCtxGetState", 99, ..., ...),
    ("cuCtxCreate_v2", 0, 0, 0), ("cuCtxCreate_v2", ..., 0, 99),
    ("cuCtxCreate_v2", ..., 1 << 20, 0),
    ("cuCtxGetCurrent", 0), ("cuCtxGetDevice", 0), ("cuGetErrorName", 12345, ...),
    ("cuGetErrorString", 12345, ...), ("cuDeviceGetDefaultMemPool", ..., 99),
    ("cuDeviceGetDefaultMemPool", 0, 0), ("cuStreamCreate", 0, 0), ("cuStreamCreate", ..., 8),
    ("cuStreamDestroy_v2", 0), ("cuStreamDestroy_v2", 1), ("cuStreamDestroy_v2", 2),
    ("cuStreamGetCtx", 0, 0), ("cuStreamIsCapturing", 0, 0), ("cuEventCreate", 0, 0),
    ("cuEventCreate", ..., 64), ("cuEventCreate", ..., 4), ("cuEventDestroy_v2", 0),
    ("cuEventQuery", 0), ("cuEventRecord", 0, 0), ("cuEventSynchronize", 0),
    ("cuEventElapsedTime", ..., 0, 0), ("cuStreamWaitEvent", 0, 0, 0), ("cuModuleLoadData", ..., 0),
    ("cuModuleLoadData", ..., b"not a module"), ("cuModuleGetFunction", ..., 0, b"empty"),
    ("cuModuleUnload", 0), ("cuLaunchKernel", 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0),
    ("cuLaunchKernelEx", 0, 0, 0, 0), ("cuLaunchHostFunc", 0, 0, 0), ("cuGraphLaunch", 0, 0),
    ("cuGraphDestroy", 0), ("cuGraphExecDestroy", 0), ("cuStreamBeginCapture_v2", 0, 0),
    ("cuStreamEndCapture", 0, ...), ("cuThreadExchangeStreamCaptureMode", 0),
]
SIZES = (0, 1, 1 << 40, 1 << 47, 1 << 63, ALL_ONES - MIB, ALL_ONES)
PITCHES = [(0, 1, 4), (1, 0, 4), (1, 1, 0), (1, 1, 1), (1, 1, 3), (1, 1, 4), (1, 1, 32),
           (512, 2, 8), (513, 2, 16), (100000, 3, 4), (1 << 31, 1, 4), (1 << 32, 1 << 32, 4),
           (ALL_ONES, 1, 4), (1, ALL_ONES, 4), (MIB, MIB, 4)]
MEMORY_CALLS = [
    *(("cuMemAlloc_v2", ..., n) for n in SIZES), *(("cuMemAllocAsync", ..., n, 0) for n in SIZES),
    ("cuMemAlloc_v2", 0, MIB), ("cuMemAlloc_v2", 0, 0), ("cuMemAlloc_v2", 0, 1 << 40),
    ("cuMemAllocAsync", 0, MIB, 0), ("cuMemAllocAsync", 0, 0, 0), ("cuMemAlloc", ..., MIB),
    ("cuMemFree", 0), ("cuMemGetInfo", ..., ...), ("cuMemAllocPitch", ..., ..., 8, 8, 4),
    ("cuMemAllocPitch_v2", 0, ..., 8, 8, 4), ("cuMemAllocPitch_v2", ..., 0, 8, 8, 4),
    *(("cuMemAllocManaged", ..., MIB, flags) for flags in range(4)),
    ("cuMemAllocManaged", ..., 0, 1), ("cuMemAllocManaged", 0, MIB, 1), ("cuMemFree_v2", 0),
    ("cuMemFree_v2", UNKNOWN), ("cuMemFreeAsync", 0, 0), ("cuMemFreeAsync", UNKNOWN, 0),
    ("cuMemGetInfo_v2", 0, 0), ("cuMemGetInfo_v2", ..., 0), ("cuMemGetInfo_v2", 0, ...),
    ("cuMemAllocHost_v2", ..., 0), ("cuMemAllocHost_v2", 0, 64), ("cuMemHostAlloc", ..., 64, 64),
    ("cuMemFreeHost", 0), ("cuMemFreeHost", UNKNOWN), ("cuMemHostRegister_v2", 0, 4096, 0),
    ("cuMemHostRegister_v2", ..., 0, 0), ("cuMemHostUnregister", UNKNOWN),
    ("cuMemHostGetDevicePointer_v2", ..., UNKNOWN, 0), ("cuMemAllocFromPoolAsync", ..., MIB, 0, 0),
    ("cuMemPoolCreate", ..., 0), ("cuMemPoolCreate", ..., ...), ("cuMemPoolDestroy", 0),
    ("cuMemPoolTrimTo", 0, 0), ("cuMemCreate", ..., 2 * MIB, 0, 0), ("cuMemRelease", 0),
    ("cuArrayCreate_v2", ..., 0), ("cuArrayCreate_v2", ..., ...), ("cuArrayDestroy", 0),
    ("cuMemsetD8_v2", 0, 0, 0), ("cuMemsetD8_v2", 0, 0, 1), ("cuMemsetD8_v2", UNKNOWN, 0, 1),
    ("cuMemcpyDtoD_v2", 0, 0, 0), ("cuMemcpyDtoD_v2", 0, 0, 1), ("cuMemcpy2D_v2", 0),
    ("cuMemcpyHtoD_v2", UNKNOWN, ..., 8), ("cuMemcpyDtoH_v2", ..., UNKNOWN, 8),
    ("cuMemcpy2D_v2", ...), ("cuMemcpy3D_v2", 0), ("cuMemcpy3D_v2", ...),
    ("cuMemGetAddressRange_v2", ..., ..., UNKNOWN), ("cuPointerGetAttributes", 0, 0, 0, UNKNOWN),
]
LOOKUPS = [
    ("", 0, 0), ("cuInit", 0, 0), ("cuInit", 2000, 0), ("cuInit", 99000, 0), ("cuInit", 2000, 3),
    ("cuInit", 2000, 4), ("cuInit", 2000, 2), ("cuNothing", 12000, 0), ("cuMemAlloc_v2", 12000, 0),
    ("cuMemAlloc", 2000, 0), ("cuMemAlloc", 3020, 0), ("cuMemAllocAsync", 11000, 0),
    ("cuMemAllocAsync", 11020, 2), ("cuGetProcAddress", 11030, 0), ("cuGetProcAddress", 12000, 0),
    *(("cuCtxCreate", v, 0) for v in (3020, 11040, 12050, 13000)), ("cuCtxSynchronize", 2000, 0),
    ("cuCtxSynchronize", 13000, 0), ("cuDevicePrimaryCtxRelease", 7000, 0),
    ("cuDevicePrimaryCtxRelease", 11000, 0), *(("cuLaunchKernel", 7000, f) for f in range(3)),
    ("cuLaunchKernel", 4000, 2), ("cuLaunchKernel_ptsz", 12000, 0), ("cuMemcpyHtoD", 12000, 2),
    ("cuStreamBeginCapture", 10000, 0), ("cuStreamBeginCapture", 10010, 2),
    ("cuEventElapsedTime", 12080, 0), ("cuStreamGetCtx", 12050, 0), ("cuDeviceGetUuid", 11040, 0),
]
# fmt: on


def text_of(name, *args):
    buffer = c.create_string_buffer(128)
    return [cu(name, *(buffer if a is ... else a for a in args)), buffer.value.decode()]


add = group("before_init", lambda: None)
add_calls(add, EARLY_CALLS)
for query in LOOKUPS:
    add(f"lookup{query}", lookup, *query)
add_calls(add, [("cuGetProcAddress_v2", b"cuInit", ..., 2000, 0, 0), ("cuInit", 1)])
add_calls(add, [("cuGetProcAddress_v2", 0, ..., 2000, 0, ...)])
add_calls(add, [("cuGetProcAddress_v2", b"cuInit", 0, 2000, 0, ...)])

add_calls(group("no_context", partial(cu, "cuInit", 0)), EARLY_CALLS)

add = group("card", partial(cu, "cuInit", 0))
add("name", text_of, "cuDeviceGetName", ..., 64, 0)
add("name cut short", text_of, "cuDeviceGetName", ..., 5, 0)
add("total", ask, "cuDeviceTotalMem_v2", 0)
add("driver version", ask, "cuDriverGetVersion")
for attribute in range(152):
    add(f"attribute {attribute}", ask, "cuDeviceGetAttribute", attribute, 0)


def in_child():
    child = os.fork()
    if child == 0:
        os._exit(cu("cuInit", 0) * 10 + code("cuDeviceGetCount"))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def elapsed(first, second):
    return code("cuEventElapsedTime", first, second)


add = group("device", primary)
add_calls(add, DEVICE_CALLS)
add("priority range", lambda: ask("cuCtxGetStreamPriorityRange", out()))
add("query of an unrecorded event", lambda: cu("cuEventQuery", event()))
add("wait for an unrecorded event", lambda: cu("cuStreamWaitEvent", 0, event(), 0))
add("wait with bad flags", lambda: cu("cuStreamWaitEvent", 0, event(), 8))
add("elapsed, unrecorded", lambda: elapsed(event(), recorded()))
add("elapsed, untimed", lambda: elapsed(recorded(2), recorded()))
add("elapsed, no output", lambda: cu("cuEventElapsedTime", 0, recorded(), recorded()))
add("missing function", lambda: code("cuModuleGetFunction", get("cuModuleLoadData", PTX), b"no"))
add("end of no capture", lambda: cu("cuStreamEndCapture", stream(), out()))
add("capture in a bad mode", lambda: cu("cuStreamBeginCapture_v2", stream(), 7))
add("exchange of a bad mode", cu, "cuThreadExchangeStreamCaptureMode", words(7))
add("launch without parameters", lambda: launch(function(b"add_one")))
add("launch with much shared memory", lambda: launch(function(), shared=100000))
for shape in ((0, 1, 1), (1025, 1, 1), (32, 32, 2), (1, 1, 65), (1, 65536, 1)):
    add(f"launch grid {shape}", lambda s: launch(function(), grid=s), shape)
    add(f"launch block {shape}", lambda s: launch(function(), block=s), shape)
add(
    "cooperative launch too large",
    lambda: cu("cuLaunchCooperativeKernel", function(), 99999, 1, 1, 128, 1, 1, 0, 0, 0),
)
add("forked child", in_child)


def pitch_of(width, height, element):
    address, pitch = out(), out()
    result = cu("cuMemAllocPitch_v2", address, pitch, width, height, element)
    cu("cuMemFree_v2", address[0])
    return [result, pitch[0] if result == 0 else None]


def output_after(name, *args):
    """What a call that allocates nothing leaves in its output."""
    value = (c.c_uint64 * 1)(7)
    return [cu(name, value, *args), value[0]]


def twice(name, *args):
    return [cu(name, *args), cu(name, *args)]


def pointer_attributes(make):
    address = make()
    answers = {}
    for attribute in (1, 2, 3, 4, 8, 9, 11, 12):
        result, single = ask("cuPointerGetAttribute", attribute, address)
        value = out()
        values = (c.c_void_p * 1)(c.addressof(value))
        plural = cu("cuPointerGetAttributes", 1, words(attribute), values, address)
        names = {address: "itself", get("cuCtxGetCurrent"): "context", 0: 0}
        answers[attribute] = [result, names.get(single, single), plural]
        answers[attribute].append(names.get(value[0], value[0]))
    return answers


KINDS = {
    "device": alloc,
    "pinned": pinned,
    "managed": lambda: get("cuMemAllocManaged", MIB, 1),
    "async": lambda: get("cuMemAllocAsync", MIB, 0),
    "null": lambda: 0,
    "unknown": lambda: UNKNOWN,
}
add = group("memory", primary)
add_calls(add, MEMORY_CALLS)
for shape in PITCHES:
    add(f"pitch{shape}", pitch_of, *shape)
for size in (0, 1 << 40):
    add(f"output of alloc {size}", output_after, "cuMemAlloc_v2", size)
    add(f"output of async alloc {size}", output_after, "cuMemAllocAsync", size, 0)
for kind, make in KINDS.items():
    add(f"attributes of {kind}", pointer_attributes, make)
    add(f"free {kind} twice", lambda m: twice("cuMemFree_v2", m()), make)
    add(f"free {kind} async", lambda m: cu("cuMemFreeAsync", m(), 0), make)
    add(f"free {kind} as host", lambda m: cu("cuMemFreeHost", m()), make)
    add(f"free inside {kind}", lambda m: cu("cuMemFree_v2", m() + 512), make)
add("fill past the end", lambda: cu("cuMemsetD8_v2", alloc(), 0, 4 * MIB))
add("fill misaligned", lambda: cu("cuMemsetD32_v2", alloc() + 1, 0, 1))
add("fill wider than its pitch", lambda: cu("cuMemsetD2D8_v2", alloc(), 16, 0, 32, 2))
add("copy past the end", lambda: cu("cuMemcpyDtoD_v2", alloc(), alloc(4 * MIB), 4 * MIB))
add("copy from null", lambda: cu("cuMemcpyHtoD_v2", alloc(), 0, 8))
add("register twice", twice, "cuMemHostRegister_v2", c.create_string_buffer(MIB), MIB, 2)
add("destroy the default pool", lambda: cu("cuMemPoolDestroy", get("cuDeviceGetDefaultMemPool", 0)))
add("pool of a bad device", code, "cuMemPoolCreate", words(1, 0, 1, 99))
add("beyond a pool's size", lambda: code("cuMemAllocFromPoolAsync", 256 * MIB, pool(64 * MIB), 0))
for size in (0, 1, 2 * MIB, 1 << 40):
    add(f"physical {size}", code, "cuMemCreate", size, words(1, 0, 1, 0), 0)
add("granularity", ask, "cuMemGetAllocationGranularity", words(1, 0, 1, 0), 0)


def pool_life(size):
    """Reserved and used bytes after an allocation, after its free, and after a sync."""
    handle = pool()
    address = get("cuMemAllocFromPoolAsync", size, handle, 0)
    states = [pool_state(handle)]
    cu("cuMemFreeAsync", address, 0)
    states.append(pool_state(handle))
    cu("cuStreamSynchronize", 0)
    return [*states, pool_state(handle)]


for size in (1, 32 * MIB + 1, 100 * MIB):
    add(f"pool life {size}", pool_life, size)


def in_thread(action, *args):
    context, results = get("cuCtxGetCurrent"), []
    thread = threading.Thread(
        target=lambda: (cu("cuCtxSetCurrent", context), results.append(action(*args)))
    )
    thread.start()
    thread.join()
    return results[0]


class Capture:
    """A capture holding one kernel, and objects made before it began."""

    def __init__(self, mode, flags):
        self.stream, self.other, self.f = stream(flags), stream(), function()
        self.old, self.event, self.memory, self.host = recorded(), event(), alloc(), pinned()
        launch(self.f)
        cu("cuCtxSynchronize")
        cu("cuStreamBeginCapture_v2", self.stream, mode)
        launch(self.f, self.stream)

    def mark(self, on=None):
        cu("cuEventRecord", self.event, on or self.stream)
        return self.event

    def fork(self):
        return [cu("cuStreamWaitEvent", self.other, self.mark(), 0), launch(self.f, self.other)]

    def end(self):
        """Status, result of the end, and the number of nodes."""
        status = ask_last("cuStreamIsCapturing", self.stream)[1]
        result, graph = ask_last("cuStreamEndCapture", self.stream)
        return [status, result, ask_last("cuGraphGetNodes", graph, 0)[1] if graph else None]


def during_capture(action, mode, flags=1, elsewhere=False):
    capture = Capture(mode, flags)
    return [in_thread(action, capture) if elsewhere else action(capture), *capture.end()]


def relaxed_query(k):
    mode = words(RELAXED)
    cu("cuThreadExchangeStreamCaptureMode", mode)
    return [cu("cuEventQuery", k.old), cu("cuThreadExchangeStreamCaptureMode", mode)]


BY_MODE = {
    "query an old event": lambda k: cu("cuEventQuery", k.old),
    "query an old event, relaxed": relaxed_query,
    "allocate": lambda k: code("cuMemAlloc_v2", MIB),
    "sync the context": lambda k: cu("cuCtxSynchronize"),
    "query the stream": lambda k: cu("cuStreamQuery", k.stream),
    "end it": lambda k: cu("cuStreamEndCapture", k.stream, out()),
}
IN_CAPTURE = {
    "sync an old event": lambda k: cu("cuEventSynchronize", k.old),
    "time old events": lambda k: elapsed(k.old, k.old),
    "wait for an old event": lambda k: cu("cuStreamWaitEvent", k.stream, k.old, 0),
    "create an event": lambda k: code("cuEventCreate", 0),
    "destroy an event": lambda k: cu("cuEventDestroy_v2", k.old),
    "free": lambda k: cu("cuMemFree_v2", k.memory),
    "allocate host memory": lambda k: code("cuMemAllocHost_v2", 64),
    "allocate async": lambda k: code("cuMemAllocAsync", MIB, k.stream),
    "allocate async elsewhere": lambda k: code("cuMemAllocAsync", MIB, k.other),
    "memory info": lambda k: cu("cuMemGetInfo_v2", out(), out()),
    "query another stream": lambda k: cu("cuStreamQuery", k.other),
    "sync another stream": lambda k: cu("cuStreamSynchronize", k.other),
    "sync the stream": lambda k: cu("cuStreamSynchronize", k.stream),
    "context of the stream": lambda k: cu("cuStreamGetCtx", k.stream, out()),
    "record": lambda k: cu("cuEventRecord", k.event, k.stream),
    "record external": lambda k: cu("cuEventRecordWithFlags", k.event, k.stream, 1),
    "query a captured event": lambda k: cu("cuEventQuery", k.mark()),
    "sync a captured event": lambda k: cu("cuEventSynchronize", k.mark()),
    "time a captured event": lambda k: elapsed(k.old, k.mark()),
    "begin again": lambda k: cu("cuStreamBeginCapture_v2", k.stream, 0),
    "launch once invalid": lambda k: [cu("cuStreamQuery", k.stream), launch(k.f, k.stream)],
    "fill": lambda k: cu("cuMemsetD8Async", k.memory, 0, 8, k.stream),
    "fork": lambda k: k.fork(),
    "fork and join": lambda k: [k.fork(), cu("cuStreamWaitEvent", k.stream, k.mark(k.other), 0)],
    "end on the fork": lambda k: [k.fork(), cu("cuStreamEndCapture", k.other, out())],
}
ON_LEGACY = {
    "launch": lambda k: launch(k.f),
    "record": lambda k: cu("cuEventRecord", k.event, 0),
    "query": lambda k: cu("cuStreamQuery", 0),
    "copy": lambda k: cu("cuMemcpyDtoH_v2", k.host, k.memory, 8),
    "ask": lambda k: cu("cuStreamIsCapturing", 0, out()),
}
add = group("capture", primary)
for case, action in IN_CAPTURE.items():
    add(case, during_capture, action, GLOBAL)
for case, action in ON_LEGACY.items():
    add(f"legacy {case}, blocking", during_capture, action, GLOBAL, 0)
    add(f"legacy {case}, non-blocking", during_capture, action, GLOBAL, 1)
add = group("capture_modes", primary)
for case, action in BY_MODE.items():
    for mode in (GLOBAL, THREAD_LOCAL, RELAXED):
        add(f"{case}, mode {mode}", during_capture, action, mode)
        add(f"{case}, mode {mode}, other thread", during_capture, action, mode, 1, True)


def after(ending):
    """What still works once the primary context has been ended in this way."""
    primary()
    plain, pooled = alloc(), get("cuMemAllocAsync", MIB, 0)
    cu("cuCtxSynchronize")
    context = get("cuCtxGetCurrent")
    answers = [cu(ending, 0), ask_last("cuDevicePrimaryCtxGetState", 0, out())]
    answers += [get("cuCtxGetCurrent") == context, code("cuCtxGetDevice")]
    answers += [code("cuMemAlloc_v2", MIB), cu("cuCtxSynchronize")]
    answers.append(get("cuDevicePrimaryCtxRetain", 0) == context)
    return [*answers, cu("cuMemFree_v2", plain), cu("cuMemFree_v2", pooled)]


def created_context():
    first, foreign = get("cuCtxGetCurrent"), event()
    made = get("cuCtxCreate_v2", 0, 0)
    answers = [get("cuCtxGetCurrent") == made, cu("cuEventRecord", foreign, 0)]
    return [*answers, cu("cuCtxDestroy_v2", made), get("cuCtxGetCurrent") == first]


add = group("contexts", partial(cu, "cuInit", 0))
add("after the last release", after, "cuDevicePrimaryCtxRelease_v2")
add("after a reset", after, "cuDevicePrimaryCtxReset_v2")
add("created", created_context)
add("destroy the primary", lambda: cu("cuCtxDestroy_v2", get("cuDevicePrimaryCtxRetain", 0)))


def nvml_device():
    return ask_last("nvmlDeviceGetHandleByIndex_v2", 0)[1]


def nvml_memory(version=0x02000028):
    memory = (c.c_uint64 * 5)(version)
    return [cu("nvmlDeviceGetMemoryInfo_v2", nvml_device(), memory), *memory[1:]]


def nvml_sums():
    old = out()
    cu("nvmlDeviceGetMemoryInfo", nvml_device(), old)
    _, total, reserved, free, used = nvml_memory()
    cuda_total = get("cuDeviceTotalMem_v2", 0)
    return [total - reserved - cuda_total, total - reserved - free - used, old[2] - used - reserved]


# fmt: off
NVML_CALLS = [
    ("nvmlDeviceGetCount_v2", ...), ("nvmlDeviceGetCount_v2", 0),
    ("nvmlDeviceGetHandleByIndex_v2", 99, ...), ("nvmlDeviceGetHandleByIndex_v2", 0, 0),
    ("nvmlDeviceGetHandleByUUID", b"GPU-00000000-0000-0000-0000-000000000000", ...),
    ("nvmlDeviceGetHandleByUUID", b"nonsense", ...), ("nvmlDeviceGetHandleByUUID", 0, ...),
    ("nvmlDeviceGetMemoryInfo", 0, ...), ("nvmlDeviceGetName", 0, ..., 96),
    ("nvmlSystemGetDriverVersion", ..., 80), ("nvmlSystemGetDriverVersion", ..., 2),
    ("nvmlSystemGetCudaDriverVersion", ...), ("nvmlShutdown",),
]
# fmt: on
add_calls(group("nvml_before_init", lambda: None), NVML_CALLS)
add = group("nvml", partial(cu, "nvmlInit_v2"))
add("bad memory version", lambda: nvml_memory(2)[0])
for name in ("Name", "UUID"):
    add(f"short {name}", lambda n: cu(f"nvmlDeviceGet{n}", nvml_device(), out(), 4), name)
for name in ("MemoryInfo", "MemoryInfo_v2", "UtilizationRates"):
    add(f"null {name}", lambda n: cu(f"nvmlDeviceGet{n}", nvml_device(), 0), name)
add("null count", lambda: cu("nvmlDeviceGetComputeRunningProcesses_v3", nvml_device(), 0, 0))
add_calls(add, NVML_CALLS)


def cost_mib(count, name, *args, undo="cuMemFree_v2"):
    """How far the free memory falls for these allocations, and how far once they are undone."""
    before = free_bytes()
    made = [get(name, *args) for _ in range(count)]
    held = before - free_bytes()
    for handle in made:
        cu(undo, handle)
    cu("cuCtxSynchronize")
    return [held / MIB, (before - free_bytes()) / MIB]


# These read the card's free memory, so they run when the other groups have ended.
add = group("alone", lambda: (primary(), cu("nvmlInit_v2")))
add("context bytes", lambda: get("cuDeviceTotalMem_v2", 0) - free_bytes())
add("nvml total and reserved", lambda: nvml_memory()[:3])
add("nvml sums", nvml_sums)
add("nvml sizing", lambda: cu("nvmlDeviceGetComputeRunningProcesses_v3", nvml_device(), out(), 0))
for size in (1, 4096, 100000, 300000, MIB // 2 + 1, 700000, MIB, MIB + 1, 2 * MIB, 2 * MIB + 1):
    add(f"100 of {size}", cost_mib, 100, "cuMemAlloc_v2", size)
add("5000 of 1", cost_mib, 5000, "cuMemAlloc_v2", 1)
add("1 of a GiB and a byte", cost_mib, 1, "cuMemAlloc_v2", GIB + 1)
add("narrow pitched rows", cost_mib, 1, "cuMemAllocPitch_v2", out(), 1, 65536, 4)
add("managed", cost_mib, 1, "cuMemAllocManaged", 64 * MIB, 1)
for size in (1, 2 * MIB + 1):
    add(f"100 async of {size}", cost_mib, 100, "cuMemAllocAsync", size, 0)
SHAPE = words(4096, 0, 4096, 0, 0x20, 1)
add("array", partial(cost_mib, undo="cuArrayDestroy"), 1, "cuArrayCreate_v2", SHAPE)
