"""Runs the probes, with the library and bare."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

QUOTA_BYTES = 2 << 30
WITHIN_QUOTA = f"result=0 total={QUOTA_BYTES}"
LINK_STYLES = ["lazy", "now", "noplt"]
ADDRESS = re.compile(r"@(\S*)\+([0-9a-f]+)")
LIBRARIES = ("libcuda.so", "libnvidia-ml.so")

deep = pytest.mark.no_sanitizer("the sanitizers do not support RTLD_DEEPBIND or dlmopen")


@functools.cache
def functions_in(path):
    """Offset -> the names exported there. Several can share one."""
    listing = subprocess.run(["nm", "-D", "--defined-only", path], capture_output=True, check=True)
    names = {}
    for line in listing.stdout.decode().splitlines():
        offset, kind, name = line.split()
        if kind in "TW":
            names.setdefault(int(offset, 16), set()).add(name.split("@")[0])
    return names


class Loader:
    """Runs the steps of steps.h."""

    def __init__(self, machine):
        self.machine = machine
        self.folder = machine.build / "tests" / "loader"
        self.odd = self.folder / "odd" / "libcuda.so.1"
        self.stub = self.folder / "stub" / "libcuda.so.1"
        self.exports = set().union(*functions_in(machine.library).values())
        self.env = {"LD_LIBRARY_PATH": f"{self.folder}:{machine.env.get('LD_LIBRARY_PATH', '/')}"}

    def run(self, *steps, probe="plain", preload=None, warns=None, **env):
        """The lines printed with the library, or with the given list of preloads."""
        preload = [self.machine.library] if preload is None else preload
        env |= {"LD_PRELOAD": ":".join(map(str, preload)) or None, "TRANCHE_MEMORY": QUOTA_BYTES}
        done = self.machine.run(self.folder / f"probe_{probe}", *steps, env=self.env | env)
        assert done.returncode == 0, done.stderr
        assert re.fullmatch(f"tranche: .*{warns}.*\n" if warns else "", done.stderr)
        lines = done.stdout.splitlines()
        assert len(lines) == len(steps)
        return lines

    def place(self, line):
        """The file and the exported names at the address in a line."""
        match = ADDRESS.search(line)
        if not match:
            return None, set()
        return Path(match[1]).name, functions_in(match[1]).get(int(match[2], 16), set())

    def wrapper(self, line):
        """The name of our export at the address in a line, or None."""
        file, names = self.place(line)
        return min(names) if file == "libtranche.so" else None

    def compare(self, *steps, **options):
        """Asserts that each step goes as it does bare, except that a hooked function of the driver
        becomes its wrapper. Returns the wrapper that each step gave."""
        bare = self.run(*steps, preload=[], **options)
        ours = self.run(*steps, **options)
        for step, expected, line in zip(steps, bare, ours, strict=True):
            file, names = self.place(expected)
            if file and file.startswith(LIBRARIES) and names & self.exports:
                assert self.wrapper(line) in names, step
                assert ADDRESS.sub("", line) == ADDRESS.sub("", expected), step
            else:
                assert line == expected, step
        return [self.wrapper(line) for line in ours]
