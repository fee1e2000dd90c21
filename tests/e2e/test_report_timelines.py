"""What the report's timelines hold, and the moments that show findings."""

import json
import random
import shutil
from collections import Counter

import pytest
from drawings import Drawing, drawing_of, moment_of
from made_up_jobs import MS, US, Plan, Rank, make_job
from support import (
    ROOT,
    TRAINER,
    ask,
    data_in,
    events,
    python,
    record,
    report_of,
    steptape,
    summary_of,
)
from test_samples import COMPUTING, IN_IO, LOOP, made_up
from traces import Trace

LARGEST_BYTES = 5_000_000
H100 = ROOT / "tests/recordings/h100"


def marked(moment, drawing, *categories):
    bounds = moment["start"], moment["end"]
    return [each for each in drawing.of(*categories) if (each.start, each.end) == bounds]


@pytest.mark.parametrize(
    ("name", "step"), [("v100_ddp_memory_rank1.json.gz", 6), ("v100_dlrm_8rank", 10)]
)
def test_the_page_has_what_perfettos_file_has(reference, tmp_path, name, step):
    data = report_of(tmp_path, trace := reference / "data/kineto" / name)
    steptape("timeline", "--step", step, "-o", tmp_path / "step.json", trace)
    exported = json.loads((tmp_path / "step.json").read_text())
    ranks = data.get("ranksTimeline")
    drawing = Drawing(ranks) if ranks else drawing_of(data["processes"][0], step)
    assert [(each.category, each.name, each.start, each.ns) for each in drawing.slices] == [
        (each["cat"], each["name"][:1023], round(each["ts"] * 1000), round(each["dur"] * 1000))
        for each in events(exported, "X")
    ]
    names = Counter(name for name, *_ in drawing.flows)
    assert names == Counter(each["name"] for each in events(exported, "s"))
    assert names["launch"] > 1000 and bool(names["collective"]) == bool(ranks)
    assert {(a.category, b.category[:7]) for name, a, b in drawing.flows if name == "launch"} == {
        ("call", "stream_")
    }


def test_waiting_for_input_is_shown_where_the_gpu_waits(tmp_path):
    make_job(Plan(fetch=30 * MS), tmp_path / "run")
    moment, drawing = moment_of(report_of(tmp_path, tmp_path / "run"), "input_bound")
    (lost,) = marked(moment, drawing, "lost_time")
    assert (lost.name, lost.lane) == ("idle: waiting for input data", "not computing")
    assert lost.ns == pytest.approx(30 * MS, abs=100 * US)
    assert not [k for k in drawing.of("stream_kernel") if k.start < lost.end and lost.start < k.end]


def test_a_loss_that_the_typical_step_lacks_is_shown_in_a_step_that_has_it(tmp_path):
    make_job(Plan(steps=40, stalls=dict.fromkeys(range(5, 40, 6), 100 * MS)), tmp_path / "run")
    moment, drawing = moment_of(report_of(tmp_path, tmp_path / "run"), "synchronisation")
    assert moment["step"] % 6 == 5
    (lost,) = marked(moment, drawing, "lost_time")
    assert lost.ns >= 80 * MS


def test_a_single_stall_is_not_the_moment_of_a_loss_that_recurs(tmp_path):
    stalls = dict.fromkeys(range(5, 40, 6), 100 * MS) | {20: 1500 * MS}
    make_job(Plan(steps=40, stalls=stalls), tmp_path / "run")
    moment, _ = moment_of(report_of(tmp_path, tmp_path / "run"), "synchronisation")
    assert moment["step"] % 6 == 5


def test_a_gpu_that_works_on_earlier_steps_does_not_look_idle(tmp_path):
    make_job(Plan(synchronises=False), tmp_path / "run")
    drawing = drawing_of(report_of(tmp_path, tmp_path / "run")["processes"][0], 8)
    (earlier,) = [each for each in drawing.slices if each.lane == "earlier steps"]
    assert earlier.start == 0 and earlier.end > 100 * MS
    assert earlier.end == pytest.approx(drawing.of("stream_kernel")[0].start, abs=10 * US)


def test_layout_conversions_are_shown_at_such_a_kernel(reference, tmp_path):
    data = report_of(tmp_path, reference / "data/kineto/a100_ddp_nccl_rank0.json.gz")
    (kernel,) = marked(*moment_of(data, "memory_layout"), "stream_kernel")
    assert "nchwToNhwc" in kernel.name or "nhwcToNchw" in kernel.name


@pytest.mark.full
def test_shapes_are_of_the_same_line_and_a_hang_has_its_length(tmp_path):
    script = """if True:
        import os, time, torch
        small, large = torch.ones(10, device="cuda"), torch.ones(200, 300, device="cuda")
        optimizer = torch.optim.SGD([weight := torch.ones(1, device="cuda", requires_grad=True)])
        for _ in range(30):
            small.exp()
            large.exp()
            for tensor in small, large: tensor.sin()
            weight.sum().backward()
            optimizer.step()
        time.sleep(4)
        os.kill(os.getpid(), 9)"""
    (job := tmp_path / "job.py").write_text(script)
    out = record(tmp_path, python("torch-cu13"), job, simgpu=[], status=None).folder
    (process,) = report_of(tmp_path, out)["processes"]
    exact, lent = (
        ["float32[10]", "float32[200, 300]"] * 2,
        ["float32[10]", "float32[200, 300]", None, None],
    )
    forms = []
    for step in range(1, 30):
        ops = [
            op for op in drawing_of(process, step).of("op") if op.name in ("aten::exp", "aten::sin")
        ]
        forms.append([next((v for k, v in op.args.items() if "shapes" in k), None) for op in ops])
        assert forms[-1] == (exact if "operand_shapes" in ops[0].args else lent)
    assert exact in forms and lent in forms
    sleeping = [s for s in drawing_of(process, 30).of("python_sample") if "line 11" in s.name]
    assert sum(each.ns for each in sleeping) > 3000 * MS


def test_lost_time_adds_up_to_the_time_split_on_a_real_trace(reference, tmp_path):
    trace = reference / "data/kineto/v100_resnet50_2021_memory.json.gz"
    (process,) = report_of(tmp_path, trace)["processes"]
    split = ask("summary", trace)["processes"][0]["time_split"]["0"]
    (row,) = [each for each in split["table"] if each["category"] == "input"]
    steps = [Drawing(shown) for shown in process["kept"]["steps"] if shown["isStep"]]
    drawn = sum(s.ns for d in steps for s in d.of("lost_time") if s.args["category"] == "input")
    assert drawn == pytest.approx(row["ns_per_step"] * split["steps"], rel=0.001)


def test_a_missing_kernel_is_never_drawn_as_idle_time(tmp_path):
    make_job(Plan(fetch=30 * MS, lost_kernels=(5,)), tmp_path / "run")
    (process,) = report_of(tmp_path, tmp_path / "run")["processes"]
    has_idle_time = [bool(drawing_of(process, step).of("lost_time")) for step in range(4, 8)]
    assert has_idle_time == [True, False, False, True]
    assert [each["step"] for each in process["kept"]["steps"] if each["lacksKernels"]] == [5]


def test_sampled_functions_are_drawn_under_their_caller(tmp_path):
    first, second = f"{LOOP} > /job/text.py:7 tokenize", f"{LOOP} > wandb/run.py:90 log"
    run = made_up(tmp_path / "run", (first, COMPUTING, 40), (second, IN_IO, 20))
    samples = drawing_of(report_of(tmp_path, run)["processes"][0], 3).of("python_sample")
    assert [(each.name, round(each.ns / MS)) for each in samples] == [
        ("<module> (main.py)", 60),
        ("tokenize (text.py)", 40),
        ("line 7, computing", 40),
        ("log (run.py)", 20),
        ("line 90, waiting for I/O", 20),
    ]
    assert samples[2].args["stack"].endswith("train.py:15 train > text.py:7 tokenize")


def test_a_late_rank_is_shown_by_the_wait_for_it(tmp_path):
    make_job(Plan(ranks=3, lateness=30 * MS), tmp_path / "run")
    ranks = report_of(tmp_path, tmp_path / "run")["ranksTimeline"]
    assert ranks["wait"]["end"] - ranks["wait"]["start"] == pytest.approx(30 * MS, abs=100 * US)
    flows = [(a, b) for name, a, b in Drawing(ranks).flows if name == "collective"]
    assert [(a.group[:6], b.group[:6]) for a, b in flows] == [
        ("rank 2", "rank 0"),
        ("rank 2", "rank 1"),
    ]
    assert {(a.start, b.start) for a, b in flows} == {
        (ranks["wait"]["end"], ranks["wait"]["start"])
    }


def test_the_processes_of_a_sweep_are_not_drawn_together(tmp_path):
    sweep = f"for steps in 3 4; do RANK=0 {TRAINER} steps=$steps; done"
    data = data_in(record(tmp_path, "sh", "-c", sweep).folder / "report.html")
    assert not data.get("ranksTimeline")


def test_a_real_assert_is_shown_at_the_launch_of_the_embedding(tmp_path):
    run = shutil.copytree(H100 / "assert", tmp_path / "run")
    moment, drawing = moment_of(report_of(tmp_path, run), "device_error")
    around = [s.name for s in drawing.of("op", "call") if s.start <= moment["start"] < s.end]
    assert (around[0], around[-1]) == ("aten::embedding", "cudaLaunchKernel")


def test_an_exception_is_shown_at_the_last_op_and_not_at_the_exit(tmp_path):
    rank = Rank(Plan(exception="ValueError"), 0)
    for step in range(5):
        rank.until_gradients(step)
        rank.after_gradients(step)
    rank.span("aten::isnan", 30)
    rank.wait(800 * MS)
    rank.finish(tmp_path / "run")
    moment, drawing = moment_of(report_of(tmp_path, tmp_path / "run"), "crash")
    (last,) = drawing.of("op")
    assert (moment["kind"], last.name, moment["start"]) == ("last_op", "aten::isnan", last.end)


def test_a_call_that_never_returned_lasts_to_the_end(tmp_path):
    run = shutil.copytree(H100 / "hang", tmp_path / "run")
    data = report_of(tmp_path, run)
    moment, drawing = moment_of(data, data["advice"]["findings"][0]["kind"])
    last = drawing.of("call")[-1]
    assert (last.name, last.end) == ("cudaStreamSynchronize", moment["end"])
    (waiting,) = [row for row in summary_of(run)["open_ops"] if row["name"] == last.name]
    assert last.ns == waiting["age_ns"]


def busy_step(path, launches):
    """Each launch gives three events. A long kernel is in the middle, and a gap after it."""
    trace, lengths, at = Trace(), random.Random(1), 0
    for number in range(launches):
        length = 50_000 if number == launches // 2 else 10 + lengths.randrange(9000) / 1000
        trace.launch(f"op{number % 500}", at, at + 9, at + 9 + length, f"kernel{number % 300}")
        at += length + (30_000 if number == launches // 2 else 1)
    trace.step(0, 0, at + 20)
    return trace.save(path)


def test_a_step_of_50000_events_is_drawn_whole(tmp_path):
    (process,) = report_of(tmp_path, busy_step(tmp_path / "trace.json", 17_000))["processes"]
    assert (tmp_path / "page.html").stat().st_size < LARGEST_BYTES
    assert len(drawing_of(process, 0).of("op", "call", "stream_kernel")) == 51_000


def test_a_step_that_is_too_large_has_its_short_slices_joined(tmp_path):
    (process,) = report_of(tmp_path, busy_step(tmp_path / "trace.json", 100_000))["processes"]
    assert (tmp_path / "page.html").stat().st_size < LARGEST_BYTES
    assert process["kept"]["steps"][0]["drawing"]["joinedBelow"] > 0
    kernels = [each for each in drawing_of(process, 0).slices if each.lane == "stream:7"]
    assert sum(1 if k.category else int(k.name[1:].split()[0]) for k in kernels) == 100_000
    (long,) = [k for k in kernels if k.category and k.ns > MS]
    assert long.ns == 50 * MS
    assert kernels[kernels.index(long) + 1].start - long.end == pytest.approx(30 * MS, abs=US)
