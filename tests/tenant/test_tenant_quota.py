"""The memory quota of one process. A context's size depends on the card, so figures are held
against those that the tenant had when it opened one."""

import time

import pytest
from tenant_support import (
    BLOCK,
    CHUNK,
    GIB,
    MIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_one_line,
    only_tenant,
    tenants,
    under,
)

IMMEDIATE = ["plain", "pitched", "managed"]
STREAM_ORDERED = ["async", "async-per-thread", "default-pool", "own-pool"]
KINDS = IMMEDIATE + STREAM_ORDERED
# The library holds its figures against the card's no more often than this.
LOOK_EVERY_S = 0.1
TWO_GPUS = {"TRANCHE_SIM_GPUS": 2}


def give_back(puppet, address, kind):
    puppet.do("synchronize")
    assert puppet.do("free" if kind in IMMEDIATE else "free_async", address) == SUCCESS
    puppet.do("synchronize")


def with_streams(puppet):
    """A real card takes a block for the per-thread stream at its first use. So little is charged
    only when NVML is asked, as it is at a refusal once a neighbour has come."""
    give_back(puppet, puppet.take(MIB, "async-per-thread"), "async-per-thread")
    Puppet(puppet.machine).open()
    assert puppet.ask_for(64 * GIB) == OUT_OF_MEMORY
    return puppet


@pytest.mark.scenario
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_allocation_counts_until_it_is_freed(machine, kind):
    puppet = with_streams(under(machine, "--memory", "2G").open())
    puppet.fill(leaving=96 * MIB)
    odd = puppet.memory().free - 96 * MIB
    assert 0 <= odd < BLOCK
    first = puppet.take(64 * MIB, kind)
    assert puppet.memory().free == 32 * MIB + odd
    assert puppet.ask_for(34 * MIB, kind) == OUT_OF_MEMORY
    puppet.take(32 * MIB, kind)
    assert puppet.memory().free == odd
    assert puppet.ask_for(1) == OUT_OF_MEMORY

    give_back(puppet, first, kind)
    assert puppet.memory().free == 64 * MIB + odd
    puppet.take(64 * MIB, kind)
    puppet.finish()


@pytest.mark.scenario
@pytest.mark.parametrize("kind", KINDS)
def test_three_of_four_pieces_fit_beside_the_context(machine, kind):
    puppet = with_streams(under(machine, "--memory", "4G").open())
    start = puppet.used()
    pieces = [puppet.take(GIB, kind) for _ in range(3)]
    assert puppet.ask_for(GIB, kind) == OUT_OF_MEMORY
    assert puppet.used() == start + 3 * GIB
    for piece in pieces:
        give_back(puppet, piece, kind)
    assert puppet.used() == start


@pytest.mark.scenario
@pytest.mark.parametrize(("kind", "free"), [("async", "free"), ("plain", "free_async")])
def test_either_call_frees_either_kind(machine, kind, free):
    puppet = under(machine, "--memory", "1G").open()
    start = puppet.used()
    address = puppet.take(256 * MIB, kind)
    puppet.do("synchronize")
    result = puppet.do(free, address)
    puppet.do("synchronize")
    assert puppet.used() == start + (0 if result == SUCCESS else 256 * MIB)


@pytest.mark.scenario
@pytest.mark.parametrize("kind", ["plain", "pitched", "async", "default-pool"])
def test_a_refusal_looks_like_a_full_card(machine, kind):
    bare = Puppet(machine).open()
    full_card = bare.do("allocate", kind, 2 * bare.memory().total)
    assert full_card[0] == OUT_OF_MEMORY
    puppet = under(machine, "--memory", "1G").open()
    assert puppet.do("allocate", kind, 2 * GIB) == full_card


@pytest.mark.scenario
def test_a_refusal_zeroes_the_address_and_is_explained_once(machine):
    puppet = under(machine, "--memory", "1G", "--name", "small").open()
    answers = [puppet.do("allocate", "plain", 2 * GIB) for _ in range(5)]
    assert_one_line(puppet.said(), "small", "quota")
    puppet.take(256 * MIB)
    assert answers == [[OUT_OF_MEMORY, 0]] * 5


@pytest.mark.scenario
@pytest.mark.parametrize("kind", ["plain", "pitched", "async"])
def test_the_largest_sizes_do_not_wrap_around(machine, kind):
    puppet = under(machine, "--memory", "1G").open()
    start = puppet.used()
    puppet.take(256 * MIB)
    for size in (-1, -128 * MIB, 2**63 - 1):
        assert puppet.ask_for(size, kind) != SUCCESS
    assert puppet.used() == start + 256 * MIB


@pytest.mark.scenario
def test_the_quota_is_the_total(machine):
    shown = under(machine, "--memory", "3G").open().memory()
    assert shown == (3 * GIB - only_tenant(machine)["memory_context_bytes"], 3 * GIB, 3 * GIB)
    assert 0 < shown.free < shown.total


@pytest.mark.scenario
def test_a_percentage_is_of_the_bare_total(machine):
    quota = Puppet(machine).open().memory().total * 25 // 1000
    shown = under(machine, "--memory", "2.5%").open().memory()
    tenant = only_tenant(machine)
    assert shown == (quota - tenant["memory_context_bytes"], quota, quota)
    assert tenant["memory_limit_bytes"] == quota


@pytest.mark.scenario
def test_without_a_quota_the_totals_are_the_cards(machine):
    bare = Puppet(machine).open().memory()
    capped = under(machine, "--compute", "50%").open().memory()
    assert (capped.total, capped.device_total) == (bare.total, bare.device_total)


@pytest.mark.scenario
def test_a_neighbour_does_not_move_the_figures(machine):
    puppet = under(machine, "--memory", "2G").open()
    before = puppet.memory()
    under(machine, "--memory", "2G").open().take(GIB)
    time.sleep(LOOK_EVERY_S)
    assert puppet.memory() == before


def test_free_memory_is_no_more_than_the_card_has(machine):
    puppet = under(machine, "--memory", "8G").open()
    before = puppet.memory()
    neighbour = Puppet(machine).open()
    neighbour.take(neighbour.memory().free - GIB)
    assert puppet.memory().free == neighbour.memory().free <= GIB
    assert puppet.ask_for(2 * GIB) == OUT_OF_MEMORY
    neighbour.kill()
    assert puppet.memory() == before


@pytest.mark.scenario
def test_bad_calls_get_the_drivers_answer_and_cost_nothing(machine):
    def answers(puppet):
        address = puppet.take(256 * MIB)
        results = [puppet.ask_for(0, kind) for kind in KINDS]
        return results + [puppet.do("free", at) for at in (0, address + 4096, address, address)]

    puppet = with_streams(under(machine, "--memory", "2G").open())
    before = puppet.memory()
    assert answers(puppet) == answers(Puppet(machine).open())
    assert puppet.memory() == before


@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("plain", "cuMemAlloc"),
        ("pitched", "cuMemAllocPitch"),
        ("managed", "cuMemAllocManaged"),
        ("async", "cuMemAllocAsync"),
        ("own-pool", "cuMemAllocFromPoolAsync"),
    ],
)
def test_an_allocation_that_the_driver_fails_costs_nothing(machine, kind, function):
    puppet = under(machine, "--memory", "1G", env={"TRANCHE_SIM_FAIL": f"{function}:1"}).open()
    before = puppet.memory()
    size = before.free // CHUNK * CHUNK
    assert puppet.ask_for(size, kind) == OUT_OF_MEMORY
    assert puppet.memory() == before
    puppet.take(size, kind)
    assert only_tenant(machine)["refused_allocations"] == 0


def test_a_free_that_the_driver_fails_refunds_nothing(machine):
    puppet = under(machine, "--memory", "1G", env={"TRANCHE_SIM_FAIL": "cuMemFree:1"}).open()
    room = puppet.memory().free
    address = puppet.take(room)
    assert puppet.do("free", address) != SUCCESS
    assert puppet.memory().free == 0
    assert puppet.do("free", address) == SUCCESS
    assert puppet.memory().free == room


@pytest.mark.scenario
@pytest.mark.parametrize("ending", ["reset_primary", "release_primary"])
def test_the_end_of_the_primary_context_refunds_its_memory(machine, ending):
    puppet = under(machine, "--memory", "2G")
    for _ in range(3 if machine.real else 20):
        puppet.open().take(GIB)
        puppet.do(ending)
        assert only_tenant(machine)["memory_used_bytes"] == 0


@pytest.mark.parametrize("full", [pytest.param("quota", marks=pytest.mark.scenario), "card"])
def test_rounds_of_failed_retains_and_resets_leave_no_drift(machine, full):
    flags = ("--name", "team", "--memory", "2G")
    puppet, sibling = under(machine, *flags), under(machine, *flags).open()
    blocker = sibling if full == "quota" else Puppet(machine).open()
    start = sibling.memory()
    assert puppet.do("init") == SUCCESS
    for _ in range(20):
        ballast = blocker.take(blocker.memory().free - 64 * MIB)
        assert puppet.do("retain") == OUT_OF_MEMORY
        blocker.do("free", ballast)
        assert sibling.memory() == start
        puppet.open().fill()
        puppet.do("reset_primary")
        assert sibling.memory() == start
    assert only_tenant(machine)["refused_allocations"] == (20 if full == "quota" else 0)


def test_a_retain_that_the_driver_fails_costs_nothing(machine):
    start = under(machine, "--memory", "1G").open().memory()
    puppet = under(
        machine, "--memory", "1G", env={"TRANCHE_SIM_FAIL": "cuDevicePrimaryCtxRetain:1"}
    )
    assert puppet.do("init") == SUCCESS
    assert puppet.do("retain") != SUCCESS
    assert puppet.open().memory() == start


@pytest.mark.scenario
def test_a_release_that_is_not_the_last_refunds_nothing(machine):
    puppet = under(machine, "--memory", "2G").open().open()
    start = puppet.used()
    puppet.take(GIB)
    puppet.do("release_primary")
    assert puppet.used() == start + GIB


@pytest.mark.scenario
def test_destroying_a_context_refunds_only_its_own_memory(machine):
    puppet = under(machine, "--memory", "3G").open()
    start = puppet.used()
    puppet.take(256 * MIB)
    puppet.do("create_context")
    puppet.take(512 * MIB)
    assert puppet.used() > start + 768 * MIB
    puppet.do("destroy_context")
    assert puppet.used() == start + 256 * MIB


@pytest.mark.scenario
def test_pool_memory_outlives_its_context_and_stays_counted(machine):
    puppet = under(machine, "--memory", "3G").open()
    start = puppet.used()
    puppet.do("create_context")
    address = puppet.take(512 * MIB, "async")
    puppet.do("synchronize")
    puppet.do("destroy_context")
    assert puppet.used() == start + 512 * MIB
    assert puppet.do("free", address) == SUCCESS
    puppet.do("trim")
    assert puppet.used() == start


@pytest.mark.scenario
def test_threads_that_free_each_others_blocks_return_to_the_contexts_size(machine):
    puppet = under(machine, "--memory", "1G").open()
    start = puppet.used()
    puppet.do("hoard")
    puppet.do("trade", 2000 if machine.sanitizer else 12_500)
    tenant = only_tenant(machine)
    assert tenant["memory_pool_in_use_bytes"] == 0
    assert tenant["memory_used_bytes"] == tenant["memory_peak_bytes"] == start + CHUNK
    puppet.do("trim")
    assert only_tenant(machine)["memory_used_bytes"] == puppet.used() == start


@pytest.mark.scenario
def test_status_shows_the_use(machine):
    puppet = under(machine, "--memory", "2G", "--compute", "40%", "--name", "shown").open()
    start = puppet.used()
    puppet.take(256 * MIB)
    puppet.do("free", puppet.take(512 * MIB))
    puppet.ask_for(2 * GIB)
    expected = {
        "name": "shown",
        "pids": [puppet.process.pid],
        "memory_limit_bytes": 2 * GIB,
        "memory_used_bytes": start + 256 * MIB,
        "memory_context_bytes": start,
        "memory_allocation_bytes": 256 * MIB,
        "memory_peak_bytes": start + 768 * MIB,
        "refused_allocations": 1,
        "compute_limit_percent": 40,
    }
    assert expected.items() <= only_tenant(machine).items()
    puppet.finish()
    assert tenants(machine) == []


def test_each_gpu_has_the_whole_quota(machine):
    puppet = under(machine, "--memory", "2G", env=TWO_GPUS)
    start = puppet.open(0).used()
    puppet.fill()
    puppet.open(1).take(GIB)
    assert puppet.used() == start + GIB
    assert puppet.open(0).ask_for(MIB) == OUT_OF_MEMORY
    machine.env |= TWO_GPUS
    used = {tenant["gpu_index"]: tenant["memory_used_bytes"] for tenant in tenants(machine)}
    assert used == {0: 2 * GIB, 1: start + GIB}


def test_memory_counts_on_the_gpu_of_its_pool(machine):
    puppet = under(machine, "--memory", "2G", env=TWO_GPUS).open(0)
    start = puppet.used()
    assert puppet.do("allocate_from_device", 1, GIB) == SUCCESS
    assert puppet.do("allocate_from_device", 1, GIB + 1) == OUT_OF_MEMORY
    assert puppet.used() == start
    assert puppet.open(1).used() == start + GIB


def test_a_block_freed_from_another_gpu_refunds_its_own(machine):
    puppet = under(machine, "--memory", "2G", env=TWO_GPUS)
    start = puppet.open(0).used()
    address = puppet.take(GIB)
    puppet.open(1).take(GIB)
    assert puppet.do("free", address) == SUCCESS
    assert (puppet.used(), puppet.open(0).used()) == (start + GIB, start)
