"""Saves CUPTI's raw activity buffers, for `simgpu --replay-buffers` on a machine with no GPU."""

from .cuda_checks import SAMPLE
from .probing import cupti_file, probe
from .pytorch_checks import GRAPH_REPLAYS, sample_arguments
from .results import MOST_BUFFER_BYTES
from .trial import KIT, Trial, Variables, Word, expect, job

COMMANDS: dict[str, list[Word]] = {
    "cuda": [SAMPLE],
    "pytorch": job("train_pytorch.py", *sample_arguments("transformer")),
    "graph": job("graph_replay.py", "graph", GRAPH_REPLAYS),
}


def save_buffers(name: str, trial: Trial) -> str:
    file = trial.setting.output / f"{name}.buffers"
    variables: Variables = {
        "CUDA_INJECTION64_PATH": KIT / "lib/libcupti-capture.so",
        "CUPTI_CAPTURE_LIBRARY": cupti_file(trial),
        "CUPTI_CAPTURE_FILE": file,
        "CUPTI_CAPTURE_LIMIT": MOST_BUFFER_BYTES,
    }
    trial.run(*COMMANDS[name], variables=variables)
    trial.figures = facts = probe(trial, "saved-buffers", "kernels", file)
    expect(not facts["unreadable_buffers"], f"CUPTI cannot walk all of {file.name}")
    expect(facts["kernels"], f"{file.name} holds no kernel")
    expect(facts.get("omitted_buffers") == 0, f"{file.name} is incomplete")
    return f"{file.name}: {facts['records']} records, with {facts['kernels']} kernels"
