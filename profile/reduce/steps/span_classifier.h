/* Reads spans for the step finder's rules: what each means to a loop, and what it lies inside. */
#ifndef PROFILE_REDUCE_STEPS_SPAN_CLASSIFIER_H
#define PROFILE_REDUCE_STEPS_SPAN_CLASSIFIER_H

#include "profile/reduce/steps/step_marker.h"

enum loop_role {
    SEEN_ANY = 1 << 0,
    SEEN_OP = 1 << 1,
    SEEN_RANGE = 1 << 2, /* one that the user may have chosen */
    SEEN_BACKWARD = 1 << 3,
    SEEN_MARKER = 1 << 4,
    SEEN_OPTIMIZER_STEP = 1 << 5,
    SEEN_ZERO_GRAD = 1 << 6,
    SEEN_SCALER_UPDATE = 1 << 7,
    SEEN_FETCH = 1 << 8,   /* of a batch from a DataLoader */
    SEEN_SEEDING = 1 << 9, /* an op of the kinds that start a DataLoader's epoch */
    SEEN_COMPILED_REGION = 1 << 10,
    SEEN_COMPILED_FORWARD = 1 << 11, /* a compiled graph that has a backward */
    SEEN_COMPILER = 1 << 12,         /* the compiler's own work */
    SEEN_SAVING_OP = 1 << 13,
    SEEN_GRAPH_NODE = 1 << 14,
    SEEN_CALL = 1 << 15, /* any Session.run or call of a tf.function */
    SEEN_TRAINING_CALL = 1 << 16,
    SEEN_TRANSFER = 1 << 17,        /* an op of the kinds that move a batch */
    SEEN_CHANGE_IN_PLACE = 1 << 18, /* an op of the kinds that update a weight */
    SEEN_ALIAS = 1 << 19,           /* an op that gives the same values again */
};

/* The begin or end of a span. */
struct span_event {
    int64_t time;
    uint32_t thread; /* where it began */
    bool is_begin, has_failed;
    bool is_folded; /* its name stands for many labels */
    unsigned roles;
    unsigned inside; /* the roles of the spans around it */
    struct tape_span_begin span;
    struct tape_context context; /* at its begin; zeros if the tape has none */
};

struct span_classifier {
    const struct profile *profile;
    struct step_marker marker;
    unsigned *name_roles; /* by string id */
    struct map thread_rows;
    struct classifier_thread {
        uint32_t id;
        unsigned inside;
        bool is_next_folded, is_next_marker; /* of its next span, after a TAPE_LABEL_TEXT */
        struct tape_context context;
    } * threads;
    /* The outermost spans of each role, and compiled regions. */
    struct open_span_event {
        struct span_event seen; /* `is_begin` is false in an unused slot */
        int64_t earlier;        /* the slot of an open one with the same id, or NONE */
    } * open;
    int64_t *unused_slots;
    struct map slots; /* by span id */
};

/* Returns whether the record is a begin, or the end of a span that is kept in `open`. */
bool span_classifier_watch(struct span_classifier *classifier, const struct tape_record *record,
                           struct span_event *seen);

/* The roles of the spans that are open on a thread. */
unsigned span_classifier_inside(struct span_classifier *classifier, uint32_t thread);

void span_classifier_free(struct span_classifier *classifier);

static inline bool is_outermost(const struct span_event *seen, enum loop_role role)
{
    return seen->roles & role & ~seen->inside;
}

/* One key from two numbers of any size. Collisions are too rare to matter for telling steps. */
static inline int64_t mixed_key(int64_t first, int64_t second)
{
    uint64_t mixed = (uint64_t)first * UINT64_C(0x9e3779b97f4a7c15);
    return (int64_t)(((mixed ^ mixed >> 29) + (uint64_t)second) & INT64_MAX);
}

#endif
