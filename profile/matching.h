/* Finds a step's collectives, and tells which are the same on other ranks. */
#ifndef PROFILE_MATCHING_H
#define PROFILE_MATCHING_H

#include "profile/profile.h"

/* In the order in which they were issued. The caller frees the array. */
struct collective *collectives_in(const struct profile *profile, const struct detail *detail);

/* A profile keeps at least so many of the most recent. */
int64_t collectives_kept(const struct profile *profile);

struct match {
    int64_t key;       /* equal on every rank; 0 if it cannot be matched */
    bool is_by_order;  /* within its step and group, because it has no sequence number */
    bool is_one_sided; /* like a broadcast: some ranks can finish before others have started */
};

/* An array, index for index. */
struct match *collectives_match(const struct profile *profile, const struct collective *rows);

/* NONE if it has no record of running. */
static inline int64_t collective_duration(const struct collective *row)
{
    return row->device_events ? row->device_sum_ns : row->host_ns ? row->host_ns : NONE;
}

#endif
