"""Files appear whole or not at all, and never in the place of something precious."""

import shlex
import shutil

import pytest
from support import READER, RESULTS, TRAINER, record, run, steptape, summary_of
from traces import Trace

WRITERS = {
    "report": ["report"],
    "timeline": ["timeline"],
    "flame-chart": ["timeline", "--view", "scope"],
    **{
        name: ["export", "--format", name]
        for name in ("tfprof", "run-metadata", "cost-model", "memory-log", "pprof", "kineto")
    },
}
every_writer = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return record(tmp_path_factory.mktemp("outputs"), TRAINER, "gpu=1", simgpu=[]).folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def save_trace(path, rank=0):
    trace = Trace(distributedInfo={"rank": rank})
    trace.step(0, 0, 100)
    trace.launch("aten::mm", 10, 20, 30)
    return trace.save(path)


@every_writer
def test_a_link_is_replaced_and_not_its_target(out, tmp_path, writer):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "precious")
    steptape(*writer, "-o", tmp_path / "link", out)
    assert (tmp_path / "precious").read_text() == "mine"
    assert not (tmp_path / "link").is_symlink()
    assert (tmp_path / "link").stat().st_size > 0


@every_writer
def test_a_write_that_fails_leaves_the_earlier_file_and_nothing_else(out, tmp_path, writer):
    (file := tmp_path / "file").write_text("earlier")
    command = shlex.join(map(str, [READER, *writer, "-o", file, out]))
    result = run("sh", "-c", f"ulimit -f 0; exec {command}", status=2)
    assert f"cannot write {file}: File too large" in result.stderr
    assert contents(tmp_path) == {file: b"earlier"}
    assert "cannot write" in steptape(*writer, "-o", tmp_path / "no/where", out, status=2).stderr


@every_writer
def test_no_output_replaces_its_input_or_a_tape(out, tmp_path, writer):
    trace = save_trace(tmp_path / "traces/trace.json")
    (digest,), (segment,) = out.glob("*/digest"), out.glob("*/*.segment")
    (rows := shutil.copytree(digest.parent, tmp_path / "long") / "000000.rows").write_text("rows")
    before = contents(tmp_path) | contents(out)
    targets = [(trace, trace), (trace, trace.parent), (digest, trace), (segment, out), (rows, out)]
    for target, input in targets:
        assert "holds a recording" in steptape(*writer, "-o", target, input, status=2).stderr
    assert contents(tmp_path) | contents(out) == before


def test_traces_are_not_exported_over_themselves(tmp_path):
    for rank in range(2):
        save_trace(tmp_path / f"traces/rank{rank}.json.gz", rank)
    before = contents(tmp_path)
    steptape(
        "export", "--format", "kineto", "-o", tmp_path / "traces", tmp_path / "traces", status=2
    )
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", RESULTS)
def test_a_runs_results_replace_nothing(tmp_path, name):
    (tmp_path / "out").mkdir()
    (mine := tmp_path / "out" / name).write_text("mine")
    out = record(tmp_path, TRAINER).folder
    assert mine.read_text() == "mine"
    assert len(list(out.glob(f"tape-*/{name}"))) == 1
    assert len(summary_of(out)["steps"]) == 10


def test_a_runs_results_follow_no_planted_link(tmp_path):
    (tmp_path / "out").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for name in RESULTS:
        (tmp_path / "out" / name).symlink_to(elsewhere / name)
    out = record(tmp_path, TRAINER).folder
    assert not list(elsewhere.iterdir())
    assert all((out / name).readlink() == elsewhere / name for name in RESULTS)
    assert all(list(out.glob(f"tape-*/{name}")) for name in RESULTS)
