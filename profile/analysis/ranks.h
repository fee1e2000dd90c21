/* Compares the ranks of a run. Each profile is boiled down as it is added and can then be freed,
 * so that a thousand fit in memory. docs/ranks.md has the rules. */
#ifndef PROFILE_ANALYSIS_RANKS_H
#define PROFILE_ANALYSIS_RANKS_H

#include "profile/analysis/time_split.h"

/* Time in a mean step. Texts here and below are in ranks.strings. */
struct activity {
    int64_t part; /* PART_COMPUTE: the kernels of `node` */
    string_id node, source, call;
    int64_t ns;
};

/* A collective that has been issued, and has no record of running. */
struct pending_collective {
    string_id group, node;
    int64_t sequence;
    int64_t issued_at, age_ns; /* the first since 1970 */
};

struct rank {
    struct process process;
    string_id origin;
    int64_t serial; /* how many were added before it */
    bool is_simulated, ran_out_of_memory;
    int64_t seen_until; /* since 1970 */
    int64_t quiet_ns;   /* from its last op or call until then */
    struct loss *losses;
    int64_t device; /* the busiest, or NONE */
    int64_t steps, last_step, median_step_ns;
    int64_t peak_bytes; /* NONE if unknown */
    bool has_split;
    int64_t parts[PART_COUNT];   /* of a mean step */
    struct activity *activities; /* the longest few of each kind */
    struct activity open;        /* where it was at the end; `node` is 0 if in no op */
    struct map last_sequences;   /* by group */
    bool has_lost_count;         /* after dropped records, so those are stale */
    struct pending_collective *pending;
    struct rank_collective {
        int32_t shared; /* an index into ranks.collectives */
        int32_t step;   /* the low bits of its number */
        int64_t ns;
    } * collectives;

    /* From ranks_finish(): sums over the matched collectives, which lie in `matched_steps`. */
    int64_t matched, matched_steps;
    int64_t waiting_ns, most_waiting_ns, transfer_ns;
    int64_t arrived_last;
    int64_t caused_ns, most_caused_ns; /* how much longer the others were in them on average */
    bool is_late;
};

struct hang {
    struct pending_collective collective;
    int64_t *waiting, *absent; /* indexes of ranks */
    bool may_pass; /* they are running, and may only be saving a checkpoint or evaluating */
};

struct ranks {
    struct strings strings;
    struct rank *all; /* by rank once finished */
    struct shared_collective {
        int64_t shortest_ns, second_ns, longest_ns, sum_ns;
        string_id group;
        int32_t ranks;
        bool is_one_sided, is_by_order;
    } * collectives;
    struct map collective_indexes, group_sizes;

    int64_t matched, unmatched, matched_by_order;
    int64_t *missing; /* the numbers of ranks that left nothing */
    struct hang *hangs;
    const struct rank *late; /* the latest; NULL if none stands out */
    int64_t late_count;
    int64_t late_ns;       /* what the late ones cost the others in a step */
    int64_t late_start_ns; /* by how much its only step is shorter than theirs, if that matters */
    struct activity *late_excess; /* what takes it longer than them, and by how much */
};

/* `splits` are the profile's time_splits(). */
void ranks_add(struct ranks *ranks, const struct profile *profile, const struct time_split *splits);
void ranks_finish(struct ranks *ranks);
void ranks_free(struct ranks *ranks);

static inline const char *ranks_text(const struct ranks *ranks, string_id id)
{
    return strings_get(&ranks->strings, id);
}

/* The mean of a profile's total over `steps`, with its texts copied. */
struct activity ranks_activity(struct ranks *ranks, const struct profile *profile,
                               const struct time_total *total, int64_t steps);

/* Fills in `hangs`. */
void ranks_find_hangs(struct ranks *ranks);

#endif
