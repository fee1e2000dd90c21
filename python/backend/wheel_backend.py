"""scikit-build-core, with a wheel's tag stating the oldest glibc that its files run on."""

from __future__ import annotations

import io
import platform
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

OLDEST_TESTED_GLIBC = (2, 28)
PROCESSORS = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}


def binaries(wheel: Path) -> Iterator[ELFFile]:
    with zipfile.ZipFile(wheel) as archive:
        for content in map(archive.read, archive.namelist()):
            if content.startswith(b"\x7fELF"):
                yield ELFFile(io.BytesIO(content))


def processor(wheel: Path) -> str:
    """That of the files, which in a cross build is not this machine's."""
    (machine,) = {binary["e_machine"] for binary in binaries(wheel)}
    return PROCESSORS[machine]


def needed_versions(wheel: Path) -> Iterator[str]:
    for binary in binaries(wheel):
        for section in binary.iter_sections("SHT_GNU_verneed"):
            for _library, versions in section.iter_versions():
                yield from (version.name for version in versions)


def glibc_release(version: str) -> tuple[int, ...]:
    """A version that names a feature, as GLIBC_ABI_DT_RELR does, is taken to need this glibc."""
    number = version[len("GLIBC_") :]
    if not number[0].isdigit():
        number = platform.libc_ver()[1]
    return tuple(map(int, number.split(".")[:2]))


def oldest_glibc(wheel: Path) -> tuple[int, ...]:
    needed = [glibc_release(name) for name in needed_versions(wheel) if name.startswith("GLIBC_")]
    return max([OLDEST_TESTED_GLIBC, *needed])


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    name = build.build_wheel(wheel_directory, config_settings, metadata_directory)
    wheel = Path(wheel_directory, name)
    major, minor = oldest_glibc(wheel)
    tag = f"manylinux_{major}_{minor}_{processor(wheel)}"
    retag = [sys.executable, "-m", "wheel", "tags", "--remove", "--platform-tag", tag, str(wheel)]
    return subprocess.check_output(retag, text=True).strip()
