"""Checks of steptape on programs that use CUDA directly."""

import json
import os

from .probing import cupti_file
from .recording import record, summarise, tape_folder, verify_complete
from .trial import KIT, STEPTAPE, Json, NotApplicable, Trial, Variables, expect

SAMPLE = KIT / "bin/train_cuda"
# Counted in samples/train_cuda.c: 11 kernels and 2 copies a step, after its set-up.
SAMPLE_COUNTS = {"steps": 50, "kernels": 550, "memcpys": 103, "memsets": 10}


def doctor(trial: Trial) -> str:
    """Unlike the other checks, this leaves it to the agent to find a CUPTI."""
    ended = trial.start(STEPTAPE, "doctor", "--self-test", "--json").finish()
    expect(ended.stdout, f"doctor {ended.how}")
    rows = json.loads(ended.stdout)["checks"]
    trial.figures = {row["check"]: f"{row['status']}: {row['detail']}" for row in rows}
    others = [f"{row['check']}: {row['detail']}" for row in rows if row["status"] != "ok"]
    text = "; ".join([f"{len(rows) - len(others)} of {len(rows)} are ok", *others])
    expect(ended.status == 0, text)
    return text


def check_sample(trial: Trial, summary: Json) -> str:
    counts = {"steps": len(summary["steps"])}
    counts |= {kind: summary[kind]["count"] for kind in ("kernels", "memcpys", "memsets")}
    trial.figures = counts | {key: summary[key] for key in ("top_ops", "device_info", "simulated")}
    verify_complete(trial, summary)
    trial.verify(counts == SAMPLE_COUNTS, f"recorded {counts}, but the sample has {SAMPLE_COUNTS}")
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def sample(trial: Trial) -> str:
    _, summary = record(trial, "run", SAMPLE, variables={"STEPTAPE_CUPTI": cupti_file(trial)})
    return check_sample(trial, summary)


def sample_loss(trial: Trial) -> str:
    if trial.setting.is_simulated:
        raise NotApplicable("simgpu computes nothing, so no loss can fall")
    cupti = cupti_file(trial)
    ended, _ = record(trial, "run", SAMPLE, "--check-loss", variables={"STEPTAPE_CUPTI": cupti})
    return ended.stdout.strip()


def in_front(entry: str, variable: str) -> str:
    return ":".join(filter(None, [entry, os.environ.get(variable)]))


def bare_preload(trial: Trial) -> str:
    """Here it is the agent's constructor that sets CUDA_INJECTION64_PATH."""
    folder = tape_folder(trial, "run")
    # By name, because LD_PRELOAD cannot hold a path with a space.
    variables: Variables = {
        "LD_PRELOAD": in_front("libsteptape.so", "LD_PRELOAD"),
        "LD_LIBRARY_PATH": in_front(str(KIT / "lib"), "LD_LIBRARY_PATH"),
        "STEPTAPE_OUTPUT": folder,
        "STEPTAPE_CUPTI": cupti_file(trial),
    }
    trial.run(SAMPLE, variables=variables)
    return check_sample(trial, summarise(trial, folder))
