"""Virtual memory management, and memory that passes between processes."""

import ctypes
import os
import socket
import subprocess

import pytest
from cuda.bindings import driver as cu
from sim_memory import HOST_NUMA, Meter, figures_mib, location, physical_properties
from sim_support import GIB, MIB, Gpu, command_for, error, in_child, ok

DESCRIPTOR = cu.CUmemAllocationHandleType(1)
SIZE = 64 * MIB


def create(size=SIZE):
    return ok(cu.cuMemCreate(size, physical_properties(), 0))


@pytest.mark.scenario
@in_child()
def test_physical_memory_lives_until_its_last_handle_and_mapping_go():
    gpu = Meter()
    base = int(ok(cu.cuMemAddressReserve(GIB, 0, 0, 0)))
    handle = create()
    ok(cu.cuMemMap(base, SIZE, 0, handle, 0))
    assert gpu.after(cu.cuMemMap(base + SIZE, SIZE, 0, handle, 0)) == 64
    assert error(cu.cuMemMap(base + 2 * SIZE, SIZE // 2, 0, handle, 0)) == "NOT_SUPPORTED"
    access = cu.CUmemAccessDesc()
    access.location, access.flags = location(), cu.CUmemAccess_flags(3)
    ok(cu.cuMemSetAccess(base, 2 * SIZE, [access], 1))
    ok(cu.cuMemsetD8(base, 7, 4))
    assert gpu.read(base + SIZE) == b"\7" * 4

    assert int(ok(cu.cuMemRetainAllocationHandle(base + 5))) == int(handle)
    releases = [error(cu.cuMemRelease(handle)) for _ in range(3)]
    assert releases == ["SUCCESS", "SUCCESS", "INVALID_VALUE"]
    assert error(cu.cuMemFree(base)) == error(cu.cuMemUnmap(base, SIZE // 2)) == "INVALID_VALUE"
    assert gpu.after(cu.cuMemUnmap(base + 8 * SIZE, SIZE)) == 0
    assert gpu.after(cu.cuMemUnmap(base, 4 * SIZE)) == -64
    ok(cu.cuMemAddressFree(base, GIB))


@pytest.mark.scenario
@in_child()
def test_physical_memory_on_the_host_is_in_no_figure():
    assert Meter().after(cu.cuMemCreate(SIZE, physical_properties(HOST_NUMA), 0)) == 0


@pytest.mark.scenario
@in_child()
def test_an_open_descriptor_keeps_memory_that_is_in_no_figure():
    gpu = Meter()
    free, handle = gpu.free_bytes(), create()
    descriptor = int(ok(cu.cuMemExportToShareableHandle(handle, DESCRIPTOR, 0)))
    imported = ok(cu.cuMemImportFromShareableHandle(descriptor, DESCRIPTOR))
    assert int(imported) != int(handle)
    assert [gpu.after(cu.cuMemRelease(each)) for each in (imported, handle)] == [64, -64]
    assert free - gpu.free_bytes() == SIZE
    os.close(descriptor)
    assert gpu.free_bytes() == free


def borrow(way, channel):
    Gpu()
    link = socket.socket(fileno=channel)
    link.send(b".")
    ticket, descriptors, _, _ = socket.recv_fds(link, 64, 1)
    if way == "ipc":
        handle = cu.CUipcMemHandle()
        ctypes.memmove(handle.getPtr(), ticket, len(ticket))
        held = ok(cu.cuIpcOpenMemHandle(handle, 1))
    else:
        held = ok(cu.cuMemImportFromShareableHandle(descriptors[0], DESCRIPTOR))
        os.close(descriptors[0])
    link.send(b".")
    link.recv(1)
    ok((cu.cuIpcCloseMemHandle if way == "ipc" else cu.cuMemRelease)(held))
    link.send(b".")
    link.recv(1)


def lend(way, link):
    """Returns the call that gives up the lender's hold."""
    if way == "ipc":
        address = ok(cu.cuMemAlloc(100 * MIB))
        handle = ok(cu.cuIpcGetMemHandle(address))
        link.send(ctypes.string_at(handle.getPtr(), 64))
        return lambda: cu.cuMemFree(address)
    memory = create(100 * MIB)
    descriptor = int(ok(cu.cuMemExportToShareableHandle(memory, DESCRIPTOR, 0)))
    socket.send_fds(link, [b"."], [descriptor])
    os.close(descriptor)
    return lambda: cu.cuMemRelease(memory)


@pytest.mark.scenario
@pytest.mark.parametrize("way", ["ipc", "descriptor"])
@in_child()
def test_shared_memory_counts_once_and_passes_to_its_last_holder(way):
    gpu, (link, theirs) = Gpu(), socket.socketpair()
    command = command_for(borrow, way, theirs.fileno())
    with subprocess.Popen(command, pass_fds=[theirs.fileno()]) as borrower, link:
        theirs.close()
        assert link.recv(1)
        start, free = figures_mib(), gpu.free_bytes()

        def risen():
            changes = {pid: mib - start[pid] for pid, mib in figures_mib().items()}
            return {pid: mib for pid, mib in changes.items() if mib}, free - gpu.free_bytes()

        give_up = lend(way, link)
        assert link.recv(1)
        lent, taken = risen()
        assert (list(lent.values()), taken) == ([100], 100 * MIB)
        ok(give_up())
        passed, taken = risen()
        assert (list(passed.values()), taken) == ([100], 100 * MIB)
        assert passed.keys() != lent.keys()
        link.send(b".")
        assert link.recv(1)
        assert risen() == ({}, 0)
    assert borrower.returncode == 0


@in_child()
def test_what_is_not_a_shared_handle_is_refused():
    Gpu()
    own = ok(cu.cuIpcGetMemHandle(ok(cu.cuMemAlloc(MIB))))
    assert error(cu.cuIpcOpenMemHandle(own, 1)) == "INVALID_CONTEXT"
    assert error(cu.cuIpcOpenMemHandle(cu.CUipcMemHandle(), 1)) == "INVALID_VALUE"
    assert error(cu.cuMemImportFromShareableHandle(os.pipe()[0], DESCRIPTOR)) == "INVALID_VALUE"
