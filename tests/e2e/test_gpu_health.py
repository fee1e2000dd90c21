"""What is made of NVML's readings, on made-up tapes whose true figures are known."""

import pytest
from made_up_jobs import MS, SECOND, US, Plan, Rank
from support import ask, report_of, steptape, summary_of
from tapes import BLOCK, CALL_BEGIN, CALL_END

DRIVER_MEMORY, GPU_READING, XID = 21, 53, 54
MEMORY_CALL = 6
IDLE, SETTING, POWER_CAP, SLOWDOWN, THERMAL, BRAKE = 0x1, 0x2, 0x4, 0x8, 0x20, 0x80
IS_LOST, WATCHES_XIDS = 4, 8
GB = 10**9
# In the order of docs/internals/formats.md. An H100 under large products has these readings.
HEALTHY = {
    "device": 0,
    "flags": WATCHES_XIDS,
    "mhz": 1440,
    "max_mhz": 1980,
    "memory_mhz": 2619,
    "reasons": POWER_CAP,
    "celsius": 54,
    "milliwatts": 690_000,
    "limit": 700_000,
    "default_limit": 700_000,
    "millijoules": None,
    "relatives": 0,
    "strangers": 0,
    "unidentified": 0,
    "others_busy": -1,
    "since": None,
    "used": 2 * GB + 9_000_000,
    "total": 80 * GB,
    "own": 2 * GB,
    "listed": 2 * GB,
}
HOT = {"mhz": 720, "reasons": THERMAL, "celsius": 91}
NEIGHBOUR = {"strangers": 1, "others_busy": 50, "used": 7 * GB, "listed": 7 * GB}
SLOW = 200 * MS


def plan(**changes):
    """Its steps take 0.2 s, after a second of set-up."""
    return Plan(**{"steps": 50, "kernel": 100 * MS} | changes)


def add_readings(rank, changes, period):
    """`changes` is a dict, or a function from the seconds into the run to one, or to None."""
    counter = GB
    for time in range(rank.start + period // 2, rank.last_end, period):
        own = changes((time - rank.start) / SECOND) if callable(changes) else changes
        if own is not None:
            counter += (HEALTHY | own)["milliwatts"] * period // SECOND
            fields = HEALTHY | {"millijoules": counter, "since": time} | own
            rank.tape.add(time, GPU_READING, *fields.values())


def make(folder, *plans_and_changes, period=SECOND, xids=()):
    """Takes a plan and its readings' changes for each rank. The last rank gets the Xid errors."""
    ranks = [Rank(own, number) for number, own in enumerate(plans_and_changes[::2])]
    for step in range(ranks[0].plan.steps):
        for rank in ranks:
            rank.until_gradients(step)
        end = max(rank.next_start() for rank in ranks) + 100 * US
        for rank in ranks:
            if len(ranks) > 1:
                rank.all_reduce(end)
            rank.after_gradients(step)
    for number, before_end in xids:
        ranks[-1].tape.add(ranks[-1].now - before_end, XID, 0, number)
    for rank, changes in zip(ranks, plans_and_changes[1::2], strict=True):
        add_readings(rank, changes, period)
        rank.finish(folder / "out")
    return folder / "out"


def findings(out):
    return {finding["kind"]: finding for finding in ask("advise", out)["findings"]}


def health(out):
    return summary_of(out)["gpu_health"]["0"]


@pytest.mark.sanitized
def test_the_figures_are_those_of_the_steps_and_not_of_the_set_up(tmp_path):
    idle = {"mhz": 345, "reasons": IDLE, "milliwatts": 70_000, "celsius": 30}
    out = make(tmp_path, plan(set_up=8 * SECOND), lambda s: idle if s < 8 else {})
    summary = summary_of(out)
    figures = summary["gpu_health"]["0"]
    assert (figures["sm_mhz"], figures["max_sm_mhz"], figures["max_celsius"]) == (1440, 1980, 54)
    assert (figures["milliwatts"], figures["limit_milliwatts"]) == (690_000, 700_000)
    assert figures["millijoules_per_step"] == round(690_000 * summary["mean_step_ns"] / SECOND)
    assert figures["millijoules"] == 7 * 70_000 + 10 * 690_000
    assert (figures["power_capped_share"], figures["throttled_share"]) == (1, 0)
    assert (figures["clock_reasons"], figures["xids"]) == (["power_cap"], [])
    line = "gpu:0 health: 1440 of 1980 MHz, 690 W of 700 W, 138.0"
    assert line in steptape("summary", out).stdout
    assert not findings(out)


def test_a_pause_does_not_lower_the_energy_of_a_step(tmp_path):
    idle = {"milliwatts": 70_000, "reasons": IDLE}
    out = make(tmp_path, plan(stalls={25: 30 * SECOND}), lambda s: idle if 6 < s < 36 else {})
    assert health(out)["millijoules_per_step"] == pytest.approx(138_000, rel=0.01)


def test_what_nvml_refuses_is_null(tmp_path):
    refused = dict.fromkeys(HEALTHY, -1) | {"device": 0, "flags": 0, "celsius": 60}
    out = make(tmp_path, plan(), refused)
    known = {key: value for key, value in health(out).items() if value not in (None, False)}
    assert known == {"readings": 11, "max_celsius": 60}
    assert health(out)["sm_mhz"] is health(out)["xids"] is health(out)["throttled_share"] is None
    assert "gpu:0 health: up to 60 C\n" in steptape("summary", out).stdout


def test_without_readings_nothing_is_said(tmp_path):
    out = make(tmp_path, plan(), lambda _: None)
    assert summary_of(out)["gpu_health"] is None
    assert "health" not in steptape("summary", out).stdout
    assert report_of(tmp_path, out)["processes"][0]["health"] is None


def test_without_a_counter_the_energy_comes_from_the_power(tmp_path):
    figures = health(make(tmp_path, plan(), {"millijoules": -1}))
    assert figures["millijoules_per_step"] == pytest.approx(138_000, rel=0.01)
    assert figures["millijoules"] is None


@pytest.mark.parametrize(
    ("changes", "cause", "words", "remedy"),
    [
        (HOT, "heat", "heat (up to 91 C)", "cooling"),
        ({"mhz": 700, "reasons": SLOWDOWN | BRAKE}, "power_brake", "power brake", "power supply"),
        ({"mhz": 700, "reasons": SLOWDOWN}, "hardware_slowdown", "hardware", "power supply"),
        ({"mhz": 900, "limit": 300_000}, "lowered_power_limit", "300 W", "-pl 700"),
        ({"mhz": 600, "reasons": SETTING}, "clock_setting", "clock setting", "-rgc"),
    ],
)
def test_throttling_is_named_with_its_cause(tmp_path, changes, cause, words, remedy):
    out = make(tmp_path, plan(), changes)
    assert health(out)["throttled_by"] == [cause]
    (finding,) = findings(out).values()
    assert finding["kind"] == "throttling" and remedy in finding["remedy"]
    assert words in finding["evidence"] and f"{changes['mhz']} of 1980 MHz" in finding["evidence"]
    assert finding["saving_ns"] is None  # nothing shows how fast the GPU would otherwise be
    assert ask("summary", out)["bound"] == "gpu" and words in ask("summary", out)["verdict"]


@pytest.mark.parametrize(
    "changes",
    [
        {"limit": 300_000, "reasons": 0, "mhz": 1980},
        {"reasons": THERMAL, "mhz": 1965},
        {"reasons": SETTING, "mhz": 1600},
        {"reasons": IDLE | THERMAL, "mhz": 345},
        {"strangers": 1, "others_busy": 0, "used": 7 * GB, "listed": 7 * GB},
        {"unidentified": 7, "own": -1},
        lambda s: HOT if 5 < s < 6 else {},
        lambda s: HOT | NEIGHBOUR if s < 4 else {},
    ],
)
def test_healthy_twins_get_no_finding(tmp_path, changes):
    assert not findings(make(tmp_path, plan(set_up=4 * SECOND), changes))


def test_a_gpu_on_which_the_process_only_has_a_context_is_no_finding(tmp_path):
    out = make(tmp_path, plan(second_gpu=US), HOT | NEIGHBOUR | {"device": 1})
    assert summary_of(out)["gpu_health"]["1"]["throttled_share"] == 1
    assert not findings(out)


def test_the_saving_goes_by_the_jobs_own_clock_without_throttling(tmp_path):
    finding = findings(make(tmp_path, plan(), lambda s: HOT if s > 6 else {}))["throttling"]
    assert (finding["sm_mhz"], finding["healthy_sm_mhz"]) == (1080, 1440)
    assert finding["saving_ns"] == pytest.approx(200 * MS / 4, rel=0.01)


def test_a_job_that_waits_for_input_is_promised_no_saving_from_a_faster_gpu(tmp_path):
    out = make(tmp_path, plan(fetch=300 * MS), lambda s: HOT if s > 12 else {})
    assert list(findings(out)) == ["input_bound", "throttling"]
    assert findings(out)["throttling"]["saving_ns"] is None
    assert ask("summary", out)["bound"] == "input"


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        (HOT, "throttling", "Its GPU is throttled by heat"),
        ({"mhz": 720}, "throttling", "runs at 720 MHz, and those of the other ranks at 1440 MHz"),
        (NEIGHBOUR, "shared_gpu", "Its GPU is shared with 1 other process outside this job"),
    ],
)
def test_a_late_rank_is_explained_by_its_gpu(tmp_path, changes, kind, words):
    prompt = plan(ranks=3), {}
    out = make(tmp_path, *prompt, *prompt, plan(ranks=3, kernel=SLOW), changes)
    found = findings(out)
    assert list(found) == ["straggler", kind]
    assert found[kind]["rank"] == 2 and found[kind]["remedy"] == found["straggler"]["remedy"]
    assert found[kind]["saving_ns"] == pytest.approx(200 * MS, rel=0.01)
    assert words in ask("summary", out)["verdict"] and words in steptape("ranks", out).stdout
    assert ask("ranks", out)["late"]["gpu_cause"] == kind


def test_a_rank_with_more_work_is_not_throttled_for_being_at_the_power_limit(tmp_path):
    waiting = plan(ranks=2), {"mhz": 1980, "reasons": 0}
    out = make(tmp_path, *waiting, plan(ranks=2, kernel=SLOW), {})
    assert list(findings(out)) == ["straggler"]
    assert ask("ranks", out)["late"]["gpu_cause"] is None


def test_a_hot_gpu_is_not_blamed_for_a_slow_host(tmp_path):
    late = plan(ranks=2, lateness=300 * MS)
    out = make(tmp_path, late, {}, late, HOT)
    assert ask("ranks", out)["late"]["gpu_cause"] is None
    assert findings(out)["throttling"]["saving_ns"] is None


def test_ranks_on_one_gpu_are_told_to_take_one_each(tmp_path):
    rank = plan(ranks=2), NEIGHBOUR | {"strangers": 0, "relatives": 1}
    finding = findings(make(tmp_path, *rank, *rank))["shared_gpu"]
    assert "1 other process of this job" in finding["evidence"] and finding["gpus"] == 2
    assert "set_device" in finding["remedy"]


@pytest.mark.parametrize(
    ("xid", "before_end", "is_shown", "is_blamed"),
    [(79, 0, True, True), (31, 0, True, False), (79, 90 * SECOND, False, False)],
)
def test_a_death_has_the_xid_errors_of_its_moment(tmp_path, xid, before_end, is_shown, is_blamed):
    out = make(
        tmp_path, plan(kernel=SECOND, exception="RuntimeError"), {}, xids=[(xid, before_end)]
    )
    meaning = {79: "the GPU has fallen off the bus", 31: "a page fault"}[xid]
    crash = findings(out)["crash"]
    assert (f"Xid {xid} ({meaning}" in crash["evidence"]) == is_shown
    assert ("another GPU" in crash["remedy"]) == is_blamed
    assert f"gpu:0 reported Xid {xid} ({meaning}" in steptape("summary", out).stdout


def test_xid_errors_are_counted_and_an_unknown_one_gets_no_meaning(tmp_path):
    out = make(tmp_path, plan(), {}, xids=[(92, 3 * SECOND), (999, 2 * SECOND), (92, SECOND)])
    listed = [(row["xid"], row["count"], row["origin"]) for row in health(out)["xids"]]
    assert listed == [(92, 2, "notice"), (999, 1, None)]
    assert not findings(out)


def test_readings_that_stop_are_told_of(tmp_path):
    out = make(tmp_path, plan(steps=100), lambda s: {} if s < 5 else None)
    assert health(out)["unanswered_ns"] == pytest.approx(16.5 * SECOND, rel=0.01)


@pytest.mark.sanitized
def test_a_long_run_keeps_few_rows_and_the_same_figures(tmp_path):
    out = make(tmp_path, plan(kernel=50 * SECOND), lambda s: HOT if 2000 < s < 3000 else {})
    figures = health(out)
    assert figures["readings"] == 5001 and figures["milliwatts"] == 690_000
    assert figures["throttled_share"] == pytest.approx(1000 / 4900, rel=0.03)
    (gpu,) = report_of(tmp_path, out)["processes"][0]["health"]["gpus"]
    assert len(gpu["time"]) <= 128
    hot = [time / SECOND for time, mhz in zip(gpu["time"], gpu["mhz"], strict=True) if mhz == 720]
    assert 2000 < min(hot) < 2200 and 2900 < max(hot) < 3000


@pytest.mark.sanitized
@pytest.mark.parametrize("value", [-(2**62), 2**62])
def test_impossible_readings_are_unknown(tmp_path, value):
    figures = health(make(tmp_path, plan(), dict.fromkeys(list(HEALTHY)[2:], value)))
    assert figures["sm_mhz"] is figures["milliwatts"] is figures["max_used_bytes"] is None


def test_memory_is_reconciled_only_by_a_reading_during_which_it_stood_still(tmp_path):
    rank = Rank(plan(), 0)

    def read(own):
        sizes = {"used": own + 5 * GB, "own": own, "listed": own + 5 * GB, "strangers": 1}
        fields = HEALTHY | {"millijoules": -1, "since": rank.now} | sizes
        rank.add(GPU_READING, *fields.values())
        rank.wait(MS)

    def allocate(address, size, meanwhile):
        rank.ids += 1
        rank.add(CALL_BEGIN, rank.ids, "cudaMalloc", MEMORY_CALL, 0)
        rank.wait(MS)
        rank.add(DRIVER_MEMORY, rank.ids, 0, address, size, rank.now)
        rank.wait(MS)
        meanwhile()
        rank.add(CALL_END, 0)
        rank.wait(MS)

    allocate(1 << 40, GB, lambda: None)
    rank.add(BLOCK, 0, 1 << 40, GB // 4, GB // 4, GB, 0)
    rank.wait(MS)
    read(3 * GB)
    allocate(1 << 41, GB, lambda: read(3 * GB))  # NVML has not seen this block yet
    rank.finish(tmp_path)
    parts = ask("memory", tmp_path)["devices"][0]["nvidia_smi"]
    names = "tensors", "cached", "libraries", "context", "other_processes", "used"
    assert [parts[f"{name}_bytes"] / GB for name in names] == [0.25, 0.75, 0, 2, 5, 8]
