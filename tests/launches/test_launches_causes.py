"""Each cause is named, the largest size that it gives launches, and one step more fails."""

import re
import shutil

import pytest
from cli_support import changed
from launches_client import DYNAMIC_SHARED, HEAD, KERNELS, LARGE_CLUSTERS
from launches_support import (
    BAD_CLUSTER,
    INVALID_VALUE,
    OUT_OF_MEMORY,
    OUT_OF_RESOURCES,
    REGISTERS,
    TOO_LARGE,
    Program,
    same,
)

pytestmark = pytest.mark.scenario
both_handles = pytest.mark.parametrize("handles", ["functions", "kernels"])
SM_COUNT, OPTED_SHARED, HAS_CLUSTERS = 16, 97, 120


def with_clusters(machine, *flags, **options):
    program = Program(machine, *flags, **options)
    if not program.do("card", HAS_CLUSTERS):
        pytest.skip("this GPU has no clusters")
    return program


@both_handles
def test_blocks_and_grids(machine, handles):
    program = Program(machine, options=[handles])
    assert program.fails(OUT_OF_RESOURCES, "step_medium", block=300) == REGISTERS
    assert program.holds_to(REGISTERS, "step_medium", block=same) == 256

    reason = program.fails(INVALID_VALUE, "plain", block=(32, 33))
    assert reason.startswith("1,056 (32 x 33 x 1) threads a block exceed the 1,024 that this GPU")
    assert program.holds_to(reason, "plain", block=same) == 1024
    reason = program.fails(INVALID_VALUE, "step_medium", block=2048)
    assert reason.endswith("Use at most 256 threads, the most for this kernel.")

    reason = program.fails(INVALID_VALUE, "plain", block=(1, 1, 100))
    assert "block of 1 x 1 x 100 threads has 100 in z, and this GPU allows 64" in reason
    assert program.holds_to(reason, "plain", block=lambda z: (1, 1, z)) == 64

    reason = program.fails(INVALID_VALUE, "bounded", block=256)
    assert reason.startswith("256 threads a block exceed the launch bounds of 128")
    assert program.holds_to(reason, "bounded", block=same) == 128

    reason = program.fails(INVALID_VALUE, "plain", grid=(2, 70000))
    assert "grid of 2 x 70000 x 1 blocks has 70,000 in y, and this GPU allows 65,535" in reason
    assert program.holds_to(reason, "plain", grid=lambda y: (2, y)) == 65535
    assert "at most 2,147,483,647 blocks in x" in program.fails(1, "bounded", grid=2**31)
    assert "grid of 0 x 1 x 1 blocks is empty" in program.fails(1, "plain", grid=0)
    assert "block of 32 x 0 x 1 threads is empty" in program.fails(1, "plain", block=(32, 0))

    reason = program.fails(OUT_OF_RESOURCES, "plain", packed=4096)
    assert reason.startswith("it was given 4,096 bytes of arguments, and takes 8.")
    program.launches("plain", packed=8)


@both_handles
def test_dynamic_shared_memory(machine, handles):
    program = Program(machine, options=[handles])
    reason = program.fails(INVALID_VALUE, "tiled", shared=50_000)
    assert "50,000 bytes of dynamic shared memory a block beside 8,192 static" in reason
    assert "may have 40,960 without opting in" in reason
    assert "MaxDynamicSharedMemorySize attribute to 50,000" in reason
    assert program.holds_to(reason, "tiled", shared=same) == 40960
    assert program.do("set", "tiled", DYNAMIC_SHARED, 50_000) == 0
    program.launches("tiled", shared=50_000)

    assert program.do("set", "tiled", DYNAMIC_SHARED, 1000) == 0
    reason = program.fails(INVALID_VALUE, "tiled", shared=2000)
    assert "has opted in to only 1,000" in reason
    assert program.holds_to(reason, "tiled", shared=same) == 1000

    most = program.do("card", OPTED_SHARED)
    reason = program.fails(INVALID_VALUE, "tiled", shared=300_000)
    assert f"this GPU allows {most:,} in all" in reason
    assert "opt in" in reason
    assert program.do("set", "tiled", DYNAMIC_SHARED, most - 8192) == 0
    assert program.holds_to(reason, "tiled", shared=same) == most - 8192


@both_handles
def test_cooperative_grids(machine, handles):
    program = Program(machine, options=[handles])
    sms = program.do("card", SM_COUNT)
    reason = program.fails(TOO_LARGE, "step_medium", "cooperative", grid=9999, block=256)
    assert f"all its 9,999 blocks resident at once, and this GPU's {sms} SMs hold {sms}," in reason
    assert "Tranche" not in reason
    assert program.holds_to(reason, "step_medium", "cooperative", grid=same, block=256) == sms
    reason = program.fails(TOO_LARGE, "plain", "ex", grid=99999, cooperative=True)
    program.holds_to(reason, "plain", "ex", grid=same, cooperative=True)
    reason = program.fails(TOO_LARGE, "tiled", "node", grid=99999, cooperative=True)
    program.holds_to(reason, "tiled", "node", grid=same, cooperative=True)

    # The driver gives these the code of a grid that is too large.
    assert program.fails(TOO_LARGE, "step_medium", "cooperative", block=300) == REGISTERS
    assert "without opting in" in program.fails(TOO_LARGE, "plain", "cooperative", shared=60_000)


@both_handles
def test_clusters(machine, handles):
    program = with_clusters(machine, options=[handles])
    reason = program.fails(BAD_CLUSTER, "plain", "ex", grid=16, cluster=16)
    assert "cluster of 16 blocks exceeds the portable size of 8" in reason
    assert program.holds_to(reason, "plain", "ex", grid=same, cluster=same) == 8
    assert program.do("set", "plain", LARGE_CLUSTERS, 1) == 0
    reason = program.fails(BAD_CLUSTER, "plain", "ex", grid=32, cluster=32)
    assert "cluster of 32 blocks does not fit on this GPU's" in reason
    assert program.holds_to(reason, "plain", "ex", grid=same, cluster=same) == 16

    reason = program.fails(BAD_CLUSTER, "plain", "ex", grid=(16, 3), cluster=(2, 2))
    assert reason.endswith("into clusters of 2 x 2 x 1. Use a multiple of 2 blocks in y.")
    assert "0 x 1 x 1 blocks is empty" in program.fails(912, "plain", "ex", cluster=(0, 1))
    assert "multiple of 2 blocks in x" in program.fails(BAD_CLUSTER, "paired", grid=3)
    reason = program.fails(BAD_CLUSTER, "paired", "ex", grid=4, cluster=4)
    assert reason.endswith("Use a cluster of 2 x 1 x 1.")
    program.launches("paired", "ex", grid=4, cluster=2)
    assert "the launch names none" in program.fails(BAD_CLUSTER, "clustered")
    assert "portable size" in program.fails(BAD_CLUSTER, "bounded", "node", grid=9, cluster=9)


def test_bounds_that_only_the_drivers_log_tells(machine):
    program = with_clusters(machine, options=["kernels"])
    if not program.evaluate("hasattr(cu, 'cuLogsDumpToMemory')"):
        pytest.skip("this driver has no log")
    assert program.fails(INVALID_VALUE, "exact", block=128).endswith("Use a block of 64 x 2 x 1.")
    program.launches("exact", block=(64, 2))
    # The log still holds that complaint, about a block of the same size.
    no_arguments = "cu.cuLaunchKernel(handle('plain'), 1, 1, 1, 128, 1, 1, 0, stream, None, None)"
    assert program.evaluate(no_arguments) == INVALID_VALUE
    assert program.said() == [
        "tranche: plain failed to launch: the call returned CUDA_ERROR_INVALID_VALUE (1). "
        "The cause is unknown."
    ]
    reason = program.fails(BAD_CLUSTER, "few", "ex", grid=4, cluster=4)
    assert "exceeds the launch bounds of 2" in reason
    assert program.holds_to(reason, "few", "ex", grid=same, cluster=same) == 2


@both_handles
def test_a_limit_on_sms_is_blamed_only_where_the_whole_gpu_would_do(machine, handles):
    program = with_clusters(machine, "--sms=32", options=[handles])
    reason = program.fails(TOO_LARGE, "step_medium", "cooperative", grid=64, block=256)
    assert "the 32 SMs that Tranche's --sms limit grants hold 32, at 1 each" in reason
    assert "Tranche's limit is the cause" in reason
    assert program.holds_to(reason, "step_medium", "cooperative", grid=same, block=256) == 32
    reason = program.fails(TOO_LARGE, "plain", "cooperative", grid=99999)
    assert re.search(r"It would not fit on all \d+ SMs either\.$", reason)

    assert program.do("set", "plain", LARGE_CLUSTERS, 1) == 0
    reason = program.fails(BAD_CLUSTER, "plain", "ex", grid=16, cluster=16)
    assert "does not fit on the 32 SMs that Tranche's --sms limit grants" in reason
    assert "Tranche's limit is the cause" in reason
    program.holds_to(reason, "plain", "ex", grid=same, cluster=same)
    assert program.fails(OUT_OF_RESOURCES, "step_medium", block=300, default_stream=1) == REGISTERS


@pytest.mark.parametrize(
    ("handles", "way"),
    [("functions", "kernel"), ("kernels", "capture"), ("functions", "changed_executable")],
)
def test_a_stack_beyond_the_quota(machine, handles, way):
    program = Program(machine, "--memory=2G", options=[handles])
    assert program.do("launch", "deep", way) == OUT_OF_MEMORY
    line = program.said()[-1]
    assert re.match(r"tranche: deep failed to launch.*: a stack of 16,384 bytes for each", line)
    assert "of its 2 GiB quota. Tranche's limit is the cause." in line
    needed_mib = int(re.search(r"Raise --memory to (\d+)M", line)[1])
    changed(machine, "job", f"--memory={needed_mib - 32}M")
    assert program.do("launch", "deep", way) == OUT_OF_MEMORY
    changed(machine, "job", f"--memory={needed_mib}M")
    assert program.do("launch", "deep", way) == 0


@both_handles
def test_code_for_another_gpu(machine, handles):
    program = Program(machine, options=[handles])
    own = 10 * program.do("card", 75) + program.do("card", 76)
    advice = f"it was built for compute_120, and this GPU is sm_{own}. Build it for sm_{own},"
    if own >= 120:
        pytest.skip("this GPU runs that code")
    path = machine.scratch / "newer.ptx"
    path.write_text("// .target sm_50\n" + HEAD.format(120).replace("7.8", "8.7") + KERNELS["few"])
    assert program.do("load", "plain", target=120) != 0
    assert program.do("load", "few", path=str(path)) != 0
    names = ["plain", "few"] if handles == "kernels" else ["GPU code", path]
    for name, line in zip(names, program.said(), strict=True):
        assert line.startswith(f"tranche: {name} failed to load: {advice}")


def test_a_library_with_code_for_this_gpu_may_try_code_for_others(machine):
    mixed, foreign = machine.scratch / "mixed.so", machine.scratch / "foreign.so"
    for copy in (mixed, foreign):
        shutil.copy(machine.build / "tests" / "launches" / "images.so", copy)
    program = Program(machine, "--report", TRANCHE_LOG="warn")
    if program.do("card", 75) >= 12:
        pytest.skip("this GPU runs that code")
    assert program.do("look_up_embedded", str(mixed), "for_all", "for_newer") != 0
    assert program.said() == []
    assert program.do("look_up_embedded", str(foreign), "for_newer") != 0
    (line,) = program.said()
    assert line.startswith("tranche: plain failed to load: it was built for compute_120")
    assert program.finish()[0].startswith("tranche: job: 1 launch failed")

    curious = Program(machine, "--name=curious", TRANCHE_LOG="info")
    assert curious.do("look_up_embedded", str(mixed), "for_all", "for_newer") != 0
    assert curious.said()[-1] == line
