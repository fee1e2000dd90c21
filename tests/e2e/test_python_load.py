"""The Python module: steptape.load(), against the commands' own JSON."""

import dataclasses
import html.parser
import importlib
import shutil
import sys

import pytest
from support import ROOT, STEPTAPE, TRAINER, ask, data_in, record, run, start_trainer, wait_for
from support import steptape as command

RECORDINGS = ROOT / "tests/recordings/h100"
# What the module adds to the keys of the JSON.
ADDED = {
    "Step": {"rank", "pid", "device", "busy_ns", "idle_ns"}
    | {"peak_allocated_bytes", "peak_reserved_bytes"},
    "Finding": {"details"},
}


@pytest.fixture
def steptape(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    monkeypatch.setenv("PATH", str(STEPTAPE.parent), prepend=":")
    return importlib.import_module("steptape")


@pytest.fixture
def recording(tmp_path):
    return lambda name: shutil.copytree(RECORDINGS / name, tmp_path / name)


def assert_equal(records, rows):
    """A key that the JSON gains or loses fails here, until the record has followed."""
    assert len(records) == len(rows) > 0
    for each, row in zip(records, rows, strict=True):
        fields = dataclasses.asdict(each)
        details = fields.get("details", {})
        own = {key: fields[key] for key in fields.keys() - ADDED.get(type(each).__name__, set())}
        assert own | details == row
        assert all(getattr(each, key) == value for key, value in details.items())


@pytest.mark.parametrize("name", ["mlp", "assert", "ranks"])
def test_records_have_exactly_the_keys_and_values_of_the_json(steptape, recording, name):
    folder = recording(name)
    loaded = steptape.load(folder)
    processes = ask("steps", folder)["processes"]
    assert_equal(loaded.steps, [step for process in processes for step in process["steps"]])
    assert [(step.rank, step.pid) for step in loaded.steps] == [
        (process["rank"], process["pid"]) for process in processes for _ in process["steps"]
    ]
    assert_equal(loaded.memory, ask("memory", "--all", folder)["devices"])
    assert_equal(loaded.findings, ask("advise", folder)["findings"])
    assert loaded.summary == ask("summary", folder)
    assert (loaded.verdict, loaded.bound) == (loaded.summary["verdict"], loaded.summary["bound"])

    for process in processes:
        view = ask("show", "scope", "--all", "--pid", process["pid"], folder)
        nodes = {node.node: node for node in loaded.nodes if node.pid == process["pid"]}
        assert list(nodes) == list(view["nodes"])
        for key, row in view["nodes"].items():
            figures = {key: value for key, value in vars(nodes[key]).items() if value}
            assert {key: figures[key] for key in figures.keys() - {"rank", "pid", "node"}} == row
        fields = {field.name for field in dataclasses.fields(steptape.records.Node)}
        keys = {prefix + key for key in view["root"] for prefix in ("", "total_")}
        assert fields == keys | {"rank", "pid", "node", "device"}


def test_what_every_finding_has_is_a_field(steptape, recording):
    findings = [
        each for name in ("mlp", "assert") for each in steptape.load(recording(name)).findings
    ]
    assert not set.intersection(*(set(each.details) for each in findings))
    assert any(each.details for each in findings) and not hasattr(findings[0], "absent")


def test_a_steps_plain_columns(steptape, recording):
    """The peaks are those that PyTorch printed on the H100."""
    step = steptape.load(recording("mlp")).steps[-1]
    assert (step.device, step.busy_ns) == ("gpu:0", step.device_busy_ns["0"])
    assert step.idle_ns == step.time_split["0"]["idle_ns"] > 0
    assert (step.peak_allocated_bytes, step.peak_reserved_bytes) == (94_623_232, 96_468_992)


def test_what_was_not_recorded_is_none_and_not_zero(steptape, tmp_path):
    loaded = steptape.load(record(tmp_path, TRAINER, "step_us=1000").folder)
    assert {(step.busy_ns, step.idle_ns) for step in loaded.steps} == {(None, None)}
    assert {node.accelerator_exec_micros for node in loaded.nodes} == {None}
    assert None not in {node.requested_bytes for node in loaded.nodes}


def test_a_live_run_is_loaded_as_it_stands(steptape, tmp_path):
    out = tmp_path / "out"
    with start_trainer(out, "steps=9", "pause_step=6", "gpu=1", simgpu=[]) as job:
        job.wait_until_it_says("paused")
        wait_for(
            lambda: (
                list(out.glob("tape-*/*.segment")) and ask("top", out)["processes"][0]["step"] == 5
            )
        )
        loaded = steptape.load(out)
        job.finish()
    assert len(loaded.steps) == 6 and loaded.summary["processes"][0]["ending"] == "running"
    assert "(6 steps, simulated)" in repr(loaded)


def test_traces_and_the_choice_of_a_rank(steptape, reference):
    traces = sorted((reference / "data/kineto/v100_dlrm_8rank").glob("*.json.gz"))[:2]
    loaded = steptape.load(*traces)
    ranks = [process["rank"] for process in ask("summary", *traces)["processes"]]
    assert len(ranks) == 2
    assert {step.rank for step in loaded.steps} == {node.rank for node in loaded.nodes} == {*ranks}
    second = steptape.load(*traces, rank=ranks[1])
    assert second.nodes == [node for node in loaded.nodes if node.rank == ranks[1]]


def test_processes_that_cannot_be_told_apart_are_pointed_out(steptape, reference, tmp_path):
    trace = reference / "data/kineto/a100_triton_driver.json.gz"
    with pytest.warns(UserWarning, match="one at a time"):
        steptape.load(trace, shutil.copy(trace, tmp_path))


def test_no_path_means_the_latest_run(steptape, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(steptape.Error, match=r"no run in \./steptape-out"):
        steptape.load()
    for name, day in (("mlp", "20270102"), ("graph", "20270101")):
        shutil.copytree(RECORDINGS / name, tmp_path / f"steptape-out/{day}-120000-7")
    assert steptape.load().summary == ask("summary", "steptape-out/20270102-120000-7")


def test_errors_carry_the_programs_message(steptape, tmp_path, monkeypatch):
    for path in (tmp_path, "--absent"):
        with pytest.raises(steptape.Error) as caught:
            steptape.load(path)
        assert f"steptape: {caught.value}\n" == command("summary", "--", path, status=2).stderr
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(steptape.Error, match="PATH"):
        steptape.load(tmp_path)


@pytest.mark.parametrize("packages", [".", "lib/python3.8/site-packages"])
def test_the_program_of_the_same_install_comes_before_the_path(tmp_path, packages):
    shutil.copytree(ROOT / "python/steptape", tmp_path / packages / "steptape")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/steptape").symlink_to(STEPTAPE)
    env = {"PYTHONPATH": tmp_path / packages, "PATH": STEPTAPE.parent}
    script = "from steptape import _program; print(_program.find())"
    assert run(sys.executable, "-c", script, env=env).stdout == f"{tmp_path}/bin/steptape\n"


def test_the_inline_report_is_the_whole_page_in_one_sandboxed_frame(steptape, recording, tmp_path):
    class Tags(html.parser.HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes)))

    folder = recording("mlp").rename(tmp_path / '"><script>&amp;')
    loaded, tags = steptape.load(folder), []
    Tags().feed(loaded._repr_html_())
    ((tag, attributes),) = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    command("report", "-o", page := tmp_path / "page.html", folder)
    assert attributes["srcdoc"] == page.read_text() and data_in(page)
    assert len(repr(loaded).splitlines()) == 1 and "Launch-bound" in repr(loaded)
