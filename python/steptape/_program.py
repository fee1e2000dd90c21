"""Finds the steptape program, and runs it."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path


class Error(Exception):
    """The steptape program refused, or is missing. The text is the program's own message."""

    __module__ = "steptape"


def find() -> str:
    """The program that was installed with this module comes first, since their JSON agrees."""
    packages = Path(__file__).resolve().parents[1]
    prefixes = [packages]  # as `pip install --target` has it
    if packages.name in ("site-packages", "dist-packages"):
        prefixes += list(packages.parents)[2:3]  # PREFIX/lib/python3.N/site-packages
    folders = [str(prefix / "bin") for prefix in prefixes]
    program = shutil.which("steptape", path=os.pathsep.join(folders + os.get_exec_path()))
    if not program:
        raise Error(f"the steptape program is neither in {folders[-1]} nor on the PATH")
    return os.path.abspath(program)


def run(arguments: Sequence[str]) -> bytes:
    """Returns what it printed."""
    # A recorded job passes the agent on to its children, and the reader is no part of that job.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    result = subprocess.run(
        [find(), *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=environment
    )
    if result.returncode:
        message = result.stderr.decode(errors="replace").strip()
        prefix = "steptape: "
        message = message[len(prefix) :] if message.startswith(prefix) else message
        raise Error(message or f"steptape {arguments[0]} ended with status {result.returncode}")
    return result.stdout
