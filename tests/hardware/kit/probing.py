"""Runs the C probes, each in a process of its own."""

from pathlib import Path

from .trial import KIT, Ended, Json, Trial, Variables, Word

PROBE_LIBRARY = KIT / "lib/libcupti-probe.so"


def cupti_file(trial: Trial) -> str | None:
    """PyTorch's, which the agent meets in a training job. Without it, each client searches."""
    return trial.setting.machine.get("cupti")


def injection(trial: Trial) -> Variables:
    return {"CUDA_INJECTION64_PATH": PROBE_LIBRARY, "CUPTI_PROBE_LIBRARY": cupti_file(trial)}


def risky_probe(
    trial: Trial, *words: Word, limit_s: float | None, variables: Variables | None = None
) -> Ended:
    """For a probe whose crash or hang is an answer."""
    variables = injection(trial) | (variables or {})
    return trial.start(KIT / "bin/cupti-probe", *words, variables=variables).finish(limit_s)


def probe(trial: Trial, *words: Word, variables: Variables | None = None) -> Json:
    """The words are the probe's name, a set-up from probes/client.c, and any argument."""
    ended = risky_probe(trial, *words, limit_s=None, variables=variables)
    facts = dict(ended.facts())
    trial.figures[" ".join(Path(str(word)).name for word in words)] = facts
    ended.require_success()
    return facts
