"""Runs the fuzzers: with --seconds, a build with libFuzzer; without, the short seeded pass."""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import RUNS, SMALL_RUN, seeds_of

# With the number of mutated inputs in the short pass.
TARGETS = {
    "tape": 1000,
    "activity": 5000,
    "options": 1000,
    "trace": 700,
    "protos": 700,
    "memory-log": 500,
}
SWEEP = "sweep"
LONGEST_INPUT = 1 << 16
ENVIRONMENT = {
    "ASAN_OPTIONS": "quarantine_size_mb=32",
    **os.environ,
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "FUZZ_RUN": str(SMALL_RUN),
}


def write_seeds(target: str, steptape: Path, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index, seed in enumerate(seeds_of(target, steptape)):
        paths.append(folder / f"seed-{index}")
        paths[-1].write_bytes(seed)
    return paths


def run(build: Path, target: str, arguments: list[str | Path]) -> tuple[bool, str]:
    """Returns whether it found nothing, and what it said."""
    log = build / f"{target}.log"
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=memory) as scratch, log.open("w") as out:
        command: list[str | Path] = (
            [build / "bin/sweep", RUNS, scratch]
            if target == SWEEP
            else [build / "bin/fuzz", f"--target={target}", f"--scratch={scratch}"]
        )
        done = subprocess.run([*command, *arguments], env=ENVIRONMENT, stdout=out, stderr=out)
    said = log.read_text(errors="replace")
    if done.returncode:
        print(f"{said[-6000:]}\n{target} has found a fault; see {log}", flush=True)
    return not done.returncode, said


def short_pass(build: Path, steptape: Path, target: str) -> bool:
    if target == SWEEP:
        return run(build, target, [])[0]
    seeds = write_seeds(target, steptape, build / "corpus" / target)
    return run(build, target, [str(TARGETS[target]), build / f"{target}-finding", *seeds])[0]


def long_run(build: Path, steptape: Path, target: str, seconds: int, more: list[str]) -> bool:
    if target == SWEEP:
        return run(build, target, ["--all"])[0]
    corpus = build / "corpus" / target
    write_seeds(target, steptape, corpus)
    flags = [f"-max_total_time={seconds}", f"-max_len={LONGEST_INPUT}", "-timeout=30"]
    flags.append(f"-artifact_prefix={build}/{target}-")
    flags.append("-entropic=0")  # with this many features, its books take a fifth of the time
    began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    is_clean, said = run(build, target, [*flags, corpus, *more])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    runs, edges = (re.findall(r"^#(\d+).*? cov: (\d+)", said, re.MULTILINE) or [(0, 0)])[-1]
    print(
        f"{target}: {time.monotonic() - began:.0f} s, {cpu:.0f} s of CPU, {runs} inputs, "
        f"{edges} edges",
        flush=True,
    )
    return is_clean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="The rest goes to libFuzzer.")
    parser.add_argument("--build", type=Path, required=True, help="one with sanitizers")
    parser.add_argument("--steptape", type=Path, required=True, help="to export seeds with")
    parser.add_argument("--seconds", type=int, help="for each target")
    parser.add_argument("--target", action="append", choices=[SWEEP, *TARGETS])
    args, more = parser.parse_known_args()
    build, targets = args.build.resolve(), args.target or [SWEEP, *TARGETS]
    if args.seconds:
        results = [long_run(build, args.steptape, name, args.seconds, more) for name in targets]
    else:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(lambda name: short_pass(build, args.steptape, name), targets))
    print(f"{sum(results)} of {len(results)} fuzzers found nothing")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
