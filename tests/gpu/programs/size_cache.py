"""Runs a model once, gives a cache what is left of nine tenths of the card, and runs it again."""

import torch
from stages import pause


def main():
    weights = torch.ones(4096, 4096, device="cuda")

    def forward():
        return (weights[:256] @ weights).max().item()

    before = forward()
    torch.cuda.empty_cache()
    free_bytes, total_bytes = torch.cuda.mem_get_info()
    cache_bytes = int(0.9 * total_bytes) - (total_bytes - free_bytes)
    # If the quota is not shown, this would take most of a card that other tests are using.
    assert cache_bytes <= 8 * 2**30, (free_bytes, total_bytes)
    cache = torch.zeros(cache_bytes, dtype=torch.uint8, device="cuda")
    pause(total_bytes=total_bytes, cache_bytes=cache.numel(), outputs=[before, forward()])


if __name__ == "__main__":
    main()
