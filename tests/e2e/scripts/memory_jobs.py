"""PyTorch jobs with known memory. Usage: memory_jobs.py NAME [ARGUMENT...]

Each prints what PyTorch itself knows, as JSON. A comment such as `# at: hog` names a line.
"""

import collections
import contextlib
import json
import multiprocessing
import os
import random
import sys
import time

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

MEBIBYTE = 1 << 20
WIDTH = 256


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, 2 * WIDTH)
        self.down = nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, inputs):
        hidden = self.up(inputs).tanh()  # at: up
        return self.down(hidden)


class Net(nn.Module):
    def __init__(self, call=lambda block, inputs: block(inputs)):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(3))
        self.call = call

    def forward(self, inputs):
        for block in self.blocks:
            inputs = self.call(block, inputs)
        return inputs


def train(model, steps=6, batch=lambda step: 64, on_loss=lambda step, loss: None, optimizer=None):
    optimizer = optimizer or torch.optim.Adam(model.parameters())
    for step in range(steps):
        optimizer.zero_grad()
        inputs = torch.ones(batch(step), WIDTH, device="cuda", requires_grad=True)
        loss = model(inputs).sum()  # at: loss
        loss.backward()
        on_loss(step, loss)
        optimizer.step()
    return optimizer


def size(tensors):
    local = [getattr(tensor, "_local_tensor", tensor) for tensor in tensors]
    return sum(tensor.nbytes for tensor in local if tensor.is_cuda)


def report(model=None, optimizer=None, **more):
    torch.cuda.synchronize()
    more |= {
        "pid": os.getpid(),
        "allocated": torch.cuda.max_memory_allocated(),
        "reserved": torch.cuda.max_memory_reserved(),
    }
    if model:
        more["parameters"] = size(model.parameters())
        more["gradients"] = size(p.grad for p in model.parameters())
        more["optimizer state"] = size(
            v for state in optimizer.state.values() for v in state.values()
        )
    sys.stdout.write(json.dumps(more) + "\n")
    sys.stdout.flush()


def plain():
    model, moments = Net().cuda(), []

    def note_blocks(step, loss):
        blocks = [b for segment in torch.cuda.memory_snapshot() for b in segment["blocks"]]
        live = sorted([b["address"], b["size"]] for b in blocks if b["state"] == "active_allocated")
        moments.append({"time_ns": time.monotonic_ns(), "blocks": live})

    optimizer = train(model, on_loss=note_blocks)
    report(
        model,
        optimizer,
        moment=moments[3],
        count=torch.cuda.memory_stats()["allocation.all.allocated"],
    )


def any_allocator():
    model = Net().cuda()
    report(model, train(model, batch=lambda step: 64 << step))


def graph_pool():
    model, inputs = Net().cuda(), torch.ones(4096, WIDTH, device="cuda")
    model(inputs[:8])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(inputs)
    for _ in range(3):
        graph.replay()
    report()


def warm_up():
    train(Net().cuda(), batch=lambda step: 64 if step else 8192)
    report()


class Hog(nn.Module):
    def forward(self, inputs):
        self.kept = inputs.repeat(1600, 1)  # at: hog
        return inputs


def hog():
    train(nn.Sequential(Block(), Hog(), Block()).cuda())
    report()


def leak():
    losses = []
    train(Net().cuda(), steps=12, on_loss=lambda step, loss: losses.append(loss))
    report()


def exhausted():
    """For a GPU of 256 MiB."""
    model = nn.Sequential(Block(), Hog(), Hog(), Hog()).cuda()
    train(model, batch=lambda step: 1 if step < 3 else 64)


def exhausted_under_fraction():
    """For a GPU of 1 GiB."""
    torch.cuda.set_per_process_memory_fraction(0.25)
    exhausted()


def fragmented():
    """For a GPU of 256 MiB: every other block of one segment is free."""
    whole = torch.empty(240 * MEBIBYTE, dtype=torch.uint8, device="cuda")
    del whole
    pieces = []
    for _ in range(20):
        pieces.append(torch.ones(12 * MEBIBYTE, dtype=torch.uint8, device="cuda"))  # at: pieces
    del pieces[::2]
    torch.ones(40 * MEBIBYTE, dtype=torch.uint8, device="cuda")  # at: request


def batch_size_finder():
    model = Net().cuda()
    for rows in (1 << 20, 1 << 19, 64):
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            train(model, batch=lambda step, rows=rows: rows)
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        torch.empty(1 << 30, device="cuda")
    report()


def checkpointed(mode):
    model = Net(
        lambda block, inputs: checkpoint(block, inputs, use_reentrant=mode == "reentrant")
    ).cuda()
    moments = []
    model.blocks[2].down.register_forward_pre_hook(lambda *_: moments.append(time.monotonic_ns()))
    train(model)
    report(forward=moments[6], recomputation=moments[7])


def sharded(version):
    from torch.distributed import fsdp

    torch.distributed.init_process_group("nccl")
    torch.cuda.set_device(torch.distributed.get_rank())
    model = Net().cuda()
    if version == "1":
        model = fsdp.FullyShardedDataParallel(
            model, auto_wrap_policy=fsdp.wrap.ModuleWrapPolicy([Block])
        )
    else:
        for module in [*model.blocks, model]:
            fsdp.fully_shard(module)
    moments = []
    model.blocks[1].up.register_forward_hook(lambda *_: moments.append(time.monotonic_ns()))
    report(
        model,
        train(model),
        in_block=moments[3],
        block_bytes=4 * sum(p.numel() for p in Block().parameters()),
    )
    torch.distributed.destroy_process_group()


class NetWithTable(Net):
    table = None

    def forward(self, inputs):
        if self.table is None:
            self.table = torch.ones(1000, 1024, device="cuda")  # at: table
        self.last_output = super().forward(inputs)
        return self.last_output


def replicated(frozen_blocks):
    torch.distributed.init_process_group("nccl")
    torch.cuda.set_device(torch.distributed.get_rank())
    net = NetWithTable().cuda()
    net.blocks[: int(frozen_blocks)].requires_grad_(False)
    model = nn.parallel.DistributedDataParallel(net, bucket_cap_mb=0.5)
    flat = torch.empty(1 << 20, device="cuda")  # at: flat
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(6):
        model(torch.ones(64, WIDTH, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    del flat
    report(trainable=size(p for p in model.parameters() if p.requires_grad))
    torch.distributed.destroy_process_group()


def healthy_loops():
    """Each loop holds more at some time, for a reason that is no leak."""
    rng, recent, epoch, cache, late = random.Random(1), collections.deque(maxlen=8), [], {}, []
    total = []

    def per_epoch(step, loss):
        if step % 12 == 0:
            epoch.clear()
        epoch.append(loss.detach())

    def running_total(step, loss):
        total[:] = [loss.detach() + sum(total)]

    return [
        {},
        {"batch": lambda step: rng.randint(1, 512)},
        {"batch": lambda step: 64 * (step + 1)},
        {"batch": lambda step: 7 if step % 10 == 9 else 64},
        {"on_loss": lambda step, loss: recent.append(loss.detach())},
        {"on_loss": per_epoch},
        {"on_loss": lambda step, loss: cache.setdefault(step % 6, loss.detach())},
        {
            "on_loss": lambda step, loss: (
                step == 25 and late.extend(loss.detach() + i for i in range(9))
            )
        },
        {"on_loss": running_total},
        {"on_loss": lambda step, loss: late.append(loss.item())},
    ]


def healthy_loop(index):
    train(Net().cuda(), steps=34, **healthy_loops()[index])
    report()


def healthy():
    torch.optim.Adam([nn.Parameter()])  # its imports take seconds, and are shared this way
    for index in range(len(healthy_loops())):
        child = multiprocessing.get_context("fork").Process(target=healthy_loop, args=[index])
        child.start()
        child.join()
        assert child.exitcode == 0


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
