"""Optional marks for steptape. Without the agent, they do nothing."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, Callable, TypeVar, cast

from steptape import _agent

__all__ = ["Range", "range", "step"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

_api = _agent.find()
_is_recording = _api is not None
if _api is not None:
    _step, _push, _pop = _api.step, _api.range_push, _api.range_pop


def _is_traced() -> bool:
    """Whether torch.compile is tracing the caller. A call into C would break its graph."""
    if "torch._dynamo" not in sys.modules:
        return False
    torch = sys.modules["torch"]
    if hasattr(torch.compiler, "is_dynamo_compiling"):  # since PyTorch 2.3
        return bool(torch.compiler.is_dynamo_compiling())
    return bool(torch._utils.is_compiling())


def step() -> None:
    """Ends a training step. Once called, it decides where steps are."""
    if _is_recording and not _is_traced():
        _step()


class Range:
    """What `range` returns. It has no state, so it may be reused, nested and shared by threads."""

    def __init__(self, name: str) -> None:
        self._name = str(name)  # a number must not fail only when it is recorded

    def __enter__(self) -> None:
        if _is_recording and not _is_traced():
            _push(self._name.encode("utf-8", "replace"))

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _is_recording and not _is_traced():
            _pop()

    def __call__(self, function: _Function) -> _Function:
        if not _is_recording or _is_traced():
            return function
        name = self._name.encode("utf-8", "replace")

        def marked(*arguments: Any, **options: Any) -> Any:
            if _is_traced():
                return function(*arguments, **options)
            _push(name)
            try:
                return function(*arguments, **options)
            finally:
                _pop()

        # torch.compile limits the compilations of each code object, so they must not share one.
        marked.__code__ = marked.__code__.replace()
        return cast(_Function, functools.wraps(function)(marked))


def range(name: str) -> Range:
    """Names the work of a `with` block, or of each call to a decorated function."""
    if _is_traced():
        # The one kind of `with` in which a graph may break without the whole function going eager.
        return contextlib.nullcontext()  # type: ignore[return-value]
    return Range(name)
