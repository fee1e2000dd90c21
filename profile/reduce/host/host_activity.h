/* What each host thread was doing in a step, as stretches that do not overlap. */
#ifndef PROFILE_REDUCE_HOST_HOST_ACTIVITY_H
#define PROFILE_REDUCE_HOST_HOST_ACTIVITY_H

#include "profile/model/profile.h"

/* Launched work that is free to start does so within this long. HolisticTraceAnalysis agrees. */
#define LAUNCH_LATENCY_NS 30000

/* Starts the name of a call that stands for time which a trace's profiler took for itself. */
#define PROFILER_CALL_PREFIX "Profiler overhead: "

enum meaning {
    MEANS_NOTHING = 1,
    MEANS_INPUT,
    MEANS_COMPILING,
    MEANS_CACHE_LOOKUP, /* of torch.compile, for code that it has compiled */
    MEANS_COMPILED_CODE,
    MEANS_READING, /* a scalar, which waits if that is on a device */
    MEANS_HOST_WAIT,
    MEANS_GRAPH_BUILDING,
    MEANS_STREAM_WAIT,
    MEANS_ALLOCATING,
    MEANS_FREEING, /* which waits for the device too */
    MEANS_COMMUNICATION,
    MEANS_COMPUTING, /* a kernel that does, even if a collective op launched it */
    MEANS_HOST_COLLECTIVE,
    MEANS_FROM_PAGEABLE,
    MEANS_TO_PAGEABLE,
    MEANS_PROFILING,
};

/* What the names of a profile's ranges, calls and work say. The caller frees the array. */
struct meanings {
    const struct profile *profile;
    uint8_t *by_name;
};

enum meaning meaning_of(struct meanings *meanings, string_id name);

/* PART_COMPUTE, PART_COMMUNICATION or PART_COPIES. A kernel goes by its library, and if that is not
 * known, by whether a collective op launched it. */
enum time_part part_of_work(struct meanings *meanings, const struct detail *detail,
                            const struct work *work);

/* Whether it is a copy that pinned memory would speed up. */
bool is_bulk_pageable(struct meanings *meanings, const struct work *work);

struct stretch {
    int64_t start, end;
    enum time_part part; /* PART_IN_NODE, unless it is fetching or waiting */
    enum time_reason reason;
    int64_t exec, call; /* either may be NONE */
};

struct host_activity {
    struct thread_activity {
        int64_t thread;
        bool runs_graph_nodes, communicates;
        struct stretch *stretches; /* in time order; the time between them is outside ops */
        struct stretch *open;
        int64_t done_until;
    } * threads;
    struct stretch *waits; /* each call that waited for a device, by start */
    struct map thread_indexes;
};

struct host_activity host_activity_of(struct meanings *meanings, const struct detail *detail);
void host_activity_free(struct host_activity *activity);

#endif
