"""Fails each call of the library's, inside a program that presses on its limits."""

import pytest
from faults_subject import CAP, LIMITS, QUOTA, SMS, Play
from faults_support import FOR_GOOD, LIBRARY, Fault, Trial, sweep
from tenant_support import under

SHELL = ["sh", "-c", f'FAULT_TARGET={LIBRARY} "$0"; exit $?']


@pytest.fixture(scope="module")
def swept():
    return set()


def alone(trial):
    Play(trial).check()


def by_variables(trial):
    """The library makes the state directory and the record, and NVML's PIDs are not its own. A
    process that missed its parent's tenant would have a whole quota to itself."""
    env = {
        "LD_PRELOAD": f"{trial.machine.library}:{trial.env['LD_PRELOAD']}",
        "TRANCHE_MEMORY": QUOTA,
        "TRANCHE_COMPUTE": f"{CAP:.0%}",
        "TRANCHE_SIM_NVML_PIDS": "foreign",
    }
    play = Play(trial, None, env | {"FAULT_TARGET": None}, parent=SHELL)
    play.check()
    if any(not account["name"].startswith(f"pid-{play.pid}-") for account in play.accounts):
        trial.assert_explained(play.said)


def nested(trial):
    Play(trial, ("--name", "inner"), outer=LIMITS).check()


def on_a_partition(trial):
    Play(trial, (*LIMITS, "--sms", SMS)).check()


def beside_a_neighbour(trial):
    neighbour = under(trial.machine, "--name", "neighbour").open()
    neighbour.send("keep_busy", "main-stream", 1_000_000, 1000)
    play = Play(trial)
    play.accounts = [account for account in play.accounts if account["name"] == "subject"]
    play.check()
    assert neighbour.receive()[0] > 0, "the neighbour starves"
    neighbour.finish()


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    "scenario", [alone, by_variables, nested, on_a_partition, beside_a_neighbour]
)
def test_no_failed_call_of_the_library_harms_the_program_or_lifts_a_limit(machine, swept, scenario):
    sweep(machine, LIBRARY, scenario, swept)


def test_a_context_that_may_have_ended_is_left_alone(machine):
    """The first query makes the primary context, and the second fails its green one."""
    fault = Fault("cuDevicePrimaryCtxGetState@", 1, FOR_GOOD)
    trial = Trial(machine, LIBRARY, "trial", fault)
    trial.play(on_a_partition)
    assert len(trial.calls()) > 1
