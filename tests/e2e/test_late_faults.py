"""Faults that begin at step 5,000, where few steps have ops, get the answers of early ones."""

import json

import pytest
from support import SCRIPTS, ask, python, record, with_ops

pytestmark = pytest.mark.full
matrix = pytest.mark.matrix
FIRST = 5000


def record_fault(folder, fault, simgpu=(), **options):
    """Returns the recording, and the job's lines by their names."""
    job = [python("torch-cu13"), SCRIPTS / "late_faults.py", fault]
    recording = record(folder, *job, simgpu=simgpu, **options)
    assert len(with_ops(recording.folder)) < len(recording.steps) / 4
    return recording, json.loads(recording.result.stdout.splitlines()[0])


def finding_of(recording, kind):
    return next(f for f in ask("advise", recording.folder)["findings"] if f["kind"] == kind)


def memory_of(recording):
    (device,) = ask("memory", recording.folder)["devices"]
    return device


def test_slow_python_a_pause_and_a_peak(tmp_path):
    recording, lines = record_fault(tmp_path, "python")
    (split,) = recording.summary["time_split"].values()
    slowest = split["python"][0]
    assert (slowest["function"], slowest["source"]) == ("tokenize", lines["tokenize"])
    assert slowest["ns"] > 0.8 * 100 * 30e6
    (pause,) = recording.summary["pauses"]
    assert (pause["step"], pause["source"]) == (FIRST, lines["sleep"])
    memory = memory_of(recording)
    peak = json.loads(recording.result.stdout.splitlines()[-1])["peak"]
    assert (memory["peak_allocated_bytes"], memory["step"]) == (peak, FIRST + 7)
    assert memory["holders"][0]["source"] == lines["peak"]


@pytest.mark.parametrize(
    ("fault", "kind", "line", "node"),
    [
        ("sync", "synchronisation", "item", "aten::item"),
        pytest.param("collector", "python_gc", "collect", None, marks=matrix),
        pytest.param("input", "input_bound", "loader", None, marks=matrix),
    ],
)
def test_idle_time_has_its_cause_and_line(tmp_path, fault, kind, line, node):
    recording, lines = record_fault(tmp_path, fault)
    finding = finding_of(recording, kind)
    assert finding["source"] == lines[line] and node in (None, finding["node"])
    (split,) = recording.summary["time_split"].values()
    assert split["idle_causes"]["unknown_ns"] < split["wall_ns"] / 100


def test_a_leak_of_small_blocks_has_its_line(tmp_path):
    recording, lines = record_fault(tmp_path, "small_leak")
    (growth,) = memory_of(recording)["growth"]
    assert (growth["source"], growth["bytes_per_step"]) == (lines["small_leak"], 1 << 16)


@pytest.mark.parametrize("fault", ["leak", pytest.param("cycle", marks=matrix)])
def test_running_out_of_memory_has_its_holders(tmp_path, fault):
    recording, lines = record_fault(tmp_path, fault, ["--memory", "512M"], status=1)
    oom = memory_of(recording)["oom"]
    assert oom["node"] == "gradients/Net/head/aten::linear_grad/AddmmBackward0"
    assert (oom["source"], oom["cause"]) == (lines["head"], "live_tensors")
    holder = oom["holders"][0]
    assert (holder["node"], holder["source"]) == ("aten::ones", lines[fault])
    assert holder["bytes"] > 0.9 * oom["allocated_bytes"]


def test_small_blocks_that_pile_up_within_a_step_have_their_line(tmp_path):
    recording, lines = record_fault(tmp_path, "unrolled", ["--memory", "512M"], status=1)
    oom = memory_of(recording)["oom"]
    holder = oom["holders"][0]
    assert (holder["node"], holder["source"]) == ("aten::ones", lines["unrolled"])
    assert holder["bytes"] > 0.9 * oom["allocated_bytes"]


def test_a_batch_that_is_too_large_has_its_modules(tmp_path):
    recording, lines = record_fault(tmp_path, "large_batch", ["--memory", "512M"], status=1)
    oom = memory_of(recording)["oom"]
    assert [(row["node"], row["source"]) for row in [oom, *oom["holders"][:2]]] == [
        (f"Net/{module}/aten::embedding", lines[module]) for module in ("places", "words", "places")
    ]


def test_a_device_error_has_its_kernels_line(tmp_path):
    fault = ["--fault", "indexSelect", "--fault-launch", 2 * FIRST + 1]
    recording, lines = record_fault(tmp_path, "none", fault, status=1)
    suspect = recording.summary["device_error"]["suspects"][0]
    assert (suspect["node"], suspect["source"]) == ("Net/words/aten::embedding", lines["words"])


@pytest.mark.parametrize(
    ("kind", "finding", "pattern"),
    [
        ("epochs", "input_bound", "worker_restarts"),
        pytest.param("recompilation", "recompilation", "guard_failure", marks=matrix),
    ],
)
def test_known_patterns_are_found_in_steps_without_ops(tmp_path, kind, finding, pattern):
    recording = record(tmp_path, python("torch-cu13"), SCRIPTS / "long_loops.py", kind, simgpu=[])
    assert len(with_ops(recording.folder)) < 700
    findings = ask("advise", recording.folder)["findings"]
    assert (finding, pattern) in [(row["kind"], row["pattern"]) for row in findings]
