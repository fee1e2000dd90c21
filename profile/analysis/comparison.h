/* What changed between two runs, beside the noise from step to step. */
#ifndef PROFILE_ANALYSIS_COMPARISON_H
#define PROFILE_ANALYSIS_COMPARISON_H

#include "profile/profile.h"

struct change {
    char *name; /* of a node or kernel; else NULL */
    int64_t before, after;
    int64_t noise; /* negative if there are too few steps to tell */
};

/* Times are those of a step. */
struct comparison {
    struct change step_time;
    int64_t steps_before, steps_after;
    bool has_parts, has_memory;
    bool has_run_ahead; /* the host, so that its steps and their parts are shorter than `step_time`
                         */
    struct change parts[PART_COUNT];
    struct change peak_memory;
    /* By the size of the change, with those that are only noise last. */
    struct change *device_nodes, *host_nodes, *kernels;
};

struct comparison comparison_of(const struct profile *before, const struct profile *after);
void comparison_free(struct comparison *comparison);

static inline bool change_is_beyond_noise(const struct change *change)
{
    return llabs(change->after - change->before) > MAX(change->noise, 0);
}

#endif
