/* Splits each period's time, per device, into parts that add up to it.
 *
 * It sweeps through time as far as the host's side of the closed slices reaches, since idle time is
 * explained by what the host was doing. A host that runs ahead is then already in a later step, so
 * work stays queued here, and a period stays open, until the sweep has come to its end. */
#ifndef PROFILE_REDUCER_SPLIT_H
#define PROFILE_REDUCER_SPLIT_H

#include "profile/reducer/idle_causes.h"
#include "profile/reducer/stalls.h"

struct queued_work {
    int64_t device, start, end;
    struct time_place place;
    int64_t thread; /* NONE if its launch was not seen */
    int64_t launch_start, launch_end;
    int64_t may_wait; /* for another stream or device */
};

struct split_device {
    int64_t device;
    int64_t since;             /* the start of the period that launched its first work */
    struct queued_work *queue; /* by start; those from `first` on have not started */
    int64_t first;
    struct queued_work running[FIRST_IDLE_PART]; /* by part: of those that have, the last to end */
    struct lost_lead *leads;
};

/* A checkpoint stores this member by member. */
struct open_period {
    int64_t end;
    int64_t row; /* in the profile's steps or interludes, or NONE */
    int64_t is_interlude;
};

struct split {
    struct profile *profile;
    struct meanings meanings;
    struct split_device *devices;
    struct open_period *periods; /* the sweep is in the first of those from `first_period` on */
    int64_t first_period;
    int64_t swept_until;
    struct time_ledger ledger;
    struct stalls stalls;
};

/* Makes the devices of a slice known, before the row of its period is made. */
void split_add_devices(struct split *split, const struct slice *slice, int64_t period_start);

/* In order. The row gets its parts when the sweep comes to the period's end. */
void split_add_period(struct split *split, struct open_period period);

/* Sweeps through the oldest slice, whose work has been resolved, and on to `at_least`. Returns the
 * time that its threads spent fetching input, at most. */
int64_t split_add_oldest(struct split *split, const struct slices *slices, int64_t at_least);

/* The rows of the open periods are gone, and their time goes to the period that is added next. */
void split_forget_periods(struct split *split);

/* Only between the host's periods. */
void split_save(const struct split *split, struct state_row **rows);

/* Returns false if a row is unsound. */
bool split_restore(struct split *split, const struct state_row *rows);

void split_free(struct split *split);

#endif
