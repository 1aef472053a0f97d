"""A sandbox's first process: it furnishes the namespaces, and reaps orphans until its input ends.

Usage: sandbox_init.py CGROUP_LAYOUT SHARED_DIRECTORY BUILD_DIRECTORY
"""

import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

HOST_NAME = "node1"
ADDRESS = "192.0.2.1"
BUILD = Path("/run/build")
SOURCE = Path("/run/source")
SIM_DIR = Path("/run/sim")
CGROUPS = Path("/sys/fs/cgroup")

# These keep the machine's files, and changes to them stay in the sandbox.
LAYERED = ["/etc", "/usr", "/opt", "/var", "/tmp"]
# These start empty. A container runtime's own overlays cannot be written on top of one.
EMPTY = {"/var/lib": "755", "/var/log": "755", "/var/tmp": "1777", "/dev/shm": "1777"}
# The machine's own settings would change what the tests see.
HIDDEN = ["cdi", "cni", "hosts", "ld.so.preload", "resolv.conf", "slurm", "tranche"]


def call(*command):
    if subprocess.run(command, check=False).returncode:
        sys.exit(f"`{' '.join(map(str, command))}` failed")


def mount(kind, target, options):
    Path(target).mkdir(parents=True, exist_ok=True)
    call("mount", "--no-mtab", "-t", kind, "-o", options, kind, target)


def bind(source, target, access):
    target.mkdir(parents=True, exist_ok=True)
    call("mount", "--no-mtab", "-o", f"bind,{access}", source, target)


def layer(directory):
    upper, work = (Path(f"/run/layers{directory}", name) for name in ("upper", "work"))
    upper.mkdir(parents=True)
    work.mkdir()
    shutil.copymode(directory, upper)
    mount("overlay", directory, f"lowerdir={directory},upperdir={upper},workdir={work}")


def make_files_private(shared, build):
    mount("tmpfs", "/run", "mode=755")
    bind(build, BUILD, "ro")
    bind(Path(__file__).resolve().parents[2], SOURCE, "ro")
    bind(shared, Path("/run/shared"), "rw")
    for directory in filter(os.path.isdir, LAYERED):
        layer(directory)
    for directory, mode in EMPTY.items():
        mount("tmpfs", directory, f"mode={mode}")
    bind("/run/shared", shared, "rw")
    call("rm", "-rf", *(f"/etc/{name}" for name in HIDDEN))


def make_cards_common():
    """A default ACL overrides the umask, so every user can use the cards, whoever made them."""
    SIM_DIR.mkdir()
    SIM_DIR.chmod(0o777)
    version, owner, group, others = 2, 0x01, 0x04, 0x20
    entries = b"".join(struct.pack("<HHi", who, 0o7, -1) for who in (owner, group, others))
    try:
        os.setxattr(SIM_DIR, "system.posix_acl_default", struct.pack("<I", version) + entries)
    except OSError as error:
        sys.exit(f"tmpfs takes no ACL: {error}")


def show_own_cgroups(layout):
    # A new sysfs lists this namespace's network devices, and covers the machine's cgroups.
    mount("sysfs", "/sys", "nosuid,nodev,noexec")
    if str(CGROUPS) not in layout:
        mount("tmpfs", CGROUPS, "mode=755")
    for mount_point, controllers in layout.items():
        if not controllers:
            mount("cgroup2", mount_point, "rw")
        elif controllers.startswith("name="):
            mount("cgroup", mount_point, f"none,{controllers}")
        else:
            mount("cgroup", mount_point, controllers)
            for alias in (CGROUPS / name for name in controllers.split(",")):
                if not alias.exists():
                    alias.symlink_to(mount_point)


def make_network():
    socket.sethostname(HOST_NAME)
    Path("/etc/hosts").write_text(f"127.0.0.1 localhost {HOST_NAME}\n")
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    call("ip", "link", "set", "lo", "up")
    # With loopback alone, getaddrinfo(AI_ADDRCONFIG) resolves nothing. The bridge has no port.
    call("ip", "link", "add", "cni0", "type", "bridge")
    call("ip", "address", "add", f"{ADDRESS}/24", "dev", "cni0")
    call("ip", "link", "set", "cni0", "up")


def main(layout, shared, build):
    if os.getpid() != 1:
        sys.exit("sandbox_init.py runs only as the first process of a sandbox")
    os.umask(0o022)
    pid_outside = os.readlink("/proc/self")
    mount("proc", "/proc", "nosuid,nodev,noexec")
    make_files_private(Path(shared), Path(build))
    make_cards_common()
    show_own_cgroups(json.loads(layout))
    make_network()
    # Runtimes need this. unshare has already cut every tie to the machine's mounts.
    call("mount", "--make-rshared", "/")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print(pid_outside, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
