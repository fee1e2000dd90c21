/* A PyTorch profiler trace in compact form. The file is not in time order, so it is held whole. */
#ifndef PROFILE_INPUTS_KINETO_EVENTS_H
#define PROFILE_INPUTS_KINETO_EVENTS_H

#include "profile/reducer/options.h"

/* Each kind of event starts with this. */
struct kineto_moment {
    int64_t start;
    int32_t position; /* among its kind in the file, which breaks ties */
    uint32_t thread;
};

enum {
    KINETO_MODULE_CALL = UINT8_MAX
};

struct kineto_op {
    struct kineto_moment at;
    int64_t end;
    int64_t sequence;
    int32_t name, forward_thread;
    int32_t collective; /* an index, or NONE */
    uint8_t kind;       /* enum tape_span_kind, or KINETO_MODULE_CALL */
};

struct kineto_call {
    struct kineto_moment at;
    int64_t end;
    int64_t correlation; /* NO_CORRELATION if it has none */
    int32_t name;
    int32_t first_work; /* an index, or NONE */
};

struct kineto_work {
    struct kineto_moment at;
    int32_t next; /* of the same call */
    bool has_launch;
    struct tape_work work;
};

struct kineto_block {
    struct kineto_moment at;
    bool is_failure;
    struct tape_block block;
};

#define NO_CORRELATION INT64_MIN

struct kineto_events {
    struct kineto_op *ops;
    struct kineto_call *calls;
    struct kineto_work *work;
    struct kineto_block *blocks;
    struct tape_collective *collectives;
};

/* Sorts the events and reduces them into the profile. */
void kineto_events_reduce(struct kineto_events *events, struct profile *profile,
                          const struct reduce_options *options);

void kineto_events_free(struct kineto_events *events);

#endif
