"""A node of a test's own, in private namespaces with no route out. See docs/development.md."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sandbox_init import BUILD, SIM_DIR

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def require(*programs, path=PATH):
    """Skips the test unless every program is installed."""
    missing = [program for program in programs if not shutil.which(program, path=path)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}, which the make target of this test installs")


def require_namespaces():
    require("unshare", "nsenter", "setpriv", "mount", "ip")
    if os.geteuid() != 0:
        pytest.skip("only root can make the sandbox's namespaces and cgroups")


class Inside(subprocess.Popen):
    """A command in the sandbox. `pid` is that of nsenter, which waits outside and ends as the
    command does; signals go to the command."""

    def send_signal(self, number):
        while self.poll() is None:
            children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
            if children:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(children[0]), number)
                # nsenter stops when its child does, and would not see it end.
                if number in (signal.SIGCONT, signal.SIGKILL):
                    os.kill(self.pid, signal.SIGCONT)
                return
            time.sleep(0.005)


class Sandbox:
    """Has `run`, `start`, `build`, `tranche` and `library` as a Machine does, so `Puppet`,
    `tenants` and their like take it. Paths are those inside, where any user can read the build.
    `scratch` is the one directory that is the same inside and outside."""

    build = BUILD
    tranche = BUILD / "bin" / "tranche"
    library = BUILD / "lib" / "libtranche.so"
    sim_dir = SIM_DIR
    state = Path("/run/tranche")

    def __init__(self, build, scratch):
        require_namespaces()
        self.scratch = scratch
        self.env = {
            "PATH": PATH,
            "HOME": "/run",
            "LD_LIBRARY_PATH": BUILD / "sim",
            "TRANCHE_SIM_DIR": SIM_DIR,
        }
        self._started = []
        self._daemons = {}
        keeper = [sys.executable, Path(__file__).with_name("sandbox_keeper.py"), scratch, build]
        self.keeper = subprocess.Popen(
            keeper, env={"PATH": PATH}, text=True, start_new_session=True, **PIPES
        )
        line = self.keeper.stdout.readline()
        if not line:
            said = self.keeper.communicate()[1]
            assert "Traceback" not in said, said
            pytest.skip(f"this machine cannot give the sandbox: {' '.join(said.split())}")
        way_in = json.loads(line)
        self.pid, self.cgroups, self._enter = way_in["pid"], way_in["cgroups"], way_in["enter"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
        said = self.keeper.communicate()[1]
        for process in self._started:
            with contextlib.suppress(BrokenPipeError), process:
                pass
        assert self.keeper.returncode == 0, said

    def start(self, *command, env=None, user=None, cwd="/run", **options):
        """Starts a command with pipes on all three streams. In `env`, None removes a variable."""
        variables = [f"{k}={v}" for k, v in (self.env | (env or {})).items() if v is not None]
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"] if user else []
        words = [*self._enter, *become, "env", "-i", f"--chdir={cwd}", *variables, *command]
        process = Inside(list(map(str, words)), env={"PATH": PATH}, text=True, **PIPES | options)
        self._started.append(process)
        return process

    def run(self, *command, input=None, timeout=60, **options):
        process = self.start(*command, **options)
        stdout, stderr = process.communicate(input, timeout)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def output(self, *command, **options):
        """What a command prints. It must succeed."""
        result = self.run(*command, **options)
        assert result.returncode == 0, f"{result}{self.log_tails()}"
        return result.stdout

    def require(self, what, *command, **options):
        """Skips the test if this command fails. It must not depend on the code under test."""
        result = self.run(*command, **options)
        if result.returncode != 0:
            pytest.skip(f"this machine cannot give {what}: {' '.join(result.stderr.split())}")

    def daemon(self, name, *command, **options):
        """Starts a server, which must stay in the foreground. Its output is added to its log."""
        with (self.scratch / f"{name}.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._daemons[name] = self.start(*command, **streams, **options)
        return self._daemons[name]

    def log(self, name):
        return (self.scratch / f"{name}.log").read_text(errors="replace")

    def log_tails(self):
        return "".join(
            f"\n---- {name} (exit status {process.poll()})\n{self.log(name)[-1500:]}"
            for name, process in self._daemons.items()
        )

    def wait_until(self, holds, what, within_s=60):
        """Returns the first true value of `holds()`, or fails with the ends of the logs."""
        deadline = time.monotonic() + within_s
        while not (value := holds()):
            assert time.monotonic() < deadline, f"waited in vain for {what}{self.log_tails()}"
            time.sleep(0.1)
        return value

    def write(self, path, text, mode=0o644):
        """Writes a file of root's, and any directory above it."""
        self.output("install", "-D", f"--mode={mode:o}", "/dev/stdin", path, input=text)

    def read(self, path):
        return self.output("cat", path)

    def exists(self, path):
        return self.run("test", "-e", path).returncode == 0

    def cover(self, path, text):
        """Puts a plain file over one that the machine shares, such as a sysctl."""
        self.write(f"/run/covers{path}", text)
        self.output("mount", "--bind", f"/run/covers{path}", path)

    def add_user(self, name):
        """Adds a user, and a group of that name, to the sandbox's own /etc."""
        self.output("useradd", "--no-log-init", "--no-create-home", "--user-group", name)
