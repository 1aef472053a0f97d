"""What `status` and `run --report` show of guarantees, turns and pauses."""

import struct
import time

import pytest
from cli_support import (
    GIB,
    hold,
    nested,
    record_of,
    start_client,
    start_unmanaged,
    status,
    table,
    write_at,
)

# See src/ledger/record.h. The last three are of the first GPU.
CONTROLLABLE, RUN_STATE, WAITED, DISPLACED, SHORT = 184, 188, 512 + 160, 512 + 192, 512 + 200
STATES = ("running", "paused", "evicting", "evicted", "restoring")


def write_ns(machine, name, offset, ns):
    write_at(record_of(machine, name), offset, struct.pack("q", int(ns)))


def write_state(machine, name, state):
    write_at(record_of(machine, name), RUN_STATE, struct.pack("I", STATES.index(state)))


def tenants(machine, key):
    return {tenant["name"]: tenant[key] for tenant in status(machine)["tenants"]}


def text(machine):
    shown = machine.run(machine.tranche, "status").stdout
    assert max(map(len, shown.splitlines())) <= 80
    return shown


@pytest.mark.parametrize(
    ("flag", "key", "value", "title", "cell"),
    [
        ("--guarantee=12.5", "guarantee_percent", 12.5, "GUARANTEE", "12.5%"),
        ("--priority=low", "priority", "low", "PRIORITY", "low"),
    ],
)
def test_a_guarantee_or_a_priority_is_a_limit_in_force(machine, flag, key, value, title, cell):
    start_client(machine, ["--name=t", flag], 0)
    start_client(machine, ["--name=without"], 0)
    assert tenants(machine, key) == {"t": value, "without": None}
    shown = [(row[title], row["LIMITS"]) for row in table(machine, "TENANT")]
    assert shown == [(cell, "in force"), ("-", "none set")]


def test_a_gpus_guarantees_are_summed(machine):
    def summed():
        gpus = status(machine)["gpus"]
        return [(gpu["guaranteed_percent"], gpu["guarantees_oversubscribed"]) for gpu in gpus]

    machine.env["TRANCHE_SIM_GPUS"] = "2"
    hold(machine, "--guarantee=75")
    hold(machine, "--guarantee=25")
    assert summed() == [(100, False), (0, False)]
    assert "oversubscribed" not in text(machine)
    hold(machine, "--guarantee=10.5", "--oversubscribe")
    assert summed() == [(110.5, True), (0, False)]
    assert [row["GUARANTEED"] for row in table(machine, "GPU")] == ["110.5%", "0%"]
    assert "GPU 0 is oversubscribed: guarantees add up to 110.5%." in text(machine)


def test_a_waiters_guarantee_is_shown(machine):
    hold(machine, "--guarantee=75")
    waiter = machine.start(machine.tranche, "run", "--guarantee=40", "--wait", "true")
    while not (waiting := status(machine)["gpus"][0]["waiting"]):
        assert waiter.poll() is None, waiter.stderr.read()
    assert waiting[0]["guarantee_percent"] == 40
    assert table(machine, "WAITING")[0]["GUARANTEE"] == "40%"


def test_time_waited_and_lost_is_shown_and_reported(machine):
    process = start_client(machine, ["--name=t", "--report"], 0)
    write_ns(machine, "t", WAITED, 1.5e9)
    write_ns(machine, "t", DISPLACED, 0.25e9)
    (tenant,) = status(machine)["tenants"]
    assert (tenant["waited_seconds"], tenant["displaced_seconds"]) == (1.5, 0.25)
    (row,) = table(machine, "TENANT")
    assert (row["WAITED"], row["DISPLACED"]) == ("1.500 s", "0.250 s")
    assert "throttled 0.000 s, waited for turns 1.500 s, peak" in process.communicate("")[1]


def test_they_are_unknown_for_a_release_that_takes_no_turns(machine):
    start_client(machine, ["--name=t"], 0)
    assert tenants(machine, "waited_seconds") == {"t": 0}
    write_at(record_of(machine, "t"), CONTROLLABLE, bytes(4))
    assert (
        tenants(machine, "waited_seconds") == tenants(machine, "displaced_seconds") == {"t": None}
    )


@pytest.mark.parametrize("state", STATES)
def test_a_state_passes_inwards_only(machine, state):
    inner = nested(machine, "--name=middle", *nested(machine, "--name=inner"))
    hold(machine, "--name=outer", *inner)
    write_state(machine, "middle", state)
    expected = {"inner": state, "middle": state, "outer": "running"}
    assert tenants(machine, "state") == expected
    assert {row["TENANT"]: row["STATE"] for row in table(machine, "TENANT")} == expected


def test_evicted_memory_is_not_in_use_at_any_level(machine):
    inner = nested(machine, "--name=middle", *nested(machine, "--name=inner"))
    start_client(machine, ["--name=outer", *inner], 0, 2 * GIB)
    start_client(machine, ["--name=outer"], 0, GIB)
    used = tenants(machine, "memory_used_bytes")
    assert set(tenants(machine, "memory_evicted_bytes").values()) == {0}

    write_state(machine, "middle", "evicting")
    assert tenants(machine, "memory_used_bytes") == used
    assert tenants(machine, "memory_evicted_bytes") == {"inner": None, "middle": None, "outer": 0}

    write_state(machine, "middle", "evicted")
    moved = used["inner"]
    left = {"inner": 0, "middle": 0, "outer": used["outer"] - moved}
    assert tenants(machine, "memory_used_bytes") == left
    assert tenants(machine, "memory_allocation_bytes") == {"inner": 0, "middle": 0, "outer": GIB}
    assert tenants(machine, "memory_evicted_bytes") == dict.fromkeys(used, moved)
    row = table(machine, "TENANT")[0]
    assert (row["MEMORY"], row["EVICTED"][:2]) == ("0 B", "2.")


def while_short(machine, name, look):
    """A stamp lasts 1.5 s, so a look that a loaded host held up for that long is taken again."""
    while True:
        stamp_ns = time.monotonic_ns()
        write_ns(machine, name, SHORT, stamp_ns)
        seen = look()
        if time.monotonic_ns() - stamp_ns < 1.4e9:
            return seen


def test_a_tenant_that_is_short_of_its_guarantee_is_named_with_the_unmanaged(machine):
    for flags in (["--name=t", "--guarantee=60"], ["--name=u", "--guarantee=9"], ["--name=v"]):
        start_client(machine, flags, 0)
    shorts = while_short(machine, "t", lambda: tenants(machine, "short_of_guarantee"))
    assert shorts == {"t": True, "u": False, "v": None}
    assert "guaranteed to:\n  t (60%)\n\n" in while_short(machine, "t", lambda: text(machine))

    stranger = start_unmanaged(machine, 0, GIB)
    shown = while_short(machine, "t", lambda: text(machine))
    assert "GPU 0 is short of time" in shown
    assert f"  t (60%)\nIts unmanaged processes are:\n  {stranger.pid} " in shown

    write_state(machine, "t", "paused")
    assert "short of time" not in while_short(machine, "t", lambda: text(machine))


@pytest.mark.parametrize("age_s", [1.6, -3600])
def test_a_stamp_that_is_old_or_in_the_future_means_nothing(machine, age_s):
    start_client(machine, ["--name=t", "--guarantee=60"], 0)
    write_ns(machine, "t", SHORT, time.monotonic_ns() - age_s * 1e9)
    assert tenants(machine, "short_of_guarantee") == {"t": False}
    assert "short" not in text(machine)
