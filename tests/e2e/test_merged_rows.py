"""A run of very many steps keeps each row while there is room, and merges old ones after that."""

import csv
import io
import os
import re
import shutil
import signal
import statistics

import pytest
from support import (
    ask,
    children_of,
    report_of,
    size_of,
    start_trainer,
    steps_of,
    steptape,
    summary_of,
    wait_for,
)

pytestmark = pytest.mark.sanitized

MIB = 1 << 20
STEPS = 12000
PLAN = ["gpu=1", "ops=1", f"steps={STEPS}", "hog_step=700", "slow_step=900"]


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    out = tmp_path_factory.mktemp("roomy") / "out"
    # On a busy machine the job lasts long enough for the budget to leave some steps without ops.
    with start_trainer(out, *PLAN, flags=["--max-overhead", "off"], simgpu=[]) as job:
        job.finish()
    assert list(out.glob("*/*.rows"))
    return out, steps_of(out)


def copy_without(out, folder, *patterns):
    shutil.copytree(out, folder, ignore=shutil.ignore_patterns(*patterns))
    return folder


def assert_add_up(merged, rows, whole):
    """The merged rows and the others have between them what the whole list has."""
    assert sum(row["count"] for row in merged) + len(rows) == len(whole)
    for key in ("step_ns", "wall_ns", "host_op_ns", "device_events", "device_sum_ns"):
        assert sum(row[key] for row in merged + rows) == sum(row[key] for row in whole)
    assert all(row == whole[row["step"]] for row in rows)
    single = {row["step"] for row in rows}
    for row in merged:
        within = whole[row["first_step"] : row["last_step"] + 1]
        own = [step for step in within if step["step"] not in single]
        assert (row["kind"], row["count"]) == ("merged_steps", len(own))
        assert row["slowest_ns"] == max(step["step_ns"] for step in own)
        assert row["memory"] == own[0]["memory"]
        assert row["time_split"]["0"]["compute_ns"] == sum(
            step["time_split"]["0"]["compute_ns"] for step in own
        )


@pytest.mark.xdist_group("roomy")
class TestWhileThereIsRoom:
    def test_every_step_is_listed_and_the_median_is_exact(self, roomy):
        out, rows = roomy
        summary = summary_of(out)
        assert [row["step"] for row in rows] == list(range(STEPS))
        assert (len(summary["steps"]), summary["step_count"]) == (STEPS, STEPS)
        assert summary["merged"] == [] and summary["exact_median"]
        times = [row["step_ns"] for row in rows[1:]]
        assert summary["median_step_ns"] == statistics.median(times)
        assert summary["mean_step_ns"] == sum(times) // len(times)
        assert len(steptape("steps", out).stdout.splitlines()) == STEPS + 5

    def test_the_tape_alone_gives_the_same_rows_and_writes_them_again(self, roomy, tmp_path):
        copy = copy_without(roomy[0], tmp_path / "out", "digest", "*.rows")
        assert steps_of(copy) == roomy[1]
        assert steps_of(copy_without(copy, tmp_path / "again", "*.segment")) == roomy[1]

    def test_an_old_step_is_still_read_from_the_tape(self, roomy):
        assert ask("memory", "--at", 4321, roomy[0])["devices"][0]["step"] == 4321
        assert ask("show", "op", "--step", 4321, roomy[0])["nodes"]["matmul"]["run_count"] == 1

    @pytest.mark.parametrize("fault", ["deleted", "damaged"])
    def test_lost_rows_are_listed_as_merged_and_change_no_figure(self, roomy, tmp_path, fault):
        out, whole = roomy
        copy = copy_without(out, tmp_path / "out", "*.segment")
        (rows,) = copy.glob("*/*.rows")
        if fault == "deleted":
            rows.unlink()
        else:
            with rows.open("r+b") as file:
                file.seek(rows.stat().st_size // 2)
                file.write(b"damage")
        (process,) = ask("steps", copy)["processes"]
        assert process["merged"]
        assert len(process["steps"]) > (STEPS - 2500 if fault == "damaged" else 2000)
        assert_add_up(process["merged"], process["steps"], whole)
        summaries = [summary_of(folder) for folder in (out, copy)]
        for summary in summaries:
            del summary["steps"], summary["merged"]
        assert summaries[0] == summaries[1]

    def test_a_merged_row_never_passes_for_a_step(self, roomy, tmp_path):
        copy = copy_without(roomy[0], tmp_path / "out", "*.segment", "*.rows")
        (process,) = ask("steps", copy)["processes"]
        first = process["merged"][0]
        text = steptape("steps", copy).stdout
        assert f"{first['first_step']}-{first['last_step']}, mean of {first['count']} " in text
        assert "Old steps were merged" in text
        table = list(csv.DictReader(io.StringIO(steptape("steps", "--csv", copy).stdout)))
        assert sum(int(row["count"]) for row in table) == STEPS
        assert {(row["kind"], row["count"] == "1") for row in table} == {
            ("step", True),
            ("merged_steps", False),
        }
        for command in (["show", "op", "--step"], ["memory", "--at"]):
            message = steptape(*command, first["first_step"], copy, status=2).stderr
            assert f"the detail of step {first['first_step']} is gone" in message

    @pytest.mark.parametrize("left_out", ["nothing", "*.rows"])
    def test_the_report_has_each_step_once(self, roomy, tmp_path, left_out):
        out, rows = tmp_path / "out", roomy[1]
        shutil.copytree(roomy[0], out, ignore=shutil.ignore_patterns(left_out))
        chart = report_of(tmp_path, out)["processes"][0]["steps"]
        assert chart["total"] == sum(chart["count"]) == STEPS
        assert sum(chart["wall"]) == sum(row["step_ns"] for row in rows)
        assert [last + 1 for last in chart["last"]] == [*chart["first"][1:], STEPS]


def test_the_size_holds_when_the_rows_outgrow_it(tmp_path):
    steps, sizes = 120000, []
    plan = ["ops=1", f"steps={steps}", "step_us=30", "hog_step=700"]
    with start_trainer(tmp_path, *plan, flags=["--max-size", "1M"]) as job:
        wait_for(lambda: sizes.append(size_of(tmp_path)) or job.process.poll() is not None)
        result = job.finish()
    assert max(*sizes, size_of(tmp_path)) <= MIB
    assert re.search(r"median \S+ \S+ \(to within 0.2%\)", result.stderr)
    summary = summary_of(tmp_path)
    assert summary["merged"] and not summary["exact_median"]
    listed = len(summary["steps"]) + sum(row["count"] for row in summary["merged"])
    assert listed == summary["step_count"]
    # On a busy machine the tape may roll past the follower, which is counted.
    if not summary["lost"]:
        assert listed == steps
        assert ask("memory", tmp_path)["devices"][0]["step"] == 700


def test_a_new_follower_goes_on_with_the_rows_of_the_last(tmp_path):
    out = tmp_path / "out"
    plan = ["ops=1", "steps=6000", "step_us=500", "pause_step=4500"]
    with start_trainer(out, *plan, flags=["--max-size", "8M"]) as job:
        job.wait_until_it_says("paused")
        wait_for(lambda: list(out.glob("*/*.rows")) and list(out.glob("*/checkpoint")))
        os.kill(children_of(job.process.pid)["steptape"], signal.SIGKILL)
        assert "6000 steps" in job.finish().stderr
    rows = steps_of(out)
    assert [row["step"] for row in rows] == list(range(6000))
    assert rows == steps_of(copy_without(out, tmp_path / "whole", "digest", "*.rows"))
