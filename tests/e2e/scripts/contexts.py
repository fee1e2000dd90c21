"""Jobs for test_python_context.py. Each prints, as JSON, what Python itself knows of its run."""

import contextlib
import ctypes
import gc
import inspect
import io
import json
import os
import signal
import sys
import threading
import time
import weakref

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WRAPPED = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}
SCENARIOS = {}


def here(offset=0):
    frame = inspect.currentframe().f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno + offset}"


def ones(*shape):
    return torch.ones(shape or (4, 8), device=DEVICE, requires_grad=True)


class Probe(nn.Module):
    """Its one op is used nowhere else."""

    SOURCE = here(3)

    def forward(self, x):
        return x.erfinv()


def probes(name, root):
    """Where each Probe under `root` should be found, in order."""
    return [
        ["/".join([name, *(part for part in path.split(".") if part not in WRAPPED)]), Probe.SOURCE]
        for path, module in root.named_modules()
        if isinstance(module, Probe)
    ]


def chain(length=2):
    return nn.Sequential(*(Probe() for _ in range(length)))


def scenario(function):
    """Returns the module path and the source of each aten::erfinv that it runs, in order."""
    SCENARIOS[function.__name__] = function
    return function


@scenario
def nested():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList([chain(), nn.ModuleDict({"größe": Probe()})])
            self.again = self.layers[0][0]

        def forward(self, x):
            return self.layers[1]["größe"](self.layers[0](x))

    net = Net()
    net(ones())
    ones().erfinv()
    return [*probes("Net", net), ["", here(-1)]]


@scenario
def two_roots_of_one_class():
    first, second = chain(), chain()
    second(first(ones()))
    return probes("Sequential", first) + probes("Sequential_1", second)


@scenario
def owner_that_is_never_called():
    class Owner(nn.Module):
        def __init__(self):
            super().__init__()
            self.student, self.teacher = chain(), chain()

        def training_step(self, x):
            return self.student(x) - (lambda: self.teacher(x))()

    owner = Owner()
    owner.training_step(ones())
    return probes("Owner", owner)


@scenario
def child_added_later():
    model = chain(1)
    model(ones())
    expected = probes("Sequential", model)
    model.append(chain(1))
    model(ones())
    return expected + probes("Sequential", model)


@scenario
def reused_addresses():
    expected, addresses = [], []
    for i in range(40):
        model = nn.Sequential()
        model.add_module(f"part{i}", Probe())
        model(ones())
        expected += probes("Sequential", model)
        addresses.append(id(model[0]))
        watcher = weakref.ref(model[0])
        del model
        assert watcher() is None
    assert len(set(addresses)) < len(addresses)
    return expected


@scenario
def made_afresh():
    class Net(nn.Module):
        def forward(self, x):
            return Probe()(x)

    net = Net()
    for _ in range(200):
        Probe()(net(ones()))
    return [["Net/Probe", Probe.SOURCE], ["Probe", Probe.SOURCE]] * 200


@scenario
def made_afresh_in_a_large_model():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.unused, self.added = chain(300), nn.ModuleList()

        def forward(self, x):
            self.replaced = nn.Sequential(Probe())
            self.added.append(nn.Sequential(Probe()))
            return Probe()(self.added[-1](self.replaced(x)))

    net = Net()
    for _ in range(20):
        net(ones())
    paths = ["Net/replaced/0", "Net/added/{}/0", "Net/Probe"]
    return [[path.format(i), Probe.SOURCE] for i in range(20) for path in paths]


@scenario
def gradient_that_is_gone():
    """As when backward frees a gradient on another thread while the agent is reading it."""
    model = chain(1)
    model.weight = nn.Parameter(torch.ones(2))
    model.weight.grad = gradient = torch.ones(2)
    words = (ctypes.c_size_t * 8).from_address(gradient._cdata)
    index = list(words).index(storage := gradient.untyped_storage()._cdata)
    words[index] = 4096
    model(ones())
    words[index] = storage
    return probes("Sequential", model)


@scenario
def hostile_overrides():
    def fail(*arguments):
        ran.append(arguments)
        raise RuntimeError("the agent ran Python code")

    class Net(nn.Sequential):
        named_modules = modules = children = named_parameters = __hash__ = __eq__ = fail
        _buffers = property(fail, lambda self, value: None)

    ran = []
    net = chain()
    expected = probes("Net", net)
    net.__class__ = Net
    net(ones())
    assert not ran
    return expected


@scenario
def wrappers():
    from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

    class Net(nn.Sequential):
        pass

    net = Net(Probe(), checkpoint_wrapper(chain()))
    net.add_module("module", Probe())
    with torch.no_grad():
        nn.DataParallel(net, device_ids=[0] if DEVICE == "cuda" else None)(ones())
        net(ones())
    return probes("Net", net) * 2


@scenario
def replicas():
    model = chain(1)
    parallel = nn.DataParallel(model)
    for _ in range(3):
        parallel(ones())
    return probes("Sequential", model) * 3 * max(torch.cuda.device_count(), 1)


@scenario
def reused_code_objects():
    expected, addresses = [], []
    for i in range(40):
        code = compile("\n" * i + "x.erfinv()", f"/project/cell_{i % 7}_é€.py", "exec")
        exec(code, {"x": ones()})
        expected.append(["", f"{code.co_filename}:{i + 1}"])
        addresses.append(id(code))
        del code
    assert len(set(addresses)) < len(addresses)
    return expected


@scenario
def generated_and_library_code():
    files = [
        "<string>",
        "<eval_with_key>.3",
        inspect.__file__,
        torch.__file__,
        "/opt/lib/site-packages/timm/layers.py",
        "/usr/lib/python3/dist-packages/timm/layers.py",
        f"/scratch/ab/c{'ab' * 25}7.py",
    ]
    for file in files:
        exec(compile("x.erfinv()", file, "exec"), {"x": ones()})
    return [["", here(-1)]] * len(files)


@scenario
def generator_and_deep_stack():
    def batches():
        yield ones().erfinv(), here()

    def descend(depth):
        return descend(depth - 1) if depth else model(ones())

    model = chain(1)
    _, source = next(batches())
    descend(700)
    return [["", source], *probes("Sequential", model)]


@scenario
def other_thread():
    model = chain()
    if sys.version_info < (3, 12):
        model(ones())  # only the main thread can name modules
    thread = threading.Thread(target=model, args=[ones()])
    thread.start()
    thread.join()
    return probes("Sequential", model) * (1 if sys.version_info >= (3, 12) else 2)


def recomputed(**options):
    model = nn.Sequential(Probe(), Probe(), nn.Linear(8, 8), nn.Tanh()).to(DEVICE)
    checkpoint(model, ones(), **options).sum().backward()
    return probes("Sequential", model) + probes("recomputed/Sequential", model)


SCENARIOS["reentrant_checkpoint"] = lambda: recomputed(use_reentrant=True)
SCENARIOS["checkpoint"] = lambda: recomputed(use_reentrant=False)


def places():
    expected = {}
    for step, (name, function) in enumerate(SCENARIOS.items(), start=1):
        with torch.profiler.record_function(f"ProfilerStep#{step}"):
            expected[name] = {"step": step, "places": function()}
        gc.collect()
    return expected


def shapes():
    shapes = [(), (0,), (3, 4), (1, 2, 1, 2, 1, 2, 3)]
    types = ["float32", "bfloat16", "int64", "bool", "complex64", "float8_e5m2"]
    tensors = [torch.empty(shape, dtype=getattr(torch, t)) for shape in shapes for t in types]
    with torch.profiler.record_function("ProfilerStep#1"):
        for tensor in tensors:
            tensor.is_same_size(tensors[-1])
        torch.nn.functional.linear(ones(2, 8), ones(5, 8))
        ragged = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])
        ragged.relu()
    names = [f"{str(t.dtype).removeprefix('torch.')}{list(t.shape)}" for t in tensors]
    return [f"{name}, {names[-1]}" for name in names]


class Interrupted(Exception):
    pass


def signals():
    """A handler raises at random moments of a loop in which the agent always has new modules."""

    def on_alarm(*_):
        nonlocal is_armed, raised
        if is_armed:
            is_armed = False
            raised += 1
            raise Interrupted

    is_armed, raised, caught = False, 0, 0
    signal.signal(signal.SIGALRM, on_alarm)
    x, deadline = torch.ones(2), time.monotonic() + 30
    for attempt in range(300):
        try:
            is_armed = True
            signal.setitimer(signal.ITIMER_REAL, 200e-6 + attempt * 7e-6)
            while time.monotonic() < deadline:
                chain(8)(x)
        except Interrupted:
            caught += 1
    return {"raised": raised, "caught": caught}


def train(model, optimizer, steps, batch):
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def compiled():
    import torch._dynamo

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.probe, self.last = nn.Linear(8, 8), Probe(), nn.Linear(8, 1)

        FIRST_LINE = inspect.currentframe().f_lineno + 2

        def forward(self, x):
            x = self.probe(self.first(x).tanh())
            torch._dynamo.graph_break()
            return self.last(x)

    torch.manual_seed(0)
    losses = []
    for backend in ["eager", "aot_eager"]:
        torch._dynamo.reset()
        model = torch.compile(Net(), backend=backend)
        losses += train(model, torch.optim.SGD(model.parameters(), 0.1), 4, torch.rand(4, 8))
        del model
    counters = torch._dynamo.utils.counters
    return {
        "losses": losses,
        "graphs": counters["stats"]["unique_graphs"],
        "breaks": sum(counters["graph_break"].values()),
        "sources": [f"{__file__}:{Net.FIRST_LINE + i}" for i in range(3)],
    }


def block_bytes(tensors):
    """As the allocator rounds them; each storage once."""
    local = [getattr(t, "_local_tensor", t) for t in tensors if t is not None]
    sizes = {
        t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in local if t.is_cuda
    }
    return sum(-(-size // 512) * 512 for size in sizes.values())


def holdings(model, optimizer):
    state = [value for values in optimizer.state.values() for value in values.values()]
    return {
        "parameters": block_bytes([*model.parameters(), *model.buffers()]),
        "gradients": block_bytes(parameter.grad for parameter in model.parameters()),
        "optimizer state": block_bytes(state),
    }


def small_model():
    return nn.Sequential(nn.Linear(64, 96), nn.LayerNorm(96), nn.Linear(96, 32))


def roles():
    """Runs out of memory with gradients that no optimizer step has seen."""
    model = small_model()
    model.register_buffer("table", torch.ones(1000))
    model(torch.ones(4, 64))
    model.to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())
    train(model, optimizer, 3, ones(4, 64))
    optimizer.zero_grad()
    model(ones(4, 64)).sum().backward()
    by_module = {
        f"Sequential/{name}": 4 * block_bytes(child.parameters())
        for name, child in model.named_children()
    }
    print(json.dumps({"kinds": holdings(model, optimizer), "modules": by_module}), flush=True)
    try:
        exhaust()
    except torch.cuda.OutOfMemoryError as error:
        raise RuntimeError("training failed") from error


class Greedy(nn.Module):
    def forward(self):
        return torch.empty(1 << 40, device="cuda")


def exhaust(*_):
    """Fails in the first op of a new model."""
    model = nn.Module()
    model.part, model.forward = Greedy(), lambda: model.part()
    model()


def caught_then_other_error():
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        exhaust()
    for _ in range(3):
        ones().sum()
    raise ValueError("unrelated")


def child_out_of_memory():
    with contextlib.suppress(torch.multiprocessing.ProcessRaisedException):
        torch.multiprocessing.spawn(exhaust)


def forked():
    model = nn.Sequential(nn.Linear(8, 8), Probe())
    with torch.no_grad():
        model(ones())
    child = os.fork()
    if not child:
        train(model, torch.optim.SGD(model.parameters(), 0.1), 4, ones())
        sys.exit()
    os.waitpid(child, 0)
    return {"pid": child, "places": probes("Sequential", model)}


def sharded():
    """Under torchrun: FSDP2 if the argument is 2, else FSDP1."""
    import torch.distributed as dist
    from torch.distributed import fsdp

    dist.init_process_group("nccl")
    torch.cuda.set_device(dist.get_rank())
    model = nn.Sequential(small_model(), nn.Sequential(nn.Linear(32, 64), Probe())).cuda()
    if sys.argv[2] == "2":
        for part in [*model, model]:
            fsdp.fully_shard(part)
    else:
        model[0], model[1] = map(fsdp.FullyShardedDataParallel, model)
        model = fsdp.FullyShardedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters())
    train(model, optimizer, 4, ones(4, 64))
    if dist.get_rank() == 0:
        print(
            json.dumps({"kinds": holdings(model, optimizer), "places": probes("Sequential", model)})
        )
    dist.destroy_process_group()


def trainer():
    import transformers

    config = transformers.GPT2Config(
        n_layer=2,
        n_head=2,
        n_embd=32,
        n_positions=16,
        vocab_size=64,
        bos_token_id=0,
        eos_token_id=0,
    )
    model = transformers.GPT2LMHeadModel(config)
    rows = [{"input_ids": torch.arange(16), "labels": torch.arange(16)}] * 16
    arguments = transformers.TrainingArguments(
        "checkpoints",
        max_steps=5,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    with contextlib.redirect_stdout(io.StringIO()):
        transformers.Trainer(model=model, args=arguments, train_dataset=rows).train()
    source = here(-1)
    linear = transformers.pytorch_utils.Conv1D
    paths = [name for name, module in model.named_modules() if isinstance(module, linear)]
    return {"paths": ["GPT2LMHeadModel/" + p.replace(".", "/") for p in paths], "source": source}


if __name__ == "__main__":
    result = globals()[sys.argv[1]]()
    if result is not None:
        print(json.dumps(result))
