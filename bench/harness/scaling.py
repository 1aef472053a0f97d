"""What scale.py and soak.py share: a simulated machine, its client, and figures from /proc."""

import argparse
import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .job import Job, LoadError, Message
from .rig import clean_environment

# Generous, since it only has to tell a hang from a busy host.
PATIENCE_S = 120
_NEEDED = ("bin/tranche", "lib/libtranche.so", "bench/scale", "sim/libcuda.so.1")


@dataclass(frozen=True)
class Machine:
    build: Path
    scratch: Path
    env: dict[str, str]

    @property
    def tranche(self) -> str:
        return str(self.build / "bin" / "tranche")

    @property
    def state(self) -> Path:
        return Path(self.env["TRANCHE_STATE_DIR"])

    def client(self, *arguments: object) -> list[str]:
        return [str(word) for word in (self.build / "bench" / "scale", *arguments)]

    def preload(self, **variables: str) -> dict[str, str]:
        """The variables of a tenant under the library alone, given without `TRANCHE_`."""
        named = {f"TRANCHE_{name.upper()}": value for name, value in variables.items()}
        return named | {"LD_PRELOAD": str(self.build / "lib" / "libtranche.so")}


@contextlib.contextmanager
def simulated(build: Path, cards: int) -> Iterator[Machine]:
    """Its state is in memory, as a real machine's is."""
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="tranche-bench-") as scratch:
        env = clean_environment(Path(scratch), build / "sim") | {"TRANCHE_SIM_GPUS": str(cards)}
        yield Machine(build, Path(scratch), env)


def build_directory(text: str) -> Path:
    build = Path(text).resolve()
    for name in _NEEDED:
        if not (build / name).exists():
            raise argparse.ArgumentTypeError(f"{build / name} is missing; run make")
    return build


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def intercepted(job: Job) -> Message:
    """The next answer of a client that must be under the library."""
    message = job.receive(PATIENCE_S)
    if not message["intercepted"]:
        raise LoadError(f"a client ran without the library: {job.last_words()}")
    return message


def private_kib(pid: int) -> int:
    """Resident and in no file. Pages of files come and go with the host's page cache."""
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(int(kib) for kib in re.findall(r"^(?:Anonymous|Swap):\s+(\d+) kB", text, re.M))


def describe_host() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else 'an unnamed processor'}"


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """In Markdown, with every column but the first set to the right."""
    rule = "|---" + "|--:" * (len(head) - 1) + "|"
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    print(lines[0], rule, *lines[1:], "", sep="\n", flush=True)
