"""Counts device events by the op that launched them, from Chrome traces and without steptape."""

import json
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

from .trial import Json

NO_OP = "(no op)"
NO_LAUNCH = "(no launch)"
PROFILER_KINDS = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "memset"}
TIMELINE_KINDS = {"stream_kernel": "kernel", "stream_copy": "copy", "stream_memset": "memset"}

Counts = Counter[tuple[str, str]]  # by op and kind of event


def read_events(path: Path) -> list[Json]:
    """Decimals, because a float cannot hold these times to the nanosecond."""
    text = path.read_text(encoding="utf-8", errors="replace")
    events: list[Json] = json.loads(text, parse_float=Decimal, strict=False)["traceEvents"]
    return events


def slices(events: list[Json], *categories: str) -> list[Json]:
    return [event for event in events if event["ph"] == "X" and event.get("cat") in categories]


class Ops:
    def __init__(self, ops: list[Json]) -> None:
        self.by_thread: dict[object, list[Json]] = defaultdict(list)
        # Innermost first: the latest to start, then the shortest, then the last in the file.
        for op in reversed(sorted(ops, key=lambda op: (op["ts"], -op["dur"]))):
            self.by_thread[op["tid"]].append(op)

    def around(self, launch: Json | None) -> str:
        if launch is None:
            return NO_LAUNCH
        ops = self.by_thread[launch["tid"]]
        holders = (op["name"] for op in ops if op["ts"] <= launch["ts"] < op["ts"] + op["dur"])
        return next(holders, NO_OP)


def count_profiler_trace(path: Path) -> Counts:
    events = read_events(path)
    ops = Ops(slices(events, "cpu_op", "user_annotation"))
    calls = sorted(slices(events, "cuda_runtime", "cuda_driver"), key=lambda call: -call["ts"])
    earliest = {call["args"].get("correlation"): call for call in calls}
    return Counter(
        (ops.around(earliest.get(work["args"]["correlation"])), PROFILER_KINDS[work["cat"]])
        for work in slices(events, *PROFILER_KINDS)
    )


def count_timeline(path: Path) -> Counts:
    """In `steptape timeline`, a flow leads from each launch to the start of its device event."""
    events = read_events(path)
    ops = Ops(slices(events, "op", "range"))
    starts = {event["id"]: event for event in events if event["ph"] == "s"}
    launches = {(e["pid"], e["tid"], e["ts"]): starts[e["id"]] for e in events if e["ph"] == "f"}
    return Counter(
        (ops.around(launches.get((w["pid"], w["tid"], w["ts"]))), TIMELINE_KINDS[w["cat"]])
        for w in slices(events, *TIMELINE_KINDS)
    )


def count_timeline_nodes(path: Path) -> Counts:
    """By the node that steptape charges, which for a replayed event is not at its launch."""
    return Counter(
        (work["args"].get("node", NO_OP), TIMELINE_KINDS[work["cat"]])
        for work in slices(read_events(path), *TIMELINE_KINDS)
    )


def profiler_kernel_ns(path: Path) -> int:
    return int(1000 * sum(kernel["dur"] for kernel in slices(read_events(path), "kernel")))


def count_profiler_calls(path: Path) -> Counts:
    calls = slices(read_events(path), "cuda_runtime", "cuda_driver")
    return Counter((call["name"], "call") for call in calls)


def profiler_ns_outside_window(path: Path) -> int:
    """How far a device event starts before its launch, or ends after the last CUDA call has. The
    profile must end with a synchronisation."""
    events = read_events(path)
    calls = sorted(slices(events, "cuda_runtime", "cuda_driver"), key=lambda call: -call["ts"])
    launched = {call["args"].get("correlation"): call["ts"] for call in calls}
    end = max((call["ts"] + call["dur"] for call in calls), default=0)
    outside = [0]
    for work in slices(events, *PROFILER_KINDS):
        outside += [launched.get(work["args"]["correlation"], end) - work["ts"]]
        outside += [work["ts"] + work["dur"] - end]
    # The calls are timed by CUPTI and the ops by PyTorch, so the two clocks must agree too.
    ops = slices(events, "cpu_op", "user_annotation")
    if ops and calls:
        outside += [min(op["ts"] for op in ops) - calls[0]["ts"]]
        outside += [calls[-1]["ts"] - max(op["ts"] + op["dur"] for op in ops)]
    return int(1000 * max(outside))


def side_by_side(ours: Counts, theirs: Counts) -> dict[str, tuple[int, int]]:
    return {f"{op} {kind}": (ours[op, kind], theirs[op, kind]) for op, kind in ours | theirs}


def differences(ours: Counts, theirs: Counts) -> dict[str, tuple[int, int]]:
    return {key: pair for key, pair in side_by_side(ours, theirs).items() if pair[0] != pair[1]}
