"""No variable or argument of the job reaches any file that steptape writes."""

import collections
import ctypes
import shlex
import shutil
import struct
import sys

import pytest
from support import (
    AGENT,
    GUEST,
    RESULTS,
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    WORKLOAD,
    python,
    record,
    run,
    steptape,
    warnings,
)

SECRET = "hunter2"
RECORDS = 1
FILE_HEADER_BYTES, CHUNK_HEADER = 16, struct.Struct("<4s5I")


def chunks_of(data):
    """The type and the contents of each chunk."""
    zstd, at = ctypes.CDLL("libzstd.so.1"), FILE_HEADER_BYTES
    while at < len(data):
        _, kind, stored, raw, *_ = CHUNK_HEADER.unpack_from(data, at)
        at += CHUNK_HEADER.size + stored
        chunk, sizes = ctypes.create_string_buffer(raw), ctypes.c_size_t
        assert zstd.ZSTD_decompress(chunk, sizes(raw), data[at - stored : at], sizes(stored)) == raw
        yield kind, chunk.raw


def unpacked(data):
    """Tapes and digests are compressed, and would hide anything from a plain search."""
    if not data.startswith((b"STEPTAPE", b"STDIGEST")):
        return data
    return data + b"".join(raw for _, raw in chunks_of(data))


def files_with(text, folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.name for path in files if text.encode() in unpacked(path.read_bytes())}


def assert_kept_out(folder, harmless):
    """`harmless` shows that the search sees into each kind of file."""
    assert files_with(harmless, folder) >= {"000000.segment", "digest", "report.html"}
    assert files_with(SECRET, folder) == set()
    assert SECRET not in steptape("summary", "--json", folder).stdout


@pytest.mark.parametrize("bare", [False, True], ids=["run", "preload"])
def test_plain_arguments_and_variables(tmp_path, bare):
    env = {"KEY": SECRET, SECRET: 1, "RANK": SECRET, "STEPTAPE_MAX_SIZE": SECRET if bare else "1G"}
    recording = record(tmp_path, GUEST, "steps", 2, f"--token={SECRET}", env=env, bare=bare)
    assert_kept_out(recording.folder, "work")
    assert files_with("work", recording.folder) >= set(RESULTS)


def test_the_injection_paths_of_another_tool(tmp_path):
    env = {"CUDA_INJECTION64_PATH": f"/{SECRET}.so", "NVTX_INJECTION64_PATH": f"/{SECRET}.so"}
    assert_kept_out(record(tmp_path, GUEST, "steps", 2, env=env).folder, "another tool has set")


@pytest.mark.parametrize(
    ("target", "cause"),
    [("/absent.so", "STEPTAPE_CUPTI names"), (AGENT, "library has no cupti")],
)
def test_the_path_of_a_cupti_that_cannot_be_used(tmp_path, target, cause):
    (chosen := tmp_path / f"{SECRET}.so").symlink_to(target)
    env = {"STEPTAPE_CUPTI": chosen}
    assert_kept_out(record(tmp_path, WORKLOAD, "launches", simgpu=[], env=env).folder, cause)


def test_a_variable_in_the_folders_name_stays_out_of_warnings(tmp_path):
    """With no program beside it and a stop file in its way, the agent has two things to say."""
    folder = tmp_path / SECRET
    folder.mkdir()
    (folder / "stop").touch()
    env = {"LD_PRELOAD": shutil.copy(AGENT, tmp_path), "STEPTAPE_OUTPUT": "%q{KEY}", "KEY": SECRET}
    result = run(GUEST, "children", env=env, cwd=tmp_path)
    assert len(warnings(result)) == 2 and f"steptape summary {folder}" in result.stderr
    assert files_with("cannot start", folder) and files_with("stop file", folder)
    assert files_with(SECRET, folder) == set()


@pytest.mark.parametrize("bare", [False, True], ids=["run", "preload"])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_variable_in_a_folders_name_stays_out_of_the_results(tmp_path, bare, rank):
    env = {"STEPTAPE_OUTPUT": "%q{KEY}", "STEPTAPE_SPOOL": "spool-%q{KEY}", "RANK": rank}
    env |= {"KEY": f"it's {SECRET}"} | ({"LD_PRELOAD": AGENT} if bare else {})
    result = run(*([] if bare else [STEPTAPE, "run"]), GUEST, "steps", 2, env=env, cwd=tmp_path)
    out = tmp_path / env["KEY"]
    assert files_with("work", out) >= set(RESULTS) and files_with("steps", out) >= {"summary.txt"}
    assert files_with(SECRET, out) == set()
    (tape,) = out.glob("tape-*")
    assert SECRET not in str((tape / "spool").readlink())
    # The job's stderr is still told where the results are.
    (profile,) = out.rglob("profile.pb")
    place, command = result.stderr.splitlines()[-2:]
    assert place == f"Report: {out}/report.html"
    assert shlex.split(command) == ["Next:", "steptape", "summary", str(profile.parent)]


def test_a_variable_stays_out_of_a_warning_about_the_results(tmp_path):
    env = {"STEPTAPE_OUTPUT": "%q{KEY}", "KEY": SECRET}
    script = f"ulimit -f 8; exec {STEPTAPE} run {GUEST} steps 100"
    assert "cannot write" in run("bash", "-c", script, env=env, cwd=tmp_path).stderr
    assert files_with("cannot write", tmp_path) == {"summary.txt"}
    assert files_with(SECRET, tmp_path) == set()


def test_a_process_title(tmp_path):
    """As setproctitle does, this overwrites argv[0] and renames the thread."""
    code = """
import collections
import ctypes, sys
process, title = ctypes.CDLL(None), f"rank0 {sys.argv[1]}\\0".encode()
ctypes.memmove(ctypes.c_void_p.in_dll(process, "program_invocation_short_name"), title, len(title))
process.prctl(15, title)
table = (ctypes.c_void_p * 4).in_dll(process, "steptape_api_table")
ctypes.CFUNCTYPE(None, ctypes.c_char_p)(table[2])(b"work")
for range_pop_then_step in (3, 1):
    ctypes.CFUNCTYPE(None)(table[range_pop_then_step])()
"""
    recording = record(tmp_path, sys.executable, "-c", code, SECRET)
    assert_kept_out(recording.folder, "work")
    assert "digest" in files_with("rank0", recording.folder)
    assert recording.summary["program"].startswith("python")


def test_a_spool_that_fails_is_not_quoted(tmp_path):
    env = {"STEPTAPE_SPOOL": "/dev/null/%q{KEY}", "KEY": SECRET}
    assert_kept_out(
        record(tmp_path, GUEST, "children", env=env, bare=True).folder,
        "cannot write to the --spool",
    )


def test_the_self_test_leaves_nothing_and_repeats_nothing(tmp_path):
    env = {"KEY": SECRET, "TMPDIR": tmp_path}
    result = run(SIMGPU, "--", STEPTAPE, "doctor", "--self-test", env=env, cwd=tmp_path)
    assert "200 of 200" in result.stdout and SECRET not in result.stdout + result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.full
def test_code_on_the_command_line_and_an_exceptions_message(tmp_path):
    code = f"""
import os, sys, threading, torch
{SECRET} = torch.nn.Linear(2, 2)
thread = threading.Thread(target=lambda: {SECRET}(torch.ones(2)))
thread.start(), thread.join(), {SECRET}(torch.ones(2))
raise PermissionError("CUDA out of memory", os.environ["KEY"], sys.argv)
"""
    job = [python("torch-cu13"), "-c", code, SECRET]
    recording = record(tmp_path, *job, env={"KEY": SECRET}, flags=["--shapes"], status=1)
    assert_kept_out(recording.folder, "PermissionError")


def fields_in(segment):
    """Every value that a field of a record has had, read as docs/internals/formats.md describes."""
    data, values = segment.read_bytes(), set()
    for kind, raw in chunks_of(data):
        stream, last = iter(raw), collections.defaultdict(int)
        for record_kind in stream if kind == RECORDS else ():
            _, mask = next_varint(stream), next_varint(stream)
            for field in (bit for bit in range(32) if mask >> bit & 1):
                change = next_varint(stream)
                last[record_kind, field] += change >> 1 ^ -(change & 1)
                values.add(last[record_kind, field])
    return values


def next_varint(stream):
    byte = next(stream)
    return byte if byte < 0x80 else byte & 0x7F | next_varint(stream) << 7


def test_a_number_that_an_op_is_given(tmp_path):
    job = python("torch-cu13"), SCRIPTS / "flop_jobs.py", "lookalikes"
    (segment,) = record(tmp_path, *job, env={"DEVICE": "cpu"}).folder.rglob("*.segment")
    values = fields_in(segment)
    assert 4096 * 4096 in values
    assert 987654321 not in values
