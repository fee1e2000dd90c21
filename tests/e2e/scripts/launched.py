"""Two ranks over gloo, started by multiprocessing. Rank 1 is late."""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def train(rank, store, ending):
    model = torch.nn.Linear(8, 8)  # The tape begins here, before the group.
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    dist.new_group([1])  # Rank 1 is rank 0 of this one.
    model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(8):
        time.sleep(0.06 * rank)
        model(torch.ones(8)).sum().backward()
        optimizer.step()
    if ending == "killed" and rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.3 * (1 - rank))
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.ones(3).add_(1)
    context = mp.get_context(sys.argv[1])
    ranks = [context.Process(target=train, args=(rank, *sys.argv[2:])) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
