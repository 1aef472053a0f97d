"""Jobs to evict, and what can be seen of them from outside."""

import os
import select
import struct

from memory_support import OUT, Caller, Program, word
from tenant_support import GIB, MIB, run_prefix

RUNNING, PAUSED, EVICTING, EVICTED, RESTORING = range(5)
FREE, LOCKED, CHECKPOINTED, FAILED = range(4)  # The driver's states of a process.
RUN_STATE_OFFSET = 188  # See src/ledger/record.h.
CARD_BYTES = 7600 * MIB


def tranche(machine, *words, **options):
    return machine.run(machine.tranche, *words, **options)


def succeeds(machine, *words, **options):
    """The one line on stdout."""
    result = tranche(machine, *words, **options)
    assert result.returncode == 0, result.stderr
    (line,) = result.stdout.splitlines()
    return line


def evict(machine, name="main", **options):
    return succeeds(machine, "pause", name, "--evict", **options)


def resume(machine, name="main", *flags):
    return succeeds(machine, "resume", name, *flags)


def assert_fails(result, *parts):
    assert (result.returncode, result.stdout) == (125, ""), result.stderr
    for part in parts:
        assert str(part) in result.stderr.splitlines()[-1]


def assert_untouched(machine, *parts, name="main", **options):
    """`pause --evict` refuses before it has changed so much as the run state for a moment."""
    before = header(machine, name)
    result = tranche(machine, "pause", name, "--evict", **options)
    assert_fails(result, f"cannot evict tenant '{name}'", *parts)
    assert result.stderr.count("\n") == 1
    assert header(machine, name) == before


def record(machine, name):
    return machine.state / f"{os.geteuid()}.{name}.tenant"


def header(machine, name):
    """The run state, the changed limits and the count of changes."""
    with record(machine, name).open("rb") as file:
        return struct.unpack_from("=I4QI", file.read(512), RUN_STATE_OFFSET)


def run_state(machine, name="main"):
    return header(machine, name)[0]


def write_record(machine, name, offset, number):
    with record(machine, name).open("r+b") as file:
        file.seek(offset)
        file.write(struct.pack("I", number))


class Job(Program):
    """A process with a context and data that can be checked. With `within`, the flags of each run
    that it is nested in."""

    def __init__(self, machine, name="main", limits=("--memory", "2G"), within=(), **options):
        prefix = [part for flags in within for part in run_prefix(machine, *flags)]
        prefix = [*options.pop("before", ()), *prefix]
        Caller.__init__(
            self, machine, prefix + run_prefix(machine, "--name", name, *limits), **options
        )
        self.name, self.pid = name, self.process.pid
        self.must("cuInit", 0)

    def load(self, size=2 * MIB, device=0):
        self.open(device)
        self.data, self.address = os.urandom(64), self.allocate(size)
        self.must("cuMemcpyHtoD_v2", self.address, self.data, len(self.data))
        return self

    def assert_whole(self):
        self.run(self.worker, parameter=1)
        self.synchronize()
        assert self.must("cuMemcpyDtoH_v2", bytes(64), self.address, 64) == [self.data]

    def is_silent(self, seconds=0.1):
        return not select.select([self.process.stdout], [], [], seconds)[0]


class Outsider(Caller):
    """A process with no Tranche."""

    def __init__(self, machine):
        super().__init__(machine)
        self.must("nvmlInit_v2")
        self.must("cuInit", 0)

    def card(self, index):
        return word(self.must("nvmlDeviceGetHandleByIndex_v2", index, OUT)[0])

    def listed(self, index=0):
        """NVML's figure for each process."""
        entry, room = struct.Struct("I4xQ8x"), 64
        arguments = (self.card(index), struct.pack("I", room), bytes(room * entry.size))
        count, entries = self.must("nvmlDeviceGetComputeRunningProcesses_v3", *arguments)
        return dict(entry.iter_unpack(entries[: word(count) * entry.size]))

    def states(self, *jobs):
        return [word(self.must("cuCheckpointProcessGetState", job.pid, OUT)[0]) for job in jobs]

    def put(self, job, state):
        """From running."""
        for step in ("Lock", "Checkpoint")[:state]:
            self.must(f"cuCheckpointProcess{step}", job.pid, 0)

    def fill_card(self, leaving):
        self.must("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))
        free = word(self.must("cuMemGetInfo_v2", OUT, OUT)[0])
        return self.make("cuMemAlloc_v2", free - leaving)


def holder(machine, *flags):
    """A tenant with no CUDA process."""
    process = machine.start(*run_prefix(machine, *flags), "sh", "-c", "echo ready; read -r _")
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def available_gib():
    with open("/proc/meminfo") as lines:
        return next(int(x.split()[1]) for x in lines if x.startswith("MemAvailable")) * 1024 // GIB
