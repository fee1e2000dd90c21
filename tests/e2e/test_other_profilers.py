"""TensorFlow's timelines, logs without times, and the files of profilers that are not read."""

import gzip
import json
import pickle
import re
import sqlite3

import pytest
from support import ROOT, ask, steptape, summary_of

pytestmark = pytest.mark.sanitized

TIMELINE = ROOT / "tests/fuzz/seeds/timeline.json"


@pytest.mark.parametrize("order", [1, -1], ids=["names first", "names last"])
def test_a_timeline_has_each_kernel_and_copy_once(tmp_path, order):
    events = json.loads(TIMELINE.read_text())["traceEvents"]
    (tmp_path / "t").write_text(json.dumps({"traceEvents": events[::order]}))
    for path in (tmp_path / "t", tmp_path):
        process = summary_of(path)
        assert process["kernels"] == {"count": 2, "sum_ns": 700_000}
        assert (process["memcpys"]["count"], process["memcpys"]["sum_ns"]) == (1, 40_000)
        assert process["lost"] == {}
    ops = ask("show", "op", tmp_path)["nodes"]
    assert [ops[op]["accelerator_exec_micros"] for op in ("MatMul", "Relu")] == [600, 100]


def test_a_timeline_that_starts_at_zero_is_read_whole(tmp_path):
    steptape("timeline", "-o", tmp_path / "drawn.json", TIMELINE)
    before, after = summary_of(TIMELINE), summary_of(tmp_path / "drawn.json")
    assert (after["kernels"], after["lost"]) == (before["kernels"], {})
    assert after["steps"][0]["wall_ns"] == before["steps"][0]["wall_ns"] == 760_000


def timeline_without(tmp_path, pattern, rename=lambda text: text):
    events = json.loads(rename(TIMELINE.read_text()))["traceEvents"]
    gone = {e["pid"] for e in events if e["ph"] == "M" and re.search(pattern, e["args"]["name"])}
    (tmp_path / "t").write_text(json.dumps([e for e in events if e["pid"] not in gone]))
    return tmp_path / "t"


def test_single_streams_stand_in_for_stream_all(tmp_path):
    process = summary_of(timeline_without(tmp_path, "stream:all"))
    assert process["kernels"] == {"count": 2, "sum_ns": 700_000}


def test_a_gpu_whose_streams_were_not_traced_is_not_idle(tmp_path):
    text = steptape("summary", timeline_without(tmp_path, "stream|memcpy")).stdout
    assert "No kernels were recorded" in text and "nothing ran" not in text


def test_the_ops_of_another_accelerator_are_counted(tmp_path):
    path = timeline_without(tmp_path, "stream|memcpy", lambda text: text.replace("GPU", "TPU"))
    assert summary_of(path)["lost"] == {"unknown_device_events": 2}


def test_tfprofs_timeline_has_the_kernels_of_its_run(reference):
    folder = reference / "data/tfprof/upstream_gpu"
    drawn, run = (summary_of(folder / name) for name in ("timeline.2018_0", "run_meta.2018"))
    assert drawn["kernels"] == run["kernels"] == {"count": 21, "sum_ns": 404_000}
    both = steptape("summary", folder / "timeline.2018_0", folder / "run_meta.2018", status=2)
    assert "give only the RunMetadata" in both.stderr


def test_timelines_are_steps_unless_their_runs_lie_beside_them(reference):
    folder = reference / "data/tfprof/generated/convnet_adam"
    assert len(summary_of(folder)["steps"]) == 3
    (process,) = ask("summary", *sorted(folder.glob("timeline_*")))["processes"]
    assert len(process["steps"]) == 3


def database(table):
    with sqlite3.connect(":memory:") as connection:
        connection.execute(f"CREATE TABLE {table} (id INTEGER)")
        return connection.serialize()


def chrome_trace(process):
    named = {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": process}}
    event = {"ph": "X", "name": "fusion.1", "pid": 1, "tid": 1, "ts": 5, "dur": 9}
    return json.dumps({"traceEvents": [named, event]}).encode()


FOREIGN = {
    "nsys": (b"NVIDIA Tegra Profiler Report 2025@1\n\0\1", "an Nsight Systems report"),
    "ncu": (b"NVR\0\2\0\0\0", "an Nsight Compute report"),
    "export": (database("CUPTI_ACTIVITY_KIND_KERNEL"), "export of Nsight Systems"),
    "rocpd": (database("rocpd_string"), "output of rocprof"),
    "planes": (b"\x0a\x0d\x08\x01\x12\x09/host:CPU" * 9, "an xplane profile"),
    "jax": (gzip.compress(chrome_trace("/device:GPU:0")), "JAX"),
    "v1": (chrome_trace("CPU HIP API"), "output of rocprof"),
    "v3": (b'{"rocprofiler-sdk-tool": []}', "output of rocprof"),
    "table": (b'"Kind","Kernel_Name","Correlation_Id","Start_Timestamp"\r\n', "output of rocprof"),
    "snapshot": (pickle.dumps({"segments": [], "device_traces": []}), "a PyTorch memory snapshot"),
    "chrome": (chrome_trace("Browser"), "none of its events"),
    "out.pftrace": (b"\x0a\x04\x50\x01\x68\x01", "a Perfetto trace"),
    "old.qdrep": (b"\1\2\3", "an Nsight Systems report"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_another_profilers_file_is_refused_by_name_with_a_remedy(tmp_path, name):
    content, what = FOREIGN[name]
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path / name, tmp_path):
        result = steptape("summary", path, status=2)
        assert name in result.stderr and what in result.stderr and result.stdout == ""
        assert re.search("steptape run|torch.profiler", result.stderr)


def test_tensorboards_folder_is_refused_for_what_is_in_it(tmp_path):
    (session := tmp_path / "plugins/profile/monday").mkdir(parents=True)
    (session / "host.xplane.pb").write_bytes(FOREIGN["planes"][0])
    assert "an xplane profile" in steptape("summary", tmp_path, status=2).stderr


def memory_log(tmp_path, stamp, gpu="gpu_bfc", host="cpu"):
    raw = 'MemoryLogRawAllocation {{ operation: "{}" num_bytes: {} allocation_id: {} {}'
    records = [
        "MemoryLogStep { step_id: 1 }",
        raw.format("weights", 3_000_000, 1, f'allocator_name: "{gpu}" }}'),
        raw.format("batch", 5_000_000, 2, f'allocator_name: "{host}" }}'),
        f'MemoryLogRawDeallocation {{ allocation_id: 1 allocator_name: "{gpu}" }}',
    ]
    (tmp_path / "log").write_text("".join(f"{stamp} __LOG_MEMORY__ {each}\n" for each in records))
    return tmp_path / "log"


def peaks_of(path):
    return {row["device"]: row["peak_allocated_bytes"] for row in ask("memory", path)["devices"]}


@pytest.mark.parametrize(
    ("gpu", "host", "number"),
    [("gpu_bfc", "cpu", 0), ("GPU_2_bfc", "gpu_host_bfc", 2), ("gpu_async_1", "cuda_host_bfc", 1)],
)
def test_a_log_has_the_gpus_memory_and_the_hosts_apart(tmp_path, gpu, host, number):
    assert peaks_of(memory_log(tmp_path, "", gpu, host)) == {-1: 5_000_000, number: 3_000_000}


@pytest.mark.parametrize("stamp", ["", "2019-05-06 07:08:09: I", "2019-05-06 07:08:09.000000: I"])
def test_no_times_are_made_up_for_a_log_without_any(tmp_path, stamp):
    log, out = memory_log(tmp_path, stamp), tmp_path / "out"
    for command in (["memory"], ["show", "op"], ["show", "scope", "--select", "micros,bytes"]):
        assert not re.search(r"\d [num]?s\b|device +share", steptape(*command, log).stdout)
    for option in ("--json", "--history"):
        text = steptape("memory", option, log).stdout
        assert set(re.findall(r'_ns":\s*(\w+)', text)) == {"null"}
    for command in (
        ["path"],
        ["memory", "--at", "1ns"],
        ["timeline", "-o", out],
        ["timeline", "--view", "scope", "-o", out],
        *(["export", "--format", each, "-o", out] for each in ("kineto", "tfprof", "run-metadata")),
    ):
        assert "has no times" in steptape(*command, log, status=2).stderr
    steptape("export", "--format", "memory-log", "-o", out, log)
    assert not re.search(r"\d\d:\d\d", out.read_text())
    assert peaks_of(out) == peaks_of(log)
