"""With the system-wide preload, limits hold however a user gets a shell."""

import json
import os
import shutil

import pytest
from cli_support import ECHO, assert_refused, install, table
from site_support import LIMITS, USERS, by_ssh, by_su, needs_ssh
from tenant_support import GIB, OUT_OF_MEMORY, Puppet, assert_one_line, tenants
from view_support import Monitor


@pytest.fixture(autouse=True)
def everywhere(host):
    host.limits("[group students]\nmax-memory = 4G\n")
    host.preload_everywhere()


def assert_held_with_another(host, puppet):
    by_su(host).open().take(2 * GIB)
    assert puppet.open().memory().total == 4 * GIB
    assert puppet.ask_for(2 * GIB) == OUT_OF_MEMORY
    assert [tenant["user"] for tenant in tenants(host.machine)] == ["ana", "ana"]


def test_after_su_and_env_i(host):
    assert_held_with_another(host, by_su(host))
    assert by_su(host, "cyd").open().memory().total > 4 * GIB


def test_the_program_sees_the_whole_card(machine, host):
    (card,) = json.loads(host.tranche("ana", "status", "--json").stdout)["gpus"]
    assert card["memory_total_bytes"] > 70 * GIB


def test_a_second_copy_of_the_library_charges_nothing_twice(machine, host):
    program = install(machine, host.root / "own")
    puppet = Puppet(machine, (*host.as_user("ana"), program, "run", "--")).open()
    puppet.take(3 * GIB)
    (tenant,) = tenants(machine)
    assert puppet.used() == tenant["memory_used_bytes"]
    assert (tenant["pids"], puppet.said()) == ([puppet.process.pid], [])


def test_after_dropping_the_group(machine, host):
    groupless = ("setpriv", "--reuid=7001", "--regid=7001", "--clear-groups")
    assert_held_with_another(host, Puppet(machine, groupless))


def test_as_the_root_of_a_user_namespace(machine, host):
    rootless = (*host.as_user("ana"), "unshare", "--map-root-user")
    if machine.run(*rootless, "true").returncode:
        pytest.skip("users cannot make user namespaces")
    assert_held_with_another(host, Puppet(machine, rootless))
    assert "4G (line 2)" in machine.run(*rootless, machine.tranche, "limits").stdout


@needs_ssh
def test_after_ssh(host):
    puppet = by_ssh(host)
    assert_held_with_another(host, puppet)
    puppet.finish()


def test_a_mistake_stops_cuda_programs_alone(machine, host):
    host.limits("[group students]\nmax-memory = 4\n")
    shell = machine.run("su", "-", "ana", "-c", "id -un | cat")
    assert (shell.returncode, shell.stdout, shell.stderr) == (0, "ana\n", "")

    puppet = by_su(host, "cyd")
    assert puppet.do("init") != 0
    assert_one_line(puppet.said(), f"{LIMITS}:2: max-memory: '4' is ambiguous")
    assert_refused(host.tranche("ana", "run", *ECHO), f"{LIMITS}:2")

    monitor = Monitor(machine)
    assert monitor.figures().total > 70 * GIB
    assert_one_line(monitor.said(), f"{LIMITS}:2")
    status = host.tranche("ana", "status")
    assert (status.returncode, f"{LIMITS}:2" in status.stderr) == (0, True)


def test_the_mps_server_is_no_tenant_but_a_users_namesake_is(machine, host):
    server = host.root / "nvidia-cuda-mps-server"
    shutil.copy(machine.build / "tests" / "tenant" / "puppet", server)
    server.chmod(0o755)
    assert Puppet(machine, (*host.as_user("ana"), server)).open().memory().total > 4 * GIB
    assert tenants(machine) == []
    namesake = host.root / "own" / server.name
    namesake.parent.mkdir()
    shutil.copy(server, namesake)
    os.chown(namesake, USERS["ana"], -1)
    assert_held_with_another(host, Puppet(machine, (*host.as_user("ana"), namesake)))


def test_concurrent_tenants_are_held_together(machine, host):
    machine.env["PATH"] = f"{machine.build / 'sim'}:{machine.env['PATH']}"
    first, second = (host.puppet("ana", "--concurrent").open() for _ in range(2))
    first.take(2 * GIB)
    assert second.ask_for(2 * GIB) == OUT_OF_MEMORY
    assert [row["CONCURRENT"] for row in table(machine, "TENANT")] == ["yes", "yes"]
    first.finish()
    second.finish()
