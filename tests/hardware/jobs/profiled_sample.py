"""Usage: profiled_sample.py TRACE [OPTION...]. Runs all of the sample under torch.profiler."""

import sys

import train_pytorch
from job_parts import new_profiler

if __name__ == "__main__":
    trace = sys.argv.pop(1)
    with new_profiler() as profiler:
        train_pytorch.main()
    profiler.export_chrome_trace(trace)
