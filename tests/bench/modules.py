"""Shows that naming modules takes linear time, and that the summary's own cost is about right."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from processes import judge, measure, summary_of

JOB = Path(__file__).with_name("module_job.py")
SMALL, LARGE = 100, 10_000
ROUNDS = 3


def recorded(build: Path, size: int) -> tuple[float, float]:
    """A step's CPU time, and what the summary says that recording it cost."""
    with tempfile.TemporaryDirectory(prefix="steptape-modules-") as out:
        recorder = [f"{build}/bin/steptape", "run", "--quiet", "-o", out, "--"]
        _, step_ns = measure(*recorder, sys.executable, JOB, str(size))
        summary = summary_of(build, Path(out))
    timed_steps = len(summary["steps"]) - 1
    return float(step_ns), summary["own_cost"]["estimated_ns"] / timed_steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    build = parser.parse_args().build
    rounds = []
    for _ in range(ROUNDS):
        plain = float(measure(sys.executable, JOB, str(LARGE))[1])
        (small, _), (large, claimed) = recorded(build, SMALL), recorded(build, LARGE)
        rounds.append((large / small, 1 - plain / large, claimed / large))
    growth, share, claimed = map(statistics.median, zip(*rounds, strict=True))
    targets = {
        f"{LARGE} modules take {growth:.2f} times as long as {SMALL}; under 1.3": (growth < 1.3),
        f"recording is {share:.0%} of a step, and the summary says {claimed:.0%}; within half": (
            abs(claimed - share) < share / 2
        ),
    }
    sys.exit(0 if judge(targets) else 1)


if __name__ == "__main__":
    main()
