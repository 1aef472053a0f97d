"""Flax and Optax on JAX, set up so that two runs give the same bits."""

import os
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"
# The bare run would take three quarters of the card from the other cases.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import numpy
import optax
from flax import linen
from outcomes import digest, run_checks


def flax_training() -> str:
    assert jax.default_backend() == "gpu", jax.default_backend()
    model = linen.Sequential([linen.Dense(4096), linen.gelu, linen.Dense(1024), linen.LayerNorm()])
    batch = jax.random.normal(jax.random.key(1), (4096, 1024))
    weights = model.init(jax.random.key(2), batch)
    optimizer = optax.adam(1e-3)

    def step(weights: Any, state: Any, batch: Any) -> tuple[Any, Any]:
        slopes = jax.grad(lambda at: ((model.apply(at, batch) - batch) ** 2).mean())(weights)
        updates, state = optimizer.update(slopes, state)
        return optax.apply_updates(weights, updates), state

    state, compiled = optimizer.init(weights), jax.jit(step)
    for _ in range(100):
        weights, state = compiled(weights, state, batch)
    return digest(numpy.asarray(leaf) for leaf in jax.tree.leaves(weights))


if __name__ == "__main__":
    run_checks({"flax_training": flax_training})
