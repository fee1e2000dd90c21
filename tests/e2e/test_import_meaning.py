"""What a trace's events mean: communication, missing kernels, overhead and unknown kinds."""

import json
import re

import pytest
from support import SCRIPTS, ask, on, python, run, steptape, summary_of
from traces import ALL_REDUCE, Trace

pytestmark = pytest.mark.sanitized

DIVISION = "void at::native::vectorized_elementwise_kernel<4, DivFunctor<float> >(int)"


@pytest.mark.parametrize(
    ("op", "kernels", "communication_us"),
    [
        ("aten::mm", ["void gemm_kernel<CpAsyncCluster>(float*)"], 0),
        ("moe_combine", ["void deep_ep::internode::combine<8>(int4*)"], 100),
        ("aten::mm", ["ring_pass"], 0),
        ("c10d::allreduce_", ["ring_pass"], 100),
        ("symm_mem::one_shot_all_reduce", ["ring_pass"], 100),
        ("symm_mem::fused_all_gather_matmul", ["ring_pass"], 0),
        ("c10d::allreduce_", [DIVISION, "ring_pass"], 200),
        ("c10d::allreduce_", [DIVISION, ALL_REDUCE], 200),
        ("c10d::allreduce_", ["pack_buckets", ALL_REDUCE, "unpack_buckets"], 200),
    ],
)
def test_communication_goes_by_library_and_launching_op(tmp_path, op, kernels, communication_us):
    """The kernels take 100, 200 and 300 us."""
    trace, start = Trace(), 100
    trace.step(1, 0, 1000)
    trace.op(op, 0, 90)
    for index, kernel in enumerate(kernels, 1):
        trace.call("cudaLaunchKernel", 10 * index, 10 * index + 5)
        trace.work(kernel, start, start := start + 100 * index)
    process = summary_of(trace.save(tmp_path / "t.json"))
    device = process["devices"]["0"]
    assert device["communication_ns"] == communication_us * 1000
    assert device["compute_ns"] == (start - 100 - communication_us) * 1000
    assert sum(row["device_sum_ns"] for row in process["collectives"]) == communication_us * 1000


def untimed(trace):
    trace.call("cudaLaunchKernel", 1500, 1505)
    trace.work("k", -trace.shift, -trace.shift)


def partly_untimed_graph(trace):
    trace.call("cudaGraphLaunch", 1500, 1505)
    trace.work("k", 1510, 1520)
    trace.work("k", 1530, 1529)


def captured(trace):
    trace.call("cudaStreamBeginCapture", 1400, 1405)
    trace.call("cudaLaunchKernel", 1500, 1505, tid=2)
    trace.call("cudaStreamEndCapture", 1600, 1605)


def after_a_capture(trace):
    captured(trace)
    trace.call("cudaLaunchKernel", 1700, 1705)


def through_the_driver(trace):
    trace.call("cudaLaunchKernel", 1500, 1510)
    trace.call("cuLaunchKernel", 1502, 1508)
    trace.work("k", 1510, 1520)


def lone(name):
    return lambda trace: trace.call(name, 1500, 1505)


@pytest.mark.parametrize(
    ("add", "lacks", "untimed_count"),
    [
        (untimed, True, 1),
        (partly_untimed_graph, True, 1),
        (lone("cudaLaunchKernelExC"), True, 0),
        (lone("hipExtModuleLaunchKernel"), True, 0),
        (lone("cudaGraphLaunch"), True, 0),
        (after_a_capture, True, 0),
        (lone("cudaLaunchHostFunc"), False, 0),
        (lone("cudaStreamEndCapture"), False, 0),
        (captured, False, 0),
        (through_the_driver, False, 0),
    ],
)
def test_a_step_says_when_it_lacks_kernels(tmp_path, add, lacks, untimed_count):
    trace = Trace()
    for step in range(3):
        trace.step(step + 1, 1000 * step, 1000 * step + 1000)
        trace.launch("aten::mm", 1000 * step, 1000 * step + 20, 1000 * step + 300)
    add(trace)
    path = trace.save(tmp_path / "t.json")
    steps = ask("steps", path)["processes"][0]["steps"]
    assert [step["missing_kernels"] for step in steps] == [False, lacks, False]
    assert summary_of(path)["untimed_device_events"] == untimed_count


def with_overhead(tmp_path, name, op="aten::copy_", calls_meanwhile=0):
    """The overhead takes 3 ms of each step, and ends just before a launch."""
    trace = Trace()
    for step in range(4):
        at = 5000 * step
        trace.step(step + 1, at, at + 5000)
        trace.op(op, at, at + 3100)
        trace.add("overhead", name, at + 50, at + 3050, tid=0)
        trace.events[-1]["pid"] = -1
        for index in range(calls_meanwhile):
            trace.call("cudaEventQuery", at + 100 * index + 100, at + 100 * index + 101)
        trace.call("cudaLaunchKernel", at + 3052, at + 3060)
        trace.work("k", at + 3070, at + 5000)
    return trace.save(tmp_path / "t.json")


def profiler_calls(path):
    steptape("timeline", "--step", 2, "-o", out := path.with_name("timeline.json"), path)
    events = json.loads(out.read_text())["traceEvents"]
    return [(e["name"], float(e["dur"])) for e in events if "Profiler overhead" in e["name"]]


@pytest.mark.parametrize(
    ("name", "calls_meanwhile", "is_profilers"),
    [
        ("Activity Buffer Request", 0, True),
        ("Buffer Flush", 0, True),
        ("Buffer Flush", 5, False),  # on a thread of its own
        ("Lazy Function Loading", 0, False),
        ("Command Buffer Full", 0, False),
    ],
)
def test_only_the_profilers_own_overhead_is_set_apart(
    tmp_path, name, calls_meanwhile, is_profilers
):
    path = with_overhead(tmp_path, name, calls_meanwhile=calls_meanwhile)
    assert profiler_calls(path) == [(f"Profiler overhead: {name}", 3000)] * is_profilers


def test_the_profilers_overhead_is_no_wait_for_input(tmp_path):
    loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
    for name, input_us in (("Lazy Function Loading", 3052), ("Activity Buffer Request", 52)):
        split = summary_of(with_overhead(tmp_path, name, loader))["time_split"]["0"]
        assert split["idle_causes"]["input_ns"] == 4 * input_us * 1000


@pytest.mark.parametrize(
    ("category", "pid", "args", "count"),
    [
        ("mtia_ccp_events", 9, {}, 1),
        ("npu_task", 900, {"stream": 3}, 1),
        ("hpu_op", 900, {}, 1),
        ("privateuse1_runtime", 900, {}, 1),
        ("my_own_range", 900, {}, 0),
        ("gpu_user_annotation", 0, {}, 0),
    ],
)
def test_device_events_of_an_unknown_kind_are_counted(tmp_path, category, pid, args, count):
    trace = Trace()
    trace.step(1, 0, 1000)
    trace.op("aten::add", 0, 30)
    trace.add(category, "add", 20, 920, **args)
    trace.events[-1]["pid"] = pid
    path = trace.save(tmp_path / "t.json")
    assert summary_of(path)["lost"].get("unknown_device_events", 0) == count
    text = steptape("summary", path).stdout
    assert bool(re.search("(?i)device events of an unknown kind were passed over", text)) == count


@pytest.mark.parametrize(
    ("own", "recomputed"),
    [
        ({"aten::mm": None}, True),
        ({"aten::mm": 12}, False),
        ({"aten::mm": 12, "aten::zeros": None}, False),
    ],
    ids=["checkpoint", "create_graph", "create_graph and a new tensor"],
)
def test_a_recomputed_forward_is_not_charged_to_its_backward_function(tmp_path, own, recomputed):
    """`own` has the function's own ops with their sequence numbers."""
    trace = Trace()
    trace.op("MmBackward0", 0, 100, **{"Sequence number": 3, "Fwd thread id": 1})
    for index, (op, sequence) in enumerate({"aten::linear": 10, "aten::silu": 11, **own}.items()):
        at, args = 10 + 20 * index, {"Sequence number": sequence} if sequence else {}
        trace.launch(op, at, at + 10, at + 20, **args)
    nodes = ask("show", "op", trace.save(tmp_path / "t.json"))["nodes"]
    assert {op: node["accelerator_exec_micros"] for op, node in nodes.items()} == (
        {"MmBackward0": 10, "aten::linear": 10, "aten::silu": 10}
        if recomputed
        else {"MmBackward0": 20 + 10 * len(own)}
    )


@pytest.mark.full
@pytest.mark.parametrize("build", [on("torch-cu13"), on("torch-oldest")])
def test_pytorchs_own_traces_show_what_checkpointing_runs_again(tmp_path, build):
    run(python(build), SCRIPTS / "recomputing.py", tmp_path)
    for way, runs in {"plain": 1, "penalty": 1, "checkpoint": 2, "reentrant": 2}.items():
        path = tmp_path / f"{way}.json"
        assert ask("show", "op", path)["nodes"]["aten::tanh"]["run_count"] == runs
        assert ("recomputed/" in steptape("summary", "--json", path).stdout) == (runs == 2)
