"""Usage: tidy.py BUILD-DIR CACHE-DIR FILE...

Runs clang-tidy, which takes minutes, on each file that has not passed in its present form before.
A file's form is its preprocessed text with comments, its flags, and clang-tidy with its settings.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = "agent|cli|cupti|host_timers|profile|proto|tape|tests|tfprof"
OPTIONS = [
    "--quiet",
    "--extra-arg=-Wno-ignored-optimization-argument",
    f"--header-filter=^{ROOT}/({FOLDERS})/",
]


class Checker:
    def __init__(self, build: Path, cache: Path) -> None:
        self.build, self.cache = build, cache
        self.version = subprocess.check_output(["clang-tidy", "--version"])
        self.commands: list[dict[str, str]] = json.loads(
            (build / "compile_commands.json").read_text()
        )

    def form_of(self, source: Path) -> str | None:
        """None for a file that the build does not compile."""
        commands = [entry for entry in self.commands if Path(entry["file"]) == source]
        settings = [folder / ".clang-tidy" for folder in source.parents]
        parts = [self.version, " ".join(OPTIONS).encode()]
        parts += [path.read_bytes() for path in settings if path.exists()]
        for entry in commands:
            words = shlex.split(entry["command"])
            words[words.index("-o") + 1] = "-"
            words += ["-E", "-C", "-dD", "-w"]
            parts += [
                entry["command"].encode(),
                subprocess.check_output(words, cwd=entry["directory"]),
            ]
        # Another checkout of the same code has the same form.
        text = b"\0".join(parts).replace(bytes(self.build), b"").replace(bytes(ROOT), b"")
        return hashlib.sha256(text).hexdigest() if commands else None

    def passes(self, source: Path) -> bool:
        form = self.form_of(source)
        if form and (self.cache / form).exists():
            return True
        command = ["clang-tidy", "-p", str(self.build), *OPTIONS, str(source)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            print(result.stdout + result.stderr, flush=True)
        elif form:
            (self.cache / form).touch()
        return not result.returncode


def main() -> None:
    build, cache, *sources = (Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(Checker(build, cache).passes, sources))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
