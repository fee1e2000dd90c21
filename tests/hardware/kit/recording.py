"""Records a job with steptape and reads the result, as a user would."""

import json
from pathlib import Path

from .trial import STEPTAPE, Ended, Json, Trial, Variables, Word, expect


def recorded(folder: Path, *command: Word) -> list[Word]:
    return [STEPTAPE, "run", "--quiet", "--output", folder, "--", *command]


def ask(trial: Trial, command: str, source: Path) -> Json:
    answer: Json = json.loads(trial.run(STEPTAPE, command, "--json", source).stdout)
    return answer


def summarise(trial: Trial, source: Path) -> Json:
    processes = ask(trial, "summary", source)["processes"]
    expect(len(processes) == 1, f"{source.name} holds {len(processes)} processes, not one")
    summary: Json = processes[0]
    return summary


def tape_folder(trial: Trial, name: str) -> Path:
    """Tapes here are saved with the results."""
    return trial.setting.scratch / "tapes" / f"{trial.name}.{name}"


def record(
    trial: Trial, name: str, *command: Word, variables: Variables | None = None
) -> tuple[Ended, Json]:
    folder = tape_folder(trial, name)
    ended = trial.run(*recorded(folder, *command), variables=variables)
    return ended, summarise(trial, folder)


def verify_complete(trial: Trial, summary: Json) -> None:
    trial.verify(not summary["warnings"], f"the agent warned: {summary['warnings']}")
    trial.verify(not summary["lost"], f"records were lost: {summary['lost']}")
    trial.verify(summary["kernels"]["count"], "no kernel was recorded")
    for key in ("untimed_device_events", "device_events_without_launch"):
        trial.verify(not summary[key], f"{key} is {summary[key]}")


def verify_step_count(trial: Trial, summary: Json, steps: int) -> None:
    trial.verify(len(summary["steps"]) == steps, f"found {len(summary['steps'])} of {steps} steps")


def events_per_step(summary: Json) -> list[int]:
    return [step["device_events"] for step in summary["steps"]]


def verify_peaks(trial: Trial, summary: Json, own: Json) -> None:
    """`own` has the job's own figures for device 0."""
    memory = summary["memory"].get("0", {})
    ours = {level: memory.get(f"peak_{level}_bytes") for level in ("allocated", "reserved")}
    trial.figures["peak_bytes"] = {"steptape": ours, "job": own}
    trial.verify(ours == own, f"the peaks are {ours}, but the job says {own}")
