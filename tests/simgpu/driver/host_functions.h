#pragma once

#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/bridge.h"

void host_functions_add(int64_t due_ns, CUhostFn function, void *data);

/* Waits until those that were due by that time, on any stream, have returned. */
void host_functions_await(int64_t model_ns);
