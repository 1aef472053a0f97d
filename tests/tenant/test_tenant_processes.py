"""One quota for all of a tenant's processes, whichever of them ends or stops."""

import json
import os
import random
import signal
import time

import pytest
from tenant_support import (
    GIB,
    MIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_near_cap,
    eventually,
    only_tenant,
    run_prefix,
    tenants,
    under,
)

QUOTA = 4 * GIB
TEAM = ("--name", "team", "--memory", QUOTA)


@pytest.mark.scenario
def test_two_processes_share_one_quota(machine):
    first, second = under(machine, *TEAM).open(), under(machine, *TEAM).open()
    room = second.memory().free
    address = first.take(2 * GIB)
    assert second.memory().free == room - 2 * GIB
    assert second.ask_for(2 * GIB) == OUT_OF_MEMORY
    assert sorted(only_tenant(machine)["pids"]) == sorted([first.process.pid, second.process.pid])
    first.do("free", address)
    second.take(2 * GIB)


@pytest.mark.scenario
def test_of_racing_requests_exactly_one_wins(machine):
    racers = [under(machine, "--name", "team", "--memory", "7G") for _ in range(8)]
    for racer in racers:
        racer.send("open", 0)
    for racer in racers:
        racer.receive()
    size = racers[0].memory().free * 60 // 100
    for _ in range(20):
        moment_ns = time.monotonic_ns() + 10_000_000
        for racer in racers:
            racer.send("await_moment", moment_ns)
            racer.send("allocate", "plain", size)
        answers = [(racer.receive(), racer.receive())[1] for racer in racers]
        assert sorted(result for result, _ in answers) == [SUCCESS] + [OUT_OF_MEMORY] * 7
        for racer, (result, address) in zip(racers, answers, strict=True):
            if result == SUCCESS:
                racer.do("free", address)


def end(puppet, ending):
    """Returns when the program is gone. Only the endings that say so reap it."""
    if ending == "exec":
        puppet.do("exec")
        return
    if ending.startswith("exit"):
        puppet.send("exit", 0)
    else:
        puppet.process.kill()
    os.waitid(os.P_PID, puppet.process.pid, os.WEXITED | os.WNOWAIT)
    if ending.endswith("reap"):
        puppet.process.wait()


@pytest.mark.scenario
@pytest.mark.parametrize("ending", ["exit", "exit-and-reap", "exec", "kill", "kill-and-reap"])
def test_a_process_that_ends_is_refunded_within_a_second(machine, ending):
    survivor = under(machine, *TEAM).open()
    start = survivor.used()
    victim = under(machine, *TEAM).open()
    victim.take(256 * MIB, "async")
    victim.fill()
    assert survivor.ask_for(MIB) == OUT_OF_MEMORY
    end(victim, ending)
    assert eventually(lambda: survivor.used() == start, within_s=1)
    size = survivor.fill()
    tenant = only_tenant(machine)
    assert (tenant["pids"], tenant["memory_used_bytes"]) == ([survivor.process.pid], start + size)


@pytest.mark.scenario
def test_a_killed_process_that_leaves_a_child_is_refunded_with_its_memory(machine):
    survivor = under(machine, *TEAM).open()
    start = survivor.used()
    victim = under(machine, *TEAM).open()
    victim.fill()
    victim.do("fork_idler")
    assert survivor.ask_for(GIB) == OUT_OF_MEMORY
    onlooker = Puppet(machine).open()
    free_before = onlooker.memory().free
    victim.kill()
    if not eventually(lambda: onlooker.memory().free > free_before + GIB, within_s=1):
        # A real driver keeps a dead process's memory while a forked child holds its descriptors.
        assert survivor.ask_for(GIB) == OUT_OF_MEMORY
        victim.process.stdin.close()
        assert eventually(lambda: onlooker.memory().free > free_before + GIB)
    assert eventually(lambda: survivor.ask_for(GIB) == SUCCESS, within_s=1)
    tenant = only_tenant(machine)
    assert (tenant["pids"], tenant["memory_used_bytes"]) == ([survivor.process.pid], start + GIB)


@pytest.mark.scenario
def test_a_process_that_execs_is_refunded_and_stays_in_its_tenant(machine):
    puppet = under(machine, *TEAM).open()
    start = puppet.used()
    puppet.fill()
    puppet.do("exec")
    assert puppet.open().memory() == (QUOTA - start, QUOTA, QUOTA)


@pytest.mark.scenario
def test_a_stopped_process_stays_charged(machine):
    running, stopped = under(machine, *TEAM).open(), under(machine, *TEAM).open()
    stopped.fill(leaving=GIB)
    stopped.process.send_signal(signal.SIGSTOP)
    running.take(GIB)
    assert running.ask_for(MIB) == OUT_OF_MEMORY


@pytest.mark.scenario
def test_a_nested_run_counts_against_both_tenants(machine):
    outer = under(machine, *TEAM).open()
    outer_start = outer.used()
    inner = Puppet(machine, run_prefix(machine, *TEAM) + run_prefix(machine, "--memory", "2G"))
    assert inner.open().memory().total == 2 * GIB
    inner_start = inner.used()
    assert outer.used() == outer_start + inner_start
    assert inner.ask_for(2 * GIB - inner_start + 1) == OUT_OF_MEMORY
    inner.take(256 * MIB)
    outer_bytes = outer_start + outer.fill(leaving=256 * MIB)
    inner_bytes = inner_start + 256 * MIB
    assert inner.memory().free == QUOTA - outer_bytes - inner_bytes < 512 * MIB
    assert inner.ask_for(512 * MIB) == OUT_OF_MEMORY
    used = {tenant["parent"]: tenant["memory_used_bytes"] for tenant in tenants(machine)}
    assert used == {None: outer_bytes + inner_bytes, "team": inner_bytes}
    inner.finish()
    assert outer.used() == outer_bytes


@pytest.mark.parametrize(
    ("visible", "cards"),
    [("1,0", [1, 0]), ("1", [1]), ("{1},{0}", [1, 0]), ("{0},{1}", [0, 1]), ("{1:.12}", [1])],
)
def test_a_gpu_is_the_same_whatever_ordinal_a_process_gives_it(machine, visible, cards):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    gpus = json.loads(machine.run(machine.tranche, "status", "--json").stdout)["gpus"]
    holder = under(machine, *TEAM).open(1)
    context = holder.used()
    holder.take(2 * GIB)
    env = {"CUDA_VISIBLE_DEVICES": visible.format(*(gpu["uuid"] for gpu in gpus))}
    puppet = under(machine, *TEAM, env=env)
    used = {0: context, 1: 2 * context + 2 * GIB}
    for ordinal, card in enumerate(cards):
        assert puppet.open(ordinal).used() == used[card]
        assert puppet.ask_for(2 * GIB) == (OUT_OF_MEMORY if card == 1 else SUCCESS)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "stop"])
def test_others_go_on_with_limits_through_a_storm(machine, blow):
    # The stopped keep their contexts.
    flags = ("--name", "team", "--memory", "12G", "--compute", "30%")
    survivor = under(machine, *flags).open()
    before = survivor.memory()
    iterations = survivor.iterations(20)
    chance = random.Random(int(blow))
    struck = []
    for _ in range(6):
        victims = [under(machine, *flags).open() for _ in range(3)]
        for victim in victims:
            victim.do("churn", iterations)
        for victim in victims:
            time.sleep(chance.uniform(0, 0.02))
            assert victim.process.poll() is None, victim.said()
            victim.process.send_signal(blow)
        struck += victims

        began = time.monotonic()
        survivor.do("free", survivor.take(512 * MIB))
        assert survivor.ask_for(before.free + MIB) == OUT_OF_MEMORY
        survivor.work(10, 100)
        assert time.monotonic() - began < 1

    assert_near_cap(survivor.busy_percent(), 30)
    for victim in struck:
        victim.kill()
    assert survivor.memory() == before
