/* Finds the newest call that has a correlation id. A zeroed one is empty.
 *
 * Nearly all ids come in rising order, and are asked for in about that order. They are kept in an
 * array, because a hash map of some 100,000 open calls would miss the cache at every use. */
#pragma once

#include "profile/base/map.h"

struct call_ids {
    struct map_entry *rising; /* ids and their calls' serials; in use from `first` on */
    int64_t first;
    int64_t cursor;    /* where the last search ended */
    struct map others; /* those that came out of order, which outrank `rising` */
};

void call_ids_put(struct call_ids *ids, int64_t id, int64_t serial);

/* Returns the serial, or -1. That may be of a call that has been forgotten. */
int64_t call_ids_get(struct call_ids *ids, int64_t id);

/* The calls before `serial` have closed, and `id` was one of theirs. */
void call_ids_forget(struct call_ids *ids, int64_t id, int64_t serial);

/* The ids of the calls from `serial` on, in a map that the caller frees. */
struct map call_ids_from(const struct call_ids *ids, int64_t serial);

void call_ids_free(struct call_ids *ids);
