"""Signals and job control work through `run` as they do without it.

Each test also runs with no steptape in between, so the kernel gives the expected behaviour."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import STEPTAPE, wait_for

STOPS = [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGSTOP]
JOB = ["sh", "-c", "echo $$; exec cat"]


@pytest.fixture(params=["alone", "run"])
def launcher(request, tmp_path):
    return [] if request.param == "alone" else [str(STEPTAPE), "run", "-o", str(tmp_path), "--"]


@contextlib.contextmanager
def started(*command):
    """Gives the process and its job's pid. It has a process group of its own, as in a shell."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, process_group=0, **pipes) as process:
        try:
            yield process, int(process.stdout.readline())
        finally:
            process.kill()


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T")


def stop_signal_of(process):
    options = os.WSTOPPED | os.WNOHANG
    return wait_for(lambda: os.waitid(os.P_PID, process.pid, options)).si_status


def assert_runs_to_its_end(process):
    assert process.communicate("on\n", timeout=60)[0] == "on\n" and process.returncode == 0


@pytest.mark.parametrize("number", STOPS)
@pytest.mark.parametrize("stop", [os.kill, os.killpg])
def test_a_stop_signal_stops_the_job_until_it_is_continued(launcher, number, stop):
    with started(*launcher, *JOB) as (process, job):
        for go_on in (os.kill, os.killpg):
            stop(process.pid, number)
            assert stop_signal_of(process) == number
            wait_for(lambda: is_stopped(job))
            go_on(process.pid, signal.SIGCONT)
            wait_for(lambda: not is_stopped(job))
        assert_runs_to_its_end(process)


@pytest.mark.parametrize("number", STOPS)
def test_a_stop_that_is_undone_at_once_leaves_the_job_running(launcher, number):
    with started(*launcher, *JOB) as (process, _):
        for send in (os.kill, os.killpg) * 3:
            send(process.pid, number)
            os.sched_yield()
            send(process.pid, signal.SIGCONT)
        assert_runs_to_its_end(process)


def test_a_group_that_is_stopped_amid_another_signal_goes_on(launcher):
    with started(*launcher, *JOB) as (process, job):
        process.send_signal(signal.SIGWINCH)
        time.sleep(0.01)  # `run` takes 50 ms to learn who else has had it
        os.killpg(process.pid, signal.SIGSTOP)
        wait_for(lambda: is_stopped(job) and is_stopped(process.pid))
        process.send_signal(signal.SIGCONT)
        assert_runs_to_its_end(process)


@pytest.mark.parametrize("number", [signal.SIGCONT, signal.SIGKILL])
def test_a_job_may_be_stopped_and_woken_by_its_own_pid(launcher, number):
    with started(*launcher, *JOB) as (process, job):
        os.kill(job, signal.SIGSTOP)
        assert stop_signal_of(process) == signal.SIGSTOP
        os.kill(job, number)
        if number == signal.SIGCONT:
            assert_runs_to_its_end(process)
        else:
            assert process.wait(60) == -signal.SIGKILL


def test_a_job_gets_each_signal_that_it_handles_and_goes_on(launcher):
    names = "TSTP CONT TERM QUIT USR1 ABRT XCPU PIPE PWR URG WINCH VTALRM RTMIN"
    numbers = [int(getattr(signal, f"SIG{name}")) for name in names.split()]
    script = f"""import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {numbers})
print(os.getpid(), flush=True)
for _ in {numbers}:
    print(signal.sigtimedwait({numbers}, 60).si_signo, flush=True)"""
    with started(*launcher, sys.executable, "-c", script) as (process, _):
        for number in numbers:
            process.send_signal(number)
            assert process.stdout.readline() == f"{number}\n"
        assert process.wait(60) == 0


def test_ctrl_z_bg_and_fg_in_a_shell(launcher):
    terminal, far_end = pty.openpty()
    screen = bytearray()

    def type_and_expect(keys, text):
        screen.clear()
        os.write(terminal, keys.encode())
        while text.encode() not in screen:
            assert select.select([terminal], [], [], 60)[0], screen
            screen.extend(os.read(terminal, 4096))

    shell = ["setsid", "--ctty", "--wait", "bash", "--norc", "--noediting", "-ib"]
    ends = {"stdin": far_end, "stdout": far_end, "stderr": far_end}
    with subprocess.Popen(shell, env={"PATH": os.environ["PATH"]}, **ends):
        try:
            job = "sh -c 'echo $((6 * 7))!; read a; echo $a$a; read a; exit 3'"
            type_and_expect(f"{' '.join(launcher)} {job}\n", "42!")
            type_and_expect("\x1a", "Stopped")
            # In the background, reading from the terminal stops it again.
            type_and_expect("bg\n", "Stopped")
            type_and_expect("fg\nab\n", "abab")
            type_and_expect("\necho status $?\n", "status 3")
        finally:
            os.close(terminal)
            os.close(far_end)
