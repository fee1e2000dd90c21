"""The job is never harmed, whatever goes wrong with recording it."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import (
    AGENT,
    BUILD,
    GUEST,
    RESULTS,
    STEPTAPE,
    WORKLOAD,
    ask,
    record,
    run,
    steptape,
    wait_for,
    warnings,
)

both_ways = pytest.mark.parametrize("bare", [False, True], ids=["run", "preload"])


@both_ways
@pytest.mark.parametrize(
    "job", [["ls", "-a"], ["bash", "-c", "echo $((6 * 7)); ls | cat; exit 3"], ["false"]]
)
def test_a_program_without_cuda_is_unchanged_and_leaves_nothing(tmp_path, job, bare):
    plain = run(*job, cwd=tmp_path, status=None)
    recorded = record(tmp_path, *job, bare=bare, status=plain.returncode).result
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, plain.stderr)
    assert not list(tmp_path.iterdir())


@both_ways
def test_a_cuda_program_without_a_driver_fails_as_it_would_alone(tmp_path, bare):
    (tmp_path / "libcuda.so.1").write_text("shadows any real driver")
    env = {"LD_LIBRARY_PATH": tmp_path}
    plain = run(BUILD / "bin/train_cuda", env=env, status=1)
    recording = record(tmp_path, BUILD / "bin/train_cuda", env=env, bare=bare, status=1)
    assert (recording.result.stdout, recording.result.stderr) == (plain.stdout, plain.stderr)
    assert not recording.folder.exists()


@both_ways
def test_missing_cupti_costs_one_warning_and_only_the_kernels(tmp_path, bare):
    env = {"STEPTAPE_CUPTI": tmp_path / "absent.so"}
    recording = record(tmp_path, WORKLOAD, "launches", simgpu=["--no-cupti"], env=env, bare=bare)
    (warning,) = warnings(recording.result)
    assert "kernels are not recorded" in warning and "absent.so" in warning
    assert len(recording.summary["steps"]) == 10
    assert recording.summary["lost"] == {"steps_missing_kernels": 10}


def test_without_a_usable_cupti_the_search_ends_in_one_warning(tmp_path):
    recording = record(tmp_path, BUILD / "bin/train_cuda", simgpu=["--no-cupti"])
    (warning,) = warnings(recording.result)
    assert "kernels are not recorded" in warning and "libcupti" in warning
    assert recording.result.stdout.startswith("trained for 50 steps")


@both_ways
def test_an_unwritable_folder_costs_one_warning(tmp_path, bare):
    (tmp_path / "out").write_text("a file, where even root cannot make a folder")
    result = record(tmp_path, BUILD / "bin/train_cuda", simgpu=[], bare=bare).result
    assert result.stdout.startswith("trained for 50 steps")
    (line,) = result.stderr.splitlines()
    assert "cannot write to" in line and "Not a directory" in line


@both_ways
def test_a_finished_job_has_its_results_and_a_summary(tmp_path, bare):
    recording = record(tmp_path, BUILD / "bin/train_cuda", simgpu=[], bare=bare)
    assert [name for name in RESULTS if (recording.folder / name).stat().st_size] == RESULTS
    assert "50 steps, from steptape_step()" in recording.result.stderr
    assert "gpu:0 peak memory: 1.41 MB allocated from the driver" in recording.result.stderr
    assert "SIMULATED" in recording.result.stderr
    assert not warnings(recording.result)
    recording.assert_equals_ledger()


@both_ways
def test_quiet_prints_nothing(tmp_path, bare):
    recording = record(tmp_path, GUEST, "steps", 3, bare=bare, env={"STEPTAPE_QUIET": 1})
    assert recording.result.stderr == ""
    assert len(ask("summary", recording.folder)["processes"][0]["steps"]) == 3


def test_the_follower_is_never_seen_as_a_child(tmp_path):
    recording = record(tmp_path, GUEST, "children", bare=True)
    assert "3 steps" in recording.result.stderr


@both_ways
def test_only_a_forked_child_that_records_gets_a_tape(tmp_path, bare):
    recording = record(tmp_path, GUEST, "fork", bare=bare)
    assert sorted(len(process["steps"]) for process in recording.processes) == [2, 7]
    assert len(list(recording.folder.glob("tape-*"))) == 2


def test_short_lived_threads_are_all_recorded(tmp_path):
    recording = record(tmp_path, GUEST, "threads")
    assert recording.ops()["short-lived"]["run_count"] == 1000
    assert recording.summary["lost"] == {}


def test_reused_descriptors_are_never_written_to(tmp_path):
    recording = record(tmp_path, GUEST, "descriptors", tmp_path / "own", bare=True)
    assert len(recording.summary["steps"]) == 6


def test_a_daemon_that_closes_everything_is_recorded(tmp_path):
    folder = record(tmp_path, GUEST, "daemon").folder

    def daemons():
        return [p for p in ask("summary", folder)["processes"] if len(p["steps"]) == 5]

    wait_for(lambda: list(folder.glob("*/*.segment")) and daemons())


def test_jemalloc_may_be_preloaded_too(tmp_path):
    env = {"LD_PRELOAD": "libjemalloc.so.2"}
    recording = record(tmp_path, GUEST, "busy-fork", env=env)
    assert "cannot be preloaded" not in recording.result.stderr
    assert len(recording.summary["steps"]) == 200


def test_run_leaves_the_job_its_terminal(tmp_path):
    script = "import os; print(os.isatty(0), os.tcgetpgrp(0) == os.getpgrp(), input())"
    command = [STEPTAPE, "run", "-o", tmp_path, "--", sys.executable, "-c", script]
    terminal, far_end = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", *command], stdin=far_end, stdout=subprocess.PIPE
    ) as job:
        os.write(terminal, b"typed\n")
        assert job.stdout.read() == b"True True typed\n"
    os.close(terminal)
    os.close(far_end)


def test_a_killed_job_keeps_its_steps(tmp_path):
    recording = record(tmp_path, GUEST, "killed", status=-signal.SIGKILL)
    assert len(recording.summary["steps"]) == 3
    assert recording.summary["ending"] == "cut_off"
    assert (recording.folder / "profile.pb").exists()


def paused_job(folder, scenario="pause"):
    job = subprocess.Popen(
        [STEPTAPE, "run", "-o", folder, "--", GUEST, scenario],
        start_new_session=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert job.stdout.readline() == "paused\n"
    return job


def test_a_running_job_can_be_read(tmp_path):
    job = paused_job(tmp_path)
    (running,) = ask("summary", tmp_path)["processes"]
    job.communicate()
    (finished,) = ask("summary", tmp_path)["processes"]
    assert (running["ending"], len(running["steps"])) == ("running", 3)
    assert (finished["ending"], len(finished["steps"])) == ("exited", 6)


def test_a_deleted_folder_costs_one_warning(tmp_path):
    job = paused_job(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    _, stderr = job.communicate()
    assert job.returncode == 0
    assert stderr.count("the job goes on unrecorded") == 1


def test_a_full_file_costs_one_warning(tmp_path):
    script = f"ulimit -f 8; exec {GUEST} steps 100000"
    result = record(tmp_path, "bash", "-c", script).result
    assert result.stdout == "done\n"
    (warning,) = warnings(result)
    assert "File too large" in warning


def test_run_passes_on_a_signal_and_ends_as_the_job_does(tmp_path):
    job = paused_job(tmp_path)
    job.send_signal(signal.SIGTERM)
    assert job.wait() == -signal.SIGTERM
    assert "3 steps" in job.communicate()[1]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_job_once(tmp_path, send):
    job = paused_job(tmp_path, "interrupts")
    send(job.pid, signal.SIGINT)
    assert job.communicate()[0] == "1\n"


def test_killing_run_kills_the_job(tmp_path):
    job = paused_job(tmp_path)
    job.kill()
    assert job.stdout.read() == ""  # returns once the job has let go of the pipe
    job.communicate()
    assert ask("summary", tmp_path)["processes"][0]["ending"] == "cut_off"


@pytest.mark.parametrize("scenario", ["_exit", "pthread_exit", "subreaper"])
def test_unusual_endings_neither_hang_nor_lose_steps(tmp_path, scenario):
    recording = record(tmp_path, GUEST, scenario, bare=True)
    assert (recording.summary["ending"], len(recording.summary["steps"])) == ("exited", 3)
    assert "3 steps" in recording.result.stderr


def test_a_file_that_took_the_place_of_stderr_is_not_written_to(tmp_path):
    record(tmp_path, GUEST, "stderr", tmp_path / "own", bare=True)
    assert (tmp_path / "own").read_text() == ""


def test_cupti_can_be_left_alone(tmp_path):
    recording = record(tmp_path, WORKLOAD, "launches", simgpu=[], env={"STEPTAPE_CUPTI": "none"})
    assert not warnings(recording.result)
    assert recording.summary["lost"] == {"steps_missing_kernels": 10}


def test_run_passes_on_input_and_keeps_other_preloads(tmp_path):
    script = 'read line; echo "$line $LD_PRELOAD"'
    env = {"LD_PRELOAD": "libm.so.6"}
    result = record(tmp_path, "sh", "-c", script, input="hello\n", env=env).result
    assert result.stdout == f"hello {AGENT}:libm.so.6\n"


def test_run_says_when_the_command_does_not_exist(tmp_path):
    assert "cannot run no-such-job" in record(tmp_path, "no-such-job", status=127).result.stderr


def test_run_works_from_a_path_with_spaces(tmp_path):
    home = tmp_path / "my tools"
    home.mkdir()
    shutil.copy(STEPTAPE, home)
    shutil.copy(AGENT, home)
    assert "3 steps" in run(home / "steptape", "run", "-o", home / "o", GUEST, "steps", 3).stderr


@both_ways
def test_a_second_run_moves_the_first_aside(tmp_path, bare):
    record(tmp_path, GUEST, "steps", 3, bare=bare)
    second = record(tmp_path, GUEST, "steps", 5, bare=bare)
    assert len(second.summary["steps"]) == 5
    assert len(ask("summary", second.folder / "earlier-1")["processes"][0]["steps"]) == 3
    assert (second.folder / "earlier-1/profile.pb").exists()


def test_ranks_share_a_folder(tmp_path):
    for rank in (1, 0):
        recording = record(tmp_path, GUEST, "steps", 3 + rank, env={"RANK": rank})
    assert [(p["rank"], len(p["steps"])) for p in recording.processes] == [(0, 3), (1, 4)]
    assert len(ask("steps", "--rank", 1, recording.folder)["processes"][0]["steps"]) == 4


def test_the_folder_name_is_expanded(tmp_path):
    run(
        STEPTAPE, "run", "-o", "%q{JOB}-%h-100%%", GUEST, "steps", 1, cwd=tmp_path, env={"JOB": "a"}
    )
    assert [path.name for path in tmp_path.iterdir()] == [f"a-{os.uname().nodename}-100%"]
    assert "not set" in run(STEPTAPE, "run", "-o", "%q{UNSET_HERE}", "true", status=2).stderr


def test_commands_default_to_the_latest_run(tmp_path):
    run(GUEST, "steps", 2, cwd=tmp_path, env={"LD_PRELOAD": AGENT})
    time.sleep(1.1)  # folders are named to the second
    run(STEPTAPE, "run", GUEST, "steps", 4, cwd=tmp_path)
    assert "4 steps" in steptape("summary", cwd=tmp_path).stdout
