/* Recognises updates of a model's weights: optimizer steps, also skipped and compiled ones. */
#ifndef PROFILE_REDUCE_STEPS_UPDATES_H
#define PROFILE_REDUCE_STEPS_UPDATES_H

#include "profile/reduce/steps/span_classifier.h"

struct update {
    enum {
        NO_UPDATE,
        UPDATE_NEW,
        UPDATE_CONTINUED, /* one more optimizer has used the same gradients */
        UPDATE_SKIPPED,
        UPDATE_CAPTURED, /* into a graph, so it has run nothing */
    } kind;
    int64_t key;     /* of a new one: equal for the same optimizers */
    uint32_t thread; /* that runs the loop; 0 if unknown */
};

struct updates {
    /* Ops may be off at times, so only optimizers' ranges count, each for itself. The agent counts
     * in the same way. Compiled steps count until ops are first off, which those never cause. */
    bool is_plain, has_lost_ops;
    bool are_calls;     /* the last was one of TensorFlow's training calls */
    bool has_gradients; /* that no update has used */
    /* The optimizers that have stepped since the last backward pass. */
    int64_t *group;
    struct map group_keys; /* by optimizer */
    /* A compiled region that has computed no gradients so far. */
    bool has_candidate;
    int64_t candidate;
    bool is_right_after_compiled;
    /* For telling whether a job that died had come as far as an update. */
    bool has_updated;               /* also by the job's own arithmetic, with no optimizer */
    bool trains;                    /* it has cleared or computed gradients */
    int64_t training_forward_since; /* when modules began to record gradients in training mode */
};

struct update updates_watch(struct updates *updates, const struct span_event *seen);

void updates_free(struct updates *updates);

#endif
