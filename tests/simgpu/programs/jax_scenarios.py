"""Small JAX programs for simgpu's tests: `jax_scenarios.py NAME...` runs each in turn."""

from __future__ import annotations

import gzip
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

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
    state = [jax.tree.map(jnp.asarray, weights), jax.jit(optimizer.init)(weights)]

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
    """It is tiny because XLA compiles more candidates for each product the larger that is."""

    def layer(x: Any, weights: Any) -> Any:
        query, key, value = jnp.split(jax.nn.standardize(x) @ weights["attend"], 3, axis=-1)
        x += jax.nn.softmax(query @ key.swapaxes(1, 2)) @ value
        return x + jax.nn.gelu(jax.nn.standardize(x) @ weights["up"]) @ weights["down"], None

    def loss_of(weights: Any, tokens: Any) -> Any:
        x, _ = jax.lax.scan(layer, weights["embed"][tokens], weights["layers"])
        logits = x @ weights["embed"].T
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens).mean()

    layers = {"attend": ones(3, 16, 48), "up": ones(3, 16, 16), "down": ones(3, 16, 16)}
    weights = {"embed": ones(16, 16), "layers": layers}
    trainer(loss_of, weights, np.zeros((1, 16), np.int32))(STEPS)


@scenario
def library_product() -> None:
    """Complex products go to cuBLAS. Each step has a new input, so XLA updates its graph."""
    step = jax.jit(
        lambda weights, x: scaling_loss(weights, (x @ x).real) + scaling_loss(weights, x.real)
    )
    inputs = [jax.device_put(np.ones((256, 256), np.complex64)) for _ in range(STEPS)]
    jax.block_until_ready([step([ones(256), ones(256)], x) for x in inputs])


@scenario
def convolution() -> None:
    def loss_of(filters: Any, images: Any) -> Any:
        for weights in filters:
            images = jax.nn.relu(jax.lax.conv(images, weights, (1, 1), "SAME"))
        return images.mean()

    trainer(loss_of, [ones(8, 8, 3, 3), ones(8, 8, 3, 3)], ones(4, 8, 16, 16))(STEPS)


@scenario
def fused_attention() -> None:
    def loss_of(scale: Any, inputs: Any) -> Any:
        x = (inputs * scale).astype(jnp.bfloat16)
        x = jax.nn.dot_product_attention(x, x, x, implementation="cudnn")
        return x.astype(jnp.float32).mean()

    trainer(loss_of, ones(64), ones(2, 128, 4, 64))(STEPS)


def scaling_loss(weights: Any, inputs: Any) -> Any:
    """It compiles quickly, since it has no product to tune. The barriers keep kernels apart."""
    for scale in weights:
        inputs = jnp.tanh(
            inputs * scale + jax.lax.optimization_barrier(jax.lax.stop_gradient(inputs) + 1)
        )
    return jnp.square(inputs).mean()


def scaling_trainer() -> Callable[[int], None]:
    return trainer(scaling_loss, [ones(256), ones(256)], ones(512, 256))


@scenario
def scaling() -> None:
    scaling_trainer()(STEPS)


@scenario
def control_flow() -> None:
    @jax.jit
    def step(weights: Any, x: Any) -> Any:
        x += scaling_loss(weights, x)
        x = jax.lax.cond(x[0, 0] > 1, jnp.sin, jnp.cos, x)
        return jax.lax.fori_loop(0, 3, lambda _, y: y + scaling_loss(weights, y), x)

    for _ in range(STEPS):
        step([ones(256), ones(256)], ones(512, 256)).block_until_ready()


@scenario
def sharded() -> None:
    mesh = Mesh(np.array(jax.devices()), ("batch",))
    rows, whole = PartitionSpec("batch"), PartitionSpec()

    def spread(array: Any, how: Any) -> Any:
        return jax.make_array_from_callback(
            array.shape, NamedSharding(mesh, how), array.__getitem__
        )

    weights = [spread(ones(256), whole) for _ in range(2)]
    trainer(scaling_loss, weights, spread(ones(512, 256), rows))(STEPS)

    def communicate(x: Any) -> Any:
        return jax.lax.psum(x, "batch"), jax.lax.all_to_all(x, "batch", 0, 0, tiled=True)

    function = jax.shard_map(communicate, mesh=mesh, in_specs=rows, out_specs=(whole, rows))
    sums, swapped = jax.jit(function)(spread(np.arange(mesh.size**2, dtype=np.float32), rows))
    pieces = [np.asarray(shard.data).tolist() for shard in swapped.addressable_shards]
    print(json.dumps({"sums": np.asarray(sums).tolist(), "swapped": pieces}))


@scenario
def distributed() -> None:
    """One of two processes, which then runs the scenarios that follow."""
    rank, address = int(os.environ["RANK"]), f"127.0.0.1:{os.environ['PORT']}"
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=rank,
        local_device_ids=[rank],
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )


@scenario
def out_of_memory() -> None:
    try:
        jnp.ones(1 << 29, jnp.float32).block_until_ready()
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        print(json.dumps({"error": str(error)}))


@scenario
def profiled() -> None:
    train = scaling_trainer()
    train(3)
    with jax.profiler.trace("profile"):
        train(5)
    (trace,) = Path("profile").rglob("*.trace.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    kernels = [
        event["name"] for event in events if "theoretical_occupancy_pct" in event.get("args", {})
    ]
    print(json.dumps({"kernels": kernels}))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        SCENARIOS[name]()
