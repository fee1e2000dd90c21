"""Measures what recording costs a job, beside torch.profiler, on CUDA PyTorch under simgpu.

Run it with the Python of `tools/env transformers`. It prints the tables of
docs/reference/benchmarks.md, and exits with 1 if a target is missed.
"""

import argparse
import math
import os
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from overhead_jobs import (
    AGAIN,
    BARE,
    CORES,
    DEFAULT,
    PEER,
    PLAIN,
    RECORDERS,
    WITH_OPS,
    Setup,
    steps_with_ops,
)
from overhead_long_runs import check_recording, million_op_targets, run_long
from overhead_rounds import Estimate, Plan, Rounds, Steps, run_rounds
from processes import adopt_orphans, judge, summary_of

MODELS = {"mlp": "MLP", "llama": "Llama"}
PARTS = ["launch-bound", "gpu-bound", "million-ops"]
LAUNCH_BOUND_TURN_S = 0.06
# The GPU is idle between turns, so they must be long if the budget is to take it for busy.
GPU_BOUND_TURN_S = 2
GPU_BOUND_ROUNDS = 2


@dataclass(frozen=True)
class Target:
    text: str
    most: float
    least: float = -math.inf

    def __str__(self) -> str:
        return f"{self.least} to {self.most}" if self.least > 0 else f"{self.most}"

    def is_met(self, figure: Estimate | float) -> bool:
        return self.least <= (figure.value if isinstance(figure, Estimate) else figure) <= self.most


ADDED = Target("Time added to a long launch-bound job, over torch.profiler's", 0.1)
OVER_BARE = Target("That job's time, over that under a bare CUPTI client", 1.03)
GPU_BOUND = Target("A GPU-bound job's time, over no recorder", 1.005)
ADDED_WITH_OPS = Target("Time added to a step with ops, over torch.profiler's", 0.4)
REPORTED = Target("The reported cost of ops, over the benchmark's", 1.25, 0.8)
FOLLOWER = Target("The follower's CPU time, over the launch-bound job's", 0.05)
TARGETS = [ADDED, OVER_BARE, GPU_BOUND, ADDED_WITH_OPS, REPORTED, FOLLOWER]

Figures = dict[Target, Estimate | float]  # NaN if unmeasured


def long_job_figures(setup: Setup, model: str, rounds: Rounds, seconds: float) -> Figures:
    run = run_long(setup, DEFAULT, model, round(seconds / rounds.step_s(DEFAULT)))
    check_recording(setup, run)
    with_ops = steps_with_ops(setup.build, run.out)
    share = statistics.fmean(run.turn.first_step + i in with_ops for i in range(run.turn.steps))
    print(
        f"{MODELS[model]}: {share:.1%} of a long run's steps have ops, "
        f"and {rounds.share_with_ops:.1%} of those in turns"
    )

    def cost_of_ops(step: Steps) -> float:
        return (step[WITH_OPS] - step[DEFAULT]) / (1 - rounds.share_with_ops)

    def long_job_step(step: Steps) -> float:
        """Pauses sway the budget, so the share of steps with ops is taken from the long run."""
        return step[DEFAULT] + (share - rounds.share_with_ops) * cost_of_ops(step)

    # The machine's speed drifts, so each cost is taken as a share of a step of its own time.
    reported_ns = summary_of(setup.build, run.out)["own_cost"].get("per_step_with_ops_ns")
    reported = (reported_ns or math.nan) / 1e9 / (run.turn.wall_s / run.turn.steps)
    return {
        ADDED: rounds.estimate(lambda s: (long_job_step(s) - s[PLAIN]) / (s[PEER] - s[PLAIN])),
        OVER_BARE: rounds.estimate(lambda s: long_job_step(s) / s[BARE]),
        REPORTED: reported / rounds.estimate(lambda s: cost_of_ops(s) / long_job_step(s)).value,
        FOLLOWER: run.follower.cpu_s / run.turn.cpu_since_start_s,
    }


def measure_launch_bound(
    setup: Setup, model: str, args: argparse.Namespace
) -> tuple[Rounds, Figures]:
    recorders = list(dict.fromkeys([PLAIN, AGAIN, BARE, PEER, DEFAULT, WITH_OPS, *args.also]))
    plan = Plan(
        (model,), recorders, args.generations, args.rounds, LAUNCH_BOUND_TURN_S, args.cpu_time
    )
    rounds = run_rounds(setup, plan)
    figures = long_job_figures(setup, model, rounds, args.seconds) if args.seconds else {}
    added = rounds.estimate(lambda s: (s[WITH_OPS] - s[PLAIN]) / (s[PEER] - s[PLAIN]))
    return rounds, figures | {ADDED_WITH_OPS: added}


def measure_gpu_bound(setup: Setup, model: str, args: argparse.Namespace) -> tuple[Rounds, Figures]:
    count = min(args.rounds, GPU_BOUND_ROUNDS)
    plan = Plan((model, "--large"), [PLAIN, AGAIN, DEFAULT], 1, count, GPU_BOUND_TURN_S)
    rounds = run_rounds(setup, plan)
    print(f"{MODELS[model]}, GPU-bound: {rounds.share_with_ops:.1%} of steps have ops")
    return rounds, {GPU_BOUND: rounds.over_plain(DEFAULT)}


def print_table(head: list[str], rows: list[list[str]]) -> None:
    print(f"\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def print_times(jobs: dict[str, Rounds]) -> None:
    rows = [[PLAIN, *(f"{rounds.step_s(PLAIN) * 1e3:.2f} ms" for rounds in jobs.values())]]
    for name in RECORDERS:
        cells = [str(r.over_plain(name)) if r.has(name) else "" for r in jobs.values()]
        rows += [[name, *cells]] if any(cells) and name != PLAIN else []
    print_table(["A step, over no recorder's", *jobs], rows)


def cell(target: Target, figure: Estimate | float) -> str:
    if isinstance(figure, Estimate):
        text = str(figure)
    else:
        text = "unmeasured" if math.isnan(figure) else f"{figure:.3f}"
    return text if target.is_met(figure) else f"**{text}, missed**"


def print_figures(models: dict[str, Figures]) -> None:
    rows = [
        [target.text, str(target), *(cell(target, figures[target]) for figures in models.values())]
        for target in TARGETS
        if all(target in figures for figures in models.values())
    ]
    print_table(["Figure", "Target", *models], rows)


def measure_models(setup: Setup, args: argparse.Namespace) -> dict[str, bool]:
    jobs: dict[str, Rounds] = {}
    models: dict[str, Figures] = {MODELS[model]: {} for model in args.models}
    for part, suffix, measure in [
        ("launch-bound", "", measure_launch_bound),
        ("gpu-bound", ", GPU-bound", measure_gpu_bound),
    ]:
        for model in args.models if part in args.parts else []:
            jobs[MODELS[model] + suffix], figures = measure(setup, model, args)
            models[MODELS[model]] |= figures
    if jobs:
        print_times(jobs)
        print_figures(models)
    return {
        f"{name}: {target.text}": target.is_met(figure)
        for name, figures in models.items()
        for target, figure in figures.items()
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--generations", type=int, default=3, help="sets of processes")
    parser.add_argument("--rounds", type=int, default=20, help="for each set")
    parser.add_argument("--seconds", type=float, default=15, help="of the long run; 0 for none")
    parser.add_argument("--also", nargs="+", choices=RECORDERS, default=[], help="more recorders")
    parser.add_argument("--baseline", type=Path, help="the build for the baseline recorders")
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="time launch-bound turns by the training threads' CPU time, for a busy machine",
    )
    args = parser.parse_args()
    if not args.baseline and any(RECORDERS[name].is_baseline for name in args.also):
        parser.error("a baseline recorder needs --baseline")
    args.also += ["baseline"] if args.baseline else []
    return args


def main() -> None:
    args = parse_arguments()
    adopt_orphans()
    os.sched_setaffinity(0, CORES[1:] or CORES)
    with tempfile.TemporaryDirectory(prefix="steptape-bench-") as folder:
        setup = Setup(args.build, args.baseline, Path(folder))
        targets = measure_models(setup, args)
        targets |= million_op_targets(setup) if "million-ops" in args.parts else {}
    print()
    sys.exit(0 if judge(targets) else 1)


if __name__ == "__main__":
    main()
