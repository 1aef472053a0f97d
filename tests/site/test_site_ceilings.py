"""Defaults and ceilings, in the library, in the commands and in what they show."""

import json

import pytest
from cli_support import (
    ECHO,
    admits,
    assert_refused,
    change,
    changed,
    gpu,
    hold,
    limits_by_name,
    nested,
    queue,
    race,
    release,
    run,
    starts,
    table,
)
from exporter_support import Exporter
from site_support import LIMITS, STATE
from tenant_support import (
    GIB,
    OUT_OF_MEMORY,
    SUCCESS,
    assert_near_cap,
    assert_one_line,
    iterations_per_us,
    keep_busy,
    only_tenant,
    preloaded,
    under,
)
from view_support import alone

CEILINGS = "max-memory = 8G\nmax-compute = 50\nmax-guarantee = 30\nmax-priority = normal\n"


@pytest.fixture(autouse=True)
def ceilings(host):
    host.limits(CEILINGS)


@pytest.mark.scenario
def test_a_ceiling_holds_a_users_tenants_together_and_nobody_else(host):
    first = host.puppet("ana", "--name=first").open()
    second = host.puppet("ana", TRANCHE_NAME="second", TRANCHE_STATE_DIR="/run/mine").open()
    assert_one_line(second.said(), f"TRANCHE_STATE_DIR is ignored: under {LIMITS}")
    first.take(4 * GIB)
    assert second.ask_for(4 * GIB) == OUT_OF_MEMORY
    assert_one_line(second.said(), "your tenants together hold", f"8 GiB ceiling ({LIMITS})")
    assert second.memory().total == 8 * GIB
    assert host.puppet("bob").open().ask_for(6 * GIB) == SUCCESS
    first.finish()
    assert second.ask_for(4 * GIB) == SUCCESS


@pytest.mark.scenario
def test_a_ceiling_on_time_is_for_them_together(machine, host):
    host.limits("max-compute = 30\n")
    iterations_per_us(machine)
    puppets = [preloaded(machine, TRANCHE_NAME=name).open() for name in "ab"]
    shares = [busy.percent for busy in keep_busy(puppets)]
    assert_near_cap(sum(shares), 30)
    assert min(shares) > 5


@pytest.mark.parametrize(
    "variables",
    [
        {"TRANCHE_JOB_SHARE": "name=job job=1 memory=70G guarantee=90 priority=high"},
        {"CUDA_DEVICE_MEMORY_LIMIT": "70g", "CUDA_DISABLE_CONTROL": "true"},
    ],
)
def test_a_share_from_variables_stays_under_it(machine, variables):
    preloaded(machine).open().take(4 * GIB)
    puppet = preloaded(machine, **variables).open()
    assert (puppet.memory().total, puppet.said()) == (8 * GIB, [])
    assert puppet.ask_for(4 * GIB) == OUT_OF_MEMORY


@pytest.mark.parametrize(
    "litter", ["echo x >", "install -m 600 /dev/null", "mkdir", "mkfifo", "ln -s /etc/passwd"]
)
def test_what_another_user_leaves_under_its_name_changes_nothing(machine, host, litter):
    for name in ("7001.user.ceiling", "7001.job.tenant"):
        left = machine.run(*host.as_user("bob"), "sh", "-c", f"{litter} {STATE}/{name}")
        assert left.returncode == 0
    host.puppet("ana", "--name=job").open().take(4 * GIB)
    second = host.puppet("ana").open()
    assert (second.said(), second.ask_for(4 * GIB)) == ([], OUT_OF_MEMORY)
    (ceiling,) = gpu(machine)["ceilings"]
    assert (ceiling["user"], ceiling["memory_used_bytes"]) == ("ana", second.used())


def test_a_state_directory_that_root_happens_to_make_is_for_everybody(machine, host):
    host.limits(f"state-dir = {STATE}\n{CEILINGS}")
    gpu(machine)  # The simulated card must be made with no umask.
    host.path(STATE).rmdir()
    hold(machine, umask=0o022)
    assert host.puppet("ana").open().memory().total == 8 * GIB


def test_a_tenant_from_before_the_ceiling_loses_its_high_priority(machine, host):
    host.limits("")
    hold(machine, "--name=early", "--priority=high")
    host.limits("max-priority = normal\n")
    iterations_per_us(machine)
    puppets = [preloaded(machine, TRANCHE_NAME=name).open() for name in ("early", "late")]
    early, late = keep_busy(puppets)
    assert late.kernels > early.kernels / 4


def test_a_ceiling_reserves_nothing_and_is_shown_apart(machine, host):
    for name in "ab":
        host.puppet("ana", TRANCHE_NAME=name).open().take(2 * GIB)
    status = json.loads(host.tranche("bob", "status", "--json").stdout)
    used = sum(tenant["memory_used_bytes"] for tenant in status["tenants"])
    assert [(each["name"], each["parent"]) for each in status["tenants"]] == [
        ("a", None),
        ("b", None),
    ]
    (card,) = status["gpus"]
    (ceiling,) = card["ceilings"]
    assert (card["memory_promised_bytes"], card["guaranteed_percent"]) == (0, 0)
    wanted = {"user": "ana", "memory_limit_bytes": 8 * GIB, "memory_used_bytes": used}
    assert (wanted | {"compute_limit_percent": 50}).items() <= ceiling.items()
    (row,) = table(machine, "CEILING OF")
    assert (row["CEILING OF"], row["MAX-MEMORY"], row["MAX-COMPUTE"]) == ("ana", "8 GiB", "50%")
    top = host.tranche("bob", "top", "--once").stdout
    assert "the tenants of ana hold 5.01 GiB of a ceiling of 8 GiB" in top

    page = Exporter(machine).ready_page()
    assert page.value("tranche_user_memory_used_bytes", user="ana", gpu="0") == used
    assert page.value("tranche_user_memory_ceiling_bytes", user="ana") == 8 * GIB
    assert page.value("tranche_user_compute_ceiling_ratio", user="ana") == 0.5
    assert sum(value for _, value in page.series("tranche_tenant_memory_used_bytes")) == used


def test_nvml_shows_it_to_a_monitor_in_no_tenant(machine, host):
    assert alone(machine).figures()[:3] == (8 * GIB, 0, 8 * GIB)
    puppet = under(machine, "--name=job").open()
    puppet.take(2 * GIB)
    used = puppet.used()
    assert alone(machine).figures()[:3] == (8 * GIB, used, 8 * GIB - used)
    host.limits(CEILINGS + "default-memory = 4G\n")
    monitor = alone(machine)
    assert monitor.figures().total == 4 * GIB
    assert monitor.processes() == {puppet.process.pid: used}


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--memory=9G", f"9G is above the ceiling of 8G (max-memory, {LIMITS}:1)"),
        ("--memory=50%", f"50% is above the ceiling of 8G (max-memory, {LIMITS}:1)"),
        ("--compute=60", f"(max-compute, {LIMITS}:2); use at most 50%"),
        ("--guarantee=40", f"(max-guarantee, {LIMITS}:3)"),
        ("--priority=high", f"(max-priority, {LIMITS}:4)"),
    ],
)
def test_run_and_set_refuse_a_flag_above_it(machine, flag, said):
    hold(machine, "--name=job")
    assert_refused(run(machine, flag, "--oversubscribe", *ECHO), said)
    assert_refused(change(machine, "job", flag, "--oversubscribe"), said)


def test_a_variable_above_it_is_refused_by_run_and_lowered_by_the_library(machine):
    greedy = {"TRANCHE_MEMORY": "20G", "TRANCHE_PRIORITY": "high", "TRANCHE_NAME": "job"}
    assert_refused(run(machine, *ECHO, env=greedy), "TRANCHE_MEMORY: 20G is above the ceiling")
    puppet = preloaded(machine, **greedy).open()
    assert_one_line(puppet.said(), f"20G is lowered to 8G (max-memory, {LIMITS}:1)", "to normal")
    assert limits_by_name(machine) == {"job": (8 * GIB, None, None, "normal")}


@pytest.mark.parametrize(("flag", "limit"), [("--memory=5G", "quotas"), ("--guarantee=20", "guar")])
def test_a_users_promises_add_up_to_at_most_the_ceiling(machine, host, flag, limit):
    first = hold(machine, flag)
    hold(machine, "--name=other")
    assert_refused(run(machine, flag, *ECHO), f"the {limit}", LIMITS)
    assert_refused(change(machine, "other", flag), f"the {limit}", LIMITS)
    assert admits(machine, flag, "--oversubscribe") == (limit == "quotas")
    assert host.tranche("ana", "run", flag, *ECHO).stdout == "ran\n"
    waiter = queue(machine, flag)
    assert "your other tenants" in waiter.said
    release(first)
    assert starts(waiter)


def test_racing_runs_do_not_pass_it_together(machine):
    assert len(race(machine, *[["--memory=5G"]] * 4, advice="--wait")) <= 1


def test_the_library_lowers_a_guarantee_that_passes_the_sum(machine):
    preloaded(machine, TRANCHE_NAME="a", TRANCHE_GUARANTEE="20").open()
    late = preloaded(machine, TRANCHE_NAME="b", TRANCHE_GUARANTEE="20").open()
    assert_one_line(late.said(), "lowered from 20% to 10%", f"{LIMITS}:3")
    assert gpu(machine)["guaranteed_percent"] == 30


def test_defaults_fill_in_a_new_outermost_tenant(machine, host):
    host.limits("default-memory = 4G\ndefault-compute = 40\ndefault-guarantee = 30\n")
    hold(machine, "--name=plain")
    hold(machine, "--name=own", "--memory=6G", "--compute=20")
    hold(machine, "--name=own", *nested(machine, "--name=inner"))
    assert preloaded(machine, TRANCHE_NAME="own").open().said() == []
    assert preloaded(machine, TRANCHE_NAME="alone", TRANCHE_MEMORY="2G").open().said() == []
    assert limits_by_name(machine) == {
        "plain": (4 * GIB, 40, 30, None),
        "own": (6 * GIB, 20, 20, None),
        "inner": (6 * GIB, 20, 20, None),
        "alone": (2 * GIB, 40, 30, None),
    }
    assert_refused(run(machine, *ECHO), f"default-guarantee, {LIMITS}:3: 30% does not fit")


def test_a_default_in_another_unit_is_lowered_to_the_ceiling(machine, host):
    host.limits("default-memory = 50%\n[user root]\nmax-memory = 8G\n")
    hold(machine)
    assert only_tenant(machine)["memory_limit_bytes"] == 8 * GIB


def test_a_default_that_cannot_be_kept_fails_closed(machine, host):
    host.limits("state-dir = /etc/passwd/state\ndefault-compute = 40\n")
    puppet = preloaded(machine)
    assert puppet.do("init") != SUCCESS
    assert_one_line(puppet.said(), "/etc/passwd/state", f"as {LIMITS} fixes")


def test_a_ceiling_on_sms_confines_every_tenant(machine, host):
    hold(machine, "--name=early")
    host.limits("max-sms = 32\n")
    assert_refused(run(machine, "--sms=48", *ECHO), "above the ceiling of 32")
    assert_refused(run(machine, "--sms=90%", *ECHO), "give a count")
    assert_refused(run(machine, "--concurrent", *ECHO), "--concurrent", f"{LIMITS}:1")
    early = preloaded(machine, TRANCHE_NAME="early")
    assert early.do("init") != SUCCESS
    assert_one_line(early.said(), "'early' can use more SMs than your ceiling of 32")
    preloaded(machine, TRANCHE_NAME="late").open()
    assert [row["SMS"] for row in table(machine, "TENANT") if row["TENANT"] == "late"] == ["32"]


def test_tenants_nest_as_deep_under_a_ceiling_and_a_share(machine, host):
    host.share("pod", memory="10G")
    deeper = [word for _ in range(3) for word in nested(machine)]
    puppet = under(machine, *deeper).open()
    assert puppet.memory().total == 8 * GIB
    assert_one_line(puppet.said(), f"10 GiB is more than the 8 GiB that {LIMITS} allows")


def test_no_command_reaches_the_ceiling(machine):
    puppet = under(machine, "--name=user", "--memory=4G").open()
    changed(machine, "user", "--memory=none")
    assert puppet.memory().total == 8 * GIB
    assert_refused(change(machine, "/ceiling", "--memory=none"), "contains '/'")


def test_an_edit_reaches_running_tenants_with_the_users_next_program(machine, host):
    running = preloaded(machine).open()
    for content, total in (("max-memory = 6G", 6 * GIB), ("max-memory = 12G", 12 * GIB)):
        host.limits(content)
        preloaded(machine).open().finish()
        assert running.memory().total == total
    host.limits("max-memory = 6\n")
    assert running.ask_for(GIB) == SUCCESS
    host.limits("")
    preloaded(machine).open().finish()
    assert running.memory().total > 70 * GIB


def test_every_command_looks_in_the_files_directory(machine, host):
    host.limits("state-dir = /run/elsewhere\n")
    elsewhere = {"TRANCHE_STATE_DIR": "/run/tranche", "TRANCHE_LOG": "quiet"}
    hold(machine, "--name=job", env=elsewhere)
    assert host.path("/run/elsewhere/0.job.tenant").exists()
    assert change(machine, "job", "--compute=20", env=elsewhere).returncode == 0
    assert only_tenant(machine)["compute_limit_percent"] == 20


def test_the_doctor_reports_both_files(machine, host):
    def files():
        result = machine.run(machine.tranche, "doctor", "--json", "--prove=memory")
        report = json.loads(result.stdout)
        return result.returncode, report["proofs"]["memory"]["verdict"], report["limits_files"]

    host.share("pod", memory="6G")
    code, verdict, found = files()
    assert (code, verdict, found["status"]) == (0, "holds", "warning")
    assert "max-memory 8G" in found["detail"]
    assert "tenant 'pod', memory 6G" in found["detail"]
    assert "/etc/ld.so.preload" in found["fix"]
    host.limits("max-memory = 8\n")
    code, verdict, found = files()
    assert (code, verdict, found["status"]) == (2, "skipped", "problem")
    assert f"{LIMITS}:1" in found["detail"]
