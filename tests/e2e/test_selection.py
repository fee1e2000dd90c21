"""Ops are recorded in the chosen steps, and everything else in all of them."""

import json

import pytest
from support import (
    MARKS,
    SAMPLE,
    SCRIPTS,
    STEPTAPE,
    TRAINER,
    ask,
    kept_for,
    on,
    python,
    record,
    run,
    start_trainer,
    steps_of,
    steptape,
    summary_of,
    wait_for,
    warnings,
    with_ops,
)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--steps", "3-5,9"], [0, 3, 4, 5, 9]),
        (["--steps", "17-"], [0, 17, 18, 19]),
        (["--every", 7], [0, 7, 14]),
        (["--steps", 2, "--every", 10], [0, 2, 10]),
        (["--steps", 500], [0]),
        (["--without", "ops"], []),
    ],
)
def test_only_selected_steps_have_ops_and_all_have_kernels_and_memory(tmp_path, flags, expected):
    recording = record(
        tmp_path, TRAINER, "gpu=1", "steps=20", "hog_step=12", simgpu=[], flags=flags
    )
    assert with_ops(recording.folder) == expected
    for step in (2, 3, 6, 7, 19):
        assert ("matmul" in recording.ops("--step", step)) == (step in expected)
    recording.assert_equals_ledger()
    assert [row["device_events"] for row in recording.steps] == [5] + [4] * 11 + [5] + [4] * 7
    (device,) = ask("memory", recording.folder)["devices"]
    assert device["peak_allocated_bytes"] == int(recording.result.stdout.split()[-1])
    assert f"Ops were recorded in {len(expected)} of the 20 steps." in recording.result.stderr
    assert recording.summary["lost"] == {}


def test_means_go_by_the_selected_steps_and_those_are_kept(tmp_path):
    recording = record(tmp_path, TRAINER, "steps=400", bare=True, env={"STEPTAPE_STEPS": "200-202"})
    assert recording.ops()["matmul"]["run_count"] == 1
    assert kept_for(recording.summary, "wanted") == [200, 201, 202]
    assert kept_for(recording.summary, "typical")[0] in (200, 201, 202)
    assert "not selected" in steptape("show", "op", "--step", 399, recording.folder).stderr


def test_a_marker_counts_for_selection(tmp_path):
    flags = ["--step-marker", "^inner$", "--steps", 2]
    assert with_ops(record(tmp_path, MARKS, "nvtx", flags=flags).folder) == [0, 2]


def test_the_job_selects_and_keeps_steps_itself(tmp_path):
    recording = record(tmp_path, TRAINER, "steps=400", "select_from=397", "keep_step=200")
    assert with_ops(recording.folder) == [201, 202, 398, 399]
    assert "matmul" in recording.ops("--step", 397)  # from just after the step began
    assert kept_for(recording.summary, "wanted") == list(range(198, 203))


def test_keep_reaches_a_running_job_through_its_folder(tmp_path):
    plan = ["steps=600", "pause_step=300"]
    with start_trainer(tmp_path, *plan, flags=["--steps", 1]) as job:
        job.wait_until_it_says("paused")
        wait_for(lambda: list(tmp_path.glob("*/*.segment")) and len(steps_of(tmp_path)) == 300)
        assert ask("keep", "--steps", 3, tmp_path) == {"steps": 3, "processes": 1}
        wait_for(lambda: 299 in kept_for(summary_of(tmp_path), "wanted"))
        job.finish()
    assert with_ops(tmp_path) == [0, 1, 301, 302, 303]
    assert kept_for(summary_of(tmp_path), "wanted") == [1, *range(297, 304)]
    assert "nothing is being recorded" in steptape("keep", tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("steps", "5-3"),
        ("steps", "1,,2"),
        ("steps", "-4"),
        ("steps", "1-2-3"),
        ("every", "0"),
        ("ranks", "one"),
        ("max-size", "10K"),
        ("max-size", "1GG"),
        ("min-free", "-1"),
        ("max-overhead", "0%"),
        ("max-overhead", "2%%"),
        ("without", "ops,gpu"),
    ],
)
def test_a_bad_value_is_refused_by_run_and_ignored_by_the_agent(tmp_path, flag, value):
    message = run(STEPTAPE, "run", f"--{flag}={value}", "true", status=2).stderr
    assert f"--{flag} " in message and f'"{value}"' in message
    variable = "STEPTAPE_" + flag.upper().replace("-", "_")
    recording = record(tmp_path, TRAINER, bare=True, env={variable: value})
    (warning,) = warnings(recording.result)
    assert variable in warning
    assert with_ops(recording.folder) == list(range(10))


@pytest.mark.full
@pytest.mark.parametrize("build", [on("torch-oldest"), on("torch-cu13")])
def test_pytorch_peaks_and_kernels_are_exact_with_ops_off(tmp_path, build):
    job = [python(build), SAMPLE, "--batch", 1024]
    recording = record(tmp_path, *job, simgpu=[], flags=["--steps", "4-5", "--every", 15])
    assert with_ops(recording.folder) == [0, 4, 5, 15] and len(recording.steps) == 20
    assert recording.ops("--step", 4)["aten::linear"]["run_count"] == 3
    assert recording.ops()["aten::linear"]["run_count"] == 3
    assert not [op for op in recording.ops("--step", 6) if op.startswith("aten::")]
    recording.assert_equals_ledger()
    peaks = json.loads(recording.result.stdout)["peak_bytes"]["0"]
    (device,) = ask("memory", recording.folder)["devices"]
    assert device["peak_allocated_bytes"] == peaks["allocated"]
    assert device["peak_reserved_bytes"] == peaks["reserved"]

    (later,) = ask("memory", "--at", 10, recording.folder)["devices"]
    placed = [
        h for h in later["holders"] if h["node"].endswith("/(op not recorded)") and h["source"]
    ]
    assert any(holder["node"].startswith("Sequential/") for holder in placed)


@pytest.mark.full
@pytest.mark.parametrize(
    "loop",
    ["accumulation", "two_optimizers", "critic", "profiler_steps", "early_ranges", "late_ranges"],
)
def test_the_agent_and_the_reducer_count_alike(tmp_path, loop):
    job = [python("torch-cu13"), SCRIPTS / "selected_loops.py", loop]
    recording = record(tmp_path, *job, flags=["--steps", "3,12-13"])
    assert len(recording.steps) == 16
    assert [step for step in with_ops(recording.folder) if step > 1] == [3, 12, 13]
    for step in (3, 12, 13):
        assert recording.ops("--step", step)["aten::erfinv"]["run_count"] == step


@pytest.mark.full
@pytest.mark.parametrize("order", ["ABAC", "A" * 16 + "B", "AAABBB", "AB" * 3 + "B" + "AB" * 3])
@pytest.mark.matrix
def test_selected_steps_have_their_ops_however_optimizers_take_turns(tmp_path, order):
    job = [python("torch-cpu"), SCRIPTS / "selected_jobs.py", "turns", order * 40]
    recording = record(tmp_path, *job, flags=["--steps", "20,25,33"])
    assert [step for step in with_ops(recording.folder) if step > 1] == [20, 25, 33]
    assert [row["step"] for row in recording.steps] == list(range(len(recording.steps)))


@pytest.mark.full
def test_replays_are_counted_and_keep_the_ops_of_their_capture(tmp_path):
    job = [python("torch-cu13"), SCRIPTS / "selected_jobs.py", "graph"]
    recording = record(tmp_path, *job, simgpu=[], flags=["--every", 50])
    assert len(recording.steps) == 203
    assert with_ops(recording.folder) == [0, 50, 100, 150, 200]
    assert recording.ops("--step", 60)["aten::linear"]["accelerator_exec_micros"] > 0


@pytest.mark.full
def test_a_large_block_has_its_line_with_ops_off_where_another_has_just_been(tmp_path):
    job = [python("torch-cu13"), SCRIPTS / "selected_jobs.py", "reuse"]
    recording = record(tmp_path, *job, simgpu=[], flags=["--steps", 1])
    (device,) = ask("memory", recording.folder)["devices"]
    assert device["holders"][0]["source"] == recording.result.stdout.strip()
