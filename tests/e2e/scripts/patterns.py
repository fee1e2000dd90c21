"""Training loops with one known pattern each, and their twins. Usage: patterns.py NAME...

A name that ends in "-fixed" follows the remedy. Each variant runs in a forked child, which saves
importing PyTorch again, and is recorded apart. Under torchrun there is only one.
Lines that a report must name end in a comment with the variant's name.
"""

import contextlib
import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from variants import run_each_in_a_child

STEPS = 12
SECRET = os.environ.get("PATTERN_SECRET", "")


def run_for(milliseconds):
    """simgpu's spin kernel takes as many nanoseconds as it is given."""
    torch.cuda._sleep(milliseconds * 1_000_000)


def layers(count):
    return nn.Sequential(*(nn.Linear(16, 16) for _ in range(count))).cuda()


def train(model, forward, batches=range(STEPS)):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    inputs = torch.ones(4, 16, device="cuda")
    for step, _ in enumerate(batches):
        forward(inputs, step).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


def beside_host_work(function):
    """The GPU's work hides the host's, unless the function waits for it."""

    def forward(x, _):
        run_for(60)
        outputs = function(x)
        time.sleep(0.03)
        return outputs

    return forward


class SlowToOpen(TensorDataset):
    def __getitem__(self, index):
        if not hasattr(self, "is_open"):
            self.is_open = True
            time.sleep(0.4)
        return index


def workers(variant):
    loader = DataLoader(
        SlowToOpen(torch.ones(5)),
        shuffle=True,
        num_workers=2 if "more" in variant else 1,
        persistent_workers="fixed" in variant,
    )

    def batches():
        for _ in range(4):
            yield from loader  # workers

    model = layers(1)
    train(model, lambda x, _: run_for(30) or model(x), batches())


def anomaly(variant):
    model = layers(12)
    torch.autograd.set_detect_anomaly("fixed" not in variant, check_nan="quiet" not in variant)
    if "once" in variant:
        model(torch.ones(4, 16, device="cuda")).sum().backward()
        torch.autograd.set_detect_anomaly(False)
    train(model, lambda x, _: model(x))


def slow_backend(graph, inputs):
    """Inductor takes seconds."""
    time.sleep(0.1)
    return graph.forward


def scale(x, tag, options):  # recompile
    return x * len(tag) * options[SECRET]


def recompile(variant):
    model, compiled = layers(1), torch.compile(scale, backend=slow_backend)

    def forward(x, step):
        run_for(10)
        tag = SECRET + "x" * (0 if "fixed" in variant else step)
        return compiled(model(x), tag, {SECRET: 1})

    train(model, forward, range(8))


class Guarded(nn.Linear):
    def forward(self, x):
        x = super().forward(x).tanh()
        if x.sum() > 1e9:  # breaks
            x = x / 2
        return x.relu()


class Branchless(nn.Linear):
    def forward(self, x):
        x = super().forward(x).tanh()
        return torch.where(x.sum() > 1e9, x / 2, x).relu()


class Looping(nn.Linear):
    def forward(self, x):
        for _ in range(2):
            x = super().forward(x) * x.sum().item()  # breaks-loop
        return x


def breaks(variant):
    layer = Branchless if "fixed" in variant else Looping if "loop" in variant else Guarded
    model = nn.Sequential(*(layer(16, 16) for _ in range(2))).cuda()
    compiled = torch.compile(model, backend="eager")
    train(model, beside_host_work(compiled))


def library(variant):
    import metering

    model = layers(1)
    meter = metering.Meter(checks_values="fixed" not in variant)
    train(model, beside_host_work(lambda x: meter.update(model(x))))  # library


def copy(variant):
    model, batch = layers(1), torch.ones(4, 16).pin_memory()

    def to_gpu(_):
        return model(batch.cuda(non_blocking="fixed" in variant))

    def to_host(x):
        x.cpu()
        return model(x)

    train(model, beside_host_work(to_host if "back" in variant else to_gpu))


def trainer(variant):
    from transformers import Trainer, TrainingArguments

    class Regression(nn.Linear):
        def forward(self, x):
            time.sleep(0.03)
            run_for(60)
            return {"loss": super().forward(x).sum()}

    arguments = TrainingArguments(
        "checkpoints",
        max_steps=STEPS,
        save_strategy="no",
        logging_strategy="no",
        report_to=[],
        disable_tqdm=True,
        accelerator_config={"non_blocking": True},
        logging_nan_inf_filter="fixed" not in variant,
    )
    samples = [{"x": torch.ones(16)}] * 1000
    with contextlib.redirect_stdout(sys.stderr):
        Trainer(Regression(16, 16), arguments, train_dataset=samples).train()  # trainer
    torch.cuda.synchronize()


def distributed(variant):
    model, is_on = layers(1), "fixed" not in variant
    if "unused" in variant:
        model.spare = nn.ParameterList(torch.ones(4, device="cuda") for _ in range(400))
        model.spare.requires_grad_(is_on)
        model.forward = model[0].forward
    for number in range(600 if "buffers" in variant else 0):
        model.register_buffer(f"table{number}", torch.ones(16, device="cuda"))
    model = nn.parallel.DistributedDataParallel(
        model, broadcast_buffers=is_on, find_unused_parameters=is_on and "unused" in variant
    )

    def forward(x, _):
        outputs = model(x)
        if "plain" in variant:
            time.sleep(0.02)
            run_for(60)
        return outputs

    train(model, forward)


JOBS = {job.__name__: job for job in (workers, anomaly, recompile, breaks, library, copy, trainer)}


def main():
    if "RANK" in os.environ:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl")
        distributed(sys.argv[1])
        dist.destroy_process_group()
        return
    run_each_in_a_child(lambda variant: JOBS[variant.split("-")[0]](variant), sys.argv[1:])


main()
