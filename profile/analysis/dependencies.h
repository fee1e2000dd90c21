/* What each piece of work and each waiting call of a step had to wait for. */
#ifndef PROFILE_ANALYSIS_DEPENDENCIES_H
#define PROFILE_ANALYSIS_DEPENDENCIES_H

#include "profile/base/map.h"
#include "profile/model/profile.h"

/* A stream waited for an event. All four are indexes; the two of work may be NONE. */
struct event_edge {
    int64_t record_call, wait_call;
    int64_t from_work, to_work; /* the last before the record, and the first after the wait */
};

/* Values are indexes of work, or NONE. */
struct dependencies {
    int64_t *previous;     /* by work: the one before it on its stream */
    int64_t *awaited;      /* by work: the last to end of those that it waited for through events */
    struct map host_waits; /* by call, where its stream or event is known */
    struct event_edge *edges;
    int64_t *by_end; /* all work, in order of ending */
};

struct dependencies dependencies_of(const struct detail *detail);

/* The last work to end by `time`, of that launched before `launched_before`. */
int64_t dependencies_last_ended(const struct dependencies *dependencies,
                                const struct detail *detail, int64_t time, int64_t launched_before);

void dependencies_free(struct dependencies *dependencies);

#endif
