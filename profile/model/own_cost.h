/* What recording ops costs the job, as the run has measured on itself.
 *
 * The agent records ops in bursts of steps that it draws at random. Each burst is compared with the
 * steps without ops on both sides of it, so a machine or a job that drifts does not matter. What is
 * on in both kinds of step, such as CUPTI, cannot be seen in this way. */
#pragma once

#include "profile/model/profile.h"

struct own_cost {
    int64_t comparisons;
    /* The next three are NONE if there were too few of those. */
    int64_t per_step_ns; /* in a step with ops: the median difference, or 0 if that is negative */
    int64_t noise_ns;    /* chance alone moves that by more in about one run of twenty */
    int64_t ns;          /* in all steps after the set-up, as far as their GPUs were idle */
    int64_t of_ns;       /* the time of those steps, or of a run without any */
};

struct own_cost own_cost_of(const struct profile *profile);

/* Whether it was measured, and is more than its noise. */
static inline bool own_cost_stands_out(const struct own_cost *cost)
{
    return cost->per_step_ns > cost->noise_ns;
}
