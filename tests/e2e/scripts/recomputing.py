"""Writes a trace of torch.profiler without stacks for each way to run ops within backward."""

import sys

import torch
from torch.utils.checkpoint import checkpoint

nn = torch.nn
block = nn.Sequential(nn.Conv1d(4, 4, 1), nn.Tanh(), nn.Linear(8, 8), nn.LayerNorm(8), nn.GELU())
batch = torch.ones(2, 4, 8, requires_grad=True)


def penalty():
    output = block(batch)[:, 1:].max(1).values.split(4, 1)[0].softmax(1).pow(2).mean()
    (gradient,) = torch.autograd.grad(output, batch, create_graph=True)
    return gradient.norm()


LOSSES = {
    "plain": lambda: block(batch).sum(),
    "penalty": penalty,
    "checkpoint": lambda: checkpoint(block, batch, use_reentrant=False).sum(),
    "reentrant": lambda: checkpoint(block, batch, use_reentrant=True).sum(),
}
for name, loss in LOSSES.items():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        loss().backward()
    profiler.export_chrome_trace(f"{sys.argv[1]}/{name}.json")
