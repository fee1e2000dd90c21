"""When a step ends, and how a run divides into set-up, steps, evaluations, saves and pauses."""

import re

import pytest
from made_up_jobs import MS, SECOND, US, Plan, make_job
from support import SCRIPTS, ask, python, record, steps_of, steptape, summary_of
from traces import ALL_REDUCE, Trace


def job(tmp_path, **plan):
    make_job(Plan(**plan), tmp_path / "run")
    return tmp_path / "run"


def running_ahead(steps, first_kernel=100):
    """The host takes 2 ms a step, and the GPU 10."""
    trace = Trace()
    for step in range(steps):
        start = first_kernel + 10000 * step
        trace.step(step + 1, 2000 * step, 2000 * step + 2000)
        trace.launch("aten::mm", 2000 * step + 80, start, start + 10000)
    return trace


def test_a_host_that_runs_ahead_changes_nothing(tmp_path):
    path = running_ahead(8).save(tmp_path / "t.json")
    summary = summary_of(path)
    assert [step["wall_ns"] for step in summary["steps"]] == [2 * MS] * 8
    assert [step["step_ns"] for step in summary["steps"]] == [10100 * US] + [10 * MS] * 7
    assert summary["time_split"]["0"]["wall_ns"] == 80100 * US and summary["bound"] == "gpu"
    assert ask("ranks", path)["ranks"][0]["median_step_ns"] == summary["median_step_ns"] == 10 * MS


def test_a_traces_first_step_does_not_include_the_backlog_before_it(tmp_path):
    summary = summary_of(running_ahead(4, first_kernel=30000).save(tmp_path / "t.json"))
    assert [step["step_ns"] for step in summary["steps"]] == [10 * MS] * 4
    assert summary["time_split"]["0"]["idle_ns"] == 0


@pytest.mark.parametrize("name", ["Memcpy HtoD (Pinned -> Device)", ALL_REDUCE, "decode_jpeg"])
def test_work_on_a_side_stream_holds_no_step_open(tmp_path, name):
    trace = Trace()
    for step in range(6):
        at = 1000 * step
        trace.step(step + 1, at, at + 1000)
        trace.launch("aten::mm", at, at + 10, at + 500)
        trace.launch("aten::add", at + 20, at + 500, at + 900)
        if step == 2:
            trace.launch("aten::to", at + 40, at + 60, at + 2900, name, stream=9)
    assert {step["step_ns"] for step in steps_of(trace.save(tmp_path / "t.json"))} == {MS}


def test_the_optimizers_stream_is_the_main_one_however_few_its_kernels(tmp_path):
    trace = Trace()
    for step in range(3):
        at = 1000 * step
        trace.step(step + 1, at, at + 1000)
        for index in range(3):
            trace.launch("aten::resize", at + 20 * index, at + 100 + index, at + 101 + index)
        trace.add("user_annotation", "Optimizer.step#SGD.step", at + 200, at + 300)
        trace.launch("aten::add_", at + 210, 220 + 3000 * step, 3220 + 3000 * step, stream=9)
    assert summary_of(trace.save(tmp_path / "t.json"))["median_step_ns"] == 3 * MS


def test_a_last_step_that_the_trace_cut_stays_out_of_the_averages(tmp_path):
    trace = running_ahead(3)
    trace.step(4, 6000, 6010)
    path = trace.save(tmp_path / "t.json")
    assert [step["exact_time"] for step in steps_of(path)] == [True, True, True, False]
    assert summary_of(path)["time_split"]["0"]["steps"] == summary_of(path)["timed_steps"] == 3


def test_an_evaluation_does_not_include_its_wait_for_the_steps_before_it(tmp_path):
    run = job(tmp_path, steps=21, synchronises=False, evaluate_every=5)
    summary = summary_of(run)
    assert summary["median_step_ns"] == 20 * MS + 20 * US
    assert [row["wall_ns"] for row in summary["set_apart"]] == pytest.approx(
        [30 * MS] * 4, abs=5000
    )
    assert re.search(r"4 evaluations \(120.0\d ms\)", steptape("summary", run).stdout)


@pytest.mark.parametrize(
    ("stalls", "paused"),
    [
        ({7: 15}, [7]),
        ({7: 15, 20: 4}, [7, 20]),
        ({7: 3, 14: 3, 21: 3}, []),
        ({7: 3, 14: 3, 18: 600, 21: 3, 28: 3}, [18]),
        ({7: 1}, []),
    ],
)
def test_a_long_stall_is_a_pause_unless_it_recurs(tmp_path, stalls, paused):
    run = job(tmp_path, steps=30, stalls={step: n * SECOND for step, n in stalls.items()})
    summary, advice = summary_of(run), ask("advise", run)
    assert [pause["step"] for pause in summary["pauses"]] == paused
    assert len(summary["steps"]) == 30
    assert summary["run"]["pauses_ns"] == pytest.approx(
        sum(stalls[step] for step in paused) * SECOND, abs=MS
    )
    assert summary["time_split"]["0"]["wall_ns"] == sum(s["step_ns"] for s in summary["steps"][1:])
    recurring = len(stalls) - len(paused)
    assert summary["bound"] == ("host" if recurring > 1 else "gpu")
    if recurring > 1:
        assert f"in {recurring} of 29 steps" in advice["findings"][0]["evidence"]
    else:
        assert advice["findings"] == []
    if stalls == {7: 15}:
        assert "pause: 15.00 s in step 7, before aten::detach (train.py:11)" in (
            steptape("summary", run).stdout
        )
        assert summary["slowest_step_ns"] < 21 * MS


def test_a_stall_within_ten_median_steps_is_no_pause(tmp_path):
    assert summary_of(job(tmp_path, kernel=SECOND, stalls={7: 15 * SECOND}))["pauses"] == []


@pytest.mark.full
def test_the_time_between_a_shells_statements_is_a_pause(tmp_path):
    job = record(tmp_path, python("torch-cu13"), SCRIPTS / "shell_session.py")
    assert len(job.summary["steps"]) == 20
    assert [(pause["step"], pause["waits_for_user"]) for pause in job.summary["pauses"]] == [
        (step, True) for step in (5, 10, 15)
    ]


def test_waiting_for_the_user_is_a_pause_however_often(tmp_path):
    stalls = dict.fromkeys([0, 5, 10, 15, 20], 8 * SECOND)
    summary = summary_of(job(tmp_path, steps=25, stalls=stalls, in_notebook=True))
    assert [(p["step"], p["waits_for_user"]) for p in summary["pauses"]] == [
        (step, True) for step in stalls
    ]
    assert summary["bound"] == "gpu" and summary["run"]["set_up_ns"] < 2 * SECOND


@pytest.mark.parametrize("evaluate_every", [0, 5])
def test_a_short_wait_for_the_user_is_a_pause_too(tmp_path, evaluate_every):
    stalls = dict.fromkeys([5, 10, 15], 800 * MS)
    plan = {"steps": 20, "stalls": stalls, "in_notebook": True, "evaluate_every": evaluate_every}
    summary = summary_of(job(tmp_path, **plan))
    assert [pause["waits_for_user"] for pause in summary["pauses"]] == [True] * 3
    assert summary["run"]["pauses_ns"] == pytest.approx(2400 * MS, abs=MS)
    assert summary["bound"] == "gpu" and summary["slowest_step_ns"] < 21 * MS
    assert [row["wall_ns"] < 31 * MS for row in summary["set_apart"]] == [True] * (
        3 if evaluate_every else 0
    )
