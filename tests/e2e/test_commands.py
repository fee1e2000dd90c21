"""Usage, outputs, and run folders that are not as they were left."""

import shutil

import pytest
from support import GUEST, WORKLOAD, ask, record, steptape

pytestmark = pytest.mark.sanitized


@pytest.fixture
def folder(tmp_path):
    return record(tmp_path, WORKLOAD, "copies", simgpu=[]).folder


def only_file(folder, pattern):
    (path,) = folder.glob(f"tape-*/{pattern}")
    return path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage"),
        (["sumary"], 'no command "sumary"'),
        (["summary", "--jsno"], "no option --jsno"),
        (["summary"], "no run in ./steptape-out"),
        (["summary", "absent"], "absent: No such file"),
        (["summary", "."], "holds no steptape recording"),
        (["show"], "needs a view"),
        (["show", "op", "--step", "7x"], 'not "7x"'),
        (["show", "op", "--step"], "--step needs a value"),
        (["timeline"], "needs -o FILE"),
        (["export", "-o", "x"], "--format tfprof"),
        (["run"], "needs a command"),
    ],
)
def test_bad_usage_is_explained(tmp_path, arguments, cause):
    assert cause in steptape(*arguments, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "run",
        "summary",
        "advise",
        "steps",
        "show",
        "memory",
        "efficiency",
        "path",
        "ranks",
        "diff",
        "timeline",
        "export",
        "doctor",
    ],
)
def test_each_command_has_help(command):
    assert steptape(command, "--help").stdout.startswith(f"Usage: steptape {command}")
    assert f"\n  {command} " in steptape("--help").stdout


def test_every_report_says_that_it_is_simulated(folder, tmp_path):
    output = ["-o", tmp_path / "file"]
    for command in (
        ["summary"],
        ["steps"],
        ["show", "op"],
        ["efficiency"],
        ["timeline", *output],
        ["export", "--format", "tfprof", *output],
    ):
        assert "SIMULATED" in steptape(*command, folder).stdout
        report = ask(*command, folder)
        assert report.get("processes", [report])[0]["simulated"] is True


def test_a_missing_step_or_rank_is_explained(folder):
    assert "steps go from 0 to 4" in steptape("show", "op", "--step", 9, folder, status=2).stderr
    assert "no process has that rank" in steptape("steps", "--rank", 9, folder, status=2).stderr


def test_the_ops_of_a_step_add_up_to_its_row(folder):
    for row in ask("steps", folder)["processes"][0]["steps"]:
        view = ask("show", "op", "--step", row["step"], folder)
        rounding = len(view["nodes"]) / 2
        assert view["root"]["accelerator_exec_micros"] == pytest.approx(
            row["device_sum_ns"] / 1000, abs=rounding
        )
        assert view["root"]["cpu_exec_micros"] == pytest.approx(
            row["host_op_ns"] / 1000, abs=rounding
        )


@pytest.mark.parametrize(
    "harm", [lambda data: data[: len(data) // 2], lambda data: data[:60] + b"?!" + data[62:]]
)
def test_a_harmed_digest_is_made_again(folder, harm):
    before, digest = ask("summary", folder), only_file(folder, "digest")
    digest.write_bytes(harm(digest.read_bytes()))
    assert ask("summary", folder) == before
    only_file(folder, "*.segment").unlink()
    assert ask("summary", folder) == before


def test_a_step_that_is_gone_with_the_tape_is_explained(tmp_path):
    folder = record(tmp_path, GUEST, "steps", 300).folder
    kept = ask("export", "--format", "tfprof", "-o", tmp_path / "p.pb", folder)["steps"]
    only_file(folder, "*.segment").unlink()
    gone = next(step for step in range(300) if step not in kept)
    message = steptape("show", "op", "--step", gone, folder, status=2).stderr
    assert (
        f"step {gone} is gone, to save space; these are kept: 0-" in message and "-299" in message
    )


def test_a_tape_folder_can_be_moved_and_read_alone(folder, tmp_path):
    before = ask("summary", folder)
    shutil.move(only_file(folder, "digest").parent, tmp_path / "renamed")
    assert ask("summary", tmp_path / "renamed") == before


def test_top_describes_its_own_options():
    text = steptape("help", "top").stdout
    assert "\n  --once  " in text and "\n  --interval SECONDS  " in text
