"""Runs the job without a pause, and accounts for all of its processes, memory and files."""

import sys
import time
from dataclasses import dataclass
from pathlib import Path

from overhead_jobs import PEER, PLAIN, WITH_OPS, Job, Setup, Turn
from processes import MEGABYTE, Usage, bytes_in, reap_all, summary_of

MILLION = 10**6


@dataclass(frozen=True)
class LongRun:
    out: Path
    turn: Turn
    total_s: float  # from the first step until the results are on disk and the process has gone
    exit_s: float
    cpu_s: float  # of all processes, with Python's start
    follower: Usage
    stored_bytes: int


def run_long(setup: Setup, name: str, model: str, steps: int) -> LongRun:
    job = Job(setup, name, model, "--export", "{out}/trace.json")
    job.read_line()
    turn = job.take_turn(steps)
    job.end()
    gone = time.monotonic()
    usages = reap_all()
    others = [usage for pid, usage in usages.items() if pid != job.process.pid]
    return LongRun(
        out=job.out,
        turn=turn,
        total_s=gone - turn.began,
        exit_s=gone - turn.ended,
        cpu_s=sum(usage.cpu_s for usage in usages.values()),
        follower=Usage(sum(u.cpu_s for u in others), sum(u.peak_bytes for u in others)),
        stored_bytes=bytes_in(job.out, "*.segment") + bytes_in(job.out, "trace.json"),
    )


def check_recording(setup: Setup, run: LongRun) -> None:
    summary = summary_of(setup.build, run.out)
    if summary["lost"] or len(summary["steps"]) < run.turn.steps or not summary["kernels"]["count"]:
        sys.exit(f"overhead: the recording is incomplete; lost: {summary['lost']}")


def count_ops(setup: Setup, model: str) -> int:
    job = Job(setup, PLAIN, model, "--count-ops")
    ops = int(job.read_line())
    job.end()
    reap_all()
    return ops


def million_op_targets(setup: Setup) -> dict[str, bool]:
    steps = -(-MILLION // count_ops(setup, "mlp"))
    runs = {name: run_long(setup, name, "mlp", steps) for name in (PLAIN, PEER, WITH_OPS)}
    plain, peer, ours = runs.values()
    check_recording(setup, ours)
    print(
        "\n| A million ops | Loop | Until results are on disk | CPU time | Job's memory "
        "| Follower's | On disk |\n|---|---|---|---|---|---|---|"
    )
    for name, run in runs.items():
        print(
            f"| {name} | {run.turn.wall_s:.2f} s | {run.total_s:.2f} s | {run.cpu_s:.2f} s "
            f"| {run.turn.peak_bytes / MEGABYTE:.0f} MB "
            f"| {run.follower.peak_bytes / MEGABYTE:.0f} MB "
            f"| {run.stored_bytes / MEGABYTE:.1f} MB |"
        )
    wall = (ours.total_s - plain.total_s) / (peer.total_s - plain.total_s)
    cpu = (ours.cpu_s - plain.cpu_s) / (peer.cpu_s - plain.cpu_s)
    stored = ours.stored_bytes / peer.stored_bytes
    added_bytes = ours.turn.peak_bytes + ours.follower.peak_bytes - plain.turn.peak_bytes
    memory = added_bytes / (peer.turn.peak_bytes - plain.turn.peak_bytes)
    wait = ours.exit_s - plain.exit_s
    return {
        f"all work is {cpu:.3f} of torch.profiler's by CPU time; at most 1/8": cpu <= 1 / 8,
        f"all work is {wall:.3f} of torch.profiler's by the clock; at most 1/8": wall <= 1 / 8,
        f"the tape is 1/{1 / stored:.0f} of the JSON; at most 1/30": stored <= 1 / 30,
        f"added memory, with the follower's, is 1/{1 / memory:.0f}; at most 1/30": memory <= 1 / 30,
        f"the wait after the job is {wait:.2f} s; under 2 s": wait < 2,
    }
