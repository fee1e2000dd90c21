"""Runs steptape as its users do."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STEPTAPE_BUILD", ROOT / "build")).resolve()
STEPTAPE = BUILD / "bin/steptape"
AGENT = BUILD / "lib/libsteptape.so"
SIMGPU = BUILD / "bin/simgpu"
WORKLOAD = BUILD / "bin/simgpu-workload"
GUEST = BUILD / "bin/test-guest"
TRAINER = BUILD / "bin/test-trainer"
MARKS = BUILD / "bin/test-marks"
SCRIPTS = Path(__file__).parent / "scripts"
SAMPLE = ROOT / "samples/train_pytorch.py"
# `make sanitize` has a build with sanitizers do the reading.
READER = os.environ.get("STEPTAPE_READER", STEPTAPE)
# `make test-arm` has some tests compile their jobs for Arm.
COMPILER = os.environ.get("STEPTAPE_COMPILER", "cc")

# One of each framework, and the oracles. Only tests marked `matrix` may use any other.
CI_ENVIRONMENTS = {"torch-cu13", "jax-cu13", "tfprof", "hta", "perfetto", "jupyter"}
is_matrix_test = False  # conftest.py sets it for each test

KINDS = {"kernel": "kernels", "memcpy": "memcpys", "memset": "memsets"}
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
]
RESULTS = [
    "profile.pb",
    "report.html",
    "timeline-peak-memory.json",
    "timeline-slowest.json",
    "timeline-typical.json",
]


# For a trainer whose tape must fill segments. A step takes about 400 bytes, but a quarter less
# where regular timings compress well, so give it enough steps for twice what the test needs.
PACE = ["ops=200", "step_us=600"]

# TensorFlow probes no metadata address. Left to itself, it uses oneDNN on some processors only.
TENSORFLOW_SETTINGS = {"NO_GCE_CHECK": "true", "TF_ENABLE_ONEDNN_OPTS": "0"}


def run(*command, env=None, status=0, **options):
    result = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **TENSORFLOW_SETTINGS, **{k: str(v) for k, v in (env or {}).items()}},
        capture_output=True,
        text=True,
        timeout=900,
        **options,
    )
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def steptape(*arguments, **options):
    return run(READER, *arguments, **options)


def ask(*arguments):
    return json.loads(steptape(*arguments, "--json").stdout)


@functools.cache
def create_environment(name):
    return Path(run(ROOT / "tools/env", name).stdout.strip())


def environment(name):
    """The folder of a pinned environment from tools/envs."""
    assert name in CI_ENVIRONMENTS or is_matrix_test, f"a test that uses {name} must be `matrix`"
    return create_environment(name)


def marks_for(name):
    """What a test needs in order to use the environment `name`."""
    return [] if name in CI_ENVIRONMENTS else [pytest.mark.matrix]


def on(name, *values):
    """A case for `parametrize` whose first value is an environment."""
    return pytest.param(name, *values, marks=marks_for(name))


def python(name):
    return environment(name) / "bin/python"


def readme_commands():
    """The lines of its `sh` blocks, and those of its `console` blocks that have a prompt."""
    blocks = re.findall("```(sh|console)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    return [
        line.removeprefix("$ ")
        for kind, text in blocks
        for line in text.splitlines()
        if kind == "sh" or line.startswith("$ ")
    ]


def warnings(result):
    return [line for line in result.stderr.splitlines() if line.startswith("steptape: warning")]


def events(timeline, phase, *categories):
    return [
        event
        for event in timeline["traceEvents"]
        if event["ph"] == phase and (not categories or event["cat"] in categories)
    ]


def wait_for(condition):
    """Returns its first true result."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def summary_of(folder):
    (only,) = ask("summary", folder)["processes"]
    return only


def steps_of(folder):
    return ask("steps", folder)["processes"][0]["steps"]


def with_ops(folder):
    return [row["step"] for row in steps_of(folder) if not row["missing_ops"]]


def data_in(path):
    return json.loads(re.search('application/json">(.*?)</script>', path.read_text())[1])


def report_of(tmp_path, *arguments):
    steptape("report", "-o", tmp_path / "page.html", *arguments)
    return data_in(tmp_path / "page.html")


def kept_for(summary, reason):
    return [row["step"] for row in summary["kept_steps"] if reason in row["reasons"]]


def size_of(folder):
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.lstat().st_size if path.is_file() else 0
    return total


def children_of(pid):
    """By name."""
    pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {Path(f"/proc/{child}/comm").read_text().strip(): int(child) for child in pids}


class Job:
    """A job that runs beside the test, and is killed if the test ends first."""

    def __init__(self, *command, env=None):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **{k: str(v) for k, v in (env or {}).items()}},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.kill()
        self.process.__exit__(None, None, None)

    def wait_until_it_says(self, line):
        while (said := self.process.stdout.readline()) != line + "\n":
            assert said, self.process.stderr.read()

    def go_on(self):
        print(file=self.process.stdin, flush=True)

    def finish(self, status=0):
        self.process.stdin.close()
        stdout, stderr = self.process.stdout.read(), self.process.stderr.read()
        assert self.process.wait() == status, stderr
        return subprocess.CompletedProcess(self.process.args, status, stdout, stderr)


def start_trainer(out, *plan, flags=(), simgpu=None, env=None):
    launcher = [] if simgpu is None else [SIMGPU, *simgpu, "--"]
    return Job(*launcher, STEPTAPE, "run", "-o", out, *flags, "--", TRAINER, *plan, env=env)


@dataclass
class Recording:
    folder: Path
    result: subprocess.CompletedProcess
    ledger: list

    @functools.cached_property
    def processes(self):
        """The summaries, which must be the same from the follower's digest and from the tape."""
        followed = ask("summary", self.folder)
        copy = self.folder.with_name(self.folder.name + "-tapes")
        shutil.copytree(self.folder, copy, ignore=shutil.ignore_patterns("digest", "*.json"))
        assert ask("summary", copy) == followed
        return followed["processes"]

    @property
    def summary(self):
        (only,) = self.processes
        return only

    @property
    def steps(self):
        return ask("steps", self.folder)["processes"][0]["steps"]

    def ops(self, *options):
        return ask("show", "op", *options, self.folder)["nodes"]

    def timeline(self, step):
        path = self.folder.with_name(f"{self.folder.name}-step{step}.json")
        steptape("timeline", "--step", step, "-o", path, self.folder)
        return json.loads(path.read_text())

    def work(self, step):
        """The step's kernels, copies and memsets, as slices of its timeline."""
        return events(self.timeline(step), "X", "stream_kernel", "stream_copy", "stream_memset")

    def spoiled(self, quirk):
        return [row for row in self.ledger if row["kind"] == "quirk" and row["name"] == quirk]

    def assert_equals_ledger(self, process=None, without=()):
        process = process or self.summary
        left_out = {row["correlation"] for row in without}
        ran = [row for row in self.ledger if row["kind"] in KINDS and row["pid"] == process["pid"]]
        assert ran
        for kind, key in KINDS.items():
            rows = [r for r in ran if r["kind"] == kind and r["correlation"] not in left_out]
            assert process[key]["count"] == len(rows), key
            assert process[key]["sum_ns"] == sum(row["duration_ns"] for row in rows), key
            if kind == "memcpy":
                assert process[key]["bytes"] == sum(row["bytes"] for row in rows)


def record(folder, *job, simgpu=None, bare=False, env=None, flags=(), **options):
    """Records a job, on simgpu if `simgpu` is a list of its options."""
    out, ledger = folder / "out", folder / "ledger.jsonl"
    folder.mkdir(exist_ok=True)
    command = [] if simgpu is None else [SIMGPU, "--ledger", ledger, *simgpu, "--"]
    if bare:
        env = {"LD_PRELOAD": AGENT, "STEPTAPE_OUTPUT": out, **(env or {})}
    else:
        command += [STEPTAPE, "run", "-o", out, *flags, "--"]
    result = run(*command, *job, env=env, cwd=folder, **options)
    rows = [json.loads(line) for line in ledger.read_text().splitlines()] if ledger.exists() else []
    assert not [row for row in rows if row["kind"] == "misuse"]
    return Recording(out, result, rows)
