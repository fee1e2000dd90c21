/* Recognises updates of a model's weights: optimizer steps, also skipped and compiled ones, and
 * the training calls of TensorFlow and JAX. Given each span event in turn, it says whether that
 * ends one. */
#pragma once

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
    /* The job lists its steps, so they must be those that the agent counts. Only optimizers' ranges
     * then count, each for itself, and compiled steps. */
    bool is_selecting;
    bool has_ops_off, ops_were_off;
    /* While ops are off, the tape has glances, and the ops that steps are found from. */
    bool has_glances;
    bool is_by_calls;   /* the last update was a training call of TensorFlow or JAX */
    bool has_gradients; /* that no update has used */
    /* The optimizers that have stepped since the last backward pass. */
    int64_t *group;
    struct map group_keys; /* by optimizer */
    /* The open compiled region that may be an optimizer's step: it has no gradients so far. */
    bool has_candidate;
    int64_t candidate;            /* its span id */
    bool is_right_after_compiled; /* no other span has begun since such a step */
    /* These tell whether a job that died had come as far as an update. */
    bool has_updated;               /* also by the job's own arithmetic, with no optimizer */
    bool is_training;               /* it has cleared or computed gradients */
    int64_t training_forward_since; /* when modules began to record gradients in training mode */
};

struct update updates_watch(struct updates *updates, const struct span_event *span);

/* For the launch of GradScaler's update, whose op is not seen while ops are off. */
struct update updates_watch_scaler(struct updates *updates);

void updates_free(struct updates *updates);
