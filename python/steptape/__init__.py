"""steptape's optional module.

In a job, step() and range() mark its work, and latest() gives its figures so far. Without the
agent they do nothing. load() reads a recording.
"""

from __future__ import annotations

import contextlib
import functools
import os
import types
from typing import TYPE_CHECKING, Any, Callable, TypeVar, cast

from steptape import _agent, _compilers, _latest
from steptape._compilers import ScriptedRange as _ScriptedRange
from steptape._compilers import is_traced as _is_traced

if TYPE_CHECKING:
    from steptape._program import Error
    from steptape._run import Run

__all__ = ["Error", "Range", "Run", "latest", "load", "range", "step"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

_api = _agent.find()
_is_recording = _api is not None
if _api is not None:
    _step, _push, _pop = _api.step, _api.range_push, _api.range_pop
_copy_latest = _agent.latest_of(_api)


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


def _scripted_latest() -> dict[str, float]:
    nothing: dict[str, float] = {}
    return nothing


@_compilers.scripted_as(_scripted_latest)
def latest() -> dict[str, float]:
    """This process's latest figures, as a flat dict for W&B, MLflow or TensorBoard.

    It never waits and never raises. The dict is empty if the process is not recorded, inside
    compiled code, and for a few seconds after the first call, which is what starts the updates.
    """
    if _copy_latest is None or _is_traced():
        return {}
    return _latest.read(_copy_latest)


def load(
    *paths: str | os.PathLike[str], rank: int | None = None, step_marker: str | None = None
) -> Run:
    """Reads a run folder, which may still be growing, or PyTorch profiler traces.

    With no path it reads this process's own recording, or else the latest run in ./steptape-out.
    `rank` and `step_marker` are the commands' --rank and --step-marker. Raises steptape.Error.
    """
    from steptape import _run

    return _run.load(paths, rank, step_marker)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """A job that only marks its steps does not pay for importing the reader."""
        if name == "Error":
            from steptape._program import Error as found
        elif name == "Run":
            from steptape._run import Run as found
        else:
            raise AttributeError(f"module 'steptape' has no attribute {name!r}")
        return found
