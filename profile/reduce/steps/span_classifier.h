/* Tells the step finder's rules what each span is to a training loop, and what it lies inside.
 *
 * It watches every record in time order. It reports each span's begin, but the end only of a span
 * that was the outermost of some role on its thread, or a compiled region. */
#ifndef PROFILE_REDUCE_STEPS_SPAN_CLASSIFIER_H
#define PROFILE_REDUCE_STEPS_SPAN_CLASSIFIER_H

#include "profile/base/map.h"
#include "profile/frameworks/names.h"
#include "profile/reduce/steps/step_marker.h"

/* A span's roles are the NAME_LOOP_PARTS of its name and these, which come from its kind. */
enum {
    SPAN_ANY = 1 << 22,
    SPAN_OP = 1 << 23,
    SPAN_RANGE = 1 << 24, /* one that the user may have chosen */
    SPAN_BACKWARD = 1 << 25,
    SPAN_MARKER = 1 << 26,
    SPAN_GRAPH_NODE = 1 << 27,
    SPAN_CALL = 1 << 28, /* any Session.run or call of a tf.function */
    SPAN_TRAINING_CALL = 1 << 29,
};
_Static_assert((unsigned)NAME_LOOP_PARTS < SPAN_ANY, "the two sets of roles overlap");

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
    struct names *names;
    struct step_marker marker;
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

static inline bool is_outermost(const struct span_event *seen, unsigned role)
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
