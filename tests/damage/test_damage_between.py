"""What a killed run has left is damaged before the next one starts."""

import os
from pathlib import Path

import pytest
from concurrent_support import client, mps, short_directory  # noqa: F401
from damage_support import (
    CONTENTS,
    DAMAGE,
    KINDS,
    OPERATING_SYSTEM,
    OWN_FAILURE,
    TEAM,
    assert_bystander_is_whole,
    assert_held,
    assert_team_is_refused,
    only,
    tranche,
    troubles,
    watch,
)
from site_support import LIMITS, SHARE, STATE
from tenant_support import SUCCESS, assert_one_line, eventually, preloaded, tenants, under


@pytest.fixture
def remains(machine):
    """A record, a board, a ticket and a draft, all of killed processes."""
    holder = under(machine, "--name=team", "--memory=70G", "--guarantee=50").open()
    waiter = machine.start(machine.tranche, "run", "--memory=70G", "--wait", "--", "true")
    assert eventually(lambda: "WAITING" in tranche(machine, "status").stdout, 30)
    waiter.kill()
    waiter.wait()
    holder.kill()
    (machine.state / f"{os.geteuid()}.1-1.draft").touch()
    paths = list(machine.state.iterdir())
    assert sorted(path.suffix for path in paths) == [".board", ".draft", ".tenant", ".ticket"]
    return paths


@pytest.mark.parametrize("damage", CONTENTS)
def test_what_they_hold_does_not_matter(machine, remains, damage):
    for path in remains:
        CONTENTS[damage](path)
    puppet = under(machine, *TEAM, "--guarantee=90").open()
    assert_held(puppet)
    puppet.finish()
    assert (troubles(puppet), tenants(machine), list(machine.state.iterdir())) == ([], [], [])


@pytest.mark.parametrize("damage", KINDS)
def test_other_kinds_of_file_keep_only_their_own_name_from_use(machine, remains, damage):
    for path in remains:
        KINDS[damage](path)
    record = only(machine.state, "*.tenant")
    puppet = preloaded(machine, TRANCHE_NAME="team", TRANCHE_MEMORY="3G")
    assert_team_is_refused(machine, puppet, record)
    assert_held(under(machine, "--name=other", "--memory=3G").open())
    assert "other" in watch(machine)["status"]
    assert_bystander_is_whole(machine.state)


@pytest.mark.parametrize("kind", ["file", "fifo", "link"])
def test_a_state_directory_that_is_none_starts_nothing(machine, kind):
    makers = {"file": Path.touch, "fifo": os.mkfifo, "link": lambda path: path.symlink_to("gone")}
    makers[kind](machine.state)
    puppet = preloaded(machine, TRANCHE_MEMORY="3G")
    assert puppet.do("init") == OPERATING_SYSTEM
    assert_one_line(puppet.said(), machine.state)
    result = tranche(machine, "run", *TEAM, "--", "echo", "started")
    assert (result.returncode, result.stdout) == (OWN_FAILURE, "")
    assert_one_line(result.stderr.splitlines(), machine.state)


def test_a_ceiling_is_kept_or_nothing_starts(machine, host):
    host.limits("[everyone]\nmax-memory = 3G\n")
    for name, damage in DAMAGE.items():
        host.puppet("ana").open().kill()
        ceiling = only(machine.state, "*.ceiling")
        damage(ceiling)
        os.lchown(ceiling, 7001, 7001)
        puppet = host.puppet("ana")
        if name in CONTENTS:
            assert_held(puppet.open())
            puppet.kill()
            continue
        assert puppet.do("init") == OPERATING_SYSTEM
        assert_one_line(puppet.said(), f"{STATE}/{ceiling.name}")
        ceiling.rmdir() if name == "directory" else ceiling.unlink()


@pytest.mark.parametrize("file", [SHARE, LIMITS])
def test_a_damaged_share_or_limits_file_starts_nothing(machine, host, file):
    path = host.path(file)
    for name in ("random", "ones", "wild", *KINDS):
        host.write(file, "name = team\nmemory = 3G\n" if file == SHARE else "[everyone]\n" * 3)
        DAMAGE[name](path)
        puppet = preloaded(machine)
        assert puppet.do("init") != SUCCESS, name
        assert_one_line(puppet.said(), file)
        result = tranche(machine, "run", "--", "echo", "started")
        assert (result.returncode, result.stdout) == (OWN_FAILURE, "")
        assert file in result.stderr
        assert file in tranche(machine, "status").stderr
        path.rmdir() if name == "directory" else path.unlink()


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        *(("lock", damage) for damage in ("ones", *KINDS)),
        *((part, damage) for part in ("", "pipe") for damage in ("fifo", "link")),
        ("pipe/control", "fifo"),
    ],
)
def test_the_mps_daemon_starts_or_its_home_is_named(machine, short_directory, part, damage):  # noqa: F811
    machine.state = short_directory
    machine.env["TRANCHE_STATE_DIR"] = str(short_directory)
    home = short_directory / f"{os.geteuid()}.mps"
    path = home / part
    if part:
        home.mkdir(mode=0o700)
        path.parent.mkdir(exist_ok=True)
    path.touch()
    DAMAGE[damage](path)
    result = tranche(machine, "run", "--concurrent", "--memory=3G", "--", "echo", "started")
    if result.returncode == 0:
        assert_held(client(machine, "--memory=3G"))
    else:
        assert result.stdout == ""
        assert str(home) in result.stderr
    assert_bystander_is_whole(short_directory)


@pytest.mark.parametrize("damage", ["half", "random", *KINDS])
def test_the_device_plugin_puts_all_its_files_back(plugin, damage):
    from plugin_support import share_of

    [ids] = plugin.start()
    grant = plugin.endpoint.allocate(ids[:3])
    share = share_of(grant)
    plugin.kill()
    files = [path for path in plugin.stage.glob("**/*") if path.is_file()]
    before = {path: path.read_bytes() for path in files}
    for path in files:
        DAMAGE[damage](path)
    plugin.start()
    plugin.endpoint.call("PreStartContainer", devices_ids=ids[:3])
    assert share_of(grant) == share
    assert [path for path in files if path.is_symlink() or path.read_bytes() != before[path]] == []
    assert_bystander_is_whole(plugin.stage)
