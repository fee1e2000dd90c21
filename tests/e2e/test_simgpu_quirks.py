"""Each of simgpu's quirks occurs, and each misuse is rejected."""

from __future__ import annotations

import re
import subprocess
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import pytest
from test_simgpu import (
    CLIENT,
    ROOT,
    SIMGPU,
    WORKLOAD,
    by_correlation,
    client_work,
    ledger_work,
    simgpu,
    trace,
)

EXIT_MISUSE = 86

# For each misuse, the scenario and options under which the client commits it.
MISUSES = {
    "constructor": ("idle", ""),
    "forked-child": ("fork", ""),
    "signal-handler": ("idle", ""),
    "after-refusal": ("idle", "--quirk cupti-error=39"),
    "during-teardown": ("launches", "--quirk fatal-error"),
    "flush-in-callback": ("launches", ""),
    "flush-unregistered": ("idle", ""),
    "cuda-in-callback": ("launches", ""),
    "cuda-in-injection": ("idle", ""),
    "misaligned-buffer": ("launches", ""),
    "owned-buffer": ("threads", "--cupti-version 13.2"),
    "dirty-buffer": ("launches", ""),
    "declined-buffer": ("launches", "--cupti-version 12.8"),
    "past-valid-size": ("launches", ""),
    "past-record": ("launches", "--quirk guard-pages --cupti-version 12.8"),
    "freed-name": ("launches", "--quirk guard-pages"),
    "late-clock": ("idle", ""),
    "late-thread-id-type": ("idle", ""),
    "late-per-thread": ("idle", "--cupti-version 13.2"),
    "finalize": ("idle", ""),
    "serial-kernel": ("idle", ""),
    "forced-flush": ("streams 50", ""),
    "mixed-versions": ("idle", "--cupti-version 13.2"),
}


def names_in_help(section: str) -> list[str]:
    text = subprocess.run([SIMGPU, "--help"], capture_output=True, text=True, check=True).stdout
    return re.findall(r"^  (\S+)", text.split(f"\n{section}")[1].split("\n\n")[0], re.MULTILINE)


def test_every_name_is_tested_and_documented() -> None:
    quirks, misuses = names_in_help("Quirks"), names_in_help("Misuses")
    assert misuses == list(MISUSES) and quirks
    manual, tests = (ROOT / "docs/internals/simgpu.md").read_text(), Path(__file__).read_text()
    assert [name for name in quirks + misuses if f"`{name}`" not in manual] == []
    assert [name for name in quirks if not re.search(f'(--quirk |"){name}[=" ]', tests)] == []


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse_is_rejected(tmp_path: Path, misuse: str) -> None:
    scenario, options = MISUSES[misuse]
    if misuse == "constructor":
        script = 'SIMGPU_CLIENT=constructor LD_PRELOAD="$LD_PRELOAD:$1" exec "$0" idle'
        run = simgpu(tmp_path, options, "sh", "-c", script, WORKLOAD, CLIENT, status=EXIT_MISUSE)
    else:
        run = trace(tmp_path, scenario, options, misuse, EXIT_MISUSE)
    assert run.stderr.startswith(f"simgpu: misuse: {misuse}: ")
    assert {line["name"] for line in run.ran("misuse")} == {misuse}
    assert not trace(tmp_path, scenario, options).ran("misuse")


def test_allowed_misuse_is_only_reported(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--allow finalize", "finalize")
    assert [line["name"] for line in run.ran("misuse")] == ["finalize"]
    assert len(run.ran("kernel")) == 100 and not run.saw("kernel")


def test_what_only_looks_like_misuse(tmp_path: Path) -> None:
    trace(tmp_path, "launches", client="synchronize-in-callback")
    trace(tmp_path, "launches", "--quirk guard-pages --cupti-version 13.0", "past-record")
    run = trace(tmp_path, "launches", "--cupti-version 12.9", "declined-buffer")
    assert run.saw("dropped")[0]["counts"] == [len(run.ran("quirk")), 0] != [0, 0]


def test_no_injection(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk no-injection")
    assert run.stdout == "" and len(run.ran("kernel")) == 100


@pytest.mark.parametrize("code", [15, 39, 999])
def test_cupti_error(tmp_path: Path, code: int) -> None:
    run = trace(tmp_path, "launches", f"--quirk cupti-error={code}")
    assert run.saw("subscribed")[0]["result"] == code


@pytest.mark.parametrize(("version", "answer"), [("13.1", 130101), ("13.3", 0)])
def test_failing_cupti_may_not_tell_its_version(tmp_path: Path, version: str, answer: int) -> None:
    run = trace(tmp_path, "idle", f"--quirk cupti-error=999 --cupti-version {version}")
    assert run.saw("subscribed")[0]["version"] == answer


def test_second_subscriber_is_refused(tmp_path: Path) -> None:
    assert trace(tmp_path, "idle", client="subscribe-twice").saw("subscribed")[0]["result"] == 39


def test_takeover_takes_the_first_clients_buffer(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk takeover")
    assert [line["record"] for line in run.ran("quirk")][:1] == [""]
    assert "buffer" in [line["record"] for line in run.ran("quirk")]
    assert not run.saw("complete")


def test_fatal_error_ends_tracing(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk fatal-error=30")
    assert [line["id"] for line in run.saw("state")] == [1] and len(run.saw("kernel")) == 30


def test_completion_can_trail_the_flush(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk late-completion=200")
    assert run.saw("forced")[0]["outstanding"] == 1
    assert client_work(run) == ledger_work(run)


def test_late_records_hold_their_buffer_but_keep_their_times(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk late-records=60000")
    assert [line["outstanding"] for line in run.saw("flushed", "forced")] == [1, 0]
    assert client_work(run) == ledger_work(run)


def test_orphans(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk orphans", "print-calls")
    launches = by_correlation(run.saw("runtime", "driver", "enter", "exit"))
    assert by_correlation(run.saw("kernel")).keys() - launches.keys() == run.spoiled("orphans")


@pytest.mark.parametrize(("quirk", "counted"), [("lost-kernels", False), ("drops", True)])
def test_missing_records(tmp_path: Path, quirk: str, counted: bool) -> None:
    run = trace(tmp_path, "launches", f"--quirk {quirk}")
    missing = by_correlation(run.ran("kernel")).keys() - by_correlation(run.saw("kernel")).keys()
    assert missing == run.spoiled(quirk)
    assert run.saw("dropped")[0]["counts"] == [len(missing) * counted, 0]


@pytest.mark.parametrize("quirk", ["zero-times", "pool-exhaustion"])
def test_untimed_records(tmp_path: Path, quirk: str) -> None:
    run = trace(tmp_path, "launches", f"--quirk {quirk}")
    untimed = {x["correlation"] for x in run.saw("kernel") if x["start"] == x["end"] == 0}
    assert untimed == run.spoiled(quirk) and len(untimed) <= 50


def test_reversed_times(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk reversed-times")
    backwards = {line["correlation"] for line in run.saw("kernel") if line["end"] < line["start"]}
    assert backwards == run.spoiled("reversed-times")


def test_overlapping_times(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk overlapping-times")
    seen = by_correlation(run.saw("kernel"))
    overlapping = {
        second["correlation"]
        for first, second in pairwise(run.ran("kernel"))
        if seen[second["correlation"]]["start"] < first["end_ns"]
    }
    assert overlapping == run.spoiled("overlapping-times")


def test_early_times(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk early-times")
    calls = by_correlation(run.saw("runtime", "driver"))
    kernels = by_correlation(run.saw("kernel"))
    early = {id for id, kernel in kernels.items() if kernel["start"] < calls[id]["start"]}
    assert early == run.spoiled("early-times")


@pytest.mark.parametrize("step_ms", [-5000, 5000])
def test_clock_step_moves_cupti_and_the_process_together(tmp_path: Path, step_ms: int) -> None:
    options = f"--quirk clock-step={step_ms} --quirk clock-step-after=30"
    run = trace(tmp_path, "launches", options, "print-calls")
    assert client_work(run) == ledger_work(run)
    offsets = [line["start_ns"] - line["monotonic_start_ns"] for line in run.ran("kernel")]
    assert offsets == [offsets[0]] * 30 + [offsets[0] + step_ms * 1_000_000] * 70
    seen = [line["realtime"] - line["monotonic"] for line in run.saw("enter")]
    assert [seen[0], seen[-1]] == pytest.approx([offsets[0], offsets[-1]], rel=0, abs=5e8)


def id_steps(tmp_path: Path, options: str) -> list[int]:
    run = trace(tmp_path, "launches", options)
    assert client_work(run) == ledger_work(run)
    ids = [line["correlation"] for line in run.ran("kernel")]
    assert 0 not in ids
    return [second - first for first, second in pairwise(ids)]


def test_ids_have_gaps_wrap_and_reset(tmp_path: Path) -> None:
    assert set(id_steps(tmp_path, "")) == {1, 2}
    assert len(set(id_steps(tmp_path, "--quirk id-gaps"))) > 20
    (wrap,) = [step for step in id_steps(tmp_path, "--quirk id-wrap") if step < 0]
    assert wrap < 10 - 2**32
    steps = id_steps(tmp_path, "--quirk id-reset=40")
    assert [index for index, step in enumerate(steps) if step < 0] == [39]


def test_both_nesting_rules(tmp_path: Path) -> None:
    run = trace(tmp_path, "copies 1", "--quirk nested-records")
    records = Counter(line["correlation"] for line in run.saw("runtime", "driver"))
    assert [records[line["correlation"]] for line in run.ran("memcpy")] == [2, 1, 2]

    run = trace(tmp_path, "copies 1", "--quirk nested-ids")
    copy = min(run.saw("memcpy"), key=lambda line: line["start"])
    assert copy["correlation"] in by_correlation(run.saw("driver"))
    assert copy["correlation"] not in by_correlation(run.saw("runtime"))
    assert copy["runtime_correlation"] in by_correlation(run.saw("runtime"))


def test_awkward_names(tmp_path: Path) -> None:
    run = trace(tmp_path, "launches", "--quirk long-names")
    assert {len(line["name"]) for line in run.saw("kernel")} == {6000}

    run = trace(tmp_path, "launches", "--quirk null-names")
    nameless = {line["correlation"] for line in run.saw("kernel") if not line["pointer"]}
    assert nameless == run.spoiled("null-names")

    run = trace(tmp_path, "launches", "--quirk reused-names", "small-buffers")
    texts, ran = defaultdict(set), by_correlation(run.ran("kernel"))
    for kernel in run.saw("kernel"):
        assert kernel["name"] == ran[kernel["correlation"]]["name"]
        texts[kernel["pointer"]].add(kernel["name"])
    assert max(map(len, texts.values())) == 2


def test_unmatched_frees(tmp_path: Path) -> None:
    run = trace(tmp_path, "allocations 30", "--quirk unmatched-frees")
    assert len(run.saw("free")) == 30 == len(run.saw("alloc")) + len(run.spoiled("unmatched-frees"))


def test_virtual_allocations(tmp_path: Path) -> None:
    run = trace(tmp_path, "virtual")
    assert [line["kind"] for line in run.ran("alloc", "free")] == ["alloc"] * 5 + ["free"] * 5
    assert (len(run.saw("alloc")), len(run.saw("free"))) == (5, 5)
