"""The agent's polling of NVML, on simgpu."""

import json
import os
import re
import shutil
import signal
import sys

import pytest
from support import (
    SCRIPTS,
    TRAINER,
    ask,
    children_of,
    python,
    record,
    report_of,
    start_trainer,
    steptape,
    summary_of,
    wait_for,
    warnings,
)

MIB = 1 << 20
PARTS = ["tensors", "cached", "libraries", "context", "other_processes", "context_and_others"]


def train(folder, planted, steps=200, flags=()):
    """A step has 8 ms of kernels on a healthy GPU."""
    plan = ["gpu=1", f"steps={steps}", "spin_us=2000"]
    return record(folder, TRAINER, *plan, simgpu=["--health", planted], flags=flags)


def job(folder, planted, *arguments, devices=1, **options):
    simgpu = ["--health", planted, "--devices", devices, "--memory", "1G"]
    script = SCRIPTS / "nvml_jobs.py"
    return record(folder, sys.executable, script, *arguments, simgpu=simgpu, **options)


def health(recording):
    (only,) = recording.summary["gpu_health"].values()
    return only


def findings(recording):
    return {finding["kind"]: finding for finding in ask("advise", recording.folder)["findings"]}


def parts_of(moment):
    """In MiB, without the unknown ones."""
    parts = {name: moment["nvidia_smi"][f"{name}_bytes"] for name in PARTS}
    assert sum(filter(None, parts.values())) == moment["nvidia_smi"]["used_bytes"]
    return {name: size / MIB for name, size in parts.items() if size is not None}


def memory_of(recording):
    return ask("memory", recording.folder)["devices"][0]


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return train(tmp_path_factory.mktemp("healthy"), "reasons=4", steps=300)


def test_a_healthy_gpu_has_its_figures_and_no_finding(healthy):
    figures = health(healthy)
    assert (figures["sm_mhz"], figures["memory_mhz"], figures["max_celsius"]) == (1410, 1215, 50)
    assert figures["milliwatts"] == pytest.approx(300_000, rel=0.1)
    step_s = healthy.summary["mean_step_ns"] / 1e9
    assert figures["millijoules_per_step"] == pytest.approx(300_000 * step_s, rel=0.1)
    assert (figures["shared_share"], figures["others_bytes"], figures["xids"]) == (0, 0, [])
    assert not findings(healthy)


def test_throttling_costs_what_its_finding_says(tmp_path, healthy):
    hot = train(tmp_path, "clock=705,reasons=64,temperature=92,from=3000", steps=600)
    finding = findings(hot)["throttling"]
    assert "heat (up to 92 C)" in finding["evidence"] and finding["healthy_sm_mhz"] == 1410
    saved = hot.summary["mean_step_ns"] - healthy.summary["mean_step_ns"]
    assert finding["saving_ns"] == pytest.approx(saved, rel=0.25)


def test_a_busy_neighbour_explains_the_time_of_unknown_cause(tmp_path, healthy):
    shared = train(tmp_path, f"neighbour=4096,neighbour-busy=50,neighbour-pid={os.getpid()}")
    (finding,) = findings(shared).values()
    assert finding["kind"] == ask("summary", shared.folder)["bound"] == "shared_gpu"
    assert "1 other process outside this job" in finding["evidence"]
    assert (finding["others_bytes"], finding["others_busy_percent"]) == (4096 * MIB, 50)
    saved = shared.summary["mean_step_ns"] - healthy.summary["mean_step_ns"]
    assert finding["saving_ns"] == pytest.approx(saved, rel=0.1)


def test_in_a_container_a_neighbours_share_is_a_lower_bound(tmp_path):
    shared = train(tmp_path, "neighbour,neighbour-busy=70,host-pids", steps=60)
    finding = findings(shared)["shared_gpu"]
    assert "computing for at least 30%" in finding["evidence"] and finding["saving_ns"] is None
    assert f"nvidia-smi -i {shared.summary['device_info']['0']['uuid']}" in finding["remedy"]


@pytest.mark.parametrize(
    ("planted", "kinds"), [("xid=119,hang", ["hardware_fault"]), ("xid=92", [])]
)
def test_a_job_that_survives_a_fault_of_the_hardware_is_told(tmp_path, planted, kinds):
    survivor = train(tmp_path, f"{planted},from=500")
    assert list(findings(survivor)) == kinds
    assert len(health(survivor)["xids"]) == 1


def test_a_neighbour_that_nvml_does_not_list_is_found_by_its_memory(tmp_path):
    finding = findings(train(tmp_path, "neighbour,neighbour-busy,unlisted", steps=60))["shared_gpu"]
    assert "does not list" in finding["evidence"] and finding["saving_ns"] is None


def processes(recording):
    keys = "processes_of_this_job", "processes_of_other_jobs", "unidentified_processes"
    return tuple(health(recording)[key] for key in keys)


def test_only_a_process_outside_the_job_is_called_a_stranger(tmp_path):
    with start_trainer(tmp_path / "other", "pause_step=1") as other:
        other.wait_until_it_says("paused")
        planted = f"neighbour=100,neighbour-pid={other.process.pid}"
        assert processes(job(tmp_path / "stranger", planted, "brief")) == (0, 1, 0)
        assert processes(job(tmp_path / "container", f"{planted},host-pids", "brief")) == (0, 0, 1)
        assert processes(job(tmp_path / "rank", planted, "brief", env={"RANK": 1})) == (0, 0, 1)
        other.finish()
    assert processes(job(tmp_path / "alone", "host-pids", "brief")) == (0, 0, 0)
    assert processes(job(tmp_path / "parent", "log", "beside_child")) == (1, 0, 0)


@pytest.mark.parametrize(
    ("planted", "expected"),
    [
        ("neighbour=200", {"context": 300, "other_processes": 200}),
        ("neighbour=400,unlisted", {"context": 300, "other_processes": 400}),
        ("neighbour=200,mig", {"context": 300, "other_processes": 200}),
        ("host-pids", {"context": 300, "other_processes": 0}),
        ("neighbour=200,host-pids", {"context_and_others": 500}),
        ("neighbour=200,no-processes", {"context_and_others": 500}),
    ],
)
def test_even_a_brief_job_is_reconciled_with_nvidia_smi(tmp_path, planted, expected):
    brief = job(tmp_path, f"context=300,{planted}", "brief")
    assert parts_of(memory_of(brief)) == {"libraries": 64} | expected
    used = 64 + sum(expected.values())
    assert f"nvidia-smi shows as {used} MiB" in steptape("memory", brief.folder).stdout
    assert health(brief)["sm_mhz"] == 1410
    assert health(brief)["mig_instance"] == ("mig" in planted)


def test_the_parts_are_of_one_moment_while_memory_changes(tmp_path):
    parts = parts_of(memory_of(job(tmp_path, "context=300", "churn")))
    assert parts["context"] == 300 and 1 < parts["libraries"] <= 51


def test_only_the_gpu_in_use_is_read_whatever_its_number(tmp_path):
    planted = "log,temperature=77,only-bus=1"
    used = job(tmp_path, planted, "brief", 1, devices=4, env={"CUDA_VISIBLE_DEVICES": "2,0,3"})
    assert re.findall(r"looked up bus (\d)", used.result.stderr) == ["1"]
    assert used.summary["gpu_health"]["1"]["max_celsius"] == 77


def test_nvml_is_started_once_and_not_by_a_thread_or_child_of_the_job(tmp_path):
    stderr = job(tmp_path, "log", "fork_often").result.stderr
    ((thread, process),) = re.findall(r"NVML started by thread (\d+) of (\d+)", stderr)
    assert thread != process


def test_nvml_is_left_alone_without_gpu_work_or_when_switched_off(tmp_path):
    assert "NVML" not in job(tmp_path / "unused", "log", "only_start").result.stderr
    off = train(tmp_path / "off", "log", steps=20, flags=["--without", "nvml"])
    assert "NVML" not in off.result.stderr and off.summary["gpu_health"] is None


def test_the_jobs_own_use_of_nvml_works_and_cannot_end_the_readings(tmp_path):
    recording = job(tmp_path, "context=300", "own_nvml")
    assert set(json.loads(recording.result.stdout)) == {0}
    assert parts_of(memory_of(recording))["libraries"] == 64 + 128


@pytest.mark.parametrize("milliseconds", [5, 120])
def test_a_child_that_is_forked_during_a_reading_can_use_nvml(tmp_path, milliseconds):
    planted = f"slow-calls={milliseconds}"
    statuses = json.loads(job(tmp_path, planted, "fork_often", "yes").result.stdout)
    assert set(statuses) == {0}


def test_a_call_that_hangs_stops_neither_forks_nor_the_recording_nor_the_exit(tmp_path):
    assert set(json.loads(job(tmp_path / "forks", "hang", "fork_often").result.stdout)) == {0}
    hung = train(tmp_path / "steps", "hang", steps=50)
    hung.assert_equals_ledger()
    assert hung.summary["ending"] == "exited" and hung.summary["gpu_health"] is None


def test_refusals_leave_the_rest_as_it_is(tmp_path):
    without = train(tmp_path / "all", "no-nvml", steps=20)
    without.assert_equals_ledger()
    assert without.summary["gpu_health"] is None and not warnings(without.result)
    figures = health(train(tmp_path / "some", "no-sensors,no-events", steps=20))
    assert figures["sm_mhz"] is figures["milliwatts"] is figures["xids"] is None
    assert figures["total_bytes"] == 16 << 30


@pytest.mark.parametrize(("error", "xid"), [("illegal-address", 31), ("ecc", 48)])
def test_a_device_error_has_its_xid_though_the_job_aborts_at_once(tmp_path, error, xid):
    calls = [
        sys.executable,
        SCRIPTS / "driver_calls.py",
        "sleep:0.3",
        "launch:bad",
        "sync",
        "abort",
    ]
    died = record(tmp_path, *calls, simgpu=["--fault", "bad", "--fault-error", error], status=None)
    assert f"The driver reported Xid {xid} (" in findings(died)["device_error"]["evidence"]
    assert f"reported Xid {xid} (" in died.result.stderr
    assert f"gpu:0 reported Xid {xid} (" in steptape("summary", died.folder).stdout


def test_a_gpu_that_is_lost_is_told_of(tmp_path):
    lost = train(tmp_path, "lost,xid=79,from=300", steps=100)
    assert health(lost)["gpu_lost"] and health(lost)["xids"][0]["origin"] == "hardware"
    assert (
        "fallen off the bus" in report_of(tmp_path, lost.folder)["processes"][0]["health"]["lines"]
    )


@pytest.mark.sanitized
def test_readings_survive_a_checkpoint(tmp_path):
    out, whole = tmp_path / "out", tmp_path / "whole"
    plan = ["gpu=1", "steps=100000", "ops=40", "step_us=1000"]
    simgpu = ["--health", "xid=63,clock=705,reasons=64,until=600"]
    with start_trainer(out, *plan, flags=["--max-size", "16M"], simgpu=simgpu) as trainer:
        trainer.wait_until_it_says("ready")
        follower = children_of(trainer.process.pid)["steptape"]
        wait_for(lambda: list(out.glob("*/000002.segment")))
        for _ in range(2):
            (checkpoint,) = wait_for(lambda: list(out.glob("*/checkpoint")))
            before = checkpoint.stat().st_mtime_ns
            wait_for(lambda c=checkpoint, b=before: c.stat().st_mtime_ns != b)
        for pid in (follower, trainer.process.pid):
            os.kill(pid, signal.SIGKILL)
        trainer.finish(-signal.SIGKILL)
    shutil.copytree(out, whole, ignore=shutil.ignore_patterns("digest", "checkpoint"))
    next(out.glob("*/000000.segment")).unlink()
    figures = summary_of(out)["gpu_health"]
    assert figures == summary_of(whole)["gpu_health"]
    assert figures["0"]["xids"][0]["xid"] == 63


def crowded(folder, batch, neighbour, **options):
    simgpu = ["--memory", "2G", "--health", f"context=200,neighbour={neighbour}"]
    script = SCRIPTS / "crowded_gpu.py"
    return record(folder, python("torch-cu13"), script, batch, simgpu=simgpu, **options)


@pytest.mark.full
@pytest.mark.parametrize("allocator", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_pytorchs_memory_adds_up_to_what_cuda_says_is_used(tmp_path, allocator):
    recording = crowded(tmp_path, 256, 500, env={"PYTORCH_CUDA_ALLOC_CONF": allocator})
    truth = {name: size / MIB for name, size in json.loads(recording.result.stdout).items()}
    parts = parts_of(memory_of(recording))
    assert parts == {
        "tensors": pytest.approx(truth["allocated"], abs=0.01),
        "cached": pytest.approx(truth["reserved"] - truth["allocated"], abs=0.01),
        "libraries": 48,
        "context": 200,
        "other_processes": 500,
    }
    assert sum(parts.values()) == truth["used"]


@pytest.mark.full
def test_running_out_of_memory_is_put_down_to_the_process_that_took_the_room(tmp_path):
    died = crowded(tmp_path / "shared", 32768, 1400, status=1)
    failure = memory_of(died)["oom"]
    parts = parts_of(failure)
    assert parts["other_processes"] == 1400 and parts["context"] == 200
    assert failure["nvidia_smi"]["time_ns"] == pytest.approx(failure["time_ns"], abs=1e9)
    assert failure["room_bytes"] <= (2048 - 1400 - 200) * MIB
    assert "Cause: other processes. They hold 1.47 GB" in died.result.stderr
    assert "Other processes held 1.47 GB" in ask("summary", died.folder)["verdict"]
    crowded(tmp_path / "alone", 32768, 1)
