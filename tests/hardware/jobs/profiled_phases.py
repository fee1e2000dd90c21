"""Marked steps before, under, between and after two profiles of some other profiler."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

import steptape
from facts import fact

# The agent takes CUPTI back once the other profiler has been quiet for a moment.
QUIET_S = 1.5


def run_phases(
    launch: Callable[[], None],
    start: Callable[[Path], None],
    stop: Callable[[Path], Counter[str]],
) -> None:
    """`launch` does one step's work and waits for it. `stop` counts the trace's kernels by name."""
    steps, done = int(sys.argv[1]), 0
    profiled_steps: list[int] = []
    traced_kernels = []

    def train(count: int) -> None:
        nonlocal done
        for _ in range(count):
            launch()
            steptape.step()
            done += 1

    train(steps)
    for _ in range(2):
        folder, first = Path(mkdtemp(dir=".")), done
        start(folder)
        train(steps)
        traced_kernels.append(stop(folder))
        time.sleep(QUIET_S)
        # The profile ends inside the next step.
        profiled_steps += range(first, done + 1)
        train(1 + steps)
    fact("steps", done)
    fact("profiled_steps", profiled_steps)
    fact("traced_kernels", traced_kernels)
