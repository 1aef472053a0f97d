"""A private mount namespace with its own /etc and /run, in which a test plays the administrator.

Import the `host` fixture. After it, everything that `machine` starts runs in that namespace, from
copies of the build that every account can reach.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from tenant_support import Puppet, run_prefix

LIMITS = "/etc/tranche/limits.conf"
SHARE = "/etc/tranche/share.conf"
STATE = "/run/tranche"
USERS = {"ana": 7001, "bob": 7002, "cyd": 7003}
GROUPS = {"students": (7101, "ana,bob"), "staff": (7102, "bob")}
SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")

needs_ssh = pytest.mark.skipif(
    not SSHD or not shutil.which("ssh"),
    reason="needs sshd and ssh: scripts/dependencies.sh install login",
)

# $1 is an empty directory. The overlay's upper half lies in memory, and ends with the namespace.
PRIVATE_ETC_AND_RUN = """
set -e
mount -t tmpfs -o mode=755 tmpfs "$1"
mkdir -m 755 "$1/upper" "$1/work"
mount -t overlay -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" overlay /etc
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
rm -rf /etc/tranche /etc/ld.so.preload
mkdir -m 755 /etc/tranche
mkdir -m 1777 /run/tranche
echo ready
read -r _
"""


class Host:
    def __init__(self, machine, root):
        self.machine = machine
        self.root = root
        (root / "layers").mkdir()
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", PRIVATE_ETC_AND_RUN, "sh", root / "layers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        said = self._holder.stdout.readline()
        if said != "ready\n":
            self.close()
            pytest.skip(f"cannot make a mount namespace with its own /etc: {said.strip()}")
        self.enter = ("nsenter", f"--mount=/proc/{self._holder.pid}/ns/mnt")

    def close(self):
        self._holder.communicate()

    def path(self, path):
        """Where the test's own process finds one of the namespace's files."""
        return Path(f"/proc/{self._holder.pid}/root{path}")

    def write(self, path, content, mode=0o644):
        """Replaces a file under /etc or /run in one step, as an editor does."""
        assert path.startswith(("/etc/", "/run/"))
        draft = self.path(f"{path}.draft")
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.chmod(mode)
        draft.replace(self.path(path))

    def limits(self, content):
        self.write(LIMITS, content)

    def share(self, name, **limits):
        lines = {"name": name, "state-dir": STATE} | limits
        self.write(SHARE, "".join(f"{key} = {value}\n" for key, value in lines.items()))

    def preload_everywhere(self):
        if self.machine.sanitizer:
            pytest.skip("a sanitizer's runtime cannot be loaded into every program")
        self.write("/etc/ld.so.preload", f"{self.machine.library}\n")

    def as_user(self, name):
        """The words before a command that is to run as that account, with all its groups."""
        uid = 0 if name == "root" else USERS[name]
        return ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups")

    def tranche(self, user, *words, **options):
        return self.machine.run(*self.as_user(user), self.machine.tranche, *words, **options)

    def puppet(self, user, *flags, **variables):
        """Started by `tranche run FLAGS`, or with the library alone if there are none."""
        if flags:
            return Puppet(self.machine, (*self.as_user(user), *run_prefix(self.machine, *flags)))
        preload = self.machine.environment({"LD_PRELOAD": self.machine.library})["LD_PRELOAD"]
        prefix = (*self.as_user(user), "env", f"LD_PRELOAD={preload}")
        return Puppet(self.machine, prefix, env=variables)

    def add_accounts(self):
        passwd = ["root:x:0:0::/root:/bin/sh", "sshd:x:7900:7900::/run/sshd:/bin/false"]
        passwd += [f"{name}:x:{uid}:{uid}::/:/bin/sh" for name, uid in USERS.items()]
        group = ["root:x:0:", *(f"{name}:x:{uid}:" for name, uid in USERS.items())]
        group += [f"{name}:x:{gid}:{members}" for name, (gid, members) in GROUPS.items()]
        shadow = [f"{name}:*:1::::::" for name in ("root", *USERS)]
        self.write("/etc/passwd", "\n".join(passwd) + "\n")
        self.write("/etc/group", "\n".join(group) + "\n")
        self.write("/etc/shadow", "\n".join(shadow) + "\n", mode=0o600)
        self.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\n")

    def move_machine_in(self):
        machine, copy = self.machine, self.root / "build"
        wanted = ["bin/tranche", "lib/libtranche.so", "sim/*.so.1", "sim/nvidia-cuda-mps-*"]
        wanted += ["tests/tenant/puppet", "tests/tenant/monitor/monitor", "bench/load"]
        for file in (file for pattern in wanted for file in machine.build.glob(pattern)):
            place = copy / file.relative_to(machine.build)
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, place)
        machine.build = copy
        machine.tranche = copy / "bin" / "tranche"
        machine.library = copy / "lib" / "libtranche.so"
        machine.state = self.path(STATE)
        del machine.env["TRANCHE_STATE_DIR"]
        if not machine.real:
            (self.root / "cards").mkdir()
            machine.env["TRANCHE_SIM_DIR"] = str(self.root / "cards")
            machine.env["LD_LIBRARY_PATH"] = str(copy / "sim")
        machine.run, machine.start = self._inside(machine.run), self._inside(machine.start)

    def _inside(self, launch):
        """A preload waits until after nsenter, which a sanitizer's thread would make fail."""

        def launch_inside(*words, env=None, **options):
            preload = self.machine.environment(env).get("LD_PRELOAD")
            prefix = ("env", f"LD_PRELOAD={preload}") if preload else ()
            env = (env or {}) | {"LD_PRELOAD": None}
            return launch(*self.enter, *prefix, *words, env=env, **options)

        return launch_inside


def driver_alone(machine):
    """The words before a command that is to have no variable but those that find the driver."""
    kept = [key for key in ("LD_LIBRARY_PATH", "TRANCHE_SIM_DIR") if key in machine.env]
    return ("env", "-i", *(f"{key}={machine.env[key]}" for key in kept))


def by_su(host, user="ana"):
    script = f'exec {shlex.join(driver_alone(host.machine))} "$0"'
    return Puppet(host.machine, ("su", "-", user, "-c", script))


def by_ssh(host):
    """The server speaks on a pipe, and listens nowhere."""
    machine = host.machine
    host.path("/run/sshd").mkdir(0o755)
    for key in ("/run/host_key", "/run/key"):
        assert machine.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key).returncode == 0
    host.write("/run/known", "localhost " + host.path("/run/host_key.pub").read_text())
    host.write("/run/allowed", host.path("/run/key.pub").read_text())
    host.write("/run/sshd.conf", "HostKey /run/host_key\nAuthorizedKeysFile /run/allowed\n")
    options = [f"ProxyCommand={SSHD} -i -f /run/sshd.conf", "UserKnownHostsFile=/run/known"]
    options += ["IdentityAgent=none", "IdentityFile=/run/key", "BatchMode=yes"]
    ssh = ("ssh", "-F", "none", *(f"-o{option}" for option in options), "ana@localhost")
    return Puppet(machine, (*ssh, *driver_alone(machine)))


@pytest.fixture
def host(machine):
    if os.geteuid() != 0 or not all(map(shutil.which, ("unshare", "nsenter", "setpriv"))):
        pytest.skip("needs root, and util-linux's unshare, nsenter and setpriv")
    mask = os.umask(0)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as name:
            Path(name).chmod(0o755)
            host = Host(machine, Path(name))
            try:
                host.add_accounts()
                host.move_machine_in()
                yield host
            finally:
                machine.stop_all()
                host.close()
    finally:
        os.umask(mask)
