"""Questions about CUPTI that its documents leave open. Any answer is good; none is a failure."""

import os
from collections import Counter

from .probing import PROBE_LIBRARY, injection, probe, risky_probe
from .trial import KIT, NotApplicable, Trial, expect, job

HANG_S = 10
MEGABYTE = 1e6
CONTROL_RANGE = "event: hardware kit"
COSTED_SETUPS = (
    "off",
    "kernels",
    "agent",
    "small-buffers",
    "large-buffers",
    "api-records",
    "external-ids",
    "events",
)

UNANSWERABLE = {
    "Does GPU TensorFlow use the NVTX domain TSL?": "It takes a GPU build of TensorFlow, and the "
    "kit asks only for PyTorch.",
    "Do record fields keep their offsets on Arm, and in later CUPTI releases?": "That is a matter "
    "of headers. One machine has one processor and one release.",
    "In which release does CUPTI's CPU use begin to grow over a long run?": "It takes hours on "
    "each of several releases. The long-run check covers 90 s on one.",
}


def yes_or_no(answer: object) -> str:
    return "yes" if answer else "no"


def late_setenv(trial: Trial) -> str:
    before, after = (
        probe(trial, name, "off", variables={"CUDA_INJECTION64_PATH": None})["injected"]
        for name in ("setenv-before-load", "setenv-after-load")
    )
    return f"set before the driver is loaded: {yes_or_no(before)}; after: {yes_or_no(after)}"


def cuda_in_injection(trial: Trial) -> str:
    ended = risky_probe(trial, "cuda-in-injection", "kernels", limit_s=HANG_S)
    trial.figures = dict(ended.facts())
    expect(trial.figures.get("injected"), f"nothing was injected; the probe {ended.how}")
    results = {name: code for name, code in trial.figures.items() if name.startswith("cu")}
    is_safe = ended.status == 0 and not any(results.values()) and trial.figures["kernels"]
    return f"{yes_or_no(is_safe)}: the calls that returned gave {results}; the probe {ended.how}"


def second_client(trial: Trial) -> str:
    ended = risky_probe(trial, "second-client", "agent", limit_s=HANG_S)
    trial.figures = facts = dict(ended.facts())
    launches = facts.get("launches")
    expect(launches and facts.get("first_before") == launches, f"alone it failed; it {ended.how}")
    if ended.status != 0:
        return f"no: the probe {ended.how}"
    return (
        f"{yes_or_no(facts['first_during'] == facts['first_after'] == launches)}: of {launches} "
        f"kernels the subscriber got {facts['first_during']} once another client had registered "
        f"buffers, and {facts['first_after']} once it had disabled the kind"
    )


def profiler_beside_subscriber(trial: Trial) -> str:
    """Nothing is preloaded, so this subscriber cannot step aside as the agent does."""
    command = job("beside_subscriber.py", PROBE_LIBRARY, trial.folder / "trace.json")
    ended = trial.start(*command, variables=injection(trial)).finish(trial.seconds_left() - 2)
    trial.figures = facts = dict(ended.facts())
    expect(facts.get("before"), f"the subscriber got no kernel even alone; the job {ended.how}")
    if ended.status != 0:
        return f"no: the job {ended.how}"
    return (
        f"{yes_or_no(facts['before'] == facts['during'] == facts['after'])}: the subscriber got "
        f"{facts['before']} kernels before, {facts['during']} during and {facts['after']} after "
        f"the profile; torch.profiler got {facts['profiler']}"
    )


def context_memory(trial: Trial) -> str:
    facts = probe(trial, "context-memory", "agent")
    expect(facts["plain_block_recorded_bytes"] >= facts["block_bytes"], "cuMemAlloc has no record")
    return (
        f"records cover {facts['recorded_bytes'] / MEGABYTE:.1f} MB of the "
        f"{facts['used_bytes'] / MEGABYTE:.1f} MB in use on the device once a context exists"
    )


def virtual_memory(trial: Trial) -> str:
    facts = probe(trial, "virtual-memory", "agent")
    expect(facts["plain_block_recorded_bytes"] >= facts["block_bytes"], "cuMemAlloc has no record")
    calls = ("cuMemCreate", "cuMemMap", "cuMemSetAccess", "cuMemUnmap", "cuMemRelease")
    recorded = {call: facts[f"{call}_recorded_bytes"] for call in calls}
    callbacks = sum(facts[f"{call}_has_callback"] for call in calls)
    return (
        f"for {facts['block_bytes']} bytes the records have {recorded}; "
        f"{callbacks} of the {len(calls)} calls have callbacks"
    )


def event_dependencies(trial: Trial) -> str:
    without, with_ = (probe(trial, "event-dependencies", setup) for setup in ("kernels", "events"))
    expect(with_["event_records"], "no CUDA_EVENT record arrived")
    expect(
        without["long_kernel_still_ran"] and with_["long_kernel_still_ran"],
        "the long kernel had ended before the other streams were looked at",
    )
    return (
        f"{yes_or_no(with_['held_up'] > without['held_up'])}: {with_['held_up']} of "
        f"{with_['streams']} unrelated streams waited with event records, and "
        f"{without['held_up']} without"
    )


def device_ids(trial: Trial) -> str:
    count = trial.setting.machine.get("devices", 1)
    if count < 2:
        raise NotApplicable("with one GPU, the machine and the process both number it 0")
    last = os.environ.get("CUDA_VISIBLE_DEVICES", str(count - 1)).split(",")[-1]
    facts = probe(trial, "device-records", "agent", variables={"CUDA_VISIBLE_DEVICES": last})
    expect(facts["kernel_device_id"] >= 0, "no kernel record arrived")
    return (
        f"{yes_or_no(facts['device_id'] == facts['kernel_device_id'] == 0)}: with only GPU {last} "
        f"visible, its DEVICE record has id {facts['device_id']} and its kernel "
        f"{facts['kernel_device_id']}"
    )


def library_nvtx(trial: Trial) -> str:
    listener = KIT / "lib/libnvtx-listener.so"
    ended = trial.run(*job("library_calls.py"), variables={"NVTX_INJECTION64_PATH": listener})
    heard = Counter(text for name, text in ended.facts() if name == "nvtx")
    trial.figures = dict(heard.most_common(200))
    expect(heard.pop(CONTROL_RANGE, 0), "the job's own NVTX range was not heard")
    events = {text: count for text, count in heard.most_common() if text.startswith("event")}
    others = sorted(heard.keys() - events.keys())
    return f"{yes_or_no(events)}: {sum(events.values())} ranges and marks {[*events][:5]}; {others}"


def call_cost(trial: Trial) -> str:
    lines = []
    for setup in COSTED_SETUPS:
        facts = probe(trial, "call-cost", setup)
        expect(setup == "off" or facts["records"], f"set-up {setup} gave no records")
        lines += [
            f"{setup}: {facts['launch_ns']} ns a launch at best and {facts['mean_launch_ns']} on "
            f"average, {facts['event_record_ns']} an event"
        ]
    return "\n".join(lines)


def graph_leak(trial: Trial) -> str:
    seconds = 0.3 if trial.setting.is_quick else 3
    cases = {
        "copy nodes, untraced": ("replay-mixed", "off"),
        "no copy nodes, kernels traced": ("replay-kernels", "kernels"),
        "copy nodes, kernels traced": ("replay-mixed", "kernels"),
        "copy nodes, copies and memsets traced too": ("replay-mixed", "agent"),
    }
    lines = []
    for label, (name, setup) in cases.items():
        facts = probe(trial, name, setup, seconds)
        expect(setup == "off" or facts["kernel_records"], f"{label}: no kernel record arrived")
        host, device = (facts[f"{side}_growth_bytes"] / MEGABYTE for side in ("host", "device"))
        lines += [f"{label}: host {host:+.1f} MB, GPU {device:+.1f} MB, {facts['replays']} replays"]
    return "\n".join(lines)


def long_run(setup: str, trial: Trial) -> str:
    """The probe stops at 26 million kernels, or when the time is up."""
    seconds = 0.5 if trial.setting.is_quick else max(1, round(trial.seconds_left()) - 10)
    ended = risky_probe(trial, "replay-mixed", setup, seconds, limit_s=seconds + 8)
    trial.figures = facts = dict(ended.facts())
    expect(facts.get("started"), f"before its first replays were traced, the probe {ended.how}")
    if ended.status != 0:
        return f"no: the probe {ended.how}"
    untimed = facts["untimed"]
    is_long_enough = facts["kernel_records"] > 25_000_000
    return (
        f"{yes_or_no(not untimed) if untimed or is_long_enough else 'too short to tell'}: "
        f"{facts['kernel_records']} records of {facts['kernels_run']} kernels, {untimed} untimed; "
        f"host memory {facts['host_growth_bytes'] / MEGABYTE:+.1f} MB; CPU time a replay went from "
        f"{facts['early_cpu_ns_per_replay']} to {facts['late_cpu_ns_per_replay']} ns"
    )
