/* Tells what a loop does in most iterations from what it does now and then.
 *
 * The user numbers the iterations from 0, and notes what each of them does under keys of its own.
 * A verdict on an iteration goes by its neighbours, so it may have to wait for later ones. */
#ifndef PROFILE_REDUCER_HABITS_H
#define PROFILE_REDUCER_HABITS_H

#include "profile/state.h"

enum {
    /* The neighbours that a verdict goes by, and the most that it waits for. */
    HABIT_WINDOW = 16
};

enum frequency {
    OCCASIONAL,
    NOT_KNOWN_YET,
    HABITUAL,
};

struct habits {
    int64_t iterations; /* that are whole; the next is under way */
    struct map rows;
    struct habit {
        int64_t key, newest;
        uint64_t history; /* bit N: it was done N iterations before the newest */
    } * all;
};

/* The iteration that is under way does this. */
void habits_note(struct habits *habits, int64_t key);

/* With `must_decide` the verdict goes by the iterations so far, however few. */
enum frequency habits_judge(const struct habits *habits, int64_t key, int64_t iteration,
                            bool must_decide);

/* Whether most of the latest iterations did this. */
bool habits_have(const struct habits *habits, int64_t key);

/* A checkpoint holds only the keys that are habits. */
void habits_save(const struct habits *habits, struct state_row **rows);
void habits_restore(struct habits *habits, const struct state_row *row);

void habits_free(struct habits *habits);

#endif
