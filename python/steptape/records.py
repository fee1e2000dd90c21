"""The records of a loaded run. Their attributes are the keys of the commands' JSON.

A figure that is unknown is None. Times are in nanoseconds and sizes in bytes, unless a name says
otherwise.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

__all__ = ["Block", "Finding", "Holder", "Memory", "Node", "Step"]


@dataclass
class Step:
    """One step of one process, from `steptape steps --json`."""

    rank: int | None
    pid: int | None
    step: int
    step_ns: int | None
    # These five repeat, as plain columns, what the dicts below say of the process's busiest GPU.
    # In a job without one, the peaks are the host's.
    device: str | None
    busy_ns: int | None
    idle_ns: int | None
    peak_allocated_bytes: int | None
    peak_reserved_bytes: int | None

    host_op_ns: int | None
    host_gc_ns: int | None
    device_events: int
    device_sum_ns: int | None
    start_ns: int | None
    wall_ns: int | None
    timed_from_ns: int | None
    pause_ns: int | None
    exact_time: bool
    missing_kernels: bool
    missing_ops: bool
    name: str
    rule: str | None
    step_kind: str | None
    device_busy_ns: dict[str, int] = field(repr=False)
    device_span_ns: dict[str, int] = field(repr=False)
    time_split: dict[str, dict[str, Any]] = field(repr=False)
    memory: dict[str, dict[str, int | None]] = field(repr=False)


@dataclass
class Node:
    """A place in the model in the mean step of one process, from `steptape show scope --json`.

    A `total_` figure includes the nodes under this one, so only the others can be added up.
    """

    rank: int | None
    pid: int | None
    node: str
    exec_micros: int | None
    accelerator_exec_micros: int | None
    cpu_exec_micros: int | None
    run_count: int | None
    requested_bytes: int | None
    peak_bytes: int | None
    residual_bytes: int | None
    output_bytes: int | None
    parameters: int | None
    float_ops: int | None
    total_exec_micros: int | None
    total_accelerator_exec_micros: int | None
    total_cpu_exec_micros: int | None
    total_run_count: int | None
    total_requested_bytes: int | None
    total_peak_bytes: int | None
    total_residual_bytes: int | None
    total_output_bytes: int | None
    total_parameters: int | None
    total_float_ops: int | None
    device: str | None


@dataclass
class Holder:
    """The memory that one node and line held at the peak."""

    node: str
    bytes: int
    blocks: int
    source: str | None
    function: str | None
    compiled: bool
    recomputed: bool
    stack: list[dict[str, Any]] | None = field(repr=False)


@dataclass
class Block:
    """One allocation that was live at the peak."""

    bytes: int
    shape: list[int] | None
    dtype: str | None
    kind: str | None
    node: str
    module: str | None
    source: str | None
    function: str | None
    step: int | None
    allocated_ns: int | None
    freed_step: int | None
    freed_ns: int | None
    lifetime_ns: int | None
    address: int | None
    stack: list[dict[str, Any]] | None = field(repr=False)


@dataclass
class Memory:
    """One device's peak in one process, and who held it, from `steptape memory --json`."""

    rank: int | None
    pid: int | None
    device: int  # -1 is the host
    level: str
    peak_allocated_bytes: int | None
    peak_reserved_bytes: int | None
    peak_is_lower_bound: bool
    step: int | None
    time_ns: int | None
    allocated_bytes: int | None
    cached_unused_bytes: int | None
    outside_framework_bytes: int | None
    unattributed_bytes: int | None
    steady_peak_bytes: int | None
    steady_peak_step: int | None
    caught_failures: int
    simulated: bool
    lost: dict[str, int] = field(repr=False)
    holders: list[Holder] = field(repr=False)
    largest_blocks: list[Block] = field(repr=False)
    by_module: list[dict[str, Any]] = field(repr=False)
    by_source: list[dict[str, Any]] = field(repr=False)
    by_kind: list[dict[str, Any]] = field(repr=False)
    by_stack: list[dict[str, Any]] = field(repr=False)
    nodes: list[dict[str, Any]] = field(repr=False)
    growth: list[dict[str, Any]] = field(repr=False)
    garbage: dict[str, Any] | None = field(repr=False)
    nvidia_smi: dict[str, Any] | None = field(repr=False)
    oom: dict[str, Any] | None = field(repr=False)


@dataclass
class Finding:
    """One piece of advice, from `steptape advise --json`."""

    kind: str
    title: str
    headline: str
    rank: int | None
    pid: int | None
    device: int | None
    share: float | None
    saving_ns: int | None
    of_ns: int | None
    saving_bytes: int | None
    of_bytes: int | None
    evidence: str | None
    remedy: str | None
    place: str | None
    node: str | None
    source: str | None
    function: str | None
    cuda_call: str | None
    in_steps: int | None
    of_steps: int | None
    pattern: str | None
    stack: list[dict[str, Any]] | None = field(repr=False)
    # The keys that only some kinds of finding have. Each is an attribute too.
    details: dict[str, Any] = field(repr=False)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["details"][name]
        except KeyError:
            raise AttributeError(f"this finding has no attribute {name!r}") from None
