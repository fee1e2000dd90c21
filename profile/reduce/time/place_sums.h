/* Adds up the time of one period by device and place: a part, a reason, a node and a line.
 *
 * A period's class is not known until it ends, so only place_sums_end_period() moves the sums into
 * the profile's time totals. An entry outlasts the period, and remembers its rows there. */
#pragma once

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
        int64_t next; /* the next entry with the same key, or NONE */
    } * entries;
    struct map first_entries; /* by node and source, and by a sampled stack behind them */
    int64_t *touched;         /* the entries that have time in the current period */
};

void place_sums_add(struct place_sums *sums, int64_t device, const struct time_place *place,
                    int64_t start, int64_t end);

/* The same for time whose stack is a sample's. `activity` is an enum tape_activity. */
void place_sums_add_sampled(struct place_sums *sums, int64_t device, const struct time_place *place,
                            int64_t start, int64_t end, int64_t activity);

/* `step` is the period's row, or NULL. Time of CLASS_OUTSIDE is dropped once the profile has steps.
 */
void place_sums_end_period(struct place_sums *sums, struct profile *profile,
                           const struct step *step);

/* Adds the sampled time of a period that is an evaluation or a save to the profile's totals of
 * those. Call it before the period is ended. */
void place_sums_keep_non_step(const struct place_sums *sums, struct profile *profile, int64_t kind);

/* Takes a sum back out of the profile's totals. */
void place_sums_take_back(struct place_sums *sums, struct profile *profile,
                          const struct time_total *sum);

/* Finds each entry's rows afresh, after the profile's time totals were restored or moved. */
void place_sums_adopt_totals(struct place_sums *sums, const struct profile *profile);

/* The sums of the current period are saved as rows of `kind`. An unsound row gives false. */
void place_sums_save(const struct place_sums *sums, enum state_kind kind, struct state_row **rows);
bool place_sums_restore(struct place_sums *sums, const struct profile *profile,
                        const struct state_row *row);

/* Leaves it empty and usable. */
void place_sums_free(struct place_sums *sums);
