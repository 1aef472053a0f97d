"""Holds the driver in use, simulated or real, to what an H100 with driver 580 answered."""

import json
import sys

import pytest
from sim_support import HERE, python_env

IDENTITY = ("card/total", "card/attribute 16", "card/driver version")
OF_THE_CARD = ("card/", "alone/context bytes", "alone/nvml total")


@pytest.mark.scenario
def test_the_driver_answers_as_the_h100_did(machine):
    expected = json.loads((HERE / "h100_answers.json").read_text())
    script = HERE / "driver_answers.py"
    result = machine.run(sys.executable, script, env=python_env(machine), timeout=120)
    assert result.returncode == 0, result.stderr
    answers = json.loads(result.stdout)
    same_card = not machine.real or all(answers[case] == expected[case] for case in IDENTITY)
    differences = {
        case: {"H100": answer, "here": answers[case]}
        for case, answer in expected.items()
        if answers[case] != answer
        and answer != "crash"  # Undefined, so the simulator returns an error instead.
        and (same_card or not case.startswith(OF_THE_CARD))
    }
    assert differences == {}
