"""Many ranks: who is late or missing, one timeline, and the export for HolisticTraceAnalysis."""

import json
import random
import shutil
from functools import partial

import pytest
import tapes
from made_up_jobs import COLLECTIVE, LABEL, MS, US, Plan, Rank
from support import (
    SCRIPTS,
    TRAINER,
    ask,
    events,
    python,
    record,
    run,
    start_trainer,
    steps_of,
    steptape,
    summary_of,
)
from traces import ALL_REDUCE, Trace, slices_in, work_in

STEPS = 6


@pytest.fixture
def dlrm(reference):
    return reference / "data/kineto/v100_dlrm_8rank"


def collectives_of(path):
    kernels = [e for e in work_in(slices_in(path)) if e["name"].startswith("nccl")]
    return sorted(kernels, key=lambda e: e["start"])


def test_rank_7_of_dlrm_began_late_and_is_not_slow(dlrm):
    report = ask("ranks", dlrm)
    assert report["late"] is None and not any(row["late"] for row in report["ranks"])
    assert report["late_start"] == {"rank": 7, "late_ns": pytest.approx(7513000, abs=3000)}
    assert [report["ranks"][7][key] for key in ("arrived_last", "collectives")] == [5, 8]
    assert min(report["ranks"], key=lambda row: row["median_step_ns"])["rank"] == 7
    assert [row["device"] for row in report["ranks"]] == list(range(8))

    # These ranks share a clock, so the traces say outright when each arrived.
    kernels = [collectives_of(dlrm / f"rank{rank}.json.gz") for rank in range(8)]
    last_starts = [max(e["start"] for e in same) for same in zip(*kernels, strict=True)]
    for row, own in zip(report["ranks"], kernels, strict=True):
        waits = [last - e["start"] for e, last in zip(own, last_starts, strict=True)]
        assert row["waiting_ns"] == pytest.approx(sum(waits), abs=8 * 3000)
        assert row["waiting_ns"] + row["transfer_ns"] == sum(e["end"] - e["start"] for e in own)
    text = steptape("ranks", dlrm).stdout
    assert "rank 7's only step began 7.51 ms late, but the rank itself is not slow" in text
    assert text.count(".json.gz") == 8


def test_dlrm_gives_one_timeline_with_flows_between_ranks(dlrm, tmp_path):
    report = ask("timeline", "-o", tmp_path / "t", dlrm)
    assert all(abs(c["offset_ns"]) <= 3000 and c["error_ns"] <= 6000 for c in report["clocks"])
    timeline = json.loads((tmp_path / "t").read_text())
    titles = [e["args"]["name"] for e in events(timeline, "M") if e["name"] == "process_name"]
    assert [title for title in titles if "host" in title] == [f"rank {r} host" for r in range(8)]
    assert len([e for e in events(timeline, "s") if e["name"] == "collective"]) == 8 * 7
    assert "agree within" in steptape("timeline", "-o", tmp_path / "t", dlrm).stdout


def write_ranks(
    folder, delays, world_size=None, clock=lambda rank: 0, groups=None, steps=STEPS, starts=None
):
    """Each step computes for 1 ms after its rank's delay, then reduces for 100 us."""
    starts = starts or [0] * len(delays)
    groups = groups or [range(len(delays))]
    for number, group in enumerate(groups):
        for rank in group:
            info = {"rank": rank, "world_size": world_size or len(delays)}
            trace, now = Trace(10**6 + clock(rank), distributedInfo=info), starts[rank]
            for step in range(1, steps + 1):
                ready = now + delays[rank](step)
                begun = starts if step == 1 else [now] * len(delays)
                end = max(begun[other] + delays[other](step) for other in group) + 1100
                trace.step(step, now, end)
                trace.add("user_annotation", "enumerate(DataLoader)#", now, ready)
                trace.launch("aten::mm", ready, ready + 8, ready + 1000)
                ids = {"Process Group Name": str(number), "Seq": step, "In msg nelems": 4}
                ids = ids if len(groups) > 1 else {}
                trace.launch("c10d::allreduce_", ready + 10, ready + 1000, end, ALL_REDUCE, **ids)
                now = end
            trace.save(folder / f"rank{rank}.json")
    return folder


def always(delay):
    return lambda step: delay


def test_the_late_rank_is_found_whatever_the_clocks_say(tmp_path):
    skews = [0, -7000, 123456]
    folder = write_ranks(
        tmp_path / "r", [always(10), always(510), always(10)], clock=skews.__getitem__
    )
    report = ask("ranks", folder)
    assert [row["waiting_ns"] for row in report["ranks"]] == [STEPS * 500000, 0, STEPS * 500000]
    assert {row["transfer_ns"] for row in report["ranks"]} == {STEPS * 100000}
    (doing,) = report["late"]["doing"]
    assert (report["late"]["rank"], report["late"]["arrived_last"]) == (1, STEPS)
    assert (doing["part"], doing["excess_ns_per_step"]) == ("input", 500000)
    findings = ask("advise", folder)["findings"]
    assert (findings[0]["kind"], findings[0]["rank"], findings[0]["saving_ns"]) == (
        "straggler",
        1,
        500000,
    )
    assert [(f["kind"], f["saving_ns"]) for f in findings[1:]] == [
        ("exposed_communication", 100000)
    ]

    clocks = ask("timeline", "-o", tmp_path / "t", folder)["clocks"]
    assert [(c["offset_ns"], c["error_ns"]) for c in clocks] == [(-1000 * s, 0) for s in skews]
    kernels = events(json.loads((tmp_path / "t").read_text()), "X", "stream_kernel")
    assert len({e["ts"] + e["dur"] for e in kernels if e["name"] == ALL_REDUCE}) == 1


@pytest.mark.parametrize(
    "delays",
    [
        [lambda step: 10 + 300 * (step % 2), lambda step: 310 - 300 * (step % 2)],
        [always(10), lambda step: 90000 if step == 3 else 10],
    ],
    ids=["by turns", "once"],
)
def test_no_rank_is_late_by_chance(tmp_path, delays):
    report = ask("ranks", write_ranks(tmp_path / "r", delays))
    assert report["late"] is None and report["matched_collectives"] == STEPS


@pytest.mark.parametrize("steps", [1, 2, 4, 6])
@pytest.mark.parametrize("starts", [[0, 7000], [3000, 0, 7000, 6500, 100]])
def test_ranks_that_begin_at_different_moments_are_not_late(tmp_path, steps, starts):
    delays = [always(10)] * len(starts)
    folder = write_ranks(
        tmp_path / "r", delays, clock=lambda rank: 9000 * rank, steps=steps, starts=starts
    )
    report = ask("ranks", folder)
    assert report["late"] is None
    assert report["late_start"] == {"rank": starts.index(7000), "late_ns": 7000000}


@pytest.mark.parametrize("starts", [[0, 0, 0], [0, 0, 8000], [0, 8000, 0], [8000, 0, 8000]])
def test_a_slow_rank_is_named_in_one_step_whoever_began_late(tmp_path, starts):
    delays = [always(10), always(510), always(10)]
    report = ask("ranks", write_ranks(tmp_path / "r", delays, steps=1, starts=starts))
    assert (report["late"]["rank"], report["late"]["waited_for_ns_per_step"]) == (1, 500000)
    assert [row["late"] for row in report["ranks"]] == [False, True, False]
    assert bool(report["late_start"]) == any(starts)


def test_a_rank_that_is_slow_after_its_collective_begins_late_and_is_late(tmp_path):
    for rank, lag in enumerate([0, 600]):
        trace = Trace(distributedInfo={"rank": rank, "world_size": 2})
        trace.step(1, lag, 1700 + lag)
        trace.launch("aten::mm", lag, lag + 8, lag + 1000)
        trace.launch("c10d::allreduce_", lag + 10, lag + 1000, 1700, ALL_REDUCE)
        trace.save(tmp_path / f"r/rank{rank}.json")
    report = ask("ranks", tmp_path / "r")
    assert (report["late"]["rank"], report["late_start"]) == (1, None)


def test_waiting_is_spread_over_steps_that_have_no_collective(tmp_path):
    for rank, lag in enumerate([0, 800]):
        trace = Trace(distributedInfo={"rank": rank, "world_size": 2})
        for step in range(24):
            now = 2000 * step
            trace.step(step + 1, now, now + 2000)
            trace.launch("aten::mm", now, now + 8, now + 1000 + lag)
            if step % 4 == 3:
                trace.launch("c10d::allreduce_", now + 10, now + 1000 + lag, now + 1900, ALL_REDUCE)
        trace.save(tmp_path / f"r/rank{rank}.json")
    report = ask("ranks", tmp_path / "r")
    assert report["late"]["waited_for_ns_per_step"] == 200000
    assert [report["ranks"][0][key] for key in ("steps_with_collectives", "compared_steps")] == [
        6,
        24,
    ]


def test_a_step_that_one_rank_has_lost_is_in_no_ranks_mean(tmp_path):
    folder = write_ranks(tmp_path / "r", [always(10), always(510)])
    trace = json.loads((folder / "rank0.json").read_text())
    del trace["traceEvents"][-3:]
    (folder / "rank0.json").write_text(json.dumps(trace))
    rows = ask("ranks", folder)["ranks"]
    assert [row["compared_steps"] for row in rows] == [STEPS - 1] * 2
    assert rows[0]["waiting_ns"] == (STEPS - 1) * 500000


def test_traces_without_profiler_steps_are_compared_by_their_loops_steps(tmp_path):
    folder = write_ranks(tmp_path / "r", [always(10), always(510)], steps=9)
    for path in folder.iterdir():
        trace = json.loads(path.read_text())
        for event in trace["traceEvents"]:
            if event["name"].startswith("ProfilerStep"):
                end = event["ts"] + event["dur"]
                event |= {"name": "Optimizer.step#SGD.step", "ts": end - 20, "dur": 20}
        path.write_text(json.dumps(trace))
    late = ask("ranks", folder)["late"]
    assert (late["rank"], late["waited_for_ns_per_step"]) == (1, 500000)


def test_a_gloo_range_that_closes_just_after_its_step_still_counts(tmp_path):
    for rank in range(2):
        trace = Trace(distributedInfo={"rank": rank})
        for step in range(1, 9):
            at = 1000 * step
            trace.step(step, at, at + 1000)
            end = at + (1002 if step % 2 else 998)
            trace.add("user_annotation", "gloo:all_reduce", at + 100 + 800 * rank, end, tid=2)
        trace.save(tmp_path / f"r/{rank}.json")
    late = ask("ranks", tmp_path / "r")["late"]
    assert (late["rank"], late["collectives"], late["waited_for_ns_per_step"]) == (1, 8, 800000)


def test_a_slow_host_makes_all_its_ranks_late_and_is_not_the_networks_fault(tmp_path):
    def slow(rank):
        return lambda step: 5000 + 10 * ((rank + step) % 4)

    folder = write_ranks(tmp_path / "r", [always(10)] * 4 + [slow(rank) for rank in range(4)])
    assert [row["late"] for row in ask("ranks", folder)["ranks"]] == [False] * 4 + [True] * 4
    (finding,) = ask("advise", folder)["findings"]
    assert finding["kind"] == "straggler"
    assert finding["saving_ns"] == pytest.approx(5000000, rel=0.01)


@pytest.mark.parametrize("ranks", [2, 8])
@pytest.mark.parametrize("lateness", [0, 1500])
def test_jitter_alone_makes_no_rank_late(tmp_path, ranks, lateness):
    for seed in range(6):
        chance = random.Random(seed)
        jitter = [
            [3000 + int(chance.expovariate(1 / 1000)) for _ in range(41)] for _ in range(ranks)
        ]
        jitter[1] = [delay + lateness for delay in jitter[1]]
        job = write_ranks(tmp_path / str(seed), [own.__getitem__ for own in jitter], steps=40)
        late = [row["rank"] for row in ask("ranks", job)["ranks"] if row["late"]]
        assert late == ([1] if lateness else [])


def test_ranks_that_are_late_by_turns_have_uneven_work(tmp_path):
    delays = [lambda step: 10 + 5000 * (step % 2), lambda step: 5010 - 5000 * (step % 2)]
    kinds = {f["kind"] for f in ask("advise", write_ranks(tmp_path / "r", delays))["findings"]}
    assert kinds == {"imbalance", "input_bound"}


def test_collectives_are_matched_within_their_group(tmp_path):
    delays = [always(10), always(10), always(10), always(410)]
    report = ask("ranks", write_ranks(tmp_path / "r", delays, groups=[(0, 1), (2, 3)]))
    assert [row["waiting_ns"] // STEPS for row in report["ranks"]] == [0, 0, 400000, 0]
    assert (report["matched_collectives"], report["matched_by_order"]) == (2 * STEPS, 0)
    clocks = ask("timeline", "-o", tmp_path / "t", tmp_path / "r")["clocks"]
    assert (clocks[2]["aligned_by"], clocks[2]["error_ns"]) == ("wall_clock", None)


def test_ranks_that_disagree_on_a_steps_collectives_are_not_matched_by_order(tmp_path):
    folder = write_ranks(tmp_path / "r", [always(10), always(10)])
    trace = json.loads((folder / "rank1.json").read_text())
    extra = Trace(10**6)
    extra.correlation = 1000
    extra.launch("c10d::allreduce_", 100, 200, 300, ALL_REDUCE, stream=9)
    trace["traceEvents"] += extra.events
    (folder / "rank1.json").write_text(json.dumps(trace))
    report = ask("ranks", folder)
    assert (report["matched_collectives"], report["unmatched_collectives"]) == (STEPS - 1, 3)


def test_missing_empty_and_broken_ranks_are_reported(tmp_path):
    folder = write_ranks(tmp_path / "r", [always(10), always(510)] + [always(10)] * 2, world_size=6)
    (folder / "rank2.json").write_text("")
    whole = (folder / "rank3.json").read_text()
    (folder / "rank3.json").write_text(whole[:900])
    result = steptape("ranks", folder)
    assert "rank3.json: the trace is cut short" in result.stderr
    assert len(ask("summary", folder)["processes"]) == 3
    (folder / "rank3.json").write_text(whole[:100])
    result = steptape("ranks", folder)
    assert "rank2.json is empty" in result.stderr and "rank3.json" in result.stderr
    assert "Late: rank 1" in result.stdout and "nothing was recorded of ranks 2-5" in result.stdout
    assert "had 6 ranks" in steptape("timeline", "-o", tmp_path / "t", folder).stderr
    assert len(ask("summary", folder)["processes"]) == 2
    (folder / "rank0.json").unlink()
    (folder / "rank1.json").unlink()
    assert "rank3.json" in steptape("ranks", folder, status=2).stderr


@pytest.mark.parametrize(
    ("rank", "size"),
    [("SLURM_PROCID", "SLURM_NTASKS"), ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")],
)
def test_a_launchers_ranks_share_a_folder_and_are_compared_from_digests(tmp_path, rank, size):
    out, plan = tmp_path / "out", ["gpu=1", "steps=8", "pause_step=4"]
    with (
        start_trainer(out, *plan, simgpu=[], env={rank: 0, size: 3}) as first,
        start_trainer(out, *plan, "fate=9", simgpu=[], env={rank: 2, size: 3}) as killed,
    ):
        first.wait_until_it_says("paused")
        killed.wait_until_it_says("paused")
        killed.finish(status=-9)
        first.finish()
    summaries = ask("summary", out)["processes"]
    for segment in out.glob("*/*.segment"):
        segment.unlink()
    report = ask("ranks", out)
    assert report["missing_ranks"] == [1]
    assert [(row["rank"], row["signal"]) for row in report["ranks"]] == [(0, None), (2, 9)]
    for row, summary in zip(report["ranks"], summaries, strict=True):
        assert (row["host"], row["steps"], row["device"]) == (
            summary["host"],
            len(summary["steps"]),
            0,
        )
    assert "killed by SIGKILL" in steptape("ranks", out).stdout
    clocks = ask("timeline", "-o", tmp_path / "t", out)["clocks"]
    assert (clocks[1]["aligned_by"], clocks[1]["error_ns"]) == ("same_host", 0)


def test_an_exported_trace_keeps_the_figures_of_its_steps(reference, dlrm, tmp_path):
    tape = record(tmp_path, TRAINER, "gpu=1", "steps=6", simgpu=[]).folder
    for source in (tape, reference / "data/kineto/a100_ddp_nccl_rank0.json.gz"):
        exported = tmp_path / "trace.json.gz"
        numbers = ask("export", "--format", "kineto", "-o", exported, source)["steps"]
        before = [step for step in steps_of(source) if step["step"] in numbers]
        assert len(before) >= 3
        for old, new in zip(before, steps_of(exported), strict=True):
            for key in ("step", "wall_ns", "device_events", "device_sum_ns", "device_busy_ns"):
                assert old[key] == new[key]
        old, new = summary_of(source), summary_of(exported)
        assert (new["rank"], new["simulated"]) == (old["rank"], old["simulated"])
        assert new["collectives"] == old["collectives"]
    steptape("export", "--format", "kineto", "-o", tmp_path / "ranks", dlrm)
    assert ask("ranks", tmp_path / "ranks")["late_start"]["rank"] == 7


@pytest.mark.full
def test_hta_loads_exports_with_their_ranks_and_figures(dlrm, tmp_path):
    steptape("export", "--format", "kineto", "-o", tmp_path / "dlrm", dlrm)
    for rank in (3, 5):
        record(tmp_path / str(rank), TRAINER, "gpu=1", "spin_us=500", simgpu=[], env={"RANK": rank})
    tapes = [tmp_path / "3/out", tmp_path / "5/out"]
    steptape("export", "--format", "kineto", "--step", 4, "-o", tmp_path / "tapes", *tapes)
    shutil.copytree(dlrm, tmp_path / "original", ignore=shutil.ignore_patterns("*.expected.json"))
    folders = [tmp_path / name for name in ("dlrm", "original", "tapes")]
    answer = run(python("hta"), SCRIPTS / "ask_hta.py", "breakdowns", *folders)
    exported, original, of_tapes = json.loads(answer.stdout.splitlines()[-1])
    assert exported == original and len(original) == 8
    assert sorted(of_tapes) == ["3", "5"]
    step = steps_of(tapes[0])[4]
    # It rounds each kernel inwards to microseconds.
    assert of_tapes["3"]["compute_time(us)"] == pytest.approx(
        step["device_sum_ns"] / 1000, abs=2 * step["device_events"]
    )


def write_exchanges(folder, exchanges):
    """Rank 1 begins each step 50 ms late. `exchanges` has each one's ops, line and transfer."""
    for rank in range(2):
        trace = Trace(distributedInfo={"rank": rank, "world_size": 2})
        now = 0
        for step in range(1, 9):
            start, end = now, now + 50000
            now += 50000 * rank
            for ops, line, transfer in exchanges:
                end += transfer + 10
                kernel = ALL_REDUCE if ops[rank] == REDUCE else "ncclDevKernel_SendRecv"
                trace.add("python_function", f"train.py({line}): main", now, now + 10)
                trace.launch(ops[rank], now, now + 10, end, kernel)
                now = end
            trace.step(step, start, now)
        trace.save(folder / f"rank{rank}.json")
    return folder


REDUCE = "c10d::allreduce_"
REDUCTION, THERE, BACK = (
    (REDUCE, REDUCE),
    ("c10d::send", "c10d::recv_"),
    ("c10d::recv_", "c10d::send"),
)


@pytest.mark.parametrize(
    ("exchanges", "is_pipeline"),
    [
        ([REDUCTION, THERE], False),
        ([REDUCTION, THERE, BACK], False),
        ([BACK, REDUCTION], False),
        ([THERE, BACK, REDUCTION], False),
        ([THERE], True),
    ],
    ids=[
        "one send",
        "brief exchange",
        "waits in the receive",
        "waits in the exchange",
        "inference",
    ],
)
def test_a_message_in_each_step_makes_no_pipeline(tmp_path, exchanges, is_pipeline):
    folder = write_exchanges(tmp_path / "r", [(ops, 7, 60) for ops in exchanges])
    report = ask("ranks", folder)
    assert (report["pipeline"], report["late"]["rank"]) == (is_pipeline, 1)
    assert ("pipeline" in ask("advise", folder)["verdict"]) == is_pipeline


SEND, RECEIVE, BOTH, SUM = ("Send",), ("Recv",), ("Send", "Recv"), ("AllReduce",)


def call_nccl(rank, calls, end):
    """Makes one group of calls, whose kernel runs until `end`."""
    for call in calls:
        peer = 0 if calls == SUM else 2 - rank.number
        note = partial(rank.add, tapes.COLLECTIVE, "0x1", -1, 1 << 20, peer)
        rank.span(f"NCCL:nccl{call}", 19, note, COLLECTIVE)
    kernel = ALL_REDUCE if calls == SUM else "ncclDevKernel_SendRecv"
    launch = lambda: rank.launch(end - rank.next_start(), kernel)  # noqa: E731
    rank.span("NCCL:ncclGroupEnd", 19, launch, COLLECTIVE)


def write_schedule(folder, rounds, call=call_nccl):
    """`rounds(step)` has, for each of two ranks, the ms that it computes and its next calls."""
    ranks = [Rank(Plan(ranks=2), number) for number in range(2)]
    for step in range(12):
        for both in rounds(step):
            for rank, (ms, _) in zip(ranks, both, strict=True):
                rank.span("aten::mm", 16, partial(rank.launch, ms * MS + US))
            end = max(rank.next_start() for rank in ranks) + 100 * US
            for rank, (_, calls) in zip(ranks, both, strict=True):
                if calls:
                    call(rank, calls, end)
        for rank in ranks:
            rank.after_gradients(step)
    for rank in ranks:
        rank.finish(folder)
    return folder


def swap(first_ms, second_ms):
    return [((first_ms, SEND), (second_ms, RECEIVE)), ((0, RECEIVE), (0, SEND))]


def one_forward_one_backward(second_ms):
    """The first stage takes 15 ms for each of four microbatches."""
    steady = [((ms, BOTH), (second_ms, BOTH)) for ms in (5, 15, 15)]
    drain = [((10, RECEIVE), (second_ms, SEND)), ((10, ()), (0, ()))]
    return [((5, SEND), (0, RECEIVE)), *steady, *drain]


GRADIENTS = [((0, SUM), (0, SUM))]


@pytest.mark.parametrize("last", [GRADIENTS, []], ids=["all-reduce", "no all-reduce"])
@pytest.mark.parametrize(
    "exchange",
    [swap(40, 45), swap(10, 11) * 5, [((40, BOTH), (45, BOTH))]],
    ids=["once", "in each layer", "batched"],
)
def test_ranks_that_swap_tensors_have_a_late_rank_and_no_stages(tmp_path, exchange, last):
    report = ask("ranks", write_schedule(tmp_path, lambda step: exchange + last))
    assert (report["pipeline"], report["late"]["rank"]) == (False, 1)
    assert report["late"]["waited_for_ns_per_step"] == pytest.approx(5 * MS, rel=0.02)


def test_ranks_that_swap_tensors_and_are_late_by_turns_have_uneven_work(tmp_path):
    write_schedule(tmp_path, lambda step: (swap(60, 30) if step % 2 else swap(30, 60)) + GRADIENTS)
    assert [finding["kind"] for finding in ask("advise", tmp_path)["findings"]] == ["imbalance"]


def test_one_microbatch_makes_a_pipeline(tmp_path):
    rounds = [((5, SEND), (0, RECEIVE)), ((0, RECEIVE), (15, SEND)), ((10, SUM), (0, SUM))]
    report = ask("ranks", write_schedule(tmp_path, lambda step: rounds))
    assert (report["pipeline"], report["late"]) == (True, None)


def batch_isend_irecv(rank, calls, end):
    """PyTorch 2.16 makes all NCCL calls of a batch inside one op."""
    issue = partial(call_nccl, rank, calls, end)
    if calls != SUM:
        issue = partial(rank.span, "nccl:batch_op_issue", 19, issue, LABEL)
    rank.span("record_param_comms", 19, issue)


@pytest.mark.parametrize("call", [call_nccl, batch_isend_irecv])
@pytest.mark.parametrize("last", [GRADIENTS, []], ids=["all-reduce", "no all-reduce"])
@pytest.mark.parametrize(("second_ms", "kinds"), [(15, []), (25, ["straggler"])])
def test_batched_messages_make_a_pipeline(tmp_path, call, last, second_ms, kinds):
    write_schedule(tmp_path, lambda step: one_forward_one_backward(second_ms) + last, call)
    report = ask("ranks", tmp_path)
    assert report["pipeline"] and [row["late"] for row in report["ranks"]] == [False, bool(kinds)]
    assert [finding["kind"] for finding in ask("advise", tmp_path)["findings"]] == kinds


def test_exposed_communication_is_placed_by_transfer_and_not_by_waiting(tmp_path):
    folder = write_exchanges(tmp_path / "r", [(REDUCTION, 75, 4000), (REDUCTION, 76, 9000)])
    straggler, transfer = ask("advise", folder)["findings"]
    assert (straggler["kind"], transfer["kind"]) == ("straggler", "exposed_communication")
    assert (transfer["saving_ns"], transfer["source"]) == (13_000_000, "train.py:76")
    assert transfer["place"].startswith("in ") and " (9.00 ms, " in transfer["place"]
