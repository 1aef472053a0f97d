"""The sharing section's processes, on the simulator. No test here depends on speed."""

import json

from bench_support import benchmark, plain_build, rows
from harness.rig import Rig
from harness.sharing.together import shares_together

BRIEF = ("--sections", "sharing", "--bare-seconds", "0.2", "--seconds", "0.3")


def load(machine, shape, orders):
    result = machine.run(machine.build / "bench" / "load", shape, "500", input=orders)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()[1:]]


def cases(machine):
    return [row for row in rows(machine) if row["section"] == "sharing"]


def figures(row):
    assert "figures" in row, row
    return {figure["what"]: figure["value"] for figure in row["figures"]}


def test_the_request_load_reports_each_latency_without_its_gap(machine):
    (run,) = load(machine, "request", "0.1\n")
    (ends,) = run["timelines"]
    for before, end, latency in zip([run["start"], *ends], ends, run["latencies"], strict=False):
        assert 0.004 <= latency <= end - before - 0.0149
    assert len(run["latencies"]) == len(ends)
    assert run["cpu"] > 0


def test_a_load_can_work_again_with_all_its_workers(machine):
    first, second = load(machine, "two-processes", "0.02 more\n0.02\n")
    assert max(ends[-1] for ends in first["timelines"]) <= second["start"]
    assert [ends[0] > second["start"] for ends in second["timelines"]] == [True, True]


def test_loads_run_together_each_under_its_own_prefix(machine):
    """The second prefix makes kernels a tenth as long, which is far outside any noise."""
    faster = ("sh", "-c", 'exec "$0" "$1" 50')
    rig = Rig(machine.build, machine.environment())
    members = [("kernels-1ms", ()), ("kernels-1ms", faster)]
    plain, fast = shares_together(rig, members, seconds=0.6, settle_s=0.1, bare_s=0.3)
    assert 0 < plain < fast


@plain_build
def test_the_driver_and_peers_run_beside_tranche(machine):
    noted = machine.scratch / "noted"
    placeholders = "{share} {percent} {priority} {rank} {shared} {scratch}"
    note = f'echo {placeholders} >> {noted}; exec "$@"'
    peers = ("--peer", f"Noting=sh -c '{note}' sh", "--peer-settle", "Noting=0.1")
    peers += ("--peer", "Broken=false", "--peer-cases", "Broken=guarantees")
    benchmark(machine, *BRIEF, "--sharing-cases", "guarantees,priority", *peers)

    ours, driver, noting, broken, *priorities = cases(machine)
    for row in (ours, driver, noting):
        found = figures(row)
        assert found["Sum"] == found["The larger"] + found["The smaller"] > 0
    assert broken["error"] == "ended with status 1"
    assert [figures(row)["p99"] >= 4 for row in priorities] == [True] * 3
    assert [row["load"] for row in rows(machine) if "load" in row] == ["kernels-200us", "request"]
    tables = (machine.scratch / "results.md").read_text()
    assert "| Case | Figure | Target | Tranche | Driver | Noting | Broken |" in tables

    *terms, shared, own = zip(*map(str.split, noted.read_text().splitlines()), strict=True)
    assert terms == [
        ("75", "25", "100", "100"),
        ("100",) * 4,
        ("normal", "normal", "high", "low"),
        ("1", "1", "2", "0"),
    ]
    assert shared[0] == shared[1] != shared[2] == shared[3]
    assert len(set(own)) == 4


STAND_IN_TRAINING = """
import ctypes, sys, time, types

def load(on_cpu):
    from workload import Workload
    cuda, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(64 << 20)) == 0
    word, size = ctypes.c_uint32(), ctypes.c_size_t(4)

    def result():
        assert cuda.cuMemcpyDtoH_v2(ctypes.byref(word), address, size) == 0
        return bytes(word)

    def step():
        result()
        assert cuda.cuMemsetD32_v2(address, word.value + 1, ctypes.c_size_t(1)) == 0
        time.sleep(0.04)

    assert cuda.cuMemsetD32_v2(address, 0, ctypes.c_size_t(1)) == 0
    return Workload("", step, result)

sys.modules["torch_training"] = types.SimpleNamespace(LOADS={"resnet50": load})
"""


@plain_build
def test_a_framework_is_evicted_and_its_results_compared(machine):
    (machine.scratch / "sitecustomize.py").write_text(STAND_IN_TRAINING)
    machine.env["PYTHONPATH"] = str(machine.scratch)
    benchmark(machine, *BRIEF, "--sharing-cases", "evict-training")
    (found,) = map(figures, cases(machine))
    assert found["GPU memory before"] > 500
    assert found["GPU memory while evicted"] <= 16
    assert found["Results that differ from bare"] == 0


@plain_build
def test_commands_reach_the_tenants_of_their_case(machine):
    benchmark(machine, *BRIEF, "--sharing-cases", "pause")
    (row,) = cases(machine)
    assert figures(row)["Work stops within"] > 0
    commands = [entry["command"] for entry in row["log"] if "command" in entry]
    assert commands == [["pause", "job0"], ["resume", "job0"]]
