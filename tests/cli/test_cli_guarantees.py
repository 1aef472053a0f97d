"""Which guarantees and priorities `run` admits."""

import os
import pwd

import pytest
from cli_support import (
    ECHO,
    GIB,
    admits,
    assert_refused,
    cuda_client,
    environment_inside,
    gpu,
    hold,
    limits,
    nested,
    picked,
    queue,
    race,
    records,
    release,
    run,
    starts,
    status,
    stays,
    tenants_inside,
)


def child_limits(machine, outer, inner):
    tenants = tenants_inside(machine, *outer, *nested(machine, "--name=child", *inner))
    return limits(next(tenant for tenant in tenants if tenant["name"] == "child"))


@pytest.mark.scenario
def test_a_refusal_says_who_holds_what_and_the_most_that_fits(machine):
    hold(machine, "--name=small", "--guarantee=12.5")
    large = hold(machine, "--name=large", "--guarantee=60")
    result = run(machine, "--guarantee=30", *ECHO)
    user = pwd.getpwuid(os.geteuid()).pw_name
    holders = f"72.5% is guaranteed ('large' of {user} 60%, 'small' of {user} 12.5%)"
    assert_refused(result, "--guarantee: 30%", holders, "at most 27.5%", "--oversubscribe")
    assert len(records(machine)) == 2

    assert admits(machine, "--guarantee=27.5")
    assert not admits(machine, "--guarantee=27.5001")
    assert not admits(machine, env={"TRANCHE_GUARANTEE": "30"})
    assert admits(machine, "--compute=90", "--memory=1G", "--priority=high")
    release(large)
    assert admits(machine, "--guarantee=30")


def test_oversubscribing_is_allowed_and_keeps_out_only_other_guarantees(machine):
    hold(machine, "--guarantee=80")
    hold(machine, "--guarantee=70", "--oversubscribe")
    assert gpu(machine)["guaranteed_percent"] == 150
    assert_refused(run(machine, "--guarantee=1%", *ECHO), "has 0% of its time left", "use --wait")
    assert admits(machine, "--memory=1G")


def test_the_quota_and_the_guarantee_must_both_fit(machine):
    hold(machine, "--memory=60G", "--guarantee=60")
    assert_refused(run(machine, "--memory=30G", "--guarantee=10", *ECHO), "--memory: 30G")
    assert_refused(run(machine, "--memory=10G", "--guarantee=50", *ECHO), "--guarantee: 50%")


def test_waiters_for_a_guarantee_start_in_order(machine):
    holder = hold(machine, "--guarantee=60")
    first = queue(machine, "--guarantee=90")
    second = queue(machine, "--guarantee=20", "--memory=1G")
    assert "waiting for a guarantee of 90%: GPU 0 has 40% of its time left" in first.said
    assert "waiting for 1G and a guarantee of 20%, behind 1 earlier run" in second.said
    assert admits(machine, "--wait", "--memory=1G")
    release(holder)
    assert starts(first)
    assert stays(second)
    release(first)
    assert starts(second)


def test_a_waiter_keeps_its_name_for_its_guarantee_and_priority(machine):
    holder = hold(machine, "--guarantee=60")
    waiter = queue(machine, "--name=t", "--guarantee=50", "--priority=normal")
    result = run(machine, "--name=t", "--guarantee=10", *ECHO)
    assert_refused(result, "give --guarantee 50% --priority normal --wait")
    mate = queue(machine, "--name=t", "--guarantee=50")
    release(holder)
    assert starts(waiter) and starts(mate)


def test_auto_picks_a_card_where_the_guarantee_fits(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--gpu=0", "--guarantee=70", "--memory=60G")
    assert picked(machine, "--memory=10G", "--guarantee=30") == 0
    assert picked(machine, "--memory=10G", "--guarantee=31") == 1
    hold(machine, "--gpu=1", "--guarantee=80")
    result = run(machine, "--gpu=auto", "--guarantee=40", *ECHO)
    assert_refused(result, "fits on no visible GPU: at best, GPU 0 has 30%")
    assert picked(machine, "--guarantee=40", "--oversubscribe") == 0
    result = run(machine, "--gpu=0,1", "--guarantee=25", *ECHO)
    assert_refused(result, "GPU 1 has 20%", "--gpu 0 or --gpu auto")


def test_auto_keeps_a_nested_run_within_its_parents_guarantee(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--gpu=0", "--memory=70G")
    inside = environment_inside(machine, "--guarantee=50", *nested(machine, "--gpu=auto"))
    assert inside["CUDA_VISIBLE_DEVICES"] == gpu(machine, 0)["uuid"]


@pytest.mark.parametrize(("share", "room"), [(60, 1), (25, 4)])
def test_racing_runs_fill_the_card_exactly(machine, share, room):
    for _ in range(4):
        winners = race(machine, *[[f"--guarantee={share}"]] * 8)
        assert len(winners) == room
        for winner in winners:
            release(winner)


def test_children_of_one_quota_race_for_their_own_guarantees(machine):
    lab = ["--name=lab", "--memory=8G"]
    hold(machine, *lab)
    for _ in range(4):
        winners = race(machine, *[[*lab, *nested(machine, "--guarantee=40")]] * 6)
        assert len(winners) == 2
        for winner in winners:
            release(winner)


def test_racing_runs_of_one_tenant_share_one_guarantee(machine):
    assert len(race(machine, *[["--name=t", "--guarantee=100"]] * 8)) == 8


def test_a_nested_guarantee_is_counted_only_where_no_parent_has_one(machine):
    for _ in range(3):
        hold(machine, "--name=lab", "--guarantee=60", *nested(machine, "--guarantee=50"))
    assert gpu(machine)["guaranteed_percent"] == 60
    hold(machine, "--memory=8G", *nested(machine, "--guarantee=30", "--memory=4G"))
    hold(machine, "--name=lab", *nested(machine, "--memory=2G"))
    card = gpu(machine)
    assert (card["guaranteed_percent"], card["memory_promised_bytes"]) == (90, 10 * GIB)


def test_a_nested_run_brings_its_parents_guarantee_to_a_new_card(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--gpu=1", "--guarantee=60")
    inner = nested(machine, "--gpu=1", "--guarantee=10", *ECHO)
    result = run(machine, "--name=lab", "--guarantee=50", *inner)
    assert_refused(result, "the 50% guarantee of tenant 'lab' does not fit: GPU 1")


@pytest.mark.parametrize(
    ("flags", "env", "sources"),
    [
        (["--guarantee=50", "--compute=30"], {}, ("--guarantee", "--compute")),
        (["--compute=30"], {"TRANCHE_GUARANTEE": 50}, ("TRANCHE_GUARANTEE", "--compute")),
        (["--guarantee=50"], {"TRANCHE_COMPUTE": 30}, ("--guarantee", "TRANCHE_COMPUTE")),
    ],
)
def test_a_guarantee_above_the_cap_is_refused(machine, flags, env, sources):
    result = run(machine, *flags, "--oversubscribe", *ECHO, env=env)
    assert_refused(result, f"guarantee of 50% ({sources[0]})", f"cap of 30% ({sources[1]})")
    assert records(machine) == []


def test_a_flag_can_settle_variables_that_disagree(machine):
    assert admits(machine, "--compute=50", env={"TRANCHE_GUARANTEE": 50, "TRANCHE_COMPUTE": 30})


def test_the_library_alone_refuses_a_guarantee_above_the_cap(machine):
    env = {"LD_PRELOAD": machine.library, "TRANCHE_GUARANTEE": 50, "TRANCHE_COMPUTE": 30}
    # The interpreter leaks by design.
    env["ASAN_OPTIONS"] = machine.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    result = machine.run(*cuda_client(), env=env, input="")
    assert (result.returncode, result.stdout) == (1, "")
    assert "50% (TRANCHE_GUARANTEE) is above the cap of 30% (TRANCHE_COMPUTE)" in result.stderr


@pytest.mark.parametrize(
    ("outer", "inner", "says"),
    [
        (
            "--compute=30",
            "--guarantee=50",
            "50% (--guarantee) is above the cap of 30% (tenant 'a')",
        ),
        (
            "--guarantee=30",
            "--guarantee=31",
            "31% is more than the 30% of the enclosing tenant 'a'",
        ),
        ("--priority=low", "--priority=normal", "normal is more than the low"),
        ("--priority=normal", "--priority=high", "high is more than the normal"),
    ],
)
def test_a_nested_run_may_only_tighten(machine, outer, inner, says):
    assert_refused(run(machine, "--name=a", outer, *nested(machine, inner, *ECHO)), says)


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        (["--guarantee=50", "--priority=high"], [], (None, None, 50, "high")),
        (["--guarantee=50"], ["--compute=20"], (None, 20, 20, None)),
        (["--guarantee=50"], ["--compute=70", "--priority=high"], (None, 70, 50, "high")),
        (["--priority=high"], ["--priority=normal", "--guarantee=9"], (None, None, 9, "normal")),
    ],
)
def test_what_a_nested_run_inherits(machine, outer, inner, expected):
    assert child_limits(machine, outer, inner) == expected


def test_joining_takes_normal_priority_for_none(machine):
    hold(machine, "--name=t", "--guarantee=100")
    assert admits(machine, "--name=t", "--priority=normal", "--guarantee=100%")
    assert_refused(run(machine, "--name=t", "--priority=high", *ECHO), "(normal, not high)")
    assert_refused(run(machine, "--name=t", "--guarantee=50", *ECHO), "(100%, not 50%)")
    assert len(status(machine)["tenants"]) == 1


def test_a_card_that_cannot_be_measured_gets_a_warning(machine):
    result = run(machine, "--guarantee=10", *ECHO, env={"CUDA_VISIBLE_DEVICES": "MIG-1"})
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "the guarantee is not checked" in result.stderr
