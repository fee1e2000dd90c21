"""Usage: timed_steps.py [TRACE]. Times a round of training for each line of input.

A line is `MODEL SIZE STEPS`, or `ready`, which is only acknowledged. SIZE is the batch of one of
the sample's models, or else a size of models.py. With TRACE, each round runs under torch.profiler,
whose start and stop are timed apart; the first round's trace is saved.
"""

import contextlib
import ctypes
import os
import sys
import time
from pathlib import Path

import models
import torch
from facts import fact
from job_parts import Trainer, new_profiler


def time_round(
    training: Trainer | models.Training, steps: int, trace: Path | None
) -> dict[str, float]:
    entered = time.perf_counter()
    with new_profiler() if trace else contextlib.nullcontext() as profiler:
        began = time.perf_counter()
        training.step()  # This fills the allocator's cache again.
        torch.cuda.synchronize()
        warmed = time.perf_counter()
        for _ in range(steps):
            training.step()
        torch.cuda.synchronize()
        ended = time.perf_counter()
    around_s = time.perf_counter() - entered - (ended - began)
    if profiler and trace and not trace.exists():
        profiler.export_chrome_trace(str(trace))
    return {"step_us": 1e6 * (ended - warmed) / steps, "start_and_stop_s": around_s}


def main() -> None:
    trace = Path(sys.argv[1]) if sys.argv[1:] else None
    trainings: dict[tuple[str, str], Trainer | models.Training] = {}
    # The first optimizer imports much of PyTorch, before any round starts.
    torch.optim.SGD([torch.zeros(1)], 0.1)
    for line in sys.stdin:
        if line.strip() == "ready":
            fact("ready", True)
            continue
        model, size, steps = line.split()
        if (model, size) not in trainings:
            is_sample = size.isdigit()
            trainings[model, size] = (
                Trainer(model, int(size)) if is_sample else models.build(model, size)
            )
        times = time_round(trainings[model, size], int(steps), trace)
        torch.cuda.empty_cache()  # The other workers need the room.
        fact("round", times)
    fact("steps", sum(training.steps for training in trainings.values()))
    if "CUPTI_PROBE_SETUP" in os.environ:
        flushed_kernels = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).client_flushed_kernels
        flushed_kernels.restype = ctypes.c_int64
        fact("client_kernels", flushed_kernels())


if __name__ == "__main__":
    main()
