"""Writes and reads PyTorch profiler traces. Times are microseconds."""

import gzip
import json
from decimal import Decimal

DEVICE_CATEGORIES = {"kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset"}
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


class Trace:
    def __init__(self, shift=1000, **header):
        self.events, self.shift, self.header, self.correlation = [], shift, header, 0

    def add(self, category, name, start, end, tid=1, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": 900, "tid": tid, "args": args}
        self.events.append(event | {"ts": start + self.shift, "dur": end - start})

    def step(self, number, start, end):
        self.add("user_annotation", f"ProfilerStep#{number}", start, end)

    def op(self, name, start, end, **args):
        self.add("cpu_op", name, start, end, **args)

    def call(self, name, start, end, tid=1):
        self.correlation += 1
        self.add("cuda_runtime", name, start, end, tid, correlation=self.correlation)
        return self.correlation

    def work(self, name, start, end, stream=7, device=0, **args):
        """Of the last call."""
        category = "gpu_memcpy" if name.startswith("Memcpy") else "kernel"
        args |= {"stream": stream, "device": device, "correlation": self.correlation}
        self.add(category, name, start, end, stream, **args)

    def launch(self, op, at, start, end, kernel="kernel", tid=1, stream=7, **args):
        """An op of 10 us from `at`, whose launch is from 6 to 8 us into it."""
        self.op(op, at, at + 10, tid=tid, **args)
        self.call("cudaLaunchKernel", at + 6, at + 8, tid)
        self.work(kernel, start, end, stream)

    def save(self, path):
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({**self.header, "traceEvents": self.events}))
        return path


def whole_trace(path):
    trace = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)
    return {"traceEvents": trace} if isinstance(trace, list) else trace


def slices_in(path):
    """With `start` and `end` in whole nanoseconds."""
    events = whole_trace(path)["traceEvents"]
    return [
        e | {"start": int(e["ts"] * 1000), "end": int((e["ts"] + e.get("dur", 0)) * 1000)}
        for e in events
        if e.get("ph") == "X"
    ]


def work_in(slices):
    return [e for e in slices if e.get("cat") in DEVICE_CATEGORIES and e["ts"] > 0]
