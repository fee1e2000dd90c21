/* Gives each span its roles in a training loop, such as op or optimizer step, and the roles of the
 * spans around it.
 *
 * It watches every record in time order. It reports each span's begin, but the end only of a span
 * that was the outermost of some role on its thread, or a compiled region. */
#pragma once

#include "profile/base/map.h"
#include "profile/frameworks/names.h"

#include <regex.h>

/* A span's roles are the NAME_LOOP_PARTS of its name and these, which come from its kind. */
enum {
    SPAN_ANY = 1 << 22,
    SPAN_OP = 1 << 23,
    SPAN_RANGE = 1 << 24, /* a label or range, except a DataLoader's or the compiler's */
    SPAN_BACKWARD = 1 << 25,
    SPAN_MARKER = 1 << 26, /* its name matches the step marker */
    SPAN_GRAPH_NODE = 1 << 27,
    SPAN_CALL = 1 << 28, /* any Session.run, or call of a tf.function or a jitted function */
    SPAN_TRAINING_CALL = 1 << 29,
};
_Static_assert((unsigned)NAME_LOOP_PARTS < SPAN_ANY, "the two sets of roles overlap");

/* The begin or end of a span. */
struct span_event {
    int64_t time;
    uint32_t thread; /* where it began */
    bool is_begin, has_failed;
    bool is_folded; /* the job has too many labels, so this one shares its name with others */
    unsigned roles;
    unsigned inside; /* the roles of the spans around it */
    struct tape_span_begin begin;
    struct tape_context context; /* at its begin; zeros if the tape has none */
};

struct span_classifier {
    struct names *names;
    bool has_marker;
    regex_t marker;
    int8_t *marker_matches; /* by string id: 1 if it does, -1 if not, 0 until it is tried */
    struct map thread_rows;
    struct classifier_thread {
        uint32_t id;
        unsigned inside;
        bool is_next_folded, is_next_marker; /* of its next span, after a TAPE_LABEL_TEXT */
        struct tape_context context;
    } * threads;
    /* The outermost spans of each role, and compiled regions. */
    struct open_span_event {
        struct span_event event; /* `is_begin` is false in an unused slot */
        int64_t earlier;         /* the slot of an open one with the same id, or NONE */
    } * open;
    int64_t *unused_slots;
    struct map slots; /* by span id */
};

/* The step marker is that of the names' profile. A malformed one matches nothing. */
void span_classifier_init(struct span_classifier *classifier, struct names *names);

/* Fills `span` and returns true if the record is a begin, or an end that is reported. */
bool span_classifier_watch(struct span_classifier *classifier, const struct tape_record *record,
                           struct span_event *span);

/* The roles of the spans that are open on a thread. */
unsigned span_classifier_inside(struct span_classifier *classifier, uint32_t thread);

void span_classifier_free(struct span_classifier *classifier);

static inline bool is_outermost(const struct span_event *span, unsigned role)
{
    return span->roles & role & ~span->inside;
}
