"""Whatever a program does with attributes, it gets the codes and values that it gets bare."""

import pytest
from attributes_support import INVALID_HANDLE, INVALID_VALUE, play, random_script, under_tranche

QUIET = {"TRANCHE_LOG": "quiet"}
# The simulator reuses no handle, so only this complaint shows that an ended one is remembered.
STALE = "used a handle that is destroyed"


def assert_as_bare(machine, lines, flags=(), env=None):
    bare, _ = play(machine, lines, env=env)
    ours, said = play(machine, lines, under_tranche(machine, *flags), QUIET | (env or {}))
    for number, (line, wanted, found) in enumerate(zip(lines, bare, ours, strict=True)):
        assert found == wanted, f"line {number}, '{line}', after {lines[:number][-12:]}"
    assert STALE not in said
    # The sequence tried what it is meant to.
    codes = {(line.split()[0], code) for line, (code, _) in zip(lines, bare, strict=True)}
    for step in ("set", "kernel_set", "launch", "capture", "node"):
        assert {(step, 0), (step, INVALID_VALUE)} <= codes
    assert {("set", INVALID_HANDLE), ("unload_library", 0), ("replay", 0)} <= codes


@pytest.mark.scenario
@pytest.mark.parametrize("seed", range(4))
def test_a_random_sequence_is_answered_as_bare(machine, seed):
    lines = random_script(seed, 12_000, context_ends=4 if machine.real else 100)
    assert any(line.startswith("end") for line in lines)
    assert_as_bare(machine, lines, ("--memory", "4G", "--compute", "90%") if seed % 2 else ())


@pytest.mark.parametrize("seed", range(10, 14))
def test_so_is_one_over_two_cards(machine, seed):
    lines = random_script(seed, 12_000, places=(0, 1, 2))
    assert_as_bare(machine, lines, env={"TRANCHE_SIM_GPUS": 2})


@pytest.mark.parametrize("call", ["cuFuncGetName:2", "cuKernelGetName:2", "cuFuncGetModule:1"])
def test_and_one_in_which_a_question_of_ours_fails(machine, call):
    assert_as_bare(machine, random_script(20, 6000), env={"TRANCHE_SIM_FAIL": call})


@pytest.mark.scenario
def test_a_partition_gets_the_same_answers_as_with_every_set_sent(machine):
    lines = random_script(30, 12_000, places=(0,), context_ends=2 if machine.real else 100)
    prefix = under_tranche(machine, "--sms", "32")
    sent, _ = play(machine, lines, prefix, QUIET | {"TRANCHE_ELIDE": 0})
    ours, said = play(machine, lines, prefix, QUIET)
    assert ours == sent
    assert STALE not in said
    assert {0, INVALID_VALUE, INVALID_HANDLE} <= {code for code, _ in ours}


@pytest.mark.scenario
def test_threads_keep_their_own_sizes(machine):
    program = machine.build / "tests" / "attributes" / "attribute_threads"
    done = machine.run(*under_tranche(machine), program, "race", env=QUIET)
    assert (done.stdout, done.stderr) == ("ok\n", "")


def test_a_set_that_waits_holds_up_no_other_function_or_card(machine):
    program = machine.build / "tests" / "attributes" / "attribute_threads"
    done = machine.run(
        *under_tranche(machine), program, "held", env=QUIET | {"TRANCHE_SIM_GPUS": 2}
    )
    assert (done.stdout, done.stderr) == ("ok\n", "")


def test_a_function_keeps_a_size_that_it_got_while_its_kernels_was_lowered(machine):
    program = machine.build / "tests" / "attributes" / "attribute_threads"
    done = machine.run(*under_tranche(machine), program, "lowered", env=QUIET)
    assert (done.stdout, done.stderr) == ("ok\n", "")
