"""Stacks that go into a library, against Python's own traceback module."""

import csv
import json

import pytest
from support import ask, on, python, record, steptape

pytestmark = pytest.mark.full

LIBRARY = """
import contextlib, traceback, torch
stacks, kept = {}, []
def here(name):
    frames = traceback.extract_stack()[:-1]
    stacks[name] = [[f.filename, f.lineno, f.name] for f in frames if f.name != "inner"]
def keep_logits(x):
    kept.append((here("keep_logits"), x.repeat(1 << 18)))
def keep_labels(x):
    kept.append((here("keep_labels"), x.repeat(1 << 17)))
def check_loss(loss):
    return here("check_loss"), loss.item()
@contextlib.contextmanager
def quiet():
    yield
@quiet()
def fit(model):
    optimizer, x = torch.optim.SGD(model.parameters(), 0.1), torch.ones(8, device="cuda")
    for step in range(10):
        kept.clear()
        keep_logits(x)
        keep_labels(x)
        loss = model(x).sum()
        loss.backward()
        torch.cuda._sleep(20_000_000)
        check_loss(loss)
        torch.ones(1 << 24).exp_()
        optimizer.step()
"""
SCRIPT = """
import json, torch, trainer
trainer.fit(torch.nn.Linear(8, 8).cuda())
print(json.dumps(trainer.stacks))
"""


def run_library(tmp_path, build, *arguments):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "trainer.py").write_text(LIBRARY)
    (packages / "launcher.py").write_text(SCRIPT)
    (tmp_path / "träin.py").write_text(SCRIPT)
    recording = record(tmp_path, python(build), *arguments, simgpu=[], env={"PYTHONPATH": packages})
    stacks = {
        name: [
            {"file": file.removeprefix(f"{packages}/"), "line": line, "function": function}
            for file, line, function in frames
        ]
        for name, frames in json.loads(recording.result.stdout).items()
    }
    return recording, stacks


@pytest.mark.parametrize("build", [on("torch-oldest"), on("torch-cu13"), on("torch-newest")])
def test_holders_synchronisations_and_views_go_into_the_library(tmp_path, build):
    recording, stacks = run_library(tmp_path, build, "träin.py")
    out, line = recording.folder, f"{tmp_path}/träin.py:3"
    (memory,) = ask("memory", out)["devices"]
    by_size = {row["bytes"]: row for row in memory["holders"] if row["node"] == "aten::repeat"}
    for size, name in ((8 << 20, "keep_logits"), (4 << 20, "keep_labels")):
        holder = by_size[size]
        assert (holder["source"], holder["function"], holder["stack"]) == (line, name, stacks[name])
    # Programs that read the list by source still get one row for each of their lines.
    assert [row["source"] for row in memory["by_source"]] == [line]
    assert sum(row["bytes"] for row in memory["by_stack"]) == memory["by_source"][0]["bytes"]
    assert (
        "träin.py:3 > trainer.py:8 keep_logits" in steptape("memory", "--by", "source", out).stdout
    )
    assert "trainer.py:10 keep_labels" in steptape("show", "code", "--all", out).stdout

    findings = ask("advise", out)["findings"]
    (sync,) = (finding for finding in findings if finding["kind"] == "synchronisation")
    assert sync["stack"] == stacks["check_loss"]
    assert "aten::item (träin.py:3 > trainer.py:12 check_loss)" in sync["place"]
    assert "träin.py:3 > trainer.py:26 fit > trainer.py:12" in steptape("advise", out).stdout
    rows = csv.DictReader(steptape("advise", "--csv", out).stdout.splitlines())
    assert {row["source"] for row in rows} == {line}


def test_a_job_that_is_all_library_has_stacks_but_no_line_of_the_users(tmp_path):
    recording, stacks = run_library(tmp_path, "torch-cu13", "-m", "launcher")
    holders = ask("memory", recording.folder)["devices"][0]["holders"]
    holder = next(row for row in holders if row["function"] == "keep_logits")
    assert (holder["source"], holder["stack"]) == (None, stacks["keep_logits"][-3:])


GENERATED = """
import torch
from torch._inductor.codecache import PyCodeCache
generated = PyCodeCache.load("def call(x):\\n    return x.repeat(1 << 18)\\n")
kept = generated.call(torch.ones(8, device="cuda"))
"""


def test_code_that_inductor_wrote_is_not_the_users(tmp_path):
    (script := tmp_path / "job.py").write_text(GENERATED)
    env = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "elsewhere"}
    recording = record(tmp_path, python("torch-cu13"), script, simgpu=[], env=env)
    holder = ask("memory", recording.folder)["devices"][0]["holders"][0]
    assert [(frame["file"], frame["line"]) for frame in holder["stack"]] == [(str(script), 5)]
