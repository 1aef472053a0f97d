#!/usr/bin/env python3
"""Runs one load bare and then capped, and prints what each achieved."""

import argparse
import sys
import tempfile
from pathlib import Path

from harness.arithmetic import share_of
from harness.job import LoadError
from harness.limiters import SETTLE_S, tranche_prefix
from harness.options import DEFAULT_BUILD, seconds
from harness.plan import MAIN_CAP
from harness.report import plain
from harness.rig import Rig, clean_environment

LOAD = "kernels-200us"
KERNELS_IN_A_STEP = 50
MEMORY_GIB = 1


def find_card(build: Path, scratch: Path, simulate: bool) -> Rig:
    reason = "as asked"
    if not simulate:
        try:
            rig = Rig(build, clean_environment(scratch, None))
        except LoadError as error:
            reason = f"because no real GPU answered ({plain(str(error))})"
        else:
            print(f"Using a real GPU: {plain(rig.card['name'])}.")
            return rig
    rig = Rig(build, clean_environment(scratch, build / "sim"))
    print(f"Using the simulated GPU, {reason}.")
    return rig


def show(label: str, steps_per_s: float, percent: float) -> None:
    bar = "#" * round(percent / 2.5)
    print(f"  {label:7} {steps_per_s * KERNELS_IN_A_STEP:6.0f} kernels/s {percent:6.1f}%  {bar}")


def demonstrate(rig: Rig, measured_s: float) -> None:
    print("\nA load that keeps the GPU busy with 200 microsecond kernels:", flush=True)
    bare_rate = rig.run(LOAD, [], measured_s).bare_rate()
    show("bare", bare_rate, 100)

    prefix = tranche_prefix(rig.build, MAIN_CAP, MEMORY_GIB)
    print(f"\nThe same load under `tranche {' '.join(prefix[1:])}`:", flush=True)
    capped = rig.run(LOAD, prefix, SETTLE_S + measured_s)
    share = share_of(capped.progress, bare_rate, SETTLE_S, capped.seconds)
    show("capped", bare_rate * share.percent / 100, share.percent)
    if share.each_second:
        print("  each second after the first:", ", ".join(f"{s:.1f}%" for s in share.each_second))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=DEFAULT_BUILD)
    parser.add_argument("--seconds", type=seconds, default=3, help="measured in each run (3)")
    parser.add_argument("--sim", action="store_true", help="use the simulator even beside a GPU")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tranche-demo-") as scratch:
        try:
            rig = find_card(options.build_dir.resolve(), Path(scratch), options.sim)
            demonstrate(rig, options.seconds)
        except LoadError as error:
            print(f"demo: the load failed: {plain(str(error))}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
