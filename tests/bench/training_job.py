"""Trains a model on the GPU, in turns.

Each line of input is a number of steps to take, and is answered with a line of JSON.
"""

import argparse
import contextlib
import ctypes
import json
import os
import resource
import sys
import time
from pathlib import Path
from typing import Any

import torch
from training_models import MODELS, Step

# Past the steps that always have ops, and the early trials of their cost.
WARM_UP_STEPS = 180
# The pause before a turn passes for a slow step, so the three steps after it have ops.
UNTIMED_STEPS = 5


def profiler() -> Any:
    kinds = torch.profiler.ProfilerActivity
    return torch.profiler.profile(
        activities=[kinds.CPU, kinds.CUDA], profile_memory=True, with_stack=True
    )


def count_ops(step: Step) -> int:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as trace:
        step()
    return len(trace.events())


def cpu_seconds(threads: list[int]) -> float:
    """Linux names a thread's CPU clock after its id."""
    return sum(time.clock_gettime(~thread << 3 | 6) for thread in threads)


def pin_threads(core: int) -> list[int]:
    """Gives the threads that train one core, and returns them. The others get the rest.

    Waking the autograd thread on another core would be slow and erratic.
    """
    others = os.sched_getaffinity(0) - {core} or {core}
    training = []
    for task in Path("/proc/self/task").iterdir():
        thread = int(task.name)
        trains = thread == os.getpid() or (task / "comm").read_text().startswith("pt_autograd")
        os.sched_setaffinity(thread, {core} if trains else others)
        training += [thread] if trains else []
    return training


class Trainer:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.step = MODELS[args.model](args.large)
        self.steps_taken = 0
        self.take(1)
        self.threads = pin_threads(args.core)
        self.cpu_at_start = time.process_time()
        self.take(WARM_UP_STEPS - 1)

    def take(self, count: int) -> None:
        for _ in range(count):
            self.step()
        self.steps_taken += count
        torch.cuda.synchronize()

    def take_turn(self, count: int) -> dict[str, float]:
        began = time.monotonic()
        with profiler() if self.args.profile else contextlib.nullcontext() as trace:
            self.take(UNTIMED_STEPS)
            start, cpu_start = time.perf_counter(), cpu_seconds(self.threads)
            self.take(count)
            wall_s, cpu_s = time.perf_counter() - start, cpu_seconds(self.threads) - cpu_start
        if self.args.export and trace:
            trace.export_chrome_trace(self.args.export)
        return {
            "first_step": self.steps_taken - count,
            "steps": count,
            "wall_s": wall_s,
            "training_cpu_s": cpu_s,
            "cpu_since_start_s": time.process_time() - self.cpu_at_start,
            "began": began,
            "ended": time.monotonic(),
            "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--large", action="store_true", help="so that the GPU limits it")
    parser.add_argument("--core", type=int, required=True, help="for the threads that train")
    parser.add_argument("--profile", action="store_true", help="under torch.profiler")
    parser.add_argument("--export", help="the file for its trace")
    parser.add_argument("--floor", help="the library with an empty callback")
    parser.add_argument("--only-ranges", action="store_true", help="the callback skips ops")
    parser.add_argument("--count-ops", action="store_true", help="first print those of one step")
    args = parser.parse_args()
    if args.floor and not ctypes.CDLL(args.floor).add_empty_callback(not args.only_ranges) & 1:
        sys.exit("training_job: cannot add the empty callback")
    trainer = Trainer(args)
    print(count_ops(trainer.step) if args.count_ops else "ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(trainer.take_turn(int(line))), flush=True)


if __name__ == "__main__":
    main()
