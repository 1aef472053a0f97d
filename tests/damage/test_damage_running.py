"""Files are damaged while tenants run. test_tenant_board.py has the shares of time under that."""

import fcntl
import os
import random
import signal
import struct
import time

import pytest
from damage_support import (
    CONTENTS,
    DAMAGE,
    KINDS,
    OPERATING_SYSTEM,
    RECORD_GPUS,
    TEAM,
    WILD_WORDS,
    assert_bystander_is_whole,
    assert_held,
    assert_team_is_refused,
    await_line,
    only,
    overwrite,
    tranche,
    troubles,
    watch,
    wild,
)
from hami_support import CACHE, MEMORY, drop_in
from tenant_support import (
    GIB,
    SUCCESS,
    Busy,
    Puppet,
    assert_one_line,
    command,
    eventually,
    preloaded,
    under,
)

NO_TURNS = "guarantees and priorities on GPU 0 are not kept"
SEEDS = range(*map(int, os.environ.get("DAMAGE_SEEDS", "0:1").split(":")))
WORD = 2**64 - 1


@pytest.mark.parametrize("damage", [*KINDS, "private", "locked"])
def test_status_names_a_board_that_cannot_be_used(machine, damage):
    puppet = under(machine, *TEAM, "--guarantee=50").open()
    assert command(machine, "status") == ""
    board = only(machine.state, "*.board")
    stranger = machine.state / "stranger"
    with stranger.open("w+b") as file:
        fcntl.lockf(file, *((fcntl.LOCK_SH, 1) if damage == "private" else (fcntl.LOCK_EX,)))
        stranger.chmod(0o644 if damage == "private" else 0o666)
        KINDS.get(damage, stranger.replace)(board)
        assert_one_line(command(machine, "status").splitlines(), NO_TURNS, board)
        assert_one_line(await_line(puppet, board), "takes no turns")
        assert_held(puppet)
    assert_bystander_is_whole(machine.state)
    board.rmdir() if damage == "directory" else board.unlink(missing_ok=True)
    assert command(machine, "status") == ""


def mix(word):
    """As hash_u64."""
    for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        word = word * factor & WORD
        word ^= word >> 32
    return word


def false_seat(chance):
    """It passes its check and is recent, and all else is as wild as seat.h lets it be."""
    now = time.monotonic_ns()
    names = [chance.choice(WILD_WORDS) for _ in range(2)]
    moments = [now, *(chance.choice([0, 1, now]) for _ in range(2))]
    clocks = [chance.choice(WILD_WORDS) for _ in range(3)]
    shares = [chance.choice([0, 1, 10**6]) for _ in range(3)]
    shares.insert(2, chance.choice([1, 10**6]))
    ranks = [chance.randrange(5), chance.randrange(1, 4), chance.randrange(3)]
    body = struct.pack("<8Q4I3B", *names, *moments[:2], *clocks, moments[2], *shares, *ranks)
    body += bytes(chance.choice([0, 1, 255]) for _ in range(5)) + wild(chance, 32)
    check = 0x3174616573
    for word in struct.unpack("<15Q", body):
        check = mix(check + word & WORD)
    return struct.pack("<Q", check) + body


@pytest.mark.parametrize("seed", SEEDS)
def test_false_seats_that_pass_their_check_stop_nobody_and_lift_no_cap(machine, seed):
    flags = ["--compute=10", "--priority=high", "--guarantee=30"]
    puppets = [under(machine, "--memory=3G", flag).open() for flag in flags]
    board, chance = only(machine.state, "*.board"), random.Random(seed)
    iterations = puppets[0].iterations(1000)
    with board.open("r+b", buffering=0) as file:
        # A seat counts only while it is locked.
        fcntl.lockf(file, fcntl.LOCK_EX, 500, 1 + 8)
        for puppet in puppets:
            puppet.send("keep_busy", "main-stream", iterations, 1500)
        for _ in range(60):
            seats = b"".join(false_seat(chance) for _ in range(chance.choice([1, 2, 40])))
            os.pwrite(file.fileno(), seats, 128 * (1 + 8))
            time.sleep(0.025)
        capped, *others = (Busy(*puppet.receive()) for puppet in puppets)
    assert capped.percent < 20
    assert sum(other.percent for other in others) < 60, "the false seats were not believed"
    for puppet in puppets:
        assert_held(puppet)
        assert troubles(puppet) == []


@pytest.mark.parametrize("damage", ["half", "ones", "wild", "fifo", "directory"])
def test_hamis_cache_holds_no_limit(machine, damage):
    cache = machine.scratch / "container.cache"
    env = drop_in(machine, **{MEMORY: "3g", CACHE: cache})
    first = Puppet(machine, env=env).open()
    assert eventually(lambda: cache.exists() and cache.stat().st_size > 2_000_000, 30)
    DAMAGE[damage](cache)
    later = Puppet(machine, env=env).open()
    for puppet in (first, later):
        assert_held(puppet)
        puppet.finish()  # which writes the file once more
        said = troubles(puppet)
        if damage in ("half", "wild"):
            assert said == []
        else:
            assert_one_line(said, cache, "limits hold")


@pytest.mark.parametrize("damage", ["removed", "random", *KINDS])
def test_a_second_user_stays_out_whatever_becomes_of_the_lock(node, damage):
    container = node.hami(mebibytes=(3072,))
    first = container.puppet().open()
    DAMAGE.get(damage, os.unlink)(node.locks / "tranche" / "users.lock")
    second = container.puppet(uid=7001)
    assert second.do("init") == OPERATING_SYSTEM
    assert_one_line(second.said(), "another user's CUDA processes")
    first.finish()
    assert_held(container.puppet(uid=7001).open())
    assert_bystander_is_whole(node.locks)


@pytest.mark.parametrize("damage", CONTENTS)
def test_a_damaged_record_lets_nobody_in_and_every_command_names_it(machine, damage):
    """Only its owner or root can do this. The tenant is between its CUDA programs."""
    neighbour = under(machine, "--name=neighbour", "--memory=3G").open()
    under(machine, *TEAM).do("pid")
    record = only(machine.state, "*.team.tenant")
    CONTENTS[damage](record)

    puppet = preloaded(machine, TRANCHE_NAME="team")
    assert_team_is_refused(machine, puppet, record)
    said = watch(machine)
    said["top"] = said["top"].replace("\n", "")  # it folds a long path
    assert [name for name in said if record.name not in said[name]] == ["doctor"]
    assert [name for name in said if "neighbour" not in said[name]] == ["doctor"]
    assert_held(neighbour)


def test_root_is_told_of_another_users_damaged_record(machine, host):
    host.puppet("ana", *TEAM).do("pid")
    CONTENTS["random"](only(machine.state, "*.tenant"))
    result = tranche(machine, "set", "team", "--memory=2G")
    assert_one_line(result.stderr.splitlines(), "/run/tranche/7001.team.tenant")


@pytest.mark.parametrize("seed", SEEDS)
def test_wild_accounts_and_tickets_of_a_neighbour_harm_nobody(machine, seed):
    chance = random.Random(seed)
    puppet = under(machine, *TEAM, "--guarantee=10").open()
    wrecked = under(machine, "--name=wrecked", "--memory=70G")
    assert wrecked.do("init") == SUCCESS
    waiter = machine.start(machine.tranche, "run", "--memory=70G", "--wait", "--", "true")
    assert eventually(lambda: "WAITING" in tranche(machine, "status").stdout, 30)
    waiter.send_signal(signal.SIGSTOP)
    overwrite(only(machine.state, "*.ticket"), b"\x03\x00\x01\x00" + wild(chance, 32)[:28], 8)
    overwrite(only(machine.state, "*.wrecked.tenant"), wild(chance, 1 << 14), RECORD_GPUS)

    assert "team" in watch(machine)["status"]
    tranche(machine, "run", "--memory=1G", "--guarantee=5", "--", "true")
    command(machine, "set", "team", "--memory=2G")
    assert_held(puppet, 2 * GIB)
