"""Known patterns in real PyTorch jobs on simgpu. Each has a twin that follows the remedy."""

import json

import pytest
from support import SCRIPTS, TORCHRUN, ask, python, record, steps_of, steptape
from test_privacy import SECRET, assert_kept_out

pytestmark = pytest.mark.full

JOBS = SCRIPTS / "patterns.py"
# The kind, the pattern and a part of the remedy.
EXPECTED = {
    "workers": ("input_bound", "worker_restarts", "persistent_workers=True"),
    "workers-more": ("input_bound", "worker_restarts", "persistent_workers=True"),
    "anomaly": ("host_bound", "anomaly_detection", "set_detect_anomaly"),
    "anomaly-quiet": ("host_bound", "anomaly_detection", "set_detect_anomaly"),
    "recompile": ("recompilation", "guard_failure", "out of the compiled function"),
    "breaks": ("launch_bound", "graph_breaks", "torch.where()"),
    "library": ("synchronisation", "library_check", "in check at metering.py:13"),
}
TWINS = [f"{name}-fixed" for name in EXPECTED if "-" not in name]
METERING = """
class Meter:
    def __init__(self, checks_values):
        self.checks_values = checks_values

    def update(self, values):
        if self.checks_values:
            check(values)
        return values


def check(values):
    return bool(values.isnan().any())
"""


def line_of(variant):
    lines = JOBS.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"  # {variant}")]
    return f"{JOBS}:{number}"


def record_variants(folder, environment, variants, env):
    recording = record(folder, python(environment), JOBS, *variants, simgpu=[], env=env)
    pids = json.loads(recording.result.stdout)
    return {name: next(recording.folder.glob(f"tape-*-{pid}")) for name, pid in pids.items()}


def patterns_in(*arguments):
    return [each["pattern"] for each in ask("advise", *arguments)["findings"] if each["pattern"]]


def step_times(tape):
    return [step["step_ns"] for step in steps_of(tape)[1:]]


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patterns")
    (packages := folder / "site-packages").mkdir()
    (packages / "metering.py").write_text(METERING)
    env = {"PYTHONPATH": packages, "PATTERN_SECRET": SECRET}
    return record_variants(
        folder, "torch-cu13", [*EXPECTED, *TWINS, "anomaly-once", "breaks-loop"], env
    )


@pytest.mark.xdist_group("patterns")
class TestOneProcess:
    @pytest.mark.parametrize("variant", EXPECTED)
    def test_the_pattern_is_the_top_finding(self, tapes, variant):
        kind, pattern, remedy = EXPECTED[variant]
        findings = ask("advise", tapes[variant])["findings"]
        assert (findings[0]["kind"], findings[0]["pattern"]) == (kind, pattern)
        assert remedy in findings[0]["remedy"]

    @pytest.mark.parametrize("twin", [*TWINS, "anomaly-once"])
    def test_a_twin_has_no_pattern(self, tapes, twin):
        assert patterns_in(tapes[twin]) == []
        assert ask("advise", tapes[twin])["compiler_reasons"] == []

    @pytest.mark.parametrize("variant", ["workers", "recompile", "breaks", "library"])
    def test_the_remedy_shortens_the_run(self, tapes, variant):
        before, after = step_times(tapes[variant]), step_times(tapes[f"{variant}-fixed"])
        assert sum(after) < 0.85 * sum(before)

    def test_without_anomaly_detection_the_fastest_step_is_faster(self, tapes):
        assert min(step_times(tapes["anomaly-fixed"])) < 0.7 * min(step_times(tapes["anomaly"]))

    def test_only_the_first_step_of_each_later_epoch_waits(self, tapes):
        top = ask("advise", tapes["workers"])["findings"][0]
        assert (top["in_steps"], top["of_steps"], top["source"]) == (3, 19, line_of("workers"))
        # A worker takes 0.4 s to open its data, and up to five steps of 30 ms are still queued.
        assert top["wait_ns"] > 0.2e9

    def test_a_recompilation_has_its_function_and_guard(self, tapes):
        advice = ask("advise", tapes["recompile"])
        (reason,) = advice["compiler_reasons"]
        assert (reason["kind"], reason["count"]) == ("guard_failure", 7)
        assert (reason["function"], reason["source"]) == ("scale", line_of("recompile"))
        assert (
            reason["reason"] == "tag == ..." and "tag == ..." in advice["findings"][0]["evidence"]
        )

    def test_a_graph_break_has_its_line(self, tapes):
        reasons = ask("advise", tapes["breaks"])["compiler_reasons"]
        (reason,) = [each for each in reasons if each["kind"] == "graph_break"]
        assert (reason["source"], reason["function"]) == (line_of("breaks"), "forward")
        assert line_of("breaks").split("/")[-1] in steptape("advise", tapes["breaks"]).stdout

    def test_a_function_that_dynamo_gives_up_has_its_line(self, tapes):
        (reason,) = ask("advise", tapes["breaks-loop"])["compiler_reasons"]
        assert (reason["source"], reason["function"]) == (line_of("breaks-loop"), "forward")
        assert "runs uncompiled" in steptape("advise", tapes["breaks-loop"]).stdout

    def test_a_check_in_a_library_has_both_ends(self, tapes):
        top = ask("advise", tapes["library"])["findings"][0]
        assert (top["source"], top["function"]) == (line_of("library"), "check")

    def test_the_values_that_dynamo_quotes_are_in_no_file(self, tapes):
        assert_kept_out(tapes["recompile"].parent, "tag == ...")


def test_a_blocking_copy_has_the_remedy_for_its_direction(tmp_path):
    tapes = record_variants(tmp_path, "torch-cu13", ["copy", "copy-back", "copy-fixed"], {})
    to_gpu, to_host, fixed = (
        {each["kind"]: each["remedy"] for each in ask("advise", tapes[name])["findings"]}
        for name in ("copy", "copy-back", "copy-fixed")
    )
    assert "copy it with non_blocking=True" in to_gpu["synchronisation"]
    assert "values on the GPU" not in to_gpu["synchronisation"]
    assert "values on the GPU and read them every few steps" in to_host["synchronisation"]
    assert "synchronisation" not in fixed


@pytest.mark.matrix
def test_the_trainers_filter_is_named_and_turning_it_off_helps(tmp_path):
    env = {"HF_HUB_OFFLINE": 1}
    tapes = record_variants(tmp_path, "transformers", ["trainer", "trainer-fixed"], env)
    top = ask("advise", tapes["trainer"])["findings"][0]
    assert (top["kind"], top["source"]) == ("synchronisation", line_of("trainer"))
    assert "trainer.py" in top["place"] and "logging_nan_inf_filter=False" in top["remedy"]
    assert patterns_in(tapes["trainer-fixed"]) == []
    assert sum(step_times(tapes["trainer-fixed"])) < 0.85 * sum(step_times(tapes["trainer"]))


@pytest.mark.parametrize(
    ("variant", "pattern"),
    [("buffers", "ddp_buffer_broadcast"), ("unused", "ddp_unused_parameters")],
)
def test_a_setting_of_ddp_is_named_and_turning_it_off_helps(tmp_path, variant, pattern):
    runs = []
    for name in (variant, f"{variant}-fixed"):
        job = [python("torch-cu13"), *TORCHRUN, JOBS, name]
        runs.append(record(tmp_path / name, *job, simgpu=["--devices", 2]).folder)
    # A busy machine can make either rank late, and the job's findings are then about that.
    assert [patterns_in("--rank", 0, run) for run in runs] == [[pattern], []]
    before, after = (
        min(step["step_ns"] for step in ask("steps", "--rank", 0, run)["processes"][0]["steps"][1:])
        for run in runs
    )
    assert after < 0.7 * before


def test_ddps_timing_of_its_first_steps_is_not_the_users_synchronisation(tmp_path):
    job = [python("torch-cu13"), *TORCHRUN, JOBS, "plain-fixed"]
    out = record(tmp_path, *job, simgpu=["--devices", 2]).folder
    (process,) = ask("summary", "--rank", 0, out)["processes"]
    split = process["time_split"]["0"]
    assert split["categories_ns"]["synchronisation"] > split["wall_ns"] / 20
    findings = ask("advise", "--rank", 0, out)["findings"]
    assert "synchronisation" not in [finding["kind"] for finding in findings]
