/* Works out what each kernel, copy and blocking CUDA call of a kept step had to wait for: the work
 * before it on its stream, and the work behind CUDA events. dependencies_of() does so by replaying
 * the step's calls. Values are indexes into the step's detail. Those of work may be NONE. */
#pragma once

#include "profile/base/map.h"
#include "profile/model/profile.h"

/* An edge says that a stream waited for an event. */
struct event_edge {
    int64_t record_call, wait_call;
    int64_t from_work, to_work; /* the last before the record, and the first after the wait */
};

struct dependencies {
    int64_t *previous;     /* For each work, this is the one before it on its stream. */
    int64_t *awaited;      /* For each work, this is the last that it waited for through events. */
    struct map host_waits; /* It maps a call to the work that it waited for, if that is known. */
    struct event_edge *edges;
};

struct dependencies dependencies_of(const struct detail *detail);
void dependencies_free(struct dependencies *dependencies);
