"""steptape.load(): puts what the commands print as JSON into records."""

from __future__ import annotations

import dataclasses
import glob
import html
import json
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Dict, TypeVar

from steptape import _agent, _program
from steptape.records import Block, Finding, Holder, Memory, Node, Step

_Json = Dict[str, Any]
_Record = TypeVar("_Record")

# The agent writes its records within this time.
_TAPE_DELAY_SECONDS = 0.25
_FRAME_STYLE = (
    "box-sizing:border-box;width:100%;height:720px;border:1px solid #8886;resize:vertical"
)


def _record(kind: type[_Record], row: _Json, **more: Any) -> _Record:
    """A key that the row lacks is unknown. One from a newer program is passed over."""
    row = {**row, **more}
    return kind(*map(row.get, vars(kind)["__dataclass_fields__"]))


def _main_device(process: _Json) -> str | None:
    """The busiest GPU of a process's summary, or else whatever has memory."""
    gpus: dict[str, _Json] = process["devices"]
    if gpus:
        return "gpu:" + max(gpus, key=lambda gpu: gpus[gpu]["busy_ns"] or 0)
    with_memory = [*process["memory"], *process["driver_memory"]]
    return f"gpu:{with_memory[0]}" if with_memory else "cpu:0" if process["host_memory"] else None


def _steps(process: _Json, device: str | None) -> Iterator[Step]:
    gpu = device[len("gpu:") :] if device and device.startswith("gpu:") else None
    for row in process["steps"]:
        split, peaks = row["time_split"].get(gpu), row["memory"].get(device, {})
        yield _record(
            Step,
            row,
            rank=process["rank"],
            pid=process["pid"],
            device=device,
            # Without some of its kernels, a step would pass for an idle one.
            busy_ns=None if row["missing_kernels"] else row["device_busy_ns"].get(gpu),
            idle_ns=split["idle_ns"] if split else None,
            peak_allocated_bytes=peaks.get("peak_allocated_bytes"),
            peak_reserved_bytes=peaks.get("peak_reserved_bytes"),
        )


def _nodes(view: _Json, rank: int | None, pid: int | None) -> Iterator[Node]:
    """The JSON leaves out zeros. A figure that no node at all has was not recorded."""
    zeros = {
        prefix + key: 0 for key, total in view["root"].items() if total for prefix in ("", "total_")
    }
    for name, row in view["nodes"].items():
        yield _record(Node, {**zeros, **row}, rank=rank, pid=pid, node=name)


def _memory(row: _Json) -> Memory:
    holders = [_record(Holder, each) for each in row["holders"]]
    blocks = [_record(Block, each) for each in row["largest_blocks"]]
    return _record(Memory, row, holders=holders, largest_blocks=blocks)


def _finding(row: _Json) -> Finding:
    common = {field.name for field in dataclasses.fields(Finding)}
    details = {key: value for key, value in row.items() if key not in common}
    return _record(Finding, row, details=details)


def _options(**values: object) -> list[str]:
    given = {name: value for name, value in values.items() if value is not None}
    return [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]


class Run:
    """A recording as it was when it was loaded. In a notebook it shows itself as the report."""

    __module__ = "steptape"

    def __init__(self, paths: Sequence[str], options: Sequence[str]) -> None:
        self.paths: list[str] = list(paths)
        self._options = list(options)
        self._html: str | None = None

        self.summary: dict[str, Any] = self._ask("summary")
        self.verdict: str = self.summary["verdict"]
        self.bound: str | None = self.summary["bound"]
        processes = self.summary["processes"]
        self.simulated: bool = any(process["simulated"] for process in processes)

        listed = self._ask("steps")["processes"]
        # A live run may have gained a process since the summary.
        devices = {(each["rank"], each["pid"]): _main_device(each) for each in processes}
        self.steps: list[Step] = [
            step
            for each in listed
            for step in _steps(each, devices.get((each["rank"], each["pid"])))
        ]
        if len(devices) < len(processes):
            warnings.warn(
                "some of these processes have the same rank and pid, so their records cannot be "
                "told apart and only the first has nodes; load them one at a time",
                stacklevel=4,
            )
        # `show` takes one process at a time.
        self.nodes: list[Node] = [
            node
            for rank, pid in devices
            for node in _nodes(self._ask("show", "scope", *_options(rank=rank, pid=pid)), rank, pid)
        ]
        self.memory: list[Memory] = [_memory(row) for row in self._ask("memory")["devices"]]
        self.findings: list[Finding] = [_finding(row) for row in self._ask("advise")["findings"]]

    def _ask(self, *command: str) -> _Json:
        everything = ["--all"] if command[0] in ("show", "memory") else []
        arguments = [*command, *everything, "--json", *self._options, "--", *self.paths]
        document: _Json = json.loads(_program.run(arguments))
        return document

    def html(self) -> str:
        """The page that `steptape report` writes. It is made at the first call."""
        if self._html is None:
            import tempfile

            with tempfile.TemporaryDirectory() as folder:
                page = os.path.join(folder, "report.html")
                _program.run(["report", "-o", page, *self._options, "--", *self.paths])
                with open(page, encoding="utf-8") as file:
                    self._html = file.read()
        return self._html

    def _repr_html_(self) -> str:
        # Without allow-same-origin, the page's scripts cannot reach the notebook or its server.
        return (
            f'<iframe title="steptape report" sandbox="allow-scripts" style="{_FRAME_STYLE}" '
            f'srcdoc="{html.escape(self.html())}"></iframe>'
        )

    def __repr__(self) -> str:
        count = len(self.summary["processes"])
        facts = [f"{count} processes"] * (count > 1)
        facts += [f"{len(self.steps)} step{'s' * (len(self.steps) != 1)}"]
        facts += ["simulated"] * self.simulated
        name = self.paths[0] + (f" and {len(self.paths) - 1} more" if self.paths[1:] else "")
        verdict = self.verdict.partition(". ")[0].rstrip(".")
        return f"<steptape.Run {name} ({', '.join(facts)}): {verdict}>"


def _own_run_folder() -> str | None:
    """The agent puts it into the environment, with each % doubled."""
    folder = os.environ.get("STEPTAPE_OUTPUT")
    if (
        not folder
        or _agent.find() is None
        or os.environ.get("STEPTAPE_DISABLE", "0") not in ("", "0")
    ):
        return None
    folder = folder.replace("%%", "%")
    time.sleep(_TAPE_DELAY_SECONDS)
    if not os.path.isdir(folder):
        raise _program.Error(
            "nothing has been recorded yet: a recording starts with the first op, kernel or mark"
        )
    return folder


def _latest_run_folder() -> str:
    """Each command would choose anew, and a run that starts meanwhile would be mixed in."""
    tapes = glob.glob("steptape-out/*/tape-*")
    if not tapes:
        raise _program.Error("this process is not recorded, and there is no run in ./steptape-out")
    return max(map(os.path.dirname, tapes))


def load(paths: Sequence[str | os.PathLike[str]], rank: int | None, step_marker: str | None) -> Run:
    named = [os.fsdecode(path) for path in paths] or [_own_run_folder() or _latest_run_folder()]
    # The report may be made after the directory has changed. What does not exist is left for the
    # program to explain.
    named = [os.path.abspath(path) if os.path.exists(path) else path for path in named]
    return Run(named, _options(rank=rank, step_marker=step_marker))
