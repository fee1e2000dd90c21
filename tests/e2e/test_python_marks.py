"""The Python module: steptape.step() and steptape.range()."""

import sys

import pytest
from support import ROOT, SCRIPTS, events, on, python, record, run, warnings

JOBS = SCRIPTS / "python_marks.py"
MODULE = {"PYTHONPATH": ROOT / "python"}


def test_marks_do_nothing_without_the_agent(tmp_path):
    result = run(sys.executable, JOBS, "plain", env=MODULE, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("done\n", "")
    assert not list(tmp_path.iterdir())


def test_marks_do_nothing_under_a_disabled_agent(tmp_path):
    env = MODULE | {"STEPTAPE_DISABLE": 1}
    recording = record(tmp_path, sys.executable, JOBS, "plain", env=env, bare=True)
    assert recording.result.stdout == "done\n" and not recording.folder.exists()


def test_ranges_nest_and_close_on_exceptions(tmp_path):
    recording = record(tmp_path, sys.executable, JOBS, "plain", env=MODULE)
    assert (recording.summary["step_rule"], len(recording.summary["steps"])) == ("marks", 4)
    nodes = [event["args"]["node"] for event in events(recording.timeline(2), "X", "range")]
    assert sorted(nodes) == ["load", "outer", "outer/größe?", "outer/größe?/load", "outer/load"]


def test_a_name_need_not_be_a_string(tmp_path):
    script = "import steptape\nwith steptape.range(7): pass\nsteptape.step()"
    recording = record(tmp_path, sys.executable, "-c", script, env=MODULE)
    assert [event["name"] for event in events(recording.timeline(0), "X", "range")] == ["7"]


@pytest.mark.full
@pytest.mark.parametrize("torch", [on("torch-oldest"), on("torch-cu13")])
def test_ranges_leave_compiled_graphs_as_they_are(tmp_path, torch):
    recording = record(tmp_path, python(torch), JOBS, "compiled", env=MODULE)
    assert not warnings(recording.result) and "steptape/__init__" not in recording.result.stderr
    assert (recording.summary["step_rule"], len(recording.summary["steps"])) == ("marks", 3)
    timeline = recording.timeline(2)
    ranges = [event["name"] for event in events(timeline, "X", "range")]
    assert [name for name in ranges if name in ("forward", "around", "inside")] == [
        "forward",
        "around",
    ]
    _, last = [op for op in events(timeline, "X", "op") if op["name"] == "aten::cos"]
    assert last["args"]["node"].startswith("forward/around/")


@pytest.mark.full
@pytest.mark.parametrize(("torch", "has_agent"), [("torch-oldest", True), ("torch-newest", False)])
@pytest.mark.matrix
def test_ranges_never_raise_in_traced_or_scripted_code(tmp_path, torch, has_agent):
    job = [python(torch), JOBS, "made_while_tracing", "exported"]
    result = record(tmp_path, *job, env=MODULE).result if has_agent else run(*job, env=MODULE)
    assert result.stdout == "done\n" and "steptape/_" not in result.stderr
