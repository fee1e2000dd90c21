"""What the kit's PyTorch jobs share."""

import json
from typing import Any

import torch
import train_pytorch

DEVICE = "cuda:0"


def fact(name: str, value: object) -> None:
    """In the form that the C probes use."""
    print("fact", name, json.dumps(value), flush=True)


def new_profiler() -> Any:
    activity = torch.profiler.ProfilerActivity
    return torch.profiler.profile(activities=[activity.CPU, activity.CUDA])


class Trainer:
    """One of the sample's models, on one batch that stays on the GPU."""

    def __init__(self, model: str, batch: int) -> None:
        torch.manual_seed(0)
        self.model = train_pytorch.build_model(model, DEVICE)
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.inputs, self.labels = (x.to(DEVICE) for x in train_pytorch.make_batch(model, batch))

    def train(self, steps: int) -> None:
        for _ in range(steps):
            self.optimizer.zero_grad()
            torch.nn.functional.cross_entropy(self.model(self.inputs), self.labels).backward()
            self.optimizer.step()
        torch.cuda.synchronize()
