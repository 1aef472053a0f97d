"""On a partition, streams wait for each other exactly where they do on the bare driver."""

import ctypes
import json
import os
import threading
import time

import pytest
from cuda.bindings import driver as cu
from partition_support import GLOBAL_CAPTURE, GRANT, confined, sms_program
from sim_support import MIB, SECOND_NS, Gpu, error, ok
from tenant_support import run_prefix

KINDS = ("legacy", "per-thread", "blocking", "non-blocking")
WAITS = {("legacy", "per-thread"), ("legacy", "blocking")}
PATIENCE_NS = 20 * SECOND_NS


def stream_of(gpu, kind):
    default = {"legacy": 0, "per-thread": cu.CU_STREAM_PER_THREAD}
    return default[kind] if kind in default else gpu.stream(blocking=kind == "blocking")


def in_thread(gpu, call):
    """Returns once the thread has ended altogether, which `join` does not wait for."""
    answers = []
    thread = threading.Thread(target=lambda: (gpu.use(), answers.append(call())))
    thread.start()
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.001)
    return answers[0]


class Held:
    """A kernel that runs until the host lets it end."""

    def __init__(self, gpu, stream):
        self.gpu = gpu
        address, self.word = gpu.host_word()
        self.word.value = 0
        gpu.launch("wait_flag", stream, address, 1, PATIENCE_NS)

    def holds_up(self, event):
        """Lets it end, after work that nothing holds up has had ample time."""
        bystander = self.gpu.stream()
        self.gpu.work(bystander, 20_000)
        ok(cu.cuStreamSynchronize(bystander))
        waited = error(cu.cuEventQuery(event)) == "NOT_READY"
        self.word.value = 1
        ok(cu.cuCtxSynchronize())
        return waited


@confined(bare_too=True)
def test_only_the_legacy_stream_and_blocking_ones_wait_for_each_other():
    gpu = Gpu()
    waited = set()
    for first in KINDS:
        for second in set(KINDS) - {first}:
            held = Held(gpu, stream_of(gpu, first))
            if held.holds_up(gpu.stamp(stream_of(gpu, second))):
                waited.add((first, second))
    assert waited == WAITS | {(second, first) for first, second in WAITS}


@confined(bare_too=True)
def test_the_legacy_stream_waits_for_a_stream_that_is_gone():
    gpu = Gpu()
    stream = gpu.stream(blocking=True)
    held = Held(gpu, stream)
    ok(cu.cuStreamDestroy(stream))
    assert held.holds_up(gpu.stamp(0))


@confined(bare_too=True)
def test_each_thread_has_its_own_per_thread_stream():
    gpu = Gpu()
    held = Held(gpu, cu.CU_STREAM_PER_THREAD)
    assert not held.holds_up(in_thread(gpu, lambda: gpu.stamp(cu.CU_STREAM_PER_THREAD)))
    held = in_thread(gpu, lambda: Held(gpu, cu.CU_STREAM_PER_THREAD))
    assert not held.holds_up(in_thread(gpu, lambda: gpu.stamp(cu.CU_STREAM_PER_THREAD)))


@confined(bare_too=True, TRANCHE_LOG="quiet")  # the failed launch would be explained
def test_asking_about_the_legacy_stream_or_failing_on_it_ties_no_two_others():
    gpu = Gpu()
    first, second = gpu.stream(blocking=True), gpu.stream(blocking=True)
    for call, answer in [
        (lambda: cu.cuStreamQuery(0), "NOT_READY"),
        (lambda: gpu.try_launch("empty", 0, blocks=0), "INVALID_VALUE"),
        (lambda: cu.cuMemsetD8(0, 0, 1), "INVALID_VALUE"),
    ]:
        gpu.work(0, 1)
        held = Held(gpu, first)
        assert error(call()) == answer
        assert not held.holds_up(gpu.stamp(second))


@confined(TRANCHE_SIM_GPUS="2")
def test_a_copy_keeps_order_on_another_card_only_if_it_touches_it():
    here, there = Gpu(0), Gpu(1)
    first, second = there.stream(blocking=True), there.stream(blocking=True)
    far = ok(cu.cuMemAlloc(4))
    here.use()
    near, other = ok(cu.cuMemAlloc(4)), ok(cu.cuMemAlloc(4))
    for to, source in [(near, other), (near, far), (far, near)]:
        there.use()
        held = Held(there, first)
        here.use()
        ok(cu.cuMemcpy(to, source, 4))
        there.use()
        assert held.holds_up(there.stamp(second)) == (source is not other)


@pytest.mark.scenario
@confined(bare_too=True)
def test_the_legacy_stream_is_idle_at_once_when_all_work_has_finished():
    gpu = Gpu()
    word = ok(cu.cuMemAlloc(4))
    for _ in range(20):
        for kind in ("per-thread", "blocking"):
            stream = stream_of(gpu, kind)
            gpu.launch("empty", stream)
            ok(cu.cuStreamSynchronize(stream))
            ok(cu.cuStreamQuery(0))
        gpu.launch("empty", stream)
        ok(cu.cuStreamSynchronize(stream))
        ok(cu.cuStreamDestroy(stream))
        ok(cu.cuStreamQuery(0))
        gpu.read(word)
        ok(cu.cuStreamQuery(0))


@pytest.mark.scenario
@confined(bare_too=True)
def test_a_callback_is_told_the_stream_that_was_named():
    gpu, told = Gpu(), []
    pointer = ctypes.c_void_p
    callback = ctypes.CFUNCTYPE(None, pointer, ctypes.c_int, pointer)(
        lambda stream, status, data: told.append((stream or 0, status, data))
    )
    add = ctypes.CDLL("libcuda.so.1").cuStreamAddCallback
    streams = [int(stream_of(gpu, kind)) for kind in KINDS]
    for stream in streams:
        assert add(pointer(stream), callback, pointer(7), 0) == 0
        ok(cu.cuCtxSynchronize())
    assert told == [(stream, 0, 7) for stream in streams]


@pytest.mark.parametrize(
    ("copier", "launcher", "waits_for_launcher"),
    [
        (None, "legacy", False),
        (None, "blocking", True),
        ("blocking", "legacy", False),
        ("blocking", "legacy", True),
    ],
)
@confined(bare_too=True)
def test_racing_calls_run_one_after_the_other(copier, launcher, waits_for_launcher):
    """One thread is blocked in a copy while another launches a graph that sets 1 and later 2."""
    gpu, size = Gpu(), MIB
    source, target = ok(cu.cuMemAlloc(size)), bytearray(size)
    ok(cu.cuMemsetD32(source, 0, 1))
    free = gpu.stream()
    ok(cu.cuStreamBeginCapture(free, GLOBAL_CAPTURE))
    gpu.launch("set_flag", free, source, 1)
    gpu.work(free, 100_000)
    gpu.launch("set_flag", free, source, 2)
    graph = ok(cu.cuGraphInstantiate(ok(cu.cuStreamEndCapture(free)), 0))
    streams = {kind: stream_of(gpu, kind) for kind in ("legacy", "blocking")}

    def copy():
        gpu.use()
        if copier:
            ok(cu.cuMemcpyDtoHAsync(target, source, size, streams[copier]))
        else:
            ok(cu.cuMemcpyDtoH(target, source, size))

    target[0] = 9
    held = Held(gpu, 0)
    thread = threading.Thread(target=copy)
    thread.start()
    time.sleep(0.1)
    if not waits_for_launcher:
        threading.Timer(0.1, setattr, (held.word, "value", 1)).start()
    ok(cu.cuGraphLaunch(graph, streams[launcher]))
    assert not waits_for_launcher or error(cu.cuStreamQuery(0)) == "NOT_READY"
    held.word.value = 1
    thread.join()
    ok(cu.cuCtxSynchronize())
    assert target[0] in (0, 2)


@confined(bare_too=True)
def test_a_blocking_stream_is_captured_after_work_on_the_legacy_one():
    gpu = Gpu()
    stream, joined = gpu.stream(blocking=True), gpu.stream(blocking=True)
    counter = ok(cu.cuMemAlloc(4))
    gpu.launch("set_flag", 0, counter, 5)
    ok(cu.cuStreamBeginCapture(stream, GLOBAL_CAPTURE))
    ok(cu.cuStreamWaitEvent(joined, gpu.stamp(stream), 0))
    gpu.launch("add_one", joined, counter)
    ok(cu.cuStreamWaitEvent(stream, gpu.stamp(joined), 0))
    graph = ok(cu.cuGraphInstantiate(ok(cu.cuStreamEndCapture(stream)), 0))
    for each in (stream, 0, joined):
        ok(cu.cuGraphLaunch(graph, each))
    assert gpu.read(counter) == (8).to_bytes(4, "little")


@pytest.mark.parametrize("limits", [(), ("--compute", 50)], ids=["uncapped", "capped"])
def test_many_threads_get_exact_results(machine, limits):
    """The simulator refuses a green context that is current on two threads."""
    prefix = run_prefix(machine, "--sms", GRANT, *limits)
    result = machine.run(*prefix, sms_program(machine), "stress", 8, 1)
    assert (result.returncode, result.stderr) == (0, "")
    seen = json.loads(result.stdout)
    assert len(seen["union"]) == GRANT
    assert min(seen["trials"].values()) >= 8


@pytest.mark.gpu
def test_other_threads_graph_launches_cost_the_legacy_stream_no_wait(machine):
    """The real driver loses a wait that races one on the same stream."""
    stress = (sms_program(machine), "stress", 64, 10, "implicit-order", "graphs")
    result = machine.run(*run_prefix(machine, "--sms", GRANT), *stress)
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["trials"]["implicit-order"] >= 128
