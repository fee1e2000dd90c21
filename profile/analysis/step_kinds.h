/* Sorts a run's timed steps into kinds, such as prefill and decode, and gives each kind's figures.
 *
 * Kinds differ in their ops, or by a wide gap in size. They never go by time alone, so a stall is
 * no kind. A rare step, and step 0, are of no kind. docs/reference/steps.md has the rules. */
#pragma once

#include "profile/base/labels.h"
#include "profile/model/profile.h"

struct step_kind {
    struct label name; /* Such as "large", "B" or "B small". */
    const char *description;
    int64_t steps, first_step;
    int64_t sum_ns, all_ns; /* The second is of all timed steps. */
    int64_t median_ns, mean_ns;
    bool has_exact_median; /* Merged rows count by their means. */
    /* These are means on the busiest GPU, of the steps that have a time split, or else NONE. */
    int64_t device, split_ns, busy_ns, categories[CATEGORY_COUNT];
    int64_t peak_bytes;           /* It is the highest on any device, or NONE. */
    const struct detail *example; /* This is the kept step nearest to the median, or NULL. */
    /* A step is of this kind if it has one of these sets of ops, and a magnitude in this range. */
    int op_sets, measure, lowest, highest;
};

/* Returns the kinds in order of appearance, or NULL if there is only one. The caller frees the
 * array. The profile must be profile_with_steps(). */
struct step_kind *step_kinds_of(const struct profile *profile);

/* Returns NULL if the row is of none of them. */
const struct step_kind *step_kind_of(const struct step_kind *kinds, const struct step *step);
