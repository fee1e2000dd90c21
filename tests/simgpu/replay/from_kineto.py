#!/usr/bin/env python3
"""Turn a PyTorch profiler trace from an NVIDIA GPU into a script for simgpu-replay.

Usage: from_kineto.py TRACE.json[.gz] SCRIPT
"""

from __future__ import annotations

import gzip
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from pathlib import Path
from typing import Any

OPS = {"cpu_op", "user_annotation", "Operator"}
CALLS = {"cuda_runtime": "runtime", "Runtime": "runtime", "cuda_driver": "driver"}
WORK = {
    "kernel": "kernel",
    "Kernel": "kernel",
    "gpu_memcpy": "memcpy",
    "Memcpy": "memcpy",
    "gpu_memset": "memset",
    "Memset": "memset",
}


@dataclass(frozen=True)
class Span:
    index: int
    category: str
    name: str
    thread: tuple[str, str]
    start: int
    end: int
    args: dict[str, Any]


class Turn(IntEnum):
    """The order of actions at one instant. A span holds its start but not its end."""

    END_CALL = 0
    END_OP = 1
    BEGIN_OP = 2
    BEGIN_CALL = 3
    WORK = 4


@dataclass(frozen=True, order=True)
class Action:
    time: int
    turn: Turn
    tie: tuple[int, ...]
    span: int
    opens: bool


def read_spans(path: Path) -> list[Span]:
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    # A double cannot hold the nanoseconds of an epoch time.
    document = json.loads(data, parse_float=Decimal)
    spans: list[Span] = []
    for event in document["traceEvents"] if isinstance(document, dict) else document:
        category = event.get("cat")
        if event.get("ph") == "X" and (category in OPS or category in CALLS or category in WORK):
            start = round(Decimal(event["ts"]) * 1000)
            end = start + round(Decimal(event.get("dur", 0)) * 1000)
            name = event["name"].replace("\n", " ")
            thread = str(event["pid"]), str(event["tid"])
            spans.append(
                Span(len(spans), category, name, thread, start, end, event.get("args", {}))
            )
    return spans


def host_actions(span: Span) -> Iterator[Action]:
    """Longer spans open first and close last. An empty one closes as soon as it has opened."""
    is_op = span.category in OPS
    begin, end = (Turn.BEGIN_OP, Turn.END_OP) if is_op else (Turn.BEGIN_CALL, Turn.END_CALL)
    yield Action(span.start, begin, (-span.end, span.index, 0), span.index, True)
    if span.end > span.start:
        yield Action(span.end, end, (-span.start, -span.index), span.index, False)
    else:
        yield Action(span.start, begin, (-span.end, span.index, 1), span.index, False)


def describe_call(span: Span) -> str:
    if "cbid" not in span.args:
        raise ValueError(f"{span.name} has no CUPTI callback id; is the trace from an NVIDIA GPU?")
    correlation = span.args.get("correlation", 0)
    return f"{CALLS[span.category]} {span.args['cbid']} {correlation} {span.name}"


def describe_work(span: Span) -> str:
    kind, args = WORK[span.category], span.args
    device = args.get("device", args.get("inDevice", span.thread[0]))
    start, end = (span.start, max(span.end, 0)) if span.start > 0 else (0, 0)
    common = f"{kind} {device} {args.get('stream', 0)} {args.get('correlation', 0)} {start} {end}"
    if kind == "kernel":
        return f"{common} {span.name}"
    if kind == "memset":
        return f"{common} {args.get('bytes', 0)}"
    sides = re.search(r"\((.+) -> (.+)\)", span.name.lower())
    source, target = (
        side if side in ("pageable", "pinned") else "device"
        for side in (sides.groups() if sides else ("device", "device"))
    )
    devices = f"{args.get('fromDevice', device)} {args.get('toDevice', device)}"
    return f"{common} {args.get('bytes', 0)} {source} {target} {devices}"


def convert(spans: list[Span]) -> Iterator[str]:
    host = sorted((s for s in spans if s.category not in WORK), key=lambda span: span.start)
    launches = {s.args.get("correlation"): s for s in reversed(host) if s.category in CALLS}
    threads = {thread: n for n, thread in enumerate(dict.fromkeys(s.thread for s in host))}
    first_time = min((span.start for span in spans if span.start > 0), default=0)

    # Work is recorded by the thread that launched it, or from the outset if that is not known.
    owners = {span.index: threads[span.thread] for span in host}
    actions = [action for span in host for action in host_actions(span)]
    for span in (s for s in spans if s.category in WORK):
        launch = launches.get(span.args.get("correlation", -1))
        owners[span.index] = threads[launch.thread] if launch else 0
        actions.append(
            Action(launch.start if launch else first_time, Turn.WORK, (), span.index, True)
        )

    opening_lines: dict[int, int] = {}
    for line_number, action in enumerate(sorted(actions), start=1):
        span = spans[action.span]
        if not action.opens:
            text = f"end {opening_lines[span.index]}"
        elif span.category in WORK:
            text = describe_work(span)
        else:
            opening_lines[span.index] = line_number
            text = describe_call(span) if span.category in CALLS else f"range {span.name}"
        yield f"{action.time} {owners[span.index]} {text}\n"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        Path(sys.argv[2]).write_text("".join(convert(read_spans(Path(sys.argv[1])))), "utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"from_kineto.py: {error}")


if __name__ == "__main__":
    main()
