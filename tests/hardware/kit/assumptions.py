"""Checks, without the agent, of what the agent takes for granted about CUPTI."""

from .probing import probe
from .trial import Trial, expect

# Device times are interpolated onto the host's clock, and can be off by microseconds.
MOST_NS_OUTSIDE = 1_000_000
WAITING_CALLS = (
    "cuStreamWaitValue32",
    "cuLaunchHostFunc",
    "cuMemHostRegister",
    "cuGraphInstantiateWithFlags",
)
ALLOCATIONS = ("cuMemAlloc", "cuMemAllocAsync", "cudaMalloc", "cudaMallocAsync")
# The driver's and the runtime's error codes.
OUT_OF_MEMORY = 2
NOT_SUPPORTED = 801


def correlation(trial: Trial) -> str:
    facts = probe(trial, "correlation", "agent")
    kinds = ("kernels", "copies", "memsets", "allocations", "releases")
    matched = {kind: facts[kind] for kind in kinds}
    text = f"of {facts['calls']} calls each, these have a record with the callback's id: {matched}"
    expect(set(matched.values()) == {facts["calls"]}, text)
    return text


def clock(trial: Trial) -> str:
    facts = probe(trial, "correlation", "agent")
    expect(facts["kernels"], "no kernel could be matched with its launch")
    outside = facts["most_ns_outside_host_window"]
    text = f"on CLOCK_REALTIME, kernels lie at most {outside} ns outside launch and synchronise"
    expect(outside <= MOST_NS_OUTSIDE, text)
    return text


def graph_nodes(trial: Trial) -> str:
    facts = probe(trial, "graph-nodes", "agent")
    text = (
        f"{facts['traced_to_capture']} of {facts['replayed_nodes']} replayed nodes lead back to "
        f"their captured call; {facts['of_another_kind']} arrived as another kind of record"
    )
    expect(facts["traced_to_capture"] == facts["replayed_nodes"], text)
    return text


def partial_flush(trial: Trial) -> str:
    facts = probe(trial, "partial-flush", "agent")
    launches = facts["launches"]
    text = f"a flush from another thread left us with {facts['after_flush']} of {launches} kernels"
    expect(facts["after_flush"] == launches, text)
    expect(not facts["flush_waited_for_it"], "the flush waited for a running kernel")
    expect(not facts["untimed"], "the flush delivered a running kernel without its times")
    expect(facts["after_it_ends"] == launches + 1, "a kernel that ran during a flush was lost")
    return f"{text}; a running one came later, with its times"


def device_records(trial: Trial) -> str:
    facts = probe(trial, "device-records", "agent")
    trial.setting.machine["cupti_version"] = facts["cupti_version"]
    expect(facts["visible_devices"], "no record of a visible device arrived")
    expect(facts["device_id"] >= 0, "no DEVICE record has the UUID that the driver gives")
    return f"{facts['visible_devices']} visible and {facts['hidden_devices']} hidden devices"


def not_tried(calls: list[str]) -> str:
    return f"; not available here: {', '.join(calls)}" if calls else ""


def waiting_calls(trial: Trial) -> str:
    facts = probe(trial, "waiting-calls", "agent")
    absent = [call for call in WAITING_CALLS if facts[f"{call}_result"] == NOT_SUPPORTED]
    tried = [call for call in WAITING_CALLS if call not in absent]
    expect(tried, "the driver supports none of the calls")
    for call in tried:
        trial.verify(not facts[f"{call}_result"], f"{call} gave error {facts[f'{call}_result']}")
        trial.verify(facts[f"{call}_has_callbacks"], f"{call} lacks a callback")
    return f"these have a callback at each end: {', '.join(tried)}{not_tried(absent)}"


def failed_allocation(trial: Trial) -> str:
    facts = probe(trial, "failed-allocation", "agent")
    absent = [call for call in ALLOCATIONS if facts.get(f"{call}_result") in (None, NOT_SUPPORTED)]
    tried = [call for call in ALLOCATIONS if call not in absent]
    expect(tried, "the driver supports none of the calls")
    right = {"result": OUT_OF_MEMORY, "bytes": facts["requested_bytes"], "device": 0}
    for call in tried:
        result = facts[f"{call}_result"]
        told = {key: facts[f"{call}_callback_{key}"] for key in right}
        trial.verify(result == OUT_OF_MEMORY, f"{call} gave {result} for more than the GPU has")
        trial.verify(told == right, f"the callback of {call} has {told}, not {right}")
    return f"the callbacks of {', '.join(tried)} have the code, size and device{not_tried(absent)}"
