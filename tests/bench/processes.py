"""Starts jobs for the benchmarks, and accounts for every process that they leave behind."""

import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PR_SET_CHILD_SUBREAPER = 36
MEGABYTE = 10**6


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    peak_bytes: int  # resident, of the largest process


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_bytes: float  # resident, of the largest process


def measure(*command: str | Path, keeps_output: bool = True) -> tuple[Cost, str]:
    """A child's peak starts from its parent's, so this process never loads an input itself."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=output if keeps_output else subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            sys.exit(f"{errors.read()}{command[0]} ended with status {child.returncode}")
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024), output.read()


def combine(costs: list[Cost], average: Callable[[list[float]], float]) -> Cost:
    return Cost(
        average([cost.wall_s for cost in costs]),
        average([cost.cpu_s for cost in costs]),
        average([cost.peak_bytes for cost in costs]),
    )


def adopt_orphans() -> None:
    """A follower outlives its parent, and would otherwise be no child of ours."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def reap_all() -> dict[int, Usage]:
    usages: dict[int, Usage] = {}
    while True:
        try:
            pid, _, usage = os.wait4(-1, 0)
        except ChildProcessError:
            return usages
        usages[pid] = Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def resident_bytes(pid: int) -> int:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE")


def peak_resident_bytes(pid: int) -> int:
    """0 once it has ended."""
    try:
        found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) * 1024 if found else 0


def children_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def bytes_in(folder: Path, pattern: str = "*") -> int:
    total = 0
    for path in folder.rglob(pattern):
        try:
            total += path.stat().st_size if path.is_file() else 0
        except FileNotFoundError:  # the tape has rolled
            continue
    return total


def summary_of(build: Path, out: Path) -> Any:
    command = [f"{build}/bin/steptape", "summary", "--json", str(out)]
    return json.loads(subprocess.check_output(command))["processes"][0]


def judge(targets: dict[str, bool]) -> bool:
    for text, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED':<8}{text}")
    return all(targets.values())
