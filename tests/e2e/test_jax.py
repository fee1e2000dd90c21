"""JAX's real CUDA plugin on simgpu, checked against JAX's own figures and simgpu's ledger."""

import json
import re
import socket
import sys

import pytest
from support import (
    BUILD,
    ROOT,
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    ask,
    environment,
    python,
    record,
    run,
    warnings,
)

JOBS = SCRIPTS / "jax_jobs.py"
# Trying kernels out takes XLA minutes. The first two tests leave it on, as users do.
QUICK = {"XLA_FLAGS": "--xla_gpu_autotune_level=0"}
full, matrix = pytest.mark.full, pytest.mark.matrix
each_release = pytest.mark.parametrize("release", ["jax-cu13", "jax-cu12"])


def record_job(folder, release, *job, simgpu=(), env=QUICK, **options):
    recording = record(folder, python(release), JOBS, *job, simgpu=list(simgpu), env=env, **options)
    assert not warnings(recording.result)
    return recording


def said(recording):
    return json.loads(recording.result.stdout)


def line(name):
    lines = JOBS.read_text().splitlines()
    (number,) = [i + 1 for i, text in enumerate(lines) if text.endswith(f"# line: {name}")]
    return f"jax_jobs.py:{number}"


def findings(recording):
    return {row["kind"]: row for row in ask("advise", recording.folder)["findings"]}


def held(holders, part):
    return sum(row["bytes"] for row in holders if part in row["node"])


def assert_peaks_are_jaxs(summary, pools):
    for device, pool in enumerate(pools):
        memory = summary["memory"][str(device)]
        assert memory["peak_allocated_bytes"] == pool["peak_bytes_in_use"]
        assert memory["peak_reserved_bytes"] == pool["peak_pool_bytes"]


def assert_is_the_mlp(recording, width, uncounted=0):
    """Steps, kernels, nodes, FLOPs and the peak of jax_jobs.mlp()."""
    own, summary = said(recording), recording.summary
    assert summary["lost"] == {} and summary["graph_events_without_op"] == 0
    recording.assert_equals_ledger()
    assert (summary["step_count"], summary["step_rule"]) == (30, "training_calls")
    assert [(row["kind"], row["after_step"]) for row in summary["set_apart"]] == [
        ("evaluation", step) for step in (9, 19, 29)
    ]
    assert len({row["device_events"] for row in summary["steps"][1:]}) == 1
    assert any("graph" in row for row in recording.ledger)

    product = 2 * 4 * width**3
    nodes = ask("show", "scope", "--all", recording.folder)["nodes"]
    assert {
        name: (node["run_count"], node["float_ops"])
        for name, node in nodes.items()
        if name.endswith("dot_general")
    } == {
        "train_step/hidden/dot_general": (1, product),
        "train_step/out/dot_general": (1, product),
        "train_step/gradients/out/dot_general": (2, 2 * product),
        "train_step/gradients/hidden/dot_general": (1, product),
    }
    lines = ask("show", "code", "--all", recording.folder)["nodes"]
    assert lines[line("hidden")]["total_float_ops"] == 2 * product
    assert lines[line("out")]["total_float_ops"] == 3 * product
    assert summary["efficiency"]["flops_per_step"] == own["flops"] + uncounted * product
    assert_peaks_are_jaxs(summary, own["pools"])


@full
def test_a_job_with_xlas_defaults(tmp_path):
    recording = record_job(tmp_path, "jax-cu13", "mlp", 128, env={})
    assert_is_the_mlp(recording, 128)


@full
@matrix
def test_the_sample_by_preload_alone(tmp_path):
    preload = f"LD_PRELOAD={BUILD}/lib/libsteptape.so:$LD_PRELOAD STEPTAPE_OUTPUT=out"
    job = f"{preload} exec {python('jax-cu12')} {ROOT}/samples/train_jax.py"
    result = run(SIMGPU, "--", "sh", "-c", job, cwd=tmp_path)
    (summary,) = ask("summary", tmp_path / "out")["processes"]
    assert (summary["step_count"], len(summary["set_apart"])) == (30, 3)
    peak = int(re.search(r"peak_bytes_in_use: (\d+)", result.stdout)[1])
    assert summary["memory"]["0"]["peak_allocated_bytes"] == peak
    nodes = ask("show", "scope", "--all", tmp_path / "out")["nodes"]
    assert nodes["train_step/gradients/block1/mlp"]["total_float_ops"] == 4 * 2 * 4096 * 256 * 1024


@full
@matrix
@each_release
@pytest.mark.parametrize("donates", ["yes", "no"])
def test_holders_are_xlas_own_sizes(tmp_path, release, donates):
    recording = record_job(tmp_path, release, "mlp", 1024, donates, flags=["--peak-tflops", 1000])
    assert_is_the_mlp(recording, 1024)
    own, (device,) = said(recording), ask("memory", recording.folder)["devices"]
    assert held(device["holders"], "train_step/temporaries") == own["temporaries"]
    assert held(device["holders"], "train_step/arguments/") == own["arguments"]
    # XLA's figure also has a table of pointers to the outputs.
    assert held(device["holders"], "train_step/outputs") == pytest.approx(own["outputs"], abs=256)
    copies, weights = (1 if donates == "yes" else 2), 2 * 1024 * 1024 * 4
    kinds = {row["kind"]: row["bytes"] for row in device["by_kind"]}
    assert kinds["parameters"] == copies * weights
    assert kinds["optimizer state"] == copies * (2 * weights + 4)
    undonated = findings(recording).get("undonated_state", {"saving_bytes": 0})
    assert undonated["saving_bytes"] == (copies - 1) * (3 * weights + 4)
    assert donates == "yes" or "donate_argnums" in undonated["remedy"]
    rate = own["flops"] / recording.summary["efficiency"]["step_ns"] * 1e9
    assert recording.summary["efficiency"]["mfu"] == pytest.approx(rate / 1e15, rel=0.01)


@full
@matrix
@each_release
@pytest.mark.parametrize("form", ["jit_of_grad", "grad_of_jit", "returns_state"])
def test_training_is_found_where_names_do_not_show_it(tmp_path, release, form):
    recording = record_job(tmp_path, release, "plain", form)
    summary = recording.summary
    assert (summary["step_count"], summary["step_rule"]) == (20, "training_calls")
    assert [row["after_step"] for row in summary["set_apart"]] == [9, 19]
    lines = ask("show", "code", "--all", "--step", 3, recording.folder)["nodes"]
    assert lines[f"{line('batch')} > jax.device_put"]["accelerator_exec_micros"] > 0
    assert "cuGraphInstantiate" not in summary["verdict"]


@full
@matrix
@each_release
@pytest.mark.parametrize("how", ["device_get", "leaf_by_leaf", "as_bfloat16", "like_orbax"])
def test_saves_are_set_apart(tmp_path, release, how):
    summary = record_job(tmp_path, release, "saving", how).summary
    saves = summary["set_apart"]
    assert [(row["kind"], row["after_step"]) for row in saves] == [
        ("save", step) for step in (4, 14, 24)
    ]
    assert all(row["wall_ns"] > 200e6 for row in saves) and summary["step_count"] == 30


@full
@matrix
def test_an_evaluation_after_a_save_has_its_own_compilation(tmp_path):
    recording = record_job(tmp_path, "jax-cu13", "saving_then_evaluating")
    save, evaluation = recording.summary["set_apart"]
    assert (save["kind"], evaluation["kind"]) == ("save", "evaluation")
    assert save["wall_ns"] > 50e6
    assert evaluation["wall_ns"] > said(recording)["evaluation_ns"] / 2


@full
@matrix
def test_logging_a_batch_and_its_output_is_no_save(tmp_path):
    summary = record_job(tmp_path, "jax-cu13", "logging_images").summary
    assert (summary["step_count"], summary["set_apart"]) == (30, [])


@full
@matrix
def test_a_thread_that_prefetches_is_part_of_the_steps(tmp_path):
    summary = record_job(tmp_path, "jax-cu13", "prefetching").summary
    assert (summary["step_count"], summary["set_apart"]) == (80, [])


@full
@matrix
def test_a_slow_loader_is_not_blamed_on_the_synchronisation(tmp_path):
    """The loop waits for each loss, and then for the loader, which it would have to anyway."""
    recording = record_job(tmp_path, "jax-cu13", "prefetching", 0.015)
    assert line("load") in findings(recording)["host_bound"]["evidence"]
    parts = recording.summary["time_split"]["0"]["categories_ns"]
    assert parts["synchronisation"] < parts["compute"] / 2


@full
@matrix
def test_flops_go_with_the_time_of_all_steps_that_are_like_the_samples(tmp_path):
    summary = record_job(tmp_path, "jax-cu13", "uneven").summary
    assert summary["efficiency"]["unlike_steps"] == 8
    times = [row["step_ns"] for row in summary["steps"][1:4] + summary["steps"][12:]]
    assert summary["efficiency"]["step_ns"] == pytest.approx(sum(times) / len(times), abs=1)


@full
@matrix
def test_bursts_of_copies_are_no_change_of_shapes(tmp_path):
    recording = record_job(tmp_path, "jax-cu13", "bursts")
    efficiency = recording.summary["efficiency"]
    assert not efficiency["shapes_vary"] and not efficiency["unlike_steps"]
    assert efficiency["flops_per_step"] == said(recording)["flops"]


@full
@matrix
def test_a_leak_in_steps_without_ops_has_its_line(tmp_path):
    recording = record_job(tmp_path, "jax-cu13", "late", "leaks")
    (device,) = ask("memory", recording.folder)["devices"]
    at_line = [row for row in device["holders"] if (row["source"] or "").endswith(line("keep"))]
    assert held(at_line, "") == said(recording)["kept"]
    assert findings(recording)["growth"]["saving_bytes"] == said(recording)["kept"]


@full
@matrix
def test_a_peak_in_a_step_without_ops_has_its_kinds(tmp_path):
    recording = record_job(tmp_path, "jax-cu13", "late", "keeps")
    weights = 2 * 1024 * 1024 * 4
    assert findings(recording)["undonated_state"]["saving_bytes"] == 3 * weights + 4


@full
@matrix
@each_release
def test_the_async_allocators_pool_is_reserved(tmp_path, release):
    env = {**QUICK, "XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"}
    recording = record_job(tmp_path, release, "faulty", "none", env=env)
    (device,), (pool,) = ask("memory", recording.folder)["devices"], said(recording)["pools"]
    assert device["peak_allocated_bytes"] == pool["peak_bytes_in_use"]
    assert device["peak_reserved_bytes"] == max(
        row["bytes"] for row in recording.ledger if row.get("source") == "pool"
    )
    assert device["outside_framework_bytes"] == 0


@full
@matrix
@each_release
def test_a_loop_counts_each_time_that_it_runs(tmp_path, release):
    """XLA's cost analysis counts the six layers once."""
    recording = record_job(tmp_path, release, "scanned")
    efficiency, layer = recording.summary["efficiency"], 2 * 2048 * 512 * 512
    assert said(recording)["flops"] == pytest.approx(4 * layer, rel=0.01)
    assert efficiency["flops_per_step"] == pytest.approx(6 * 4 * layer, rel=0.01)
    assert efficiency["recomputed_flops_per_step"] == 6 * layer
    assert_peaks_are_jaxs(recording.summary, said(recording)["pools"])


@full
@matrix
@each_release
def test_cublas_in_child_graphs(tmp_path, release):
    """XLA's cost analysis leaves out the five products."""
    flags = f"{QUICK['XLA_FLAGS']} --xla_gpu_enable_triton_gemm=false"
    recording = record_job(tmp_path, release, "mlp", 1024, env={"XLA_FLAGS": flags})
    assert_is_the_mlp(recording, 1024, uncounted=5)


@full
@matrix
@each_release
def test_convolutions(tmp_path, release):
    """The first layer needs no gradient of its input. The older XLA counts no convolution."""
    recording = record_job(tmp_path, release, "convolution")
    first, second = 2 * 8 * 32 * 32 * 32 * 16 * 9, 2 * 8 * 64 * 16 * 16 * 32 * 9
    flops = recording.summary["efficiency"]["flops_per_step"]
    assert flops == pytest.approx(2 * first + 3 * second, rel=0.01)
    assert flops == said(recording)["flops"] or release == "jax-cu12"


@full
@matrix
@each_release
@pytest.mark.parametrize(
    ("fault", "kind", "place"),
    [
        ("slow", "host_bound", "slow"),
        ("reads", "synchronisation", "read"),
        ("leaks", "growth", "leak"),
    ],
)
def test_faults_are_found_at_their_lines(tmp_path, release, fault, kind, place):
    recording = record_job(tmp_path, release, "faulty", fault)
    found = findings(recording)
    frames = [f"jax_jobs.py:{frame['line']}" for frame in found[kind]["stack"]]
    assert line(place) in frames or line(place) in found[kind]["evidence"]
    assert recording.summary["step_count"] == 30
    assert "device_get in jax.device_get" not in recording.summary["verdict"]
    assert_peaks_are_jaxs(recording.summary, said(recording)["pools"])


@full
@matrix
@each_release
def test_a_healthy_long_run_keeps_its_names_within_the_budget(tmp_path, release):
    recording = record_job(tmp_path, release, "faulty", "none", 600)
    summary = recording.summary
    assert (summary["bound"], summary["step_count"], summary["lost"]) == ("gpu", 600, {})
    assert not findings(recording)
    recording.assert_equals_ledger()
    assert_peaks_are_jaxs(summary, said(recording)["pools"])


@full
@matrix
@each_release
@pytest.mark.parametrize(("fault", "times"), [("recompiles", 1), ("ragged", 8)])
def test_a_recompilation_names_its_function(tmp_path, release, fault, times):
    """The single one follows an evaluation, and is no part of that."""
    recording = record_job(tmp_path, release, "faulty", fault, 30 if times == 1 else 12)
    finding = findings(recording)["recompilation"]
    assert "JAX recompiled train_step, because the shape of x changed" in finding["evidence"]
    assert f"{times} time" in finding["evidence"] and line("call") in finding["evidence"]
    assert "Pad that array" in finding["remedy"]
    if times == 1:
        assert recording.summary["slowest_step"] == 20


@full
@matrix
@each_release
@pytest.mark.parametrize("kind", ["model", "simulation"])
def test_a_loop_that_does_not_train(tmp_path, release, kind):
    summary = record_job(tmp_path, release, "serving", kind).summary
    assert (summary["step_count"], summary["step_rule"]) == (25, "graph_calls")


@full
@matrix
@each_release
@pytest.mark.parametrize(
    ("where", "node", "remedy"),
    [
        ("pool", "train_step/temporaries", "XLA_PYTHON_CLIENT_MEM_FRACTION"),
        ("gpu", "train_step/temporaries", "jax.checkpoint()"),
        ("put", "jax.device_put", "Live arrays"),
    ],
)
def test_running_out_of_memory(tmp_path, release, where, node, remedy):
    recording = record_job(
        tmp_path, release, "out_of_memory", where, simgpu=["--memory", "1G"], status=1
    )
    assert "RESOURCE_EXHAUSTED" in recording.result.stderr
    finding = findings(recording)["out_of_memory"]
    assert finding["node"] == node and remedy in finding["remedy"]
    assert "after step 4" in finding["evidence"] and recording.summary["step_count"] == 5
    (device,) = ask("memory", recording.folder)["devices"]
    failure = device["oom"]
    assert failure["requested_bytes"] == (
        100 << 20 if where == "put" else said(recording)["temporaries"]
    )
    if where != "put":
        assert held(failure["holders"], "train_step/arguments/") == said(recording)["arguments"]


@full
@matrix
@each_release
@pytest.mark.parametrize("where", ["leak", "state"])
def test_the_remedy_is_for_what_filled_the_gpu(tmp_path, release, where):
    recording = record_job(
        tmp_path, release, "out_of_memory", where, simgpu=["--memory", "1G"], status=1
    )
    remedy = findings(recording)["out_of_memory"]["remedy"]
    assert (line("pile") if where == "leak" else "donate_argnums") in remedy
    assert "MEM_FRACTION" not in remedy
    (own,) = re.findall('^{"pools".*', recording.result.stderr, re.M)
    assert_peaks_are_jaxs(recording.summary, json.loads(own)["pools"])
    (device,) = ask("memory", recording.folder)["devices"]
    assert device["oom"]["cause"] == "live_tensors"


@full
@matrix
def test_a_device_error_has_jaxs_remedy(tmp_path):
    simgpu = [
        "--fault",
        "loop_add_tanh_fusion",
        "--fault-launch",
        9,
        "--fault-error",
        "illegal-address",
    ]
    recording = record_job(tmp_path, "jax-cu13", "faulty", "reads", simgpu=simgpu, status=None)
    finding = findings(recording)["device_error"]
    assert finding["source"].endswith(line("call"))
    assert "xla_gpu_enable_command_buffer" in finding["remedy"] and "TORCH" not in finding["remedy"]


@full
@matrix
@each_release
def test_two_gpus_in_one_process(tmp_path, release):
    recording = record_job(tmp_path, release, "sharded", 1, simgpu=["--devices", 2])
    own, summary = said(recording), recording.summary
    recording.assert_equals_ledger()
    assert_peaks_are_jaxs(summary, own["pools"])
    assert summary["step_count"] == 20
    assert summary["efficiency"]["flops_per_step"] == 2 * own["flops"]
    assert {row["node"].split("/")[-1] for row in summary["collectives"]} == {"all-reduce"}
    assert findings(recording)["host_bound"]["function"] == "prepare_batch"


@full
@matrix
@each_release
def test_a_late_rank(tmp_path, release):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    job = f"{python(release)} {JOBS} distributed"
    script = f"{job} 0 {port} & {job} 1 {port}; status=$?; wait $! && exit $status"
    recording = record(tmp_path, "sh", "-c", script, simgpu=["--devices", 2], env=QUICK)
    assert [(row["rank"], row["step_count"]) for row in recording.processes] == [(0, 20), (1, 20)]
    late = ask("advise", recording.folder)["findings"][0]
    assert (late["kind"], late["rank"]) == ("straggler", 1)
    assert "prepare_batch" in json.dumps(late)


@full
@matrix
@each_release
@pytest.mark.parametrize("window", [0, 1], ids=["from_the_start", "midway"])
def test_jaxs_profiler_gets_the_same_trace(tmp_path, release, window):
    alone = run(SIMGPU, "--", python(release), JOBS, "profiled", window, env=QUICK, cwd=tmp_path)
    recording = record_job(tmp_path, release, "profiled", window)
    assert said(recording) == json.loads(alone.stdout)
    assert any("jit_train_step" in kernel for kernel in said(recording))
    if window:
        nodes = ask("show", "scope", "--all", "--step", 13, recording.folder)["nodes"]
        assert nodes["train_step/second"]["total_accelerator_exec_micros"] > 0


def test_an_unknown_version_is_left_alone(tmp_path):
    """JAX asks for the table more than once."""
    program = f"""
import ctypes
plugin = ctypes.CDLL("{BUILD}/lib/libtest-future-xla_cuda_plugin.so")
plugin.GetPjrtApi.restype = ctypes.c_void_p
table = plugin.GetPjrtApi()
assert plugin.GetPjrtApi() == table
assert not any((ctypes.c_void_p * 200).from_address(table + 40))
"""
    result = run(STEPTAPE, "run", "-o", tmp_path, "--", sys.executable, "-c", program)
    (warning,) = warnings(result)
    assert "PJRT version 1.130" in warning


@full
@matrix
def test_our_table_is_pjrts():
    """TensorFlow's wheel has XLA's headers."""
    (include,) = environment("tensorflow-newest").glob("lib/*/site-packages/tensorflow/include")
    theirs = re.findall(
        r"_PJRT_API_STRUCT_FIELD\(\s*(PJRT_\w+)\)",
        (include / "xla/pjrt/c/pjrt_c_api.h").read_text(),
    )
    places = {name.replace("_", "").lower(): place for place, name in enumerate(theirs)}
    table = re.search(
        r"enum pjrt_slot {(.*?)PJRT_MOST", (ROOT / "agent/jax/pjrt.h").read_text(), re.S
    )
    ours = re.findall(r"(PJRT_\w+) = (\d+)", table[1])
    assert len(ours) > 30
    assert [(name, str(places[name.replace("_", "").lower()])) for name, _ in ours] == ours
