"""What `pause --evict` refuses before it changes anything."""

import os
import signal
import socket
import struct
import subprocess

import pytest
from evict_support import (
    FREE,
    Job,
    Outsider,
    assert_untouched,
    available_gib,
    write_record,
)
from memory_support import (
    AS_DESCRIPTOR,
    IN_FIRST_PID_NAMESPACE,
    ON_DEVICE,
    OUT,
    physical_properties,
    word,
)
from tenant_support import GIB, MIB

OLD_DRIVER = {"TRANCHE_SIM_DRIVER": "12060"}
FIRST_SLOT_PID_OFFSET = 512 + 16 * 256 + 8  # See src/ledger/record.h.
MANAGED, EXPORTED, IMPORTED = "has managed memory", "has exported memory", "has imported"


def assert_tied(machine, job, cause):
    assert_untouched(machine, f"process {job.pid} {cause}", name=job.name)


def assert_free(machine, *jobs):
    """The simulator would refuse too, if the library's count were wrong."""
    for command in [machine.start(machine.tranche, "pause", job.name, "--evict") for job in jobs]:
        assert command.wait() == 0, command.stderr.read()


def pair(machine):
    """Two jobs, and a function that passes a descriptor from the first to the second."""
    ends = socket.socketpair()
    fds = [end.fileno() for end in ends]
    jobs = [Job(machine, name, pass_fds=[fd]).load() for name, fd in zip("ab", fds, strict=True)]
    for end in ends:
        end.close()

    def send(fd):
        jobs[0].result("pass_descriptor", fds[0], fd)
        jobs[0].must("close", fd)
        return jobs[1].result("pass_descriptor", fds[1], -1)

    return *jobs, send


@pytest.mark.scenario
def test_managed_memory_until_the_last_is_freed(small):
    job = Job(small).load()
    addresses = [job.make("cuMemAllocManaged", MIB, 1) for _ in range(2)]
    assert job.result("cuMemAllocManaged", OUT, 0, 1) != 0
    for address in addresses:
        assert_tied(small, job, MANAGED)
        job.must("cuMemFree_v2", address)
    assert_free(small, job)


def test_memory_of_a_managed_pool(small):
    job = Job(small).load()
    pool = job.make("cuMemPoolCreate", struct.pack("4I72x", 2, 0, ON_DEVICE, 0))
    address = job.make("cuMemAllocFromPoolAsync", MIB, pool, job.stream)
    assert_tied(small, job, MANAGED)
    job.free_async(address)
    assert_free(small, job)


@pytest.mark.parametrize("ending", ["undone", "reset"])
def test_memory_shared_by_an_ipc_handle(small, ending):
    maker, user, _ = pair(small)
    address = maker.allocate(4 * MIB)
    maker.must("cuIpcGetMemHandle", bytes(64), address + MIB)
    handle = maker.must("cuIpcGetMemHandle", bytes(64), address)[0]
    opened = [word(user.must("open_ipc", OUT, handle)[0]) for _ in range(2)]
    user.must("cuIpcCloseMemHandle", opened[0])
    assert_tied(small, maker, EXPORTED)
    assert_tied(small, user, IMPORTED)
    if ending == "undone":
        user.must("cuIpcCloseMemHandle", opened[1])
        maker.must("cuMemFree_v2", address)
    else:
        maker.make("cuMemAllocManaged", MIB, 1)
        for job in (user, maker):
            job.must("cuDevicePrimaryCtxReset_v2", 0)
            job.open()
    assert_free(small, maker, user)


def test_virtual_memory_shared_by_a_descriptor(small):
    maker, user, send = pair(small)
    made = maker.make("cuMemCreate", 2 * MIB, physical_properties(shared=AS_DESCRIPTOR), 0)
    fd = send(maker.make("cuMemExportToShareableHandle", made, AS_DESCRIPTOR, 0))
    imported = user.make("cuMemImportFromShareableHandle", fd, AS_DESCRIPTOR)
    address = user.map(imported, 2 * MIB)
    user.must("close", fd)
    user.must("cuMemRelease", imported)
    assert_tied(small, maker, EXPORTED)
    assert_tied(small, user, IMPORTED)
    user.must("cuMemUnmap", address, 2 * MIB)
    maker.must("cuMemRelease", made)
    assert_free(small, maker, user)


def test_a_shared_pool(small):
    maker, user, send = pair(small)
    made = maker.make("cuMemPoolCreate", struct.pack("4I72x", 1, AS_DESCRIPTOR, ON_DEVICE, 0))
    fd = send(maker.make("cuMemPoolExportToShareableHandle", made, AS_DESCRIPTOR, 0))
    imported = user.make("cuMemPoolImportFromShareableHandle", fd, AS_DESCRIPTOR, 0)
    assert_tied(small, maker, EXPORTED)
    assert_tied(small, user, IMPORTED)
    maker.must("cuMemPoolDestroy", made)
    user.must("cuMemPoolDestroy", imported)
    assert_free(small, maker, user)


def test_a_nested_tenant_s_memory_ties_its_parent(small):
    job = Job(small, "inner", within=[("--name", "main")]).load()
    job.make("cuMemAllocManaged", MIB, 1)
    assert_untouched(small, f"process {job.pid} {MANAGED}")


def test_an_old_driver(small):
    Job(small, env=OLD_DRIVER).load()
    assert_untouched(small, "CUDA 12.6", "driver 570", env=OLD_DRIVER)


def test_a_device_that_nvml_does_not_list(small):
    Job(small, limits=("--gpu", "1"), env={"TRANCHE_SIM_GPUS": "2"}).load()
    assert_untouched(small, "GPU-", "MIG instance")


def test_more_than_the_host_has_available(machine):
    cards = available_gib() // 64 + 1
    if cards > 16:
        pytest.skip("the host has more memory than 16 simulated cards")
    machine.env["TRANCHE_SIM_GPUS"] = str(cards)
    job = Job(machine, limits=())
    for card in range(cards):
        job.load(78 * GIB, card)
    assert_untouched(machine, "of host memory", "is available")


def test_a_stopped_process(small):
    job = Job(small).load()
    job.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, job.pid, os.WSTOPPED)
    assert_untouched(small, f"process {job.pid} is stopped", f"kill -CONT {job.pid}")


@pytest.mark.skipif(
    not IN_FIRST_PID_NAMESPACE, reason="in a container the kernel gives the right PID"
)
def test_a_recorded_pid_that_names_another_cuda_process(small):
    """As the PID of a process in a container can."""
    Job(small).load()
    stranger = Job(small, "stranger").load()
    write_record(small, "main", FIRST_SLOT_PID_OFFSET, stranger.pid)
    assert_untouched(small, f"process {stranger.pid} cannot be found", "another PID namespace")
    assert Outsider(small).states(stranger) == [FREE]


@pytest.mark.no_sanitizer(reason="the leak checker cannot stop a process from inside a container")
def test_a_tenant_in_a_container_is_evicted_from_inside_it_or_from_the_host(small):
    container = ("unshare", "--user", "--map-current-user", "--pid", "--kill-child", "--mount-proc")
    if subprocess.run([*container, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user cannot make a PID namespace")
    job = Job(small, before=container).load()
    with open(f"/proc/{job.pid}/task/{job.pid}/children") as children:
        inside = ("nsenter", "--preserve-credentials", "-U", "-p", "-m", "-t", int(children.read()))
    for place in (inside, ()):
        for words in (("pause", "main", "--evict"), ("resume", "main")):
            result = small.run(*place, small.tranche, *words)
            assert "of 1 process" in result.stdout, result.stderr
        job.assert_whole()
