"""The loads, the benchmark and the demo, on the simulator. No test here depends on speed."""

import json
import re
import shutil
import sys

import pytest
from bench_support import BENCH, benchmark, plain_build, rows
from harness.loads import LOADS
from harness.rig import Rig

SHAPES = [load.name for load in LOADS.values() if not load.is_framework]
BRIEF = ("--bare-seconds", "0.2", "--seconds", "0.2")


def load(machine, *arguments, **options):
    return machine.run(machine.build / "bench" / "load", *arguments, **options)


def test_the_catalogue_lists_every_shape(machine):
    assert sorted(load(machine, "list").stdout.split()) == sorted(SHAPES)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_runs_until_its_deadline(machine, shape):
    result = load(machine, shape, "50", input="0.02\n")
    assert result.returncode == 0, result.stderr
    ready, run = map(json.loads, result.stdout.splitlines())
    assert ready == {"ready": True}
    assert len(run["timelines"]) == {"threads": 4, "two-processes": 2}.get(shape, 1)
    for ends in run["timelines"]:
        assert ends == sorted(ends)
        assert run["start"] < ends[0]
        assert ends[-1] >= run["start"] + 0.0199


def test_calibration_finds_the_speed_of_the_simulator(machine):
    card = json.loads(load(machine, "calibrate").stdout)
    assert card["iterations_per_us"] == pytest.approx(500, rel=0.05)
    assert card["sm_count"] == 132


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing", "500"], "usage"),
        (["graph", "fast"], "ITERATIONS_PER_US"),
        (["graph", "500", "-1"], "SECONDS"),
    ],
)
def test_the_load_refuses_bad_arguments(machine, arguments, cause):
    result = load(machine, *arguments)
    assert result.returncode == 2
    assert cause in result.stderr


def test_a_failed_driver_call_is_named(machine):
    result = load(machine, "calibrate", env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 1
    assert "cuInit(0) gave 100 (CUDA_ERROR_NO_DEVICE)" in result.stderr


def test_a_share_can_be_measured_under_any_prefix(machine):
    """The prefix makes each kernel 50 times as long: a 2% share, far outside any noise."""
    slower = ("sh", "-c", 'exec "$0" "$1" 25000')
    rig = Rig(machine.build, machine.environment())
    share = rig.measure_share("kernels-1ms", slower, seconds=0.4, settle_s=0.1, bare_s=0.3)
    assert 1 < share.percent < 30


@plain_build
def test_a_failing_peer_costs_only_its_own_rows(machine):
    peers = (
        *("--peer", "Broken=sh -c 'echo no {percent} here >&2; exit 3'"),
        *("--peer", "Idle=env", "--peer-settle", "Idle=0.1"),
    )
    result = benchmark(machine, "--sections", "busy", "--loads", "graph", *BRIEF, *peers)
    assert result.returncode == 1, result.stderr
    bare, ours, broken, idle = rows(machine)
    assert bare["steps_per_s"] > 0
    assert ours["percent"] > 0
    assert broken["error"] == "ended with status 3: no 33 here"
    assert idle["percent"] > 0
    tables = (machine.scratch / "results.md").read_text()
    assert "SIMULATED" in tables
    assert "| Load | Right | Tranche | Broken | Idle |" in tables


@plain_build
def test_the_overheads_are_measured_through_the_library(machine):
    rounds = ("--launch-rounds", "1", "--startup-rounds", "2")
    result = benchmark(machine, "--sections", "launch,startup", *rounds)
    assert "0 failed" in result.stdout, result.stdout + result.stderr
    judged = [(row["limiter"], row["unit"]) for row in rows(machine) if "met" in row]
    assert judged == [("Tranche", "ns"), ("Tranche", "ms"), ("Tranche", "MiB")]


@plain_build
def test_a_missing_framework_is_skipped_with_the_reason(machine):
    (machine.scratch / "cupy.py").write_text("raise ModuleNotFoundError('no CuPy here')")
    machine.env["PYTHONPATH"] = str(machine.scratch)
    result = benchmark(machine, "--sections", "frameworks", "--loads", "cupy")
    assert result.returncode == 0, result.stderr
    assert [row["skipped"] for row in rows(machine)] == ["no CuPy here"] * 2


STAND_IN_TRANSFORMER = """
import ctypes, os, sys, time, types

def load(on_cpu):
    from workload import Workload
    cuda = ctypes.CDLL("libcuda.so.1")
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
    return Workload("", lambda: time.sleep(float(os.environ.get("STEP_S", 0.002))), bytes)

sys.modules["torch_inference"] = types.SimpleNamespace(LOADS={"transformer-eager": load})
"""


@plain_build
def test_turns_find_a_limiter_that_slows_a_load(machine):
    """The peer makes each step 25 times as long, which is far outside any noise."""
    (machine.scratch / "sitecustomize.py").write_text(STAND_IN_TRANSFORMER)
    machine.env["PYTHONPATH"] = str(machine.scratch)
    peers = ("--peer", "Slow=env STEP_S=0.05", "--peer", "Broken=false")
    benchmark(machine, "--sections", "paired", "--pairs", "2", "--paired-seconds", "0.5", *peers)
    ours, slow, broken = rows(machine)
    assert ours["low_percent"] <= ours["paired_percent"] <= ours["high_percent"]
    assert ours["throttled_percent"] == 0
    assert 1 < slow["paired_percent"] < 40 < ours["paired_percent"]
    assert slow["turns_each"] % 2 == 0
    assert broken["error"] == "ended with status 1"


@plain_build
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--loads", "grpah"], "'grpah' is not one of"),
        (["--sharing-cases", "nine"], "'nine' is not one of"),
        (["--seconds", "0"], "not above 0"),
        (["--pairs", "1"], "at least 2"),
        (["--peer", "env"], "NAME=VALUE"),
        (["--peer", "A=env X={portion}"], "portion"),
        (["--peer-settle", "A=1"], "no --peer is named 'A'"),
        (["--sections", "light", "--loads", "graph"], "none of these loads"),
    ],
)
def test_the_benchmark_refuses_bad_arguments(machine, arguments, cause):
    result = benchmark(machine, *arguments)
    assert result.returncode == 2
    assert cause in result.stderr


@plain_build
def test_the_demo_falls_back_to_the_simulator_and_says_so(machine):
    command = (sys.executable, BENCH / "demo.py", "--build-dir", machine.build, "--seconds", "1")
    result = machine.run(*command, env={"LD_LIBRARY_PATH": None, "CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 0, result.stderr
    assert "Using the simulated GPU, because no real GPU answered" in result.stdout
    bare, capped = map(int, re.findall(r"(\d+) kernels/s", result.stdout))
    # Uncapped, the simulator runs 5,000 such kernels a second. A busy host only lowers that.
    assert bare > 0
    assert 0 < capped < 5000 * 0.4


@plain_build
def test_a_load_is_capped_under_hamis_variables_and_by_an_installed_program(machine):
    home = machine.scratch / "{elsewhere}"
    for part in ("bin", "lib"):
        shutil.copytree(machine.build / part, home / part)
    ways = ("--drop-in", "--installed", home / "bin" / "tranche")
    result = benchmark(machine, "--sections", "busy", "--loads", "kernels-1ms", *BRIEF, *ways)
    assert "0 failed" in result.stdout, result.stdout + result.stderr
    _, *capped = rows(machine)
    assert [row["limiter"] for row in capped] == ["Tranche", "Drop-in", "Installed"]
    assert all(0 < row["percent"] < 75 for row in capped), capped
