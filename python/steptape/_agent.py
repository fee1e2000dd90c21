"""The calls of steptape.h, if this process runs under the agent."""

from __future__ import annotations

import ctypes
from typing import Callable

# These keep the GIL: each returns sooner than the GIL could be handed over and taken back.
_Call = ctypes.PYFUNCTYPE(None)
_CallWithName = ctypes.PYFUNCTYPE(None, ctypes.c_char_p)
_CallWithBuffer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t)


class Api(ctypes.Structure):
    """The start of struct steptape_api, which is the same in every version."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("step", _Call),
        ("range_push", _CallWithName),
        ("range_pop", _Call),
    )


class _ApiWithLatest(ctypes.Structure):
    _fields_ = (
        ("start", Api),
        ("from_now_to_keep", ctypes.c_void_p * 8),
        ("latest", _CallWithBuffer),
    )


def latest_of(api: Api | None) -> Callable[[object, int], int] | None:
    """An agent of the first release has no such call."""
    if api is None or api.size < ctypes.sizeof(_ApiWithLatest):
        return None
    call: Callable[[object, int], int] = _ApiWithLatest.from_address(ctypes.addressof(api)).latest
    return call


def find() -> Api | None:
    try:
        return Api.in_dll(ctypes.CDLL(None), "steptape_api_table")
    except ValueError:
        return None
