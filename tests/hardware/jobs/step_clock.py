"""A job's own measure of its steps, which owes nothing to CUPTI."""

import itertools
import time

import torch
from facts import fact


class StepClock:
    """Times the steps from now on: each by CUDA events, and all together by the host's clock."""

    def __init__(self) -> None:
        self.stream = torch.cuda.current_stream()
        self.ends: list[torch.cuda.Event] = []
        self.stream.synchronize()
        self.began_ns = time.perf_counter_ns()
        self.end_step()

    def end_step(self) -> None:
        self.ends.append(self.stream.record_event(torch.cuda.Event(enable_timing=True)))

    def stop(self) -> None:
        self.stream.synchronize()
        wall_ns = time.perf_counter_ns() - self.began_ns
        step_ns = [round(1e6 * a.elapsed_time(b)) for a, b in itertools.pairwise(self.ends)]
        fact("clock", {"wall_ns": wall_ns, "step_ns": step_ns})
