"""Which sets reach the driver, as the simulator counts them."""

import pytest
from attributes_support import (
    CARVEOUT,
    INVALID_HANDLE,
    INVALID_VALUE,
    KIB,
    MOST,
    OUT_OF_RESOURCES,
    SHARED,
    play,
    under_tranche,
)

# Slot 2 is a module's function, 4 a kernel, and 5 that kernel's function.
START = ["use 0", "module 1", "function 2 1 0", "library 3", "kernel 4 3 0", "function_of 5 4"]
WAYS = {"function": ("set 2", "get 2", 2), "kernel": ("kernel_set 4", "kernel_get 4", 4)}
each_way = pytest.mark.parametrize("set_, get, slot", WAYS.values(), ids=WAYS)


def run(machine, *lines, env=None):
    """The answers to these lines, and how many sets reached the driver."""
    env = {"TRANCHE_LOG": "quiet"} | (env or {})
    answers, _ = play(machine, [*START, *lines, "sets"], under_tranche(machine), env)
    return answers[len(START) : -1], answers[-1][1]


def sized_launches(set_, slot, *sizes):
    return [line for size in sizes for line in (f"{set_} {SHARED} {size}", f"launch {slot} {size}")]


@each_way
@pytest.mark.parametrize(
    "sizes, reaching",
    [
        ((48 * KIB,) * 9, 0),
        ((16 * KIB, 32 * KIB, 0) * 3, 0),
        ((96 * KIB,) * 9, 1),
        ((32 * KIB, 96 * KIB, 64 * KIB) * 3, 1),
        ((64 * KIB, 80 * KIB, 96 * KIB) * 3, 3),
    ],
)
def test_only_a_new_highest_size_reaches_the_driver(machine, set_, get, slot, sizes, reaching):
    answers, sets = run(machine, *sized_launches(set_, slot, *sizes), f"{get} {SHARED}")
    assert answers[1:-1:2] == [(0, count + 1) for count in range(9)]
    assert (answers[-1], sets) == ((0, sizes[-1]), reaching)


@each_way
def test_a_launch_beyond_the_programs_size_is_refused(machine, set_, get, slot):
    lines = [*sized_launches(set_, slot, 96 * KIB, KIB), f"launch {slot} {KIB + 1}"]
    answers, sets = run(machine, *lines, lines[-1], f"{get} {SHARED}")
    assert answers[-3:] == [(INVALID_VALUE, 2), (INVALID_VALUE, 2), (0, KIB)]
    assert sets == 2


@each_way
def test_a_query_within_the_size_sends_nothing(machine, set_, get, slot):
    queries = [f"{query} {slot} {20 * KIB}" for query in ("blocks", "best_grid", "capture")]
    answers, sets = run(machine, f"{set_} {SHARED} {20 * KIB}", *queries)
    assert (answers[1:], sets) == ([(0, 10), (0, 264), (0, 0)], 0)


def test_a_kernel_and_its_function_share_a_size_without_a_set(machine):
    lines = [f"kernel_set 4 {SHARED} {KIB}", f"launch 5 {KIB}", f"set 5 {SHARED} {KIB}"]
    answers, sets = run(machine, *lines, f"launch 4 {KIB}")
    assert (answers[-1], sets) == ((0, 2), 0)


def test_a_set_to_the_default_still_overrides_the_kernels(machine):
    lines = [f"set 5 {SHARED} {48 * KIB}", f"kernel_set 4 {SHARED} {KIB}", "borrow"]
    answers, _ = run(machine, *lines, f"launch 4 {48 * KIB}", f"get 5 {SHARED}")
    assert answers[-2:] == [(0, 1), (0, 48 * KIB)]


def test_one_cards_size_is_not_sent_for_a_launch_on_another(machine):
    lines = [f"kernel_set 4 {SHARED} {KIB} 0", "use 2", f"launch 4 {32 * KIB}"]
    answers, sets = run(machine, *lines, env={"TRANCHE_SIM_GPUS": 2})
    assert (answers[-1], sets) == ((0, 1), 0)


@pytest.mark.parametrize("place", [0, 1], ids=["primary", "created"])
def test_the_meter_makes_no_event_at_a_launch(machine, place):
    """That would wait for a copy as a set does."""
    load = [f"use {place}", "module 6", "function 7 6 0"]
    answers, _ = run(machine, *load, "events", *["launch 7 0"] * 300, "events")
    assert answers[-2] == (0, 300)
    assert answers[-1] == answers[3] != (0, 0)


@each_way
def test_a_graph_is_updated_by_the_programs_size(machine, set_, get, slot):
    small, large = (f"node {slot} {size} {int(slot == 4)}" for size in (0, 96 * KIB))
    lines = [f"{set_} {SHARED} {96 * KIB}", small, "instantiate 0", large, f"{set_} {SHARED} {KIB}"]
    assert run(machine, *lines, "instantiate 1")[0][-1] == (0, OUT_OF_RESOURCES)


def test_another_modules_unload_sends_nothing(machine):
    lines = [f"set 2 {SHARED} {KIB}", f"kernel_set 4 {SHARED} {KIB}", "module 6", "unload_module 6"]
    assert run(machine, *lines)[1] == 0


@each_way
def test_another_attribute_is_sent_first_and_whenever_it_changes(machine, set_, get, slot):
    values = (-1, -1, 50, 50, 50, -1)
    answers, sets = run(machine, *(f"{set_} {CARVEOUT} {value}" for value in values))
    assert (answers, sets) == ([(0, 0)] * 6, 3)


@each_way
@pytest.mark.parametrize("between", ["cache 2 1", "kernel_cache 4 1", "context_cache 1"])
def test_and_again_after_a_preference_for_cache(machine, set_, get, slot, between):
    line = f"{set_} {CARVEOUT} 50"
    assert run(machine, line, between, line, line)[1] == 2


@each_way
@pytest.mark.parametrize(
    "which, value", [(SHARED, -1), (SHARED, MOST + 1), (CARVEOUT, 101), (0, 1024), (99, 0), (-1, 0)]
)
def test_a_bad_set_gets_the_drivers_error_every_time(machine, set_, get, slot, which, value):
    bad = f"{set_} {which} {value}"
    answers, sets = run(machine, f"{set_} {SHARED} {KIB}", bad, bad, f"{get} {SHARED}")
    assert answers == [(0, 0), (INVALID_VALUE, 0), (INVALID_VALUE, 0), (0, KIB)]
    assert sets == 2


@pytest.mark.parametrize(
    "line, ending",
    [
        ("set 0", "borrow"),
        ("set 4", "borrow"),
        ("kernel_set 2", "borrow"),
        ("set 2", "unload_module 1"),
        ("set 5", "unload_library 3"),
        ("kernel_set 4", "unload_library 3"),
        ("set 2", "end 1"),
        ("set 5", "end 0"),
    ],
)
def test_a_bad_handle_does_too(machine, line, ending):
    line += f" {SHARED} {KIB}"
    answers, _ = run(machine, line, ending, line, line)
    assert answers[-2:] == [(INVALID_HANDLE, 0)] * 2


def test_a_set_that_fails_in_the_driver_is_not_remembered(machine):
    line = f"set 2 {SHARED} {96 * KIB}"
    env = {"TRANCHE_SIM_FAIL": "cuFuncSetAttribute:1"}
    answers, sets = run(
        machine, line, f"launch 2 {96 * KIB}", line, f"launch 2 {96 * KIB}", env=env
    )
    assert (answers, sets) == ([(999, 0), (INVALID_VALUE, 0), (0, 0), (0, 1)], 2)


@each_way
@pytest.mark.parametrize("word, reaching", [("0", 4), (" Off ", 4), ("1", 0), ("", 0)])
def test_the_variable_turns_it_off(machine, set_, get, slot, word, reaching):
    lines = sized_launches(set_, slot, KIB, KIB, 2 * KIB, KIB)
    assert run(machine, *lines, env={"TRANCHE_ELIDE": word})[1] == reaching


def test_another_value_of_it_is_refused(machine):
    done = machine.run(*under_tranche(machine), "true", env={"TRANCHE_ELIDE": "maybe"})
    assert done.returncode == 125
    assert "TRANCHE_ELIDE: 'maybe' is neither on nor off; use 1 or 0" in done.stderr


def test_the_report_counts_the_calls_that_never_reached_the_driver(machine):
    lines = [*sized_launches("set 2", 2, 96 * KIB, KIB, KIB), f"launch 2 {2 * KIB}"]
    lines += [*sized_launches("set 2", 2, *[KIB] * 10), "sets"]
    answers, said = play(machine, START + lines, under_tranche(machine, "--report"))
    assert answers[-1] == (0, 2)
    assert ": 11 attribute calls saved\n" in said


@pytest.mark.parametrize(
    "last", [f"launch 2 {2 * KIB}", "spare 2", "unload_module 1", "unload_library 3", "end 1"]
)
def test_a_set_sent_late_is_not_counted_though_none_follows_it(machine, last):
    lines = [*sized_launches("set 2", 2, KIB, KIB, KIB), last, "sets"]
    answers, said = play(machine, START + lines, under_tranche(machine, "--report"))
    assert answers[-1] == (0, 1)
    assert ": 2 attribute calls saved\n" in said
