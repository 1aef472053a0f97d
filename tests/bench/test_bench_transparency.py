"""The comparison of work run bare and under limits."""

import sys
import time

import pytest
import transparency
from bench_support import BENCH, plain_build
from harness.foreign import Case, Run, compare, read_outcomes

GOOD, OTHER, BAD = ("passed", "1"), ("passed", "2"), ("failed", "Error: no")
PROGRAM = """
import ctypes, time
from outcomes import run_checks

def total():
    cu, context, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_size_t()
    assert cu.cuInit(0) == cu.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    cu.cuDeviceTotalMem_v2(ctypes.byref(size), 0)
    return size.value

def stuck():
    time.sleep(99)

run_checks({"total": total, "some": lambda: total() > 0, "idle": int, "stuck": stuck})
"""


@pytest.mark.parametrize(
    ("bare", "limited", "verdict"),
    [
        (Run({"a": GOOD, "b": BAD}, 1), Run({"a": GOOD, "b": BAD}, 1), "same"),
        (Run({"a": GOOD}, 0), Run({"a": OTHER}, 0), "differs"),
        (Run({"a": GOOD}, 0), Run({"a": GOOD}, -11), "differs"),
        (Run({"a": GOOD}, 0), Run({"a": GOOD, "b": BAD}, 0), "differs"),
        (Run({"a": GOOD, "b": GOOD}, 0), Run({"a": GOOD}, None), "cut short"),
        (Run({"a": GOOD}, None), Run({"a": BAD}, None), "differs"),
        (Run({"a": BAD}, 0), Run({"a": BAD}, 0), "nothing passed bare"),
    ],
)
def test_verdicts(bare, limited, verdict):
    assert compare(bare, limited, was_charged=True).verdict == verdict


def test_a_repeated_name_and_half_a_line_lose_nothing(tmp_path):
    line = '{"name": "a", "kind": "passed", "detail": "%d"}\n'
    (tmp_path / "cut").write_text(line % 1 + line % 2 + line[:9])
    assert read_outcomes(tmp_path / "cut") == {"a": GOOD, "a'": OTHER}


@plain_build
@pytest.mark.parametrize(
    ("check", "seconds", "verdict"),
    [
        ("some", 60, "same"),
        ("total", 60, "differs"),
        ("idle", 60, "not limited"),
        ("stuck", 0.2, "cut short"),
    ],
)
def test_a_program_is_run_both_ways(machine, check, seconds, verdict):
    simulator = {name: machine.env[name] for name in ("LD_LIBRARY_PATH", "TRANCHE_SIM_DIR")}
    case = Case((sys.executable, "-c", PROGRAM, check), simulator)
    deadline_s = time.monotonic() + seconds
    result = transparency.run_case("case", case, machine.build, machine.scratch, deadline_s)
    assert result.verdict == verdict


def test_an_unknown_case_is_named(machine):
    command = (sys.executable, BENCH / "transparency.py", "--build-dir", machine.build)
    result = machine.run(*command, "--cases", "jax,jaxx")
    assert result.returncode == 2
    assert "no case is named 'jaxx'" in result.stderr
