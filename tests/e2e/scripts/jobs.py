"""Small PyTorch jobs that know nothing of steptape. Usage: jobs.py NAME [ARGUMENT...]"""

import ctypes
import json
import sys

import torch
from torch import nn

STEPS = 6


def mlp(device="cuda"):
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 8)).to(device)


def train_step(model, optimizer, inputs):
    optimizer.zero_grad()
    model(inputs).square().mean().backward()
    optimizer.step()


def train(model, steps=STEPS, device="cuda", after_step=lambda: None):
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(steps):
        train_step(model, optimizer, torch.ones(32, 64).to(device))
        after_step()


def whole(trace=None):
    """With a path, under torch.profiler from before its first op."""
    torch.cuda.init()
    if trace:
        profiler = torch.profiler.profile()
        profiler.start()
    train(mlp())
    layer = nn.TransformerEncoderLayer(64, 4, 128).cuda()
    train(layer, steps=2)
    torch.cuda.synchronize()
    if trace:
        profiler.stop()
        profiler.export_chrome_trace(trace)


def profiled_midway(trace):
    model = mlp()
    train(model, steps=4)
    with torch.profiler.profile(profile_memory=True) as profiler:
        train(model, steps=3)
        torch.cuda.synchronize()
    profiler.export_chrome_trace(trace)
    train(model, steps=2)
    print(torch.cuda.max_memory_allocated())


def profiled_from_the_start(trace):
    with torch.profiler.profile() as profiler:
        train(mlp(), after_step=profiler.step)
        torch.cuda.synchronize()
    profiler.export_chrome_trace(trace)


def graphed(count="one"):
    model, inputs = mlp(), torch.ones(32, 64, device="cuda")
    optimizer = torch.optim.Adam(model.parameters(), capturable=True)
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        for _ in range(3):
            train_step(model, optimizer, inputs)
    torch.cuda.synchronize()
    parts = [lambda: train_step(model, optimizer, inputs)]
    if count == "two":
        optimizer.zero_grad()
        parts = [lambda: model(inputs).square().mean().backward(), optimizer.step]
    graphs = [torch.cuda.CUDAGraph() for _ in parts]
    for graph, part in zip(graphs, parts, strict=True):
        with torch.cuda.graph(graph):
            part()
    for _ in range(STEPS):
        for graph in graphs:
            graph.replay()
    torch.cuda.synchronize()


def compiled():
    train(torch.compile(mlp()))
    torch.cuda.synchronize()


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, inputs):
        return inputs * 2

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2


def labelled():
    """Two optimizers and gradient accumulation, with labels and a custom function."""
    first, second = nn.Linear(64, 64).cuda(), nn.Linear(64, 8).cuda()
    optimizers = [torch.optim.SGD(first.parameters(), 0.1), torch.optim.Adam(second.parameters())]
    inputs = torch.ones(32, 64, device="cuda")
    for _ in range(STEPS):
        for _ in range(2):
            with torch.profiler.record_function("encoder"):
                hidden = Doubling.apply(first(inputs))
            with torch.cuda.nvtx.range("head"):
                loss = second(hidden).sum()
            loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()


def distributed():
    torch.distributed.init_process_group("nccl")
    torch.cuda.set_device(torch.distributed.get_rank())
    model = mlp()
    train(nn.parallel.DistributedDataParallel(model))
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


def loaded(method):
    model = mlp("cpu")
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    data = torch.utils.data.TensorDataset(torch.ones(STEPS * 4, 64))
    for (inputs,) in torch.utils.data.DataLoader(
        data, 4, num_workers=2, multiprocessing_context=method
    ):
        train_step(model, optimizer, inputs)


def host_peak():
    kept = torch.zeros(1_000_000)
    scratch = torch.zeros(3_000_000)
    print(json.dumps(kept.nbytes + scratch.nbytes))


def real_nccl():
    """NVIDIA's NCCL describes a call to NVTX before it finds the communicator missing."""
    nccl = ctypes.CDLL("libnccl.so.2")
    float32, add = 7, 0
    for count in (1000, 24):
        assert nccl.ncclAllReduce(None, None, ctypes.c_size_t(count), float32, add, None, None)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
