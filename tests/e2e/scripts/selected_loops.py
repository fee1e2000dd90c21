"""Loops of 16 iterations, in which iteration N calls erfinv N times."""

import sys

import torch

model, critic = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
optimizer, second = (torch.optim.SGD(m.parameters(), lr=0.1) for m in (model, critic))
inputs = torch.ones(2)


def accumulation():
    for _ in range(3):
        model(inputs).sum().backward()
    optimizer.step()


def two_optimizers():
    critic(model(inputs)).sum().backward()
    optimizer.step()
    second.step()


def critic_loop():
    for _ in range(5):
        critic(inputs).sum().backward()
        second.step()
    model(inputs).sum().backward()
    optimizer.step()


def iterate(number, body):
    for _ in range(number):
        inputs.erfinv()
    body()


# The ranges that each loop has; torch.profiler leaves an empty one after its last.
RANGES = {"profiler_steps": range(16), "early_ranges": range(5), "late_ranges": range(5, 9)}

for number in range(16):
    if sys.argv[1] in RANGES and number == RANGES[sys.argv[1]].stop:
        with torch.profiler.record_function(f"ProfilerStep#{number}"):
            pass
    if number in RANGES.get(sys.argv[1], ()):
        with torch.profiler.record_function(f"ProfilerStep#{number}"):
            iterate(number, two_optimizers if sys.argv[1] == "profiler_steps" else accumulation)
    elif sys.argv[1] in RANGES:
        iterate(number, accumulation)
    else:
        iterate(number, critic_loop if sys.argv[1] == "critic" else globals()[sys.argv[1]])
