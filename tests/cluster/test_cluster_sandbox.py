"""The sandbox keeps everything in, and leaves nothing behind."""

import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from cluster_image import PODMAN, PODMAN_RUN, require_containers
from cluster_support import Sandbox, require
from tenant_support import GIB, Puppet, eventually, only_tenant, run_prefix

# Stands for a pytest that has a daemon and a nested cgroup in its sandbox.
OWNER = """
import json, pathlib, sys
from cluster_image import PODMAN, PODMAN_RUN, require_containers
from cluster_support import Sandbox
box = Sandbox(*map(pathlib.Path, sys.argv[1:]))
box.output("sh", "-c", "setsid sleep 600 >/dev/null 2>&1 &")
pathlib.Path(box.cgroups[0], "nested").mkdir()
print(json.dumps([box.keeper.pid, box.cgroups]), flush=True)
sys.stdin.read()
"""


def members(cgroup):
    return [pid for file in Path(cgroup).rglob("cgroup.procs") for pid in file.read_text().split()]


def test_every_namespace_is_its_own(sandbox):
    links = [f"/proc/self/ns/{kind}" for kind in ("net", "mnt", "pid", "uts", "ipc", "cgroup")]
    inside = sandbox.output("readlink", *links).split()
    assert len(inside) == len(links)
    assert not set(inside) & set(map(os.readlink, links))
    cgroups = {line.split(":")[2] for line in sandbox.read("/proc/self/cgroup").split()}
    assert cgroups <= {"/", "/init"}


def test_no_route_leads_out(sandbox):
    routes = json.loads(sandbox.output("ip", "-json", "route"))
    assert [(route["dst"], route["dev"]) for route in routes] == [("192.0.2.0/24", "cni0")]
    assert sandbox.output("ls", "/sys/class/net/cni0/brif") == ""


def test_only_the_scratch_directory_is_shared(sandbox):
    name = uuid.uuid4().hex
    for directory in ("/etc", "/usr/local", "/run", "/var/run", "/var/lib", "/tmp", "/dev/shm"):
        sandbox.write(f"{directory}/{name}", directory)
        assert sandbox.read(f"{directory}/{name}") == directory
        assert not Path(directory, name).exists()
    sandbox.write(sandbox.scratch / name, "shared")
    assert (sandbox.scratch / name).read_text() == "shared"


def test_a_user_of_its_own_runs_a_tenant(sandbox):
    sandbox.add_user("sandboxed")
    sandbox.env["TRANCHE_STATE_DIR"] = sandbox.state
    sandbox.output("install", "-d", "-m", "1777", sandbox.state)
    puppet = Puppet(sandbox, run_prefix(sandbox, "--memory", "2G"), user="sandboxed").open()
    assert puppet.memory().total == 2 * GIB
    assert only_tenant(sandbox)["user"] == "sandboxed"
    assert "sandboxed" not in Path("/etc/passwd").read_text()


def test_a_signal_reaches_the_daemon(sandbox):
    script = "trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done"
    daemon = sandbox.daemon("waiter", "sh", "-c", script)
    sandbox.wait_until(lambda: sandbox.log("waiter") == "ready\n", "the trap")
    daemon.terminate()
    assert daemon.wait(30) == 7


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("keeper_too", [False, True])
def test_nothing_outlives_a_killed_owner(build, tmp_path, keeper_too):
    command = [sys.executable, "-c", OWNER, build, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parent, **pipes) as owner:
        keeper, cgroups = json.loads(owner.stdout.readline())
        # unshare, the first process and the daemon
        assert len(members(cgroups[0])) == 3
        if keeper_too:
            os.kill(keeper, signal.SIGKILL)
            assert eventually(lambda: not members(cgroups[0]), 30)
        owner.kill()
    if keeper_too:
        assert eventually(lambda: not Path(f"/proc/{keeper}").exists(), 30)
        with Sandbox(build, tmp_path):
            pass
    # The kernel removes no cgroup that still has a process.
    assert eventually(lambda: not any(map(os.path.exists, cgroups)), 30)


def test_a_missing_program_is_the_reason_for_a_skip():
    with pytest.raises(pytest.skip.Exception, match="needs no-such-daemon,"):
        require("sh", "no-such-daemon")


def test_what_the_kernel_refuses_is_the_reason_for_a_skip(sandbox):
    sandbox.require("a shell", "true")
    with pytest.raises(pytest.skip.Exception, match=r"cannot give a link: \S"):
        sandbox.require("a link", "ip", "link", "add", "a", "type", "no-such-kind")


def test_the_image_runs_a_cuda_client(sandbox, image):
    require_containers(sandbox, image)
    container = [*PODMAN, *PODMAN_RUN]
    card = "--env=TRANCHE_SIM_CARD=p4"
    answers = sandbox.output(*container, card, image.name, "puppet", input="open 0\nmemory_info\n")
    assert 7 * GIB < int(answers.split()[-1]) <= 8 * GIB
