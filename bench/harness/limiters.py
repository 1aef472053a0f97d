"""The command prefixes that put a load under Tranche or under a peer."""

import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .loads import LOADS, SIDE_BY_SIDE

TRANCHE = "Tranche"
DROP_IN = "Drop-in"
INSTALLED = "Installed"
DRIVER = "Driver"
SETTLE_S = 1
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


def drop_in(library: Path) -> Peer:
    """The library alone, under the variables that HAMi's device plugin sets."""
    words = (
        "env",
        _literal(f"LD_PRELOAD={library}"),
        "CUDA_DEVICE_MEMORY_LIMIT_0={memory_mib}m",
        "CUDA_DEVICE_SM_LIMIT={percent}",
        "CUDA_DEVICE_MEMORY_SHARED_CACHE={scratch}/container.cache",
        "TRANCHE_STATE_DIR={shared}/state",
    )
    return Peer(DROP_IN, " ".join(words), SETTLE_S, frozenset(LOADS))


def installed(program: Path) -> Peer:
    """`tranche run` from an installation outside the build, such as a wheel's."""
    limits = "--memory {memory_mib}M --compute {percent}%"
    template = f"env TRANCHE_STATE_DIR={{shared}}/state {_literal(str(program))} run {limits} --"
    return Peer(INSTALLED, template, SETTLE_S, frozenset(LOADS))


def _literal(word: str) -> str:
    return shlex.quote(word).replace("{", "{{").replace("}", "}}")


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
