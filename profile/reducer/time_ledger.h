/* Adds up the parts of steps by place: first for the period in hand, whose class is not known
 * until it ends, and then into the profile's time totals. */
#ifndef PROFILE_REDUCER_TIME_LEDGER_H
#define PROFILE_REDUCER_TIME_LEDGER_H

#include "profile/profile.h"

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
    int64_t *touched;
};

void time_ledger_add(struct time_ledger *ledger, int64_t device, const struct time_place *place,
                     int64_t start, int64_t end);

/* What is no step counts only until there are steps. */
void time_ledger_end_period(struct time_ledger *ledger, struct profile *profile,
                            enum step_class step_class);

/* Goes on from the totals that the profile has. */
void time_ledger_restore(struct time_ledger *ledger, const struct profile *profile);

void time_ledger_free(struct time_ledger *ledger);

#endif
