"""Small JAX programs for simgpu's tests: `jax_scenarios.py NAME...` runs each in turn."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

SCENARIOS: dict[str, Callable[[], None]] = {}
STEPS = 20


def scenario(function: Callable[[], None]) -> Callable[[], None]:
    SCENARIOS[function.__name__] = function
    return function


def ones(*shape: int) -> Any:
    return np.ones(shape, np.float32)


def trainer(loss_of: Callable[[Any, Any], Any], weights: Any, batch: Any) -> Callable[[int], None]:
    """Returns a function that takes so many steps of Adam, each on a batch from the host."""
    optimizer = optax.adam(1e-3)

    def train_step(weights: Any, moments: Any, inputs: Any) -> Any:
        loss, gradients = jax.value_and_grad(loss_of)(weights, inputs)
        updates, moments = optimizer.update(gradients, moments)
        return optax.apply_updates(weights, updates), moments, loss

    step = jax.jit(train_step, donate_argnums=(0, 1))
    state = [jax.device_put(weights), jax.jit(optimizer.init)(weights)]

    def train(steps: int) -> None:
        for _ in range(steps):
            *state[:], loss = step(*state, batch)
            float(loss)

    return train


def mlp_loss(weights: Any, inputs: Any) -> Any:
    return jnp.square(jax.nn.relu(inputs @ weights[0]) @ weights[1]).mean()


@scenario
def mlp() -> None:
    trainer(mlp_loss, [ones(64, 256), ones(256, 16)], ones(32, 64))(STEPS)


@scenario
def transformer() -> None:
    def layer(x: Any, weights: Any) -> Any:
        query, key, value = jnp.split(jax.nn.standardize(x) @ weights["attend"], 3, axis=-1)
        x += jax.nn.softmax(query @ key.swapaxes(1, 2)) @ value
        return x + jax.nn.gelu(jax.nn.standardize(x) @ weights["up"]) @ weights["down"], None

    def loss_of(weights: Any, tokens: Any) -> Any:
        x, _ = jax.lax.scan(layer, weights["embed"][tokens], weights["layers"])
        logits = x @ weights["embed"].T
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens).mean()

    layers = {"attend": ones(3, 64, 192), "up": ones(3, 64, 256), "down": ones(3, 256, 64)}
    weights = {"embed": ones(128, 64), "layers": layers}
    trainer(loss_of, weights, np.zeros((4, 32), np.int32))(STEPS)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        SCENARIOS[name]()
