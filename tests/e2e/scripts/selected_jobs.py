"""Jobs whose steps or blocks are hard to follow while ops are off."""

import sys

import torch


def make_trainer(device):
    model = torch.nn.Linear(8, 8, device=device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    inputs = torch.ones(4, 8, device=device)

    def train():
        model(inputs).sum().backward()
        optimizer.step()

    return train


def turns(order):
    trainers = {letter: make_trainer("cpu") for letter in set(order)}
    for letter in order:
        trainers[letter]()


def graph():
    train = make_trainer("cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            train()
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        train()
    for _ in range(200):
        captured.replay()
    torch.cuda.synchronize()


def reuse():
    train, held = make_trainer("cuda"), []
    for step in range(8):
        if step == 5:
            torch.empty(1 << 26, device="cuda")
            held.append(torch.empty(1 << 26, device="cuda"))
            print(f"{__file__}:{sys._getframe().f_lineno - 1}")
            held.append(torch.empty(1 << 25, device="cuda"))
        train()


globals()[sys.argv[1]](*sys.argv[2:])
