"""Replaying recordings and raw buffers, and simgpu's buffers in the hands of NVIDIA's own CUPTI."""

from __future__ import annotations

import json
import re
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
from test_simgpu import BUILD, CLIENT, PROGRAMS, ROOT, WORK, WORKLOAD, Run, simgpu, trace

REPLAY = BUILD / "bin/simgpu-replay"
CAPTURE = BUILD / "lib/libcupti-capture.so"
CONVERTER = ROOT / "tests/simgpu/replay/from_kineto.py"
VERSIONS = re.findall(r"^\d+\.\d+", (ROOT / "tools/cuda-versions.txt").read_text(), re.MULTILINE)
EPOCH_US = 1_700_000_000_000_000


def event(category: str, name: str, thread: int, start: str, duration: str, **args: int) -> str:
    """Times are written as text, because a double cannot hold them."""
    whole, _, fraction = start.partition(".")
    fields = json.dumps({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread})
    times = f'"ts": {EPOCH_US + int(whole)}.{fraction or 0}, "dur": {duration}'
    return f'{fields[:-1]}, {times}, "args": {json.dumps(args)}}}'


# Out of order, on two threads, with a silence of an hour, an empty op and a kernel with no launch.
EVENTS = [
    event("kernel", "void late<int>(int)", 7, "900.001", "5.5", device=1, stream=7, correlation=41),
    event("cpu_op", "aten::mm", 10, "10", "30"),
    event("user_annotation", "ProfilerStep#3", 10, "10", "500"),
    event("cpu_op", "aten::empty", 10, "10", "0"),
    event("cuda_runtime", "cudaLaunchKernel", 10, "20.125", "4", cbid=211, correlation=41),
    event("cpu_op", "backward", 11, "22", "100"),
    event("cuda_driver", "cuMemcpyAsync", 11, "23", "7", cbid=306, correlation=42),
    event("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 9, "35", "2", device=0, stream=9,
          correlation=42, bytes=64),
    event("gpu_memset", "Memset (Device)", 9, "1", "3", device=0, stream=9, correlation=5),
    event("cpu_op", "afterwards", 10, "3600000000", "1"),
]  # fmt: skip


def replay(folder: Path, options: str, status: int = 0) -> Run:
    attach = {"CUDA_INJECTION64_PATH": CLIENT, "NVTX_INJECTION64_PATH": CLIENT}
    return simgpu(
        folder, options, REPLAY, "script", status=status, SIMGPU_CLIENT="print-calls", **attach
    )


def test_recording_is_replayed_with_its_times_threads_and_ids(tmp_path: Path) -> None:
    (tmp_path / "trace.json").write_text(f'{{"traceEvents": [{",".join(EVENTS)}]}}')
    subprocess.run([sys.executable, CONVERTER, "trace.json", "script"], cwd=tmp_path, check=True)
    assert "--devices 2" in replay(tmp_path, "", status=2).stderr
    run = replay(tmp_path, "--devices 2")

    (shift,) = re.findall(r'"monotonic_shift_ns": (-?\d+)', run.stdout)
    origin = EPOCH_US * 1000 + int(shift)
    ends = {line["id"]: line["monotonic"] - origin for line in run.saw("end")}
    assert [(x["name"], x["monotonic"] - origin, ends[x["id"]]) for x in run.saw("start")] == [
        ("ProfilerStep#3", 10_000, 510_000),
        ("aten::mm", 10_000, 40_000),
        ("aten::empty", 10_000, 10_000),
        ("backward", 22_000, 122_000),
        ("afterwards", 3_600_000_000_000, 3_600_000_001_000),
    ]
    calls = [line for line in run.saw("enter", "exit") if line["correlation"] > 40]
    assert [(line["correlation"], line["monotonic"] - origin) for line in calls] == [
        (41, 20_125),
        (42, 23_000),
        (41, 24_125),
        (42, 30_000),
    ]
    threads = {line["name"]: line["thread"] for line in run.saw("start")}
    assert calls[0]["thread"] == threads["aten::mm"] != threads["backward"] == calls[1]["thread"]

    (offset,) = {line["realtime"] - line["monotonic"] for line in calls}
    records = [line for line in run.saw(*WORK, "runtime", "driver") if line["correlation"] > 4]
    origin += offset
    assert {(x["what"], x["start"] - origin, x["end"] - origin) for x in records} == {
        ("memset", 1_000, 4_000),
        ("runtime", 20_125, 24_125),
        ("driver", 23_000, 30_000),
        ("memcpy", 35_000, 37_000),
        ("kernel", 900_001, 905_501),
    }
    assert [(x["name"], x["device"]) for x in run.saw("kernel")] == [("void late<int>(int)", 1)]


@pytest.mark.parametrize(
    "script",
    [
        "",
        "5 0 range a\n4 0 end 1\n",
        "5 0 end 1\n",
        "5 0 jump\n",
        "5 0 kernel 0 7 1 6\n",
        "5 0 memcpy 0 7 1 6 9 64 disk device 0 0\n",
    ],
)
def test_bad_script_is_refused(tmp_path: Path, script: str) -> None:
    (tmp_path / "script").write_text(script)
    assert replay(tmp_path, "", status=2).stderr.startswith("simgpu-replay: script:")


def capture(folder: Path, scenario: str, options: str, **variables: str) -> Run:
    settings = {"CUDA_INJECTION64_PATH": str(CAPTURE), "CUPTI_CAPTURE_FILE": "saved", **variables}
    run = simgpu(folder, options, WORKLOAD, *scenario.split(), status=0, **settings)
    assert run.stderr == ""
    return run


@pytest.mark.parametrize(("version", "number"), [("12.4", 22), ("13.5", 130501)])
def test_saved_buffers_are_replayed(tmp_path: Path, version: str, number: int) -> None:
    saved = capture(tmp_path, "launches 6000", f"--cupti-version {version} --quirk reused-names")
    run = trace(tmp_path, "idle", "--replay-buffers saved")
    assert run.saw("subscribed")[0]["version"] == number
    shift = min(x["start"] for x in run.saw("kernel")) - saved.ledger[0]["start_ns"]
    assert shift > 0
    assert Counter((x["name"], x["start"], x["end"]) for x in run.saw("kernel")) == Counter(
        (x["name"], x["start_ns"] + shift, x["end_ns"] + shift) for x in saved.ledger
    )


def test_saved_file_keeps_to_its_limit(tmp_path: Path) -> None:
    capture(tmp_path, "launches 20000", "", CUPTI_CAPTURE_LIMIT="1500000")
    data = (tmp_path / "saved").read_bytes()
    _, omitted_buffers = struct.unpack("=QQ", data[-16:])
    assert 1_000_000 < len(data) <= 1_500_000 and omitted_buffers > 0
    assert 0 < len(trace(tmp_path, "idle", "--replay-buffers saved").saw("kernel")) < 20000


def test_damaged_saved_file_is_refused(tmp_path: Path) -> None:
    capture(tmp_path, "launches", "--cupti-version 13.5")
    data = (tmp_path / "saved").read_bytes()
    (tmp_path / "saved").write_bytes(data[:12] + struct.pack("=I", 18) + data[16:])
    assert "does not divide" in trace(tmp_path, "idle", "--replay-buffers saved", status=2).stderr


# The structures behind the kinds of record that the scenarios below give, without their suffixes.
STRUCTURES = {
    1: "Memcpy",
    2: "Memset",
    4: "API",
    5: "API",
    8: "Device",
    9: "Context",
    10: "Kernel",
    17: "Overhead",
    22: "MemcpyPtoP",
    36: "CudaEvent",
    38: "Synchronization",
    49: "Memory",
    50: "MemoryPool",
}


def sizes_in_headers(include: Path, folder: Path) -> dict[int, int]:
    """The size of the newest structure of each kind."""
    headers = "".join(header.read_text() for header in include.glob("cupti_activity*.h"))
    source = "#include <cupti.h>\n#include <stdio.h>\nint main(void) {"
    for base in STRUCTURES.values():
        suffixes = re.findall(rf"}}\s*CUpti_Activity{base}(\d*)\s*;", headers)
        newest = max(suffixes, key=lambda suffix: int(suffix or 0))
        source += f'printf("%zu ", sizeof(CUpti_Activity{base}{newest}));'
    (folder / "sizes.c").write_text(source + "}")
    subprocess.run(["cc", "-isystem", include, "sizes.c", "-o", "sizes"], cwd=folder, check=True)
    sizes = subprocess.run([folder / "sizes"], capture_output=True, check=True).stdout.split()
    return dict(zip(STRUCTURES, map(int, sizes), strict=True))


def ask(library: Path, folder: Path, arguments: list[str], *prefix: str | Path) -> Any:
    command = [*prefix, sys.executable, PROGRAMS / "real_cupti.py", library, *arguments]
    return json.loads(subprocess.check_output(command, cwd=folder))


@pytest.mark.full
@pytest.mark.matrix
@pytest.mark.parametrize("version", VERSIONS)
def test_real_cupti_agrees_on_symbols_and_sizes(tmp_path: Path, version: str) -> None:
    command = [str(ROOT / "tools/cuda-headers"), version]
    folder = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    name = f"libcupti.so.{version[:2]}"
    sources = [ROOT / "tests/simgpu" / file for file in ("cupti/functions.def", "CMakeLists.txt")]
    symbols = sorted(
        {s for file in sources for s in re.findall(r"cupti[A-Z]\w+", file.read_text())}
    )
    launcher = (BUILD / "bin/simgpu", "--cupti-version", version, "--")

    # Without a driver, CUPTI 13.2 crashes on any call, and later ones refuse every call.
    walks = version < "13.2"
    real = Path(folder) / "lib" / name
    sizes = set()
    for scenario in ("launches", "copies", "streams", "peer", "pool"):
        saved = capture(tmp_path, scenario, f"--cupti-version {version} --devices 2")
        present, records = ask(Path(name), tmp_path, ["saved", *symbols], *launcher)
        assert sum(kind in (1, 2, 10, 22) for kind, _ in records) == len(saved.ran(*WORK))
        sizes |= {(kind, size) for kind, size in records}
        if walks:
            assert ask(real, tmp_path, ["saved"])[1] == records
    assert ask(real, tmp_path, ["-", *symbols]) == [present, []]
    assert sizes == set(sizes_in_headers(Path(folder) / "include", tmp_path).items())
