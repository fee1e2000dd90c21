"""PyTorch's CUDA builds from PyPI, unmodified, on simgpu with no --cuda option."""

from __future__ import annotations

import json
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from test_simgpu import CLIENT, PROGRAMS, ROOT, WORK, client_work, ledger_work, simgpu

pytestmark = [pytest.mark.full, pytest.mark.matrix]

SCENARIOS = PROGRAMS / "torch_scenarios.py"


@pytest.fixture(scope="module", params=["torch-cu12", "torch-cu13"])
def cuda_python(request: pytest.FixtureRequest) -> Path:
    command = [ROOT / "tools/env", request.param]
    folder = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    return Path(folder) / "bin/python"


def test_models_run_and_a_client_sees_all_of_it(tmp_path: Path, cuda_python: Path) -> None:
    scenarios = [
        *("mlp", "transformer", "scaled_loss", "convolution", "two_devices", "pinned_loader"),
        *("side_stream", "graph", "out_of_memory", "jiterator", "recurrent", "data_parallel"),
    ]
    run = simgpu(
        tmp_path, "--devices 2", cuda_python, SCENARIOS, *scenarios, CUDA_INJECTION64_PATH=CLIENT
    )
    assert "simgpu:" not in run.stderr
    assert run.saw("subscribed")[0]["version"] == (26 if "cu12" in str(cuda_python) else 130202)
    assert client_work(run) == ledger_work(run)
    names = " ".join({line["name"] for line in run.ran(*WORK)})
    for part in (
        "gemm_f32",
        "gemm_bf16",
        "flash",
        "fmha",
        "wgrad",
        "batch_norm",
        "rnn",
        "nccl",
        "PtoP",
    ):
        assert part in names


@pytest.mark.parametrize(
    ("setting", "source"),
    [("expandable_segments:True", "virtual"), ("backend:cudaMallocAsync", "pool")],
)
def test_allocators(tmp_path: Path, cuda_python: Path, setting: str, source: str) -> None:
    command = (cuda_python, SCENARIOS, "two_devices", "graph", "out_of_memory")
    run = simgpu(tmp_path, "--devices 2", *command, PYTORCH_CUDA_ALLOC_CONF=setting)
    assert "simgpu:" not in run.stderr
    assert {line["source"] for line in run.ran("alloc")} == {source}


def test_pytorch_profiler_gets_a_complete_trace(tmp_path: Path, cuda_python: Path) -> None:
    run = simgpu(tmp_path, "", cuda_python, SCENARIOS, "profiled")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    kinds = {"kernel": "kernel", "gpu_memcpy": "memcpy", "gpu_memset": "memset"}
    work = [event for event in events if event.get("cat") in kinds]
    assert Counter((kinds[e["cat"]], e["args"]["correlation"]) for e in work) == Counter(
        (line["kind"], line["correlation"]) for line in run.ran(*WORK)
    )
    total_us = sum(line["duration_ns"] for line in run.ran(*WORK)) / 1000
    assert sum(event["dur"] for event in work) == pytest.approx(total_us, rel=0.01)

    calls = [event for event in events if event.get("cat") in ("cuda_runtime", "cuda_driver")]
    launches = {event["args"]["correlation"]: event for event in calls}
    ops = {e["args"]["External id"]: e for e in events if e.get("cat") == "cpu_op"}
    products = [e for e in work if "gemm" in e["name"] and "External id" in e["args"]]
    assert all(event["args"]["correlation"] in launches for event in work) and products
    for event in products:
        op, launch = ops[event["args"]["External id"]], launches[event["args"]["correlation"]]
        assert op["name"] in ("aten::addmm", "aten::mm") and op["tid"] == launch["tid"]
        assert op["ts"] <= launch["ts"] <= op["ts"] + op["dur"]


def test_two_ranks_train_over_nccl(tmp_path: Path, cuda_python: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --local-addr 127.0.0.1"
    master = f"--master-addr 127.0.0.1 --master-port {port}"
    command = [str(cuda_python), *torchrun.split(), *master.split(), str(SCENARIOS), "distributed"]
    run = simgpu(
        tmp_path, "--devices 2", *command, NVTX_INJECTION64_PATH=CLIENT, GLOO_SOCKET_IFNAME="lo"
    )
    assert run.stdout.count('{"total": 3, "shared": 11}') == 2

    gradient_bytes = 4 * (64 * 256 + 256 + 256 * 10 + 10)
    ranges = Counter((line["name"], line["bytes"]) for line in run.saw("push"))
    assert ranges["ncclAllReduce", gradient_bytes] == 2 * 3
    kernels = [line for line in run.ran("kernel") if "AllReduce_Sum_f32" in line["name"]]
    fast, slow = ([line for line in kernels if line["device"] == rank][:3] for rank in (0, 1))
    for waiting, awaited in zip(fast, slow, strict=True):
        assert waiting["end_ns"] == pytest.approx(awaited["end_ns"], rel=0, abs=1e5)
    assert fast[-1]["duration_ns"] > 100_000_000 > slow[-1]["duration_ns"]
