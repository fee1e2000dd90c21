"""Times `steptape show` beside TensorFlow's tfprof on a profile of a million records.

Run it with the Python of `tools/env tfprof`. Exits with 1 if a target is missed or a sum differs.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from processes import MEGABYTE, Cost, bytes_in, combine, judge, measure

PEER = Path(__file__).resolve().with_name("tfprof_peer.py")
VIEWS = ["scope", "op", "graph", "code"]
STEPS = 50
LEAST_SPEEDUP = 5


def ask_peer(*arguments: str | Path) -> tuple[Cost, Any]:
    cost, said = measure(sys.executable, PEER, *arguments)
    return cost, json.loads(said.splitlines()[-1])


def time_each(steptape: Path, path: Path) -> dict[str, Cost]:
    return {view: measure(steptape, "show", view, "--all", path)[0] for view in VIEWS}


def check_figures(steptape: Path, path: Path, theirs: Any) -> None:
    for view in VIEWS:
        ours = json.loads(measure(steptape, "show", view, "--json", path)[1])["root"]
        if not all(ours[key] == total > 0 for key, total in theirs[view]["totals"].items()):
            sys.exit(f"views_speed: {view} has {ours}, and tfprof {theirs[view]['totals']}")


def compare(steptape: Path, path: Path, rounds: int) -> dict[str, bool]:
    # The peer runs midway, so that a slow spell of the machine does not fall on one side only.
    costs = [time_each(steptape, path) for _ in range(rounds // 2)]
    peer, theirs = ask_peer("time", path)
    costs += [time_each(steptape, path) for _ in range(rounds - len(costs))]
    check_figures(steptape, path, theirs)

    size = bytes_in(path) if path.is_dir() else path.stat().st_size
    load = theirs["load"]
    print(f"\n{path.name}, {size / MEGABYTE:.0f} MB; tfprof loads it in {load['wall_s']:.2f} s")
    print(f"{'':<8}{'tfprof':>27}{'steptape':>27}")
    print(f"{'':<8}" + f"{'wall s':>9}{'CPU s':>9}{'peak MB':>9}" * 2)
    targets = {}
    for view in VIEWS:
        ours = combine([cost[view] for cost in costs], statistics.median)
        wall_s, cpu_s = (load[key] + theirs[view][key] for key in ("wall_s", "cpu_s"))
        cells = [
            f"{cost.wall_s:>9.2f}{cost.cpu_s:>9.2f}{cost.peak_bytes / MEGABYTE:>9.0f}"
            for cost in (Cost(wall_s, cpu_s, peer.peak_bytes), ours)
        ]
        print(f"{view:<8}{''.join(cells)}", flush=True)
        text = f"{path.name}, {view}: {wall_s / ours.wall_s:.1f} times as fast"
        text += f" ({cpu_s / ours.cpu_s:.1f} by CPU time); at least {LEAST_SPEEDUP}"
        targets[text] = wall_s / ours.wall_s >= LEAST_SPEEDUP
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--rounds", type=int, default=5, help="rounds of steptape over all views")
    args = parser.parse_args()
    os.environ["NO_GCE_CHECK"] = "true"
    targets: dict[str, bool] = {}
    with tempfile.TemporaryDirectory(prefix="steptape-bench-") as scratch:
        print(f"{ask_peer('write', scratch, str(STEPS))[1]} records in {STEPS} steps", flush=True)
        for name in ("profile", "run-metadata"):
            targets |= compare(args.build / "bin/steptape", Path(scratch, name), args.rounds)
    print()
    sys.exit(0 if judge(targets) else 1)


if __name__ == "__main__":
    main()
