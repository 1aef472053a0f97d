"""One quota over several processes and threads: sharing, races, deaths and neighbours."""

import socket
from functools import partial

import pytest
from memory_support import (
    AS_DESCRIPTOR,
    HEAP_LIMIT,
    HEAP_USER,
    NVML_MODES,
    OUT,
    OVERSHOOT_BYTES,
    QUOTA,
    STACK_LIMIT,
    TRUSTED_BYTES,
    Program,
    array_shape,
    await_end,
    physical_properties,
    race,
    with_stack,
    with_table,
    word,
)
from tenant_support import MIB, OUT_OF_MEMORY, SUCCESS, eventually, tenants

SIZE = 256 * MIB


def allocated(program):
    return program.status()["memory_allocation_bytes"]


def export(program, handle):
    return word(program.must("cuMemExportToShareableHandle", OUT, handle, AS_DESCRIPTOR, 0)[0])


@pytest.mark.scenario
@pytest.mark.parametrize("importers_tenant", ["main", "other"])
def test_physical_memory_is_charged_once_to_its_exporter(machine, importers_tenant):
    left, right = socket.socketpair()
    with left, right:
        ends = left.fileno(), right.fileno()
        exporter = Program(machine, pass_fds=ends[:1]).open()
        importer = Program(machine, name=importers_tenant, pass_fds=ends[1:]).open()
    fd = export(exporter, exporter.create_physical(SIZE, shared=AS_DESCRIPTOR))
    filler = importer.fill()
    before = allocated(exporter), allocated(importer)

    exporter.call("pass_descriptor", ends[0], fd)
    received = importer.result("pass_descriptor", ends[1], -1)
    handle = importer.make("cuMemImportFromShareableHandle", received, AS_DESCRIPTOR)
    address = importer.map(handle, SIZE)
    assert (allocated(exporter), allocated(importer)) == before
    importer.must("cuMemUnmap", address, SIZE)
    importer.must("cuMemRelease", handle)
    assert (allocated(exporter), allocated(importer)) == before
    importer.must("cuMemFree_v2", filler)
    assert allocated(exporter) == SIZE


@pytest.mark.scenario
def test_an_allocation_that_another_process_opens_is_charged_once(machine):
    exporter, importer = Program(machine).open(), Program(machine).open()
    address = exporter.allocate(SIZE)
    (handle,) = exporter.must("cuIpcGetMemHandle", bytes(64), address)
    opened = importer.make("open_ipc", handle)
    assert allocated(exporter) == SIZE
    importer.must("cuIpcCloseMemHandle", opened)
    assert allocated(exporter) == SIZE
    exporter.must("cuMemFree_v2", address)
    assert allocated(exporter) == 0


@pytest.mark.scenario
def test_an_open_descriptor_keeps_memory_charged(machine):
    program = Program(machine).open()
    handle = program.create_physical(SIZE, shared=AS_DESCRIPTOR)
    fd = export(program, handle)
    program.must("cuMemRelease", handle)
    program.figures()
    assert allocated(program) == SIZE
    again = program.make("cuMemImportFromShareableHandle", fd, AS_DESCRIPTOR)
    program.must("close", fd)
    program.figures()
    assert allocated(program) == SIZE
    program.must("cuMemRelease", again)
    assert allocated(program) == 0


@pytest.mark.scenario
def test_closing_the_last_descriptor_makes_room(machine):
    program = Program(machine).open()
    handle = program.create_physical(SIZE, shared=AS_DESCRIPTOR)
    fd = export(program, handle)
    program.must("cuMemRelease", handle)
    program.fill()
    program.must("close", fd)
    program.allocate(SIZE)


@pytest.mark.scenario
def test_memory_that_only_a_descriptor_holds_does_not_hide_other_growth(machine):
    """NVML leaves such memory out of the process's figure."""
    program = Program(machine).open()
    handle = program.create_physical(SIZE, shared=AS_DESCRIPTOR)
    fd = export(program, handle)
    program.must("cuMemRelease", handle)
    program.must("cuCtxSetLimit", HEAP_LIMIT, 100 * MIB)
    program.run(program.function(HEAP_USER))
    program.synchronize()
    program.must("close", fd)
    program.figures()
    program.assert_exact()


REQUESTS = {
    "plain": (lambda _, size: ("cuMemAlloc_v2", OUT, size), "cuMemFree_v2"),
    "async": (lambda p, size: ("cuMemAllocAsync", OUT, size, p.stream), "cuMemFree_v2"),
    "physical": (
        lambda _, size: ("cuMemCreate", OUT, size, physical_properties(), 0),
        "cuMemRelease",
    ),
}


@pytest.mark.scenario
@pytest.mark.parametrize("kind", REQUESTS)
def test_of_racing_requests_that_fit_one_at_a_time_exactly_one_wins(machine, kind):
    programs = [Program(machine).open() for _ in range(2)]
    racers = [(program, thread) for thread in (1, 2, 3) for program in programs]
    race(racers, lambda program: ("cuCtxSetCurrent", program.context))
    request, free = REQUESTS[kind]
    size = programs[0].figures()[0] * 6 // 10 // (32 * MIB) * (32 * MIB)
    for _ in range(20):
        results = race(racers, lambda program: request(program, size))
        assert sorted(result[0] for result in results) == [SUCCESS] + [OUT_OF_MEMORY] * 5
        for (program, _), (result, made, *_) in zip(racers, results, strict=True):
            if result == SUCCESS:
                program.synchronize()
                program.must(free, word(made))
                program.synchronize()
    programs[0].assert_never_over()


def end_by_exit(program):
    program.finish()


def end_by_exec(program):
    program.begin("exec")


def end_by_kill(program):
    program.kill()


def end_as_zombie(program):
    program.process.kill()
    await_end(program)


@pytest.mark.scenario
@pytest.mark.parametrize("end", [end_by_exit, end_by_exec, end_by_kill, end_as_zombie])
def test_a_process_that_ends_is_refunded_every_kind(machine, end):
    survivor = Program(machine).open()
    before = survivor.status()
    doomed = Program(machine).open()
    doomed.allocate(SIZE)
    doomed.allocate_async(SIZE)
    doomed.launch_graph(doomed.instantiate(doomed.capture(lambda: doomed.allocate_async(MIB))))
    doomed.synchronize()
    end(doomed)
    # A real driver takes its time over the end of a process.
    patience_s = 5 if machine.real else 1
    assert eventually(lambda: survivor.charged() == before["memory_used_bytes"], patience_s)
    after = survivor.status()
    kinds = ["context", "allocation", "pool_reserved", "pool_in_use", "graph"]
    assert all(after[f"memory_{kind}_bytes"] == before[f"memory_{kind}_bytes"] for kind in kinds)
    survivor.allocate(QUOTA - before["memory_used_bytes"] - 16 * MIB)


def test_processes_that_number_the_cards_differently_share_each_cards_quota(machine):
    machine.env["TRANCHE_SIM_GPUS"] = 2
    first = Program(machine).open(1)
    second = Program(machine, env={"CUDA_VISIBLE_DEVICES": "1,0"}).open(0)
    first.fill()
    assert second.result("cuMemCreate", OUT, SIZE, physical_properties(index=0), 0) == OUT_OF_MEMORY
    second.create_physical(SIZE, index=1)
    used = {row["gpu_index"]: row["memory_used_bytes"] for row in tenants(machine)}
    assert used == {0: SIZE, 1: QUOTA}


def use_everything_small(program):
    """Calls that are measured by the card's free memory, and take next to nothing."""
    stream = program.new_stream()
    program.run(program.function(with_stack(64)), stream)
    program.must("cuStreamDestroy_v2", stream)
    program.launch_graph(program.instantiate(program.capture(lambda: program.run(program.worker))))
    program.must("cuArrayDestroy", program.make("cuArrayCreate_v2", array_shape(16, 16)))
    program.must("cuLibraryUnload", program.library(with_table(64)))
    program.must("cuCtxSetLimit", STACK_LIMIT, 1024)
    program.synchronize()


def assert_unmoved_by_a_neighbour(machine, most_more=OVERSHOOT_BYTES):
    program = Program(machine).open()
    neighbour = Program(machine, quota=None).open()
    use_everything_small(program)
    error, shown = program.charged() - program.held(), program.figures()
    neighbour.allocate(SIZE)
    assert program.figures() == shown

    neighbour.begin("churn", 10**6)
    # The error is a random walk, with a step for each block that moves during a call of ours. A
    # sanitizer makes those calls several times as long.
    for _ in range(25 if machine.sanitizer else 100):
        use_everything_small(program)
        assert -OVERSHOOT_BYTES <= program.charged() - program.held() - error <= most_more
    assert neighbour.process.poll() is None


@pytest.mark.scenario
def test_a_busy_neighbour_does_not_move_the_figures(machine):
    assert_unmoved_by_a_neighbour(machine)


@pytest.mark.parametrize("nvml", NVML_MODES[1:])
def test_a_busy_neighbour_does_not_move_the_figures_whatever_nvml_shows(machine, nvml):
    """With no figure for the process, some of the neighbour's single blocks are taken for ours."""
    machine.env["TRANCHE_SIM_NVML_PIDS"] = nvml
    assert_unmoved_by_a_neighbour(machine, OVERSHOOT_BYTES * (1 if nvml == "foreign" else 2))


def is_nearly_exact(program):
    """A neighbour's free can hide what a call took, until the next check against NVML."""
    program.figures()
    return abs(program.charged() - program.held()) <= TRUSTED_BYTES


@pytest.mark.parametrize("nvml", NVML_MODES[:2])
def test_contexts_code_and_heap_are_charged_exactly_beside_a_busy_neighbour(machine, nvml):
    machine.env["TRANCHE_SIM_NVML_PIDS"] = nvml
    Program(machine, quota=None).open().begin("churn", 10**6)
    for _ in range(10):
        program = Program(machine).open()
        program.run(program.function(with_table(SIZE)))
        program.run(program.function(HEAP_USER))
        assert eventually(partial(is_nearly_exact, program), 1)
        program.finish()
