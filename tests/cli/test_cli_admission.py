"""Which quotas a card admits, and on which card."""

import os
import pwd
import random
import re
import signal
import struct
import time

import pytest
from cli_support import (
    ECHO,
    GIB,
    HOLD,
    MIB,
    USABLE,
    admits,
    assert_refused,
    gpu,
    hold,
    nested,
    picked,
    race,
    record_of,
    records,
    release,
    run,
    start_client,
    start_unmanaged,
    status,
    table,
    tenants_inside,
    without_driver,
    write_at,
    write_use,
)


@pytest.mark.scenario
def test_a_refusal_says_who_holds_what_and_the_size_that_it_offers_is_the_most(machine):
    hold(machine, "--name=first", "--memory=1G")
    second = hold(machine, "--name=second", "--memory=60%")
    result = run(machine, "--memory=50%", *ECHO)
    user = pwd.getpwuid(os.geteuid()).pw_name
    assert_refused(result, "--memory", f"'first' of {user} 1 GiB", "--wait", "--oversubscribe")
    assert result.stderr.index("'second'") < result.stderr.index("'first'")
    assert len(records(machine)) == 2

    number, unit = re.search(r"at most (\d+)([MG])", result.stderr).groups()
    most_mib = int(number) * (1024 if unit == "G" else 1)
    assert admits(machine, f"--memory={most_mib}M")
    assert not admits(machine, f"--memory={most_mib + 1}M")
    second.kill()
    second.wait()
    assert admits(machine, "--memory=50%")


def test_a_quota_from_the_variable_is_admitted_alike(machine):
    hold(machine, "--memory=60G")
    assert_refused(run(machine, *ECHO, env={"TRANCHE_MEMORY": "30G"}), "TRANCHE_MEMORY: 30G")


def test_a_crowd_of_long_names_leaves_room_for_the_ways_on(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    for index in range(12):
        hold(machine, f"--name={index:063}", "--memory=6G")
    start_client(machine, ["--name=" + "n" * 63], 0, GIB)
    result = run(machine, "--memory=30G", *ECHO)
    assert_refused(
        result, "more in 'tranche status'", "--gpu 1 or --gpu auto for a GPU with room\n"
    )


@pytest.mark.scenario
@pytest.mark.parametrize("shares", [[100], [25] * 4, [33.3333, 33.3333, 33.3334]])
def test_shares_that_add_up_to_the_card_all_fit(machine, shares):
    for share in shares:
        hold(machine, f"--memory={share}%")
    assert not admits(machine, "--memory=1M")
    assert admits(machine, "--compute=10")


def test_an_old_nvml_that_counts_its_reserve_as_used_admits_the_whole_card(machine):
    old = {"TRANCHE_SIM_FAIL": "nvmlDeviceGetMemoryInfo_v2:1"}
    assert status(machine, env=old)["gpus"][0]["memory_used_bytes"] == 480 * MIB
    assert admits(machine, "--memory=100%", env=old)


def test_a_tenants_use_counts_once_and_beyond_its_quota_too(machine):
    start_client(machine, ["--name=t", "--memory=40G"], 0, 30 * GIB)
    write_use(machine, "t", allocations=30 * GIB, contexts=527 * MIB)
    assert gpu(machine)["memory_left_to_promise_bytes"] == USABLE - 40 * GIB
    assert admits(machine, f"--memory={USABLE - 40 * GIB}")
    write_use(machine, "t", allocations=50 * GIB)
    assert gpu(machine)["memory_promised_bytes"] == 50 * GIB
    assert_refused(run(machine, "--memory=30G", *ECHO), "50 GiB")


def test_memory_outside_any_quota_is_not_promised_again(machine):
    start_unmanaged(machine, 0, 20 * GIB)
    start_client(machine, ["--name=free"], 0, 30 * GIB)
    outside = gpu(machine)["memory_used_bytes"]
    assert outside > 51 * GIB
    assert gpu(machine)["memory_outside_quotas_bytes"] == outside
    assert_refused(run(machine, "--memory=30G", *ECHO), "unmanaged", "'free'")
    assert admits(machine, f"--memory={USABLE - outside}")


def test_a_tenant_of_the_library_alone_is_a_promise(machine):
    alone = {"LD_PRELOAD": machine.library, "TRANCHE_MEMORY": "60G", "TRANCHE_NAME": "alone"}
    machine.env |= alone
    start_unmanaged(machine, 0, MIB)
    machine.env |= dict.fromkeys(alone)
    assert_refused(run(machine, "--memory=30G", *ECHO), "'alone'")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_other_users_tenants_count_even_under_the_same_name(machine):
    hold(machine, "--name=t", "--memory=60G")
    theirs = record_of(machine, "t").rename(machine.state / "54321.t.tenant")
    os.chown(theirs, 54321, -1)
    assert_refused(run(machine, "--name=t", "--memory=60G", *ECHO), "'t' of 54321 60 GiB")


def test_oversubscribing_is_allowed_and_shown(machine):
    hold(machine, "--memory=60G")
    assert "oversubscribed" not in machine.run(machine.tranche, "status").stdout
    hold(machine, "--memory=30G", "--oversubscribe")
    assert {
        "memory_usable_bytes": USABLE,
        "memory_promised_bytes": 90 * GIB,
        "memory_left_to_promise_bytes": 0,
        "memory_oversubscribed_bytes": 90 * GIB - USABLE,
        "memory_taken_from_promises_bytes": 0,
    }.items() <= gpu(machine).items()
    (row,) = table(machine, "GPU")
    assert (row["PROMISED"], row["LEFT"]) == ("90 GiB", "0 B")
    assert "exceed its memory by 10.82 GiB" in machine.run(machine.tranche, "status").stdout


def test_status_says_when_promised_memory_has_been_taken(machine):
    hold(machine, "--memory=60G")
    start_unmanaged(machine, 0, 10 * GIB)
    assert "taken" not in machine.run(machine.tranche, "status").stdout
    start_unmanaged(machine, 0, 20 * GIB)
    taken = 60 * GIB + gpu(machine)["memory_used_bytes"] - USABLE
    assert gpu(machine)["memory_taken_from_promises_bytes"] == taken
    assert "have taken\n11.85 GiB" in machine.run(machine.tranche, "status").stdout


@pytest.mark.parametrize("flags", [[], ["--oversubscribe"], ["--wait"], ["--gpu=auto", "--wait"]])
def test_a_quota_beyond_the_card_is_always_refused_at_once(machine, flags):
    hold(machine, "--memory=60G")
    result = run(machine, "--memory=80G", *flags, *ECHO)
    assert_refused(result, "at most 81079M", f"{81079 - 60 * 1024}M fits")
    assert len(records(machine)) == 1


def test_every_listed_card_must_have_room(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"
    hold(machine, "--gpu=1", "--memory=60G")
    assert_refused(run(machine, "--gpu=0,1", "--memory=30G", *ECHO), "GPU 1 has", "--gpu 0")
    assert admits(machine, "--gpu=0,2", "--memory=100%")
    assert not admits(machine, "--memory=30G", env={"CUDA_VISIBLE_DEVICES": "1,0"})


def test_joining_needs_room_only_on_a_card_that_it_adds(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"
    hold(machine, "--gpu=0,1", "--memory=60G")
    hold(machine, "--name=t", "--memory=60G", "--oversubscribe")
    assert admits(machine, "--name=t")
    assert admits(machine, "--name=t", "--memory=60G", "--wait")
    assert_refused(run(machine, "--name=t", "--gpu=0,1", *ECHO), "60G quota of tenant 't'", "GPU 1")
    assert admits(machine, "--name=t", "--gpu=0,2")
    assert [t["gpu_index"] for t in status(machine)["tenants"] if t["name"] == "t"] == [0, 2]


def test_nested_tenants_live_inside_their_parents_promise(machine):
    outer = ("--name=outer", "--memory=70G")
    hold(machine, *outer, *nested(machine, "--memory=60G"), *nested(machine, "--memory=50G"))
    hold(machine, *outer, *nested(machine, "--memory=60G", "--wait"))
    assert gpu(machine)["memory_promised_bytes"] == 70 * GIB
    assert admits(machine, "--memory=9G")


def test_a_nested_quota_is_a_promise_when_no_parent_has_one(machine):
    hold(machine, "--name=outer", *nested(machine, "--name=inner", "--memory=60G"))
    assert_refused(run(machine, "--name=outer", *nested(machine, "--memory=30G", *ECHO)), "'inner'")


def test_a_nested_run_brings_its_parents_quota_to_a_new_card(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"
    hold(machine, "--gpu=1", "--memory=60G")
    outer = ("--name=outer", "--memory=30G")
    result = run(machine, *outer, *nested(machine, "--gpu=1", "--memory=1G", *ECHO))
    assert_refused(result, "30G quota of tenant 'outer'")
    hold(machine, *outer, *nested(machine, "--gpu=2", "--memory=1G"))
    assert gpu(machine, 2)["memory_promised_bytes"] == 30 * GIB


def test_a_card_that_cannot_be_measured_gets_a_warning_or_stops_a_wait(machine):
    blind = {"TRANCHE_SIM_FAIL": "nvmlDeviceGetUUID:1"}
    hold(machine, "--memory=60G")
    result = run(machine, "--memory=30G", *ECHO, env=blind)
    assert result.returncode == 0
    assert "not checked" in result.stderr
    for env in (blind, without_driver()):
        assert_refused(run(machine, "--memory=30G", "--wait", *ECHO, env=env), "--wait")


def test_huge_figures_in_records_do_not_wrap_into_room(machine):
    for name in "ab":
        hold(machine, f"--name={name}", "--memory=1G")
    for name in "ab":
        write_at(record_of(machine, name), 144, struct.pack("Q", 1 << 63))
    assert_refused(run(machine, "--memory=1G", *ECHO), "'a'", "'b'")


def test_a_record_that_names_itself_as_parent_is_still_a_promise(machine):
    hold(machine, "--name=t", "--memory=60G")
    write_at(record_of(machine, "t"), 80, b"t")
    assert not admits(machine, "--memory=30G")


def test_garbage_in_records_and_tickets_gives_an_answer(machine):
    chance = random.Random(1)
    start_client(machine, ["--name=t", "--memory=60G"], 0)
    waiter = machine.start(machine.tranche, "run", "--wait", "--memory=30G", *ECHO)
    assert "waiting" in waiter.stderr.readline()
    waiter.send_signal(signal.SIGSTOP)
    (ticket,) = machine.state.glob("*.ticket")
    os.mkfifo(machine.state / "1.fifo.ticket")
    (machine.state / "1.folder.ticket").mkdir()
    (machine.state / "1.link.ticket").symlink_to("/dev/zero")
    for attempt in range(30):
        # What makes each file pass for a real one is kept, so that the rest is read.
        write_at(record_of(machine, "t"), 16, chance.randbytes(136))
        write_at(record_of(machine, "t"), 160, chance.randbytes(4))
        write_at(record_of(machine, "t"), 536, chance.randbytes(8000))
        body = bytearray(chance.randbytes(1208))
        struct.pack_into("BBH", body, 0, attempt % 5, attempt % 2, chance.choice([1, 64, 65535]))
        struct.pack_into("I", body, 40, chance.choice([0, 1000000, 1 << 31]))
        write_at(ticket, 8, body)
        result = run(machine, "--memory=1G", *ECHO)
        assert result.returncode in (0, 125)
        assert result.stderr.removesuffix("\n").isprintable()
        assert len(status(machine)["gpus"]) == 1


@pytest.mark.parametrize(("share", "room"), [("60%", 1), ("25%", 4), ("12.5%", 8)])
def test_racing_runs_fill_the_card_exactly(machine, share, room):
    for _ in range(5):
        winners = race(machine, *[[f"--memory={share}"]] * 10)
        assert len(winners) == room
        for winner in winners:
            release(winner)


@pytest.mark.parametrize("flags", [[], ["--gpu=auto"]])
def test_racing_runs_of_one_tenant_share_one_promise(machine, flags):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    assert len(race(machine, *[["--name=t", "--memory=100%", *flags]] * 8)) == 8
    assert len(status(machine)["tenants"]) == 1


def test_a_run_that_is_stopped_or_killed_anywhere_holds_no_more_than_it_won(machine):
    chance = random.Random(2)
    began = time.monotonic()
    release(hold(machine, "--memory=60%"))
    start_seconds = time.monotonic() - began
    for attempt in range(60):
        victim = machine.start(machine.tranche, "run", "--name=v", "--memory=60%", "--", *HOLD)
        time.sleep(chance.uniform(0, start_seconds))
        victim.send_signal(signal.SIGSTOP)
        os.waitpid(victim.pid, os.WUNTRACED)
        won = gpu(machine)["memory_promised_bytes"] > 0
        rivals = race(machine, ["--memory=60%"])
        assert len(rivals) == (not won)
        if attempt % 3:
            victim.send_signal(signal.SIGCONT)
            assert bool(victim.stdout.readline()) == won
        victim.kill()
        victim.wait()
        for rival in rivals:
            release(rival)
    status(machine)
    assert records(machine) == []


def test_auto_picks_the_fullest_card_that_fits(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"
    assert picked(machine, "--memory=10G") == 0
    hold(machine, "--gpu=1", "--memory=40G")
    hold(machine, "--gpu=2", "--memory=60G")
    assert [picked(machine, f"--memory={size}G") for size in (10, 30, 50)] == [2, 1, 0]
    assert picked(machine, "--memory=10G", env={"CUDA_VISIBLE_DEVICES": "0,1"}) == 1


def test_auto_with_no_room_refuses_or_oversubscribes_the_emptiest(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--gpu=0", "--memory=70G")
    hold(machine, "--gpu=1", "--memory=60G")
    result = run(machine, "--gpu=auto", "--memory=30G", *ECHO)
    assert_refused(result, "no visible GPU", "GPU 1 has", f"at most {81079 - 60 * 1024}M")
    assert picked(machine, "--memory=30G", "--oversubscribe") == 1
    assert picked(machine, "--memory=5G", "--oversubscribe") == 0


def test_auto_with_no_quota_picks_the_card_with_most_to_spare(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"
    hold(machine, "--gpu=0", "--memory=20G")
    start_unmanaged(machine, 1, 30 * GIB)
    assert picked(machine) == 2
    hold(machine, "--gpu=2")
    assert picked(machine, "--wait") == 0


def test_auto_keeps_a_tenant_on_its_card(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--name=t", "--gpu=1", "--memory=100%")
    assert picked(machine, "--name=t") == 1
    tenants = tenants_inside(machine, "--name=t", "--gpu=1", *nested(machine, "--gpu=auto"))
    assert [tenant["gpu_index"] for tenant in tenants] == [1, 1]


@pytest.mark.parametrize(
    ("flags", "racers", "each"),
    [(["--memory=50%"], 10, 2), ([], 8, 2), (["--memory=60%", "--oversubscribe"], 8, 2)],
)
def test_racing_auto_runs_spread_over_the_cards(machine, flags, racers, each):
    machine.env["TRANCHE_SIM_GPUS"] = "4"
    for _ in range(3):
        winners = race(machine, *[["--gpu=auto", *flags]] * racers)
        cards = sorted(tenant["gpu_index"] for tenant in status(machine)["tenants"])
        assert cards == sorted([0, 1, 2, 3] * each)
        for winner in winners:
            release(winner)


def test_auto_needs_a_visible_card(machine):
    for env, says in [
        ({"CUDA_VISIBLE_DEVICES": ""}, "no GPU is visible"),
        ({"TRANCHE_SIM_GPUS": "0"}, "no GPU"),
        ({"TRANCHE_SIM_FAIL": "nvmlDeviceGetUUID:1"}, "no visible GPU"),
        (without_driver(), "driver"),
    ]:
        assert_refused(run(machine, "--gpu=auto", *ECHO, env=env), "--gpu", says)
    assert records(machine) == []
