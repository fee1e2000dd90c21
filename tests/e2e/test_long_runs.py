"""A run of any length stays within its limits, and keeps what matters."""

import functools
import os
import re
import select
import shutil
import signal
import sys

import pytest
from support import (
    AGENT,
    PACE,
    SCRIPTS,
    STEPTAPE,
    TRAINER,
    Job,
    ask,
    children_of,
    kept_for,
    run,
    size_of,
    start_trainer,
    steps_of,
    steptape,
    summary_of,
    wait_for,
)

MIB = 1 << 20
STEPS = 12000
# A round fits in the agent's rings, and several fit on the tape.
STEPS_PER_ROUND = 500


def has_caught_up(out, follower, steps):
    """Whether the tape has that many steps, and the follower has reached its last segment."""
    if not list(out.glob("*/*.segment")):
        return False
    if [process["step"] for process in ask("top", out)["processes"]] != [steps - 1]:
        return False
    last = max(out.glob("*/*.segment"))
    return str(last) in run("ls", "-l", f"/proc/{follower}/fd", status=None).stdout


@pytest.fixture(scope="module")
def rolled(tmp_path_factory):
    """Returns the run folder, the job's peak memory, and the most that the folder ever held.

    steptape never holds a job up, so on a busy machine a free-running job would overflow the rings
    or roll the tape past the follower. This one waits for both after each round.
    """
    out, sizes = tmp_path_factory.mktemp("rolled") / "out", []
    loop = [sys.executable, SCRIPTS / "in_rounds.py", STEPS, STEPS_PER_ROUND]

    def watch_until(condition):
        wait_for(lambda: sizes.append(size_of(out)) or condition())

    flags = ["--max-size", "2M", "--max-overhead", "off"]
    with Job(STEPTAPE, "run", "-o", out, *flags, "--", *loop) as job:
        for steps in range(STEPS_PER_ROUND, STEPS, STEPS_PER_ROUND):
            watch_until(lambda: select.select([job.process.stdout], [], [], 0)[0])
            job.wait_until_it_says("paused")
            follower = children_of(job.process.pid)["steptape"]
            watch_until(functools.partial(has_caught_up, out, follower, steps))
            job.go_on()
        watch_until(lambda: job.process.poll() is not None)
        peak = int(job.finish().stdout)
    assert not list(out.glob("*/000000.segment"))
    return out, peak, max(*sizes, size_of(out))


@pytest.mark.sanitized
@pytest.mark.xdist_group("rolled")
class TestARolledTape:
    def test_never_passes_its_size(self, rolled):
        assert MIB / 2 < rolled[2] <= 2 * MIB

    def test_every_step_has_its_row_and_totals_cover_them_all(self, rolled):
        out, peak, _ = rolled
        summary = summary_of(out)
        assert summary["lost"] == {}
        assert [row["step"] for row in steps_of(out)] == list(range(STEPS))
        assert ask("show", "op", out)["nodes"]["matmul"]["run_count"] == 25
        (device,) = ask("memory", out)["devices"]
        assert device["peak_allocated_bytes"] == peak
        assert (device["step"], device["holders"][0]["node"]) == (700, "epoch/hog")

    def test_the_steps_that_matter_are_kept(self, rolled):
        out = rolled[0]
        summary = summary_of(out)
        rows = steps_of(out)[1:]
        # On a busy machine other steps may take longer still than the one that sleeps.
        walls = {row["step"]: row["wall_ns"] for row in rows}
        assert walls[900] >= 400_000_000
        assert kept_for(summary, "slow") == sorted(sorted(walls, key=walls.get)[-5:])
        assert kept_for(summary, "slowest") == [max(rows, key=lambda row: row["step_ns"])["step"]]
        assert kept_for(summary, "peak_memory") == [700]
        assert {0, 700, 1100} <= set(kept_for(summary, "new_sequence"))
        assert len(kept_for(summary, "new_sequence")) <= 4
        assert kept_for(summary, "first")[:2] == [0, 1]
        assert kept_for(summary, "recent")[-2:] == [STEPS - 2, STEPS - 1]
        assert ask("show", "op", "--step", 1100, out)["nodes"]["rare"]["run_count"] == 1

    def test_a_step_that_is_gone_says_which_are_kept(self, rolled):
        out = rolled[0]
        kept = {row["step"] for row in summary_of(out)["kept_steps"]}
        gone = next(step for step in range(1500, STEPS) if step not in kept)
        refusal = steptape("memory", "--at", gone, out, status=2).stderr
        on_tape = int(re.search(r"starts at step (\d+);", refusal)[1])
        message = steptape("timeline", "--step", gone, "-o", out.parent / "t", out, status=2).stderr
        spans = [part.split("-") for part in message.split("these are kept: ")[1].split(", ")]
        listed = {step for span in spans for step in range(int(span[0]), int(span[-1]) + 1)}
        assert listed == kept | set(range(on_tape, STEPS)) >= {0, 700}
        from_tape = next(step for step in range(on_tape, STEPS) if step not in kept)
        assert ask("show", "op", "--step", from_tape, out)["nodes"]["add"]["run_count"] == 25
        (device,) = ask("memory", "--at", from_tape, out)["devices"]
        assert device["step"] == from_tape
        assert device["allocated_bytes"] == MIB + 100 * 1024
        assert device["unattributed_bytes"] == MIB
        assert "ranges that began before" in steptape("show", "op", "--step", from_tape, out).stderr

    def test_without_its_digest_the_steps_that_are_left_keep_their_numbers(self, rolled, tmp_path):
        shutil.copytree(rolled[0], tmp_path / "out", ignore=shutil.ignore_patterns("digest"))
        left, whole = steps_of(tmp_path / "out"), steps_of(rolled[0])
        assert 100 < len(left) < STEPS
        assert [(row["step"], row["start_ns"], row["wall_ns"]) for row in left] == [
            (row["step"], row["start_ns"], row["wall_ns"]) for row in whole[-len(left) :]
        ]
        lost = summary_of(tmp_path / "out")["lost"]
        assert lost["missing_segments"] > 0 and lost["steps_without_rows"] == STEPS - len(left)


def test_the_size_holds_with_no_follower_at_all(tmp_path):
    shutil.copy(AGENT, tmp_path)
    env = {"LD_PRELOAD": tmp_path / AGENT.name, "STEPTAPE_OUTPUT": tmp_path / "out"}
    result = run(TRAINER, "steps=3000", *PACE, env=env | {"STEPTAPE_MAX_SIZE": "1M"})
    assert result.stderr.count("cannot start the steptape program") == 1
    assert not list(tmp_path.glob("out/*/000000.segment"))
    assert size_of(tmp_path / "out") <= MIB
    assert steps_of(tmp_path / "out")[-1]["step"] == 2999


def from_whole_tape(out):
    copy = out.with_name("whole")
    shutil.copytree(out, copy, ignore=shutil.ignore_patterns("digest", "checkpoint"))
    return copy


def figures_of(out):
    """The sample that passes for typical may depend on where reducing was taken up."""
    summary = summary_of(out)
    del summary["kept_steps"]
    return summary, ask("memory", out), ask("show", "op", out), ask("steps", out)


@pytest.mark.sanitized
def test_a_killed_follower_and_job_lose_nothing_though_the_start_of_the_tape_is_gone(tmp_path):
    out = tmp_path / "out"
    plan = ["gpu=1", "steps=100000", "ops=40", "step_us=1000", "hog_step=30", "workers=2"]
    with start_trainer(out, *plan, flags=["--max-size", "16M"], simgpu=[]) as job:
        job.wait_until_it_says("ready")
        processes = children_of(job.process.pid)
        wait_for(lambda: list(out.glob("*/000002.segment")))
        # It goes by a step that ended after the wait began.
        for _ in range(2):
            (checkpoint,) = wait_for(lambda: list(out.glob("*/checkpoint")))
            before = checkpoint.stat().st_mtime_ns
            wait_for(lambda c=checkpoint, b=before: c.stat().st_mtime_ns != b)
        for pid in (processes["steptape"], job.process.pid):
            os.kill(pid, signal.SIGKILL)
        job.finish(-signal.SIGKILL)
    expected = figures_of(from_whole_tape(out))
    next(out.glob("*/000000.segment")).unlink()
    assert figures_of(out) == expected
    assert expected[0]["ending"] == "cut_off" and "missing_segments" not in expected[0]["lost"]
    assert not list(out.glob("*/checkpoint"))
    assert figures_of(out) == expected


@pytest.mark.sanitized
def test_the_agent_replaces_a_follower_that_has_died(tmp_path):
    out = tmp_path / "out"
    with start_trainer(out, "steps=2000", "step_us=1000", "pause_step=1500") as job:
        job.wait_until_it_says("paused")
        (checkpoint,) = wait_for(lambda: list(out.glob("*/checkpoint")))
        os.kill(children_of(job.process.pid)["steptape"], signal.SIGKILL)
        checkpoint.unlink()
        wait_for(checkpoint.exists)
        assert "2000 steps" in job.finish().stderr
    assert figures_of(out) == figures_of(from_whole_tape(out))


def test_the_agents_memory_is_fixed_and_under_64_mib():
    """Its tables, rings and CUPTI buffers are static. The writer's own are under 3 MiB."""
    text, data, zeroed = map(int, run("size", AGENT).stdout.splitlines()[1].split()[:3])
    assert 30 * MIB < text + data + zeroed < 61.6 * MIB


def test_a_subreaper_has_a_follower_while_it_runs(tmp_path):
    script = (
        "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); "
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    env = {"LD_PRELOAD": AGENT, "STEPTAPE_OUTPUT": tmp_path}
    plan = ["steps=2000", "step_us=1000", "pause_step=1500"]
    with Job("python3", "-c", script, TRAINER, *plan, env=env) as job:
        wait_for(lambda: list(tmp_path.glob("*/checkpoint")))
        assert "2000 steps" in job.finish().stderr


def test_top_shows_a_running_job_and_ends_with_it(tmp_path):
    plan = ["gpu=1", "steps=400", "step_us=2000", "pause_step=300"]
    with start_trainer(tmp_path, *plan, simgpu=[]) as job:
        job.wait_until_it_says("paused")

        def at_the_pause():
            (process,) = ask("top", tmp_path)["processes"]
            return process["step"] == 299 and not process["unfinished_launches"] and process

        process = wait_for(at_the_pause)
        steps = steps_of(tmp_path)[1:]
        wall, busy = (sum(s["step_ns"] for s in steps), sum(s["device_sum_ns"] for s in steps))
        (device,) = process["devices"]
        assert process["step_time_ns"] == wall // len(steps)
        assert device["busy_share"] == pytest.approx(busy / wall)
        assert device["allocated_bytes"] == MIB
        assert device["peak_allocated_bytes"] == MIB + 4 * 1024
        assert {row["node"] for row in process["top_nodes"]} >= {"epoch/matmul", "epoch/relu"}
        assert re.search(r"299 .* gpu:0 .*% +1.05 MB", steptape("top", tmp_path).stdout)

        with Job(STEPTAPE, "top", "--interval", "0.1", tmp_path) as top:
            top.wait_until_it_says(
                "The process is still running; this is what it has recorded so far."
            )
            job.finish()
            assert re.search(r" 399 .* gpu:0", top.finish().stdout)


def test_top_counts_a_gpu_that_lags_behind_the_host_as_busy_and_no_more(tmp_path):
    with start_trainer(tmp_path, "gpu=1", "steps=10", "spin_us=5000", simgpu=[]) as job:
        job.finish()
    (process,) = ask("top", tmp_path)["processes"]
    assert 0.95 < process["devices"][0]["busy_share"] <= 1
