/* Finds iterations in a series of keyed events: when a key comes again, the event before it ended
 * an iteration. So a loop with two optimizers has one iteration for both. */
#ifndef PROFILE_REDUCER_CYCLE_H
#define PROFILE_REDUCER_CYCLE_H

#include "profile/base/containers.h"

struct cycle {
    int64_t *ends; /* of whole iterations; the user takes them away */
    struct map keys;
    int64_t last_key, last_time;
    bool has_repeated;
    int64_t closing_key;  /* of the event that ended the last iteration */
    int64_t closing_time; /* when that key came in this one, or 0 */
};

void cycle_add(struct cycle *cycle, int64_t key, int64_t time);

/* Ends the open iteration: at its last event, or with `strictly` only where others ended. */
void cycle_close(struct cycle *cycle, bool strictly);

/* The earliest time that may still become an end, or INT64_MAX. */
int64_t cycle_undecided_from(const struct cycle *cycle);

void cycle_clear(struct cycle *cycle);

#endif
