"""The command prefixes that put a load under Tranche or under a peer."""

import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .loads import SIDE_BY_SIDE

TRANCHE = "Tranche"
DRIVER = "Driver"
PEER_SECTIONS = ("launch", "startup", "memory", "sharing")
PEER_CASES = frozenset((*SIDE_BY_SIDE, *PEER_SECTIONS))
PLACEHOLDERS = ("percent", "memory_mib", "scratch", "share", "priority", "rank", "shared")
PRIORITIES = ("low", "normal", "high")


@dataclass(frozen=True)
class Peer:
    name: str
    template: str
    settle_s: float = 5
    cases: frozenset[str] = PEER_CASES

    def prefix(
        self,
        percent: float,
        memory_gib: int,
        scratch: Path,
        *,
        share: float | None = None,
        priority: str = "normal",
        shared: Path | None = None,
    ) -> list[str]:
        """`shared` is the directory of all the tenants that run together."""
        values = {
            "percent": f"{percent:g}",
            "memory_mib": memory_gib * 1024,
            "scratch": tempfile.mkdtemp(dir=scratch),
            "share": f"{share or percent:g}",
            "priority": priority,
            "rank": PRIORITIES.index(priority),
            "shared": shared or tempfile.mkdtemp(dir=scratch),
        }
        return [word.format(**values) for word in shlex.split(self.template)]


def tranche_prefix(build: Path, percent: float | None, memory_gib: int) -> list[str]:
    limits = ["--memory", f"{memory_gib}G", "--compute", f"{percent:g}%"] if percent else []
    return [str(build / "bin" / "tranche"), "run", *limits, "--"]


def quota_prefix(build: Path, memory_gib: int) -> list[str]:
    return [str(build / "bin" / "tranche"), "run", "--memory", f"{memory_gib}G", "--"]


def library_prefix(build: Path, percent: float, memory_gib: int) -> list[str]:
    return [
        "env",
        f"LD_PRELOAD={build / 'lib' / 'libtranche.so'}",
        f"TRANCHE_MEMORY={memory_gib}G",
        f"TRANCHE_COMPUTE={percent:g}%",
    ]


def own_state_prefix(scratch: Path) -> list[str]:
    """Keeps tenants that wait for their measurement from reserving memory against each other."""
    return ["env", f"TRANCHE_STATE_DIR={tempfile.mkdtemp(dir=scratch)}/state"]
