"""Records 200 million records at a million a second, and watches memory, disk and losses. Then
compares the follower and the commands on two runs, of which one has ten times the steps.

Exits with 1 if a target is missed.
"""

import argparse
import select
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from processes import (
    MEGABYTE,
    Cost,
    bytes_in,
    children_of,
    judge,
    measure,
    peak_resident_bytes,
    resident_bytes,
    summary_of,
)

OPS_PER_STEP = 150
# An op's begin and end, a block given out and taken back, a launch's begin and end, and its kernel.
RECORDS_PER_STEP = 7 * OPS_PER_STEP
RECORDS_PER_SECOND = 10**6
MAX_SIZE = 64 << 20
# "Flat": the second half of the run may exceed the first by this much.
MOST_GROWTH = 1.1

LENGTH_RATIO = 10
TINY_STEP_US = 25
# From the short run to the long one. Time may grow by this much beyond the steps.
MOST_MEMORY_RATIO = 1.25
MOST_TIME_RATIO = 1.5
COMMANDS = [
    "summary",
    "summary --json",
    "advise",
    "diff RUN",
    "report -o PAGE",
    "ranks",
    "top --once",
    "steps",
    "steps --json",
    "steps --csv",
]


@dataclass(frozen=True)
class Sample:
    job: int
    follower: int
    disk: int


def name_of(pid: int) -> str:
    return Path(f"/proc/{pid}/comm").read_text().strip()


def watch(run: "subprocess.Popen[str]", out: Path) -> tuple[list[Sample], str, float]:
    """Returns the samples, the job's last line, and the wait from that line to the end of `run`."""
    assert run.stdout and run.stdout.readline() == "ready\n"
    children = {name_of(pid): pid for pid in children_of(run.pid)}
    samples = []
    while not select.select([run.stdout], [], [], 1)[0]:
        job, follower = (resident_bytes(children[name]) for name in ("test-trainer", "steptape"))
        samples.append(Sample(job, follower, bytes_in(out)))
    ended = time.monotonic()
    run.wait()
    return samples, run.stdout.readline(), time.monotonic() - ended


def growth_targets(samples: list[Sample]) -> dict[str, bool]:
    targets = {}
    for what in ("job", "follower", "disk"):
        sizes = [getattr(sample, what) / MEGABYTE for sample in samples]
        early, late = max(sizes[: len(sizes) // 2]), max(sizes[len(sizes) // 2 :])
        text = f"{what}: at most {early:.1f} MB in the first half, {late:.1f} MB in the second"
        targets[text] = late <= MOST_GROWTH * early
    return targets


def run_command(build: Path, out: Path, *flags: str) -> list[str]:
    programs = build / "bin"
    command = [f"{programs}/simgpu", "--", f"{programs}/steptape", "run", "--quiet", "-o", str(out)]
    return [*command, *flags, "--", f"{programs}/test-trainer", "gpu=1"]


def followers_peak(build: Path, out: Path, steps: int) -> int:
    """With the results that it writes at the end."""
    command = [*run_command(build, out), f"steps={steps}", "ops=1", f"step_us={TINY_STEP_US}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout and run.stdout.readline() == "ready\n"
        (follower,) = (pid for pid in children_of(run.pid) if name_of(pid) == "steptape")
        peak = 0
        while run.poll() is None:
            peak = max(peak, peak_resident_bytes(follower))
            time.sleep(0.01)
    return peak


def costs_of_length(build: Path, steps: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory(prefix="steptape-soak-") as folder:
        out = Path(folder, "out")
        costs = {"the follower": Cost(0, 0, followers_peak(build, out, steps))}
        first_line = f"{steps} steps, from"
        assert first_line in next(out.glob("*/summary.txt")).read_text(), "steps were lost"
        paths = {"RUN": str(out), "PAGE": f"{folder}/page.html"}
        for command in COMMANDS:
            words = [paths.get(word, word) for word in command.split()]
            costs[command], _ = measure(build / "bin/steptape", *words, out, keeps_output=False)
    return costs


def length_targets(build: Path, steps: int) -> dict[str, bool]:
    short, long = (costs_of_length(build, count) for count in (steps // LENGTH_RATIO, steps))
    targets = {}
    for what, cost in long.items():
        before = short[what]
        ratio = cost.peak_bytes / before.peak_bytes
        text = f"{what}: {before.peak_bytes / MEGABYTE:.1f} MB at {steps // LENGTH_RATIO} steps, "
        text += f"{cost.peak_bytes / MEGABYTE:.1f} MB at {steps} ({ratio:.2f} times)"
        text += f"; {before.cpu_s:.2f} s and {cost.cpu_s:.2f} s" if cost.cpu_s else ""
        is_linear = cost.cpu_s <= MOST_TIME_RATIO * LENGTH_RATIO * before.cpu_s
        targets[text] = ratio <= MOST_MEMORY_RATIO and is_linear
    return targets


def rate_targets(build: Path, least_records: int) -> dict[str, bool]:
    steps = -(-least_records // RECORDS_PER_STEP)
    step_us = RECORDS_PER_STEP * 10**6 // RECORDS_PER_SECOND
    with tempfile.TemporaryDirectory(prefix="steptape-soak-") as folder:
        out = Path(folder)
        command = run_command(build, out, "--max-size", str(MAX_SIZE))
        command += [f"steps={steps}", f"ops={OPS_PER_STEP}", f"step_us={step_us}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
            samples, last_line, wait = watch(run, out)
        summary = summary_of(build, out)
        disk = max(bytes_in(out), *(sample.disk for sample in samples))

    kernels = summary["kernels"]["count"]
    records = len(summary["steps"]) * RECORDS_PER_STEP
    rate = records / sum(step["wall_ns"] for step in summary["steps"]) * 1e9
    is_whole = not summary["lost"] and [len(summary["steps"]), kernels] == [
        int(word) for word in last_line.split()[:2]
    ]
    targets = {
        f"{records} records, {rate:.0f} a second": rate >= 0.99 * RECORDS_PER_SECOND,
        f"{len(summary['steps'])} steps and {kernels} kernels; lost: {summary['lost']}": is_whole,
        f"at most {disk / MEGABYTE:.1f} MB on disk, of {MAX_SIZE / MEGABYTE:.1f}": disk <= MAX_SIZE,
        f"the wait after the job is {wait:.2f} s; under 2 s": wait < 2,
    }
    return targets | growth_targets(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--records", type=int, default=200 * 10**6, help="0 leaves that part out")
    parser.add_argument("--steps", type=int, default=3 * 10**6, help="of the long run; or 0")
    args = parser.parse_args()
    # First, since a child's peak starts from ours, and the other part loads a list of steps.
    targets = length_targets(args.build, args.steps) if args.steps else {}
    targets |= rate_targets(args.build, args.records) if args.records else {}
    sys.exit(0 if judge(targets) else 1)


if __name__ == "__main__":
    main()
