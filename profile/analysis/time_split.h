/* Says where the time of the averaged steps went on each GPU.
 *
 * time_splits() adds up the reducer's time totals for the steps that show the job best. A
 * split divides its wall time in three ways, which each add up: by part, by category (time_parts.h
 * has both), and by place, which is a part at one node and line. Its profile must outlive it. */
#pragma once

#include "profile/base/statistics.h"
#include "profile/model/profile.h"

/* A split is of one device, and its times are sums over `steps`. */
struct time_split {
    const struct profile *profile; /* It has the steps, and the names of the places. */
    unsigned classes;              /* It has a bit for each enum step_class among those steps. */
    /* The figures of nodes come from these steps, which have ops if any do. */
    enum step_class node_class;
    int64_t node_steps;
    int64_t device;
    int64_t steps; /* It is 1 for a recording without any. */
    int64_t wall_ns, busy_ns, idle_ns;
    int64_t host_input_ns; /* It counts even while the device is busy, and is NONE without steps. */
    int64_t parts[PART_COUNT];
    int64_t categories[CATEGORY_COUNT];
    struct time_total *places; /* The longest comes first. */
    struct mean_step {
        int64_t wall_ns, busy_ns;
        int64_t parts[PART_COUNT];
        int64_t categories[CATEGORY_COUNT];
    } mean;
};

/* Returns one for each device that worked, the busiest first, or none without device records. */
struct time_split *time_splits(const struct profile *profile);
void time_splits_free(struct time_split *splits);

/* Whether any device records are missing, anywhere in the recording. */
bool time_lacks_device_records(const struct profile *profile);

/* Whether any step that has a split spent time in the category. Compute always counts. */
bool time_has_category(const struct profile *profile, enum time_category category);

static inline bool time_split_has_class(const struct time_split *split, int64_t step_class)
{
    return split->classes >> step_class & 1;
}

/* Returns the histogram of a figure in those of its steps that were merged. The caller frees it. */
struct sample *time_split_bins(const struct time_split *split, int64_t figure);

/* Whether the split includes the step. If so, `row` gets its figures on the split's device. */
bool time_split_covers(const struct time_split *split, const struct step *step,
                       struct step_device *row);

/* Returns the longest place of a category, or NULL. */
const struct time_total *time_split_place(const struct time_split *split,
                                          enum time_category category);
