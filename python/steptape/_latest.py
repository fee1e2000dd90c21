"""Copies the latest figures out of the agent's memory, and parses them when they have changed."""

from __future__ import annotations

import ctypes
from typing import Callable

_size = 4096
_parsed: tuple[bytes, dict[str, float]] = (b"", {})


def read(copy_from_agent: Callable[[object, int], int]) -> dict[str, float]:
    global _size, _parsed
    while True:
        buffer = ctypes.create_string_buffer(_size)
        length = copy_from_agent(buffer, len(buffer))
        if length < len(buffer):
            break
        _size = 2 * length
    text, parsed = buffer.value, _parsed
    if text != parsed[0]:
        parsed = _parsed = (text, _parse(text))
    return dict(parsed[1])


def _parse(text: bytes) -> dict[str, float]:
    """The file behind the text is in a folder that others may write to."""
    try:
        import json

        return {key: float(value) for key, value in json.loads(text).items()}
    except (ValueError, TypeError, AttributeError, ImportError):
        return {}
