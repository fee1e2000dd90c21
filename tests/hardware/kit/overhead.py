"""Measures what steptape and torch.profiler add to a training step."""

import statistics
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from .recording import recorded, summarise, verify_complete
from .traces import profiler_kernel_ns
from .trial import Child, Trial, expect, job

POLL_S = 0.005


@dataclass(frozen=True)
class Workload:
    model: str
    batch: int
    steps: int  # in one round

    def __str__(self) -> str:
        return f"{self.model}, batch {self.batch}"


# Two that are limited by the host's launches, and one with far more work for the GPU.
WORKLOADS = [
    Workload("mlp", 64, 100),
    Workload("transformer", 64, 30),
    Workload("transformer", 2048, 10),
]
ROUNDS = 8
QUICK_WORKLOADS = [Workload("mlp", 64, 20)]
QUICK_ROUNDS = 2


def ask(worker: Child, line: str) -> Any:
    answered = len(worker.so_far().facts())
    worker.tell(line)
    while len((state := worker.so_far()).facts()) == answered:
        expect(state.status is None, f"a timed job {state.how}")
        time.sleep(POLL_S)
    return state.facts()[-1][1]


def time_round(worker: Child, workload: Workload) -> Any:
    return ask(worker, f"{workload.model} {workload.batch} {workload.steps}")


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
    return ", ".join(parts)


def overhead(trial: Trial) -> str:
    is_quick = trial.setting.is_quick
    workloads, rounds = (QUICK_WORKLOADS, QUICK_ROUNDS) if is_quick else (WORKLOADS, ROUNDS)
    tape, trace = trial.folder / "tape", trial.folder / "trace.json"
    workers = {
        "plain": trial.start(*job("timed_steps.py")),
        "steptape": trial.start(*recorded(tape, *job("timed_steps.py"))),
        "torch.profiler": trial.start(*job("timed_steps.py", trace)),
        # Shows how far two processes differ by chance.
        "plain again": trial.start(*job("timed_steps.py")),
    }
    for worker in workers.values():
        ask(worker, "ready")
    lines: list[str] = trial.figures.setdefault("medians", [])
    for workload in workloads:
        trial.figures[str(workload)] = times = take_turns(workers, workload, rounds)
        lines.append(describe(workload, times))
    for worker in workers.values():
        worker.finish().require_success()

    # A tool that recorded nothing would look cheap.
    summary = summarise(trial, tape)
    verify_complete(trial, summary)
    steps = (1 + rounds) * sum(workload.steps for workload in workloads)
    traced = sum(step["device_events"] > 0 for step in summary["steps"])
    trial.verify(traced == steps, f"steptape has device events for {traced} of {steps} steps")
    trial.verify(profiler_kernel_ns(trace), "torch.profiler recorded no kernel")
    return "\n".join(lines)
