"""Runs the aarch64 build with tools/arm/emulate, and sets what it prints beside this machine's."""

import functools
import json
import shlex
import shutil
from pathlib import Path

from support import BUILD, ROOT, STEPTAPE, Recording, run

ARM = BUILD / "arm"
ARM_STEPTAPE = ARM / "bin/steptape"
PAGE_BYTES = {"user": 4096, "system": 65536}
# Each reads the folder `run`, and prints or writes a file.
READINGS = [
    *(f"{command} run" for command in ("summary", "steps", "memory", "advise", "efficiency")),
    *(f"{command} --json run" for command in ("summary", "steps", "memory", "advise", "ranks")),
    "efficiency --json run",
    "path --json run",
    "memory --history run",
    "show op --json run",
    "show scope run",
    "diff --json run run",
    "timeline --step 1 -o timeline.json run",
    "report -o report.html run",
    "export --format tfprof -o profile.pb run",
]


@functools.cache
def made_by(tool, *arguments):
    return Path(run(ROOT / "tools" / tool, *arguments).stdout.strip())


def arm_python():
    return made_by("arm/root") / "usr/bin/python3"


def arm_wheels(name):
    """The variables with which that Python finds the Arm wheels of an environment."""
    return {"PYTHONPATH": f"{made_by('env', name, 'aarch64')}:{Path(__file__).with_name('site')}"}


def on_arm(machine, folder, *command, **options):
    folder.mkdir(exist_ok=True)
    return run(ROOT / "tools/arm/emulate", machine, *command, cwd=folder, **options)


def record_on_arm(machine, folder, *job, simgpu=None, program=ARM_STEPTAPE, **options):
    """As support.record() does. The recording is then read on this machine."""
    out, ledger = folder / "out", folder / "ledger.jsonl"
    launcher = [] if simgpu is None else [ARM / "bin/simgpu", "--ledger", ledger, *simgpu, "--"]
    command = [*launcher, program, "run", "-o", out, "--", *job]
    result = on_arm(machine, folder, *command, **options)
    rows = [json.loads(line) for line in ledger.read_text().splitlines()] if ledger.exists() else []
    assert not [row for row in rows if row["kind"] == "misuse"]
    return Recording(out, result, rows)


def readings(source, folder, machine=None):
    """All that the commands make of a run or a trace, as bytes by file. Digests are made anew."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    if source.is_dir():
        made = shutil.ignore_patterns("digest", "checkpoint", "unfinished", "*.json", "*.rows")
        shutil.copytree(source, folder / "run", ignore=made)
    else:
        shutil.copy(source, folder / "run")
    # By the path, since reports name the program as it was called.
    script = f"PATH={shlex.quote(str((ARM_STEPTAPE if machine else STEPTAPE).parent))}\n"
    script += "".join(
        f"steptape {line} >{i}.txt 2>{i}.err; echo $? >>{i}.txt\n"
        for i, line in enumerate(READINGS)
    )
    if machine:
        on_arm(machine, folder, "busybox" if machine == "system" else "env", "sh", "-c", script)
    else:
        run("sh", "-c", script, cwd=folder)
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def assert_reads_the_same(source, folder, machine="user"):
    """Both read in one folder, since some outputs name it."""
    ours, theirs = readings(source, folder), readings(source, folder, machine)
    assert ours.keys() == theirs.keys() >= {"report.html", "profile.pb"}
    assert ours["0.txt"].endswith(b"\n0\n")
    for name in ours:
        assert theirs[name] == ours[name], name
