"""PyTorch jobs that run out of memory, each with the changes that make it fit.

Usage: oom_jobs.py "NAME [CHANGE=VALUE...]"...
Each job has a process of its own, which prints its peak as a line of JSON. A change is named as its
remedy is, and its value is the remedy's factor. The sizes are for a GPU of 512 MiB.
"""

import itertools
import json
import multiprocessing
import os
import shutil
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, hidden):
        return hidden + self.down(functional.gelu(self.up(self.norm(hidden))))


def through(layers, hidden, changes):
    for layer in layers:
        if "checkpointing" in changes:
            hidden = checkpoint(layer, hidden, use_reentrant=False)
        else:
            hidden = layer(hidden)
    return hidden


class Stack(nn.Module):
    def __init__(self, changes, layers):
        super().__init__()
        self.changes, self.layers = changes, nn.ModuleList(layers)

    def forward(self, hidden):
        return through(self.layers, hidden, self.changes)


class Model(nn.Module):
    def __init__(self, changes, width=256, depth=6, vocabulary=64):
        super().__init__()
        self.changes = changes
        self.embedding = nn.Embedding(vocabulary, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(depth))
        self.head = nn.Linear(width, vocabulary)

    def loss(self, hidden, tokens):
        return functional.cross_entropy(self.head(hidden).flatten(0, 1), tokens.flatten())

    def forward(self, tokens, wants_logits=False):
        hidden = through(self.layers, self.embedding(tokens), self.changes)
        if wants_logits:
            return self.head(hidden)  # at: logits
        if chunks := self.changes.get("chunked_loss"):
            parts = zip(hidden.chunk(chunks, 1), tokens.chunk(chunks, 1), strict=True)
            return sum(checkpoint(self.loss, *part, use_reentrant=False) for part in parts)
        return self.loss(hidden, tokens)


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.project = nn.Linear(width, width)

    def forward(self, hidden):
        heads = self.project(hidden).unflatten(2, (8, -1)).transpose(1, 2)
        scores = (heads @ heads.transpose(2, 3)).softmax(-1)
        return hidden + (scores @ heads).transpose(1, 2).flatten(2)


class CachingLayer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.project = nn.Linear(width, width)

    def forward(self, hidden):
        self.keys = torch.cat([self.keys, self.project(hidden)], 1)
        return hidden + self.keys[:, -1:]


class EightBitAdam(torch.optim.Optimizer):
    """Keeps Adam's two moments in a byte each, and updates in place as a fused kernel does."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    @torch.no_grad()
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            for moment in ("first", "second"):
                if moment not in self.state[parameter]:
                    self.state[parameter][moment] = torch.zeros_like(parameter, dtype=torch.uint8)
            parameter.add_(parameter.grad, alpha=-1e-3)


def optimizer_for(model, changes):
    if "smaller_optimizer" in changes:
        return EightBitAdam(model.parameters())
    if "sharded_optimizer" in changes:
        from torch.distributed.optim import ZeroRedundancyOptimizer

        return ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW)
    return torch.optim.AdamW(model.parameters(), fused="fused_optimizer" in changes or None)


def tokens(rows, length=256):
    return torch.zeros(rows, length, dtype=torch.long, device="cuda")


def train(model, changes, batch, steps=3, after_step=lambda step: None):
    """`batch` is the number of rows, or a function that gives it for a step."""
    if "half_weights" in changes:
        model.to(torch.bfloat16)
    optimizer, parts = optimizer_for(model, changes), changes.get("micro_batch", 1)
    for step in range(steps):
        optimizer.zero_grad()
        for _ in range(parts):
            with torch.autocast("cuda", torch.bfloat16, enabled="autocast" in changes):
                loss = model(tokens((batch(step) if callable(batch) else batch) // parts))
            loss.backward()
        optimizer.step()
        after_step(step)


def deep(changes):
    train(Model(changes, depth=12).cuda(), changes, 32)


def wide_vocabulary(changes):
    train(Model(changes, depth=2, vocabulary=10000).cuda(), changes, 16)


def large_batch_later(changes):
    model = Model(changes, depth=8, vocabulary=4096).cuda()
    train(model, changes, lambda step: 8 if step < 3 else 32, steps=5)


def train_with_other_last_step(model, changes, rows, set_up, early_rows=4):
    """`set_up` is told whether the step is the last, and returns whether it has autocast."""
    optimizer = optimizer_for(model, changes)
    for step in range(5):
        is_last = step == 4
        parts = changes.get("micro_batch", 1) if is_last else 1
        has_autocast = bool(set_up(is_last))
        optimizer.zero_grad()
        for _ in range(parts):
            with torch.autocast("cuda", torch.bfloat16, enabled=has_autocast):
                loss = model(tokens(rows // parts if is_last else early_rows))
            loss.backward()
        optimizer.step()


def leaving_autocast(changes):
    model = Model(changes, depth=8, vocabulary=changes.get("words", 4096)).cuda()
    rows = changes.get("rows", 96)
    train_with_other_last_step(model, changes, rows, lambda last: not last or "autocast" in changes)


def entering_autocast(changes):
    train_with_other_last_step(Model(changes, depth=8).cuda(), changes, 160, lambda last: last)


def unfreezing(changes):
    """Only its last step keeps activations in all layers."""
    model = Model(changes, depth=12).cuda()

    def set_up(is_last):
        for frozen in (model.embedding, *model.layers[:4]):
            frozen.requires_grad_(is_last)

    train_with_other_last_step(model, changes, 32, set_up)


def switching_checkpoints(changes):
    """It checkpoints either its last step or all the others."""
    model = Model({}, depth=16).cuda()

    def set_up(is_last):
        is_on = is_last == ("in_last" in changes) or "checkpointing" in changes
        model.changes = {"checkpointing": 1} if is_on else {}

    train_with_other_last_step(model, changes, 128 if "in_last" in changes else 32, set_up)


def evaluating_without_autocast(changes):
    model = Model(changes, depth=2, vocabulary=4096).cuda()

    def after_step(step):
        with torch.autocast("cuda", torch.bfloat16, enabled="autocast" in changes):
            return step == 2 and evaluate(model, changes, 1, rows=128)

    train(model, {"autocast": 1}, 4, 4, after_step)


class ModelWithTable(Model):
    """Its first call makes a table that all later ones use, as rotary embeddings do."""

    table = None

    def forward(self, tokens):
        if self.table is None:
            self.table = torch.ones(3 << 13, 1 << 10, device="cuda")
        return super().forward(tokens)


def caching(changes):
    """Its peak so far is in the step that made the table."""
    model = ModelWithTable(changes, depth=8).cuda()
    train(model, changes, lambda step: 4 if step == 0 else 32, steps=2)


class MaskedStack(Stack):
    """Its mask has no batch dimension. Unless `fresh`, it is kept until a longer batch comes."""

    mask = None

    def forward(self, hidden):
        length = hidden.shape[1]
        if self.mask is None or self.mask.shape[-1] < length or "fresh" in self.changes:
            self.mask = None
            sizes = [8] if "heads" in self.changes else [1, 1] * self.changes.get("broadcast", 0)
            dtype = torch.uint8 if "heads" in self.changes else torch.float32
            self.mask = torch.ones(*sizes, length, length, dtype=dtype, device="cuda")
        return super().forward(hidden * 2).sum()


def masking(changes):
    """The mask of its last batch takes about half of the GPU."""
    width, depth = (512, 3) if "wide" in changes else (256, 4)
    layers = [nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(depth)]
    model = MaskedStack(changes, layers).cuda()
    optimizer, parts = optimizer_for(model, changes), changes.get("micro_batch", 1)
    for length in [512] * changes.get("step", 5) + [6144 if "heads" in changes else 7168]:
        optimizer.zero_grad()
        for _ in range(parts):
            model(torch.ones(8 // parts, length, width, device="cuda")).backward()
        optimizer.step()


def with_buckets(changes):
    """DDP makes its buckets anew in the forward pass of step 1."""
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    model = nn.parallel.DistributedDataParallel(Model(changes, width=512, depth=4).cuda())
    large_from = changes.get("step", 4)
    train(model, changes, lambda step: 2 if step < large_from else 32, steps=large_from + 2)


def attending_model(changes):
    model = Model(changes, depth=0, vocabulary=4096)
    model.layers.extend(Attention(256) for _ in range(8))
    return model.cuda()


def as_long_as_wide(changes):
    """Attention's scores have the model's width as their last size, like its hidden states."""
    train(attending_model(changes), changes, 32)


def longer_batch_later(changes):
    model = attending_model(changes)
    optimizer, parts = optimizer_for(model, changes), changes.get("micro_batch", 1)
    for length in (256, 256, 256, 768):
        optimizer.zero_grad()
        for _ in range(parts):
            model(tokens(4 // parts, length)).backward()
        optimizer.step()


def widening_images(changes):
    """As in a ResNet, each halving of the image doubles the channels."""
    widths = [32, 32, 32, 32, 64, 64, 128, 128, 256, 256, 256, 256, 256]
    layers = [
        nn.Sequential(nn.Conv2d(before, after, 3, after // before, 1), nn.GELU())
        for before, after in itertools.pairwise(widths)
    ]
    train_on_images(Stack(changes, layers).cuda(), changes, 48)


def train_on_images(model, changes, rows):
    optimizer, parts = optimizer_for(model, changes), changes.get("micro_batch", 1)
    for _ in range(2):
        for _ in range(parts):
            model(torch.ones(rows // parts, 32, 128, 128, device="cuda")).sum().backward()
        optimizer.step()


def shrinking_images(changes):
    """Its later layers have the parameters of the first, and far smaller activations."""
    strides = [1, 1, 1, 1, 1, 4, 1, 1, 1, 1, 1, 1]
    layers = [nn.Sequential(nn.Conv2d(32, 32, 3, step, 1), nn.GELU()) for step in strides]
    train_on_images(Stack(changes, layers).cuda(), changes, 24)


def dying_after_checkpoint(changes):
    """Trains until steptape has written a checkpoint, and keeps a copy of that in ./saved."""
    model = Model(changes, depth=8, vocabulary=4096).cuda()

    def rows(step):
        time.sleep(0.3)
        found = list(Path("out").glob("*/checkpoint"))
        if step < 3 or not found:
            return 8
        os.mkdir("saved")
        for name in ("checkpoint", "digest"):
            shutil.copy(found[0].with_name(name), "saved")
        return 32

    train(model, changes, rows, steps=1000)


def heavy_weights(changes):
    train(Model(changes, width=768, depth=6).cuda(), changes, 2)


def large_model(changes):
    """It dies in its first forward pass, before its optimizer has shown itself."""
    model = Model(changes, width=1024, depth=5).cuda()
    if "half_weights" in changes:
        model.to(torch.bfloat16)
    optimizer, parts = optimizer_for(model, changes), changes.get("micro_batch", 1)
    for _ in range(2):
        for _ in range(parts):
            model(tokens(8 // parts)).backward()
        optimizer.step()
        optimizer.zero_grad()


def foreach_scratch(changes):
    train(Model(changes, width=768, depth=5).cuda(), changes, 2)


def balanced(changes):
    """Its first step is the only one without the optimizer's state."""
    train(Model(changes, width=512, depth=6).cuda(), changes, 10)


def data_parallel(changes):
    torch.distributed.init_process_group("nccl")
    torch.cuda.set_device(torch.distributed.get_rank())
    model = nn.parallel.DistributedDataParallel(Model(changes, width=768, depth=6).cuda())
    try:
        train(model, changes, 2)
    finally:
        torch.distributed.destroy_process_group()


def evaluate(model, changes, batches, rows=2):
    model.eval()
    kept = []
    with torch.no_grad():
        for _ in range(batches):
            logits = model(tokens(rows // changes.get("micro_batch", 1)), wants_logits=True)
            kept.append(logits.cpu() if "offload_outputs" in changes else logits)
            if "joined" in changes and len(kept) > 1:
                kept = [torch.cat(kept)]  # at: join
    model.train()


def gathering(changes):
    model = Model(changes, depth=2, vocabulary=4096).cuda()
    train(model, changes, 4, 4, lambda step: step == 2 and evaluate(model, changes, 80))


def only_evaluation(changes):
    evaluate(Model(changes, depth=2, vocabulary=4096).cuda(), changes, 80)


def large_evaluation_batch(changes):
    model = Model(changes, depth=2, vocabulary=4096).cuda()
    train(model, {}, 4, 4, lambda step: step == 2 and evaluate(model, changes, 2, rows=128))


def sum_validation_losses(model, changes, batches, rows):
    model.eval()
    with torch.set_grad_enabled("no_grad" not in changes):
        sum(model(tokens(rows // changes.get("micro_batch", 1))) for _ in range(batches))
    model.train()


def validating(changes):
    model, rows = Model(changes, depth=4).cuda(), changes.get("rows", 4)
    train(
        model, {}, 2, 4, lambda step: step == 2 and sum_validation_losses(model, changes, 16, rows)
    )


def inferring(changes):
    sum_validation_losses(Model(changes, depth=12).cuda(), changes, 1, 32)


def generate(changes, rows, prompt, length):
    model = Stack({}, [CachingLayer(256) for _ in range(4)]).cuda().eval()
    rows //= changes.get("micro_batch", 1)
    for layer in model.layers:
        layer.keys = torch.empty(rows, 0, 256, device="cuda")
    with torch.no_grad():
        for count in [prompt] + [1] * length:
            model(torch.ones(rows, count, 256, device="cuda")).sum().item()


def generating(changes):
    generate(changes, 1024, 8, changes.get("max_new_tokens", 120))


def rolling_out(changes):
    with torch.set_grad_enabled("no_grad" not in changes):
        model = Model(changes, depth=4).cuda().eval()
        state = torch.ones(2048, 256, device="cuda")
        for _ in range(12):
            state = model(tokens(8), wants_logits=True).flatten(0, 1).repeat(1, 4) * state
            state.sum().item()


def prefilling(changes):
    generate(changes, 256, 352, 4)


def with_perceptual_loss(changes):
    """Its backward pass goes through a model in evaluation mode."""
    model = Stack({}, [nn.Linear(256, 256)]).cuda()
    critic = Stack(changes, [Layer(256) for _ in range(12)]).cuda().eval()
    optimizer, parts = optimizer_for(model, changes), changes.get("micro_batch", 1)
    for rows in (1024, 8192):
        for _ in range(parts):
            critic(model(torch.ones(rows // parts, 256, device="cuda"))).sum().backward()
        optimizer.step()


def summed_losses(changes):
    model = Model(changes, depth=2).cuda()
    optimizer = optimizer_for(model, changes)
    for _ in range(2):
        optimizer.zero_grad()
        total = 0
        for _ in range(16):
            if "release_rounds" in changes:
                model(tokens(8)).backward()
            else:
                total = total + model(tokens(8))
        if "release_rounds" not in changes:
            total.backward()
        optimizer.step()


def leaking(changes):
    model, kept = Model(changes, depth=2).cuda(), []

    def keep(step):
        outputs = torch.ones(4 << 20, device="cuda")  # at: leak
        kept.append(outputs[:8].clone() if "stop_growth" in changes else outputs[:8])

    train(model, changes, 8, 40, keep)


def with_teacher(changes):
    teacher, model = Model({}, depth=2).cuda().eval(), Model(changes, depth=2).cuda()
    optimizer = optimizer_for(model, changes)
    parts = changes.get("micro_batch", 1)
    for rows in (16, 16, 16, 16, 256):
        optimizer.zero_grad()
        for _ in range(parts):
            with torch.no_grad():
                teacher(tokens(rows // parts))
            model(tokens(rows // parts)).backward()
        optimizer.step()


def in_eval_mode(changes):
    train(Model(changes, depth=12).cuda().eval(), changes, 32)


def saving(changes):
    model = Model(changes, width=1024, depth=2).cuda()
    Layer.get_extra_state = lambda layer: layer.up.weight.repeat(32, 1)
    train(model, changes, 2, after_step=lambda step: step == 1 and model.state_dict())


def too_many_weights(changes):
    Model(changes, width=1024, depth=20).cuda()


def loading_slowly(changes):
    """Its weights come over more windows of time than it takes to find a leak."""
    weights = []
    with torch.device("cuda"):
        for _ in range(20):
            weights.append(Layer(1024))
            time.sleep(0.6)


def fragmenting(changes):
    """Every other block of one segment is free."""
    torch.empty(400 << 20, dtype=torch.uint8, device="cuda")
    pieces = [torch.ones(80 << 20, dtype=torch.uint8, device="cuda") for _ in range(5)]
    del pieces[::2]
    torch.ones(260 << 20, dtype=torch.uint8, device="cuda")


def hoarding(changes):
    """For a GPU of 80 GiB. It fills that until a request of 12 GiB fails."""
    torch.cuda.set_per_process_memory_fraction(changes.get("percent", 100) / 100)
    sizes = [changes["held"], 12]
    return [torch.empty(size << 30, dtype=torch.uint8, device="cuda") for size in sizes]


def shapes(changes):
    torch.empty(9, 1 << 20, device="meta")
    torch.empty(5, 1 << 20, dtype=torch.uint8)
    return [
        torch.UntypedStorage(5 << 20, device="cuda"),
        torch.ones(8, 512, 768, dtype=torch.bfloat16, device="cuda"),
        torch.empty_strided((2, 64, 96, 96), (64 * 96 * 96, 1, 64 * 96, 64), device="cuda"),
        torch.empty([2] * 6 + [16000], device="cuda"),
        torch.ones(300, 1000, dtype=torch.int64).cuda(),
        torch.ones(8, device="cuda"),
        torch.empty(1024, 3, 1 << 18, dtype=torch.float16, device="cuda"),
    ]


def run(job):
    name, *words = job.split()
    changes = {key: int(value or 1) for key, _, value in (word.partition("=") for word in words)}
    try:
        globals()[name](changes)
    finally:
        peak = torch.cuda.max_memory_allocated()
        sys.stdout.write(json.dumps({"job": job, "pid": os.getpid(), "peak": peak}) + "\n")
        sys.stdout.flush()


def run_each(jobs):
    torch.optim.AdamW([nn.Parameter()])  # its imports take seconds, and are shared this way
    for job in jobs:
        child = multiprocessing.get_context("fork").Process(target=run, args=[job])
        child.start()
        child.join()


if __name__ == "__main__":
    run_each(sys.argv[1:]) if sys.argv[2:] else run(sys.argv[1])
