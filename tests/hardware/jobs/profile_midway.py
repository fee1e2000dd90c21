"""Usage: profile_midway.py FOLDER STEPS. Trains before, under, between and after profiles of
torch.profiler: one of the CPU alone, two with CUDA, and two cycles of a schedule."""

import sys
from pathlib import Path
from typing import Any

import torch
from facts import fact
from job_parts import Trainer, new_profiler, peak_bytes


def main() -> None:
    folder, steps = Path(sys.argv[1]), int(sys.argv[2])
    folder.mkdir()
    traces: list[str] = []

    def save(profiler: Any, name: str) -> None:
        traces.append(f"{name}.json")
        profiler.export_chrome_trace(str(folder / traces[-1]))

    trainer = Trainer("mlp", 64)
    trainer.train(steps)
    for name, profiler in (
        ("cpu", torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU])),
        ("cuda", new_profiler()),
        ("cuda-again", new_profiler()),
    ):
        with profiler:
            trainer.train(steps)
        save(profiler, name)
        trainer.train(steps)

    with new_profiler(
        schedule=torch.profiler.schedule(wait=1, warmup=1, active=steps, repeat=2),
        on_trace_ready=lambda done: save(done, f"scheduled-{done.step_num}"),
    ) as profiler:
        for _ in range(2 * (2 + steps)):
            trainer.train(1)
            profiler.step()
    trainer.train(steps)
    fact("traces", traces)
    fact("steps", trainer.steps)
    fact("peak_bytes", peak_bytes())


if __name__ == "__main__":
    main()
