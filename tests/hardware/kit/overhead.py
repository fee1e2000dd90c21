"""Measures what steptape and other recorders add to a training step."""

import os
import shutil
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .model_checks import MODELS, size_name
from .probing import injection
from .recording import recorded, summarise, verify_complete
from .traces import profiler_kernel_ns
from .trial import Child, Failure, NotApplicable, Trial, Word, job, require_libraries


@dataclass(frozen=True)
class Workload:
    model: str
    size: int | str  # the batch of one of the sample's models, or a size of jobs/models.py
    steps: int  # in one round

    def __str__(self) -> str:
        return f"{self.model}, {'batch ' * isinstance(self.size, int)}{self.size}"


# Two that are limited by the host's launches, and one with far more work for the GPU.
WORKLOADS = [
    Workload("mlp", 64, 100),
    Workload("transformer", 64, 30),
    Workload("transformer", 2048, 10),
]
ROUNDS = 8
QUICK_WORKLOADS = [Workload("mlp", 64, 20)]
QUICK_ROUNDS = 2
STEPS_A_ROUND = {"launches": 30, "graphed": 60, "bert": 10, "gpt2": 6, "resnet50": 5, "llama": 4}
QUICK_STEPS_A_ROUND = 2
# Before this many steps, ops are outside the budget or on credit.
EARLY_STEPS = 180
# Every recorder's process holds the model at once.
LEAST_DEVICE_BYTES = 45 * 10**9
BARE_CLIENTS = {"CUPTI, kernels only": "kernels", "CUPTI, as the agent": "agent"}
NSYS_OPTIONS = ["--trace=cuda,nvtx", "--sample=none", "--cpuctxsw=none", "--cuda-graph-trace=node"]


def ask(worker: Child, line: str) -> Any:
    answered = len(worker.so_far().facts())
    worker.tell(line)
    return worker.await_facts(answered + 1)[-1][1]


def time_round(worker: Child, workload: Workload) -> Any:
    return ask(worker, f"{workload.model} {workload.size} {workload.steps}")


def take_turns(workers: dict[str, Child], workload: Workload, rounds: int) -> dict[str, list[Any]]:
    """One worker runs at a time, and each goes first equally often. The warm-up is left out."""
    names = list(workers)
    for worker in workers.values():
        time_round(worker, workload)
    times = defaultdict(list)
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            times[name].append(time_round(workers[name], workload))
    return times


def describe(workload: Workload, times: dict[str, list[Any]]) -> str:
    """A ratio is taken within each round, so that drift cancels."""
    plain = [row["step_us"] for row in times["plain"]]
    parts = [f"{workload}: {statistics.median(plain):.0f} us a step"]
    for name in list(times)[1:]:
        ratios = [row["step_us"] / base for row, base in zip(times[name], plain, strict=True)]
        parts += [f"{name} x{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"]
    return "; ".join(parts)


def find_nsys() -> str | Path | None:
    """Nsight Compute brings a copy too."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    bundled = sorted(Path("/opt/nvidia").glob("nsight-*/*/**/target-linux-*/nsys"))
    return shutil.which("nsys") or shutil.which("nsys", path=toolkit) or next(iter(bundled), None)


class Comparison:
    """One process for each recorder. A tool that recorded nothing would look cheap, so each must
    show its records at the end."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.trace = trial.folder / "trace.json"
        self.tapes: dict[str, Path] = {}
        self.lines: list[str] = trial.figures.setdefault("medians", [])
        self.workers = {"plain": trial.start(*job("timed_steps.py"))}
        self.add_steptape("steptape")
        self.workers["torch.profiler"] = trial.start(*job("timed_steps.py", self.trace))
        # Shows how far two processes differ by chance.
        self.workers["plain again"] = trial.start(*job("timed_steps.py"))

    def add_steptape(self, name: str, **variables: Word) -> None:
        self.tapes[name] = tape = self.trial.folder / f"tape{len(self.tapes)}"
        command = recorded(tape, *job("timed_steps.py"))
        self.workers[name] = self.trial.start(*command, variables={**variables})

    def add_bare_clients(self) -> None:
        for name, setup in BARE_CLIENTS.items():
            variables = injection(self.trial) | {"CUPTI_PROBE_SETUP": setup}
            self.workers[name] = self.trial.start(*job("timed_steps.py"), variables=variables)

    def add_nsys(self) -> None:
        """One that cannot start, as when it is older than the driver, is left out."""
        nsys = find_nsys()
        if not nsys:
            self.lines.append("Nsight Systems is not installed")
            return
        options = [*NSYS_OPTIONS, f"--output={self.trial.folder}/nsys"]
        worker = self.trial.start(nsys, "profile", *options, *job("timed_steps.py"))
        try:
            ask(worker, "ready")
            self.workers["nsys"] = worker
        except (Failure, BrokenPipeError):
            self.lines.append(f"Nsight Systems is left out: it {worker.finish().how}")

    def measure(self, workloads: list[Workload]) -> str:
        rounds = QUICK_ROUNDS if self.trial.setting.is_quick else ROUNDS
        for worker in self.workers.values():
            ask(worker, "ready")
        if not self.trial.setting.is_quick:
            time_round(self.workers["steptape"], replace(workloads[0], steps=EARLY_STEPS))
        for workload in workloads:
            self.trial.figures[str(workload)] = times = take_turns(self.workers, workload, rounds)
            self.lines.append(describe(workload, times))
        for name, worker in self.workers.items():
            self.verify_records(name, dict(worker.finish().require_success().facts()))
        return "\n".join(self.lines)

    def verify_records(self, name: str, facts: dict[str, Any]) -> None:
        trial, steps = self.trial, facts["steps"]
        if name in self.tapes:
            summary = summarise(trial, self.tapes[name])
            verify_complete(trial, summary)
            traced = sum(step["device_events"] > 0 for step in summary["steps"])
            trial.verify(traced == steps, f"{name} has device events for {traced} of {steps} steps")
        elif name in BARE_CLIENTS:
            kernels = facts["client_kernels"]
            trial.verify(kernels >= steps, f"{name} has {kernels} kernels of {steps} steps")
        elif name == "torch.profiler":
            trial.verify(profiler_kernel_ns(self.trace), "torch.profiler recorded no kernel")
        elif name == "nsys":
            trial.verify(any(trial.folder.glob("nsys.*")), "Nsight Systems left no report")


def of_sample(trial: Trial) -> str:
    return Comparison(trial).measure(QUICK_WORKLOADS if trial.setting.is_quick else WORKLOADS)


def of_model(name: str, trial: Trial) -> str:
    is_quick = trial.setting.is_quick
    require_libraries(*MODELS[name].libraries)
    if not is_quick and trial.setting.machine.get("device_bytes", 0) < LEAST_DEVICE_BYTES:
        raise NotApplicable("eight copies of the model need a GPU of 48 GB; --quick has small ones")
    comparison = Comparison(trial)
    comparison.add_steptape("steptape, all ops", STEPTAPE_MAX_OVERHEAD="off")
    comparison.add_bare_clients()
    comparison.add_nsys()
    steps = QUICK_STEPS_A_ROUND if is_quick else STEPS_A_ROUND[name]
    return comparison.measure([Workload(name, size_name(trial), steps)])
