/* The rows of collectives, such as an all-reduce or a send, by which ranks are matched. */
#pragma once

#include "profile/model/values.h"

/* A collective's step has this value only while the reducer is inside a huge step. */
enum {
    STEP_NOT_KNOWN_YET = -2
};

/* NCCL runs a batch of calls as one kernel. Each call's row has that kernel's times too. */
enum batch_role {
    BATCH_NONE = 0,
    BATCH_FIRST = 1,
    BATCH_LATER = 2,
    BATCH_LAUNCH = 3, /* the end of the batch, which owns the kernel */
};

/* One call of a collective. */
struct collective {
    int64_t step; /* its number, or NONE */
    int64_t node;
    string_id group;         /* the process group */
    int64_t sequence, bytes; /* NONE if unknown */
    int64_t peer;            /* as in struct tape_collective */
    int64_t batch;           /* enum batch_role */
    int64_t host_start;
    int64_t host_ns; /* of one that runs on the host, as gloo's do; else 0 */
    int64_t device_events, device_start, device_sum_ns;
    string_id source; /* 0 if unknown */
};

/* The calls of one node and group, over the whole run. */
struct collective_total {
    int64_t node;
    string_id group;
    int64_t count, device_sum_ns;
    int64_t bytes, first_sequence, last_sequence; /* NONE unless known for all */
};
