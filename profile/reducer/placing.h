/* Gives each span its place in the model: a node, a scope, or part of the op around it.
 * host.c follows when spans begin and end, and is the only user of this header. */
#ifndef PROFILE_REDUCER_PLACING_H
#define PROFILE_REDUCER_PLACING_H

#include "profile/reducer/host.h"

/* The span that a record begins, with its run added. The caller fills in `span`. */
struct open_span placing_open(struct host *host, const struct host_thread *thread,
                              const struct tape_record *record);

static inline struct detail *current_detail(const struct host *host)
{
    return &slices_current(host->slices)->detail;
}

static inline struct open_span *innermost_span(const struct host_thread *thread)
{
    for (int64_t i = arrlen(thread->open) - 1; i >= 0; i--) {
        if (!thread->open[i].is_detached)
            return &thread->open[i];
    }
    return NULL;
}

static inline struct open_span inherited_by(const struct host_thread *thread)
{
    const struct open_span *parent = innermost_span(thread);
    return parent ? *parent : (struct open_span){.scope = ROOT_NODE, .run = NONE};
}

static inline int64_t add_run(struct host *host, const struct open_span *span, struct run run)
{
    run.end = run.start;
    run.module = span->module;
    run.traits = span->traits;
    arrput(current_detail(host)->runs, run);
    return arrlen(current_detail(host)->runs) - 1;
}

#endif
