"""Describes the machine. Later checks use what these two find, and manage without it."""

from .probing import probe
from .trial import Trial, expect, job


def driver(trial: Trial) -> str:
    facts = probe(trial, "describe", "off")
    trial.setting.machine |= facts
    return f"{facts['devices']} x {facts['device']}, CUDA driver {facts['driver_cuda_version']}"


def pytorch(trial: Trial) -> str:
    facts = dict(trial.run(*job("describe_pytorch.py")).facts())
    trial.setting.machine |= facts
    expect(facts["pytorch_sees_gpu"], f"PyTorch {facts['pytorch']} sees no GPU")
    return f"PyTorch {facts['pytorch']}, with {facts['cupti'] or 'no shared CUPTI'}"
