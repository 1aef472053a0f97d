"""Allocates with one framework until it is refused, frees everything, and allocates again."""

import json
import sys

CHUNK_BYTES = 256 * 2**20
# Far over any quota in the tests, so that a quota which does not hold cannot fill the card.
MOST_CHUNKS = 32


def torch_allocator():
    import torch

    def allocate():
        chunk = torch.ones(CHUNK_BYTES, dtype=torch.uint8, device="cuda")
        assert chunk[-1].item() == 1
        return chunk

    def release():
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    totals = [torch.cuda.mem_get_info()[1], torch.cuda.get_device_properties(0).total_memory]
    seen = {"totals": totals, "backend": torch.cuda.get_allocator_backend()}
    return seen, allocate, release, torch.OutOfMemoryError


def cupy_allocator():
    import cupy

    def allocate():
        chunk = cupy.ones(CHUNK_BYTES, dtype=cupy.uint8)
        assert chunk[-1].item() == 1
        return chunk

    totals = [
        cupy.cuda.runtime.memGetInfo()[1],
        cupy.cuda.runtime.getDeviceProperties(0)["totalGlobalMem"],
    ]
    release = cupy.get_default_memory_pool().free_all_blocks
    return {"totals": totals}, allocate, release, cupy.cuda.memory.OutOfMemoryError


def jax_allocator():
    import jax

    def allocate():
        return jax.numpy.ones(CHUNK_BYTES, dtype="uint8").block_until_ready()

    seen = {"pool_bytes": jax.devices("gpu")[0].memory_stats()["bytes_limit"]}
    # Which of the two JAX raises depends on its version and on whether the call was compiled.
    return seen, allocate, lambda: None, (RuntimeError, ValueError)


def main():
    allocators = {"torch": torch_allocator, "cupy": cupy_allocator, "jax": jax_allocator}
    seen, allocate, release, refusal = allocators[sys.argv[1]]()
    chunks = []
    seen["refusal"] = None
    try:
        while len(chunks) < MOST_CHUNKS:
            chunks.append(allocate())
    except refusal as error:
        seen["refusal"] = str(error)
    held = len(chunks)
    chunks.clear()
    release()
    chunks = [allocate() for _ in range(held - 1)]
    seen |= {"held_bytes": held * CHUNK_BYTES, "held_again_bytes": len(chunks) * CHUNK_BYTES}
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
