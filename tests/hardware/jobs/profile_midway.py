"""Usage: profile_midway.py TRACE STEPS. Trains before, under and after torch.profiler."""

import sys

import torch
from job_parts import Trainer, fact, new_profiler

if __name__ == "__main__":
    trace, steps = sys.argv[1], int(sys.argv[2])
    trainer = Trainer("mlp", 64)
    trainer.train(steps)
    with new_profiler() as profiler:
        trainer.train(steps)
    profiler.export_chrome_trace(trace)
    trainer.train(steps)
    allocated, reserved = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
    fact("peak_bytes", {"allocated": allocated, "reserved": reserved})
