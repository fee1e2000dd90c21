"""What the kit's PyTorch jobs share."""

import sys
from pathlib import Path
from typing import Any

import torch
import train_pytorch

DEVICE = "cuda:0"


def peak_bytes() -> dict[str, int]:
    return {
        "allocated": torch.cuda.max_memory_allocated(),
        "reserved": torch.cuda.max_memory_reserved(),
    }


def next_line() -> str:
    """The place of the line after the caller's, as steptape's reports end it."""
    frame = sys._getframe(1)
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno + 1}"


def new_profiler(**options: Any) -> Any:
    activity = torch.profiler.ProfilerActivity
    return torch.profiler.profile(activities=[activity.CPU, activity.CUDA], **options)


class Trainer:
    """One of the sample's models, on one batch that stays on the GPU."""

    def __init__(self, model: str, batch: int) -> None:
        torch.manual_seed(0)
        self.model = train_pytorch.build_model(model, DEVICE)
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.inputs, self.labels = (x.to(DEVICE) for x in train_pytorch.make_batch(model, batch))
        self.steps = 0

    def step(self) -> None:
        self.optimizer.zero_grad()
        torch.nn.functional.cross_entropy(self.model(self.inputs), self.labels).backward()
        self.optimizer.step()
        self.steps += 1

    def train(self, steps: int) -> None:
        for _ in range(steps):
            self.step()
        torch.cuda.synchronize()
