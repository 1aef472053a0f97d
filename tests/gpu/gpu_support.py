"""Runs the programs in programs/ as tenants, and reads what `status` says about them."""

import importlib.util
import json
import sys
import time
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parent / "programs"
MIB = 2**20
GIB = 2**30
QUOTA_BYTES = 4 * GIB
QUOTA = ("--memory", "4G")
# Less than a context takes on any card. On an H100 it is about 520 MiB.
LEAST_CONTEXT_BYTES = 64 * MIB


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


def start_program(machine, limits, program, *arguments, env=None):
    """For a program that prints a message at each of its stages, and then waits for `go_on`."""
    command = (sys.executable, PROGRAMS / program, *arguments)
    return machine.start(machine.tranche, "run", *limits, "--", *command, env=env)


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def the_tenant(machine):
    status = machine.run(machine.tranche, "status", "--json")
    assert status.returncode == 0, status.stderr
    (tenant,) = json.loads(status.stdout)["tenants"]
    return tenant


def assert_charged(machine, expected_bytes, tolerance_mib, stage):
    """`expected_bytes` is a function. A size that no call gives may be charged a little late."""
    deadline_s = time.monotonic() + 3
    while True:
        used, expected = the_tenant(machine)["memory_used_bytes"] / MIB, expected_bytes() / MIB
        if abs(used - expected) <= tolerance_mib:
            return
        assert time.monotonic() < deadline_s, f"{stage}: charged {used} MiB, not {expected}"
        time.sleep(0.1)


def torch_allocator(setting):
    return {"PYTORCH_CUDA_ALLOC_CONF": setting, "PYTORCH_ALLOC_CONF": None}
