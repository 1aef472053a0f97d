"""Holds a sandbox open until its standard input ends, and then removes it.

Usage: sandbox_keeper.py SHARED_DIRECTORY BUILD_DIRECTORY

It runs outside the namespaces and in a session of its own, so it still cleans up when pytest is
killed. Its one line of output is JSON that says how to enter.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections import namedtuple
from pathlib import Path

PREFIX = "tranche-sandbox-"
NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"]
REMOVAL_TIMEOUT_S = 30

# `controllers` is empty for cgroup v2. `own` is the directory of this process's cgroup.
Hierarchy = namedtuple("Hierarchy", "controllers mount_point own")


def hierarchies():
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for _, _, _, root, mount_point, *_, kind, _, options in mounts:
            if controllers:
                matches = kind == "cgroup" and controllers.split(",")[0] in options.split(",")
            else:
                matches = kind == "cgroup2"
            if matches and Path(path).is_relative_to(root):
                own = Path(mount_point) / Path(path).relative_to(root)
                if own.is_dir():
                    yield Hierarchy(controllers, mount_point, own)
                    break


def parent_in(hierarchy):
    """In v2 a cgroup with processes hands no controller down, so an ancestor has to."""
    if not hierarchy.controllers:
        for directory in (hierarchy.own, *hierarchy.own.parents):
            handed_down = directory / "cgroup.subtree_control"
            if handed_down.exists() and handed_down.read_text().strip():
                return directory
    return hierarchy.own


def remove(cgroup):
    for directory, _, _ in os.walk(cgroup, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(directory)
    return not cgroup.exists()


def remove_orphans(parent):
    """A keeper that was itself killed leaves its cgroups, empty."""
    for cgroup in parent.glob(f"{PREFIX}*"):
        if not Path("/proc", cgroup.name.removeprefix(PREFIX)).exists():
            remove(cgroup)


def remove_when_empty(cgroup):
    deadline = time.monotonic() + REMOVAL_TIMEOUT_S
    while not remove(cgroup):
        if time.monotonic() > deadline:
            sys.exit(f"cannot remove {cgroup}")
        time.sleep(0.02)


def create(hierarchy, cleanup):
    parent = parent_in(hierarchy)
    remove_orphans(parent)
    cgroup = parent / f"{PREFIX}{os.getpid()}"
    cgroup.mkdir()
    cleanup.callback(remove_when_empty, cgroup)
    if "cpuset" in hierarchy.controllers.split(","):
        for name in ("cpuset.cpus", "cpuset.mems"):
            (cgroup / name).write_text((parent / name).read_text())
    return cgroup


def vacate(cgroup):
    """Moves a v2 cgroup's processes to a leaf, so that runtimes can use its controllers."""
    leaf = cgroup / "init"
    leaf.mkdir()
    for pid in (cgroup / "cgroup.procs").read_text().split():
        (leaf / "cgroup.procs").write_text(pid)
    for controller in (cgroup / "cgroup.controllers").read_text().split():
        (cgroup / "cgroup.subtree_control").write_text(f"+{controller}")
    return leaf


def joining(cgroups):
    """The words before a command that is to run in those cgroups."""
    script = 'until [ "$1" = -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift'
    return ["sh", "-c", f'{script}; exec "$@"', "sh", *map(str, cgroups), "--"]


def keep(directories, cleanup):
    found = list(hierarchies())
    cgroups = [create(hierarchy, cleanup) for hierarchy in found]
    layout = json.dumps({hierarchy.mount_point: hierarchy.controllers for hierarchy in found})
    unshare = ["unshare", *NAMESPACES, "--fork", "--kill-child"]
    init = [sys.executable, "-B", Path(__file__).with_name("sandbox_init.py"), layout, *directories]
    command = [*joining(cgroups), *unshare, *init]
    # The first process ends with its input too, and the kernel then kills all the others.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = cleanup.enter_context(subprocess.Popen(command, text=True, **pipes))
    pid = process.stdout.readline()
    if not pid:
        sys.exit(1)
    homes = [c if h.controllers else vacate(c) for h, c in zip(found, cgroups, strict=True)]
    enter = [*joining(homes), "nsenter", f"--target={int(pid)}", *NAMESPACES]
    print(json.dumps({"pid": int(pid), "enter": enter, "cgroups": list(map(str, cgroups))}))
    sys.stdout.flush()
    sys.stdin.read()


if __name__ == "__main__":
    try:
        with contextlib.ExitStack() as stack:
            keep(sys.argv[1:], stack)
    except OSError as error:
        sys.exit(str(error))
