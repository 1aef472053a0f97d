"""The state directory is removed under running tenants, as by RemoveIPC or a cleaner."""

import fcntl
import os
import shutil
import subprocess

import pytest
from damage_support import (
    OPERATING_SYSTEM,
    TEAM,
    assert_held,
    await_line,
    only,
    tranche,
    troubles,
    watch,
)
from exporter_support import Exporter
from tenant_support import (
    GIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_one_line,
    command,
    only_tenant,
    preloaded,
    tenants,
    under,
)

REMOVED = "was removed while in use"
FIRST_LEASE_FD, LEASE_BYTE = 40, 0


@pytest.fixture
def first(machine):
    """Holds 1.5 of its tenant's 3 GiB, and its context, in a directory that is gone."""
    puppet = under(machine, *TEAM).open()
    puppet.take(3 * GIB // 2)
    puppet.record = only(machine.state, "*.tenant")
    shutil.rmtree(machine.state)
    return puppet


def assert_shares_the_quota(later, first):
    assert later.memory().total == 3 * GIB
    assert later.ask_for(GIB) == OUT_OF_MEMORY
    assert later.used() == first.used()


def test_a_running_process_stays_limited_and_says_so_once(first):
    assert_one_line(await_line(first, REMOVED), first.record)
    assert_held(first)
    first.finish()
    assert troubles(first) == []


LATER = {
    "run": lambda machine: under(machine, *TEAM),
    "run by name": lambda machine: under(machine, "--name=team"),
    "library": lambda machine: preloaded(machine, TRANCHE_NAME="team"),
    "library with more": lambda machine: preloaded(
        machine, TRANCHE_NAME="team", TRANCHE_MEMORY="9G"
    ),
}


@pytest.mark.parametrize("start", LATER)
def test_a_later_process_gets_no_second_allowance(machine, first, start):
    later = LATER[start](machine).open()
    assert_shares_the_quota(later, first)
    assert f"{first.record} {REMOVED}" in later.said()[0]


def test_processes_that_start_together_each_find_it(machine, first):
    names = ["team" if number % 2 else f"other{number}" for number in range(8)]
    crowd = [preloaded(machine, TRANCHE_NAME=name, TRANCHE_MEMORY="9G") for name in names]
    for puppet in crowd:
        puppet.send("init")
    for puppet in crowd:
        puppet.receive()
    members = {tenant["name"]: len(tenant["pids"]) for tenant in tenants(machine)}
    assert members == dict.fromkeys(names, 1) | {"team": 5}
    assert not list(machine.state.glob("*.team.tenant"))


@pytest.mark.parametrize("spelling", ["{}/link/state", "{}/./state//", "state"])
def test_any_spelling_of_the_directory_leads_to_it(machine, first, spelling):
    (machine.scratch / "link").symlink_to(machine.scratch)
    env = {"TRANCHE_STATE_DIR": spelling.format(machine.scratch)}
    later = under(machine, *TEAM, env=env, cwd=machine.scratch).open()
    assert_shares_the_quota(later, first)


def test_other_names_and_directories_are_not_drawn_in(machine, first):
    elsewhere = {"TRANCHE_STATE_DIR": machine.scratch / "other"}
    for other in (under(machine, *TEAM, env=elsewhere), under(machine, "--name=tea", TEAM[1])):
        assert (other.open().ask_for(2 * GIB), other.said()) == (SUCCESS, [])


def test_a_tenant_is_kept_between_its_cuda_programs(machine):
    under(machine, *TEAM).do("pid")
    shutil.rmtree(machine.state)
    assert_held(preloaded(machine, TRANCHE_NAME="team").open())


def test_the_name_is_free_once_it_ends_even_while_a_watcher_keeps_the_record(machine):
    first = under(machine, *TEAM).open()
    Exporter(machine).page_where(lambda page: "team" in page.text)
    shutil.rmtree(machine.state)
    first.finish()
    later = under(machine, "--name=team", "--memory=5G").open()
    assert (later.memory().total, later.said()) == (5 * GIB, [])


def test_an_ended_tenant_is_not_revived_by_a_process_that_came_too_late_for_it(machine):
    first = under(machine, *TEAM).open()
    record = only(machine.state, "*.tenant")
    with record.open("rb") as file:
        late = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, FIRST_LEASE_FD)
    try:
        first.finish()
        assert (tenants(machine), record.exists()) == ([], False)
        # A joiner holds the lease for a moment before it sees that the record has gone.
        fcntl.lockf(late, fcntl.LOCK_SH, 1, LEASE_BYTE)
        later = under(machine, "--name=team", "--memory=5G").open()
        assert (later.memory().total, later.said()) == (5 * GIB, [])
        assert REMOVED not in tranche(machine, "status").stderr
    finally:
        os.close(late)


def test_every_watcher_still_shows_it(machine, first):
    tenant = only_tenant(machine)
    assert (tenant["pids"], tenant["memory_used_bytes"]) == ([first.process.pid], first.used())
    said = watch(machine)
    assert f"{first.record} {REMOVED}" in said["status"]
    assert "UNMANAGED" not in said["status"]
    assert [name for name in said if "team" not in said[name]] == ["doctor"]
    first.finish()
    assert tenants(machine) == []


def test_set_pause_and_resume_still_reach_it(machine, first):
    assert REMOVED in command(machine, "set", "team", "--memory=4G")
    assert_held(first, 4 * GIB)
    command(machine, "pause", "team")
    assert only_tenant(machine)["state"] == "paused"
    command(machine, "resume", "team")
    evicted = tranche(machine, "pause", "team", "--evict")
    assert evicted.returncode == 0, evicted.stderr
    assert only_tenant(machine)["state"] == "evicted"
    command(machine, "resume", "team")
    assert_held(first, 4 * GIB)


def test_a_nested_tenant_still_counts_against_its_parent(machine):
    inner = under(machine, *TEAM, "--", machine.tranche, "run", "--name=inner").open()
    inner.take(3 * GIB // 2)
    shutil.rmtree(machine.state)
    later = preloaded(machine, TRANCHE_NAME="inner").open()
    used = {tenant["name"]: tenant["memory_used_bytes"] for tenant in tenants(machine)}
    assert used == {"inner": later.used(), "team": later.used()}
    assert_shares_the_quota(later, inner)


@pytest.mark.parametrize("gone", ["contents", "directory"])
def test_a_users_ceiling_still_counts_all_their_programs(machine, host, gone):
    host.limits("[everyone]\nmax-memory = 3G\n")
    first = host.puppet("ana", "--memory=2G").open()
    first.take(GIB + GIB // 4)
    machine.run("sh", "-c", "rm -r /run/tranche" + ("/*" if gone == "contents" else ""))
    later = host.puppet("ana", TRANCHE_MEMORY="2G").open()
    assert later.ask_for(GIB) == OUT_OF_MEMORY
    assert f"/run/tranche/7001.user.ceiling {REMOVED}" in "".join(later.said())
    assert host.puppet("bob", TRANCHE_MEMORY="2G").open().ask_for(GIB) == SUCCESS


def test_root_reaches_a_users_tenant_and_another_user_does_not_join_it(machine, host):
    anas = host.puppet("ana", *TEAM).open()
    machine.run("sh", "-c", "rm /run/tranche/*")
    command(machine, "set", "team", "--memory=2G")
    assert_held(anas, 2 * GIB)
    for user in ("root", "bob"):
        assert_held(host.puppet(user, "--name=team", "--memory=5G").open(), 5 * GIB)


@pytest.mark.no_sanitizer("it preloads the library with no runtime ahead of it")
def test_a_share_refuses_a_process_that_cannot_see_the_others(machine, host):
    host.share("team", memory="3G")
    preloaded(machine).open()
    machine.run("sh", "-c", "rm /run/tranche/*")
    apart = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    later = Puppet(machine, (*apart, "env", f"LD_PRELOAD={machine.library}"))
    assert later.do("init") == OPERATING_SYSTEM
    assert_one_line(later.said(), "share 'team'", "record was removed")


@pytest.mark.skipif(not shutil.which("systemd-tmpfiles"), reason="needs systemd-tmpfiles")
def test_systemds_cleaner_of_old_files_spares_the_state(machine):
    under(machine, *TEAM, "--guarantee=50").open()
    before = set(machine.state.iterdir())
    (machine.state / "other").touch()
    rules = machine.scratch / "rules.conf"
    rules.write_text(f"e {machine.state} - - - 0\n")
    subprocess.run(["systemd-tmpfiles", "--clean", rules], check=True)
    assert set(machine.state.iterdir()) == before


def test_a_hami_container_gets_no_second_allowance(node):
    container = node.hami(mebibytes=(3072,))
    first = container.puppet().open()
    first.take(3 * GIB // 2)
    shutil.rmtree(node.locks / "tranche")
    assert_shares_the_quota(container.puppet().open(), first)
