/* The host's threads and their open spans. host.h follows when spans begin and end, and
 * span_nodes.h gives each its node; this is the state that the two share. */
#ifndef PROFILE_REDUCE_HOST_HOST_STATE_H
#define PROFILE_REDUCE_HOST_HOST_STATE_H

#include "profile/reduce/host/contexts.h"
#include "profile/reduce/host/forward_ops.h"
#include "profile/reduce/slices.h"

enum node_role {
    ROLE_SCOPE,     /* adds to the path of what it holds */
    ROLE_NODE,      /* what it holds is folded into it */
    ROLE_UNDECIDED, /* a node unless it turns out to hold an op */
    ROLE_RANGE,     /* with no framework: a node, and a scope for the nodes that it holds */
    ROLE_EVALUATE,  /* autograd's frame: a scope that its backward function names */
    ROLE_FOLDED,
};

/* `span` and `exec` index the current slice. */
struct open_span {
    int64_t id;
    string_id name;
    string_id op_type; /* of a graph node, else 0 */
    int64_t kind, began;
    enum node_role role;
    int64_t scope;         /* for nodes opened inside it */
    string_id module;      /* that `scope` lies in */
    int64_t traits;        /* for execs opened inside it */
    int64_t backward_site; /* the Python context in which the enclosing backward function began */
    int64_t span, exec;
    int64_t gradient_link;
    bool has_allocated;
    bool is_in_node, is_in_collective;
    bool is_detached; /* an asynchronous collective that has outlived its caller, or the next */
    bool is_waiting;  /* an asynchronous graph node that has returned */
};

/* In its non-blocking mode NCCL starts a new thread to launch the kernel of each call or batch. */
struct nccl_call {
    uint32_t thread; /* that made the call; 0 if there is none */
    int64_t slice, exec;
    string_id name;
    int64_t began;
};

struct host_thread {
    uint32_t id;
    struct context context;
    int64_t context_slice;
    int64_t context_exec;   /* the scope for what it does outside ops in this context, or NONE */
    struct open_span *open; /* in order of beginning */
    int64_t waiting;        /* how many of those are */
    bool is_busy;
    int64_t charged_until;
    int64_t open_call;        /* its serial, or NONE */
    struct unended call;      /* that one, for when its slice has closed */
    struct nccl_call adopted; /* that this thread was started for */
};

struct host {
    struct nodes *nodes;
    struct slices *slices;
    struct contexts contexts;
    struct forward_ops forward_ops;
    struct host_thread **threads;
    struct host_thread **busy; /* those that had open spans in this slice */
    struct map thread_indexes, sequences_by_group;
    struct host_thread *recent;
    struct nccl_call unlaunched; /* the newest, until its kernel is launched */
    bool has_framework, has_ops_off;
    bool has_gaps; /* calls may have been missed, so counting them gives no sequence number */
};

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
