"""What a context is charged, what its end refunds, and quotas that are too small for one."""

import re

import pytest
from memory_support import (
    HEAP_LIMIT,
    NVML_MODES,
    OUT,
    OVERSHOOT_BYTES,
    WORK,
    Program,
    RefusedError,
    array_shape,
    race,
    with_stack,
    with_table,
)
from tenant_support import GIB, MIB, OUT_OF_MEMORY, SUCCESS, assert_one_line, eventually

CONTEXT_BYTES = {"h100": 518 * MIB, "p4": 106 * MIB, "large": 552 * MIB}
MAKERS = {"primary": ("cuDevicePrimaryCtxRetain", OUT, 0), "own": ("cuCtxCreate_v2", OUT, 0, 0)}


def advice(program):
    lines = program.said()
    assert_one_line(lines, "context", "quota")
    return int(re.search(r"A quota of (\d+)M", lines[0])[1]) * MIB


def assert_refused_with_good_advice(machine, quota, maker="primary"):
    program = Program(machine, quota)
    assert program.result(*MAKERS[maker]) == OUT_OF_MEMORY
    assert program.charged() == 0
    advised = advice(program)
    program.finish()

    program = Program(machine, advised, name="advised").open()
    program.allocate(2 * MIB)
    assert advised < 2.5 * program.held()


@pytest.mark.scenario
@pytest.mark.parametrize("maker", MAKERS)
def test_a_quota_too_small_for_a_context_says_what_would_work(machine, maker):
    assert_refused_with_good_advice(machine, 32 * MIB, maker)


@pytest.mark.parametrize("nvml", NVML_MODES[:3])
@pytest.mark.parametrize("part", [0.25, 0.6, 0.9])
@pytest.mark.parametrize("card", CONTEXT_BYTES)
def test_the_advice_holds_on_every_card(machine, card, part, nvml):
    machine.env |= {"TRANCHE_SIM_CARD": card, "TRANCHE_SIM_NVML_PIDS": nvml}
    assert_refused_with_good_advice(machine, int(CONTEXT_BYTES[card] * part) // MIB * MIB)


@pytest.mark.parametrize("card", CONTEXT_BYTES)
def test_a_quota_that_just_holds_a_context_is_enough(machine, card):
    machine.env["TRANCHE_SIM_CARD"] = card
    program = Program(machine, CONTEXT_BYTES[card] + 2 * MIB).open()
    program.allocate(2 * MIB)
    assert program.charged() == program.held() == program.quota


@pytest.mark.scenario
def test_a_further_context_is_refused_before_it_is_made(machine):
    program = Program(machine).open()
    filler = program.fill(leaving=64 * MIB)
    with pytest.raises(RefusedError):
        program.make("cuCtxCreate_v2", 0, 0)
    assert advice(program) > program.quota
    program.assert_never_over()
    program.must("cuMemFree_v2", filler)
    program.make("cuCtxCreate_v2", 0, 0)
    program.assert_exact()


def race_to_make(racers, maker):
    return sorted(result for result, _ in race(racers, lambda _: MAKERS[maker]))


@pytest.mark.scenario
def test_threads_that_all_retain_the_primary_context_pay_for_one(machine):
    program = Program(machine, GIB)
    assert race_to_make([(program, thread) for thread in range(1, 9)], "primary") == [SUCCESS] * 8
    program.assert_exact()


@pytest.mark.parametrize("nvml", NVML_MODES[:3])
@pytest.mark.parametrize("card", CONTEXT_BYTES)
@pytest.mark.parametrize("apart", ["threads", "processes"])
def test_of_racing_contexts_only_those_that_fit_are_made(machine, apart, card, nvml):
    machine.env |= {"TRANCHE_SIM_CARD": card, "TRANCHE_SIM_NVML_PIDS": nvml}
    size = CONTEXT_BYTES[card]
    quota = size * 47 // 10 // MIB * MIB
    # Only a tenant's first contexts are forecast, so each round has a new tenant.
    for name in "abcde":
        programs = [Program(machine, quota, name) for _ in range(8 if apart == "processes" else 1)]
        racers = [(programs[number % len(programs)], 1 + number) for number in range(8)]
        race(racers, lambda _: ("cuInit", 0))
        results = race_to_make(racers, "own")
        made = results.count(SUCCESS)
        # A forecast that is too high may turn away one that would fit.
        assert results == [SUCCESS] * made + [OUT_OF_MEMORY] * (8 - made)
        assert 1 <= made <= 4
        assert programs[0].peak() <= quota + OVERSHOOT_BYTES
        if nvml != "empty":
            assert programs[0].charged() == made * size
        for program in programs:
            program.finish()


def take_what_dies(program):
    program.allocate(64 * MIB)
    program.allocate(100)
    program.make("cuMemAllocManaged", 16 * MIB, 1)
    program.make("cuArrayCreate_v2", array_shape(2048, 2048))
    program.make("cuArrayCreate_v2", array_shape(100, 100))
    program.function(with_table(32 * MIB))
    program.must("cuCtxSetLimit", HEAP_LIMIT, 32 * MIB)
    program.run(program.function(with_stack(1200)))


@pytest.mark.scenario
@pytest.mark.parametrize("ending", ["cuDevicePrimaryCtxReset_v2", "cuDevicePrimaryCtxRelease_v2"])
def test_the_end_of_a_context_refunds_what_died_with_it_and_nothing_else(machine, ending):
    program = Program(machine, 3 * GIB).open()
    program.allocate_async(64 * MIB)
    program.create_physical(32 * MIB)
    program.launch_graph(program.instantiate(program.capture(lambda: program.allocate_async(MIB))))
    take_what_dies(program)
    program.synchronize()

    program.make("cuCtxCreate_v2", 0, 0)
    program.allocate(16 * MIB)
    program.must(ending, 0)
    status = program.status()
    assert status["memory_allocation_bytes"] == (32 + 16) * MIB
    assert status["memory_pool_reserved_bytes"] == 64 * MIB
    assert status["memory_graph_bytes"] == 32 * MIB
    program.assert_exact()


def test_rounds_of_resets_leave_nothing_behind(machine):
    program = Program(machine)
    for _ in range(20):
        take_what_dies(program.open())
        program.must("cuDevicePrimaryCtxReset_v2", 0)
        assert program.charged() == 0


@pytest.mark.parametrize(
    ("limits", "contexts", "streams"),
    [(("--compute", "50"), 2, 2), (("--compute", "50"), 1, 0), ((), 2, 0)],
    ids=["capped", "one-context", "no-cap"],
)
def test_only_a_capped_program_with_several_contexts_gets_streams_for_the_clock(
    machine, limits, contexts, streams
):
    program = Program(machine, limits=limits).open()
    places = [(program.context, program.worker, program.stream)]
    if contexts == 2:
        second = program.make("cuCtxCreate_v2", 0, 0)
        places.append((second, program.function(WORK, "work"), program.new_stream()))

    def streams_after_work():
        for context, worker, stream in places:
            program.must("cuCtxSetCurrent", context)
            for _ in range(4):
                program.run(worker, stream, 10_000_000)
            program.synchronize()
        return program.result("tap_count_urgent_streams")

    program.result("tap_count_urgent_streams")  # starts the count
    for _ in range(2):
        streams_after_work()
    assert eventually(lambda: streams_after_work() == streams, 20)
