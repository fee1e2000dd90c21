/* Defines the order in which processes are listed: by rank, and then by path. */
#ifndef PROFILE_BASE_RANK_ORDER_H
#define PROFILE_BASE_RANK_ORDER_H

#include "profile/base/containers.h"

/* Ranks are compared as unsigned, so that processes without one come last. */
static inline int rank_order(int64_t rank, const char *origin, int64_t other_rank,
                             const char *other_origin)
{
    return ORDER((uint64_t)rank, (uint64_t)other_rank) ?: strverscmp(origin, other_origin);
}

#endif
