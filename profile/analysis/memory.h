/* Answers questions about a process's memory: who holds it, what grows, and why a request failed.
 *
 * A `memory` is one device at one level, and levels are never added together. A `snapshot` is such
 * a memory at one moment. Its live blocks are grouped into holders, which together with the
 * unattributed rest add up to its total. The caller frees each array, and names belong to the
 * profile. cli/views/memory_tables.c lists the figures of holders, blocks and nodes. */
#pragma once

#include "profile/model/profile.h"

enum holder_grouping {
    BY_HOLDER,
    BY_MODULE,
    BY_SOURCE, /* by the user's line alone */
    BY_KIND,
    BY_STACK,
    BY_INNERMOST_OP
};

struct holder {
    const char *name;                /* It is "" for blocks that have no module, or by source. */
    const char *source;              /* It is "" if unknown, and by module, kind or op. */
    bool is_compiled, is_recomputed; /* These are true if they are for any of its blocks. */
    int64_t bytes, blocks;
    int64_t of_bytes; /* This is the snapshot's total. */
};

/* Returns the holders, the largest first. Ties go by name. A NULL snapshot has none. */
struct holder *memory_holders(const struct profile *profile, const struct snapshot *snapshot,
                              enum holder_grouping grouping);

/* Adds up the holders that come after the first `count`. */
struct holder memory_holders_beyond(const struct holder *holders, int64_t count);

/* Returns what the holders leave of the total: the blocks whose allocation was not recorded. */
struct holder memory_unattributed(const struct profile *profile, const struct snapshot *snapshot);

/* A figure that is unknown is NONE or "". */
struct block_figures {
    int64_t address, bytes;
    const char *node;
    const char *holder; /* This is the node, put under the module that owns the block. */
    const char *source, *module, *kind;
    struct shape shape;
    bool is_compiled, is_freed;
    int64_t step, freed_step;
    int64_t allocated_ns, freed_ns, lifetime_ns;
    bool has_named_holder; /* as in struct framework */
};

/* The block's step numbers are looked up in `steps`, which may be another profile. */
struct block_figures memory_block(const struct profile *profile, const struct profile *steps,
                                  const struct held_block *block);

/* Returns at most `most` blocks, the largest first. A NULL snapshot has none. */
struct block_figures *memory_largest_blocks(const struct profile *profile,
                                            const struct snapshot *snapshot, int64_t most);

/* It is false if the job died before its first step, so that its steps only divide up the time. */
bool memory_has_steps(const struct profile *profile);

/* Returns the number of the step that a time lies in, or NONE. */
int64_t memory_step_at(const struct profile *profile, int64_t time);

/* Returns what the allocator holds unused, or NONE if unknown. */
static inline int64_t memory_cached(const struct snapshot *snapshot)
{
    return snapshot->reserved == NONE ? NONE : snapshot->reserved - snapshot->allocated;
}

/* Returns what the driver has given out beyond the snapshot's level, or NONE if unknown. */
int64_t memory_outside(const struct profile *profile, const struct snapshot *snapshot);

/* Counts the failed requests that the job survived. */
int64_t memory_caught_failures(const struct profile *profile, const struct memory *memory);

/* Returns a step's peak at the level of `memory`, or NONE. */
static inline int64_t memory_step_peak(const struct memory *memory, const struct step_device *row)
{
    return memory->level == LEVEL_DRIVER ? row->peak_driver : row->peak_allocated;
}

/* Returns the step with the highest peak after warm-up, or NULL unless warm-up went higher. */
const struct step *memory_steady_step(const struct profile *profile, const struct memory *memory,
                                      int64_t *peak);

/* Returns the sites whose live bytes rise step after step, the fastest first. */
struct growth *memory_growth(const struct profile *profile, const struct memory *memory);

/* Returns the level that is shown for a device. Its figures are NONE if there is none. */
struct memory memory_of_device(const struct profile *profile, int64_t device);

/* Whether the input leaves some of the device's blocks out, so that its true peak may be higher. */
bool memory_is_lower_bound(const struct profile *profile, const struct memory *memory);

/* Whether the process died of a failed request. */
bool memory_ran_out(const struct profile *profile);

enum failure_cause {
    CAUSE_LIVE_TENSORS,
    CAUSE_FRAGMENTATION,
    CAUSE_REQUEST_TOO_LARGE, /* It would not fit even on an empty device. */
    CAUSE_OUTSIDE,           /* The framework could use only part of the device. */
};

/* Returns the size of a GPU, or 0 if unknown. */
int64_t memory_capacity(const struct profile *profile, int64_t device);

/* In any one step, requested = temporary + output + persistent. */
struct node_bytes {
    const char *node;
    int64_t requested, peak, residual, output, temporary, persistent;
};

/* The figures are one step's. With NULL they are the means of the averaged steps, and the most that
 * any step left persistent. The node with the most bytes comes first. */
struct node_bytes *memory_node_bytes(const struct profile *profile, const struct detail *step,
                                     int64_t device);
