/* Groupings and judgements of a profile's memory. The caller frees each array. */
#ifndef PROFILE_ANALYSIS_MEMORY_H
#define PROFILE_ANALYSIS_MEMORY_H

#include "profile/model/profile.h"

enum holder_grouping {
    BY_HOLDER,
    BY_MODULE,
    BY_SOURCE,
    BY_KIND,
    BY_INNERMOST_OP
};

struct holder {
    const char *name;   /* "" for blocks with no module, or no source */
    const char *source; /* with BY_HOLDER; "" if unknown */
    int64_t traits;     /* of any of its sites */
    int64_t bytes, blocks;
};

const char *block_kind_name(int64_t kind);

/* All of them, largest first; ties go by name. `snapshot` may be NULL. */
struct holder *memory_holders(const struct profile *profile, const struct snapshot *snapshot,
                              enum holder_grouping grouping);

/* What the snapshot's holders leave of its total: blocks whose allocation was not recorded. */
int64_t memory_unattributed(const struct profile *profile, const struct snapshot *snapshot);

/* What the allocator holds unused, or NONE if unknown. */
static inline int64_t memory_cached(const struct snapshot *snapshot)
{
    return snapshot->reserved == NONE ? NONE : snapshot->reserved - snapshot->allocated;
}

/* What the driver has given out beyond the snapshot's level, or NONE if unknown. */
int64_t memory_outside(const struct profile *profile, const struct snapshot *snapshot);

/* Failed requests that the job went on from. */
int64_t memory_caught_failures(const struct profile *profile, const struct memory *memory);

/* Largest first. */
struct held_block *memory_blocks(const struct profile *profile, const struct snapshot *snapshot);

/* A step's peak at the level of `memory`, or NONE. */
static inline int64_t memory_step_peak(const struct memory *memory, const struct step_device *row)
{
    return memory->level == LEVEL_DRIVER ? row->peak_driver : row->peak_allocated;
}

/* The step with the highest peak after warm-up, or NULL unless warm-up went higher. */
const struct step *memory_steady_step(const struct profile *profile, const struct memory *memory,
                                      int64_t *peak);

/* Fastest first. */
struct growth *memory_growth(const struct profile *profile, const struct memory *memory);

/* The level that is shown for a device; its figures are NONE if there is none. */
struct memory memory_of_device(const struct profile *profile, int64_t device);

/* Whether the input leaves some of the device's blocks out, so that its true peak may be higher. */
bool memory_is_lower_bound(const struct profile *profile, const struct memory *memory);

/* Whether the process died of a failed request. */
bool memory_ran_out(const struct profile *profile);

enum failure_cause {
    CAUSE_LIVE_TENSORS,
    CAUSE_FRAGMENTATION,
    CAUSE_REQUEST_TOO_LARGE, /* for the device, even if it were empty */
    CAUSE_OUTSIDE,           /* the framework had less than the device has */
};

enum failure_cause memory_failure_cause(const struct profile *profile,
                                        const struct snapshot *failure);

/* The size of a GPU, or 0 if unknown. */
int64_t memory_capacity(const struct profile *profile, int64_t device);

/* requested = temporary + output + persistent, in one step. */
struct node_bytes {
    const char *node;
    int64_t requested, peak, residual, output, temporary, persistent;
};

/* Of one step; or with NULL the means of the averaged steps, and the most that any step left
 * persistent. Most bytes first. */
struct node_bytes *memory_node_bytes(const struct profile *profile, const struct detail *step,
                                     int64_t device);

#endif
