"""CUPTI is shared with the job's own profiler. Expected values are what that gets by itself."""

import json
import shutil

import pytest
from support import BUILD, COMPILER, SIMGPU, STEPTAPE, record, run, steps_of, summary_of, warnings

PROFILED = BUILD / "bin/test-profiled"
SONAME = "libcupti.so.13"
STEPS, KERNELS_A_STEP = 30, 40
PROFILED_STEPS = {10, 11, 12, 20, 21, 22}


def alone(library, words, version):
    """Some profilers do what simgpu forbids steptape to do."""
    allowed = ["--allow=finalize", f"--cupti-version={version}"]
    return json.loads(run(SIMGPU, *allowed, "--", PROFILED, library, *words.split()).stdout)


def beside(tmp_path, words, library=SONAME, version="13.2", quirks=()):
    simgpu = [f"--cupti-version={version}", *(f"--quirk={quirk}" for quirk in quirks)]
    recording = record(tmp_path, PROFILED, library, *words.split(), simgpu=simgpu)
    expected = alone(library, words, version)
    assert expected["calls"] >= len(PROFILED_STEPS) * KERNELS_A_STEP
    assert (expected["outside_profile"], expected["before_their_op"]) == (0, 0)
    # Only a converted time is rounded.
    rounding = 1e-4 if "clock" in words else 0
    expected["kernel_ns"] = pytest.approx(expected["kernel_ns"], rel=rounding, abs=0)
    assert json.loads(recording.result.stdout) == expected
    return recording


def missing(recording):
    return {number for number, step in enumerate(recording.steps) if step["missing_kernels"]}


@pytest.mark.parametrize(
    "words",
    [
        "",
        "keep clock",
        "calls keep clock",
        "finalize",
        "first keep",
        "first calls clock",
        "id-zero",
    ],
)
@pytest.mark.parametrize(("library", "version"), [(SONAME, "13.2"), ("libcupti.so.12", "12.8")])
def test_both_get_every_record(tmp_path, words, library, version):
    recording = beside(tmp_path, words, library, version)
    recording.assert_equals_ledger()
    assert [step["device_events"] for step in recording.steps] == [KERNELS_A_STEP] * STEPS
    assert (recording.summary["lost"], warnings(recording.result)) == ({}, [])
    assert recording.summary["kernels_off_since_ns"] is None


@pytest.mark.parametrize("quirk", ["id-wrap=450", "id-gaps", "late-completion", "late-records=20"])
def test_awkward_records_reach_both(tmp_path, quirk):
    beside(tmp_path, "keep", quirks=[quirk]).assert_equals_ledger()


@pytest.mark.full
def test_a_kernel_that_outlasts_the_wait_at_a_profiles_end_is_counted_as_untimed(tmp_path):
    """The forced flush is the profiler's own, which simgpu cannot tell for this one."""
    job = [STEPTAPE, "run", "-o", tmp_path, "--", PROFILED, SONAME, "long"]
    result = run(SIMGPU, "--allow=forced-flush", "--cupti-version=13.2", "--", *job)
    assert json.loads(result.stdout) == alone(SONAME, "long", "13.2")
    assert summary_of(tmp_path)["lost"] == {"untimed_device_records": 1, "steps_missing_kernels": 1}
    assert [row["step"] for row in steps_of(tmp_path) if row["missing_kernels"]] == [5]


def test_another_thread_loses_no_launch_when_a_profile_starts_or_stops(tmp_path):
    recording = record(tmp_path, PROFILED, SONAME, "worker", "clock", simgpu=["--cuda", 13])
    recording.assert_equals_ledger()
    assert recording.summary["lost"] == {}
    assert json.loads(recording.result.stdout)["kernels"] >= len(PROFILED_STEPS) * KERNELS_A_STEP


@pytest.mark.parametrize(
    "words", ["graphs", "graphs keep clock", "version-2", "version-2 finalize"]
)
def test_we_pause_for_a_profiler_that_needs_cupti_to_itself(tmp_path, words):
    recording = beside(tmp_path, words)
    assert missing(recording) == PROFILED_STEPS
    whole = [step for step in recording.steps if not step["missing_kernels"]]
    assert {step["device_events"] for step in whole} == {KERNELS_A_STEP}
    assert recording.summary["lost"] == {"steps_missing_kernels": len(PROFILED_STEPS)}
    assert 0 < recording.summary["kernels_paused_ns"] < recording.summary["run"]["wall_ns"]
    assert "needed CUPTI to itself" in " ".join(recording.result.stderr.split())


@pytest.mark.parametrize("words", ["", "clock", "finalize", "first keep"])
def test_a_profiler_with_another_copy_of_cupti_shares_ours(tmp_path, words):
    """The driver would refuse that copy, since ours came first."""
    copy = shutil.copy(BUILD / "lib/simgpu/13.2" / SONAME, tmp_path / "libcupti.so")
    recording = beside(tmp_path, words, library=copy)
    recording.assert_equals_ledger()
    assert (recording.summary["lost"], warnings(recording.result)) == ({}, [])


def test_another_copy_of_cupti_works_after_the_recording_has_ended(tmp_path):
    copy = shutil.copy(BUILD / "lib/simgpu/13.2" / SONAME, tmp_path / "libcupti.so")
    job = [STEPTAPE, "run", "-o", tmp_path / "out", "--", PROFILED, copy, "stop"]
    result = run(SIMGPU, "--allow=forced-flush", "--cupti-version=13.2", "--", *job)
    assert json.loads(result.stdout) == alone(copy, "stop", "13.2")


def test_a_profile_outlives_the_recording(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/stop").touch()
    simgpu = ["--cuda", 13]
    recording = record(tmp_path, PROFILED, SONAME, "first", "keep", simgpu=simgpu, bare=True)
    assert json.loads(recording.result.stdout) == alone(SONAME, "first keep", "13.2")


@pytest.mark.full
@pytest.mark.parametrize("words", ["stop register", "stop keep clock", "stop long"])
def test_a_profile_that_starts_as_the_recording_ends_is_whole(tmp_path, words):
    job = [STEPTAPE, "run", "-o", tmp_path, "--", PROFILED, SONAME, *words.split()]
    result = run(SIMGPU, "--allow=forced-flush", "--cupti-version=13.2", "--", *job)
    assert json.loads(result.stdout) == pytest.approx(alone(SONAME, words, "13.2"), rel=1e-4)
    assert summary_of(tmp_path)["stop_reason"] == "stop_file"


def test_dlsym_still_answers_for_its_caller(tmp_path):
    """RTLD_NEXT counts from the library that asks, and RTLD_DEFAULT sees its private neighbours."""
    sources = {
        "inner": "int answer(void) { return 7; }",
        "outer": """#include <dlfcn.h>
int answer(void) { return 1; }
int ask(void) {
    int (*next)(void) = dlsym(RTLD_NEXT, "answer"), (*own)(void) = dlsym(RTLD_DEFAULT, "answer");
    return 10 * next() + own() + 100 * (!dlsym(RTLD_DEFAULT, "absent") && dlerror());
}""",
        "main": """#include <dlfcn.h>
int main(void) { return ((int (*)(void))dlsym(dlopen("./outer", RTLD_NOW), "ask"))(); }""",
    }
    shared = ["-shared", "-fPIC"]
    flags = {"inner": shared, "outer": [*shared, "-Wl,--no-as-needed", "./inner"], "main": []}
    for name, source in sources.items():
        compile_ = [COMPILER, "-D_GNU_SOURCE", "-o", name, *flags[name], "-xc", "-"]
        run(*compile_, input=source, cwd=tmp_path)
    record(tmp_path, "./main", status=171)
