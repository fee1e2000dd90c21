"""What a user sees: on a terminal of some width, as CSV, and when a job's names are hostile."""

import contextlib
import csv
import fcntl
import io
import json
import os
import pty
import re
import shlex
import shutil
import struct
import subprocess
import termios
import threading
import time
import unicodedata

import pytest
from shaped_traces import repeat
from support import READER, ROOT, WORKLOAD, ask, record, run, steptape
from traces import ALL_REDUCE, Trace

pytestmark = pytest.mark.sanitized

COLOUR = re.compile("\x1b\\[[0-9;]*m")
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
LONG = "start_of_" + "a_very_long_name_" * 12 + "and_its_end"
WIDE = "注意力" * 30
COMBINING = "e\u0301" * 90
SPACING_MARKS = "\u0915\u093e" * 45
HOSTILE = "x\x1b]0;title\x07\x9b2J\u202eevil\x7f\r\n"
QUOTED = 'a,"b";c'
FORMULAS = ["=cmd|'/c calc'!A1", "+1", "-1", "@SUM(A1)", " =1", "\uff1d1"]
COMMANDS = (
    "run summary advise steps show memory path ranks diff timeline export report top keep doctor"
    " efficiency"
)
TABLES = [
    ["summary"],
    ["advise", "--all"],
    ["steps"],
    ["steps", "--split"],
    *(["show", view, "--all"] for view in ("scope", "op", "graph", "code", "kernel")),
    ["memory"],
    ["memory", "--by", "module"],
    ["memory", "--nodes"],
    ["path", "--all"],
    ["ranks"],
    ["efficiency", "--all"],
]


def write_trace(path, names, rank=0):
    trace = Trace(distributedInfo={"rank": rank, "world_size": 2})
    for step in range(4):
        start = step * 10_000
        trace.step(step + 1, start, start + 10_000)
        for i, name in enumerate(names):
            at = start + 100 + 500 * i
            trace.launch(name, at, at + 20, at + 120 + i, kernel=name)
            held = 1000 * (step * len(names) + i + 1)
            block = {"Device Type": 1, "Device Id": 0, "Addr": held, "Bytes": 1000}
            trace.op("[memory]", at + 1, at + 1, **block, **{"Total Allocated": held})
            trace.events[-1]["ph"] = "i"
        at = start + 8000 + 900 * rank
        trace.launch("nccl:all_reduce", at, at + 20, start + 9500, kernel=ALL_REDUCE)
    return trace.save(path)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    for rank in range(2):
        names = [LONG, WIDE, COMBINING, SPACING_MARKS, HOSTILE, "INVALID", QUOTED, *FORMULAS]
        path = write_trace(folder / f"rank{rank}.json", names, rank)
        path.write_bytes(path.read_bytes().replace(b"INVALID", b"bad\xff\xc0\x9b"))
    return folder


def on_terminal(*arguments, width=80, env=None, stdout=None, cwd=None):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, width, 0, 0))
    variables = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    shown = b""
    with subprocess.Popen(
        [str(word) for word in (READER, *arguments)],
        stdout=stdout or terminal,
        stderr=terminal,
        cwd=cwd,
        env=variables | {"TERM": "xterm"} | (env or {}),
    ) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how a terminal says that its program has gone
            while chunk := os.read(screen, 1 << 16):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0, shown
    return shown.decode().replace("\r\n", "\n")


def plain(*arguments, **options):
    return COLOUR.sub("", on_terminal(*arguments, **options))


def columns(text):
    widths = (1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
    return sum(widths) - sum(bool(unicodedata.combining(c)) for c in text)


def table(*arguments):
    output = subprocess.run(
        [str(word) for word in (READER, *arguments, "--csv")], capture_output=True, check=True
    ).stdout.decode()
    assert output.endswith("\r\n") and not UNSAFE.search(output.replace("\r\n", ""))
    assert output.count("\n") == output.count("\r\n")
    heading, *rows = csv.reader(io.StringIO(output, newline=""), strict=True)
    return [dict(zip(heading, row, strict=True)) for row in rows]


@pytest.mark.parametrize("width", [60, 80, 160])
def test_reports_fit_the_window_and_names_cannot_drive_it(job, width):
    for arguments in [*TABLES, ["diff", "--all", "."]]:
        report, _, _ = plain(*arguments, ".", width=width, cwd=job).rpartition("\nNext: ")
        assert report and not UNSAFE.search(report), arguments
        # A sentence keeps a name whole, even one that is wider than the window.
        lines = [line for line in report.splitlines() if not re.match(r" *\S+$", line)]
        assert max(map(columns, lines)) <= width, report


def test_a_shortened_path_keeps_its_innermost_module_and_op(tmp_path):
    ends = [f"/mlp/{name}_proj/aten::linear_grad/MmBackward0" for name in ("gate", "up", "down")]
    names = [
        f"gradients{i}/LlamaForCausalLM/model/decoder/block{end}" for i, end in enumerate(ends)
    ]
    text = plain("summary", write_trace(tmp_path / "t.json", names), width=100)
    assert all(re.search(rf"\.\.\.\S*{end}\n", text) for end in ends), text


def test_names_that_would_be_shortened_alike_are_printed_whole(tmp_path):
    names = [f"{'a' * 50}_{word}_{'z' * 50}" for word in ("gate", "up")]
    other = f"{'b' * 50}_down_{'z' * 50}"
    text = plain("summary", write_trace(tmp_path / "t.json", [*names, other]), width=100)
    nodes = "".join(text.partition("Top nodes")[2].partition("\n\n")[0].split())
    assert all(name in nodes for name in names) and "b...z" in nodes, text


def test_a_narrow_table_keeps_the_op_and_its_line(tmp_path):
    folder = shutil.copytree(ROOT / "tests/recordings/h100/hang", tmp_path / "run")
    blocks = plain("memory", folder, width=60).partition("Largest blocks")[2]
    assert "aten::empty (spinning.py:70)" in blocks


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_roofline_wraps_names_and_keeps_them_whole(tmp_path, width):
    def step(trace):
        for name in (LONG, WIDE, COMBINING, HOSTILE, "a/long/path/" * 12):
            trace.within(name, lambda: trace.mm(4096, 500))
        trace.run("mine::op", HOSTILE, 10, [8])

    repeat(tmp_path / "trace.json", step)
    report = plain("efficiency", "--unfold", "trace.json", width=width, cwd=tmp_path)
    report = report.rpartition("\nNext: ")[0]
    assert not UNSAFE.search(report)
    assert max(map(columns, report.splitlines())) <= width, report
    assert all(name in "".join(report.split()) for name in (LONG, WIDE, COMBINING))
    assert report.count("bfloat16[4096, 4096]") == 10


@pytest.mark.parametrize("width", [60, 61, 80])
def test_names_are_shortened_in_the_middle_to_the_last_column(job, width):
    lines = plain("show", "kernel", "--all", job / "rank0.json", width=width).splitlines()
    for pattern in (
        r"  start_of_\w+\.\.\.\w+and_its_end$",
        r"  [注意力]+\.\.\.[注意力]+$",
        "  (e\u0301)+\\.\\.\\.(e\u0301)+$",
        "  [\u0915\u093e]+\\.\\.\\.[\u0915\u093e]+$",
    ):
        line = next(line for line in lines if re.search(pattern, line))
        assert width - 1 <= columns(line) <= width


def test_a_table_in_parts_loses_no_column(job):
    def cells(width):
        lines = plain("steps", "--split", job / "rank0.json", width=width).splitlines()
        return [line.split()[2:] for line in lines if line.split()[:2] == ["2", "gpu:0"]]

    (whole,), parts = cells(160), cells(40)
    assert len(parts) > 1 and [cell for part in parts for cell in part] == whole


def test_colour_is_only_for_a_terminal_that_wants_it(job):
    coloured = on_terminal("summary", job)
    assert COLOUR.search(coloured)
    assert on_terminal("summary", job, env={"NO_COLOR": ""}) == coloured
    for refusal in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert on_terminal("summary", job, env=refusal) == COLOUR.sub("", coloured)
    assert "\x1b" not in steptape("summary", job, env={"TERM": "xterm"}).stdout
    for option in ("--json", "--csv"):
        assert not re.search("\x1b|Next:", on_terminal("summary", option, job))


def test_long_times_and_large_sizes_get_units_of_their_own(tmp_path):
    trace = Trace()
    trace.step(1, 0, 900_000_000)
    trace.step(2, 900_000_000, 11_700_000_000)
    block = {"Device Type": 1, "Addr": 1, "Bytes": 2 * 10**12, "Total Allocated": 2 * 10**12}
    trace.op("[memory]", 5, 5, **block)
    trace.events[-1]["ph"] = "i"
    text = steptape("steps", trace.save(tmp_path / "t.json")).stdout
    assert "15.0 min" in text and "3.00 h" in text and "2.00 TB" in text


@contextlib.contextmanager
def slow_pipe(path, before_pause, after_pause):
    def feed():
        with path.open("wb") as pipe:
            pipe.write(before_pause)
            pipe.flush()
            time.sleep(0.6)
            pipe.write(after_pause)

    os.mkfifo(path)
    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    yield path
    feeder.join()


def test_a_long_read_shows_a_bar_and_erases_it(job, tmp_path):
    content = (job / "rank0.json").read_bytes()
    with slow_pipe(tmp_path / "slow", b"", content) as pipe, (tmp_path / "out").open("w") as out:
        shown = on_terminal("summary", pipe, job / "rank1.json", width=60, stdout=out)
    _, *frames, blank, rest = shown.split("\r")
    assert re.match(r"\d+ s, reading .*slow", frames[0])
    assert all(columns(frame) < 60 for frame in frames)
    assert (blank, rest) == (" " * max(map(columns, frames)), "")
    report = (tmp_path / "out").read_text()
    assert "rank 1" in report and "reading" not in report and "Next:" not in report

    with slow_pipe(tmp_path / "unwatched", b"", content) as pipe:
        assert steptape("summary", pipe).stderr == ""


def test_the_bar_gives_the_share_of_the_whole_input(job, tmp_path):
    # All its events come before the pause, so the next news is that the first of two is parsed.
    with slow_pipe(tmp_path / "p", b'{"traceEvents": []}'.ljust(300 << 10), b"") as pipe:
        shown = on_terminal("steps", pipe.name, job / "rank1.json", cwd=tmp_path)
    assert re.match(r"\r\[#{9} {17}\]  35% reading p\r", shown)


def test_csv_has_the_exact_figures_of_json(job):
    first = job / "rank0.json"
    steps = [step for process in ask("steps", job)["processes"] for step in process["steps"]]
    assert [(int(row["wall_ns"]), int(row["compute_ns"])) for row in table("steps", job)] == [
        (step["wall_ns"], step["time_split"]["0"]["compute_ns"]) for step in steps
    ]
    assert [int(row["peak_allocated_bytes"]) for row in table("summary", job)] == [52_000] * 2
    for command, key, column in (
        ("ranks", "ranks", "waiting_ns"),
        ("path", "nodes", "total_ns"),
        ("advise", "findings", "evidence"),
    ):
        expected = [UNSAFE.sub("?", str(row[column])) for row in ask(command, job)[key]]
        assert expected and [row[column] for row in table(command, job)] == expected
    (device,) = ask("memory", first)["devices"]
    assert [int(row["bytes"]) for row in table("memory", first)] == [
        holder["bytes"] for holder in device["holders"]
    ]
    assert sum(int(row["requested_bytes"]) for row in table("memory", "--nodes", first)) == 13_000
    kernels = {row["name"]: row for row in table("show", "kernel", first) if row["depth"] == "1"}
    assert kernels[LONG]["total_accelerator_exec_ns"] == "100000"
    assert kernels[WIDE]["total_accelerator_exec_ns"] == "101000"
    (change,) = [
        row
        for row in table("diff", first, job / "rank1.json")
        if (row["figure"], row["name"]) == ("device_ns_by_kernel", ALL_REDUCE)
    ]
    assert (change["before"], change["after"], change["change"]) == ("1480000", "580000", "-900000")


def test_csv_of_a_recording_says_on_stderr_that_it_is_simulated(tmp_path):
    folder = record(tmp_path, WORKLOAD, "copies", simgpu=[]).folder
    for arguments in [*TABLES, ["top"], ["diff", folder]]:
        result = steptape(*arguments, folder, "--csv")
        assert "SIMULATED" in result.stderr and "SIMULATED" not in result.stdout, arguments
    assert table("top", folder)[0]["step"] == "4"


def test_csv_of_tfprof_has_its_figures(reference):
    folder = reference / "data/tfprof/generated/convnet_adam"
    nodes = ask("show", "op", folder)["nodes"]
    rows = {row["name"]: row for row in table("show", "op", "--select", "op_types", folder)}
    assert nodes and all(
        int(rows[name]["exec_ns"]) == 1000 * node.get("exec_micros", 0)
        for name, node in nodes.items()
    )
    assert table("advise", folder)[0]["name"] == "Relu"


def test_names_in_csv_are_whole_and_no_formulas(job):
    for arguments in TABLES:
        for row in table(*arguments, job):
            assert not any(re.match(" *[-=+@\uff1d]", cell) for cell in row.values()), row
    names = {row["name"] for row in table("show", "op", job)}
    assert names >= {LONG, WIDE, COMBINING, QUOTED, "x?]0;title??2J?evil???", "bad" + "\ufffd" * 3}
    assert {row["name"] for row in table("show", "kernel", job)} >= {"'" + f for f in FORMULAS}


def test_json_is_safe_to_print_and_gives_names_back(job, tmp_path):
    texts = [steptape(*arguments, "--json", job).stdout for arguments in TABLES]
    texts.append(steptape("memory", "--history", job).stdout.splitlines()[3])
    for writer in (["timeline"], ["export", "--format", "kineto"]):
        steptape(*writer, "-o", tmp_path / "out.json", job)
        texts.append((tmp_path / "out.json").read_bytes().decode())
        assert HOSTILE in [event["name"] for event in json.loads(texts[-1])["traceEvents"]]
    for text in texts:
        assert json.loads(text) and not UNSAFE.search(text.replace("\t", ""))
    assert HOSTILE in ask("show", "kernel", job)["nodes"]


def test_invalid_bytes_that_no_reader_has_mended_stay_text(tmp_path):
    (tmp_path / "graph").write_bytes(rb'node { name: "=a\377\302\233\033b" op: "\342\200\256Op" }')
    for options in (["--all"], ["--csv"], ["--json", "--select", "occurrence,op_types"]):
        text = steptape("show", "scope", *options, "--graph", tmp_path / "graph").stdout
        assert "=a" in text and not UNSAFE.search(text.replace("\t", ""))
    message = steptape(
        "summary", os.fsdecode(b"no\xff\x1b[2J\xc2\x9b\xe2\x80\xae"), status=2
    ).stderr
    assert message.startswith("steptape: no??[2J??: No such file")


@pytest.mark.parametrize("name", ["it's $HOME *", "-dash", os.fsdecode(b"\x1b[2J\xff\n'\\")])
def test_the_next_command_runs_as_printed(job, tmp_path, name):
    (tmp_path / name).symlink_to(job)
    writers = [["timeline", "-o", "t.json"], ["export", "--format", "tfprof", "-o", "p.pb"]]
    for arguments in [*TABLES, *writers, ["diff", job]] if "$" in name else [["steps"]]:
        last = steptape(*arguments, "--", name, cwd=tmp_path).stdout.splitlines()[-1]
        assert last.startswith("Next: ") and not UNSAFE.search(last)
        assert "\nNext: " in run("bash", "-c", last.removeprefix("Next: "), cwd=tmp_path).stdout


def test_the_next_command_follows_from_the_report_and_keeps_the_options(job):
    def advice(*arguments):
        return shlex.split(steptape(*arguments, job).stdout.splitlines()[-1])[2:-1]

    assert advice("summary") == ["ranks"]
    assert advice("ranks") == ["summary", "--rank", "1"]
    chosen = ["--rank", "1", "--step-marker", "^nccl.*$"]
    assert advice("summary", *chosen) == ["advise", *chosen]
    assert advice("show", "op", "--step", 2) == ["show", "kernel", "--step", "2"]


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_has_examples_and_fits(command):
    text = steptape("help", command).stdout
    assert text == steptape(command, "--help").stdout
    assert f"\nExamples:\n  steptape {command}" in text
    narrow = plain("help", command, width=60)
    assert max(map(columns, narrow.splitlines())) <= 60
    assert narrow.replace("\\\n", "").split() == text.split()


def test_the_version():
    assert re.fullmatch(r"steptape \d+\.\d+\.\d+\n", steptape("--version").stdout)


@pytest.mark.parametrize(
    ("typed", "ending"),
    [
        ("sumary", "did you mean summary?"),
        ("mem", "did you mean memory?"),
        ("help tiemline", "did you mean timeline?"),
        ("version", "did you mean --version?"),
        ("kernel", "did you mean show kernel?"),
        (".", "did you mean summary .?"),
        ("xyzzy", "see `steptape --help`"),
        ("steps --slpit", "did you mean --split?"),
        ("run --max-sise=1G", "did you mean --max-size?"),
        ("steps --xyzzy", "see `steptape steps --help`"),
        ("steps --json=yes", "--json takes no value"),
        ("steps --json --csv", "choose one of --json and --csv"),
        ("show kernl", "did you mean kernel?"),
        ("show op --select bytes,mircos", "did you mean micros?"),
        ("show op --order-by nmae", "did you mean name?"),
        ("timeline --view scop", "did you mean scope?"),
        ("export --format run_metadata", "did you mean run-metadata?"),
        ("memory --by modules", "did you mean module?"),
    ],
)
def test_a_slip_gets_a_suggestion(tmp_path, typed, ending):
    assert steptape(*typed.split(), cwd=tmp_path, status=2).stderr.endswith(ending + "\n")
