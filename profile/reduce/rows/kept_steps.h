/* Chooses the steps whose detail stays in `profile->kept`. docs/reference/long-runs.md lists the
 * reasons.
 *
 * Each period is offered once, in order. A step is dropped when later ones have taken all of its
 * reasons, or when the kept details are over a budget of items: spans, calls, kernels and so on. */
#pragma once

#include "profile/reduce/slices.h"

struct kept_steps {
    struct profile *profile;
    int64_t asked_step;   /* one that a command needs, or NONE */
    int64_t items;        /* in all that is kept */
    struct map sequences; /* the pairs of nodes that have followed each other on a thread */
    /* A checkpoint stores this member by member. */
    struct kept_steps_marks {
        int64_t first_items; /* in the steps that were kept for being among the first */
        /* The typical step is chosen from samples: every Nth step of the best class so far. */
        int64_t best_class, offered_of_class, sample_stride;
        int64_t slowest_wall, slow_wall;              /* the step times to beat */
        int64_t has_peak, peak_is_on_gpu, peak_bytes; /* the memory to beat */
        int64_t steps_wanted;                         /* that steptape_keep() still asks for */
    } marks;
};

/* Offers a period's last slice, and takes the arrays of its detail if that is kept. `is_unfinished`
 * says that the period was cut short by the end of a job that did not end well. */
void kept_steps_offer(struct kept_steps *kept_steps, struct slice *slice, bool is_unfinished);

void kept_steps_save(const struct kept_steps *kept_steps, struct state_row **rows);
void kept_steps_restore(struct kept_steps *kept_steps, const struct state_row *row);

void kept_steps_finish(struct kept_steps *kept_steps);
void kept_steps_free(struct kept_steps *kept_steps);
