/* Everything that happened in one step: its ops, CUDA calls, device work and allocations.
 *
 * The reducer builds a detail for each step, adds it to the totals, and keeps a few in the profile.
 * A member called `exec` or `call` is an index into the same detail, or NONE. */
#pragma once

#include "profile/model/collections.h"
#include "profile/model/memory.h"
#include "profile/model/nodes.h"
#include "profile/model/time_parts.h"

/* An op or range on a host thread, clipped to the step. */
struct span {
    int64_t thread;
    string_id name;
    int64_t kind; /* enum tape_span_kind */
    int64_t start, end;
    int64_t exec;                       /* NONE for an op that is folded into another */
    int64_t waited;                     /* from being scheduled to `start` */
    int64_t compute_start, compute_end; /* 0 if not given */
    string_id shapes;
    /* Equal in a forward op and in the backward function that it made; 0 in others. */
    int64_t gradient_link;
};

/* The bits of `traits` in an exec or a site. */
enum exec_trait {
    EXEC_FORWARD = 1, /* in a module, or seen by autograd */
    EXEC_BACKWARD = 2,
    EXEC_RECOMPUTED = 4, /* a checkpointed forward, run again during backward */
    EXEC_OPTIMIZER = 8,
    EXEC_COMPILED = 16,    /* its module and source are those of the whole graph */
    EXEC_UNSHARDING = 32,  /* FSDP gathers parameters */
    EXEC_UNSEEN = 64,      /* it stands for ops that were not recorded */
    EXEC_EVALUATING = 128, /* in a model that is not in training mode */
    EXEC_SAVING = 256,
    EXEC_STARTS_LOADER = 1024, /* as TAPE_STARTS_LOADER */
    EXEC_WITH_GRAD = 4096,     /* autograd was recording */
};

/* One execution of a node. */
struct exec {
    int64_t node;
    int64_t start, end;
    int64_t host_ns;      /* less that of the nodes inside it */
    int64_t is_scope;     /* a wrapper: it owns no time, only memory allocated outside its ops */
    int64_t is_continued; /* It is no run of its own, as when an earlier step has counted it. */
    int64_t has_transfer; /* if so, the next three describe its collective; -1 if unknown */
    string_id group;
    int64_t sequence, bytes;
    string_id module, source; /* for backward work, those of its forward op; 0 if unknown */
    int64_t traits;           /* enum exec_trait */
    int64_t peer;             /* as in struct tape_collective */
    int64_t group_size, form; /* as in struct collective */
    string_id shapes;         /* of its first op that has a formula, in a step with shapes; or 0 */
};

/* A CUDA runtime or driver call. */
struct call {
    int64_t thread;
    string_id name;
    int64_t kind; /* enum tape_call_kind */
    int64_t start, end;
    int64_t exec;
    string_id op; /* the innermost op or range */
};

/* A call that records an event or waits for one, as in struct tape_order. These rows are in the
 * order of the calls' ends. */
struct order {
    int64_t call;
    int64_t role, stream, event;
};

/* A kernel, copy or memset. */
struct work {
    int64_t kind; /* enum tape_work_kind */
    string_id name;
    int64_t device, stream;
    int64_t start, end;
    int64_t bytes;
    int64_t from_device, to_device; /* of a copy */
    int64_t call, exec;             /* both NONE if its launch was not seen; then no step owns it */
    int64_t grid[3], block[3];      /* of a kernel */
    int64_t priced_op; /* for the reducer alone: 1 more than an index into its slice's, or 0 */
};

/* The GPU at the other end of a copy between two, or NONE. */
static inline int64_t work_peer(const struct work *work)
{
    if (work->from_device == work->to_device)
        return NONE;
    return work->device == work->to_device ? work->from_device : work->to_device;
}

/* An allocation (bytes > 0) or a free, in time order within each level. */
struct block_event {
    int64_t time;
    int64_t device, level;
    int64_t bytes;
    int64_t allocated, reserved; /* afterwards; reserved is NONE if unknown */
    int64_t node;                /* the block's holder; NONE if its allocation was not seen */
    int64_t exec;                /* that allocated the block, if in this step */
    int64_t is_persistent;       /* an allocation that outlives the next step */
};

/* What was live when the step began: a row per holder, and one with node NONE for the totals. */
struct holding {
    int64_t device, level;
    int64_t node;
    int64_t bytes, reserved;
};

/* A stretch in which a thread's samples had one Python stack. The rows are by thread, then time. */
struct python_sample {
    int64_t thread;
    int64_t start, end;
    string_id source;
    int64_t activity; /* enum tape_activity */
};

/* A stretch of the host's window in which a GPU did not compute, for one category of cause. Each
 * GPU's rows are in time order. */
struct lost_stretch {
    int64_t device;
    int64_t start, end;
    int64_t category; /* enum time_category */
    /* These are the place of its longest piece, as in struct time_total, and that piece's time. */
    int64_t part, node;
    string_id source, call;
    int64_t place_ns;
};

enum {
    KEPT_RECENT_STEPS = 20
};

/* The bits that say why a step is kept in full. */
enum keep_reason {
    KEEP_FIRST = 1,
    KEEP_TYPICAL = 2,
    KEEP_SLOWEST = 4,
    KEEP_PEAK_MEMORY = 8,
    KEEP_ASKED = 16,
    KEEP_SAMPLE = 32, /* a candidate for KEEP_TYPICAL */
    KEEP_SLOW = 64,
    KEEP_NEW_SEQUENCE = 128,
    KEEP_RECENT = 256,
    KEEP_BEFORE_FAILURE = 512,
    KEEP_WANTED = 1024,     /* by --steps, `keep` or steptape_keep() */
    KEEP_UNFINISHED = 2048, /* what followed the last step, in a job that did not end well */
};

/* Which step a detail is of, and how much of it the detail has. */
struct detail_header {
    int64_t row; /* in profile.steps; NONE for what is no step */
    int64_t start, end;
    int64_t reasons;    /* enum keep_reason */
    int64_t is_partial; /* a huge step: `figures` cover all of it, the other arrays its last part */
    int64_t lacks_ranges;  /* that began before the oldest part of the tape */
    int64_t lacks_kernels; /* as a step's row says too; older digests have only that */
    int64_t is_cut_short;  /* the job died or hung in it, or was still running */
};

struct detail {
    struct detail_header header;
    struct span *spans;
    struct exec *execs;
    struct call *calls;
    struct order *orders;
    struct work *work;
    struct block_event *blocks;
    struct holding *holdings;
    struct collection *collections;
    struct python_sample *samples; /* These two are filled in as the step closes. */
    struct lost_stretch *lost;
    struct node_figures *figures;
};

/* It counts the rows that records give. The reducer asks for each record, so the sum is unsigned,
 * which needs no overflow check. */
static inline int64_t detail_size(const struct detail *detail)
{
    return (int64_t)(arrlenu(detail->spans) + arrlenu(detail->calls) + arrlenu(detail->work) +
                     arrlenu(detail->blocks) + arrlenu(detail->holdings) +
                     arrlenu(detail->collections));
}

/* For NONE this gives a scope that stands for what lies outside every op. */
static inline const struct exec *detail_exec(const struct detail *detail, int64_t index)
{
    static const struct exec outside = {.node = ROOT_NODE, .is_scope = true};
    return index == NONE ? &outside : &detail->execs[index];
}
