"""Small PyTorch programs for simgpu's tests: `torch_scenarios.py NAME...` runs each in turn."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

SCENARIOS: dict[str, Callable[[], None]] = {}


def scenario(function: Callable[[], None]) -> Callable[[], None]:
    SCENARIOS[function.__name__] = function
    return function


def small_mlp(device: str = "cuda") -> Any:
    return nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 10)).to(device)


def train(model: Any, inputs: Any, **adam_options: bool) -> None:
    optimizer = torch.optim.Adam(model.parameters(), **adam_options)
    for _ in range(3):
        optimizer.zero_grad()
        loss = model(inputs).float().square().mean()
        loss.backward()
        optimizer.step()
        loss.item()


@scenario
def mlp() -> None:
    assert torch.cuda.get_device_name() == "simgpu"
    train(small_mlp(), torch.randn(32, 64).cuda())
    train(small_mlp(), torch.randn(32, 64, device="cuda"), fused=True)


@scenario
def transformer() -> None:
    layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = nn.Sequential(nn.Embedding(1000, 128), nn.TransformerEncoder(layer, 2)).cuda()
    tokens = torch.randint(1000, (32, 128)).cuda()
    train(model, tokens)
    with torch.autocast("cuda", torch.bfloat16):
        train(model, tokens)


@scenario
def scaled_loss() -> None:
    model, scaler = small_mlp(), torch.amp.GradScaler()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with torch.autocast("cuda", torch.float16):
        outputs = model(torch.randn(32, 64).cuda())
        loss = nn.functional.cross_entropy(outputs, torch.randint(10, (32,)).cuda())
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()


@scenario
def convolution() -> None:
    block = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*block, nn.Conv2d(16, 16, 3), nn.ConvTranspose2d(16, 4, 3)).cuda()
    train(model, torch.randn(8, 3, 32, 32).cuda())
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        train(model, torch.randn(4, 3, 32, 32).cuda())
    model.eval()(torch.randn(8, 3, 32, 32).cuda())


@scenario
def recurrent() -> None:
    inputs = torch.randn(12, 8, 16).cuda()
    lstm, gru = nn.LSTM(16, 32, 2, dropout=0.1, proj_size=8), nn.GRU(16, 32, 2, bidirectional=True)
    for model in (lstm, gru):
        model.cuda()(inputs)[0].sum().backward()


@scenario
def data_parallel() -> None:
    train(nn.DataParallel(small_mlp()), torch.randn(32, 64).cuda())


@scenario
def two_devices() -> None:
    first, second = small_mlp("cuda:0"), nn.Linear(10, 10).to("cuda:1")
    second(first(torch.randn(32, 64).cuda()).to("cuda:1")).sum().backward()
    values = torch.arange(100.0)
    assert torch.equal(values.to("cuda:0").to("cuda:1").cpu(), values)


@scenario
def pinned_loader() -> None:
    data = torch.utils.data.TensorDataset(torch.randn(64, 64))
    for (batch,) in torch.utils.data.DataLoader(data, 16, pin_memory=True, num_workers=1):
        assert batch.is_pinned()
        batch.cuda(non_blocking=True)


@scenario
def side_stream() -> None:
    side = torch.cuda.Stream()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    with torch.cuda.stream(side):
        torch.cuda._sleep(20_000_000)
    torch.cuda.current_stream().wait_stream(side)
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) >= 20


@scenario
def graph() -> None:
    model, inputs = small_mlp(), torch.randn(32, 64).cuda()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        model(inputs).sum().backward()
    for _ in range(3):
        captured.replay()
    torch.cuda.synchronize()


@scenario
def out_of_memory() -> None:
    try:
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        torch.cuda.empty_cache()
    else:
        raise AssertionError("a terabyte was allocated")


@scenario
def jiterator() -> None:
    torch.special.i0(torch.randn(100).cuda())


@scenario
def profiled() -> None:
    """Write trace.json, which covers all the device work of the process."""
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profiler:
        mlp()
        side_stream()
        graph()
    profiler.export_chrome_trace("trace.json")


@scenario
def distributed() -> None:
    """Run under torchrun. Rank 1 is slow, so the collectives of rank 0 have to wait."""
    rank = int(os.environ["RANK"])
    torch.cuda.set_device(rank)
    torch.distributed.init_process_group("nccl", device_id=torch.device("cuda", rank))
    total = torch.tensor([rank + 1]).cuda()
    torch.distributed.all_reduce(total, group=torch.distributed.new_group([0, 1]))
    shared = torch.tensor([10 + rank]).cuda()
    torch.distributed.broadcast(shared, src=1)
    model = nn.parallel.DistributedDataParallel(small_mlp())
    model.register_forward_hook(lambda *_: torch.cuda._sleep(1 + rank * 300_000_000))
    train(model, torch.randn(32, 64).cuda())
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    sys.stdout.write(json.dumps({"total": total.item(), "shared": shared.item()}) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        SCENARIOS[name]()
