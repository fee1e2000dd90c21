"""JAX jobs for test_jax.py. `jax_jobs.py NAME [ARGUMENT...]` prints JAX's own figures as JSON."""

import atexit
import collections
import contextlib
import gzip
import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

optimizer = optax.adam(1e-3)


def ones(*shape):
    return np.ones(shape, np.float32)


def mlp_loss(params, x):
    with jax.named_scope("hidden"):
        h = jnp.tanh(x @ params["w1"])  # line: hidden
    with jax.named_scope("out"):
        return jnp.square(h @ params["w2"]).mean()  # line: out


def scaling_loss(params, x):
    """It compiles quickly, since it has no product."""
    for name, scale in params.items():
        with jax.named_scope(name):
            x = jnp.tanh(x * scale + jax.lax.optimization_barrier(jax.lax.stop_gradient(x) + 1))
    return jnp.square(x).mean()


class Trainer:
    def __init__(self, loss_of, params, donates=True, place=jax.device_put):
        def train_step(params, opt_state, x):
            loss, gradients = jax.value_and_grad(loss_of)(params, x)
            updates, opt_state = optimizer.update(gradients, opt_state)
            return optax.apply_updates(params, updates), opt_state, loss

        def eval_step(params, x):
            return loss_of(params, x)

        self.train_step = jax.jit(train_step, donate_argnums=(0, 1) if donates else ())
        self.eval_step = jax.jit(eval_step)
        self.state = jax.tree.map(place, (params, jax.device_get(jax.jit(optimizer.init)(params))))

    def step(self, x):
        *self.state, loss = self.train_step(*self.state, x)  # line: call
        return loss

    def figures(self, x):
        jax.block_until_ready(self.state)
        compiled = self.train_step.lower(*self.state, x).compile()
        sizes = compiled.memory_analysis()
        return {
            "flops": compiled.cost_analysis()["flops"],
            "arguments": sizes.argument_size_in_bytes,
            "outputs": sizes.output_size_in_bytes - sizes.alias_size_in_bytes,
            "temporaries": sizes.temp_size_in_bytes,
            **pools(),
        }


def pools():
    return {"pools": [device.memory_stats() for device in jax.local_devices()]}


def mlp_trainer(width, **options):
    return Trainer(mlp_loss, {"w1": ones(width, width), "w2": ones(width, width)}, **options)


def scaling_trainer(**options):
    return Trainer(scaling_loss, {"first": ones(1024), "second": ones(1024)}, **options)


def mlp(width="1024", donates="yes"):
    """30 steps, with an evaluation of three batches after each tenth."""
    trainer = mlp_trainer(int(width), donates=donates == "yes")
    x = jax.device_put(ones(4 * int(width), int(width)))
    for step in range(30):
        trainer.step(x)
        if step % 10 == 9:
            jax.block_until_ready([trainer.eval_step(trainer.state[0], x) for _ in range(3)])
    return trainer.figures(x)


def plain(form):
    """20 steps of a model without scopes, with a long evaluation after each tenth."""

    def loss_of(params, x):
        for weights in params:
            x = jnp.tanh(x @ weights)
        return jnp.square(x).mean()

    def evaluate_like_nnx(params, x):
        return [weights.copy() for weights in params], loss_of(params, x)

    jitted = jax.jit(evaluate_like_nnx if form == "returns_state" else loss_of)
    gradient = jax.grad(jitted) if form == "grad_of_jit" else jax.jit(jax.grad(loss_of))
    params = jax.device_put([ones(256, 256), ones(256, 256)])
    for step in range(20):
        gradients = gradient(params, ones(1024, 256))  # line: batch
        params = jax.tree.map(jnp.subtract, params, gradients)
        for _ in range(15 * (step % 10 == 9)):
            jitted(params, params[0])
    return pools()


def scanned():
    def loss_of(params, x):
        layer = jax.checkpoint(lambda x, weights: (jnp.tanh(x @ weights), None))
        return jnp.square(jax.lax.scan(layer, x, params["layers"])[0]).mean()

    trainer, x = Trainer(loss_of, {"layers": ones(6, 512, 512)}), jax.device_put(ones(2048, 512))
    for _ in range(8):
        trainer.step(x)
    return trainer.figures(x)


def convolution():
    def loss_of(params, x):
        for weights in params.values():
            x = jnp.tanh(jax.lax.conv(x, weights, (2, 2), "SAME"))
        return jnp.square(x).mean()

    trainer = Trainer(loss_of, {"a": ones(32, 16, 3, 3), "b": ones(64, 32, 3, 3)})
    x = jax.device_put(ones(8, 16, 64, 64))
    for _ in range(8):
        trainer.step(x)
    return trainer.figures(x)


def prepare_batch():
    until = time.perf_counter() + 0.02
    while time.perf_counter() < until:  # line: slow
        pass


def faulty(fault, steps="30"):
    """Its GPU has more work in a step than its host, which can therefore run ahead."""
    trainer, x = scaling_trainer(), jax.device_put(ones(1 << 15, 1024))
    kept = []
    for step in range(int(steps)):
        if fault == "slow":
            prepare_batch()
        is_odd = (fault == "recompiles" and step == 20) or (fault == "ragged" and step > 3)
        loss = trainer.step(ones(step, 1024) if is_odd else x)
        if fault == "reads":
            float(loss)  # line: read
            time.sleep(0.002)
        if fault == "leaks":
            kept.append(x[:1024] * 2)  # line: leak
        if fault == "recompiles" and step % 10 == 9:
            trainer.eval_step(trainer.state[0], x)
    return trainer.figures(x)


def bursts():
    """A prefetching thread may copy many batches in one step, and none in the next."""
    trainer, batch = mlp_trainer(256), ones(16384, 256)
    for step in range(60):
        if step % 6 == 0:
            batches = [jax.device_put(batch) for _ in range(6)]
        trainer.step(batches[step % 6])
    return trainer.figures(batches[0])


def late(fault):
    """Its steps are so short that few have ops, and its fault begins in one that has none."""
    trainer, x = mlp_trainer(1024, donates=False), jax.device_put(ones(8, 1024))
    copy, kept = jax.jit(lambda params: params["w1"] * 2), []
    for step in range(1500):
        trainer.step(x)
        if step >= 700 and step % 50 == 7 and (fault == "leaks" or not kept):
            kept.append(copy(trainer.state[0]))  # line: keep
    return {"kept": sum(array.nbytes for array in kept), **trainer.figures(x)}


def saving(how):
    """30 steps, each of which logs one matrix. Three are followed by a slow save."""

    def save(state):
        if how == "leaf_by_leaf":
            jax.tree.map(np.asarray, state)
        elif how == "device_get":
            jax.device_get(state)
        elif how == "as_bfloat16":
            jax.device_get(jax.tree.map(lambda array: array.astype(jnp.bfloat16), state[0]))
        else:
            host = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind="pinned_host")
            jax.block_until_ready(jax.device_put(state, host))
        time.sleep(0.2)

    trainer, x = mlp_trainer(256, donates=False), jax.device_put(ones(1024, 256))
    for step in range(30):
        trainer.step(x)
        np.asarray(trainer.state[0]["w1"])
        if step % 10 == 4 and how == "like_orbax":
            thread = threading.Thread(target=save, args=[trainer.state])
            thread.start()
            thread.join()
        elif step % 10 == 4:
            save(trainer.state)
    return pools()


def saving_then_evaluating():
    """The evaluation is compiled right after the save."""
    trainer, x = mlp_trainer(256), jax.device_put(ones(1024, 256))
    for step in range(30):
        trainer.step(x)
        if step == 14:
            jax.device_get(trainer.state)
            time.sleep(0.05)
            saved = time.perf_counter_ns()
            trainer.eval_step(trainer.state[0], x).block_until_ready()
            evaluation_ns = time.perf_counter_ns() - saved
    return {"evaluation_ns": evaluation_ns}


def logging_images():
    """An autoencoder logs its batch and what it made of it, which has the same shape."""

    @jax.jit
    def train_step(params, x):
        gradients, images = jax.grad(lambda p: (mlp_loss(p, x), x @ p["w1"]), has_aux=True)(params)
        return jax.tree.map(jnp.subtract, params, gradients), images

    params = jax.device_put({"w1": ones(256, 256), "w2": ones(256, 256)})
    for step in range(30):
        x = jax.device_put(ones(1024, 256)) * 2
        params, images = train_step(params, x)
        if step % 10 == 4:
            jax.device_get((x, images))
    return pools()


def prefetching(pause="0"):
    """A thread prepares each batch with a jitted product. The loop reads each loss."""
    trainer, batches, steps = mlp_trainer(1024), queue.Queue(8), 80
    project = jax.jit(lambda x, matrix: x @ matrix)
    x, matrix = jax.device_put((ones(1 << 16, 1024), ones(1024, 1024)))

    def load():
        for _ in range(steps):
            time.sleep(float(pause))  # line: load
            batches.put(project(x, matrix))

    threading.Thread(target=load).start()
    for _ in range(steps):
        float(trainer.step(batches.get()))
    return trainer.figures(x)


def uneven():
    """Steps 4 to 11 have more kernels, and no shapes. The last of the other steps are slow."""
    trainer, x = mlp_trainer(256), jax.device_put(ones(1024, 256))
    for step in range(140):
        if step == 0 or 4 <= step <= 11:
            jax.block_until_ready([x.T for _ in range(30)])
        time.sleep(0.03 * (step >= 130))
        trainer.step(x).block_until_ready()
    return pools()


def serving(kind):
    """A loop that does not train, in which small functions outnumber the one that matters."""
    params = jax.device_put({"w1": ones(256, 256), "w2": ones(256, 256)})
    x, key = jax.device_put(ones(256, 256)), jax.random.key(0)

    @jax.jit
    def advance(x):
        y = jnp.sin(x)
        return y + x

    predict = jax.jit(mlp_loss)
    for _ in range(25):
        key = jax.random.split(jax.random.split(key)[0])[0]
        x = advance(x)
        if kind == "model":
            predict(params, advance(x)).block_until_ready()
    return pools()


def out_of_memory(where):
    """The GPU has 1 GiB, and so the pool 768 MiB."""
    atexit.register(lambda: print(json.dumps(pools()), file=sys.stderr))
    trainer = scaling_trainer()
    for _ in range(5):
        trainer.step(ones(1024, 1024)).block_until_ready()
    if where == "leak":
        x, kept = jax.device_put(ones(8192, 1024)), []
        while True:
            trainer.step(x).block_until_ready()
            kept.append(x * 2)  # line: pile
    if where == "state":
        trainer = Trainer(scaling_loss, {f"w{i}": ones(4096, 1024) for i in range(12)}, False)
        trainer.step(ones(1, 1024)).block_until_ready()
    if where == "put":
        held = [jax.device_put(ones(100, 1 << 18)) for _ in range(12)]  # line: put
        jax.block_until_ready(held)
    x = jax.device_put(ones({"pool": 55_000, "gpu": 150_000}[where], 1024))
    print(json.dumps(trainer.figures(x)), flush=True)
    for _ in range(3):
        loss = trainer.step(x)
    return float(loss)


def sharded(pause="0"):
    mesh = Mesh(np.array(jax.devices()), ("batch",))

    def spread(array, *axes):
        sharding = NamedSharding(mesh, PartitionSpec(*axes))
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])

    trainer, x = scaling_trainer(place=spread), spread(ones(1 << 14, 1024), "batch")
    for _ in range(20):
        if pause == str(jax.process_index() + 1):
            prepare_batch()
        trainer.step(x).block_until_ready()
    return trainer.figures(x)


def distributed(rank, port):
    """Nothing in the environment says which rank this is. Rank 1 is late."""
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=int(rank),
        local_device_ids=[int(rank)],
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )
    return sharded(pause="2")


def profiled(start):
    """What jax.profiler has of five steps, without times, threads and addresses."""
    trainer, x = scaling_trainer(), jax.device_put(ones(1024, 1024))
    jax.block_until_ready((trainer.state, x))
    folder = Path(f"profile-{os.getpid()}")
    for window in range(3):
        with jax.profiler.trace(folder) if window == int(start) else contextlib.nullcontext():
            for _ in range(5):
                trainer.step(x).block_until_ready()
            time.sleep(0.05)
    (trace,) = folder.rglob("*.trace.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    gpus = {e["pid"] for e in events if "/device:GPU" in str(e.get("args", {}).get("name"))}
    said = ("hlo_op", "hlo_module", "name", "tf_op", "long_name")
    return collections.Counter(
        json.dumps([event["name"], *(event.get("args", {}).get(key) for key in said)])
        for event in events
        if event.get("ph") == "X" and event["pid"] in gpus
    )


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
