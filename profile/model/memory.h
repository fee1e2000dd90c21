/* The rows about memory over the whole run: totals, who held what at a few moments, and what kept
 * growing. Sizes are bytes. */
#pragma once

#include "profile/model/values.h"
#include "tape/dtypes.h"

/* The levels count the same bytes in different ways, and are never added together. */
enum memory_level {
    LEVEL_TENSORS = 0,
    LEVEL_DRIVER = 1,
    LEVEL_POOL = 2, /* reported through steptape.h */
};

/* Higher for a level that says more: tensors, then a pool, then the driver. */
static inline int memory_level_rank(int64_t level)
{
    return level == LEVEL_TENSORS ? 2 : level == LEVEL_POOL;
}

/* The totals of one device and level. */
struct memory {
    int64_t device, level;
    int64_t events;                        /* allocations and frees */
    int64_t peak_net;                      /* the largest running sum of the events */
    int64_t peak_allocated, peak_reserved; /* NONE if unknown */
    int64_t peak_time, live_blocks;
    int64_t failed_requests;
    int64_t last_allocated, last_reserved;
};

/* A place that allocates. */
struct site {
    int64_t node;
    string_id op; /* the innermost one that does more than allocate */
    string_id source, module;
    int64_t traits; /* enum exec_trait */
};

enum snapshot_purpose {
    SNAPSHOT_PEAK = 0,
    SNAPSHOT_FAILURE = 1, /* the last request that failed */
    SNAPSHOT_ASKED = 2,
    /* A profile has the rest only beside a fatal failure. They are the peaks of the phases. */
    SNAPSHOT_FORWARD = 3,
    SNAPSHOT_BACKWARD = 4,
    SNAPSHOT_OPTIMIZER = 5,
    SNAPSHOT_EVALUATION = 6, /* within the model, and not in what gathers its outputs */
    /* These are the peaks from before the step that has the present ones. */
    SNAPSHOT_EARLIER_FORWARD = 7,
    SNAPSHOT_EARLIER_BACKWARD = 8,
    SNAPSHOT_PURPOSE_COUNT,
};

/* What the job was doing when it asked for a block. */
enum memory_phase {
    DURING_UNKNOWN = 0,
    DURING_SET_UP = 1,
    DURING_FORWARD = 2,
    DURING_BACKWARD = 3,
    DURING_OPTIMIZER = 4,
    DURING_EVALUATION = 5,
    DURING_SAVE = 6,
    MEMORY_PHASE_COUNT,
};

/* The tensor that a block was allocated for. */
struct shape {
    int64_t rank;  /* 0 if the tensor is unknown */
    int64_t dtype; /* as in tape/dtypes.h */
    int64_t sizes[TAPE_MAX_RANK];
};

/* The bytes of the tensor's elements, or 0 if they are unknown or absurd. */
static inline int64_t shape_bytes(const struct shape *shape)
{
    int64_t bytes = shape->rank ? tape_dtype(shape->dtype).bytes : 0;
    for (int64_t i = 0; i < shape->rank; i++) {
        if (shape->sizes[i] <= 0 || __builtin_mul_overflow(bytes, shape->sizes[i], &bytes))
            return 0;
    }
    return bytes;
}

static inline int64_t shape_elements(const struct shape *shape)
{
    int64_t element_bytes = tape_dtype(shape->dtype).bytes;
    return element_bytes ? shape_bytes(shape) / element_bytes : 0;
}

/* What is known of a request for a block, besides its size and its site. */
struct request_facts {
    int64_t phase; /* enum memory_phase */
    /* How many times in a row its site had concatenated a larger block while it held the last. */
    int64_t extensions;
    struct shape shape;
};

/* One device and level at one moment. */
struct snapshot {
    int64_t device, level, purpose;
    int64_t time;
    int64_t allocated;
    int64_t reserved, driver; /* NONE if unknown */
    int64_t requested, site;  /* of a failure */
    int64_t is_fatal;
    struct request_facts request; /* of a failure */
    int64_t period_start;         /* of the step or evaluation that it lies in; 0 if unknown */
    int64_t still_needed; /* of a failure: the further bytes that its call is known to need */
};

/* What a block of memory is used for. */
enum block_kind {
    KIND_UNKNOWN = 0,
    KIND_PARAMETERS = 1,
    KIND_UNSHARDED_PARAMETERS = 2,
    KIND_GRADIENTS = 3,
    KIND_OPTIMIZER_STATE = 4,
    KIND_ACTIVATIONS = 5,
    KIND_TEMPORARIES = 6,
    KIND_WORKSPACE = 7,
    KIND_GATHERED_OUTPUTS = 8,
    KIND_GRADIENT_BUCKETS = 9,
    KIND_PERSISTENT = 10,
    KIND_COUNT,
};

/* A block that was live at a snapshot. */
struct held_block {
    int64_t snapshot, site; /* indexes into the profile's snapshots and sites */
    string_id holder;       /* its site's node, put under `module` if that owns it */
    string_id module;
    int64_t kind; /* enum block_kind */
    int64_t address, bytes;
    int64_t allocated_at, freed_at; /* NONE if it never was */
    int64_t is_collected;           /* Python's collector freed it, as garbage */
    struct request_facts request;
    int64_t is_trainable; /* a parameter that is known to require a gradient */
    int64_t traits;       /* enum exec_trait, of the very call that allocated it */
    int64_t first_bytes;  /* of the concatenation that its extensions began from */
};

/* A site whose live bytes rise step after step. */
struct growth {
    int64_t device, level, site;
    int64_t first_step, last_step;
    int64_t bytes_per_step, live_bytes;
};
