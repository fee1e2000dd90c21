"""Checks, without the agent, of what lets it share CUPTI with another profiler, or step aside."""

import shutil
from pathlib import Path

from .probing import probe
from .trial import Json, NotApplicable, Trial, expect

# Kernels, copies, memsets, calls and their external ids.
LEAST_KINDS_COPIED = 5
FIRST_WITH_VERSION_2 = 130200
GRAPHS = ("before", "meanwhile", "after")


def copied_records(trial: Trial) -> str:
    facts = probe(trial, "copied-records", "agent")
    text = (
        f"of {facts['copied']} copied records of {facts['kinds']} kinds, CUPTI reads "
        f"{facts['read']} again and {facts['equal']} are unchanged, with "
        f"{facts['named_kernels']} kernels' names"
    )
    expect(facts["equal"] == facts["copied"], text)
    expect(facts["named_kernels"] and facts["kinds"] >= LEAST_KINDS_COPIED, text)
    return text


def other_kinds(trial: Trial) -> str:
    facts = probe(trial, "other-kinds", "agent")
    expect(facts["call_records"], "the kinds that were switched on gave no record")
    launches, right = facts["launches"], facts["with_right_id_and_time"]
    text = (
        f"through {facts['switches']} switches of torch.profiler's kinds, {launches} launches gave "
        f"{facts['kernels']} records, {right} with the right id and time"
    )
    expect(facts["kernels"] == right == launches, text)
    return text


def judge_returns(facts: Json) -> str:
    launches, nodes = facts["launches"], facts["nodes_of_each_graph"]
    right_nodes = {when: facts[f"right_nodes_made_{when}"] for when in GRAPHS}
    text = (
        f"after {facts['returns']} returns, {facts['right_launches']} of {launches} launches have "
        f"the right id and time; so have, of {nodes} nodes each, graphs made {right_nodes}"
    )
    expect(facts["right_launches"] == launches and set(right_nodes.values()) == {nodes}, text)
    ran = launches + len(GRAPHS) * nodes
    expect(facts["kernels"] == ran, f"{ran} kernels gave {facts['kernels']} records")
    for key in ("untimed", "unreadable_buffers"):
        expect(not facts[key], f"{key} is {facts[key]}")
    return text


def return_alone(trial: Trial) -> str:
    return judge_returns(probe(trial, "return-alone", "agent"))


def return_after_thread_ids(trial: Trial) -> str:
    return judge_returns(probe(trial, "return-after-thread-ids", "agent"))


def return_after_version_2(trial: Trial) -> str:
    if probe(trial, "device-records", "agent")["cupti_version"] < FIRST_WITH_VERSION_2:
        raise NotApplicable("the version 2 functions came with CUPTI 13.2")
    facts = probe(trial, "return-after-version-2", "agent")
    text = judge_returns(facts)
    if not facts["visitor_bytes"]:
        raise NotApplicable(f"that client got no record (error {facts['visitor_error']}); {text}")
    return text


def second_copy(trial: Trial) -> str:
    """The loader maps another file a second time, whatever its name."""
    original = Path(probe(trial, "device-records", "agent")["cupti_file"])
    copy = shutil.copy(original, trial.folder)
    facts = probe(trial, "return-after-copy", "agent", copy)
    answer = "yes" if facts["visitor_bytes"] else f"no: it got error {facts['visitor_error']}"
    return f"{answer}; {judge_returns(facts)}"
