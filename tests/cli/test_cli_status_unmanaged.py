"""`status` lists the processes outside any tenant, and never takes a tenant's for one."""

import json
import os
import pwd
import shutil
import sys
from pathlib import Path

import pytest
from cli_support import (
    GIB,
    cuda_client,
    hold,
    nested,
    record_of,
    start_client,
    start_unmanaged,
    status,
    table,
)
from tenant_support import Puppet, only_tenant, run_prefix

CONTAINER = ("unshare", "--user", "--map-current-user", "--pid", "--kill-child")
STAND_IN = """
import mmap, sys
with open(sys.argv[1], "rb") as driver, mmap.mmap(driver.fileno(), 0, prot=mmap.PROT_READ):
    print("ready", flush=True)
    sys.stdin.read()
"""


def unmanaged(machine, **options):
    """For each GPU, the PIDs, or None."""
    lists = [gpu["unmanaged"] for gpu in status(machine, **options)["gpus"]]
    return [None if found is None else [entry["pid"] for entry in found] for found in lists]


def text(machine, **options):
    shown = machine.run(machine.tranche, "status", **options).stdout
    assert max(map(len, shown.splitlines())) <= 80
    return shown


def listing(machine, compute, graphics=None):
    """Changes to the environment after which NVML lists these PIDs for the simulated card."""
    return {
        "LD_LIBRARY_PATH": machine.build / "tests" / "cli",
        "LISTED_UUID": status(machine)["gpus"][0]["uuid"],
        "LISTED_COMPUTE": " ".join(map(str, compute)),
        "LISTED_GRAPHICS": None if graphics is None else " ".join(map(str, graphics)),
    }


def stand_in(machine, python=sys.executable):
    """A command for `listing`. In a container, only a process that maps the driver is believed."""
    return (python, "-c", STAND_IN, machine.build / "sim" / "libcuda.so.1")


def start_stand_in(machine, python=sys.executable):
    process = machine.start(*stand_in(machine, python))
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process.pid


def need_containers(machine, *flags):
    if not shutil.which("unshare") or machine.run(*CONTAINER, *flags, "true").returncode != 0:
        pytest.skip("this machine lets us make no PID namespace")


def start_contained(machine, *command):
    """Returns the PID that we have for the command, which knows itself as 1."""
    need_containers(machine)
    process = machine.start(*CONTAINER, *command)
    assert process.stdout.readline(), process.stderr.read()
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    if not children.exists():
        pytest.skip("this kernel does not list a process's children")
    return int(children.read_text())


def contained_tenant(machine, name):
    return start_contained(machine, machine.tranche, "run", "--name", name, *cuda_client(0))


def test_an_idle_gpu_has_none(machine):
    assert unmanaged(machine) == [[]]
    assert "nmanaged" not in text(machine)


@pytest.mark.scenario
def test_one_is_described_beside_a_tenant(machine):
    client = start_client(machine, ["--name=t"], 0, GIB)
    stranger = start_unmanaged(machine, 0, 2 * GIB)
    lists = [gpu["unmanaged"] for gpu in status(machine)["gpus"]]
    if machine.real and None in lists:
        pytest.skip("NVML's PIDs cannot be matched on this machine")
    entries = {entry["pid"]: entry for found in lists for entry in found}
    assert client.pid not in entries
    entry = entries[stranger.pid]
    command = Path(f"/proc/{stranger.pid}/comm").read_text().strip()
    user = pwd.getpwuid(os.getuid()).pw_name
    assert (entry["user"], entry["uid"], entry["command"]) == (user, os.getuid(), command)
    assert 2 * GIB < entry["memory_used_bytes"] < 3 * GIB
    (row,) = (row for row in table(machine, "UNMANAGED") if row["UNMANAGED"] == str(stranger.pid))
    assert (row["USER"], row["COMMAND"]) == (user, command)
    assert row["MEMORY"].endswith(" GiB")


def test_each_is_listed_on_its_own_gpu(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"
    start_client(machine, ["--name=outer", *nested(machine, "--name=inner")], 0)
    first, second, third = (start_unmanaged(machine, gpu, GIB).pid for gpu in (2, 0, 2))
    assert unmanaged(machine) == [[second], [], sorted([first, third])]


def test_those_that_may_have_taken_promised_memory_are_named(machine):
    hold(machine, "--memory=70G")
    stranger = start_unmanaged(machine, 0, 20 * GIB)
    assert f"promised.\nIts unmanaged processes are:\n  {stranger.pid} " in text(machine)


@pytest.mark.parametrize(
    ("pids", "cause"),
    [
        ("foreign", "NVML's PIDs are another namespace's"),
        ("empty", "NVML lists no processes"),
        ("unsupported", "NVML lists no processes"),
    ],
)
def test_they_are_unknown_where_nvml_cannot_tell(machine, pids, cause):
    machine.env["TRANCHE_SIM_NVML_PIDS"] = pids
    start_client(machine, ["--name=t"], 0, GIB)
    start_unmanaged(machine, 0, GIB)
    assert unmanaged(machine) == [None]
    assert f"Unmanaged processes on GPU 0 are unknown: {cause}." in text(machine)


def test_they_are_unknown_while_a_record_cannot_be_read(machine):
    client = start_client(machine, ["--name=t"], 0)
    with record_of(machine, "t").open("r+b") as record:
        record.write(b"damaged")
    assert unmanaged(machine) == [None]
    assert client.poll() is None


def test_graphics_processes_are_listed_too_and_none_twice(machine):
    computing, both, drawing = (start_stand_in(machine) for _ in range(3))
    env = listing(machine, [computing, both], [both] * 100 + [drawing])
    entries = status(machine, env=env)["gpus"][0]["unmanaged"]
    assert [entry["pid"] for entry in entries] == sorted([computing, both, drawing])
    assert {entry["memory_used_bytes"] for entry in entries} == {None}


def test_a_command_cannot_drive_the_terminal(machine):
    program = machine.scratch / "a) \x1b[2J\nb"
    program.symlink_to(sys.executable)
    env = listing(machine, [start_stand_in(machine, program)])
    assert status(machine, env=env)["gpus"][0]["unmanaged"][0]["command"] == r"a) \x1b[2J\x0ab"
    assert r"a) \x1b[2J\x0ab" in text(machine, env=env)


def test_a_tenants_process_that_is_ending_is_not_one(machine):
    client = start_client(machine, ["--name=t"], 0)
    client.kill()
    os.waitid(os.P_PID, client.pid, os.WEXITED | os.WNOWAIT)
    stranger = start_stand_in(machine)
    assert unmanaged(machine, env=listing(machine, [client.pid, stranger])) == [[stranger]]


def test_tenants_in_containers_are_known_from_the_host(machine):
    tenants = [contained_tenant(machine, name) for name in "ab"]
    assert [tenant["pids"] for tenant in status(machine)["tenants"]] == [[pid] for pid in tenants]
    stranger = start_stand_in(machine)
    assert unmanaged(machine, env=listing(machine, [*tenants, stranger])) == [[stranger]]


def test_one_with_the_number_of_a_tenants_process_is_told_from_it(machine):
    stranger = start_contained(machine, *stand_in(machine))
    assert unmanaged(machine, env=listing(machine, [stranger])) == [[stranger]]
    tenant = contained_tenant(machine, "t")
    assert unmanaged(machine, env=listing(machine, [tenant, stranger])) == [[stranger]]


def test_they_are_unknown_if_that_process_has_closed_its_descriptors(machine):
    need_containers(machine)
    stranger = start_contained(machine, *stand_in(machine))
    puppet = Puppet(machine, [*CONTAINER, *run_prefix(machine)]).open()
    (tenant,) = only_tenant(machine)["pids"]
    puppet.do("close_descriptors")
    assert only_tenant(machine)["pids"] == [1]
    assert unmanaged(machine, env=listing(machine, [tenant, stranger])) == [None]


def test_in_a_container_the_hosts_numbers_name_nobody(machine):
    """There, PID 1 is `status` itself, which uses no GPU."""
    need_containers(machine, "--mount-proc")
    command = (*CONTAINER, "--mount-proc", machine.tranche, "status", "--json")
    result = machine.run(*command, env=listing(machine, [1]))
    assert json.loads(result.stdout)["gpus"][0]["unmanaged"] is None
