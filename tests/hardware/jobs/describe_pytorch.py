"""States PyTorch's version, and which CUPTI it has mapped."""

import ctypes
import os
from pathlib import Path

import torch
from facts import fact


def mapped_cupti() -> str | None:
    major = (torch.version.cuda or "").split(".")[0]
    try:
        library = ctypes.CDLL(f"libcupti.so.{major}", os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return None
    address = ctypes.cast(library.cuptiGetVersion, ctypes.c_void_p).value or 0
    for line in Path("/proc/self/maps").read_text().splitlines():
        fields = line.split(maxsplit=5)
        start, end = (int(bound, 16) for bound in fields[0].split("-"))
        if start <= address < end:
            return fields[5]
    return None


if __name__ == "__main__":
    fact("pytorch", torch.__version__)
    fact("pytorch_sees_gpu", torch.cuda.is_available())
    fact("cupti", mapped_cupti())
