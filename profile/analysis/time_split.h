/* Where the averaged steps went, on each GPU. */
#ifndef PROFILE_ANALYSIS_TIME_SPLIT_H
#define PROFILE_ANALYSIS_TIME_SPLIT_H

#include "profile/model/profile.h"

/* Of one device. Times are sums over `steps`. */
struct time_split {
    const struct profile *profile; /* that has the steps, and the names of the places */
    enum step_class step_class;    /* of those steps */
    int64_t device;
    int64_t steps; /* 1 for a recording without any */
    int64_t wall_ns, busy_ns, idle_ns;
    int64_t host_input_ns; /* whether or not the device was idle meanwhile; NONE without steps */
    int64_t parts[PART_COUNT];
    int64_t categories[CATEGORY_COUNT];
    struct time_total *places; /* longest first */
    struct mean_step {
        int64_t wall_ns, busy_ns;
        int64_t parts[PART_COUNT];
        int64_t categories[CATEGORY_COUNT];
    } mean;
};

/* One for each device that worked, the busiest first; none if device records are missing. */
struct time_split *time_splits(const struct profile *profile);
void time_splits_free(struct time_split *splits);

/* Anywhere in the recording. */
bool time_lacks_device_records(const struct profile *profile);

/* Whether the step's parts on that device are known. */
bool time_step_has_split(const struct step *step, const struct step_device *device);

/* Whether it is one of the split's steps. If so, `row` gets its figures on the split's device. */
bool time_split_covers(const struct time_split *split, const struct step *step,
                       struct step_device *row);

/* The longest place of a category, or NULL. */
const struct time_total *time_split_place(const struct time_split *split,
                                          enum time_category category);

/* The sums of the parts in which the device works, and of the others. */
int64_t time_busy(const int64_t parts[PART_COUNT]);
int64_t time_idle(const int64_t parts[PART_COUNT]);

#endif
