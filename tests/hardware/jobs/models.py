"""Training steps of well-known models, with random weights and data. None knows of steptape.

At full size each is meant to fit in 16 GB. The small sizes are for a machine with no GPU.
"""

import atexit
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from job_parts import DEVICE
from torch import nn

GRAPH_WARM_UP_STEPS = 3


class Training:
    def __init__(self, optimizer: Any, compute_loss: Callable[[], torch.Tensor]) -> None:
        self.optimizer, self.compute_loss = optimizer, compute_loss
        self.graph: torch.cuda.CUDAGraph | None = None
        self.steps = 0

    def run_ops(self) -> None:
        self.optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = self.compute_loss()
        loss.backward()
        self.optimizer.step()

    def step(self) -> None:
        (self.graph.replay if self.graph else self.run_ops)()
        self.steps += 1

    def capture(self) -> "Training":
        """From now on a whole step is one CUDA graph."""
        torch.cuda.synchronize()
        stream = torch.cuda.Stream()
        with torch.cuda.stream(stream):
            for _ in range(GRAPH_WARM_UP_STEPS):
                self.step()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.run_ops()
        return self


def resnet50(is_small: bool) -> Training:
    from torchvision import models

    batch, side = (2, 32) if is_small else (128, 224)
    layout = torch.channels_last
    model = models.resnet50(weights=None).to(DEVICE, memory_format=layout)
    images = torch.rand(batch, 3, side, side, device=DEVICE).to(memory_format=layout)
    classes = torch.randint(1000, (batch,), device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    return Training(optimizer, lambda: nn.functional.cross_entropy(model(images), classes))


def on_tokens(model: Any, shape: tuple[int, int]) -> Training:
    """For a model of Transformers, which computes its own loss."""
    tokens = torch.randint(model.config.vocab_size, shape, device=DEVICE)
    optimizer = torch.optim.AdamW(model.train().parameters(), 1e-5, fused=True)
    return Training(optimizer, lambda: model(tokens, labels=tokens).loss)


def gpt2_model(is_small: bool) -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    small = {"n_layer": 2, "n_embd": 64, "n_head": 2} if is_small else {}
    with torch.device(DEVICE):
        return GPT2LMHeadModel(GPT2Config(use_cache=False, **small))


def gpt2(is_small: bool) -> Training:
    return on_tokens(gpt2_model(is_small), (2, 16) if is_small else (4, 1024))


def llama(is_small: bool) -> Training:
    """Half a billion parameters in bfloat16, with activation checkpointing."""
    from transformers import LlamaConfig, LlamaForCausalLM

    width, layers = (128, 2) if is_small else (2048, 8)
    config = LlamaConfig(
        hidden_size=width,
        intermediate_size=width * 11 // 4,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        num_key_value_heads=2,
        use_cache=False,
    )
    with torch.device(DEVICE):
        model = LlamaForCausalLM(config).bfloat16()
    model.gradient_checkpointing_enable()
    return on_tokens(model, (2, 16) if is_small else (4, 2048))


def bert(is_small: bool) -> Training:
    """Short batches, so that the host sets the pace."""
    from transformers import BertConfig, BertForMaskedLM

    small = {"num_hidden_layers": 2, "hidden_size": 96} if is_small else {}
    with torch.device(DEVICE):
        return on_tokens(BertForMaskedLM(BertConfig(**small)), (2, 16) if is_small else (8, 128))


class Encoder(nn.Module):
    """A transformer of PyTorch's own parts, for the checks that must need no other library."""

    WORDS = 4096

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(self.WORDS, width)
        layer = partial(nn.TransformerEncoderLayer, width, width // 64, 4 * width, dropout=0)
        self.layers = nn.Sequential(*(layer(batch_first=True) for _ in range(depth)))
        self.head = nn.Linear(width, self.WORDS)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        logits = self.head(self.layers(self.embedding(tokens)))
        return nn.functional.cross_entropy(logits.view(-1, self.WORDS), tokens.view(-1))


def encoder(wrap: Callable[[Encoder], Any], length: int, is_small: bool) -> Training:
    model = wrap((Encoder(64, 1) if is_small else Encoder(768, 6)).to(DEVICE))
    tokens = torch.randint(Encoder.WORDS, (2, 16) if is_small else (8, length), device=DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True, capturable=True)
    return Training(optimizer, lambda: model(tokens))


def join_group_of_one() -> None:
    store = torch.distributed.FileStore(tempfile.mkdtemp(dir=".") + "/store", 1)
    torch.cuda.set_device(DEVICE)
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    atexit.register(torch.distributed.destroy_process_group)


def replicate(model: Encoder) -> Any:
    join_group_of_one()
    return nn.parallel.DistributedDataParallel(model)


def shard(model: Encoder) -> Any:
    from torch.distributed import fsdp

    join_group_of_one()
    if not hasattr(fsdp, "fully_shard"):  # before PyTorch 2.6
        return fsdp.FullyShardedDataParallel(model)
    for part in [*model.layers, model]:
        fsdp.fully_shard(part)
    return model


def launches(is_small: bool) -> Training:
    """Little but launches, a thousand a step: a step's microseconds are a launch's nanoseconds."""
    weight, values = nn.Parameter(torch.ones(64, device=DEVICE)), torch.ones(64, device=DEVICE)

    def compute_loss() -> torch.Tensor:
        for _ in range(100 if is_small else 1000):
            values.neg_()
        return weight.sum()

    return Training(torch.optim.SGD([weight], 0.1), compute_loss)


BUILDERS: dict[str, Callable[[bool], Training]] = {
    "resnet50": resnet50,
    "gpt2": gpt2,
    "llama": llama,
    "bert": bert,
    "launches": launches,
    "graphed": lambda is_small: encoder(lambda model: model, 64, is_small).capture(),
    "ddp": partial(encoder, replicate, 1024),
    "fsdp": partial(encoder, shard, 1024),
    "compiled": partial(encoder, torch.compile, 1024),
    "compiled-graphs": partial(encoder, partial(torch.compile, mode="reduce-overhead"), 128),
}


def build(name: str, size: str) -> Training:
    torch.manual_seed(0)
    return BUILDERS[name](size == "small")
