"""Records 200 million records at a million a second, and watches memory, disk and losses.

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

from processes import MEGABYTE, bytes_in, children_of, judge, resident_bytes, summary_of

OPS_PER_STEP = 1500
# An op's begin and end, a block given out and taken back, a launch's begin and end, and its kernel.
RECORDS_PER_STEP = 7 * OPS_PER_STEP
RECORDS_PER_SECOND = 10**6
MAX_SIZE = 64 << 20
# "Flat": the second half of the run may exceed the first by this much.
MOST_GROWTH = 1.1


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--records", type=int, default=200 * 10**6)
    args = parser.parse_args()
    steps = -(-args.records // RECORDS_PER_STEP)
    step_us = RECORDS_PER_STEP * 10**6 // RECORDS_PER_SECOND
    with tempfile.TemporaryDirectory(prefix="steptape-soak-") as folder:
        out, programs = Path(folder), args.build / "bin"
        command = [f"{programs}/simgpu", "--", f"{programs}/steptape", "run", "--quiet"]
        command += ["-o", folder, "--max-size", str(MAX_SIZE), "--", f"{programs}/test-trainer"]
        command += ["gpu=1", f"steps={steps}", f"ops={OPS_PER_STEP}", f"step_us={step_us}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
            samples, last_line, wait = watch(run, out)
        summary = summary_of(args.build, out)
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
    sys.exit(0 if judge(targets | growth_targets(samples)) else 1)


if __name__ == "__main__":
    main()
