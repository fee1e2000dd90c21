"""However a job ends, or fails to, its tape can be read and says what it was doing."""

import os
import re
import signal

import pytest
from support import (
    GUEST,
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    TRAINER,
    Job,
    ask,
    children_of,
    events,
    kept_for,
    python,
    record,
    start_trainer,
    steptape,
    summary_of,
    wait_for,
)

HANG, SEGFAULT, ABORT, QUICK_EXIT = range(100, 104)


def read_with_every_command(folder):
    for command in (["summary"], ["steps"], ["show", "op"], ["memory"], ["top"]):
        steptape(*command, folder)
    steptape("timeline", "-o", folder / "t.json", folder)
    steptape("export", "--format", "tfprof", "-o", folder / "p.pb", folder)


@pytest.mark.parametrize(
    ("fate", "killer"),
    [
        (signal.SIGKILL, signal.SIGKILL),
        (signal.SIGTERM, signal.SIGTERM),
        (SEGFAULT, signal.SIGSEGV),
        (ABORT, signal.SIGABRT),
    ],
)
def test_a_killed_job_shows_its_signal_its_open_op_and_its_unfinished_launch(
    tmp_path, fate, killer
):
    recording = record(tmp_path, TRAINER, "gpu=1", f"fate={int(fate)}", simgpu=[], status=-killer)
    summary = recording.summary
    assert (summary["ending"], summary["signal"], len(summary["steps"])) == ("cut_off", killer, 10)
    assert [op["name"] for op in summary["open_ops"]] == ["epoch", "doomed"]
    (launch,) = summary["unfinished_launches"]
    assert (launch["name"], launch["node"]) == ("cuLaunchKernel", "epoch/doomed")
    assert (summary["kernels"]["count"], summary["lost"]) == (41, {"launches_without_kernel": 1})
    assert f"killed by {killer.name}" in recording.result.stderr
    assert "epoch > doomed" in recording.result.stderr
    assert kept_for(summary, "unfinished") == [10] and "doomed" in recording.ops("--step", 10)
    assert (recording.folder / "timeline-unfinished.json").exists()
    (bar,) = events(recording.timeline(10), "X", "step")
    assert bar["name"] == "step 10 (unfinished)"
    read_with_every_command(recording.folder)


def test_a_quick_exit_keeps_its_status(tmp_path):
    recording = record(tmp_path, TRAINER, f"fate={QUICK_EXIT}", bare=True, status=7)
    assert (recording.summary["ending"], recording.summary["exit_status"]) == ("exited", 7)
    assert [op["name"] for op in recording.summary["open_ops"]] == ["epoch", "doomed"]
    assert "exited with status 7" in recording.result.stderr


def test_a_scheduler_that_signals_every_process_still_gets_a_summary(tmp_path):
    with start_trainer(tmp_path, "pause_step=5") as job:
        job.wait_until_it_says("paused")
        wait_for(lambda: list(tmp_path.glob("*/*.segment")) and summary_of(tmp_path)["steps"])
        for pid in (job.process.pid, *children_of(job.process.pid).values()):
            os.kill(pid, signal.SIGTERM)
        job.process.wait()
        assert "killed by SIGTERM" in job.finish(-signal.SIGTERM).stderr


def test_a_hung_job_shows_the_op_and_call_that_it_is_in(tmp_path):
    with start_trainer(tmp_path, "gpu=1", f"fate={HANG}", simgpu=[]) as job:
        job.wait_until_it_says("doomed")
        wait_for(lambda: "cuStreamSynchronize" in steptape("top", tmp_path).stdout)
        summary = summary_of(tmp_path)
        shown = steptape("summary", tmp_path).stdout
        read_with_every_command(tmp_path)
    assert (summary["ending"], summary["lost"]) == ("running", {})
    assert [op["name"] for op in summary["open_ops"]] == ["epoch", "doomed", "cuStreamSynchronize"]
    assert summary["open_ops"][-1]["cuda_call"] and summary["open_ops"][-1]["age_ns"] > 10**9
    launches = summary["unfinished_launches"]
    assert [launch["node"] for launch in launches if not launch["precedes_sync"]] == [
        "epoch/doomed"
    ]
    # The place of the open call, and that of the one launch since the last synchronisation.
    assert re.findall("^ +in (.*)", shown, flags=re.MULTILINE) == ["epoch/doomed"] * 2


@pytest.mark.parametrize(
    "function", ["execv", "execvp", "execl", "execlp", "execle", "fexecve", "execveat"]
)
def test_exec_ends_one_tape_whole_and_starts_another(tmp_path, function):
    env = {"PATH": f"/nowhere:{GUEST.parent}:/usr/bin:/bin"}
    recording = record(tmp_path, GUEST, "exec", function, env=env)
    takes_environment = function in ("execle", "fexecve", "execveat")
    assert recording.result.stdout == ("given\n" if takes_environment else "inherited\n")
    processes = recording.processes
    assert [(len(p["steps"]), p["ending"], p["stop_reason"]) for p in processes] == [
        (4, "stopped", "exec"),
        (5, "exited", None),
    ]
    assert processes[0]["pid"] == processes[1]["pid"]


@pytest.mark.full
def test_a_hung_pytorch_job_shows_its_module_and_line(tmp_path):
    job = [python("torch-cu13"), SCRIPTS / "endings.py", "hang"]
    with Job(SIMGPU, "--", STEPTAPE, "run", "-o", tmp_path, "--", *job) as hung:
        source = hung.process.stdout.readline().strip()

        def stuck_call():
            (*_, last) = summary_of(tmp_path)["open_ops"] or [None]
            return last and last["age_ns"] > 10**9 and last

        call = wait_for(stuck_call)
    assert (call["name"], call["node"]) == ("cudaStreamSynchronize", "Stuck/aten::item")
    assert call["source"] == source


@pytest.mark.full
@pytest.mark.parametrize("flags", [[], ["--steps", 1]], ids=["all", "selected"])
def test_the_steps_before_running_out_of_memory_are_kept(tmp_path, flags):
    job = [python("torch-cu13"), SCRIPTS / "endings.py", "out_of_memory"]
    recording = record(tmp_path, *job, simgpu=["--memory", "1G"], status=1, flags=flags)
    summary = recording.summary
    assert (summary["exception"], summary["exit_status"]) == ("OutOfMemoryError", 1)
    assert kept_for(summary, "before_out_of_memory") == [147, 148, 149]
    assert kept_for(summary, "unfinished") == [150]
    (device,) = ask("memory", recording.folder)["devices"]
    assert device["oom"]["holders"][0]["source"] == recording.result.stdout.strip()
