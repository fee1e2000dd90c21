"""PyTorch profiler traces as INPUT."""

import gzip
import json
import random
import sys

import pytest
from support import ask, events, run, steptape

pytestmark = pytest.mark.sanitized


def expected_for(trace):
    return json.loads(
        trace.with_name(trace.name.replace(".json.gz", ".expected.json")).read_text()
    )["reference"]


def assert_matches(process, expected):
    """The oracle has each step's window on the host, and no step time."""
    steps = [{key: step[key] for key in step.keys() - {"step_ns"}} for step in process["steps"]]
    assert {key: (process | {"steps": steps})[key] for key in expected} == expected


def test_every_recording_equals_its_reference(reference):
    traces = sorted(reference.glob("data/kineto/**/*.json.gz"))
    assert len(traces) >= 21
    for trace in traces:
        (process,) = ask("summary", trace)["processes"]
        assert_matches(process, expected_for(trace))
        assert (process["simulated"], process["lost"]) == (False, {})


def test_a_folder_gives_its_ranks_in_order_and_passes_over_other_files(reference):
    folder = reference / "data/kineto/v100_dlrm_8rank"
    processes = ask("summary", folder)["processes"]
    assert [process["rank"] for process in processes] == list(range(8))
    for rank, process in enumerate(processes):
        assert_matches(process, expected_for(folder / f"rank{rank}.json.gz"))


@pytest.mark.parametrize(
    "name",
    [
        "a100_alexnet_sync",
        "h100_bert_memory_stack",
        "mi250_train",
        "rocm_vllm_graph",
        "mi210_gpu_only",
    ],
)
def test_every_command_takes_a_trace(reference, tmp_path, name):
    trace = reference / f"data/kineto/{name}.json.gz"
    for command in (["summary"], ["steps"], ["show", "op"]):
        assert name in steptape(*command, trace).stdout
    steps = ask("export", "--format", "tfprof", "-o", tmp_path / "p.pb", trace)["steps"]
    counts = ask("timeline", "--step", steps[0], "-o", tmp_path / "t.json.gz", trace)
    timeline = json.loads(gzip.decompress((tmp_path / "t.json.gz").read_bytes()))
    assert len(events(timeline, "X")) == counts["slices"]

    expected = expected_for(trace)
    launched = [e for e in events(timeline, "X", "stream_all") if "node" in e["args"]]
    total = sum(expected[kind]["count"] for kind in ("kernels", "memcpys", "memsets"))
    owned = (
        expected["steps"][0]["device_events"]
        if expected["steps"]
        else total - expected["device_events_without_launch"]
    )
    assert len(launched) == owned


def test_the_all_reduce_is_the_top_node_and_not_the_op_around_it(reference):
    trace = reference / "data/kineto/a100_ddp_nccl_rank0.json.gz"
    (process,) = ask("summary", trace)["processes"]
    assert process["top_nodes"][0]["node"] == "gradients/c10d::allreduce_"
    assert next(iter(ask("show", "op", trace)["nodes"])) == "c10d::allreduce_"

    raw = json.loads(gzip.decompress(trace.read_bytes()))
    kernels = [
        e for e in events(raw, "X", "kernel") if e["args"].get("Collective name") == "allreduce"
    ]
    top = process["collectives"][0]
    assert (top["group"], top["count"]) == ("0", len(kernels))
    assert top["bytes"] == sum(4 * kernel["args"]["In msg nelems"] for kernel in kernels)


def test_a_graph_without_its_capture_says_so_and_does_not_collapse(reference):
    trace = reference / "data/kineto/rocm_vllm_graph.json.gz"
    (process,) = ask("summary", trace)["processes"]
    assert process["graph_events_without_op"] > 400
    assert sum("(graph, op unknown)/" in row["node"] for row in process["top_nodes"]) > 5
    assert "ops are unknown" in steptape("show", "op", trace).stdout


def test_a_triton_kernel_is_a_node_under_its_region(reference):
    (process,) = ask("summary", reference / "data/kineto/a100_triton_driver.json.gz")["processes"]
    assert (
        process["top_nodes"][0]["node"]
        == "Torch-Compiled Region: 0/0/triton_poi_fused_add_cos_sin_0"
    )


def random_trace(rng):
    """Coarse times, so that ties, empty spans, overlaps and reused ids are common."""

    def timed(category, name, longest, **args):
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": rng.choice([1, "1", 2]),
            "tid": rng.choice([7, "7", 8]),
            "ts": rng.randint(0, 200) / rng.choice([1, 1, 4]),
            "dur": rng.randint(0, longest),
            "args": args,
        }

    ops = [
        "aten::mm",
        "aten::empty",
        "aten::resize_",
        "c10d::allreduce_",
        "MulBackward0",
        "Mine",
        "record_param_comms",
    ]
    trace = [
        timed("user_annotation", f"ProfilerStep#{rng.randint(0, 9)}", 70)
        for _ in range(rng.randint(0, 5))
    ]
    trace += [
        timed(rng.choice(["cpu_op", "user_annotation", "Operator"]), rng.choice(ops), 30)
        for _ in range(80)
    ]
    trace += [
        timed(
            "cuda_runtime",
            rng.choice(["cudaLaunchKernel", "cudaGraphLaunch"]),
            9,
            correlation=rng.randint(0, 50),
        )
        for _ in range(60)
    ]
    for _ in range(80):
        category, name = rng.choice(
            [
                ("kernel", "gemm"),
                ("Kernel", "ncclAllReduce"),
                ("gpu_memcpy", "Memcpy"),
                ("gpu_memset", "Memset"),
            ]
        )
        args = {
            "correlation": rng.randint(0, 60),
            "device": rng.randint(0, 1),
            "bytes": rng.randint(0, 99),
        }
        trace.append(
            timed(category, name, 20, **{k: v for k, v in args.items() if rng.random() < 0.9})
        )
    for _ in range(60):
        args = {
            "Device Type": rng.randint(0, 1),
            "Device Id": rng.randint(0, 1),
            "Addr": rng.randint(1, 9),
            "Bytes": rng.randint(-50, 99),
            "Total Allocated": rng.randint(0, 30),
            "Total Reserved": rng.randint(0, 999),
        }
        trace.append(timed("cpu_instant_event", "[memory]", 0, **args) | {"ph": "i"})
    rng.shuffle(trace)
    return {"traceEvents": trace, "distributedInfo": {"rank": rng.randint(0, 9)}}


@pytest.mark.parametrize("seed", range(40))
def test_random_traces_equal_the_oracle(reference, tmp_path, seed):
    trace = tmp_path / "trace"
    trace.write_text(
        json.dumps(
            random_trace(random.Random(seed)), indent=seed % 2 or None, sort_keys=seed % 3 == 0
        )
    )
    expected = json.loads(
        run(sys.executable, reference / "oracles/kineto_reference.py", trace).stdout
    )
    assert_matches(ask("summary", trace)["processes"][0], expected)
    steptape("timeline", "-o", tmp_path / "t.json", trace)
    steptape("export", "--format", "tfprof", "-o", tmp_path / "p.pb", trace)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (b'{"model": 1}', "neither a steptape run nor a PyTorch profiler trace"),
        (b'{"traceEvents": [{"ph": "X"', "cut short after 27 bytes"),
        (b'{"traceEvents": [{"name": "a"b"}]}', "broken JSON near byte 30"),
        (
            gzip.compress(b'{"traceEvents": []}' + b" " * 999, mtime=0)[:-12],
            "unexpected end of file",
        ),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, contents, cause):
    (tmp_path / "bad.json").write_bytes(contents)
    result = steptape("summary", tmp_path / "bad.json", status=2)
    assert "bad.json" in result.stderr and cause in result.stderr
    assert result.stdout == ""


def test_an_empty_rank_file_is_named(tmp_path):
    (tmp_path / "rank0.json").write_text('{"traceEvents": []}')
    (tmp_path / "rank1.json").touch()
    assert "rank1.json is empty" in steptape("summary", tmp_path).stderr


def test_an_event_with_an_unreadable_time_is_counted(tmp_path):
    kernel = {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "ts": 5, "dur": 2}
    (tmp_path / "t").write_text(
        json.dumps([kernel, kernel | {"ts": "soon"}, kernel | {"dur": 1e30}])
    )
    (process,) = ask("summary", tmp_path / "t")["processes"]
    assert (process["kernels"]["count"], process["lost"]) == (1, {"malformed_records": 2})


def trace_of_kernels(names, padding=""):
    launches = [
        {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1}
        | {"ts": 10 * i + 1, "dur": 1, "args": {"correlation": i + 1}}
        for i in range(len(names))
    ]
    ops = [
        {"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": 1, "ts": 10 * i, "dur": 5}
        for i, name in enumerate(names)
    ]
    kernels = [
        {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 10 * i + 3}
        | {"dur": 2.5e0, "args": {"correlation": i + 1, "device": 0, "stream": 7}}
        for i in range(len(names))
    ]
    other = [True, False, None, -1.5e-300, {}, [], [[{"a": []}]]]
    return {"padding": padding, "other": other, "traceEvents": ops + launches + kernels}


@pytest.mark.parametrize("only_ascii", [True, False])
def test_every_token_may_straddle_the_readers_buffer(tmp_path, only_ascii):
    name = 'a::"q" \\ / \t é € 😀'
    size = len(json.dumps(trace_of_kernels([name]), ensure_ascii=only_ascii).encode())
    for shift in range(size):
        trace = trace_of_kernels([name], "x" * ((256 << 10) - size + shift))
        (tmp_path / f"{shift}.json").write_text(json.dumps(trace, ensure_ascii=only_ascii))
    (tmp_path / "long.json").write_text(json.dumps(trace_of_kernels([name], "é" * 10**6)))
    processes = ask("summary", tmp_path)["processes"]
    expected = [{"op": name, "device_events": 1, "device_sum_ns": 2500}]
    assert [process["top_ops"] for process in processes] == [expected] * (size + 1)


def test_json_is_refused_whenever_pythons_parser_refuses_it(tmp_path):
    text = json.dumps({"traceEvents": []} | trace_of_kernels(['a::"é"']))
    chance, verdicts = random.Random(0), []
    for _ in range(300):
        place = chance.randrange(20, len(text))
        rest = chance.choice([*'"\\,:{}[]e.-+ u\n', ""]) + text[place + chance.randrange(2) :]
        harmed = text[:place] + chance.choice([rest, rest, rest, ""])
        (tmp_path / "t.json").write_text(harmed)
        stderr = steptape("summary", tmp_path / "t.json", status=None).stderr
        verdicts.append("broken JSON" in stderr or "cut short" in stderr)
        try:
            json.loads(harmed)
        except json.JSONDecodeError:
            assert verdicts[-1], harmed
        else:
            assert not verdicts[-1], harmed
    assert 50 < sum(verdicts) < 250
