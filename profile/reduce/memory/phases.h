/* Follows the phase of a training loop, from one device's requests for memory.
 *
 * A request in a module, a backward function or an optimizer has its phase from there. Any other
 * belongs to the phase before it, so the code that gathers an evaluation's outputs is evaluation.
 * A period is a step, or an evaluation within or between steps. */
#pragma once

#include "profile/frameworks/name_traits.h"
#include "profile/reduce/memory/live_block.h"
#include "profile/reduce/slices.h"

enum {
    /* A step's output may be held until the next step has made its own, and so outlive two ends. */
    ENDS_OF_PERSISTENCE = 3
};

/* A zeroed one is at the start of a run. */
struct phases {
    /* A checkpoint stores this member by member. */
    struct phase_state {
        int64_t steps;               /* that trained */
        int64_t steps_in_eval_mode;  /* those of them that called a model in evaluation mode */
        int64_t trains_in_eval_mode; /* the last backward pass followed only such calls */
        int64_t has_failed;          /* a request has, since the last one of a forward pass */
        struct step_so_far {
            int64_t phase;               /* enum memory_phase */
            int64_t start, period_start; /* the times of their first requests */
            int64_t forward_thread;
            int64_t has_eval_mode, has_training_mode, has_grad, has_trained;
        } step;
        int64_t has_looped; /* a step has ended that is no mere window of time or repeat */
        int64_t events_at_ends[ENDS_OF_PERSISTENCE]; /* of the last steps, the oldest first */
    } state;
    struct map first, largest, extensions; /* of each site that concatenates, in this period */
};

struct phase_request {
    const struct exec *exec;
    name_traits op;
    uint32_t thread;
    int64_t time, site, bytes;
    int64_t held_by_site; /* before this request */
    struct shape shape;
};

/* Call this for each request in turn. */
struct request_facts phases_follow(struct phases *phases, const struct phase_request *request);

/* A step that did not train, such as one batch of an evaluation, ends no period. `events` counts
 * the allocations and frees so far. */
void phases_end_step(struct phases *phases, enum step_rule rule, int64_t events);

/* Whether a block that is live now has been so through two whole steps. */
static inline bool phases_outlived_by(const struct phases *phases, const struct live_block *block)
{
    return block->ordinal <= phases->state.events_at_ends[0];
}

/* Call this for each live block of a checkpoint, after `state` has been restored. */
void phases_restore_block(struct phases *phases, const struct live_block *block);

/* The snapshot whose peak a block counts for, and the one that keeps that peak when a later step
 * overtakes it. Both are 0 if there is none. */
enum snapshot_purpose phase_peak(enum memory_phase phase, int64_t exec_traits);
enum snapshot_purpose phase_earlier_peak(enum snapshot_purpose purpose);

void phases_free(struct phases *phases);
