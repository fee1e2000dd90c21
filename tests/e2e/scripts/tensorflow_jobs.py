"""TensorFlow jobs for test_tensorflow.py. Each prints what TensorFlow itself says, as JSON."""

import collections
import contextlib
import ctypes
import functools
import json
import sys
import threading
import time

import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions

v1 = tf.compat.v1
ITERATIONS = 100
SIDE = 100
WAIT_SECONDS = 0.5


def session():
    """Without rewrites, so that the nodes that run are those that the job has named."""
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return v1.Session(config=config)


def traced_run(sess, fetches):
    """Runs and bytes by op type, from RunMetadata."""
    metadata = v1.RunMetadata()
    options = v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE, output_partition_graphs=True)
    sess.run(fetches, options=options, run_metadata=metadata)
    types = {node.name: node.op for graph in metadata.partition_graphs for node in graph.node}
    runs, requested, nodes = collections.Counter(), collections.Counter(), collections.Counter()
    for device in metadata.step_stats.dev_stats:
        for node in device.node_stats:
            op = types.get(node.node_name, "NoOp")
            runs[op] += 1
            requested[op] += sum(memory.total_bytes for memory in node.memory)
            if op != "NoOp":
                nodes[node.node_name] += 1
    return {"runs": runs, "requested": requested, "nodes": nodes}


def loop_and_gradient(start, weights):
    return tf.while_loop(
        lambda i, _: i < ITERATIONS,
        lambda i, value: (i + 1, tf.tanh(tf.matmul(value, weights, name="product"))),
        (0, start),
    )[1]


def while_session():
    v1.disable_eager_execution()
    weights = v1.get_variable("weights", (SIDE, SIDE))
    loss = tf.reduce_sum(loop_and_gradient(tf.ones((SIDE, SIDE)), weights))
    train = v1.train.GradientDescentOptimizer(0.01).minimize(loss)
    with session() as sess:
        sess.run(v1.global_variables_initializer())
        sess.run(train)
        return traced_run(sess, train)


def while_function():
    weights = tf.Variable(tf.random.normal((SIDE, SIDE)))

    @tf.function
    def gradient(start):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(loop_and_gradient(start, weights))
        return tape.gradient(loss, weights)

    gradient(tf.ones((SIDE, SIDE)))


def peak(device="CPU:0"):
    return tf.config.experimental.get_memory_info(device)["peak"]


def small_model():
    weights = tf.Variable(tf.ones((SIDE, SIDE)))

    def train(batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.tanh(tf.matmul(batch, weights, name="layer")))
        weights.assign_sub(0.01 * tape.gradient(loss, weights))
        return loss

    return weights, train


def mark_step():
    table = (ctypes.c_void_p * 2).in_dll(ctypes.CDLL(None), "steptape_api_table")
    ctypes.CFUNCTYPE(None)(table[1])()


def functions(*options):
    """Three epochs of four steps, with all that is no step around them."""
    weights, train = small_model()
    total = tf.Variable(0.0)
    if "eager" not in options:
        train = tf.function(train, jit_compile="xla" in options)
    reset = tf.function(lambda: total.assign(0.0))
    count = tf.function(lambda loss: total.assign_add(loss))

    @tf.function
    def validate(batch):
        return tf.reduce_sum(batch @ weights)

    for epoch in range(3):
        reset()
        for step in range(4):
            # The smaller batch is traced anew.
            count(train(tf.ones((7 if step == 3 else 8, SIDE))))
        for _ in range(2 * (epoch != 1)):
            validate(tf.ones((8, SIDE)))
        if "marks" in options:
            mark_step()
    tf.train.Checkpoint(weights=weights).write("saved")
    return {"total": float(total)}


def beside_pytorch(trainer):
    """Both frameworks run, and one trains."""
    import torch

    model = torch.nn.Linear(SIDE, SIDE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    if trainer != "pytorch-alone":
        train = tf.function(small_model()[1])
        load = tf.function(lambda: tf.random.normal((2000, SIDE)))
    for _ in range(4):
        if trainer == "tensorflow":
            train(load())
            continue
        if trainer == "pytorch":
            load()
        model(torch.ones(8, SIDE)).sum().backward()
        optimizer.step()


def sessions():
    """Two epochs of three steps. Each ends with a run that finds no more data."""
    v1.disable_eager_execution()
    data = v1.data.make_initializable_iterator(
        tf.data.Dataset.from_tensors(tf.ones((8, SIDE))).repeat(3)
    )
    weights = v1.get_variable("weights", (SIDE, SIDE))
    train = v1.train.AdamOptimizer().minimize(tf.reduce_sum(data.get_next() @ weights))
    validation = tf.reduce_sum(weights)
    saver = v1.train.Saver()
    with v1.Session() as sess:
        sess.run(v1.global_variables_initializer())
        for _ in range(2):
            sess.run(data.initializer)
            try:
                while True:
                    sess.run(train)
            except tf.errors.OutOfRangeError:
                sess.run(validation)
        saver.save(sess, "./saved", write_meta_graph=False)


def asynchronous():
    """Three runs that wait for a queue while they multiply, on one thread and with no training."""
    v1.disable_eager_execution()
    queue = tf.queue.FIFOQueue(1, tf.float32, shapes=[()])
    enqueue, dequeue = queue.enqueue(1.0), queue.dequeue()
    weights = v1.get_variable("weights", (600, 600))
    with tf.control_dependencies([queue.size()]):
        product = tf.function(lambda: weights @ weights @ weights)()
    config = v1.ConfigProto(inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with v1.Session(config=config) as sess:
        sess.run(v1.global_variables_initializer())
        # This way of running is no Session.run, and so no step.
        feed = sess._make_callable_from_options(CallableOptions(target=[enqueue.name]))
        for _ in range(3):
            timer = threading.Timer(WAIT_SECONDS, feed)
            timer.start()
            sess.run((dequeue, product))
            timer.join()
    return {"wait_seconds": WAIT_SECONDS}


def memory():
    """Threads allocate at once, so the peak depends on the order of their requests."""
    _, train = small_model()
    train = tf.function(train)

    @tf.function
    def branches():
        return [tf.reduce_sum(tf.random.normal((300 * n, 300), name=f"n{n}")) for n in range(1, 9)]

    for _ in range(5):
        train(tf.ones((8, SIDE)))
        branches()
    return {"peak": peak()}


def large_and_small():
    """All tensors live to the end. oneDNN's allocator has statistics for the large ones only."""
    tensors = [tf.fill((SIDE, SIDE), float(n)) for n in range(50)]
    small_bytes = sum(tensor.numpy().nbytes for tensor in tensors)
    tensors += [tf.random.normal((500 * n, 300)) for n in range(1, 5)]
    return {"peak": peak(), "small_bytes": small_bytes}


def second_gpu():
    """TensorFlow's GPU:0 is CUDA's device 1."""
    gpu = tf.config.list_physical_devices("GPU")[1]
    tf.config.set_visible_devices(gpu, "GPU")
    tf.config.experimental.set_memory_growth(gpu, True)
    train = tf.function(small_model()[1])
    for _ in range(5):
        train(tf.ones((5000, SIDE))).numpy()
    return {"peak": peak("GPU:0")}


def eager_on_gpu():
    _, train = small_model()
    for _ in range(5):
        train(tf.ones((500, SIDE)))
    with contextlib.suppress(ValueError):  # some allocators keep no statistics
        return {"peak": peak("GPU:0")}


def out_of_memory(side):
    held = tf.Variable(tf.zeros((1000, 1000)))
    with contextlib.suppress(ValueError):  # the plain allocator keeps no statistics
        print(json.dumps(tf.config.experimental.get_memory_info("CPU:0")))
    tf.function(lambda n: tf.fill((n, n), held[0, 0], name="huge"))(tf.constant(int(side)))


def long_training():
    """The input is slow from step 5,000, and after 50 such steps a node asks for too much."""
    _, train = small_model()

    def load(step):
        if step >= 5000:
            time.sleep(0.02)
        return step

    @tf.function
    def take_step(batches):
        step = next(batches)
        side = tf.where(step == 5050, 10**5, 1)
        return train(tf.ones((2, SIDE)) + tf.fill((side, side), 0.0, name="huge")[0, 0])

    data = tf.data.Dataset.range(5000).concatenate(
        tf.data.Dataset.range(5000, 6000).map(lambda i: tf.numpy_function(load, [i], tf.int64))
    )
    batches = iter(data)
    while True:
        take_step(batches)


def long_serving():
    weights, _ = small_model()
    predict = tf.function(lambda x: functools.reduce(tf.matmul, [weights] * 20, x))
    for _ in range(1000):
        predict(tf.ones((2, SIDE)))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
