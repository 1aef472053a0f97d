"""Tenants that are each PID 1 and uid 0 of their own namespaces, and the host's view of them."""

import json

import pytest
from cli_support import status, table
from containers_support import DAY_S, PROGRAM, arguments, contained, container, host_pid, namespaces
from exporter_support import Exporter
from tenant_support import (
    GIB,
    OUT_OF_MEMORY,
    SUCCESS,
    Puppet,
    assert_near_cap,
    command,
    eventually,
    keep_busy,
    only_tenant,
    run_prefix,
    tenants,
    under,
)

ends_inside = pytest.mark.no_sanitizer(reason="the leak checker cannot run in a container")


def test_containers_with_clocks_of_their_own_take_turns_with_a_host_tenant(machine):
    large = contained(machine, arguments(machine, "large", "--guarantee=60"), ahead_s=DAY_S)
    small = contained(machine, arguments(machine, "small", "--guarantee=25"), ahead_s=9 * DAY_S)
    puppets = [large.open(), small.open(), under(machine, "--guarantee=15").open()]
    percents = [busy.percent for busy in keep_busy(puppets)]
    assert [100 * percent / sum(percents) for percent in percents] == pytest.approx(
        [60, 25, 15], abs=8
    )


def test_two_containers_in_one_share_have_one_quota_and_one_cap(machine):
    given = arguments(machine, "both", "--memory=8G", "--compute=30")
    first, second = (contained(machine, given, ahead_s=s).open() for s in (0, DAY_S))
    assert [first.ask_for(5 * GIB), second.ask_for(5 * GIB)] == [SUCCESS, OUT_OF_MEMORY]
    assert only_tenant(machine)["pids"] == sorted(map(host_pid, (first, second)))
    percents = [busy.percent for busy in keep_busy([first, second])]
    assert_near_cap(sum(percents), 30)
    assert min(percents) > 5
    first.kill()
    assert eventually(lambda: second.ask_for(5 * GIB) == SUCCESS)


def test_the_host_shows_them_by_its_own_pids_and_not_as_unmanaged(machine):
    puppets = {n: contained(machine, arguments(machine, n, "--memory=4G")) for n in ("aa", "bb")}
    assert [puppet.open().do("pid") for puppet in puppets.values()] == [1, 1]
    puppets["bb"].take(GIB)
    pids = {name: host_pid(puppet) for name, puppet in puppets.items()}
    used = {name: puppet.used() for name, puppet in puppets.items()}
    stranger = Puppet(machine).open()

    shown = status(machine)
    assert {t["name"]: (t["pids"], t["memory_used_bytes"]) for t in shown["tenants"]} == {
        name: ([pids[name]], used[name]) for name in puppets
    }
    assert [entry["pid"] for entry in shown["gpus"][0]["unmanaged"]] == [stranger.process.pid]
    assert [int(row["PIDS"]) for row in table(machine, "TENANT")] == list(pids.values())

    words = machine.run(machine.tranche, "top", "--once").stdout.split()
    assert {"aa", "bb", str(stranger.process.pid)} <= set(words)
    assert not set(map(str, pids.values())) & set(words)
    page = Exporter(machine).scrape()
    assert page.by("tenant", "tranche_tenant_memory_used_bytes") == used


def test_a_partitioned_program_keeps_its_hosts_pid(machine):
    """Making a context in a partition reads the state directory, which drops a beacon."""
    puppet = contained(machine, arguments(machine, "half", "--sms=50%")).open()
    assert only_tenant(machine)["pids"] == [host_pid(puppet)]


@pytest.mark.parametrize("variable", ["TRANCHE_MEMORY=70G", "TRANCHE_STATE_DIR=/dev/shm/mine"])
def test_no_variable_raises_the_share(machine, variable):
    given = [*arguments(machine, "half", "--memory=4G"), "-e", variable]
    assert contained(machine, given).open().memory().total == 4 * GIB
    assert only_tenant(machine)["name"] == "half"


def test_first_processes_that_tighten_one_share_are_kept_apart(machine):
    given = [*arguments(machine, "half", "--memory=8G"), "-e", "TRANCHE_MEMORY=3G"]
    puppets = [contained(machine, given) for _ in range(2)]
    assert [puppet.open().ask_for(2 * GIB) for puppet in puppets] == [SUCCESS, SUCCESS]
    nested = [tenant["pids"] for tenant in tenants(machine) if tenant["parent"] == "half"]
    assert sorted(nested) == sorted([host_pid(puppet)] for puppet in puppets)


def test_the_host_changes_and_evicts_one_container_and_not_the_other(machine):
    moved, other = (
        contained(machine, arguments(machine, name, "--memory=4G"), ahead_s=DAY_S).open()
        for name in ("moved", "other")
    )
    moved.take(GIB)
    command(machine, "set", "moved", "--memory=3G")
    assert [moved.memory().total, other.memory().total] == [3 * GIB, 4 * GIB]
    before, held = status(machine)["gpus"][0]["memory_used_bytes"], moved.used()
    command(machine, "pause", "moved", "--evict")
    freed = before - status(machine)["gpus"][0]["memory_used_bytes"]
    assert freed == pytest.approx(held, rel=0.02)
    other.work(1, 100)
    command(machine, "resume", "moved")
    moved.work(1, 100)
    assert status(machine)["gpus"][0]["memory_used_bytes"] == before


@ends_inside
def test_a_container_cannot_evict_what_it_cannot_see(machine):
    """The PID on record is 1, which here is the command itself."""
    given = arguments(machine, "half", "--memory=4G")
    puppet = contained(machine, [*given, "-e", "TRANCHE_NAME=job"]).open()
    result = machine.run(*container(machine, given), PROGRAM, "pause", "job", "--evict")
    assert result.returncode == 125
    assert "process 1 cannot be found" in result.stderr
    puppet.work(1, 100)


@ends_inside
def test_the_program_runs_inside(machine):
    inside = container(machine, arguments(machine, "half", "--memory=4G"))
    result = machine.run(*inside, PROGRAM, "run", "--memory=2G", "--", PROGRAM, "status", "--json")
    limits = {t["parent"]: t["memory_limit_bytes"] for t in json.loads(result.stdout)["tenants"]}
    assert limits == {None: 4 * GIB, "half": 2 * GIB}


@ends_inside
def test_a_run_that_waits_inside_shows_with_the_hosts_pid(machine):
    under(machine, "--memory=70G").open()
    words = (machine.tranche, "run", "--wait", "--memory=70G", "--")
    puppet = Puppet(machine, (*namespaces(machine, ahead_s=DAY_S), *words))
    assert eventually(lambda: status(machine)["gpus"][0]["waiting"], 30)
    (waiter,) = status(machine)["gpus"][0]["waiting"]
    assert waiter["pid"] == host_pid(puppet)
    assert waiter["waited_seconds"] < 60


@pytest.mark.scenario
def test_the_driver_takes_the_hosts_pid_for_a_contained_process(machine):
    inside = namespaces(machine, ahead_s=DAY_S)
    puppet = Puppet(machine, (*inside, *run_prefix(machine, "--name=job", "--memory=4G"))).open()
    puppet.take(GIB)
    assert only_tenant(machine)["pids"] == [host_pid(puppet)]
    listed = [entry for gpu in status(machine)["gpus"] for entry in gpu["unmanaged"] or []]
    assert host_pid(puppet) not in [entry["pid"] for entry in listed]
    for words in (("pause", "job", "--evict"), ("resume", "job")):
        result = machine.run(machine.tranche, *words)
        assert "of 1 process" in result.stdout, result.stderr
    puppet.take(GIB)
