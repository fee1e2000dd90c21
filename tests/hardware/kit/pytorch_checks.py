"""Checks of steptape against PyTorch's own profiler and memory statistics."""

import json
import math
from collections import Counter
from pathlib import Path

from .recording import (
    record,
    summarise,
    tape_folder,
    verify_complete,
    verify_peaks,
    verify_step_count,
)
from .results import save_profiler_trace
from .traces import (
    Counts,
    count_profiler_trace,
    count_timeline,
    count_timeline_nodes,
    differences,
    profiler_kernel_ns,
    side_by_side,
)
from .trial import STEPTAPE, Json, NotApplicable, Trial, Variables, Word, job

STEPS = 5
# Two runs of short kernels differ by tens of percent; a wrong unit or clock differs by far more.
MOST_TIME_RATIO = 2
GRAPH_REPLAYS = 20
GRAPH_OPS = {"aten::addmm", "aten::sigmoid", "aten::copy_", "aten::sum"}


def sample_arguments(model: str) -> list[Word]:
    return ["--model", model, "--steps", STEPS]


def record_sample(
    trial: Trial, model: str, variables: Variables | None = None, name: str = "run"
) -> Json:
    command = job("train_pytorch.py", *sample_arguments(model))
    ended, summary = record(trial, name, *command, variables=variables)
    printed = json.loads(ended.stdout.splitlines()[-1])
    trial.figures["losses"] = list(map(str, printed["losses"]))  # JSON has no NaN
    verify_complete(trial, summary)
    verify_step_count(trial, summary, STEPS)
    verify_peaks(trial, summary, printed["peak_bytes"]["0"])
    trial.verify(
        trial.setting.is_simulated or all(0 < loss < math.inf for loss in printed["losses"]),
        f"the losses are {printed['losses']}",
    )
    return summary


def timeline(trial: Trial, name: str, step: int) -> Path:
    file = trial.folder / f"{name}.{step}.json"
    trial.run(STEPTAPE, "timeline", "--step", step, "-o", file, tape_folder(trial, name))
    return file


def count_tape(trial: Trial) -> Counts:
    """The summary lists only ten ops, so all of them are counted in the timelines."""
    return sum((count_timeline(timeline(trial, "run", step)) for step in range(STEPS)), Counter())


def verify_summary(trial: Trial, summary: Json, counts: Counts, source: str) -> None:
    for key, kind in (("kernels", "kernel"), ("memcpys", "copy"), ("memsets", "memset")):
        ours, theirs = summary[key]["count"], sum(n for (_, k), n in counts.items() if k == kind)
        trial.verify(
            ours == theirs, f"the summary of {source} has {ours} {key}, the trace {theirs}"
        )
    for row in summary["top_ops"]:
        theirs = sum(n for (op, _), n in counts.items() if op == row["op"])
        trial.verify(
            row["device_events"] == theirs, f"{source} has {row}; the trace has {theirs} events"
        )


def beside_profiler(model: str, trial: Trial) -> str:
    """Two runs of one script, so that neither tool depends on the other."""
    trace = trial.folder / "trace.json"
    trial.run(*job("profiled_sample.py", trace, *sample_arguments(model)))
    save_profiler_trace(trial.setting.output, trace)
    theirs = count_profiler_trace(trace)
    summary = record_sample(trial, model)
    ours = count_tape(trial)
    our_ns, their_ns = summary["kernels"]["sum_ns"], profiler_kernel_ns(trace)
    trial.figures["events_in_steptape_and_profiler"] = side_by_side(ours, theirs)
    trial.figures["kernel_ns"] = {"steptape": our_ns, "profiler": their_ns}

    trial.verify(ours == theirs, f"steptape and torch.profiler differ: {differences(ours, theirs)}")
    verify_summary(trial, summary, theirs, "the tape")
    verify_summary(trial, summarise(trial, trace), theirs, "the import")
    trial.verify(
        max(our_ns, their_ns) <= MOST_TIME_RATIO * min(our_ns, their_ns),
        f"kernels took {our_ns} ns on the tape, but {their_ns} ns in the trace",
    )
    return (
        f"{ours.total()} device events of {len({op for op, _ in ours})} ops, and both peaks, are "
        f"equal; kernel time is {our_ns / their_ns:.3f} of torch.profiler's"
    )


def two_gpus(trial: Trial) -> str:
    if trial.setting.machine.get("devices", 1) < 2:
        raise NotApplicable("the sample's split model needs two GPUs")
    summary = record_sample(trial, "split")
    trial.figures["devices"] = summary["devices"]
    trial.verify(list(summary["devices"]) == ["0", "1"], f"work ran on {list(summary['devices'])}")
    return "both GPUs have device events, each with its launch"


def outside_bytes(summary: Json) -> int:
    """What libraries such as cuBLAS take from the driver for themselves."""
    driver = summary["driver_memory"].get("0", {}).get("peak_allocated_bytes", 0)
    return int(driver - summary["memory"]["0"]["peak_reserved_bytes"])


def expandable_segments(trial: Trial) -> str:
    """This allocator uses cuMemCreate, whose memory must be counted once and not twice."""
    summary = record_sample(trial, "mlp", {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
    found = outside_bytes(summary)
    expected = outside_bytes(record_sample(trial, "mlp", name="plain"))
    text = f"{found} bytes are outside PyTorch, and {expected} with its usual segments"
    trial.verify(found == expected, text)
    return f"both peaks are equal; {text}"


def graph_replay(trial: Trial) -> str:
    """Replaying a capture must charge each op with what running it again would."""
    counts = {}
    for mode in ("eager", "graph"):
        _, summary = record(trial, mode, *job("graph_replay.py", mode, GRAPH_REPLAYS))
        verify_complete(trial, summary)
        unmapped = summary["graph_events_without_op"]
        trial.verify(not unmapped, f"{unmapped} replayed events were not traced to their capture")
        counts[mode] = count_timeline_nodes(timeline(trial, mode, GRAPH_REPLAYS // 2))
    replayed, eager = counts["graph"], counts["eager"]
    trial.figures["events_replayed_and_eager"] = side_by_side(replayed, eager)
    trial.verify({node for node, _ in eager} == GRAPH_OPS, f"an eager step has {dict(eager)}")
    trial.verify(
        replayed == eager, f"replayed and eager steps differ: {differences(replayed, eager)}"
    )
    return f"a replay's {replayed.total()} device events go to the same ops as an eager step's"
