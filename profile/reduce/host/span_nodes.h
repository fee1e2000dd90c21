/* Gives each span its place in the model: a node, a scope, or part of the op around it.
 * host.c follows when spans begin and end, and is the only user of this header. */
#ifndef PROFILE_REDUCE_HOST_SPAN_NODES_H
#define PROFILE_REDUCE_HOST_SPAN_NODES_H

#include "profile/reduce/host/host.h"

/* The span that a record begins, with its run added. The caller fills in `span`. */
struct open_span span_nodes_open(struct host *host, const struct host_thread *thread,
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
    return parent ? *parent : (struct open_span){.scope = ROOT_NODE, .exec = NONE};
}

static inline int64_t add_exec(struct host *host, const struct open_span *span, struct exec exec)
{
    exec.end = exec.start;
    exec.module = span->module;
    exec.traits = span->traits;
    arrput(current_detail(host)->execs, exec);
    return arrlen(current_detail(host)->execs) - 1;
}

#endif
