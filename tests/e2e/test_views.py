"""The views of tapes and PyTorch traces. Expected figures come from the traces' own events."""

import csv
import gzip
import json
import re
from collections import Counter

import pytest
from support import TRAINER, ask, record, steptape

VIEWS = ["scope", "op", "graph", "code", "kernel"]


@pytest.fixture
def resnet(reference):
    return reference / "data/kineto/v100_resnet50_2021_memory.json.gz"


@pytest.fixture
def bert(reference):
    return reference / "data/kineto/h100_bert_memory_stack.json.gz"


def events_in(trace):
    return json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]


def test_every_view_of_a_tape_has_the_ledgers_device_time(tmp_path):
    recording = record(tmp_path, TRAINER, "gpu=1", "steps=3", simgpu=[])
    ran = [row["duration_ns"] for row in recording.ledger if row["kind"] == "kernel"]
    for view in VIEWS:
        roots = [ask("show", view, "--step", step, recording.folder)["root"] for step in range(3)]
        micros = sum(root["accelerator_exec_micros"] for root in roots)
        assert micros == pytest.approx(sum(ran) / 1000, abs=len(ran) / 2) and micros, view


def test_an_op_is_split_by_the_shapes_of_its_inputs(bert):
    linears = [e for e in events_in(bert) if e["name"] == "aten::linear"]
    runs = Counter(json.dumps(e["args"]["Input Dims"])[1:-1].removesuffix(", []") for e in linears)
    shown = ask("show", "op", "--select", "input_shapes", bert)
    split = shown["details"]["aten::linear"]["by_input_shapes"]
    assert {shapes: row["run_count"] for shapes, row in split.items()} == runs and len(runs) > 2
    for figure, slack in (("accelerator_exec_micros", len(runs)), ("requested_bytes", 0)):
        whole = shown["nodes"]["aten::linear"][figure]
        assert sum(row[figure] for row in split.values()) == pytest.approx(whole, abs=slack)


def test_shapes_fit_a_screen_and_all_lists_every_one(resnet):
    lines = steptape("show", "op", "--select", "input_shapes", resnet).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 160
    convolutions = [e for e in events_in(resnet) if e["name"] == "aten::conv2d"]
    count = len({str(e["args"]["Input Dims"]) for e in convolutions})
    first = next(i for i, line in enumerate(lines) if line.endswith(" aten::conv2d"))
    assert lines[first + 4].endswith(f" of {count - 3} other shapes")
    only = ["--show-name-regexes", "aten::conv2d"]
    assert (
        steptape("show", "op", "--select=input_shapes", *only, resnet).stdout.count(" of [")
        == count
    )


def test_kernels_have_their_nodes_and_on_a_screen_brief_names(bert):
    kernels = [e for e in events_in(bert) if e.get("cat") == "kernel"]
    shown = ask("show", "kernel", bert)["nodes"]
    for name, count in Counter(e["name"] for e in kernels).items():
        assert shown[name]["run_count"] == count
        assert sum(node["run_count"] for node in shown[name]["nodes"].values()) == count
    (whole,) = [name for name in shown if "vectorized_layer_norm" in name]
    brief = re.fullmatch(r"void at::native::\(anonymous namespace\)::(.*?>)\(int, .*", whole)[1]
    assert f"  {brief}\n" in steptape("show", "kernel", bert).stdout


def test_the_graph_leads_from_backward_work_to_its_forward_op(resnet):
    nodes = ask("show", "graph", resnet)["nodes"]
    backward, forward = nodes["gradients/aten::relu__grad/ReluBackward1"], nodes["aten::relu_"]
    assert backward["total_run_count"] == backward["run_count"] + forward["run_count"] == 2 * 49


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["code"], "with_stack=True"),
        (["op", "--select", "input_shapes"], "--shapes"),
        (["scope", "--select", "params"], "Only TensorFlow's graphs"),
    ],
)
def test_a_view_says_what_its_input_lacks(reference, arguments, hint):
    text = steptape("show", *arguments, reference / "data/kineto/mi210_gpu_only.json.gz").stdout
    assert hint in text and "requested" not in text


def test_a_compiled_region_is_one_scope(reference):
    trace, region = reference / "data/kineto/a100_triton_driver.json.gz", "Torch-Compiled Region: 0"
    rows = csv.DictReader(steptape("show", "scope", "--csv", trace).stdout.splitlines())
    depths = {row["name"]: row["depth"] for row in rows}
    assert region not in depths and depths[f"{region}/0"] == "1"
    assert depths[f"{region}/0/triton_poi_fused_add_cos_sin_0"] == "2"
    assert set(ask("show", "scope", trace)["nodes"]) - set(depths) == {region}
