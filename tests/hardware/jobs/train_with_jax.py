"""Usage: train_with_jax.py WIDTH STEPS. Trains an MLP in JAX, and evaluates it once midway."""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from facts import fact

LAYERS = ("first", "second", "third")
WARM_UP_STEPS = 4
Weights = dict[str, jax.Array]


def loss_of(params: Weights, x: jax.Array) -> jax.Array:
    for name in LAYERS:
        with jax.named_scope(name):
            x = jnp.tanh(x @ params[name])
    return jnp.square(x).mean()


@jax.jit
def train_step(params: Weights, x: jax.Array) -> Weights:
    gradients = jax.grad(loss_of)(params, x)
    return {name: params[name] - 0.01 * gradients[name] for name in LAYERS}


def main(width: int, steps: int) -> None:
    gpu = jax.devices("gpu")[0]
    params = {name: jax.device_put(np.eye(width, dtype=np.float32), gpu) for name in LAYERS}
    x = jax.device_put(np.ones((2 * width, width), np.float32), gpu)
    ends_ns = []
    for step in range(steps):
        if step == WARM_UP_STEPS - 1:
            jax.jit(loss_of)(params, x).block_until_ready()
        params = jax.block_until_ready(train_step(params, x))
        ends_ns.append(time.perf_counter_ns())
    pool = gpu.memory_stats()
    step_ns = np.diff(ends_ns[WARM_UP_STEPS - 1 :]).tolist()
    fact("layers", LAYERS)
    fact("clock", {"wall_ns": sum(step_ns), "step_ns": step_ns})
    fact("peak_bytes", {"allocated": pool["peak_bytes_in_use"], "reserved": pool["pool_bytes"]})
    # Each layer has three products, but the first needs no gradient of its input.
    fact("flops", (3 * len(LAYERS) - 1) * 2 * x.size * width)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
