"""Who holds GPU memory, on real CUDA PyTorch under simgpu. Expected values are PyTorch's own."""

import json

import pytest
from support import SCRIPTS, TORCHRUN, ask, events, marks_for, on, python, record, steptape

pytestmark = pytest.mark.full

JOBS = SCRIPTS / "memory_jobs.py"
MEBIBYTE = 1 << 20
OWN_KINDS = ["parameters", "gradients", "optimizer state"]
SMALL_GPU = ["--memory", "256M"]
both_builds = pytest.mark.parametrize("build", [on("torch-cu12"), on("torch-cu13")])


def line(name):
    (number,) = [
        n
        for n, text in enumerate(JOBS.read_text().splitlines(), 1)
        if text.endswith(f"# at: {name}")
    ]
    return f"{JOBS}:{number}"


def job(folder, *arguments, build="torch-cu13", simgpu=(), **options):
    return record(folder, python(build), JOBS, *arguments, simgpu=list(simgpu), **options)


def theirs(recording):
    return json.loads(recording.result.stdout)


def devices(recording, *options):
    assert recording.processes
    found = ask("memory", *options, recording.folder)["devices"]
    for moment in found + [device["oom"] for device in found if device["oom"]]:
        for grouping in ("holders", "by_module", "by_source", "by_kind"):
            assert sum(row["bytes"] for row in moment[grouping]) == moment["allocated_bytes"]
        assert moment["unattributed_bytes"] == 0
    return found


def device(recording, *options):
    (only,) = devices(recording, *options)
    return only


def by(key, moment):
    return {row[key]: row["bytes"] for row in moment[f"by_{key}"]}


def at(recording, time_ns, process=0):
    return ["--at", f"{time_ns - recording.processes[process]['steps'][0]['start_ns']}ns"]


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(b, marks=[pytest.mark.xdist_group(b), *marks_for(b)])
        for b in ("torch-cu12", "torch-cu13")
    ],
)
def plain(request, tmp_path_factory):
    return job(tmp_path_factory.mktemp("plain"), "plain", build=request.param)


def test_live_blocks_equal_pytorchs_snapshot(plain):
    moment = theirs(plain)["moment"]
    ours = device(plain, "--all", *at(plain, moment["time_ns"]))
    assert sorted([b["address"], b["bytes"]] for b in ours["largest_blocks"]) == moment["blocks"]
    assert (ours["step"], ours["outside_framework_bytes"]) == (3, 0)


def test_kinds_equal_the_models_own_and_go_by_their_module(plain):
    ours = device(plain, *at(plain, theirs(plain)["moment"]["time_ns"]))
    assert {kind: by("kind", ours)[kind] for kind in OWN_KINDS} == {
        kind: theirs(plain)[kind] for kind in OWN_KINDS
    }
    assert "unknown" not in by("kind", ours)
    # A parameter, its gradient, and Adam's two moments.
    up_bytes = 4 * (256 * 512 + 512)
    assert by("module", ours)["Net/blocks/1/up"] == 4 * up_bytes
    assert {row["node"]: row["bytes"] for row in ours["holders"]}[
        "Net/blocks/1/up/aten::to"
    ] == up_bytes


def test_the_history_has_every_allocation(plain):
    rows = map(json.loads, steptape("memory", "--history", plain.folder).stdout.splitlines())
    blocks = [row for row in rows if (row["device"], row["level"]) == (0, "tensors")]
    assert len(blocks) == theirs(plain)["count"]
    tanh = [row for row in blocks if row["node"] == "Net/blocks/2/aten::tanh"]
    assert [(row["step"], row["freed_step"]) for row in tanh] == [(n, n) for n in range(6)]
    assert {(row["bytes"], row["source"], row["kind"]) for row in tanh} == {
        (64 * 512 * 4, line("up"), "activations")
    }
    assert all(row["lifetime_ns"] > 0 for row in tanh)


def test_each_byte_of_a_node_counts_once_and_persistent_ones_are_not_summed(plain):
    for step in (0, 3):
        for node in device(plain, "--at", step)["nodes"]:
            parts = [node[f"{part}_bytes"] for part in ("temporary", "output", "persistent")]
            assert sum(parts) == node["requested_bytes"] and min(parts) >= 0
    nodes = {node["node"]: node for node in device(plain)["nodes"]}
    assert nodes["aten::to"]["persistent_bytes"] == theirs(plain)["parameters"]
    tanh = nodes["Net/blocks/0/aten::tanh"]
    assert (tanh["output_bytes"], tanh["persistent_bytes"]) == (64 * 512 * 4, 0)


def test_backward_has_the_module_and_line_of_its_forward(plain):
    sources = {event["args"]["node"]: event["args"].get("source") for event in plain.work(3)}
    assert sources["Net/blocks/1/up/aten::linear"] == line("up")
    assert sources["gradients/Net/blocks/1/up/aten::linear_grad/AddmmBackward0"] == line("up")


@both_builds
@pytest.mark.parametrize("setting", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_peaks_and_kinds_are_exact_with_other_allocators(tmp_path, build, setting):
    recording = job(
        tmp_path, "any_allocator", build=build, env={"PYTORCH_CUDA_ALLOC_CONF": setting}
    )
    ours, own = device(recording), theirs(recording)
    assert (ours["peak_allocated_bytes"], ours["peak_reserved_bytes"]) == (
        own["allocated"],
        own["reserved"],
    )
    assert (by("kind", ours)["parameters"], ours["outside_framework_bytes"]) == (
        own["parameters"],
        0,
    )
    assert by("source", ours)[line("up")] > 0


@both_builds
def test_peaks_are_exact_with_a_graphs_pool(tmp_path, build):
    recording = job(tmp_path, "graph_pool", build=build)
    ours, own = device(recording), theirs(recording)
    assert (ours["peak_allocated_bytes"], ours["peak_reserved_bytes"]) == (
        own["allocated"],
        own["reserved"],
    )
    assert by("source", ours)[line("up")] >= 3 * 4096 * 512 * 4


def test_the_peak_after_warm_up_is_shown_beside_a_higher_one(tmp_path):
    recording = job(tmp_path, "warm_up")
    ours = device(recording)
    assert ours["step"] == 0 and ours["steady_peak_bytes"] < ours["peak_allocated_bytes"]
    assert (
        device(recording, "--at", ours["steady_peak_step"])["allocated_bytes"]
        == ours["steady_peak_bytes"]
    )
    assert "gpu:0 after warm-up" in recording.result.stderr


def test_a_hog_is_named_with_its_line(tmp_path):
    ours = device(job(tmp_path, "hog"))
    top = ours["holders"][0]
    assert (top["node"], top["source"]) == ("Sequential/1/aten::repeat", line("hog"))
    assert ours["largest_blocks"][0]["bytes"] == 100 * MEBIBYTE
    assert (ours["oom"], ours["growth"]) == (None, [])


def test_a_leak_is_named_with_its_line_and_rate(tmp_path):
    recording = job(tmp_path, "leak")
    rates = {
        (row["node"], row["source"]): row["bytes_per_step"] for row in device(recording)["growth"]
    }
    assert rates[("aten::sum", line("loss"))] == 512
    assert "memory grows by" in recording.result.stderr


def test_healthy_loops_raise_no_alarm(tmp_path):
    recording = job(tmp_path, "healthy")
    found = devices(recording)
    peaks = {
        row["pid"]: row["allocated"]
        for row in map(json.loads, recording.result.stdout.splitlines())
    }
    assert {row["pid"]: row["peak_allocated_bytes"] for row in found} == peaks
    assert [(row["growth"], row["oom"]) for row in found] == [([], None)] * 10
    assert [len(process["steps"]) for process in recording.processes] == [34] * 10


@pytest.mark.parametrize(("build", "bare"), [on("torch-cu12", True), on("torch-cu13", False)])
def test_a_fatal_failure_ends_stderr_and_can_be_read_later(tmp_path, build, bare):
    recording = job(tmp_path, "exhausted", build=build, simgpu=SMALL_GPU, bare=bare, status=1)
    oom = device(recording)["oom"]
    assert (oom["requested_bytes"], oom["source"], oom["cause"]) == (
        100 * MEBIBYTE,
        line("hog"),
        "live_tensors",
    )
    assert oom["node"] == "Sequential/3/aten::repeat"
    assert [row["source"] for row in oom["holders"][:2]] == [line("hog")] * 2

    traceback, brief = recording.result.stderr.split("steptape: Out of memory on gpu:0")
    assert "OutOfMemoryError" in traceback
    assert "A request for 104.86 MB" in brief and "\nTry: Cut the micro-batch" in brief
    summary = steptape("summary", recording.folder).stdout.partition("\nNext: ")[0]
    _, report = summary.split("OUT OF MEMORY on gpu:0")
    place = line("hog")
    assert f"104.86 MB was requested by Sequential/3/aten::repeat at {place} forward" in report
    request, _, remedies = report.partition("The failing batch was 64 times as large")
    assert request.splitlines()[-1].startswith("Cause: live tensors")
    assert "Cut the micro-batch" in remedies
    top, _, rest = steptape("memory", recording.folder).stdout.partition("peak memory")
    assert remedies in top and rest.partition("\nNext: ")[0].endswith(request)


@pytest.mark.parametrize(
    ("build", "name", "gpu", "cause"),
    [
        on("torch-cu13", "exhausted", "256M", "live_tensors"),
        on("torch-cu12", "exhausted_under_fraction", "1G", "live_tensors_under_limit"),
    ],
)
def test_the_async_allocators_failure_is_reported_too(tmp_path, build, name, gpu, cause):
    env = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    recording = job(tmp_path, name, build=build, simgpu=["--memory", gpu], env=env, status=1)
    ours = device(recording)
    oom = ours["oom"]
    assert (oom["requested_bytes"], oom["node"], oom["source"], oom["cause"]) == (
        100 * MEBIBYTE,
        "Sequential/3/aten::repeat",
        line("hog"),
        cause,
    )
    assert [row["source"] for row in oom["holders"][:2]] == [line("hog")] * 2
    allocated = f"Currently allocated     : {oom['allocated_bytes'] / MEBIBYTE:.2f} MiB"
    assert (
        allocated in recording.result.stderr
        and "steptape: Out of memory on" in recording.result.stderr
    )
    assert by("kind", oom)["parameters"] > 0 and ours["caught_failures"] == 0
    assert ask("advise", recording.folder)["findings"][0]["kind"] == "out_of_memory"


def test_fragmentation_is_told_from_live_tensors(tmp_path):
    recording = job(tmp_path, "fragmented", simgpu=SMALL_GPU, status=1)
    oom = device(recording)["oom"]
    assert (oom["cause"], oom["source"], oom["cached_unused_bytes"]) == (
        "fragmentation",
        line("request"),
        120 * MEBIBYTE,
    )
    assert (oom["holders"][0]["source"], oom["holders"][0]["bytes"]) == (
        line("pieces"),
        120 * MEBIBYTE,
    )
    assert "Cause: fragmentation" in recording.result.stderr


def test_caught_failures_are_only_counted(tmp_path):
    recording = job(tmp_path, "batch_size_finder", simgpu=SMALL_GPU)
    ours = device(recording)
    assert (ours["oom"], ours["caught_failures"]) == (None, 3)
    assert "Out of memory" not in recording.result.stderr


@pytest.mark.parametrize("mode", ["reentrant", "plain"])
def test_checkpointed_forwards_are_marked_as_recomputed(tmp_path, mode):
    recording = job(tmp_path, "checkpointed", mode)
    first = device(recording, *at(recording, theirs(recording)["forward"]))["holders"]
    assert [row["node"] for row in first if "tanh" in row["node"]] == ["Net/blocks/2/aten::tanh"]
    ours = device(recording, *at(recording, theirs(recording)["recomputation"]))
    (tanh,) = [row for row in ours["holders"] if row["node"].endswith("/aten::tanh")]
    assert tanh["node"] == "recomputed/Net/blocks/2/aten::tanh"
    assert (tanh["recomputed"], tanh["source"], tanh["bytes"]) == (
        True,
        line("up"),
        64 * 512 * 4,
    )
    nodes = {event["args"]["node"] for event in events(recording.timeline(3), "X", "stream_all")}
    assert {
        "Net/blocks/0/up/aten::linear",
        "recomputed/Net/blocks/0/up/aten::linear",
        "gradients/Net/blocks/0/up/aten::linear_grad/AddmmBackward0",
    } <= nodes


@pytest.mark.parametrize("version", ["1", "2"])
def test_fsdp_shards_and_gathered_parameters_are_told_apart(tmp_path, version):
    recording = record(
        tmp_path, python("torch-cu13"), *TORCHRUN, JOBS, "sharded", version, simgpu=["--devices", 2]
    )
    reports = {row["pid"]: row for row in map(json.loads, recording.result.stdout.splitlines())}
    assert [(row["rank"], row["device"]) for row in devices(recording)] == [(0, 0), (1, 1)]
    for rank, process in enumerate(recording.processes):
        own = reports[process["pid"]]
        ours = device(recording, "--rank", rank, *at(recording, own["in_block"], rank))
        assert ours["peak_allocated_bytes"] == own["allocated"]
        kinds = by("kind", ours)
        assert (kinds["parameters"], kinds["optimizer state"]) == (
            own["parameters"],
            own["optimizer state"],
        )
        assert kinds["unsharded parameters"] in (own["block_bytes"], 2 * own["block_bytes"])
        assert {f"Net/blocks/{n}" for n in range(3)} <= {
            (module or "")[:12] for module in by("module", ours)
        }
        assert (
            by("kind", device(recording, "--rank", rank, "--at", 4))["gradients"]
            <= own["gradients"]
        )


@pytest.mark.parametrize("frozen_blocks", ["0", "1"])
def test_what_a_forward_pass_makes_for_all_steps_is_no_activation(tmp_path, frozen_blocks):
    recording = record(
        tmp_path,
        python("torch-cu13"),
        *TORCHRUN,
        JOBS,
        "replicated",
        frozen_blocks,
        simgpu=["--devices", 2],
    )
    own = json.loads(recording.result.stdout.splitlines()[0])
    history = steptape("memory", "--history", "--rank", 0, recording.folder).stdout
    rows = map(json.loads, history.splitlines())
    blocks = [row for row in rows if (row["device"], row["level"]) == (0, "tensors")]
    assert [row["source"] for row in blocks if row["kind"] == "persistent"] == [line("table")]
    assert [row["kind"] for row in blocks if row["source"] == line("flat")] == ["unknown"]
    # DDP begins with one bucket, and divides it after the first step.
    first, *rebuilt = [row["bytes"] for row in blocks if row["kind"] == "gradient buckets"]
    assert len(rebuilt) > 1
    assert [first, sum(rebuilt)] == pytest.approx([own["trainable"]] * 2, rel=0.01)
    kinds = by("kind", device(recording, "--rank", 0, "--at", 4))
    assert (kinds["gradient buckets"], kinds["persistent"]) == (sum(rebuilt), 4 * 1000 * 1024)
