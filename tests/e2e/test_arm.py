"""The aarch64 build under emulation. docs/reference/arm.md says what each emulation shows."""

import collections
import json
import re
import shutil
import zipfile

import pytest
from emulation import (
    ARM,
    PAGE_BYTES,
    arm_python,
    arm_wheels,
    assert_reads_the_same,
    made_by,
    on_arm,
    record_on_arm,
)
from support import (
    BUILD,
    RESULTS,
    ROOT,
    SAMPLE,
    SCRIPTS,
    ask,
    python,
    record,
    run,
    steptape,
    summary_of,
    warnings,
)
from test_cupti_versions import assembly, check_fields
from test_structure import exports, faults_as_a_guest

pytestmark = [pytest.mark.full, pytest.mark.arm]
each_machine = pytest.mark.parametrize("machine", list(PAGE_BYTES))

AGENT = ARM / "lib/libsteptape.so"
WORKLOAD = ARM / "bin/simgpu-workload"
STORED = sorted([*ROOT.glob("tests/formats/v2/*/"), *ROOT.glob("tests/recordings/h100/*/")])
# NVIDIA has Arm wheels of the very versions that tools/cuda-versions.txt pins for these.
RELEASES = ["12.4", "12.5", "12.6", "12.8", "12.9", "13.0", "13.1", "13.2", "13.3", "13.4"]
UNIT_TESTS = sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c"))
# qemu-user ignores a limit of the address space, and refuses a seccomp filter.
NEED_A_KERNEL = {"test_pool", "test_readable"}
STEPS = 5


def assert_whole(recording):
    assert not warnings(recording.result)
    assert recording.summary["lost"] == {}
    assert all((recording.folder / name).exists() for name in RESULTS)


def nodes(recording, step):
    return collections.Counter(event["args"]["node"] for event in recording.work(step))


def assert_suits_large_pages(binary):
    rows = map(str.split, run("readelf", "--program-headers", "--wide", binary).stdout.splitlines())
    assert {int(row[-1], 16) for row in rows if row[:1] == ["LOAD"]} == {65536}


@each_machine
def test_the_machine_is_what_it_claims(tmp_path, machine):
    script = "import os; print(os.uname().machine, os.sysconf('SC_PAGESIZE'))"
    result = on_arm(machine, tmp_path, arm_python(), "-c", script)
    assert result.stdout == f"aarch64 {PAGE_BYTES[machine]}\n"
    on_arm(machine, tmp_path, arm_python(), "-c", "exit(3)", status=3)


def test_the_agent_is_the_same_guest():
    assert exports(AGENT) == exports(BUILD / "lib/libsteptape.so")
    assert faults_as_a_guest(AGENT) == set()
    (tls,) = re.findall(r"^ +TLS .*", run("readelf", "-lW", AGENT).stdout, re.M)
    assert int(tls.split()[5], 16) <= 512
    assert_suits_large_pages(AGENT)


@pytest.mark.parametrize(
    ("name", "machine"),
    [(name, "system") for name in UNIT_TESTS]
    + [(name, "user") for name in UNIT_TESTS if name not in NEED_A_KERNEL],
)
def test_a_unit_test_passes(tmp_path, machine, name):
    assert "[  PASSED  ]" in on_arm(machine, tmp_path, ARM / "bin" / name).stderr


@pytest.mark.parametrize("release", RELEASES)
def test_nvidias_arm_headers_have_our_offsets_and_constants(release):
    check_fields(release, "ACTIVITY_FIELDS(CHECK)", 0, "aarch64")
    assert assembly(release, "aarch64") == assembly("12.8", "aarch64") != {}


@each_machine
@pytest.mark.parametrize(
    "scenario", ["launches", "copies", "threads", "streams", "peer", "graph", "fork", "virtual"]
)
def test_a_c_program_equals_the_ledger_and_its_x86_twin(tmp_path, machine, scenario):
    simgpu = ["--devices", 2, "--quirk=guard-pages"]
    recording = record_on_arm(machine, tmp_path / "arm", WORKLOAD, scenario, simgpu=simgpu)
    recording.assert_equals_ledger()
    assert_whole(recording)
    twin = record(tmp_path / "twin", BUILD / "bin/simgpu-workload", scenario, simgpu=simgpu)
    assert len(recording.steps) == len(twin.steps) > 0
    assert nodes(recording, len(twin.steps) - 1) == nodes(twin, len(twin.steps) - 1)


def test_cupti_is_found_in_an_arm_toolkit(tmp_path):
    (place := tmp_path / "cuda/targets/sbsa-linux/lib").mkdir(parents=True)
    shutil.copy(ARM / "lib/simgpu/13.2/libcupti.so.13", place)
    options = {"simgpu": ["--no-cupti", "--cuda", 13], "env": {"CUDA_HOME": tmp_path / "cuda"}}
    recording = record_on_arm("user", tmp_path, WORKLOAD, "launches", **options)
    recording.assert_equals_ledger()
    assert_whole(recording)


def test_a_bare_preload_starts_its_follower(tmp_path):
    """qemu-user cannot make a child that has no exit signal."""
    script = f"""
        STEPTAPE_OUTPUT=out LD_PRELOAD='{AGENT}' '{ARM}/bin/test-guest' steps 3
        for i in $(seq 600); do [ -s out/*/summary.txt ] && exit; sleep 0.1; done; exit 1"""
    assert not warnings(on_arm("system", tmp_path, "busybox", "sh", "-c", script))
    assert len(summary_of(tmp_path / "out")["steps"]) == 3


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_an_x86_tape_reads_the_same(tmp_path, stored):
    assert_reads_the_same(stored, tmp_path / "reading")


@pytest.mark.parametrize(
    "name",
    [
        "a100_ddp_nccl_rank0.json.gz",
        "a100_alexnet_sync.json.gz",
        "h100_bert_memory_stack.json.gz",
    ],
)
def test_a_public_trace_reads_the_same(tmp_path, reference, name):
    assert_reads_the_same(reference / "data/kineto" / name, tmp_path / "reading")


@pytest.mark.parametrize(("machine", "model"), [("system", "mlp"), ("user", "transformer")])
def test_pytorch_has_its_steps_modules_and_peak(tmp_path, machine, model):
    job = [SAMPLE, "--model", model, "--steps", STEPS]
    env = arm_wheels("torch-cu13")
    recording = record_on_arm(machine, tmp_path / "arm", arm_python(), *job, simgpu=[], env=env)
    assert_whole(recording)
    recording.assert_equals_ledger()
    assert [step["step"] for step in recording.steps] == list(range(STEPS))
    memory = recording.summary["memory"]["0"]
    peak = {level: memory[f"peak_{level}_bytes"] for level in ("allocated", "reserved")}
    assert {"0": peak} == json.loads(recording.result.stdout)["peak_bytes"]

    twin = record(tmp_path / "twin", python("torch-cu13"), *job, simgpu=[])
    module = {"mlp": "Sequential/4/", "transformer": "Transformer/encoder/layers/1/linear2/"}[model]
    assert any(node.startswith(module) for node in nodes(recording, STEPS - 1))
    assert nodes(recording, STEPS - 1) == nodes(twin, STEPS - 1)
    # FLOPs come from the operands' callback, and shapes from the hooks of new tensors.
    flops = [each.summary["efficiency"]["flops_per_step"] for each in (recording, twin)]
    assert flops[0] == flops[1] > 0
    assert shaped_blocks(recording) == shaped_blocks(twin) != {}
    assert_reads_the_same(recording.folder, tmp_path / "reading", machine)


def test_an_exception_passes_through_the_hook_of_new_tensors(tmp_path):
    script = """
import torch
kept = torch.empty_strided((512, 1024), (1, 512), device="cuda")
print(kept.stride())
torch.empty(1 << 20, 1 << 18, dtype=torch.float16, device="cuda")"""
    options = {"simgpu": [], "env": arm_wheels("torch-cu13"), "status": 1}
    recording = record_on_arm("user", tmp_path, arm_python(), "-c", script, **options)
    assert recording.result.stdout == "(1, 512)\n"
    assert "torch.OutOfMemoryError" in recording.result.stderr
    (device,) = ask("memory", recording.folder)["devices"]
    assert (device["oom"]["shape"], device["oom"]["dtype"]) == ([1 << 20, 1 << 18], "float16")
    assert [block["shape"] for block in device["largest_blocks"]] == [[512, 1024]]


def shaped_blocks(recording):
    lines = steptape("memory", "--history", recording.folder).stdout.splitlines()
    rows = [row for row in map(json.loads, lines) if row.get("shape")]
    return collections.Counter((row["node"], row["kind"], str(row["shape"])) for row in rows)


@pytest.mark.parametrize(("machine", "uses_bfc"), [("system", "true"), ("user", "false")])
def test_tensorflows_runs_and_bytes_equal_run_metadata(tmp_path, machine, uses_bfc):
    env = {"TF_CPU_ALLOCATOR_USE_BFC": uses_bfc}
    job = [arm_python(), SCRIPTS / "tensorflow_jobs.py", "while_session"]
    recording = record_on_arm(machine, tmp_path, *job, env=arm_wheels("tensorflow-newest") | env)
    assert_whole(recording)
    assert len(recording.steps) == 2
    expected = json.loads(recording.result.stdout)
    del expected["runs"]["NoOp"]
    ops = {op: row for op, row in recording.ops().items() if "run_count" in row}
    assert {op: row["run_count"] for op, row in ops.items()} == expected["runs"]
    assert {op: row.get("requested_bytes", 0) for op, row in ops.items()} == {
        op: expected["requested"][op] for op in ops
    }


def test_the_wheel_records_on_large_pages_and_on_the_glibc_that_it_states(tmp_path):
    wheel = made_by("wheel", BUILD, "aarch64")
    assert wheel.name.endswith("-py3-none-manylinux_2_28_aarch64.whl")
    licences = {
        name.split("/")[-2] for name in zipfile.ZipFile(wheel).namelist() if "/licenses/" in name
    }
    expected = "chart.js cjson libstdc++ pcre2 protobuf-c stb utf8proc xxhash zlib zstd"
    assert " ".join(sorted(licences - {"licenses"})) == expected
    place = tmp_path / "place"
    pip = [made_by("env", "test") / "bin/pip", "install", "--no-index", "--target", place]
    run(*pip, "--only-binary=:all:", "--platform=manylinux_2_28_aarch64", wheel)
    program = place / "bin/steptape"
    for binary in (program, *place.rglob("*.so*")):
        assert_suits_large_pages(binary)

    recording = record_on_arm("system", tmp_path, WORKLOAD, "launches", simgpu=[], program=program)
    recording.assert_equals_ledger()
    assert_whole(recording)

    toolchain, old = made_by("env", "glibc-2.28-arm"), tmp_path / "old"
    source = """
        #include <gnu/libc-version.h>
        #include <stdio.h>
        #include <steptape.h>
        int main(void) { steptape_step(); steptape_step(); puts(gnu_get_libc_version()); }"""
    compiler = toolchain / "bin/aarch64-conda-linux-gnu-gcc"
    run(compiler, f"-I{place}/include", "-xc", "-", "-ldl", "-o", tmp_path / "job", input=source)
    prefix = f"QEMU_LD_PREFIX={toolchain}/aarch64-conda-linux-gnu/sysroot"
    result = on_arm("user", old, "env", prefix, program, "run", "-o", "out", tmp_path / "job")
    assert result.stdout == "2.28\n" and not warnings(result)
    assert len(summary_of(old / "out")["steps"]) == 2
