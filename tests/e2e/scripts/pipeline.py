"""A pipeline of two stages under torchrun, of which the second is slow. Arguments: backend, way."""

import sys
import time

import torch
import torch.distributed as dist

backend, way = sys.argv[1:]
dist.init_process_group(backend)
rank = dist.get_rank()
device = torch.device("cuda", rank) if backend == "nccl" else torch.device("cpu")
if backend == "nccl":
    torch.cuda.set_device(device)
layer = torch.nn.Linear(64, 64).to(device)
optimizer = torch.optim.SGD(layer.parameters(), 0.1)
message = torch.ones(128, 64, device=device)


def exchange(function):
    if way == "batched":
        (work,) = dist.batch_isend_irecv([dist.P2POp(function, message, 1 - rank)])
    else:
        work = function(message, 1 - rank)
    work.wait()


for _ in range(8):
    if rank == 1:
        exchange(dist.irecv)
    loss = layer(message).sum()
    time.sleep(0.02 + 0.05 * rank)
    exchange(dist.isend)
    if rank == 0:
        exchange(dist.irecv)
    loss.backward()
    if backend == "nccl":
        dist.all_to_all_single(torch.empty_like(message), message)
    optimizer.step()
dist.destroy_process_group()
