"""Where a step went, why the GPU was idle, and the findings that follow from that."""

import itertools
import json
import math
import re
import statistics

import pytest
from support import ask, steps_of, steptape, summary_of
from traces import ALL_REDUCE, Trace, slices_in, work_in

BUSY = ["compute_ns", "exposed_communication_ns", "exposed_copies_ns"]


def covered(work, start, end):
    length, reached = 0, start
    for first, last in sorted((e["start"], min(e["end"], end)) for e in work):
        length += max(0, last - max(first, reached))
        reached = max(reached, last)
    return length


def busy_parts(work, start, end):
    kernels = [e for e in work if e["cat"].lower() == "kernel"]
    compute = [e for e in kernels if not re.search("[nr]ccl|multimem_all_", e["name"], re.I)]
    lengths = [covered(some, start, end) for some in (compute, kernels, work)]
    return [lengths[0], lengths[1] - lengths[0], lengths[2] - lengths[1]]


def ends_of(slices, steps):
    """In these recordings the stream with the most kernels is also the optimizer's."""
    calls = [e for e in slices if e.get("cat") in ("cuda_runtime", "cuda_driver", "Runtime")]
    launched = {e["args"].get("correlation"): e["start"] for e in reversed(calls)}
    work = [e for e in work_in(slices) if e["args"].get("correlation") in launched]
    main = statistics.mode(e["args"].get("stream") for e in work) if work else None
    for step in steps:
        mark = step["start_ns"] + step["wall_ns"]
        own = [e for e in work if e["args"]["stream"] == main]
        yield max([mark] + [e["end"] for e in own if launched[e["args"]["correlation"]] < mark])


def assert_adds_up(split, wall):
    assert sum(split[key] for key in BUSY) + split["idle_ns"] == wall
    assert sum(split["idle_causes"].values()) == split["idle_ns"]
    assert min(split["idle_causes"].values()) >= 0


def test_the_parts_of_every_recording_add_up_and_equal_its_clipped_intervals(reference):
    paths = sorted(reference.glob("data/kineto/**/*.json.gz"))
    assert len(paths) >= 21
    for path in paths:
        slices, summary = slices_in(path), summary_of(path)
        work = work_in(slices)
        ((device, mean),) = summary["time_split"].items()
        assert_adds_up(mean, mean["wall_ns"])
        if not summary["steps"]:
            assert [mean[key] for key in BUSY] == busy_parts(work, 0, math.inf), path
        steps = steps_of(path)
        for step, end in zip(steps, ends_of(slices, steps), strict=True):
            window = step["timed_from_ns"], step["timed_from_ns"] + step["step_ns"]
            assert window[1] == end, path
            if step["exact_time"]:
                split = step["time_split"][device]
                assert [split[key] for key in BUSY] == busy_parts(work, *window), path
                assert_adds_up(split, step["step_ns"])
        for step, after in itertools.pairwise(steps):
            assert after["timed_from_ns"] == step["timed_from_ns"] + step["step_ns"]
        if steps:
            assert mean["wall_ns"] == sum(step["step_ns"] for step in steps if step["exact_time"])


@pytest.mark.parametrize(
    "name", ["a100_ddp_nccl_rank0", "v100_resnet50_2021_memory", "v100_dlrm_8rank/rank3"]
)
def test_idle_time_and_overlap_equal_htas_under_its_conventions(reference, tmp_path, name):
    """It drops the last of several steps, rounds inwards, and goes from first work to last."""
    path = reference / f"data/kineto/{name}.json.gz"
    slices, theirs = (
        slices_in(path),
        json.loads(path.with_name(path.name[:-8] + ".expected.json").read_text())["hta"],
    )
    work = work_in(slices)
    steps = [e for e in slices if e["name"].startswith("ProfilerStep") and "gpu" not in e["cat"]]
    if len(steps) > 1:
        last = max(e["start"] for e in steps)
        calls = [e for e in slices if e["cat"] in ("cuda_runtime", "cuda_driver", "Runtime")]
        kept = {e["args"]["correlation"] for e in calls if e["start"] < last}
        work = [e for e in work if e["args"]["correlation"] in kept]
    trace, communication = Trace(shift=0), []
    for e in work:
        start, end = math.ceil(float(e["ts"])), math.floor(float(e["ts"]) + float(e["dur"]))
        trace.add(e["cat"], e["name"], start, max(start, end), device=0)
        communication += [{"start": start, "end": end}] * e["name"].startswith("nccl")
    first = min(e["ts"] for e in trace.events)
    trace.step(1, first, max(e["ts"] + e["dur"] for e in trace.events))

    ours = summary_of(trace.save(tmp_path / "t.json"))["time_split"]["0"]
    breakdown = theirs["temporal_breakdown"]
    assert ours["idle_ns"] == 1000 * breakdown["idle_time(us)"]
    assert ours["compute_ns"] == 1000 * breakdown["compute_time(us)"]
    assert ours[BUSY[1]] + ours[BUSY[2]] == 1000 * breakdown["non_compute_time(us)"]
    all_of_it = 1000 * covered(communication, 0, math.inf)
    overlap = round(100 - 100 * ours[BUSY[1]] / all_of_it, 2) if all_of_it else None
    assert overlap == theirs["comm_comp_overlap_pctg"]


def test_the_resnet_of_2021_is_input_bound(reference):
    path = reference / "data/kineto/v100_resnet50_2021_memory.json.gz"
    assert steptape("summary", path).stdout.startswith("Input-bound: gpu:0 waits for input data")
    split = summary_of(path)["time_split"]["0"]
    assert split["host_input_ns"] / split["wall_ns"] == pytest.approx(0.40, abs=0.02)
    assert split["idle_causes"]["input_ns"] / split["idle_ns"] == pytest.approx(0.77, abs=0.01)
    top = ask("advise", path)["findings"][0]
    assert top["kind"] == "input_bound" and top["source"].endswith("resnet50_profiler_api.py:42")


def parts_of(trace, tmp_path, step=0, device="0"):
    """In microseconds, and only those that are not 0."""
    split = steps_of(trace.save(tmp_path / "t.json"))[step]["time_split"][device]
    parts = {key: split[key] for key in BUSY} | split["idle_causes"]
    return {key[:-3]: ns / 1000 for key, ns in parts.items() if ns}


def test_each_cause_gets_its_own_stretch(tmp_path):
    trace = Trace()
    trace.step(1, 0, 1000)
    trace.add("user_annotation", "enumerate(DataLoader)#_Iter.__next__", 0, 100)
    trace.op("aten::stack", 40, 90)
    trace.op("aten::sort", 120, 200)
    trace.launch("aten::mm", 200, 212, 400)
    trace.launch("c10d::allreduce_", 210, 350, 450, ALL_REDUCE, stream=9)
    trace.call("cudaMemcpyAsync", 222, 224)
    trace.work("Memcpy DtoD (Device -> Device)", 430, 480, stream=11)
    trace.call("cudaStreamWaitEvent", 226, 227)
    trace.launch("aten::add", 230, 700, 800)
    trace.launch("aten::mul", 240, 900, 1300)
    assert parts_of(trace, tmp_path) == {
        "input": 100,
        "host_between_ops": 20,
        "host_in_op": 80 + 6,
        "launch_gaps": 6,
        "compute": 188 + 100 + 400,
        "exposed_communication": 50,
        "exposed_copies": 30,
        "other_stream": 220,
        "unknown": 100,
    }
    trace.step(2, 1000, 2400)
    trace.op("aten::view", 1000, 1010)
    assert parts_of(trace, tmp_path, 1) == {"host_between_ops": 1100}


def test_a_synchronisation_is_blamed_for_no_more_than_the_lead_that_it_cost(tmp_path):
    trace = Trace()
    trace.step(1, 0, 2000)
    trace.launch("aten::mm", 0, 6, 306)
    trace.op("aten::item", 10, 310)
    trace.call("cudaStreamSynchronize", 10, 310)
    trace.launch("aten::relu", 1000, 1006, 2000)
    assert parts_of(trace, tmp_path) == {
        "host_in_op": 6 + 6,
        "compute": 300 + 994,
        "synchronisation": 300,
        "host_between_ops": 394,
    }
    places = summary_of(tmp_path / "t.json")["time_split"]["0"]["places"]
    assert [(p["node"], p["cuda_call"]) for p in places[:2]] == [
        ("aten::relu", None),
        ("aten::item", "cudaStreamSynchronize"),
    ]


def test_a_prefetching_thread_is_no_cause_and_autograds_is(tmp_path):
    trace = Trace()
    trace.step(1, 0, 1000)
    trace.add("user_annotation", "enumerate(DataLoader)#_Iter.__next__", 0, 980, tid=3)
    trace.call("cudaMemcpyAsync", 990, 992, tid=3)
    trace.work("Memcpy HtoD (Pinned -> Device)", 992, 999, stream=9)
    trace.launch("MmBackward0", 0, 6, 100, tid=2)
    trace.op("SumBackward0", 100, 400, tid=2)
    trace.launch("aten::add_", 500, 506, 1000)
    assert parts_of(trace, tmp_path) == {
        "host_in_op": 6 + 300 + 6,
        "host_between_ops": 100,
        "compute": 94 + 494,
    }


def test_each_device_has_parts_of_its_own(tmp_path):
    trace = Trace()
    trace.step(1, 0, 100)
    trace.launch("aten::mm", 0, 6, 100)
    trace.call("cudaLaunchKernel", 50, 52)
    trace.work("kernel", 60, 100, device=1)
    assert parts_of(trace, tmp_path) == {"host_in_op": 6, "compute": 94}
    assert parts_of(trace, tmp_path, device="1") == {
        "host_in_op": 10,
        "host_between_ops": 40,
        "launch_gaps": 10,
        "compute": 40,
    }
    assert re.search(r"1 +gpu:1 +100.00 us +40.0%", steptape("steps", "--split", tmp_path).stdout)


def test_overlapping_steps_count_no_moment_twice(tmp_path):
    trace = Trace()
    trace.step(1, 0, 150)
    trace.step(2, 100, 300)
    trace.launch("aten::mm", 0, 6, 110)
    trace.launch("aten::mm", 114, 120, 300)
    assert parts_of(trace, tmp_path) == {
        "host_in_op": 6 + 6,
        "compute": 104 + 30,
        "host_between_ops": 4,
    }
    assert parts_of(trace, tmp_path, 1) == {"compute": 150}


def stalling(stalls):
    trace, now = Trace(), 0
    for number in range(1, 11):
        wall = 10000 + stalls.get(number, 0)
        trace.step(number, now, now + wall)
        trace.launch("aten::mm", now + wall - 10000, now + wall - 9990, now + wall)
        now += wall
    return trace


def test_one_slow_step_is_no_finding_and_two_are(tmp_path):
    once = stalling({3: 50000}).save(tmp_path / "once.json")
    assert ask("advise", once)["findings"] == []
    assert "Nothing to advise" in steptape("advise", once).stdout
    assert "single step lost about 50.00 ms before aten::mm" in steptape("advise", once).stdout
    (finding,) = ask("advise", stalling({3: 50000, 8: 50000}).save(tmp_path / "t.json"))["findings"]
    assert (finding["kind"], finding["node"]) == ("host_bound", "aten::mm")
    assert finding["saving_ns"] == 2 * 50000 * 1000 // 10


def test_communication_that_nothing_hides_is_a_finding(tmp_path):
    for start, kinds in [(6000, ["exposed_communication"]), (20, [])]:
        trace = Trace()
        trace.step(1, 0, start + 4000 if kinds else 6000)
        trace.launch("aten::mm", 0, 6, 6000)
        trace.launch("c10d::allreduce_", 10, start, start + 4000, ALL_REDUCE, stream=9)
        findings = ask("advise", trace.save(tmp_path / "t.json"))["findings"]
        assert [(f["kind"], f["saving_ns"]) for f in findings] == [(k, 4000000) for k in kinds]


def test_slow_host_code_after_a_synchronisation_is_named_too(tmp_path):
    trace = Trace()
    trace.step(1, 0, 9000)
    trace.launch("aten::mm", 0, 6, 5000)
    trace.call("cudaDeviceSynchronize", 10, 5000)
    trace.launch("aten::relu", 8000, 8006, 9000)
    (finding,) = ask("advise", trace.save(tmp_path / "t.json"))["findings"]
    assert finding["kind"] == "synchronisation"
    assert "slow host code before aten::relu" in finding["evidence"]


def test_waiting_for_gloo_is_communication_and_not_slow_python(tmp_path):
    trace = Trace()
    trace.step(1, 0, 9000)
    trace.launch("aten::mm", 0, 6, 1000)
    trace.add("user_annotation", "gloo:all_reduce", 900, 7900, tid=5)
    trace.launch("aten::add_", 8000, 8006, 9000)
    assert parts_of(trace, tmp_path)["other_stream"] == 6900
    (finding,) = ask("advise", tmp_path / "t.json")["findings"]
    assert (finding["kind"], finding["node"]) == ("exposed_communication", "gloo:all_reduce")
