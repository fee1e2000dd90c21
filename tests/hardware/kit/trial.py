"""What a check works with: a scratch folder, child processes, and a place for its figures."""

import contextlib
import importlib.util
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]
Word = str | int | float | Path
Variables = dict[str, Word | None]  # None removes a variable

KIT = Path(__file__).resolve().parents[1]
STEPTAPE = KIT / "bin/steptape"
LOGGED_CHARACTERS = 4000  # from the end of each stream of each process
POLL_S = 0.005
KILL_WAIT_S = 1  # a process stuck in the driver cannot be reaped


class Failure(Exception):
    """The check found something wrong, or could not get as far as its question."""


class NotApplicable(Exception):
    """This machine cannot tell."""


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def require_libraries(*names: str) -> None:
    missing = [name for name in names if not importlib.util.find_spec(name)]
    if missing:
        raise NotApplicable(f"this Python has no {' and no '.join(missing)}")


def job(name: str, *arguments: Word) -> list[Word]:
    return [sys.executable, "-B", KIT / "jobs" / name, *arguments]


@dataclass
class Setting:
    """What all checks share."""

    output: Path
    scratch: Path
    is_quick: bool
    log: list[str] = field(default_factory=list)
    machine: Json = field(default_factory=dict)

    @property
    def is_simulated(self) -> bool:
        return self.machine.get("device") == "simgpu"


@dataclass(frozen=True)
class Ended:
    program: str
    status: int | None  # negative for a signal; None if it had to be killed
    stdout: str
    stderr: str

    @property
    def how(self) -> str:
        if self.status is None:
            return "hung"
        if self.status < 0:
            return f"died of signal {-self.status} ({signal.strsignal(-self.status)})"
        last_words = self.stderr.strip().splitlines()[-1:] if self.status else []
        return ": ".join([f"exited with {self.status}", *last_words])

    def require_success(self) -> "Ended":
        expect(self.status == 0, f"{self.program} {self.how}")
        return self

    def facts(self) -> list[tuple[str, Any]]:
        """Probes and jobs print lines of `fact NAME JSON`. A crash can cut the last one short."""
        lines = (line.split(" ", 2) for line in self.stdout.split("\n")[:-1])
        return [(words[1], json.loads(words[2])) for words in lines if words[0] == "fact"]


def read_from_start(file: IO[bytes]) -> str:
    """Leaves the offset alone, which the child shares."""
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="replace")


class Child:
    """Its output goes to files, since a pipe would stay open in whatever it leaves behind."""

    def __init__(self, command: list[str], folder: Path, variables: Variables) -> None:
        merged = {**os.environ, **variables}
        self.command = command
        self.stdout = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.stderr = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env={name: str(value) for name, value in merged.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=self.stdout,
            stderr=self.stderr,
            bufsize=0,
            start_new_session=True,
        )

    def tell(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())

    def so_far(self) -> Ended:
        status = self.process.poll()
        texts = read_from_start(self.stdout), read_from_start(self.stderr)
        return Ended(Path(self.command[0]).name, status, *texts)

    def await_facts(self, count: int) -> list[tuple[str, Any]]:
        """Waits until the job has stated so many in all."""
        while len((state := self.so_far()).facts()) < count:
            expect(state.status is None, f"{state.program} {state.how}")
            time.sleep(POLL_S)
        return state.facts()

    def finish(self, limit_s: float | None = None) -> Ended:
        assert self.process.stdin
        self.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(limit_s)
        ended = self.so_far()
        self.kill()
        return ended

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(KILL_WAIT_S)


class Trial:
    """One run of one check. Its figures are saved whether it passes or not."""

    def __init__(self, name: str, setting: Setting, limit_s: float) -> None:
        self.name = name
        self.setting = setting
        self.deadline = time.monotonic() + limit_s
        self.folder = setting.scratch / name
        self.folder.mkdir()
        self.figures: Json = {}
        self.complaints: list[str] = []
        self.children: list[Child] = []

    def verify(self, condition: object, complaint: str) -> None:
        """Like expect, but the check goes on: a GPU may be at hand only once."""
        if not condition:
            self.complaints.append(complaint)

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def start(self, *command: Word, variables: Variables | None = None) -> Child:
        self.children.append(Child(list(map(str, command)), self.folder, variables or {}))
        return self.children[-1]

    def run(self, *command: Word, variables: Variables | None = None) -> Ended:
        return self.start(*command, variables=variables).finish().require_success()

    def close(self) -> None:
        for child in self.children:
            ended = child.so_far()
            child.kill()
            self.setting.log += [
                f"[{self.name}] {shlex.join(child.command)}",
                ended.stdout[-LOGGED_CHARACTERS:],
                ended.stderr[-LOGGED_CHARACTERS:],
                f"[{self.name}] {ended.how}\n",
            ]
            child.stdout.close()
            child.stderr.close()
