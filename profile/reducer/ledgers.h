/* The live memory blocks of each device and level, who holds them, and who did at the peak. */
#ifndef PROFILE_REDUCER_LEDGERS_H
#define PROFILE_REDUCER_LEDGERS_H

#include "profile/reducer/slices.h"

struct ledgers {
    struct profile *profile;
    struct ledger **all;
    /* A holder is a node and an op. */
    struct map holder_ids;
    struct holder_key {
        int64_t node;
        string_id op;
    } * holders;
};

struct block_change {
    enum memory_level level;
    int64_t time, device, address, bytes;
    int64_t allocated, reserved; /* the allocator's own totals, or NONE */
    int64_t run;                 /* in the slice, or NONE */
    string_id op;
};

/* Changes to one device and level must come in their order. */
void ledgers_apply(struct ledgers *ledgers, struct slice *slice, const struct block_change *change);

void ledgers_count_failure(struct ledgers *ledgers, int64_t device);

/* Adds what is live at this level to the detail's holdings. */
void ledgers_note_holdings(struct ledgers *ledgers, enum memory_level level, struct detail *detail);

/* Fills in the profile's memory and holders. */
void ledgers_finish(struct ledgers *ledgers);

void ledgers_free(struct ledgers *ledgers);

#endif
