/* Gives each step its signature, from which the analyses tell kinds of step apart: which ops it
 * ran, and in a step without a backward pass, how large its tensors and its device work were.
 *
 * The first step with a new set of ops becomes the model for that set. A later step has the same
 * set if the two share at least half of all their ops. An op is known by its module and name, so
 * neither labels nor the number of its runs matter.
 *
 * A step without ops has the set of one with ops that launched the same kernels. The size of its
 * tensors is that of the one whose blocks were most like its own. */
#pragma once

#include "profile/model/checkpoint_rows.h"
#include "profile/reduce/slices.h"

/* The first of these that has any allocations gives the size of a step's tensors. Outside modules,
 * most are the loop's own counters and flags. */
enum block_source {
    ON_GPU_IN_MODULE,
    ON_GPU,
    ON_HOST_IN_MODULE,
    ON_HOST,
    BLOCK_SOURCE_COUNT,
};

struct signatures {
    struct map sets_of_ops;          /* for each op, a bit for each set that has it */
    int64_t set_sizes[MOST_OP_SETS]; /* 0 for a set that is not yet in use */
    struct map sets_by_work;         /* by the `work_key` of a step with ops */
    struct map tensors_by_blocks;    /* by the mean magnitude of such a step's blocks */
    struct signature_period {
        uint64_t work_key;               /* a sum over its kernels' names; or its blocks */
        int64_t allocations, magnitudes; /* the second is a sum over the first */
        struct map ops;
        int64_t blocks[BLOCK_SOURCE_COUNT][MAGNITUDE_COUNT]; /* counts of allocations */
        int64_t work_ns;
        bool trains, replays, lacks_ops;
    } period;
};

/* Adds a slice whose work has been resolved. If it ends a step, returns that step's signature. */
int64_t signatures_add(struct signatures *signatures, const struct profile *profile,
                       const struct slice *slice);

/* Call these only between periods. */
void signatures_save(const struct signatures *signatures, struct state_row **rows);
void signatures_restore(struct signatures *signatures, const struct state_row *row);

void signatures_free(struct signatures *signatures);
