"""Trains a tiny network on the GPU, so that nearly all of its time is the host's.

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
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

WIDTH = 8
LAYERS = 8
WARM_UP_STEPS = 30
UNTIMED_STEPS = 2  # in each round, after other jobs have had the caches


def make_step() -> Callable[[], None]:
    layers = [part for _ in range(LAYERS) for part in (nn.Linear(WIDTH, WIDTH), nn.ReLU())]
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    inputs = torch.ones(WIDTH, WIDTH, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).sum().backward()
        optimizer.step()

    return step


def profiler() -> Any:
    kinds = torch.profiler.ProfilerActivity
    return torch.profiler.profile(
        activities=[kinds.CPU, kinds.CUDA], profile_memory=True, with_stack=True
    )


def count_ops(step: Callable[[], None]) -> int:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as trace:
        step()
    return len(trace.events())


def take_steps(step: Callable[[], None], count: int, args: argparse.Namespace) -> dict[str, float]:
    began = time.monotonic()
    with profiler() if args.profile else contextlib.nullcontext() as trace:
        for _ in range(UNTIMED_STEPS):
            step()
        start = time.perf_counter()
        for _ in range(count):
            step()
        seconds = time.perf_counter() - start
        torch.cuda.synchronize()
    if args.export and trace:
        trace.export_chrome_trace(args.export)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"seconds": seconds, "began": began, "ended": time.monotonic(), "peak": peak_bytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", action="store_true", help="under torch.profiler")
    parser.add_argument("--export", help="the file for its trace")
    parser.add_argument("--floor", help="the library with an empty callback")
    parser.add_argument("--only-ranges", action="store_true", help="the callback skips ops")
    parser.add_argument("--count-ops", action="store_true", help="only print those of one step")
    parser.add_argument("--core", type=int, help="for the threads that train")
    args = parser.parse_args()
    if args.floor and not ctypes.CDLL(args.floor).add_empty_callback(not args.only_ranges) & 1:
        sys.exit("tiny_job: cannot add the empty callback")
    step = make_step()
    # Waking the autograd thread on another core is slow and erratic. Threads that exist by now,
    # the agent's among them, stay where they are.
    if args.core is not None:
        os.sched_setaffinity(0, {args.core})
    for _ in range(WARM_UP_STEPS):
        step()
    print(count_ops(step) if args.count_ops else "ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(take_steps(step, int(line), args)), flush=True)


if __name__ == "__main__":
    main()
