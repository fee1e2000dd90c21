"""On made-up jobs, every command and format agrees with the others and with the truth."""

import csv
import dataclasses
import io
import random
import statistics

import pytest
from made_up_jobs import MS, SECOND, US, Plan, make_job
from support import ask, report_of, steptape

pytestmark = pytest.mark.sanitized

FINDINGS = {"input": "input_bound", "host": "host_bound", "straggler": "straggler"}


def random_plan(seed):
    """Also returns what bounds it."""
    pick = random.Random(seed)
    bound = ["gpu", "gpu", "input", "host", "straggler"][seed % 5]
    plan = Plan(steps=pick.randint(14, 30), kernel=pick.randint(5, 20) * MS)
    plan.synchronises = bound != "gpu" or pick.random() < 0.3
    plan.fetch = 8 * plan.kernel if bound == "input" else 0
    plan.python = 8 * plan.kernel if bound == "host" else 0
    plan.lateness = 4 * plan.kernel if bound == "straggler" else 0
    plan.ranks = pick.randint(2, 4) if bound == "straggler" else pick.choice([1, 1, 2])
    plan.prefetch = pick.choice([0, plan.kernel // 2])
    plan.second_gpu = pick.choice([0, plan.kernel // 4])
    if pick.random() < 0.25:
        plan.without_ops = range(pick.randint(5, 8), plan.steps)
        return plan, bound
    plan.rollout = pick.choice([0, 0, plan.kernel])
    plan.evaluate_every = pick.choice([0, 4, 6])
    plan.save_every = pick.choice([0, 5])
    plan.lost_kernels = pick.choice([(), (), (pick.randint(2, 5),)])
    if pick.random() < 0.4:
        plan.stalls, plan.synchronises = {pick.randint(9, 13): pick.randint(5, 60) * SECOND}, True
    return plan, bound


def table_of(*arguments):
    return list(csv.DictReader(io.StringIO(steptape(*arguments, "--csv").stdout)))


class Truth:
    def __init__(self, plan, rank, pauses):
        self.steps = [period for period in rank.periods if period.kind == "step"]
        self.apart = [period for period in rank.periods if period.kind != "step"]
        self.times = [step.ns - pauses.get(number, 0) for number, step in enumerate(self.steps)]
        # A lost kernel leaves a step's end unknown, until an evaluation's kernels have run.
        evaluated = {n for n in range(plan.steps) if (n + 1) % (plan.evaluate_every or 99) == 0}
        self.guessed = {*plan.lost_kernels, *(n + 1 for n in set(plan.lost_kernels) - evaluated)}
        self.timed = [n for n in range(1, plan.steps) if n not in self.guessed]
        self.split = [n for n in self.timed if n not in plan.without_ops]
        self.median = int(statistics.median(self.times[n] for n in self.timed))


def check_steps(plan, truth, process, details):
    assert len(process["steps"]) == plan.steps
    assert [row["step_ns"] for row in process["steps"]] == [r["step_ns"] for r in details["steps"]]
    assert {row["step"] for row in details["steps"] if not row["exact_time"]} == truth.guessed
    for number in [0, *truth.timed]:
        assert process["steps"][number]["step_ns"] == truth.times[number]
    assert [row["kind"] for row in process["set_apart"]] == [each.kind for each in truth.apart]
    for row, period in zip(details["set_apart"], truth.apart, strict=True):
        assert row["step_ns"] == period.ns or row["after_step"] in plan.lost_kernels
    whole = process["run"].copy()
    assert whole.pop("wall_ns") == sum(whole.values()) and whole["unrecorded_ns"] == 0
    assert whole["steps_ns"] == sum(row["step_ns"] or 0 for row in process["steps"][1:])


def check_split(truth, process, details):
    for device, split in process["time_split"].items():
        assert split["steps"] == len(truth.split)
        assert split["wall_ns"] == sum(truth.times[number] for number in truth.split)
        assert sum(split["categories_ns"].values()) == split["wall_ns"]
        for category, ns in split["categories_ns"].items():
            rows = [details["steps"][number]["time_split"][device] for number in truth.split]
            assert sum(row["categories_ns"].get(category, 0) for row in rows) == ns
    compute = sum(truth.steps[number].compute for number in truth.split)
    assert process["time_split"]["0"]["compute_ns"] == compute


def recent_step_time(truth):
    recent = []
    for number in reversed(truth.timed):
        if len(recent) < 5 or sum(recent) < 2 * SECOND:
            recent.append(truth.times[number])
    return sum(recent) // len(recent)


@pytest.mark.parametrize("seed", range(40))
def test_all_outputs_agree_with_each_other_and_with_the_job(tmp_path, seed):
    (plan, bound), run = random_plan(seed), tmp_path / "run"
    ranks = make_job(plan, run)
    summary, advice, page = ask("summary", run), ask("advise", run), report_of(tmp_path, run)
    steps, top = ask("steps", run)["processes"], ask("top", run)["processes"]
    compared, same = ask("ranks", run), ask("diff", "--fail-above", "1%", run, run)
    tables = {name: table_of(name, run) for name in ("summary", "steps", "ranks", "top")}

    assert summary["bound"] == bound and not same["failed"]
    assert summary["verdict"] == advice["verdict"] == page["advice"]["verdict"]
    assert summary["verdict"] == steptape("summary", run).stdout.splitlines()[0]
    assert advice["findings"] == page["advice"]["findings"]
    assert [row["kind"] for row in table_of("advise", run)] == [
        finding["kind"] for finding in advice["findings"]
    ]
    if bound != "gpu":
        assert advice["findings"][0]["kind"] == FINDINGS[bound]
    assert (compared["late"] or {}).get("rank") == (plan.ranks - 1 if plan.lateness else None)

    for number, (rank, process) in enumerate(zip(ranks, summary["processes"], strict=True)):
        pauses = {pause["step"]: pause["ns"] for pause in process["pauses"]}
        # The optimizer's kernel still runs when the host stops.
        assert pauses == pytest.approx(plan.stalls, abs=20 * US)
        truth = Truth(plan, rank, pauses)
        check_steps(plan, truth, process, steps[number])
        check_split(truth, process, steps[number])

        own = {
            name: [row for row in rows if row["pid"] == str(process["pid"])]
            for name, rows in tables.items()
        }
        (shown,) = [each for each in page["processes"] if each["rank"] == process["rank"]]
        assert {
            process["median_step_ns"],
            steps[number]["median_step_ns"],
            compared["ranks"][number]["median_step_ns"],
            same["processes"][number]["step_time_ns"]["before"],
            shown["median_step_ns"],
            *(int(row["median_step_ns"]) for row in own["summary"] + own["ranks"]),
        } == {truth.median}
        assert shown["time_split"] == process["time_split"]
        assert shown["steps"]["wall"] == [row["step_ns"] or 0 for row in process["steps"]]
        assert [
            int(row["step_ns"] or 0)
            for row in own["steps"]
            if row["kind"] == "step" and row["device"] == "gpu:0"
        ] == shown["steps"]["wall"]
        assert own["summary"][0]["verdict"] == process["verdict"] == shown["verdict"]
        assert top[number]["step_time_ns"] == int(own["top"][0]["step_time_ns"])
        assert top[number]["step_time_ns"] == recent_step_time(truth)

    slower = dataclasses.replace(plan, kernel=2 * plan.kernel)
    make_job(slower, tmp_path / "slower")
    steptape("diff", "--fail-above", "5%", run, tmp_path / "slower", status=1)
