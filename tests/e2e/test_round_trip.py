"""What is exported from any job, and read again, has the figures that the format can hold."""

import random
import shutil

import pytest
from support import ROOT, ask, steps_of
from traces import ALL_REDUCE, Trace

pytestmark = pytest.mark.sanitized

STEPS = 4
RUNS = ["pytorch", "pool", "peer", "graph"]
TIMES = ["accelerator_exec_micros", "cpu_exec_micros"]
BYTES = ["requested_bytes", "peak_bytes", "residual_bytes"]


class RandomJob(Trace):
    """Times are eighths of a microsecond, which floats hold exactly and exports must round."""

    def __init__(self, seed):
        super().__init__()
        self.rng, self.now, self.live, self.idle_from = random.Random(seed), 0, {}, {}
        for number in range(STEPS):
            start = self.later()
            for _ in range(self.rng.randint(2, 9)):
                self.span(depth=self.rng.randint(0, 2))
            self.step(number, start, self.later())

    def later(self):
        self.now += self.rng.randint(16, 160) / 8
        return self.now

    def span(self, depth):
        start, is_label = self.later(), depth and self.rng.random() < 0.5
        if depth:
            self.span(depth - 1)
        else:
            for _ in range(self.rng.randint(1, 4)):
                self.change_memory()
            self.run_on_device()
        names = ["encoder", "head"] if is_label else ["aten::mm", "aten::relu", "aten::copy_"]
        category = "user_annotation" if is_label else "cpu_op"
        self.add(category, self.rng.choice(names), start, self.later())

    def change_memory(self):
        if self.live and self.rng.random() < 0.4:
            address = self.rng.choice(list(self.live)[-2:])
            size = -self.live.pop(address)
        else:
            address, size = len(self.events) + 1, self.rng.randint(1, 9999)
            self.live[address] = size
        args = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": size}
        args |= {"Total Allocated": sum(self.live.values()), "Total Reserved": 1 << 20}
        event = {"ph": "i", "name": "[memory]", "pid": 900, "tid": 1, "args": args}
        self.events.append(event | {"ts": self.later() + self.shift})

    def run_on_device(self):
        name, stream = self.rng.choice(["gemm", ALL_REDUCE, "Memcpy HtoD"]), self.rng.choice([7, 8])
        call = "cudaMemcpyAsync" if name.startswith("Memcpy") else "cudaLaunchKernel"
        self.call(call, self.later(), self.later())
        start = max(self.now, self.idle_from.get(stream, 0)) + 1
        self.idle_from[stream] = start + self.rng.randint(16, 900) / 8
        self.work(name, start, self.idle_from[stream], stream, bytes=self.rng.randint(1, 99))


@pytest.fixture(params=[*range(8), *RUNS])
def source(request, tmp_path):
    if request.param in RUNS:
        return shutil.copytree(ROOT / "tests/formats/v1" / request.param, tmp_path / "run")
    return RandomJob(request.param).save(tmp_path / "trace.json")


def export(source, name, *options):
    path = source.with_name(name)
    return path, ask("export", "--format", name, *options, "-o", path, source)["steps"]


def figures(source, step, keys):
    nodes = ask("show", "scope", "--step", step, source)["nodes"]
    rows = {name: [node.get(key, 0) for key in keys] for name, node in nodes.items()}
    return {name: row for name, row in rows.items() if any(row)}


def test_a_trace_keeps_steps_and_device_time(source):
    path, numbers = export(source, "kineto")
    before = [step for step in steps_of(source) if step["step"] in numbers]
    assert len(before) >= 2
    keys = ["step", "wall_ns", "host_op_ns", "device_events", "device_sum_ns", "device_busy_ns"]
    for old, new in zip(before, steps_of(path), strict=True):
        assert [new[key] for key in keys] == [old[key] for key in keys]


def test_a_profile_keeps_each_nodes_time_and_bytes(source):
    path, numbers = export(source, "tfprof")
    for step in numbers[:: len(numbers) // 2]:
        assert figures(path, step, TIMES + BYTES) == figures(source, step, TIMES + BYTES) != {}


def test_run_metadata_keeps_each_nodes_device_time_and_bytes(source):
    path, _ = export(source, "run-metadata", "--step", 1)
    keys = [TIMES[0], *BYTES]
    before = {name.replace(":", "_"): row for name, row in figures(source, 1, keys).items()}
    assert figures(path, 0, keys) == before != {}


def test_a_memory_log_keeps_the_peak(source):
    path, _ = export(source, "memory-log")
    before, after = (
        {row["device"]: row["peak_allocated_bytes"] for row in ask("memory", it)["devices"]}
        for it in (source, path)
    )
    # A memory log lists the host beside its GPUs, and a run keeps that figure apart.
    host = ask("summary", source)["processes"][0].get("host_memory")
    assert after == before | ({-1: host["peak_allocated_bytes"]} if host else {})
    assert before
