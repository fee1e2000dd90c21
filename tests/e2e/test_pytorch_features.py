"""Graphs, compilation, collectives and PyTorch's own profiler, on its CUDA builds under simgpu."""

import collections
import importlib.util
import sys
from pathlib import Path

import pytest
from support import SCRIPTS, SIMGPU, TORCHRUN, ask, events, on, python, record, run, warnings

pytestmark = [
    pytest.mark.full,
    pytest.mark.parametrize("build", [on("torch-cu12"), on("torch-cu13")]),
]

JOBS = SCRIPTS / "jobs.py"


def job(folder, build, *arguments, simgpu=(), **options):
    return record(folder, python(build), JOBS, *arguments, simgpu=list(simgpu), **options)


def nodes(recording, step):
    return collections.Counter(event["args"]["node"] for event in recording.work(step))


def oracle_figures(reference, trace):
    """The oracle's figures, with every op and not only the top ten."""
    spec = importlib.util.spec_from_file_location(
        "oracle", reference / "oracles/kineto_reference.py"
    )
    oracle = sys.modules["oracle"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(oracle)
    oracle.TOP = None
    return oracle.analyse(*oracle.load(Path(trace)))


def device_events_per_op(recording):
    """By the innermost op around the launch, from each step's timeline."""
    counts = collections.Counter()
    for step in recording.steps:
        timeline = recording.timeline(step["step"])
        for flow in (e for e in events(timeline, "s") if e["name"] == "launch"):
            around = [
                op
                for op in events(timeline, "X", "op", "range")
                if op["tid"] == flow["tid"] and op["ts"] <= flow["ts"] < op["ts"] + op["dur"]
            ]
            counts[max(around, key=lambda op: op["ts"])["name"]] += 1
    return counts


def assert_same_work(ours, theirs):
    """Kineto converts each end of an event from its own clock, which rounds it by a nanosecond."""
    for kind in ("kernels", "memcpys", "memsets"):
        total = pytest.approx(theirs[kind]["sum_ns"], abs=2 * theirs[kind]["count"])
        assert ours[kind] == theirs[kind] | {"sum_ns": total}
    their_ops = {row["op"]: row for row in theirs["top_ops"]}
    for row in ours["top_ops"]:
        same = their_ops[row["op"]]
        total = pytest.approx(same["device_sum_ns"], abs=2 * same["device_events"])
        assert row == same | {"device_sum_ns": total}


def test_pytorchs_profiler_sees_the_same_work_per_op(tmp_path, reference, build):
    run(SIMGPU, "--", python(build), JOBS, "whole", tmp_path / "trace.json")
    theirs = oracle_figures(reference, tmp_path / "trace.json")
    recording = job(tmp_path, build, "whole")
    assert device_events_per_op(recording) == {
        row["op"]: row["device_events"] for row in theirs["top_ops"]
    }
    assert len(theirs["top_ops"]) > 15
    assert_same_work(recording.summary, theirs)
    assert ask("summary", tmp_path / "trace.json")["processes"][0]["simulated"]


def test_a_profiler_started_midway_gets_its_whole_trace(tmp_path, reference, build):
    run(SIMGPU, "--", python(build), JOBS, "profiled_midway", tmp_path / "alone.json")
    recording = job(tmp_path, build, "profiled_midway", tmp_path / "beside.json")
    alone, beside = (
        oracle_figures(reference, tmp_path / name) for name in ("alone.json", "beside.json")
    )
    assert alone["kernels"]["count"] > 0
    assert_same_work(beside, alone)
    assert beside["memory"]["0"]["events"] == alone["memory"]["0"]["events"]

    recording.assert_equals_ledger()
    assert (len(recording.steps), recording.summary["lost"]) == (9, {})
    assert not warnings(recording.result)
    assert recording.ops("--step", 8)["aten::linear"]["run_count"] == 2
    assert recording.summary["memory"]["0"]["peak_allocated_bytes"] == int(recording.result.stdout)


def test_a_profiler_that_starts_first_shares_cupti_and_marks_the_steps(tmp_path, reference, build):
    recording = job(tmp_path, build, "profiled_from_the_start", tmp_path / "trace.json", bare=True)
    theirs = oracle_figures(reference, tmp_path / "trace.json")
    assert theirs["kernels"]["count"] == sum(row["kind"] == "kernel" for row in recording.ledger)
    recording.assert_equals_ledger()
    assert not warnings(recording.result)
    assert len(recording.steps) == 6


def test_a_driver_that_never_injects_is_reported(tmp_path, build):
    recording = job(tmp_path, build, "labelled", simgpu=["--quirk=no-injection"])
    assert "the CUDA driver did not load the agent" in recording.result.stderr
    assert recording.summary["lost"] == {"steps_missing_kernels": 6}


def test_labels_are_scopes_and_two_optimizers_make_one_step(tmp_path, build):
    recording = job(tmp_path, build, "labelled")
    assert len(recording.steps) == 6
    found = nodes(recording, 3)
    assert {
        "encoder/Linear/aten::linear",
        "encoder/Doubling/aten::mul",
        "head/Linear_1/aten::linear",
        "gradients/encoder/Linear/aten::linear_grad/AddmmBackward0",
        "gradients/encoder/Doubling_grad/DoublingBackward/aten::mul",
        "gradients/head/Linear_1/aten::linear_grad/AddmmBackward0",
        "Optimizer.step#SGD.step/aten::_foreach_add_",
        "Optimizer.step#Adam.step/aten::_foreach_sqrt",
    } <= set(found)
    assert found["encoder/Doubling/aten::mul"] == 2


@pytest.mark.parametrize("graphs", ["one", "two"])
def test_replayed_kernels_go_to_the_ops_that_were_captured(tmp_path, build, graphs):
    recording = job(tmp_path, build, "graphed", graphs)
    recording.assert_equals_ledger()
    assert (recording.summary["lost"], recording.summary["graph_events_without_op"]) == ({}, 0)
    assert len(recording.steps) == 3 + 6
    assert nodes(recording, 7) == nodes(recording, 2)
    replay = recording.ops("--step", 7)
    assert "accelerator_exec_micros" not in replay["cudaGraphLaunch"]
    assert replay["aten::linear"]["run_count"] == 2


def test_triton_kernels_are_nodes_under_their_region(tmp_path, build):
    env = {
        "TORCHINDUCTOR_CACHE_DIR": tmp_path / "cache",
        "TRITON_CACHE_DIR": tmp_path / "cache",
        "TORCHINDUCTOR_COMPILE_THREADS": 1,
    }
    recording = job(tmp_path, build, "compiled", env=env)
    recording.assert_equals_ledger()
    assert len(recording.steps) == 6
    assert any(
        row["kind"] == "kernel" and row["name"].startswith("triton_") for row in recording.ledger
    )
    found = nodes(recording, 4)
    inside = [e["args"] for e in recording.work(4) if "Compiled" in e["args"]["node"]]
    assert all(args["compiled"] and "jobs.py:" in args["source"] for args in inside)
    forward = {node for node in found if node.startswith("Sequential/Torch-Compiled Region")}
    backward = {node for node in found if "CompiledFunctionBackward/" in node}
    for region in (forward, backward):
        assert any(node.split("/")[-1].startswith("triton_") for node in region)
        assert any(node.split("/")[-1] in ("aten::mm", "aten::addmm") for node in region)


def test_collectives_of_two_ranks_have_group_sequence_and_bytes(tmp_path, build):
    recording = record(
        tmp_path, python(build), *TORCHRUN, JOBS, "distributed", simgpu=["--devices", 2]
    )
    assert [process["rank"] for process in recording.processes] == [0, 1]
    parameter_bytes = 4 * (64 * 128 + 128 + 128 * 8 + 8)
    reductions = []
    for process in recording.processes:
        recording.assert_equals_ledger(process)
        assert len(process["steps"]) == 6
        (row,) = [
            row for row in process["collectives"] if row["node"] == "gradients/c10d::allreduce_"
        ]
        assert (row["count"], row["bytes"]) == (6, 6 * parameter_bytes)
        reductions.append((row["group"], row["first_sequence"], row["last_sequence"]))
    assert reductions[0] == reductions[1] and all(reductions[0])


def test_payloads_of_nvidias_nccl_are_read(tmp_path, build):
    recording = record(tmp_path, python(build), JOBS, "real_nccl")
    (row,) = recording.summary["collectives"]
    assert (row["node"], row["count"], row["bytes"]) == ("NCCL:ncclAllReduce", 2, 4 * 1024)
