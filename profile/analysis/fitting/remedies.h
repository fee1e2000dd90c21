/* What would make a job fit that ran out of GPU memory, with the peak that each change would give.
 * docs/reference/memory.md says how the peaks are predicted. To add a remedy, add a plan to trial.h
 * and a kind to remedies.c. */
#pragma once

#include "profile/analysis/fitting/need.h"
#include "profile/analysis/fitting/remedy.h"

enum {
    MOST_REMEDIES = 16,
    MOST_GATHERINGS = 5
};

/* This points into no profile, and owns no memory. */
struct remedies {
    enum memory_phase phase;
    enum failure_cause cause; /* which agrees with the list */
    struct prediction need;   /* of the job as it is; its bytes are NONE if unknown */
    int64_t room;             /* what the allocator can take on this GPU, about; or NONE */
    bool is_room_lower_bound;
    bool died_before_peak;
    int64_t adam_bytes; /* that the bounds leave out, as the optimizer had not shown itself; or 0 */
    int64_t model_bytes; /* of parameters, gradients and state, if those alone are too much; or 0 */
    bool assumes_adam;   /* for those */
    struct token_cache cache;
    bool has_begun_cache;
    bool is_unlike_earlier;
    struct batch_change batch_change;
    struct dtype_change dtype_change;
    struct gathering gatherings[MOST_GATHERINGS];
    int64_t gathering_count;
    struct remedy all[MOST_REMEDIES]; /* the best first */
    int64_t count;
    bool ends_growth; /* They do, and so are all that can help. */
};

/* `failure` must be one of the profile's snapshots. */
struct remedies remedies_of(const struct profile *profile, const struct snapshot *failure);
