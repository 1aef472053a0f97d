"""Drives caller.c, bare or as a tenant, and reads the truth about it from outside."""

import os
import struct
from contextlib import contextmanager

from tenant_support import GIB, MIB, OUT_OF_MEMORY, SUCCESS, Puppet, eventually, run_prefix, tenants

QUOTA = 2 * GIB
OVERSHOOT_BYTES, UNUSABLE_BYTES = 16 * MIB, 128 * MIB
# A process takes changes of the card's free memory on trust until they add up to this. They may be
# a sibling's, or those of another of its own threads.
TRUSTED_BYTES = 6 * MIB
BLOCK, CHUNK = 2 * MIB, 32 * MIB
ALL_ONES = 2**64 - 1
STACK_LIMIT, HEAP_LIMIT = 0, 2
ON_DEVICE, ON_HOST_NODE = 1, 3
AS_DESCRIPTOR = 1
GLOBAL_CAPTURE, LOCAL_CAPTURE = 0, 1
NOT_READY = 600
HANG_S = 30
IN_FIRST_PID_NAMESPACE = os.readlink("/proc/self/ns/pid") == "pid:[4026531836]"
NVML_MODES = ["own", "foreign", "empty", "unsupported"]

OUT = bytes(8)
PREAMBLE = ".version 6.0\n.target sm_60\n.address_size 64\n"

# Its loop is counted, so it always ends. The simulator goes by the name.
WORK = """.visible .entry work(.param .u32 n) {
    .reg .pred %more; .reg .u32 %left, %x; .shared .align 4 .u32 sink;
    ld.param.u32 %left, [n]; mov.u32 %x, %tid.x;
AGAIN:
    mad.lo.u32 %x, %x, %x, %left; sub.u32 %left, %left, 1;
    setp.gt.s32 %more, %left, 0; @%more bra AGAIN;
    st.volatile.shared.u32 [sink], %x; ret;
}"""

# Only the simulator, which goes by the name, makes this wait.
WAIT_FLAG = """.visible .entry wait_flag(.param .u64 address, .param .u32 value, .param .u64 ns) {
    ret;
}"""

HEAP_USER = """.extern .func (.param .b64 block) malloc(.param .b64 size);
.visible .entry run(.param .u32 n) {
    .reg .u64 %given; .shared .align 8 .u64 sink;
    { .param .b64 size; .param .b64 block; st.param.b64 [size], 16;
      call.uni (block), malloc, (size); ld.param.b64 %given, [block]; }
    st.volatile.shared.u64 [sink], %given; ret;
}"""


def with_stack(size):
    """The index is a parameter and the accesses are volatile, so the frame is kept."""
    return f""".visible .entry run(.param .u32 n) {{
    .local .align 4 .b8 frame[{size}]; .shared .align 4 .u32 sink;
    .reg .u32 %x; .reg .u64 %base, %at;
    ld.param.u32 %x, [n]; cvt.u64.u32 %at, %x;
    mov.u64 %base, frame; cvta.local.u64 %base, %base; add.u64 %at, %at, %base;
    st.volatile.u32 [%at], %x; ld.volatile.u32 %x, [%base];
    st.volatile.shared.u32 [sink], %x; ret;
}}"""


def with_table(size):
    return f""".visible .global .align 4 .b8 table[{size}];
.visible .entry run(.param .u32 n) {{
    .reg .u32 %x; ld.param.u32 %x, [n]; st.global.u32 [table], %x; ret;
}}"""


def image(code):
    return (PREAMBLE + code).encode()


def pool_properties(place=ON_DEVICE, index=0):
    return struct.pack("4I72x", 1, 0, place, index)


def physical_properties(place=ON_DEVICE, index=0, shared=0):
    return struct.pack("4I16x", 1, shared, place, index)


def array_shape(width, height, depth=None, flags=0):
    """Of single floats."""
    if depth is None:
        return struct.pack("2Q2I", width, height, 0x20, 1)
    return struct.pack("3Q3I4x", width, height, depth, 0x20, 1, flags)


def word(data):
    return int.from_bytes(data[:8], "little")


class RefusedError(Exception):
    """A call gave CUDA_ERROR_OUT_OF_MEMORY."""


class Caller(Puppet):
    """Integers are passed as words, bytes by pointer, and [bytes] as a kernel's parameters."""

    def __init__(self, machine, prefix=(), env=None, **options):
        # The puppet's path becomes an argument, which the caller ignores.
        program = machine.build / "tests" / "memory" / "caller"
        super().__init__(machine, [*prefix, program], env=env, **options)
        self.thread = 0
        self._answers = {}

    def begin(self, name, *arguments):
        def spell(value):
            if isinstance(value, int):
                return value & ALL_ONES
            if isinstance(value, list):
                return "p" + ",".join(parameter.hex() for parameter in value)
            return "x" + value.hex()

        self.send(self.thread, name, *map(spell, arguments))

    def end(self):
        """The result, and what each argument of bytes now holds."""
        while self.thread not in self._answers:
            thread, result, *rest = self.receive_line().split()
            self._answers[int(thread)] = [int(result), *(bytes.fromhex(x[1:]) for x in rest)]
        return self._answers.pop(self.thread)

    def call(self, name, *arguments):
        self.begin(name, *arguments)
        return self.end()

    def result(self, name, *arguments):
        return self.call(name, *arguments)[0]

    def must(self, name, *arguments):
        result, *buffers = self.call(name, *arguments)
        if result == OUT_OF_MEMORY:
            raise RefusedError(name)
        assert result == SUCCESS, (name, result, self.said())
        return buffers

    def make(self, name, *arguments):
        """For a function whose first parameter is what it makes."""
        return word(self.must(name, OUT, *arguments)[0])

    @contextmanager
    def in_thread(self, number):
        before, self.thread = self.thread, number
        try:
            yield
        finally:
            self.thread = before

    def has_answered(self, thread):
        """Makes a call in the current thread, to read the answers that came before it."""
        self.must("look_up", b"cuInit")
        return thread in self._answers

    def count(self, name):
        """This thread's calls of the simulator's function, since the first use of the tap."""
        return self.result("tap_count", name.encode())

    @contextmanager
    def stopped(self, request, before=None, after=None, nth=1):
        """Thread 1 makes the request, and is stopped at a call of the simulator's for the length
        of the block. The list that this gives then holds its answer."""
        answer, context = [], self.make("cuCtxGetCurrent")
        with self.in_thread(1):
            self.must("cuCtxSetCurrent", context)
            self.must("tap_hold", (before or after).encode(), int(not before), nth)
            self.begin(*request)
        assert eventually(lambda: self.result("tap_is_holding"), HANG_S), "it never got there"
        yield answer
        self.must("tap_let_go")
        with self.in_thread(1):
            answer += self.end()


class Program(Caller):
    """A caller with CUDA's usual steps."""

    def __init__(self, machine, quota=QUOTA, name="main", limits=(), **options):
        """Bare if it has no quota."""
        prefix = run_prefix(machine, "--name", name, "--memory", quota, *limits) if quota else []
        super().__init__(machine, prefix, **options)
        self.name, self.quota = name, quota
        self.must("cuInit", 0)

    def open(self, device=0):
        """Gets what a context takes at first use out of the way."""
        self.context = self.make("cuDevicePrimaryCtxRetain", device)
        self.must("cuCtxSetCurrent", self.context)
        self.stream = self.new_stream()
        self.worker = self.function(WORK, "work")
        self.run(self.worker, parameter=1)
        self.synchronize()
        return self

    def new_stream(self):
        return self.make("cuStreamCreate", 1)

    def function(self, code, name="run"):
        module = self.make("cuModuleLoadData", image(code))
        return self.make("cuModuleGetFunction", module, name.encode())

    def library(self, code):
        return self.make("cuLibraryLoadData", image(code), 0, 0, 0, 0, 0, 0)

    def launching(self, function, parameters, stream=None):
        """The request that launches it."""
        shape = (1, 1, 1, 32, 1, 1, 0)
        return ("cuLaunchKernel", function, *shape, stream or self.stream, parameters, 0)

    def run(self, function, stream=None, parameter=0):
        self.must(*self.launching(function, [struct.pack("I", parameter)], stream))

    def keep_busy(self, stream=None):
        """For about a tenth of a second."""
        self.run(self.worker, stream, 50_000_000)

    def synchronize(self):
        self.must("cuCtxSynchronize")

    def allocate(self, size):
        return self.make("cuMemAlloc_v2", size)

    def allocate_async(self, size, stream=None):
        return self.make("cuMemAllocAsync", size, stream or self.stream)

    def free_async(self, address, stream=None):
        self.must("cuMemFreeAsync", address, stream or self.stream)

    def keep_spare(self):
        """Has the default pool keep all that is freed, as frameworks do. Returns the pool."""
        pool = self.make("cuDeviceGetDefaultMemPool", 0)
        self.must("cuMemPoolSetAttribute", pool, 4, struct.pack("Q", ALL_ONES))
        return pool

    def create_physical(self, size, **properties):
        return self.make("cuMemCreate", size, physical_properties(**properties), 0)

    def map(self, handle, size):
        address = self.make("cuMemAddressReserve", size, 0, 0, 0)
        self.must("cuMemMap", address, size, 0, handle, 0)
        return address

    def capture(self, steps, mode=GLOBAL_CAPTURE):
        """The graph of what `steps` puts in the main stream."""
        self.must("cuStreamBeginCapture_v2", self.stream, mode)
        steps()
        return word(self.must("cuStreamEndCapture", self.stream, OUT)[0])

    def instantiate(self, graph, flags=0):
        return self.make("cuGraphInstantiateWithFlags", graph, flags)

    def launch_graph(self, executable, stream=None):
        self.must("cuGraphLaunch", executable, stream or self.stream)

    def figures(self):
        """Free and total, as CUDA shows them."""
        return tuple(map(word, self.must("cuMemGetInfo_v2", OUT, OUT)))

    def fill(self, leaving=0):
        """Takes plain memory until less than a block more than `leaving` is free."""
        return self.allocate((self.figures()[0] - leaving) // BLOCK * BLOCK)

    def status(self, card=None):
        rows = [row for row in tenants(self.machine) if row["name"] == self.name]
        (row,) = [row for row in rows if card is None or row["gpu_index"] == card]
        return row

    def charged(self, card=None):
        return self.status(card)["memory_used_bytes"]

    def held(self, card=0):
        """The truth: the simulator's own figure, or else NVML's, read outside the tenant."""
        if not self.machine.real:
            return self.result("simHeldBytes", card)
        if not hasattr(self, "gauge"):
            self.gauge = Gauge(self.machine, self.must("cuDeviceGetUuid_v2", bytes(16), card)[0])
        return self.gauge.figure(self.process.pid)

    def peak(self):
        """A real card keeps no peak, so there it is what the process holds now."""
        return self.held() if self.machine.real else self.result("simPeakBytes", 0)

    def assert_exact(self):
        """A real card's figure also moves with things that belong to no process."""
        slack = 8 * MIB if self.machine.real else 0
        assert abs(self.charged() - self.held()) <= slack, (self.charged(), self.held())

    def assert_never_over(self):
        assert self.peak() <= self.quota + OVERSHOOT_BYTES


class Latch:
    """Kernels that run until the host opens it, or for longer than a test waits for an answer."""

    def __init__(self, program):
        self.program = program
        self.function = program.function(WAIT_FLAG, "wait_flag")
        self.flag = program.make("cuMemHostAlloc", 4096, 2)
        self.address = program.make("cuMemHostGetDevicePointer_v2", self.flag, 0)
        program.must("store", self.flag, 0)

    def block(self, stream=None):
        values = [("Q", self.address), ("I", 1), ("Q", 2 * HANG_S * 10**9)]
        parameters = [struct.pack(*value) for value in values]
        self.program.must(*self.program.launching(self.function, parameters, stream))

    def open(self):
        self.program.must("store", self.flag, 1)
        self.program.synchronize()


def unlimited(machine, **variables):
    """A program with the library, and no limit."""
    env = {"LD_PRELOAD": machine.library, "TRANCHE_NAME": "main", **variables}
    return Program(machine, None, env=env)


class Gauge(Caller):
    def __init__(self, machine, uuid):
        super().__init__(machine)
        text = uuid.hex()
        name = "-".join(["GPU", text[:8], text[8:12], text[12:16], text[16:20], text[20:]])
        self.must("nvmlInit_v2")
        self.card = word(self.must("nvmlDeviceGetHandleByUUID", name.encode(), OUT)[1])

    def figure(self, pid):
        entry, room = struct.Struct("I4xQ8x"), 64
        arguments = (self.card, struct.pack("I", room), bytes(room * entry.size))
        count, entries = self.must("nvmlDeviceGetComputeRunningProcesses_v3", *arguments)
        figures = dict(entry.iter_unpack(entries[: word(count) * entry.size]))
        assert pid in figures, f"NVML does not list process {pid}: {figures}"
        return figures[pid]


def race(racers, request):
    """The results, when each (program, thread) makes its request at once."""
    results = []
    for program, thread in racers:
        with program.in_thread(thread):
            program.begin(*request(program))
    for program, thread in racers:
        with program.in_thread(thread):
            results.append(program.end())
    return results


def await_end(program):
    """Leaves it a zombie."""
    os.waitid(os.P_PID, program.process.pid, os.WEXITED | os.WNOWAIT)
