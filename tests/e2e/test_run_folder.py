"""steptape moves and replaces only files that it wrote, and the top level is the main process's."""

import os
import re
import shutil

import pytest
from support import (
    GUEST,
    RESULTS,
    STEPTAPE,
    TRAINER,
    ask,
    data_in,
    record,
    run,
    start_trainer,
    steptape,
    summary_of,
    wait_for,
)

both_ways = pytest.mark.parametrize("bare", [False, True], ids=["run", "preload"])


def record_steps(tmp_path, steps, **options):
    return record(tmp_path, GUEST, "steps", steps, **options).folder


def results_in(folder):
    """Those of one run, at its top or in its tape folders."""
    paths = [*folder.glob("*"), *folder.glob("tape-*/*")]
    return sorted(p.name for p in paths if p.name in RESULTS and b"mine" not in p.read_bytes()[-4:])


def steps_in_report(path):
    return [process["steps"]["total"] for process in data_in(path)["processes"]]


def as_the_first_release_left_it(out):
    (out / ".steptape-results").unlink()
    for report in out.rglob("report.html"):
        times = report.stat()
        report.write_text(re.sub(r"<!-- steptape \w+ -->\n$", "", report.read_text()))
        os.utime(report, ns=(times.st_atime_ns, times.st_mtime_ns))


@both_ways
@pytest.mark.parametrize("name", ["report.html", "profile.pb", "timeline-slowest.json"])
def test_two_runs_leave_the_users_file_and_lose_none_of_their_own(tmp_path, name, bare):
    (tmp_path / "out").mkdir()
    (mine := tmp_path / "out" / name).write_text("mine")
    for steps in (3, 5):
        out = record_steps(tmp_path, steps, bare=bare)
    assert mine.read_text() == "mine"
    assert results_in(out) == results_in(out / "earlier-1") == RESULTS
    assert len(summary_of(out / "earlier-1")["steps"]) == 3


def test_the_summary_says_where_a_displaced_report_is(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    said = run(STEPTAPE, "run", "-o", tmp_path, "--", TRAINER).stderr
    (report,) = tmp_path.glob("tape-*/report.html")
    assert f"\nReport: {report}\n" in said


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("name", ["report.html", "timeline-typical.json"])
def test_a_result_that_the_user_has_edited_stays(tmp_path, name, is_released):
    out = record_steps(tmp_path, 3)
    if is_released:
        as_the_first_release_left_it(out)
    edited = (out / name).read_bytes()[:-4] + b"mine"
    (summary,) = out.glob("*/summary.txt")
    wait_for(lambda: (out / name).write_bytes(edited) and newer(out / name, summary))
    record_steps(tmp_path, 5)
    assert (out / name).read_bytes() == edited
    assert results_in(out) == RESULTS
    assert results_in(out / "earlier-1") == [other for other in RESULTS if other != name]


def newer(path, other):
    return path.stat().st_mtime_ns > other.stat().st_mtime_ns


@pytest.mark.parametrize("has_users_report", [False, True])
def test_a_folder_of_the_first_release_is_set_aside_whole(tmp_path, has_users_report):
    (out := tmp_path / "out").mkdir()
    if has_users_report:
        (out / "report.html").write_text("mine")
    as_the_first_release_left_it(record_steps(tmp_path, 3))
    record_steps(tmp_path, 5)
    assert results_in(out) == results_in(out / "earlier-1") == RESULTS
    assert ((out / "report.html").read_text() == "mine") == has_users_report
    assert (out / "profile.pb").exists() and (out / "earlier-1/profile.pb").exists()


def test_a_later_copy_of_such_a_folder_is_set_aside_too(tmp_path):
    as_the_first_release_left_it(out := record_steps(tmp_path, 3))
    tomorrow = out.stat().st_mtime + 86400
    for order, path in enumerate(sorted(out.rglob("*"))):
        os.utime(path, (tomorrow, tomorrow + order / 100))
    record_steps(tmp_path, 5)
    assert all((folder / name).exists() for folder in (out, out / "earlier-1") for name in RESULTS)


def test_results_whose_tape_was_deleted_make_way(tmp_path):
    shutil.rmtree(next(record_steps(tmp_path, 3).glob("tape-*")))
    out = record_steps(tmp_path, 5)
    assert [steps_in_report(f / "report.html") for f in (out / "earlier-1", out)] == [[3], [5]]


def test_the_users_folders_and_links_are_neither_moved_nor_moved_into(tmp_path):
    out = record_steps(tmp_path, 3, env={"RANK": 0})
    (tape,) = out.glob("tape-*")
    (out / "earlier-1").mkdir()
    (out / "earlier-1/profile.pb").write_text("mine")
    (tmp_path / "elsewhere").mkdir()
    (out / "earlier-2").symlink_to(tmp_path / "elsewhere")
    copies = [shutil.copytree(tape, out / name) for name in ("baseline", f"{tape.name}-copy")]
    (link := out / tape.name.replace("tape-", "tape-far")).symlink_to(copies[0])
    record_steps(tmp_path, 5, env={"RANK": 0})
    assert [path.name for path in out.glob("earlier-[12]/*")] == ["profile.pb"]
    assert all(path.is_dir() for path in [*copies, link])
    assert len(summary_of(out / "earlier-3")["steps"]) == 3


def test_keep_replaces_only_its_own_request(tmp_path):
    with start_trainer(tmp_path, "pause_step=5") as job:
        wait_for(lambda: list(tmp_path.glob("*/digest")))
        (mine := tmp_path / "keep").write_text("3 best checkpoints\n")
        assert "is not steptape's" in steptape("keep", tmp_path, status=2).stderr
        assert mine.read_text() == "3 best checkpoints\n"
        mine.unlink()
        assert [ask("keep", "--steps", n, tmp_path)["steps"] for n in (2, 3)] == [2, 3]
        job.finish()


def test_the_default_report_replaces_only_an_unedited_report(tmp_path):
    out = record_steps(tmp_path, 3)

    def written():
        return re.match(r"Wrote (\S+);", steptape("report", out, cwd=tmp_path).stdout)[1]

    assert [written(), written()] == ["report.html"] * 2
    page = tmp_path / "report.html"
    for mine in (page.read_text().replace("<style>", "<style> ", 1), "mine"):
        page.write_text(mine)
        assert (written(), page.read_text()) == ("report-2.html", mine)
    assert steps_in_report(tmp_path / "report-2.html") == [3]


def test_an_export_into_a_folder_replaces_only_exports(tmp_path):
    export = [
        "export",
        "--format",
        "kineto",
        "-o",
        f"{tmp_path}/traces/",
        record_steps(tmp_path, 3),
    ]
    for _ in range(2):
        steptape(*export)
    (mine := tmp_path / "traces/rank0.json.gz").write_text("mine")
    assert "no export of steptape's" in steptape(*export, status=2).stderr
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    "plans",
    [
        ["steps=90", "MAIN"],
        ["MAIN", "steps=90"],
        ["gpu=1 steps=2", "MAIN", "gpu=1 steps=3"],
    ],
    ids=["cpu-first", "cpu-last", "short-gpu-jobs"],
)
def test_the_top_level_belongs_to_the_main_gpu_process(tmp_path, plans):
    script = "; ".join(f"{TRAINER} {plan}" for plan in plans).replace("MAIN", "gpu=1 steps=40")
    recording = record(tmp_path, "sh", "-c", script, simgpu=[])
    out = recording.folder
    for process in recording.processes:
        is_main = len(process["steps"]) == 40
        (tape,) = out.glob(f"tape-*-{process['pid']}")
        folder = out if is_main else tape
        assert (tape / "profile.pb").exists() != is_main
        steptape("timeline", "-o", tmp_path / "typical.json", tape)
        expected = (tmp_path / "typical.json").read_text()
        assert (folder / "timeline-typical.json").read_text() == expected
        assert re.search(f"^Next: steptape \\w+ {folder}$", recording.result.stderr, re.MULTILINE)
    assert set(re.findall("Report: (.*)", recording.result.stderr)) == {f"{out}/report.html"}
