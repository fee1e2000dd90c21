"""Usage: beside_subscriber.py LIBRARY TRACE. Counts the kernels that reach the injected probe
library before, under and after torch.profiler, for the same work each time."""

import ctypes
import json
import sys
from pathlib import Path

import torch
from facts import fact
from job_parts import DEVICE, new_profiler

LAUNCHES = 20


def main() -> None:
    flushed_kernels = ctypes.CDLL(sys.argv[1]).client_flushed_kernels
    flushed_kernels.restype = ctypes.c_int64
    values = torch.ones(1024, device=DEVICE)
    torch.cuda.synchronize()

    def launch() -> None:
        for _ in range(LAUNCHES):
            values.sigmoid_()
        torch.cuda.synchronize()

    start = flushed_kernels()
    launch()
    before = flushed_kernels()
    fact("before", before - start)

    with new_profiler() as profiler:
        launch()
    during = flushed_kernels()
    fact("during", during - before)
    profiler.export_chrome_trace(sys.argv[2])
    events = json.loads(Path(sys.argv[2]).read_text())["traceEvents"]
    fact("profiler", sum(event.get("cat") == "kernel" for event in events))

    launch()
    fact("after", flushed_kernels() - during)


if __name__ == "__main__":
    main()
