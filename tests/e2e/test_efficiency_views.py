"""MFU and the roofline in each output, on traces whose figures are worked out by hand."""

import csv
import io
import shutil

import pytest
from pytest import approx
from shaped_traces import BANDWIDTH, GEMM, PEAK, POINTWISE, ShapedTrace, repeat, usual_step
from support import (
    ROOT,
    TRAINER,
    ask,
    data_in,
    python,
    record,
    report_of,
    steptape,
    summary_of,
)

pytestmark = pytest.mark.sanitized

FIXED_KEYS = ["flops_per_step", "flops_per_second", "mfu", "covered_share"]
USUAL_LINE = "MFU 20.2%: 200 TFLOP/s of the H100 SXM's 989 in bfloat16; 2.00 TFLOP a step"
GIVEN = ["--peak-tflops", "1000", "--peak-gbps", "4000"]


@pytest.fixture
def make(tmp_path):
    return lambda body, name="trace", **options: repeat(tmp_path / f"{name}.json", body, **options)


@pytest.fixture
def usual(make):
    return make(usual_step, "usual")


def text(*arguments, **options):
    return steptape(*arguments, **options).stdout


def table(*arguments):
    return list(csv.DictReader(io.StringIO(text(*arguments, "--csv"))))


def process_of(*arguments):
    (only,) = ask("efficiency", *arguments)["processes"]
    return only


def nodes_of(*arguments):
    return {node["name"]: node for node in process_of(*arguments)["nodes"]}


def fixed(efficiency):
    return [efficiency[key] for key in FIXED_KEYS]


def words_of(report):
    """Its lines, with single spaces."""
    return [" ".join(line.split()) for line in report.splitlines()]


def test_the_summary_has_mfu_coverage_and_the_main_classes(usual):
    lines = text("summary", usual).splitlines()
    classes = "GPU time: matrix products 57.1%, element-wise 28.6%, other 14.3%"
    assert lines[lines.index(USUAL_LINE) + 1] == f"{classes}; formulas cover 85.7%"
    figures = summary_of(usual)["efficiency"]
    assert fixed(figures) == approx([2e12, 200e12, 200e12 / PEAK, 6 / 7])
    assert set(figures["at_least"].values()) == {None}


def test_every_output_has_the_same_figures(usual, tmp_path):
    figures, own = summary_of(usual)["efficiency"], process_of(usual)
    page = report_of(tmp_path, usual)["processes"][0]
    assert own["efficiency"] == page["efficiency"] == figures
    assert own["class_ns"] == page["class_ns"] == summary_of(usual)["class_ns"]
    assert USUAL_LINE in text("efficiency", usual) and USUAL_LINE in page["gpuUse"]["rates"]

    (row,) = table("summary", usual)
    assert [float(row[f"efficiency_{key}"]) for key in FIXED_KEYS] == approx(fixed(figures), 1e-5)
    assert {key: int(row[f"class_ns_{key}"]) for key in own["class_ns"]} == own["class_ns"]

    drawn = page["gpuUse"]["nodes"]
    for node, row, values in zip(
        own["nodes"], table("efficiency", usual), drawn["rows"], strict=True
    ):
        assert dict(zip(drawn["keys"], values, strict=True)).items() >= node.items()
        for key in row.keys() - {"rank", "pid"}:
            value = node[key]
            assert row[key] == (
                f"{value:.6f}" if isinstance(value, float) else str("" if value is None else value)
            ), key


def test_each_node_is_set_beside_its_limit(usual):
    process = process_of(usual)
    product, relu, mine = process["nodes"]
    least_ns = 2e12 / PEAK * 1e9
    assert product == product | {
        "name": "aten::mm",
        "class": "matmul",
        "ns": 4_000_000,
        "flops": 2 * 10**12,
        "bytes": 600 * 10**6,
        "flops_per_second": approx(500e12),
        "bytes_per_second": approx(150e9),
        "peak_flops_per_second": approx(PEAK),
        "limit": "compute",
        "share_of_limit": approx(least_ns / 4e6),
        "above_limit_ns": approx(4e6 - least_ns, abs=1),
        "shapes": "bfloat16[10000, 10000], bfloat16[10000, 10000]",
    }
    assert (relu["limit"], relu["flops"], relu["flops_per_second"]) == ("memory", None, None)
    assert relu["share_of_limit"] == approx(2e12 / BANDWIDTH)
    assert mine["ns"] == 10**6 and mine["why_no_limit"] == "no_formula"
    assert {
        mine[key] for key in ("flops", "bytes", "limit", "share_of_limit", "above_limit_ns")
    } == {None}
    assert [(each["name"], each["ns"]) for each in process["without_formula"]] == [
        ("my_kernel", 10**6)
    ]
    times = {key: ns for key, ns in process["class_ns"].items() if ns}
    assert times == {"matmul": 4 * 10**6, "elementwise": 2 * 10**6, "other": 10**6}

    shown = words_of(text("efficiency", *GIVEN, usual))
    assert "1 2.00 ms 4.00 ms 50.0% compute aten::mm" in shown
    assert "2 1.00 ms 2.00 ms 50.0% memory aten::relu" in shown
    assert "2 - 4.00 GB - 2000 aten::relu of bfloat16[1000000000]" in shown
    assert "1.00 ms 14.3% other my_kernel" in shown


def test_nodes_go_by_time_above_the_limit_and_not_by_time(make):
    def step(trace):
        trace.mm(10_000, 2100)
        trace.relu(10**8, 1000)

    assert list(nodes_of(*GIVEN, make(step))) == ["aten::relu", "aten::mm"]


@pytest.mark.parametrize(("cached_micros", "share"), [(2, 0.25), (5, None)])
def test_a_share_goes_by_the_calls_that_have_a_limit(make, cached_micros, share):
    def block(trace):
        trace.relu(10**6, 4)  # 4 MB, whose limit is 1 us
        trace.run("aten::gelu", POINTWISE, cached_micros, [2 * 10**7])  # 80 MB, and so 20 us

    path = make(lambda trace: trace.within("aten::block", lambda: block(trace), "cpu_op"))
    (node,) = process_of(*GIVEN, path)["nodes"]
    assert (node["bytes"], node["share_of_limit"]) == (84 * 10**6, share)
    assert node["above_limit_ns"] == (share and 3000)
    assert node["why_no_limit"] == (None if share else "cache")


def test_a_winograd_convolution_has_flops_but_no_speed(make):
    def step(trace):
        settings = "", "[1, 1]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"
        tensors = [64, 128, 32, 32], [128, 128, 3, 3]
        trace.run("aten::convolution", "scudnn_winograd_128x128", 100, *tensors, *settings)

    (node,) = process_of(path := make(step))["nodes"]
    assert node["flops"] == 2 * 64 * 128 * 32 * 32 * 128 * 9
    assert (node["flops_per_second"], node["limit"]) == (None, None)
    assert "100.0% has no limit, because Winograd" in text("efficiency", path)


def test_a_peak_that_is_too_low_is_not_hidden(usual):
    low = ["--peak-tflops", "100"]
    assert process_of(*low, usual)["efficiency"]["mfu"] == approx(2)
    assert nodes_of(*low, usual)["aten::mm"]["why_no_limit"] == "above_peak"
    assert "above the peak, so check --peak-tflops" in text("summary", *low, usual)


def test_layers_fold_and_add_up(make):
    def step(trace):
        for layer in range(22):
            trace.within(f"net/layers/{layer}/mlp", lambda: trace.mm(1000, 10))

    path = make(step)
    assert len(nodes_of(path)) == 22
    folded = text("efficiency", *GIVEN, path)
    assert "1 176.00 us 220.00 us 20.0% compute net/layers/*/mlp/aten::mm x22" in words_of(folded)
    assert "(12 more; --all lists them)" in text("efficiency", "--unfold", path)
    assert text("efficiency", "--all", path).count("/mlp/aten::mm") == 22
    whole = words_of(text("efficiency", "--depth", 1, *GIVEN, path))
    assert "1 176.00 us 220.00 us 20.0% compute net" in whole


def test_recomputation_counts_apart(make):
    def step(trace):
        trace.mm(10_000, 4000)
        trace.recomputed(lambda **numbers: trace.mm(10_000, 4000, **numbers))

    path = make(step)
    more = "\n  recomputation adds 2.00 TFLOP a step: 400 TFLOP/s in all, or HFU 40.4%\n"
    assert USUAL_LINE + more in text("summary", path)
    figures = summary_of(path)["efficiency"]
    assert fixed(figures)[:3] == approx([4e12, 400e12, 200e12 / PEAK])
    assert (figures["recomputed_flops_per_step"], figures["hfu"]) == approx((2e12, 400e12 / PEAK))


@pytest.mark.parametrize("is_causal", [True, False])
def test_the_flops_that_a_causal_mask_spares_are_told(make, is_causal):
    def step(trace):
        tensors, settings = [[1, 50, 10_000, 100]] * 3, ["0.", str(is_causal)]
        trace.run(
            "aten::_scaled_dot_product_flash_attention", "flash_fwd", 5000, *tensors, *settings
        )

    report = text("summary", path := make(step))
    assert USUAL_LINE in report
    assert ("causal masks spare: MFU 10.1%" in report) == is_causal
    (node,) = process_of(path)["nodes"]
    assert node["flops"] == 2e12
    assert node["flops_per_second"] == approx(200e12 if is_causal else 400e12, 1e-3)


def test_products_without_a_formula_give_a_lower_bound(make, usual):
    def step(trace):
        trace.mm(10_000, 4000)
        trace.run("mine::product", GEMM, 1000, [8])

    report = text("summary", path := make(step))
    assert "MFU at least 20.2%: 200 TFLOP/s" in report
    assert "products with no FLOP formula, which take 20.0% of GPU time" in report
    figures = summary_of(path)["efficiency"]
    assert fixed(figures) == [None, None, None, 0.8]
    assert figures["at_least"]["mfu"] == approx(200e12 / PEAK)
    assert process_of(path)["without_formula"][0]["has_flops"]
    (rank,) = ask("ranks", path)["ranks"]
    assert (rank["mfu"], rank["at_least"]["mfu"]) == (None, figures["at_least"]["mfu"])
    assert ">= 20.2%" in text("ranks", path)
    assert ask("diff", usual, path)["processes"][0]["mfu"]["after"] is None
    assert "FLOP/s and MFU are not compared" in text("diff", usual, path)


def test_a_tiny_lower_bound_is_no_upper_bound(make):
    def step(trace):
        trace.mm(10, 4000)
        trace.run("mine::product", GEMM, 1000, [8])

    table = text("ranks", make(step))
    assert " > 0 " in table and "<" not in table


def test_varying_shapes_are_told(tmp_path):
    trace = ShapedTrace()
    for size, micros in [(10_000, 10_000), (20_000, 50_000)] * 2:
        trace.mm(size, micros // 2)
        trace.end_step(micros)
    report = text("summary", path := trace.save(tmp_path / "trace.json"))
    assert "300 TFLOP/s of the H100 SXM's 989 in bfloat16; 9.00 TFLOP a step" in report
    assert "shapes vary, so these are estimates from the 4 steps that have them" in report
    assert "bfloat16[20000, 20000]" in nodes_of(path)["aten::mm"]["shapes"]
    assert ask("show", "op", path)["root"]["float_ops"] == 9 * 10**12
    assert "float_ops" not in ask("show", "op", "--step", 2, path)["nodes"]["aten::mm"]


def test_an_unknown_gpu_gets_its_speed_and_is_told_the_option(make):
    path = make(usual_step, gpu="Acme 9000")
    line = "200 TFLOP/s in bfloat16; 2.00 TFLOP a step; "
    line += "for MFU, give the GPU's peak with --peak-tflops"
    assert line in text("summary", path).splitlines()
    assert fixed(summary_of(path)["efficiency"]) == approx([2e12, 200e12, None, 6 / 7])
    assert {node["limit"] for node in nodes_of(path).values()} == {None}
    assert "Nodes by GPU time" in text("efficiency", path)

    report = text("summary", *GIVEN, path)
    assert "MFU 20.0%: 200 TFLOP/s of the given 1000 in bfloat16" in report
    assert " ".join(GIVEN) in report.splitlines()[-1]
    assert nodes_of(*GIVEN, path)["aten::relu"]["share_of_limit"] == 0.5


def test_a_cpu_job_gets_its_speed_and_no_option(make):
    path = make(lambda trace: trace.mm(1000, 0, dtype="float32"), gpu=None)
    assert "200 GFLOP/s in float32; 2.00 GFLOP a step" in text("summary", path).splitlines()
    assert fixed(summary_of(path)["efficiency"]) == [2e9, 200e9, None, None]
    (node,) = process_of(path)["nodes"]
    assert (node["flops"], node["ns"], node["flops_per_second"]) == (2e9, None, None)
    assert "Nodes by FLOPs" in text("efficiency", path)


def test_options_beat_variables_in_every_command(usual, tmp_path):
    env = {"STEPTAPE_PEAK_TFLOPS": "400"}
    assert "MFU 50.0%" in text("summary", usual, env=env)
    for command in (["summary"], ["efficiency"], ["ranks"], ["diff", usual]):
        assert "25.0%" in text(*command, "--peak-tflops", "800", usual, env=env), command
    assert report_of(tmp_path, *GIVEN, usual)["processes"][0]["efficiency"]["mfu"] == 0.2
    steptape("advise", *GIVEN, usual)


@pytest.mark.parametrize("value", ["0", "-5", "fast", "989T", "989e12", "nan", "9" * 14])
@pytest.mark.parametrize("option", ["peak-tflops", "peak-gbps"])
def test_a_bad_peak_is_refused(usual, option, value):
    variable = "STEPTAPE_" + option.upper().replace("-", "_")
    for result in (
        steptape("efficiency", f"--{option}", value, usual, status=2),
        steptape("summary", usual, env={variable: value}, status=2),
        steptape("run", f"--{option}", value, "--", "true", status=2, cwd=usual.parent),
    ):
        assert f"--{option} ({variable}) takes " in result.stderr
        assert f'not "{value}"' in result.stderr


def test_ranks_have_their_mfu(tmp_path):
    for rank, micros in enumerate([10_000, 20_000]):
        repeat(tmp_path / f"ranks/{rank}.json", usual_step, micros, rank=rank)
    folder, wanted = tmp_path / "ranks", [(0.2, 200e12), (0.1, 100e12)]
    for rows in (ask("ranks", *GIVEN, folder)["ranks"], table("ranks", *GIVEN, folder)):
        assert [(float(row["mfu"]), float(row["flops_per_second"])) for row in rows] == wanted
    report = " ".join(text("ranks", *GIVEN, folder).split())
    assert "MFU TFLOP/s" in report and "20.0% 200" in report and "10.0% 100" in report
    assert len(ask("efficiency", folder)["processes"]) == 2
    assert "MFU 10.0%" in text("efficiency", "--rank", 1, *GIVEN, folder)


def test_diff_compares_mfu_and_speed(make, usual):
    faster = make(usual_step, micros=8000)
    (pair,) = ask("diff", *GIVEN, usual, faster)["processes"]
    rows = {row["figure"]: row for row in table("diff", *GIVEN, usual, faster)}
    for key, wanted in {
        "mfu": [0.2, 0.25, 0.05],
        "flops_per_second": [200e12, 250e12, 50e12],
    }.items():
        for change in (pair[key], rows[key]):
            assert [float(change[side]) for side in ("before", "after", "change")] == approx(wanted)
        assert pair[key]["beyond_noise"]
    assert not pair["flops_per_step"]["beyond_noise"]
    shown = words_of(text("diff", *GIVEN, usual, faster))
    assert "20.0% 25.0% +5.0% +25.0% 0.0% MFU" in shown
    assert "200 250 +50.0 +25.0% 0 TFLOP/s" in shown


def test_diff_names_the_dtypes_whose_peaks_differ(make, usual):
    before = make(lambda trace: trace.mm(10_000, 40_000, "sgemm", dtype="float32"), micros=50_000)
    assert "MFU in float32, then bfloat16" in text("diff", before, usual)


def test_a_gpu_bound_verdict_leads_to_the_command(make, usual):
    path = make(lambda trace: trace.mm(10_000, 9960))
    lines = text("summary", path).splitlines()
    assert lines[0].startswith("GPU-bound") and "`steptape efficiency`" in lines[1]
    for command in ("summary", "advise"):
        assert text(command, path).endswith(f" efficiency {path}\n")
    assert "efficiency" not in text("summary", usual).replace(str(usual), "")


def assert_only_the_command_explains(source, *reasons):
    assert fixed(summary_of(source)["efficiency"])[:3] == [None] * 3
    for command in (["summary"], ["ranks"], ["diff", source]):
        assert "FLOP" not in text(*command, source) and "MFU" not in text(*command, source)
    why = process_of(source)["why_unknown"]
    assert all(reason in why for reason in reasons) and why in text("efficiency", source)


def test_a_trace_without_shapes_is_told_how_to_get_them(make):
    path = make(usual_step, has_shapes=False)
    assert_only_the_command_explains(path, "record_shapes=True")
    assert process_of(path)["class_ns"]["matmul"] == 4 * 10**6
    assert "steptape efficiency` says why" in text("show", "op", "--select", "float_ops", path)


def test_a_trace_of_cuda_graphs_is_told_to_record(make):
    def step(trace):
        trace.relu(8, 1)
        trace.call("cudaGraphLaunch", trace.host + 20, trace.host + 30)
        trace.work(GEMM, trace.host + 40, trace.host + 5000)

    assert_only_the_command_explains(make(step), "CUDA graphs", "steptape run")


def test_an_older_recording_is_told_to_record_again(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/v1/pytorch", tmp_path / "run")
    assert_only_the_command_explains(folder, "older steptape")


def test_a_job_without_a_framework_is_told_so(tmp_path):
    folder = record(tmp_path, TRAINER, "gpu=1", "steps=4", simgpu=[]).folder
    assert_only_the_command_explains(folder, "PyTorch's ops")


def test_tensorflow_is_led_to_its_own_counts(reference):
    profile = reference / "data/tfprof/upstream_gpu/profile.2018.pb"
    assert_only_the_command_explains(profile, "TensorFlow", "--select float_ops")


def test_views_and_exports_have_float_ops(make, tmp_path):
    def step(trace):
        usual_step(trace)
        for _ in range(2):
            trace.within("head", lambda: trace.mm(1000, 10))

    path, exported = make(step), tmp_path / "profile.pb"
    steptape("export", "--format", "tfprof", "-o", exported, path)
    wanted = {"aten::mm": 2 * 10**12, "head/aten::mm": 4 * 10**9}
    for source in ([path], ["--step", 2, path], [exported]):
        nodes = ask("show", "scope", *source)["nodes"]
        assert {
            name: row["float_ops"] for name, row in nodes.items() if "float_ops" in row
        } == wanted
        for view in ("scope", "op", "graph"):
            assert ask("show", view, *source)["root"]["float_ops"] == sum(wanted.values())
    assert list(ask("show", "scope", "--min-float-ops", 10**10, path)["nodes"]) == ["aten::mm"]
    rows = table("show", "scope", "--order-by", "float_ops", path)
    assert [row["total_float_ops"] for row in rows] == [
        "2" + "0" * 12,
        *["4" + "0" * 9] * 2,
        "",
        "",
    ]
    shown = words_of(text("show", "op", "--select", "float_ops", path))
    assert "2.00 T aten::mm" in shown and "- aten::relu" in shown


TWO_LINES = """
import torch
weight = torch.nn.Parameter(torch.ones(64, 64, device="cuda"))
optimizer = torch.optim.SGD([weight], lr=0)
small, large = torch.ones(1024, 64, device="cuda"), torch.ones(1100, 64, device="cuda")
for _ in range(6):
    torch.mm(small, weight)
    torch.mm(large, weight)
    optimizer.step()
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "job.py").write_text(TWO_LINES)
    return [python("torch-cu13"), tmp_path / "job.py"]


@pytest.mark.full
@pytest.mark.parametrize("bare", [False, True])
def test_a_run_ends_with_its_mfu_and_keeps_the_given_peaks(tmp_path, job, bare):
    env = {"STEPTAPE_PEAK_TFLOPS": 1000, "STEPTAPE_PEAK_GBPS": 4000} if bare else None
    recording = record(tmp_path, *job, simgpu=[], flags=GIVEN, bare=bare, env=env)
    (summary,) = recording.folder.glob("tape-*/summary*")
    assert "of the given 1000 " in (summary.read_text() if bare else recording.result.stderr)
    figures = recording.summary["efficiency"]
    assert (figures["flops_per_step"], figures["peak_flops_per_second"]) == (
        2 * 2124 * 64 * 64,
        1e15,
    )
    assert data_in(recording.folder / "report.html")["processes"][0]["efficiency"] == figures
    own = process_of("--peak-tflops", "2000", recording.folder)
    assert own["efficiency"]["mfu"] == approx(figures["mfu"] / 2)
    assert own["roofline"]["peak_bytes_per_second"] == 4e12

    lines = ask("show", "code", recording.folder)["nodes"]
    assert [lines[f"job.py:{line}"]["total_float_ops"] for line in (7, 8)] == [
        2 * rows * 64 * 64 for rows in (1024, 1100)
    ]
    assert "job.py:" in nodes_of(recording.folder)["aten::mm"]["source"]


@pytest.mark.full
def test_a_run_without_flops_is_told_so(tmp_path, job):
    recording = record(tmp_path, *job, simgpu=[], flags=["--without", "flops"])
    assert "FLOP" not in recording.result.stderr
    assert_only_the_command_explains(recording.folder, "--without flops")


def test_steps_that_are_often_slow_count_in_the_rates(tmp_path):
    trace = ShapedTrace()
    for micros in [10_000, 10_000, 40_000] * 8 + [10_000]:
        trace.mm(10_000, 4000)
        trace.end_step(micros)
    process = summary_of(trace.save(tmp_path / "trace.json"))
    mean_ns = (17 * 10 + 7 * 40) * 10**6 / 24
    assert process["median_step_ns"] == 10**7
    assert process["efficiency"]["flops_per_second"] == pytest.approx(2e12 / mean_ns * 1e9, 1e-6)
