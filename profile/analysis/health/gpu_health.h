/* Sums up NVML's readings of each GPU that a process used, and says whether it was throttled or
 * shared. docs/reference/gpu-health.md has the rules. */
#pragma once

#include "profile/base/labels.h"
#include "profile/model/profile.h"

/* It holds no pointers, and so outlives its profile. An unknown figure is NONE. */
struct gpu_health {
    int64_t device;
    struct short_text uuid; /* empty if unknown */
    int64_t readings;       /* of the whole run */
    int64_t silent_ns; /* from the last reading to the end, if the readings stopped early; or 0 */
    bool is_mig_instance, is_lost, watches_xids;
    int64_t run_millijoules;
    /* The rest is of the steps, or of the whole run if it has none. */
    struct health_span sum;
    int64_t mhz, throttled_mhz, unthrottled_mhz, capped_mhz; /* means */
    int64_t milliwatts, step_millijoules;
    int64_t others_busy_percent;
    bool may_be_busier; /* That is a lower bound. */
    bool is_throttled, is_shared;
    bool is_in_use; /* The process has more on it than a context and a stray kernel. */
};

/* Returns one for each GPU that has readings, by device. The caller frees the array. */
struct gpu_health *gpu_health_of(const struct profile *profile);

/* Whether NVML has seen the kernels of other processes take their turns on it. */
static inline bool gpu_health_is_time_sliced(const struct gpu_health *health)
{
    enum {
        LEAST_BUSY_PERCENT = 5
    };
    return health->is_shared && health->others_busy_percent >= LEAST_BUSY_PERCENT;
}

/* Returns a span's mean power in milliwatts, or NONE. */
int64_t health_span_power(const struct health_span *span);
