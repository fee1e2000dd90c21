/* The usual step is the mean step without what happens only once: a warm-up that outlasts step 0,
 * the first use of an op, or a single stall. Findings go by it, since only a loss that recurs is
 * worth a remedy. usual_step_of() computes it from one GPU's time split, and the other functions
 * need the same split. */
#pragma once

#include "profile/analysis/time_split.h"

struct usual_step {
    int64_t steps; /* It is the mean of so many. */
    int64_t wall_ns, categories[CATEGORY_COUNT];
    /* These are the numbers of the steps that it leaves out, or NONE. */
    int64_t last_warm_up_step, stalled_step;
    int64_t warm_up_ns, stall_ns; /* Those were longer than usual steps by this much. */
    int64_t first_uses_ns; /* This much of the warm-up is the first use of ops in usual steps. */
    enum time_category stall_category;
    int64_t claimed[CATEGORY_COUNT]; /* Known patterns have taken this out of `categories`. */
};

/* In a recording without steps, long stretches that occur only once count as its stall. */
struct usual_step usual_step_of(const struct time_split *split);

/* Whether the step is a usual one. If so, `row` gets its figures on the split's device. */
bool usual_step_covers(const struct usual_step *usual, const struct time_split *split,
                       const struct step *step, struct step_device *row);

/* Returns a category's largest place that comes up in more than `left_out` steps, and so not only
 * in those that are left out. If there is none, it returns the largest of all. */
const struct time_total *usual_place(const struct time_split *split, enum time_category category,
                                     int64_t left_out);

/* Returns a copy of the split's places, each without the excess of its worst step if the usual step
 * leaves that out. The caller frees it. */
struct time_total *usual_places(const struct usual_step *usual, const struct time_split *split);

/* Another profiler's overhead does not count against that. */
bool usual_step_is_gpu_bound(const struct usual_step *usual);

/* Returns the category with the most time, other than compute. */
enum time_category largest_loss(const int64_t categories[CATEGORY_COUNT]);
