/* The rated speeds of GPUs, found by the name that the driver reports. A wrong peak is worse than
 * none, so only a whole name counts: a laptop's GPU or a MIG slice is unknown.
 * docs/reference/gpu-peaks.md has the table and its sources. */
#pragma once

#include "profile/model/precision.h"

#include <stdint.h>

struct gpu_peaks {
    const char *model; /* such as "H100 SXM"; NULL for an unknown GPU */
    /* These are dense operations per second, with 16-bit and 8-bit floats accumulated in float32.
     * One is 0 where the GPU has no such units, or that is unknown. FLOAT32 is without tensor
     * cores, and FLOAT64 with them. A desktop card can boost a little above its rated clock. */
    double flops[PRECISION_COUNT];
    double bytes_per_second; /* of its memory; 0 if unknown */
    int64_t cache_bytes;     /* its L2; 0 if unknown */
};

/* `name` is as CUDA or a Kineto trace reports it, and may be NULL. `memory_bytes` may be 0 or NONE.
 * It only tells apart the few models that share a name, which are unknown without it. */
struct gpu_peaks gpu_peaks_of(const char *name, int64_t memory_bytes);
