"""By default ops are recorded within a budget, for every kind of step, at a measured cost."""

import collections
import dataclasses

import pytest
from made_up_jobs import MS, US, Plan, Rank, make_job
from support import (
    SCRIPTS,
    TRAINER,
    ask,
    python,
    record,
    steptape,
    summary_of,
    warnings,
    with_ops,
)

BURSTS = tuple(step + i for step in range(110, 400, 30) for i in range(2))
OPS_PER_STEP = 5


def waiting_job(**plan):
    """A step takes about 0.3 ms, and all of it is the host's."""
    return Plan(**{"steps": 400, "kernel": 2 * US, "python": 250 * US, "sampled": BURSTS} | plan)


def test_the_cost_is_the_difference_between_steps_with_and_without_ops(tmp_path):
    make_job(waiting_job(op_cost=20 * US), tmp_path / "recorded")
    (plain,) = make_job(waiting_job(sampled=()), tmp_path / "plain")
    (costly,) = make_job(waiting_job(sampled=(), op_cost=20 * US), tmp_path / "costly")
    true_ns = plain.periods[-1].ns
    added_ns = costly.periods[-1].ns - true_ns
    summary = summary_of(tmp_path / "recorded")
    assert added_ns > true_ns / 4
    assert summary["own_cost"] == {
        "per_step_with_ops_ns": added_ns,
        "noise_ns": 0,
        "comparisons": len(BURSTS) // 2,
        "estimated_ns": added_ns * (99 + len(BURSTS)),
        "of_wall_ns": sum(step["step_ns"] for step in summary["steps"][1:]),
        "extra_buffer_bytes": 0,
    }
    assert summary["median_step_ns"] == summary["mean_step_ns"] == true_ns
    (split,) = summary["time_split"].values()
    assert (split["steps"], split["wall_ns_per_step"]) == (300 - len(BURSTS), true_ns)
    assert split["idle_causes"]["unknown_ns"] == 0
    text = steptape("summary", tmp_path / "recorded").stdout
    assert "CUPTI's own cost" in text and "Launch-bound" in text
    # The steps with ops say where the gaps are.
    (finding,) = ask("advise", tmp_path / "recorded")["findings"]
    assert (finding["node"], finding["source"]) == ("Net/aten::linear", "/job/train.py:16")


def test_a_short_job_is_timed_by_its_cheaper_steps_too(tmp_path):
    (job,) = make_job(waiting_job(steps=130, op_cost=20 * US), tmp_path)
    summary = summary_of(tmp_path)
    assert summary["median_step_ns"] == job.periods[-1].ns < job.periods[50].ns
    assert summary["own_cost"]["estimated_ns"] is None
    assert (
        "not measured, since too few steps with recorded ops"
        in steptape("summary", tmp_path).stdout
    )


def test_a_cost_that_the_gpu_hides_is_none(tmp_path):
    make_job(waiting_job(kernel=10 * MS, synchronises=False, op_cost=20 * US), tmp_path)
    assert summary_of(tmp_path)["own_cost"]["per_step_with_ops_ns"] == 0


def test_steps_that_the_user_has_listed_measure_nothing(tmp_path):
    summary = record(tmp_path, TRAINER, "steps=400", flags=["--every", 10]).summary
    cost = summary["own_cost"]
    assert cost["estimated_ns"] is cost["per_step_with_ops_ns"] is cost["noise_ns"] is None


@pytest.mark.parametrize("step", [50, BURSTS[4], BURSTS[4] + 9])
def test_a_stall_is_in_the_split_whether_or_not_its_step_has_ops(tmp_path, step):
    make_job(waiting_job(op_cost=20 * US, stalls={step: 200 * MS}), tmp_path)
    advice = ask("advise", tmp_path)
    assert advice["single_stall_ns"] == pytest.approx(200 * MS, rel=0.01)
    assert summary_of(tmp_path)["own_cost"]["per_step_with_ops_ns"] == pytest.approx(
        OPS_PER_STEP * 20 * US, abs=20 * US
    )


def test_a_slow_phase_in_which_ops_are_affordable_is_not_left_out(tmp_path):
    slow = range(150, 400)
    (job,) = make_job(
        waiting_job(op_cost=US, sampled=slow, stalls=dict.fromkeys(slow, 20 * MS)), tmp_path
    )
    assert summary_of(tmp_path)["median_step_ns"] == job.periods[-1].ns
    assert ask("advise", tmp_path)["bound"] == "host"


def test_a_late_host_bound_phase_does_not_speak_for_a_gpu_bound_run(tmp_path):
    """Only that phase has steps without ops."""
    stalls = dict.fromkeys(range(360, 400), 30 * MS)
    (job,) = make_job(Plan(steps=400, kernel=MS, sampled=range(360), stalls=stalls), tmp_path)
    summary = summary_of(tmp_path)
    assert (summary["timed_steps"], summary["median_step_ns"]) == (399, job.periods[50].ns)


def test_nor_does_one_whose_steps_take_as_long(tmp_path):
    rank = Rank(Plan(steps=400, sampled=range(360)), 0)
    for step in range(400):
        if step == 360:
            rank.plan = dataclasses.replace(rank.plan, kernel=MS, python=18 * MS)
        rank.until_gradients(step)
        rank.after_gradients(step)
    rank.finish(tmp_path)
    summary = summary_of(tmp_path)
    assert rank.periods[-1].ns == pytest.approx(rank.periods[50].ns, rel=0.01)
    assert summary["timed_steps"] == 399
    assert summary["time_split"]["0"]["compute_ns"] >= sum(p.compute for p in rank.periods[-399:])


def test_the_path_of_a_step_without_ops_blames_no_node_for_them(tmp_path):
    make_job(waiting_job(), tmp_path)
    text = steptape("path", "--step", 399, tmp_path).stdout
    assert "(op not recorded)" in text.splitlines()[4]


def test_the_budget_is_on_by_default_and_can_be_set(tmp_path):
    """The loop outruns the tape's writer, so all its records must fit in the agent's buffers."""

    def later_steps_with_ops(name, *flags):
        recording = record(tmp_path / name, TRAINER, "steps=2000", "ops=25", flags=flags)
        steps = with_ops(recording.folder)
        assert steps[:100] == list(range(100)) and len(recording.steps) == 2000
        return len(steps) - 100

    assert later_steps_with_ops("off", "--max-overhead", "off") == 1900
    assert later_steps_with_ops("all", "--max-overhead", "100%") > 800
    assert 8 <= later_steps_with_ops("default") < 480


def test_a_busy_gpu_gets_ops_in_every_step(tmp_path):
    recording = record(tmp_path, TRAINER, "steps=600", "gpu=1", "spin_us=500", simgpu=[])
    assert with_ops(recording.folder) == list(range(600))
    assert (
        "not measured, since ops were recorded in every step"
        in steptape("summary", recording.folder).stdout
    )


def test_a_slow_step_and_a_new_op_are_followed_up(tmp_path):
    plan = ["steps=5200", "ops=50", "gpu=1", "slow_step=5000", "hog_step=5100"]
    recording = record(tmp_path, TRAINER, *plan, simgpu=[])
    recording.assert_equals_ledger()
    assert {5001, 5002, 5003, 5101, 5102, 5103} <= set(with_ops(recording.folder))
    (device,) = ask("memory", recording.folder)["devices"]
    assert device["peak_allocated_bytes"] == int(recording.result.stdout.split()[-1])
    assert (device["step"], device["holders"][0]["node"]) == (5100, "epoch/hog")


def record_loop(folder, kind):
    recording = record(folder, python("torch-cu13"), SCRIPTS / "long_loops.py", kind, simgpu=[])
    assert not warnings(recording.result) and recording.summary["lost"] == {}
    return recording


def assert_is_sampled(recording, rule, steps=1000):
    assert (recording.summary["step_rule"], len(recording.steps)) == (rule, steps)
    sampled = with_ops(recording.folder)
    assert sampled[:98] == list(range(98)) and 104 < len(sampled) < steps * 0.7
    assert recording.summary["own_cost"]["comparisons"] >= 3


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "rule", "kernels"),
    [
        ("compiled_optimizer", "optimizer", 1),
        ("skipped_updates", "optimizer", 2),
        ("in_eval_mode", "optimizer", 1),
        ("serving", "model_calls", 1),
        ("batches", "loader", 2),
        pytest.param("two_optimizers", "optimizer", 1, marks=pytest.mark.matrix),
        ("compiled_serving", "model_calls", 1),
        ("compiled_function", "model_calls", 1),
        pytest.param("numbered", "profiler_step", 1, marks=pytest.mark.matrix),
        pytest.param("requests", "repeats", 1, marks=pytest.mark.matrix),
    ],
)
def test_every_kind_of_step_is_sampled_and_still_found(tmp_path, kind, rule, kernels):
    """`kernels` is how many different numbers of them the steps may have."""
    recording = record_loop(tmp_path, kind)
    assert_is_sampled(recording, rule)
    assert len({row["device_events"] for row in recording.steps[1:]}) <= kernels
    assert not recording.summary["set_apart"]
    recording.assert_equals_ledger()


@pytest.mark.full
@pytest.mark.matrix
def test_a_model_takes_over_from_a_compiled_function_that_came_first(tmp_path):
    recording = record_loop(tmp_path, "helper_then_serving")
    assert (recording.summary["step_rule"], len(recording.steps)) == ("model_calls", 1000)
    # Step 0 has the function's calls, and the later of those lack ops.
    assert with_ops(recording.folder)[:97] == list(range(1, 98))


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("graph_training", "optimizer"),
        pytest.param("graph_serving", "repeats", marks=pytest.mark.matrix),
    ],
)
def test_replays_of_graphs_are_sampled(tmp_path, kind, rule):
    recording = record_loop(tmp_path, kind)
    assert (recording.summary["step_rule"], len(recording.steps)) == (rule, 1000)
    assert 104 < len(with_ops(recording.folder)) < 1000


@pytest.mark.full
@pytest.mark.parametrize(
    "kind",
    ["evaluations", "rollouts", pytest.param("compiled_evaluations", marks=pytest.mark.matrix)],
)
def test_evaluations_and_saves_are_set_apart_without_ops(tmp_path, kind):
    recording = record_loop(tmp_path, kind)
    assert_is_sampled(recording, "optimizer")
    found = collections.defaultdict(list)
    for row in recording.summary["set_apart"]:
        found[row["kind"]].append(row["after_step"])
    assert found == {"evaluation": [*range(49, 1000, 50)], "save": [*range(249, 1000, 250)]}
    assert len({row["device_events"] for row in recording.steps[1:]}) == 1


@pytest.mark.full
@pytest.mark.matrix
def test_training_has_its_first_steps_after_a_long_evaluation(tmp_path):
    recording = record_loop(tmp_path, "baseline")
    assert len(recording.steps) == 1000 and set(range(1, 100)) <= set(with_ops(recording.folder))
    assert [row["after_step"] for row in recording.summary["set_apart"]] == [-1]


@pytest.mark.full
def test_a_launch_bound_evaluation_loses_the_ops_of_a_gpu_bound_loop(tmp_path):
    recording = record_loop(tmp_path, "generating")
    assert with_ops(recording.folder) == [step for step in range(200) if step != 151]
    (evaluation,) = recording.summary["set_apart"]
    assert (evaluation["after_step"], evaluation["device_events"]) == (150, 2000 * 5)


@pytest.mark.full
def test_prefill_and_decode_are_told_apart_without_ops(tmp_path):
    recording = record_loop(tmp_path, "decoding")
    assert_is_sampled(recording, "model_calls")
    large = [row["step"] for row in recording.steps if row["step_kind"] == "large"]
    assert large == [*range(25, 1000, 25)]
    assert {kind["name"]: kind["steps"] for kind in recording.summary["step_kinds"]}["large"] == 39
    assert recording.summary["efficiency"]["steps_with_shapes"] > 100


@pytest.mark.full
def test_tensorflow_serving_is_sampled(tmp_path):
    job = [python("tfprof"), SCRIPTS / "tensorflow_jobs.py", "long_serving"]
    recording = record(tmp_path, *job, flags=["--max-overhead", "0.1%"])
    assert_is_sampled(recording, "graph_calls")
