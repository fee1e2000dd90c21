"""Checks that the job's own profiler gets the same trace under steptape as without it."""

import shutil
from pathlib import Path

from .assumptions import MOST_NS_OUTSIDE
from .probing import probe
from .pytorch_checks import MOST_TIME_RATIO
from .recording import (
    ask,
    events_per_step,
    record,
    tape_folder,
    verify_complete,
    verify_peaks,
    verify_step_count,
)
from .traces import (
    count_profiler_calls,
    count_profiler_trace,
    differences,
    profiler_kernel_ns,
    profiler_ns_outside_window,
    side_by_side,
)
from .trial import NotApplicable, Trial, Variables, expect, job, require_libraries

STEPS_PER_PHASE = 3


def compare_traces(trial: Trial, name: str, alone: Path, shared: Path) -> int:
    """Returns the number of device events without steptape."""
    expected = count_profiler_trace(alone) + count_profiler_calls(alone)
    found = count_profiler_trace(shared) + count_profiler_calls(shared)
    outside_ns = profiler_ns_outside_window(shared)
    alone_ns, shared_ns = profiler_kernel_ns(alone), profiler_kernel_ns(shared)
    trial.figures[name] = {
        "events_with_and_without_steptape": side_by_side(found, expected),
        "kernel_ns_with_and_without_steptape": [shared_ns, alone_ns],
        "ns_outside_window": outside_ns,
    }
    trial.verify(found == expected, f"steptape changed {name}: {differences(found, expected)}")
    trial.verify(
        outside_ns <= profiler_ns_outside_window(alone) + MOST_NS_OUTSIDE,
        f"in {name}, an event lies {outside_ns} ns outside the profile's window",
    )
    trial.verify(
        max(alone_ns, shared_ns) <= MOST_TIME_RATIO * min(alone_ns, shared_ns),
        f"in {name}, kernels took {shared_ns} ns, but {alone_ns} ns without steptape",
    )
    return count_profiler_trace(alone).total()


def beside_pytorch(trial: Trial, variables: Variables | None = None) -> str:
    alone, shared = trial.folder / "alone", trial.folder / "shared"
    trial.run(*job("profile_midway.py", alone, STEPS_PER_PHASE))
    command = job("profile_midway.py", shared, STEPS_PER_PHASE)
    ended, summary = record(trial, "run", *command, variables=variables)
    facts = dict(ended.facts())
    events = {
        name: compare_traces(trial, name, alone / name, shared / name) for name in facts["traces"]
    }
    trial.figures["steptape_events_per_step"] = per_step = events_per_step(summary)
    trial.verify(events["cuda.json"], "torch.profiler has no device event, even without steptape")

    verify_complete(trial, summary)
    verify_step_count(trial, summary, facts["steps"])
    verify_peaks(trial, summary, facts["peak_bytes"])
    # Step 0 also makes the optimizer's state.
    trial.verify(
        {count * STEPS_PER_PHASE for count in per_step[1:]} == {events["cuda.json"]},
        f"torch.profiler has {events['cuda.json']} device events in {STEPS_PER_PHASE} steps, but "
        f"steptape's steps have {per_step}",
    )
    trial.verify(not summary["kernels_off_since_ns"], "steptape stopped recording kernels")
    return (
        f"each trace is as without steptape, with these device events: {events}; steptape has all "
        f"those of its {len(per_step)} steps, and both peaks"
    )


def beside_pytorch_with_other_copy(trial: Trial) -> str:
    """The agent is given a CUPTI other than the one that PyTorch links to."""
    original = probe(trial, "device-records", "agent")["cupti_file"]
    return beside_pytorch(trial, {"STEPTAPE_CUPTI": shutil.copy(original, trial.folder)})


def beside_other(trial: Trial, script: str, variables: Variables) -> str:
    """steptape may step aside for these, if it says so for each step that lacks kernels."""
    plain = trial.start(*job(script, STEPS_PER_PHASE), variables=variables).finish()
    alone = dict(plain.facts())
    if plain.status != 0 or not all(alone["traced_kernels"]):
        raise NotApplicable(f"even without steptape it traces no kernel; the job {plain.how}")
    ended, summary = record(trial, "run", *job(script, STEPS_PER_PHASE), variables=variables)
    shared = dict(ended.facts())
    (process,) = ask(trial, "steps", tape_folder(trial, "run"))["processes"]
    per_step = events_per_step(summary)
    marked = [step["step"] for step in process["steps"] if step["missing_kernels"]]
    trial.figures = {"alone": alone, "shared": shared, "events": per_step, "marked": marked}
    found, expected = shared["traced_kernels"], alone["traced_kernels"]
    trial.verify(found == expected, f"the traces have {found}, but {expected} without steptape")
    expect(len(per_step) == shared["steps"], f"found {len(per_step)} of {shared['steps']} steps")

    whole = sum(expected[0].values()) // STEPS_PER_PHASE
    short = [step for step, count in enumerate(per_step) if step and count != whole]
    lost = [step for step in {*short, *marked} if step not in shared["profiled_steps"]]
    trial.verify(not lost, f"outside the profiles, steps {lost} lack their {whole} kernels")
    orphans = summary["device_events_without_launch"]
    trial.verify(not orphans, f"{orphans} device events lack their launch")
    trial.verify(set(short) <= set(marked), f"steps {short} lack kernels, but {marked} say so")
    return (
        f"both traces are as without steptape; it has the kernels of {len(per_step) - len(short)} "
        f"of {len(per_step)} steps, with all those outside the profiles, and marks the rest"
    )


def beside_jax(trial: Trial) -> str:
    require_libraries("jax")
    return beside_other(trial, "profile_jax.py", {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})


def beside_proton(trial: Trial) -> str:
    require_libraries("triton")
    return beside_other(trial, "profile_proton.py", {"TRITON_CACHE_DIR": trial.folder})
