"""simgpu itself: its launcher, its model of a GPU, and its CUPTI. It also holds the helpers."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("STEPTAPE_BUILD", "build")
PROGRAMS = ROOT / "tests/simgpu/programs"
SIMGPU = BUILD / "bin/simgpu"
WORKLOAD = BUILD / "bin/simgpu-workload"
CLIENT = BUILD / "lib/simgpu/libsimgpu-client.so"
WORK = ("kernel", "memcpy", "memset")
LAUNCH_KERNEL = 211

Line = dict[str, Any]


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    ledger: list[Line]

    def ran(self, *kinds: str) -> list[Line]:
        """What the ledger says."""
        return [line for line in self.ledger if line["kind"] in kinds]

    def saw(self, *whats: str) -> list[Line]:
        """What the client was given."""
        lines = (json.loads(line) for line in self.stdout.splitlines())
        return [line for line in lines if line.get("what") in whats]

    def spoiled(self, quirk: str) -> set[int]:
        """The correlation ids that a quirk touched, of which there must be some."""
        found = {line["correlation"] for line in self.ran("quirk") if line["name"] == quirk}
        assert found
        return found


def simgpu(
    folder: Path, options: str, *command: str | Path, status: int = 0, **variables: str | Path
) -> Run:
    ledger = folder / "ledger"
    result = subprocess.run(
        [SIMGPU, "--ledger", ledger, *options.split(), "--", *command],
        cwd=folder,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == status, result.stderr
    lines = ledger.read_text().splitlines() if ledger.exists() else []
    return Run(result.returncode, result.stdout, result.stderr, [json.loads(x) for x in lines])


def trace(
    folder: Path, scenario: str, options: str = "", client: str = "", status: int = 0, **more: str
) -> Run:
    """Run a workload under the test client."""
    return simgpu(
        folder,
        options,
        WORKLOAD,
        *scenario.split(),
        status=status,
        CUDA_INJECTION64_PATH=CLIENT,
        SIMGPU_CLIENT=client,
        **more,
    )


def ledger_work(run: Run) -> Counter[tuple[Any, ...]]:
    keys = ("kind", "device", "stream", "correlation", "start_ns", "end_ns")
    return Counter(tuple(line[key] for key in keys) for line in run.ran(*WORK))


def client_work(run: Run) -> Counter[tuple[Any, ...]]:
    keys = ("what", "device", "stream", "correlation", "start", "end")
    return Counter(tuple(line[key] for key in keys) for line in run.saw(*WORK))


def by_correlation(lines: list[Line]) -> dict[int, Line]:
    return {line["correlation"]: line for line in lines}


def test_status_signals_and_preloads_pass_through(tmp_path: Path) -> None:
    simgpu(tmp_path, "", "sh", "-c", "exit 7", status=7)
    simgpu(tmp_path, "", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    simgpu(tmp_path, "", "no-such-command", status=127)
    run = simgpu(tmp_path, "", "sh", "-c", "echo $LD_PRELOAD", LD_PRELOAD="libm.so.6")
    assert run.stdout.startswith("libm.so.6:") and "libcuda.so.1" in run.stdout
    assert not (tmp_path / "ledger").exists()


@pytest.mark.parametrize(
    "options",
    [
        "--cuda 11",
        "--devices 0",
        "--devices 17",
        "--memory 1X",
        "--cupti-version 12.7",
        "--quirk nonsense",
        "--quirk drops=0",
        "--quirk nested-ids=2",
        "--allow nonsense",
        "--ledger missing/ledger",
        "--replay-buffers missing",
    ],
)
def test_bad_options_are_refused(tmp_path: Path, options: str) -> None:
    assert simgpu(tmp_path, options, "true", status=2).stderr.startswith("simgpu: ")


def test_driver_api_through_dlopen(tmp_path: Path) -> None:
    run = simgpu(tmp_path, "--memory 4M", sys.executable, PROGRAMS / "driver_only.py")
    assert run.stderr == "simgpu: cuArrayCreate_v2 is not modelled\n"
    kinds = [line["kind"] for line in run.ledger]
    assert kinds == ["alloc", "memcpy", "memset", "memcpy", "kernel", "free"]


def test_each_process_can_have_its_own_ledger(tmp_path: Path) -> None:
    simgpu(tmp_path, "--ledger own-%p", "sh", "-c", '"$0" launches 3; "$0" launches 5', WORKLOAD)
    assert sorted(len(f.read_text().splitlines()) for f in tmp_path.glob("own-*")) == [3, 5]


def test_streams_overlap_honour_waits_and_really_take_time(tmp_path: Path) -> None:
    run = simgpu(tmp_path, "", WORKLOAD, "streams", "20")
    assert run.ran("kernel")[-1]["end_ns"] <= time.time_ns()
    kernels = run.ran("kernel")
    steps = list(zip(kernels[0::3], kernels[1::3], kernels[2::3], strict=True))
    assert all(p["duration_ns"] == 2_000_000 and c["start_ns"] > p["end_ns"] for p, _, c in steps)
    assert any(overlap["end_ns"] < produce["end_ns"] for produce, overlap, _ in steps)
    assert all(b[0]["start_ns"] > a[2]["end_ns"] for a, b in pairwise(steps))


@pytest.mark.parametrize(
    ("scenario", "count"),
    [
        ("launches 3000", 3000),
        ("copies", 20),
        ("threads", 400),
        ("streams", 15),
        ("peer", 15),
        ("graph", 20),
        ("pool", 5),
        ("virtual", 5),
        ("fork", 21),
        ("reset", 20),
    ],
)
def test_records_equal_the_ledger(tmp_path: Path, scenario: str, count: int) -> None:
    run = trace(tmp_path, scenario, "--devices 2", "small-buffers")
    assert ledger_work(run).total() == count
    assert client_work(run) == ledger_work(run)
    calls = by_correlation(run.saw("runtime", "driver"))
    for work in run.ran(*WORK):
        call = calls[work["correlation"]]
        assert call["thread"] == work["thread"] and call["start"] < work["start_ns"]


@pytest.mark.parametrize(
    ("options", "version", "no_stream"),
    [
        ("", 130202, 0),
        ("--cupti-version 12.1", 18, 0xFFFFFFFF),
        ("--cupti-version 13.1", 130101, 0xFFFFFFFF),
        ("--cupti-version future", 139900, 0),
    ],
)
def test_versions(tmp_path: Path, options: str, version: int, no_stream: int) -> None:
    if not options and not (BUILD / "lib/simgpu/13").exists():
        version, no_stream = 26, 0xFFFFFFFF
    run = trace(tmp_path, "copies", options)
    assert run.saw("subscribed")[0]["version"] == version
    assert {line["stream"] for line in run.saw("alloc")} == {no_stream}
    assert client_work(run) == ledger_work(run)
    assert bool(run.saw("other")) == ("future" in options)


def test_cuda_option_offers_one_runtime_and_its_cupti(tmp_path: Path) -> None:
    runtimes = sorted(BUILD.glob("lib/simgpu/1?/libcudart.so.1?"))
    assert runtimes
    for runtime in runtimes:
        major = runtime.parent.name
        run = simgpu(tmp_path, f"--cuda {major}", "sh", "-c", "echo $LD_PRELOAD")
        names = [Path(path).name for path in run.stdout.strip().split(":")]
        offered = [name for name in names if name.startswith(("libcudart", "libcupti"))]
        assert offered == [f"libcudart.so.{major}", f"libcupti.so.{major}"]


def test_future_records_are_larger(tmp_path: Path) -> None:
    def delivered_bytes(version: str) -> int:
        run = trace(tmp_path, "idle", f"--cupti-version {version}")
        return sum(line["bytes"] for line in run.saw("complete"))

    assert delivered_bytes("future") > delivered_bytes("13.5") > delivered_bytes("12.1")


def test_missing_cupti(tmp_path: Path) -> None:
    assert trace(tmp_path, "launches", "--no-cupti").saw("no-cupti")


def test_records_are_shuffled_by_seed(tmp_path: Path) -> None:
    def order(seed: int) -> list[int]:
        run = trace(tmp_path, "launches", f"--seed {seed}")
        return [line["correlation"] for line in run.saw("kernel")]

    first = order(1)
    assert sorted(first) != first == order(1) != order(2)


@pytest.mark.parametrize(("version", "per_thread"), [("12.8", False), ("13.2", True)])
def test_buffers_by_thread(tmp_path: Path, version: str, per_thread: bool) -> None:
    run = trace(tmp_path, "threads", f"--cupti-version {version}")
    requesters = {line["thread"] for line in run.saw("request")}
    assert len(requesters) == (5 if per_thread else 1)
    (worker,) = {line["thread"] for line in run.saw("complete")}
    assert worker not in requesters | {line["thread"] for line in run.ledger}


def test_thread_ids_are_not_the_systems_by_default(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", client="default-thread-ids")
    assert run.ledger[0]["thread"] not in {line["thread"] for line in run.saw("runtime")}


def test_running_kernel_holds_its_buffer_until_forced(tmp_path: Path) -> None:
    run = trace(tmp_path, "linger 60000")
    assert [line["outstanding"] for line in run.saw("flushed", "forced")] == [1, 0]
    unfinished = [line["correlation"] for line in run.saw("kernel") if line["end"] == 0]
    assert unfinished == [run.ran("kernel")[-1]["correlation"]]
    assert run.spoiled("forced-flush") == set(unfinished)


def test_running_kernel_holds_back_the_buffers_of_other_streams(tmp_path: Path) -> None:
    run = trace(tmp_path, "stuck 500", client="small-buffers")
    longest = max(run.ran("kernel"), key=lambda line: line["duration_ns"])
    order = [line["correlation"] for line in run.saw("kernel")]
    assert len(order) == 10_001
    # Only the 100 kernels before it, and those in its own buffer, may arrive first.
    assert order.index(longest["correlation"]) < 100 + 19


def test_periodic_flush_delivers_only_full_buffers(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", client="period small-buffers")
    assert len(run.saw("complete")) > 20
    assert [line["outstanding"] for line in run.saw("exiting", "flushed")] == [1, 0]


def test_ids_exist_only_while_calls_are_followed(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", client="no-calls")
    assert {line["correlation"] for line in run.saw("kernel")} == {0}


def test_enabling_a_kind_resets_its_filter(tmp_path: Path) -> None:
    def recorded(client: str) -> set[int]:
        return {line["id"] for line in trace(tmp_path, "launches", client=client).saw("runtime")}

    assert recorded("only-launches no-calls") == {LAUNCH_KERNEL}
    assert recorded("only-launches") > {LAUNCH_KERNEL}


def test_nested_driver_call_has_callbacks_and_the_same_id(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches 1", client="print-calls")
    launch = run.ran("kernel")[0]["correlation"]
    calls = [line for line in run.saw("enter", "exit") if line["correlation"] == launch]
    assert [(line["what"], line["function"]) for line in calls] == [
        ("enter", "cudaLaunchKernel"),
        ("enter", "cuLaunchKernel"),
        ("exit", "cuLaunchKernel"),
        ("exit", "cudaLaunchKernel"),
    ]
    assert all(line["kept"] for line in calls)
    assert launch not in by_correlation(run.saw("driver"))


def test_client_clock_is_used_for_device_times(tmp_path: Path) -> None:
    run = trace(tmp_path, "streams", client="own-clock")
    ran = by_correlation(run.ran("kernel"))
    assert len(run.saw("kernel")) == len(ran)
    for kernel in run.saw("kernel"):
        expected = 3 * ran[kernel["correlation"]]["monotonic_start_ns"]
        assert kernel["start"] == pytest.approx(expected, rel=0, abs=100_000)


def test_graph_nodes_lead_back_to_the_captured_call(tmp_path: Path) -> None:
    run = trace(tmp_path, "graph 2", client="print-calls")
    captured_by, call = {}, ""
    for line in run.saw("enter", "created"):
        call = line.get("function", call)
        if line["what"] == "created":
            captured_by[line["node"]] = call
    originals = {line["node"]: line["original"] for line in run.saw("cloned")}
    work = sorted(run.saw(*WORK), key=lambda line: line["start"])
    assert [captured_by[originals[line["node"]]] for line in work] == 2 * [
        "cuMemsetD8Async",
        "cuLaunchKernel",
        "cuLaunchKernel",
        "cuMemcpyDtoDAsync_v2",
    ]
    assert all(line["graph"] == line["node"] >> 32 for line in work)
    assert list(Counter(line["correlation"] for line in work).values()) == [4, 4]


def test_graph_trace_replaces_node_records(tmp_path: Path) -> None:
    run = trace(tmp_path, "graph 3", client="graph-trace")
    assert not run.saw(*WORK) and [line["kind"] for line in run.saw("other")] == [51] * 3


def test_peer_copies_come_unasked(tmp_path: Path) -> None:
    run = trace(tmp_path, "peer 1", "--devices 2")
    assert [line["peers"] for line in run.saw("memcpy")] == [[0, 1]]
    assert [(line["src_device"], line["dst_device"]) for line in run.ran("memcpy")] == [(0, 1)]


def test_event_ids_and_addresses_are_reused(tmp_path: Path) -> None:
    run = trace(tmp_path, "streams")
    assert [line["event"] for line in run.saw("event")] == [1] * 5
    assert [line["event"] for line in run.saw("wait") if line["type"] == 2] == [1] * 5
    allocations = trace(tmp_path, "allocations").saw("alloc")
    assert len({line["address"] for line in allocations}) < len(allocations) == 10


def test_pool_grows_in_steps_and_is_trimmed(tmp_path: Path) -> None:
    run = trace(tmp_path, "pool 2")
    sizes = {(line["bytes"], line["pool_bytes"]) for line in run.saw("alloc")}
    assert sizes == {(1000, 32 << 20), (40 << 20, 64 << 20)}
    assert sorted(line["operation"] for line in run.saw("pool")) == [1, 3, 3]


def test_visible_devices_are_renumbered(tmp_path: Path) -> None:
    run = trace(tmp_path, "peer 1", "--devices 3", CUDA_VISIBLE_DEVICES="2,0")
    devices = sorted((x["id"], x["uuid_end"], x["visible"], x["name"]) for x in run.saw("device"))
    assert devices == [(0, 2, 1, "simgpu"), (1, 0, 1, "simgpu"), (2, 1, 0, "simgpu")]
    assert {line["device"] for line in run.saw("kernel")} == {0, 1}
    assert "gave 100" in trace(tmp_path, "idle", status=1, CUDA_VISIBLE_DEVICES="").stderr
