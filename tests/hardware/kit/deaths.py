"""Checks of what steptape keeps when a job is killed, hangs, fails or leaves work running."""

import os
import signal
import time

from .delivery import MOST_DELAY_MS, MOST_KERNELS_A_BUFFER
from .model_checks import verify_step_time
from .recording import (
    ask,
    events_per_step,
    record,
    recorded,
    summarise,
    tape_folder,
    verify_complete,
    verify_peaks,
    verify_step_count,
)
from .trial import Ended, Failure, Json, Trial, Variables, expect, job

# Python's stacks are noted after two seconds.
HANG_S = 3
# PyTorch's own allocator asks CUDA for a multiple of this.
SEGMENT_BYTES = 2 << 20
ASSERT = 710
# The job's ninth lookup of an embedding. A real driver ignores these.
SIMULATED_ASSERT: Variables = {
    "SIMGPU_FAULT": "gather",
    "SIMGPU_FAULT_LAUNCH": 9,
    "SIMGPU_FAULT_DELAY": 100,
}
# A job that had to wait for the held records to be written would stall for seconds.
MOST_STALL_MS = 250
RECORD_TIMES = {
    "running": "a start and no end",
    "ended": "both times",
    "unknown": "no times, if it came",
}


def record_death(
    trial: Trial, script: str, case: str, variables: Variables | None = None
) -> tuple[Ended, Json, Json]:
    """Returns how `run` ended, the job's facts and the summary."""
    folder = tape_folder(trial, "run")
    ended = trial.start(*recorded(folder, *job(script, case)), variables=variables).finish()
    facts = dict(ended.facts())
    expect("steps" in facts, f"before the point of the check, the job {ended.how}")
    summary = summarise(trial, folder)
    keys = ("verdict", "ending", "exit_status", "signal", "exception", "kernels", "lost")
    trial.figures = {"job": facts, "events_per_step": events_per_step(summary)}
    trial.figures |= {key: summary[key] for key in keys}
    return ended, facts, summary


def killed_while_busy(trial: Trial) -> str:
    _, facts, summary = record_death(trial, "spinning.py", "busy")
    finished, kept = facts["finished_kernels"], summary["kernels"]["count"]
    lost_ms = max(0, finished - kept) * facts["kernel_ms"]
    text = f"kept {kept} kernels, when {finished} had ended; it lost {lost_ms:.0f} ms of them"
    trial.verify(summary["signal"] == signal.SIGKILL, f"the signal is {summary['signal']}")
    trial.verify(lost_ms <= MOST_DELAY_MS and kept <= facts["kernels"], text)
    # The host's records of the last moments may be missing too.
    trial.verify(
        facts["finished_steps"] <= len(summary["steps"]) <= facts["steps"],
        f"found {len(summary['steps'])} of {facts['steps']} steps",
    )
    return text


def verify_hang(trial: Trial, summary: Json, facts: Json, when: str) -> None:
    waits = [op for op in summary["open_ops"] if op["cuda_call"]]
    trial.figures[when] = {key: summary[key] for key in ("ending", "open_ops", "kernels")}
    trial.verify(
        any((wait["source"] or "").endswith(facts["waits_at"]) for wait in waits),
        f"{when}, the job waits at {facts['waits_at']}, but the open calls are {waits}",
    )
    doing = [thread["activity"] for thread in summary["python_threads"]]
    trial.verify(doing == ["waiting"], f"{when}, Python's threads are {doing}")
    trial.verify(summary["unfinished_launches"], f"{when}, no launch is listed as unfinished")
    verify_step_count(trial, summary, facts["steps"])
    kept, ended = summary["kernels"]["count"], facts["finished_kernels"]
    trial.verify(kept > ended - MOST_KERNELS_A_BUFFER, f"{when}, it has {kept} of {ended} kernels")


def hang(trial: Trial) -> str:
    folder = tape_folder(trial, "run")
    child = trial.start(*recorded(folder, *job("spinning.py", "hang")))
    ((_, facts),) = child.await_facts(1)
    time.sleep(HANG_S)
    verify_hang(trial, summarise(trial, folder), facts, "while it hangs")
    expect(child.so_far().status is None, "the job did not hang")
    os.kill(facts["pid"], signal.SIGKILL)
    child.finish()
    summary = summarise(trial, folder)
    verify_hang(trial, summary, facts, "after the kill")
    return (
        "during the hang and after the kill, the summary has the waiting line, every step and "
        f"{summary['kernels']['count']} of the {facts['finished_kernels']} finished kernels"
    )


def out_of_memory(allocator: str, trial: Trial) -> str:
    variables: Variables = {"PYTORCH_CUDA_ALLOC_CONF": f"backend:{allocator}"}
    ended, facts, summary = record_death(trial, "failing.py", "hoard", variables)
    expect(facts.get("error") == "OutOfMemoryError", f"the job {ended.how}")
    trial.verify(ended.status == 1, f"run {ended.how}")
    trial.verify(summary["exception"] == facts["error"], f"the exception is {summary['exception']}")
    verify_step_count(trial, summary, facts["steps"])
    verify_peaks(trial, summary, facts["peak_bytes"])
    devices = ask(trial, "memory", tape_folder(trial, "run"))["devices"]
    oom = next((device["oom"] for device in devices if device["oom"]), None)
    if not oom:
        raise Failure("steptape reports no failed request")
    holder = oom["holders"][0]
    text = (
        f"a request for {oom['requested_bytes']} bytes failed at {oom['source']}, and "
        f"{holder['source']} holds {holder['bytes']}"
    )
    trial.verify(
        0 <= oom["requested_bytes"] - facts["block_bytes"] < SEGMENT_BYTES
        and holder["bytes"] == facts["hoarded_bytes"]
        and all((place["source"] or "").endswith(facts["line"]) for place in (oom, holder)),
        f"{text}; but the job says {facts}",
    )
    return text


def verify_culprit(trial: Trial, summary: Json, facts: Json) -> Json:
    """Returns the suspect that steptape puts first, which must be the job's embedding."""
    error = trial.figures["device_error"] = summary["device_error"]
    expect(error, "steptape reports no device error")
    trial.verify(error["error_code"] == ASSERT, f"the error is {error['error_name']}")
    culprits = [
        suspect
        for suspect in error["suspects"]
        if (suspect["source"] or "").endswith(facts["line"]) and suspect["known_to_assert"]
    ]
    expect(culprits, f"the embedding at {facts['line']} was cleared, or has no known kernel")
    culprit: Json = culprits[0]
    trial.verify(
        culprit == error["suspects"][0], f"the first suspect is {error['suspects'][0]['node']}"
    )
    return culprit


def record_assert(trial: Trial, variables: Variables) -> tuple[Ended, Json, Json]:
    """simgpu computes nothing, so it is told which launch has the bad index."""
    ended, facts, summary = record_death(
        trial, "failing.py", "bad-index", SIMULATED_ASSERT | variables
    )
    expect("error" in facts, "the bad index tripped no assert")
    return ended, facts, summary


def device_assert(trial: Trial) -> str:
    """Whether CUPTI still delivers after the assert is an open question, which this answers too."""
    ended, facts, summary = record_assert(trial, {"CUDA_LAUNCH_BLOCKING": None})
    per_step, safe = events_per_step(summary), facts["steps_before_pause"]
    trial.verify(
        facts["steps"] == len(per_step), f"found {len(per_step)} of {facts['steps']} steps"
    )
    whole = [count == per_step[1] > 0 for count in per_step[1:]]
    trial.verify(all(whole[: safe - 1]), f"steps before the pause lack kernels: {per_step}")
    plain = trial.start(*job("failing.py", "bad-index"), variables=SIMULATED_ASSERT).finish()
    trial.verify(
        summary["exit_status"] == plain.status or summary["signal"] == -(plain.status or 0),
        f"the job {ended.how}; without steptape it {plain.how}",
    )
    trial.verify(summary["exception"] == facts["error"], f"the exception is {summary['exception']}")
    culprit = verify_culprit(trial, summary, facts)
    return (
        f"the job ends with {facts['error']}, as without steptape; the embedding is the first of "
        f"{summary['device_error']['suspect_launches']} suspect launches, and its record has "
        f"{RECORD_TIMES[culprit['state']]}; of the steps just before the assert, "
        f"{sum(whole[safe - 1 :])} of {len(whole[safe - 1 :])} have all their kernels"
    )


def blocking_assert(trial: Trial) -> str:
    _, facts, summary = record_assert(trial, {"CUDA_LAUNCH_BLOCKING": 1})
    culprit, error = verify_culprit(trial, summary, facts), summary["device_error"]
    trial.verify(error["proved"], f"{error['suspect_launches']} launches are left, not one")
    noticer = error["noticed_by"]
    trial.verify(noticer["node"] == culprit["node"], f"the error came from {noticer}")
    return f"the launch in {culprit['node']} returns its own error, and is the only suspect"


def exit_without_sync(trial: Trial) -> str:
    """The agent may not wait for the GPU, so it must count what it cannot keep."""
    ended, facts, summary = record_death(trial, "spinning.py", "no-sync")
    ended.require_success()
    verify_step_count(trial, summary, facts["steps"])
    kept = summary["kernels"]["count"]
    causes = ("untimed_device_records", "launches_without_kernel")
    counted = sum(summary["lost"].get(cause, 0) for cause in causes)
    text = (
        f"of {facts['kernels']} kernels, {facts['finished_kernels']} had ended at the exit; "
        f"steptape has {kept}, and counts {counted} as lost"
    )
    trial.verify(kept + counted == facts["kernels"], text)
    finished = events_per_step(summary)[: facts["finished_steps"]]
    trial.verify(sum(finished) == facts["finished_kernels"], f"the finished steps have {finished}")
    return text


def long_kernel(trial: Trial) -> str:
    ended, summary = record(trial, "run", *job("spinning.py", "long-kernel"))
    facts = dict(ended.facts())
    expect(facts["ran_beside_it"], "the steps did not run beside the long kernel")
    verify_complete(trial, summary)
    verify_step_count(trial, summary, facts["steps"])
    kept, launched = summary["kernels"]["count"], facts["kernels"]
    trial.verify(kept == launched, f"kept {kept} of {launched} kernels")
    times = verify_step_time(trial, summary, facts["clock"])
    return f"all {kept} kernels of {facts['steps']} steps beside a long one are kept; {times}"


def endless_kernel(trial: Trial) -> str:
    """The agent must force a flush, which simgpu takes for a mistake unless it is told."""
    variables: Variables = {"SIMGPU_ALLOW": "forced-flush"}
    _, facts, summary = record_death(trial, "spinning.py", "endless-kernel", variables)
    per_step = trial.figures.pop("events_per_step")
    verify_step_count(trial, summary, facts["steps"])
    kept, untimed = summary["kernels"]["count"], summary["untimed_device_events"]
    short = [count for count in per_step if count < facts["kernels_a_step"]]
    lost_ms = len(short) * summary["median_step_ns"] / 1e6
    stuck = [row for row in summary["unfinished_launches"] if row["stuck"]]
    text = (
        f"of {facts['kernels']} kernels, {kept} are kept and {untimed} untimed; {lost_ms:.0f} ms "
        f"of steps lack some; {len(stuck)} is named as stuck; "
        f"the slowest step took {facts['slowest_step_ms']:.0f} ms"
    )
    trial.verify(kept + untimed == facts["kernels"] and lost_ms <= MOST_DELAY_MS, text)
    trial.verify(len(stuck) == 1 and "spin_kernel" in stuck[0]["kernel"], f"{stuck} are stuck")
    trial.verify(facts["slowest_step_ms"] < MOST_STALL_MS, text)
    return text
