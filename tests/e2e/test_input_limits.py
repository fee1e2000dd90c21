"""Past the limits of docs/reference/inputs.md, with little memory and time."""

import ctypes
import gzip
import json
import shlex
import struct

import pytest
from support import MARKS, STEPTAPE, record, run
from traces import Trace

pytestmark = pytest.mark.sanitized

EVENT = '{"ph": "X", "cat": "cpu_op", "name": "a", "pid": 1, "tid": 1, "ts": 1, "dur": 1},'
START = '{"traceEvents": [' + EVENT
RECORD = "__LOG_MEMORY__ MemoryLogStep { step_id: 1 }\n"


def limited(*arguments, feed="true", megabytes=500, status=2):
    """Not the sanitized reader, which cannot start under `ulimit -v`."""
    command = shlex.join(map(str, [STEPTAPE, *arguments]))
    script = f"ulimit -v {megabytes << 10}; ({feed}) | timeout 60 {command}"
    return run("bash", "-c", script, status=status)


def endless(start, repeated):
    return f"printf %s {shlex.quote(start)}; yes {shlex.quote(repeated * 99)}"


@pytest.mark.parametrize(
    ("feed", "megabytes", "cause"),
    [
        ("cat /dev/zero", 100, "/dev/stdin: neither a steptape run"),
        (
            f"""printf %s '{START}"'; tr '\\0' a </dev/zero""",
            500,
            f"/dev/stdin: no event within the limit of 256 MiB after byte {len(START) - 1}",
        ),
        (endless(START, "["), 100, "/dev/stdin: nested deeper than the limit of 65536 near byte"),
        (endless(START, EVENT), 60, "out of memory"),
        (endless(RECORD, "x"), 100, "/dev/stdin: no record within the limit of 256 MiB"),
        (endless(RECORD[:-3], " "), 100, "line 1: a record is over the limit of 1 MiB"),
        (endless("", "node {}"), 100, "/dev/stdin: out of memory"),
    ],
    ids=["zeros", "string", "nesting", "events", "log", "record", "proto"],
)
def test_an_endless_pipe_is_refused(feed, megabytes, cause):
    assert cause in limited("summary", "-", feed=feed, megabytes=megabytes).stderr


@pytest.mark.parametrize("start", [START, RECORD, "node {}"], ids=["trace", "log", "proto"])
def test_a_gzip_bomb_is_refused(tmp_path, start):
    bomb = tmp_path / "bomb"
    bomb.write_bytes(gzip.compress(start.encode()) + gzip.compress(b" " * (1 << 22)) * 2000)
    assert f"{bomb}: unpacks to over the limit of 200 times" in limited("summary", bomb).stderr


def test_a_proto_of_2_gib_is_refused_unread(tmp_path):
    with (tmp_path / "graph").open("w") as file:
        file.write("node {}")
        file.truncate(1 << 31)
    message = limited("summary", tmp_path / "graph", megabytes=100).stderr
    assert "graph: over protobuf's limit of 2 GiB" in message


def field(number, content):
    size = bytes(len(content) >> shift & 0x7F | 0x80 for shift in range(0, 28, 7))
    return bytes([number << 3 | 2]) + size + b"\0" + content


def test_a_proto_that_swells_as_messages_is_refused(tmp_path):
    def write_step(nodes):
        (tmp_path / "step").write_bytes(field(1, field(1, field(1, b"/cpu:0") + nodes)))
        return tmp_path / "step"

    ids = field(12, field(5, b"\1" * ((1 << 24) + 1)))
    step = write_step(field(2, field(1, b"a")) * 3 + field(2, ids))
    assert "a list is over the limit of 16777216 items" in limited("summary", step).stderr
    step = write_step(b"\x12\0" * (1 << 22))
    assert "out of memory" in limited("summary", step, megabytes=100).stderr


def checksum(data):
    return struct.pack("<i", ctypes.CDLL("libxxhash.so.0").XXH32(data, len(data), 0))


def test_a_tapes_chunk_cannot_unpack_to_a_gigabyte(tmp_path):
    folder = record(tmp_path, MARKS, "pool").folder
    (digest,) = folder.glob("*/digest")
    digest.unlink()
    segment = min(digest.parent.glob("[0-9]*"))
    run_of_128_kib = (128 << 10 << 3 | 2).to_bytes(4, "little")
    frame = b"\x28\xb5\x2f\xfd\0\x38" + run_of_128_kib * 8192 + b"\1\0\0"
    header = b"\xf5STC" + struct.pack("<3I", 1, len(frame), 256 << 10) + checksum(frame)
    whole = segment.read_bytes()
    segment.write_bytes(whole[:16] + header + checksum(header) + frame + whole[16:])
    result = limited("summary", "--json", folder, megabytes=100, status=0)
    (process,) = json.loads(result.stdout)["processes"]
    assert process["lost"] == {"damaged_chunks": 1, "steps_missing_kernels": 1}


def test_deep_ops_and_long_names_are_read_and_counted(tmp_path):
    trace = Trace()
    for depth in range(5000):
        trace.op("aten::a", depth, 10000 - depth)
    trace.launch("x" * 40000, 20000, 20020, 20030)
    result = limited("summary", "--json", trace.save(tmp_path / "t"), megabytes=100, status=0)
    (process,) = json.loads(result.stdout)["processes"]
    assert process["lost"] == {"ends_of_long_names": 1, "ops_nested_too_deep": 5000 - 4096}
    assert 32000 < len(process["top_ops"][0]["op"]) <= 32768


def test_a_protos_long_node_name_is_counted(tmp_path):
    node = f'node_stats {{ node_name: "{"x" * 40000}" all_start_micros: 1 all_end_rel_micros: 2 }}'
    device = "/job:localhost/replica:0/task:0/device:CPU:0"
    (tmp_path / "t").write_text(f'step_stats {{ dev_stats {{ device: "{device}" {node} }} }}')
    (process,) = json.loads(limited("summary", "--json", tmp_path / "t", status=0).stdout)[
        "processes"
    ]
    assert process["lost"] == {"ends_of_long_names": 1}


def test_devices_past_the_limit_are_counted(tmp_path):
    trace = Trace(deviceProperties=[{"id": device} for device in range(4096)])
    trace.work("kernel", 0, 1, device=4095)
    trace.work("kernel", 0, 1, device=4096)
    result = limited("summary", "--json", trace.save(tmp_path / "t"), status=0)
    (process,) = json.loads(result.stdout)["processes"]
    assert (process["kernels"]["count"], process["lost"]) == (1, {"malformed_records": 1})


def test_a_name_of_16000_scopes_is_shown(tmp_path):
    shape = 'attr { key: "shape" value { shape { dim { size: 2 } } } }'
    (tmp_path / "graph").write_text(f'node {{ name: "{"a/" * 16000}b" {shape} }}')
    result = limited("show", "scope", "--json", tmp_path / "graph", megabytes=100, status=0)
    assert len(json.loads(result.stdout)["nodes"]) == 1026


@pytest.mark.parametrize(
    ("start", "repeated", "end", "status", "said"),
    [
        (START, '{"ph": x},', EVENT[:-1] + "]}", 0, "at least 100000 events are skipped"),
        (START + '{"ph": "X", "a": ["', '\\",', "\n", 0, "at least 1 event is skipped"),
        (START, 'x}], "traceEvents": [', "", 2, "traceEvents is given twice"),
        ("{", '"distributedInfo": x, ', START[1:], 0, "outside the events are skipped"),
    ],
    ids=["events", "quotes", "lists", "header"],
)
def test_damage_all_over_takes_linear_time(tmp_path, start, repeated, end, status, said):
    (tmp_path / "t").write_text(start + repeated * 100000 + end)
    command = shlex.join([str(STEPTAPE), "summary", str(tmp_path / "t")])
    assert said in run("bash", "-c", f"ulimit -t 3; {command}", status=status).stderr
