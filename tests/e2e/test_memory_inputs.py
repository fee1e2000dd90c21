"""`memory` on C programs and imported traces."""

import json

import pytest
from support import MARKS, WORKLOAD, ask, record, steptape
from traces import Trace

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize(
    ("scenario", "holders"),
    [
        ("allocations", {"scratch": 4 << 20}),
        ("pool", {"large": 40 << 20, "small": 1000}),
        ("virtual", {"grow": 10 << 20}),
    ],
)
def test_driver_blocks_go_to_the_range_around_them(tmp_path, scenario, holders):
    recording = record(tmp_path, WORKLOAD, scenario, simgpu=[])
    (device,) = ask("memory", recording.folder)["devices"]
    assert (device["level"], device["simulated"], device["oom"]) == ("driver", True, None)
    assert {row["node"]: row["bytes"] for row in device["holders"]} == holders


def test_a_program_that_maps_more_each_step_is_growing(tmp_path):
    recording = record(tmp_path, WORKLOAD, "virtual", 10, simgpu=[])
    (growth,) = ask("memory", recording.folder)["devices"][0]["growth"]
    assert (growth["node"], growth["bytes_per_step"]) == ("grow", 2 << 20)
    assert ask("memory", "--at", 3, recording.folder)["devices"][0]["allocated_bytes"] == 8 << 20
    assert "Growing" in steptape("memory", recording.folder).stdout


def test_a_custom_pool_reports_its_blocks(tmp_path):
    recording = record(tmp_path, MARKS, "pool")
    (device,) = ask("memory", recording.folder)["devices"]
    assert (device["device"], device["level"], device["peak_allocated_bytes"]) == (1, "pool", 1300)
    assert [(row["node"], row["bytes"]) for row in device["holders"]] == [
        ("weights", 1000),
        ("scratch", 300),
    ]
    assert "weights" in steptape("memory", "--nodes", recording.folder).stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--by", "colour"], "--by takes"),
        (["--at", "soon"], "--at takes"),
        (["--at", "1.5"], "--at takes"),
        (["--at", "99"], "no step 99"),
        (["--at", "99s"], "the recording ends after"),
    ],
)
def test_bad_options_are_explained(tmp_path, options, cause):
    folder = record(tmp_path, MARKS, "pool").folder
    assert cause in steptape("memory", *options, folder, status=2).stderr


@pytest.mark.parametrize("name", ["h100_bert_memory_stack", "v100_ddp_memory_rank1"])
def test_holders_of_a_trace_and_its_remainder_make_the_peak(reference, name):
    expected = json.loads((reference / f"data/kineto/{name}.expected.json").read_text())
    ((gpu, memory),) = expected["reference"]["memory"].items()
    (device,) = ask("memory", reference / f"data/kineto/{name}.json.gz")["devices"]
    assert (device["device"], device["time_ns"]) == (int(gpu), memory["at_peak"]["time_ns"])
    assert device["unattributed_bytes"] == memory["at_peak"]["unattributed_bytes"]
    held = sum(row["bytes"] for row in device["holders"])
    assert held + device["unattributed_bytes"] == memory["peak_allocated_bytes"]
    assert (device["growth"], device["oom"]) == ([], None)


def test_a_trace_with_stacks_has_modules(reference):
    (device,) = ask("memory", reference / "data/kineto/h100_bert_memory_stack.json.gz")["devices"]
    assert all(row["node"].startswith("BertLMHeadModel_0/") for row in device["holders"])


@pytest.mark.parametrize(
    ("name", "reason"),
    [("v100_resnet50_2021_memory", "has no totals"), ("mi250_train", "no memory records")],
)
def test_a_trace_says_what_it_lacks(reference, name, reason):
    assert reason in steptape("memory", reference / f"data/kineto/{name}.json.gz").stdout


def test_a_node_has_the_bytes_of_every_line_that_runs_it(tmp_path):
    trace, total = Trace(), 0
    for step in (1, 2):
        trace.step(step, 100 * step, 100 * step + 100)
        for line, size in ((10, 1000), (30, 200)):
            at, total = 100 * step + line, total + size
            trace.op("aten::add", at, at + 10, **{"Call stack": f"train.py({line}): main"})
            block = {"Device Type": 1, "Device Id": 0, "Addr": at, "Bytes": size}
            totals = {"Total Allocated": total, "Total Reserved": 4096}
            trace.add("cpu_instant_event", "[memory]", at + 5, at + 5, **block, **totals)
            trace.events[-1]["ph"] = "i"
    path = trace.save(tmp_path / "trace.json")
    for moment in ([], ["--at", 1]):
        (device,) = ask("memory", *moment, path)["devices"]
        assert {row["source"] for row in device["holders"]} == {"train.py:10", "train.py:30"}
        (node,) = device["nodes"]
        figures = [node[f"{key}_bytes"] for key in ("requested", "residual", "persistent")]
        assert (node["node"], figures) == ("aten::add", [1200, 1200, 1200])
