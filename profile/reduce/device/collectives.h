/* Finds a step's collectives, sends and receives, and tells which are the same on other ranks.
 *
 * The reducer adds each closed slice's to the profile, which has a row for each recent one and
 * totals for the whole run. Analyses then match those rows across ranks by their keys. */
#pragma once

#include "profile/base/map.h"
#include "profile/frameworks/names.h"
#include "profile/frameworks/nccl.h"

/* Those that are known to have transferred something, in order. The caller frees the array. */
struct collective *collectives_in(struct names *names, const struct detail *detail);

/* `total_rows` indexes the profile's totals by pair_key(node, group). */
void collectives_add(struct profile *profile, struct names *names, struct map *total_rows,
                     const struct detail *detail);

/* A profile keeps at least this many of the most recent rows. Drop others only between periods. */
int64_t collectives_kept(const struct profile *profile);
void collectives_drop_old(struct profile *profile);

struct match {
    int64_t key;       /* equal on every rank; 0 for a message, or if it cannot be matched */
    bool is_by_order;  /* within its step and group, because it has no sequence number */
    bool is_one_sided; /* like a broadcast: some ranks can finish before others have started */
    enum direction direction;
    int64_t message_key; /* equal at both ends, among the messages of one channel */
};

/* Returns a match for each row. The caller frees the array. */
struct match *collectives_match(const struct profile *profile, const struct collective *rows);

/* A hash that is never 0. */
int64_t collective_key(const char *text, int64_t first, int64_t second, int64_t third);

/* NONE if it has no record of running. */
static inline int64_t collective_duration(const struct collective *row)
{
    return row->device_events ? row->device_sum_ns : row->host_ns ? row->host_ns : NONE;
}

/* The row must have a duration. */
static inline int64_t collective_end(const struct collective *row)
{
    return (row->device_events ? row->device_start : row->host_start) + collective_duration(row);
}
