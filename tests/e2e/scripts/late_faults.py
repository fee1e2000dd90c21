"""late_faults.py FAULT: a launch-bound loop that goes wrong at step 5,000.

It prints the lines that are to blame, by the names in their comments.
"""

import gc
import json
import sys
import time
from pathlib import Path

import torch
from torch import nn

FAULT, FIRST = sys.argv[1], 5000
MORE_STEPS = 1000 if FAULT.endswith("leak") else 100
LINES = {
    line.split("# ")[-1].strip(): f"{__file__}:{number}"
    for number, line in enumerate(Path(__file__).read_text().splitlines(), 1)
    if "  # " in line
}
print(json.dumps(LINES), flush=True)


def tokenize():
    began = time.perf_counter()
    while time.perf_counter() - began < 0.03:
        pass


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return FIRST + MORE_STEPS

    def __getitem__(self, index):
        if FAULT == "input" and index >= FIRST:
            time.sleep(0.03)
        return torch.zeros(8, dtype=torch.long)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(32, 16), nn.Embedding(8, 16)
        self.head = nn.Linear(16, 16)

    def forward(self, tokens):
        words = self.words(tokens)  # words
        places = self.places(tokens)  # places
        return self.head(words + places).relu()  # head


class Cycle:
    def __init__(self, tensor):
        self.tensor, self.me = tensor, self


def main():
    net, kept = Net().cuda(), []
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    heap = [[i] for i in range(500_000)] if FAULT == "collector" else None
    gc.disable()
    loader = torch.utils.data.DataLoader(Samples(), batch_size=None)
    for step, tokens in enumerate(loader):  # loader
        fault = FAULT if step >= FIRST else None
        if fault == "python":
            tokenize()  # tokenize
        if fault == "python" and step == FIRST:
            time.sleep(3)  # sleep
        tokens = tokens.cuda()
        if fault == "large_batch":
            tokens = tokens.expand(1 << 19, 8)
        loss = net(tokens).sum()
        loss.backward()
        if fault == "sync":
            torch.cuda._sleep(20_000_000)
            loss.item()  # item
            for _ in range(2000):
                loss.neg()
        elif fault == "collector":
            gc.collect()  # collect
        elif fault == "leak":
            kept.append(torch.ones(1 << 19, device="cuda"))  # leak
        elif fault == "small_leak":
            kept.append(torch.ones(1 << 14, device="cuda"))  # small_leak
        elif fault == "unrolled":
            kept = [torch.ones(1 << 17, device="cuda") for _ in range(2000)]  # unrolled
        elif fault == "cycle":
            Cycle(torch.ones(1 << 22, device="cuda"))  # cycle
        elif fault == "python" and step == FIRST + 7:
            torch.ones(1 << 24, device="cuda")  # peak
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()
    print(json.dumps({"peak": torch.cuda.max_memory_allocated(), "heap": bool(heap)}))


main()
