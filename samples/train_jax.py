"""Trains a small transformer in JAX, with nothing in it that knows of steptape.

    steptape run -o out -- python samples/train_jax.py

It needs JAX's CUDA plugin and Optax: pip install "jax[cuda13]" optax
"""

import argparse
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

VOCABULARY, WIDTH, HEADS, LAYERS, LENGTH = 1024, 256, 4, 2, 128
Tree = Any

optimizer = optax.adamw(3e-4)


def initial_parameters(generator: np.random.Generator) -> Tree:
    def weights(rows: int, columns: int) -> jax.Array:
        return jax.device_put(generator.normal(0, 0.02, (rows, columns)).astype(np.float32))

    return {
        "embedding": weights(VOCABULARY, WIDTH),
        "blocks": [
            {
                "qkv": weights(WIDTH, 3 * WIDTH),
                "out": weights(WIDTH, WIDTH),
                "up": weights(WIDTH, 4 * WIDTH),
                "down": weights(4 * WIDTH, WIDTH),
            }
            for _ in range(LAYERS)
        ],
        "head": weights(WIDTH, VOCABULARY),
    }


def normalize(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


@jax.named_scope("attention")
def attention(block: Tree, x: jax.Array) -> jax.Array:
    heads = (x @ block["qkv"]).reshape(*x.shape[:2], 3 * HEADS, WIDTH // HEADS)
    mixed = jax.nn.dot_product_attention(*jnp.split(heads, 3, axis=2), is_causal=True)
    return mixed.reshape(x.shape) @ block["out"]


@jax.named_scope("mlp")
def mlp(block: Tree, x: jax.Array) -> jax.Array:
    return jax.nn.gelu(x @ block["up"]) @ block["down"]


def loss_of(params: Tree, tokens: jax.Array) -> jax.Array:
    x = params["embedding"][tokens[:, :-1]]
    for number, block in enumerate(params["blocks"]):
        with jax.named_scope(f"block{number}"):
            x += attention(block, normalize(x))
            x += mlp(block, normalize(x))
    with jax.named_scope("head"):
        logits = normalize(x) @ params["head"]
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()


@functools.partial(jax.jit, donate_argnames=("params", "opt_state"))
def train_step(params: Tree, opt_state: Tree, tokens: jax.Array) -> tuple[Tree, Tree, jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(params, tokens)
    updates, opt_state = optimizer.update(gradients, opt_state, params)
    return optax.apply_updates(params, updates), opt_state, loss


@jax.jit
def eval_step(params: Tree, tokens: jax.Array) -> jax.Array:
    return loss_of(params, tokens)


def batches(generator: np.random.Generator, size: int) -> Iterator[np.ndarray]:
    while True:
        yield generator.integers(VOCABULARY, size=(size, LENGTH + 1), dtype=np.int32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small transformer in JAX.")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--eval-every", type=int, default=10)
    arguments = parser.parse_args()

    generator = np.random.default_rng(0)
    params = initial_parameters(generator)
    opt_state = jax.jit(optimizer.init)(params)
    data = batches(generator, arguments.batch)
    for step in range(1, arguments.steps + 1):
        params, opt_state, loss = train_step(params, opt_state, next(data))
        if step % arguments.eval_every == 0:
            held_out = eval_step(params, next(data))
            print(f"step {step}: loss {float(loss):.3f}, held-out loss {float(held_out):.3f}")
    memory = jax.local_devices()[0].memory_stats() or {}
    print(f"peak_bytes_in_use: {memory.get('peak_bytes_in_use')}")


if __name__ == "__main__":
    main()
