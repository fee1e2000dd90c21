/* The inside of one device's and level's ledger, for the files that make up ledgers.h. */
#ifndef PROFILE_REDUCER_LEDGER_H
#define PROFILE_REDUCER_LEDGER_H

#include "profile/reducer/block_kinds.h"
#include "profile/reducer/growth.h"
#include "profile/reducer/ledgers.h"

struct live_block {
    int64_t key; /* its address */
    int64_t bytes, time;
    int64_t ordinal; /* among the ledger's events */
    int64_t run;     /* a serial, or NONE */
    int64_t slice, steps_before;
    int32_t event; /* in that slice */
    int32_t site, owner;
    struct block_story story;
};

/* A moment whose blocks are wanted. They are those allocated by then and freed later or never, so
 * moving the moment costs nothing, and each block is described with its whole life known. */
struct watch {
    bool is_set;
    int64_t ordinal;
    struct snapshot snapshot;
    struct held_block *freed;
};

struct ledger {
    struct memory figures;
    bool is_late, lacks_totals, has_roles;
    struct live_block *live;
    struct live_total *held; /* by site */
    struct trend *trends;    /* by site */
    int64_t steps, last_step;
    int64_t net, live_bytes;
    int64_t allocated, reserved;
    struct watch watches[SNAPSHOT_PURPOSE_COUNT];
    bool has_recovered; /* from its last failure */
    bool has_gaps;
};

struct ledger *ledgers_find(const struct ledgers *ledgers, int64_t device, enum memory_level level);
struct ledger *ledgers_find_or_add(struct ledgers *ledgers, int64_t device, enum memory_level level,
                                   bool is_late);

void ledger_add_block(struct ledger *ledger, const struct live_block *block);

/* Hands a block that is freed, or live at the end, to whoever wants it. */
void ledger_retire(struct ledgers *ledgers, struct ledger *ledger, struct live_block *block,
                   int64_t freed_at);

/* Leads to the site from now on. */
void ledgers_index_site(struct ledgers *ledgers, int64_t site);

#endif
