"""The summary that ends a run leads with the verdict and fits a terminal, however the job ended."""

import contextlib
import fcntl
import os
import pty
import re
import shlex
import signal
import struct
import subprocess
import sys
import termios

import pytest
from support import (
    AGENT,
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    TRAINER,
    WORKLOAD,
    ask,
    python,
    record,
    steptape,
    wait_for,
)

# Of 24 rows, one is left for the shell's prompt.
ROWS = 23
RANKS = [sys.executable, SCRIPTS / "nccl_jobs.py"]
CALLS = [sys.executable, SCRIPTS / "driver_calls.py"]
SLOW = [TRAINER, "gpu=1", "steps=20", "step_us=20000"]
both_ways = pytest.mark.parametrize("bare", [False, True], ids=["run", "preload"])


def end_on_terminal(folder, *job, simgpu=(), bare=False, width=80, meanwhile=None):
    """What the terminal shows from the summary's first line on, once it is known to fit."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, width, 0, 0))
    out = folder / "out"
    command = [] if simgpu is None else [SIMGPU, *simgpu, "--"]
    command += [] if bare else [STEPTAPE, "run", "-o", out, "--"]
    env = {"LD_PRELOAD": str(AGENT), "STEPTAPE_OUTPUT": str(out)} if bare else {}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    shown = b""
    with subprocess.Popen(
        [str(word) for word in (*command, *job)], env=os.environ | env, cwd=folder, **pipes
    ) as process:
        os.close(terminal)
        try:
            if meanwhile:
                meanwhile(process, out)
        finally:
            process.stdin.close()
        with contextlib.suppress(OSError):  # how a terminal says that its program has gone
            while chunk := os.read(screen, 1 << 16):
                shown += chunk
    os.close(screen)
    (start,) = re.finditer("^steptape: (?!warning)", shown.decode(), flags=re.MULTILINE)
    lines = shown.decode()[start.start() :].splitlines()
    print(*lines, sep="\n")

    # Only a name that is wider than the terminal, and the command, are left for it to break.
    *sentences, last = lines
    assert all(len(line) <= width or len(line.split()) == 1 for line in sentences)
    assert width < 80 or sum(max(1, -(-len(line) // width)) for line in lines) <= ROWS
    label, program, *arguments = shlex.split(last)
    assert (label, program) == ("Next:", "steptape") and steptape(*arguments).stdout
    text = "\n".join(lines).replace("\n  ", " ")
    assert ("\nSIMULATED: " in text) == (simgpu is not None)
    assert f"\nReport: {out}/report.html\n" in text and (out / "report.html").exists()
    return text


def first_line(text):
    return text.splitlines()[0].removeprefix("steptape: ")


def next_command(text):
    return shlex.split(text.splitlines()[-1])[2:-1]


@both_ways
def test_a_healthy_job(tmp_path, bare):
    text = end_on_terminal(tmp_path, TRAINER, "gpu=1", "spin_us=20000", bare=bare)
    assert first_line(text) == ask("summary", tmp_path / "out")["verdict"]
    assert first_line(text).startswith("GPU-bound: ") and "Try: " not in text
    assert re.search(r"\n10 steps, .*\nstep time: median .*\ngpu:0 peak memory: ", text, re.DOTALL)


@both_ways
@pytest.mark.parametrize("width", [50, 80, 132])
def test_a_slow_job_has_its_place_and_remedy_before_the_figures(tmp_path, bare, width):
    text = end_on_terminal(tmp_path, *SLOW, bare=bare, width=width)
    advice = ask("advise", tmp_path / "out")
    finding = advice["findings"][0]
    lines = text.partition("\n\n")[0].splitlines()
    assert lines[:2] == [f"steptape: {advice['verdict']}", f"Place: {finding['place']}"]
    assert f"Try: {finding['remedy']}" in lines and next_command(text) == ["advise"]


@both_ways
def test_in_a_pipe_each_sentence_is_one_line(tmp_path, bare):
    recording = record(tmp_path, *SLOW, simgpu=[], bare=bare)
    advice, lines = ask("advise", recording.folder), recording.result.stderr.splitlines()
    assert lines[0] == f"steptape: {advice['verdict']}"
    assert f"Try: {advice['findings'][0]['remedy']}" in lines
    assert max(map(len, lines[:-2])) > 80 and not any(line.startswith(" ") for line in lines)


@both_ways
def test_a_job_without_a_gpu(tmp_path, bare):
    text = end_on_terminal(tmp_path, TRAINER, simgpu=None, bare=bare)
    assert first_line(text) == "No verdict: nothing ran on a GPU." and "\n10 steps, " in text


def test_a_job_without_steps(tmp_path):
    text = end_on_terminal(tmp_path, *CALLS, "launch:only", "sync")
    assert first_line(text).startswith("No verdict: ") and "since nothing marks steps\n" in text


def test_lost_records_are_said(tmp_path):
    text = end_on_terminal(tmp_path, WORKLOAD, "launches", simgpu=["--quirk=drops"])
    (process,) = ask("summary", tmp_path / "out")["processes"]
    assert len(process["lost"]) == 3
    assert all(f"{cause.replace('_', ' ')}: {n}" in text for cause, n in process["lost"].items())


def test_a_kill(tmp_path):
    text = end_on_terminal(tmp_path, TRAINER, "gpu=1", f"fate={int(signal.SIGKILL)}")
    assert first_line(text).startswith("Died: the job was killed by SIGKILL after step 9.")
    assert "\nPlace: in epoch/doomed\n" in text and "launches without kernel: 1" in text


@both_ways
@pytest.mark.parametrize("name", ["bad", "bad" + "_and_long" * 90], ids=["short", "long"])
def test_a_device_error(tmp_path, bare, name):
    simgpu = ["--fault=bad", "--fault-records=started", "--fault-delay=1000"]
    text = end_on_terminal(tmp_path, *CALLS, f"launch:{name}", "sync", simgpu=simgpu, bare=bare)
    assert first_line(text).startswith("Device error: gpu:0 reported a device-side assert")
    assert "\nTry: Check the kernel's inputs" in text


@pytest.mark.parametrize("count", [2, 8])
def test_a_late_rank(tmp_path, count):
    text = end_on_terminal(tmp_path, *RANKS, f"ranks={count}", "slow=1", "unit_us=100000")
    assert first_line(text).startswith("Late: rank 1 arrives last")
    assert "\nrank 1, " in text
    assert next_command(text) == ["ranks"]


def test_a_sweeps_advice_names_the_process_of_each_finding(tmp_path):
    script = (
        f"{TRAINER} gpu=1 fate={int(signal.SIGKILL)} spin_us=2000; {shlex.join(map(str, SLOW))}"
    )
    recording = record(tmp_path, "sh", "-c", script, simgpu=[])
    dead, slow = (process["pid"] for process in recording.processes)
    advice = ask("advise", recording.folder)
    assert re.match(f"Died: pid {dead} .* Host-bound: gpu:0 of pid {slow} ", advice["verdict"])
    assert [finding["pid"] for finding in advice["findings"][:2]] == [dead, slow]


def test_a_sweep_ends_with_the_run_that_died(tmp_path):
    plans = ["steps=11", f"steps=12 fate={int(signal.SIGKILL)}", "steps=13", "steps=14"]
    script = "; ".join(f"{TRAINER} gpu=1 {plan}" for plan in plans)
    said = record(tmp_path, "sh", "-c", script, simgpu=[]).result.stderr
    assert re.findall(r"^(\d+) steps, ", said, re.MULTILINE) == ["11", "13", "14", "12"]
    assert said.split("\n\nProcess ")[3].startswith("2 of 4:\nsteptape: Died: ")


@both_ways
def test_a_rank_that_dies_after_the_lowest_has_ended(tmp_path, bare):
    """A preloaded rank cannot wait for the others, so it says that it has not."""
    script = f"""mkfifo gate
        RANK=1 {TRAINER} gpu=1 pause_step=5 fate={int(signal.SIGKILL)} <gate &
        exec 3>gate
        until [ -s out/*/digest ]; do sleep 0.1; done
        RANK=0 {TRAINER} gpu=1
        until [ -s out/*/summary.txt ]; do sleep 0.1; done
        echo >&3; wait"""
    said = record(tmp_path, "bash", "-c", script, simgpu=[], bare=bare).result.stderr
    assert ("steptape: Died: rank 1 was killed or crashed" in said) != bare
    assert ("The verdict may change, since rank 1 had not ended yet." in said) == bare
    assert said.count("steptape: ") == 1 and "\nReport: " in said


def test_a_hang(tmp_path):
    def wait_for_the_hang(process, out):
        assert process.stdout.readline() == b"stuck\n"
        wait_for(lambda: ask("ranks", out)["hangs"])

    text = end_on_terminal(tmp_path, *RANKS, "stuck=0", meanwhile=wait_for_the_hang)
    assert "Hang: rank 0 never " in first_line(text)


@pytest.mark.full
@both_ways
def test_an_exception(tmp_path, bare):
    text = end_on_terminal(
        tmp_path, python("torch-cu13"), SCRIPTS / "endings.py", "exception", bare=bare
    )
    assert first_line(text).startswith("Died: the job raised an uncaught ValueError after step 149")


@pytest.mark.full
@both_ways
def test_out_of_memory(tmp_path, bare):
    job = python("torch-cu13"), SCRIPTS / "memory_jobs.py", "exhausted"
    text = end_on_terminal(tmp_path, *job, simgpu=["--memory", "256M"], bare=bare)
    (finding,) = ask("advise", tmp_path / "out")["findings"]
    assert first_line(text).startswith("Out of memory on gpu:0 in the forward pass")
    assert f"\nPlace: {finding['place']}\n" in text and "\nCause: live tensors" in text
    best = finding["remedies"][0]
    assert f"\nTry: {best['action']} {best['outcome']}\n" in text
    assert next_command(text) == ["memory"]


@pytest.mark.full
def test_ranks_that_all_run_out_of_memory_get_one_summary(tmp_path):
    launcher = "bash", "-c", 'for rank in 0 1; do RANK=$rank "$@" & done; wait', "-"
    job = python("torch-cu13"), SCRIPTS / "endings.py", "out_of_memory"
    text = end_on_terminal(tmp_path, *launcher, *job, simgpu=["--memory", "1G"])
    assert first_line(text).startswith("Out of memory on gpu:0")
    assert next_command(text)[:2] == ["memory", "--rank"]
