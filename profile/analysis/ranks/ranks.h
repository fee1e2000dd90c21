/* Compares the ranks of a run, to find who waits for whom, which rank is late, and any hangs.
 *
 * Start with a zeroed `struct ranks`, call ranks_add() for each profile and ranks_finish() once,
 * and then read the members. ranks_add() copies the few figures that it needs, with their texts in
 * `ranks.strings`, so a profile can be freed at once and a thousand ranks fit in memory. A
 * collective is matched if every rank of its group has it. docs/reference/ranks.md has the rules.
 */
#pragma once

#include "profile/analysis/bandwidth.h"
#include "profile/analysis/efficiency/efficiency.h"
#include "profile/analysis/health/gpu_health.h"
#include "profile/analysis/time_split.h"
#include "profile/analysis/time_words.h"
#include "profile/base/map.h"
#include "profile/model/step_times.h"
#include "profile/reduce/device/collectives.h"

enum {
    LATE_PERCENT = 3, /* of a step, which a rank must cost the others to be called late */
    SITE_BITS = 10,
};

/* This is the time that a mean step spends in one part at one place in the code. */
struct timed_place {
    int64_t part; /* PART_COMPUTE stands for the kernels of `node`. */
    string_id node, source, call;
    int64_t ns;
    string_id layers; /* If the time is that of repeated layers, this is their folded name. */
    bool is_sampled;  /* `source` is a sampled stack, and `activity` what it mostly did. */
    int64_t activity;
};

/* A collective, send or receive that has been issued, and has no record of running. */
struct pending_collective {
    string_id group, node;
    int64_t sequence;          /* It counts in its group, or in its channel. It may be NONE. */
    int64_t issued_at, age_ns; /* `issued_at` counts from 1970. */
    enum direction direction;
    int64_t channel;  /* For a message, this is an index into rank.channels. */
    int64_t progress; /* For a collective, this is rank.progress just after it was issued. */
};

/* One rank's sends to, or receives from, one other in one group. */
struct channel {
    string_id group;
    enum direction direction;
    int64_t peer_in_group; /* This is the peer's rank within the group, or NONE. */
    int64_t peer;          /* ranks_finish() makes it an index into ranks.all, or NONE. */
    int64_t last_sequence;
    bool has_run;
};

/* A rank as a stage of a pipeline. These are medians over the steps in which it has messages. */
struct stage {
    int64_t steps;
    int64_t work_ns;       /* This is the step, less the time that communication holds it up. */
    int64_t tail_ns;       /* In this part of the work it idles after its last exchange. */
    int64_t first_wait_ns; /* This is the time in its first message, if that is a receive. */
    int64_t messages_ns, collectives_ns; /* It is in all of each sort for so long. */
    int64_t one_way_steps; /* In so many it only sends, or only receives, before it works on. */
};

/* These are a rank's sums over its matched collectives, and the largest term of each. */
struct waits {
    int64_t waiting_ns, most_waiting_ns;
    int64_t caused_ns, most_caused_ns; /* The others were in them so much longer on average. */
    int64_t caused_terms;
    double caused_squares; /* the sum of the squares of those terms */
    int64_t arrived_last;
};

struct rank {
    struct process process;
    string_id origin;
    int64_t serial; /* So many ranks were added before it. */
    bool is_simulated, has_kernels;
    bool has_lost_count; /* Records were dropped, so its sequence numbers are stale. */
    int64_t seen_until;  /* It counts from 1970. */
    int64_t quiet_ns;    /* This is the time from its last op or call until then. */
    int64_t still_ns;    /* Python has stood still for so long at the end; or 0. */
    struct loss *losses;
    int64_t device; /* the busiest, or NONE */
    int64_t steps, last_step, median_step_ns;
    int64_t peak_bytes; /* NONE if unknown */
    struct efficiency efficiency;
    struct gpu_health *health;
    struct xid *xids;
    int64_t crowding_bytes; /* of other processes, if those made it run out of memory; or 0 */
    bool has_split;
    struct mean_step mean;
    bool requests_collections; /* Most of its time in Python's collector is in gc.collect(). */
    struct loop_times loop;
    struct timed_place *places; /* These are the longest few, of compute and of the other parts. */
    struct timed_place open;    /* It was here at the end. `node` is 0 if that is in no op. */
    struct map last_sequences;  /* It maps a group to the last collective issued there. */
    struct pending_collective *pending;
    int64_t progress;                /* It grows with each step and each of NCCL's collectives. */
    int64_t last_finished_issued_at; /* since 1970 */
    struct channel *channels;
    struct message {
        int64_t key;
        int32_t collective, channel; /* indexes into this rank's arrays */
        bool is_by_order;
    } * messages;
    struct stage stage;
    int64_t covered_steps; /* The collectives of so many timed steps are kept. */
    /* Where its collectives are called. If there are too many, the last has all the rest. */
    struct collective_site {
        string_id node, source; /* of the op that owns the kernel */
        int64_t waiting_ns;     /* ranks_finish() sums this over the matched collectives. */
    } * sites;
    struct rank_collective {
        int32_t shared;            /* an index into ranks.collectives */
        int32_t step : 20;         /* the low bits of its number */
        uint32_t site : SITE_BITS; /* an index into `sites` */
        bool is_non_step : 1;      /* It is in an evaluation or a save before that step. */
        bool shares_kernel : 1;    /* An earlier one has counted the time of that kernel. */
        int64_t ns;
    } * collectives;
    /* The first collectives have these: from the step's start to their end, and on to its end. */
    struct margins {
        int64_t run_up_ns, rest_ns;
    } * margins;

    /* ranks_finish() sums these over the matched collectives. For a figure per step, divide by
     * `matched_steps` and not by `steps`, because a long run keeps only its recent collectives. */
    int64_t matched, matched_steps;
    int64_t steps_with_collectives; /* fewer than `matched_steps` if some steps have none */
    int64_t waiting_ns, transfer_ns, arrived_last, caused_ns; /* as measured */
    struct waits judged;   /* These leave out a late start, and are zero in a pipeline. */
    int64_t start_skew_ns; /* The first rank to begin waited so long for this one to begin. */
    int64_t lateness_ns;   /* If it is late, the others wait so long for it in a step. */
    bool is_late;
    struct bandwidth bandwidth; /* of its collectives, if that of most is known */
};

struct hang {
    struct pending_collective collective;
    int64_t *waiting, *absent; /* These are indexes into ranks.all. */
    bool may_pass;       /* The absent ranks are running, and may only be saving or evaluating. */
    bool is_consequence; /* The absent ranks are themselves waiting in another hang. */
};

enum late_gpu_cause {
    LATE_GPU_NONE,
    LATE_GPU_THROTTLED, /* or it has a much lower clock than the others, for whatever reason */
    LATE_GPU_SHARED,
};

/* What the late rank's GPU has to do with its being late. */
struct late_gpu {
    enum late_gpu_cause cause;
    int64_t ns;        /* The parts that this affects take so much longer than on other ranks. */
    int64_t peers_mhz; /* This is the clock of their GPUs, or NONE. */
};

struct ranks {
    struct strings strings;
    struct rank *all; /* by rank once finished */
    /* Each has the durations of one collective, or of one send and its receive, on all ranks. */
    struct shared_collective {
        int64_t shortest_ns, second_ns, longest_ns, sum_ns;
        string_id group;
        int32_t ranks, non_step_ranks;
        bool is_in_pause;               /* on some rank */
        bool is_one_sided, is_by_order; /* as in struct match */
        bool is_message, has_unknown_peer;
    } * collectives;
    struct map collective_indexes, group_sizes;
    struct collective_load *loads; /* of each of `collectives`, with the bytes of all its ranks */
    bool has_uncountable_groups;   /* The number of processes in a group may not be its size. */
    /* Each has the collectives of one kind in one group. The longest in all comes first. */
    struct group_bandwidth {
        const char *kind;
        string_id group;
        struct bandwidth bandwidth;
    } * bandwidths;
    /* Each has the time that one step's GPUs were idle during Python's collections. */
    struct collector_step {
        int64_t ranks, sum_ns, longest_ns;
    } * collector_steps;
    struct map collector_step_indexes; /* by step number */

    int64_t matched, unmatched, matched_by_order;
    int64_t *missing;        /* the numbers of ranks that left nothing */
    struct hang *hangs;      /* causes first */
    bool is_pipeline;        /* Ranks pass work on in messages, so `late` is a slow stage. */
    const struct rank *late; /* This is the latest rank, or NULL if none stands out. */
    int64_t late_count;
    int64_t late_ns; /* The late ranks cost the others this much in a step. */
    /* The late rank spends longer than the others at these places, at each by its `ns`. */
    struct timed_place *late_excess;
    struct late_gpu late_gpu;
    /* Ranks that collect garbage in different steps wait so long for each other in a mean step,
     * beyond `late_ns`. It is 0 if a rank is late for another reason, and is waited for anyway. */
    int64_t collector_wait_ns;
    struct late_start {
        const struct rank *rank; /* It began last. It is NULL if that cost little. */
        int64_t ns;              /* after the first rank to begin it */
    } late_start;
};

/* These are a finished rank's times in a mean step and a count, or NONE if nothing was matched. */
struct rank_means {
    int64_t waiting_ns, transfer_ns, caused_ns, arrived_last;
};

struct rank_means rank_means_of(const struct rank *rank);

/* Returns the health of the rank's busiest GPU, or NULL. */
const struct gpu_health *rank_health(const struct rank *rank);

/* `splits` are the profile's time_splits(). */
void ranks_add(struct ranks *ranks, const struct profile *profile, const struct time_split *splits);
void ranks_finish(struct ranks *ranks);
void ranks_free(struct ranks *ranks);

static inline const char *ranks_text(const struct ranks *ranks, string_id id)
{
    return strings_get(&ranks->strings, id);
}

/* Returns the mean of a profile's total over `steps`, with its texts copied. */
struct timed_place ranks_place(struct ranks *ranks, const struct profile *profile,
                               const struct time_total *total, int64_t steps);

/* Takes a finished rank's waiting for the others out of its places of communication. */
void ranks_discount_waiting(const struct ranks *ranks, const struct rank *rank,
                            struct timed_place *places, int64_t count);

/* The rest is for the files of this folder. */

/* Whether the collective takes any of some rank's step time. A barrier after a save by rank 0 does,
 * since the others wait there. The collectives of an evaluation by all ranks do not. */
static inline bool ranks_is_in_a_step(const struct shared_collective *shared)
{
    return shared->non_step_ranks < shared->ranks && !shared->is_in_pause;
}

static inline bool ranks_is_matched(const struct ranks *ranks,
                                    const struct shared_collective *shared)
{
    if (!ranks_is_in_a_step(shared))
        return false;
    if (shared->is_message)
        return shared->ranks == 2 && !shared->has_unknown_peer;
    return shared->ranks > 1 && shared->ranks == map_get(&ranks->group_sizes, shared->group, 0);
}

/* Finds each channel's peer, and joins each send to its receive in `collectives`. */
void ranks_pair_messages(struct ranks *ranks);

/* Returns the peer's end of a channel whose peer is known, or NULL if it has never used it. */
const struct channel *ranks_other_end(const struct ranks *ranks, const struct rank *rank,
                                      const struct channel *channel);

/* `matches` are those of the profile's collectives. */
struct stage ranks_measure_stage(const struct profile *profile, const struct match *matches,
                                 int64_t device);

/* Sets `is_pipeline`, and for a pipeline fills in `late` and what goes with it. */
void ranks_find_slow_stage(struct ranks *ranks);

/* Fills in the `waiting_ns` of the rank's sites. */
void ranks_add_up_sites(const struct ranks *ranks, struct rank *rank);

/* Counts one rank's time in a collective. */
void ranks_add_duration(struct shared_collective *shared, int64_t ns);

/* Shortens each rank's first collectives by its head start, and fills in `late_start`. */
void ranks_remove_start_skew(struct ranks *ranks);

/* The first takes a rank's figures about Python's collector, and the second compares them. */
void ranks_add_collections(struct ranks *ranks, struct rank *rank, const struct time_split *split);
void ranks_find_collector_wait(struct ranks *ranks);

/* The first follows ranks_add_duration() for collectives[index]. The second needs the durations as
 * measured, and fills in `bandwidths` and each rank's `bandwidth`. */
void ranks_note_load(struct ranks *ranks, const struct profile *profile, int64_t index,
                     struct collective_load load);
void ranks_find_bandwidths(struct ranks *ranks);
/* Fills in `late_gpu`, from `late` and `late_excess`. */
void ranks_explain_late_gpu(struct ranks *ranks);

/* Fills in `hangs`. */
void ranks_find_hangs(struct ranks *ranks);
