"""The agent under what a job may do to it. `make sanitize` runs these on sanitized builds too."""

import json
import os
from pathlib import Path

import pytest
from support import BUILD, SIMGPU, Job, ask, run, steps_of, steptape, summary_of, wait_for

pytestmark = pytest.mark.sanitized

STRESSED = Path(os.environ.get("STEPTAPE_STRESSED", BUILD))
GUEST, TRAINER = STRESSED / "bin/test-guest", STRESSED / "bin/test-trainer"


@pytest.fixture
def env(tmp_path):
    options = f"verify_asan_link_order=0:detect_leaks=0:die_after_fork=0:log_path={tmp_path}/report"
    yield {
        "STEPTAPE_OUTPUT": tmp_path / "out",
        "STEPTAPE_QUIET": 1,
        "ASAN_OPTIONS": options,
        "TSAN_OPTIONS": options,
        "UBSAN_OPTIONS": options,
    }
    assert [report.read_text() for report in tmp_path.glob("report*")] == []


def preloaded(*job):
    """Only into the job itself, because the sanitized agent needs its runtime."""
    agent = STRESSED / "lib/libsteptape.so"
    return ["sh", "-c", f'LD_PRELOAD="{agent} $LD_PRELOAD" exec "$@"', "sh", *job]


def step_counts(env):
    return sorted(len(p["steps"]) for p in ask("summary", env["STEPTAPE_OUTPUT"])["processes"])


@pytest.mark.parametrize(
    ("scenario", "status", "steps"),
    [
        ("threads", 0, [1]),
        ("busy-fork", 0, [200]),
        ("thread-exit", 5, [3]),
        ("_exit", 0, [3]),
        ("children", 0, [3]),
    ],
)
def test_the_job_is_unharmed_and_its_steps_are_recorded(env, scenario, status, steps):
    assert run(*preloaded(GUEST, scenario), env=env, status=status).stderr == ""
    assert step_counts(env) == steps
    assert summary_of(env["STEPTAPE_OUTPUT"])["lost"] == {}


def test_every_part_at_once(env):
    env |= {"STEPTAPE_EVERY": 3, "STEPTAPE_MAX_OVERHEAD": "50%", "STEPTAPE_MAX_SIZE": "4M"}
    out = env["STEPTAPE_OUTPUT"]
    plan = ["gpu=1", "steps=1200", "ops=20", "step_us=1000", "workers=3", "pause_step=1000"]
    with Job(SIMGPU, "--", *preloaded(TRAINER, *plan), env=env) as job:
        job.wait_until_it_says("paused")
        steptape("keep", out)
        (out / "stop").touch()
        wait_for(lambda: list(out.glob("*/summary.txt")))
        assert job.finish().stdout.startswith("1200 24001 ")
    assert [row["device_events"] for row in steps_of(out)[1:]] == [20] * 999


@pytest.mark.parametrize("words", ["clock keep", "finalize", "version-2"])
def test_sharing_cupti_while_another_thread_launches(env, words):
    job = preloaded(STRESSED / "bin/test-profiled", "libcupti.so.13", "worker", *words.split())
    got = json.loads(run(SIMGPU, "--cuda", 13, "--", *job, env=env).stdout)
    assert got["kernels"] >= 240 and got["buffers_lent"] == 0
    assert step_counts(env) == [30]
