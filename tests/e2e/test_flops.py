"""FLOPs against PyTorch's FlopCounterMode, and speeds against the peaks of real GPUs."""

import json

import pytest
from support import SCRIPTS, SIMGPU, ask, on, python, record, run, steps_of, summary_of

pytestmark = pytest.mark.full

JOBS = SCRIPTS / "flop_jobs.py"
ON_HOST = {"DEVICE": "cpu"}


def train(tmp_path, *job, name="torch-cu13", env=None, flags=()):
    """Returns the recording, and PyTorch's counts."""
    simgpu = None if env == ON_HOST else []
    env = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "cache", "USE_HUB_KERNELS": 0, **(env or {})}
    recording = record(tmp_path, python(name), JOBS, *job, simgpu=simgpu, env=env, flags=flags)
    return recording, json.loads(recording.result.stdout)


def details_of(path):
    (process,) = ask("efficiency", path)["processes"]
    return process


def weights_of(path):
    """By the number of each step that has shapes."""
    return {row["step"]: row["weight"] for row in details_of(path)["sampled_steps"]}


@pytest.mark.parametrize(
    ("name", "job"),
    [
        *(on("torch-cu13", job) for job in ("resnet50", "gpt2", "vit", "convolutions", "products")),
        *(on("torch-cu13", f"gpt2 {mode}") for mode in ("float32", "graph", "reduce-overhead")),
        on("transformers", "hf_gpt2"),
        on("transformers", "hf_llama"),
        on("transformers", "hf_vit"),
        on("torch-cu12", "resnet50"),
        on("torch-cu12", "gpt2 inductor"),
    ],
)
def test_a_step_has_pytorchs_count(tmp_path, name, job):
    recording, (flops,) = train(tmp_path, *job.split(), name=name)
    process = recording.summary
    efficiency = process["efficiency"]
    assert efficiency["flops_per_step"] == flops
    rate = flops / process["median_step_ns"] * 1e9
    assert efficiency["flops_per_second"] == pytest.approx(rate, rel=1e-6)
    assert efficiency["mfu"] is None
    assert 0.9 < efficiency["covered_share"] <= 1


def test_recomputation_is_what_checkpointing_adds(tmp_path):
    _, (plain,) = train(tmp_path / "plain", "plain_llama")
    for job in "llama", "reentrant_llama":
        recording, (flops,) = train(tmp_path / job, job)
        efficiency = recording.summary["efficiency"]
        assert efficiency["flops_per_step"] == flops > 1.2 * plain
        assert efficiency["recomputed_flops_per_step"] == flops - plain


@pytest.mark.parametrize(
    ("name", "job"),
    [
        on("torch-cu13", "convolutions"),
        on("torch-oldest", "products"),
        on("torch-cpu", "convolutions"),
    ],
)
def test_a_job_without_a_gpu_has_flops_too(tmp_path, name, job):
    recording, (flops,) = train(tmp_path, job, name=name, env=ON_HOST)
    efficiency = recording.summary["efficiency"]
    assert efficiency["flops_per_step"] == flops
    assert efficiency["covered_share"] is None


@pytest.mark.matrix
def test_the_oldest_pytorch_gives_the_settings_of_convolutions_too(tmp_path):
    """Its own counter has other formulas for their gradients, so the newest's count decides."""
    _, (flops,) = train(tmp_path / "newest", "convolutions", env=ON_HOST)
    recording, _ = train(tmp_path / "oldest", "convolutions", name="torch-oldest", env=ON_HOST)
    assert recording.summary["efficiency"]["flops_per_step"] == flops


def test_products_of_meta_and_sparse_tensors_do_not_count(tmp_path):
    recording, (flops,) = train(tmp_path, "lookalikes", env=ON_HOST)
    assert recording.summary["efficiency"]["flops_per_step"] == flops - 2 * 4096**3


def test_a_dtensor_counts_with_its_local_shard(tmp_path):
    """The input needs no gradient, so a step has two products."""
    recording, _ = train(tmp_path, "sharded")
    assert recording.summary["efficiency"]["flops_per_step"] == 2 * (2 * 10 * 32 * 16)


def test_with_varying_lengths_flops_and_time_are_of_the_same_steps(tmp_path):
    recording, flops = train(tmp_path, "gpt2", "varying")
    efficiency = recording.summary["efficiency"]
    weights = weights_of(recording.folder)
    times = {row["step"]: row["step_ns"] for row in steps_of(recording.folder)}
    assert 5 < len(weights) < len(flops) / 2
    counted = sum(flops[step] * weight for step, weight in weights.items())
    assert efficiency["flops_per_step"] == round(counted / sum(weights.values()))
    assert efficiency["flops_per_step"] == pytest.approx(sum(flops[1:]) / len(flops[1:]), rel=0.1)
    rate = counted / sum(times[step] * weight for step, weight in weights.items()) * 1e9
    assert efficiency["flops_per_second"] == pytest.approx(rate, rel=1e-6)


def test_few_steps_have_shapes_until_those_change(tmp_path):
    recording, (before, after) = train(tmp_path, "products", "changing")
    efficiency = recording.summary["efficiency"]
    numbers = list(weights_of(recording.folder))
    early = [number for number in numbers if number < 200]
    late = numbers[len(early) :]
    assert early[:3] == [1, 2, 3]
    assert len(early) < 8
    assert late[0] < 210
    assert len(late) < 6
    assert efficiency["flops_per_step"] == pytest.approx((199 * before + 101 * after) / 300, 0.01)


def test_longer_sequences_are_seen_though_the_tokens_are_as_many(tmp_path):
    recording, (flops,) = train(tmp_path, "gpt2", "reshaping")
    details = details_of(recording.folder)
    assert any(60 < number < 70 for number in weights_of(recording.folder))
    assert details["efficiency"]["shapes_vary"] and details["efficiency"]["flops_per_step"] > flops


def test_steps_of_a_kind_that_had_no_shapes_are_told_of(tmp_path):
    efficiency = train(tmp_path, "products", "rollouts")[0].summary["efficiency"]
    assert efficiency["shapes_vary"] and efficiency["unlike_steps"] == 2


def test_an_optimizers_own_products_are_not_the_models(tmp_path):
    _, (plain,) = train(tmp_path / "plain", "gpt2")
    recording, (flops,) = train(tmp_path / "muon", "gpt2", "muon", flags=["--peak-tflops", 100])
    efficiency = recording.summary["efficiency"]
    assert efficiency["optimizer_flops_per_step"] == flops - plain > 0
    assert efficiency["mfu"] / efficiency["hfu"] == pytest.approx(plain / flops)


def test_inference_has_shapes_in_few_steps(tmp_path):
    recording, (flops,) = train(tmp_path, "infer", 30000, env=ON_HOST)
    process = summary_of(recording.folder)
    assert process["efficiency"]["flops_per_step"] == flops
    assert 0 < len(weights_of(recording.folder)) < process["step_count"] / 100


@pytest.mark.parametrize("flags", [["--without", "flops"], ["--without", "cupti"]])
def test_without_a_source_the_figures_are_unknown(tmp_path, flags):
    efficiency = train(tmp_path, "products", flags=flags)[0].summary["efficiency"]
    keys = "flops_per_step", "flops_per_second", "mfu", "covered_share"
    assert [efficiency[key] for key in keys] == [None] * 4


def test_recording_shapes_changes_no_kernel_and_no_allocation(tmp_path):
    def work(rows):
        return [(row["kind"], row.get("name"), row.get("bytes")) for row in rows]

    ledger = tmp_path / "plain.jsonl"
    run(SIMGPU, "--ledger", ledger, "--", python("torch-cu13"), JOBS, "gpt2")
    plain = [json.loads(line) for line in ledger.read_text().splitlines()]
    assert work(train(tmp_path / "recorded", "gpt2")[0].ledger) == work(plain)


# The last is the least share of the peak that the fastest node must reach. Only the first two
# traces have large products.
@pytest.mark.parametrize(
    ("name", "least_share"),
    [
        ("v100_resnet50_2021_memory.json.gz", 0.5),
        ("a100_cudagraph_triton_rank0.json.gz", 0.3),
        ("b200_vllm_eager_rank0.json.gz", 0.1),
        ("h100_bert_memory_stack.json.gz", 0.05),
        ("v100_dlrm_8rank/rank0.json.gz", 0.02),
    ],
)
def test_no_node_of_a_real_trace_beats_its_gpu(reference, name, least_share):
    nodes = details_of(reference / "data/kineto" / name)["nodes"]
    rated = [node for node in nodes if node["flops_per_second"] and node["peak_flops_per_second"]]
    shares = [node["flops_per_second"] / node["peak_flops_per_second"] for node in rated]
    assert least_share < max(shares) <= 1


@pytest.mark.parametrize("name", ["v100_resnet50_2020", "v100_resnet50_2021_memory"])
def test_an_old_trace_without_strides_has_the_flops_of_its_model(reference, name):
    """FlopCounterMode gives 48,598,155,264 for two images, and these steps have 32."""
    process = summary_of(reference / f"data/kineto/{name}.json.gz")
    assert process["efficiency"]["flops_per_step"] == 16 * 48_598_155_264


def test_products_without_a_formula_make_the_rates_unknown(reference):
    """Most of this trace's products are replayed from graphs that were captured before it."""
    efficiency = summary_of(reference / "data/kineto/a100_cudagraph_triton_rank0.json.gz")[
        "efficiency"
    ]
    assert efficiency["flops_per_step"] is efficiency["mfu"] is None
    assert efficiency["covered_share"] < 0.2
