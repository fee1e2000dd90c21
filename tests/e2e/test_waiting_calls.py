"""CUDA calls that hold up a stream or the host explain the time that a GPU is idle."""

import re
from pathlib import Path

import pytest
from support import BUILD, ROOT, record, run

MS = 1_000_000
STEPS = 4


def call_line(name, correlation):
    layer = "runtime" if name.startswith("cuda") else "driver"
    folder = Path(run(ROOT / "tools/cuda-headers", "13.2").stdout.strip())
    header = (folder / f"include/cupti_{layer}_cbid.h").read_text()
    number = re.findall(rf"_CBID_{name}(?:_v\d+)? += (\d+)", header)[0]
    return f"{layer} {number} {correlation} {name}"


def replay(tmp_path, name, call_ns):
    """Each step makes the call and then a launch. Its kernel runs from 8 ms to 10 ms."""
    lines, launch, other = [], call_line("cudaLaunchKernel", "{}"), call_line(name, "{}")
    for step in range(STEPS):
        start, first, own = MS + step * 10 * MS, len(lines) + 1, 2 * step + 1
        for offset, action in [
            (0, f"range ProfilerStep#{step}"),
            (1000, other.format(own)),
            (1000 + call_ns, f"end {first + 1}"),
            (2000 + call_ns, launch.format(own + 1)),
            (3000 + call_ns, f"kernel 0 7 {own + 1} {start + 8 * MS} {start + 10 * MS} work"),
            (4000 + call_ns, f"end {first + 3}"),
            (10 * MS - 1, f"end {first}"),
        ]:
            lines.append(f"{start + offset} 0 {action}\n")
    (tmp_path / "script").write_text("".join(lines))
    summary = record(tmp_path, BUILD / "bin/simgpu-replay", "script", simgpu=["--cuda", 13]).summary
    assert summary["lost"] == {}
    return summary["time_split"]["0"]


def largest_loss(split):
    losses = split["categories_ns"] | {"compute": 0}
    largest = max(losses, key=losses.get)
    assert losses[largest] / split["wall_ns"] == pytest.approx(0.8, abs=0.01)
    return largest


@pytest.mark.parametrize(
    "name",
    [
        "cuStreamWaitValue32",
        "cuStreamWaitValue64",
        "cuStreamBatchMemOp",
        "cuLaunchHostFunc",
        "cudaLaunchHostFunc",
        "cudaMemPrefetchAsync",
        "cuGreenCtxWaitEvent",
    ],
)
def test_work_that_starts_late_behind_such_a_call_waited_for_it(tmp_path, name):
    assert largest_loss(replay(tmp_path, name, 1000)) == "other_stream"


def test_without_one_the_cause_is_unknown(tmp_path):
    assert largest_loss(replay(tmp_path, "cuGreenCtxRecordEvent", 1000)) == "unknown"


@pytest.mark.parametrize(
    ("name", "category"),
    [
        ("cudaHostRegister", "allocator"),
        ("cuMemSetAccess", "allocator"),
        ("cudaGraphInstantiate", "host"),
        ("cuGraphExecUpdate", "host"),
    ],
)
def test_a_slow_call_is_named(tmp_path, name, category):
    split = replay(tmp_path, name, 8 * MS - 10_000)
    assert largest_loss(split) == category
    assert f"'cuda_call': '{name}'" in str(split)
