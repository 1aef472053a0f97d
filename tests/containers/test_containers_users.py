"""Rootless containers, in which every user is uid 0, and several users in one share."""

import os

import pytest
from containers_support import arguments, cdi, contained, container, host_pid, succeeds
from site_support import USERS, host  # noqa: F401
from tenant_support import (
    GIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_one_line,
    command,
    eventually,
    keep_busy,
    only_tenant,
    tenants,
    under,
)

CAPABLE = ("--map-group=0", "--keep-caps")


@pytest.fixture
def site(host):  # noqa: F811
    return host


def home_of(site, user):
    home = site.root / user
    home.mkdir(exist_ok=True)
    os.chown(home, USERS[user], USERS[user])
    return home


def rootless(site, user, *words, **options):
    """A container that this user starts, in a share of its own making."""
    before = site.as_user(user)
    given = arguments(site.machine, *words, place=home_of(site, user), before=before)
    return contained(site.machine, given, before=before, **options)


def test_users_shares_of_one_name_are_different_tenants(machine, site):
    ana = rootless(site, "ana", "job", "--memory=4G", "--guarantee=70").open()
    bob = rootless(site, "bob", "job", "--memory=6G", "--guarantee=15").open()
    root = under(machine, "--name=job", "--memory=8G", "--guarantee=15").open()
    shown = {t["user"]: (t["name"], t["pids"], t["memory_limit_bytes"]) for t in tenants(machine)}
    assert shown == {
        "ana": ("job", [host_pid(ana)], 4 * GIB),
        "bob": ("job", [host_pid(bob)], 6 * GIB),
        "root": ("job", [root.process.pid], 8 * GIB),
    }
    first, *others = (busy.percent for busy in keep_busy([ana, bob, root]))
    assert first > 1.5 * sum(others) > 0

    result = machine.run(*site.as_user("bob"), machine.tranche, "set", "job", "--memory=5G")
    assert result.returncode == 0, result.stderr
    command(machine, "set", "job", "--user=ana", "--memory=3G")
    assert [puppet.memory().total / GIB for puppet in (ana, bob, root)] == [3, 5, 8]
    for words in (("pause", "job", "--evict"), ("resume", "job")):
        result = machine.run(machine.tranche, *words, "--user=ana")
        assert "of 1 process" in result.stdout, result.stderr


def test_one_user_under_several_numbers_has_one_allowance(machine, site):
    mappings = ["--map-user=0", f"--map-user={USERS['ana']}", "--map-user=65534"]
    puppets = [
        rootless(site, "ana", "job", "--memory=8G", users=(mapping, *CAPABLE))
        for mapping in mappings
    ]
    for puppet in puppets:
        puppet.send("open", 0)
    for puppet in puppets:
        puppet.receive()
    assert [puppet.ask_for(4 * GIB) for puppet in puppets] == [SUCCESS, *[OUT_OF_MEMORY] * 2]
    assert only_tenant(machine)["pids"] == sorted(map(host_pid, puppets))


def test_nobody_in_a_container_does_not_take_strangers_for_itself(machine, site):
    """There, every owner from outside shows as 65534."""
    under(machine, "--name=job", "--memory=8G").open()
    puppet = rootless(site, "ana", "job", "--memory=4G", users=("--map-user=65534", *CAPABLE))
    assert puppet.open().memory().total == 4 * GIB


def test_a_second_user_in_a_share_gets_no_second_allowance(machine, site):
    inside = container(machine, arguments(machine, "job", "--memory=8G", place=site.root), users=())
    as_ana = [*inside, "setpriv", f"--reuid={USERS['ana']}"]
    first = Puppet(machine, inside).open()
    second = Puppet(machine, as_ana)
    assert second.do("init") != SUCCESS
    assert_one_line(second.said(), "another user's CUDA processes are using share 'job'")
    assert only_tenant(machine)["user"] == "root"

    first.kill()
    assert eventually(lambda: not tenants(machine))
    assert Puppet(machine, as_ana).open().memory().total == 8 * GIB


def test_a_user_needs_no_root_and_gets_no_more_than_the_limits_file_allows(machine, site):
    site.limits("[user ana]\nmax-memory = 8G\nmax-compute = 40%\n")
    home, ana = home_of(site, "ana"), site.as_user("ana")
    env = {"HOME": home, "XDG_CONFIG_HOME": None, "XDG_DATA_HOME": None}
    result = machine.run(*ana, machine.tranche, "cdi", "job", "--memory=4G", env=env)
    assert f"wrote {home}/.config/cdi/tranche.json" in result.stderr
    share = (home / ".local/share/tranche/cdi/shares/job.conf").read_text()
    assert "memory = 4G\ncompute = 40%\n" in share

    for memory in ("9G", "50%"):
        result = cdi(machine, "job", f"--memory={memory}", place=home, before=ana)
        assert (result.returncode, "the ceiling of 8G" in result.stderr) == (125, True)
    succeeds(machine, "job", "--memory=9G", place=site.root)
