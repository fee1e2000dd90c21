"""Live TensorFlow from PyPI, checked against its own RunMetadata and allocator statistics."""

import collections
import functools
import json
import sys

import pytest
from support import (
    AGENT,
    BUILD,
    ROOT,
    SCRIPTS,
    ask,
    environment,
    events,
    on,
    python,
    record,
    run,
    steptape,
    warnings,
)

JOBS = SCRIPTS / "tensorflow_jobs.py"
KERAS_SAMPLE = ROOT / "samples/train_tensorflow.py"
BFC = {"TF_CPU_ALLOCATOR_USE_BFC": "true"}
ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
full, matrix = pytest.mark.full, pytest.mark.matrix
each_matmul = pytest.mark.parametrize(
    ("env", "matmul"), [({}, "MatMul"), (ONEDNN, "_MklMatMul")], ids=["plain", "onednn"]
)


def site_packages(name):
    (folder,) = environment(name).glob("lib/python3*/site-packages")
    return folder


def record_job(folder, *job, wheel="tfprof", is_whole=True, **options):
    recording = record(folder, python(wheel), JOBS, *job, **options)
    if is_whole:
        assert not warnings(recording.result)
        assert recording.summary["lost"] == {}
    return recording


def record_on_gpu(folder, *job, simgpu, env=None, **options):
    # The wheel looks for every library of NVIDIA's but this one.
    solver = site_packages("tensorflow-newest") / "nvidia/cusolver/lib"
    options |= {
        "simgpu": ["--cuda", "12", *simgpu],
        "env": {"LD_LIBRARY_PATH": solver, **(env or {})},
    }
    return record_job(folder, *job, wheel="tensorflow-newest", **options)


def said(recording):
    return json.loads(recording.result.stdout)


def memory_of(recording):
    (device,) = ask("memory", recording.folder)["devices"]
    return device


def set_apart(recording):
    return [(row["kind"], row["after_step"]) for row in recording.summary["set_apart"]]


def kinds_of(recording, node):
    """Of the node's larger blocks, which are tensors of the model."""
    rows = map(json.loads, steptape("memory", "--history", recording.folder).stdout.splitlines())
    return {row["kind"] for row in rows if row["node"] == node and row["bytes"] > 1000}


def slices(recording, step):
    return events(recording.timeline(step), "X", "op")


@full
@pytest.mark.parametrize("env", [{}, BFC, ONEDNN], ids=["plain", "bfc", "onednn"])
def test_runs_and_bytes_of_a_while_loop_equal_run_metadata(tmp_path, env):
    recording = record_job(tmp_path, "while_session", env=env)
    expected = said(recording)
    assert len(recording.steps) == 2
    shown = ask("show", "op", recording.folder)
    assert shown["nodes"]["Tanh"]["run_count"] == shown["nodes"]["TanhGrad"]["run_count"] == 100
    assert shown["root"]["requested_bytes"] > 1_000_000

    # The executor passes over a NoOp without calling its device.
    del expected["runs"]["NoOp"]
    ops = {op: row for op, row in shown["nodes"].items() if "run_count" in row}
    assert {op: row["run_count"] for op, row in ops.items()} == expected["runs"]
    for op, row in ops.items():
        assert row.get("requested_bytes", 0) == expected["requested"][op], op
    nodes = [event["name"] for event in slices(recording, 1) if "node" in event["args"]]
    assert collections.Counter(nodes) == expected["nodes"]


@full
@each_matmul
def test_one_call_of_a_function_with_a_while_loop(tmp_path, env, matmul):
    recording = record_job(tmp_path, "while_function", bare=True, env=env)
    assert len(recording.steps) == 1
    ops = recording.ops()
    assert ops["Tanh"]["run_count"] == ops["TanhGrad"]["run_count"] == 100
    assert ops[matmul]["requested_bytes"] == 300 * 100 * 100 * 4


@full
def test_keras_has_a_step_for_each_batch_and_the_same_loss(tmp_path):
    job = [python("tfprof"), KERAS_SAMPLE, "--epochs", 2, "--steps", 10]
    recording = record(tmp_path, *job)
    assert not warnings(recording.result)
    assert recording.result.stdout == run(*job).stdout
    assert recording.summary["step_rule"] == "training_calls"
    assert len(recording.steps) == 20
    assert set_apart(recording) == [("evaluation", 9), ("evaluation", 19)]
    assert recording.ops("--step", 10)["SparseSoftmaxCrossEntropyWithLogits"]["run_count"] == 1
    assert memory_of(recording)["growth"] == []
    assert kinds_of(recording, "gradient_tape/mlp/hidden/MatMul/MatMul") == {"gradients"}
    assert kinds_of(recording, "adam/Square") == {"temporaries"}
    assert "activations" in kinds_of(recording, "mlp/hidden/Relu")


@full
@pytest.mark.parametrize("way", ["graph", "xla", "eager"])
def test_only_training_makes_steps(tmp_path, way):
    recording = record_job(tmp_path, "functions", way)
    assert len(recording.steps) == 12
    assert set_apart(recording) == [("evaluation", 3), ("evaluation", 11), ("save", 11)]
    computing = [op for op, row in recording.ops("--step", 2).items() if "exec_micros" in row]
    assert any(
        op.startswith("__inference_train" if way == "xla" else "TanhGrad") for op in computing
    )
    if way == "eager":
        assert kinds_of(recording, "TanhGrad") == {"temporaries"}


@full
def test_marks_win(tmp_path):
    recording = record_job(tmp_path, "functions", "marks", flags=["--without", "memory"])
    assert [step["rule"] for step in recording.steps] == ["marks"] * 3
    assert recording.ops("--step", 1)["TanhGrad"]["run_count"] == 4
    assert ask("memory", recording.folder)["devices"] == []


@full
def test_sessions_and_the_selection_of_their_steps(tmp_path):
    recording = record_job(tmp_path, "sessions", flags=["--steps", 4])
    assert [step["missing_ops"] for step in recording.steps] == [0, 1, 1, 1, 0, 1]
    assert set_apart(recording) == [("evaluation", 2), ("evaluation", 5), ("save", 5)]
    assert recording.ops()["ResourceApplyAdam"]["run_count"] == 1


@full
@each_matmul
def test_an_asynchronous_op_lasts_until_it_completes(tmp_path, env, matmul):
    recording = record_job(tmp_path, "asynchronous", env=env)
    assert [step["rule"] for step in recording.steps] == ["graph_calls"] * 3
    drawn = {event["name"]: event for event in slices(recording, 2)}
    wait = drawn["fifo_queue_Dequeue"]["dur"]
    assert wait > 0.5e6 * said(recording)["wait_seconds"]

    # One thread runs all of the graph, so no moment of the step can be in two of these.
    ops = recording.ops("--step", 2)
    dequeue, products = ops["QueueDequeueV2"], ops[matmul]
    assert sum(row.get("exec_micros", 0) + 1 for row in ops.values()) > wait
    assert dequeue["exec_micros"] + products["exec_micros"] <= recording.steps[2]["wall_ns"] / 1000
    assert "requested_bytes" not in dequeue
    assert ops["StatefulPartitionedCall"] == {"run_count": 1}


@full
def test_the_bfc_peak_equals_the_allocators_statistics(tmp_path):
    recording = record_job(tmp_path, "memory", env=BFC)
    memory = memory_of(recording)
    assert memory["peak_allocated_bytes"] == said(recording)["peak"]
    assert memory["unattributed_bytes"] == 0
    assert memory["holders"][0]["node"].endswith("/RandomStandardNormal")


@full
@pytest.mark.parametrize("wheel", [on("tfprof"), on("tensorflow-newest")])
def test_onednns_peak_is_its_statistics_and_the_small_blocks(tmp_path, wheel):
    recording = record_job(tmp_path, "large_and_small", wheel=wheel, env=ONEDNN | NO_GPU)
    expected, memory = said(recording), memory_of(recording)
    held = {holder["node"]: holder["bytes"] for holder in memory["holders"]}
    assert held["Fill"] == expected["small_bytes"]
    assert memory["peak_allocated_bytes"] == expected["peak"] + held["Fill"] + held["(no op)"]
    assert memory["unattributed_bytes"] == 0


@full
@matrix
def test_kernels_and_blocks_of_a_renumbered_gpu(tmp_path):
    recording = record_on_gpu(tmp_path, "second_gpu", simgpu=["--devices", 2])
    recording.assert_equals_ledger()
    assert len(recording.steps) == 5
    assert recording.ops()["MatMul"]["accelerator_exec_micros"] > 0
    nodes = {event["args"]["node"] for event in recording.work(3)}
    assert nodes >= {"layer", "Tanh", "gradient_tape/layer/MatMul"}
    memory = memory_of(recording)
    assert memory["device"] == 1
    assert memory["peak_allocated_bytes"] == said(recording)["peak"]
    regions = [row["bytes"] for row in recording.ledger if row["kind"] == "alloc"]
    assert memory["peak_reserved_bytes"] == sum(regions)


@full
@matrix
def test_the_drivers_pool_gives_tensorflows_own_peak(tmp_path):
    env = {"TF_GPU_ALLOCATOR": "cuda_malloc_async"}
    recording = record_on_gpu(tmp_path, "eager_on_gpu", simgpu=[], env=env)
    assert memory_of(recording)["peak_allocated_bytes"] == said(recording)["peak"]


@full
@matrix
def test_another_gpu_allocator_has_no_peak(tmp_path):
    env = {"TF_GPU_ALLOCATOR": "cuda_malloc"}
    recording = record_on_gpu(tmp_path, "eager_on_gpu", simgpu=[], env=env, is_whole=False)
    (warning,) = warnings(recording.result)
    assert "its GPU allocator is unknown" in warning
    assert recording.summary["kernels"]["count"] > 0
    assert ask("memory", recording.folder)["devices"] == []


@full
@matrix
def test_a_request_that_bfc_retries_fails_once(tmp_path):
    recording = record_on_gpu(
        tmp_path, "out_of_memory", 20_000, simgpu=["--memory", "1G"], status=1
    )
    memory = memory_of(recording)
    assert (memory["oom"]["node"], memory["oom"]["requested_bytes"]) == ("huge", 4 * 20_000**2)
    assert memory["oom"]["holders"][0]["bytes"] == 4 * 1000**2
    assert memory["caught_failures"] == 0
    assert "steptape: Out of memory on gpu:0" in recording.result.stderr


@full
@matrix
def test_steps_without_ops_keep_their_input_and_the_node_that_ran_out(tmp_path):
    flags = ["--max-overhead", "0.01%"]
    recording = record_on_gpu(tmp_path, "long_training", simgpu=[], status=1, flags=flags)
    late = recording.steps[5001:]
    assert len(late) == 49 and sum(row["missing_ops"] for row in late) > 25
    waits = [
        row["time_split"]["0"]["idle_causes"]["input_ns"] for row in late if row["missing_ops"]
    ]
    assert sum(waits) > len(waits) * 10e6  # of the 20 ms that each batch takes
    assert memory_of(recording)["oom"]["node"] == "huge"


@full
@pytest.mark.parametrize("wheel", [on("tfprof"), on("tensorflow-newest")])
@pytest.mark.parametrize("env", [{}, ONEDNN], ids=["plain", "onednn"])
def test_a_request_that_the_host_refuses(tmp_path, wheel, env):
    side = 10**7  # more than the address space, whatever the kernel's policy on overcommitting
    recording = record_job(tmp_path, "out_of_memory", side, wheel=wheel, env=env | NO_GPU, status=1)
    oom = memory_of(recording)["oom"]
    assert (oom["node"], oom["requested_bytes"]) == ("huge", 4 * side**2)
    # oneDNN's allocator rounds a large block up, by its own statistics too.
    assert oom["holders"][0]["bytes"] == (said(recording)["current"] if env else 4 * 1000**2)
    assert "Cause: the host refused the request" in recording.result.stderr


@full
@matrix
def test_beside_pytorch_the_one_that_trains_is_recorded(tmp_path):
    @functools.cache
    def beside(trainer):
        env = {"PYTHONPATH": site_packages("torch-cu12"), **NO_GPU}
        return record(
            tmp_path / trainer, python("tfprof"), JOBS, "beside_pytorch", trainer, env=env
        )

    def figures(recording):
        ops = recording.ops().items()
        counts = {op: (row.get("run_count"), row.get("requested_bytes")) for op, row in ops}
        steps = [step["rule"] for step in recording.steps]
        return counts, steps, memory_of(recording)["peak_allocated_bytes"]

    assert figures(beside("pytorch")) == figures(beside("pytorch-alone"))
    assert figures(beside("pytorch"))[1] == ["optimizer"] * 4
    assert [step["rule"] for step in beside("tensorflow").steps] == ["training_calls"] * 4
    (warning,) = warnings(beside("tensorflow").result)
    assert "host memory is not recorded" in warning


LOAD_PRIVATELY = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).run_all())"
STRANGE_JOB = [sys.executable, "-c", LOAD_PRIVATELY, BUILD / "lib/libtest-strange-tensorflow.so"]


def test_unknown_layouts_cost_one_warning_each(tmp_path):
    recording = record(tmp_path, *STRANGE_JOB)
    first, second = warnings(recording.result)
    assert "ops are not recorded" in first and "memory is not recorded" in second
    assert recording.ops() == {}
    assert ask("memory", recording.folder)["devices"] == []


def test_a_disabled_agent_passes_all_calls_on(tmp_path):
    result = run(*STRANGE_JOB, env={"LD_PRELOAD": AGENT, "STEPTAPE_DISABLE": 1}, cwd=tmp_path)
    assert result.stderr == ""
    assert not list(tmp_path.iterdir())
