"""The hardware kit, moved away from its build folder and run under simgpu."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

pytestmark = [pytest.mark.full, pytest.mark.matrix, pytest.mark.xdist_group("hardware-kit")]

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STEPTAPE_BUILD", ROOT / "build")).resolve()
SIMGPU = BUILD / "bin/simgpu"
GLIBC = re.compile(r"(lib(c|m|dl|rt|pthread|resolv)\.so|linux-vdso|/\S*/ld-linux)")
MEGABYTE = 10**6
# The families of long checks take many minutes in all, so only these run here.
LONG_FAMILIES = ("share-", "death-", "ranks-", "model-", "overhead-")
CHOSEN_LONG_CHECKS = {
    "death-busy",
    "death-hang",
    "death-oom-async",
    "death-assert",
    "death-assert-blocking",
    "ranks-late",
    "model-graphed",
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def pytorch_python() -> Path:
    return Path(output_of(ROOT / "tools/env", "torch-cu13").strip(), "bin/python")


@dataclass
class Run:
    status: int
    folder: Path
    results: dict[str, Any]

    def check(self, name: str) -> Any:
        return next(check for check in self.results["checks"] if check["name"] == name)

    def having(self, status: str) -> dict[str, str]:
        return {c["name"]: c["finding"] for c in self.results["checks"] if c["status"] == status}


def run_kit(
    kit: Path, folder: Path, arguments: str, simgpu: str = "", python: str | Path = sys.executable
) -> Run:
    """This Python has no PyTorch, so by default the check `pytorch` fails, and at once."""
    command = [SIMGPU, *simgpu.split(), "--", python, kit / "run.py", "--quick", *arguments.split()]
    status = subprocess.run(command, cwd=folder, timeout=480).returncode
    output = folder / "hardware-results"
    return Run(status, output, json.loads((output / "results.json").read_text()))


def check_names(kit: Path) -> list[str]:
    code = "from kit.plan import CHECKS; print(*(check.name for check in CHECKS))"
    return output_of("env", f"PYTHONPATH={kit}", sys.executable, "-B", "-c", code).split()


@pytest.fixture(scope="module")
def kit(tmp_path_factory: pytest.TempPathFactory) -> Path:
    output_of(ROOT / "tests/hardware/build-kit", BUILD)
    moved = tmp_path_factory.mktemp("kit") / "moved kit"
    shutil.copytree(BUILD / "hardware-kit", moved)
    return moved


@pytest.fixture(scope="module")
def whole_run(kit: Path, tmp_path_factory: pytest.TempPathFactory) -> Run:
    folder = tmp_path_factory.mktemp("whole")
    names = [
        n for n in check_names(kit) if n in CHOSEN_LONG_CHECKS or not n.startswith(LONG_FAMILIES)
    ]
    return run_kit(kit, folder, " ".join(names), f"--ledger {folder}/%p.ledger", pytorch_python())


def test_kit_is_small_and_needs_only_glibc(kit: Path) -> None:
    files = [file for file in kit.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 25 * MEGABYTE
    binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
    assert kit / "bin/steptape" in binaries
    for binary in binaries:
        assert str(BUILD) not in output_of("readelf", "--dynamic", binary)
        if binary.parent != kit / "lib/steptape":  # Those are seen through the CLI.
            for line in output_of("ldd", binary).splitlines():
                assert GLIBC.match(line.strip()) or f"=> {kit}/" in line, f"{binary}: {line}"


def test_job_does_not_get_the_kits_libraries(kit: Path, tmp_path: Path) -> None:
    record = [kit / "bin/steptape", "run", "--quiet", "--output", tmp_path, "--"]
    loaded = output_of(*record, "ldd", BUILD / "bin/steptape")
    assert set(re.findall(rf"{re.escape(str(kit))}/(\S+)", loaded)) == {"lib/libsteptape.so"}


def test_every_check_passes_or_is_answered(whole_run: Run) -> None:
    assert whole_run.having("failed") == whole_run.having("not run") == {}
    assert set(whole_run.having("not applicable")) == {
        "cuda-loss",
        "pytorch-split",
        "device-ids",
    }
    passed = set(whole_run.having("passed"))
    assert {"doctor", "pytorch-transformer", "pytorch-yield", *CHOSEN_LONG_CHECKS} <= passed
    assert whole_run.status == 0
    compared = whole_run.check("pytorch-transformer")["figures"]["events_in_steptape_and_profiler"]
    assert len(compared) > 10 and all(ours == theirs > 0 for ours, theirs in compared.values())


def test_results_say_that_they_are_simulated(whole_run: Run) -> None:
    assert whole_run.results["simulated"] is True
    assert (whole_run.folder / "results.txt").read_text().startswith("SIMULATED")


def test_a_crash_is_an_answer(whole_run: Run) -> None:
    assert re.match("no: .* exited with 86", whole_run.having("answered")["cuda-in-injection"])


def test_files_keep_to_their_limits(whole_run: Run) -> None:
    files = list(whole_run.folder.iterdir())
    assert len(files) == 8
    assert all(file.is_file() and 0 < file.stat().st_size <= 16 * MEGABYTE for file in files)


def kernels_in(source: Path, kit: Path) -> Any:
    summary = json.loads(output_of(kit / "bin/steptape", "summary", "--json", source))
    (process,) = summary["processes"]
    return process["kernels"]


def test_saved_trace_and_tape_can_be_read(whole_run: Run, kit: Path, tmp_path: Path) -> None:
    output_of("tar", "-C", tmp_path, "-xf", whole_run.folder / "tapes.tar.gz")
    measured = whole_run.check("pytorch-transformer")["figures"]["kernel_ns"]
    for tool, source in (
        ("steptape", tmp_path / "pytorch-transformer.run"),
        ("profiler", whole_run.folder / "profiler-trace.json.gz"),
    ):
        assert kernels_in(source, kit)["sum_ns"] == measured[tool]


def kernels_in_ledger(ledger: Path) -> dict[str, int]:
    entries = map(json.loads, ledger.read_text().splitlines())
    durations = [entry["duration_ns"] for entry in entries if entry["kind"] == "kernel"]
    return {"count": len(durations), "sum_ns": sum(durations)}


@pytest.mark.parametrize("name", ["cuda", "pytorch", "graph"])
def test_simgpu_replays_the_buffers(whole_run: Run, kit: Path, tmp_path: Path, name: str) -> None:
    figures = whole_run.check(f"buffers-{name}")["figures"]
    saved = {"count": figures["kernels"], "sum_ns": figures["kernel_ns"]}
    assert saved in map(kernels_in_ledger, whole_run.folder.parent.glob("*.ledger"))

    replay = [SIMGPU, "--replay-buffers", whole_run.folder / f"{name}.buffers", "--"]
    record = [kit / "bin/steptape", "run", "--quiet", "--output", tmp_path, "--"]
    output_of(*replay, *record, BUILD / "bin/simgpu-workload", "idle")
    assert kernels_in(tmp_path, kit) == saved


def with_sample_replaced(kit: Path, folder: Path, script: str) -> Path:
    broken = folder / "kit"
    shutil.copytree(kit, broken)
    (broken / "bin/train_cuda").write_text(f"#!/bin/sh\n{script}\n")
    return broken


def test_planted_failure_leaves_the_others_running(kit: Path, tmp_path: Path) -> None:
    broken = with_sample_replaced(kit, tmp_path, "echo planted >&2; exit 3")
    run = run_kit(broken, tmp_path, "cuda-sample cupti-c* cupti-order")
    assert run.status == 1
    assert set(run.having("failed")) == {"pytorch", "cuda-sample"}
    assert "exited with 3: planted" in run.having("failed")["cuda-sample"]
    assert sum(name.startswith("cupti-") for name in run.having("passed")) == 4


def is_running(pid: str) -> bool:
    try:
        return Path("/proc", pid, "stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_hang_costs_only_its_checks_limit(kit: Path, tmp_path: Path) -> None:
    broken = with_sample_replaced(kit, tmp_path, f"sleep 100 & echo $! >{tmp_path}/pid; wait")
    run = run_kit(broken, tmp_path, "cuda-sample cupti-clock")
    assert run.having("failed")["cuda-sample"] == "stopped after 20 s, its limit"
    assert "cupti-clock" in run.having("passed")
    assert not is_running((tmp_path / "pid").read_text().strip())


def test_budget_ends_the_run(kit: Path, tmp_path: Path) -> None:
    broken = with_sample_replaced(kit, tmp_path, "sleep 100")
    start = time.monotonic()
    run = run_kit(broken, tmp_path, "--budget 10 cuda-sample cupti-clock")
    assert time.monotonic() - start < 10
    assert "budget" in run.having("failed")["cuda-sample"]
    assert run.having("not run") == {"cupti-clock": "the budget was spent"}


@pytest.mark.parametrize(
    ("quirk", "checks"),
    [
        ("lost-kernels=3", "doctor cuda-sample cuda-preload cupti-correlation cupti-graph-nodes"),
        ("late-records=1000", "cupti-partial-flush"),
        ("unmatched-frees", "cupti-correlation"),
        ("no-injection", "cupti-device-records cuda-in-injection second-client buffers-cuda"),
    ],
)
def test_checks_fail_on_a_faulty_cupti(kit: Path, tmp_path: Path, quirk: str, checks: str) -> None:
    assert set(run_kit(kit, tmp_path, checks).having("failed")) == {"pytorch"}
    run = run_kit(kit, tmp_path, checks, f"--quirk {quirk}")
    assert set(run.having("failed")) == {"pytorch", *checks.split()}


@pytest.mark.parametrize(
    ("quirk", "check", "finding"),
    [
        ("drops=1000", "cupti-flood", "[1-9][0-9]* dropped"),
        ("id-reset", "cupti-order", "[1-9][0-9]* had no higher id"),
        ("reused-names", "cupti-copied-records", r"reads (\d+) again and (?!\1)"),
        ("reversed-times", "cupti-other-kinds", "gave 210 records, (?!210)"),
        ("orphans", "cupti-return", "2. of 30 launches"),
        ("zero-times", "cupti-return-thread-ids", "2. of 30 launches|untimed"),
        ("lost-kernels=3", "cupti-return-version-2", "[12]. of 30 launches"),
        ("lost-kernels=3", "second-copy", "[12]. of 30 launches"),
        ("late-records=1000", "doctor", "delivery: a job killed on a busy GPU kept"),
    ],
)
def test_a_broken_assumption_is_named(
    kit: Path, tmp_path: Path, quirk: str, check: str, finding: str
) -> None:
    assert re.search(
        finding, run_kit(kit, tmp_path, check, f"--quirk {quirk}").having("failed")[check]
    )


@pytest.mark.parametrize(
    ("setup", "check", "finding"),
    [
        ("large-buffers", "cupti-busy-delivery", r"at most \d{4} ms after"),
        ("large-buffers", "cupti-long-kernel", "300 waited in its buffer"),
        ("kernels", "cupti-one-queue", "64 records in 64 buffers"),
        ("kernels", "cupti-waiting-calls", "cuLaunchHostFunc lacks a callback"),
        ("kernels", "cupti-failed-allocation", "the callback of cudaMallocAsync has"),
    ],
)
def test_checks_fail_without_the_agents_settings(
    kit: Path, tmp_path: Path, setup: str, check: str, finding: str
) -> None:
    broken = tmp_path / "kit"
    shutil.copytree(kit, broken)
    (broken / "bin/cupti-probe").rename(broken / "bin/real")
    (broken / "bin/cupti-probe").write_text(f'#!/bin/sh\nexec "{broken}/bin/real" "$1" {setup}\n')
    (broken / "bin/cupti-probe").chmod(0o755)
    assert re.search(finding, run_kit(broken, tmp_path, check).having("failed")[check])


def test_a_model_without_its_library_is_not_applicable(kit: Path, tmp_path: Path) -> None:
    run = run_kit(kit, tmp_path, "model-resnet50 overhead-llama share-jax")
    assert run.having("not applicable") == {
        "share-jax": "this Python has no jax",
        "model-resnet50": "this Python has no torchvision",
        "overhead-llama": "this Python has no transformers",
    }


def test_jax_is_recorded_alone_and_beside_its_profiler(kit: Path, tmp_path: Path) -> None:
    python = Path(output_of(ROOT / "tools/env", "jax-cu13").strip(), "bin/python")
    run = run_kit(kit, tmp_path, "model-jax* share-jax", python=python)
    assert set(run.having("passed")) == {"driver", "model-jax", "model-jax-cublas", "share-jax"}


def test_a_model_is_held_to_the_jobs_own_figures(kit: Path, tmp_path: Path) -> None:
    broken = tmp_path / "kit"
    shutil.copytree(kit, broken)
    for name, right, wrong in (
        ("train_model.py", '"steps", training.steps', '"steps", training.steps + 1'),
        ("job_parts.py", "max_memory_reserved()", "max_memory_reserved() + 512"),
        ("step_clock.py", '"wall_ns": wall_ns', '"wall_ns": 2 * wall_ns'),
        ("step_clock.py", "1e6 *", "1e3 *"),
    ):
        file = broken / "jobs" / name
        file.write_text(file.read_text().replace(right, wrong))
    run = run_kit(broken, tmp_path, "model-launches", python=pytorch_python())
    complaints = run.having("failed")["model-launches"].splitlines()
    beginnings = [" ".join(complaint.split()[:2]) for complaint in complaints]
    assert beginnings[0].startswith("found")
    assert beginnings[1:] == ["the peaks", "the last", "the median"]


def test_comparison_sees_a_kernel_that_only_steptape_has(kit: Path, tmp_path: Path) -> None:
    broken = tmp_path / "kit"
    shutil.copytree(kit, broken)
    sample = broken / "jobs/train_pytorch.py"
    # Only the run under steptape has the sample as its main module.
    extra = 'if __name__ == "__main__": outputs.detach().cos()\n        loss.backward()'
    sample.write_text(sample.read_text().replace("loss.backward()", extra))
    run = run_kit(broken, tmp_path, "pytorch-mlp", python=pytorch_python())
    assert "{'aten::cos kernel': (5, 0)}" in run.having("failed")["pytorch-mlp"]


@pytest.mark.parametrize(
    ("check", "simgpu", "answer"),
    [
        ("second-copy", "", "no: it got error 39"),
        ("late-setenv", "--quirk no-injection", "set before the driver is loaded: no"),
        ("device-ids", "--devices 2", "yes:"),
        ("long-run", "--quirk zero-times", "no:"),
    ],
)
def test_answers_follow_the_device(
    kit: Path, tmp_path: Path, check: str, simgpu: str, answer: str
) -> None:
    assert run_kit(kit, tmp_path, check, simgpu).having("answered")[check].startswith(answer)


@pytest.mark.parametrize(("mhz", "status"), [(1410, "passed"), (900, "failed")])
def test_readings_are_compared_with_nvidia_smi(
    kit: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, mhz: int, status: str
) -> None:
    program = tmp_path / "nvidia-smi"
    program.write_text(f"#!/bin/sh\necho '{mhz}, 1410, 1215, 300.1, 400, 400, 50, [N/A], 16384'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    check = run_kit(kit, tmp_path, "nvml-readings", python=pytorch_python()).check("nvml-readings")
    assert check["status"] == status and check["figures"]["nvidia_smi"]
