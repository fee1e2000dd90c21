"""Shared folders, scarce disks, and the switches that an operator needs."""

import json
import os
import re
import select
import shutil
import signal
import sys

import pytest
from support import (
    AGENT,
    BUILD,
    GUEST,
    PACE,
    SAMPLE,
    STEPTAPE,
    TRAINER,
    WORKLOAD,
    Job,
    ask,
    children_of,
    python,
    record,
    run,
    start_trainer,
    steps_of,
    summary_of,
    wait_for,
    warnings,
)

NETWORK = BUILD / "lib/libtest-network-folder.so"
CONTAINER = ["unshare", "--map-root-user", "--pid", "--fork", "--mount", "--mount-proc"]
needs_container = pytest.mark.skipif(
    run(*CONTAINER, "true", status=None).returncode != 0,
    reason="user namespaces are not allowed here, as in a chroot or most containers",
)


def test_a_spool_holds_the_tape_and_is_cleared_at_the_end(tmp_path):
    out, spool = tmp_path / "out", tmp_path / "local"
    plan = ["steps=3000", *PACE, "pause_step=2900"]
    with start_trainer(out, *plan, flags=["--spool", spool, "--max-size", "8M"]) as job:
        job.wait_until_it_says("paused")
        wait_for(lambda: len(steps_of(out)) == 2900)
        assert len(list(spool.glob("*/*.segment"))) > 2
        job.finish()
    assert not list(spool.iterdir())
    (tape,) = out.glob("tape-*")
    files = [path for path in tape.iterdir() if path.suffix != ".rows"]
    assert len(files) <= 5 and (tape / "000000.segment").stat().st_size < 300
    assert (len(steps_of(out)), summary_of(out)["lost"]) == (3000, {})


@pytest.mark.parametrize(("name", "is_spooled"), [("on-nfs", True), ("local", False)])
def test_a_network_folder_is_spooled_unasked(tmp_path_factory, name, is_spooled):
    out, temporary = tmp_path_factory.mktemp(name), tmp_path_factory.mktemp("temporary")
    env = {"LD_PRELOAD": NETWORK, "TMPDIR": temporary}
    with start_trainer(out, "pause_step=5", env=env) as job:
        wait_for(lambda: list(out.glob("*/*.segment")) and steps_of(out))
        assert bool(list(out.glob("*/spool/*.segment"))) == is_spooled
        job.finish()


def test_a_lost_spool_leaves_the_steps_up_to_the_last_checkpoint(tmp_path):
    out, spool = tmp_path / "out", tmp_path / "local"
    with start_trainer(out, "steps=100000", "step_us=1000", flags=["--spool", spool]) as job:
        wait_for(lambda: list(out.glob("*/checkpoint")))
        for pid in (children_of(job.process.pid)["steptape"], job.process.pid):
            os.kill(pid, signal.SIGKILL)
        job.finish(-signal.SIGKILL)
    shutil.copytree(out, tmp_path / "copy", symlinks=True)
    spool.rename(tmp_path / "away")
    partial = summary_of(tmp_path / "copy")
    assert partial["lost"] == {"tapes_out_of_reach": 1} and partial["steps"]
    (tmp_path / "away").rename(spool)
    assert summary_of(out)["steps"][: len(partial["steps"])] == partial["steps"]
    assert not list(spool.iterdir())


def test_a_reader_whose_spool_is_removed_by_another_still_has_every_step(tmp_path):
    out, spool = tmp_path / "out", tmp_path / "local"
    shutil.copy(AGENT, tmp_path)  # with no steptape beside it, so with no follower
    env = {"LD_PRELOAD": tmp_path / AGENT.name, "STEPTAPE_OUTPUT": out, "STEPTAPE_SPOOL": spool}
    run(TRAINER, "steps=1500", *PACE, env=env | {"STEPTAPE_MAX_SIZE": "8M"})
    (stall := tmp_path / "stall").touch()
    env = {"LD_PRELOAD": NETWORK, "STALL_WHILE": stall, "STALL_AT": "000001.segment"}
    with Job(STEPTAPE, "steps", "--json", out, env=env) as held:
        held.wait_until_it_says("stalled")
        assert len(steps_of(out)) == 1500 and not list(spool.iterdir())
        stall.unlink()
        assert json.loads(held.finish().stdout) == ask("steps", out)
    assert len(steps_of(out)) == 1500


def test_a_follower_outlives_the_signal_that_ends_its_job(tmp_path):
    out = tmp_path / "out"
    env = {"LD_PRELOAD": AGENT, "STEPTAPE_OUTPUT": out, "STEPTAPE_SPOOL": tmp_path / "local"}
    with Job(TRAINER, "pause_step=5", env=env) as job:
        wait_for(lambda: list(out.glob("*/digest")) and len(steps_of(out)) == 5)
        for pid in (int(run("pgrep", "-fx", f"steptape follow {out}").stdout), job.process.pid):
            os.kill(pid, signal.SIGTERM)
        job.finish(-signal.SIGTERM)
    wait_for(lambda: list(out.glob("*/summary.txt")))


def test_a_job_exits_though_its_network_folder_has_stalled(tmp_path):
    out, stall = tmp_path / "nfs", tmp_path / "stall"
    env = {"LD_PRELOAD": f"{AGENT} {NETWORK}", "STEPTAPE_OUTPUT": out}
    env |= {"STALL_WHILE": stall, "STALL_AT": out}
    with Job(TRAINER, "pause_step=5", env=env) as job:
        wait_for(lambda: list(out.glob("*/digest")))
        stall.touch()
        job.go_on()
        job.process.wait(60)
        assert "for the results, run" in job.finish().stderr
    wait_for(lambda: list(out.glob("*/summary.txt")))


def on_a_small_disk(tmp_path, flags):
    """Returns the job's result, and what it left of the disk's 2 MiB."""
    script = f"""mount -t tmpfs -o size=2m none {tmp_path} &&
        {STEPTAPE} run -o {tmp_path}/out {flags} -- {TRAINER} steps=6000 ops=300 step_us=500 &&
        {STEPTAPE} summary --json {tmp_path}/out && df --output=avail -B1 {tmp_path}"""
    result = run(*CONTAINER, "sh", "-c", script)
    assert result.stdout.startswith("ready\n6000 ")
    (summary,) = json.loads(re.search("{.*}", result.stdout, re.DOTALL)[0])["processes"]
    return result, summary, int(result.stdout.split()[-1])


@needs_container
def test_recording_stops_at_the_floor_and_the_job_does_not(tmp_path):
    result, summary, free = on_a_small_disk(tmp_path, "--min-free 1.5M")
    (warning,) = warnings(result)
    assert "least free space that steptape leaves" in warning
    assert (summary["ending"], summary["stop_reason"]) == ("stopped", "low_space")
    assert 0 < len(summary["steps"]) < 6000 and free > 1 << 19


@needs_container
def test_a_full_disk_costs_one_warning(tmp_path):
    result, summary, _ = on_a_small_disk(tmp_path, "--min-free 0")
    (warning,) = warnings(result)
    assert "No space left on device" in warning
    assert 0 < len(summary["steps"]) < 6000


def test_a_stalled_disk_costs_counted_records_and_no_time(tmp_path):
    """Opening a pipe blocks until someone reads it."""
    plan = ["steps=9100", "ops=100", "step_us=100", "pause_step=5", "later_pause_step=9000"]
    with start_trainer(tmp_path, *plan) as job:
        job.wait_until_it_says("paused")
        (segment,) = wait_for(lambda: list(tmp_path.glob("*/*.segment")))
        wait_for(lambda: len(steps_of(tmp_path)) == 5 and list(tmp_path.glob("*/digest")))
        # The follower must have the real segment open, or it would be the pipe's reader.
        descriptors = f"/proc/{children_of(job.process.pid)['steptape']}/fd"
        wait_for(lambda: str(segment) in run("ls", "-l", descriptors, status=None).stdout)
        os.mkfifo(tmp_path / "pipe")
        os.link(segment, tmp_path / "saved")
        os.link(tmp_path / "pipe", tmp_path / "stall")
        (tmp_path / "stall").rename(segment)
        job.go_on()
        job.wait_until_it_says("paused")

        (tmp_path / "saved").rename(segment)
        pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(pipe, True)
        select.select([pipe], [], [], 60)
        with open(pipe, "rb") as held_up:
            assert held_up.read()
        wait_for(lambda: len(steps_of(tmp_path)) > 800)
        job.finish()
    assert summary_of(tmp_path)["lost"]["host_records_dropped"] > 10**6
    steps = steps_of(tmp_path)
    assert [row["step"] for row in steps[-90:]] == list(range(9010, 9100)) and len(steps) < 9000
    assert summary_of(tmp_path)["lost"]["steps_without_rows"] == 9100 - len(steps)


def test_the_stop_file_ends_the_recording_and_not_the_job(tmp_path):
    with start_trainer(tmp_path, "gpu=1", "steps=20", "pause_step=10", simgpu=[]) as job:
        job.wait_until_it_says("paused")
        wait_for(lambda: list(tmp_path.glob("tape-*")))
        (tmp_path / "stop").touch()
        wait_for((tmp_path / "profile.pb").exists)
        result = job.finish()
    assert result.stdout.startswith("20 81 ") and len(warnings(result)) == 1
    summary = summary_of(tmp_path)
    assert (len(summary["steps"]), summary["stop_reason"]) == (10, "stop_file")
    assert (summary["kernels"]["count"], summary["lost"]) == (41, {})


@pytest.mark.parametrize("bare", [False, True])
def test_disable_records_nothing_and_sets_nothing(tmp_path, bare):
    env = {"STEPTAPE_DISABLE": 1}
    recording = record(tmp_path, TRAINER, "gpu=1", simgpu=[], bare=bare, env=env)
    assert recording.result.stderr == "" and not recording.folder.exists()
    assert "INJECTION" not in record(tmp_path, "env", bare=bare, env=env).result.stdout


def launch_ranks(count):
    """Each runs five steps, and its last once all have."""
    script = f"""import os, subprocess as s
command = ["{TRAINER}", "gpu=1", "steps=6", "pause_step=5", "step_us=100000"]
jobs = [s.Popen(command, stdin=s.PIPE, stdout=s.PIPE, env={{**os.environ, "RANK": str(rank)}})
        for rank in range({count})]
[job.stdout.readline() + job.stdout.readline() for job in jobs]
[job.communicate() for job in reversed(jobs)]
"""
    return [sys.executable, "-c", script]


@pytest.mark.parametrize("bare", [False, True])
def test_chosen_ranks_are_recorded_and_their_host_prints_one_summary(tmp_path, bare):
    env = {"STEPTAPE_RANKS": "1,3-4"}
    recording = record(tmp_path, *launch_ranks(5), simgpu=[], bare=bare, env=env)
    assert [process["rank"] for process in recording.processes] == [1, 3, 4]
    assert recording.result.stderr.count("steptape: ") == 1
    assert "\nrank 1, test-trainer, pid " in recording.result.stderr
    assert recording.result.stderr.endswith(f" {recording.folder}\n")


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("task", [0, 7])
def test_a_rerun_of_a_launcher_under_slurm_sets_all_its_ranks_aside(tmp_path, bare, task):
    for _ in range(2):
        record(tmp_path, *launch_ranks(3), simgpu=[], bare=bare, env={"SLURM_PROCID": task})
    for folder in (tmp_path / "out", tmp_path / "out/earlier-1"):
        assert [process["rank"] for process in ask("summary", folder)["processes"]] == [0, 1, 2]


def test_a_run_for_each_rank_prints_one_summary_too(tmp_path):
    with (
        start_trainer(tmp_path, "pause_step=5", env={"RANK": 1}) as second,
        start_trainer(tmp_path, "pause_step=5", env={"RANK": 0}) as first,
    ):
        wait_for(lambda: len(list(tmp_path.glob("*/digest"))) == 2)
        assert second.finish().stderr == ""
        assert "\nrank 0, test-trainer, pid " in first.finish().stderr


@needs_container
def test_containers_with_equal_pids_share_a_folder(tmp_path):
    env = {"STEPTAPE_OUTPUT": tmp_path}
    command = [*CONTAINER, "env", f"LD_PRELOAD={AGENT}", TRAINER, "pause_step=2"]
    with Job(*command, "steps=4", env=env) as first, Job(*command, "steps=6", env=env) as second:
        wait_for(lambda: len(list(tmp_path.glob("*/digest"))) == 2)
        assert "4 steps" in first.finish().stderr
        assert "6 steps" in second.finish().stderr
    processes = ask("summary", tmp_path)["processes"]
    assert sorted((p["pid"], len(p["steps"])) for p in processes) == [(1, 4), (1, 6)]


def test_a_requeued_job_keeps_its_killed_attempt(tmp_path):
    record(tmp_path, GUEST, "killed", bare=True, env={"RANK": 0}, status=-signal.SIGKILL)
    wait_for(lambda: list(tmp_path.glob("out/*/summary.txt")))
    assert len(record(tmp_path, GUEST, "steps", 5, env={"RANK": 0}).summary["steps"]) == 5
    assert summary_of(tmp_path / "out/earlier-1")["ending"] == "cut_off"


def test_each_source_has_a_switch(tmp_path):
    def recorded(without):
        job = record(tmp_path / without, TRAINER, "gpu=1", simgpu=[], flags=["--without", without])
        assert not warnings(job.result) and len(job.summary["steps"]) == 10
        memory = ask("memory", job.folder)["devices"]
        return bool(job.summary["kernels"]["count"]), bool(memory), "matmul" in job.ops()

    assert recorded("cupti") == (False, True, True)
    assert recorded("memory") == (True, False, True)
    assert recorded("ops") == (True, True, False)
    ranges = record(tmp_path, WORKLOAD, "launches", simgpu=[], flags=["--without", "nvtx"])
    assert ranges.summary["step_rule"] == "windows" and ranges.summary["kernels"]["count"]


def test_invalid_timestamps_switch_cupti_off_with_one_warning(tmp_path):
    plan = ["gpu=1", "steps=300", "step_us=5000"]
    recording = record(tmp_path, TRAINER, *plan, simgpu=["--quirk", "zero-times=1"])
    (warning,) = warnings(recording.result)
    assert "timestamps have become invalid" in warning
    summary = recording.summary
    assert summary["kernels_off_since_ns"] and 100 < summary["untimed_device_events"] < 1201
    assert len(summary["steps"]) == 300 and summary["kernels"]["count"] == 0


def second_copy(tmp_path):
    shutil.copy(AGENT, tmp_path / "libother.so")
    return {"LD_PRELOAD": tmp_path / "libother.so"}


def test_two_copies_record_once(tmp_path):
    recording = record(tmp_path, WORKLOAD, "launches", simgpu=[], env=second_copy(tmp_path))
    assert not warnings(recording.result) and len(recording.summary["steps"]) == 10
    recording.assert_equals_ledger()


@pytest.mark.full
def test_two_copies_record_pytorch_once(tmp_path):
    recording = record(tmp_path, python("torch-cu13"), SAMPLE, simgpu=[], env=second_copy(tmp_path))
    assert not warnings(recording.result) and len(recording.summary["steps"]) == 20
    assert recording.ops()["aten::linear"]["run_count"] == 3
    peak = json.loads(recording.result.stdout)["peak_bytes"]["0"]["allocated"]
    assert recording.summary["memory"]["0"]["peak_net_bytes"] == peak


@pytest.mark.full
def test_pytorch_beside_jemalloc_and_without_python(tmp_path):
    env, flags = {"LD_PRELOAD": "libjemalloc.so.2"}, ["--without", "python"]
    recording = record(tmp_path, python("torch-cu13"), SAMPLE, simgpu=[], env=env, flags=flags)
    assert "cannot be preloaded" not in recording.result.stderr
    recording.assert_equals_ledger()
    assert "aten::linear" in [row["node"] for row in recording.summary["top_nodes"]]
