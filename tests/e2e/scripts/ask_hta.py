"""Asks HolisticTraceAnalysis, and prints JSON last. Usage: ask_hta.py QUESTION PATH..."""

import json
import sys

from hta.trace_analysis import TraceAnalysis


def critical_paths(*traces):
    """The correlation ids of the device work on each."""
    paths = []
    for trace in traces:
        analysis = TraceAnalysis(trace_files={0: trace}, trace_dir="/")
        graph, has_succeeded = analysis.critical_path_analysis(0, annotation="", instance_id=None)
        assert has_succeeded
        rows = analysis.t.get_trace(0).loc[sorted(graph.critical_path_events_set)]
        paths.append(rows[rows.stream > 0].correlation.tolist())
    return paths


def breakdowns(*folders):
    """By rank."""
    answers = []
    for folder in folders:
        analysis = TraceAnalysis(trace_dir=folder)
        table = analysis.get_temporal_breakdown(visualize=False).set_index("rank")
        answers.append(json.loads(table.to_json(orient="index")))
    return answers


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
