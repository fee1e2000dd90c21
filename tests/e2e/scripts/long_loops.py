"""long_loops.py KIND: 1,000 launch-bound steps of one kind of loop."""

import io
import sys
import time

import torch
from torch import nn

KIND, STEPS = sys.argv[1], 1000
model = nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU()).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
inputs = torch.ones(4, 16, device="cuda")


def train(update=optimizer.step, forward=model):
    model.zero_grad()
    forward(inputs).sum().backward()
    update()


def infer(calls, forward=model):
    model.eval()
    with torch.no_grad():
        for _ in range(calls):
            forward(inputs).cpu()
    model.train()


def plain():
    for _ in range(STEPS):
        train()


def evaluations(forward=model, rollouts=0):
    for step in range(STEPS):
        infer(rollouts)
        train(forward=forward)
        if step % 50 == 49:
            infer(20, forward)
        if step % 250 == 249:
            weights = model.state_dict()
            if step % 500 == 249:
                weights = {name: tensor.cpu() for name, tensor in weights.items()}
            torch.save(weights, io.BytesIO())


def rollouts():
    evaluations(rollouts=3)


def compiled_evaluations():
    evaluations(torch.compile(model, backend="aot_eager"))


def generating():
    """The steps keep the GPU busy, and the evaluation does not."""
    for step in range(STEPS // 5):
        torch.cuda._sleep(20_000_000)
        train()
        if step == 150:
            infer(2000)


def in_eval_mode():
    model.eval()
    plain()


def compiled_optimizer():
    update = torch.compile(optimizer.step, backend="aot_eager")
    for _ in range(STEPS):
        model(inputs).sum().backward()
        train(update)


def recompilation():
    forward = torch.compile(model, backend="aot_eager", dynamic=False)
    for step in range(STEPS):
        rows = 4 + max(step - 600, 0) // 60
        forward(torch.ones(rows, 16, device="cuda")).sum().backward()
        optimizer.step()


def two_optimizers():
    critic = nn.Linear(16, 1).cuda()
    other = torch.optim.SGD(critic.parameters(), lr=0.1)
    for _ in range(STEPS):
        for _ in range(2):
            critic(inputs).sum().backward()
            other.step()
        train()


def skipped_updates():
    scaler = torch.amp.GradScaler()
    for step in range(STEPS):
        model.zero_grad()
        scaler.scale(model(inputs).sum()).backward()
        scaler.unscale_(optimizer)
        # Simulated kernels find no infinity by themselves.
        for found in scaler._per_optimizer_states[id(optimizer)]["found_inf_per_device"].values():
            found.copy_(torch.tensor(float(step % 100 == 50)))
        scaler.step(optimizer)
        scaler.update()


def epochs():
    data = torch.utils.data.TensorDataset(torch.ones(STEPS // 5, 16))
    for _ in range(5):
        for _ in torch.utils.data.DataLoader(
            data, num_workers=1, worker_init_fn=lambda _: time.sleep(0.3)
        ):
            train()


def captured(function):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        function()
    with torch.cuda.graph(graph, stream=stream):
        function()
    return graph


def graph_training():
    graph = captured(train)
    for _ in range(STEPS - 1):
        inputs.copy_(torch.ones(4, 16))
        graph.replay()


@torch.no_grad()
def graph_serving():
    graph = captured(lambda: model(inputs))
    for _ in range(STEPS):
        inputs.copy_(torch.ones(4, 16))
        graph.replay()


@torch.inference_mode()
def serving(forward=model):
    model.eval()
    for _ in range(STEPS):
        forward(torch.ones(4, 16).cuda()).argmax().item()


def compiled_serving():
    serving(torch.compile(model, backend="aot_eager"))


def compiled_function():
    """One call goes through two functions, and none runs an op in a module."""
    predict = torch.compile(lambda x: model(x).softmax(-1), backend="aot_eager")
    scale = torch.compile(lambda x: x * 2, backend="aot_eager")
    serving(lambda x: scale(predict(x)))


def helper_then_serving():
    scale = torch.compile(lambda x: x * 2, backend="aot_eager")
    for _ in range(300):
        scale(inputs)
    serving()


@torch.inference_mode()
def decoding():
    model.eval()
    for step in range(STEPS):
        model(torch.empty(4096 if step % 25 == 0 else 1, 16, device="cuda"))


@torch.inference_mode()
def requests():
    for _ in range(STEPS):
        with torch.profiler.record_function("request"):
            model(model(inputs))


@torch.inference_mode()
def numbered():
    for step in range(STEPS):
        with torch.profiler.record_function(f"ProfilerStep#{step}"):
            inputs.relu().mul(2).add(1).neg().sum()


def batches():
    loader = torch.utils.data.DataLoader(torch.ones(STEPS // 4 * 2, 16), batch_size=2)
    model.eval()
    with torch.no_grad():
        for _ in range(4):
            torch.cat([model(batch.cuda()) for batch in loader]).sum().item()


def baseline():
    infer(500)
    plain()


globals()[KIND]()
torch.cuda.synchronize()
