"""Several profiling windows of one process are one process."""

import re

import pytest
from support import ask, steptape
from traces import ALL_REDUCE, Trace

pytestmark = pytest.mark.sanitized

STEP_US = 10_000
HOUR_US = 3600 * 10**6


def window(steps, rank=0, late_us=0, pid=900, shift=1000, size=2, **header):
    """Step N begins after N steps' time. Correlation ids start again in every window."""
    ranks = {} if rank is None else {"distributedInfo": {"rank": rank, "world_size": size}}
    trace = Trace(shift, **ranks, **header)
    for step in steps:
        at = step * STEP_US
        trace.step(step, at, at + STEP_US)
        trace.launch(f"aten::op{steps[0]}", at + late_us, at + late_us + 20, at + late_us + 3020)
        trace.launch(
            "c10d::allreduce_", at + late_us + 50, at + late_us + 3020, at + 9920, ALL_REDUCE
        )
    for event in trace.events:
        event["pid"] = pid
    return trace


def allocate(trace, at, address, size, total):
    block = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": size}
    totals = {"Total Allocated": total, "Total Reserved": 4096}
    trace.add("cpu_instant_event", "[memory]", at, at, **block, **totals)
    trace.events[-1]["ph"] = "i"


def numbers_of(*paths):
    processes = ask("summary", *paths)["processes"]
    return [[int(step["name"].split("#")[1]) for step in each["steps"]] for each in processes]


def test_windows_are_one_rank_in_a_folder_in_folders_and_as_files(tmp_path):
    paths = [
        window(steps, rank, late_us=6000 * rank).save(tmp_path / f"at{steps[0]}/rank{rank}.json")
        for steps in ([10, 11], [2, 3])
        for rank in (0, 1)
    ]
    (tmp_path / "all").mkdir()
    for index, path in enumerate(paths):
        (tmp_path / f"all/{index}.json").write_bytes(path.read_bytes())
    for operands in ([tmp_path / "all"], [tmp_path / "at10", tmp_path / "at2"], paths):
        assert numbers_of(*operands) == [[2, 3, 10, 11]] * 2
        text = steptape("ranks", *operands).stdout
        assert re.search("rank 1 arrives last in 4 of 4 .* 6.00 ms", text)
    ops = {
        row["op"]: row["device_events"] for row in ask("summary", *paths)["processes"][0]["top_ops"]
    }
    assert ops == {"c10d::allreduce_": 4, "aten::op2": 2, "aten::op10": 2}


@pytest.mark.parametrize(
    "other",
    [
        window([10, 11], pid=901),
        window([10, 11], rank=1),
        window([10, 11], size=4),
        window([10, 11], host_name="elsewhere"),
        window([10, 11], shift=24 * HOUR_US),
        window([10, 11], shift=1000 - 7 * STEP_US),
        window([2, 3], shift=10**6),
    ],
    ids=["pid", "rank", "size", "host", "next day", "at once", "same steps"],
)
def test_another_run_is_not_joined(tmp_path, other):
    window([2, 3]).save(tmp_path / "a.json")
    other.save(tmp_path / "b.json")
    assert [len(numbers) for numbers in numbers_of(tmp_path)] == [2, 2]


def test_windows_with_other_base_times_are_put_on_one_clock(tmp_path):
    window([2], None, baseTimeNanoseconds=10**18).save(tmp_path / "a.json")
    window([9], None, shift=0, baseTimeNanoseconds=10**18 + 10**6).save(tmp_path / "b.json")
    (process,) = ask("summary", tmp_path)["processes"]
    assert [step["start_ns"] for step in process["steps"]] == [21_000_000, 91_000_000]


@pytest.mark.parametrize(("rank", "count"), [(0, 1), (None, 2)])
def test_windows_without_steps_are_joined_only_by_a_rank(tmp_path, rank, count):
    for step in (2, 50):
        trace = window([step], rank)
        del trace.events[0]
        trace.save(tmp_path / f"{step}.json")
    assert len(ask("summary", tmp_path)["processes"]) == count


def test_a_broken_window_is_left_out_and_the_others_are_joined(tmp_path):
    for step in (2, 5, 8):
        window([step]).save(tmp_path / f"{step}.json")
    text = (tmp_path / "5.json").read_text()
    (tmp_path / "5.json").write_text(text[:-1] + ', "traceEvents": []}')
    assert numbers_of(tmp_path) == [[2, 8]]
    assert "5.json: traceEvents is given twice" in steptape("summary", tmp_path).stderr


def test_a_graph_launch_before_a_gap_keeps_its_kernels(tmp_path):
    for steps in ([2, 3], [10, 11]):
        trace = window(steps)
        trace.call("cudaGraphLaunch", steps[1] * STEP_US + 100, steps[1] * STEP_US + 110)
        trace.work("k", steps[1] * STEP_US + 200, steps[1] * STEP_US + 300, stream=8)
        trace.save(tmp_path / f"{steps[0]}.json")
    steps = ask("steps", tmp_path)["processes"][0]["steps"]
    assert [step["missing_kernels"] for step in steps] == [False] * 4


def test_memory_reads_all_windows_again_and_forgets_what_was_freed_between(tmp_path):
    for step, size in ((2, 100), (10, 700)):
        trace = window([step])
        allocate(trace, step * STEP_US + 2, step, size, size)
        trace.save(tmp_path / f"{step}.json")
    for moment, holders in (([], {"aten::op10": 700}), (["--at", 2], {"aten::op2": 100})):
        (device,) = ask("memory", *moment, tmp_path)["devices"]
        assert {row["node"]: row["bytes"] for row in device["holders"]} == holders
    assert (
        "holds a recording"
        in steptape("report", "-o", tmp_path / "10.json", tmp_path, status=2).stderr
    )


def test_the_report_reads_all_windows_of_a_late_rank_again(tmp_path):
    for rank in range(10):
        for steps in ([2, 3], [10, 11]):
            trace = window(steps, rank, late_us=6000 * (rank == 9), size=10)
            trace.save(tmp_path / f"in/rank{rank}.{steps[0]}.json")
    steptape("report", "-o", tmp_path / "report.html", tmp_path / "in")
    page = (tmp_path / "report.html").read_text()
    assert re.search(r"rank9\.2\.json \S+rank9\.10\.json", page)
