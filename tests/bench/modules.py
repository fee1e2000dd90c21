"""Shows that naming modules takes linear time, and that the summary's own cost is about right."""

import argparse
import math
import statistics
import sys
import tempfile
from pathlib import Path

from processes import judge, measure, summary_of

JOB = Path(__file__).with_name("module_job.py")
SMALL, LARGE = 100, 10_000
ROUNDS = 3
ALL_STEPS = ("--max-overhead", "off")


def recorded(build: Path, size: int, *options: str) -> tuple[float, float]:
    """A step's median CPU time, and what the summary says that ops add to one, or NaN."""
    with tempfile.TemporaryDirectory(prefix="steptape-modules-") as out:
        recorder = [f"{build}/bin/steptape", "run", "--quiet", "-o", out, *options, "--"]
        _, step_ns = measure(*recorder, sys.executable, JOB, str(size))
        own_cost = summary_of(build, Path(out))["own_cost"]
    return float(step_ns), own_cost.get("per_step_with_ops_ns") or math.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    build = parser.parse_args().build
    rounds = []
    for _ in range(ROUNDS):
        small, large = (recorded(build, size, *ALL_STEPS)[0] for size in (SMALL, LARGE))
        # By default few steps have ops, so the median one has none.
        without_ops, claimed = recorded(build, LARGE)
        rounds.append((large / small, claimed / (large - without_ops)))
    growths, claims = zip(*rounds, strict=True)
    growth = statistics.median(growths)
    claim = math.nan if any(map(math.isnan, claims)) else statistics.median(claims)
    targets = {
        f"{LARGE} modules take {growth:.2f} times as long as {SMALL}; under 1.3": growth < 1.3,
        f"the summary's cost of ops is {claim:.2f} of the true one; 0.8 to 1.25": (
            0.8 <= claim <= 1.25
        ),
    }
    sys.exit(0 if judge(targets) else 1)


if __name__ == "__main__":
    main()
