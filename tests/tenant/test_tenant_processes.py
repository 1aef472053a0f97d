"""One quota for all of a tenant's processes, whichever of them ends or stops."""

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

TEAM = ("--name", "team", "--memory", "2G")


@pytest.mark.scenario
def test_two_processes_share_one_quota(machine):
    first, second = under(machine, *TEAM).open(), under(machine, *TEAM).open()
    address = first.take(1280 * MIB)
    assert second.memory().free == 768 * MIB
    assert second.ask_for(1280 * MIB) == OUT_OF_MEMORY
    assert sorted(only_tenant(machine)["pids"]) == sorted([first.process.pid, second.process.pid])
    first.do("free", address)
    second.take(1280 * MIB)


@pytest.mark.scenario
def test_of_racing_requests_exactly_one_wins(machine):
    racers = [under(machine, *TEAM) for _ in range(8)]
    for racer in racers:
        racer.send("open", 0)
    for racer in racers:
        racer.receive()
    for _ in range(20):
        moment_ns = time.monotonic_ns() + 10_000_000
        for racer in racers:
            racer.send("await_moment", moment_ns)
            racer.send("allocate", "plain", 1200 * MIB)
        answers = [(racer.receive(), racer.receive())[1] for racer in racers]
        assert sorted(result for result, _ in answers) == [SUCCESS] + [OUT_OF_MEMORY] * 7
        for racer, (result, address) in zip(racers, answers, strict=True):
            if result == SUCCESS:
                racer.do("free", address)


@pytest.mark.scenario
@pytest.mark.parametrize("leaves_a_child", [False, True])
def test_a_killed_process_is_refunded_within_a_second(machine, leaves_a_child):
    survivor, victim = under(machine, *TEAM).open(), under(machine, *TEAM).open()
    victim.take(2 * GIB)
    if leaves_a_child:
        victim.do("fork_idler")
    assert survivor.ask_for(GIB) == OUT_OF_MEMORY
    onlooker = Puppet(machine).open()
    free_before = onlooker.memory().free
    victim.kill()
    if not eventually(lambda: onlooker.memory().free > free_before + GIB, within_s=1):
        # A real driver keeps a dead process's memory while a forked child holds its descriptors.
        assert leaves_a_child
        assert survivor.ask_for(GIB) == OUT_OF_MEMORY
        victim.process.stdin.close()
        assert eventually(lambda: onlooker.memory().free > free_before + GIB)
    assert eventually(lambda: survivor.ask_for(GIB) == SUCCESS, within_s=1)
    tenant = only_tenant(machine)
    assert (tenant["pids"], tenant["memory_used_bytes"]) == ([survivor.process.pid], GIB)


@pytest.mark.scenario
def test_a_process_that_execs_is_refunded_and_stays_in_its_tenant(machine):
    puppet = under(machine, *TEAM).open()
    puppet.take(2 * GIB)
    puppet.do("exec")
    assert puppet.open().memory() == (2 * GIB,) * 3


@pytest.mark.scenario
def test_a_stopped_process_stays_charged(machine):
    running, stopped = under(machine, *TEAM).open(), under(machine, *TEAM).open()
    stopped.take(GIB)
    stopped.process.send_signal(signal.SIGSTOP)
    running.take(GIB)
    assert running.ask_for(MIB) == OUT_OF_MEMORY


@pytest.mark.scenario
def test_a_nested_run_counts_against_both_tenants(machine):
    outer = under(machine, *TEAM).open()
    inner = Puppet(machine, run_prefix(machine, *TEAM) + run_prefix(machine, "--memory", "1G"))
    assert inner.open().memory().total == GIB
    assert inner.ask_for(1280 * MIB) == OUT_OF_MEMORY
    inner.take(256 * MIB)
    outer.take(1536 * MIB)
    assert inner.memory().free == 256 * MIB
    assert inner.ask_for(512 * MIB) == OUT_OF_MEMORY
    used = {tenant["parent"]: tenant["memory_used_bytes"] for tenant in tenants(machine)}
    assert used == {None: 1792 * MIB, "team": 256 * MIB}
    inner.finish()
    assert outer.memory().free == 512 * MIB


def test_a_gpu_is_the_same_whatever_ordinal_a_process_gives_it(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    under(machine, *TEAM).open(1).take(2 * GIB)
    swapped = under(machine, *TEAM, env={"CUDA_VISIBLE_DEVICES": "1,0"})
    assert (swapped.open(0).memory().free, swapped.open(1).memory().free) == (0, 2 * GIB)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "stop"])
def test_others_go_on_with_limits_through_a_storm(machine, blow):
    flags = (*TEAM, "--compute", "30%")
    survivor = under(machine, *flags).open()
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
        assert survivor.ask_for(2 * GIB + MIB) == OUT_OF_MEMORY
        survivor.work(10, 100)
        assert time.monotonic() - began < 1

    assert_near_cap(survivor.busy_percent(), 30)
    for victim in struck:
        victim.kill()
    assert survivor.memory().free == 2 * GIB
