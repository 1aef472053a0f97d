"""Tenants and processes of a release that heeds neither `set` nor `pause`."""

import struct

import pytest
from cli_support import (
    assert_refused,
    changed,
    child,
    hold,
    record_of,
    records,
    release,
    start_client,
    status,
    write_at,
)

# See src/ledger/record.h.
CONTROLLABLE_OFFSET, FIRST_SLOT_OFFSET = 184, 4608

CHANGES = [("set", "lab", "--compute=30"), ("pause", "lab"), ("pause", "lab", "--evict")]


def older_tenant(machine, name):
    write_at(record_of(machine, name), CONTROLLABLE_OFFSET, struct.pack("I", 0))


def older_joiner(machine):
    """An older library raises the generation of the slot that it takes, and leaves the mark."""
    process = start_client(machine, ["--name=lab"])
    record = record_of(machine, "lab")
    (generation,) = struct.unpack_from("Q", record.read_bytes(), FIRST_SLOT_OFFSET)
    write_at(record, FIRST_SLOT_OFFSET, struct.pack("Q", generation + 2))
    return process


def assert_unchanged(machine, words, *parts):
    before = [record.read_bytes() for record in records(machine)]
    assert_refused(machine.run(machine.tranche, *words), *parts, "older release")
    assert [record.read_bytes() for record in records(machine)] == before


@pytest.mark.parametrize("words", CHANGES, ids=" ".join)
@pytest.mark.parametrize("name", ["lab", "inner"])
def test_an_older_tenant_at_any_depth_is_named(machine, words, name):
    child(machine, "lab", "middle")
    child(machine, "middle", "inner")
    older_tenant(machine, name)
    assert_unchanged(machine, words, f"tenant '{name}'")


@pytest.mark.parametrize("words", CHANGES, ids=" ".join)
def test_an_older_process_is_named_until_it_ends(machine, words):
    hold(machine, "--name=lab")
    process = older_joiner(machine)
    assert_unchanged(machine, words, f"process {process.pid} of tenant 'lab'")
    release(process)
    start_client(machine, ["--name=lab"])
    assert machine.run(machine.tranche, *words).returncode == 0


def test_a_tenant_inside_an_older_one_can_be_changed(machine):
    child(machine, "lab", "inner")
    older_tenant(machine, "lab")
    assert changed(machine, "inner", "--compute=30") == "inner: compute none -> 30%\n"


@pytest.mark.parametrize("words", CHANGES, ids=" ".join)
def test_what_comes_in_after_a_change_is_shown_and_keeps_no_resume_away(machine, words):
    hold(machine, "--name=lab")
    assert machine.run(machine.tranche, *words).returncode == 0
    process = older_joiner(machine)
    child(machine, "lab", "inner")
    older_tenant(machine, "inner")
    assert f"process {process.pid} of tenant 'lab'" in machine.run(machine.tranche, "status").stderr
    assert_unchanged(machine, words)
    assert machine.run(machine.tranche, "resume", "lab").returncode == 0
    assert {tenant["state"] for tenant in status(machine)["tenants"]} == {"running"}
