"""steptape.h and NVTX, in programs with no framework."""

import itertools
import sys

import pytest
from support import GUEST, MARKS, ROOT, ask, environment, events, record, run, steptape, warnings

PAUSE_NS = 2_000_000


def test_marks_do_nothing_without_the_agent(tmp_path):
    assert run(MARKS, "api", cwd=tmp_path).stdout == "done\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-std=c++11", "-xc++"]])
def test_the_header_is_strict_c_and_cpp(tmp_path, compiler):
    source = tmp_path / "user.c"
    source.write_text("#include <steptape.h>\nint main(void) { steptape_step(); return 0; }\n")
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-no-pie", f"-I{ROOT}/agent/include"]
    run(*compiler, *flags, source, "-ldl", "-o", tmp_path / "user")
    assert len(record(tmp_path, tmp_path / "user").summary["steps"]) == 1


def test_an_op_has_all_five_times(tmp_path):
    recording = record(tmp_path, MARKS, "api")
    assert (recording.summary["step_rule"], len(recording.summary["steps"])) == ("marks", 5)
    (op,) = events(recording.timeline(2), "X", "op")
    args = op["args"]
    assert args["node"] == "layer/solve"
    times = [args["scheduled_rel_ns"], 0, args["compute_start_rel_ns"], args["compute_end_rel_ns"]]
    times.append(round(op["dur"] * 1000))
    assert all(later - earlier >= PAUSE_NS for earlier, later in itertools.pairwise(times))


def test_nvtx_domains_strings_and_repeats(tmp_path):
    recording = record(tmp_path, MARKS, "nvtx")
    assert (recording.summary["step_rule"], len(recording.summary["steps"])) == ("repeats", 5)
    ranges = {event["name"]: event for event in events(recording.timeline(3), "X", "range")}
    assert set(ranges) == {"iteration", "größe €", "inner", "solver:sweep", "started"}
    inner, sweep = ranges["inner"], ranges["solver:sweep"]
    assert sweep["ts"] + sweep["dur"] - inner["ts"] - inner["dur"] >= PAUSE_NS / 1000
    assert ranges["started"]["args"]["node"] == "iteration/started"


@pytest.mark.full
@pytest.mark.matrix
def test_sizes_come_from_an_old_nccl_too(tmp_path):
    """NCCL 2.18 has fewer payload functions, and another name for a broadcast's size."""
    (nccl,) = environment("torch-oldest").glob("lib/python3.10/*/nvidia/nccl/lib/libnccl.so.2")
    script = f"""
from ctypes import CDLL, c_size_t
nccl, float32 = CDLL({str(nccl)!r}), 7
assert nccl.ncclAllReduce(None, None, c_size_t(1000), float32, 0, None, None)
assert nccl.ncclBroadcast(None, None, c_size_t(50), float32, 0, None, None)
"""
    rows = record(tmp_path, sys.executable, "-c", script).summary["collectives"]
    sizes = {row["node"]: row["bytes"] for row in rows}
    assert sizes == {"NCCL:ncclAllReduce": 4000, "NCCL:ncclBroadcast": 200}


def test_another_tool_keeps_nvtx(tmp_path):
    recording = record(tmp_path, MARKS, "api", env={"NVTX_INJECTION64_PATH": "/other/tool.so"})
    (warning,) = warnings(recording.result)
    assert "NVTX_INJECTION64_PATH" in warning
    assert len(recording.summary["steps"]) == 5


def test_names_stay_text(tmp_path):
    recording = record(tmp_path, MARKS, "names")
    name = 'quote" back\\slash \x1b[31mred\n bad\ufffd\ufffd </script>'
    assert list(recording.ops()) == [name]
    assert [event["name"] for event in events(recording.timeline(0), "X", "range")] == [name]
    for command in (["summary"], ["show", "op"]):
        assert "?[31mred? bad" in steptape(*command, recording.folder).stdout


def test_every_step_of_a_long_run_has_a_row_and_any_can_be_drawn(tmp_path):
    recording = record(tmp_path, GUEST, "steps", 20000, flags=["--max-overhead", "off"])
    assert [row["step"] for row in recording.steps] == list(range(20000))
    kept = ask("export", "--format", "tfprof", "-o", tmp_path / "p.pb", recording.folder)["steps"]
    slowest = max(recording.steps[1:], key=lambda row: row["wall_ns"])["step"]
    assert kept[:100] == list(range(100)) and slowest in kept
    assert kept[-20:] == list(range(19980, 20000))
    assert len(kept) <= 100 + 5 + 1 + 20  # first, slowest, typical and last
    dropped = next(step for step in range(15000, 20000) if step not in kept)
    assert recording.ops("--step", dropped)["work"]["run_count"] == 1
