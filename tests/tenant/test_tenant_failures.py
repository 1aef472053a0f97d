"""The quota, while the driver fails each call in turn: the program's, and the library's own."""

import itertools

import pytest
from tenant_support import MIB, SUCCESS, run_prefix

# It holds a context and one piece, or two pieces if the context were missed.
PIECE = 768 * MIB
QUOTA = 2 * PIECE
MOST_CALLS = 2000


class Outcome:
    """Of the scenario, with TRANCHE_SIM_FAIL set to `failure`."""

    def __init__(self, machine, kind, failure):
        script = ["open 0", "launch 2 1000", "synchronize", *[f"allocate {kind} {PIECE}"] * 2]
        script += ["true_bytes", f"failure_is_ahead {MOST_CALLS}"]
        result = machine.run(
            *run_prefix(machine, "--memory", QUOTA, "--compute", "50%"),
            machine.build / "tests" / "tenant" / "puppet",
            input="\n".join(script) + "\n",
            env={"TRANCHE_SIM_FAIL": failure},
        )
        assert result.returncode in (0, 1), (failure, result.stderr)
        answers = [[int(word) for word in line.split()] for line in result.stdout.splitlines()]
        finished = len(answers) == len(script)
        self.granted = [result for result, _ in answers[3:5]].count(SUCCESS)
        self.disturbed = not finished or self.granted != 1
        self.was_spared = finished and answers[-1] == [1]
        self.held_the_quota = self.granted < 2 and (not finished or answers[-2][0] <= QUOTA)


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_no_failure_of_the_driver_lifts_the_quota_in_silence(machine, kind):
    """Fails the first call, then the second, until the failure falls after the last. The helper
    thread's calls vary in number, so that must happen several times running."""
    outcomes = []
    for call in range(1, MOST_CALLS):
        outcomes.append(Outcome(machine, kind, call))
        assert outcomes[-1].held_the_quota, call
        if all(outcome.was_spared for outcome in outcomes[-5:]):
            break
    assert outcomes[-1].was_spared
    assert not any(outcome.disturbed for outcome in outcomes if outcome.was_spared)
    assert sum(outcome.disturbed for outcome in outcomes) > 5


@pytest.mark.parametrize("pids", ["own", "foreign", "empty"])
def test_no_failure_of_nvml_disturbs_the_program_or_its_quota(machine, pids):
    machine.env["TRANCHE_SIM_NVML_PIDS"] = pids
    functions = ["Init", "DeviceGetHandleByUUID", "DeviceGetMemoryInfo", "Shutdown"]
    # The process list is read most often, to tell this process among foreign PIDs.
    failures = [*itertools.product(functions, range(1, 4))]
    failures += [("DeviceGetComputeRunningProcesses", call) for call in range(1, 13)]
    for function, call in failures:
        outcome = Outcome(machine, "plain", f"nvml{function}:{call}")
        assert outcome.held_the_quota and not outcome.disturbed, (function, call)
