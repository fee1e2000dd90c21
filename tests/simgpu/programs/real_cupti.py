"""Ask NVIDIA's own CUPTI about saved buffers and symbols; it needs no driver for that.

Usage: real_cupti.py LIBCUPTI BUFFERS|- [SYMBOL...]
Prints the symbols that the library has, then the kind and size of each record as it walks them.
"""

from __future__ import annotations

import ctypes
import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

HEADER_BYTES = 16
SAVED_BUFFER = 1
MAX_LIMIT_REACHED = 12


def saved_buffers(path: Path) -> Iterator[bytes]:
    data, offset = path.read_bytes(), HEADER_BYTES
    while offset < len(data):
        chunk_type, size = struct.unpack_from("=II", data, offset)
        if chunk_type == SAVED_BUFFER:
            yield data[offset + 8 : offset + 8 + size]
        offset += 8 + (size + 7) // 8 * 8


def walk(cupti: ctypes.CDLL, data: bytes) -> Iterator[tuple[int, int]]:
    """The last record's size is what is left, so a stride that is too short also shows."""
    buffer = ctypes.create_string_buffer(data, len(data))
    record, offsets = ctypes.c_void_p(), []
    size = ctypes.c_size_t(len(data))
    while (result := cupti.cuptiActivityGetNextRecord(buffer, size, ctypes.byref(record))) == 0:
        offsets.append((record.value or 0) - ctypes.addressof(buffer))
    if result != MAX_LIMIT_REACHED:
        sys.exit(f"cuptiActivityGetNextRecord gave {result} after {len(offsets)} records")
    for start, end in zip(offsets, [*offsets[1:], len(data)], strict=True):
        yield struct.unpack_from("=I", data, start)[0], end - start


def main() -> None:
    cupti = ctypes.CDLL(sys.argv[1])
    present = [symbol for symbol in sys.argv[3:] if hasattr(cupti, symbol)]
    buffers = [] if sys.argv[2] == "-" else list(saved_buffers(Path(sys.argv[2])))
    print(json.dumps([present, [record for data in buffers for record in walk(cupti, data)]]))


if __name__ == "__main__":
    main()
