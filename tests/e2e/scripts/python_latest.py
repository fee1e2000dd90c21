"""Jobs that call steptape.latest(). The first argument names one. Each prints a line of JSON."""

import itertools
import json
import os
import sys
import time

import steptape


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition(figures := steptape.latest()):
        assert time.monotonic() < deadline, figures
        time.sleep(0.01)
    return figures


def take_steps(count):
    for _ in range(count):
        with steptape.range("work"):
            time.sleep(0.002)
        steptape.step()
    return wait_for(lambda figures: figures.get("steptape/steps_total") == count)


def plain(steps):
    assert steptape.latest() == {}
    figures = take_steps(int(steps))
    steptape.latest().clear()
    assert steptape.latest(), "the caller has changed the module's own dict"
    if not (child := os.fork()):
        os._exit(bool(steptape.latest()))
    assert os.waitpid(child, 0)[1] == 0, "a child has its parent's figures"
    print(json.dumps(figures), flush=True)
    sys.stdin.readline()


def setting_up():
    steptape.latest()
    until = time.time() + 2.5
    for number in itertools.count():
        with steptape.range("".join(chr(ord("a") + int(digit)) for digit in str(number))):
            time.sleep(0.02)
        if (figures := steptape.latest()).get("steptape/updated_timestamp_seconds", 0) > until:
            return print(json.dumps(figures))


def stopped(stop_file):
    take_steps(3)
    open(stop_file, "w").close()
    print(json.dumps(wait_for(lambda figures: not figures)))


def stalled(flag):
    """The figures are in memory, so a file system that stops answering does not stop the call."""
    take_steps(3)
    open(flag, "w").close()
    sys.stdin.readline()
    print(json.dumps(steptape.latest()), flush=True)
    os.remove(flag)


def pytorch():
    import torch

    graphs = []

    def count_ops(graph, _inputs):
        graphs.append(sum(node.op.startswith("call") for node in graph.graph.nodes))
        return graph.forward

    @torch.compile(backend=count_ops, fullgraph=True)
    def compiled(x):
        return x.sin() + len(steptape.latest())

    model = torch.nn.Linear(256, 256, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(12):
        model(torch.ones(64, 256, device="cuda")).sum().backward()
        optimizer.step()
    torch.cuda.synchronize()
    assert compiled(torch.zeros(1)) == 0
    synchronised = time.time()
    figures = wait_for(
        lambda now: now.get("steptape/updated_timestamp_seconds", 0) > synchronised + 1
    )
    assert compiled(torch.zeros(1)) == 0 and graphs == [2], graphs
    allocator = [torch.cuda.memory_allocated(), torch.cuda.memory_reserved()]
    print(json.dumps([figures, *allocator, torch.cuda.max_memory_allocated()]), flush=True)
    sys.stdin.readline()


globals()[sys.argv[1]](*sys.argv[2:])
