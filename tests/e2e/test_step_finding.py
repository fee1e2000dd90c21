"""Where steps are cut, against the times that each loop notes for itself."""

import json
import shutil

import pytest
from support import (
    MARKS,
    SCRIPTS,
    STEPTAPE,
    Recording,
    ask,
    events,
    on,
    python,
    record,
    run,
    steptape,
)

RULES = {
    "accumulation": "optimizer",
    "shared_backward": "optimizer",
    "adversarial": "optimizer",
    "five_critics": "optimizer",
    "two_call_sites": "optimizer",
    "wrapped": "optimizer",
    "skipped": "optimizer",
    "compiled_step": "optimizer",
    "compiled_optimizer": "optimizer",
    "in_backward": "optimizer",
    "rollouts": "optimizer",
    "one_op_evaluation": "optimizer",
    "saves_from_the_host": "optimizer",
    "baseline": "optimizer",
    "partly_profiled": "optimizer",
    "replayed": "optimizer",
    "inference_with_loader": "loader",
    "inference": "model_calls",
}
# Compilation is what differs between releases.
LOOPS = [on("torch-cu13", name) for name in RULES] + [on("torch-cu12", "compiled_optimizer")]


def loop(folder, build, name):
    recording = record(folder, python(build), SCRIPTS / "loops.py", name, simgpu=[])
    return recording, json.loads(recording.result.stdout)


def end_of(row):
    return row["start_ns"] + row["wall_ns"]


def assert_agrees(summary, notes):
    steps, apart = summary["steps"], summary["set_apart"]
    assert len(steps) == len(notes["ends"]) > 0
    for step, (earliest, latest) in zip(steps, notes["ends"], strict=True):
        assert earliest <= end_of(step) <= latest, step["name"]
    assert [[row["kind"], row["after_step"]] for row in apart] == [n[:2] for n in notes["apart"]]
    for _, before, start, end in notes["apart"]:
        # What follows the last model call of a baseline evaluation is step 0's set-up.
        assert before < 0 or end_of(steps[before]) <= start
        assert all(
            step["start_ns"] >= (start if before < 0 else end) for step in steps[before + 1 :]
        )


@pytest.mark.full
@pytest.mark.parametrize(("build", "name"), LOOPS)
def test_each_iteration_is_one_step(tmp_path, build, name):
    recording, notes = loop(tmp_path, build, name)
    assert_agrees(recording.summary, notes)
    assert recording.summary["step_rule"] == RULES[name]


@pytest.mark.full
def test_evaluation_and_saves_are_set_apart(tmp_path):
    recording, notes = loop(tmp_path, "torch-cu13", "interrupted")
    steps, apart = recording.summary["steps"], recording.summary["set_apart"]
    assert_agrees(recording.summary, notes)
    # Each step has all of its own work, the teacher's included, and no other.
    assert len({step["device_events"] for step in steps[1:]}) == 1
    assert all(row["device_events"] for row in apart)

    assert ask("steps", recording.folder)["processes"][0]["set_apart"] == apart
    for text in (recording.result.stderr, steptape("summary", recording.folder).stdout):
        assert "6 steps, from optimizer steps" in text
        assert "set apart from steps: 3 evaluations" in text
        assert "2 checkpoint saves" in text
    table = steptape("steps", recording.folder).stdout.partition("\nNext: ")[0]
    rows = [line.split()[0] for line in table.splitlines()]
    assert " ".join(rows[-11:]) == "0 1 evaluation 2 save 3 evaluation save 4 5 evaluation"

    slowest = json.loads((recording.folder / "timeline-slowest.json").read_text())
    assert steps[slowest["steptape"]["step"]]["wall_ns"] == max(s["wall_ns"] for s in steps[1:])

    # A marker sets them apart too.
    (marked,) = ask("summary", "--step-marker", r"\.step$", recording.folder)["processes"]
    assert (marked["step_rule"], marked["steps"], marked["set_apart"]) == ("marker", steps, apart)


def assert_steps_end_with(recording, name):
    assert (recording.summary["step_rule"], len(recording.steps)) == ("marker", 5)
    timeline = recording.timeline(3)
    (step,) = events(timeline, "X", "step")
    (marker,) = [event for event in events(timeline, "X", "op", "range") if event["name"] == name]
    assert marker["ts"] + marker["dur"] == pytest.approx(step["ts"] + step["dur"], abs=1e-4)


def test_a_marker_given_to_run_overrides_the_rule(tmp_path):
    out = tmp_path / "out"
    result = run(STEPTAPE, "run", "-o", out, "--step-marker", "^in+er$", "--", MARKS, "nvtx")
    assert "5 steps, from the step marker ^in+er$" in result.stderr
    assert_steps_end_with(Recording(out, result, []), "inner")
    assert ask("summary", "--step-marker", "", out)["processes"][0]["step_rule"] == "repeats"


def test_a_marker_overrides_marks_under_bare_preload(tmp_path):
    recording = record(tmp_path, MARKS, "api", bare=True, env={"STEPTAPE_STEP_MARKER": "solve"})
    assert_steps_end_with(recording, "solve")
    assert recording.summary["step_marker"] == "solve"


def test_a_marker_given_afterwards_leaves_the_digest_alone(tmp_path):
    recording = record(tmp_path, MARKS, "nvtx")
    (digest,) = recording.folder.glob("*/digest")
    before = digest.read_bytes()
    marker = ["--step-marker", "started|inner"]
    assert len(ask("steps", *marker, recording.folder)["processes"][0]["steps"]) == 10
    for command in (
        ["show", "op"],
        ["timeline", "-o", tmp_path / "step.json"],
        ["export", "--format", "tfprof", "-o", tmp_path / "profile.pb"],
    ):
        steptape(*command, "--step", 9, *marker, recording.folder)
        steptape(*command, "--step", 9, recording.folder, status=2)
    assert digest.read_bytes() == before

    alone = tmp_path / "alone"
    alone.mkdir()
    shutil.move(digest, alone)
    assert "needs the tape" in steptape("steps", *marker, alone, status=2).stderr
    steptape("steps", *marker, recording.folder)
    assert not digest.exists()


def test_a_marker_cuts_an_imported_trace(tmp_path):
    spans = [("ProfilerStep#7", 0, 400)]
    spans += [
        (name, 100 * i + at, 20) for i in range(3) for name, at in (("load", 10), ("decode", 50))
    ]
    common = {"ph": "X", "cat": "user_annotation", "pid": 1, "tid": 1}
    rows = [{**common, "name": name, "ts": 1000 + at, "dur": length} for name, at, length in spans]
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps({"traceEvents": rows}))

    def ends(*options):
        return [end_of(step) for step in ask("summary", *options, trace)["processes"][0]["steps"]]

    assert ends() == ends("--step-marker", "Step#7") == [1_400_000]
    assert ends("--step-marker", "decode") == [1_070_000, 1_170_000, 1_270_000]


@pytest.mark.parametrize(
    ("marker", "complaint"),
    [("(", '"(" is not a regular expression'), ("absent", 'matches the step marker "absent"')],
)
def test_a_useless_marker_is_explained(tmp_path, marker, complaint):
    recording = record(tmp_path, MARKS, "api", bare=True, env={"STEPTAPE_STEP_MARKER": marker})
    assert recording.result.stdout == "done\n"
    assert complaint in recording.result.stderr
    assert (
        complaint in steptape("steps", "--step-marker", marker, recording.folder, status=2).stderr
    )


def test_run_refuses_a_bad_marker_and_step_is_not_short_for_it(tmp_path):
    result = run(STEPTAPE, "run", "--step-marker", "[", "--", MARKS, "api", status=2, cwd=tmp_path)
    assert (result.stdout, "not a regular expression" in result.stderr) == ("", True)
    assert "no option --step;" in steptape("summary", "--step", 1, tmp_path, status=2).stderr
