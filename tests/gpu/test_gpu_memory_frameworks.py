"""How frameworks meet the quota on a real card: what they see, their errors, and their recovery."""

import pytest
from gpu_support import (
    LEAST_CONTEXT_BYTES,
    MIB,
    QUOTA,
    QUOTA_BYTES,
    needs,
    next_message,
    run_program,
    start_program,
    the_tenant,
    torch_allocator,
)

pytestmark = pytest.mark.gpu

CHUNK_BYTES = 256 * MIB
JAX_DEFAULTS = {
    f"XLA_{name}": None
    for name in (
        "PYTHON_CLIENT_PREALLOCATE",
        "PYTHON_CLIENT_MEM_FRACTION",
        "CLIENT_MEM_FRACTION",
        "PYTHON_CLIENT_ALLOCATOR",
    )
}


def allocator(name, module, env=None):
    return pytest.param(name, env, id=name, marks=needs(module))


TORCH_AND_CUPY = [
    allocator("torch", "torch", torch_allocator("backend:native")),
    allocator("torch-expandable", "torch", torch_allocator("expandable_segments:True")),
    allocator("torch-async", "torch", torch_allocator("backend:cudaMallocAsync")),
    allocator("cupy", "cupy"),
    allocator("cupy-async", "cupy"),
]
# JAX's pool refuses by itself what is over its size. With no pool, the request reaches the driver.
OTHERS = [
    allocator("jax", "jax", JAX_DEFAULTS),
    allocator("jax-no-pool", "jax", JAX_DEFAULTS | {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}),
    allocator("numba", "numba"),
]


@pytest.mark.parametrize(("name", "env"), TORCH_AND_CUPY + OTHERS)
def test_twice_the_quota_gives_the_usual_error_and_a_quarter_then_fits(machine, name, env):
    sizes = (2 * QUOTA_BYTES, QUOTA_BYTES // 4)
    seen = run_program(machine, QUOTA, "ask_for_memory.py", name, *sizes, env=env)
    assert seen["granted"] == [False, True]


@pytest.mark.parametrize(("name", "env"), TORCH_AND_CUPY)
def test_what_is_shown_as_free_can_be_filled_twice(machine, name, env):
    seen = run_program(machine, QUOTA, "fill_memory.py", name, CHUNK_BYTES, env=env)
    assert seen["totals"] == [QUOTA_BYTES, QUOTA_BYTES]
    assert QUOTA_BYTES // 2 <= seen["free_bytes"] <= QUOTA_BYTES - LEAST_CONTEXT_BYTES
    for held_bytes in seen["held_bytes"]:
        assert seen["free_bytes"] - CHUNK_BYTES - 128 * MIB <= held_bytes <= seen["free_bytes"]


@needs("jax")
def test_the_pool_that_jax_takes_by_default_fits(machine):
    process = start_program(machine, QUOTA, "multiply_in_jax.py", env=JAX_DEFAULTS)
    seen = next_message(process)
    assert seen["product"] == [1024, 1024]
    assert seen["pool_bytes"] == pytest.approx(0.75 * QUOTA_BYTES, rel=0.05)
    tenant = the_tenant(machine)
    assert seen["pool_bytes"] + LEAST_CONTEXT_BYTES <= tenant["memory_used_bytes"] <= QUOTA_BYTES
    assert tenant["refused_allocations"] == 0


@needs("torch")
def test_a_cache_sized_as_vllm_does_fits(machine):
    process = start_program(machine, QUOTA, "size_cache.py", env=torch_allocator(None))
    seen = next_message(process)
    assert seen["total_bytes"] == QUOTA_BYTES
    assert seen["cache_bytes"] >= QUOTA_BYTES // 2
    assert seen["outputs"] == [4096, 4096]
    nine_tenths = pytest.approx(0.9 * QUOTA_BYTES, abs=128 * MIB)
    assert the_tenant(machine)["memory_used_bytes"] == nine_tenths


@needs("torch")
def test_a_graph_that_allocates_replays_rightly(machine):
    """Over all its replays the graph allocates several times the quota."""
    env = torch_allocator("backend:cudaMallocAsync")
    seen = run_program(machine, QUOTA, "replay_allocations.py", 40, env=env)
    assert seen["backend"] == "cudaMallocAsync"
    assert seen["ranges"] == [[2 * value + 1] * 2 for value in range(40)]
