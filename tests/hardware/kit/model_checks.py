"""Checks of steptape on well-known models, against the job's own counts, clock and peaks."""

import os
import shutil
import statistics
from dataclasses import dataclass

from .recording import events_per_step, record, verify_complete, verify_peaks, verify_step_count
from .trial import Json, NotApplicable, Trial, Variables, expect, job, require_libraries


@dataclass(frozen=True)
class Model:
    """One of the builders in jobs/models.py, or Transformers' Trainer."""

    libraries: tuple[str, ...] = ()
    limit_s: float = 120


MODELS = {
    "resnet50": Model(("torchvision",)),
    "gpt2": Model(("transformers",)),
    "llama": Model(("transformers",)),
    "bert": Model(("transformers",)),
    "launches": Model(),
    "graphed": Model(),
    "ddp": Model(),
    "fsdp": Model(),
    "trainer": Model(("transformers", "accelerate")),
    "compiled": Model(("triton",), 300),
    "compiled-graphs": Model(("triton",), 300),
}
STEPS = 30
QUICK_STEPS = 12
# The job reads its clock a moment after each step's mark.
TIME_TOLERANCE = 0.05
MOST_CLOCK_LAG_NS = 5_000_000


def size_name(trial: Trial) -> str:
    return "small" if trial.setting.is_quick else "full"


def verify_step_time(trial: Trial, summary: Json, clock: Json) -> str:
    """`clock` is what jobs/step_clock.py states."""
    timed = [step["step_ns"] for step in summary["steps"][-len(clock["step_ns"]) :]]
    expect(None not in timed and summary["median_step_ns"], f"the step times are {timed}")
    ours, theirs, median = sum(timed), clock["wall_ns"], summary["median_step_ns"]
    low, _, high = statistics.quantiles(clock["step_ns"])
    trial.figures["step_ns"] = {"steptape": timed, "job": clock["step_ns"]}
    trial.verify(
        abs(ours - theirs) <= TIME_TOLERANCE * theirs + MOST_CLOCK_LAG_NS,
        f"the last {len(timed)} steps took {ours} ns, but {theirs} ns by the job's clock",
    )
    # steptape's median also takes in warm-up steps, so it need not be the job's.
    trial.verify(
        (1 - TIME_TOLERANCE) * low <= median <= (1 + TIME_TOLERANCE) * high,
        f"the median step is {median} ns, but the job's quartiles are {low:.0f} and {high:.0f} ns",
    )
    return f"{median / 1e6:.2f} ms a step, and in all {ours / theirs:.3f} of the job's own time"


def compiler_settings(trial: Trial) -> Variables:
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        raise NotApplicable("torch.compile needs a C compiler")
    return {"TORCHINDUCTOR_CACHE_DIR": trial.folder, "TRITON_CACHE_DIR": trial.folder}


def train(name: str, trial: Trial) -> str:
    require_libraries(*MODELS[name].libraries)
    variables = compiler_settings(trial) if "triton" in MODELS[name].libraries else {}
    # With more GPUs, Trainer would use them all.
    variables["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    command = job("train_with_trainer.py") if name == "trainer" else job("train_model.py", name)
    command += [size_name(trial), QUICK_STEPS if trial.setting.is_quick else STEPS]
    ended, summary = record(trial, "run", *command, variables=variables)
    facts = dict(ended.facts())
    trial.figures = {key: summary[key] for key in ("verdict", "kernels", "top_nodes", "own_cost")}
    trial.figures["events_per_step"] = per_step = events_per_step(summary)

    verify_complete(trial, summary)
    verify_step_count(trial, summary, facts["steps"])
    verify_peaks(trial, summary, facts["peak_bytes"])
    trial.verify(all(per_step), f"some steps have no device event: {per_step}")
    unmapped = summary["graph_events_without_op"]
    trial.verify(not unmapped, f"{unmapped} replayed events were not traced to their capture")
    set_apart = [non_step["kind"] for non_step in summary["set_apart"]]
    trial.verify(
        set_apart == facts.get("set_apart", []),
        f"steptape set apart {set_apart}, but the job had {facts.get('set_apart', [])}",
    )
    times = verify_step_time(trial, summary, facts["clock"])
    return f"{facts['steps']} steps and both peaks are the job's; {times}"
