/* Keeps the numbers of steps right where records were lost, by the agent's own count. */
#ifndef PROFILE_REDUCE_STEPS_GAPS_H
#define PROFILE_REDUCE_STEPS_GAPS_H

#include "profile/base/containers.h"

struct gap {
    int64_t time;
    bool is_whole;             /* of all threads, and any length */
    int64_t counted_at, steps; /* the agent's first count after it; 0 until that comes */
};

void gaps_add(struct gap **gaps, int64_t time, bool is_whole);
void gaps_note_count(struct gap *gaps, int64_t time, int64_t steps);

/* For a step that ends at `time`: drops the gaps before it, and moves its number on past any steps
 * that they hid. Returns whether they may have hidden some. */
bool gaps_pass(struct gap *gaps, int64_t time, int64_t *number);

#endif
