/* Finds iterations in a series of keyed events. An iteration ends before a key that comes back
 * after others, so AB AB and AAAAAB AAAAAB are two each. Where one key only repeats, each of its
 * events is an iteration. */
#ifndef PROFILE_REDUCER_CYCLE_H
#define PROFILE_REDUCER_CYCLE_H

#include "profile/base/containers.h"

struct cycle {
    /* Events that are not seen to repeat end no iteration, but join the next as its set-up. */
    bool is_strict;
    int64_t *ends; /* of whole iterations; the user takes them away */
    struct cycle_event {
        int64_t key, time;
        bool is_settled; /* it was forced, and can end no iteration any more */
    } * pending;
    struct map keys;  /* of the pending events */
    int64_t began;    /* the time of the event before those */
    int64_t *pattern; /* the keys of the last iteration */
};

void cycle_add(struct cycle *cycle, int64_t key, int64_t time);

/* Adds an event whose key is not known, as the one that was due. */
void cycle_add_expected(struct cycle *cycle, int64_t time);

/* Moves the last event to a later time. */
void cycle_prolong(struct cycle *cycle, int64_t time);

/* Decides on the events so far. The open iteration may go on. */
void cycle_force(struct cycle *cycle);

/* Decides on the events so far, and forgets them. */
void cycle_close(struct cycle *cycle);

/* When the iteration began, if the last event should turn out to end one. */
int64_t cycle_last_start(const struct cycle *cycle);

/* The earliest time that may still become an end, or INT64_MAX. */
int64_t cycle_undecided_from(const struct cycle *cycle);

void cycle_clear(struct cycle *cycle);

#endif
