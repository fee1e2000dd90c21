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


for number in range(16):
    if sys.argv[1] == "profiler_steps":
        with torch.profiler.record_function(f"ProfilerStep#{number}"):
            iterate(number, two_optimizers)
    else:
        iterate(number, critic_loop if sys.argv[1] == "critic" else globals()[sys.argv[1]])
