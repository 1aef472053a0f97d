"""Processes that die, stop, fork or start in a crowd."""

import random
import signal
import time

import pytest
from cli_support import hold
from field_support import MOST_SAVED_S, assert_held_back, start_client
from gpu_support import go_on, next_message
from tenant_support import (
    GIB,
    MIB,
    OUT_OF_MEMORY,
    SECOND_NS,
    SUCCESS,
    eventually,
    only_tenant,
    tenants,
    under,
)

QUOTA = "--memory=4G"
TEAM = ("--name=team", QUOTA)


@pytest.mark.scenario
@pytest.mark.parametrize("kept", [False, True], ids=["last-of-its-tenant", "in-a-lasting-tenant"])
def test_a_newcomer_gets_what_a_killed_process_held(machine, kept):
    if kept:
        hold(machine, *TEAM)
    victim = under(machine, *TEAM).open()
    context = victim.used()
    victim.take(3 * GIB)
    victim.kill()
    newcomer = under(machine, *TEAM).open()
    assert eventually(lambda: newcomer.ask_for(3 * GIB) == SUCCESS, within_s=1)
    tenant = only_tenant(machine)
    assert tenant["pids"] == [newcomer.process.pid]
    assert tenant["memory_used_bytes"] == context + 3 * GIB


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "stop"])
def test_sixteen_go_on_whenever_a_sibling_is_struck(machine, blow):
    """Half of the victims are struck while they start, and half while they allocate and launch."""
    cap, run_ms = 60, 1500
    flags = ("--name=team", "--memory=32G", f"--compute={cap}%")
    others = [under(machine, *flags).open() for _ in range(16)]
    iterations = others[0].iterations(250)
    before = others[0].memory()
    began = time.monotonic()
    under(machine, *flags).open().finish()
    start_s = time.monotonic() - began

    for puppet in others:
        puppet.send("time_steps", 4, iterations, run_ms)
    chance, victims = random.Random(int(blow)), []
    until_s = time.monotonic() + run_ms / 1000 - 0.3
    while len(victims) < 20 and (len(victims) < 2 or time.monotonic() < until_s):
        victim = under(machine, *flags)
        victim.send("open", 0)
        if len(victims) % 2:
            victim.receive()
            victim.do("churn", iterations // 10)
        time.sleep(chance.uniform(0, start_s))
        assert victim.process.poll() is None, victim.said()
        victim.process.send_signal(blow)
        victims.append(victim)

    steps, walls_ns, longest_ns = zip(*(puppet.receive() for puppet in others), strict=True)
    assert max(longest_ns) < SECOND_NS
    # A step is a millisecond of work.
    assert sum(steps) / 1000 < 1.2 * cap / 100 * max(walls_ns) / SECOND_NS + MOST_SAVED_S
    newcomer = under(machine, *flags).open()
    newcomer.work(1, 1000)
    newcomer.finish()
    for puppet in others:
        assert puppet.ask_for(before.free + MIB) == OUT_OF_MEMORY
        assert puppet.do("free", puppet.take(GIB)) == SUCCESS
    for victim in victims:
        victim.kill()
    assert others[0].memory() == before


def test_a_crowd_that_starts_together_is_all_listed_and_limited(machine):
    """256 processes on four cards, where each tenant's four race to make it."""
    machine.env["TRANCHE_SIM_GPUS"] = "4"
    crowd = {(f"team{team}", team % 4): [] for team in range(8 if machine.sanitizer else 64)}
    for (name, card), members in crowd.items():
        members += [under(machine, f"--name={name}", f"--gpu={card}", QUOTA) for _ in range(4)]
    everyone = [puppet for members in crowd.values() for puppet in members]
    for puppet in everyone:
        puppet.send("open", 0)
    for puppet in everyone:
        puppet.receive()
    for members in crowd.values():
        assert [puppet.ask_for(GIB) for puppet in members] == [SUCCESS] + [OUT_OF_MEMORY] * 3
    listed = {(row["name"], row["gpu_index"]): sorted(row["pids"]) for row in tenants(machine)}
    assert listed == {key: sorted(p.process.pid for p in team) for key, team in crowd.items()}


@pytest.mark.scenario
@pytest.mark.no_sanitizer(reason="the interpreter is not built with the sanitizer")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pythons_workers_are_listed_and_share_both_limits(machine, method):
    """With no `run` and no name, only their descent holds them together."""
    env = {"LD_PRELOAD": machine.library, "TRANCHE_MEMORY": "4G", "TRANCHE_COMPUTE": "20%"}
    parent = start_client(machine, [], "workers", method, 2 * GIB, env=env)
    first, second = next_message(parent)
    assert sorted([first["allocated"], second["allocated"]]) == [SUCCESS, OUT_OF_MEMORY]
    assert sorted(only_tenant(machine)["pids"]) == sorted([first["pid"], second["pid"]])
    assert_held_back(20, first, second)
    go_on(parent)
    assert parent.wait(30) == 0, parent.stderr.read()
