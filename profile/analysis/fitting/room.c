#include "profile/analysis/fitting/room.h"

#include "profile/analysis/health/reconciliation.h"
#include "profile/frameworks/framework.h"

/* No record shows the CUDA context and the code that it loads. On an H100 those take 0.6 to 0.8 GB,
 * and older versions of CUDA load far more. Neither figure is taken for over a tenth of a GPU. */
#define USUAL_CONTEXT_BYTES 0.7e9
#define LARGEST_CONTEXT_BYTES 2e9
#define UNSEEN_SHARE 0.1

static enum failure_cause cause_of(const struct profile *profile, const struct snapshot *failure,
                                   double capacity)
{
    double allocated = (double)failure->allocated,
           requested = (double)failure->requested + (double)failure->still_needed;
    double cached = failure->reserved == NONE ? 0 : (double)failure->reserved - allocated;
    double usable = capacity - MIN(LARGEST_CONTEXT_BYTES, UNSEEN_SHARE * capacity);
    if (capacity && (double)failure->requested > capacity)
        return CAUSE_REQUEST_TOO_LARGE;
    if (cached >= requested)
        return CAUSE_FRAGMENTATION;
    /* A larger pool would have had room for what this one has to spare too. */
    if (framework_of(profile)->memory_remedies)
        cached = 0;
    if (allocated + cached + requested <= usable)
        return CAUSE_OUTSIDE;
    return allocated + requested <= usable && 2 * cached >= requested ? CAUSE_FRAGMENTATION
                                                                      : CAUSE_LIVE_TENSORS;
}

/* The room is at least what the allocator had, and less than that with the request. */
struct room room_at(const struct profile *profile, const struct snapshot *failure)
{
    double taken = (double)MAX(failure->reserved, failure->allocated);
    double refused = taken + (double)failure->requested;
    double capacity = (double)memory_capacity(profile, failure->device);
    double left = capacity - (double)MAX(memory_outside(profile, failure), 0) -
                  (double)others_bytes_at_failure(profile, failure);
    double alone = left - MIN(USUAL_CONTEXT_BYTES, UNSEEN_SHARE * capacity);
    struct room room = {taken, taken, capacity ? MIN(refused, left) : refused,
                        .cause = cause_of(profile, failure, capacity)};
    /* A request that should have fitted shows that something else holds part of the GPU, but not
     * how much. */
    if (!capacity || refused <= alone) {
        room.is_lower_bound = refused > (1 + UNSEEN_SHARE) * taken;
        return room;
    }
    room.likely = MAX(taken, alone);
    room.safe = MAX(taken, left - UNSEEN_SHARE * capacity);
    return room;
}
