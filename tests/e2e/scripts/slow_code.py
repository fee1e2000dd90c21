"""Training loops with slow Python in them. Each variant runs in a process of its own.

Prints each one's pid, and the seconds a step spent in each slow function by the job's own clock.
"""

import collections
import copy
import functools
import json
import multiprocessing
import os
import queue
import random
import re
import sys
import threading
import time

import torch

STEPS = 20
spent = collections.Counter()


def timed(function):
    def with_clock(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        spent[function.__name__] += (time.perf_counter() - start) / STEPS
        return result

    return functools.wraps(function)(with_clock)


@timed
def tokenize():
    start = time.perf_counter()
    while time.perf_counter() - start < 0.06:
        re.findall(r"\w+", "some words " * 100)


@timed
def report():
    time.sleep(0.03)


@timed
def download():
    reader, writer = os.pipe()
    threading.Timer(0.05, os.write, [writer, b"x"]).start()
    os.read(reader, 1)
    os.close(reader)
    os.close(writer)


@timed
def augment():
    """Its ops on the host leave no long gap between them."""
    start = time.perf_counter()
    while time.perf_counter() - start < 0.05:
        torch.ones(4).add_(1)


def collate(_):
    tokenize()
    return torch.zeros(1)


def hog():
    while True:
        sum(range(100))


def share_a_core():
    """Holds this thread and a busy process to the same core."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    multiprocessing.get_context("fork").Process(target=hog, daemon=True).start()


def churn():
    """Makes and frees code, frames and threads as fast as it can."""
    start = time.perf_counter()
    while time.perf_counter() - start < 0.05:
        lines = "".join(f"def f{n}(): return f{n + 1}()\n" for n in range(50))
        source = lines + "def f50(): return list(x for x in range(99))\nf0()"
        exec(compile(source, f"/made/up/{'x' * random.randrange(3000)}.py", "exec"), {})
        threading.Thread(target=int).start()


def wait_for_ever(lock):
    lock.acquire()


def hang():
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=wait_for_ever, args=[lock], daemon=True).start()
    print("stuck", flush=True)
    time.sleep(600)  # hang


def save_to_cloud():
    time.sleep(3)


def bleu():
    time.sleep(0.2)


def evaluate(model, inputs):
    with torch.no_grad():
        model.eval()(inputs).sum().item()
        bleu()
        model(inputs).sum().item()
    model.train()


def produce(batches):
    while True:
        time.sleep(0.04)
        batches.put(None)


def train(variant):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Linear(8, 8).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    inputs = torch.ones(4, 8, device=device)
    loader = torch.utils.data.DataLoader(
        range(STEPS),
        collate_fn=collate if variant.startswith("collate") else list,
        num_workers=4 if variant == "collate-fixed" else 0,
    )
    if variant == "gil":
        threading.Thread(target=hog, daemon=True).start()
    if variant == "gil-fixed":
        multiprocessing.get_context("fork").Process(target=hog, daemon=True).start()
    batches = queue.Queue()
    if variant == "queue":
        threading.Thread(target=produce, args=[batches], daemon=True).start()
    for step, _ in enumerate(loader):  # collate
        if variant == "python":
            tokenize()  # tokenize
            report()  # report
        if variant == "crowded" and step == 1:
            share_a_core()
        if variant == "crowded" and step > 1:
            cpu_before = time.thread_time()
            tokenize()
            spent["cpu"] += (time.thread_time() - cpu_before) / STEPS
        if variant == "io":
            download()  # download
        if variant == "io-fixed":
            threading.Thread(target=download).start()
        if variant == "host-ops":
            augment()  # augment
        if variant == "queue":
            torch.cuda._sleep(25_000_000)
            inputs.sum().item()
            batches.get()  # queue
        if variant == "copy":
            copy.deepcopy(list(range(100_000)))  # copy
        if variant == "evaluate" and step % 5 == 4:
            evaluate(model, inputs)
        if variant == "late" and torch.distributed.get_rank() == 1:
            report()
        if variant == "late":
            torch.distributed.all_reduce(inputs)
            inputs.sum().item()
        if variant == "churn":
            churn()
        if variant == "pause" and step == STEPS // 2:
            save_to_cloud()  # save_to_cloud
        if variant == "hang" and step == STEPS // 2:
            hang()
        if device == "cuda":
            torch.cuda._sleep(100_000_000 if variant == "healthy" else 1_000_000)
        model(inputs).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def main():
    if "RANK" in os.environ:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        torch.distributed.init_process_group("nccl")
        train(sys.argv[1])
        torch.distributed.destroy_process_group()
        return
    if len(sys.argv) == 2:
        train(sys.argv[1])
        print(json.dumps({sys.argv[1]: {"pid": os.getpid(), **spent}}))
        return
    # An optimizer would import it in each child.
    __import__("torch._dynamo")
    for variant in sys.argv[1:]:
        if not (pid := os.fork()):
            train(variant)
            print(json.dumps({variant: {"pid": os.getpid(), **spent}}))
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0


main()
