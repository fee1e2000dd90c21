/* Sums up how long the GPUs have had nothing to do, from the times of their work as it is
 * delivered. Only then can the host's cost slow the job. Everything here is safe on any thread. */
#pragma once

#include <stdint.h>

struct gpu_idleness {
    int64_t covered_ns; /* from the first work that was delivered to the latest */
    int64_t idle_ns;    /* of that, in which no GPU of this process worked */
};

void gpu_idleness_add_work(int64_t start, int64_t end);

/* The sums so far. They lag behind the job by as long as CUPTI holds its records. */
struct gpu_idleness gpu_idleness_read(void);
