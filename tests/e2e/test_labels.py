"""Jobs that make up a new label, or start a new thread, for every step."""

import pytest
from support import MARKS, ask, record, summary_of

STEPS = 140_000  # more than the name table holds


@pytest.mark.parametrize("way", ["api", "op", "nvtx", "registered"])
def test_a_label_for_each_step_crowds_nothing_out(tmp_path, way):
    """Every thousandth label ends a step, so the marker needs each label's own number."""
    marker = ["--step-marker", "^step_[0-9]*999$"]
    out = record(tmp_path, MARKS, "flood", way, STEPS, flags=marker).folder
    summary = summary_of(out)
    assert (len(summary["steps"]), summary["lost"]) == (STEPS // 1000, {})
    names = set(ask("show", "op", "--step", STEPS // 1000 - 1, out)["nodes"])
    assert names == {"step_N", "layer_0", "layer_79", "late_op"}
    again = ask("summary", "--step-marker", "^step_[0-9]*9999$", out)["processes"][0]
    assert len(again["steps"]) == STEPS // 10000


def test_the_agent_counts_such_steps_too(tmp_path):
    flags = ["--step-marker", "^step_[0-9]+$", "--steps", "2990"]
    summary = summary_of(record(tmp_path, MARKS, "flood", "api", 3000, flags=flags).folder)
    assert len(summary["steps"]) == 3000
    assert [row["step"] for row in summary["kept_steps"] if "wanted" in row["reasons"]] == [2990]


def test_labels_that_never_repeat_make_no_steps(tmp_path):
    assert record(tmp_path, MARKS, "flood", "nvtx", 3000).summary["step_rule"] == "windows"


def test_a_thread_for_each_request_loses_nothing(tmp_path):
    recording = record(tmp_path, MARKS, "threads", 10_000)
    assert recording.summary["lost"] == {}
    assert {name: row["run_count"] for name, row in recording.ops().items()} == {
        "request N": 10_000
    }
