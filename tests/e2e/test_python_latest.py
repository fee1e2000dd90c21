"""The Python module: steptape.latest()."""

import json
import re
import sys

import pytest
from support import (
    AGENT,
    BUILD,
    COMPILER,
    ROOT,
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    Job,
    ask,
    python,
    record,
    run,
    warnings,
)

JOBS = SCRIPTS / "python_latest.py"
MODULE = {"PYTHONPATH": ROOT / "python"}
NETWORK_FOLDER = BUILD / "lib/libtest-network-folder.so"


def answer_of(job):
    line = job.process.stdout.readline()
    assert line, job.process.stderr.read()
    return json.loads(line)


def test_it_is_empty_without_the_agent_and_importing_it_stays_cheap(tmp_path):
    script = "import sys, steptape; print(steptape.latest(), *sys.modules)"
    figures, *modules = run(sys.executable, "-S", "-c", script, env=MODULE).stdout.split()
    assert figures == "{}"
    assert not {"json", "subprocess", "dataclasses", "pathlib", "tempfile"} & set(modules)


@pytest.mark.parametrize("spool", [False, True], ids=["in place", "spooled"])
def test_each_rank_gets_its_own(tmp_path, spool):
    out = tmp_path / "out"
    env = MODULE | {"LD_PRELOAD": AGENT, "STEPTAPE_OUTPUT": out}
    env |= {"STEPTAPE_SPOOL": tmp_path / "spool" if spool else "none"}
    with (
        Job(sys.executable, JOBS, "plain", 5, env=env | {"RANK": 0}) as first,
        Job(sys.executable, JOBS, "plain", 8, env=env | {"RANK": 1}) as second,
    ):
        for job in (first, second):
            figures = answer_of(job)
            (top,) = ask("top", "--pid", job.process.pid, out)["processes"]
            assert figures["steptape/steps_total"] == top["step"] + 1 == (5, 8)[top["rank"]]
            assert figures["steptape/step_time_seconds"] == top["step_time_ns"] / 1e9
            assert not [key for key in figures if "mfu" in key or "busy" in key or "memory" in key]
        assert len(list(out.glob("tape-*/latest"))) == (0 if spool else 2)
        assert not warnings(first.finish()) + warnings(second.finish())


def test_the_windows_of_a_job_without_a_loop_are_no_steps(tmp_path):
    recording = record(tmp_path, sys.executable, JOBS, "setting_up", env=MODULE)
    assert recording.summary["step_rule"] == "windows" and len(recording.steps) >= 2
    figures = json.loads(recording.result.stdout)
    assert [key for key in figures if "step" in key.partition("/")[2]] == ["steptape/steps_total"]
    assert figures["steptape/steps_total"] == 0


def test_it_leaves_no_file_and_is_empty_once_the_recording_stops(tmp_path):
    recording = record(tmp_path, sys.executable, JOBS, "stopped", "out/stop", env=MODULE)
    assert recording.result.stdout == "{}\n"
    assert not list(recording.folder.rglob("latest*"))


def test_a_stalled_disk_does_not_hold_it_up(tmp_path):
    flag = tmp_path / "flag"
    env = MODULE | {"LD_PRELOAD": f"{AGENT}:{NETWORK_FOLDER}", "STEPTAPE_OUTPUT": tmp_path / "out"}
    env |= {"STALL_AT": "/latest", "STALL_WHILE": flag}
    with Job(sys.executable, JOBS, "stalled", flag, env=env) as job:
        job.wait_until_it_says("stalled")
        job.go_on()
        assert answer_of(job)["steptape/steps_total"] == 3
        job.finish()


def test_a_c_program_gets_the_same_and_its_buffer_is_respected(tmp_path):
    source = """
        #include <stdio.h>
        #include <steptape.h>
        #include <unistd.h>
        int main(void) {
            char text[4096] = "untouched";
            size_t length = 0;
            steptape_step();
            for (int i = 0; i < 6000 && !(length = steptape_latest(text, 2)); i++)
                usleep(10000);
            if (length < 2 || text[0] || text[2] != 't' || !steptape_latest(text, sizeof(text)))
                return 1;
            return puts(text) < 0;
        }"""
    program = tmp_path / "program"
    run(COMPILER, "-I", ROOT / "agent/include", "-xc", "-", "-o", program, "-ldl", input=source)
    assert json.loads(record(tmp_path, program).result.stdout)["steptape/steps_total"] == 1


@pytest.mark.full
@pytest.mark.matrix
@pytest.mark.parametrize("torch", ["torch-cu13", "torch-oldest"])
def test_a_pytorch_job_gets_its_mfu_and_memory_and_compiles_as_before(tmp_path, torch):
    out = tmp_path / "out"
    recorder = [SIMGPU, "--", STEPTAPE, "run", "-o", out, "--peak-tflops", 100, "--"]
    with Job(*recorder, python(torch), JOBS, "pytorch", env=MODULE) as job:
        figures, *allocator = answer_of(job)
        (summary,) = ask("summary", out)["processes"]
        assert not warnings(job.finish())
    levels = "allocated", "reserved", "peak_allocated"
    assert [figures[f"steptape/memory_{level}_bytes/gpu0"] for level in levels] == allocator
    assert figures["steptape/steps_total"] == 12
    assert figures["steptape/mfu_ratio"] == pytest.approx(summary["efficiency"]["mfu"], rel=1e-9)
    assert figures["steptape/step_part_seconds/gpu0/compute"] > 0
    # MLflow is the strictest of the three about names.
    assert all(re.fullmatch(r"\w+(/\w+)+", key, re.ASCII) and len(key) <= 250 for key in figures)
    assert {type(value) for value in figures.values()} == {float}
