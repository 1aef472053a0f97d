"""For tests of what each call takes. Their expected figures are an H200's, with driver 580."""

import ctypes
import os
from contextlib import contextmanager

import pynvml
from cuda.bindings import driver as cu
from sim_support import MIB, SECOND_NS, Gpu, ok

HEADER = ".version 7.0\n.target sm_60\n.address_size 64\n"
EMPTY = ".visible .entry empty() { ret; }\n"
WAIT_FLAG = """
.visible .entry wait_flag(.param .u64 at, .param .u32 value, .param .u64 timeout_ns) {
    .reg .u64 %at, %end, %now; .reg .u32 %value, %seen; .reg .pred %again;
    ld.param.u64 %at, [at]; ld.param.u32 %value, [value]; ld.param.u64 %end, [timeout_ns];
    mov.u64 %now, %globaltimer; add.u64 %end, %end, %now;
LOOK:
    ld.volatile.u32 %seen, [%at]; mov.u64 %now, %globaltimer;
    setp.lt.u32 %again, %seen, %value; setp.lt.and.u64 %again, %now, %end, %again;
    @%again bra LOOK;
    ret;
}
"""
ONE_THREAD = (1, 1, 1, 1, 1, 1, 0)
DEVICE, HOST, HOST_NUMA = 1, 2, 3
PINNED, MANAGED = 1, 2


def ptx(*parts):
    return (HEADER + "".join(parts)).encode() + b"\0"


def with_frame(name, size):
    """An entry whose frame the compiler must keep, because it cannot foresee what is read."""
    return f"""
.visible .entry {name}() {{
    .local .align 8 .b8 frame[{size}];
    .reg .u64 %base, %at; .reg .u32 %x, %y, %byte; .reg .pred %never;
    mov.u64 %base, frame; mov.u32 %x, %tid.x; mov.u32 %y, %tid.y;
    cvt.u64.u32 %at, %x; add.u64 %at, %at, %base; st.local.u8 [%at], %x;
    cvt.u64.u32 %at, %y; add.u64 %at, %at, %base; ld.local.u8 %byte, [%at];
    setp.ne.u32 %never, %byte, 0;
    @%never trap;
    ret;
}}
"""


def extension(name):
    function = getattr(ctypes.CDLL("libcuda.so.1"), name)
    function.restype = ctypes.c_uint64
    return function


def figures_mib():
    """NVML's figure for each process on the first card."""
    pynvml.nvmlInit()
    listed = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    return {process.pid: process.usedGpuMemory / MIB for process in listed}


def own_mib():
    figures = figures_mib()
    # In a PID namespace, NVML's numbers are not ours.
    return figures.get(os.getpid(), sum(figures.values()))


def location(kind=DEVICE):
    where = cu.CUmemLocation()
    where.type, where.id = cu.CUmemLocationType(kind), 0
    return where


def pool_properties(kind=DEVICE, memory=PINNED):
    properties = cu.CUmemPoolProps()
    properties.allocType, properties.location = cu.CUmemAllocationType(memory), location(kind)
    return properties


def physical_properties(kind=DEVICE):
    properties = cu.CUmemAllocationProp()
    properties.type, properties.location = cu.CUmemAllocationType(PINNED), location(kind)
    if kind == DEVICE:
        properties.requestedHandleTypes = cu.CUmemAllocationHandleType(1)
    return properties


class Meter(Gpu):
    """A context with two streams, which reports how NVML's figure for the process moves."""

    def __init__(self, *entries):
        super().__init__()
        self.module = ok(cu.cuModuleLoadData(ptx(EMPTY, WAIT_FLAG, *entries)))
        self.first, self.second = self.stream(), self.stream()
        self.flag, self.word = self.host_word()
        self.word.value = 0
        with self.busy(self.first), self.busy(self.second):
            pass
        self.last_mib = own_mib()

    def change(self):
        before, self.last_mib = self.last_mib, own_mib()
        return self.last_mib - before

    def after(self, result):
        ok(result)
        return self.change()

    def function(self, name):
        return ok(cu.cuModuleGetFunction(self.module, name.encode()))

    def occupy(self, stream):
        """Queues a kernel that runs until `finish`."""
        self.launch("wait_flag", stream, self.flag, self.word.value + 1, 5 * SECOND_NS)

    def finish(self):
        self.word.value += 1
        ok(cu.cuCtxSynchronize())

    @contextmanager
    def busy(self, stream):
        self.occupy(stream)
        yield
        self.finish()

    @contextmanager
    def capture(self, graphs):
        """Captures the first stream, and appends the graph to the list."""
        ok(cu.cuStreamBeginCapture(self.first, cu.CUstreamCaptureMode(0)))
        yield
        graphs.append(ok(cu.cuStreamEndCapture(self.first)))

    def graph_of(self, name, count=1):
        graphs = []
        with self.capture(graphs):
            for _ in range(count):
                self.launch(name, self.first)
        return graphs[0]
