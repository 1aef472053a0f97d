#!/usr/bin/env python3
"""The benchmark: see --help."""

import argparse
import contextlib
import functools
import os
import platform
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

from harness import overhead
from harness.activity import ActivityCounter
from harness.attributes import AttributeBench
from harness.gauge import Gauge
from harness.job import LoadError, Message
from harness.limiters import (
    DROP_IN,
    INSTALLED,
    TRANCHE,
    Peer,
    library_prefix,
    own_state_prefix,
    quota_prefix,
    tranche_prefix,
)
from harness.memory import MemoryBench
from harness.memory_cases import COSTS, PATHS, QUOTA_GIB
from harness.memory_costs import measure_cost
from harness.nvml import Nvml
from harness.options import parse_options
from harness.paired import PairedBench, Pairing
from harness.plan import plan_cases, plan_paired
from harness.report import Report, plain
from harness.rig import Rig, clean_environment
from harness.shares import Durations, ShareBench
from harness.sharing.bench import SharingBench, plan_sharing
from harness.sharing.cases import CASES
from harness.space.bench import measure_space

OURS = (TRANCHE, DROP_IN, INSTALLED, overhead.TRANCHE_RUN, overhead.BARE)


def open_nvml(rig: Rig, simulated: bool) -> Nvml | None:
    library = "libnvidia-ml.so.1"
    if simulated:
        os.environ["TRANCHE_SIM_DIR"] = rig.env["TRANCHE_SIM_DIR"]
        library = str(rig.build / "sim" / library)
    try:
        return Nvml(library, rig.card["uuid"])
    except OSError as error:
        print(f"No NVML, so busy loads are taken as always busy and memory is unseen: {error}")
        return None


def describe_hardware(rig: Rig, nvml: Nvml | None, simulated: bool) -> Message:
    return rig.card | {
        "simulated": simulated,
        "driver_version": nvml.driver_version() if nvml else None,
        "cpu_count": os.cpu_count(),
        "system": platform.platform(),
        "date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }


def measure_memory(
    rig: Rig, nvml: Nvml | None, options: argparse.Namespace, peers: Sequence[Peer], scratch: Path
) -> Iterator[Message]:
    """A quota alone: no cap for Tranche, and 100 percent for a peer."""
    limiters: dict[str, Callable[[], Sequence[str]]] = {
        TRANCHE: lambda: own_state_prefix(scratch) + quota_prefix(rig.build, QUOTA_GIB)
    }
    for peer in peers:
        if "memory" in peer.cases:
            limiters[peer.name] = functools.partial(peer.prefix, 100, QUOTA_GIB, scratch)
    timeout_s = options.memory_timeout
    paths = [path for path in PATHS.values() if path.name in options.memory_cases]
    if nvml:
        yield from MemoryBench(rig, Gauge(nvml), limiters, timeout_s).measure(paths)
    else:
        for path in paths:
            yield {"section": "memory", "path": path.name, "limiter": TRANCHE, "error": "no NVML"}
    for cost in COSTS.values():
        if cost.name in options.memory_cases:
            prefixes = {overhead.BARE: overhead.BARE_PREFIX} | {n: f() for n, f in limiters.items()}
            yield from measure_cost(rig, cost, prefixes, options.memory_rounds, timeout_s)


def measure_all(
    rig: Rig,
    nvml: Nvml | None,
    options: argparse.Namespace,
    peers: Sequence[Peer],
    scratch: Path,
) -> Generator[Message, None, None]:
    limits = (overhead.CAP_PERCENT, overhead.MEMORY_GIB)

    def prefixes(section: str) -> dict[str, Sequence[str]]:
        return {
            overhead.BARE: overhead.BARE_PREFIX,
            TRANCHE: library_prefix(rig.build, *limits),
            **{p.name: p.prefix(*limits, scratch) for p in peers if section in p.cases},
        }

    cases = plan_cases(options.sections, options.loads, peers)
    staged = {name for name in options.sharing_cases if CASES[name].section in options.sections}
    # With our own counters running, what it costs `record` to run them would not show.
    counted = cases or any(CASES[name].section != "recording" for name in staged)
    counter = ActivityCounter(nvml) if nvml and counted else None
    durations = Durations(options.bare_seconds, options.seconds)
    bench = ShareBench(rig, counter, durations, scratch)
    yield from bench.measure([case for case in cases if not case.load.is_framework])
    if "launch" in options.sections:
        yield from overhead.measure_launch(rig, prefixes("launch"), options.launch_rounds)
    if "startup" in options.sections:
        under_run = {overhead.TRANCHE_RUN: tranche_prefix(rig.build, *limits)}
        rounds = options.startup_rounds
        yield from overhead.measure_startup(rig, prefixes("startup") | under_run, rounds)
    if "attributes" in options.sections:
        yield from AttributeBench(rig, prefixes("attributes"), options.launch_rounds).measure()
    yield from bench.measure([case for case in cases if case.load.is_framework])
    if "paired" in options.sections:
        paired = PairedBench(rig, Pairing(options.pairs, options.paired_seconds), scratch)
        yield from paired.measure(plan_paired(options.loads, peers))
    if "memory" in options.sections:
        yield from measure_memory(rig, nvml, options, peers, scratch)
    plan = plan_sharing(staged, peers, with_driver=not options.skip_driver)
    yield from SharingBench(rig, nvml, counter, durations, scratch).measure(plan)
    if "space" in options.sections:
        yield from measure_space(rig, nvml, options.space_cases, options.seconds, scratch)


def benchmark(options: argparse.Namespace, peers: Sequence[Peer], scratch: Path) -> int:
    started_s = time.monotonic()
    build = options.build_dir
    out = options.out or build / "results"
    out.mkdir(parents=True, exist_ok=True)
    rig = Rig(build, clean_environment(scratch, build / "sim" if options.sim else None))
    nvml = open_nvml(rig, options.sim)
    report = Report(out, describe_hardware(rig, nvml, options.sim), sys.argv[1:])
    print(plain(rig.card["name"]), "(simulated)" if options.sim else "", flush=True)

    complete = True
    with contextlib.closing(measure_all(rig, nvml, options, peers, scratch)) as rows:
        for row in rows:
            report.add(row)
            if options.time_limit and time.monotonic() - started_s > options.time_limit:
                print("Stopped at the time limit.")
                complete = False
                break
    if not report.rows:
        print("run.py: none of these loads is in these sections", file=sys.stderr)
        return 2

    ours = [row for row in report.rows if row.get("limiter", overhead.BARE) in OURS]
    met, missed = (sum(row.get("met") is verdict for row in ours) for verdict in (True, False))
    failed, skipped = (sum(key in row for row in report.rows) for key in ("error", "skipped"))
    unresolved = sum(row.get("met", False) is None for row in ours)
    print(
        f"{met} met, {missed} missed, {unresolved} unresolved, {failed} failed, {skipped} skipped"
        f" in {time.monotonic() - started_s:.0f} s: {out / 'results.md'}"
    )
    return 0 if complete and not missed and not failed else 1


def main() -> int:
    options, peers = parse_options()
    # Leaving by an exception ends the loads' processes.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    shared_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="tranche-bench-", dir=shared_memory) as scratch:
        try:
            return benchmark(options, peers, Path(scratch))
        except LoadError as error:
            print(f"run.py: the load cannot run: {plain(str(error))}", file=sys.stderr)
            print("It needs `make`, and a GPU or --sim.", file=sys.stderr)
        except OSError as error:
            print(f"run.py: {error}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
