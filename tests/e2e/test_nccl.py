"""Late and stuck ranks under each way of using NCCL: old, non-blocking, batched and pairwise."""

import sys

import pytest
from support import (
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    TORCHRUN,
    Job,
    ask,
    python,
    record,
    steptape,
    wait_for,
)
from traces import ALL_REDUCE, Trace

JOB = [sys.executable, SCRIPTS / "nccl_jobs.py"]
STEPS = 6  # without step 0
OLD, NON_BLOCKING = ["--old-nccl"], {"NCCL_COMM_BLOCKING": 0}


@pytest.mark.parametrize(
    ("simgpu", "env", "plan"),
    [(OLD, {}, []), ([], NON_BLOCKING, []), (OLD, NON_BLOCKING, ["batched=1"])],
    ids=["old", "non-blocking", "both and batched"],
)
def test_collectives_are_matched(tmp_path, simgpu, env, plan):
    recording = record(tmp_path, *JOB, "slow=1", *plan, simgpu=simgpu, env=env)
    report = ask("ranks", recording.folder)
    assert (report["matched_collectives"], report["unmatched_collectives"]) == (STEPS, 0)
    assert (report["late"]["rank"], report["hangs"]) == (1, [])
    for process in recording.processes:
        ran = [r for r in recording.ledger if r["pid"] == process["pid"] and r["kind"] == "kernel"]
        assert sum(row["device_sum_ns"] for row in process["collectives"]) == sum(
            row["duration_ns"] for row in ran if "nccl" in row["name"]
        )
        assert all(row["node"].startswith("NCCL:") for row in process["collectives"])


@pytest.mark.parametrize(
    ("simgpu", "env", "plan", "calls"),
    [([], {}, ["pairs=1"], 1), ([], NON_BLOCKING, ["batched=1"], 2), (OLD, {}, [], 1)],
    ids=["pairs", "non-blocking and batched", "old"],
)
def test_sends_are_paired_and_a_slow_stage_is_named(tmp_path, simgpu, env, plan, calls):
    recording = record(tmp_path, *JOB, "job=pipeline", "slow=2", *plan, simgpu=simgpu, env=env)
    report = ask("ranks", recording.folder)
    # Three microbatches cross two links both ways, and there is one all-reduce.
    assert report["matched_collectives"] == STEPS * (12 * calls + 1)
    assert (report["pipeline"], report["unmatched_collectives"], report["hangs"]) == (True, 0, [])
    assert [row["late"] for row in report["ranks"]] == [False, False, True]


@pytest.mark.parametrize(
    ("simgpu", "env", "plan", "expected"),
    [
        (OLD, {}, [], [("collective", [1, 2])]),
        ([], NON_BLOCKING, ["batched=1"], [("collective", [1, 2])]),
        ([], {}, ["job=pipeline", "pairs=1"], [("receive", [1]), ("receive", [2])]),
        (OLD, {}, ["job=pipeline", "pairs=1"], [("receive", [1, 2])]),
    ],
    ids=["old", "non-blocking", "pipeline", "old pipeline"],
)
def test_a_hang_names_the_rank_that_never_came(tmp_path, simgpu, env, plan, expected):
    def hangs():
        return [(hang["kind"], hang["waiting_ranks"]) for hang in ask("ranks", tmp_path)["hangs"]]

    command = [SIMGPU, *simgpu, "--", STEPTAPE, "run", "-o", tmp_path, "--", *JOB, "stuck=0"]
    with Job(*command, *plan, env=env) as job:
        job.wait_until_it_says("stuck")
        wait_for(lambda: hangs() == expected)
        job.finish()
    assert hangs() == expected
    assert [row["rank"] for row in ask("ranks", tmp_path)["hangs"][0]["never_arrived"]] == [0]
    assert steptape("ranks", tmp_path).stdout.startswith("Hang: rank 0 never ")


def test_a_long_run_divides_by_the_steps_whose_collectives_it_has_kept(tmp_path):
    plan = ["ranks=2", "steps=500", "unit_us=100", "reductions=7"]
    recording = record(tmp_path, *JOB, *plan, simgpu=[], flags=["--max-size", "1M"])
    for row in ask("ranks", recording.folder)["ranks"]:
        assert row["steps"] == 500 and 100 < row["compared_steps"] < 300
        assert row["collectives"] == 7 * row["compared_steps"]


def write_pipeline(folder, costs, steps, has_peers):
    """GPipe with four microbatches, in which a message takes 20 us once both ends are there."""
    stages = range(len(costs))
    traces = [Trace(distributedInfo={"rank": r, "world_size": len(costs)}) for r in stages]
    now = [0] * len(costs)

    def launch(rank, op, end, kernel, **args):
        traces[rank].launch(op, now[rank], now[rank] + 8, end, kernel, **args)
        now[rank] = end

    for step in range(1, steps + 1):
        starts = list(now)
        for order in (stages, stages[::-1]):
            for _ in range(4):
                for rank, peer in zip(order, [*order[1:], None], strict=True):
                    launch(rank, "aten::mm", now[rank] + costs[rank], "gemm")
                    if peer is None:
                        continue
                    end = max(now[rank], now[peer]) + 20
                    for own, op, key, other in (
                        (rank, "c10d::send", "Dst Rank", peer),
                        (peer, "c10d::recv_", "Src Rank", rank),
                    ):
                        args = {key: other, "In msg nelems": 4} if has_peers else {}
                        launch(own, op, end, "ncclDevKernel_SendRecv", **args)
        end = max(now) + 50
        for rank in stages:
            launch(rank, "c10d::allreduce_", end, ALL_REDUCE)
            traces[rank].step(step, starts[rank], end)
    for rank in stages:
        traces[rank].save(folder / f"rank{rank}.json")
    return folder


@pytest.mark.parametrize(("steps", "has_peers"), [(1, True), (6, True), (6, False)])
@pytest.mark.parametrize("slow", [None, 0, 2, 3])
def test_bubbles_are_not_lateness(tmp_path, steps, has_peers, slow):
    costs = [1500 if stage == slow else 1000 + 20 * stage for stage in range(4)]
    report = ask("ranks", write_pipeline(tmp_path / "r", costs, steps, has_peers))
    assert [row["late"] for row in report["ranks"]] == [stage == slow for stage in range(4)]
    assert report["matched_collectives"] == steps * (1 + 24 * has_peers)
    assert report["unmatched_collectives"] == 0
    if slow is not None:
        excess_ns = 8 * 1000 * (1500 - sorted(costs)[1])
        assert report["late"]["waited_for_ns_per_step"] == pytest.approx(excess_ns, rel=0.03)


@pytest.mark.full
@pytest.mark.parametrize(
    ("backend", "way", "matched"), [("nccl", "batched", 3), ("gloo", "plain", 2)]
)
@pytest.mark.matrix
def test_a_pytorch_pipeline_has_its_slow_stage_named(tmp_path, backend, way, matched):
    build, simgpu = ("torch-cu12", ["--devices", 2]) if backend == "nccl" else ("torch-cpu", None)
    job = [python(build), *TORCHRUN, SCRIPTS / "pipeline.py", backend, way]
    env = {"TORCH_NCCL_USE_COMM_NONBLOCKING": 1, "GLOO_SOCKET_IFNAME": "lo"}
    report = ask("ranks", record(tmp_path, *job, simgpu=simgpu, env=env).folder)
    assert (report["pipeline"], report["late"]["rank"], report["hangs"]) == (True, 1, [])
    assert (report["matched_collectives"], report["unmatched_collectives"]) == (7 * matched, 0)
