/* Adds up the parts of one period by place. Its class is not known until it ends, and only then do
 * the sums go into the profile's time totals. */
#ifndef PROFILE_REDUCE_TIME_PLACE_SUMS_H
#define PROFILE_REDUCE_TIME_PLACE_SUMS_H

#include "profile/model/checkpoint_rows.h"

struct time_place {
    int64_t part, reason, node;
    string_id source, call;
    struct host_stretch behind;
};

struct place_sums {
    struct place_sum {
        struct time_total period;
        int64_t rows[CLASS_OUTSIDE + 1]; /* in the profile's totals, by class; or NONE */
        int64_t last_end;
        int64_t next; /* with the same node and source */
    } * accounts;
    struct map first_accounts;
    int64_t *touched; /* the accounts that have time in the period in hand */
};

void place_sums_add(struct place_sums *sums, int64_t device, const struct time_place *place,
                    int64_t start, int64_t end);

/* What is no step counts only until there are steps. */
void place_sums_end_period(struct place_sums *sums, struct profile *profile,
                           enum step_class step_class);

/* Takes a sum of that class back out of the profile's totals. */
void place_sums_take_back(struct place_sums *sums, struct profile *profile,
                          const struct time_total *sum);

/* Goes on from the totals that the profile has. */
void place_sums_adopt_totals(struct place_sums *sums, const struct profile *profile);

/* The sums of the period in hand, as rows of that kind. Restoring fails if the row is unsound. */
void place_sums_save(const struct place_sums *sums, enum state_kind kind, struct state_row **rows);
bool place_sums_restore(struct place_sums *sums, const struct profile *profile,
                        const struct state_row *row);

/* Leaves it empty. */
void place_sums_free(struct place_sums *sums);

#endif
