/* The host's threads and their open spans. host.h follows when spans begin and end, and
 * span_nodes.h gives each its node; this is the state that the two share. */
#pragma once

#include "profile/reduce/host/closures.h"
#include "profile/reduce/host/forward_ops.h"
#include "profile/reduce/host/nodes.h"
#include "profile/reduce/host/routine.h"
#include "profile/reduce/slices.h"

enum node_role {
    ROLE_SCOPE,     /* adds to the path of what it holds */
    ROLE_NODE,      /* what it holds is folded into it */
    ROLE_UNDECIDED, /* a node unless it turns out to hold an op */
    ROLE_RANGE,     /* with no framework: a node, and a scope for the nodes that it holds */
    ROLE_EVALUATE,  /* autograd's frame: a scope that its backward function names */
    ROLE_FOLDED,    /* part of the node around it */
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
    int64_t priced_op;   /* its own or the nearest around it, as in struct work */
    int64_t compiled_op; /* its `id` in a TAPE_COMPILED_OP, or 0 */
    bool has_allocated;
    bool is_in_node, is_in_collective;
    bool is_detached; /* it is waiting, or is a collective that has outlived its caller */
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
    /* Where its Python is. */
    struct context {
        string_id module, source; /* the module's path, and a stack; 0 if unknown */
        int64_t site;             /* as in struct tape_context */
        bool is_compiled, starts_loader, lacks_gradients;
        int64_t mode; /* EXEC_EVALUATING, EXEC_SAVING or 0 */
    } context;
    int64_t context_slice;  /* the number of the slice that has `context_exec` */
    int64_t context_exec;   /* the scope for what it does outside ops in this context, or NONE */
    struct open_span *open; /* in order of beginning */
    int64_t waiting;        /* how many of those are waiting */
    enum {
        THREAD_IS_NEW,
        THREAD_IS_AUTOGRADS, /* its first span was of a backward pass */
        THREAD_IS_OTHER,
    } purpose;
    bool is_busy;              /* it is in host.busy */
    int64_t charged_until;     /* its time up to here has been added to execs */
    int64_t open_call;         /* the serial of the CUDA call that it is in, or NONE */
    int64_t waits;             /* how many things that call waits for, if it is a TAPE_WAIT */
    struct unended call;       /* a copy of its last call, since that slice may close */
    struct nccl_call adopted;  /* the call that NCCL started this thread for */
    struct operands *operands; /* of its newest op or launch so far; NULL at first */
    string_id awaited_name;    /* of that op or kernel until it has all its operands, and then 0 */
};

struct host {
    struct nodes *nodes;
    struct slices *slices;
    struct map module_paths; /* by module id */
    struct forward_ops forward_ops;
    struct closures closures;
    struct host_thread **threads;
    struct host_thread **busy; /* those that had open spans in this slice */
    struct map thread_indexes, sequences_by_group;
    struct host_thread *recent;
    struct nccl_call unlaunched; /* the newest, until its kernel is launched */
    struct routine routine;
    int64_t ops_reason, ops_counted_until; /* enum tape_ops_reason; and as in struct slice */
    bool has_framework, has_ops_off, has_shapes;
    bool has_gaps; /* calls may have been missed, so counting them gives no sequence number */
};

/* Returns 0 for no module, or for one that has no name yet. */
static inline string_id host_module_path(const struct host *host, int64_t module)
{
    return module ? map_get(&host->module_paths, module, 0) : 0;
}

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

/* Adds an exec to the current slice, with the span's module and traits, and returns its index. */
static inline int64_t add_exec(struct host *host, const struct open_span *span, struct exec exec)
{
    exec.end = exec.start;
    exec.module = span->module;
    exec.traits = span->traits;
    arrput(current_detail(host)->execs, exec);
    return arrlen(current_detail(host)->execs) - 1;
}
