/* The figures of one step, and those of a job's latest steps. Unknown ones are NONE. */
#ifndef PROFILE_ANALYSIS_STEP_FIGURES_H
#define PROFILE_ANALYSIS_STEP_FIGURES_H

#include "profile/model/profile.h"

/* Of a step, an evaluation or a save; or the sums of a merged row. */
struct step_figures {
    int64_t number, last_number, count;
    int64_t start_ns, wall_ns; /* of a step, its window on the host */
    int64_t timed_from_ns;     /* the end of the period before; its own end is these two later: */
    int64_t step_ns, pause_ns;
    int64_t host_op_ns, device_events, device_sum_ns;
    int64_t is_exact; /* step_ns */
    int64_t lacks_kernels, lacks_ops;
    int64_t slowest_ns, slowest_number;
};

struct step_figures step_figures_of(const struct profile *profile, const struct step *step);

/* Of one device, over the last two seconds or five steps. */
struct recent_figures {
    int64_t device;
    int64_t step, step_ns;  /* the last one's number; the mean */
    int64_t busy_ns, of_ns; /* of those that have a time split */
    int64_t allocated, reserved, peak_allocated;
};

struct recent_figures recent_figures_of(const struct profile *profile, int64_t device);

#endif
