"""JAX's CUDA plugins from PyPI, unmodified and with XLA's defaults, on simgpu."""

from __future__ import annotations

import json
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from test_simgpu import CLIENT, PROGRAMS, ROOT, WORK, Run, client_work, ledger_work, simgpu
from test_simgpu_graphs import origins

pytestmark = [pytest.mark.full, pytest.mark.matrix]

SCENARIOS = PROGRAMS / "jax_scenarios.py"
STEPS = 20


@pytest.fixture(scope="module", params=["jax-cu12", "jax-cu13"])
def python(request: pytest.FixtureRequest) -> Path:
    command = [ROOT / "tools/env", request.param]
    folder = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    return Path(folder) / "bin/python"


def traced(folder: Path, python: Path, scenario: str) -> Run:
    """Runs a scenario, and checks that a client sees all of it and where each node came from."""
    run = simgpu(
        folder,
        "",
        python,
        SCENARIOS,
        scenario,
        CUDA_INJECTION64_PATH=CLIENT,
        SIMGPU_CLIENT="print-calls",
    )
    assert "simgpu:" not in run.stderr
    assert client_work(run) == ledger_work(run)
    made_by = origins(run)
    for line in run.ran(*WORK):
        assert (
            "graph" not in line or made_by[line["graph_node"]][-1] == "cuGraphInstantiateWithFlags"
        )
    return run


def launches_by_graph(run: Run) -> Counter[int]:
    launches = {(line["graph"], line["correlation"]) for line in run.ran(*WORK) if "graph" in line}
    return Counter(graph for graph, _ in launches)


@pytest.mark.parametrize(
    ("scenario", "most_a_step"), [("mlp", 1), ("transformer", 3), ("control_flow", 3)]
)
def test_steps_replay_command_buffers(
    tmp_path: Path, python: Path, scenario: str, most_a_step: int
) -> None:
    """A loop's body is a graph of its own, which runs once for each of three turns."""
    assert (
        max(launches_by_graph(traced(tmp_path, python, scenario)).values()) == most_a_step * STEPS
    )


@pytest.mark.parametrize(
    ("scenario", "kernel", "in_a_step"),
    [("library_product", "simgpu_gemm", 1), ("fused_attention", "simgpu_cudnn", 2)],
)
def test_library_calls_are_child_graphs(
    tmp_path: Path, python: Path, scenario: str, kernel: str, in_a_step: int
) -> None:
    run = traced(tmp_path, python, scenario)
    nodes = [
        line["graph_node"]
        for line in run.ran("kernel")
        if kernel in line["name"] and "graph" in line
    ]
    assert list(Counter(nodes).values()) == [STEPS] * in_a_step
    made_by = origins(run)
    assert all(len(made_by[node]) >= 3 for node in nodes), "made, embedded and instantiated"
    assert any("NodeSetParams" in line["function"] for line in run.saw("enter"))


def test_convolutions_keep_their_kind(tmp_path: Path, python: Path) -> None:
    names = Counter(line["name"] for line in traced(tmp_path, python, "convolution").ran("kernel"))
    for kind, in_a_step in [("fprop", 2), ("wgrad", 2), ("dgrad", 1)]:
        assert names[f"simgpu_convolution_{kind}"] >= in_a_step * STEPS


def devices_that_reduce(run: Run) -> set[int]:
    counts = Counter(line["device"] for line in run.ran("kernel") if "AllReduce" in line["name"])
    return {device for device, count in counts.items() if count > STEPS}


def test_two_devices_in_one_process(tmp_path: Path, python: Path) -> None:
    run = simgpu(tmp_path, "--devices 2", python, SCENARIOS, "sharded")
    assert "simgpu:" not in run.stderr
    assert json.loads(run.stdout) == {"sums": [2, 4], "swapped": [[0, 2], [1, 3]]}
    assert devices_that_reduce(run) == {0, 1}


def test_two_processes(tmp_path: Path, python: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])

    def start(rank: int) -> Run:
        folder = tmp_path / str(rank)
        folder.mkdir()
        command = (python, SCENARIOS, "distributed", "sharded")
        return simgpu(folder, "--devices 2", *command, RANK=str(rank), PORT=port)

    with ThreadPoolExecutor(2) as pool:
        for rank, run in enumerate(pool.map(start, range(2))):
            assert json.loads(run.stdout) == {"sums": [2, 4], "swapped": [[rank, rank + 2]]}
            assert devices_that_reduce(run) == {rank}


def test_running_out_of_memory(tmp_path: Path, python: Path) -> None:
    run = simgpu(tmp_path, "--memory 1G", python, SCENARIOS, "out_of_memory")
    assert "RESOURCE_EXHAUSTED" in json.loads(run.stdout)["error"]
    assert 0 < sum(line["bytes"] for line in run.ran("alloc")) <= 1 << 30


def test_jaxs_profiler_lists_the_kernels_of_its_steps(tmp_path: Path, python: Path) -> None:
    run = simgpu(tmp_path, "", python, SCENARIOS, "profiled")
    listed = json.loads(run.stdout)["kernels"]
    in_graphs = [line for line in run.ran("kernel") if "graph" in line]
    one_step = [x["name"] for x in in_graphs if x["correlation"] == in_graphs[-1]["correlation"]]
    assert Counter(listed) == Counter(5 * one_step)


def test_a_fault_in_a_command_buffer_ends_the_job(tmp_path: Path, python: Path) -> None:
    options = "--fault loop_tanh_fusion --fault-launch 6 --fault-error illegal-address"
    # The job raises or aborts, according to which of XLA's threads meets the error first.
    run = simgpu(tmp_path, options, "sh", "-c", '! "$@"', "sh", python, SCENARIOS, "scaling")
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in run.stderr
    assert len(run.ran("fault")) == 1 and max(launches_by_graph(run).values()) <= 6
