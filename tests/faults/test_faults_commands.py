"""Fails each call of the commands. Each does what was asked, or says why not."""

import json

import pytest
from faults_subject import LIMITS, NOT_RUNNABLE, OWN_FAILURE, QUOTA, SMS, Play
from faults_support import HANG_S, PROGRAM, sweep
from tenant_support import GIB, command, only_tenant, under


@pytest.fixture(scope="module")
def swept():
    return set()


def start_subject(trial, flags=LIMITS, outer=None):
    play = Play(trial, flags, outer=outer)
    if play.lines:
        play.check()
    else:
        assert play.code in (OWN_FAILURE, NOT_RUNNABLE), f"it ends with {play.code}: {play.said}"
        trial.assert_explained(play.said)


def run(trial):
    start_subject(trial)


def run_with_more(trial):
    start_subject(trial, (*LIMITS, "--sms", SMS, "--gpu", "auto", "--report"))


def run_nested(trial):
    """The outer tenant's limits bind the inner one."""
    start_subject(trial, outer=LIMITS, flags=("--name", "inner"))


def run_on_a_promised_card(trial):
    """What is promised to a neighbour stays promised."""
    under(trial.machine, "--name", "neighbour", "--memory", "60G").open()
    result = attempt(trial, "run", "--memory", "60G", "--", "/bin/true", may_refuse="does not fit")
    assert result.returncode or result.stderr, "it is admitted in silence"


def attempt(trial, *words, may_refuse=None):
    result = trial.machine.run(trial.machine.tranche, *words, env=trial.env, timeout=HANG_S)
    assert result.returncode in (0, OWN_FAILURE, NOT_RUNNABLE), f"it ends with {result.returncode}"
    if result.returncode and not (may_refuse and may_refuse in result.stderr):
        trial.assert_explained(result.stderr)
    return result


def start_tenant(trial):
    return under(trial.machine, *LIMITS).open()


def status(trial):
    start_tenant(trial)
    result = attempt(trial, "status")
    assert "subject" in result.stdout or result.stderr, "the tenant is left out in silence"


def status_as_json(trial):
    start_tenant(trial)
    result = attempt(trial, "status", "--json")
    if result.returncode == 0 and not result.stderr:
        listed = json.loads(result.stdout)["tenants"]
        limits = [tenant.get("memory_limit_bytes") for tenant in listed]
        assert limits == [QUOTA], f"it shows quotas of {limits} in silence"


def set_limits(trial):
    puppet = start_tenant(trial)
    result = attempt(trial, "set", "subject", "--memory", 2 * GIB)
    quota = puppet.memory().total
    assert quota == (QUOTA if result.returncode else 2 * GIB), f"the quota is {quota}"


def change_state(trial, word, before, after):
    result = attempt(trial, word, "subject")
    state = only_tenant(trial.machine)["state"]
    assert state == (before if result.returncode else after), f"it is {state}: {result.stderr}"


def pause(trial):
    start_tenant(trial)
    change_state(trial, "pause", "running", "paused")


def resume(trial):
    start_tenant(trial)
    command(trial.machine, "pause", "subject")
    change_state(trial, "resume", "paused", "running")


SCENARIOS = [run, run_with_more, run_nested, run_on_a_promised_card]
SCENARIOS += [status, status_as_json, set_limits, pause, resume]


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_command_with_a_failed_call_does_its_job_or_names_the_cause(machine, swept, scenario):
    # These are slow and judged alike, so a call that they share is failed in one of them.
    is_slow = scenario in (run, run_with_more, run_nested)
    sweep(machine, PROGRAM, scenario, swept if is_slow else set())
