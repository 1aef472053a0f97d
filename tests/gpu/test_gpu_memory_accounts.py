"""What `status` says that a tenant holds, against the driver's figure, on a real card."""

import pytest
from gpu_support import (
    GIB,
    MIB,
    QUOTA,
    assert_charged,
    go_on,
    needs,
    next_message,
    start_program,
    the_tenant,
    torch_allocator,
)

pytestmark = [pytest.mark.gpu, needs("torch")]


@pytest.fixture
def listed_bytes():
    """Reads NVML's process list, on every card, from outside the tenant."""
    nvml = pytest.importorskip("pynvml")
    nvml.nvmlInit()
    cards = [nvml.nvmlDeviceGetHandleByIndex(index) for index in range(nvml.nvmlDeviceGetCount())]
    yield lambda: {
        entry.pid: entry.usedGpuMemory or 0
        for card in cards
        for entry in nvml.nvmlDeviceGetComputeRunningProcesses(card)
    }
    nvml.nvmlShutdown()


def find_listed_id(process, listed_bytes):
    """A container may list foreign ids, so the program takes a block of a size that marks it."""
    assert next_message(process) == {"stage": "context"}
    before = listed_bytes()
    go_on(process)
    marker_bytes = next_message(process)["marker_bytes"]
    after = listed_bytes()
    marked = [pid for pid in before if after.get(pid) == before[pid] + marker_bytes]
    if len(marked) == 1:
        return marked[0]
    if process.pid not in after:
        pytest.skip(f"NVML does not list the process by itself: {before}, then {after}")
    return process.pid


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
def test_the_account_follows_memory_that_no_call_asks_for(machine, listed_bytes, loading):
    """The quota is large, because eager loading puts all of PyTorch's kernels on the card."""
    env = torch_allocator(None) | {"CUDA_MODULE_LOADING": loading}
    process = start_program(machine, ("--memory", "12G"), "grow_unasked.py", env=env)
    pid = find_listed_id(process, listed_bytes)
    held = {}
    for stage in ("marker", "convolutions", "stack", "freed", "filled"):
        if stage != "marker":
            go_on(process)
            assert next_message(process) == {"stage": stage}
        assert_charged(machine, lambda: listed_bytes()[pid], 16, stage)
        held[stage] = listed_bytes()[pid]
    assert held["marker"] < held["convolutions"] < held["stack"]
    assert held["freed"] < held["stack"]
    assert 12 * GIB - 256 * MIB <= held["filled"] <= 12 * GIB + 16 * MIB


def test_a_tensor_shared_with_a_child_is_charged_once(machine):
    process = start_program(machine, QUOTA, "share_tensor.py", GIB, env=torch_allocator(None))
    assert next_message(process) == {"stage": "contexts"}
    tenant = the_tenant(machine)
    assert len(tenant["pids"]) == 2
    with_tensor = tenant["memory_used_bytes"] + GIB
    assert with_tensor > GIB + 128 * MIB
    for message in ({"stage": "allocated"}, {"stage": "shared", "last": 2}, {"stage": "closed"}):
        go_on(process)
        assert next_message(process) == message
        assert_charged(machine, lambda: with_tensor, 64, message["stage"])
    go_on(process)
    assert process.wait(30) == 0, process.stderr.read()
