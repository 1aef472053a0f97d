"""Containers made by unshare alone, from the arguments that `tranche cdi --args` prints."""

import shlex
import shutil
from pathlib import Path

import pytest
from tenant_support import Puppet

NAMESPACES = ("--pid", "--mount-proc", "--ipc", "--kill-child")
DAY_S = 86400
LIBRARY = "/usr/local/tranche/lib/libtranche.so"
PROGRAM = "/usr/local/tranche/bin/tranche"

# The places are furnished aside first, since they may hide what is to be mounted.
FURNISH = """
set -e
mount -n -t tmpfs tmpfs /dev/shm
cd /dev/shm
mkdir -p etc run usr/local
while [ "$1" = -v ]; do
    source=${2%%:*} rest=${2#*:}
    target=.${rest%:*}
    if [ -d "$source" ]; then mkdir -p "$target"; else install -D /dev/null "$target"; fi
    mount -n --bind -o "${rest#*:}" "$source" "$target"
    shift 2
done
for place in usr/local run etc; do mount -n --rbind "$place" "/$place"; done
cd /
while [ "$1" = -e ]; do export "$2"; shift 2; done
exec "$@"
"""


def cdi(machine, *words, place=None, before=(), **options):
    """Runs `tranche cdi` with its spec and its files in a scratch directory."""
    place = place or machine.scratch
    paths = ("-o", place / "cdi" / "tranche.json", "--dir", place / "stage")
    return machine.run(*before, machine.tranche, "cdi", *paths, *words, **options)


def succeeds(machine, *words, **options):
    result = cdi(machine, *words, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def arguments(machine, *words, **options):
    return shlex.split(succeeds(machine, "--args", *words, **options))


def namespaces(machine, before=(), users=("--map-root-user",), ahead_s=0):
    """The words before a command that is to be PID 1, with a clock that is so far ahead."""
    clock = ("--time", f"--monotonic={ahead_s}", f"--boottime={ahead_s}") if ahead_s else ()
    unshare = (*before, "unshare", *users, *NAMESPACES, *clock)
    if not shutil.which("unshare") or machine.run(*unshare, "true").returncode != 0:
        pytest.skip(f"this machine refuses `{shlex.join(map(str, unshare))}`")
    return unshare


def container(machine, given, **options):
    """The same, with these -v and -e arguments."""
    if machine.sanitizer:
        # Its runtime has to come first, and cannot be loaded into every program.
        at = next(i for i, word in enumerate(given) if ":/etc/ld.so.preload:" in word)
        preload = f"LD_PRELOAD={machine.sanitizer}:{LIBRARY}"
        given = [*given[: at - 1], *given[at + 1 :], "-e", preload]
    return [*namespaces(machine, **options), "sh", "-c", FURNISH, "sh", *given]


def contained(machine, given, **options):
    return Puppet(machine, container(machine, given, **options))


def host_pid(puppet):
    """Of a container's first process, once that has answered."""
    children = Path(f"/proc/{puppet.process.pid}/task/{puppet.process.pid}/children")
    if not children.exists():
        pytest.skip("this kernel does not list a process's children")
    return int(children.read_text())
