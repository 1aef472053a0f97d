"""What the tests of the program share."""

import ctypes
import itertools
import json
import os
import re
import select
import shutil
import struct
import sys

import pytest

MIB = 1 << 20
GIB = 1 << 30
USABLE = 81079 * MIB  # of the simulator's default card

ECHO = ("--", "echo", "ran")

# Says that it has started, then lives until its input closes.
HOLD = ("sh", "-c", "echo ready; read -r _")

CUDA_CLIENT = """
import ctypes, os, sys
cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == 0
results = []
if len(sys.argv) > 1:
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), int(sys.argv[1])) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    for size in sys.argv[2:]:
        results.append(cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(int(size))))
print(os.getpid(), *results, flush=True)
sys.stdin.read()
"""


def cuda_client(*device_and_sizes):
    """Starts CUDA, allocates, prints its pid and each result, and lives until its input closes."""
    return (sys.executable, "-c", CUDA_CLIENT, *device_and_sizes)


def run(machine, *words, **options):
    return machine.run(machine.tranche, "run", *words, **options)


def nested(machine, *words):
    return ("--", machine.tranche, "run", *words)


def hold(machine, *flags, **options):
    process = machine.start(machine.tranche, "run", *flags, "--", *HOLD, **options)
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def child(machine, parent, name, *flags):
    return hold(machine, f"--name={parent}", *nested(machine, f"--name={name}", *flags))


def start_client(machine, flags, *device_and_sizes):
    process = machine.start(machine.tranche, "run", *flags, "--", *cuda_client(*device_and_sizes))
    assert process.stdout.readline(), process.stderr.read()
    return process


def start_unmanaged(machine, device, size):
    process = machine.start(*cuda_client(device, size))
    assert process.stdout.readline().split()[1:] == ["0"], process.stderr.read()
    return process


def release(process):
    process.stdin.close()
    process.wait(timeout=60)


def status(machine, **options):
    result = machine.run(machine.tranche, "status", "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def table(machine, first_title):
    """The rows of the text's tables that start with this title, with their parts joined."""
    result = machine.run(machine.tranche, "status")
    assert result.returncode == 0, result.stderr
    rows = {}
    for part in result.stdout.split("\n\n"):
        titles, *lines = (re.split("  +", line) for line in part.splitlines())
        for cells in lines if titles[0] == first_title else []:
            row = dict(zip(titles, cells, strict=True))
            rows.setdefault((row[first_title], row["GPU"]), {}).update(row)
    return list(rows.values())


def tenants_inside(machine, *words, **options):
    """The tenants, as the command of `run WORDS` sees them."""
    result = run(machine, *words, "--", machine.tranche, "status", "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["tenants"]


def environment_inside(machine, *words, **options):
    result = run(machine, *words, "--", "printenv", "-0", **options)
    assert result.returncode == 0, result.stderr
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0") if entry)


def admits(machine, *flags, **options):
    result = run(machine, *flags, *ECHO, **options)
    assert (result.returncode, result.stdout) in ((0, "ran\n"), (125, "")), result.stderr
    return result.returncode == 0


def gpu(machine, index=0):
    return status(machine)["gpus"][index]


def race(machine, *each_flags, accounts=({},), advice="--oversubscribe"):
    """Starts the runs together, under each account in turn, and returns those admitted."""
    gate = ("sh", "-c", 'read -r _; exec "$@"', "sh", machine.tranche, "run")
    racers = [
        machine.start(*gate, *flags, "--", *HOLD, **account)
        for flags, account in zip(each_flags, itertools.cycle(accounts))
    ]
    for racer in racers:
        racer.stdin.write("\n")
        racer.stdin.flush()
    winners = [racer for racer in racers if racer.stdout.readline()]
    for loser in set(racers) - set(winners):
        assert loser.wait() == 125
        assert advice in loser.stderr.read()
    return winners


def picked(machine, *flags, **options):
    uuid = environment_inside(machine, "--gpu=auto", *flags, **options)["CUDA_VISIBLE_DEVICES"]
    return [gpu["uuid"] for gpu in status(machine)["gpus"]].index(uuid)


def queue(machine, *flags, command=HOLD, **options):
    """Starts a run and returns when it has said that it waits."""
    waiter = machine.start(machine.tranche, "run", "--wait", *flags, "--", *command, **options)
    waiter.said = waiter.stderr.readline()
    assert waiter.said.startswith("tranche: waiting for "), waiter.said
    return waiter


def starts(waiter, within_seconds=30):
    readable, _, _ = select.select([waiter.stdout], [], [], within_seconds)
    return bool(readable) and waiter.stdout.readline() == "ready\n"


def stays(waiter):
    return not starts(waiter, 0.5) and waiter.poll() is None


def change(machine, *words, **options):
    return machine.run(machine.tranche, "set", *words, **options)


def changed(machine, *words, **options):
    """The line of a `set` that must succeed with no warning."""
    result = change(machine, *words, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def limits(tenant):
    """Memory, compute, guarantee and priority."""
    keys = ("memory_limit_bytes", "compute_limit_percent", "guarantee_percent", "priority")
    return tuple(tenant[key] for key in keys)


def limits_by_name(machine):
    return {tenant["name"]: limits(tenant) for tenant in status(machine)["tenants"]}


def assert_refused(result, *parts, code=125):
    """One line that says all the parts, and no output from a command."""
    assert (result.returncode, result.stdout) == (code, ""), result.stderr
    assert result.stderr.startswith("tranche: ")
    assert result.stderr.count("\n") == 1, result.stderr
    for part in parts:
        assert str(part) in result.stderr


def records(machine):
    return sorted(machine.state.iterdir()) if machine.state.exists() else []


def record_of(machine, name):
    return machine.state / f"{os.geteuid()}.{name}.tenant"


def overwrite(record, old, new):
    with record.open("r+b") as file:
        file.seek(file.read().index(old))
        file.write(new)


def write_at(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def write_use(machine, name, allocations=0, contexts=0, pools=0, graphs=0, in_use=0):
    """Sets what the tenant's first CUDA process holds of its GPU; see src/ledger/record.h."""
    second_slot = 512 + 16 * 256 + 128
    figures = struct.pack("9Q", allocations, contexts, pools, graphs, 0, 0, 0, 0, in_use)
    write_at(record_of(machine, name), second_slot + 32, figures)


def install(machine, root):
    """Copies bin/ and lib/ under root, and returns the program."""
    for source, folder in ((machine.tranche, "bin"), (machine.library, "lib")):
        (root / folder).mkdir(parents=True)
        shutil.copy(source, root / folder)
    return root / "bin" / "tranche"


def install_with_older_library(machine):
    """A copy whose library lacks the name by which the program knows that it can split a card."""
    program = install(machine, machine.scratch / "mixed")
    library = program.parent.parent / "lib" / machine.library.name
    name = b"cuDevSmResourceSplitByCount"
    library.write_bytes(library.read_bytes().replace(name, name.upper()))
    return program


def executable(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(0o755)
    return path


def without_driver():
    """Changes to the environment that hide the simulator."""
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return {"LD_LIBRARY_PATH": None}
    pytest.skip("this machine has an NVIDIA driver")


def sm_groups(machine):
    return {tenant["name"]: tenant["sm_groups"] for tenant in status(machine)["tenants"]}


def ignore_sms(machine, name):
    """Marks the tenant's first CUDA process as the last release does; see src/ledger/record.h."""
    first_slot = 512 + 16 * 256
    record = record_of(machine, name)
    write_at(record, first_slot + 120, record.read_bytes()[first_slot : first_slot + 4])


def make_concurrent(machine, name, sms=0):
    """Gives a tenant with no groups the record that `--concurrent` would, with no MPS daemon."""
    write_at(record_of(machine, name), 256, struct.pack("3I", sms, 0, 1))
