"""Multiplies two matrices in JAX, which first takes a pool sized by the card's total."""

import jax
from stages import pause


def main():
    ones = jax.numpy.ones((1024, 1024), dtype="float32")
    product = ones @ ones
    pool_bytes = jax.devices("gpu")[0].memory_stats()["bytes_limit"]
    pause(product=[product.min().item(), product.max().item()], pool_bytes=pool_bytes)


if __name__ == "__main__":
    main()
