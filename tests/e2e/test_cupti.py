"""The agent against each of simgpu's ways of being awkward. Expected values are its ledger's."""

import collections
import json
import shutil
import sys

import pytest
from support import BUILD, SIMGPU, STEPTAPE, WORKLOAD, events, record, run, warnings

VERSIONS = [f"12.{minor}" for minor in (1, 2, 3, 4, 5, 6, 8, 9)]
VERSIONS += [f"13.{minor}" for minor in range(6)]


def workload(folder, scenario, *options, count=None, **more):
    job = [WORKLOAD, scenario] + ([count] if count else [])
    return record(folder, *job, simgpu=["--devices", 2, *options], **more)


def launches(folder, *quirks):
    """Ten steps, each of five kernels in the range "forward" and five in "update"."""
    return workload(folder, "launches", *(f"--quirk={quirk}" for quirk in quirks))


def nodes(recording, step):
    return collections.Counter(event["args"]["node"] for event in recording.work(step))


def assert_whole(recording):
    recording.assert_equals_ledger()
    assert recording.summary["lost"] == {}
    assert not warnings(recording.result)


@pytest.mark.parametrize("cuda", [12, 13])
@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("launches", {"forward": 5, "update": 5}),
        ("copies", {"clear": 1, "load": 1, "move": 1, "fetch": 1}),
        ("threads", {"worker": 400}),
        ("crowd", {"worker": 64}),
        ("streams", {"produce": 1, "overlap": 1, "consume": 1}),
        ("peer", {"first": 1, "send": 1, "second": 1}),
        ("graph", {"clear": 1, "forward": 1, "backward": 1, "move": 1}),
        ("built-graph", {"clear": 1, "forward": 1, "shift": 1, "spin": 1, "store": 1}),
        ("fork", {"forward": 5, "update": 5}),
        ("reset", {"forward": 10}),
    ],
)
def test_work_reaches_its_node(tmp_path, scenario, expected, cuda):
    recording = workload(tmp_path, scenario, "--cuda", cuda)
    assert_whole(recording)
    assert recording.summary["simulated"]
    assert nodes(recording, len(recording.steps) - 1) == expected


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("scenario", ["copies", "peer", "pool"])
def test_every_version_is_read_within_its_records(tmp_path, scenario, version):
    assert_whole(workload(tmp_path, scenario, "--cupti-version", version, "--quirk=guard-pages"))


def test_device_times_are_on_the_hosts_clock_within_a_microsecond(tmp_path):
    """simgpu's own timestamp call is slow, and reads its clock last."""
    recording = launches(tmp_path)
    first = min(row["monotonic_start_ns"] for row in recording.ledger if row["kind"] == "kernel")
    assert recording.summary["devices"]["0"]["first_start_ns"] == pytest.approx(first, abs=1000)


def test_a_future_version_is_survived_and_its_unknown_records_counted(tmp_path):
    recording = workload(tmp_path, "peer", "--cupti-version", "future")
    recording.assert_equals_ledger()
    assert recording.summary["lost"] == {"unknown_cupti_records": len(recording.spoiled("future"))}


@pytest.mark.parametrize(
    "quirk",
    [
        "late-completion",
        "late-records",
        "overlapping-times",
        "early-times",
        "id-gaps",
        "id-wrap",
        "id-reset",
        "nested-ids",
        "nested-records",
        "long-names",
        "null-names",
        "reused-names",
    ],
)
def test_awkward_records_lose_nothing(tmp_path, quirk):
    recording = launches(tmp_path, quirk)
    assert_whole(recording)
    assert [step["device_events"] for step in recording.steps] == [10] * 10
    assert {row["op"]: row["device_events"] for row in recording.summary["top_ops"]} == {
        "forward": 50,
        "update": 50,
    }


def test_copies_join_through_a_nested_call_with_its_own_id(tmp_path):
    assert_whole(workload(tmp_path, "copies", "--quirk=nested-ids"))


def test_names_go_by_content_when_pointers_are_reused(tmp_path):
    recording = workload(tmp_path, "streams", "--quirk=reused-names", count=150)
    expected = {
        "produce": "spin_kernel(long)",
        "overlap": "scale(float*, int)",
        "consume": "shift(float*, int)",
    }
    for step in (0, 75, 149):
        assert {event["args"]["node"]: event["name"] for event in recording.work(step)} == expected


@pytest.mark.parametrize("milliseconds", [-3_600_000, -2000, 2000, 3_600_000])
def test_a_stepped_clock_moves_no_kernel(tmp_path, milliseconds):
    recording = launches(tmp_path, f"clock-step={milliseconds}")
    assert_whole(recording)
    ran = [row for row in recording.ledger if row["kind"] == "kernel"]
    span = ran[-1]["monotonic_start_ns"] + ran[-1]["duration_ns"] - ran[0]["monotonic_start_ns"]
    device = recording.summary["devices"]["0"]
    assert device["first_start_ns"] == pytest.approx(ran[0]["monotonic_start_ns"], abs=50_000)
    assert device["span_ns"] == pytest.approx(span, abs=50_000)


@pytest.mark.parametrize(
    ("quirk", "causes"),
    [
        ("drops", ["cupti_records_dropped", "launches_without_kernel"]),
        ("lost-kernels", ["launches_without_kernel"]),
        ("zero-times", ["untimed_device_records"]),
        ("reversed-times", ["untimed_device_records"]),
        ("pool-exhaustion=8", ["untimed_device_records"]),
    ],
)
def test_lost_records_are_counted_and_their_steps_marked(tmp_path, quirk, causes):
    recording = launches(tmp_path, quirk)
    spoiled = recording.spoiled(quirk.partition("=")[0])
    assert spoiled
    recording.assert_equals_ledger(without=spoiled)
    short = [step["device_events"] < 10 for step in recording.steps]
    assert [step["missing_kernels"] for step in recording.steps] == short
    expected = dict.fromkeys(causes, len(spoiled)) | {"steps_missing_kernels": sum(short)}
    assert recording.summary["lost"] == expected
    lost = recording.result.stderr.partition("The recording is incomplete (")[2]
    assert f"{causes[0].replace('_', ' ')}: {len(spoiled)}, " in lost


def test_kernels_without_a_launch_count_but_have_no_step(tmp_path):
    recording = launches(tmp_path, "orphans")
    orphans = len(recording.spoiled("orphans"))
    recording.assert_equals_ledger()
    assert recording.summary["device_events_without_launch"] == orphans > 0
    assert sum(step["device_events"] for step in recording.steps) == 100 - orphans


def test_a_kernel_running_at_exit_holds_back_nothing_else(tmp_path):
    recording = workload(tmp_path, "linger", count=60_000)
    recording.assert_equals_ledger(without=recording.spoiled("forced-flush"))
    assert recording.summary["lost"] == {"untimed_device_records": 1}


@pytest.mark.parametrize(
    ("code", "reason"), [(15, "newer than the driver"), (39, "another profiler"), (999, "999")]
)
def test_a_refusal_costs_one_warning(tmp_path, code, reason):
    recording = launches(tmp_path, f"cupti-error={code}")
    (warning,) = warnings(recording.result)
    assert reason in warning
    assert recording.summary["lost"] == {"steps_missing_kernels": 10}
    assert recording.ops()["forward"]["run_count"] == 5


def test_steps_after_losing_cupti_stay_out_of_averages(tmp_path):
    recording = launches(tmp_path, "fatal-error=45")
    assert len(warnings(recording.result)) == 1
    assert [step["missing_kernels"] for step in recording.steps] == [False] * 4 + [True] * 6
    mean, whole = recording.ops()["forward"], recording.ops("--step", 1)["forward"]
    assert mean["accelerator_exec_micros"] == whole["accelerator_exec_micros"]
    assert "No kernels were recorded after the first" in recording.result.stderr


def test_a_profiler_that_does_not_subscribe_takes_nothing_from_us(tmp_path):
    assert_whole(launches(tmp_path, "takeover=45"))


def test_a_call_that_spans_a_takeover_is_not_left_open(tmp_path):
    recording = workload(tmp_path, "waiter", "--quirk=takeover=5", status=3)
    assert_whole(recording)
    assert recording.summary["open_ops"] == []


@pytest.mark.parametrize("folder", ["nvidia/cuda_cupti/lib", "nvidia/cu13/lib", "../.."])
def test_the_cupti_of_pythons_packages_is_preferred_to_the_toolkits(tmp_path, folder):
    """Whichever copy is loaded first also serves a framework that is imported later."""
    packages, toolkit = tmp_path / "lib/python3/site-packages", tmp_path / "cuda"
    for place in (packages, packages / folder, toolkit / "lib64"):
        place.mkdir(parents=True, exist_ok=True)
    own = shutil.copy(BUILD / "lib/simgpu/13.2/libcupti.so.13", (packages / folder).resolve())
    shutil.copy(own, toolkit / "lib64")
    extension = shutil.copy(BUILD / "lib/libtest-strange-tensorflow.so", packages)
    script = f"""
from ctypes import CDLL
CDLL({extension!r}), CDLL("libcuda.so.1").cuInit(0)
print(*{{line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line}})
"""
    simgpu = ["--no-cupti", "--cuda", 13]
    job = record(tmp_path, sys.executable, "-c", script, simgpu=simgpu, env={"CUDA_HOME": toolkit})
    assert job.result.stdout == f"{own}\n"
    assert not warnings(job.result)


def test_another_tool_keeps_its_injection(tmp_path):
    recording = workload(tmp_path, "launches", env={"CUDA_INJECTION64_PATH": "libm.so.6"})
    (warning,) = warnings(recording.result)
    assert "CUDA_INJECTION64_PATH" in warning
    assert recording.summary["lost"] == {"steps_missing_kernels": 10}


def test_a_driver_that_never_injects_leaves_the_rest(tmp_path):
    recording = launches(tmp_path, "no-injection")
    assert (len(recording.steps), recording.summary["cupti_version"]) == (10, None)


def ledger_peaks(ledger):
    live, peaks = collections.Counter(), collections.Counter()
    for row in ledger:
        if row["kind"] in ("alloc", "free"):
            device = str(row["device"])
            live[device] += row["bytes"] if row["kind"] == "alloc" else -row["bytes"]
            peaks[device] = max(peaks[device], live[device])
    return dict(peaks)


@pytest.mark.parametrize(
    ("scenario", "quirks", "holder"),
    [
        ("allocations", [], "scratch"),
        ("allocations", ["--quirk=unmatched-frees"], "scratch"),
        ("peer", [], "(no op)"),
        ("pool", [], "large"),
        ("reset", [], "(no op)"),
        ("virtual", [], "grow"),
    ],
)
def test_driver_memory_peaks_are_the_ledgers(tmp_path, scenario, quirks, holder):
    recording = workload(tmp_path, scenario, *quirks)
    memory = recording.summary["driver_memory"]
    peaks = {device: figures["peak_allocated_bytes"] for device, figures in memory.items()}
    assert peaks == ledger_peaks(recording.ledger)
    assert memory["0"]["at_peak"]["top_holders"][0]["op"] == holder


def test_remapped_devices_keep_their_uuids(tmp_path):
    def uuids(name, visible):
        env = {"CUDA_VISIBLE_DEVICES": visible}
        recording = record(tmp_path / name, WORKLOAD, "peer", simgpu=["--devices", 3], env=env)
        assert_whole(recording)
        return {key: info["uuid"] for key, info in recording.summary["device_info"].items()}

    plain = uuids("plain", "0,1,2")
    assert len(set(plain.values())) == 3
    assert uuids("remapped", "2,0") == {"0": plain["2"], "1": plain["0"]}


def test_a_peer_copy_flows_between_devices(tmp_path):
    timeline = workload(tmp_path, "peer").timeline(2)
    names = {
        e["pid"]: e["args"]["name"] for e in events(timeline, "M") if e["name"] == "process_name"
    }
    ends = [e for phase in "sf" for e in events(timeline, phase) if e["name"] == "copy"]
    assert [names[end["pid"]][:5] for end in ends] == ["gpu:0", "gpu:1"]


def test_overlapping_streams_are_busy_less_than_their_sum(tmp_path):
    recording = workload(tmp_path, "streams")
    ran = sorted((r["start_ns"], r["end_ns"]) for r in recording.ledger if r["kind"] == "kernel")
    busy = reached = 0
    for start, end in ran:
        busy += max(0, end - max(start, reached))
        reached = max(reached, end)
    assert recording.summary["devices"]["0"]["busy_ns"] == busy


def doctor(*simgpu, status):
    result = run(SIMGPU, *simgpu, "--", STEPTAPE, "doctor", "--self-test", "--json", status=status)
    return {row["check"]: row["status"] for row in json.loads(result.stdout)["checks"]}


def test_the_self_test_passes_and_can_fail():
    checks = doctor(status=0)
    assert (checks["kernels"], checks["result"]) == ("ok", "missing")
    assert doctor("--quirk=lost-kernels", status=1)["kernels"] == "failed"
    assert doctor("--quirk=cupti-error", status=1)["cupti"] == "failed"
    assert doctor("--quirk=no-injection", status=1)["cupti"] == "failed"


def test_doctor_explains_a_missing_driver(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("shadows any real driver")
    assert (
        "(libcuda.so.1) cannot be loaded"
        in run(STEPTAPE, "doctor", env={"LD_LIBRARY_PATH": tmp_path}).stdout
    )


def test_driver_memory_has_no_peak_once_cupti_has_been_off(tmp_path):
    recording = workload(tmp_path, "pool", "--quirk=fatal-error=4")
    assert recording.summary["driver_memory"] == {}
    peaks = [step["memory"]["gpu:0"]["peak_driver_bytes"] for step in recording.steps]
    assert peaks[1] >= 40 << 20 and peaks[-1] is None
    assert "Memory is unknown" in run(STEPTAPE, "memory", recording.folder).stdout
