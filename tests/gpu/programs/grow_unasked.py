"""Grows in ways that have no allocation call: a context, cuDNN's kernels, and stacks. Then it
takes all that is left."""

import contextlib
import ctypes
import os

import torch
from stages import pause

CU_LIMIT_STACK_SIZE = 0
PIECE_BYTES = 2**27
# Over the quota, and too few to fill the card if it does not hold.
MOST_PIECES = 128


def convolve():
    assert torch.backends.cudnn.is_available()
    for dtype in (torch.float32, torch.float16):
        layer = torch.nn.Conv2d(32, 64, 3, device="cuda", dtype=dtype)
        images = torch.randn(16, 32, 64, 64, device="cuda", dtype=dtype, requires_grad=True)
        layer(images).mean().backward()
        assert images.grad.isfinite().all().item()


def raise_stack_limit():
    driver = ctypes.CDLL("libcuda.so.1")
    limit = ctypes.c_size_t()
    assert driver.cuCtxGetLimit(ctypes.byref(limit), CU_LIMIT_STACK_SIZE) == 0
    assert driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, ctypes.c_size_t(limit.value + 3072)) == 0


def main():
    counter = torch.zeros(1, device="cuda")
    assert counter.item() == 0
    pause(stage="context")

    # A whole number of 2 MiB blocks, and one that a test running beside this is unlikely to take.
    marker = torch.empty((101 + os.getpid() % 97) * 2**21, dtype=torch.uint8, device="cuda")
    pause(marker_bytes=marker.numel())

    convolve()
    pause(stage="convolutions")

    raise_stack_limit()
    assert counter.add_(1).item() == 1
    pause(stage="stack")

    del marker
    torch.cuda.empty_cache()
    pause(stage="freed")

    held = []
    with contextlib.suppress(torch.OutOfMemoryError):
        while len(held) < MOST_PIECES:
            held.append(torch.empty(PIECE_BYTES, dtype=torch.uint8, device="cuda"))
    pause(stage="filled")


if __name__ == "__main__":
    main()
