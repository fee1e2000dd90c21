/* How much of its GPU an allocator could have had when a request failed, and what that says about
 * the cause. */
#pragma once

#include "profile/analysis/memory.h"

struct room {
    double likely; /* what the allocator can take, about */
    double safe;   /* what it can take even beside a small process that the failure does not show */
    double limit;  /* what it surely cannot exceed */
    bool is_lower_bound; /* `likely` is what it had, since the failure shows only that it has less
                            than the GPU */
    enum failure_cause cause; /* by the moment's totals alone; remedies_of() has the one to show */
};

struct room room_at(const struct profile *profile, const struct snapshot *failure);
