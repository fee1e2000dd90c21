"""Usage: train_model.py MODEL small|full STEPS. Trains for at least so many steps, and states its
own figures."""

import sys
import time

import models
from facts import fact
from job_parts import peak_bytes
from step_clock import StepClock

WARM_UP_STEPS = 4
LEAST_TIMED_S = 0.25

if __name__ == "__main__":
    training, steps = models.build(sys.argv[1], sys.argv[2]), int(sys.argv[3])
    while training.steps < WARM_UP_STEPS:
        training.step()
    clock = StepClock()
    until = time.monotonic() + LEAST_TIMED_S
    while training.steps < steps or time.monotonic() < until:
        training.step()
        clock.end_step()
    clock.stop()
    fact("steps", training.steps)
    fact("peak_bytes", peak_bytes())
