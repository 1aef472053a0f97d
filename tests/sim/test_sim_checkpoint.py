"""The checkpoint API, called on a neighbour."""

import ctypes
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pynvml
import pytest
from cuda.bindings import driver as cu
from sim_support import GIB, MIB, SECOND_NS, Gpu, in_child, neighbour, ok, stay

RUNNING, LOCKED, CHECKPOINTED, FAILED = range(4)
INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, ILLEGAL_STATE = 1, 2, 3, 401
NOT_READY, NOT_SUPPORTED, UNKNOWN = 600, 801, 999
SMALL = {"TRANCHE_SIM_CARD": "p4"}


class Remote:
    def __init__(self, pid):
        self.pid, self.cuda = pid, ctypes.CDLL("libcuda.so.1")
        assert self.cuda.cuInit(0) == 0

    def state(self):
        state = ctypes.c_int()
        assert self.cuda.cuCheckpointProcessGetState(self.pid, ctypes.byref(state)) == 0
        return state.value

    def ask(self, action, timeout_ms=0):
        arguments = (ctypes.c_uint * 16)(timeout_ms)
        return self.cuda[f"cuCheckpointProcess{action}"](self.pid, arguments)

    def do(self, *actions):
        assert [self.ask(action) for action in actions] == [0] * len(actions)


def listed():
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    figures = {p.pid: p.usedGpuMemory for p in pynvml.nvmlDeviceGetComputeRunningProcesses(card)}
    return figures, pynvml.nvmlDeviceGetMemoryInfo(card, pynvml.nvmlMemory_v2).used


def hold(size):
    """Prints the first bytes of its memory for each line that it reads."""
    gpu = Gpu()
    address = ok(cu.cuMemAlloc(size))
    ok(cu.cuMemcpyHtoD(address, b"kept", 4))
    print("ready", flush=True)
    for _ in sys.stdin:
        print(gpu.read(address).decode(), flush=True)


def ask_for_data(process):
    process.stdin.write(b"\n")
    process.stdin.flush()
    return process.stdout.readline()


@in_child(**SMALL)
def test_memory_leaves_the_card_and_comes_back_while_calls_wait():
    with neighbour(hold, 256 * MIB) as process, ThreadPoolExecutor() as pool:
        remote, before = Remote(process.pid), listed()
        remote.do("Lock")
        assert (remote.state(), listed()) == (LOCKED, before)
        data = pool.submit(ask_for_data, process)
        began = time.monotonic()
        remote.do("Checkpoint")
        assert time.monotonic() - began > before[0][process.pid] / (1.31 * GIB)
        assert (remote.state(), listed()) == (CHECKPOINTED, ({}, 0))
        remote.do("Restore")
        assert (remote.state(), listed(), data.done()) == (LOCKED, before, False)
        remote.do("Unlock")
        assert (remote.state(), data.result()) == (RUNNING, b"kept\n")


@in_child(**SMALL)
def test_each_step_needs_the_state_before_it():
    with neighbour(hold, MIB) as process:
        remote = Remote(process.pid)
        actions = {"Lock", "Checkpoint", "Restore", "Unlock"}
        allowed = {RUNNING: {"Lock"}, LOCKED: {"Checkpoint", "Unlock"}, CHECKPOINTED: {"Restore"}}
        for step in ("Lock", "Checkpoint", "Restore", "Unlock"):
            for action in actions - allowed[remote.state()]:
                assert remote.ask(action) == ILLEGAL_STATE
            remote.do(step)
    assert Remote(process.pid).ask("Lock") == NOT_INITIALIZED
    assert Remote(0).ask("Lock") == INVALID_VALUE


def wait_for_host():
    gpu = Gpu()
    address, word = gpu.host_word()
    gpu.launch("wait_flag", gpu.stream(), address, 1, 60 * SECOND_NS)
    print("ready", flush=True)
    sys.stdin.readline()
    word.value = 1
    print("set", flush=True)
    sys.stdin.read()


@in_child()
def test_a_lock_waits_for_submitted_work_until_its_timeout():
    with neighbour(wait_for_host) as process:
        remote = Remote(process.pid)
        assert (remote.ask("Lock", timeout_ms=30), remote.state()) == (NOT_READY, RUNNING)
        assert ask_for_data(process) == b"set\n"
        remote.do("Lock")


@in_child(**SMALL)
def test_a_restore_with_no_room_changes_nothing():
    with neighbour(hold, 128 * MIB) as process:
        remote = Remote(process.pid)
        remote.do("Lock", "Checkpoint")
        filler = ok(cu.cuMemAlloc(Gpu().free_bytes() - 64 * MIB))
        before = listed()
        assert remote.ask("Restore") == OUT_OF_MEMORY
        assert (remote.state(), listed()) == (CHECKPOINTED, before)
        ok(cu.cuMemFree(filler))
        remote.do("Restore", "Unlock")
        assert ask_for_data(process) == b"kept\n"


def hold_immovable(kind):
    Gpu()
    if kind == "managed":
        ok(cu.cuMemAllocManaged(MIB, 1))
    else:
        ok(cu.cuIpcGetMemHandle(ok(cu.cuMemAlloc(MIB))))
    stay()


@pytest.mark.parametrize("kind", ["managed", "exported"])
@in_child()
def test_some_memory_cannot_be_moved(kind):
    with neighbour(hold_immovable, kind) as process:
        remote = Remote(process.pid)
        remote.do("Lock")
        assert (remote.ask("Checkpoint"), remote.state()) == (NOT_SUPPORTED, LOCKED)


@in_child(**SMALL)
def test_a_stopped_process_does_not_answer_and_a_killed_one_ends_the_wait():
    with neighbour(hold, MIB) as process, ThreadPoolExecutor() as pool:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        result = pool.submit(Remote(process.pid).ask, "Lock", 1)
        time.sleep(0.1)
        assert not result.done()
        process.kill()
        assert result.result() == NOT_INITIALIZED


@in_child(TRANCHE_SIM_DRIVER="12060")
def test_an_old_driver_has_none_of_it():
    remote, address = Remote(os.getpid()), ctypes.c_void_p()
    name, flags = b"cuCheckpointProcessLock", ctypes.c_uint64()
    remote.cuda.cuGetProcAddress_v2(name, ctypes.byref(address), 12060, flags, None)
    assert (address.value, remote.ask("Lock")) == (None, NOT_SUPPORTED)


@in_child(TRANCHE_SIM_FAIL="cuCheckpointProcessCheckpoint:1", **SMALL)
def test_a_planned_failure_fails_the_asker_s_call_and_breaks_the_process_that_is_moved():
    with neighbour(hold, MIB) as process:
        remote = Remote(process.pid)
        remote.do("Lock")
        assert (remote.ask("Checkpoint"), remote.state()) == (UNKNOWN, LOCKED)
        assert (remote.ask("Checkpoint"), remote.state()) == (UNKNOWN, FAILED)
