"""The critical path, and the flows that show what waited for what."""

import collections
import json
from itertools import pairwise

import pytest
from support import SCRIPTS, WORKLOAD, ask, events, python, record, run, steptape
from traces import ALL_REDUCE, Trace, slices_in, whole_trace, work_in

SYNC_TRACES = ["a100_event_sync_multistream", "a100_alexnet_sync"]


def links_of(trace, tmp_path, *options):
    path = ask("path", *options, trace.save(tmp_path / "t.json"))
    start = 1000 * trace.shift
    return path, [
        (link["kind"], link["node"], (link["end_ns"] - start) // 1000) for link in path["links"]
    ]


def two_streams(says_what_waits):
    trace = Trace()
    trace.step(0, 0, 1000)
    trace.launch("aten::mm", 0, 10, 500)
    recorder = trace.call("cudaEventRecord", 12, 13)
    waiter = trace.call("cudaStreamWaitEvent", 14, 15)
    if says_what_waits:
        event = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": recorder}
        trace.add("cuda_sync", "Stream Wait Event", 14, 15, stream=9, correlation=waiter, **event)
    trace.launch("c10d::allreduce_", 20, 502, 900, ALL_REDUCE, stream=9)
    trace.launch("aten::relu", 30, 501, 700)
    trace.op("aten::item", 40, 910)
    trace.call("cudaDeviceSynchronize", 42, 905)
    trace.op("aten::add", 950, 1000)
    return trace


@pytest.mark.parametrize("says_what_waits", [True, False])
def test_the_path_crosses_streams_and_returns_to_the_host(tmp_path, says_what_waits):
    path, links = links_of(two_streams(says_what_waits), tmp_path)
    assert links == [
        ("host", "aten::mm", 6),
        ("host", "aten::mm", 8),
        ("delay", "aten::mm", 10),
        ("device", "aten::mm", 500),
        ("delay", "c10d::allreduce_", 502),
        ("device", "c10d::allreduce_", 900),
        ("delay", "aten::item", 905),
        ("host", "aten::item", 910),
        ("between_ops", "aten::add", 950),
        ("host", "aten::add", 1000),
    ]
    assert path["inferred_waits"] == (not says_what_waits)
    assert [(row["node"], row["total_ns"]) for row in path["nodes"][:2]] == [
        ("aten::mm", 500000),
        ("c10d::allreduce_", 400000),
    ]


def test_the_path_follows_backward_to_its_thread(tmp_path):
    trace = Trace()
    trace.step(0, 0, 100)
    trace.launch("aten::mm", 0, 9, 12)
    trace.launch("MmBackward0", 30, 39, 42, tid=2)
    trace.launch("aten::add_", 90, 98, 99)
    _, links = links_of(trace, tmp_path)
    assert [(node, end) for kind, node, end in links if kind == "host"] == [
        ("aten::mm", 10),
        ("gradients/MmBackward0", 40),
        ("aten::add_", 100),
    ]


def test_a_host_that_runs_ahead_is_off_the_path(tmp_path):
    trace = Trace()
    for step in range(2):
        trace.step(step, 20 * step, 20 * step + 20)
        trace.launch("aten::mm", 20 * step, 10 + 1000 * step, 1010 + 1000 * step)
    path, links = links_of(trace, tmp_path, "--step", 1)
    assert links == [("device", "aten::mm", 2010)] and path["follows_earlier_work"]


def test_the_path_of_every_recording_is_unbroken_and_in_its_timeline(reference, tmp_path):
    for trace in sorted(reference.glob("data/kineto/[ahmr]*.json.gz")):
        path = ask("path", trace)
        links = path["links"]
        assert all(a["end_ns"] == b["start_ns"] for a, b in pairwise(links))
        assert path["total_ns"] == links[-1]["end_ns"] - links[0]["start_ns"]
        assert path["total_ns"] == sum(row["total_ns"] for row in path["nodes"])
        steptape("timeline", "-o", tmp_path / "t", trace)
        lane = events(json.loads((tmp_path / "t").read_text()), "X", "critical_path")
        assert len({e["tid"] for e in lane}) == 1
        for key, place in [("device_ns", "on device"), ("host_ns", "on host")]:
            assert sum(round(1000 * e["dur"]) for e in lane if place in e["args"]) == path[key]


@pytest.mark.full
def test_the_path_has_htas_kernels_but_for_those_that_nothing_waited_for(reference):
    traces = [reference / f"data/kineto/{name}.json.gz" for name in SYNC_TRACES]
    answer = run(python("hta"), SCRIPTS / "ask_hta.py", "critical_paths", *traces)
    paths = json.loads(answer.stdout.splitlines()[-1])
    extras = []
    for trace, theirs in zip(traces, paths, strict=True):
        slices = slices_in(trace)
        ends = {(e["args"]["stream"], e["end"]): e for e in work_in(slices)}
        links = [link for link in ask("path", trace)["links"] if link["kind"] == "device"]
        ours = {ends[link["stream"], link["end_ns"]]["args"]["correlation"] for link in links}
        assert ours and ours <= set(theirs)
        # HTA goes through work that had ended before the call that is said to wait for it.
        extra = [e for e in ends.values() if e["args"]["correlation"] in set(theirs) - ours]
        last = max(extra, key=lambda e: e["end"])
        waiting = [
            e
            for e in slices
            if e["name"] in ("cudaDeviceSynchronize", "cudaLaunchKernel")
            and e["args"]["correlation"] > last["args"]["correlation"]
        ]
        assert last["end"] <= min(e["start"] for e in waiting)
        extras.append((len(ours), len(extra)))
    assert extras == [(1, 1), (50, 10)]


def flows_in(timeline):
    """By the name of the flow, the slices that start at each end: nested ones can tie."""
    slices = collections.defaultdict(list)
    for e in events(timeline, "X"):
        slices[e["pid"], e["tid"], e["ts"]].append(e["name"])
    ends = {e["id"]: e for e in events(timeline, "f")}
    flows = collections.defaultdict(list)
    for start in events(timeline, "s"):
        pair = [slices[e["pid"], e["tid"], e["ts"]] for e in (start, ends[start["id"]])]
        flows[start["name"]].append(tuple(tuple(names) for names in pair))
    return flows


def test_flows_join_forward_to_backward_as_pytorchs_own_do(reference, tmp_path):
    trace = reference / "data/kineto/mi250_train.json.gz"
    ours = collections.Counter()
    for step in ask("steps", trace)["processes"][0]["steps"]:
        steptape("timeline", "--step", step["step"], "-o", tmp_path / "t", trace)
        ours.update(flows_in(json.loads((tmp_path / "t").read_text()))["backward"])
    assert ours and ours == collections.Counter(flows_in(whole_trace(trace))["fwdbwd"])


def test_flows_join_event_records_to_stream_waits(reference, tmp_path):
    trace = reference / "data/kineto/a100_alexnet_sync.json.gz"
    steptape("timeline", "-o", tmp_path / "t", trace)
    flows = flows_in(json.loads((tmp_path / "t").read_text()))
    waits = [e for e in slices_in(trace) if e["name"] == "Stream Wait Event"]
    assert len(flows["event"]) == len(waits)
    assert all("cudaEventRecord" in a and "cudaStreamWaitEvent" in b for a, b in flows["event"])
    assert flows["stream wait"]


def test_the_agent_sees_which_work_a_stream_waited_for(tmp_path):
    recording = record(tmp_path, WORKLOAD, "streams", simgpu=[])
    steptape("timeline", "-o", tmp_path / "t", recording.folder)
    flows = flows_in(json.loads((tmp_path / "t").read_text()))
    assert flows["event"] == [(("cudaEventRecord",), ("cudaStreamWaitEvent",))]
    assert flows["stream wait"] == [(("spin_kernel(long)",), ("shift(float*, int)",))]
