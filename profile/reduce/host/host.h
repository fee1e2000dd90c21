/* Follows what each host thread is in, and turns its spans into runs of nodes. */
#ifndef PROFILE_REDUCE_HOST_HOST_H
#define PROFILE_REDUCE_HOST_HOST_H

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

/* `span` and `run` index the current slice. */
struct open_span {
    int64_t id;
    string_id name;
    string_id op_type; /* of a graph node, else 0 */
    int64_t kind, began;
    enum node_role role;
    int64_t scope;         /* for nodes opened inside it */
    string_id module;      /* that `scope` lies in */
    int64_t traits;        /* for runs opened inside it */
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

/* What a thread is in just now. */
struct place {
    int64_t exec;            /* in the current slice, or NONE */
    string_id op;            /* the innermost span; 0 if none */
    string_id working_op;    /* the same, passing over bare allocations */
    bool follows_allocation; /* within that op */
};

struct host_thread *host_thread(struct host *host, uint32_t id);
struct place host_place(struct host *host, struct host_thread *thread, bool allocates);

void host_context(struct host *host, const struct tape_record *record);
void host_shapes(struct host *host, const struct tape_record *record);
void host_begin(struct host *host, const struct tape_record *record);
void host_end(struct host *host, const struct tape_record *record);
void host_phase(struct host *host, const struct tape_record *record);
void host_collective(struct host *host, const struct tape_record *record, bool count_sequence);

/* Before a CUDA call is placed. */
void host_note_call(struct host *host, const struct tape_record *record);

/* Ends the open spans of one thread, or of all if `id` is 0, because their ends may be lost. */
void host_abandon(struct host *host, uint32_t id, int64_t time);

/* Forgets a thread that has ended, unless it left something open for another to end. */
void host_end_thread(struct host *host, uint32_t id);

/* Opens the next slice at `time`, and carries the open spans over to it. */
void host_next_slice(struct host *host, int64_t time);

/* The node and line that a run stands for. `run` is in the current slice, or NONE. */
struct unended host_describe(const struct host *host, int64_t exec);

/* Fills in the profile's open spans. */
void host_list_open(struct host *host);

void host_save(const struct host *host, struct state_row **rows);
void host_restore(struct host *host, const struct state_row *row, int64_t time);

void host_free(struct host *host);

#endif
