"""scale.py and soak.py, briefly. No test here judges a time."""

import re
import sys

import pytest
from bench_support import BENCH, plain_build

pytestmark = plain_build

BRIEF_SOAK = ("--seconds=1", "--rate=1000", "--fill=1")


def script(machine, name, *arguments):
    return machine.run(
        sys.executable, BENCH / name, "--build-dir", machine.build, *arguments, timeout=600
    )


def table_rows(result):
    """The cells of each row, by its first."""
    lines = [line for line in result.stdout.splitlines() if line.startswith("| ")]
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return {row[0]: row[1:] for row in cells}


def test_256_processes_get_a_context_in_each_way(machine):
    result = script(machine, "scale.py", "--only=start", "--rounds=1")
    assert (result.returncode, result.stderr) == (0, "")
    rows = table_rows(result)
    assert rows.pop("256 processes on 4 cards")[1] == "p99, ms"
    assert len(rows) == 5
    assert all(0 < float(median) <= float(p99) for median, p99, *_ in rows.values())


def test_launches_are_timed_beside_idle_and_active_tenants(machine):
    result = script(machine, "scale.py", "--only=tenants", "--tenants=1,3", "--rounds=1")
    assert (result.returncode, result.stderr) == (0, "")
    rows = table_rows(result)
    assert list(rows)[1:] == ["1", "3, the others idle", "3, the others active"]
    assert all(float(row[0]) > 0 for row in list(rows.values())[1:])


def test_100_000_kernels_take_little_memory(machine):
    result = script(machine, "scale.py", "--only=kernels", "--kernels=100,100000", "--rounds=1")
    assert (result.returncode, result.stderr) == (0, "")
    rows = table_rows(result)
    assert 0 < float(rows["100"][5]) < float(rows["100,000"][5]) < 10


@pytest.mark.parametrize(
    ("name", "argument", "cause"),
    [
        ("scale.py", "--only=speed", "'speed' is not one of start, tenants, kernels"),
        ("scale.py", "--kernels=5,0", "'0' is not a whole number above 0"),
        ("soak.py", "--build-dir=/nowhere", "/nowhere/bin/tranche is missing"),
    ],
)
def test_bad_arguments_are_named(machine, name, argument, cause):
    result = script(machine, name, argument)
    assert result.returncode == 2
    assert cause in result.stderr


def test_a_short_soak_leaks_nothing(machine):
    result = script(machine, "soak.py", *BRIEF_SOAK)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    rows = table_rows(result)
    assert rows["State files"] == rows["Bytes charged, with every context destroyed"] == ["0"]
    assert {"capped", "partitioned", "preloaded", "exporter", "record"} <= rows.keys()


def test_a_soak_finds_each_planted_leak_in_its_place(machine):
    result = script(machine, "soak.py", *BRIEF_SOAK, "--plant")
    assert result.returncode == 1
    kinds = ("resident KiB", "heap KiB", "mappings", "threads", "descriptors", "account MiB")
    assert set(re.findall(r"leak: (.*) grew", result.stderr)) == {
        *(f"preloaded: {kind}" for kind in kinds),
        "State directory: files",
    }
    assert re.search(r"leak: State files: \d+, not 0", result.stderr)
