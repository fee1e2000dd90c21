"""Optional marks for steptape. Without the agent, they do nothing."""

from __future__ import annotations

import contextlib
import functools
import types
from typing import Any, Callable, TypeVar, cast

from steptape import _agent, _compilers
from steptape._compilers import ScriptedRange as _ScriptedRange
from steptape._compilers import is_traced as _is_traced

__all__ = ["Range", "range", "step"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

_api = _agent.find()
_is_recording = _api is not None
if _api is not None:
    _step, _push, _pop = _api.step, _api.range_push, _api.range_pop


def _scripted_step() -> None:
    pass


def _scripted_range(name: str) -> _ScriptedRange:
    return _ScriptedRange(name)


@_compilers.scripted_as(_scripted_step)
def step() -> None:
    """Ends a training step. Once called, it decides where steps are."""
    if _is_recording and not _is_traced():
        _step()


def _encode(name: object) -> bytes:
    """A number as a name must not fail only when it is recorded."""
    return str(name).encode("utf-8", "replace")


def _mark(function: _Function, name: bytes) -> _Function:
    # All that `marked` needs is in its closure, under a name that hides none of the job's.
    _steptape = (function, name, _is_traced, _push, _pop)

    def marked(*arguments: Any, **options: Any) -> Any:
        function, name, is_traced, push, pop = _steptape
        if is_traced():
            return function(*arguments, **options)
        push(name)
        try:
            return function(*arguments, **options)
        finally:
            pop()

    # torch.compile limits the compilations of each code object, so they must not share one.
    # TorchScript compiles the function's own source, but with the globals of its wrapper.
    wrapper = types.FunctionType(
        marked.__code__.replace(),
        getattr(function, "__globals__", marked.__globals__),
        closure=marked.__closure__,
    )
    functools.update_wrapper(wrapper, function)
    vars(wrapper).setdefault("__prepare_scriptable__", lambda: function)
    return cast(_Function, wrapper)


class Range:
    """What `range` returns. It has no state, so it may be reused, nested and shared by threads."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        if _is_recording and not _is_traced():
            _push(_encode(self._name))

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _is_recording and not _is_traced():
            _pop()

    def __call__(self, function: _Function) -> _Function:
        if not _is_recording or _is_traced():
            return function
        return _mark(function, _encode(self._name))


_UNNAMED = Range("")


@_compilers.scripted_as(_scripted_range)
def range(name: str) -> Range:
    """Names the work of a `with` block, or of each call to a decorated function."""
    if not _is_traced():
        return Range(name)
    if _compilers.traced_result_is_entered():
        # The one kind of `with` in which a graph may break without the whole function going eager.
        # It is no decorator, so nothing else may get it.
        return contextlib.nullcontext()  # type: ignore[return-value]
    # An old tracer fails when it calls an object that was made while it traced.
    return _UNNAMED if _compilers.is_before_pytorch_2_3() else Range(name)
