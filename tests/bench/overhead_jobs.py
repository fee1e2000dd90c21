"""Starts the overhead benchmark's job under each recorder, and has it take turns."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

JOB = Path(__file__).resolve().with_name("training_job.py")
# The first is for training, and the others for everything else.
CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Recorder:
    steptape: tuple[str, ...] | None = None  # options for `steptape run`
    job: tuple[str, ...] = ()
    injection: str | None = None
    is_baseline: bool = False


PLAIN, AGAIN, BARE, PEER = "no recorder", "no recorder again", "bare CUPTI", "torch.profiler"
DEFAULT, WITH_OPS = "steptape", "ops in every step"
FLOOR = ("--floor", "{build}/lib/libbench-floor.so")
RECORDERS = {
    PLAIN: Recorder(),
    AGAIN: Recorder(),
    BARE: Recorder(injection="lib/libbench-bare-client.so"),
    PEER: Recorder(job=("--profile",)),
    DEFAULT: Recorder(steptape=()),
    WITH_OPS: Recorder(steptape=("--max-overhead", "off")),
    # These only explain the others.
    "empty callback": Recorder(job=FLOOR),
    "empty, on ranges": Recorder(job=(*FLOOR, "--only-ranges")),
    "without CUPTI": Recorder(steptape=("--without", "cupti")),
    "without memory": Recorder(steptape=("--without", "memory")),
    "baseline": Recorder(steptape=(), is_baseline=True),
    "baseline with ops": Recorder(steptape=("--max-overhead", "off"), is_baseline=True),
}


@dataclass(frozen=True)
class Setup:
    build: Path
    baseline: Path | None
    scratch: Path


@dataclass(frozen=True)
class Turn:
    first_step: int
    steps: int
    wall_s: float
    training_cpu_s: float  # of the main thread and autograd's
    cpu_since_start_s: float  # of the whole process, from the end of its first step
    began: float
    ended: float
    peak_bytes: int


class Job:
    def __init__(self, setup: Setup, name: str, *options: str) -> None:
        recorder = RECORDERS[name]
        self.out = Path(tempfile.mkdtemp(dir=setup.scratch))
        command = [f"{setup.build}/bin/simgpu", "--"]
        if recorder.injection:
            command += ["env", f"CUDA_INJECTION64_PATH={setup.build / recorder.injection}"]
        if recorder.steptape is not None:
            agent = setup.baseline if recorder.is_baseline else setup.build
            command += [f"{agent}/bin/steptape", "run", "--quiet", "-o", str(self.out)]
            command += [*recorder.steptape, "--"]
        # The job starts on all cores, while its follower keeps off the one that trains.
        command += ["taskset", "--cpu-list", ",".join(map(str, CORES))]
        command += [sys.executable, str(JOB), "--core", str(CORES[0])]
        command += [o.format(build=setup.build, out=self.out) for o in (*recorder.job, *options)]
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors, text=True
        )

    def give_up(self) -> None:
        self.errors.seek(0)
        sys.exit(f"{self.errors.read()}overhead: the job has failed")

    def read_line(self) -> str:
        """The first line says that the job has warmed up."""
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        if not line:
            self.give_up()
        return line

    def take_turn(self, steps: int) -> Turn:
        print(steps, file=self.process.stdin, flush=True)
        return Turn(**json.loads(self.read_line()))

    def end(self) -> None:
        """Leaves it to be reaped."""
        assert self.process.stdin
        self.process.stdin.close()
        ending = os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
        if ending and ending.si_status:
            self.give_up()


def steps_with_ops(build: Path, out: Path) -> set[int]:
    command = [f"{build}/bin/steptape", "steps", "--json", str(out)]
    steps = json.loads(subprocess.check_output(command))["processes"][0]["steps"]
    return {step["step"] for step in steps if not step.get("missing_ops")}
