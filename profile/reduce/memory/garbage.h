/* Finds the sites whose tensors pile up until Python's collector frees them, and so tells garbage
 * in reference cycles from a leak. docs/reference/garbage-collector.md gives the rule.
 *
 * Note each tensor block that is freed and the end of each collection. Finish after the memory
 * tracker has. */
#pragma once

#include "profile/model/checkpoint_rows.h"
#include "profile/reduce/memory/live_block.h"

struct garbage_finder {
    struct collector *collector; /* the totals so far */
    struct pile *piles;          /* what the running collection has freed, by device and site */
    struct garbage *sites;
    struct map pile_indexes, site_indexes;
    int64_t parameter_freed_at; /* the latest time that any was */
    /* An uncaught out-of-memory error keeps alive all that the failed code could reach. */
    bool is_dying;
};

/* Returns whether a collection has freed the block as garbage. */
bool garbage_note_free(struct garbage_finder *finder, const struct live_block *block,
                       int64_t device, int64_t time, bool is_in_collection);

/* `is_last` is whether Python is shutting down. */
void garbage_end_collection(struct garbage_finder *finder, bool is_last);

/* Forgets what the running collection has freed. */
void garbage_drop_piles(struct garbage_finder *finder);

/* Save only while no collection is running. Restoring gives false if the row is unsound. */
void garbage_save(const struct garbage_finder *finder, struct state_row **rows);
bool garbage_restore(struct garbage_finder *finder, const struct profile *profile,
                     const struct state_row *row);

/* Fills in the profile's garbage, and takes those sites out of its growth. */
void garbage_finish(struct garbage_finder *finder, struct profile *profile);

void garbage_free(struct garbage_finder *finder);
