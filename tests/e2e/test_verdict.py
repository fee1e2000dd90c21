"""The verdict, and the ranked list that it is the top of."""

import re

import pytest
from made_up_jobs import MS, SECOND, Plan, Rank, make_job
from support import TRAINER, ask, record, steptape, summary_of
from traces import ALL_REDUCE, Trace

FETCH = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


def loop(gaps, first=1, **header):
    """Steps of a 10 ms kernel, each after that many microseconds of Python."""
    trace, at = Trace(**header), 0
    for number, gap in enumerate(gaps, first):
        trace.step(number, at, at + gap + 10020)
        trace.launch("aten::mm", at + gap, at + gap + 10, at + gap + 10010)
        at += gap + 10020
    return trace


def test_evidence_counts_the_steps_that_have_the_loss_and_not_its_place(tmp_path):
    gaps = [200000 if step in (6, 13) else 10 for step in range(20)]
    (finding,) = ask("advise", loop(gaps).save(tmp_path / "t.json"))["findings"]
    assert (finding["kind"], finding["in_steps"], finding["of_steps"]) == ("host_bound", 2, 20)
    assert finding["evidence"].endswith("in 2 of 20 steps.")


@pytest.mark.parametrize(
    ("slow", "left_out"),
    [((1, 2, 3), "the warm-up until step 3"), ((9,), "the stall in step 9")],
)
def test_what_happens_once_decides_neither_verdict_nor_advice(tmp_path, slow, left_out):
    path = loop([300000 * (step in slow) for step in range(15)], 0).save(tmp_path / "t.json")
    advice = ask("advise", path)
    assert advice["findings"] == [] and advice["bound"] == "gpu"
    assert advice["verdict"].endswith(f"(99.8% without {left_out}).")
    assert advice["warm_up_ns"] + advice["single_stall_ns"] == 300 * MS * len(slow)


def test_the_verdicts_share_is_a_row_of_the_table_under_it(reference):
    for path in sorted(reference.glob("data/kineto/*.json.gz")):
        verdict, *lines = steptape("summary", path).stdout.splitlines()
        shares = [line.split()[2] for line in lines if re.match(r" +[\d.]+ \w?s +[\d.]+%", line)]
        for share in re.findall(r"for ([\d.]+%)", verdict):
            assert share in shares, (path, verdict)


def test_a_stall_is_no_note_on_another_gpu(tmp_path):
    """Both GPUs are busy, but for one stall of the host."""
    trace, at = Trace(), 0
    for number in range(15):
        gap = 300000 * (number == 9)
        trace.step(number, at, at + gap + 10020)
        trace.launch("aten::mm", at + gap, at + gap + 10, at + gap + 10010)
        trace.call("cudaLaunchKernel", at + gap + 12, at + gap + 14)
        trace.work("kernel", at + gap + 20, at + gap + 10010, device=1)
        at += gap + 10020
    advice = ask("advise", trace.save(tmp_path / "t.json"))
    assert (advice["single_stall_ns"], advice["idle_gpus"]) == (300 * MS, [])


def test_another_gpus_idleness_is_a_note_and_not_the_verdict(tmp_path):
    trace = loop([0] * 6)
    for at in range(0, 6 * 10020, 10020):
        trace.add("user_annotation", FETCH, at + 100, at + 7615)
        trace.call("cudaLaunchKernel", at + 7620, at + 7622)
        trace.work("kernel", at + 7625, at + 9000, device=1)
    path = trace.save(tmp_path / "t.json")
    advice = ask("advise", path)
    assert (advice["bound"], advice["findings"]) == ("gpu", [])
    assert [(n["device"], n["category"], n["share"]) for n in advice["idle_gpus"]] == [
        (1, "input", 0.75)
    ]
    for command in ("summary", "advise"):
        assert "gpu:1 waits for input data for 75.0% of a step" in steptape(command, path).stdout


def test_steps_with_untimed_kernels_are_no_idle_time(tmp_path):
    trace = loop([0] * 8)
    for kernel in [event for event in trace.events if event["cat"] == "kernel"][4:]:
        kernel |= {"ts": 0, "dur": 0}
    summary = summary_of(trace.save(tmp_path / "t.json"))
    assert summary["verdict"] == "GPU-bound: gpu:0 computes for 99.8% of a step."
    assert summary["time_split"]["0"]["steps"] == summary["timed_steps"] == 4


def start_up():
    trace = Trace()
    trace.op("aten::addmm", 0, 400000)
    trace.call("cudaFree", 10, 399000)
    trace.launch("aten::zero_", 400000, 400010, 400020)
    return trace


def test_a_trace_without_profiler_steps_is_judged_by_its_loop(tmp_path):
    trace = start_up()
    for at in range(401000, 461000, 10000):
        trace.add("user_annotation", FETCH, at, at + 6000)
        trace.launch("aten::mm", at + 6000, at + 6010, at + 9990)
        trace.add("user_annotation", "Optimizer.step#SGD.step", at + 6020, at + 10000)
    path = trace.save(tmp_path / "t.json")
    summary = summary_of(path)
    assert summary["verdict"].startswith("Input-bound: gpu:0 waits for input data for 60.0%")
    assert (summary["steps"], summary["median_step_ns"]) == ([], 10 * MS)
    assert [finding["kind"] for finding in ask("advise", path)["findings"]] == ["input_bound"]


def test_too_little_to_judge_is_said(tmp_path):
    make_job(Plan(steps=2, python=100 * MS), tmp_path / "short")
    inputs = {
        tmp_path / "short": "too few steps",
        loop([50000], 0).save(tmp_path / "first.json"): "too few steps",
        start_up().save(tmp_path / "start.json"): "mostly start-up",
    }
    for path, lack in inputs.items():
        advice = ask("advise", path)
        assert advice["verdict"].startswith("No verdict") and lack in advice["verdict"]
        assert (advice["bound"], advice["findings"], advice["time_judged"]) == (None, [], False)


def test_a_job_that_died_leads_with_why(tmp_path):
    make_job(Plan(fetch=80 * MS, exception="KeyError"), tmp_path / "run")
    advice = ask("advise", tmp_path / "run")
    assert advice["verdict"].startswith(
        "Died: the job raised an uncaught KeyError after step 11. Input-bound:"
    )
    assert [finding["kind"] for finding in advice["findings"]] == ["crash", "input_bound"]
    assert advice["findings"][0]["saving_ns"] is advice["findings"][0]["share"] is None


def test_the_seconds_of_a_set_up_that_died_are_no_steps_to_judge_or_compare(tmp_path):
    make_job(Plan(steps=0, set_up=8 * SECOND, exception="OSError"), tmp_path / "died")
    make_job(Plan(kernel=SECOND), tmp_path / "lives")
    verdict = ask("summary", tmp_path / "died")["verdict"]
    assert verdict == "Died: the job raised an uncaught OSError before its first step ended."
    (rank,) = ask("ranks", tmp_path / "died")["ranks"]
    assert (rank["steps"], rank["median_step_ns"]) == (0, None)
    assert "step time:" not in steptape("summary", tmp_path / "died").stdout
    assert not ask("diff", "--fail-above", "5%", tmp_path / "died", tmp_path / "lives")["failed"]


def test_after_running_out_of_memory_the_advice_is_about_memory_alone(tmp_path):
    make_job(Plan(fetch=80 * MS, runs_out_of_memory=True), tmp_path / "run")
    advice = ask("advise", tmp_path / "run")
    assert advice["verdict"] == "Out of memory on gpu:0 in the backward pass after step 11."
    assert [finding["kind"] for finding in advice["findings"]] == ["out_of_memory"]
    assert (advice["bound"], advice["time_judged"]) == (None, False)
    assert "smaller micro-batch" in advice["findings"][0]["remedy"]


def test_many_ranks_get_one_verdict_and_one_screen(tmp_path):
    make_job(Plan(ranks=12, lateness=30 * MS), tmp_path / "run")
    lines = steptape("summary", tmp_path / "run").stdout.splitlines()
    assert lines[0].startswith("Late: rank 11 ") and len(lines) <= 40
    assert "rank 11, python, pid 111 on host" in lines
    assert steptape("summary", "--all", tmp_path / "run").stdout.count("Where a step went") == 12


def test_eight_real_ranks_get_one_verdict(reference):
    text = steptape("summary", reference / "data/kineto/v100_dlrm_8rank").stdout
    assert len(re.findall("^\\w+-bound", text, flags=re.M)) == 1 and len(text.splitlines()) <= 40
    assert "rank 7's only step began 7.51 ms late, but the rank itself is not slow" in text


def test_waiting_is_discounted_by_the_steps_whose_collectives_were_compared(tmp_path):
    """Each rank is late by turns, and rank 1's trace has only the last third of the steps."""
    for rank in range(2):
        trace = Trace(distributedInfo={"rank": rank})
        for step in range(1 + 20 * rank, 31):
            at, arrival = 10000 * step, 9000 if step % 2 == rank else 1000
            trace.step(step, at, at + 10000)
            trace.launch("aten::mm", at, at + 10, at + arrival)
            trace.launch("c10d::allreduce_", at + 20, at + arrival, at + 9100, ALL_REDUCE)
        trace.save(tmp_path / f"ranks/{rank}.json")
    kinds = [finding["kind"] for finding in ask("advise", tmp_path / "ranks")["findings"]]
    assert "imbalance" in kinds and "exposed_communication" not in kinds


def test_the_summary_that_ends_a_run_leads_with_a_death(tmp_path):
    job = record(tmp_path, TRAINER, "steps=5", "gpu=1", "fate=9", simgpu=[], status=None)
    assert "Died: the job was killed by SIGKILL" in job.result.stderr


def test_saves_that_take_much_of_the_loop_get_a_note(tmp_path):
    make_job(Plan(steps=21, save_every=4, evaluate_every=10), tmp_path)
    advice = ask("advise", tmp_path)
    # Twenty steps of 20 ms, two evaluations of 30 ms, and four saves of 50 ms.
    (note,) = advice["between_steps"]
    assert (note["kind"], note["count"]) == ("save", 4)
    assert note["share"] == pytest.approx(200 / 660, abs=0.002)
    assert note["note"].startswith(
        "Between the first step and the last, 4 checkpoint saves of 50.0"
    )
    assert note["note"] in steptape("summary", tmp_path).stdout
    assert "Nothing to advise on the steps themselves" in steptape("advise", tmp_path).stdout


@pytest.mark.parametrize(
    ("plan", "part", "ms", "remedy"),
    [("evaluate_every", "evaluations", 30, "evaluates"), ("save_every", "saves", 50, "saves")],
)
def test_a_rank_that_alone_evaluates_or_saves_is_late_for_that(tmp_path, plan, part, ms, remedy):
    make_job(Plan(steps=21, ranks=3, only_first_rank=True, **{plan: 4}), tmp_path)
    late = ask("ranks", tmp_path)["late"]
    assert (late["rank"], [row["part"] for row in late["doing"]]) == (0, [part])
    assert late["doing"][0]["excess_ns_per_step"] == pytest.approx(ms * MS / 4, rel=0.01)
    (finding,) = ask("advise", tmp_path)["findings"]
    assert finding["evidence"].endswith(f"{part}.")
    assert finding["remedy"].startswith(f"The others wait while it {remedy}.")


@pytest.mark.parametrize("has_groups", [True, False])
def test_a_barrier_after_one_ranks_save_is_waiting_and_not_communication(tmp_path, has_groups):
    plan = {"only_first_rank": True, "barrier": True, "has_groups": has_groups}
    make_job(Plan(steps=21, ranks=2, save_every=4, **plan), tmp_path)
    report = ask("ranks", tmp_path)
    assert [row["collectives"] for row in report["ranks"]] == [20 + 5] * 2
    assert report["late"]["rank"] == 0
    assert report["late"]["waited_for_ns_per_step"] == pytest.approx(50 * MS / 4, rel=0.01)
    assert [finding["kind"] for finding in ask("advise", tmp_path)["findings"]] == ["straggler"]


def test_a_wait_that_is_a_pause_is_left_out_of_the_ranks_figures_too(tmp_path):
    make_job(
        Plan(steps=25, ranks=2, save_every=10, save=3 * SECOND, only_first_rank=True), tmp_path
    )
    report, text = ask("ranks", tmp_path), steptape("advise", tmp_path).stdout
    assert report["late"] is None and report["ranks"][1]["waiting_ns_per_step"] < MS
    assert text.startswith("GPU-bound") and "2 checkpoint saves of 3.00 s each" in text


def test_advice_says_that_it_leaves_out_a_pause(tmp_path):
    make_job(Plan(stalls={5: 15 * SECOND}), tmp_path)
    assert "The job paused for 15.00 s; that is left out" in steptape("advise", tmp_path).stdout


def two_gpus(second_starts, second_ends):
    """In steps of 10 ms, gpu:0 computes for the first and last 3, and waits on an event between."""
    trace = Trace()
    for number in range(1, 7):
        at = number * 10000
        trace.step(number, at, at + 10000)
        trace.launch("aten::mm", at, at + 10, at + 3000)
        trace.call("cudaLaunchKernel", at + 20, at + 22)
        trace.work("kernel", at + second_starts, at + second_ends, device=1)
        trace.call("cudaStreamWaitEvent", at + 30, at + 32)
        trace.launch("aten::mm", at + 40, at + 7000, at + 10000)
    return trace


def test_gpus_that_take_turns_are_the_verdict(tmp_path):
    advice = ask("advise", two_gpus(3000, 7000).save(tmp_path / "turns.json"))
    assert advice["verdict"].startswith(
        "GPUs take turns: gpu:0 waits on another stream or device for 40.0%"
    )
    assert [(f["kind"], f["saving_ns"]) for f in advice["findings"]] == [
        ("gpus_take_turns", 4 * MS)
    ]
    assert (advice["idle_gpus"], advice["unexplained_ns"]) == ([], 0)

    # The other GPU explains little of that wait.
    advice = ask("advise", two_gpus(3000, 3500).save(tmp_path / "waits.json"))
    assert advice["verdict"].startswith("Unclear") and advice["findings"] == []
    assert advice["idle_gpus"][0]["note"].endswith("It is not the busiest GPU.")


@pytest.mark.parametrize(
    ("framework", "settings"),
    [
        (
            "PyTorch",
            "num_workers, prefetch_factor; dataloader_num_workers in Hugging Face's Trainer",
        ),
        ("TensorFlow", "num_parallel_calls and prefetch() in tf.data"),
        ("JAX", "your loader's worker count and prefetch depth"),
    ],
)
def test_the_remedy_for_input_names_only_the_jobs_own_framework(tmp_path, framework, settings):
    make_job(Plan(fetch=30 * MS, framework=framework), tmp_path)
    remedy = ask("advise", tmp_path)["findings"][0]["remedy"]
    assert remedy == f"Load ahead in more workers ({settings}), or make each sample cheaper."


def test_slow_host_code_after_a_synchronisation_is_named_in_the_remedy(tmp_path):
    make_job(Plan(python=8 * MS), tmp_path)
    finding = ask("advise", tmp_path)["findings"][0]
    assert finding["kind"] == "synchronisation" and "slow host code" in finding["evidence"]
    assert finding["remedy"].startswith("Make that host code faster")


def test_calls_outside_every_op_are_places_of_their_own(tmp_path):
    trace = Trace()
    for number in range(1, 9):
        at = number * 2000
        trace.step(number, at, at + 2000)
        trace.call("cudaLaunchKernel", at, at + 5)
        trace.work("kernel", at + 10, at + 1000)
        trace.call(
            "cudaDeviceSynchronize" if number == 8 else "cudaStreamSynchronize", at + 6, at + 1001
        )
    (finding,) = ask("advise", trace.save(tmp_path / "t.json"))["findings"]
    assert finding["cuda_call"] == "cudaStreamSynchronize"
    assert "the largest of 2 places" in finding["place"]


@pytest.mark.parametrize(("evaluations", "count"), [((30, 5, 5), 3), ((30, 1, 1), 0)])
def test_the_first_evaluations_warm_up_is_left_out(tmp_path, monkeypatch, evaluations, count):
    """They take so many times 10 ms, among twenty steps of 20 ms."""
    lengths, infer = iter(evaluations), Rank.infer
    monkeypatch.setattr(
        Rank, "infer", lambda rank, _, line: infer(rank, next(lengths) * 10 * MS, line)
    )
    make_job(Plan(steps=21, evaluate_every=6), tmp_path)
    notes = ask("advise", tmp_path)["between_steps"]
    assert sum(note["count"] for note in notes) == count
    for note in notes:
        assert note["mean_ns"] == pytest.approx(50 * MS, rel=0.01)
        assert note["share"] == pytest.approx(150 / 550, abs=0.005)
        assert "leaves out 250.00 ms of warm-up in the first" in note["note"]


def first_update(path, stall, in_step_0=False):
    """Step 1 has the first update, whose op takes 40 ms then. Steps 6 and 9 have another stall."""
    trace, at = Trace(), 0
    for number in range(13):
        start = at
        at += stall * (number in (6, 9))
        trace.launch("aten::mm", at, at + 10, at + 50010)
        at += 50010
        if number or in_step_0:
            length = 40000 if number == 1 else 600
            trace.op("aten::_foreach_sqrt", at, at + length)
            trace.call("cudaLaunchKernel", at + length - 3, at + length - 1)
            trace.work("kernel", at + length, at + length + 10)
            at += length + 10
        trace.step(number, start, at)
    return ask("advise", trace.save(path))


def test_an_ops_first_use_is_neither_the_place_nor_the_saving_of_slow_host_code(tmp_path):
    advice = first_update(tmp_path / "t.json", 20000)
    (finding,) = advice["findings"]
    assert finding["node"] == "aten::mm"
    assert finding["saving_ns"] == pytest.approx(40 * MS / 12 + 0.6 * MS, rel=0.01)
    assert advice["warm_up_ns"] == pytest.approx(39.4 * MS, rel=0.01)
    assert first_update(tmp_path / "small.json", 11000)["findings"] == []
    (finding,) = first_update(tmp_path / "used.json", 20000, in_step_0=True)["findings"]
    assert finding["node"] == "aten::_foreach_sqrt"


def test_a_stall_that_is_left_out_does_not_make_its_op_the_place(tmp_path):
    trace, at = Trace(), 0
    for number in range(1, 13):
        start = at
        for op, length in (("aten::sort", 300000 if number == 8 else 1000), ("aten::mm", 3000)):
            trace.op(op, at, at + length)
            trace.call("cudaLaunchKernel", at + length - 3, at + length - 1)
            trace.work("kernel", at + length, at + length + 100)
            at += length + 100
        trace.step(number, start, at)
    (finding,) = ask("advise", trace.save(tmp_path / "t.json"))["findings"]
    assert finding["node"] == "aten::mm"
