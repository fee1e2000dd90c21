/* Sums up how long the process's busiest stream has had nothing to do, from the times of its work
 * as that is delivered. Only then can the host's cost slow the job. It is safe on any thread. */
#pragma once

#include <stdint.h>

struct gpu_idleness {
    int64_t covered_ns; /* from the first work that was delivered to the latest */
    int64_t idle_ns;    /* of that */
};

/* Work may come in any order. */
void gpu_idleness_add_work(int64_t device, int64_t stream, int64_t start, int64_t end);

/* The sums so far. They lag behind the job by as long as CUPTI holds its records. */
struct gpu_idleness gpu_idleness_read(void);
