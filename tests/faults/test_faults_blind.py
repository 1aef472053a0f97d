"""The driver takes the program's launches, and not the events that time them."""

import pytest
from faults_subject import QUOTA, Play
from faults_support import FOR_GOOD, LIBRARY, Fault, Trial
from tenant_support import SUCCESS, assert_near_cap, under

OPERATING_SYSTEM, ILLEGAL_ADDRESS = 304, 700
CARD_SMS = 132
BLIND_FROM = 11


def play_with(machine, function, lasts, **options):
    return Play(Trial(machine, LIBRARY, "trial", Fault(f"{function}@", lasts=lasts)), **options)


@pytest.mark.parametrize("function", ["cuEventCreate", "cuEventRecord", "cuEventElapsedTime"])
def test_under_a_cap_launches_of_unknown_cost_are_refused(machine, function):
    play = play_with(machine, function, FOR_GOOD)
    play.check()
    assert {int(result) for _, result in play.all("failed")} == {OPERATING_SYSTEM}
    assert play.said.count("the cap on GPU time cannot be kept") == 1


def test_a_kind_that_was_measured_stays_capped_when_no_event_can_be_read(machine):
    trial = Trial(machine, LIBRARY, "trial", Fault("cuEventElapsedTime@", 20, FOR_GOOD))

    def scenario(trial):
        puppet = under(trial.machine, "--compute", "20%", env=trial.env).open()
        assert_near_cap(puppet.busy_percent(), 20)
        assert [line for line in puppet.said() if "GPU time is under-counted" in line]

    trial.play(scenario)


def test_launches_are_taken_again_once_the_driver_has_recovered(machine):
    play = play_with(machine, "cuEventRecord", 30)
    play.check()
    assert play.all("failed")
    assert play.figures("sms") == [CARD_SMS]


def test_with_no_cap_the_program_runs_on_after_a_warning(machine):
    play = play_with(machine, "cuEventRecord", FOR_GOOD, flags=("--memory", QUOTA))
    assert play.finished and not play.all("failed")
    assert play.said.count("GPU time is under-counted") == 1


def test_after_a_kernels_fault_launches_keep_its_error(machine):
    puppet = under(machine, "--compute", "50%").open()
    puppet.send("fault")
    assert puppet.receive()[1:] == [ILLEGAL_ADDRESS] * 2
    for _ in range(20):
        assert puppet.do("fault") == [ILLEGAL_ADDRESS] * 3
    assert not [line for line in puppet.said() if "GPU time" in line]


@pytest.mark.parametrize("function", ["cuEventRecord", "cuStreamGetCtx"])
def test_a_refusal_does_not_hide_the_drivers_own_error(machine, function):
    trial = Trial(machine, LIBRARY, "trial", Fault(f"{function}@", lasts=FOR_GOOD))

    def scenario(trial):
        puppet = under(trial.machine, "--compute", "50%", env=trial.env).open()
        puppet.do("launch", BLIND_FROM - 1, 1)
        assert puppet.do("fault") == [SUCCESS, ILLEGAL_ADDRESS, ILLEGAL_ADDRESS]
        assert [line for line in puppet.said() if "GPU time is under-counted" in line]

    trial.play(scenario)
