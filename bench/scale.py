#!/usr/bin/env python3
"""Measures how costs grow with processes, tenants and kernels, on the simulator."""

import argparse
import contextlib
import json
import os
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.arithmetic import estimate, percentile
from harness.job import Job, LoadError, Message
from harness.options import DEFAULT_BUILD
from harness.scaling import (
    PATIENCE_S,
    Machine,
    build_directory,
    count,
    describe_host,
    intercepted,
    print_table,
    private_kib,
    simulated,
)

_CARDS = 4
_START_FACTOR = 1.2
_START_MARGIN_MS = 100
_FLAT_MARGIN_NS = 100
_MOST_MEMORY_MIB = 16
_BARE = "Bare"
_IDLE_MS = 3_600_000
_ACTIVE_MS = 100
_CAP = "99%"

# Says that it waits, and becomes the command when stdin ends. The command's stdin is the pipe $0.
_GATE = 'echo; read _; exec "$@" <"$0"'


@dataclass(frozen=True)
class Starter:
    prefix: Sequence[str] = ()
    env: dict[str, str] = field(default_factory=dict)


def starters(machine: Machine, number: int) -> dict[str, Starter]:
    """Each way to start the process of that number."""
    card = {"CUDA_VISIBLE_DEVICES": str(number % _CARDS)}
    run = [machine.tranche, "run", "--compute=50%"]
    return {
        _BARE: Starter(env=card),
        "One tenant, the library alone": Starter(
            env=card | machine.preload(name="all", memory="72G", compute="50%")
        ),
        "A tenant each, the library alone": Starter(
            env=card | machine.preload(memory="1G", compute="50%")
        ),
        "A named tenant each, the library alone": Starter(
            env=card | machine.preload(name=f"job-{number}", memory="1G", compute="50%")
        ),
        "A tenant each, `tranche run`": Starter(
            [*run, "--memory=1G", f"--gpu={number % _CARDS}", "--"]
        ),
    }


def read_lines(pipe: int, wanted: int, processes: Sequence["subprocess.Popen[bytes]"]) -> list[str]:
    """It wakes seldom, to leave the cores to the processes."""
    text = b""
    deadline_s = time.monotonic() + PATIENCE_S
    while text.count(b"\n") < wanted:
        time.sleep(0.05)
        if select.select([pipe], [], [], 0.5)[0]:
            text += os.read(pipe, 1 << 20)
        elif any(process.poll() is not None for process in processes):
            raise LoadError("a process ended before it had a context")
        if time.monotonic() > deadline_s:
            raise LoadError(f"the processes did not start in {PATIENCE_S} s")
    return text.decode().splitlines()


def start_together(machine: Machine, ways: Sequence[Starter]) -> list[Message]:
    """Each process's answer, with the time from the common signal. All live until the last has."""
    gate, opener = os.pipe()
    answers, answering = os.pipe()
    hold = machine.scratch / "hold"
    os.mkfifo(hold)
    processes: list[subprocess.Popen[bytes]] = []
    with contextlib.ExitStack() as stack:
        for descriptor in (gate, answers, answering, os.open(hold, os.O_RDWR)):
            stack.callback(os.close, descriptor)
        opening = stack.enter_context(open(opener, "wb"))
        for way in ways:
            command = ["sh", "-c", _GATE, str(hold), *way.prefix, *machine.client("start")]
            env = machine.env | way.env
            processes.append(subprocess.Popen(command, env=env, stdin=gate, stdout=answering))
            stack.callback(processes[-1].wait)
            stack.callback(processes[-1].kill)
        read_lines(answers, len(ways), processes)
        signal_s = time.monotonic()
        opening.close()
        found = [json.loads(line) for line in read_lines(answers, len(ways), processes)]
    return [answer | {"ms": 1000 * (answer["made"] - signal_s)} for answer in found]


def measure_starts(options: argparse.Namespace) -> bool:
    rounds: dict[str, list[list[Message]]] = {}
    for _ in range(options.rounds):
        for name in starters(Machine(options.build_dir, Path(), {}), 0):
            with simulated(options.build_dir, _CARDS) as machine:
                ways = [starters(machine, number)[name] for number in range(options.processes)]
                answers = start_together(machine, ways)
            if any(answer["intercepted"] == (name == _BARE) for answer in answers):
                raise LoadError(f"{name}: the library was not loaded as it should be")
            rounds.setdefault(name, []).append(answers)

    def typical(name: str, key: str, summary: Callable[[list[float]], float]) -> float:
        return statistics.median(summary([one[key] for one in each]) for each in rounds[name])

    p99_ms = {name: typical(name, "ms", lambda times: percentile(times, 99)) for name in rounds}
    most_ms = _START_FACTOR * p99_ms[_BARE] + _START_MARGIN_MS
    print_table(
        (
            f"{options.processes} processes on {_CARDS} cards",
            *("Median, ms", "p99, ms", "CPU time of each, ms", f"p99 within {most_ms:.0f} ms"),
        ),
        [
            (
                name,
                f"{typical(name, 'ms', statistics.median):.0f}",
                f"{p99_ms[name]:.0f}",
                f"{typical(name, 'cpu_ns', statistics.fmean) / 1e6:.2f}",
                "" if name == _BARE else yes_or_no(p99_ms[name] <= most_ms),
            )
            for name in rounds
        ],
    )
    return max(p99_ms.values()) <= most_ms


def yes_or_no(met: bool) -> str:
    return "yes" if met else "**no**"


@dataclass(frozen=True)
class LaunchCost:
    bare_ns: float
    added_ns: Sequence[float]
    added_to_calls_ns: Sequence[float]
    private_kib: int

    def is_flat_from(self, first: "LaunchCost") -> bool:
        most_ns = statistics.median(first.added_ns) + _FLAT_MARGIN_NS
        return statistics.median(self.added_ns) <= most_ns

    def cells(self) -> tuple[str, ...]:
        added = estimate(self.added_ns)
        return (
            f"{self.bare_ns:.0f}",
            f"{statistics.median(self.added_to_calls_ns):.0f}",
            f"{added.median:.0f}",
            f"{added.low:.0f} to {added.high:.0f}",
        )


_COST_HEAD = ("Bare, ns", "Added to the calls, ns", "To the process, ns", "95% interval")


@contextlib.contextmanager
def launcher(machine: Machine, kernels: int, variables: dict[str, str]) -> Iterator[Job]:
    job = Job(machine.client("launches", kernels), machine.env | variables)
    with contextlib.closing(job):
        yield job


def launch_cost(machine: Machine, kernels: int, rounds: int) -> LaunchCost:
    tenant = machine.preload(name="timed", memory="8G", compute=_CAP)
    with launcher(machine, kernels, tenant) as job:
        intercepted(job)
        pairs = []
        for _ in range(rounds):
            job.send("time")
            pairs += job.receive(PATIENCE_S)["pairs"]
        process, calls = ([pair[whose] for pair in pairs] for whose in ("process", "calls"))
        return LaunchCost(
            statistics.median(own for _, own in process),
            [given - own for given, own in process],
            [given - own for given, own in calls],
            private_kib(job.pid),
        )


def cost_among(options: argparse.Namespace, tenants: int, period_ms: int) -> LaunchCost:
    with simulated(options.build_dir, 1) as machine, contextlib.ExitStack() as stack:
        for number in range(1, tenants):
            env = machine.env | machine.preload(name=f"job-{number}", memory="1G", compute=_CAP)
            job = Job(machine.client("visit", 1, period_ms), env)
            intercepted(stack.enter_context(contextlib.closing(job)))
        return launch_cost(machine, options.kernels[0], options.rounds)


def measure_tenants(options: argparse.Namespace) -> bool:
    costs = {}
    for kind, period_ms in (("idle", _IDLE_MS), ("active", _ACTIVE_MS)):
        for tenants in options.tenants:
            name = f"{tenants}, the others {kind}" if tenants > 1 else "1"
            if name not in costs:
                costs[name] = cost_among(options, tenants, period_ms)
    first = next(iter(costs.values()))
    print_table(
        ("Tenants on the card", *_COST_HEAD, "Flat"),
        [
            (name, *cost.cells(), yes_or_no(cost.is_flat_from(first)))
            for name, cost in costs.items()
        ],
    )
    return all(cost.is_flat_from(first) for cost in costs.values())


def measure_kernels(options: argparse.Namespace) -> bool:
    costs, rows, met = [], [], True
    for kernels in options.kernels:
        with simulated(options.build_dir, 1) as machine:
            costs.append(launch_cost(machine, kernels, options.rounds))
            with launcher(machine, kernels, {}) as bare:
                bare.receive(PATIENCE_S)
                added_mib = (costs[-1].private_kib - private_kib(bare.pid)) / 1024
        verdicts = (costs[-1].is_flat_from(costs[0]), added_mib <= _MOST_MEMORY_MIB)
        flat, bounded = map(yes_or_no, verdicts)
        rows.append((f"{kernels:,}", *costs[-1].cells(), flat, f"{added_mib:.1f}", bounded))
        met &= all(verdicts)
    memory = ("Added memory, MiB", f"Within {_MOST_MEMORY_MIB} MiB")
    print_table(("Distinct kernels", *_COST_HEAD, "Flat", *memory), rows)
    return met


SECTIONS = {"start": measure_starts, "tenants": measure_tenants, "kernels": measure_kernels}


def counts(text: str) -> list[int]:
    return sorted({count(word) for word in text.split(",")})


def sections(text: str) -> list[str]:
    for name in text.split(","):
        if name not in SECTIONS:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(SECTIONS)}")
    return text.split(",")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--build-dir", type=build_directory, default=str(DEFAULT_BUILD), help="the build")
    add("--only", type=sections, default=",".join(SECTIONS), help="the sections to run")
    add("--rounds", type=count, default=5, help="repeats of each measurement")
    add("--processes", type=count, default=256, help="that start together")
    add("--tenants", type=counts, default="1,8,64", help="on one card")
    add("--kernels", type=counts, default="100,1000,10000,100000", help="launched in turn")
    add("--check", action="store_true", help="exit with 1 if a target is missed")
    options = parser.parse_args()
    print(f"On the simulator, with {describe_host()}.\n", flush=True)
    try:
        met = [SECTIONS[name](options) for name in options.only]
    except LoadError as error:
        sys.exit(f"scale.py: {error}")
    return int(options.check and not all(met))


if __name__ == "__main__":
    sys.exit(main())
