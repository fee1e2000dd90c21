"""An allocator that is not seen whole has no peak, in any output."""

import json
import re
import sys

import pytest
from support import BUILD, ask, events, record, report_of, steptape, warnings

LIBRARY = BUILD / "lib/libtest-future-tensorflow.so"
SCRIPT = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).run_steps(sys.argv[2].encode(), %d))"
MEBIBYTE = 1 << 20


def record_with(folder, change, uses_gpu=True, **options):
    return record(folder, sys.executable, "-c", SCRIPT % uses_gpu, LIBRARY, change, **options)


def memory_warnings(recording):
    return [line for line in warnings(recording.result) if "memory is not recorded" in line]


def has_peak(output):
    return re.search(r'"peak_\w+_bytes": \d', json.dumps(output))


def assert_has_no_peak(recording, tmp_path):
    summary = recording.summary
    assert (summary["memory"], summary["host_memory"]) == ({}, None)
    assert summary["lost"]["unknown_allocators"] == 1
    assert ask("memory", recording.folder)["devices"] == []
    assert "Memory is unknown" in steptape("memory", recording.folder).stdout
    assert (
        "peak memory" not in recording.result.stderr + steptape("summary", recording.folder).stdout
    )
    assert not ask("show", "op", recording.folder)["root"]["requested_bytes"]
    assert not has_peak(ask("ranks", recording.folder))
    assert not has_peak(recording.steps[3:])
    assert events(recording.timeline(4), "C") == []
    assert '"highest"' not in json.dumps(report_of(tmp_path, recording.folder))


def test_known_allocators_have_their_own_peaks(tmp_path):
    recording = record_with(tmp_path, "nothing")
    assert not memory_warnings(recording)
    peak = recording.summary["memory"]["0"]["peak_allocated_bytes"]
    assert peak == int(recording.result.stdout) == 6 * MEBIBYTE
    assert recording.summary["host_memory"]["peak_allocated_bytes"] == MEBIBYTE
    assert has_peak(recording.steps[3:]) and has_peak(ask("ranks", recording.folder))
    assert events(recording.timeline(4), "C")
    assert '"highest"' in json.dumps(report_of(tmp_path, recording.folder))


@pytest.mark.parametrize(
    "change",
    [
        "new way to find a chunk",
        "new way to allocate",
        "new way to free",
        "new constructor",
        "new GPU allocator",
    ],
)
def test_a_gpu_allocator_that_is_not_seen_whole_has_no_peak(tmp_path, change):
    recording = record_with(tmp_path, change)
    assert len(memory_warnings(recording)) == 1
    assert_has_no_peak(recording, tmp_path)


def test_the_drivers_pool_has_no_peak_without_cupti(tmp_path):
    env = {"TF_GPU_ALLOCATOR": "cuda_malloc_async"}
    assert_has_no_peak(record_with(tmp_path, "new GPU allocator", env=env), tmp_path)


@pytest.mark.parametrize("change", ["new host allocator", "new allocator for ops", "new host free"])
def test_a_host_allocator_that_is_not_seen_whole_has_no_peak(tmp_path, change):
    recording = record_with(tmp_path, change, uses_gpu=False)
    assert len(memory_warnings(recording)) == 1
    assert_has_no_peak(recording, tmp_path)


def test_an_unknown_host_allocator_leaves_the_gpu_its_peak(tmp_path):
    summary = record_with(tmp_path, "new host allocator").summary
    assert summary["memory"]["0"]["peak_allocated_bytes"] == 6 * MEBIBYTE
    assert summary["host_memory"] is None
