/* Gives each span its place in the model: a node, a scope, or part of the op around it.
 * It also says where a CUDA call or an allocation belongs, by what its thread is in. */
#pragma once

#include "profile/reduce/host/host_state.h"

/* The span that a record begins, with its exec added. The caller fills in `span`. */
struct open_span span_nodes_open(struct host *host, const struct host_thread *thread,
                                 const struct tape_record *record);

/* Gives the thread's newest span, if it is a graph node or call, the source and pass that it was
 * compiled from. */
void span_nodes_describe(struct host *host, struct host_thread *thread,
                         const struct tape_compiled_op *op);

/* What a thread is in just now. */
struct place {
    int64_t exec;            /* in the current slice, or NONE */
    string_id op;            /* the innermost span; 0 if none */
    string_id working_op;    /* the innermost that does more than allocate */
    bool follows_allocation; /* that op has allocated before */
};

struct place span_nodes_place(struct host *host, struct host_thread *thread, bool allocates);

/* The same for a block. Autograd's thread has no Python to glance at, so while ops are off, its
 * large or failed request goes to the node whose kernel is due next. */
struct place span_nodes_place_block(struct host *host, struct host_thread *thread, int64_t bytes,
                                    bool has_failed);
