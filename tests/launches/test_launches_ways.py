"""Every way to launch explains itself, and disturbs nothing."""

import errno

import pytest
from cli_support import MIB, status
from launches_support import (
    INVALID_VALUE,
    OUT_OF_MEMORY,
    OUT_OF_RESOURCES,
    REGISTERS,
    TOO_LARGE,
    Program,
)

WAYS = ["kernel", "per_thread", "ex", "capture", "node", "any_node", "child", "changed_node"]
WAYS += ["changed_executable"]


@pytest.mark.scenario
@pytest.mark.parametrize("flags", [(), ("--sms=32",)], ids=["whole", "confined"])
@pytest.mark.parametrize("handles", ["functions", "kernels"])
def test_each_way(machine, handles, flags):
    program = Program(machine, *flags, options=[handles])
    for way in WAYS:
        assert program.fails(OUT_OF_RESOURCES, f"by_{way}", way, block=300) == REGISTERS
        assert "opting in" in program.fails(INVALID_VALUE, f"by_{way}", way, shared=50_000)
        program.launches(f"by_{way}", way, block=256, shared=49152)
    assert status(machine)["tenants"][0]["failed_launches"] == 2 * len(WAYS)


@pytest.mark.scenario
def test_a_failure_that_spoils_a_capture_is_explained_without_its_streams_context(machine):
    program = Program(machine)
    assert program.do("context_of_a_spoilt_stream") == 901
    (line,) = program.said()
    assert line.startswith("tranche: plain failed to launch: its grid of 0 x 1 x 1 blocks is empty")


@pytest.mark.scenario
@pytest.mark.parametrize("handles", ["functions", "kernels"])
def test_an_update_of_a_graph_after_its_kernels_size_was_lowered(machine, handles):
    program = Program(machine, options=[handles])
    assert program.do("update_after_lowering", "plain", 90_000, 90_000, 1000) == 0
    assert program.do("update_after_lowering", "plain", 0, 90_000, 1000) == OUT_OF_RESOURCES
    (line,) = program.said()
    assert line.startswith(
        "tranche: plain failed to launch in a graph: it asks for 90,000 bytes of dynamic shared "
        "memory a block, and has opted in to only 1,000."
    )


@pytest.mark.scenario
def test_the_legacy_ways(machine):
    program = Program(machine)
    for call in ("cuLaunch", "cuLaunchGrid", "cuLaunchGridAsync"):
        name = f"by_{call}"
        assert program.fails(OUT_OF_RESOURCES, name, "legacy", block=300, call=call) == REGISTERS
        program.launches(name, "legacy", block=256, call=call)


def test_a_launch_on_several_devices(machine):
    assert Program(machine).fails(TOO_LARGE, "step_medium", "devices", block=300) == REGISTERS


@pytest.mark.scenario
def test_a_capture_the_context_and_the_capture_mode_are_left_alone(machine):
    program = Program(machine, options=["kernels"])
    untouched = {"result": OUT_OF_RESOURCES, "context": None, "mode": 0, "nodes": 1}
    assert program.do("fail_beside_a_capture") == untouched
    assert program.said() == [f"tranche: step_medium failed to launch: {REGISTERS}"]


def test_errno_is_left_alone_even_if_the_line_cannot_be_written(machine):
    program = Program(machine)
    program.launches("step_medium")
    program.evaluate("os.close(2)")
    assert program.do("errno_after_failure", errno.EDOM) == [OUT_OF_RESOURCES, errno.EDOM]


def test_a_bad_handle_gets_the_drivers_error_and_no_guess(machine):
    program = Program(machine)
    launch = "cu.cuLaunchKernel(c_void_p(0x1230), 1, 1, 1, 300, 1, 1, 0, stream, arguments, None)"
    assert program.evaluate(launch) == 400
    *_, misuse, line = program.said()
    assert "cuLaunchKernel used a handle" in misuse, "nothing may touch the handle after that"
    assert line.endswith(
        "a kernel failed to launch: the call returned CUDA_ERROR_INVALID_HANDLE (400)."
    )


@pytest.mark.parametrize(
    ("call", "way", "name"),
    [("cuLaunchKernel", "kernel", "plain"), ("cuGraphLaunch", "node", "a graph")],
)
def test_an_unknown_cause_is_counted_and_not_guessed(machine, call, way, name):
    program = Program(machine, TRANCHE_SIM_FAIL=f"{call}:1")
    assert program.do("launch", "plain", way) == 999
    text = f"{name} failed to launch: the call returned CUDA_ERROR_UNKNOWN (999)."
    assert program.said() == [f"tranche: {text}"]
    assert status(machine)["tenants"][0]["last_launch_failure"] == text


def test_a_graph_call_that_fails_for_no_kernel_is_no_failed_launch(machine):
    program = Program(machine)
    program.launches("plain", "node")
    bad_flags = "cu.cuGraphInstantiateWithFlags(byref(c_void_p()), client.graph, c_uint64(1 << 40))"
    assert (program.evaluate(bad_flags), program.said()) == (INVALID_VALUE, [])
    assert status(machine)["tenants"][0]["failed_launches"] == 0


def test_a_stack_that_the_gpu_itself_cannot_hold_is_not_put_down_to_the_quota(machine):
    program = Program(machine)
    reason = program.fails(OUT_OF_MEMORY, "vast")
    assert reason.startswith("a stack of 400,000 bytes for each of the 270,336 threads")
    assert "Free some memory, or use less stack" in reason
    assert "CUDA allows no more than 512 KiB" in program.fails(INVALID_VALUE, "bottomless")

    program = Program(machine, "--name=limited", "--memory=2G")
    assert program.do("launch", "vast") == OUT_OF_MEMORY
    assert "The whole GPU has only" in program.said()[-1]


def test_an_earlier_refusal_is_not_blamed_for_the_drivers_own(machine):
    hog = Program(machine, "--name=hog")
    program = Program(machine, "--memory=8G")
    allocate = "cu.cuMemAlloc_v2(byref(c_uint64()), c_size_t({} << 30))"
    assert hog.evaluate(allocate.format(76)) == 0
    assert program.evaluate(allocate.format(9)) == OUT_OF_MEMORY
    program.said()
    reason = program.fails(OUT_OF_MEMORY, "deep")
    assert ("the GPU has" in reason, "quota" in reason) == (True, False)


def test_a_gpu_without_clusters(machine):
    program = Program(machine, TRANCHE_SIM_CARD="p4")
    assert "this GPU has none" in program.fails(912, "plain", "ex", grid=2, cluster=2)


@pytest.mark.scenario
@pytest.mark.no_sanitizer("the sanitizers refuse RTLD_DEEPBIND")
def test_a_client_that_loads_the_driver_as_julia_does(machine):
    program = Program(machine, "--report", options=["julia"])
    reserved, in_use = program.do("take_from_own_pool", 300 * MIB, 212 * MIB)
    assert (reserved >= 512 * MIB, in_use) == (True, 300 * MIB)
    name = "_Z11step_medium13CuDeviceArrayI7Float64Li1ELi1EE"
    assert program.do("launch", name, block=300) == OUT_OF_RESOURCES
    (line,) = program.said()
    assert "step_medium" in line
    assert line.endswith(f" failed to launch: {REGISTERS}")
    program.launches(name, block=256)

    text = f"step_medium(CuDeviceArray<Float64, 1, 1>) failed to launch: {REGISTERS}"
    (tenant,) = status(machine)["tenants"]
    assert tenant["memory_pool_reserved_bytes"] == reserved
    assert tenant["memory_pool_in_use_bytes"] == in_use
    assert (tenant["memory_allocation_bytes"], tenant["last_launch_failure"]) == (0, text)
    failures, kinds, _ = program.finish()
    assert failures == f"tranche: job: 1 launch failed; the last: {text}"
    assert f"allocations 0 B, pools {reserved // MIB} MiB," in kinds
