/* Splits each period's time, per device, into parts that add up to it.
 *
 * It sweeps through time as far as the host's side of the closed slices reaches, since idle time is
 * explained by what the host was doing. A host that runs ahead is then already in a later step, so
 * work stays queued here, and a period stays open, until the sweep has come to its end. */
#pragma once

#include "profile/reduce/time/idle_causes.h"
#include "profile/reduce/time/stalls.h"

struct sweep_device {
    int64_t device;
    int64_t since;             /* the start of the period that launched its first work */
    struct queued_work *queue; /* by start; those from `first` on have not started */
    int64_t first;
    struct queued_work running[FIRST_IDLE_PART]; /* by part: the started work that ends last */
    struct idle_causes causes;
};

/* A checkpoint stores this member by member. */
struct open_period {
    int64_t end;
    int64_t row; /* in the profile's steps or non-steps, or NONE */
    int64_t is_non_step;
};

/* Returns the period's row, or NULL if it has none. */
static inline struct step *open_period_row(const struct profile *profile,
                                           const struct open_period *period)
{
    return period->row == NONE   ? NULL
           : period->is_non_step ? &profile->non_steps[period->row]
                                 : &profile->steps[period->row];
}

struct time_sweep {
    struct profile *profile;
    struct names *names;
    struct sweep_device *devices;
    struct open_period *periods; /* the sweep is in the first of those from `first_period` on */
    int64_t first_period;
    int64_t swept_until;
    struct place_sums sums;
    struct stalls stalls;
};

/* Makes the devices of a slice known, before the row of its period is made. */
void time_sweep_add_devices(struct time_sweep *sweep, const struct slice *slice,
                            int64_t period_start);

/* Periods are added in order. A row gets its parts when the sweep comes to its period's end. */
void time_sweep_add_period(struct time_sweep *sweep, struct open_period period);

/* Sweeps through the oldest slice, whose work has been resolved, and on to `at_least`. Returns the
 * longest time that one of its threads spent fetching input. */
int64_t time_sweep_add_oldest(struct time_sweep *sweep, const struct slices *slices,
                              int64_t at_least);

/* The rows of the open periods are gone, and their time goes to the period that is added next. */
void time_sweep_forget_periods(struct time_sweep *sweep);

/* Call it only between two of the host's periods. */
void time_sweep_save(const struct time_sweep *sweep, struct state_row **rows);

/* Returns false if a row is unsound. */
bool time_sweep_restore(struct time_sweep *sweep, const struct state_row *rows);

void time_sweep_free(struct time_sweep *sweep);
