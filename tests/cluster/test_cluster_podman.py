"""Podman's containers in shares from `tranche cdi`."""

import json
import shlex

import pytest
from cluster_image import PODMAN, PODMAN_RUN, require_containers
from cluster_support import require
from tenant_support import (
    GIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_near_cap,
    command,
    iterations_per_us,
    keep_busy,
    only_tenant,
    tenants,
    under,
)


class Podman:
    def __init__(self, sandbox, image):
        self.sandbox, self.image = sandbox, image.name
        for runtime in ("crun", "runc"):
            require_containers(sandbox, image, f"--runtime={runtime}")

    def words(self, *given, runtime="crun"):
        simulator = f"--volume={self.sandbox.sim_dir}:{self.sandbox.sim_dir}"
        return (*PODMAN, f"--runtime={runtime}", *PODMAN_RUN, simulator, *given, self.image)

    def puppet(self, name, *given, **options):
        """It is the container's first process, and the image's own copy."""
        words = self.words(f"--name={name}", *given, **options)
        script = shlex.join(map(str, [*words, "/bin/puppet"]))
        return Puppet(self.sandbox, ("sh", "-c", f"exec {script}")).open()

    def pid_of(self, name):
        return json.loads(self.sandbox.output(*PODMAN, "inspect", name))[0]["State"]["Pid"]


@pytest.fixture(scope="module")
def loaded(module_sandbox, image):
    require("crun", "runc")
    module_sandbox.real = False
    module_sandbox.output("install", "-d", "-m", "1777", module_sandbox.state)
    return Podman(module_sandbox, image)


@pytest.fixture
def podman(loaded, machine):
    """The kernels are timed outside, on a simulated card like the sandbox's."""
    iterations_per_us(machine)
    yield loaded
    loaded.sandbox.output(*PODMAN, "rm", "--all", "--force", "--time=0")
    loaded.sandbox.wait_until(lambda: not tenants(loaded.sandbox), "the tenants to end")


def device(podman, name, *limits):
    sandbox = podman.sandbox
    return "--device=" + sandbox.output(sandbox.tranche, "cdi", name, *limits).strip()


def plain(podman, name, *limits):
    return podman.sandbox.output(podman.sandbox.tranche, "cdi", name, *limits, "--args").split()


@pytest.mark.parametrize(("way", "runtime"), [(device, "crun"), (device, "runc"), (plain, "crun")])
def test_a_share_confines_a_container_whatever_its_variables(podman, way, runtime):
    given = way(podman, "small", "--memory=4G", "--compute=30")
    greedy = ("-eTRANCHE_MEMORY=70G", "-eTRANCHE_COMPUTE=100", "-eTRANCHE_STATE_DIR=/tmp")
    given = [given] if way is device else given
    puppet = podman.puppet("one", *given, *greedy, runtime=runtime)
    assert puppet.memory().total == 4 * GIB
    assert [puppet.ask_for(3 * GIB), puppet.ask_for(GIB)] == [SUCCESS, OUT_OF_MEMORY]
    assert_near_cap(puppet.busy_percent(), 30)
    tenant = only_tenant(podman.sandbox)
    assert (tenant["name"], tenant["pids"]) == ("small", [podman.pid_of("one")])


def test_containers_take_turns_with_the_host_and_are_steered_from_it(podman, image):
    sandbox = podman.sandbox
    mapped = ("--uidmap=0:200000:65536", "--user=1000")
    require_containers(sandbox, image, *mapped)
    first = podman.puppet("first", device(podman, "large", "--guarantee=60", "--memory=8G"))
    second = podman.puppet("second", device(podman, "25", "--guarantee=25"), *mapped)
    host = under(sandbox, "--name=host", "--guarantee=15").open()
    assert [first.do("pid"), second.do("pid")] == [1, 1]
    percents = [busy.percent for busy in keep_busy([first, second, host])]
    parts = [100 * percent / sum(percents) for percent in percents]
    assert parts == pytest.approx([60, 25, 15], abs=8)

    shown = json.loads(sandbox.output(sandbox.tranche, "status", "--json"))
    assert shown["gpus"][0]["unmanaged"] == []
    assert {tenant["name"]: (tenant["uid"], tenant["pids"]) for tenant in shown["tenants"]} == {
        "large": (0, [podman.pid_of("first")]),
        "25": (201000, [podman.pid_of("second")]),
        "host": (0, [host.do("pid")]),
    }
    command(sandbox, "set", "25", "--memory=2G")
    assert second.memory().total == 2 * GIB
    for words in (("pause", "25", "--evict"), ("resume", "25")):
        assert "of 1 process" in sandbox.output(sandbox.tranche, *words)
    host.finish()


def test_a_running_container_outlasts_its_shares_removal(podman):
    sandbox = podman.sandbox
    given = device(podman, "gone", "--memory=4G")
    podman.puppet("one", given)
    sandbox.output(sandbox.tranche, "cdi", "--remove", "gone")
    sandbox.output("rm", "/var/lib/tranche/cdi/libtranche.so")
    sandbox.output(sandbox.tranche, "cdi", "--refresh")
    enter = shlex.join([*PODMAN, "exec", "--interactive", "one", "env", "-i"])
    sim = f"TRANCHE_SIM_DIR={sandbox.sim_dir}"
    later = Puppet(sandbox, ("sh", "-c", f"exec {enter} {sim} /bin/puppet")).open()
    assert later.memory().total == 4 * GIB
    assert len(only_tenant(sandbox)["pids"]) == 2
    assert sandbox.run(*podman.words(given), "true").returncode != 0


def test_a_user_with_no_root_confines_a_rootless_container(podman, image):
    """With no subordinate ids it is Podman's one user, as which the image's files are stored."""
    sandbox = podman.sandbox
    sandbox.add_user("ana")
    sandbox.output("truncate", "--size=0", "/etc/subuid", "/etc/subgid")
    sandbox.output("install", "-d", "-o", "ana", "/run/ana")
    places = {"HOME": "/run/ana", "XDG_RUNTIME_DIR": "/run/ana", "XDG_CONFIG_HOME": "/run/ana"}
    ana = {"user": "ana", "env": places, "cwd": "/run/ana"}
    sandbox.write(
        "/run/ana/containers/storage.conf",
        '[storage]\ndriver = "vfs"\n[storage.options]\nignore_chown_errors = "true"\n',
    )
    sandbox.output("chown", "-R", "ana", "/run/ana")
    require_containers(sandbox, image, "--cgroups=disabled", **ana)

    given = sandbox.output(sandbox.tranche, "cdi", "mine", "--memory=3G", "--args", **ana).split()
    script = shlex.join([*podman.words("--cgroups=disabled", *given), "/bin/puppet"])
    puppet = Puppet(sandbox, ("sh", "-c", f"exec {script}"), **ana).open()
    assert puppet.memory().total == 3 * GIB
    tenant = only_tenant(sandbox)
    assert (tenant["name"], tenant["user"]) == ("mine", "ana")
    assert sandbox.read(f"/proc/{tenant['pids'][0]}/comm") == "puppet\n"
    puppet.finish()


def test_a_static_program_runs_as_ever(podman):
    result = podman.sandbox.run(*podman.words(device(podman, "small", "--memory=4G")), "echo", "hi")
    assert (result.returncode, result.stdout, result.stderr) == (0, "hi\n", "")
