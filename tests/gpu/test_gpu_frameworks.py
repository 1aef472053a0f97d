"""Unmodified frameworks under `tranche run`, on a real card."""

import importlib.util
import json
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu

PROGRAMS = Path(__file__).resolve().parent / "programs"
FRAMEWORK_LOAD = Path(__file__).resolve().parents[2] / "bench" / "frameworks" / "main.py"
GIB = 2**30
QUOTA_BYTES = 4 * GIB
QUOTA = ("--memory", "4G")


def installed(module):
    return importlib.util.find_spec(module) is not None


def needs(module):
    return pytest.mark.skipif(not installed(module), reason=f"{module} is not installed")


def run_program(machine, limits, program, *arguments, env=None):
    command = (sys.executable, PROGRAMS / program, *arguments)
    result = machine.run(machine.tranche, "run", *limits, "--", *command, env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def next_message(process):
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return json.loads(line)


def assert_refused_at_the_quota(seen):
    assert seen["totals"] == [QUOTA_BYTES, QUOTA_BYTES]
    assert seen["refusal"] is not None
    assert QUOTA_BYTES - GIB <= seen["held_bytes"] <= QUOTA_BYTES
    assert seen["held_again_bytes"] >= QUOTA_BYTES // 2


@needs("torch")
@pytest.mark.parametrize("backend", ["native", "cudaMallocAsync"])
def test_pytorch_sees_the_quota_and_recovers_from_reaching_it(machine, backend):
    env = {"PYTORCH_CUDA_ALLOC_CONF": f"backend:{backend}", "PYTORCH_ALLOC_CONF": None}
    seen = run_program(machine, QUOTA, "fill_memory.py", "torch", env=env)
    assert seen["backend"] == backend
    assert_refused_at_the_quota(seen)


@needs("cupy")
def test_cupy_sees_the_quota_and_recovers_from_reaching_it(machine):
    assert_refused_at_the_quota(run_program(machine, QUOTA, "fill_memory.py", "cupy"))


@needs("jax")
def test_jax_sizes_its_pool_by_the_quota_and_recovers_from_filling_it(machine):
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "true", "XLA_PYTHON_CLIENT_MEM_FRACTION": None}
    seen = run_program(machine, QUOTA, "fill_memory.py", "jax", env=env)
    assert QUOTA_BYTES // 2 <= seen["pool_bytes"] <= QUOTA_BYTES
    assert "RESOURCE_EXHAUSTED" in seen["refusal"]
    assert QUOTA_BYTES // 2 <= seen["held_bytes"] <= QUOTA_BYTES
    assert seen["held_again_bytes"] >= QUOTA_BYTES // 4


@needs("torch")
def test_results_equal_those_of_a_bare_run(machine):
    """All the runs start together, because most of their time goes on imports."""
    modules = {
        "data-loader": "torchvision",
        "transformer-graph": "torch",
        "triton": "triton",
        "jax": "jax",
        "cupy": "cupy",
    }
    limited = (machine.tranche, "run", "--memory", "8G", "--compute", "33%", "--")
    runs = {}
    for load in (load for load, module in modules.items() if installed(module)):
        env = {"TRANCHE_STATE_DIR": machine.scratch / load}
        command = (sys.executable, FRAMEWORK_LOAD, load)
        runs[load] = [machine.start(*prefix, *command, env=env) for prefix in ((), limited)]
        for process in runs[load]:
            process.stdin.write("warm up\n0.01\n")
            process.stdin.flush()
    bare, capped = ({load: next_message(runs[load][side]) for load in runs} for side in (0, 1))
    assert all("digest" in message for message in bare.values()), bare
    assert capped == bare


@needs("torch")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_belong_to_one_tenant(machine, method):
    command = (sys.executable, PROGRAMS / "start_workers.py", method)
    parent = machine.start(machine.tranche, "run", *QUOTA, "--name", "pool", "--", *command)
    workers = next_message(parent)

    status = machine.run(machine.tranche, "status", "--json")
    assert status.returncode == 0, status.stderr
    (tenant,) = json.loads(status.stdout)["tenants"]
    assert tenant["name"] == "pool"
    assert set(workers) <= set(tenant["pids"])
    assert tenant["memory_limit_bytes"] == QUOTA_BYTES
    assert GIB <= tenant["memory_used_bytes"] <= QUOTA_BYTES

    parent.stdin.write("\n")
    parent.stdin.flush()
    assert parent.wait(30) == 0, parent.stderr.read()


@needs("torch")
def test_a_capture_under_a_cap_records_exactly_its_launches(machine):
    counts = run_program(machine, (*QUOTA, "--compute", "33%"), "capture_graph.py")
    assert counts == {"global": [1500], "thread_local": [1500], "relaxed": [1500]}
