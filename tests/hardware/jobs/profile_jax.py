"""Usage: profile_jax.py STEPS. Runs a jitted function, for a while under JAX's profiler."""

import gzip
import json
from collections import Counter
from pathlib import Path

import jax
import numpy as np
from profiled_phases import run_phases


def stop(folder: Path) -> Counter[str]:
    jax.profiler.stop_trace()
    (trace,) = folder.rglob("*.trace.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    return Counter(event["name"] for event in events if "kernel_details" in event.get("args", {}))


if __name__ == "__main__":
    values = jax.device_put(np.ones((512, 512), np.float32), jax.devices("gpu")[0])
    function = jax.jit(lambda x: jax.numpy.exp(-x * x))
    run_phases(lambda: function(values).block_until_ready(), jax.profiler.start_trace, stop)
