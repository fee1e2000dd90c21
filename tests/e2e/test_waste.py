"""Findings on GPU time that faster kernels would save.

Made-up traces give exact figures. Jobs on simgpu show that PyTorch's real ops are recognised, and
that each remedy helps.
"""

import functools
import math

import pytest
from support import SCRIPTS, ask, python, record, steptape
from traces import Trace

US = 1000
H100, V100, UNKNOWN = "NVIDIA H100 80GB HBM3", "Tesla V100-SXM2-16GB", "NVIDIA Z9000"
FLOAT32, BFLOAT16 = "float", "c10::BFloat16"
OP_US = 20  # of the host


def tensors(dtype, *shapes, more=(), strides=None):
    """An op's arguments, as torch.profiler writes them. `more` are those that are no tensors."""
    strides = strides or [[math.prod(each[i + 1 :]) for i in range(len(each))] for each in shapes]
    return {
        "Input Dims": [*shapes, *[[]] * len(more)],
        "Input Strides": [*strides, *[[]] * len(more)],
        "Input type": [dtype] * len(shapes) + ["ScalarList"] * len(more),
        "Concrete Inputs": [""] * len(shapes) + list(more),
    }


def product(us, dtype=BFLOAT16, m=8192, n=8192, k=8192, kernel="gemm"):
    return "aten::mm", us, kernel, tensors(dtype, [m, k], [k, n])


def convolution(us, dtype, channels_last=False, kernel="fprop"):
    strides = [[64 * 64 * 256, 1, 64 * 256, 256], [9 * 256, 1, 3 * 256, 256]]
    settings = ["", "[1, 1]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"]
    shapes = [256, 256, 64, 64], [256, 256, 3, 3]
    arguments = tensors(dtype, *shapes, more=settings, strides=channels_last and strides)
    return "aten::convolution", us, kernel, arguments


def pointwise(op, us, shape=(8192, 8192)):
    return op, us, "elementwise_kernel", tensors(BFLOAT16, list(shape))


def write_trace(path, ops, gpu=H100, update=(), optimizer="Adam", python_us=0, waits=True):
    """The host launches `ops` and then `update`, waits for them, and spends `python_us`. One that
    does not wait spends that time meanwhile."""
    trace, now, busy_until = Trace(deviceProperties=[{"id": 0, "name": gpu}]), 0, 0

    def launch(some):
        nonlocal now, busy_until
        for op, us, kernel, arguments in some:
            start = max(now + 10, busy_until)
            trace.launch(op, now, start, start + us, kernel, **arguments)
            now, busy_until = now + OP_US, start + us

    for step in range(1, 5):
        began = now
        launch(ops)
        updating = now
        launch(update)
        if update:
            trace.add("user_annotation", f"Optimizer.step#{optimizer}.step", updating, now)
        if waits:
            trace.call("cudaDeviceSynchronize", now, max(now, busy_until) + 1)
            now = max(now, busy_until) + 1
        now += python_us
        trace.step(step, began, now)
    return trace.save(path / "trace.json")


def by_kind(findings):
    return {finding["kind"]: finding for finding in findings}


def findings_of(path, ops, **options):
    return by_kind(ask("advise", write_trace(path, ops, **options))["findings"])


def test_float32_products_are_the_verdict_of_a_gpu_bound_job(tmp_path):
    advice = ask("advise", write_trace(tmp_path, [product(22000, FLOAT32)] * 4))
    (finding,) = advice["findings"]
    # NVIDIA rates the H100 at 989.4 TFLOP/s in bfloat16.
    then_ns = 2 * 8192**3 / 989.4e3 / (2 / 3)
    assert finding["saving_ns"] == pytest.approx(4 * (22000 * US - then_ns), rel=1e-3)
    assert (finding["kind"], finding["node"], advice["bound"]) == ("precision", "aten::mm", "gpu")
    assert advice["verdict"].startswith("GPU-bound") and "float32" in advice["verdict"]
    assert "could save about" in finding["headline"]


@pytest.mark.parametrize(
    ("gpu", "offered", "not_offered"),
    [
        (H100, ["bfloat16", "TF32"], ["GradScaler"]),
        (V100, ["torch.float16", "GradScaler"], ["bfloat16", "TF32"]),
        ("Tesla T4", ["torch.float16"], ["bfloat16", "TF32"]),
        ("NVIDIA GeForce RTX 2070", ["torch.float16"], ["bfloat16", "TF32"]),
        ("AMD Instinct MI210", ["bfloat16"], ["TF32"]),
        (UNKNOWN, ["bfloat16", "older than Ampere"], []),
    ],
)
def test_the_remedy_for_float32_fits_the_gpu(tmp_path, gpu, offered, not_offered):
    remedy = findings_of(tmp_path, [product(200000, FLOAT32)], gpu=gpu)["precision"]["remedy"]
    assert [word for word in offered + not_offered if word in remedy] == offered


def test_a_given_peak_changes_no_saving_on_a_known_gpu(tmp_path):
    path = write_trace(tmp_path, [product(22000, FLOAT32)])
    (finding,) = ask("advise", path)["findings"]
    assert ask("advise", "--peak-tflops", 989, path)["findings"] == [finding]


def test_an_unknown_gpu_gets_a_saving_with_its_basis(tmp_path):
    finding = findings_of(tmp_path, [product(40000, FLOAT32)], gpu=UNKNOWN)["precision"]
    assert finding["saving_ns"] == pytest.approx(30000 * US, rel=1e-3)
    assert "not in the table of peaks" in finding["evidence"] and "4 times" in finding["evidence"]


@pytest.mark.parametrize(
    ("ops", "gpu"),
    [
        ([product(1600)] * 4, H100),
        ([product(3000, FLOAT32, kernel="gemm_tf32")] * 4, H100),
        ([product(3000, FLOAT32, kernel="gemm_tf32"), convolution(5000, FLOAT32, True)], H100),
        ([product(1600)] * 8 + [product(22000, FLOAT32)], H100),
        ([product(1000, FLOAT32, m=2, n=32768, k=16384)] * 4, H100),
        ([product(150000, FLOAT32), convolution(150000, FLOAT32)], "Tesla P100-PCIE-16GB"),
        ([product(150000, FLOAT32)], "NVIDIA GeForce GTX 1080 Ti"),
    ],
    ids=["bfloat16", "TF32", "TF32 throughout", "a few", "memory-bound", "P100", "GTX"],
)
def test_where_mixed_precision_is_no_advice(tmp_path, ops, gpu):
    assert findings_of(tmp_path, ops, gpu=gpu) == {}


def test_convolutions_in_tf32_gain_less_than_half(tmp_path):
    ops = [convolution(5000, FLOAT32, channels_last=True, kernel="fprop_tf32")]
    (finding,) = findings_of(tmp_path, ops).values()
    assert finding["kind"] == "precision" and 2000 * US < finding["saving_ns"] <= 2500 * US
    assert "in TF32" in finding["evidence"] and "TF32" not in finding["remedy"]


@pytest.mark.parametrize(
    ("gpu", "dtype", "channels_last", "expected"),
    [
        (H100, BFLOAT16, False, True),
        (H100, BFLOAT16, True, False),
        (V100, "c10::Half", False, True),
        (V100, FLOAT32, False, False),
        (UNKNOWN, FLOAT32, False, True),
    ],
)
def test_channels_last_helps_only_tensor_cores(tmp_path, gpu, dtype, channels_last, expected):
    found = findings_of(tmp_path, [convolution(100000, dtype, channels_last)], gpu=gpu)
    assert ("memory_layout" in found) == expected
    if expected:
        layout = found["memory_layout"]
        assert layout["kernels"] is None and "assumes a quarter" in layout["evidence"]
        assert ("Other findings count 50.0%" in layout["evidence"]) == (dtype == FLOAT32)


def test_conversions_that_were_measured_as_cheap_are_not_estimated(tmp_path):
    converting = ("aten::conv2d", 10, "nchwToNhwcKernel", {})
    assert findings_of(tmp_path, [converting, convolution(3000, BFLOAT16)]) == {}


def test_a_misaligned_size_is_priced_by_the_jobs_aligned_products(tmp_path):
    aligned = product(2000, m=4096, n=50304, k=768)
    found = findings_of(tmp_path, [aligned, product(8000, m=4096, n=50257, k=768)])
    (finding,) = found.values()
    assert (finding["kind"], finding["size"], finding["aligned_size"]) == (
        "alignment",
        50257,
        50304,
    )
    assert finding["saving_ns"] == pytest.approx(6000 * US, rel=1e-3)
    assert "50257 to 50304" in finding["remedy"]
    assert findings_of(tmp_path, [aligned, aligned]) == {}
    assert findings_of(tmp_path, [aligned, product(2200, m=4096, n=50257, k=768)]) == {}


def test_attention_is_told_once_and_keeps_its_products(tmp_path):
    scores = (64, 2048, 2048)
    first = ("aten::bmm", 300, "gemm", tensors(BFLOAT16, [64, 2048, 64], [64, 64, 2048]))
    second = ("aten::bmm", 300, "gemm", tensors(BFLOAT16, list(scores), [64, 2048, 64]))
    between = [pointwise(op, 400, scores) for op in ("aten::div", "aten::tanh", "aten::_softmax")]
    (finding,) = findings_of(tmp_path, [first, *between, second]).values()
    assert finding["kind"] == "unfused_attention" and "scaled_dot_product" in finding["remedy"]
    assert finding["saving_ns"] == pytest.approx(1200 * US, rel=1e-3)
    assert list(findings_of(tmp_path, [first, *between[:2], second])) == ["unfused_ops"]


def test_a_run_of_ops_fuses_into_its_longest(tmp_path):
    run = [pointwise("aten::mul", 200), pointwise("aten::tanh", 500), pointwise("aten::add", 300)]
    (finding,) = findings_of(tmp_path, [product(1600), *run]).values()
    assert finding["kind"] == "unfused_ops" and "torch.compile" in finding["remedy"]
    assert finding["saving_ns"] == pytest.approx(500 * US, rel=1e-3)
    assert findings_of(tmp_path, [product(1600), pointwise("triton_poi_fused_0", 500)]) == {}
    assert findings_of(tmp_path, [each for op in run for each in (product(1600), op)]) == {}
    assert findings_of(tmp_path, [product(1600)] * 5 + run) == {}


def update(ops, us, tensor_count=20):
    return [(f"aten::{op}", us, "kernel", {}) for _ in range(tensor_count) for op in ops]


ADAM = ["lerp_", "mul_", "addcmul_", "sqrt", "div", "add_", "addcdiv_"]
MODEL = [("aten::linear", 50000, "gemm", {})]


@pytest.mark.parametrize(
    ("optimizer", "ops", "remedy"),
    [
        ("Adam", update(ADAM, 20), "fused=True to the optimizer"),
        ("RMSprop", update(ADAM, 20), "foreach=True"),
        ("Adam", update(ADAM, 20) + update(["_fused_adam_"], 9, 1), "torch._foreach_add_"),
        ("Adam", update([f"_foreach_{op}" for op in ADAM], 20), None),
        ("Adam", update(["_fused_adam_"], 140), None),
        ("Adam", update(["norm"], 140), None),
        ("Adam", update(ADAM, 3), None),
    ],
    ids=["Adam", "RMSprop", "a hook", "foreach", "fused", "no update", "cheap"],
)
def test_an_optimizers_loop_needs_no_shapes(tmp_path, optimizer, ops, remedy):
    found = findings_of(tmp_path, MODEL, update=ops, optimizer=optimizer)
    assert list(found) == (["optimizer_loop"] if remedy else [])
    if remedy:
        finding = found["optimizer_loop"]
        assert remedy in finding["remedy"] and finding["kernels"] == 140
        assert finding["saving_ns"] == pytest.approx(5 * 20 * 20 * US, rel=1e-3)


@pytest.mark.parametrize(("model_us", "teller"), [(100, "launch_bound"), (25000, "optimizer_loop")])
def test_a_fused_optimizer_is_offered_once(tmp_path, model_us, teller):
    """The model's kernel ends before the loop begins, so the loop's gaps show."""
    model = [("aten::linear", 20, "gemm", {})] * (model_us // 20)
    found = findings_of(tmp_path, model, update=update(ADAM, 5))
    assert "launch_bound" in found
    assert [kind for kind, each in found.items() if "fused=True" in each["remedy"]] == [teller]


def test_faster_kernels_gain_only_what_the_host_has_to_spare(tmp_path):
    ops = [product(22000, FLOAT32)] + [("aten::relu", 1, "kernel", {})] * 499
    finding = findings_of(tmp_path, ops)["precision"]
    assert finding["saving_ns"] == pytest.approx((22500 - 500 * OP_US) * US, rel=0.15)
    assert finding["gpu_saving_ns"] > 20000 * US and "host would then be" in finding["evidence"]


def test_a_host_bound_job_gets_a_note_and_no_finding(tmp_path):
    path = write_trace(tmp_path, [product(22000, FLOAT32)], python_us=40000, waits=False)
    advice = ask("advise", path)
    assert list(by_kind(advice["findings"])) == ["host_bound"]
    assert "float32" not in advice["verdict"]
    (later,) = advice["once_gpu_bound"]
    assert (later["kind"], later["saving_ns"]) == ("precision", None)
    assert later["gpu_saving_ns"] > 20000 * US
    assert "until the job is GPU-bound" in steptape("advise", path).stdout


@pytest.mark.parametrize(("python_us", "bound"), [(2000, "gpu"), (8000, "host")])
def test_the_verdict_names_both_the_idle_time_and_the_kernels(tmp_path, python_us, bound):
    advice = ask("advise", write_trace(tmp_path, [product(22000, FLOAT32)], python_us=python_us))
    kinds = list(by_kind(advice["findings"]))
    assert len(kinds) == 2 and kinds.index("precision") == (bound != "gpu")
    assert (advice["bound"] == "gpu") == (bound == "gpu")
    assert "float32" in advice["verdict"] and "Besides, it" in advice["verdict"]


def test_a_job_just_short_of_gpu_bound_keeps_a_smaller_saving(tmp_path):
    ops = [product(22000, FLOAT32), product(100000, kernel="other_gemm", m=16384)]
    advice = ask("advise", write_trace(tmp_path, ops, python_us=30000))
    assert list(by_kind(advice["findings"]))[1:] == ["precision"]
    assert advice["findings"][0]["saving_ns"] > advice["findings"][1]["saving_ns"]


def test_a_real_float32_trace_of_a_v100_is_offered_float16_for_later(reference):
    advice = ask("advise", reference / "data/kineto/v100_resnet50_2021_memory.json.gz")
    later = by_kind(advice["once_gpu_bound"])
    assert list(by_kind(advice["findings"])) == ["input_bound"] and "memory_layout" not in later
    assert "torch.float16" in later["precision"]["remedy"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    @functools.cache
    def run_job(words, memory="80G", *more):
        command = python("torch-cu13"), SCRIPTS / "wasteful.py", *words.split()
        recording = record(
            tmp_path_factory.mktemp("job"), *command, simgpu=["--memory", memory, *more]
        )
        return recording.summary, by_kind(ask("advise", recording.folder)["findings"])

    return run_job


def peak_of(summary):
    return summary["memory"]["0"]["peak_allocated_bytes"]


def line_of(finding):
    return (
        (SCRIPTS / "wasteful.py")
        .read_text()
        .splitlines()[int(finding["source"].split(":")[-1]) - 1]
    )


@pytest.mark.full
@pytest.mark.parametrize(
    ("model", "habit", "kind", "line", "remedy"),
    [
        ("transformer", "float32", "precision", "# products", "bfloat16), or set bf16=True in"),
        ("transformer", "own_attention", "unfused_attention", "# attention", "is_causal"),
        ("transformer", "math_attention", "unfused_attention", "scaled_dot", "sdpa_kernel"),
        ("transformer", "own_gelu", "unfused_ops", "# gelu", "torch.compile"),
        (
            "transformer",
            "checkpoints",
            "checkpointing",
            "# products",
            "torch.utils.checkpoint, or set activation_checkpointing=False in Hugging Face's "
            "Trainer (gradient_checkpointing=False in older releases)",
        ),
        ("wide", "loop", "optimizer_loop", "# update", "fused=True to the optimizer"),
        ("wide", "own_loop", "optimizer_loop", "# update", "_foreach_"),
    ],
)
def test_following_the_remedy_saves_about_what_was_said(job, model, habit, kind, line, remedy):
    (before, found), (after, left) = job(f"{model} {habit}"), job(model)
    assert list(found) == [kind] and left == {}
    assert line in line_of(found[kind]) and remedy in found[kind]["remedy"]
    gained_ns = before["median_step_ns"] - after["median_step_ns"]
    assert 0.5 < found[kind]["gpu_saving_ns"] / gained_ns < 1.5


@pytest.mark.full
def test_allowing_tf32_is_a_remedy_too(job):
    (before, _), (after, left) = job("transformer float32"), job("transformer tf32")
    assert left == {} and after["median_step_ns"] < before["median_step_ns"] / 2


@pytest.mark.full
def test_pytorchs_default_convolutions_and_their_tuned_twin(job):
    _, found = job("convolutions float32 nchw")
    assert list(found) == ["precision", "memory_layout"]
    assert "# forward" in line_of(found["memory_layout"])
    assert job("convolutions")[1] == {}


@pytest.mark.full
def test_checkpoints_stay_unless_the_activations_fit(job):
    summary, found = job("transformer checkpoints")
    without = peak_of(job("transformer")[0])
    assert peak_of(summary) < without <= found["checkpointing"]["needed_bytes"]
    assert job("transformer checkpoints", f"{without // 2**20 + 1024}M")[1] == {}
    neighbour = f"neighbour={80 * 1024 - without // 2**20 - 1024}"
    assert job("transformer checkpoints", "80G", "--health", neighbour)[1] == {}
