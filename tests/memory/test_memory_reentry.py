"""Calls made while the loader's lock is held, or from inside another call."""

from contextlib import contextmanager
from pathlib import Path

import pytest
from memory_support import (
    HANG_S,
    IN_FIRST_PID_NAMESPACE,
    OUT,
    Program,
    array_shape,
    unlimited,
    with_table,
)
from tenant_support import MIB, SUCCESS, eventually

with_and_without_quota = pytest.mark.parametrize("start", [Program, unlimited])
MAKERS = {"primary": ("cuDevicePrimaryCtxRetain", 0), "own": ("cuCtxCreate_v2", 0, 0)}
IN_CONSTRUCTOR = 1
# The caller's own lookups would wait for the loader.
NEEDED = ["cuDevicePrimaryCtxRetain", "cuCtxCreate_v2", "cuStreamCreate", "simHeldBytes"]
NEEDED += ["simObserveCalls", "cuInit", "cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel"]
# Elsewhere a process that opens NVML late cannot tell which entry is its own.


@contextmanager
def constructor_running(program):
    """Thread 1 is inside a library's constructor, and so holds the loader's lock."""
    for thread in (0, IN_CONSTRUCTOR, 2):
        with program.in_thread(thread):
            for name in NEEDED:
                program.must("look_up", name.encode())
    with program.in_thread(IN_CONSTRUCTOR):
        program.begin("load_plugin", bytes(program.machine.build / "tests/memory/plugin.so"))
        program.must("cuInit", 0)
    yield
    with program.in_thread(IN_CONSTRUCTOR):
        program.must("leave_constructor")


def assert_ends_exact(program):
    def agrees():
        program.figures()
        return program.charged() == program.held()

    assert eventually(agrees, HANG_S / 3), (program.charged(), program.held())


@with_and_without_quota
@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("thread", [0, IN_CONSTRUCTOR], ids=["beside", "inside"])
def test_a_context_made_during_a_constructor_is_charged(machine, start, maker, thread):
    program = start(machine)
    with constructor_running(program), program.in_thread(thread):
        context = program.make(*MAKERS[maker])
        assert program.charged() == pytest.approx(program.held(), abs=16 * MIB)
    program.must("cuCtxSetCurrent", context)
    # NVML is opened as soon as the loader is free.
    maps = Path(f"/proc/{program.process.pid}/maps")
    assert eventually(lambda: "libnvidia-ml" in maps.read_text(), HANG_S)
    if start is Program and IN_FIRST_PID_NAMESPACE:
        assert_ends_exact(program)
    program.finish()


@with_and_without_quota
def test_a_constructor_can_retain_the_context_that_another_thread_is_making(machine, start):
    program = start(machine)
    with constructor_running(program):
        with program.in_thread(2):
            program.must("tap_hold", b"cuDevicePrimaryCtxGetState", 1, 1)
            program.begin("cuDevicePrimaryCtxRetain", OUT, 0)
        assert eventually(lambda: program.result("tap_is_holding"), HANG_S)
        with program.in_thread(IN_CONSTRUCTOR):
            program.begin("cuDevicePrimaryCtxRetain", OUT, 0)
        program.must("tap_let_go")
        # The maker ends first, while the constructor still runs.
        with program.in_thread(2):
            made = program.end()
        with program.in_thread(IN_CONSTRUCTOR):
            assert program.end() == made
    assert made[0] == SUCCESS
    assert program.charged() == pytest.approx(program.held(), abs=16 * MIB)


@with_and_without_quota
def test_streams_and_code_do_not_wait_for_another_threads_constructor(machine, start):
    program = start(machine).open()
    before = program.held()
    with constructor_running(program):
        for _ in range(40):
            program.new_stream()
        program.run(program.function(with_table(32 * MIB)))
    assert program.held() > before + 32 * MIB
    program.assert_exact()


@with_and_without_quota
def test_a_profiler_may_ask_for_the_cards_figures_from_inside_any_call(machine, start):
    program = start(machine).open()
    program.must("tap_call_back")
    program.free_async(program.allocate_async(MIB))
    program.free_async(program.allocate(4 * MIB))
    program.synchronize()
    program.launch_graph(program.instantiate(program.capture(lambda: program.allocate_async(MIB))))
    program.must("cuArrayDestroy", program.make("cuArrayCreate_v2", array_shape(64, 64)))
    program.run(program.function(with_table(32 * MIB)))
    program.synchronize()
    assert program.count("cuMemGetInfo_v2") > program.count("cuMemPoolGetAttribute") > 0
    program.assert_exact()
