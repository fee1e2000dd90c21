"""The report in a real browser, with real clicks."""

import importlib
import shutil
import site
import sys

import pytest
from made_up_jobs import MS, Plan, make_job
from shaped_traces import BANDWIDTH, PEAK, repeat, usual_step
from support import ROOT, SCRIPTS, TRAINER, ask, environment, python, record, steptape
from traces import Trace

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("browser")]

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><!--<script>"
STEP_CHART = "#time canvas"
COURSE_CHART = "#memory .course canvas"


@pytest.fixture(scope="module")
def open_page():
    # The driver is not in the quick suite's environment.
    site.addsitedir(next(environment("perfetto").glob("lib/*/site-packages")))
    module = importlib.import_module("browser")
    with module.open_browser() as browser:
        yield lambda path, scheme: module.Page(browser, path, scheme)


@pytest.fixture
def visit(open_page, tmp_path):
    """Opens the report of some input, and afterwards checks that nothing went wrong in it."""
    pages = []

    def visit(*input, scheme="light"):
        path = input[0]
        if path.suffix != ".html":
            steptape("report", "-o", path := tmp_path / "page.html", *input)
        pages.append(open_page(path, scheme))
        return pages[-1]

    yield visit
    assert not pages[-1].faults()


def allocate(trace, op, at, address, size, total):
    """Or with no op, frees."""
    if op:
        trace.launch(op, at, at + 10, at + 20, kernel=f"kernel of {op}")
    args = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": size}
    args |= {"Total Allocated": total, "Total Reserved": 10**7}
    trace.add("cpu_instant_event", "[memory]", at + 2, at + 2, **args)
    trace.events[-1]["ph"] = "i"


def three_blocks(tmp_path, first="embed"):
    trace = Trace()
    trace.step(0, 0, 1000)
    allocate(trace, first, 100, 16, 10**6, 10**6)
    allocate(trace, "attend", 300, 32, 2 * 10**6, 3 * 10**6)
    allocate(trace, "project", 500, 48, 5 * 10**6, 8 * 10**6)
    allocate(trace, None, 700, 32, -2 * 10**6, 6 * 10**6)
    return trace.save(tmp_path / "trace.json")


def test_it_opens_with_the_verdict_and_the_advice(visit, reference):
    trace = reference / "data/kineto/v100_resnet50_2021_memory.json.gz"
    page = visit(trace)
    assert page.text("h1") == ask("summary", trace)["processes"][0]["verdict"]
    assert page.text("h1").startswith("Input-bound")
    findings = ask("advise", trace)["findings"]
    assert len(page.all("#verdict .finding")) == len(findings) > 0
    assert findings[0]["remedy"] in page.text(".finding")
    assert "imulated" not in page.text("#verdict")

    bars = page.chart(STEP_CHART, "chart.data.datasets.filter(d => d.label).map(d => d.data)")
    heights = [sum(point["y"] for point in bar) for bar in zip(*bars, strict=True)]
    assert heights == [step["step_ns"] for step in ask("steps", trace)["processes"][0]["steps"]]


def test_tables_sort_and_search(visit, reference):
    page = visit(reference / "data/kineto/v100_ddp_memory_rank1.json.gz")
    page.click("#tables", "Kernels")
    # The oracle has 357,343 us of all-reduce over five steps.
    device, _, runs, name = page.rows("#tables")[0]
    assert (device, runs, name[:20]) == ("71.47 ms", "404", "ncclKernel_AllReduce")
    for is_descending in (True, False):
        page.click("#tables", "Runs")
        runs = [int(row[2].replace(",", "")) for row in page.rows("#tables")]
        assert runs == sorted(runs, reverse=is_descending)
        assert (max(runs) >= 404) == is_descending
    page.click("#tables", "Show more")
    assert len(page.rows("#tables")) > len(runs)

    page.one("#tables input").send_keys("GRADIENTS aten::mm")
    assert "Nothing matches" in page.text("#tables")
    page.click("#tables", "Nodes")
    names = [row[-1] for row in page.rows("#tables")]
    assert names
    assert all(name.startswith("gradients/") and name.endswith("aten::mm") for name in names)
    page.one("#tables input").send_keys("\b" * 9)
    page.click("#tables", "Modules")
    assert page.rows("#tables")[0][-1] == "gradients"


def test_a_click_lists_who_held_what(visit, tmp_path):
    page = visit(three_blocks(tmp_path))
    assert page.chart(COURSE_CHART, "chart.marks.map(m => [m.label, m.x])") == [["peak", 502_000]]
    for microseconds, held in [
        (400, [["2.00 MB", "66.7%", "attend"], ["1.00 MB", "33.3%", "embed"]]),
        (850, [["5.00 MB", "83.3%", "project"], ["1.00 MB", "16.7%", "embed"]]),
    ]:
        page.click_chart(COURSE_CHART, 1000 * microseconds)
        assert page.rows(".holders") == held
    page.click_chart(COURSE_CHART, 502_000)
    assert page.text(".holders h3").startswith("Held at the peak")
    assert [row[2] for row in page.rows(".holders")] == ["project", "attend", "embed"]


def test_a_peak_between_two_steps_is_marked(visit, tmp_path):
    trace = Trace()
    for step in range(3):
        trace.step(step, 1000 * step, 1000 * step + 500)
    allocate(trace, "train", 100, 16, 10**6, 10**6)
    allocate(trace, "evaluate", 1600, 32, 8 * 10**6, 9 * 10**6)
    allocate(trace, None, 1700, 32, -8 * 10**6, 10**6)
    page = visit(trace.save(tmp_path / "trace.json"))
    assert page.chart("#memory canvas", "chart.marks.map(m => [m.x, m.y])") == [[1.5, 9 * 10**6]]
    assert page.chart("#memory canvas", "chart.scales.y.max") >= 9 * 10**6
    assert page.rows(".holders")[0][2] == "evaluate"


def test_a_job_that_ran_out_of_memory(visit, tmp_path):
    job = [python("torch-cu13"), SCRIPTS / "memory_jobs.py", "exhausted"]
    recording = record(tmp_path, *job, simgpu=["--memory", "256M"], status=1)
    page = visit(recording.folder / "report.html")
    assert page.text("h1").startswith("Out of memory on gpu:0")
    assert "Simulated" in page.text("#verdict")
    assert "104.86 MB was requested by Sequential/3/aten::repeat" in page.text("#verdict")
    assert "Cut the micro-batch" in page.text("#verdict .remedies")
    assert "float32[102400, 256]" in page.text(".holders")
    for chart in ("#memory canvas", COURSE_CHART):
        assert page.chart(chart, "chart.marks.map(m => m.label)") == ["out of memory", "peak"]
    assert page.text(".holders h3").startswith("Held when the request failed")
    size, _, holder, source = page.rows(".holders")[0]
    assert (size, holder, source[:15]) == (
        "104.86 MB",
        "Sequential/1/aten::repeat",
        "memory_jobs.py:",
    )
    assert "timeline-unfinished.json" in page.text("#timeline")
    assert "OutOfMemoryError" in page.text("#notes")
    assert page.sections()[:2] == ["verdict", "memory"]
    page.click("#verdict", "Show in the timeline")
    assert page.details()["Node"] == "Sequential/3/aten::repeat"

    page.click_chart("#memory canvas", 1)
    assert page.text(".course h3") == "Through step 1"
    page.click("#memory", "Go to peak")
    assert page.text(".holders h3").startswith("Held at the peak")


def test_an_evaluation_that_ran_out_of_memory_is_not_shown_by_the_jobs_exit(visit, tmp_path):
    job = [python("torch-cu13"), SCRIPTS / "oom_jobs.py", "gathering"]
    recording = record(tmp_path, *job, simgpu=["--memory", "512M"], status=1)
    page = visit(recording.folder / "report.html")
    assert page.text(".course").startswith('The mark "out of memory" lies between two steps')
    assert page.text(".holders h3").startswith("Held when the request failed")
    page.click_chart("#memory canvas", 1)
    assert page.text(".course h3") == "Through step 1"


def test_a_long_run_is_small_and_zooms_to_its_slow_step(visit, tmp_path):
    recording = record(tmp_path, TRAINER, "steps=100000", "gpu=1", "slow_step=61234", simgpu=[])
    assert (recording.folder / "report.html").stat().st_size < 5_000_000
    page = visit(recording.folder / "report.html")
    assert "Off the scale: step 61234" in page.text("#time")
    page.drag(STEP_CHART, 10_000, 20_000)
    assert page.chart(STEP_CHART, "[chart.scales.x.min, chart.scales.x.max]") == pytest.approx(
        [10_000, 20_000], abs=200
    )
    assert "61234" not in page.text("#time")
    page.click("#time", "Reset zoom")
    for _ in range(2):
        page.click_chart(STEP_CHART, 61_234)
    assert "mean of 10 steps" in page.text("#time")
    page.click("#time", "Full scale")
    assert page.chart(STEP_CHART, "chart.scales.y.max") > 400e6


def test_ranks_stand_side_by_side(visit, reference):
    page = visit(reference / "data/kineto/v100_dlrm_8rank")
    assert "rank 7's only step began 7.51 ms late" in page.text("#verdict")
    assert [row[0] for row in page.rows("#ranks")] == [f"rank {i}" for i in range(8)]
    verdict = page.text("h1")
    page.click("#ranks", "rank 2")
    assert page.text("h1") == verdict and "This process alone: " in page.text("#verdict")
    assert "gpu:2 computes" in page.text("#verdict")
    assert "rank2.json.gz" in page.text("#timeline code")
    page.choose("header select", "rank 5")
    assert "gpu:5 Tesla V100" in page.text("#timeline .labels")


def test_collectives_have_their_bandwidth(visit, reference):
    page = visit(reference / "data/kineto/a100_ddp_nccl_rank0.json.gz")
    assert [row[-1] for row in page.rows("#bandwidth")] == ["6.56 GB/s", "5.59 GB/s"]
    assert "includes waiting" in page.text("#bandwidth")


def test_a_late_rank_is_the_verdict_and_is_tagged(visit, tmp_path):
    make_job(Plan(ranks=3, lateness=30 * MS, evaluate_every=4), tmp_path / "run")
    page = visit(tmp_path / "run")
    assert page.text("h1").startswith("Late: rank 2 ")
    assert "2 evaluations" in page.text("#verdict")
    assert [row[0] for row in page.rows("#ranks")] == ["rank 0", "rank 1", "rank 2 late"]
    assert page.sections()[:3] == ["verdict", "ranks", "timeline"]
    page.one("#verdict .finding a").click()
    assert "rank 2 gpu" in page.details()["On other ranks"]
    assert [each.text[:6] for each in page.all(".labels [aria-expanded=true]")] == ["rank 2"] * 2


def test_a_name_stays_text(visit, tmp_path):
    page = visit(three_blocks(tmp_path, HOSTILE).rename(tmp_path / "<img src=x>.json"))
    assert HOSTILE in [row[-1] for row in page.rows("#tables")]
    assert HOSTILE in [row[2] for row in page.rows(".holders")]
    page.click("#tables", "Kernels")
    assert f"kernel of {HOSTILE}" in [row[-1] for row in page.rows("#tables")]
    page.click_slice(HOSTILE, "op")
    assert page.details()["GPU work"].startswith(f"kernel of {HOSTILE}")
    assert not page.all("img")
    assert page.browser.title.startswith("<img src=x>.json")


def test_it_follows_the_theme_and_can_be_switched(visit, tmp_path):
    def brightness():
        colour = page.one("body").value_of_css_property("background-color")
        return int(colour.split("(")[1].split(",")[0])

    page = visit(three_blocks(tmp_path), scheme="dark")
    assert brightness() < 50
    page.click("header", "Light")
    assert brightness() > 200
    assert "Permission is hereby granted" in page.one("footer pre").get_attribute("textContent")


@pytest.mark.parametrize(
    ("input", "sections"),
    [
        ("kineto/mi210_gpu_only.json.gz", {"tables", "timeline"}),
        ("kineto/h100_bert_memory_stack.json.gz", {"time", "memory", "tables", "timeline"}),
        ("tfprof/upstream_gpu/profile.2018.pb", {"tables"}),
        ("tfprof/generated/log_memory", {"memory"}),
    ],
)
def test_other_recordings_open(visit, reference, input, sections):
    page = visit(reference / "data" / input)
    assert set(page.sections()) >= {"notes", *sections}
    assert not any(word in page.text("main") for word in ("NaN", "undefined", "Infinity", "null"))


def test_layers_are_folded_until_asked_for_and_modules_take_a_depth(visit, tmp_path):
    job = record(tmp_path, python("torch-cu13"), SCRIPTS / "decoding.py", "generate", simgpu=[])
    page = visit(job.folder)
    assert [row[:2] for row in page.rows("#time table")] == [["small", "35"], ["large", "4"]]
    assert "Decoder/layers/*/up/parameters x6" in page.text("#memory .holders")
    page.click("#memory", "Each layer")
    assert "Decoder/layers/0/down/parameters" in page.text("#memory .holders")
    assert "Decoder/layers/*/up/aten::linear x6" in page.text("#tables")
    page.click("#tables", "Modules")
    page.choose("#tables select", "3")
    assert [row[-1] for row in page.rows("#tables table")] == ["Decoder/layers/* x6"]
    page.click("#tables", "Each layer")
    assert len(page.rows("#tables table")) == 6


def test_the_roofline_has_each_node_under_its_roof(visit, tmp_path):
    def step(trace):
        usual_step(trace)
        for layer in range(3):
            trace.within(f"{HOSTILE}/{layer}/mlp", lambda: trace.mm(1000, 100))

    page = visit(repeat(tmp_path / "trace.json", step))
    assert "MFU\n20.3%" in page.text(".tiles")
    assert "matrix products 58.9%" in page.text("#efficiency .legend")
    assert page.rows("#efficiency .uncovered") == [["1.00 ms", "13.7%", "other", "my_kernel"]]
    *figures, name = page.rows("#efficiency .nodes")[0]
    assert figures[:4] == ["1.98 ms", "4.00 ms", "50.5%", "compute"]
    assert figures[4:] == ["2.00 TFLOP", "600.00 MB", "500 TFLOP/s", "150 GB/s"]
    assert "aten::mm of bfloat16[10000, 10000]" in name

    flops, moves = (f".plots > :nth-child({number}) canvas" for number in (1, 2))
    points = "chart.data.datasets.filter(d => {}d.showLine).flatMap(d => d.data)"
    points += ".flatMap(point => [point.x, point.y])"
    dots, roofs = points.format("!"), points.format("")
    assert page.chart(flops, dots) == pytest.approx([10_000 / 3, 500e12, 1000 / 3, 20e12])
    assert page.chart(flops, roofs)[2:4] == pytest.approx([PEAK / BANDWIDTH, PEAK])
    assert page.chart(moves, dots) == pytest.approx([4e9, 2e12])
    assert page.chart(moves, roofs)[1::2] == [BANDWIDTH] * 2

    page.click("#efficiency", "Each layer")
    assert len(page.chart(flops, dots)) == 2 * 4 and len(page.rows("#efficiency .nodes")) == 6
    page.click_chart(moves, 4e9, 2e12)
    assert [row[-1].split()[0] for row in page.rows("#efficiency .nodes")] == ["aten::relu"]


def test_ranks_on_an_unknown_gpu_have_speeds_and_no_roofs(visit, tmp_path):
    for rank in range(2):
        repeat(tmp_path / f"job/{rank}.json", usual_step, 10_000 << rank, rank=rank, gpu="Acme")
    page = visit(tmp_path / "job")
    assert "--peak-tflops" in page.text("#efficiency")
    assert not page.chart(".plots canvas", "chart.data.datasets.some(d => d.showLine)")
    assert [row[4] for row in page.rows("#ranks")] == ["200 TFLOP/s", "100 TFLOP/s"]


def test_the_gpus_health_is_plotted_and_its_memory_reconciled(visit, tmp_path):
    job = [sys.executable, SCRIPTS / "nvml_jobs.py", "churn"]
    page = visit(record(tmp_path, *job, simgpu=["--health", "clock,reasons,neighbour"]).folder)
    assert "throttled by heat" in page.text("#health")
    assert "4.29 GB held by other processes" in page.text("#memory")
    clocks = "return Chart.getChart(arguments[0]).data.datasets[0].data.map(point => point.y)"
    assert set(page.browser.execute_script(clocks, page.one("#health canvas"))) == {705}


def test_a_click_in_the_timeline_leads_from_an_op_to_its_kernel_and_back(visit, tmp_path):
    trace = Trace()
    trace.step(0, 0, 1000)
    shapes = {"Input Dims": [[8, 16], [16, 4]], "Input type": ["float", "float"]}
    trace.launch("aten::mm", 100, 300, 700, "sgemm", **shapes)
    trace.launch("aten::relu", 200, 700, 750, "clamp")
    page = visit(trace.save(tmp_path / "trace.json"))
    assert page.timeline("view.painter.tickLabels")[:3] == ["0 ms", "0.2 ms", "0.4 ms"]
    assert [flow["name"] for flow in page.timeline("view.painter.drawnFlows")] == ["launch"] * 2

    page.click_slice("aten::mm", "op")
    details = page.details()
    assert (details["Time"], details["Node"]) == ("10.00 us, starting at 100.00 us", "aten::mm")
    assert "[8, 16]" in details["Shapes"] and details["GPU work"].startswith("sgemm 400.00 us")
    assert len(page.timeline("view.painter.drawnFlows")) == 1
    page.click(".details", "sgemm")
    kernel = page.details()
    assert kernel["Track"].endswith("stream:7") and kernel["Shapes"] == details["Shapes"]
    page.click(".details", "cudaLaunchKernel")
    assert page.details()["Time"] == "2.00 us, starting at 106.00 us"

    page.click("#timeline", "Whole step")
    page.click_slice("aten::relu", "stream_all")
    assert page.details()["GPU work"].startswith("clamp 50.00 us")
    # The canvas is green in the kernel, and not before it.
    assert page.colour_at("sgemm", "stream_kernel", 500_000) == "#2b9a66"
    assert page.colour_at("sgemm", "stream_kernel", 250_000) == "#ffffff"


def test_the_timeline_zooms_pans_and_searches(visit, tmp_path):
    def shown():
        return page.timeline("[view.scene.from / 1000, view.scene.to / 1000]")

    page = visit(three_blocks(tmp_path))
    page.drag_timeline(200_000, 600_000, on_axis=True)
    assert shown() == pytest.approx([200, 600], abs=3)
    page.drag_timeline(500_000, 400_000)
    assert shown() == pytest.approx([300, 700], abs=4)
    page.click("#timeline", "Zoom in")
    assert shown() == pytest.approx([400, 600], abs=4)
    page.wheel_timeline(450_000, -50)
    start, end = shown()
    assert end - start < 130 and (450 - start) / (end - start) == pytest.approx(0.25, abs=0.02)
    page.one("#timeline .tracks").send_keys("s" * 9)
    assert shown() == pytest.approx([0, 1000], abs=6)

    page.click_memory(400_000)
    assert page.details() == {"allocated": "3.00 MB", "reserved": "10.00 MB"}
    page.one("#timeline input").send_keys("KERNEL attend")
    assert page.text("#timeline .count") == "1 found"
    page.one("#timeline input").send_keys("\n")
    assert page.details()["Time"] == "10.00 us, starting at 310.00 us"
    page.one("#timeline input").send_keys("x")
    assert page.text("#timeline .count") == "0 found"


def test_a_finding_opens_its_moment(visit, reference):
    page = visit(reference / "data/kineto/v100_resnet50_2021_memory.json.gz")
    links = page.all("#verdict .finding a")
    assert len(links) == len(page.all("#verdict .finding"))
    links[0].click()
    assert page.details()["Longest piece"] == "in the DataLoader (resnet50_profiler_api.py:42)"
    assert page.text(".details b") == "idle: waiting for input data"
    assert page.text(".moment").startswith("Input-bound")
    top = "return document.getElementById('timeline').getBoundingClientRect().top"
    assert 0 < page.browser.execute_script(top) < 100
    assert "idle: waiting for input data" in page.text(".causes")

    # The keys work at once, and another theme keeps the place.
    length = "view.scene.to - view.scene.from"
    before = page.timeline(length)
    page.browser.switch_to.active_element.send_keys("w")
    page.click("header", "Dark")
    assert page.timeline(length) == pytest.approx(before / 1.5)
    assert page.text(".details b") == "idle: waiting for input data"
    assert page.timeline("view.painter.theme.card") == "#1a1f27"


def test_eight_ranks_are_in_one_timeline(visit, reference):
    page = visit(reference / "data/kineto/v100_dlrm_8rank")
    page.choose("#timeline select", "8 ranks together, step 10")
    assert {flow["name"] for flow in page.timeline("view.painter.drawnFlows")} == {"collective"}
    groups = [each.text for each in page.all("#timeline .labels button")]
    assert len(groups) == 16 and "stream:84" not in page.text("#timeline .labels")
    page.click_slice("c10d::alltoall_base_", "stream_all")
    assert "rank 7 gpu:7" in page.details()["On other ranks"]
    page.click("#timeline", groups[1])
    assert "stream:84" in page.text("#timeline .labels")


def test_a_dead_job_leads_with_how_it_ended(visit, tmp_path):
    page = visit(shutil.copytree(ROOT / "tests/recordings/h100/hang", tmp_path / "run"))
    assert page.sections()[:3] == ["verdict", "ending", "timeline"]
    assert "cudaStreamSynchronize" in page.text("#ending")
    page.one("#verdict .finding a").click()
    assert page.details()["Your line"].endswith("spinning.py:73")
    assert page.text(".details b") == "cudaStreamSynchronize"
