/* The stretches of a run that are still open, oldest first. A slice is a step, a part of a huge
 * step, or the time between steps.
 *
 * Host records go to the current slice until it ends. It then stays open, because its device
 * records may still come, and closes when they have. Slices close in order. */
#pragma once

#include "profile/frameworks/costs/cost.h"
#include "profile/model/checkpoint_rows.h"
#include "profile/reduce/steps/cuts.h"

/* The reducer's notes on detail.calls, index for index. */
struct call_state {
    int64_t correlation;
    int64_t previous;   /* the serial of an earlier call with the same correlation id, or NONE */
    bool is_awaited;    /* a launch whose kernel has not come */
    bool is_unanswered; /* a graph, copy, memset or allocation of which no record has come */
    int32_t records;    /* of device work */
    int64_t graph;      /* the handle that a graph launch was given */
    /* These three are as in struct tape_call. */
    string_id kernel;
    int64_t queue, context;
    bool has_drained_context; /* a successful synchronisation of the whole context */
    bool has_never_ended;     /* its work has a start and no end */
    bool has_shapes;          /* operands were being recorded when it was made */
    int32_t priced_op;        /* as in struct work */
};

/* One call of an op that has a formula. A checkpoint stores this member by member. */
struct priced_op {
    string_id op, shapes;
    int64_t parent; /* the priced op around it, as in struct work */
    int64_t exec;
    int64_t is_void; /* an op inside it has its FLOPs, or its work was not all seen */
    struct op_cost cost;
};

/* Where a replayed graph node was captured. A checkpoint stores this member by member. */
struct capture {
    int64_t node; /* NONE if the capture was not seen */
    int64_t exec; /* its serial, which tells two execs of one node apart */
    int64_t is_scope;
    string_id source;
    int64_t traits;
    int64_t priced_op; /* 1 more than an index into the captured ops, or 0 */
};

static inline struct capture capture_of(const struct exec *exec, int64_t serial)
{
    return (struct capture){exec->node, serial, exec->is_scope, exec->source, exec->traits, 0};
}

/* An allocation or a free by the driver, which waits here until the slice closes. */
struct driver_event {
    int64_t time, device, address, bytes;
    int64_t call;       /* an index into detail.calls, or NONE */
    int64_t pool_bytes; /* the size of the pool that the block is from, or 0 */
    int64_t role;       /* if set, the block gets this role and owner, and nothing else changes */
    string_id owner;
    bool is_trainable; /* in place of that role, the parameter is noted to require a gradient */
    /* A request for `bytes` that failed has its own exec and op, since it may have made no call. */
    bool is_failure;
    int64_t exec;
    string_id op;
};

/* The stretches in which a launching thread's Python stack is known from samples. */
struct sampled_thread {
    int64_t thread;
    struct sampled_stretch {
        int64_t start, end;
        int64_t last_sample; /* when that was taken */
        string_id source;
        int64_t activity;
        bool is_in_framework;
        bool launched_last; /* no other thread has launched a kernel since this one did */
    } * stretches;          /* in time order */
};

struct slice {
    int64_t number, steps_before;
    struct detail detail;
    struct call_state *call_states;
    struct capture *captures; /* for detail.work, index for index */
    int64_t *aliases;         /* further correlation ids of its calls */
    struct priced_op *priced_ops;
    struct map copied_ops; /* of graphs; priced_ops.c has the keys */
    int64_t other_flops; /* that a compiler has counted for its calls, beside those of their ops */
    bool has_shapes, lacks_shapes; /* some op or call in it does */
    struct driver_event *driver_events;
    struct tape_record *health; /* NVML's readings and Xid errors */
    struct sampled_thread *sampled;
    int64_t python_node; /* if it has samples: the node of their time */
    int64_t *prompts; /* when the job began a statement that was typed at a prompt or in a cell */
    /* A serial numbers an exec or a call across the whole recording. These are its first ones. */
    int64_t first_exec, first_call;
    int64_t first_node; /* those from this one on were new in it or later; 0 if unknown */
    int64_t awaited, unanswered, open_calls; /* counts of its calls */
    bool has_open_ended_calls; /* copies, graphs and allocations give any number of records */
    bool has_graph_launches;
    bool has_untimed_work;
    bool was_searched, lacks_copies; /* by missing_work_find() */
    bool had_kernels_off;            /* CUPTI was paused during it, and has resumed since */
    bool has_gap;                    /* some of its own records were lost */
    bool was_open_at_gap;            /* so its device records may have been lost */
    bool lacks_ops, has_failed_request;
    struct tape_keep keep;
    int64_t with_ops_ns, at_random_ns; /* of its window on the host; the second is by any draw */
    bool has_ended, ends_period;
    struct cut cut;
    int64_t records_at_end;
    struct state_row *state; /* the rows so far of the checkpoint that it ends with, or NULL */
};

struct slices {
    struct slice **all; /* open from `first` on; the last is the current one */
    int64_t first;
};

static inline int64_t slices_count(const struct slices *slices)
{
    return arrlen(slices->all) - slices->first;
}

static inline struct slice *slices_at(const struct slices *slices, int64_t index)
{
    return slices->all[slices->first + index];
}

static inline struct slice *slices_current(const struct slices *slices)
{
    return arrlast(slices->all);
}

/* Whether some of its device records are known or likely to be still to come. */
static inline bool slice_is_owed_records(const struct slice *slice)
{
    return slice->awaited || slice->unanswered || slice->open_calls || slice->has_graph_launches;
}

/* Whether device records are missing from it. The answer is final once it has closed. */
static inline bool slice_lacks_kernels(const struct slice *slice, const struct profile *profile)
{
    int64_t off_since = profile_kernels_off_from(profile);
    return slice->awaited || slice->lacks_copies || slice->has_untimed_work || slice->has_gap ||
           slice->had_kernels_off || (slice->was_open_at_gap && slice_is_owed_records(slice)) ||
           (off_since && off_since < slice->detail.header.end);
}

/* Adds a new current slice. */
void slices_open(struct slices *slices, int64_t start);

/* These two return NULL if that slice has closed. */
struct slice *slices_with_call(const struct slices *slices, int64_t serial);
struct slice *slices_numbered(const struct slices *slices, int64_t number);

/* The open slice nearest to `time`. */
struct slice *slices_near(const struct slices *slices, int64_t time);

void slices_drop_oldest(struct slices *slices);
