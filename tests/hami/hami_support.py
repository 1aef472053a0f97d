"""A node with the layouts of HAMi, Volcano and KAI. Each container has its own root, in memory."""

import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from tenant_support import Puppet
from view_support import Monitor

LIBRARY = "/usr/local/vgpu/libvgpu.so"
LOCKS = "/tmp/vgpulock"
MEMORY, COMPUTE = "CUDA_DEVICE_MEMORY_LIMIT", "CUDA_DEVICE_SM_LIMIT"
CACHE = "CUDA_DEVICE_MEMORY_SHARED_CACHE"

# The arguments are an empty directory, the host name, and then pairs of source and mount point.
FIRST_PROCESS = """
set -e
root=$1
hostname "$2"
shift 2
mount -t tmpfs -o mode=755 tmpfs "$root"
cd "$root"
for name in usr bin sbin lib lib64 dev sys; do
    if [ -L /$name ]; then cp -P /$name .; elif [ -d /$name ]; then
        mkdir $name && mount --rbind /$name $name
    fi
done
mkdir -m 755 etc proc run old
mkdir -m 1777 tmp
mount -t proc proc proc
mount -t tmpfs -o mode=755 tmpfs usr/local
mount -t tmpfs tmpfs dev/shm
umask 022
while [ $# -gt 0 ]; do
    if [ -d "$1" ]; then mkdir -p ".$2"; else mkdir -p ".${2%/*}" && : >>".$2"; fi
    mount --bind "$1" ".$2"
    shift 2
done
pivot_root . old
umount -l /old
echo ready
read -r _
"""


def drop_in(machine, **variables):
    """The variables that preload a copy of the library named libvgpu.so, with nothing beside it."""
    library = machine.scratch / "libvgpu.so"
    if not library.exists():
        shutil.copy(machine.library, library)
    return {"LD_PRELOAD": library, **variables}


def card_uuids(machine):
    return [gpu["uuid"] for gpu in status(machine)["gpus"]]


def status(machine):
    result = machine.run(machine.tranche, "status", "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


class Container:
    """It stands in for the machine: what it starts enters its namespaces, as by `kubectl exec`."""

    def __init__(self, node, hostname, mounts, variables, own_pids=True):
        self._machine = machine = node.machine
        self.variables = variables
        self.real, self.build, self.scratch = machine.real, machine.build, machine.scratch
        self.tranche = machine.tranche
        self.environment = machine.environment
        # A sanitizer's runtime cannot be loaded into every program.
        self._preloads = {}
        if LIBRARY in mounts.values() or "/usr/local/vgpu" in mounts.values():
            if machine.sanitizer:
                self._preloads = {"LD_PRELOAD": f"{machine.sanitizer}:{LIBRARY}"}
            else:
                mounts = mounts | {node.vgpu / "ld.so.preload": "/etc/ld.so.preload"}
        mounts = {machine.build: machine.build, machine.scratch: machine.scratch} | mounts
        kinds = ["--mount", "--uts", *(["--pid", "--fork", "--kill-child"] if own_pids else [])]
        pairs = [path for pair in mounts.items() for path in pair]
        self._first = machine.start(
            *("unshare", *kinds, "sh", "-c", FIRST_PROCESS, "sh", node.empty, hostname, *pairs),
            env=variables | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"},
        )
        if self._first.stdout.readline() != "ready\n":
            pytest.skip(f"cannot make a container: {self._first.stderr.read().strip()}")
        self._proc = f"/proc/{self._first.pid}"
        self._enter = ["nsenter", f"--mount={self._proc}/ns/mnt", f"--uts={self._proc}/ns/uts"]
        self._enter += [f"--pid={self._proc}/ns/pid_for_children"] if own_pids else []

    def _words(self, env, uid):
        user = [f"--setuid={uid}", f"--setgid={uid}"] if uid else []
        variables = self.variables | self._preloads | (env or {})
        settings = [f"{name}={value}" for name, value in variables.items() if value is not None]
        return [*self._enter, *user, "env", *settings]

    def run(self, *command, env=None, uid=0):
        return self._machine.run(*self._words(env, uid), *command)

    def start(self, *command, env=None, uid=0):
        return self._machine.start(*self._words(env, uid), *command)

    def puppet(self, *prefix, uid=0, **variables):
        return Puppet(self, prefix, env=variables, uid=uid)

    def monitor(self, **variables):
        return Monitor(self, env=variables)

    def write(self, path, content, mode=0o644):
        file = Path(f"{self._proc}/root{path}")
        file.parent.mkdir(mode=0o755, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(mode)

    def stop(self):
        self._first.stdin.close()
        self._first.wait()


class Node:
    def __init__(self, machine):
        self.machine = machine
        self.vgpu = machine.scratch / "vgpu"
        self.locks = machine.scratch / "vgpulock"
        self.empty = machine.scratch / "root"
        for directory in (self.vgpu / "containers", self.locks, self.empty):
            directory.mkdir(parents=True)
        shutil.copy(machine.library, self.vgpu / "libvgpu.so")
        (self.vgpu / "ld.so.preload").write_text(f"{LIBRARY}\n")
        self._containers = []

    def _add(self, *arguments, **options):
        self._containers.append(Container(self, *arguments, **options))
        return self._containers[-1]

    def host(self):
        return self._add("node", {self.locks: LOCKS}, {}, own_pids=False)

    def _by_plugin(self, cache_folder, pod, name, mebibytes, percent, variables):
        folder = self.vgpu / "containers" / f"{uuid.uuid4()}_{name}"
        folder.mkdir()
        cache = f"{uuid.uuid4()}.cache"
        given = {f"{MEMORY}_{index}": f"{size}m" for index, size in enumerate(mebibytes)}
        given |= {COMPUTE: percent, CACHE: f"{cache_folder}/{cache}"}
        mounts = {folder: cache_folder, self.vgpu / "libvgpu.so": LIBRARY, self.locks: LOCKS}
        container = self._add(pod, mounts, given | variables)
        container.cache = folder / cache
        return container

    def hami(self, pod="pod", name="main", mebibytes=(4096,), percent=0, **variables):
        return self._by_plugin("/usr/local/vgpu", pod, name, mebibytes, percent, variables)

    def volcano(self, pod="pod", name="main", mebibytes=(4096,), percent=0, **variables):
        return self._by_plugin("/tmp/vgpu", pod, name, mebibytes, percent, variables)

    def kai(self, pod="pod", name="main", mebibytes=(4096,), **variables):
        given = {MEMORY: f"{mebibytes[0]}m", "GPU_PORTION": "0.05"}
        given |= {"POD_UID": f"uid-of-{pod}", "CONTAINER_NAME": name}
        mounts = {self.vgpu: "/usr/local/vgpu", self.locks: LOCKS}
        return self._add(pod, mounts, given | variables)

    def bare_kai(self, pod="pod", name="main", mebibytes=(4096,)):
        """An early isolator: no directory for locks, and nothing that names the container."""
        return self._add(pod, {self.vgpu: "/usr/local/vgpu"}, {MEMORY: f"{mebibytes[0]}m"})

    def stop(self):
        for container in self._containers:
            container.stop()


@pytest.fixture
def node(machine):
    if os.geteuid() != 0 or not all(map(shutil.which, ("unshare", "nsenter"))):
        pytest.skip("needs root, and util-linux's unshare and nsenter")
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True, check=False).returncode:
        pytest.skip("cannot make a mount namespace")
    del machine.env["TRANCHE_STATE_DIR"]
    # The containers' users share the simulated card, and the plugins' directories are 0777.
    mask = os.umask(0)
    machine.scratch.chmod(0o777)
    node = Node(machine)
    yield node
    node.stop()
    os.umask(mask)
