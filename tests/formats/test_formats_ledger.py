"""The state directory of each release, as this one finds it while that one's tenants run."""

import struct
import time

from cli_support import (
    ECHO,
    admits,
    assert_refused,
    changed,
    gpu,
    limits,
    queue,
    release,
    run,
    starts,
)
from formats_support import (
    END_OF_HEADER,
    RECORD_BYTES,
    SEAT_BYTES,
    VERSION,
    Sample,
    by_release,
    each,
    having,
    latest,
    load_json,
    seat_check,
    urgent_holder,
)
from tenant_support import (
    GIB,
    MIB,
    OUT_OF_MEMORY,
    SUCCESS,
    assert_one_line,
    eventually,
    only_tenant,
    preloaded,
    under,
)

MILLISECOND = 500_000  # iterations of the simulator's kernel


def assert_shows(shown, written, but=()):
    keys = written.keys() - set(but)
    assert {key: shown[key] for key in keys} == {key: written[key] for key in keys}


@each("tenant.hex")
def test_a_record_shows_what_its_own_release_showed(machine, holder, folder):
    holder.record(Sample(folder / "tenant.hex"))
    tenant = only_tenant(machine)
    (written,) = load_json(folder / "status.json")["tenants"]
    assert_shows(tenant, written, but=["user", "uid"])
    assert limits(tenant) == (3 * GIB, 20, 10, "high")
    assert (tenant["memory_allocation_bytes"], tenant["refused_allocations"]) == (GIB, 1)
    assert (tenant["memory_pool_in_use_bytes"], tenant["sm_groups"]) == (40 * MIB, [0, 1])
    if folder.name == "0.1.0":
        assert (tenant["failed_launches"], tenant["last_launch_failure"]) == (None, None)
    else:
        assert tenant["failed_launches"] == 1
        assert "failed to launch" in tenant["last_launch_failure"]


@each("tenant.hex")
def test_a_process_that_joins_is_held_to_the_record(machine, holder, folder):
    holder.record(Sample(folder / "tenant.hex"))
    before = only_tenant(machine)
    puppet = under(machine, "--name=train").open()
    assert puppet.memory().total == 3 * GIB
    assert puppet.used() > before["memory_used_bytes"]
    assert puppet.ask_for(GIB) == OUT_OF_MEMORY
    assert puppet.ask_for(512 * MIB) == SUCCESS
    assert puppet.do("launch_badly") != SUCCESS

    # Beyond 100 ms of savings, 300 ms of work at 20% take a second.
    began = time.monotonic()
    puppet.do("launch", 300, MILLISECOND)
    puppet.do("synchronize")
    assert time.monotonic() - began > 0.8
    after = only_tenant(machine)
    assert after["throttled_seconds"] > 0
    assert (after["refused_allocations"], after["sms_limit"]) == (2, 32)
    assert after["failed_launches"] == (before["failed_launches"] or 0) + 1

    assert changed(machine, "train", "--memory=5G") == "train: memory 3G -> 5G\n"
    assert puppet.ask_for(GIB) == SUCCESS


@each("tenant.hex")
def test_a_records_promises_are_kept(machine, holder, folder):
    holder.record(Sample(folder / "tenant.hex"))
    assert admits(machine, "--memory=76G", "--guarantee=90", "--sms=96")
    for flag in ("--memory=77G", "--guarantee=91", "--sms=97"):
        assert_refused(run(machine, flag, *ECHO), "'train'")


def test_a_record_with_fields_of_a_later_release_is_used(machine, holder):
    sample = latest("tenant.hex")
    sample.content += b"\xff" * 4096
    sample.put(RECORD_BYTES, struct.pack("I", len(sample.content)))
    sample.put(END_OF_HEADER - 8, b"\xff" * 8)
    holder.record(sample)
    assert under(machine, "--name=train").open().memory().total == 3 * GIB


def test_a_record_of_a_later_version_is_refused_and_left_alone(machine, holder):
    sample = latest("tenant.hex")
    sample.put(VERSION, struct.pack("I", 2))
    holder.record(sample)
    (path,) = machine.state.iterdir()
    cause = f"{path} has format version 2"
    assert_refused(run(machine, "--name=train", *ECHO), cause)
    puppet = preloaded(machine, TRANCHE_NAME="train", TRANCHE_MEMORY="1G")
    assert puppet.do("init") != SUCCESS
    assert_one_line(puppet.said(), cause)
    shown = machine.run(machine.tranche, "status")
    assert shown.returncode == 0 and cause in shown.stderr
    assert admits(machine, "--memory=79G")
    assert path.read_bytes() == sample.content


@each("ceiling.hex")
def test_a_ceiling_counts_what_its_processes_hold(machine, host, holder, folder):
    host.limits("max-memory = 4G\nmax-compute = 50\n")
    holder.record(Sample(folder / "ceiling.hex"))
    (ceiling,) = gpu(machine)["ceilings"]
    wanted = {"memory_limit_bytes": 4 * GIB, "compute_limit_percent": 50, "refused_allocations": 1}
    assert_shows(ceiling, wanted)
    assert 2.5 * GIB < ceiling["memory_used_bytes"] < 2.6 * GIB
    puppet = under(machine).open()
    assert puppet.ask_for(GIB) == OUT_OF_MEMORY
    assert puppet.ask_for(512 * MIB) == SUCCESS


@each("ticket.hex")
def test_a_ticket_keeps_its_place_in_the_queue(machine, holder, folder):
    holder.ticket(Sample(folder / "ticket.hex"))
    (waiter,) = gpu(machine)["waiting"]
    (written,) = load_json(folder / "status.json")["gpus"][0]["waiting"]
    assert_shows(waiter, written, but=["user", "uid", "waited_seconds"])
    assert_shows(waiter, {"name": "eval", "memory_limit_bytes": 78 * GIB, "sms_asked": 16})
    later = queue(machine, "--name=later", "--memory=8G")
    assert [waiter["name"] for waiter in gpu(machine)["waiting"]] == ["eval", "later"]
    holder.close()
    assert starts(later)
    release(later)


def test_a_ticket_of_a_later_version_is_passed_over(machine, holder):
    sample = latest("ticket.hex")
    sample.put(0, b"ticket2")
    holder.ticket(sample)
    assert gpu(machine)["waiting"] == []
    assert admits(machine, "--wait", "--memory=8G")


@each("board.hex")
def test_the_holder_of_a_turn_is_waited_for(machine, holder, folder):
    sample = Sample(folder / "board.hex")
    seat = sample.content[urgent_holder(sample.content) :][:SEAT_BYTES]
    assert seat_check(seat) == seat[:8]
    holder.board(sample)
    puppet = under(machine, "--priority=low").open()
    puppet.send("keep_busy", "main-stream", MILLISECOND, 60_000)
    assert eventually(lambda: only_tenant(machine)["waited_seconds"] > 0.05, 30)


def test_a_seat_of_a_later_version_is_passed_over(machine, holder):
    holder.board(latest("board.hex"), seed=b"seat2")
    puppet = under(machine, "--priority=low").open()
    puppet.do("keep_busy", "main-stream", MILLISECOND, 300)
    assert only_tenant(machine)["waited_seconds"] == 0


def test_this_release_has_its_samples(machine):
    version = machine.run(machine.tranche, "--version").stdout.split()[1]
    assert version in map(by_release, having("tenant.hex")), "run tests/formats/write_samples.py"
