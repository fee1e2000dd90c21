/* Adds up the parts of one period by place. Its class is not known until it ends, and only then do
 * the sums go into the profile's time totals. */
#ifndef PROFILE_REDUCER_TIME_LEDGER_H
#define PROFILE_REDUCER_TIME_LEDGER_H

#include "profile/state.h"

struct time_place {
    int64_t part, reason, node;
    string_id source, call;
    struct host_stretch behind;
};

struct time_ledger {
    struct time_account {
        struct time_total period;
        int64_t rows[CLASS_OUTSIDE + 1]; /* in the profile's totals, by class; or NONE */
        int64_t last_end;
        int64_t next; /* with the same node and source */
    } * accounts;
    struct map first_accounts;
    int64_t *touched; /* the accounts that have time in the period in hand */
};

void time_ledger_add(struct time_ledger *ledger, int64_t device, const struct time_place *place,
                     int64_t start, int64_t end);

/* What is no step counts only until there are steps. */
void time_ledger_end_period(struct time_ledger *ledger, struct profile *profile,
                            enum step_class step_class);

/* Takes a sum of that class back out of the profile's totals. */
void time_ledger_take_back(struct time_ledger *ledger, struct profile *profile,
                           const struct time_total *sum);

/* Goes on from the totals that the profile has. */
void time_ledger_adopt_totals(struct time_ledger *ledger, const struct profile *profile);

/* The sums of the period in hand, as rows of that kind. Restoring fails if the row is unsound. */
void time_ledger_save(const struct time_ledger *ledger, enum state_kind kind,
                      struct state_row **rows);
bool time_ledger_restore(struct time_ledger *ledger, const struct profile *profile,
                         const struct state_row *row);

/* Leaves it empty. */
void time_ledger_free(struct time_ledger *ledger);

#endif
