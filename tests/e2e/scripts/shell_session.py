"""A user trains a little at Python's prompt, thinks, and trains again."""

import code
import time

import torch

model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), 0.1)


def train(steps):
    for _ in range(steps):
        model(torch.ones(4)).sum().backward()
        optimizer.step()


shell = code.InteractiveConsole({"train": train})
for number in range(4):
    time.sleep(2.1 if number else 0)
    shell.push("train(5)")
