#!/usr/bin/env python3
"""Lets tenants come and go beside long-lived ones, on the simulator, and fails on a leak."""

import argparse
import contextlib
import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.exporter import exporting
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

_CARDS = 2
_BUSY_MS = 20
_CROWD = 25
# Longer than the watchers' interval.
_SAMPLE_S = 0.6
# By how much the end may exceed the start. Allocators keep a little, and give it back by pages.
_ALLOWED = {
    "resident KiB": 512,
    "heap KiB": 64,
    "mappings": 8,
    "threads": 0,
    "descriptors": 0,
    "account MiB": 0,
    "files": 0,
}
_STATE = "State directory"

# A figure of each kind, by whose it is and its name.
Reading = dict[tuple[str, str], int]


def await_true(condition: Callable[[], object], what: str) -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline_s:
            raise LoadError(f"waited {PATIENCE_S} s for {what}")
        time.sleep(0.02)


def command(machine: Machine, *words: str) -> str:
    try:
        return subprocess.run(
            [machine.tranche, *words],
            env=machine.env,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
            check=True,
        ).stdout
    except subprocess.SubprocessError as error:
        raise LoadError(f"{error} {getattr(error, 'stderr', '')}") from error


def status(machine: Machine) -> Message:
    return dict(json.loads(command(machine, "status", "--json")))


def end_normally(job: Job) -> None:
    job.end_input()
    code = job.await_status(PATIENCE_S)
    if code != 0:
        raise LoadError(f"a tenant ended with status {code}: {job.last_words()}")


class Visitors:
    """Short-lived tenants. Each visit is one way to come and go, and leaves nobody behind."""

    def __init__(self, machine: Machine, seed: int) -> None:
        self._machine = machine
        self._random = random.Random(seed)
        self._number = 0
        self._jobs = contextlib.ExitStack()
        self._due: list[Callable[[], None]] = []
        self.visits = 0
        self.kinds = (
            self._normal,
            self._library_alone,
            self._killed,
            self._killed_at_start,
            self._several_processes,
            self._nested,
            self._changed,
            self._paused,
            self._queued,
        )

    def visit(self) -> None:
        self._due = self._due or self._random.sample(self.kinds, len(self.kinds))
        kind = self._due.pop()
        with self._jobs:
            kind()
        self.visits += 1

    def crowd(self, tenants: int, meanwhile: Callable[[], object]) -> None:
        """That many tenants, which use no GPU, are there for one call."""
        with self._jobs:
            for _ in range(tenants):
                prefix = self._run(self._name(), "--gpu=0", "--memory=1G")
                job = Job([*prefix, "sh", "-c", "echo {}; read _"], self._machine.env)
                self._jobs.enter_context(contextlib.closing(job)).receive(PATIENCE_S)
            meanwhile()

    def _name(self) -> str:
        self._number += 1
        return f"visitor-{self._number}"

    def _start(self, prefix: list[str], processes: int = 1, **variables: str) -> Job:
        words = [*prefix, *self._machine.client("visit", processes, _BUSY_MS)]
        job = Job(words, self._machine.env | variables)
        self._jobs.callback(job.close)
        return job

    def _run(self, name: str, *flags: str) -> list[str]:
        draw = self._random.choice
        usual = [f"--gpu={draw(['0', '1', 'auto'])}", f"--memory={draw([4, 6, 8])}G"]
        usual.append(draw(["--compute=30%", "--guarantee=20%", "--priority=high", "--sms=16"]))
        return [self._machine.tranche, "run", f"--name={name}", *(flags or usual), "--"]

    def _arrive(self, prefix: list[str], processes: int = 1, **variables: str) -> Job:
        job = self._start(prefix, processes, **variables)
        for _ in range(processes):
            intercepted(job)
        return job

    def _normal(self) -> None:
        end_normally(self._arrive(self._run(self._name())))

    def _library_alone(self) -> None:
        end_normally(self._arrive([], 1, **self._machine.preload(memory="2G", compute="20%")))

    def _killed(self) -> None:
        self._arrive(self._run(self._name())).signal_group(signal.SIGKILL)

    def _killed_at_start(self) -> None:
        job = self._start(self._run(self._name()))
        time.sleep(self._random.uniform(0, 0.005))
        job.signal_group(signal.SIGKILL)

    def _several_processes(self) -> None:
        job = self._arrive(self._run(self._name()), self._random.randint(2, 4))
        if self._random.random() < 0.5:
            end_normally(job)

    def _nested(self) -> None:
        outer = self._run(self._name(), "--gpu=0", "--memory=4G")
        end_normally(self._arrive(outer + self._run(self._name(), "--memory=2G")))

    def _changed(self) -> None:
        name = self._name()
        job = self._arrive(self._run(name, "--gpu=0", "--memory=2G"))
        command(self._machine, "set", name, "--memory=3G", "--compute=40%")
        end_normally(job)

    def _paused(self) -> None:
        name = self._name()
        job = self._arrive(self._run(name))
        command(self._machine, "pause", name)
        if self._random.random() < 0.5:
            command(self._machine, "resume", name)
            end_normally(job)

    def _queued(self) -> None:
        flags = ("--gpu=1", "--memory=50G", "--wait")
        holder = self._arrive(self._run(self._name(), *flags))
        waiter = self._start(self._run(self._name(), *flags))
        await_true(lambda: "waiting" in waiter.last_words(), "a run to queue")
        if self._random.random() < 0.5:
            end_normally(holder)
            intercepted(waiter)
            end_normally(waiter)


def is_not_the_simulators(thread: Path) -> bool:
    """The simulator starts a thread when it first needs it, which may be late."""
    with contextlib.suppress(OSError):
        return (thread / "comm").read_text() != "simulated-gpu\n"
    return False


def figures_of(pid: int) -> dict[str, int]:
    process = Path(f"/proc/{pid}")
    return {
        "resident KiB": private_kib(pid),
        "mappings": (process / "maps").read_text().count("\n"),
        "threads": sum(map(is_not_the_simulators, (process / "task").iterdir())),
        "descriptors": len(os.listdir(process / "fd")),
    }


@dataclass
class Residents:
    """The processes that stay for the whole run."""

    machine: Machine
    tenants: dict[str, Job]
    watchers: dict[str, int]
    scrape: Callable[[], object]

    def work(self) -> Reading:
        for job in self.tenants.values():
            job.send("round")
        self.scrape()
        answers = {name: intercepted(job) for name, job in self.tenants.items()}
        return {(name, "heap KiB"): one["heap_bytes"] // 1024 for name, one in answers.items()}

    def _glance(self) -> Reading:
        reading = self.work()
        rows = status(self.machine)["tenants"]
        for name in self.tenants:
            used = sum(row["memory_used_bytes"] for row in rows if row["name"] == name)
            reading[name, "account MiB"] = used >> 20
        for name, pid in ({n: job.pid for n, job in self.tenants.items()} | self.watchers).items():
            reading |= {(name, what): figure for what, figure in figures_of(pid).items()}
        return reading | {(_STATE, "files"): len(os.listdir(self.machine.state))}

    def read(self) -> Reading:
        """The least of each over a second. A leak stays, and what a watcher still holds goes."""
        glances = []
        for _ in range(5):
            time.sleep(0.25)
            glances.append(self._glance())
        return {key: min(glance[key] for glance in glances) for key in glances[0]}


@contextlib.contextmanager
def residing(machine: Machine, leaks: bool) -> Iterator[Residents]:
    run = [machine.tranche, "run", "--memory=4G"]
    churn = machine.client("churn")
    commands = {
        "capped": [*run, "--name=capped", "--gpu=0", "--compute=50%", "--", *churn],
        "partitioned": [*run, "--name=partitioned", "--gpu=1", "--sms=32", "--", *churn],
        "preloaded": [*churn, "leak"] if leaks else churn,
    }
    # The heap's count of bytes in use would include this cache.
    uncached = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    alone = machine.preload(name="preloaded", memory="16G", guarantee="20%")
    with contextlib.ExitStack() as stack:

        def start(words: list[str], variables: dict[str, str]) -> Job:
            return stack.enter_context(contextlib.closing(Job(words, machine.env | variables)))

        tenants = {
            name: start(words, uncached | (alone if name == "preloaded" else {}))
            for name, words in commands.items()
        }
        exporter = stack.enter_context(exporting([machine.tranche], machine.env, "-c", "500"))
        recorder = start([machine.tranche, "record", "-o", os.devnull, "-i", "500ms"], {})
        watchers = {"exporter": exporter.pid, "record": recorder.pid}
        yield Residents(machine, tenants, watchers, exporter.scrape)
        recorder.signal_group(signal.SIGTERM)
        if recorder.await_status(PATIENCE_S) not in (0, 128 + signal.SIGTERM):
            raise LoadError(f"record failed: {recorder.last_words()}")


def settle_accounts(residents: Residents) -> dict[str, int]:
    """Ends the tenants. Returns the figures that must then be zero."""
    machine = residents.machine
    for job in residents.tenants.values():
        job.send("release")
        intercepted(job)
    rows = status(machine)["tenants"]
    left = {
        "Bytes charged, with every context destroyed": sum(r["memory_used_bytes"] for r in rows),
        "Tenants besides the long-lived ones": len(
            {r["name"] for r in rows} ^ {*residents.tenants}
        ),
    }
    for job in residents.tenants.values():
        end_normally(job)
    last = status(machine)
    return left | {
        "Tenants and waiters after the last exit": len(last["tenants"])
        + sum(len(gpu["waiting"]) for gpu in last["gpus"]),
        "Bytes promised": sum(gpu["memory_promised_bytes"] for gpu in last["gpus"]),
        "Percent guaranteed": round(sum(gpu["guaranteed_percent"] for gpu in last["gpus"])),
        "State files": len(os.listdir(machine.state)),
    }


def soak(residents: Residents, visitors: Visitors, options: argparse.Namespace) -> list[Reading]:
    """Readings after a warm-up, half way and at the end. Each part has every kind of visit."""
    began_s = time.monotonic()
    for _ in range(0, options.fill, _CROWD):
        visitors.crowd(_CROWD, lambda: time.sleep(_SAMPLE_S))
    readings = []
    for part in (0.1, 0.55, 1):
        steps = 0
        while (
            steps < 2 * len(visitors.kinds) or time.monotonic() < began_s + part * options.seconds
        ):
            due_s = min(time.monotonic() + 1 / options.rate, began_s + part * options.seconds)
            for job in residents.tenants.values():
                job.send("round")
            visitors.visit()
            for job in residents.tenants.values():
                intercepted(job)
            residents.scrape()
            if options.plant:
                (residents.machine.state / f"planted-{part}-{steps}").touch()
            steps += 1
            time.sleep(max(due_s - time.monotonic(), 0))
        readings.append(residents.read())
    return readings


def report(readings: list[Reading], left: dict[str, int]) -> list[str]:
    """Prints the tables, and returns what leaked."""
    first, last = readings[0], readings[-1]
    grown = [key for key in first if last[key] - first[key] > _ALLOWED[key[1]]]

    def cell(key: tuple[str, str]) -> str:
        text = " → ".join(f"{reading[key]:,}" for reading in readings) if key in first else ""
        return f"**{text}**" if key in grown else text

    owners = dict.fromkeys(owner for owner, _ in first)
    print_table(
        ("Start → middle → end", *(what[0].upper() + what[1:] for what in _ALLOWED)),
        [(owner, *(cell((owner, what)) for what in _ALLOWED)) for owner in owners],
    )
    print_table(("At the end", "Left"), [(what, f"{figure:,}") for what, figure in left.items()])
    return [f"{o}: {what} grew from {first[o, what]} to {last[o, what]}" for o, what in grown] + [
        f"{what}: {figure}, not 0" for what, figure in left.items() if figure
    ]


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--build-dir", type=build_directory, default=str(DEFAULT_BUILD), help="the build")
    add("--seconds", type=count, default=3600, help="how long to run, at least")
    add("--rate", type=count, default=3, help="visits a second, at most")
    add("--seed", type=int, default=1, help="fixes the visits and their limits")
    add("--fill", type=int, default=550, help="tenants that first fill the exporter's memory")
    add("--plant", action="store_true", help="leak one of each kind, to try the check")
    options = parser.parse_args()
    # The processes have sessions of their own, so they are ended on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    began_s = time.monotonic()
    try:
        with (
            simulated(options.build_dir, _CARDS) as machine,
            residing(machine, options.plant) as residents,
        ):
            visitors = Visitors(machine, options.seed)
            readings = soak(residents, visitors, options)
            left = settle_accounts(residents)
    except (LoadError, OSError) as error:
        sys.exit(f"soak.py: after {time.monotonic() - began_s:.0f} s: {error}")
    elapsed_s = time.monotonic() - began_s
    load = cpu_seconds() / elapsed_s
    print(
        f"{visitors.visits:,} visits in {elapsed_s:,.0f} s with seed {options.seed}, on the",
        f"simulator, with {describe_host()}. It took {load:.0%} of one core.\n",
    )
    leaks = report(readings, left)
    for leak in leaks:
        print(f"soak.py: leak: {leak}", file=sys.stderr)
    return int(bool(leaks))


if __name__ == "__main__":
    sys.exit(main())
