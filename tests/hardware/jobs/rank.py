"""Usage: rank.py STORE STEPS LATE-SECONDS. One of two NCCL ranks, which average their gradients."""

import os
import sys
import time

import torch
import torch.distributed as dist
from facts import fact
from job_parts import DEVICE, peak_bytes


def main() -> None:
    store, steps, late_s = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    torch.cuda.set_device(DEVICE)
    dist.init_process_group(
        "nccl", store=dist.FileStore(store, 2), rank=int(os.environ["RANK"]), world_size=2
    )
    model = torch.nn.Linear(256, 256, device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    inputs = torch.ones(64, 256, device=DEVICE)
    arrivals_ns = []
    for _ in range(steps):
        optimizer.zero_grad()
        model(inputs).mean().backward()
        torch.cuda.synchronize()
        time.sleep(late_s)
        # Both ranks are on one host, so they share this clock.
        arrivals_ns.append(time.monotonic_ns())
        for parameter in model.parameters():
            dist.all_reduce(parameter.grad)
        optimizer.step()
        torch.cuda.synchronize()
    fact("arrivals_ns", arrivals_ns)
    fact("collectives_a_step", len(list(model.parameters())))
    fact("peak_bytes", peak_bytes())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
