"""The side of views_speed.py that needs TensorFlow.

tfprof_peer.py write FOLDER STEPS   a made-up model's files, and tfprof's profile of them
tfprof_peer.py time INPUT           prints what tfprof takes to load either, and for each view
"""

import json
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from google._upb import _message
from tensorflow.core.profiler import tfprof_log_pb2, tfprof_options_pb2, tfprof_output_pb2
from tensorflow.python.util import _pywrap_tfprof as tfprof

TOWERS, LAYERS = 100, 20
OPS = ["Conv2D", "BiasAdd", "FusedBatchNorm", "Relu", "Add"]
DEVICE = "/job:localhost/replica:0/task:0/device:GPU:0"


def describe() -> tuple[Any, Any]:
    """Short chains, since tfprof's graph view copies each row once for every row above it."""
    graph, log = tf.compat.v1.GraphDef(), tfprof_log_pb2.OpLogProto()
    log.id_to_string.update(enumerate(["", "model.py", "main", "tower", "layer"]))
    for tower in range(TOWERS):
        inputs: list[str] = []
        for layer in range(LAYERS):
            for line, op in enumerate(OPS):
                name = f"tower{tower}/layer{layer}/{op}"
                graph.node.add(name=name, op=op, input=inputs)
                inputs = [name]
                entry = log.log_entries.add(name=name, float_ops=1000 * line)
                for function, number in enumerate([tower, layer, line], start=2):
                    entry.code_def.traces.add(file_id=1, function_id=function, lineno=number + 1)
    return graph, log


def run_step(graph: Any, step: int) -> Any:
    """Each node has a record of its launch, with an allocation, and one of its kernel."""
    generator, metadata = random.Random(step), tf.compat.v1.RunMetadata()
    host = metadata.step_stats.dev_stats.add(device=DEVICE)
    streams = metadata.step_stats.dev_stats.add(device=DEVICE + "/stream:all")
    now = 1_700_000_000_000_000 + step * 1_000_000
    for node in graph.node:
        launch, kernel, size = (generator.randint(5, 50) for _ in range(3))
        size *= 4096
        record = host.node_stats.add(
            node_name=node.name, all_start_micros=now, op_end_rel_micros=launch
        )
        memory = record.memory.add(
            allocator_name="GPU_0_bfc",
            total_bytes=size,
            peak_bytes=size,
            live_bytes=size,
            allocator_bytes_in_use=size,
        )
        memory.allocation_records.add(alloc_micros=now, alloc_bytes=size)
        memory.allocation_records.add(alloc_micros=now + launch + 1, alloc_bytes=-size)
        record.output.add().tensor_description.allocation_description.requested_bytes = size
        now += launch + 2
        streams.node_stats.add(
            node_name=f"{node.name}:{node.op}", all_start_micros=now, op_end_rel_micros=kernel
        )
    return metadata


def add_steps(folder: Path) -> None:
    tfprof.NewProfiler((folder / "graph").read_bytes(), (folder / "op_log").read_bytes())
    for step, path in enumerate(sorted(folder.glob("run_meta_*"))):
        tfprof.AddStep(step, b"", path.read_bytes(), b"")


def write(folder: Path, steps: int) -> int:
    graph, log = describe()
    files = folder / "run-metadata"
    files.mkdir()
    (files / "graph").write_bytes(graph.SerializeToString())
    (files / "op_log").write_bytes(log.SerializeToString())
    for step in range(steps):
        (files / f"run_meta_{step:04}").write_bytes(run_step(graph, step).SerializeToString())
    add_steps(files)
    tfprof.WriteProfile(str(folder / "profile"))
    return 2 * steps * len(graph.node)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[dict[str, Any], Any]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}, result


def time_views(path: Path) -> dict[str, Any]:
    options = tfprof_options_pb2.OptionsProto(
        max_depth=10_000,
        step=-1,
        order_by="micros",
        account_type_regexes=[".*"],
        start_name_regexes=[".*"],
        show_name_regexes=[".*"],
        select=["micros", "bytes"],
        output="none",
    ).SerializeToString()
    load = (add_steps, path) if path.is_dir() else (tfprof.ProfilerFromFile, str(path))
    report = {"load": timed(*load)[0]}
    _message.SetAllowOversizeProtos(True)
    for view in ("scope", "op", "graph", "code"):
        report[view], answer = timed(tfprof.Profile, view, options)
        kind = "MultiGraphNodeProto" if view in ("op", "code") else "GraphNodeProto"
        root = getattr(tfprof_output_pb2, kind).FromString(answer)
        report[view]["totals"] = {
            figure: getattr(root, f"total_{figure}")
            for figure in ("exec_micros", "accelerator_exec_micros", "requested_bytes", "float_ops")
        }
    return report


if __name__ == "__main__":
    path = Path(sys.argv[2])
    print(json.dumps(write(path, int(sys.argv[3])) if sys.argv[1] == "write" else time_views(path)))
