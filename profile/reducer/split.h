/* Splits the wall time of each closed slice, per device, into parts that add up to it. Work that
 * runs after its slice has ended stays queued here for the slices that it runs in. */
#ifndef PROFILE_REDUCER_SPLIT_H
#define PROFILE_REDUCER_SPLIT_H

#include "profile/reducer/idle_causes.h"
#include "profile/reducer/slices.h"

struct queued_work {
    int64_t device, start, end;
    struct time_place place;
    int64_t thread; /* NONE if its launch was not seen */
    int64_t launch_start, launch_end;
    int64_t may_wait; /* for another stream or device */
};

struct split_device {
    int64_t device;
    struct queued_work *queue; /* by start; those from `first` on have not started */
    int64_t first;
    struct queued_work running[FIRST_IDLE_PART]; /* by part: of those that have, the last to end */
    struct lost_lead *leads;
    int64_t parts[PART_COUNT]; /* of the period in hand */
};

struct split {
    struct meanings meanings;
    struct split_device *devices;
    struct time_ledger ledger;
    int64_t input_ns; /* in the period in hand, of the thread that spent longest fetching */
};

/* The oldest slice's work has been resolved. */
void split_add_oldest(struct split *split, const struct slices *slices);

/* After the caller has taken the devices' parts. */
void split_end_period(struct split *split, struct profile *profile, enum step_class step_class);

/* Only between periods. */
void split_save(const struct split *split, struct state_row **rows);

/* Returns false if a row is unsound. */
bool split_restore(struct split *split, const struct state_row *rows);

void split_free(struct split *split);

#endif
