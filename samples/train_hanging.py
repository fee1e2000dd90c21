"""A PyTorch training script that hangs, alone or under torchrun. One of its records is corrupt,
which silently ends the thread that reads ahead."""

import argparse
import json
import os
import queue
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.distributed as dist
from torch import nn

WIDTH = 4096
RECORDS = 80
CORRUPT_RECORD = 41


def read_ahead(records: list[str], batches: queue.Queue[torch.Tensor], skip_corrupt: bool) -> None:
    for record in records:
        try:
            batches.put(torch.tensor(json.loads(record)))
        except json.JSONDecodeError:
            if not skip_corrupt:
                raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-corrupt", action="store_true", help="do not hang")
    args = parser.parse_args()

    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1)).cuda()
    if ranks > 1:
        dist.init_process_group("nccl")
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    records = [json.dumps([0.5] * WIDTH)] * RECORDS
    records[CORRUPT_RECORD] = "[0.5, 0."
    batches: queue.Queue[torch.Tensor] = queue.Queue()
    # The executor keeps the exception for a caller of result(), and there is none.
    ThreadPoolExecutor().submit(read_ahead, records[rank::ranks], batches, args.skip_corrupt)

    for _ in range(RECORDS // ranks - 1):
        batch = batches.get()
        optimizer.zero_grad()
        model(batch.cuda().expand(2048, WIDTH)).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()
    if ranks > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
