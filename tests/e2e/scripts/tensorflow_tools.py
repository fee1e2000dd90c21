"""TensorFlow's own tools, for test_real_tools.py. One process serves all, as each takes seconds.

Usage: tensorflow_tools.py ORACLES. A line of input is [function, argument...], and its answer a
line of JSON.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import json_format, text_format, unknown_fields
from tensorflow.core.framework import cost_graph_pb2, log_memory_pb2
from tensorflow.core.profiler import tfprof_log_pb2
from tensorflow.python.client import timeline
from tensorflow.python.profiler import tfprof_logger

sys.path.insert(0, sys.argv[1])
import tfprof_oracle

v1 = tf.compat.v1
STEPS = 3


def oracle(*arguments):
    sys.argv[1:] = arguments
    with tempfile.TemporaryFile("w+") as output:
        os.dup2(output.fileno(), 1)
        assert tfprof_oracle.main() == 0
        output.seek(0)
        return json.load(output)


def gated_cell(inputs, state, weights):
    update, candidate = tf.split(tf.concat([inputs, state], 1) @ weights, 2, axis=1)
    return tf.sigmoid(update) * state + (1 - tf.sigmoid(update)) * tf.tanh(candidate)


def tagger(tokens):
    """What the public files lack: a branch, sparse gradients, an iterator and float attributes."""
    with v1.variable_scope("embed"), tf.device("/cpu:1"):
        vectors = tf.nn.embedding_lookup(v1.get_variable("table", [50, 16]), tokens)
    with v1.variable_scope("recurrent"):
        weights = v1.get_variable("weights", [32, 32], use_resource=False)
        _, state = tf.while_loop(
            lambda i, _: i < 5,
            lambda i, state: (i + 1, gated_cell(vectors[:, i], state, weights)),
            (0, tf.zeros([8, 16])),
        )
    with v1.variable_scope("head"):
        normal, _, _ = v1.nn.fused_batch_norm(state[:, None, None], tf.ones(16), tf.zeros(16))
        hidden = tf.nn.leaky_relu(normal[:, 0, 0])
        hidden = tf.cond(tokens[0, 0] > 0, lambda: tf.nn.dropout(hidden, 0.1), lambda: hidden)
        return hidden @ v1.get_variable("weights", [16, 4])


def build_model(folder):
    """Writes each file as binary and as text. The middle step only evaluates."""
    v1.disable_control_flow_v2()
    files = {}
    with tf.Graph().as_default() as graph:
        tokens = v1.placeholder(tf.int32, [None, 5], name="tokens")
        labels = v1.data.make_one_shot_iterator(tf.data.Dataset.range(4).repeat().batch(8))
        logits = tagger(tokens)
        loss = v1.losses.sparse_softmax_cross_entropy(labels.get_next(), logits)
        train = v1.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
        note = tf.constant('"quoted" \\ \x00\xff } größe', name="note")
        config = v1.ConfigProto(device_count={"CPU": 2})
        config.graph_options.build_cost_model = 1
        options = v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE, output_partition_graphs=True)
        with v1.Session(config=config) as session:
            session.run(v1.global_variables_initializer())
            for step in range(STEPS):
                files[f"run_meta_{step}"] = metadata = v1.RunMetadata()
                feed = {tokens: np.full((8, 5), step)}
                session.run([loss, note] if step == 1 else train, feed, options, metadata)
        files["op_log"] = tfprof_logger.merge_default_with_oplog(graph, run_meta=metadata)
        files["graph"] = graph.as_graph_def(add_shapes=True)
    for name, message in files.items():
        tf.io.write_graph(message, f"{folder}/binary", name, as_text=False)
        tf.io.write_graph(message, f"{folder}/text", name)
        Path(folder, "brief").mkdir(exist_ok=True)
        Path(folder, "brief", name).write_text(
            text_format.MessageToString(
                message, as_one_line=True, pointy_brackets=True, use_short_repeated_primitives=True
            )
        )


def profile_as_text(source, target):
    profile = tfprof_log_pb2.ProfileProto.FromString(Path(source).read_bytes())
    Path(target).write_text(text_format.MessageToString(profile))


def assert_all_fields_known(message):
    assert not len(unknown_fields.UnknownFieldSet(message)), message
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for child in [value] if hasattr(value, "ListFields") else value:
                assert_all_fields_known(child)


def as_plain(message):
    """With its 64-bit integers as numbers, which protobuf's JSON has as strings."""

    def with_numbers(fields):
        return {
            key: int(value) if isinstance(value, str) and value.lstrip("-").isdigit() else value
            for key, value in fields.items()
        }

    assert_all_fields_known(message)
    text = json_format.MessageToJson(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    return json.loads(text, object_hook=with_numbers)


def read_run_metadata(path):
    metadata = v1.RunMetadata.FromString(Path(path).read_bytes())
    metadata.ClearField("partition_graphs")
    return as_plain(metadata)


def open_run_metadata(path):
    """Through the public interfaces, as a user would."""
    metadata = v1.RunMetadata.FromString(Path(path).read_bytes())
    with tf.Graph().as_default() as graph:
        profiler = v1.profiler.Profiler(graph)
        profiler.add_step(0, metadata)
        builder = v1.profiler.ProfileOptionBuilder
        options = builder(builder.time_and_memory(0, 0)).with_empty_output().build()
        root = profiler.profile_name_scope(options | {"account_displayed_op_only": False})
        del profiler
    chrome_trace = timeline.Timeline(metadata.step_stats).generate_chrome_trace_format(
        show_memory=True
    )
    return {"root": tfprof_oracle.figures(root, "total_"), "timeline": json.loads(chrome_trace)}


def read_cost_model(path):
    return as_plain(cost_graph_pb2.CostGraphDef.FromString(Path(path).read_bytes()))["node"]


def read_memory_log(path):
    """The kind of each record, all of which must parse."""
    kinds = []
    for line in Path(path).read_text().splitlines():
        kind, body = line.split("__LOG_MEMORY__ ")[1].split(" ", 1)
        text_format.Parse(body[1:-1], getattr(log_memory_pb2, kind)())
        kinds.append(kind)
    return kinds


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), file=answers, flush=True)


main()
