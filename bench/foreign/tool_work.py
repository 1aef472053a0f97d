"""NVIDIA's tools, attached to a CuPy program. Each check gives what the tool reported."""

import csv
import re
import subprocess
import sys

from outcomes import run_checks

PATIENCE_S = 120
PROGRAM = """
import cupy
values = cupy.arange(2**22, dtype=cupy.int64)
for _ in range(3):
    values = values * 3 + 1
print("sum", int(values.sum()))
"""
METRICS = "launch__grid_size,launch__registers_per_thread,smsp__warps_launched.sum"


def attached(*tool: str) -> tuple[str, list[str]]:
    """The program's result, and every line of output."""
    command = [*tool, sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    print(done.stdout, done.stderr, file=sys.stderr)
    result = re.search(r"^sum \d+$", done.stdout, re.M)
    assert done.returncode == 0 and result, f"{tool[0]} ended with {done.returncode}"
    return result[0], done.stdout.splitlines()


def nsight_compute() -> str:
    result, lines = attached("ncu", "--clock-control", "none", "--csv", "--metrics", METRICS)
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    counters = [(row["Kernel Name"], row["Metric Name"], row["Metric Value"]) for row in rows]
    assert counters, "ncu read no counter"
    return f"{result} {counters}"


def memcheck() -> str:
    """It reports every failed call too, so one of ours would show."""
    result, lines = attached("compute-sanitizer", "--tool", "memcheck")
    return f"{result} {[line for line in lines if line.startswith('=====')]}"


if __name__ == "__main__":
    run_checks({"nsight_compute": nsight_compute, "memcheck": memcheck})
