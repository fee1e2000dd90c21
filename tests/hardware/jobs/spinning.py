"""Usage: spinning.py CASE, one of CASES. Marked steps of kernels that only wait, so that
the job knows how many it has launched, and how many have ended."""

import os
import signal
import sys
import time
from collections import deque
from itertools import pairwise

import steptape
import torch
from facts import fact
from job_parts import DEVICE, next_line
from step_clock import StepClock


class Spinner:
    """torch.cuda._sleep counts the GPU's cycles, so their rate is measured first."""

    def __init__(self) -> None:
        self.kernels = self.steps = 0
        self.cycles_a_ms = 1e6
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.spin(0)
        torch.cuda.synchronize()
        self.spin(100)  # This brings the clock up, and lets the host queue the rest.
        start.record()
        self.spin(50)
        end.record()
        end.synchronize()
        self.cycles_a_ms *= 50 / start.elapsed_time(end)

    def spin(self, ms: float) -> None:
        torch.cuda._sleep(round(ms * self.cycles_a_ms))
        self.kernels += 1

    def step(self, kernels: int, kernel_ms: float) -> None:
        for _ in range(kernels):
            self.spin(kernel_ms)
        steptape.step()
        self.steps += 1

    def state(self) -> None:
        fact("kernels", self.kernels)
        fact("steps", self.steps)


def busy(spinner: Spinner) -> None:
    """The host stays ten steps ahead of the GPU for two seconds, and is then killed."""
    kernel_ms = 5
    queued: deque[tuple[torch.cuda.Event, int, int]] = deque()
    for _ in range(110):
        spinner.step(4, kernel_ms)
        queued.append((torch.cuda.current_stream().record_event(), spinner.steps, spinner.kernels))
        if len(queued) > 10:
            event, finished_steps, finished_kernels = queued.popleft()
            event.synchronize()
    spinner.state()
    fact("kernel_ms", kernel_ms)
    fact("finished_steps", finished_steps)
    fact("finished_kernels", finished_kernels)
    os.kill(os.getpid(), signal.SIGKILL)


def hang(spinner: Spinner) -> None:
    for _ in range(10):
        spinner.step(20, 0.1)
    facts = {"pid": os.getpid(), "steps": spinner.steps, "finished_kernels": spinner.kernels}
    value = torch.empty(1, device=DEVICE)
    spinner.spin(30_000)
    fact("hang", facts | {"waits_at": next_line()})
    value.item()


def no_sync(spinner: Spinner) -> None:
    """Three seconds of work are still queued when the job ends."""
    for _ in range(5):
        spinner.step(10, 1)
    torch.cuda.synchronize()
    fact("finished_steps", spinner.steps)
    fact("finished_kernels", spinner.kernels)
    for _ in range(5):
        spinner.step(10, 60)
    spinner.state()


def long_kernel(spinner: Spinner) -> None:
    """Steps go on for six seconds, beside a kernel that outlasts them."""
    slow, fast = torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.stream(fast):
        spinner.step(20, 0.5)
        with torch.cuda.stream(slow):
            spinner.spin(7000)
        until = time.monotonic() + 6
        spinner.step(20, 0.5)
        clock = StepClock()
        while time.monotonic() < until:
            spinner.step(20, 0.5)
            clock.end_step()
            clock.ends[-2].synchronize()
        clock.stop()
    fact("ran_beside_it", not slow.query())
    torch.cuda.synchronize()
    spinner.state()


def endless_kernel(spinner: Spinner) -> None:
    """Steps go on at full speed beside a kernel that does not end, until the job is killed."""
    slow, fast = torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.stream(fast):
        spinner.step(100, 0.02)
        with torch.cuda.stream(slow):
            spinner.spin(120_000)
        times = [time.monotonic()]
        while times[-1] < times[0] + 24:
            spinner.step(100, 0.02)
            fast.synchronize()
            times.append(time.monotonic())
    time.sleep(1)
    spinner.state()
    fact("kernels_a_step", 100)
    fact("slowest_step_ms", 1e3 * max(after - before for before, after in pairwise(times)))
    os.kill(os.getpid(), signal.SIGKILL)


CASES = {
    "busy": busy,
    "hang": hang,
    "no-sync": no_sync,
    "long-kernel": long_kernel,
    "endless-kernel": endless_kernel,
}

if __name__ == "__main__":
    CASES[sys.argv[1]](Spinner())
