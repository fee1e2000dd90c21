"""Training and inference loops that time themselves. Usage: loops.py NAME

Prints the interval in which each step must end, and that of each evaluation and save.
"""

import contextlib
import json
import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

STEPS = 6
notes = {"ends": [], "apart": []}


@contextlib.contextmanager
def ending():
    start = time.monotonic_ns()
    yield
    notes["ends"].append([start, time.monotonic_ns()])


@contextlib.contextmanager
def apart(kind):
    start = time.monotonic_ns()
    yield
    notes["apart"].append([kind, len(notes["ends"]) - 1, start, time.monotonic_ns()])


def mlp():
    return nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8)).cuda()


def sgd(model):
    return torch.optim.SGD(model.parameters(), 0.1)


def batch():
    return torch.ones(4, 8).cuda()


def loader(batches):
    return DataLoader(TensorDataset(torch.ones(4 * batches, 8)), 4)


def backward(model):
    model(batch()).sum().backward()


def update(model, optimizer):
    optimizer.zero_grad()
    backward(model)
    optimizer.step()


def last_update(model, optimizer):
    optimizer.zero_grad()
    backward(model)
    with ending():
        optimizer.step()


def accumulation():
    """Also clears the gradients in mid-iteration, which must not cut there."""
    model = mlp()
    optimizer = sgd(model)
    for _ in range(STEPS):
        loss = model(batch()).sum()
        optimizer.zero_grad()
        loss.backward()
        for (inputs,) in loader(2):
            model(inputs.cuda()).sum().backward()
        with ending():
            optimizer.step()


def shared_backward():
    model = mlp()
    first, second = sgd(model[0]), sgd(model[2])
    for _ in range(STEPS):
        model.zero_grad()
        backward(model)
        first.step()
        with ending():
            second.step()


def adversarial(critic_updates=1):
    critic, generator = mlp(), mlp()
    critic_optimizer, generator_optimizer = sgd(critic), sgd(generator)
    for _ in range(STEPS):
        for _ in range(critic_updates):
            update(critic, critic_optimizer)
        last_update(generator, generator_optimizer)


def five_critics():
    adversarial(5)


def two_call_sites():
    model = mlp()
    optimizer = sgd(model)
    for _ in range(STEPS // 2):
        last_update(model, optimizer)
        last_update(model, optimizer)


class Subclass(torch.optim.SGD):
    def step(self):
        super().step()


class Wrapper(torch.optim.Optimizer):
    def __init__(self, inner):
        super().__init__(inner.param_groups, {})
        self.inner = inner

    def step(self):
        self.inner.step()


def wrapped():
    model = mlp()
    sgd(model)  # from now on SGD.step has a range of its own
    optimizer = Wrapper(Subclass(model.parameters(), 0.1))
    for _ in range(STEPS):
        last_update(model, optimizer)


class Overflowing(torch.amp.GradScaler):
    """Simulated kernels compute nothing, so the overflow that they would find is planted."""

    overflows = False

    def _unscale_grads_(self, *arguments):
        found = super()._unscale_grads_(*arguments)
        return {device: torch.tensor(float(self.overflows)) for device in found}


def skipped():
    model, scaler = mlp(), Overflowing()
    optimizer = sgd(model)
    for step in range(STEPS):
        scaler.overflows = step in (0, 1, 4)
        model.zero_grad()
        scaler.scale(model(batch()).sum()).backward()
        with contextlib.nullcontext() if scaler.overflows else ending():
            scaler.step(optimizer)
        with ending() if scaler.overflows else contextlib.nullcontext():
            scaler.update()


def compiled_step():
    model = mlp()
    optimizer = sgd(model)

    @torch.compile(backend="aot_eager")
    def step(inputs):
        optimizer.zero_grad()
        model(inputs).sum().backward()
        optimizer.step()

    for _ in range(STEPS):
        inputs = batch()
        with ending():
            step(inputs)


def compiled_optimizer():
    """With a compiled model too, whose regions between backward passes are no updates."""
    model = torch.compile(mlp(), backend="aot_eager")
    step = torch.compile(sgd(model).step, backend="aot_eager")
    for number in range(STEPS):
        model.zero_grad()
        backward(model)
        backward(model)
        with ending():
            step()
        if number in (0, 3):
            evaluate(model, [(torch.ones(4, 8),)] * 2)


def in_backward():
    model = mlp()
    optimizers = {weight: torch.optim.SGD([weight], 0.1) for weight in model.parameters()}
    for weight in optimizers:
        weight.register_post_accumulate_grad_hook(lambda ready: optimizers[ready].step())
    for number in range(STEPS):
        with ending():
            backward(model)
        if number == 2:
            evaluate(model, loader(2))


def rollouts():
    """The model generates in most iterations, and is evaluated only once."""
    model = mlp()
    optimizer = sgd(model)
    for number, tokens in enumerate([3, 1, 12, 2, 0, 4, 3, 5]):
        model.eval()
        with torch.no_grad():
            for _ in range(tokens):
                model(batch()).argmax()
        model.train()
        last_update(model, optimizer)
        if number == 5:
            evaluate(model, [(torch.ones(4, 8),)] * 2)


def one_op_evaluation():
    """A module that has not been seen before evaluates, with a single op."""
    model, probe = mlp(), nn.Linear(8, 2).cuda().eval()
    optimizer, sample = sgd(model), batch()
    for number in range(8):
        last_update(model, optimizer)
        if number in (2, 5):
            with apart("evaluation"), torch.no_grad():
                probe(sample)


def baseline():
    model = mlp()
    optimizer = sgd(model)
    evaluate(model, loader(3))
    for _ in range(STEPS):
        last_update(model, optimizer)


def partly_profiled():
    model = mlp()
    optimizer = sgd(model)
    schedule = torch.profiler.schedule(wait=1, warmup=1, active=1)
    cpu = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=cpu, schedule=schedule) as profiler:
        for _ in range(3):
            last_update(model, optimizer)
            profiler.step()
    for _ in range(STEPS - 3):
        last_update(model, optimizer)


def replayed():
    model, inputs = mlp(), batch()
    optimizer = sgd(model)
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):
            last_update(model, optimizer)
    graph = torch.cuda.CUDAGraph()
    optimizer.zero_grad()
    with torch.cuda.graph(graph):
        model(inputs).sum().backward()
        optimizer.step()
    for _ in range(STEPS - 2):
        inputs.copy_(batch())
        with ending():
            graph.replay()


@torch.no_grad()
def inference_with_loader():
    model = mlp().eval()
    for _ in range(2):
        batches = iter(loader(STEPS // 2))
        inputs = next(batches)
        while inputs:
            model(inputs[0].cuda()).sum().item()
            with ending():
                inputs = next(batches, None)


@torch.inference_mode()
def inference():
    model, inputs = mlp().eval(), batch()
    for _ in range(STEPS):
        with ending():
            model(inputs)


def evaluate(model, batches):
    model.eval()
    with apart("evaluation"):
        with torch.no_grad():
            losses = [model(inputs.cuda()).sum() for (inputs,) in batches]
        torch.stack(losses).mean().item()
        time.sleep(0.05)
    model.train()


def save(model):
    with apart("save"):
        torch.save(model.state_dict(), "checkpoint.pt")
        time.sleep(0.05)


def saves_from_the_host():
    """Loading a state_dict() into another model is no save."""
    model, target = mlp(), mlp()
    optimizer = sgd(model)
    for number in range(10):
        last_update(model, optimizer)
        if number in (2, 7):
            weights = {name: tensor.detach().cpu() for name, tensor in model.state_dict().items()}
            with apart("save"):
                torch.save(weights, "checkpoint.pt")
                time.sleep(0.05)
        if number == 4:
            target.load_state_dict(model.state_dict())


def interrupted():
    """The frozen teacher runs in every step, and is no evaluation."""
    model, teacher = mlp(), mlp().eval()
    optimizer = sgd(model)
    for step, (inputs,) in enumerate(loader(STEPS)):
        with torch.no_grad():
            target = teacher(inputs.cuda())
        optimizer.zero_grad()
        (model(inputs.cuda()) - target).sum().backward()
        with ending():
            optimizer.step()
        if step == 1:
            evaluate(model, loader(3))
        if step == 3:
            evaluate(model, [(torch.ones(4, 8),)])
        if step in (2, 3):
            save(model)
    evaluate(model, loader(2))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
    print(json.dumps(notes))
