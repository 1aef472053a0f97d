#!/usr/bin/env python3
"""Runs work that others wrote, bare and under a cap and a quota, and compares results and errors.

It needs a GPU, and the frameworks in the Python that runs it. All the cases run at once.
"""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.foreign import PROGRAMS, Case, Comparison, Run, cases, compare, read_outcomes
from harness.options import DEFAULT_BUILD

LIMITS = ("--memory", "16G", "--compute", "33%")
_CHARGED = re.compile(r"^tranche: .* GPU time .* peak memory (?!0 )", re.M)
_CACHES = ("CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRANCHE_STATE_DIR")


def run_side(case: Case, prefix: list[str], stem: Path, deadline_s: float) -> Run:
    """Each side compiles for itself. It leaves its log and outcomes beside `stem`."""
    outcomes = stem.with_suffix(".jsonl")
    outcomes.unlink(missing_ok=True)
    paths = (str(PROGRAMS), *os.environ.get("PYTHONPATH", "").split(os.pathsep))
    with tempfile.TemporaryDirectory() as scratch, stem.with_suffix(".log").open("w") as log:
        env = {
            **os.environ,
            **{name: f"{scratch}/{name}" for name in _CACHES},
            "OUTCOMES": str(outcomes),
            "PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in paths if path),
            "PYTHONHASHSEED": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "OMP_NUM_THREADS": "1",
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "NCCL_SOCKET_IFNAME": "lo",
            **case.env,
        }
        command = [*prefix, *case.command]
        process = subprocess.Popen(
            command, env=env, cwd=scratch, stdout=log, stderr=log, start_new_session=True
        )
        code = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            code = process.wait(deadline_s - time.monotonic())
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return Run(read_outcomes(outcomes), code)


def run_case(name: str, case: Case, build: Path, out: Path, deadline_s: float) -> Comparison:
    prefix = [str(build / "bin" / "tranche"), "run", "--report", *LIMITS, "--"]
    with ThreadPoolExecutor(2 if case.side_by_side else 1) as sides:
        bare = sides.submit(run_side, case, [], out / f"{name}-bare", deadline_s)
        limited = sides.submit(run_side, case, prefix, out / f"{name}-limited", deadline_s)
    log = (out / f"{name}-limited.log").read_text(errors="replace")
    return compare(bare.result(), limited.result(), bool(_CHARGED.search(log)))


def show(results: dict[str, Comparison]) -> None:
    print("| Case | Passed in both | Failed alike | Skipped in both | Differ | Verdict |")
    print("|---|--:|--:|--:|--:|---|")
    for name, result in results.items():
        cells = (f"`{name}`", *result.alike.values(), len(result.differences), result.verdict)
        print("| " + " | ".join(map(str, cells)) + " |")
    for name, result in results.items():
        for difference in result.differences:
            print(f"{name}: {difference}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build-dir", type=Path, default=DEFAULT_BUILD)
    add("--out", type=Path, help="for each run's log; by default results/transparency in the build")
    add("--cupy-tests", type=Path, help="the tests folder of CuPy's source, at the same version")
    add("--cases", help="with commas; by default all")
    add("--seconds", type=float, default=600, help="what still runs then is cut short")
    options = parser.parse_args()
    build = options.build_dir.resolve()
    if not (build / "bin" / "tranche").exists():
        parser.error(f"{build} holds no bin/tranche")
    if options.cupy_tests and not (options.cupy_tests / "cupy_tests").is_dir():
        parser.error(f"{options.cupy_tests} holds no cupy_tests")
    known = cases(options.cupy_tests and options.cupy_tests.resolve())
    names = options.cases.split(",") if options.cases else list(known)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no case is named {unknown[0]!r}; there are {', '.join(known)}")
    out = (options.out or build / "results" / "transparency").resolve()
    out.mkdir(parents=True, exist_ok=True)

    deadline_s = time.monotonic() + options.seconds
    with ThreadPoolExecutor(len(names)) as pool:
        runs = {n: pool.submit(run_case, n, known[n], build, out, deadline_s) for n in set(names)}
    results = {name: runs[name].result() for name in names}
    show(results)
    return int(any(result.verdict != "same" for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
