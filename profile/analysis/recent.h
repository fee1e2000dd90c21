/* Measures what a running process has done lately, for `top`. A figure that is unknown is NONE. */
#pragma once

#include "profile/model/profile.h"

/* The times cover the latest steps: two seconds of them, but at least five. */
struct recent_figures {
    int64_t rank, pid, device;
    int64_t step, step_ns;  /* These are the last step's number and the mean step time. */
    int64_t busy_ns, of_ns; /* The GPU's busy share is their ratio, in steps with a time split. */
    int64_t allocated, reserved, peak_allocated;
    int64_t split_steps, categories[CATEGORY_COUNT]; /* These steps' sums add up to `of_ns`. */
};

/* Returns one for each device, and at least one. The caller frees the array. */
struct recent_figures *recent_figures_of(const struct profile *profile);

/* Returns the latest kept step of the best class that any has, or NULL. */
const struct detail *recent_kept_step(const struct profile *profile);

/* Whether the process has ended, or has finished no step for two seconds. */
bool recent_is_stalled(const struct profile *profile);
