"""Runs the ```console blocks of the README and the guide, and rewrites their outputs in place.

In a block, a line that starts with `$ ` is a command, and the lines below it are its output. Each
page has one shell, on simgpu, with a terminal of 100 columns. Its folder is new, and has copies of
samples/ and tests/recordings/. A comment right above a block may hold these settings, one a line:

    <!--
    show: REGEX   Keep the first line of the last command's output that matches, with the lines
                  indented below it. All else in the block becomes `...`. May be repeated.
    timed: REGEX  The same, for a line that only a quiet machine is sure to print, such as that
                  one run was faster. The tests do not ask for it.
    hide: REGEX   Cut each line that matches, with the lines indented below it. May be repeated.
    status: 1 0   The exit status of each command. Without it, all must exit with 0.
    repeat: yes   Run the last command until each `show` matches, to wait for a background job.
    simgpu: ARGS  Options of simgpu, for the whole page.
    -->

A page is live from its first command that needs a GPU. The blocks before that only read
recordings, so their output never varies. Hosts are renamed to node1, and the folder to
/home/me/steptape.
"""

import argparse
import contextlib
import fcntl
import os
import re
import select
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
import tty
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs/guide").glob("*.md"))]
COLUMNS = 100
TIMEOUT_S = 300
CUT = "..."
SETTINGS = ("show", "timed", "hide", "status", "repeat", "simgpu")
BLOCK = re.compile(
    r"^(?:<!--(?P<settings>(?:(?!-->).)*)-->\n+)?```console\n(?P<body>.*?)^```$", re.M | re.S
)
# Figures are aligned on the right, so a row's indent says nothing of what belongs to it.
TABLE_ROW = re.compile(r" +\d.*\S  +\S")
NEEDS_GPU = re.compile(r"\bsteptape (run|doctor)\b")
VARIABLES = {
    "TERM": "dumb",
    "HF_HUB_OFFLINE": "1",
    # torchrun takes its options from these, and so meets on a free port of loopback.
    "PET_RDZV_BACKEND": "c10d",
    "PET_RDZV_ENDPOINT": "127.0.0.1:0",
    "PET_LOCAL_ADDR": "127.0.0.1",
}


class PageError(Exception):
    """A block is malformed, or its commands no longer do what it expects."""


@dataclass
class Block:
    span: tuple[int, int]  # of its body in the page
    body: str
    settings: dict[str, list[str]]
    is_live: bool

    @property
    def commands(self) -> list[str]:
        return re.findall(r"^\$ (.*)", self.body, re.M)


def parse_settings(comment: str) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {name: [] for name in SETTINGS}
    for line in comment.strip().splitlines():
        name, _, value = line.strip().partition(": ")
        if name not in settings or not value:
            raise PageError(f"`{line}` is no setting; those are {', '.join(SETTINGS)}")
        settings[name].append(value)
    return settings


def parse_blocks(page: str) -> list[Block]:
    blocks: list[Block] = []
    is_live = False
    for match in BLOCK.finditer(page):
        settings = parse_settings(match["settings"] or "")
        block = Block(match.span("body"), match["body"], settings, is_live)
        if not block.body.startswith("$ "):
            raise PageError("a console block must start with `$ ` and a command")
        is_live = block.is_live = is_live or any(map(NEEDS_GPU.search, block.commands))
        blocks.append(block)
    return blocks


def with_lines_below(lines: list[str], first: int) -> range:
    def indent(line: str) -> int:
        return len(line) - len(line.lstrip())

    if TABLE_ROW.match(lines[first]):
        return range(first, first + 1)
    end = first + 1
    while end < len(lines) and indent(lines[end]) > indent(lines[first]):
        end += 1
    return range(first, end)


def matches(pattern: str, lines: list[str]) -> list[int]:
    return [number for number, line in enumerate(lines) if re.search(pattern, line)]


def excerpt(lines: list[str], show: list[str], hide: list[str]) -> list[str]:
    kept = set() if show else set(range(len(lines)))
    for pattern in show:
        if not (found := matches(pattern, lines)):
            raise PageError("\n".join([f"no line matches `{pattern}` in:", *lines]))
        kept.update(with_lines_below(lines, found[0]))
    for pattern in hide:
        for number in matches(pattern, lines):
            kept.difference_update(with_lines_below(lines, number))

    shown: list[str] = []
    previous = -1
    for number in [*sorted(kept), len(lines)]:
        between = lines[previous + 1 : number]
        shown += [CUT] if any(between) else between
        shown += lines[number : number + 1]
        previous = number
    return shown


class Shell:
    """A bash whose output goes to a terminal. Background jobs should write to a file."""

    def __init__(self, launcher: list[str], folder: Path, variables: dict[str, str]) -> None:
        self.folder = folder
        self.screen, terminal = os.openpty()
        tty.setraw(terminal)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, COLUMNS, 0, 0))
        self.process = subprocess.Popen(
            [*launcher, "bash"],
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=terminal,
            stderr=terminal,
            start_new_session=True,
        )
        os.close(terminal)
        self.run("trap wait EXIT")

    def close(self) -> None:
        """Ends the page's background jobs too."""
        os.killpg(self.process.pid, signal.SIGTERM)
        os.close(self.screen)
        self.process.communicate()

    def run(self, command: str) -> tuple[int, list[str]]:
        assert self.process.stdin
        line = f"eval {shlex.quote(command)} </dev/null; printf '\\0%d\\0' $?\n"
        os.write(self.process.stdin.fileno(), line.encode())
        output = b""
        while output.count(b"\0") < 2:
            if not select.select([self.screen], [], [], TIMEOUT_S)[0]:
                raise PageError(f"`{command}` has been silent for {TIMEOUT_S} s")
            output += os.read(self.screen, 1 << 16)
        text, status, _ = output.decode().split("\0")
        # A progress bar overwrites itself, so only what follows its last return stays on screen.
        lines = self.anonymous(text).removesuffix("\n").split("\n") if text else []
        return int(status), [line.rpartition("\r")[2].rstrip() for line in lines]

    def anonymous(self, text: str) -> str:
        text = text.replace(str(self.folder), "/home/me/steptape")
        tapes = self.folder.rglob("tape-*-*")
        for host in {tape.name.removeprefix("tape-").rpartition("-")[0] for tape in tapes}:
            text = re.sub(rf"\b{re.escape(host)}\b", "node1", text)
        return text


def run_block(block: Block, shell: Shell) -> str:
    show, hide = block.settings["show"] + block.settings["timed"], block.settings["hide"]
    statuses = " ".join(block.settings["status"]).split() or ["0"] * len(block.commands)
    if len(statuses) != len(block.commands):
        raise PageError(f"`status` needs a number for each command of:\n{block.body}")
    body: list[str] = []
    for number, (command, expected) in enumerate(zip(block.commands, statuses, strict=True), 1):
        is_last = number == len(block.commands)
        status, lines = shell.run(command)
        deadline = time.monotonic() + TIMEOUT_S
        while is_last and block.settings["repeat"] and time.monotonic() < deadline:
            if all(matches(pattern, lines) for pattern in show):
                break
            time.sleep(1)
            status, lines = shell.run(command)
        if str(status) != expected:
            raise PageError("\n".join([f"`{command}` exited with {status}:", *lines]))
        if show and not is_last:
            body += [f"$ {command}", *([CUT] if lines else [])]
        else:
            body += [f"$ {command}", *excerpt(lines, show, hide)]
    return "".join(f"{line}\n" for line in body)


def run_blocks(blocks: list[Block], build: Path) -> Iterator[str]:
    """Yields the new body of each of a page's blocks."""
    programs = [build / "bin"]
    if any(block.is_live for block in blocks):
        made = subprocess.check_output([ROOT / "tools/env", "transformers"], text=True)
        programs.append(Path(made.strip()) / "bin")
    path = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
    options = " ".join(words for block in blocks for words in block.settings["simgpu"])
    launcher = [str(build / "bin/simgpu"), *shlex.split(options), "--"]
    private = [f"{folder}/" for folder in (ROOT, *(folder.parent for folder in programs))]

    with tempfile.TemporaryDirectory() as scratch:
        for name in ("samples", "tests/recordings"):
            shutil.copytree(ROOT / name, Path(scratch, name))
        shell = Shell(launcher, Path(scratch).resolve(), {**os.environ, **VARIABLES, "PATH": path})
        with contextlib.closing(shell):
            for block in blocks:
                body = run_block(block, shell)
                if any(folder in body for folder in private):
                    raise PageError(f"hide the line that has a path of this machine:\n{body}")
                yield body


def rewrite(page: Path, build: Path, with_live: bool) -> None:
    text = page.read_text()
    blocks = [block for block in parse_blocks(text) if with_live or not block.is_live]
    bodies = list(run_blocks(blocks, build))
    for block, body in reversed(list(zip(blocks, bodies, strict=True))):
        start, end = block.span
        text = text[:start] + body + text[end:]
    page.write_text(text)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--no-live", action="store_true", help="leave live blocks as they are")
    parser.add_argument("pages", type=Path, nargs="*", default=PAGES)
    args = parser.parse_args()

    status = 0
    for page in args.pages:
        try:
            rewrite(page, args.build.resolve(), with_live=not args.no_live)
            print(f"{page.name}: done", flush=True)
        except PageError as error:
            print(f"{page.name} is left as it was: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
