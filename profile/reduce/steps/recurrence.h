/* Tells what a loop does in most iterations from what it does now and then.
 *
 * The caller counts `iterations` up from 0, and notes what each does under keys of its own.
 * A verdict on an iteration goes by its neighbours, so it may have to wait for later ones. */
#pragma once

#include "profile/model/checkpoint_rows.h"

enum {
    /* The neighbours that a verdict goes by, and the most that it waits for. */
    RECURRENCE_WINDOW = 16
};

enum frequency {
    OCCASIONAL,
    NOT_KNOWN_YET,
    USUAL,
};

struct recurrence {
    int64_t iterations; /* that are whole; the next is under way */
    struct map rows;    /* indexes into `all`, by key */
    struct recurring_key {
        int64_t key, newest;
        uint64_t history; /* bit N: it was done N iterations before the newest */
    } * all;
};

/* The iteration that is under way does this. */
void recurrence_note(struct recurrence *recurrence, int64_t key);

/* With `must_decide` the verdict goes by the iterations so far, however few. */
enum frequency recurrence_judge(const struct recurrence *recurrence, int64_t key, int64_t iteration,
                                bool must_decide);

/* Whether most of the latest iterations did this. */
bool recurrence_is_usual(const struct recurrence *recurrence, int64_t key);

/* A checkpoint holds only the keys that are usual. */
void recurrence_save(const struct recurrence *recurrence, struct state_row **rows);
void recurrence_restore(struct recurrence *recurrence, const struct state_row *row);

void recurrence_free(struct recurrence *recurrence);
