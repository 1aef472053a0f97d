"""Matrix products in JAX, of small whole numbers so that any tuned algorithm is exact."""

import jax
import jax.numpy as jnp
import numpy as np
from workload import UnavailableError, Workload


def advance(state: jax.Array, weight: jax.Array) -> jax.Array:
    for _ in range(4):
        product = jnp.dot(state, weight, preferred_element_type=jnp.float32)
        state = (product.astype(jnp.int32) % 5 - 2).astype(jnp.bfloat16)
    return state


def load(on_cpu: bool) -> Workload:
    try:
        device = jax.devices("cpu" if on_cpu else "gpu")[0]
    except RuntimeError as error:
        raise UnavailableError(f"JAX finds no GPU: {error}") from error
    size = 64 if on_cpu else 4096
    numbers = np.random.default_rng(0).integers(-2, 3, (2, size, size), dtype=np.int8)
    state, weight = (jax.device_put(part.astype(jnp.bfloat16), device) for part in numbers)
    jitted = jax.jit(advance)

    def step() -> None:
        nonlocal state
        for _ in range(10):
            state = jitted(state, weight)
        state.block_until_ready()

    return Workload(f"JAX {jax.__version__}", step, lambda: bytes(np.asarray(state).tobytes()))


LOADS = {"jax": load}
