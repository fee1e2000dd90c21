"""What would make a job fit, on real CUDA PyTorch under simgpu. Each remedy is then applied on a
larger GPU, and its predicted peak is compared with torch.cuda.max_memory_allocated()."""

import json
import re
import shutil

import pytest
from support import SCRIPTS, SIMGPU, TORCHRUN, ask, marks_for, on, python, record, run, steptape

pytestmark = pytest.mark.full

JOBS = SCRIPTS / "oom_jobs.py"
MEBIBYTE = 1 << 20
GPU_BYTES = 512 * MEBIBYTE
SMALL_GPU = ["--memory", "512M"]

MASKING = [f"masking {way}" for way in ["wide", "step=0", "step=1", "broadcast", "fresh"]]
MASKING_HEADS = "masking heads wide"
# A job, its phase, and the remedies that it must be given. The first of those must lead.
CASES = {
    "deep": ("forward", ["checkpointing", "micro_batch"]),
    "deep autocast": ("forward", ["checkpointing", "micro_batch"]),
    "in_eval_mode": ("forward", ["checkpointing", "micro_batch"]),
    "wide_vocabulary": ("backward", ["chunked_loss", "micro_batch"]),
    "large_batch_later": ("forward", ["micro_batch", "checkpointing", "chunked_loss"]),
    "longer_batch_later": ("forward", ["micro_batch"]),
    "leaving_autocast": ("forward", ["autocast", "combination", "micro_batch"]),
    "leaving_autocast rows=24 words=64": ("forward", ["autocast", "micro_batch"]),
    "entering_autocast": ("forward", ["micro_batch"]),
    "evaluating_without_autocast": ("evaluation", ["autocast", "micro_batch"]),
    "unfreezing": ("forward", ["checkpointing", "micro_batch"]),
    "switching_checkpoints": ("forward", ["micro_batch", "checkpointing"]),
    "switching_checkpoints in_last": ("forward", ["micro_batch"]),
    "caching": ("forward", ["micro_batch", "checkpointing"]),
    **{job: ("forward", ["micro_batch"]) for job in MASKING},
    "with_buckets": ("forward", ["micro_batch"]),
    "with_buckets step=1": ("forward", ["micro_batch"]),
    "as_long_as_wide": ("forward", ["micro_batch"]),
    "widening_images": ("forward", ["micro_batch"]),
    "large_model": ("forward", ["combination", "half_weights", "smaller_optimizer"]),
    "validating": ("evaluation", ["no_grad"]),
    "validating rows=16": ("evaluation", ["no_grad"]),
    "inferring": ("forward", ["no_grad"]),
    "rolling_out": ("forward", ["no_grad"]),
    "generating": ("evaluation", ["shorter_sequences", "micro_batch"]),
    "prefilling": ("evaluation", ["micro_batch"]),
    "with_perceptual_loss": ("forward", ["micro_batch", "checkpointing"]),
    "shrinking_images": ("forward", ["micro_batch"]),
    "balanced": ("backward", ["checkpointing", "micro_batch", "smaller_optimizer"]),
    "heavy_weights": ("optimizer", ["smaller_optimizer"]),
    "foreach_scratch": ("optimizer", ["allocator", "smaller_optimizer", "fused_optimizer"]),
    "with_teacher": ("forward", ["micro_batch"]),
    "summed_losses": ("forward", ["release_rounds"]),
    "gathering": ("evaluation", ["offload_outputs"]),
    "gathering joined": ("evaluation", ["offload_outputs"]),
    "only_evaluation joined": ("evaluation", ["offload_outputs"]),
    "large_evaluation_batch": ("evaluation", ["micro_batch"]),
    "leaking": (None, ["stop_growth"]),
    "saving": ("save", []),
    "too_many_weights": ("set_up", []),
    "loading_slowly": ("set_up", []),
}
HEALTHY = ["gathering offload_outputs", "summed_losses release_rounds", "deep checkpointing"]
# Their need goes with a length that no record shows.
GENERATING = ["generating", "prefilling"]
in_one_worker = pytest.mark.xdist_group("out-of-memory")


def line(name):
    lines = JOBS.read_text().splitlines()
    return f"{JOBS}:{1 + [text.endswith(f'# at: {name}') for text in lines].index(True)}"


def printed(result):
    return [json.loads(text) for text in result.stdout.splitlines() if text.startswith("{")]


def changed(job, remedy):
    if remedy["kind"] == "shorter_sequences":
        return f"{job} {re.search(r'max_new_tokens=[0-9]+', remedy['action'])[0]}"
    if remedy["kind"] != "combination":
        return f"{job} {remedy['kind']}={remedy['factor'] or 1}"
    words = {
        "torch.autocast": "autocast",
        "Checkpoint each": "checkpointing",
        "weights in 16 bits": "half_weights",
        "state in 8 bits": "smaller_optimizer",
        "chunks of tokens": "chunked_loss=8",
    }
    changes = [change for phrase, change in words.items() if phrase in remedy["action"]]
    changes += [f"micro_batch={n}" for n in re.findall(r"batch to 1/(\d+)", remedy["action"])]
    assert len(changes) > 1
    return " ".join([job, *changes])


def check_prediction(predicted, is_lower_bound, real):
    if is_lower_bound:
        assert real / 3 < predicted <= real
    else:
        assert predicted == pytest.approx(real, rel=0.1)


def check_remedy(remedy, real):
    check_prediction(remedy["predicted_peak_bytes"], remedy["peak_is_lower_bound"], real)


class Jobs:
    """All the jobs, recorded in one run."""

    def __init__(self, folder):
        self.recording = record(
            folder, python("torch-cu13"), JOBS, *CASES, *HEALTHY, MASKING_HEADS, simgpu=SMALL_GPU
        )
        self.pids = {row["job"]: str(row["pid"]) for row in printed(self.recording.result)}
        found = ask("memory", self.recording.folder)["devices"]
        by_pid = {str(device["pid"]): device for device in found if device["device"] == 0}
        self.failures = {job: by_pid[pid]["oom"] for job, pid in self.pids.items()}

    def arguments(self, job):
        return "--pid", self.pids[job], self.recording.folder

    def remedies(self, job):
        return [row for row in self.failures[job]["remedies"] if row["kind"] != "allocator"]


@pytest.fixture(scope="module", params=[pytest.param(0, marks=marks_for("torch-cu13"))], ids=[""])
def jobs(tmp_path_factory):
    return Jobs(tmp_path_factory.mktemp("oom"))


@pytest.fixture(scope="module")
def real_peaks(jobs):
    wanted = [*CASES, *(changed(job, remedy) for job in CASES for remedy in jobs.remedies(job))]
    wanted.append(changed(MASKING_HEADS, jobs.remedies(MASKING_HEADS)[0]))
    result = run(SIMGPU, "--", python("torch-cu13"), JOBS, *wanted)
    assert "Traceback" not in result.stderr
    return {row["job"]: row["peak"] for row in printed(result)}


@in_one_worker
@pytest.mark.parametrize("job", CASES)
def test_the_phase_is_named_and_the_remedies_are_ranked(jobs, job):
    phase, kinds = CASES[job]
    failure = jobs.failures[job]
    assert failure["phase"] == (phase or failure["phase"])
    given = [remedy["kind"] for remedy in failure["remedies"]]
    assert given[:1] == kinds[:1] and set(kinds) <= set(given)
    assert ("no_grad" in given) == ("no_grad" in kinds)
    assert (failure["cause"] == "fragmentation") == (given[:1] == ["allocator"])
    piles_up = given[:1] in (["offload_outputs"], ["release_rounds"], ["shorter_sequences"])
    assert bool(failure["growth_within"]) == piles_up or "no_grad" in given


@in_one_worker
@pytest.mark.parametrize(
    ("job", "is_elsewhere"), [("deep", False), ("gathering joined", False), ("leaking", True)]
)
def test_a_place_that_is_not_the_requests_says_so(jobs, job, is_elsewhere):
    finding = ask("advise", *jobs.arguments(job))["findings"][0]
    assert finding["place"].endswith("the request that failed came later") == is_elsewhere


@in_one_worker
@pytest.mark.parametrize("job", [job for job, (_, kinds) in CASES.items() if kinds])
def test_each_remedy_gives_the_peak_that_was_predicted(jobs, real_peaks, job):
    failure = jobs.failures[job]
    if failure["needed_is_lower_bound"]:
        assert failure["needed_bytes"] <= real_peaks[job]
    else:
        assert failure["needed_bytes"] == pytest.approx(real_peaks[job], rel=0.1)
    for remedy in jobs.remedies(job):
        real = real_peaks[changed(job, remedy)]
        check_remedy(remedy, real)
        saved = real_peaks[job] - real
        assert saved > 0
        if remedy["saving_is_lower_bound"]:
            assert 0 < remedy["saving_bytes"] <= saved
        else:
            assert remedy["saving_bytes"] is None or remedy["kind"] == "stop_growth"
        if remedy["fits"] != "maybe":
            assert (real < 0.9 * GPU_BYTES) == (remedy["fits"] != "no")
    # Autocast leads even where it is not enough.
    best, *others = jobs.remedies(job)
    best = others[0] if best["kind"] == "autocast" and others[0]["kind"] == "combination" else best
    assert best["fits"] in (["maybe"] if job in GENERATING else ["yes", "probably"])
    assert real_peaks[changed(job, best)] < 0.9 * GPU_BYTES


@in_one_worker
@pytest.mark.parametrize("job", ["as_long_as_wide", "longer_batch_later", "widening_images"])
def test_the_batch_is_cut_no_further_than_it_has_to_be(jobs, real_peaks, job):
    (remedy,) = [remedy for remedy in jobs.remedies(job) if remedy["kind"] == "micro_batch"]
    # With twice that batch, the job would take the peak halfway to the one before it, or more.
    small, whole, factor = real_peaks[changed(job, remedy)], real_peaks[job], remedy["factor"]
    assert small + (whole - small) / (factor - 1) > 0.7 * GPU_BYTES


@in_one_worker
@pytest.mark.parametrize("job", [job for job, (_, kinds) in CASES.items() if kinds])
def test_no_figure_is_a_guess_and_the_need_never_seems_to_fit(jobs, job):
    failure = jobs.failures[job]
    for remedy in failure["remedies"]:
        has_figure = remedy["saving_bytes"] is not None
        assert len(re.findall(r"[0-9] [KMG]B", remedy["outcome"])) == 1 + has_figure
        if remedy["peak_is_lower_bound"] and remedy["kind"] != "stop_growth":
            assert not has_figure
    if failure["needed_bytes"] <= failure["room_bytes"]:
        assert failure["need"].startswith("The job does not fit in ")


@in_one_worker
@pytest.mark.parametrize("job", ["too_many_weights", "loading_slowly"])
def test_a_job_that_dies_while_loading_has_no_steps_and_no_activations(jobs, job):
    failure = jobs.failures[job]
    assert (failure["step"], failure["remedies"], failure["cause"]) == (None, [], "live_tensors")
    assert "activations" not in [row["kind"] for row in failure["by_kind"]]
    (finding,) = ask("advise", *jobs.arguments(job))["findings"]
    assert "Load its weights in 16 bits" in finding["remedy"]
    assert not re.search(r"step \d", steptape("memory", *jobs.arguments(job)).stdout)
    assert jobs.recording.result.stderr.count(finding["remedy"]) == 2


@in_one_worker
def test_only_no_grad_is_said_to_fit_while_autograd_records_in_vain(jobs):
    for job in ["validating", "validating rows=16", "rolling_out"]:
        (remedy,) = jobs.failures[job]["remedies"]
        assert remedy["action"].startswith("Run the model under torch.no_grad()")
    first, *others = jobs.failures["inferring"]["remedies"]
    assert first["action"].startswith("If no backward pass follows")
    assert others and all(remedy["fits"] in ("maybe", "no") for remedy in others)


@in_one_worker
def test_a_model_that_is_too_large_is_not_told_to_cut_its_batch(jobs):
    kinds = {remedy["kind"] for remedy in jobs.remedies("large_model")}
    assert not kinds & {"micro_batch", "checkpointing"}
    text = steptape("advise", *jobs.arguments("large_model")).stdout
    weights = 4 * (5 * (8 * 1024 + 7) * 1024 + 2 * 64 * 1024 + 64)
    (shown,) = re.findall(r"The batch is not the problem: .* alone take ([0-9.]+) MB", text)
    assert float(shown) * 1e6 == pytest.approx(4 * weights, rel=0.01)


@in_one_worker
@pytest.mark.parametrize("job", MASKING)
def test_a_mask_does_not_shrink_with_the_batch(jobs, job):
    assert jobs.remedies(job)[0]["predicted_peak_bytes"] > 7168 * 7168 * 4


@in_one_worker
def test_a_mask_for_each_head_that_outlives_steps_is_allowed_for(jobs, real_peaks):
    remedy = jobs.remedies(MASKING_HEADS)[0]
    assert remedy["peak_is_lower_bound"] and remedy["fits"] == "probably"
    assert (
        remedy["predicted_peak_bytes"]
        <= real_peaks[changed(MASKING_HEADS, remedy)]
        < 0.9 * GPU_BYTES
    )


@in_one_worker
def test_checkpointing_is_named_for_old_and_new_releases_of_transformers(jobs):
    (action,) = [row["action"] for row in jobs.remedies("deep") if row["kind"] == "checkpointing"]
    assert action.endswith(
        "activation_checkpointing=True in Hugging Face's Trainer "
        "(gradient_checkpointing=True in older releases)."
    )


@in_one_worker
def test_the_caveat_says_which_figures_are_bounds(jobs):
    mixed, bounds = (jobs.failures[job]["caveat"] for job in ["leaving_autocast", "deep"])
    assert all('each peak with "at least" are lower bounds' in text for text in [mixed, bounds])
    assert 'A peak with "about" is estimated' in mixed and "about" not in bounds


@in_one_worker
def test_a_longer_batch_is_named(jobs):
    evidence = ask("advise", *jobs.arguments("longer_batch_later"))["findings"][0]["evidence"]
    assert "3 times as long as an earlier one" in evidence and "[4, 768, 256]" in evidence


@in_one_worker
def test_a_pass_in_another_dtype_is_named_and_autocast_is_offered_only_then(jobs):
    def evidence(job):
        return ask("advise", *jobs.arguments(job))["findings"][0]["evidence"]

    for job in ["leaving_autocast", "evaluating_without_autocast"]:
        assert "ran in float32, and earlier ones in bfloat16 under autocast" in evidence(job)
    assert "24 times as large as an earlier one" in evidence("leaving_autocast")
    assert "ran in bfloat16, and earlier ones in float32." in evidence("entering_autocast")
    assert "ran in" not in evidence("large_batch_later")
    offered = {job for job in CASES if "autocast" in [row["kind"] for row in jobs.remedies(job)]}
    assert offered == {job for job, (_, kinds) in CASES.items() if "autocast" in kinds}


@in_one_worker
@pytest.mark.parametrize(
    "job",
    [
        "leaving_autocast",
        "entering_autocast",
        "unfreezing",
        "switching_checkpoints",
        "switching_checkpoints in_last",
    ],
)
def test_a_pass_that_is_unlike_the_earlier_ones_gets_only_bounds(jobs, job):
    failure = jobs.failures[job]
    assert failure["needed_is_lower_bound"]
    for remedy in failure["remedies"]:
        if "torch.autocast" not in remedy["action"]:
            assert remedy["peak_is_lower_bound"] and remedy["fits"] != "yes"


@in_one_worker
@pytest.mark.parametrize("job", ["with_buckets", "with_buckets step=1"])
def test_ddps_buckets_are_known_at_a_failure(jobs, job):
    kinds = {row["kind"]: row["bytes"] for row in jobs.failures[job]["by_kind"]}
    weights = 4 * (4 * (8 * 512 + 7) * 512 + 2 * 64 * 512 + 64)
    assert kinds["gradient buckets"] == pytest.approx(weights, rel=0.05)


@in_one_worker
def test_a_cache_has_its_growth_per_token_and_inference_has_no_optimizer(jobs):
    rows = jobs.failures["generating"]["growth_within"]
    assert [row["bytes_per_round"] for row in rows] == [1024 * 256 * 4] * 4
    evidence = ask("advise", *jobs.arguments("generating"))["findings"][0]["evidence"]
    assert "cache grows with each token, by 4.19 MB" in evidence
    caveat = jobs.failures["prefilling"]["caveat"]
    assert "with each new token" in caveat and "optimizer" not in caveat


@in_one_worker
def test_a_leak_has_one_saving(jobs):
    failure, growth = ask("advise", *jobs.arguments("leaking"))["findings"]
    (remedy,) = failure["remedies"]
    kept = jobs.failures["leaking"]["holders"][0]
    assert remedy["saving_bytes"] == growth["saving_bytes"] == pytest.approx(kept["bytes"], rel=0.1)
    assert "clone()" in remedy["action"]
    assert (failure["node"], failure["source"]) == (growth["node"], growth["source"])


@in_one_worker
def test_a_job_that_has_shown_whole_steps_gets_estimates_and_no_other_does(jobs):
    def has_estimate(job):
        return not all(remedy["peak_is_lower_bound"] for remedy in jobs.remedies(job))

    assert all(map(has_estimate, ["balanced", "large_batch_later", "heavy_weights", "gathering"]))
    assert all(map(has_estimate, ["caching", "with_buckets"]))
    assert not any(map(has_estimate, ["deep", "wide_vocabulary", "only_evaluation joined"]))


@in_one_worker
@pytest.mark.parametrize("job", HEALTHY)
def test_a_job_that_follows_the_remedy_fits_and_has_no_finding_on_memory(jobs, job):
    assert jobs.failures[job] is None
    kinds = {finding["kind"] for finding in ask("advise", *jobs.arguments(job))["findings"]}
    assert not kinds & {"out_of_memory", "growth"}


@in_one_worker
def test_growth_within_an_evaluation_has_its_line_and_rate(jobs):
    logits = 2 * 256 * 4096 * 4
    for job, place in [("gathering", "logits"), ("gathering joined", "join")]:
        (growth,) = jobs.failures[job]["growth_within"]
        assert (growth["source"], growth["bytes_per_round"]) == (line(place), logits)
        assert ask("advise", *jobs.arguments(job))["findings"][0]["source"] == line(place)
    failure = jobs.failures["gathering joined"]
    assert failure["by_kind"][0]["kind"] == "evaluation outputs"
    assert failure["shape"] == [2 * growth["rounds"], 256, 4096]


@in_one_worker
def test_every_output_has_the_remedies(jobs, tmp_path):
    job = "wide_vocabulary"
    failure = jobs.failures[job]
    (finding,) = ask("advise", *jobs.arguments(job))["findings"]
    assert (finding["phase"], finding["remedies"]) == ("backward", failure["remedies"])
    assert finding["remedy"].startswith(failure["remedies"][0]["action"])
    assert "Model/layers/*" in jobs.remedies("deep")[0]["action"]

    memory = steptape("memory", *jobs.arguments(job)).stdout
    steptape("report", "-o", tmp_path / "report.html", *jobs.arguments(job))
    for text in [
        memory.partition("peak memory")[0],
        steptape("advise", *jobs.arguments(job)).stdout,
        (tmp_path / "report.html").read_text(),
    ]:
        assert all(remedy["outcome"] in text for remedy in failure["remedies"])
    best = failure["remedies"][0]
    assert f"\nTry: {best['action']} {best['outcome']}\n" in jobs.recording.result.stderr
    assert "float32[4096, 10000]" in memory


@pytest.mark.parametrize("build", [on("torch-oldest"), on("torch-cu12"), on("torch-cu13")])
def test_large_blocks_and_the_failed_request_have_shapes_by_default(tmp_path, build):
    recording = record(tmp_path, python(build), JOBS, "shapes", simgpu=SMALL_GPU, status=1)
    (device,) = ask("memory", "--all", recording.folder)["devices"]
    failure = device["oom"]
    assert (failure["shape"], failure["dtype"]) == ([1024, 3, 1 << 18], "float16")
    for blocks in (device["largest_blocks"], failure["largest_blocks"]):
        assert [(block["shape"], block["dtype"]) for block in blocks] == [
            ([8, 512, 768], "bfloat16"),
            (None, None),  # a storage
            ([2, 64, 96, 96], "float32"),
            (None, None),  # of seven dimensions
            ([300, 1000], "int64"),
            (None, None),  # a small one
        ]


@pytest.mark.parametrize("build", [on("torch-cu13")])
def test_the_allocators_setting_ends_fragmentation(tmp_path, build):
    recording = record(tmp_path, python(build), JOBS, "fragmenting", simgpu=SMALL_GPU, status=1)
    (remedy,) = ask("advise", recording.folder)["findings"][0]["remedies"]
    oom = ask("memory", recording.folder)["devices"][0]["oom"]
    assert (oom["cause"], oom["cached_unused_bytes"]) == ("fragmentation", 240 * MEBIBYTE)
    assert (remedy["kind"], remedy["saving_bytes"]) == ("allocator", None)
    name, value = remedy["action"].split()[1].strip(",").split("=")
    result = run(SIMGPU, *SMALL_GPU, "--", python(build), JOBS, "fragmenting", env={name: value})
    check_remedy(remedy, printed(result)[0]["peak"])


@pytest.mark.parametrize("build", [on("torch-cu13")])
def test_the_room_is_the_gpu_less_a_context_unless_the_failure_shows_less(tmp_path, build):
    # A memory fraction stands for another process, which no record shows either.
    names = ["hoarding held=72", "hoarding held=63 percent=85", "hoarding held=30 percent=50"]
    recording = record(tmp_path, python(build), JOBS, *names, simgpu=["--memory", "80G"])
    failures = {row["pid"]: row["oom"] for row in ask("memory", recording.folder)["devices"]}
    alone, *sharing = (failures[row["pid"]] for row in printed(recording.result))
    # On an H100, what no record shows took 0.6 to 0.8 GB.
    assert 0.6e9 <= (80 << 30) - alone["room_bytes"] <= 0.8e9
    assert (alone["cause"], alone["room_is_lower_bound"]) == ("live_tensors", False)
    assert all("room for at least" in row["need"] for row in sharing)
    assert [(row["room_bytes"], row["cause"]) for row in sharing] == [
        (63 << 30, "live_tensors_under_limit"),
        (30 << 30, "live_tensors_under_limit"),
    ]


@pytest.mark.parametrize("build", [on("torch-cu13")])
def test_sharding_the_optimizers_state_gives_the_peak_that_was_predicted(tmp_path, build):
    launch = [python(build), *TORCHRUN, JOBS]
    gpus = ["--devices", "2", *SMALL_GPU]
    recording = record(tmp_path, *launch, "data_parallel", simgpu=gpus, status=1)
    remedies = ask("advise", recording.folder)["findings"][0]["remedies"]
    (remedy,) = [remedy for remedy in remedies if remedy["kind"] == "sharded_optimizer"]
    result = run(SIMGPU, "--devices", "2", "--", *launch, changed("data_parallel", remedy))
    assert remedy["factor"] == 2
    check_remedy(remedy, max(row["peak"] for row in printed(result)))


@pytest.mark.parametrize("build", [on("torch-cu13")])
def test_a_reader_that_goes_on_from_a_checkpoint_gives_the_same_remedies(tmp_path, build):
    recording = record(
        tmp_path, python(build), JOBS, "dying_after_checkpoint", simgpu=SMALL_GPU, status=1
    )
    whole = ask("memory", recording.folder)["devices"][0]["oom"]
    assert not whole["needed_is_lower_bound"]
    (tape,) = recording.folder.glob("tape-*")
    shutil.copytree(tmp_path / "saved", tape, dirs_exist_ok=True)
    assert ask("memory", recording.folder)["devices"][0]["oom"] == whole


@pytest.mark.parametrize(
    ("build", "flags", "allocator"),
    [on("torch-cu13", ["--steps", "0"], "native"), on("torch-cu13", [], "cudaMallocAsync")],
)
def test_gathered_outputs_are_found_without_ops_or_reports(tmp_path, build, flags, allocator):
    env = {"PYTORCH_CUDA_ALLOC_CONF": f"backend:{allocator}"}
    job = [python(build), JOBS, "gathering joined"]
    recording = record(tmp_path, *job, simgpu=SMALL_GPU, flags=flags, env=env, status=1)
    finding = ask("advise", recording.folder)["findings"][0]
    assert (finding["phase"], finding["source"]) == ("evaluation", line("join"))
    (remedy,) = finding["remedies"]
    assert remedy["kind"] == "offload_outputs"
    result = run(SIMGPU, "--", *job[:2], changed(job[2], remedy), env=env)
    check_remedy(remedy, printed(result)[0]["peak"])


@pytest.mark.parametrize("build", [on("torch-cu13")])
def test_a_forked_child_has_roles_under_the_async_allocator(tmp_path, build):
    env = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    job = [python(build), JOBS, "deep", "validating"]
    recording = record(tmp_path, *job, simgpu=SMALL_GPU, env=env)
    failures = {row["pid"]: row["oom"] for row in ask("memory", recording.folder)["devices"]}
    deep, validating = (failures[row["pid"]] for row in printed(recording.result))
    weights = 4 * (12 * (8 * 256 + 7) * 256 + 2 * 64 * 256 + 64)
    kinds = {row["kind"]: row["bytes"] for row in deep["by_kind"]}
    assert kinds["parameters"] == pytest.approx(weights, rel=0.01)
    assert validating["remedies"][0]["kind"] == "no_grad"
