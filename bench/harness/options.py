"""The benchmark's command line."""

import argparse
import dataclasses
import math
import shlex
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from .limiters import (
    DRIVER,
    DROP_IN,
    INSTALLED,
    PEER_SECTIONS,
    PLACEHOLDERS,
    TRANCHE,
    Peer,
    drop_in,
    installed,
)
from .loads import LOADS
from .memory_cases import MEMORY_CASES
from .overhead import BARE, TRANCHE_RUN
from .plan import SECTIONS
from .sharing.cases import CASES
from .space.cases import SPACE_CASES

DEFAULT_BUILD = Path(__file__).resolve().parents[2] / "build"

_EPILOG = f"""\
sections: {", ".join(SECTIONS)}
loads: {", ".join(LOADS)}
memory cases: {", ".join(MEMORY_CASES)}
sharing cases: {", ".join(CASES)}
space cases: {", ".join(SPACE_CASES)}

A peer is a command prefix with placeholders:
  --peer 'Other=env LD_PRELOAD=/opt/other.so LIMIT={{percent}} STATE={{scratch}}/state'
  {{percent}}     the cap, or 100
  {{share}}       the guarantee, or else the cap, or else 100
  {{priority}}    low, normal or high; {{rank}} is the same as 0, 1 or 2
  {{memory_mib}}  the quota
  {{scratch}}     a fresh directory for each tenant
  {{shared}}      a fresh directory for all the tenants of a sharing case

Exit status: 0 if Tranche met every target, 1 if it missed one or a run failed, 2 for bad usage."""


def seconds(text: str) -> float:
    value = float(text)
    if not (math.isfinite(value) and 0 < value <= 1800):
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0 and at most 1800 seconds")
    return value


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _names_from(known: Collection[str]) -> Callable[[str], frozenset[str]]:
    def parse(text: str) -> frozenset[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return frozenset(text.split(","))

    return parse


def _named(parse: Callable[[str], object]) -> Callable[[str], tuple[str, object]]:
    def name_and_value(text: str) -> tuple[str, object]:
        name, _, value = text.partition("=")
        if not name or not value:
            raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
        return name, parse(value)

    return name_and_value


def _template(text: str) -> str:
    try:
        for word in shlex.split(text):
            word.format(**dict.fromkeys(PLACEHOLDERS, ""))
    except (ValueError, LookupError, AttributeError) as error:
        raise argparse.ArgumentTypeError(
            f"cannot read the prefix ({error}); --help lists its placeholders"
        ) from error
    return text


def _program(text: str) -> Path:
    found = shutil.which(text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a program that can be run")
    return Path(found).absolute()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Measures finished work under Tranche, and under peers, against a bare run.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--build-dir", type=Path, default=DEFAULT_BUILD)
    add("--out", type=Path, help="for results.json and results.md (default: BUILD_DIR/results)")
    add("--sim", action="store_true", help="try it out on the simulator")
    add("--sections", type=_names_from(SECTIONS), default=frozenset(SECTIONS), metavar="A,B")
    add("--loads", type=_names_from(LOADS), default=frozenset(), metavar="A,B")
    add("--bare-seconds", type=seconds, default=1.5, help="1.5; doubled for frameworks")
    add("--seconds", type=seconds, default=3, help="measured after the settling time (3)")
    add("--launch-rounds", type=_count, default=3, help="processes for each limiter (3)")
    add("--startup-rounds", type=_count, default=12, help="processes for each limiter (12)")
    add("--pairs", type=_count, default=8, help="of processes that take turns, at least 2 (8)")
    add("--paired-seconds", type=seconds, default=18, help="of turns for each limiter (18)")
    add("--memory-cases", type=_names_from(MEMORY_CASES), default=MEMORY_CASES, metavar="A,B")
    add("--memory-rounds", type=_count, default=3, help="timed processes for each limiter (3)")
    add("--memory-timeout", type=seconds, default=10, help="for a case (10); PyTorch gets 4 times")
    add("--sharing-cases", type=_names_from(CASES), default=frozenset(CASES), metavar="A,B")
    add("--space-cases", type=_names_from(SPACE_CASES), default=SPACE_CASES, metavar="A,B")
    add("--skip-driver", action="store_true", help="run no sharing case on the bare driver")
    add("--time-limit", type=seconds, help="begin no case after this many seconds")
    add("--drop-in", action="store_true", help="also cap loads by the library alone, as in HAMi")
    add("--installed", type=_program, metavar="TRANCHE", help="also cap loads by this program")
    for flag, parse, value, text in (
        ("--peer", _template, "PREFIX", "a limiter to run beside Tranche"),
        ("--peer-settle", seconds, "SECONDS", "its settling time (5)"),
        (
            "--peer-cases",
            _names_from((*LOADS, *PEER_SECTIONS, *CASES)),
            "A,B",
            "its loads and sharing cases, and launch, startup, memory or sharing"
            " (default: ten loads and those four sections)",
        ),
    ):
        add(
            flag,
            type=_named(parse),
            action="append",
            default=[],
            metavar=f"NAME={value}",
            help=text,
        )
    return parser


def parse_options() -> tuple[argparse.Namespace, list[Peer]]:
    parser = _parser()
    options = parser.parse_args()
    options.build_dir = options.build_dir.resolve()
    if options.pairs < 2:
        parser.error("--pairs must be at least 2, or the uncertainty is unknown")
    peers: dict[str, Peer] = {}
    if options.drop_in:
        peers[DROP_IN] = drop_in(options.build_dir / "lib" / "libtranche.so")
    if options.installed:
        peers[INSTALLED] = installed(options.installed)
    for name, template in options.peer:
        if name in (*peers, TRANCHE, TRANCHE_RUN, BARE, DRIVER, DROP_IN, INSTALLED):
            parser.error(f"the peer name {name!r} is taken")
        peers[name] = Peer(name, template)
    for field, settings in (("settle_s", options.peer_settle), ("cases", options.peer_cases)):
        for name, value in settings:
            if name not in peers:
                parser.error(f"no --peer is named {name!r}")
            peers[name] = dataclasses.replace(peers[name], **{field: value})
    return options, list(peers.values())
