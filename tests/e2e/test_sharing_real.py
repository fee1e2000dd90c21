"""The real profilers of PyTorch, Triton and JAX get beside steptape what they get without it."""

import json
import shutil

import pytest
from support import BUILD, SCRIPTS, SIMGPU, on, python, record, run, warnings

pytestmark = pytest.mark.full


def both_ways(tmp_path, build, job, simgpu=(), env=None):
    """What the job's profiler got, and our recording."""
    command = [python(build), SCRIPTS / "own_profilers.py", job]
    (alone := tmp_path / "alone").mkdir()
    expected = json.loads(run(SIMGPU, *simgpu, "--", *command, alone, env=env).stdout)
    recording = record(tmp_path, *command, tmp_path, simgpu=list(simgpu), env=env)
    assert json.loads(recording.result.stdout) == expected
    assert not warnings(recording.result)
    return expected, recording


@pytest.mark.parametrize("build", [on("torch-cu12"), on("torch-cu13")])
def test_pytorchs_profiles_cost_us_nothing(tmp_path, build):
    """Only the older build uses CUPTI for a profile of the CPU, and keeps a subscription."""
    traces, recording = both_ways(tmp_path, build, "pytorch")
    has_kernels = [any(key.startswith("kernel ") for key in trace) for trace in traces]
    assert has_kernels == [False, True, True, True, False]
    recording.assert_equals_ledger()
    assert (len(recording.steps), recording.summary["lost"]) == (26, {})


@pytest.mark.parametrize("job", ["proton", "nested"])
def test_proton_with_a_cupti_of_its_own(tmp_path, job):
    (own := tmp_path / "triton").mkdir()
    shutil.copy(BUILD / "lib/simgpu/13.2/libcupti.so.13", own / "libcupti.so")
    kernels, recording = both_ways(tmp_path, "torch-cu13", job, env={"TRITON_CUPTI_LIB_PATH": own})
    recording.assert_equals_ledger()
    assert kernels >= 5 * 4
    assert (len(recording.steps), recording.summary["lost"]) == (15, {})


def test_pytorchs_profiler_when_we_have_another_copy_of_cupti(tmp_path):
    copy = shutil.copy(BUILD / "lib/simgpu/13.2/libcupti.so.13", tmp_path)
    traces, recording = both_ways(tmp_path, "torch-cu13", "pytorch", env={"STEPTAPE_CUPTI": copy})
    assert any(key.startswith("kernel ") for key in traces[1])
    recording.assert_equals_ledger()


@pytest.mark.parametrize(("version", "ours"), [("13.2", 50), ("13.5", 30)])
@pytest.mark.matrix
def test_jaxs_profiler_and_its_guided_compilation(tmp_path, version, ours):
    """From CUPTI 13.3 XLA uses the version 2 functions, and alone gets the 20 that it profiles."""
    env = {
        "JAX_PLATFORMS": "cuda",
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": 1,
        "XLA_FLAGS": "--xla_gpu_autotune_level=0",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    got, recording = both_ways(tmp_path, "jax-cu13", "jax", ["--cupti-version", version], env)
    assert got == {"kernels": [7, 7], "empty_profiles": 0}
    assert sum(row["kind"] == "kernel" for row in recording.ledger) == 50
    assert recording.summary["kernels"]["count"] == ours
