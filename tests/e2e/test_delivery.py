"""Kernels reach the tape while the GPU is busy. Expected values are simgpu's ledger's."""

import json
import os
import signal
import time

import pytest
from support import (
    SIMGPU,
    STEPTAPE,
    WORKLOAD,
    Job,
    ask,
    children_of,
    record,
    steps_of,
    steptape,
    summary_of,
    wait_for,
)


@pytest.mark.parametrize("burst", [1, 20_000])
def test_a_kill_on_a_busy_gpu_loses_only_the_last_few_kernels(tmp_path, burst):
    ledger, out = tmp_path / "ledger", tmp_path / "out"
    command = [STEPTAPE, "run", "-o", out, "--", WORKLOAD, "busy", burst]
    with Job(SIMGPU, "--ledger", ledger, "--", *command) as job:
        job.wait_until_it_says("busy")
        time.sleep(2.5)
        wait_for(lambda: summary_of(out)["kernels"]["count"] > burst + 60)
        killed_at = time.time_ns()
        os.kill(children_of(job.process.pid)["simgpu-workload"], signal.SIGKILL)
        job.finish(status=-signal.SIGKILL)
    kernels = [row for row in map(json.loads, ledger.open()) if row["kind"] == "kernel"]
    finished = sum(row["end_ns"] < killed_at for row in kernels)
    assert burst + 100 < finished < len(kernels)
    assert finished - 60 < summary_of(out)["kernels"]["count"] < len(kernels)


def kill_after_steps(out, count, *scenario):
    with Job(SIMGPU, "--", STEPTAPE, "run", "-o", out, "--", WORKLOAD, *scenario) as job:
        wait_for(lambda: list(out.glob("*/*.segment")) and len(steps_of(out)) > count)
        os.kill(children_of(job.process.pid)["simgpu-workload"], signal.SIGKILL)
        return job.finish(status=-signal.SIGKILL)


def test_replays_that_a_kill_cut_off_are_marked(tmp_path):
    kill_after_steps(tmp_path, 100, "replays", 7)
    steps = steps_of(tmp_path)
    assert [row["missing_kernels"] for row in steps] == [row["device_events"] < 7 for row in steps]
    assert (steps[10]["missing_kernels"], steps[-1]["missing_kernels"]) == (False, True)
    assert summary_of(tmp_path)["unfinished_launches"][0]["name"] == "cudaGraphLaunch"


def test_a_hung_kernel_beside_a_stream_that_goes_on_is_named(tmp_path):
    kill_after_steps(tmp_path, 1200, "hung")
    said = steptape("summary", tmp_path).stdout
    assert "in stuck" in said.partition("overtaken by later launches")[2]
    summary = summary_of(tmp_path)
    (stuck,) = [row for row in summary["unfinished_launches"] if row["node"] == "stuck"]
    assert stuck["overtaken"] and summary["simulated"]


@pytest.mark.full
def test_an_endless_kernel_does_not_hold_back_the_others_for_ever(tmp_path):
    """It takes a forced flush, which may also cut off the kernels of the step that is under way."""
    command = [STEPTAPE, "run", "-o", tmp_path, "--", WORKLOAD, "hung", 20]
    with Job(SIMGPU, "--allow=forced-flush", "--", *command) as job:
        time.sleep(20)
        wait_for(lambda: summary_of(tmp_path)["untimed_device_events"])
        time.sleep(3)
        assert "in stuck" in steptape("summary", tmp_path).stdout.partition("had not ended")[2]
        os.kill(children_of(job.process.pid)["simgpu-workload"], signal.SIGKILL)
        job.finish(status=-signal.SIGKILL)
    summary = summary_of(tmp_path)
    (stuck,) = [row for row in summary["unfinished_launches"] if row["stuck"]]
    assert (stuck["node"], stuck["overtaken"]) == ("stuck", True)
    assert 1 <= summary["untimed_device_events"] <= 21
    steps = steps_of(tmp_path)[:-500]
    assert len(steps) > 5000 and steps[1]["missing_kernels"]
    assert sum(row["device_events"] != 20 or row["missing_kernels"] for row in steps) <= 2


def test_a_wait_for_an_event_clears_only_the_launches_before_that(tmp_path):
    kill_after_steps(tmp_path, 12, "lagging", 10)
    said = steptape("summary", tmp_path).stdout
    assert (
        said.partition("since the last synchronisation:")[2].splitlines()[2].strip() == "in stuck"
    )


@pytest.mark.full
def test_kernels_that_join_a_held_buffer_keep_their_steps(tmp_path):
    recording = record(tmp_path, WORKLOAD, "slow", 9, simgpu=[])
    assert recording.summary["lost"] == {}
    assert [step["device_events"] for step in recording.steps] == [1] * 9


def test_no_step_passes_for_empty_when_the_recording_is_stopped(tmp_path):
    with Job(SIMGPU, "--", STEPTAPE, "run", "-o", tmp_path, "--", WORKLOAD, "busy") as job:
        job.wait_until_it_says("busy")
        wait_for(lambda: list(tmp_path.glob("*/*.segment")) and len(steps_of(tmp_path)) > 30)
        (tmp_path / "stop").touch()
        wait_for((tmp_path / "profile.pb").exists)
    steps = steps_of(tmp_path)
    assert [row["missing_kernels"] for row in steps] == [not row["device_events"] for row in steps]
    assert not steps[10]["missing_kernels"]


@pytest.mark.parametrize("version", ["12.8", "13.2"])
def test_a_thread_for_each_request_needs_no_more_buffers(tmp_path, version):
    recording = record(tmp_path, WORKLOAD, "crowd", 3000, simgpu=["--cupti-version", version])
    recording.assert_equals_ledger()
    assert recording.summary["lost"] == {}
    assert recording.summary["own_cost"]["extra_buffer_bytes"] == 0


@pytest.mark.full
def test_one_long_kernel_beside_a_busy_stream_loses_nothing(tmp_path):
    """It lasts longer than a step waits for its records while a million others follow."""
    recording = record(tmp_path, WORKLOAD, "stuck", 14_000, simgpu=[])
    recording.assert_equals_ledger()
    assert recording.summary["lost"] == {}
    steps = ask("steps", recording.folder)["processes"][0]["steps"]
    assert [step["device_events"] for step in steps] == [100, 101] + [100] * 2798
    # The steps outlast the kernel, by more on a busy machine. Only then can the GPU be idle.
    outside_kernel_ns = sum(step["step_ns"] for step in steps) - 14e9
    assert recording.summary["time_split"]["0"]["idle_ns"] < outside_kernel_ns
