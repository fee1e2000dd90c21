/* By default all recordings on a volume keep to a tenth of its free space. The follower divides
 * that among the processes, and leaves each one's allowance in a file beside its segments. An
 * allowance lowers --max-size, and is shared out in the same way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tape_allowance {
    int64_t bytes;
    int64_t free_bytes; /* on the volume, when it was given */
};

/* A user who gives --min-free has said how much to leave, and that holds instead. */
static inline bool tape_keeps_to_a_tenth(int64_t min_free)
{
    return min_free < 0;
}

/* The most that recordings may hold, so that it is a tenth of what they then leave free. */
static inline int64_t tape_volume_budget(int64_t free_bytes, int64_t recorded_bytes)
{
    return (free_bytes + recorded_bytes) / 11;
}

/* `max_size` as lowered by an allowance. No recording can do with less than 1 MiB. */
int64_t tape_allowed_size(int64_t max_size, int64_t allowance);

bool tape_allowance_write(const char *segments, struct tape_allowance allowance);
void tape_allowance_remove(const char *segments);

/* For the agent, which needs no follower to see the free space shrink, or to make a start. */
int64_t tape_allowance_now(const char *segments);
