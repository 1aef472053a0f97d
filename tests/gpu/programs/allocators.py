"""Each framework's way to take device memory, and its usual error when there is none."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Allocator:
    # Returns a block of this many bytes, after writing to its end and reading that back.
    allocate: Callable
    is_refusal: Callable
    # Gives cached blocks back to the driver.
    release: Callable = lambda: None
    # The free bytes, and the total by each of two routes.
    view: Callable | None = None

    def try_allocate(self, size):
        """None if the framework refuses in its usual way. Any other error ends the program."""
        try:
            return self.allocate(size)
        except Exception as error:
            if self.is_refusal(error):
                return None
            raise


def from_torch(name):
    import torch

    def allocate(size):
        block = torch.ones(size, dtype=torch.uint8, device="cuda")
        assert block[-1].item() == 1
        if name == "torch-async":
            assert torch.cuda.get_allocator_backend() == "cudaMallocAsync"
        else:
            expandable = any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
            assert expandable == (name == "torch-expandable")
        return block

    def release():
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def view():
        return *torch.cuda.mem_get_info(), torch.cuda.get_device_properties(0).total_memory

    return Allocator(
        allocate, lambda error: isinstance(error, torch.OutOfMemoryError), release, view
    )


def from_cupy(name):
    import cupy

    pool = cupy.cuda.MemoryAsyncPool() if name == "cupy-async" else cupy.get_default_memory_pool()
    cupy.cuda.set_allocator(pool.malloc)
    runtime = cupy.cuda.runtime

    def allocate(size):
        block = cupy.ones(size, dtype=cupy.uint8)
        assert block[-1].item() == 1
        return block

    def release():
        runtime.deviceSynchronize()
        pool.free_all_blocks()

    def view():
        return *runtime.memGetInfo(), runtime.getDeviceProperties(0)["totalGlobalMem"]

    refusal = cupy.cuda.memory.OutOfMemoryError
    return Allocator(allocate, lambda error: isinstance(error, refusal), release, view)


def from_jax(_name):
    import jax

    assert jax.default_backend() == "gpu"

    def allocate(size):
        # In rows, because JAX's indices have 32 bits.
        block = jax.numpy.ones((size // 2**20, 2**18), dtype="float32").block_until_ready()
        assert block[-1, -1].item() == 1
        return block

    # The error's class depends on JAX's version and on whether the call was compiled.
    return Allocator(allocate, lambda error: "RESOURCE_EXHAUSTED" in str(error))


def from_numba(_name):
    import numpy as np
    from numba import cuda

    def allocate(size):
        block = cuda.device_array(size, dtype=np.uint8)
        end = block[size - 4 :]
        end.copy_to_device(np.ones(4, dtype=np.uint8))
        assert end.copy_to_host().tolist() == [1] * 4
        return block

    # The error's class depends on which bindings numba uses.
    return Allocator(allocate, lambda error: "CUDA_ERROR_OUT_OF_MEMORY" in str(error))


def open_allocator(name):
    """The name is a framework's, and may go on with a dash and one of its allocators."""
    frameworks = {"torch": from_torch, "cupy": from_cupy, "jax": from_jax, "numba": from_numba}
    return frameworks[name.partition("-")[0]](name)
