"""A large model that makes a small module for each call. Prints the CPU time of a step, in ns."""

import statistics
import sys
import time

import torch
from torch import nn

STEPS = 1000
CALLS_PER_STEP = 200


class Net(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.unused = nn.ModuleList(nn.Identity() for _ in range(size))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for _ in range(CALLS_PER_STEP):
            x = nn.ReLU()(x)
        return x


def main() -> None:
    model, batch, times = Net(int(sys.argv[1])), torch.ones(2, 8), []
    # The budget goes by an optimizer's steps.
    optimizer = torch.optim.SGD([nn.Parameter(torch.ones(1))])
    for _ in range(STEPS):
        start = time.thread_time_ns()
        model(batch)
        optimizer.step()
        times.append(time.thread_time_ns() - start)
    print(statistics.median(times))


if __name__ == "__main__":
    main()
