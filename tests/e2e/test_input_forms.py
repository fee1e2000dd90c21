"""Files as people have them: in other encodings and layouts, piped, and damaged."""

import gzip
import json
import random
import re
import shlex

import pytest
from support import READER, ask, run, steptape, warnings
from traces import Trace

pytestmark = pytest.mark.sanitized

NAME = "é€😀"
GRAPH = f"""# a comment
node {{
  name: "{NAME}"
  op: "VariableV2"
  attr {{ key: "shape" value {{ shape {{ dim {{ size: 6 }} }} }} }}
}}
"""
STEP = f"""step_stats {{
  dev_stats {{
    device: "/cpu:0"
    node_stats {{ node_name: "{NAME}" all_start_micros: 5 op_end_rel_micros: 26 }}
  }}
}}
"""
LOG = "".join(
    f"2026-01-02 03:04:05.00000{i}: I log_memory.cc:34] __LOG_MEMORY__ MemoryLogRawAllocation {{ "
    f'operation: "{NAME}" num_bytes: 100 allocation_id: {i} allocator_name: "GPU_0_bfc" }}\n'
    for i in range(1, 4)
)
CHATTER = "I0102 03:04:05 train.py:7] starting\nsteps: 100\n\x1b[32m 50%\x1b[0m\r{'lr': 1}\n"


def sample_trace(*names):
    trace = Trace(distributedInfo={"rank": 3})
    for i, name in enumerate(names):
        trace.launch(name, 100 * i, 100 * i + 20, 100 * i + 46)
    return {**trace.header, "traceEvents": trace.events}


TRACE = json.dumps(sample_trace(NAME), indent=2, ensure_ascii=False)
# Each with a figure that its one node has.
TEXTS = {
    "trace": (TRACE, "accelerator_exec_micros", 26),
    "step": (STEP, "exec_micros", 26),
    "graph": (GRAPH, "parameters", 6),
    "log": (LOG, "requested_bytes", 300),
}
FORMS = {
    "plain": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "across blocks": lambda text: (" " * (32768 - text.index("😀")) + text).encode("utf-16"),
    "one line": lambda text: re.sub(r"#.*|\n *", " ", text).encode(),
}
PACKINGS = [
    bytes,
    gzip.compress,
    lambda data: gzip.compress(data[:1]) + gzip.compress(data[1:]) + bytes(512),
]


def piped(path, *arguments, before="", **options):
    words = shlex.join(map(str, [READER, *arguments]))
    return run("bash", "-c", f"{before} cat {shlex.quote(str(path))} | {words}", **options)


def nodes_in(result):
    return json.loads(result.stdout)["nodes"]


@pytest.mark.parametrize("kind", TEXTS)
def test_every_form_of_a_text_gives_the_same_from_a_file_and_a_pipe(tmp_path, kind):
    text, figure, value = TEXTS[kind]
    path = tmp_path / "données de l'été.png"
    path.write_text(text)
    expected = ask("show", "scope", path)["nodes"]
    assert expected[NAME][figure] == value
    for i, (form, encode) in enumerate(FORMS.items()):
        path.write_bytes(encode(text))
        result = steptape("show", "scope", "--json", path, env={"LC_ALL": "de_DE.UTF-8"})
        assert (nodes_in(result), result.stderr) == (expected, ""), form
        path.write_bytes(PACKINGS[i % len(PACKINGS)](encode(text)))
        assert nodes_in(piped(path, "show", "scope", "--json", "-")) == expected, form


def test_keys_and_fields_may_come_in_any_order(tmp_path):
    def backwards(pairs):
        return dict(reversed(pairs))

    path = tmp_path / "file"
    path.write_text(TRACE)
    expected = ask("summary", path)
    path.write_text(json.dumps(json.loads(TRACE, object_pairs_hook=backwards)))
    assert ask("summary", path) == expected
    path.write_text('has_trace: true\nsteps: 4\nnodes { value { shape: 6 name: "a" } key: 0 }')
    result = steptape("show", "scope", "--json", path)
    assert (nodes_in(result)["a"]["parameters"], result.stderr) == (6, "")


@pytest.mark.parametrize("kind", ["step", "graph"])
def test_log_lines_may_come_before_a_text_proto(tmp_path, kind):
    text, figure, value = TEXTS[kind]
    (tmp_path / "out.log").write_text(CHATTER + text)
    result = steptape("show", "scope", "--json", tmp_path / "out.log")
    assert nodes_in(result)[NAME][figure] == value
    assert re.search(r"out.log: the \w+ starts at line [45]; what is before", result.stderr)


@pytest.mark.parametrize("kind", TEXTS)
def test_a_folder_may_hold_unrelated_files(tmp_path, kind):
    (tmp_path / "input").write_text(TEXTS[kind][0])
    if kind == "graph":
        (tmp_path / "step").write_text(STEP)
    expected = ask("show", "scope", tmp_path)["nodes"]
    unrelated = {
        "config.yaml": b"steps: 100\nnodes: 4\n",
        "cluster.yaml": b"node: gpu7\n",
        "metrics.json": b'[{"loss": NaN}]',
        "args.json": b'{"lr": 1, "name": "a",}',
        "events.jsonl": b'{"a": 1}\n{"a": 2}\n',
        "out.log": CHATTER.encode(),
        "notes.txt": "notes".encode("utf-16"),
        "model.pt": b"PK\3\4" + random.Random(0).randbytes(9999),
        "done": b"",
    }
    for name, content in unrelated.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "checkpoints").mkdir()
    result = steptape("show", "scope", "--json", tmp_path)
    assert (nodes_in(result), result.stderr) == (expected, "")


def test_binary_protos_and_named_files_may_be_piped(reference, tmp_path):
    folder = reference / "data/tfprof/generated/two_devices"
    files = {"--graph": "graph.pb", "--op-log": "op_log.pb", "--json": "run_meta_0.pb"}

    def command(instead=None):
        words = [(flag, "-" if flag == instead else folder / name) for flag, name in files.items()]
        return ["show", "code", *sum(words, ())]

    expected = nodes_in(steptape(*command()))
    for flag, name in files.items():
        assert nodes_in(piped(folder / name, *command(flag))) == expected
    (tmp_path / "p").write_bytes(gzip.compress((folder / "profile.pb").read_bytes()))
    result = piped(tmp_path / "p", "show", "op", "--json", "-")
    assert nodes_in(result) == ask("show", "op", folder / "profile.pb")["nodes"]


def test_a_pipe_serves_a_command_that_reads_twice_and_is_not_suggested_again(tmp_path):
    (tmp_path / "log").write_text(LOG)
    result = piped(tmp_path / "log", "memory", "--json", "--at", "1.5us", "-")
    expected = ask("memory", "--at", "1.5us", tmp_path / "log")
    assert json.loads(result.stdout)["devices"] == expected["devices"]
    (tmp_path / "step").write_text(STEP)
    assert "Next:" in steptape("summary", tmp_path / "step").stdout
    assert "Next:" not in piped(tmp_path / "step", "summary", "7=-").stdout
    with (tmp_path / "step").open() as file:
        assert "Next:" not in steptape("summary", "-", stdin=file).stdout
    result = piped(tmp_path / "log", "memory", "-", before="ulimit -f 0;", status=2)
    assert "save it to a file" in result.stderr


def as_kineto_writes(*names, args="", header="", trailer=""):
    """With nothing escaped. `args` goes into the second op."""
    rows = [
        f'  {{\n    "ph": "X", "cat": "{e["cat"]}", "name": "{e["name"]}", "pid": 9, "tid": 1,\n'
        f'    "ts": {e["ts"]}, "dur": {e["dur"]},\n    "args": {{\n      '
        f'{args * (i == 3)}"correlation": {e["args"].get("correlation", 0)}\n    }}\n  }}'
        for i, e in enumerate(sample_trace(*names)["traceEvents"])
    ]
    events = ",\n".join(rows)
    return (
        f'{{\n  "schemaVersion": 1,{header}\n  "distributedInfo": {{"rank": 3}},\n'
        f'  "traceEvents": [\n{events}\n  ],{trailer}\n  "traceName": "t.json"\n}}'
    )


def summarise(tmp_path, content):
    path = tmp_path / "t.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    result = steptape("summary", "--json", path)
    (process,) = json.loads(result.stdout)["processes"]
    return process, "\n".join(warnings(result))


def ops_of(process):
    return {row["op"] for row in process["top_ops"]}


@pytest.mark.parametrize(
    "name",
    [
        'lib = Library("_inductor_test", "IMPL")\n(1): <module>',
        '{"device": "cpu", "dtype": "float32"}(12): run',
        'f([{"a": 1}], "b")',
        '"""A docstring."""',
        'a", "b',
        "config.py(0): \x01\x1b\t",
        "torch\\cuda\\__init__.py(219): _lazy_init",
        "C:\\users\\",
    ],
)
def test_a_name_that_kineto_did_not_escape_is_mended(tmp_path, name):
    process, said = summarise(tmp_path, as_kineto_writes("first", name, "last"))
    assert ops_of(process) == {"first", name.replace("\\", "/"), "last"}
    assert process["lost"] == {}
    assert re.search(r"t.json: broken JSON near byte \d+: .*; 1 event is mended and read", said)


@pytest.mark.parametrize(
    "args",
    [
        '"Call stack": "C:\\Users\\a.py(3): f;C:\\b.py(4): <module>", ',
        '"Concrete Inputs": ["", "a"b"", "1"], ',
        '"CallFrom": "{"device": "cpu", "dtype": "f"}:1", ',
        '"Process Group Description": , ',
        '"blocks per SM": inf, "occupancy": N/A, ',
    ],
)
def test_arguments_that_are_not_json_are_mended(tmp_path, args):
    process, said = summarise(tmp_path, as_kineto_writes("a", "b", "c", args=args))
    assert (ops_of(process), process["lost"]) == ({"a", "b", "c"}, {})
    assert "1 event is mended" in said


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"b", "pid"', '"b, "pid"'),
        ('"b"', '"{"ts": 1, "pid": 2}"'),
        ('"ts": 1100', '"ts": 1,100'),
        ('"ts": 1100', '"ts": 11' + "\0" * 300000),
    ],
    ids=range(4),
)
def test_an_event_that_is_in_doubt_is_skipped_and_counted(tmp_path, old, new):
    process, said = summarise(tmp_path, as_kineto_writes("a", "b", "c").replace(old, new))
    assert (ops_of(process), process["kernels"]["count"]) == ({"a", "c", "(no op)"}, 3)
    assert set(process["lost"]) == {"damaged_events"}
    assert re.search(r"near byte \d+: .*; at least \d events? \w+ skipped, in \d+ bytes", said)


def test_an_event_with_a_key_twice_is_counted(tmp_path):
    text = as_kineto_writes("a", "b").replace('"ts": 1120', '"ts": 1120, "ts": 5')
    process, _ = summarise(tmp_path, text)
    assert (process["kernels"]["count"], process["lost"]) == (1, {"malformed_records": 1})


@pytest.mark.parametrize("place", ["header", "trailer"])
def test_broken_metadata_costs_no_event(tmp_path, place):
    text = as_kineto_writes("a", "b", **{place: '"note": "C:\\Users /"x/"",'})
    process, said = summarise(tmp_path, text)
    assert (ops_of(process), process["rank"], process["lost"]) == ({"a", "b"}, 3, {})
    assert "bytes outside the events are skipped" in said


def test_damage_may_straddle_the_readers_buffer(tmp_path):
    names = [f'op "{i % 3}"\n' for i in range(3000)]
    process, said = summarise(tmp_path, as_kineto_writes(*names))
    assert [row["device_events"] for row in process["top_ops"]] == [1000] * 3
    assert "3000 events are mended" in said


def test_a_trace_cut_anywhere_gives_its_whole_events(tmp_path):
    text = as_kineto_writes("a", "b")
    ends = [found.end() for found in re.finditer(r'(?s)"kernel", "name".*?}\s*}', text)]
    sizes = range(ends[0] - 1, len(text))
    for size in sizes:
        (tmp_path / f"{size}.json").write_text(text[:size])
    result = steptape("summary", "--json", tmp_path)
    processes = json.loads(result.stdout)["processes"]
    assert [(p["kernels"]["count"], p["lost"]) for p in processes] == [
        (sum(end <= size for end in ends), {"ends_of_files": 1}) for size in sizes
    ]
    for size in sizes:
        assert f"/{size}.json: the trace is cut short after {size} bytes" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_cut_gzip_stream_gives_what_it_holds(tmp_path, encoding):
    text = as_kineto_writes(*"abcd" * 250).encode(encoding)
    packed = gzip.compress(text, compresslevel=0)
    process, said = summarise(tmp_path, packed[: len(packed) // 2])
    assert 495 < process["kernels"]["count"] < 505 and "cut short" in said
    process, said = summarise(tmp_path, packed[:-3])
    assert process["kernels"]["count"] == 1000 and "cut short" in said


def test_a_memory_log_survives_zeros_long_lines_and_a_cut(tmp_path):
    first, second, third = LOG.splitlines(keepends=True)
    filler = "." * ((4 << 20) - len(first.encode()) - second.index("MEMORY") - 9)
    process, said = summarise(tmp_path, first + "\0" * 9 + filler + second + third[:-9])
    assert process["lost"] == {"ends_of_files": 1}
    assert "line 3: the text is cut short; the 2 records before that are read" in said
    assert ask("memory", tmp_path / "t.json")["devices"][0]["peak_allocated_bytes"] == 200


def flipped(packed):
    return packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((TRACE * 2).encode(), f"byte {len(TRACE.encode()) + 1}: more follows the end"),
        (as_kineto_writes("a").replace('"traceEvents": [', "").encode(), "broken JSON near byte"),
        (as_kineto_writes("a")[:60].encode(), "cut short after 60 bytes"),
        (flipped(gzip.compress(TRACE.encode())), "incorrect data check"),
        (gzip.compress(LOG.encode()) + LOG.encode(), "damaged gzip before byte"),
        (b"\xff\xfe{\0\0\xdc}\0", "broken UTF-16LE at byte 5"),
        (b"\xfd7zXZ\0\0", "packed with xz"),
        ((STEP + CHATTER).encode(), "broken RunMetadata at line"),
        ((STEP * 2).encode(), "line 7: step_stats is given twice"),
        (STEP.replace("26", "26 thread_id: -1").encode(), "line 4: thread_id cannot hold -1"),
        (b'{"traceEvents": [], "traceEvents": []}', "traceEvents is given twice"),
        (("```json\n" + TRACE).encode(), "remove what is around the trace"),
    ],
    ids=range(12),
)
def test_what_is_in_doubt_is_refused_with_the_place_and_cause(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    result = steptape("summary", tmp_path / "bad", status=2)
    assert f"{tmp_path}/bad" in result.stderr and cause in result.stderr
