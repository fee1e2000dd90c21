"""Usage: timed_steps.py [TRACE]. Times a round of training for each line of input.

A line is `MODEL BATCH STEPS`, or `ready`, which is only acknowledged. With TRACE, each round runs
under torch.profiler, whose start and stop are timed apart; the first round's trace is saved.
"""

import contextlib
import functools
import sys
import time
from pathlib import Path

from job_parts import Trainer, fact, new_profiler


def main() -> None:
    trace = Path(sys.argv[1]) if sys.argv[1:] else None
    trainer_for = functools.cache(Trainer)
    trainer_for("mlp", 64)  # The first optimizer imports much of PyTorch, before any round starts.
    for line in sys.stdin:
        if line.strip() == "ready":
            fact("ready", True)
            continue
        model, batch, steps = line.split()
        trainer = trainer_for(model, int(batch))
        entered = time.perf_counter()
        with new_profiler() if trace else contextlib.nullcontext() as profiler:
            start = time.perf_counter()
            trainer.train(int(steps))
            training_s = time.perf_counter() - start
        around_s = time.perf_counter() - entered - training_s
        if profiler and trace and not trace.exists():
            profiler.export_chrome_trace(str(trace))
        del profiler  # Freed now, and not in another worker's turn.
        fact("round", {"step_us": 1e6 * training_s / int(steps), "start_and_stop_s": around_s})


if __name__ == "__main__":
    main()
