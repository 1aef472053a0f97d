"""What a refusal says, and how `status` breaks use down."""

import pytest
from memory_support import OUT, QUOTA, STACK_LIMIT, Program, RefusedError, with_stack
from tenant_support import MIB, OUT_OF_MEMORY, assert_one_line


def hold_every_kind(machine):
    program = Program(machine, name="trainer").open()
    program.keep_spare()
    program.allocate(200 * MIB)
    program.allocate_async(100 * MIB)
    program.free_async(program.allocate_async(150 * MIB))
    graph = program.capture(lambda: program.allocate_async(96 * MIB))
    program.launch_graph(program.instantiate(graph))
    program.synchronize()
    return program


@pytest.mark.scenario
def test_status_breaks_use_down_by_kind(machine):
    program = hold_every_kind(machine)
    status = program.status()
    assert status["memory_allocation_bytes"] == 200 * MIB
    assert status["memory_pool_reserved_bytes"] == 256 * MIB
    assert status["memory_pool_in_use_bytes"] == 100 * MIB
    assert status["memory_graph_bytes"] == 96 * MIB
    assert status["memory_context_bytes"] == status["memory_used_bytes"] - (200 + 256 + 96) * MIB
    assert program.figures() == (QUOTA - status["memory_used_bytes"], QUOTA)
    program.assert_exact()


@pytest.mark.scenario
def test_the_peak_is_of_what_was_held_and_not_of_what_was_asked_for(machine):
    program = Program(machine).open()
    address = program.allocate(512 * MIB)
    most = program.charged()
    program.must("cuMemFree_v2", address)
    with pytest.raises(RefusedError):
        program.allocate(QUOTA)
    assert program.status()["memory_peak_bytes"] == most == program.charged() + 512 * MIB


@pytest.mark.scenario
def test_refusals_are_all_counted_and_explained_once(machine):
    program = hold_every_kind(machine)
    assert program.said() == []
    for _ in range(10):
        assert program.call("cuMemAlloc_v2", b"\xff" * 8, 1536 * MIB) == [OUT_OF_MEMORY, OUT]
        assert program.result("cuMemAllocAsync", OUT, QUOTA, program.stream) == OUT_OF_MEMORY
    assert_one_line(
        program.said(),
        "refused 1.5 GiB",
        "'trainer'",
        "2 GiB quota",
        "context and code",
        "allocations 200 MiB",
        "graphs 96 MiB",
        "pools 256 MiB (100 MiB in use)",
    )
    assert program.status()["refused_allocations"] == 20


@pytest.mark.scenario
def test_a_refusal_says_that_other_processes_hold_the_rest(machine):
    holder, asker = Program(machine).open(), Program(machine).open()
    holder.allocate(800 * MIB)
    with pytest.raises(RefusedError):
        asker.allocate(800 * MIB)
    assert_one_line(asker.said(), "allocations 800 MiB", "in 2 processes")
    assert holder.said() == []


@pytest.mark.scenario
@pytest.mark.parametrize(
    ("character", "shown"), [("\u202e", r"\xe2\x80\xae"), ("\u2028", r"\xe2\x80\xa8")]
)
def test_a_name_cannot_reverse_or_break_the_line_of_a_refusal(machine, character, shown):
    program = Program(machine, name=f"caf\u00e9{character}x").open()
    with pytest.raises(RefusedError):
        program.allocate(QUOTA)
    assert_one_line(program.said(), f"tenant 'caf\u00e9{shown}x' holds")


def test_memory_that_could_not_be_foreseen_is_reported_and_stops_further_use(machine):
    # The driver will not say how deep the second kernel's stack is.
    env = {"TRANCHE_SIM_FAIL": "cuFuncGetAttribute:2"}
    program = Program(machine, name="trainer", env=env).open()
    program.run(program.function(with_stack(8192)))
    program.synchronize()
    assert program.held() > QUOTA + 256 * MIB
    program.assert_exact()
    program.figures()
    assert_one_line(
        program.said(),
        "could not be foreseen",
        "tenant 'trainer' now holds 2.31 GiB of its 2 GiB quota",
        "context and code",
        "no more until it frees some",
    )
    with pytest.raises(RefusedError):
        program.allocate(MIB)
    program.must("cuCtxSetLimit", STACK_LIMIT, 1024)
    program.allocate(MIB)
    program.assert_exact()
