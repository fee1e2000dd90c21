/* Finds long stretches in which no GPU computes, and tells pauses from stalls that recur.
 *
 * A stall counts like any other time while the job runs, and the longest few are noted with their
 * places. Only the end of the run shows which were pauses; those are then taken back out. */
#pragma once

#include "profile/base/intervals.h"
#include "profile/reduce/slices.h"
#include "profile/reduce/time/place_sums.h"

/* The current period's stalls, in two sums: 1 for waits at a prompt, and 0 for the others. */
struct stalls {
    struct open_stall {
        struct stall row; /* `ns` is 0 if there is none */
        struct place_sums sums;
    } by_kind[2];
};

struct found_stall {
    struct interval time; /* first, so that these sort as intervals do */
    bool waits_for_user;
};

/* A quick check before stalls_find(). In both, the oldest slice covers the window. */
bool stalls_may_be_in(struct interval window, const struct slices *slices);

/* The stalls in order, given an array of the times when a GPU computes, which it frees. Without
 * `knows_kernels` the host's ops and calls count as progress too. The caller frees the result. */
struct found_stall *stalls_find(struct interval window, struct interval *computing,
                                const struct slices *slices, bool knows_kernels);

/* Adds a stall to the current period. The caller adds its time to the sums that this returns. */
struct place_sums *stalls_add(struct stalls *stalls, const struct slice *slice,
                              const struct found_stall *found);

/* `step` is NULL if the period is no step. */
void stalls_end_period(struct stalls *stalls, struct profile *profile, const struct step *step);

/* Call it when the steps so far are retracted. Only waits at a prompt are kept. */
void stalls_forget_steps(struct profile *profile);

/* After the last period, this marks the pauses and takes them out of the sweep's `totals`. */
void stalls_set_pauses_apart(struct profile *profile, struct place_sums *totals);

void stalls_save(const struct stalls *stalls, struct state_row **rows);

/* Returns false if a row is unsound. */
bool stalls_restore(struct stalls *stalls, const struct profile *profile,
                    const struct state_row *rows);

void stalls_free(struct stalls *stalls);
