"""What a running program meets after `set`."""

import pytest
from tenant_support import (
    BLOCK,
    GIB,
    MIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_near_cap,
    command,
    keep_busy,
    only_tenant,
    preloaded,
    run_prefix,
    under,
)
from view_support import Monitor


@pytest.mark.scenario
@pytest.mark.parametrize("at_first", [["--memory=4G"], []])
def test_a_quota_below_the_use_frees_nothing_and_refuses_more(machine, at_first):
    puppet = under(machine, "--name=t", *at_first).open()
    monitor = Monitor(machine, "--name=t")
    block = puppet.take(2 * GIB)
    puppet.work(2, 100)
    before = only_tenant(machine)

    said = command(machine, "set", "t", "--memory=2G")
    assert "more than its quota of 2 GiB; nothing is freed" in said
    assert only_tenant(machine)["memory_used_bytes"] == before["memory_used_bytes"] > 2 * GIB
    assert puppet.memory() == (0, 2 * GIB, 2 * GIB)
    assert monitor.figures() == (2 * GIB, 2 * GIB, 0, 0)
    for kind in ("plain", "pitched", "managed", "async", "default-pool", "own-pool"):
        assert puppet.ask_for(BLOCK, kind) == OUT_OF_MEMORY, kind

    puppet.work(20, 1000)
    assert puppet.do("free", block) == SUCCESS
    puppet.take(64 * MIB, "async")
    puppet.take(512 * MIB)
    assert puppet.ask_for(2 * GIB) == OUT_OF_MEMORY
    puppet.finish()


@pytest.mark.scenario
def test_a_pool_hands_out_what_it_holds_and_does_not_grow(machine):
    puppet = under(machine, "--name=t", "--memory=4G").open()
    puppet.do("hoard")
    puppet.take(GIB)
    puppet.do("free_async", puppet.take(256 * MIB, "async"))
    puppet.do("synchronize")
    command(machine, "set", "t", "--memory=1G")
    used = only_tenant(machine)["memory_used_bytes"]
    assert puppet.ask_for(128 * MIB, "async") == SUCCESS
    assert puppet.ask_for(256 * MIB, "async") == OUT_OF_MEMORY
    assert only_tenant(machine)["memory_used_bytes"] <= used


@pytest.mark.scenario
def test_a_quota_can_be_raised_and_removed(machine):
    puppet = under(machine, "--name=t", "--memory=1G").open()
    assert puppet.ask_for(GIB) == OUT_OF_MEMORY
    assert command(machine, "set", "t", "--memory=2G") == ""
    puppet.take(GIB)
    assert puppet.ask_for(GIB) == OUT_OF_MEMORY
    command(machine, "set", "t", "--memory=none")
    puppet.take(GIB)
    assert puppet.memory().total == Puppet(machine).open().memory().total


@pytest.mark.scenario
def test_a_cap_can_be_given_and_changed(machine):
    puppet = under(machine, "--name=t").open()
    puppet.work(20, 1000)
    for cap in (10, 40):
        command(machine, "set", "t", f"--compute={cap}")
        assert_near_cap(puppet.busy_percent(), cap)


@pytest.mark.scenario
@pytest.mark.parametrize("flag", ["--guarantee=90", "--priority=high"])
def test_a_guarantee_or_a_priority_can_be_given(machine, flag):
    puppets = [under(machine, f"--name={name}").open() for name in "ab"]
    assert keep_busy(puppets)[0].percent < 65
    command(machine, "set", "a", flag)
    assert keep_busy(puppets)[0].percent > 70


def test_a_child_that_inherited_its_quota_gets_the_larger_one(machine):
    prefix = run_prefix(machine, "--name=lab", "--memory=1G") + run_prefix(machine)
    puppet = Puppet(machine, prefix).open()
    command(machine, "set", "lab", "--memory=3G")
    assert puppet.ask_for(2 * GIB) == SUCCESS


def test_a_process_that_starts_later_gets_the_new_limits_in_silence(machine):
    under(machine, "--name=t", "--memory=4G", "--compute=50").open()
    command(machine, "set", "t", "--memory=3G")
    set_first = ["sh", "-c", '"$0" set t --memory=2G >/dev/null && exec "$@"', machine.tranche]
    late = Puppet(machine, run_prefix(machine, "--name=t") + set_first).open()
    assert late.memory().total == 2 * GIB
    assert late.said() == []


def test_a_tenant_of_the_library_alone_can_be_changed(machine):
    puppet = preloaded(machine, TRANCHE_MEMORY="4G").open()
    command(machine, "set", only_tenant(machine)["name"], "--memory=2G")
    assert puppet.memory().total == 2 * GIB
