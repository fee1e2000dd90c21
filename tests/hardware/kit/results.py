"""The files that the kit leaves: at most 8, of at most 16 MB each and 64 MB together."""

import gzip
import json
import tarfile
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .trial import Json, Setting

MOST_BUFFER_BYTES = 12_000_000
MOST_ARCHIVE_BYTES = 10_000_000
MOST_LOG_BYTES = 2_000_000
FILES = (
    "results.json",
    "results.txt",
    "log.txt",
    "profiler-trace.json.gz",
    "tapes.tar.gz",
    "cuda.buffers",
    "pytorch.buffers",
    "graph.buffers",
)
SIMULATED = "SIMULATED: the device was simgpu. Nothing here says how a GPU or real CUPTI behaves."


@dataclass
class Result:
    name: str
    question: str | None
    status: str = "not run"  # or passed, answered, failed, not applicable
    finding: str = "the kit stopped before it"
    seconds: float = 0
    figures: Json = field(default_factory=dict)


def clear(output: Path) -> None:
    """So that no file of an earlier run passes for this one's."""
    output.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        (output / name).unlink(missing_ok=True)


def paragraph(text: str) -> list[str]:
    wrapper = textwrap.TextWrapper(100, initial_indent=" " * 4, subsequent_indent=" " * 6)
    return [wrapper.fill(line) for line in text.splitlines()]


def result_text(result: Result) -> str:
    heading = f"{result.name}: {result.status.upper()} ({result.seconds:.1f} s)"
    return "\n".join([heading, *paragraph(result.question or ""), *paragraph(result.finding)])


def verdict(setting: Setting, results: list[Result]) -> str:
    counts = Counter(result.status for result in results)
    lines = [", ".join(f"{count} {status}" for status, count in counts.items())]
    lines += ["A quick run: its timings and leak figures mean little."] * setting.is_quick
    return "\n".join([SIMULATED] * setting.is_simulated + lines)


def save(setting: Setting, results: list[Result], unanswerable: dict[str, str]) -> None:
    """Called after every check, so that a kit that is killed leaves what it had found."""
    document = {
        "simulated": setting.is_simulated,
        "quick": setting.is_quick,
        "machine": setting.machine,
        "checks": [vars(result) for result in results],
        "unanswerable": unanswerable,
    }
    lines = [verdict(setting, results), ""]
    lines += [f"{key}: {value}" for key, value in setting.machine.items()]
    lines += ["", *map(result_text, results), "", "What this kit cannot answer:"]
    for question, reason in unanswerable.items():
        lines += paragraph(f"{question} {reason}")
    log = "\n".join(filter(None, setting.log)).encode(errors="replace")
    (setting.output / "results.json").write_text(json.dumps(document, indent=1) + "\n")
    (setting.output / "results.txt").write_text("\n".join(lines) + "\n", errors="replace")
    (setting.output / "log.txt").write_bytes(log[-MOST_LOG_BYTES:])


def save_profiler_trace(output: Path, trace: Path) -> None:
    """The last one wins. Only events and devices are kept: other keys can hold the environment."""
    text = trace.read_text(encoding="utf-8", errors="replace")
    document = json.loads(text, strict=False)
    kept = ("schemaVersion", "deviceProperties", "baseTimeNanoseconds")
    parts = [f'"{key}": {json.dumps(document[key])}' for key in kept if key in document]
    # The events stay text, because a float would round their times.
    start = text.index("[", text.index('"traceEvents"'))
    _, end = json.JSONDecoder(strict=False).raw_decode(text, start)
    parts.append(f'"traceEvents": {text[start:end]}')
    packed = gzip.compress(("{" + ",\n".join(parts) + "}\n").encode())
    if len(packed) <= MOST_ARCHIVE_BYTES:
        (output / "profiler-trace.json.gz").write_bytes(packed)


def save_tapes(setting: Setting) -> None:
    """The smallest first, as far as they fit. Reports and timelines can be made again from them."""
    room_bytes, root = MOST_ARCHIVE_BYTES, setting.scratch / "tapes"
    runs = [(run, [*run.glob("tape-*/*")]) for run in root.glob("*")]
    sizes = [(sum(file.lstat().st_size for file in files), run, files) for run, files in runs]
    with tarfile.open(setting.output / "tapes.tar.gz", "w:gz", compresslevel=1) as archive:
        for size, run, files in sorted(sizes):
            if size > room_bytes:
                setting.log.append(f"the tape {run.name} was not saved: it has {size} bytes")
                continue
            room_bytes -= size
            for file in files:
                archive.add(file, str(file.relative_to(root)))
