"""Figures that no run can have are refused, alone and in their sums and products."""

import json

import pytest
from support import ROOT, STEPTAPE, ask, run, steptape
from traces import Trace

pytestmark = pytest.mark.sanitized

DAY_US = 24 * 3600 * 10**6
LARGE = (1 << 48) - 1  # the largest size that TensorFlow's files may have


def refusal(path, *command):
    result = steptape(*(command or ["summary"]), path, status=2)
    assert result.stdout == "" and str(path) in result.stderr
    return result.stderr


def written(tmp_path, text):
    (tmp_path / "input").write_text(text)
    return tmp_path / "input"


def block(trace, size, **args):
    args = {"Device Type": 1, "Device Id": 0, "Bytes": size, "Addr": len(trace.events) + 1} | args
    trace.events.append(
        {"ph": "i", "name": "[memory]", "pid": 900, "tid": 1, "ts": 5, "args": args}
    )


@pytest.mark.parametrize(
    ("add", "key"),
    [
        (lambda trace: trace.op("bad", 0, 14 * DAY_US), "dur"),
        (lambda trace: trace.work("bad", 0, 9 * 10**15), "dur"),
        (lambda trace: trace.op("bad", 4 * 10**15, 4 * 10**15), "ts"),
        (lambda trace: trace.work("Memcpy HtoD", 0, 1, bytes=1 << 62), "bytes"),
        (lambda trace: trace.work("Memcpy HtoD", 0, 1, bytes=1e30), "bytes"),
        (lambda trace: trace.op("bad", 0, 1, **{"In msg nelems": 1 << 61}), "In msg nelems"),
        (lambda trace: block(trace, -(1 << 63)), "Bytes"),
        (lambda trace: block(trace, 512, **{"Total Allocated": 1 << 64}), "Total Allocated"),
    ],
    ids=range(8),
)
def test_an_absurd_event_is_named_and_changes_no_figure(tmp_path, add, key):
    trace = Trace()
    trace.launch("aten::mm", 0, 20, 30)
    (sound,) = ask("summary", trace.save(tmp_path / "t"))["processes"]
    add(trace)
    result = steptape("summary", "--json", trace.save(tmp_path / "t"))
    assert f'has an impossible "{key}"; 1 such event is skipped' in result.stderr
    assert json.loads(result.stdout)["processes"] == [sound | {"lost": {"malformed_records": 1}}]


@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda trace: trace.work("kernel", 0, 12 * DAY_US), "over 36 years"),
        (lambda trace: trace.op("aten::mm", 0, 12 * DAY_US), "over 36 years"),
        (lambda trace: trace.call("cudaMalloc", 0, 12 * DAY_US), "over 36 years"),
        (lambda trace: trace.work("Memcpy HtoD", 0, 1, bytes=10**15), "over an exabyte"),
        (lambda trace: block(trace, 10**15), "over an exabyte"),
        (lambda trace: trace.op("nccl", 0, 1, **{"In msg nelems": 7 * 10**13}), "over an exabyte"),
    ],
    ids=range(6),
)
def test_a_trace_whose_sums_are_absurd_is_refused(tmp_path, add, cause):
    trace = Trace()
    for _ in range(1200):
        add(trace)
    assert cause in refusal(trace.save(tmp_path / "t"))


def test_large_figures_that_are_possible_are_added_exactly(tmp_path):
    trace = Trace()
    for _ in range(100):
        trace.work("Memcpy HtoD", 0, 12 * DAY_US, bytes=10**15 + 1)
    (process,) = ask("summary", trace.save(tmp_path / "t"))["processes"]
    copies = process["memcpys"]
    assert (copies["sum_ns"], copies["bytes"]) == (1200 * DAY_US * 1000, 100 * (10**15 + 1))


def test_a_trace_that_lasts_for_years_is_refused(tmp_path):
    trace = Trace()
    trace.launch("aten::mm", 0, 400 * DAY_US, 400 * DAY_US + 5)
    assert "over a year apart" in refusal(trace.save(tmp_path / "t"))


@pytest.mark.parametrize(
    ("header", "key"),
    [
        ({"baseTimeNanoseconds": (1 << 63) - 1}, "baseTimeNanoseconds"),
        ({"distributedInfo": {"rank": 1 << 40}}, "rank"),
        ({"distributedInfo": {"world_size": 1e30}}, "world_size"),
        ({"deviceProperties": [{"id": 0, "totalGlobalMem": 1 << 62}]}, "totalGlobalMem"),
    ],
    ids=range(4),
)
def test_an_absurd_header_is_refused(tmp_path, header, key):
    trace = Trace(**header)
    trace.op("aten::mm", 0, 1)
    assert f'has an impossible "{key}"' in refusal(trace.save(tmp_path / "t"))


def step_of(fields, count=1):
    record = f'node_stats {{ node_name: "a" all_start_micros: 1 {fields} }}'
    return f'step_stats {{ dev_stats {{ device: "/cpu:0" {record * count} }} }}'


def profile_of(node="", fields="", steps=1):
    execs = "".join(f"execs {{ key: {step} value {{ {fields} }} }}" for step in range(steps))
    return f'nodes {{ key: 1 value {{ name: "a" op: "A" {node} {execs} }} }}'


def times(start, duration):
    return (
        f'cpu_execs {{ key: "/cpu:0" value {{ times {{ int64_values: [{start}, {duration}] }} }} }}'
    )


def graph_of(*sizes, count=1):
    shape = "".join(f"dim {{ size: {size} }}" for size in sizes)
    attribute = f'attr {{ key: "shape" value {{ shape {{ {shape} }} }} }}'
    return "".join(f'node {{ name: "v{i}" op: "VariableV2" {attribute} }}' for i in range(count))


OUTPUT = "output { tensor_description { allocation_description { requested_bytes: %d } } }"
TFPROF_FILES = {
    "op_start_rel_micros is": step_of(f"op_start_rel_micros: {(1 << 63) - 1}"),
    "op_end_rel_micros is -": step_of(f"op_end_rel_micros: -{DAY_US}"),
    "peak_bytes is": step_of(f"memory {{ peak_bytes: {1 << 62} }}"),
    "live_bytes is": step_of(f"memory {{ live_bytes: {1 << 62} }}"),
    "total_bytes is -5": step_of("memory { total_bytes: -5 }"),
    "temp_memory_size is": step_of(f"memory_stats {{ temp_memory_size: {1 << 62} }}"),
    "requested_bytes is": step_of(OUTPUT % (1 << 62)),
    "over 36 years": step_of(f"op_end_rel_micros: {6 * DAY_US}", 2300),
    "over an exabyte": step_of(f"memory {{ total_bytes: {LARGE} }}", 4100),
    "over 500 TB": step_of(f"memory {{ allocation_records {{ alloc_bytes: {LARGE} }} }}", 3),
    "a start is": profile_of(fields=times(-(1 << 63), 1)),
    "a duration is": profile_of(fields=times(1, -(1 << 63))),
    "with it, the durations": profile_of(fields=times(1, 6 * DAY_US), steps=2300),
    "run_count is": profile_of(fields=f"run_count: {1 << 62}"),
    "output_bytes is": profile_of(fields=f"memory_execs {{ output_bytes: {1 << 62} }}"),
    "residual_bytes is": profile_of(fields=f"residual_bytes: {1 << 62}"),
    "with it, the sizes": profile_of(fields=f"memory_execs {{ peak_bytes: {LARGE} }}", steps=4100),
    "last over a year": profile_of(fields=times(1, 1) + times(400 * DAY_US, 1)),
    "float_ops is -1": profile_of(node="float_ops: -1"),
    "all runs add up": profile_of(node=f"float_ops: {10**13}", fields=f"run_count: {10**6}"),
    '"v0" has an impossible shape': graph_of(1 << 32, 1 << 32),
    '"v4" has an impossible shape': graph_of(10**9, 10**9, count=10),
}


@pytest.mark.parametrize("cause", TFPROF_FILES)
def test_absurd_files_of_tfprof_are_refused(tmp_path, cause):
    assert cause in refusal(written(tmp_path, TFPROF_FILES[cause]), "show", "op")


def test_large_counts_that_are_possible_are_multiplied_exactly(tmp_path):
    text = profile_of(f"float_ops: {10**15 + 1} shape: [{10**6}, {10**6}]", "run_count: 1000")
    root = ask("show", "scope", written(tmp_path, text))["root"]
    assert (root["float_ops"], root["parameters"]) == (1000 * (10**15 + 1), 10**12)


def timeline_of(*durations):
    name = {"name": "/job:localhost/replica:0/task:0/device:CPU:0 Compute"}
    op = {"ph": "X", "cat": "Op", "name": "MatMul", "pid": 1, "tid": 0, "ts": 5}
    ops = [op | {"dur": each, "args": {"name": "a", "op": "MatMul"}} for each in durations]
    process = {"ph": "M", "name": "process_name", "pid": 1, "args": name}
    return json.dumps({"traceEvents": [process, *ops]})


def test_a_timelines_absurd_event_is_skipped_and_absurd_sums_are_refused(tmp_path):
    result = steptape("show", "op", "--json", written(tmp_path, timeline_of(7, 4 * 10**15)))
    assert 'the event "MatMul" has an impossible "dur"' in result.stderr
    assert json.loads(result.stdout)["root"]["exec_micros"] == 7
    assert "over 36 years" in refusal(written(tmp_path, timeline_of(*[6 * DAY_US] * 2300)))


def log_of(sizes, one_id=False):
    fields = 'operation: "a" allocator_name: "gpu_bfc" allocation_id: %d num_bytes: %d'
    return "".join(
        f"__LOG_MEMORY__ MemoryLogRawAllocation {{ {fields % (1 if one_id else i + 1, size)} }}\n"
        for i, size in enumerate(sizes)
    )


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (log_of([256, 1 << 62]), "line 2: a block has an impossible size"),
        (log_of([-256]), "line 1: a block has an impossible size"),
        (log_of([LARGE] * 9), "line 5: the live blocks add up to over a petabyte"),
        (log_of([LARGE] * 4100, one_id=True), "line 4097: the sizes add up to over an exabyte"),
    ],
    ids=range(4),
)
def test_an_absurd_memory_log_is_refused(tmp_path, log, cause):
    assert cause in refusal(written(tmp_path, log), "memory")


def test_a_peak_that_leaves_blocks_out_is_marked(tmp_path):
    log = log_of([2_000_000]).replace("gpu_bfc", "cpu")
    without_id = log.replace("allocation_id: 1", "")
    step = step_of("memory { allocation_records { alloc_micros: 1 alloc_bytes: 2000000 } }")
    for text, is_partial in ((log, False), (log + without_id, True), (step, True)):
        (device,) = ask("memory", written(tmp_path, text))["devices"]
        assert device["peak_is_lower_bound"] is is_partial
        assert ("2.00 MB or more" in steptape("summary", tmp_path / "input").stdout) is is_partial


HUGE_BLOCKS = """
#include <stdlib.h>
#include <steptape.h>
int main(int argc, char **argv) {
    for (int op = 1; op < argc; op++) {
        steptape_range_push(argv[op]);
        for (int i = 0; i < atoi(argv[op]); i++) {
            steptape_pool_allocate(0, argv, (1L << 50) - 1);
            steptape_pool_free(0, argv, (1L << 50) - 1);
        }
        steptape_range_pop();
    }
    return 7;
}"""


def record_huge_blocks(folder, *counts):
    """Each count is an op. Its blocks are possible one by one, and 8,192 of them just fit a sum."""
    job = folder / "job"
    run("cc", f"-I{ROOT}/agent/include", "-o", job, "-xc", "-", "-ldl", input=HUGE_BLOCKS)
    return run(STEPTAPE, "run", "-o", folder / "out", "--", job, *counts, status=7)


def assert_overflows(*command):
    """Not with the sanitized reader, which reports the same in its own way."""
    result = run(STEPTAPE, *command, status=2)
    assert result.stdout == "" and "does not fit in 64 bits" in result.stderr


def test_a_job_keeps_its_status_and_its_tape_is_refused_if_a_sum_does_not_fit(tmp_path):
    assert "incomplete (overflowed sums: " in record_huge_blocks(tmp_path, 8200).stderr
    (digest,) = tmp_path.glob("out/*/digest")
    digest.unlink()
    assert_overflows("summary", tmp_path / "out")


def test_a_digest_whose_sums_do_not_fit_is_refused(tmp_path):
    record_huge_blocks(tmp_path, 4100, 4101)
    for segment in tmp_path.glob("out/*/*.segment"):
        segment.unlink()
    assert_overflows("show", "op", "--json", tmp_path / "out")
