/* Divides a run's steps into groups of neighbours, so that a chart of any run has a bounded size.
 *
 * Every step is in exactly one group, and evaluations and saves are in none. A long run's rows are
 * read from its row files one at a time, and only the groups are held. */
#pragma once

#include "profile/analysis/step_figures.h"

struct step_groups {
    const struct profile *profile;
    int64_t size; /* A group is full with so many steps. */
    struct step_group {
        int64_t first, last, count, ns; /* `ns` sums their step times, guessed ones included. */
        struct slowest_step slowest;
        struct step_amounts amounts;
        bool is_timed;
        int64_t merged_in; /* This is the reducer's merge group of its last merged row, or NONE. */
    } * groups;
    /* Each group has one for each of profile.devices. Steps without a time split are left out. */
    struct group_parts {
        int64_t ns[CATEGORY_COUNT];
    } * parts;
    /* Each group has one for each of profile.memory. */
    struct group_peaks {
        int64_t allocated, reserved;
    } * peaks;
};

/* It makes about `most` groups, or one for each step if that is fewer. */
struct step_groups step_groups_of(const struct profile *profile, int64_t most);
void step_groups_free(struct step_groups *all);
