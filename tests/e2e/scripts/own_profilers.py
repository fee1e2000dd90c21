"""Jobs with a profiler of their own. Usage: own_profilers.py JOB FOLDER. Prints what that got."""

import collections
import contextlib
import gzip
import json
import sys
import time
import warnings
from pathlib import Path


def pytorch_step():
    import torch

    model = torch.nn.Linear(64, 64).cuda()
    optimizer, inputs = torch.optim.SGD(model.parameters(), 0.1), torch.ones(8, 64, device="cuda")

    def step():
        """It never waits, so the host runs ahead."""
        optimizer.zero_grad()
        torch.cuda._sleep(3_000_000)
        model(inputs).sum().backward()
        optimizer.step()

    return step


def count_kineto(trace):
    """Events by category, name and the op that they are joined to."""
    events = [e for e in json.loads(trace.read_text())["traceEvents"] if e["ph"] == "X"]
    ops = {e["args"]["External id"]: e["name"] for e in events if e["cat"] == "cpu_op"}
    return collections.Counter(
        f"{e['cat']} {e['name']} {ops.get(e.get('args', {}).get('External id'))}" for e in events
    )


def pytorch(folder):
    """A profile of the CPU alone, three scheduled ones, and one more of the CPU."""
    import torch
    from torch.profiler import ProfilerActivity, profile, schedule

    step, traces = pytorch_step(), []

    def save(profiler):
        profiler.export_chrome_trace(str(folder / f"{len(traces)}.json"))
        traces.append(count_kineto(folder / f"{len(traces)}.json"))

    def profile_cpu():
        with profile(activities=[ProfilerActivity.CPU], on_trace_ready=save):
            step(), step()

    step(), step(), profile_cpu()
    with profile(schedule=schedule(wait=2, warmup=1, active=2, repeat=3), on_trace_ready=save) as p:
        for _ in range(18):
            step(), torch.cuda.synchronize(), p.step()
    profile_cpu(), step(), step(), torch.cuda.synchronize()
    return traces


def proton(folder, inner=contextlib.nullcontext):
    import torch
    import triton.profiler

    step = pytorch_step()
    for number in range(15):
        if number == 5:
            triton.profiler.start(str(folder / "proton"))
        with triton.profiler.scope("step"), (inner if number == 7 else contextlib.nullcontext)():
            step(), torch.cuda.synchronize()
        if number == 9:
            triton.profiler.finalize()

    def count(node):
        return node["metrics"].get("count", 0) + sum(map(count, node["children"]))

    return count(json.loads((folder / "proton.hatchet").read_text())[0])


def nested(folder):
    """PyTorch's profiler is refused inside Proton's profile, which goes on."""
    import torch

    return proton(folder, torch.profiler.profile)


def jax(folder):
    """Two profiles, and then a compilation that is guided by a third."""
    import jax._src.hardware_utils

    jax._src.hardware_utils.has_visible_nvidia_gpu = lambda: True  # It looks for device files.
    import numpy

    values, kernels = jax.device_put(numpy.ones((256, 256), "f")), []
    function = jax.jit(lambda x: jax.numpy.tanh(x) + 1)

    def call(function, times):
        for _ in range(times):
            function(values).block_until_ready()
        time.sleep(0.01)

    for name in ("first", "second"):
        call(function, 10)
        with jax.profiler.trace(folder / name):
            call(function, 7)
        (trace,) = (folder / name).rglob("*.trace.json.gz")
        kernels.append(gzip.decompress(trace.read_bytes()).count(b"kernel_details"))
    jax.config.update("jax_enable_pgle", True)
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        call(jax.jit(lambda x: jax.numpy.sin(x) * 2), 6)
    call(function, 10)
    return {
        "kernels": kernels,
        "empty_profiles": sum("empty trace" in str(w.message) for w in heard),
    }


print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))))
