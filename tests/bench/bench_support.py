"""Runs the benchmark on the simulator."""

import json
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).resolve().parents[2] / "bench"

plain_build = pytest.mark.no_sanitizer("Python loads the simulated NVML, and sets its own preloads")


def benchmark(machine, *arguments):
    places = ("--build-dir", machine.build, "--out", machine.scratch)
    return machine.run(sys.executable, BENCH / "run.py", "--sim", *places, *arguments)


def rows(machine):
    return json.loads((machine.scratch / "results.json").read_text())["rows"]
