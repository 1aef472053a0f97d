"""Calls whichever driver is installed through ctypes, which passes any argument on."""

import ctypes as c
from functools import cache

MIB, GIB, ALL_ONES = 1 << 20, 1 << 30, (1 << 64) - 1
UNKNOWN = 0x12345000
GLOBAL, THREAD_LOCAL, RELAXED = range(3)
PTX = b""".version 7.0
.target sm_60
.address_size 64
.visible .entry empty() { ret; }
.visible .entry add_one(.param .u64 address) { ret; }
"""


@cache
def library(name):
    return c.CDLL("libnvidia-ml.so.1" if name.startswith("nvml") else "libcuda.so.1")


def cu(name, *args):
    """The result code. Integers go as 64-bit words, which suits every integer parameter."""
    words = [c.c_uint64(a) if isinstance(a, int) else a for a in args]
    return getattr(library("nvml" if name.startswith("nvml") else "cu"), name)(*words)


def out():
    return (c.c_uint64 * 64)()


def ask(name, *args):
    """The result code and the first parameter, which is an output."""
    value = out()
    return [cu(name, value, *args), value[0]]


def get(name, *args):
    code, value = ask(name, *args)
    if code:
        raise RuntimeError(f"{name} gave {code}")
    return value


def code(name, *args):
    return ask(name, *args)[0]


def ask_last(name, *args):
    """As ask, for an output that is the last parameter."""
    value = out()
    return [cu(name, *args, value), value[0]]


def words(*values):
    return (c.c_uint32 * 32)(*values)


def primary():
    cu("cuInit", 0)
    cu("cuCtxSetCurrent", get("cuDevicePrimaryCtxRetain", 0))


def alloc(size=MIB):
    return get("cuMemAlloc_v2", size)


def pinned(size=4096):
    return get("cuMemAllocHost_v2", size)


def stream(flags=1):
    return get("cuStreamCreate", flags)


def event(flags=0):
    return get("cuEventCreate", flags)


def recorded(flags=0):
    made = event(flags)
    cu("cuEventRecord", made, 0)
    cu("cuEventSynchronize", made)
    return made


def function(name=b"empty"):
    return get("cuModuleGetFunction", get("cuModuleLoadData", PTX), name)


def launch(f, on=0, grid=(1, 1, 1), block=(1, 1, 1), shared=0):
    return cu("cuLaunchKernel", f, *grid, *block, shared, on, 0, 0)


def free_bytes():
    value = out()
    cu("cuMemGetInfo_v2", value, out())
    return value[0]


def pool(max_bytes=0):
    return get("cuMemPoolCreate", words(1, 0, 1, 0, 0, 0, max_bytes))


def pool_state(handle):
    return [ask_last("cuMemPoolGetAttribute", handle, a)[1] for a in (5, 7)]


def lookup(name, version, flags):
    """The result, the status, and the exported symbol that the address is."""
    address, status = out(), (c.c_int * 1)(-1)
    result = cu("cuGetProcAddress_v2", name.encode(), address, version, flags, status)
    names = [name + v + s for v in ("", "_v2", "_v3", "_v4") for s in ("", "_ptsz", "_ptds")]
    exports = {c.cast(getattr(library("cu"), n, None), c.c_void_p).value: n for n in names if n}
    old_form = cu("cuGetProcAddress", name.encode(), out(), version, flags)
    return [result, status[0], exports.get(address[0], "other") if address[0] else None, old_form]
