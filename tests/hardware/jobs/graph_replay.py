"""Usage: graph_replay.py eager|graph COUNT. Each step runs a few ops, or replays them."""

import sys

import torch
from job_parts import DEVICE


def main() -> None:
    mode, count = sys.argv[1], int(sys.argv[2])
    inputs, weights, copy = (torch.ones(256, 256, device=DEVICE) for _ in range(3))
    bias = torch.ones(256, device=DEVICE)

    def run_ops() -> None:
        copy.copy_(torch.addmm(bias, inputs, weights).sigmoid())
        copy.sum(dim=1)

    # A capture needs a side stream on which cuBLAS has already set itself up.
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        run_ops()
        graph = torch.cuda.CUDAGraph()
        if mode == "graph":
            with torch.cuda.graph(graph, stream=stream):
                run_ops()
        repeat = graph.replay if mode == "graph" else run_ops
        for step in range(count):
            with torch.profiler.record_function(f"ProfilerStep#{step}"):
                repeat()
    torch.cuda.synchronize()


if __name__ == "__main__":
    main()
