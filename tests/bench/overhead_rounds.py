"""Times a step under several recorders, whose processes take turns so that drift hits all alike."""

import random
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from overhead_jobs import DEFAULT, PEER, PLAIN, Job, Setup, Turn, steps_with_ops
from processes import reap_all

# Stopping torch.profiler takes several times as long as the steps that it saw.
PEER_TURN_SHARE = 0.2
TRIAL_STEPS = 10
RESAMPLINGS = 200


@dataclass(frozen=True)
class Plan:
    job: tuple[str, ...]
    recorders: list[str]
    generations: int
    rounds: int
    turn_s: float
    by_cpu_time: bool = False


Steps = dict[str, float]  # seconds a step, by recorder


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # one standard error

    def __str__(self) -> str:
        return f"{self.value:.3f} ± {self.error:.3f}"


@dataclass(frozen=True)
class Rounds:
    generations: list[list[Steps]]
    share_with_ops: float  # of the timed steps, with default settings

    def estimate(self, figure: Callable[[Steps], float]) -> Estimate:
        """From mean times, since a median would hide the few steps that have ops. The error comes
        from resampling the sets of processes, and the rounds of each."""
        draw = random.Random(0)

        def resampled() -> list[Steps]:
            sets = draw.choices(self.generations, k=len(self.generations))
            return [one for rounds in sets for one in draw.choices(rounds, k=len(rounds))]

        value = figure(mean_of([one for rounds in self.generations for one in rounds]))
        others = [figure(mean_of(resampled())) for _ in range(RESAMPLINGS)]
        return Estimate(value, statistics.stdev(others))

    def has(self, name: str) -> bool:
        return name in self.generations[0][0]

    def over_plain(self, name: str) -> Estimate:
        return self.estimate(lambda step: step[name] / step[PLAIN])

    def step_s(self, name: str) -> float:
        return self.estimate(lambda step: step[name]).value


def mean_of(rounds: list[Steps]) -> Steps:
    return {name: statistics.fmean(one[name] for one in rounds) for name in rounds[0]}


def seconds_a_step(plan: Plan, turn: Turn) -> float:
    return (turn.training_cpu_s if plan.by_cpu_time else turn.wall_s) / turn.steps


def take_turns(plan: Plan, jobs: dict[str, Job], order: random.Random) -> list[dict[str, Turn]]:
    for job in jobs.values():
        job.read_line()
    # This first turn is not counted: it also starts torch.profiler for the first time.
    trials = {name: job.take_turn(TRIAL_STEPS) for name, job in jobs.items()}
    steps = plan.turn_s / seconds_a_step(plan, trials[PLAIN])
    counts = {
        name: max(round(steps * (PEER_TURN_SHARE if name == PEER else 1)), 2) for name in jobs
    }
    return [
        {name: jobs[name].take_turn(counts[name]) for name in order.sample(list(jobs), len(jobs))}
        for _ in range(plan.rounds)
    ]


def run_rounds(setup: Setup, plan: Plan) -> Rounds:
    """New processes take over now and then, since each has its own luck with addresses."""
    order = random.Random(0)
    generations = []
    had_ops: list[bool] = []
    for _ in range(plan.generations):
        jobs = {name: Job(setup, name, *plan.job) for name in plan.recorders}
        rounds = take_turns(plan, jobs, order)
        for job in jobs.values():
            job.end()
        reap_all()
        generations.append([{n: seconds_a_step(plan, t) for n, t in r.items()} for r in rounds])
        if DEFAULT in jobs:
            with_ops = steps_with_ops(setup.build, jobs[DEFAULT].out)
            turns = [one[DEFAULT] for one in rounds]
            had_ops += [t.first_step + i in with_ops for t in turns for i in range(t.steps)]
    return Rounds(generations, statistics.fmean(had_ops) if had_ops else 0)
