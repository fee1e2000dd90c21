"""The report as a file: when it is written, its size, and the figures in it."""

import itertools
import json
import shlex

import pytest
from drawings import Drawing
from support import (
    GUEST,
    TRAINER,
    ask,
    data_in,
    record,
    report_of,
    size_of,
    start_trainer,
    steptape,
)
from traces import Trace

LARGEST_BYTES = 5_000_000


def without_paths(data):
    processes = [process | {"input": None} for process in data["processes"]]
    return data | dict.fromkeys(["title", "input", "isInRunFolder"]) | {"processes": processes}


@pytest.mark.parametrize("bare", [False, True])
def test_a_run_leaves_the_report_that_the_command_makes(tmp_path, bare):
    recording = record(tmp_path, TRAINER, "gpu=1", "steps=30", simgpu=[], bare=bare)
    assert "report.html" in recording.result.stderr
    left = data_in(recording.folder / "report.html")
    assert left["simulated"]
    assert without_paths(left) == without_paths(report_of(tmp_path, recording.folder))

    named = {s["timeline"]: s["step"] for s in left["processes"][0]["kept"]["steps"]}
    assert "timeline-slowest.json" in named or "timeline-typical.json" in named
    for name in named.keys() - {None}:
        assert json.loads((recording.folder / name).read_text()) == recording.timeline(named[name])


def test_the_last_rank_to_end_writes_the_report_of_all(tmp_path):
    with (
        start_trainer(tmp_path, "pause_step=5", env={"RANK": 1}) as second,
        start_trainer(tmp_path, "pause_step=5", env={"RANK": 0}) as first,
    ):
        for job in (first, second):
            job.wait_until_it_says("paused")
        first.finish()
        second.finish()
    data = data_in(tmp_path / "report.html")
    assert [row[0] for row in data["ranks"]["rows"]] == ["rank 0", "rank 1"]
    assert not data["isPartial"]
    for process in data["processes"]:
        names = [step["timeline"] for step in process["kept"]["steps"] if step["timeline"]]
        assert names
        assert all((tmp_path / name).exists() for name in names)
        assert all(("/" in name) == (process["rank"] == 1) for name in names)


def test_a_report_of_one_host_says_so_and_calls_no_rank_missing(tmp_path):
    (tmp_path / "out/tape-elsewhere-1").mkdir(parents=True)
    recording = record(tmp_path, TRAINER, env={"RANK": 0, "WORLD_SIZE": 2})
    data = data_in(recording.folder / "report.html")
    assert data["isPartial"]
    assert "Missing" not in data["ranks"]["caveats"]


def test_each_process_of_a_sweep_has_commands_that_mean_it_alone(tmp_path):
    sweep = f"for steps in 3 4 5; do {GUEST} steps $steps; done"
    out = record(tmp_path / "a sweep", "sh", "-c", sweep).folder
    for data, folder in [(data_in(out / "report.html"), out), (report_of(tmp_path, out), tmp_path)]:
        assert sorted(process["steps"]["total"] for process in data["processes"]) == [3, 4, 5]
        for process in data["processes"]:
            result = steptape("summary", "--json", *shlex.split(process["input"]), cwd=folder)
            (only,) = json.loads(result.stdout)["processes"]
            assert len(only["steps"]) == process["steps"]["total"]


def test_an_earlier_runs_report_moves_with_it(tmp_path):
    for steps in (3, 5):
        out = record(tmp_path, GUEST, "steps", steps).folder
    for folder, steps in ((out / "earlier-1", 3), (out, 5)):
        assert data_in(folder / "report.html")["processes"][0]["steps"]["total"] == steps


@pytest.mark.parametrize("megabytes", [1, 3])
def test_the_report_stays_within_max_size(tmp_path, megabytes):
    flags = ["--max-size", f"{megabytes}M"]
    recording = record(tmp_path, TRAINER, "steps=3000", "step_us=50", flags=flags)
    assert size_of(recording.folder) <= megabytes << 20
    assert (recording.folder / "report.html").exists() == ("report.html" in recording.result.stderr)


def test_groups_of_steps_add_up_and_keep_the_slowest_and_the_peak(tmp_path):
    plan = ["steps=25000", "ops=1", "slow_step=12345", "hog_step=23456"]
    recording = record(tmp_path, TRAINER, *plan)
    (process,) = data_in(recording.folder / "report.html")["processes"]
    groups, steps = process["steps"], recording.steps
    assert len(groups["first"]) < len(steps) == sum(groups["count"])
    for first, last, wall in zip(groups["first"], groups["last"], groups["wall"], strict=True):
        assert wall == sum(step["wall_ns"] for step in steps[first : last + 1])
    assert groups["slowestStep"][groups["slowest"].index(max(groups["slowest"]))] == 12345
    (memory,) = process["memory"]
    assert memory["peak"]["step"] == 23456
    peak = int(recording.result.stdout.split()[-1])
    assert max(groups["peaks"][memory["device"]]["allocated"]) == peak


def test_a_huge_model_gives_up_rows_and_says_how_many(tmp_path):
    trace = Trace()
    trace.step(0, 0, 200_000)
    for i in range(5000):
        trace.launch(f"op{i}_{'<' * 200}", 20 * i, 20 * i + 10, 20 * i + 15, f"k{i}_{'x' * 900}")
    (process,) = report_of(tmp_path, trace.save(tmp_path / "trace.json"))["processes"]
    assert (tmp_path / "page.html").stat().st_size < LARGEST_BYTES
    for table in (process["tables"]["nodes"], process["tables"]["kernels"]):
        assert table["rows"]
        assert len(table["rows"]) + table["unlisted"] == 5000


def test_many_ranks_are_all_listed_and_the_failed_or_late_one_comes_first(tmp_path):
    for rank in range(12):
        trace = Trace(distributedInfo={"rank": rank})
        for step in range(5):
            at = 1000 * step
            trace.step(step, at, at + 1000)
            start = at + (800 if rank == 10 else 100)
            trace.launch("nccl:all_reduce", start - 20, start, at + 900, "ncclKernel_AllReduce")
        trace.save(tmp_path / f"traces/{rank}.json")
    data = report_of(tmp_path, tmp_path / "traces")
    assert [row[1] for row in data["ranks"]["rows"]] == [""] * 10 + ["late", ""]
    # Other findings are about rank 5, so the page needs that rank for their moments.
    assert {finding["rank"] for finding in data["advice"]["findings"]} == {10, 5}
    assert [process["rank"] for process in data["processes"]] == [10, 0, 5, 1, 2, 3, 4, 6]


def test_a_real_recordings_figures_equal_the_oracles(reference, tmp_path):
    trace = reference / "data/kineto/v100_ddp_memory_rank1.json.gz"
    expected = json.loads(trace.with_name("v100_ddp_memory_rank1.expected.json").read_text())
    steps, memory = expected["reference"]["steps"], expected["reference"]["memory"]["1"]
    (process,) = report_of(tmp_path, trace)["processes"]
    # This job synchronises in each step, so a step ends at its mark.
    ends = [steps[0]["start_ns"]] + [step["start_ns"] + step["wall_ns"] for step in steps]
    walls = [end - start for start, end in itertools.pairwise(ends)]
    assert process["steps"]["wall"] == walls
    assert [sum(parts) for parts in zip(*process["steps"]["parts"]["gpu:1"], strict=True)] == walls
    assert process["tables"]["kernels"]["device"] == pytest.approx(
        sum(step["device_sum_ns"] for step in steps) / len(steps), abs=1
    )

    # This job has one stream, so its kernels and copies add up to its busy time.
    busy = {int(step["name"].split("#")[1]): step["device_busy_ns"]["1"] for step in steps}
    assert {
        step["step"]: sum(each.ns for each in Drawing(step).of("stream_all"))
        for step in process["kept"]["steps"]
        if step["isStep"]
    } == busy

    (shown,) = process["memory"]
    assert shown["peak"]["unattributed"] == memory["at_peak"]["unattributed_bytes"]
    (course,) = [each for each in shown["courses"] if each["step"] == shown["peak"]["step"]]
    moment = course["allocated"].index(memory["peak_allocated_bytes"])
    held = {}
    for pairs in course["changes"][: moment + 1]:
        held |= dict(zip(pairs[::2], pairs[1::2], strict=True))
    assert sum(held.values()) + shown["peak"]["unattributed"] == memory["peak_allocated_bytes"]


def test_a_place_that_cannot_be_written_is_an_error(tmp_path):
    recording = record(tmp_path, GUEST, "steps", 3)
    result = steptape("report", "-o", tmp_path / "no/page.html", recording.folder, status=2)
    assert "no/page.html: No such file or directory" in result.stderr
    assert ask("report", "-o", tmp_path / "page.html", recording.folder)["processes"] == 1
