"""Drives launches_client.py as a tenant, and reads what Tranche says of its failures."""

import json
import os
import re
import sys
from pathlib import Path

from sim_support import python_env
from tenant_support import run_prefix

CLIENT = Path(__file__).with_name("launches_client.py")
INVALID_VALUE, OUT_OF_MEMORY, OUT_OF_RESOURCES, TOO_LARGE, BAD_CLUSTER = 1, 2, 701, 720, 912
REGISTERS = (
    "300 threads a block at 186 registers each need 73,728 registers after rounding, and this GPU "
    "allows 65,536. Use at most 256 threads, or fewer registers. This is not a lack of memory."
)


class Program:
    def __init__(self, machine, *flags, options=(), **variables):
        name = [] if any(str(flag).startswith("--name") for flag in flags) else ["--name=job"]
        command = (*run_prefix(machine, *name, *flags), sys.executable, CLIENT, *options)
        self.process = machine.start(*command, env=python_env(machine, **variables))
        os.set_blocking(self.process.stderr.fileno(), False)

    def evaluate(self, expression):
        self.process.stdin.write(expression + "\n")
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        assert line, self.said()
        return json.loads(line)

    def do(self, method, *arguments, **options):
        return self.evaluate(f"{method}(*{arguments!r}, **{options!r})")

    def said(self):
        """The lines on stderr since the last look."""
        try:
            return os.read(self.process.stderr.fileno(), 1 << 16).decode().splitlines()
        except BlockingIOError:
            return []

    def fails(self, result, name, *way, **shape):
        """The reason in the one line that a launch with this result must cause."""
        assert self.do("launch", name, *way, **shape) == result
        (line,) = self.said()
        match = re.fullmatch(rf"tranche: {name} failed to launch( in a graph)?: (.*)", line)
        assert match, line
        return match[2]

    def launches(self, name, *way, **shape):
        assert (self.do("launch", name, *way, **shape), self.said()) == (0, [])

    def holds_to(self, reason, name, *way, **shape):
        """Checks the largest size that the reason gives, and returns it. A function among the
        options makes its value of that size."""
        largest = int(re.search(r"Use at most ([\d,]+)", reason)[1].replace(",", ""))

        def sized(size):
            return {key: each(size) if callable(each) else each for key, each in shape.items()}

        self.launches(name, *way, **sized(largest))
        assert self.do("launch", name, *way, **sized(largest + 1)) != 0
        self.said()
        return largest

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0
        return self.said()


def same(size):
    return size
