"""Finds the calls that a scenario makes, and plays it again with each failed (see shim/judge.h)."""

import os
import re
import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

LIBRARY, PROGRAM = "libtranche.so", "tranche"
FULL = bool(os.environ.get("FAULTS_FULL"))
ONLY = re.compile(os.environ.get("FAULTS_ONLY", ""))
# A trial mostly sleeps under its cap.
SIDE_BY_SIDE = 32
HANG_S = 60
FOR_GOOD = 10**9


class Call(NamedTuple):
    name: str
    errno: int
    path: str

    @property
    def function(self):
        return self.name.partition("@")[0]


class Fault(NamedTuple):
    at: str
    skip: int = 0
    lasts: int = 0


class Trial:
    """One play of a scenario, on a machine of its own. With no fault it logs every call."""

    def __init__(self, parent, target, label, fault=None):
        scratch = parent.scratch / label
        scratch.mkdir()
        self.machine = type(parent)(parent.build, scratch, parent.real)
        self.fault = fault
        self.log = scratch / "calls"
        self.env = {
            "LD_PRELOAD": parent.build / "tests" / "faults" / "shim.so",
            "FAULT_TARGET": target,
            "FAULT_LOG": self.log,
        }
        if fault:
            self.env |= {"FAULT_AT": fault.at, "FAULT_SKIP": fault.skip, "FAULT_LASTS": fault.lasts}

    def calls(self):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        fields = (line.split("\t") for line in lines)
        return [Call(name, int(errno), path) for name, errno, path in fields]

    def failed_calls(self):
        return self.calls() if self.fault else []

    def play(self, scenario):
        try:
            scenario(self)
        finally:
            self.machine.stop_all()
        reports = self.machine.scratch.glob("sanitizer.*")
        assert not [text for path in reports if "ERROR" in (text := path.read_text())], text

    def assert_explained(self, said):
        """Some line names the cause of a failed call, and the directory of its file."""
        calls = self.failed_calls()
        assert calls, f"it fails with no fault: {said}"
        if any(call.function == "SYS_write" for call in calls):
            return
        lines = [line for line in said.splitlines() if line.startswith("tranche: ")]
        assert lines, "it fails in silence"
        assert any(explains(line, call) for line in lines for call in calls), (
            f"not explained: {os.strerror(calls[0].errno)} {calls[0].path}: {said}"
        )


def explains(line, call):
    if not call.errno:
        return re.search("CUDA|NVML|driver", line)
    cause = os.strerror(call.errno)
    if cause == "Cannot allocate memory" and not call.path:
        return cause in line or re.search("out.of.memory", line, re.I)
    return cause in line and os.path.dirname(call.path) in line


def site_of(name):
    return name.partition(",")[0] + ","


def faults_for(calls, swept):
    """Each call site not yet swept: once, and its function from then on. In full, each chain
    of callers in both ways, and its second and last call too."""
    if not FULL:
        sites = [site for site in dict.fromkeys(map(site_of, calls)) if site not in swept]
        swept.update(sites)
        firsts = {site.partition("@")[0]: site for site in reversed(sites)}
        return [*map(Fault, sites), *(Fault(site, lasts=FOR_GOOD) for site in firsts.values())]
    counts = Counter(name for name in calls if name not in swept)
    swept.update(counts)
    return [Fault(name, lasts=FOR_GOOD) for name in counts] + [
        Fault(name, skip)
        for name, count in counts.items()
        for skip in sorted({0, min(1, count - 1), count - 1})
    ]


def describe(machine, target, name):
    function, _, offsets = name.partition("@")
    binary = machine.library if target == LIBRARY else machine.tranche
    addresses = [hex(int(offset, 16) - 1) for offset in offsets.split(",")[:-1][:3]]
    command = ["addr2line", "-isfpe", binary, *addresses]
    places = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return f"{function} in " + " < ".join(re.findall(r"(\w+ at \S+)", places)[:5])


def sweep(machine, target, scenario, swept):
    """The scenario asserts what must hold whatever fails. `swept` is shared between sweeps."""
    clean = Trial(machine, target, "clean")
    clean.play(scenario)
    names = [call.name for call in clean.calls()]
    assert names, "the shim saw no call"
    faults = [fault for fault in faults_for(names, swept) if ONLY.search(fault.at)]

    def attempt(number):
        trial = Trial(machine, target, str(number), faults[number])
        try:
            trial.play(scenario)
        except (AssertionError, subprocess.TimeoutExpired) as problem:
            where = describe(machine, target, (trial.calls() or [[trial.fault.at]])[0][0])
            return True, f"{trial.fault}\n  {where}\n  {str(problem).partition('assert ')[0][:600]}"
        struck = bool(trial.calls())
        shutil.rmtree(trial.machine.scratch)
        return struck, None

    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        outcomes = list(pool.map(attempt, range(len(faults))))
    struck = sum(struck for struck, _ in outcomes)
    print(f"{len(names)} calls, {len(faults)} faults, {struck} struck")
    problems = [problem for _, problem in outcomes if problem]
    assert not problems, "\n".join(problems)
    # Some calls depend on timing, and do not come again.
    assert len(faults) < 20 or struck > len(faults) / 2
