/* What changed between two runs, beside the noise from step to step. */
#ifndef PROFILE_ANALYSIS_COMPARISON_H
#define PROFILE_ANALYSIS_COMPARISON_H

#include "profile/model/profile.h"

/* For `by`, if only one run has the figure. */
#define UNKNOWN_CHANGE INT64_MIN

struct change {
    char *name; /* of a node or kernel; else NULL */
    int64_t before, after, by;
    int64_t noise; /* negative if there are too few steps to tell */
    int64_t is_beyond_noise;
};

/* How the two runs ended. */
enum fate {
    BOTH_LIVE,
    FIXED,
    NOW_DIES,
    BOTH_DIE,
};

/* Times are those of a step. */
struct comparison {
    enum fate fate;
    bool has_times; /* both have steps after their set-up, or neither has and both lived */
    bool has_parts, has_memory;
    struct change step_time, mean_step_time; /* the median; the mean without the slowest */
    int64_t steps_before, steps_after;
    struct change parts[PART_COUNT], categories[CATEGORY_COUNT];
    /* The mean time of one, where both runs have some. */
    struct non_step_change {
        int64_t count_before, count_after;
        struct change time;
        /* Of those between two steps, spread over the steps; so this shows how often they come. */
        int64_t per_step_before, per_step_after;
    } evaluations, saves;
    int64_t paused_before, paused_after; /* after the set-up, and not for the user */
    struct change peak_memory;
    /* By the size of the change, with those that are only noise last. */
    struct change *device_nodes, *host_nodes, *kernels;
};

/* Whether it has steps besides step 0. */
bool comparison_has_steps(const struct profile *profile);

struct comparison comparison_of(const struct profile *before, const struct profile *after);
void comparison_free(struct comparison *comparison);

/* The median step time, unless the mean has changed much more. */
const struct change *comparison_telling_time(const struct comparison *comparison);

/* Whether the time that they add to each step has changed by half, and by a tenth of a step. */
bool comparison_is_news(const struct comparison *comparison, const struct non_step_change *change);

/* These are shares of the first run's figure, and 0 within the noise. A run that died has no true
 * peak, so memory cannot rise from it unless the second died too. */
double comparison_time_rise(const struct comparison *comparison);
double comparison_memory_rise(const struct comparison *comparison);

#endif
