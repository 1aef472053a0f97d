"""Unmodified frameworks under `tranche run`, on a real card."""

import sys
from pathlib import Path

import pytest
from gpu_support import (
    GIB,
    LEAST_CONTEXT_BYTES,
    QUOTA,
    QUOTA_BYTES,
    go_on,
    installed,
    needs,
    next_message,
    run_program,
    start_program,
    the_tenant,
)

pytestmark = pytest.mark.gpu

FRAMEWORK_LOAD = Path(__file__).resolve().parents[2] / "bench" / "frameworks" / "main.py"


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
    parent = start_program(machine, (*QUOTA, "--name", "pool"), "start_workers.py", method)
    workers = next_message(parent)

    tenant = the_tenant(machine)
    assert tenant["name"] == "pool"
    assert set(workers) <= set(tenant["pids"])
    assert tenant["memory_limit_bytes"] == QUOTA_BYTES
    assert GIB + 2 * LEAST_CONTEXT_BYTES <= tenant["memory_used_bytes"] <= QUOTA_BYTES

    go_on(parent)
    assert parent.wait(30) == 0, parent.stderr.read()


@needs("torch")
def test_a_capture_under_a_cap_records_exactly_its_launches(machine):
    counts = run_program(machine, (*QUOTA, "--compute", "33%"), "capture_graph.py")
    assert counts == {"global": [1500], "thread_local": [1500], "relaxed": [1500]}
