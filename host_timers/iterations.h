/* Finds the ends of iterations in a job's optimizer steps, without looking ahead.
 *
 * Until an optimizer comes back after others, each count is a guess that the reducer will make too.
 * That return shows a whole iteration. From then on this count leads: a step ends when the
 * optimizer that closed that iteration has stepped as often again. */
#ifndef HOST_TIMERS_ITERATIONS_H
#define HOST_TIMERS_ITERATIONS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    ITERATIONS_MAX_OPTIMIZERS = 16
};

/* Starts as zeros but for `first_step`. */
struct iterations {
    int64_t first_step; /* of the iteration in hand */
    struct optimizer_run {
        int64_t key, count;
    } runs[ITERATIONS_MAX_OPTIMIZERS], closer;
    int run_count;
    bool is_looping; /* the first run has been too long for one iteration */
};

/* Returns the step that the job is in after this optimizer has stepped. */
int64_t iterations_add(struct iterations *iterations, int64_t key);

static inline bool iterations_lead(const struct iterations *iterations)
{
    return iterations->closer.count > 0;
}

#endif
