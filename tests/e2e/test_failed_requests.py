"""Requests that CUDA refuses, in a program with no framework."""

import sys

import pytest
from support import ask, record

MEBIBYTE = 1 << 20
JOB = """
import ctypes, sys
cuda, pointer, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1)
assert not cuda.cuCtxSetCurrent(context)
def allocate(size):
    return getattr(cuda, sys.argv[1])(ctypes.byref(pointer), ctypes.c_size_t(size), None)
assert not allocate(200 << 20)
assert allocate((100 << 20) + 1) == 2  # CUDA_ERROR_OUT_OF_MEMORY
sys.exit(1 if sys.argv[2] == "gives_up" else allocate(1 << 20))
"""


def device_after(tmp_path, call, ending, status):
    gpus = ["--memory", "256M", "--devices", 2]
    recording = record(
        tmp_path, sys.executable, "-c", JOB, call, ending, simgpu=gpus, status=status
    )
    (device,) = ask("memory", recording.folder)["devices"]
    return device


@pytest.mark.parametrize("call", ["cuMemAlloc_v2", "cuMemAllocAsync"])
def test_a_refusal_that_ends_the_job_is_reported(tmp_path, call):
    device = device_after(tmp_path, call, "gives_up", status=1)
    oom = device["oom"]
    assert (device["device"], oom["requested_bytes"], oom["allocated_bytes"], oom["cause"]) == (
        1,
        100 * MEBIBYTE + 1,
        200 * MEBIBYTE,
        "live_tensors",
    )


def test_a_refusal_that_the_job_survives_is_counted(tmp_path):
    device = device_after(tmp_path, "cuMemAlloc_v2", "asks_for_less", status=0)
    assert (device["oom"], device["caught_failures"]) == (None, 1)
