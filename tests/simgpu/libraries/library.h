/*
 * Shared by the stand-ins for cuBLAS, cuDNN and NCCL. They are preloaded under a name of their
 * own, so the real libraries still supply the functions that are not defined here. Their headers
 * are not needed: every enumeration is an int, and 0 is success.
 */
#pragma once

#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/bridge.h"
#include "tests/simgpu/common/catalog.h"

struct handle {
    /* A function of the real library finds zeros, and so takes the handle for unusable. */
    char unset[1 << 14];
    CUstream stream;
    int math_mode, pointer_mode;
};

/* Gives the thread a context, as a library's own runtime would. */
CUresult library_bind(void);

/* Launches a kernel through the driver API. Its time grows with `operations`. */
CUresult library_launch(const char *name, double operations, bool on_tensor_cores, CUstream stream);

/* Makes such a kernel the only node of `graph`, which is empty or was filled in this way. */
CUresult library_put_in_graph(const char *name, double operations, bool on_tensor_cores,
                              CUgraph graph);
