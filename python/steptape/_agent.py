"""The calls of steptape.h, if this process runs under the agent."""

from __future__ import annotations

import ctypes

# These keep the GIL: each returns sooner than the GIL could be handed over and taken back.
_Call = ctypes.PYFUNCTYPE(None)
_CallWithName = ctypes.PYFUNCTYPE(None, ctypes.c_char_p)


class Api(ctypes.Structure):
    """The start of struct steptape_api, which is the same in every version."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("step", _Call),
        ("range_push", _CallWithName),
        ("range_pop", _Call),
    )


def find() -> Api | None:
    try:
        return Api.in_dll(ctypes.CDLL(None), "steptape_api_table")
    except ValueError:
        return None
