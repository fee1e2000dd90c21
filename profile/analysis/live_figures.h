/* Gathers what dashboards show of a process, from the owners of those figures. A figure that is
 * unknown is NONE. The struct holds no pointer, so one process can fill it in for another. */
#pragma once

#include "profile/analysis/efficiency/efficiency.h"
#include "profile/analysis/recent.h"

enum {
    LIVE_MOST_DEVICES = 32,
    LIVE_MOST_LOSSES = 32,
    LIVE_LONGEST_CAUSE = 63,
};

struct live_figures {
    int64_t rank, pid;
    int64_t is_simulated, is_recording, has_ended, has_failed;
    int64_t steps;
    int64_t started_at, updated_at, last_step_at; /* in nanoseconds since 1970 */
    int64_t last_step_age_ns;
    int64_t step_ns, median_step_ns; /* as in `top`, and as in `summary` */
    struct flop_rates exact, at_least;
    int64_t device_count, loss_count;
    struct recent_figures devices[LIVE_MOST_DEVICES];
    struct live_loss {
        char cause[LIVE_LONGEST_CAUSE + 1];
        int64_t count;
    } losses[LIVE_MOST_LOSSES];
};

/* The two times are the moment before the tape was last read: on the tape's clock, and since 1970.
 * Once the recording has ended, only its totals and how it ended are known, since the rest would
 * pass for a running job.
 */
void live_figures_of(struct live_figures *figures, const struct profile *profile, int64_t now,
                     int64_t wall_now);
