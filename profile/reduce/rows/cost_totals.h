/* Adds up the FLOPs, bytes and GPU time of what was recorded with shapes, into the profile's
 * cost_totals and shaped_steps. Those tables are all of its state between periods. */
#pragma once

#include "profile/reduce/rows/cost_calls.h"

struct cost_table {
    struct cost_total *rows;
    struct map index;
};

struct cost_totals {
    struct profile *profile;
    struct work_classifier classifier;
    struct map index; /* of the profile's rows */
    int64_t sum;      /* of all FLOPs and bytes so far, which must not overflow */
    /* These are of the period in hand. */
    struct cost_table period;
    int64_t other_flops; /* as in struct slice */
    bool has_shapes, is_incomplete;
};

/* The slice's work must have its execs. */
void cost_totals_add_slice(struct cost_totals *totals, struct slice *slice);

/* `step` is the period's row, or NULL if it is no step. */
void cost_totals_end_period(struct cost_totals *totals, const struct step *step);

/* The steps so far have turned out to be none. */
void cost_totals_retract_steps(struct cost_totals *totals);

/* Takes up the rows of a profile that comes from a checkpoint. */
void cost_totals_restore(struct cost_totals *totals);

void cost_totals_free(struct cost_totals *totals);
