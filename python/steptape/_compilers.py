"""Keeps marks out of the way of torch.compile and TorchScript, without importing PyTorch."""

from __future__ import annotations

import sys
from typing import Any, Callable, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_before_pytorch_2_3() -> bool:
    return not hasattr(sys.modules["torch"].compiler, "is_dynamo_compiling")


def is_traced() -> bool:
    """Whether torch.compile is tracing the caller. A call into C would break its graph."""
    if "torch._dynamo" not in sys.modules:
        return False
    torch = sys.modules["torch"]
    if is_before_pytorch_2_3():
        return bool(torch._utils.is_compiling())
    return bool(torch.compiler.is_dynamo_compiling())


def traced_result_is_entered() -> bool:
    """Whether the result of the function that is being traced goes straight to a `with`.

    This reads the tracer's private state. Should that change, False is always a safe answer.
    """
    try:
        frame = sys._getframe(1)
        while "tx" not in frame.f_locals and frame.f_back:
            frame = frame.f_back
        caller = frame.f_locals["tx"].parent
        index = caller.instruction_pointer
        while True:
            first, *second = caller.instructions[index : index + 2]
            if first.opname == "JUMP_FORWARD":
                index = caller.indexof[first.target]
            elif first.opname == "RETURN_VALUE":
                caller = caller.parent
                index = caller.instruction_pointer
            elif first.opname == "COPY":  # from Python 3.14
                return bool(second[0].opname == "LOAD_SPECIAL")
            else:
                return first.opname in ("SETUP_WITH", "BEFORE_WITH")
    except Exception:
        return False


# As torch.compiler.assume_constant_result() does: the tracer calls it, instead of tracing it.
vars(traced_result_is_entered)["_dynamo_marked_constant"] = True


class ScriptedRange:
    """A range that does nothing, in the subset of Python that TorchScript takes."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        pass


def scripted_as(stand_in: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """TorchScript compiles a function's source, and looks for that behind `__wrapped__`."""

    def decorate(function: _Function) -> _Function:
        vars(function)["__wrapped__"] = stand_in
        return function

    return decorate
