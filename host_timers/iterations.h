/* Says which step a job is in after each optimizer step, without looking ahead.
 *
 * The reducer's cycle detector does the counting, and the events that it has yet to decide on are
 * guessed. That lasts until an optimizer comes back after others, which shows a whole iteration.
 * From then on the reducer follows this count: a step ends when the optimizer that closed that
 * iteration has stepped as often again. */
#pragma once

#include "tape/cycle.h"

enum {
    /* An iteration may have more, but only these are watched for a loop of their own. */
    ITERATIONS_MAX_OPTIMIZERS = 16
};

struct iterations {
    int64_t first_step; /* of the current iteration */
    /* Once optimizers take turns: how often each has stepped in the current iteration. */
    struct optimizer_turn {
        int64_t key, count;
    } turns[ITERATIONS_MAX_OPTIMIZERS], closer;
    int turn_count;
    struct cycle cycle;
};

/* Forgets all optimizers. Zeros are a start at step 0. */
void iterations_restart(struct iterations *iterations, int64_t step);

/* Returns the step that the job is in after this optimizer has stepped. */
int64_t iterations_add(struct iterations *iterations, int64_t key);

static inline bool iterations_take_turns(const struct iterations *iterations)
{
    return iterations->closer.count > 0;
}
