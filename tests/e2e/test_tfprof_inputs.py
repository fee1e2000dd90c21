"""The files of TensorFlow's profiler as INPUT. The expected figures are real tfprof's."""

import gzip
import json
import random
import re
from collections import Counter

import pytest
from support import ask, events, steptape

pytestmark = pytest.mark.sanitized

MODELS = ["convnet_adam", "convnet_relabelled_gpu", "two_devices", "while_loop_100"]
BYTES = ["requested_bytes", "peak_bytes", "residual_bytes", "output_bytes"]


@pytest.fixture
def data(reference):
    return reference / "data/tfprof"


def load(path):
    return json.loads(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_text()
    )


def runs_of(folder):
    runs = [f"{path.stem.split('_')[-1]}={path}" for path in sorted(folder.glob("run_meta_*.pb"))]
    return ["--graph", folder / "graph.pb", "--op-log", folder / "op_log.pb", *runs]


def upstream(data, era="2018"):
    folder = data / "upstream_gpu"
    described = ["--graph", folder / "graph.pbtxt", "--op-log", folder / "tfprof_log"]
    return [*described, folder / f"run_meta.{era}"]


def assert_views_equal(expected, inputs, has_coverage=False):
    assert expected["results"]
    for step, views in expected["results"].items():
        for view, theirs in views.items():
            ours = ask("show", view, "--step", step, *inputs)
            assert {"root": ours["root"], "nodes": ours["nodes"]} == theirs, (step, view)
            assert ours["steps"] == expected["steps"]
            assert ours.get("coverage") == (expected["coverage"] if has_coverage else None)


@pytest.mark.parametrize("model", MODELS)
def test_every_figure_of_a_generated_model_equals_tfprofs(data, tmp_path, model):
    folder = data / "generated" / model
    expected = load(folder / "expected.json.gz")
    assert_views_equal(expected, runs_of(folder), has_coverage=True)
    assert_views_equal(expected, [folder], has_coverage=True)
    assert_views_equal(expected, [folder / "profile.pb"])
    steptape("export", "--format", "tfprof", "-o", tmp_path / "p.gz", *runs_of(folder))
    assert_views_equal(expected, [tmp_path / "p.gz"])


@pytest.mark.parametrize("era", ["2017", "2018"])
def test_both_eras_of_the_gpu_run_give_the_figures_of_tensorflows_own_test(data, era):
    expected = load(data / "upstream_gpu/expected.2018.json")
    assert_views_equal(expected, upstream(data, era), has_coverage=True)
    assert_views_equal(expected, [data / "upstream_gpu/profile.2018.pb"])
    root = ask("show", "op", *upstream(data, era))["root"]
    assert list(root.values())[:7] == [4945, 404, 4541, 30464, 25856, 3840, 4864]


@pytest.mark.parametrize(
    "name", ["profile", "profile_both_eras", "run_meta", "run_meta_edge_cases", "step_stats"]
)
def test_files_from_another_writer(data, name):
    expected = load(data / f"synthetic/{name}.expected.json")
    assert_views_equal(expected, [data / f"synthetic/{name}.pb"], "coverage" in expected)


def test_a_profile_with_only_the_fields_of_2017_keeps_its_bytes(data):
    for step, views in load(data / "synthetic/profile.expected.json")["results"].items():
        ours = ask("show", "op", "--step", step, data / "synthetic/profile_2017_fields_only.pb")
        assert ours["root"] == views["op"]["root"] and ours["root"]["requested_bytes"]


def test_true_figures_stand_beside_those_that_mislead(data):
    shown = ask("show", "scope", *upstream(data))
    assert shown["nodes"]["Conv2D"]["requested_bytes"] == 18176
    assert shown["corrected"]["nodes"]["Conv2D"]["true_requested_bytes"] == 9472
    text = steptape("show", "scope", *upstream(data)).stdout
    assert re.search(r"226.00 us .* 18.18 KB +9.47 KB +Conv2D\n", text)

    shown = ask("show", "op", *runs_of(data / "generated/convnet_adam"))
    only_weights = ["--account_type_regexes", "_trainable_variables"]
    weights = ask("show", "op", *only_weights, *runs_of(data / "generated/convnet_adam"))["root"]
    assert shown["corrected"]["root"]["true_parameters"] == weights["parameters"]
    assert 0 < weights["parameters"] < shown["root"]["parameters"]


def test_shapes_and_occurrences_are_selected(data):
    shown = ask("show", "op", "--select", "input_shapes,occurrence,device", *upstream(data))
    report = shown["details"]["Conv2D"]
    assert report["input_shapes"] == ["0:2x3x3x6|1:2x2x6x12", "0:2x6x6x3|1:3x3x3x6"]
    assert report["definition_count"] == 2
    assert report["devices"] == ["/job:localhost/replica:0/task:0/gpu:0"]


@pytest.mark.parametrize("view", ["scope", "op", "graph", "code"])
def test_a_view_fits_a_screen_with_the_most_expensive_first(data, view):
    lines = steptape("show", view, data / "generated/convnet_adam").stdout.splitlines()
    assert len(lines) <= 24 and any(
        "relu" in line.lower() for line in lines[3 : 9 if view != "graph" else 20]
    )
    every = steptape("show", view, "--all", data / "generated/convnet_adam").stdout.splitlines()
    assert len(every) > len(lines) + 10


def draw(tmp_path, *arguments):
    steptape("timeline", "-o", tmp_path / "t.json", *arguments)
    return load(tmp_path / "t.json")


def slices_of(timeline, origin=0):
    titles = {
        e["pid"]: e["args"]["name"] for e in events(timeline, "M") if e["name"] == "process_name"
    }
    return Counter(
        (titles[e["pid"]], e["name"], origin + round(e["ts"]), round(e["dur"]))
        for e in events(timeline, "X", "Op")
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_timeline_has_each_of_tfprofs_slices_and_those_it_overwrites(data, tmp_path, model):
    folder = data / "generated" / model
    ours, theirs = draw(tmp_path, "--step", 0, folder), load(folder / "timeline_0")
    drawn = slices_of(ours, ours["steptape"]["origin_ns"] // 1000)
    assert not slices_of(theirs) - drawn
    assert drawn.total() == ask("show", "scope", "--step", 0, folder)["root"]["run_count"]
    flows = {e["name"] for e in events(theirs, "s")}
    assert flows <= {e["name"] for e in events(ours, "s")}
    assert bool(flows) == bool(events(ours, "s")) == (model == "two_devices")


def test_a_gpu_run_has_scheduling_and_execution_lanes(data, tmp_path):
    ours = draw(tmp_path, *upstream(data))
    theirs = slices_of(load(data / "upstream_gpu/timeline.2018_0"))
    assert not theirs - slices_of(ours, ours["steptape"]["origin_ns"] // 1000)
    assert any(title.startswith("Op execution threads") for title, *_ in theirs)
    (summary,) = ask("summary", *upstream(data))["processes"]
    assert summary["kernels"]["sum_ns"] == 404000 and summary["lost"] == {}
    assert ask("show", "kernel", *upstream(data))["root"]["accelerator_exec_micros"] == 404


def test_the_true_peak_is_inside_an_op_where_tfprof_sees_a_quarter_megabyte(data, tmp_path):
    folder = data / "generated/convnet_relabelled_gpu"
    counters = events(draw(tmp_path, "--step", 1, folder), "C")
    peak = max(e["args"]["in use"] for e in counters if e["name"] == "Allocated Bytes")
    assert 33.70e6 <= peak < 33.80e6
    assert len({e["name"] for e in counters if e["name"].startswith("Top Allocation ")}) == 10
    for source in (folder, folder / "profile.pb"):
        (device,) = ask("memory", "--at", 1, source)["devices"]
        held = sum(holder["bytes"] for holder in device["holders"])
        assert device["allocated_bytes"] == held + device["unattributed_bytes"] == peak
        (top,) = {next(iter(e["args"])) for e in counters if e["name"] == "Top Allocation 00:"}
        assert device["holders"][0]["node"] == top and device["holders"][0]["bytes"] > 33e6


@pytest.mark.parametrize("view", ["scope", "code"])
def test_a_flame_chart_has_the_views_totals(data, tmp_path, view):
    folder = data / "generated/convnet_adam"
    theirs = load(folder / "expected.json.gz")["results"]["-1"][view]
    expected = Counter(
        (name.split(" > ")[-1], node["total_exec_micros"])
        for name, node in theirs["nodes"].items()
        if "total_exec_micros" in node
    )
    expected["_TFProfRoot", theirs["root"]["exec_micros"]] = 1
    slices = events(draw(tmp_path, "--view", view, folder), "X")
    assert Counter((e["name"], e["dur"]) for e in slices) == expected
    assert len({e["tid"] for e in slices}) == 1


def micros_in(text):
    number, unit = re.fullmatch(r"([\d.]+)(us|ms)", text).groups()
    return pytest.approx(float(number) * (1000 if unit == "ms" else 1), abs=5 * (unit == "ms"))


@pytest.mark.parametrize("model", [*MODELS, "upstream"])
def test_advice_names_what_tfprofs_advisor_does(data, model):
    folder = data / "generated" / model
    path = (
        data / "upstream_gpu/expected.2018.json"
        if model == "upstream"
        else folder / "expected.json.gz"
    )
    theirs = load(path)["advice"]
    ours = ask("advise", *(upstream(data) if model == "upstream" else [folder]))["checkers"]
    assert theirs["AcceleratorUtilizationChecker"] == [
        f"device: {use['device']} {'low ' * use['low']}utilization: {use['utilization']:.2f}"
        for use in ours["AcceleratorUtilizationChecker"]
    ]
    assert ["NHWC" in report for report in theirs["OperationChecker"]] == [
        "NHWC" in item["advice"] for item in ours["OperationChecker"]
    ]
    lines = "\n".join(theirs["ExpensiveOperationChecker"]).splitlines()
    for line, expense in zip(lines, ours["ExpensiveOperationChecker"], strict=True):
        kind, name, total = re.match(r"(top .*?: | *)(.*), cpu: .* total: (\S+)", line).groups()
        assert expense["name"] == name
        if "graph node" not in kind:  # for those tfprof prints the scope's own time, mostly 0
            assert expense["total_exec_micros"] == micros_in(total)


def peak_of_log(text):
    live, peak = {}, 0
    for kind, body in re.findall(r"__LOG_MEMORY__ MemoryLog(\w+) (.*)", text):
        block = (
            re.search(r'allocator_name: "(\w+)"', body),
            re.search(r"allocation_id: (\d+)", body),
        )
        if all(block) and kind.endswith("Allocation"):
            live[block[0][1], block[1][1]] = max(map(int, re.findall(r"_bytes: (\d+)", body)))
        elif all(block) and kind.endswith("Deallocation"):
            live.pop((block[0][1], block[1][1]), None)
        peak = max(peak, sum(live.values()))
    return peak


@pytest.mark.parametrize("name", ["session_bfc.log", "session_default_allocator.log"])
def test_a_memory_log_is_read_amid_other_output(data, tmp_path, name):
    text = (data / "generated/log_memory" / name).read_text()
    noisy = tmp_path / "job.out"
    chatter = "\r\nEpoch 1: \x1b[32m50%\x1b[0m\b\b {'loss': 2} grep __LOG_MEMORY__\r\n[rank0] "
    noisy.write_bytes(gzip.compress(("{started}\n" + text.replace("\n", chatter)).encode()))
    for path in (data / "generated/log_memory" / name, noisy):
        (device,) = ask("memory", path)["devices"]
        assert device["peak_allocated_bytes"] == peak_of_log(text) > 0
        assert sum(holder["bytes"] for holder in device["holders"]) == peak_of_log(text)
        (summary,) = ask("summary", path)["processes"]
        assert len(summary["steps"]) == text.count("MemoryLogStep")
        assert list(summary["lost"]) == ["allocations_without_id"]
        assert ask("show", "scope", path)["nodes"]["MatMul"]["requested_bytes"] > 0


def test_an_exported_memory_log_has_all_six_kinds_and_the_same_peak(data, tmp_path):
    folder, log = data / "generated/convnet_relabelled_gpu", tmp_path / "log"
    steptape("export", "--format", "memory-log", "-o", log, folder)
    assert len(set(re.findall(r"MemoryLog\w+", log.read_text()))) == 6
    (before,), (after,) = (ask("memory", path)["devices"] for path in (folder, log))
    assert after["peak_allocated_bytes"] == peak_of_log(log.read_text())
    assert after["peak_allocated_bytes"] == pytest.approx(before["peak_allocated_bytes"], rel=0.001)
    assert after["holders"][0] == before["holders"][0]


def every_input(data):
    yield from ([path] for path in data.glob("synthetic/*.pb"))
    yield from ([path] for path in data.glob("generated/log_memory/*"))
    yield from (upstream(data), [data / "generated/two_devices"])


def test_every_command_takes_every_kind_of_input(data, tmp_path):
    out = ["-o", tmp_path / "out"]
    formats = ["tfprof", "run-metadata", "cost-model", "memory-log", "pprof"]
    commands = [["summary"], ["steps"], ["memory"], ["advise"], ["timeline", *out]]
    commands += [["show", view] for view in ("scope", "op", "graph", "code", "kernel")]
    commands += [["export", "--format", name, *out] for name in formats]
    for inputs in every_input(data):
        for command in commands:
            assert steptape(*command, *inputs).stdout


def write_graph(path, *nodes):
    lines = [
        f'node {{ name: "{name}" op: "{op}" input: {json.dumps(inputs)} '
        'attr { key: "shape" value { shape { dim { size: 2 } } } } }'
        for name, op, *inputs in nodes
    ]
    path.write_text("\n".join(lines))
    return path


def test_a_graph_100000_nodes_deep(tmp_path):
    nodes = [(f"n{i}", "Add", f"n{i + 1}:0") for i in range(100000)]
    graph = write_graph(tmp_path / "deep", *nodes)
    shown = ask("show", "graph", graph)
    assert shown["nodes"]["n0"]["total_parameters"] == 200000
    assert shown["nodes"]["n99999"]["total_parameters"] == 2
    steptape("export", "--format", "tfprof", "-o", tmp_path / "p", graph)
    assert len(steptape("show", "graph", tmp_path / "p").stdout.splitlines()) < 25


def test_a_cycle_is_refused_unless_it_is_a_while_loop(tmp_path):
    graph = write_graph(
        tmp_path / "g", ("out", "Exit", "a"), ("a", "Merge", "b"), ("b", "Add", "^a")
    )
    message = steptape("show", "graph", graph, status=2).stderr
    assert f'{graph}: node "b" closes a cycle with its input "a"' in message
    write_graph(graph, ("out", "Exit", "a"), ("a", "Merge", "b"), ("b", "NextIteration", "a"))
    assert ask("show", "graph", graph)["root"]["parameters"] == 6


STEP = 'dev_stats { device: "/cpu:0" node_stats { node_name: "a" all_start_micros: 5 %s } }'


@pytest.mark.parametrize(
    "text",
    [
        STEP % "op_end_rel_micros: 26",
        "\ufeff# a comment\r\n"
        + STEP.replace("{", ": <\r\n").replace("}", ">;") % "op_end_rel_micros:0x1a,",
        STEP.replace('"a"', "'\\141' \"\"")
        % "op_end_rel_micros: 26 memory_stats { host_temp_memory_size: 0 }",
        'cost_graph { node { name: "}" x: [1.5, -inf] } } step_stats { '
        + STEP % "op_end_rel_micros: 26"
        + "}",
    ],
)
def test_the_text_format_in_all_its_spellings(tmp_path, text):
    (tmp_path / "step").write_bytes(text.encode())
    assert ask("show", "op", tmp_path / "step")["nodes"] == {
        "a": {"exec_micros": 26, "cpu_exec_micros": 26, "run_count": 1}
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            STEP % "\nop_end_rel_micros: 2.5",
            "line 2: op_end_rel_micros takes a whole number, not 2.5",
        ),
        (STEP % "\n\nop_end_micros: 2", "line 3: NodeExecStats has no field op_end_micros"),
        ((STEP % "\n")[:-2], "line 2: the text is cut short"),
        (STEP % 'timeline_label: "open\n', "line 1: a string has no end"),
        (STEP % f"op_end_rel_micros: {1 << 62}", 'node "a" on /cpu:0 has an impossible time'),
        ("step_stats { }", "has no step_stats"),
        ("node { attr { value { tensor " + "{ a " * 200000, "the text is cut short"),
        (
            'nodes { key: 1 value { name: "a" inputs { key: 0 value: 2 } } }',
            'node "a" has an input that is no node',
        ),
        ('nodes { key: 1 value { name: "a" inputs { key: 0 value: 1 } } }', "closes a cycle"),
        (
            'nodes { value { name: "a" execs { value { cpu_execs { value { times {} } } } } } }',
            "a time without",
        ),
        (
            "x\n__LOG_MEMORY__ MemoryLogStep { step_id: 1",
            "memory log at line 2: the text is cut short",
        ),
        ('log_entries { name: "a" }', "needs its graph"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_named_with_the_place_and_cause(tmp_path, text, cause):
    (tmp_path / "bad").write_text(text)
    message = steptape("show", "scope", tmp_path / "bad", status=2).stderr
    assert f"{tmp_path}/bad" in message and cause in message


@pytest.mark.parametrize("name", ["run_meta_0.pb", "profile.pb", "graph.pb"])
def test_a_binary_file_that_is_cut_or_damaged_never_crashes(data, tmp_path, name):
    whole, bad = (data / "generated/two_devices" / name).read_bytes(), tmp_path / "bad"
    bad.write_bytes(whole[:4001])
    message = steptape("show", "op", bad, status=2).stderr
    assert re.search(rf"{bad}: broken \w+ at byte \d+: the file is cut short", message)
    bad.write_bytes(gzip.compress(whole)[:-100])
    assert "unexpected end of file" in steptape("show", "op", bad, status=2).stderr
    generator = random.Random(1)
    commands = [["summary"], ["show", "graph"], ["timeline", "-o", tmp_path / "t"]]
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] = generator.randrange(256)
        bad.write_bytes(damaged)
        result = steptape(*generator.choice(commands), bad, status=None)
        assert result.returncode == 0 or (
            result.returncode == 2 and result.stderr.startswith("steptape: ")
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--step", 7], "no step 7; steps go from 0 to 1"),
        (["--select", "tensor_value"], 'no "tensor_value"'),
        (["--order-by", "cost"], 'no "cost"'),
        (["--min-bytes", "1k"], 'not "1k"'),
        (["--hide-name-regexes", "a,(b"], '"(b" is no regular expression'),
        (["--graph", "absent"], "absent: No such file"),
    ],
)
def test_a_bad_option_is_explained(data, options, cause):
    assert (
        cause in steptape("show", "op", *options, data / "generated/two_devices", status=2).stderr
    )
