"""Whether a change helped."""

import json
import random
from itertools import pairwise

import pytest
from made_up_jobs import MS, Plan, make_job
from support import TRAINER, ask, record, steptape
from traces import Trace


def write_run(path, seed, slower=0, jitter=0, steps=30, peak=1000):
    """Each step has a product of 6 ms and a sum of 4 ms, which `slower` adds to."""
    generator, trace, now = random.Random(seed), Trace(), 0
    for step in range(1, steps + 1):
        middle = now + 10 + 6000 + generator.randint(-jitter, jitter)
        end = middle + 4000 + slower
        trace.step(step, now, end)
        trace.launch("aten::mm", now, now + 10, middle, "gemm")
        trace.launch("aten::sum", now + 10, middle, end, "reduce")
        now = end
    memory = {"Device Type": 1, "Device Id": 0, "Addr": 8, "Bytes": peak, "Total Allocated": peak}
    trace.add("cpu_instant_event", "[memory]", 5, 5, **memory)
    return trace.save(path)


def test_a_change_that_is_certain_but_tiny_is_not_called_slower(tmp_path):
    runs = write_run(tmp_path / "a", 1), write_run(tmp_path / "b", 1, slower=3)
    assert ask("diff", *runs)["verdict"].startswith("About the same: a step takes 10.01 ms")


def test_the_verdict_says_that_the_number_of_ranks_has_changed(tmp_path):
    for ranks in (1, 2):
        make_job(Plan(ranks=ranks), tmp_path / str(ranks))
    assert "The runs have 1 and 2 ranks" in ask("diff", tmp_path / "1", tmp_path / "2")["verdict"]


def test_a_regression_is_put_down_to_its_node_and_kernel(tmp_path):
    runs = write_run(tmp_path / "a", 1, jitter=200), write_run(tmp_path / "b", 2, 1000, 200)
    (report,) = ask("diff", *runs)["processes"]
    assert report["step_time_ns"]["change"] == pytest.approx(
        10**6, abs=report["step_time_ns"]["noise"]
    )
    for table, key, name in [("node", "node", "aten::sum"), ("kernel", "kernel", "reduce")]:
        top, other = report[f"device_ns_by_{table}"]
        assert (top[key], top["change"], top["noise"]) == (name, 10**6, 0)
        assert other["change"] and not other["beyond_noise"]
    result = steptape("diff", "--fail-above", "5%", *runs, status=1)
    assert result.stdout.startswith("Slower") and "FAILED: step time" in result.stdout
    assert "aten::sum" in result.stdout and "aten::mm" not in result.stdout
    steptape("diff", "--fail-above", "15%", *runs)
    assert steptape("diff", "--fail-above", "5%", *runs[::-1]).stdout.startswith("Faster")


def test_noise_alone_seldom_fails_even_a_limit_of_nothing(tmp_path):
    runs = [write_run(tmp_path / str(seed), seed, jitter=5000) for seed in range(21)]
    reports = [ask("diff", a, b)["processes"][0]["step_time_ns"] for a, b in pairwise(runs)]
    assert sum(abs(r["change"]) > 0.05 * r["before"] for r in reports) >= 3
    assert sum(r["beyond_noise"] for r in reports) <= 1
    statuses = [
        steptape("diff", "--fail-above=0%", runs[0], b, status=None).returncode for b in runs
    ]
    assert sum(statuses) <= 1


def test_a_higher_peak_fails_too(tmp_path):
    runs = write_run(tmp_path / "a", 1), write_run(tmp_path / "b", 1, peak=1100)
    assert "FAILED: peak memory" in steptape("diff", "--fail-above=5%", *runs, status=1).stdout
    assert ask("diff", *runs)["processes"][0]["peak_allocated_bytes"]["change"] == 100


@pytest.mark.parametrize(
    ("slower", "peak", "check", "start", "rest"),
    [
        (0, 1460, [], "More memory: the peak is 46.0% higher, 1.46 KB", "No change in time"),
        (0, 500, [], "Less memory: the peak is 50.0% lower", "No change in time"),
        (0, 1020, [], "No change beyond the noise", "a step takes"),
        (0, 1020, ["--fail-above=1%"], "More memory: the peak is 2.0% higher", "No change in time"),
        (-2000, 1460, [], "Faster", "More memory"),
        (-2000, 1460, ["--fail-above=5%"], "More memory", "Faster"),
        (2000, 1460, ["--fail-above=5%"], "Slower", "More memory"),
    ],
)
def test_the_verdict_leads_with_what_changed_or_failed(tmp_path, slower, peak, check, start, rest):
    runs = write_run(tmp_path / "a", 1), write_run(tmp_path / "b", 1, slower, peak=peak)
    verdict = steptape("diff", *check, *runs, status=len(check)).stdout.splitlines()[0]
    assert verdict.startswith(start) and rest in verdict


def test_too_few_steps_leave_the_noise_unknown(tmp_path):
    runs = write_run(tmp_path / "a", 1, steps=2), write_run(tmp_path / "b", 1, 50, steps=2)
    assert ask("diff", *runs)["processes"][0]["step_time_ns"]["noise"] is None
    assert "may be only noise" in steptape("diff", *runs).stdout


def test_slower_kernels_show_although_the_host_ran_ahead_of_both(tmp_path):
    runs = [
        record(tmp_path / str(us), TRAINER, "gpu=1", "steps=12", f"spin_us={us}", simgpu=[]).folder
        for us in (2000, 2200)
    ]
    (report,) = ask("diff", *runs)["processes"]
    assert report["step_time_ns"]["change"] == pytest.approx(
        report["step_time_ns"]["before"] / 10, rel=0.01
    )
    assert report["before"]["simulated"]


def test_what_cannot_be_compared_is_refused(tmp_path):
    run, trace = write_run(tmp_path / "a", 1), Trace()
    trace.launch("aten::mm", 0, 10, 20)
    for arguments, cause in [
        ([run], "two inputs"),
        ([run, tmp_path / "absent"], "absent"),
        (["--fail-above", "5", run, run], 'such as 5%, not "5"'),
        ([run, trace.save(tmp_path / "b")], "b has no steps"),
    ]:
        assert cause in steptape("diff", *arguments, status=2).stderr


def write_paces(path, paces, sync_every=1):
    """The GPU takes `paces`, and the host runs ahead between the steps in which it waits."""
    trace, host, device = Trace(), 0, 10
    for step, pace in enumerate(paces):
        trace.launch("aten::mm", host, device, device + pace)
        device += pace
        end = device - 10 if step % sync_every == sync_every - 1 else host + 20
        trace.step(step, host, end)
        host = end
    return trace.save(path)


def test_synchronising_less_often_is_not_slower(tmp_path):
    runs = [write_paces(tmp_path / str(every), [1000] * 31, every) for every in (1, 5)]
    (report,) = ask("diff", "--fail-above=1%", *runs)["processes"]
    assert (report["step_time_ns"]["before"], report["step_time_ns"]["after"]) == (10**6, 10**6)
    assert ask("ranks", runs[1])["ranks"][0]["median_step_ns"] == 10**6


@pytest.mark.parametrize(
    ("paces", "status"),
    [([1000] * 60 + [3000] * 40, 1), ([1000, 1000, 3000] * 30, 1), ([1000] * 30 + [90000], 0)],
    ids=["a slow stretch", "every third", "one stall"],
)
def test_slow_steps_count_unless_there_is_only_one(tmp_path, paces, status):
    runs = write_paces(tmp_path / "a", [1000] * 30), write_paces(tmp_path / "b", paces)
    steptape("diff", "--fail-above=5%", *runs, status=status)


def test_a_run_that_died_or_lacks_a_rank_does_not_pass(tmp_path):
    whole = record(tmp_path / "whole", TRAINER).folder
    died = record(tmp_path / "died", TRAINER, "fate=9", status=-9).folder
    assert "did not end well" in steptape("diff", "--fail-above=900%", whole, died, status=1).stdout
    for rank in range(2):
        trace = Trace(distributedInfo={"rank": rank})
        trace.launch("aten::mm", 0, 10, 20)
        last = trace.save(tmp_path / f"ranks/{rank}.json")
    text = steptape("diff", "--fail-above=5%", last.parent, last, status=1).stdout
    assert text.startswith("Incomplete: the second run lacks ranks that the first has.")


def made_up(folder, **plan):
    make_job(Plan(**plan), folder)
    return folder


def test_a_slower_rollout_is_a_slower_step(tmp_path):
    before, after = (made_up(tmp_path / str(ms), rollout=ms * MS) for ms in (80, 240))
    result = steptape("diff", "--json", "--fail-above", "5%", before, after, status=1)
    assert json.loads(result.stdout)["processes"][0]["step_time_ns"]["change"] == 160 * MS


def test_stalls_that_leave_the_median_alone_still_fail(tmp_path):
    stalls = dict.fromkeys(range(5, 200, 5), 60 * MS)
    before, after = made_up(tmp_path / "a", steps=200), tmp_path / "b"
    made_up(after, steps=200, stalls=stalls)
    text = steptape("diff", "--fail-above", "5%", before, after, status=1).stdout
    assert text.startswith("Slower: the mean step takes")


def every(gap, first=0):
    return range(first + gap - 1, 400, gap)


def by_chance(seed):
    return random.Random(seed).sample(range(1, 400), 6 + seed)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (([], 0), (every(50), 500), "Slower"),
        (([], 0), (every(80), 2200), "Slower"),
        (([], 0), (by_chance(1), 500), "Slower"),
        (([], 0), ([100, 300], 800), "Slower"),
        ((every(50), 100), (every(50), 300), "Slower"),
        ((every(50), 500), ([], 0), "Faster"),
        ((every(50, 10), 500), (every(50, -10), 500), "No change"),
        ((by_chance(1), 500), (by_chance(3), 500), "No change"),
    ],
    ids=[
        "new",
        "new and long",
        "new at random",
        "only two",
        "longer",
        "gone",
        "one more fits",
        "by chance",
    ],
)
def test_rare_stalls_are_not_their_own_noise(tmp_path, before, after, verdict):
    runs = [
        made_up(tmp_path / name, steps=400, stalls=dict.fromkeys(steps, ms * MS))
        for name, (steps, ms) in {"a": before, "b": after}.items()
    ]
    result = steptape("diff", "--fail-above", "5%", *runs, status=int(verdict == "Slower"))
    assert result.stdout.startswith(verdict)


def test_the_first_sentence_says_when_the_time_between_steps_has_changed(tmp_path):
    rare, often = (made_up(tmp_path / str(n), steps=21, save_every=n) for n in (10, 4))
    plain = made_up(tmp_path / "plain", steps=21)
    assert ask("diff", "--fail-above", "5%", rare, often)["verdict"].endswith(
        "Checkpoint saves between steps add 12.50 ms to each step, where they added 5.00 ms."
    )
    assert ask("diff", plain, often)["verdict"].endswith("where they added nothing.")
    assert "saves between steps are gone" in ask("diff", often, plain)["verdict"]
    assert "saves" not in ask("diff", often, often)["verdict"]


def test_evaluations_and_saves_are_shown(tmp_path):
    before = made_up(tmp_path / "a", evaluate_every=4)
    after = made_up(tmp_path / "b", evaluate_every=4, save_every=5, kernel=20 * MS)
    (process,) = ask("diff", before, after)["processes"]
    assert (process["evaluation_ns"]["change"], process["save_ns"]) == (30 * MS, None)
    text = steptape("diff", before, after).stdout
    assert "mean evaluation, of 2 and 2" in text and "mean checkpoint save, of 0 and 2" in text


def test_every_process_is_paired_in_the_order_of_starting(tmp_path):
    def two_processes(name, step_us):
        script = f"{TRAINER} steps=20; {TRAINER} steps=20 step_us={step_us}"
        return record(tmp_path / name, "sh", "-c", script).folder

    before, after = two_processes("a", 1000), two_processes("b", 60000)
    result = steptape("diff", "--json", "--fail-above", "500%", before, after, status=1)
    pairs = json.loads(result.stdout)["processes"]
    assert sorted(pair["step_time_ns"]["after"] >= 50 * MS for pair in pairs) == [False, True]
    assert sorted(pairs, key=lambda p: p["before"]["pid"]) == sorted(
        pairs, key=lambda p: p["after"]["pid"]
    )


@pytest.mark.parametrize("steps", [0, 12])
def test_a_run_that_died_has_no_true_peak(tmp_path, steps):
    died = made_up(tmp_path / "died", steps=steps, peak=10**9, runs_out_of_memory=True)
    lives = made_up(tmp_path / "lives", peak=2 * 10**9)
    slow = made_up(tmp_path / "slow", kernel=20 * MS, peak=10**8)

    def gate(before, after, status):
        return steptape("diff", "--fail-above", "5%", before, after, status=status).stdout

    assert gate(died, lives, 0).startswith("Fixed: the second run no longer dies.")
    assert "its peak is lower" in gate(died, slow, 1 if steps else 0)
    assert gate(lives, died, 1).startswith("Now dies. The second run: Out of memory on gpu:0")
    assert gate(died, died, 1).startswith("Still dies.")


def test_a_gate_that_passes_two_deaths_says_so(tmp_path):
    died = made_up(tmp_path, exception="ValueError")
    assert (
        "Passed, although both runs died" in steptape("diff", "--fail-above=5%", died, died).stdout
    )


def test_pauses_fail_no_gate_but_are_told(tmp_path):
    before, after = made_up(tmp_path / "a"), made_up(tmp_path / "b", stalls={5: 15000 * MS})
    assert ask("diff", "--fail-above=5%", before, after)["verdict"].endswith(
        "That leaves out pauses of 15.00 s, which only the second run has."
    )


def test_the_rank_that_others_now_wait_for_is_named_with_its_evaluations(tmp_path):
    before = made_up(tmp_path / "a", steps=21, ranks=2)
    after = made_up(tmp_path / "b", steps=21, ranks=2, evaluate_every=4, only_first_rank=True)
    verdict = ask("diff", before, after)["verdict"]
    assert (
        verdict.startswith("Slower") and "On rank 0: Evaluations between steps add 7.5" in verdict
    )
