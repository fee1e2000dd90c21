"""What Python was doing while the GPU was idle: exact on made-up tapes, and then on real jobs."""

import json
import re
import signal

import pytest
import tapes
from made_up_jobs import MS, SECOND, SYNC, Plan, Rank
from support import (
    ROOT,
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    TORCHRUN,
    Job,
    ask,
    environment,
    on,
    python,
    record,
    report_of,
    run,
    steptape,
    summary_of,
    wait_for,
    warnings,
)

COMPUTING, SLEEPING, IN_IO, WAITS_FOR_GIL, WAITS_FOR_CORE = range(5)
JOBS = SCRIPTS / "slow_code.py"
BUILDS = ["torch-oldest", "torch-cu13", "transformers", "torch-cpu", "torch-newest"]
LOOP = "/job/main.py:3 <module> > /job/train.py:15 train"


def stack(text):
    return text.replace(" > ", "\x1e").replace(" ", "\x1f")


class SampledRank(Rank):
    """Its slow Python runs `code`, a list of a stack, an activity and a number of milliseconds."""

    def __init__(self, plan, code, number=0):
        self.code = code
        super().__init__(plan, number)

    def add(self, kind, *fields):
        if kind == tapes.CONTEXT:
            fields = *fields, stack(f"{fields[1]}:{fields[2]} train")
        super().add(kind, *fields)

    def wait(self, ns):
        if ns != self.plan.python:
            super().wait(ns)
            return
        since = self.now
        for text, activity, ms in self.code:
            for _ in range(ms):
                self.now += MS // 2
                self.add(tapes.SAMPLE, 1, stack(text), activity, since)
                since = self.now
                self.now += MS // 2


def made_up(folder, *code, **plan):
    plan = Plan(python=sum(ms for *_, ms in code) * MS, kernel=MS // 10, **plan)
    rank = SampledRank(plan, code)
    for step in range(plan.steps):
        rank.until_gradients(step)
        rank.after_gradients(step)
    rank.finish(folder)
    return folder


def functions_of(folder):
    return summary_of(folder)["time_split"]["0"]["python"]


def frames(row):
    return [(frame["line"], frame["function"]) for frame in row["stack"]]


def test_idle_time_goes_to_the_sampled_functions_from_the_loops_line_on(tmp_path):
    first, second = f"{LOOP} > /job/text.py:7 tokenize", f"{LOOP} > wandb/run.py:90 log"
    made_up(tmp_path, (first, COMPUTING, 40), (second, IN_IO, 20), synchronises=False)
    tokenize, log = functions_of(tmp_path)
    assert frames(tokenize) == [(15, "train"), (7, "tokenize")]
    assert (tokenize["activity"], log["activity"], log["function"]) == ("computing", "io", "log")
    assert log["ns_per_step"] == pytest.approx(20 * MS, abs=MS / 50)
    # The GPU works on for the first 0.2 ms.
    assert tokenize["ns_per_step"] == pytest.approx(39.8 * MS, abs=MS / 10)
    (top,) = ask("advise", tmp_path)["findings"]
    assert (top["kind"], top["source"]) == ("host_bound", "/job/train.py:15")
    assert top["function"] == "tokenize"
    assert "waiting for I/O, in train.py:15 > run.py:90 log" in top["evidence"]
    assert top["remedy"].startswith("Make tokenize() faster")


def test_a_function_gets_its_lines_and_its_small_callees_together(tmp_path):
    lines = [(f"{LOOP} > /job/a.py:{n} prepare", COMPUTING, 3 + (n == 4)) for n in range(1, 7)]
    calls = [(f"{LOOP} > /job/a.py:1{n} prepare > np/b.py:1 f{n}", COMPUTING, 2) for n in range(9)]
    made_up(tmp_path, (f"{LOOP} > /job/c.py:1 other", COMPUTING, 10), *lines, *calls)
    prepare, other = functions_of(tmp_path)
    assert frames(prepare) == [(15, "train"), (4, "prepare")]
    assert prepare["ns_per_step"] == pytest.approx(37 * MS, abs=MS / 50)
    assert other["function"] == "other"


@pytest.mark.parametrize(
    ("activity", "remedy"),
    [
        (SLEEPING, "Take the sleep out of slow()"),
        (IN_IO, "Move the I/O of slow()"),
        (WAITS_FOR_GIL, "Another thread holds the GIL in slow()"),
        (WAITS_FOR_CORE, "The thread was ready, but had no CPU core"),
    ],
)
def test_the_remedy_fits_what_the_thread_did(tmp_path, activity, remedy):
    made_up(tmp_path, (f"{LOOP} > /job/a.py:1 slow", activity, 30))
    assert ask("advise", tmp_path)["findings"][0]["remedy"].startswith(remedy)


@pytest.mark.parametrize("waiting", [0, 10, 20, 30])
def test_the_remedy_names_the_function_however_long_it_waits_for_a_core(tmp_path, waiting):
    slow = f"{LOOP} > /job/a.py:1 slow"
    made_up(tmp_path, (slow, COMPUTING, 30 - waiting), (slow, WAITS_FOR_CORE, waiting))
    remedy = ask("advise", tmp_path)["findings"][0]["remedy"]
    assert "slow() faster" in remedy
    assert ("more cores" in remedy) == (waiting > 15)


@pytest.mark.parametrize("activity", [COMPUTING, WAITS_FOR_CORE])
def test_more_workers_need_more_cores(tmp_path, activity):
    class Loading(SampledRank):
        def wait(self, ns):
            if ns != self.plan.fetch:
                super().wait(ns)
                return
            since, self.now = self.now, self.now + ns
            self.add(tapes.SAMPLE, 1, stack("/job/train.py:12 train"), IN_IO, since)

    rank = Loading(Plan(python=10 * MS, fetch=40 * MS, kernel=MS // 10), [(LOOP, activity, 10)])
    for step in range(rank.plan.steps):
        rank.until_gradients(step)
        rank.after_gradients(step)
    rank.finish(tmp_path)
    top = ask("advise", tmp_path)["findings"][0]
    assert top["kind"] == "input_bound" and "Load ahead in more workers" in top["remedy"]
    assert top["remedy"].startswith("CPU cores are short") == (activity == WAITS_FOR_CORE)


def test_a_late_rank_has_its_functions_remedy_after_a_synchronisation_too(tmp_path):
    ranks = [
        SampledRank(Plan(python=ms * MS, ranks=2), [(f"{LOOP} > /job/a.py:1 log", SLEEPING, ms)], n)
        for n, ms in enumerate([1, 30])
    ]
    for step in range(12):
        for rank in ranks:
            rank.until_gradients(step)
        end = max(rank.next_start() for rank in ranks) + MS
        for rank in ranks:
            rank.all_reduce(end)
            rank.after_gradients(step)
    for rank in ranks:
        rank.finish(tmp_path)
    top = ask("advise", tmp_path)["findings"][0]
    assert top["kind"] == "straggler" and "after synchronisations" in top["evidence"]
    assert top["remedy"].startswith("Take the sleep out of log()")


def test_a_function_that_does_two_things_has_both_shares(tmp_path):
    slow = f"{LOOP} > /job/a.py:1 slow"
    made_up(tmp_path, (slow, COMPUTING, 20), (slow, SLEEPING, 30))
    assert "sleeping (60%) or computing (40%)" in ask("advise", tmp_path)["findings"][0]["evidence"]


def test_samples_change_no_step_and_no_total(tmp_path):
    code = f"{LOOP} > /job/a.py:1 slow", COMPUTING, 30
    sampled = summary_of(made_up(tmp_path / "with", code))
    plan = Plan(python=30 * MS, kernel=MS // 10)
    rank = Rank(plan, 0)
    for step in range(plan.steps):
        rank.until_gradients(step)
        rank.after_gradients(step)
    rank.finish(tmp_path / "without")
    plain = summary_of(tmp_path / "without")
    assert sampled["median_step_ns"] == plain["median_step_ns"]
    for key in ("wall_ns", "idle_ns", "compute_ns"):
        assert sampled["time_split"]["0"][key] == plain["time_split"]["0"][key]
    assert plain["time_split"]["0"]["python"] == []


@pytest.mark.parametrize(("is_in_cuda", "activity"), [(True, "waiting"), (False, "computing")])
def test_a_hung_thread_that_spins_in_cuda_is_waiting(tmp_path, is_in_cuda, activity):
    rank = Rank(Plan(), 0)
    since = rank.now
    if is_in_cuda:
        rank.add(tapes.CALL_BEGIN, 99, "cudaStreamSynchronize", SYNC, 0)
    rank.wait(3 * SECOND)
    rank.add(tapes.THREAD_STACK, 1, stack(f" > {LOOP}"), COMPUTING, 0, since)
    rank.add(tapes.WATERMARK)
    rank.tape.save(tmp_path / "tape-host-100")
    assert [row["activity"] for row in summary_of(tmp_path)["python_threads"]] == [activity]


def test_a_sample_that_a_launch_has_overtaken_is_dropped(tmp_path):
    class Late(SampledRank):
        def wait(self, ns):
            self.now += ns
            self.add(tapes.SAMPLE, 1, stack(LOOP), COMPUTING, self.now - ns - SECOND // 10)

    rank = Late(Plan(python=30 * MS), [])
    for step in range(rank.plan.steps):
        rank.until_gradients(step)
        rank.after_gradients(step)
    rank.finish(tmp_path)
    assert functions_of(tmp_path) == []


def line_of(mark):
    (number,) = (
        n for n, line in enumerate(JOBS.read_text().splitlines(), 1) if line.endswith(f"# {mark}")
    )
    return number


def record_variants(folder, build, *variants, **options):
    """By variant: its tape, and the job's own seconds a step in each function."""
    recording = record(folder, python(build), JOBS, *variants, simgpu=[], **options)
    assert not warnings(recording.result)
    assert recording.processes
    found = {}
    for line in recording.result.stdout.splitlines():
        ((variant, seconds),) = json.loads(line).items()
        found[variant] = next(recording.folder.glob(f"tape-*-{seconds['pid']}")), seconds
    return found


def assert_has_own_time(tape, seconds, name, *activities):
    rows = [row for row in functions_of(tape) if name in [f["function"] for f in row["stack"]]]
    assert rows[0]["source"] == f"{JOBS}:{line_of(name)}"
    assert rows[0]["activity"] in activities
    assert sum(row["ns_per_step"] for row in rows) / SECOND == pytest.approx(seconds[name], 0.25)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    variants = "python", "collate", "io", "host-ops", "gil", "pause", "healthy"
    variants += "collate-fixed", "io-fixed", "gil-fixed", "queue", "copy", "evaluate", "crowded"
    return record_variants(tmp_path_factory.mktemp("samples"), "torch-cu13", *variants)


@pytest.mark.full
@pytest.mark.xdist_group("samples")
class TestRealJobs:
    @pytest.mark.parametrize(
        ("variant", "name", "activities"),
        [
            ("python", "tokenize", ["computing", "core"]),
            ("python", "report", ["sleeping"]),
            ("io", "download", ["io"]),
            ("host-ops", "augment", ["computing", "core"]),
        ],
    )
    def test_a_function_has_the_time_of_the_jobs_own_clock(self, jobs, variant, name, activities):
        assert_has_own_time(*jobs[variant], name, *activities)

    def test_a_thread_that_shares_its_core_computes_as_long_as_its_cpu_clock_says(self, jobs):
        tape, seconds = jobs["crowded"]
        row = functions_of(tape)[0]
        shares = {activity: ns / row["ns"] for activity, ns in row["activities_ns"].items()}
        assert row["function"] == "tokenize"
        assert shares["computing"] == pytest.approx(seconds["cpu"] / seconds["tokenize"], abs=0.1)
        assert shares["computing"] + shares["core"] > 0.95

    @pytest.mark.parametrize(
        ("variant", "kind", "function"),
        [
            ("python", "host_bound", "tokenize"),
            ("collate", "input_bound", "tokenize"),
            ("host-ops", "host_bound", "augment"),
            ("gil", "host_bound", "hog"),
        ],
    )
    def test_the_top_finding_names_it(self, jobs, variant, kind, function):
        top = ask("advise", jobs[variant][0])["findings"][0]
        assert (top["kind"], top["function"]) == (kind, function)
        assert variant != "collate" or frames(top)[0][0] == line_of("collate")
        assert variant != "collate" or frames(top)[1][1] == "collate"
        assert variant != "gil" or "holds the GIL in hog()" in top["remedy"]

    @pytest.mark.parametrize("variant", ["collate", "io", "gil"])
    def test_following_the_remedy_shortens_the_step(self, jobs, variant):
        before, after = (summary_of(jobs[name][0]) for name in (variant, f"{variant}-fixed"))
        assert after["median_step_ns"] < before["median_step_ns"] * 0.7

    @pytest.mark.parametrize(("variant", "callee"), [("queue", "get"), ("copy", "deepcopy")])
    def test_a_line_of_the_loop_shows_what_it_calls(self, jobs, variant, callee):
        top = ask("advise", jobs[variant][0])["findings"][0]
        assert (top["kind"], top["source"]) == ("host_bound", f"{JOBS}:{line_of(variant)}")
        assert (top["function"], top["stack"][-1]["function"]) == ("train", callee)
        assert f"the call of {callee}()" in top["remedy"]

    def test_a_slow_evaluation_has_its_function(self, jobs):
        (note,) = ask("advise", jobs["evaluate"][0])["between_steps"]
        assert re.search(r"Python is sleeping in \S+ > \S+ bleu", note["note"])

    def test_a_pause_has_its_function(self, jobs):
        (pause,) = summary_of(jobs["pause"][0])["pauses"]
        assert pause["function"] == "save_to_cloud"
        assert pause["source"] == f"{JOBS}:{line_of('save_to_cloud')}"
        assert "save_to_cloud" in steptape("advise", jobs["pause"][0]).stdout

    def test_the_job_without_that_code_has_no_finding(self, jobs):
        assert ask("advise", jobs["healthy"][0])["findings"] == []


@pytest.mark.full
def test_a_late_rank_has_its_function_and_that_remedy(tmp_path):
    job = [python("torch-cu13"), *TORCHRUN, JOBS, "late"]
    advice = ask("advise", record(tmp_path, *job, simgpu=["--devices", 2]).folder)
    top = advice["findings"][0]
    assert (top["kind"], top["rank"], top["function"]) == ("straggler", 1, "report")
    assert top["remedy"].startswith("Take the sleep out of report()")
    assert "report" in advice["verdict"]


@pytest.mark.full
def test_steps_without_ops_are_sampled_too(tmp_path):
    jobs = record_variants(tmp_path, "torch-cu13", "python", flags=["--steps", 0])
    assert_has_own_time(*jobs["python"], "tokenize", "computing", "core")


@pytest.mark.full
@pytest.mark.parametrize("build", [on(build) for build in BUILDS if build != "torch-cpu"])
def test_each_python_is_sampled_safely_while_code_and_threads_come_and_go(tmp_path, build):
    # Whatever is freed is then soon unmapped, or filled with garbage.
    env = {"MALLOC_MMAP_THRESHOLD_": 4096, "PYTHONMALLOC": "malloc_debug"}
    jobs = record_variants(tmp_path, build, "churn", "python", "gil", env=env)
    assert "churn" in [name for _, name in frames(functions_of(jobs["churn"][0])[0])]
    assert_has_own_time(*jobs["python"], "report", "sleeping")
    assert functions_of(jobs["gil"][0])[0]["activity"] == "gil"


@pytest.mark.full
@pytest.mark.parametrize("build", [on("torch-cu13"), on("torch-cpu")])
def test_a_hung_job_shows_each_threads_stack(tmp_path, build):
    out = tmp_path / "out"
    with Job(SIMGPU, "--", STEPTAPE, "run", "-o", out, "--", python(build), JOBS, "hang") as job:
        job.wait_until_it_says("stuck")
        wait_for(lambda: "wait_for_ever" in steptape("summary", out).stdout)
        assert ask("advise", out)["verdict"].startswith("Hang or pause: the job has started no op")
        job.process.send_signal(signal.SIGTERM)
        job.finish(-signal.SIGTERM)
    summary = summary_of(out)
    main, other = summary["python_threads"]
    assert (main["thread"], main["activity"]) == (summary["pid"], "sleeping")
    assert [name for _, name in frames(main)] == ["<module>", "main", "train", "hang"]
    assert frames(main)[-1][0] == line_of("hang")
    assert (other["function"], other["activity"]) == ("wait_for_ever", "waiting")
    crash, hang = ask("advise", out)["findings"][:2]
    assert (crash["kind"], hang["kind"], hang["function"]) == ("crash", "hang", "hang")
    assert other["stack"][0]["file"] == "threading.py"
    assert f"{JOBS}:{line_of('hang')} hang" in json.dumps(report_of(tmp_path, out))


@pytest.mark.full
@pytest.mark.parametrize("build", [on(build) for build in BUILDS])
def test_lines_are_those_of_pythons_own_tables(tmp_path, build):
    library = tmp_path / "lines.so"
    run("cc", "-shared", "-fPIC", f"-I{ROOT}", ROOT / "agent/python/line_table.c", "-o", library)
    assert int(run(python(build), SCRIPTS / "line_tables.py", library).stdout) > 2000


@pytest.mark.full
@pytest.mark.matrix
def test_a_notebooks_cells_have_the_names_that_jupyter_shows(tmp_path):
    (packages,) = environment("python-tools").glob("lib/*/site-packages")
    env = {"PYTHONPATH": packages, "IPYTHONDIR": tmp_path, "JUPYTER_RUNTIME_DIR": tmp_path}
    out = record(tmp_path, python("torch-cu13"), SCRIPTS / "notebook.py", simgpu=[], env=env).folder
    top = ask("advise", out)["findings"][0]
    assert top["stack"] == [
        {"file": "Cell In[4]", "line": 2, "function": "<module>"},
        {"file": "Cell In[1]", "line": 3, "function": "prepare"},
    ]
    assert ask("memory", out)["devices"][0]["holders"][0]["source"] == "Cell In[3]:1"
