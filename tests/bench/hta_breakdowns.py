"""Usage: hta_breakdowns.py FOLDER. The peer's side of the import benchmark.

Loads the folder's trace with HolisticTraceAnalysis and computes its temporal and kernel
breakdowns. The last line of output says how much it read.
"""

import json
import sys
from importlib.metadata import version

from hta.trace_analysis import TraceAnalysis


def main() -> None:
    analysis = TraceAnalysis(trace_dir=sys.argv[1])
    temporal = analysis.get_temporal_breakdown(visualize=False)
    analysis.get_gpu_kernel_breakdown(visualize=False)
    span_us = float(temporal["kernel_time(us)"].sum())
    print(json.dumps({"version": version("HolisticTraceAnalysis"), "span_us": span_us}))


if __name__ == "__main__":
    main()
