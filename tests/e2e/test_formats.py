"""Tapes and digests of every version stay readable, and newer ones are refused and left alone."""

import json
import shutil

import pytest
from support import GUEST, KINDS, ROOT, ask, events, record, steps_of, steptape, summary_of

pytestmark = pytest.mark.sanitized

FORMATS = ROOT / "tests/formats"
RUNS = sorted(FORMATS.glob("v*/*"))
FILES = {"tape": "*.segment", "digest": "digest"}
# What no change of the reducer may alter, unlike the names of nodes.
FACTS = [
    *("pid", "host", "program", "simulated", "lost", "warnings", "devices", "device_info"),
    *("steps", "top_ops", "memory", "driver_memory", "set_apart", "ending", "exit_status"),
    *("signal", "exception", "cupti_version"),
]


def copy_of(run, folder, *patterns):
    """Reading may write a digest, so it is never done in the source tree."""
    folder.mkdir()
    for pattern in (*patterns, "tape-*/ending"):
        for path in run.glob(pattern):
            shutil.copy(path, folder)
    return folder


def assert_as_expected(run, folder):
    expected, summary = json.loads((run / "expected.json").read_text()), summary_of(folder)
    assert len(summary["steps"]) == expected["steps"]
    for key in KINDS.values():
        assert {name: summary[key][name] for name in expected[key]} == expected[key]
    if "peak" in expected:
        (device,) = ask("memory", folder)["devices"]
        for level, peak in expected["peak"].items():
            assert device[f"peak_{level}_bytes"] == peak
        assert device["oom"]["requested_bytes"] == 1 << 40
    return summary


def slices_of(folder):
    steptape("timeline", "--step", 1, "-o", folder / "timeline", folder)
    timeline = json.loads((folder / "timeline").read_text())
    # The stored digests are older than the tables behind these tracks.
    slices = [e for e in events(timeline, "X") if e["cat"] not in ("lost_time", "python_sample")]
    return sorted((event["ts"], event["dur"]) for event in slices)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: str(run.relative_to(FORMATS)))
def test_a_stored_tape_and_its_digest_each_give_the_expected_figures(run, tmp_path):
    tape, digest = (copy_of(run, tmp_path / name, f"tape-*/{FILES[name]}") for name in FILES)
    reduced, stored = assert_as_expected(run, tape), assert_as_expected(run, digest)
    # Version 1 does not say which stream ended a step, and only that run has side streams.
    if run == FORMATS / "v1/streams":
        for step in stored["steps"] + reduced["steps"]:
            del step["step_ns"]
    assert [stored[key] for key in FACTS] == [reduced[key] for key in FACTS]
    assert slices_of(digest) == slices_of(tape) != []


@pytest.mark.parametrize("checkpoint", sorted(FORMATS.glob("v*/*/unfinished")))
def test_a_stored_checkpoint_is_read_alone_and_taken_up(checkpoint, tmp_path):
    run = checkpoint.parent
    whole = steps_of(copy_of(run, tmp_path / "whole", "tape-*/digest"))
    so_far = steps_of(copy_of(run, tmp_path / "alone", "unfinished/*"))
    assert len(so_far) >= 2
    # Version 1 has categories only for all its steps together.
    for step in whole + so_far if run.parent.name == "v1" else []:
        del step["time_split"]["0"]["categories_ns"]
    assert so_far == whole[: len(so_far)]
    assert_as_expected(run, copy_of(run, tmp_path / "both", "unfinished/*", "tape-*/*.segment"))


def test_a_first_version_digest_gives_way_to_its_tape_and_is_left_as_it_is(tmp_path):
    run = FORMATS / "v1/selected"
    alone = copy_of(run, tmp_path / "alone", "tape-*/digest")
    both = copy_of(run, tmp_path / "both", "tape-*/digest", "tape-*/*.segment")
    for folder, is_old in ((alone, True), (both, False)):
        text, split = steptape("summary", folder).stdout, summary_of(folder)["time_split"]["0"]
        assert ("add up to its time on the host" in text) == split["by_host_windows"] == is_old
        busy = (split["wall_ns"] - split["idle_ns"]) / split["wall_ns"]
        assert f"{busy:.1%} of the mean step (over {split['steps']} of 5 steps)" in text
        assert (folder / "digest").read_bytes() == (alone / "digest").read_bytes()
        assert version_of(folder / "digest") == 1


@pytest.mark.parametrize("name", FILES)
def test_only_runs_that_recorded_them_have_flops_and_health(tmp_path, name):
    old, new = (
        summary_of(copy_of(FORMATS / "v2" / run, tmp_path / run, f"tape-*/{FILES[name]}"))
        for run in ("pytorch", "efficiency")
    )
    assert old["efficiency"]["flops_per_step"] is old["gpu_health"] is None
    assert new["efficiency"]["flops_per_step"] == 2 * (2 * 2 * 8 * 4)
    assert new["efficiency"]["peak_flops_per_second"] == 300 * 10**12
    assert new["gpu_health"]["0"]["sm_mhz"] == 705


def version_of(path):
    return int.from_bytes(path.read_bytes()[8:12], "little")


@pytest.fixture
def tape(tmp_path):
    (tape,) = record(tmp_path, GUEST, "steps", 3).folder.glob("tape-*")
    return tape


@pytest.mark.parametrize("name", FILES)
def test_every_version_up_to_this_one_is_stored(tape, name):
    (written,) = tape.glob(FILES[name])
    stored = {version_of(path) for path in FORMATS.glob(f"v*/*/tape-*/{FILES[name]}")}
    assert stored == set(range(1, version_of(written) + 1)), "run tests/formats/record.py"


@pytest.mark.parametrize("name", FILES)
def test_a_newer_file_is_refused_by_name_and_left_as_it_is(tape, name):
    (path,) = tape.glob(FILES[name])
    version = version_of(path) + 1
    newer = path.read_bytes()[:8] + version.to_bytes(4, "little") + path.read_bytes()[12:]
    path.write_bytes(newer)
    if name == "tape":
        (tape / "digest").unlink()
    (tape / "summary.txt").unlink(missing_ok=True)
    for command in ("follow", "top"):
        steptape(command, tape.parent, status=None)
    for command in (["summary"], ["ranks"], ["memory", "--history"], ["steps", "--step-marker=a"]):
        message = steptape(*command, tape.parent, status=2).stderr
        assert f"{name} format {version} is newer than this steptape" in message
    assert path.read_bytes() == newer
