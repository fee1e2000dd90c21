/* Finds iterations in a series of keyed events, such as the steps of a job's optimizers. The agent
 * and the reducer both count with it, so that they agree.
 *
 * An iteration ends before a key that comes back after others, so AB AB and AAAAAB AAAAAB are two
 * each. Where one key only repeats, each of its events is an iteration. An end is therefore known
 * only some events later. Nothing here allocates, and an event costs one pass over its iteration.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    /* A key that comes more often than this in a row is a loop of its own. */
    CYCLE_MAX_RUN = 10,
    /* A longer iteration is cut here. */
    CYCLE_MAX_EVENTS = 4096,
    /* The first mark overrules optimizer steps, unless they have made this many iterations. */
    ITERATIONS_BEFORE_TRUST = 16,
};

/* Starts as zeros, but for the first three members. */
struct cycle {
    void (*on_end)(void *context, int64_t time); /* is told of each iteration's last event */
    void *context;
    /* Events that are not seen to repeat end no iteration, but join the next as its set-up. */
    bool is_strict;
    int count;     /* of the pending events, which no iteration has taken yet */
    int settled;   /* this many of them were forced, and can end no iteration any more */
    int64_t began; /* the time of the event before them */
    int pattern_length;
    int64_t keys[CYCLE_MAX_EVENTS], times[CYCLE_MAX_EVENTS];
    int64_t pattern[CYCLE_MAX_EVENTS]; /* the keys of the last iteration */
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

/* Forgets the events without deciding on them. */
void cycle_clear(struct cycle *cycle);

/* Whether an event with this key would come back after others, and so end an iteration. */
bool cycle_comes_back(const struct cycle *cycle, int64_t key);

/* How many pending events in a row have the last one's key. */
int cycle_last_run(const struct cycle *cycle);

/* When the iteration began, if the last event should turn out to end one. */
int64_t cycle_last_start(const struct cycle *cycle);

/* The earliest time that may still become an end, or INT64_MAX. */
int64_t cycle_undecided_from(const struct cycle *cycle);
