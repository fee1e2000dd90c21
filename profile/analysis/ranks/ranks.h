/* Compares the ranks of a run. Each profile is boiled down as it is added and can then be freed,
 * so that a thousand fit in memory. docs/ranks.md has the rules. */
#ifndef PROFILE_ANALYSIS_RANKS_RANKS_H
#define PROFILE_ANALYSIS_RANKS_RANKS_H

#include "profile/analysis/time_split.h"
#include "profile/base/map.h"
#include "profile/model/step_times.h"
#include "profile/reduce/device/collective_matching.h"

enum {
    LATE_PERCENT = 3 /* of a step, which a rank must cost the others to be called late */
};

/* What an activity may be besides a part of a step. */
enum {
    ACTIVITY_EVALUATIONS = PART_COUNT,
    ACTIVITY_SAVES,
    ACTIVITY_KIND_COUNT
};

/* Time in a mean step. Texts here and below are in ranks.strings. */
struct activity {
    int64_t part; /* PART_COMPUTE: the kernels of `node` */
    string_id node, source, call;
    int64_t ns;
};

/* A collective, send or receive that has been issued, and has no record of running. */
struct pending_collective {
    string_id group, node;
    int64_t sequence;          /* in its group, or a message's in its channel; NONE if unknown */
    int64_t issued_at, age_ns; /* the first since 1970 */
    enum direction direction;
    int64_t channel;  /* of a message: an index into rank.channels */
    int64_t progress; /* of a collective: its rank's, once it had been issued */
};

/* One rank's sends to, or receives from, one other in one group. */
struct channel {
    string_id group;
    enum direction direction;
    int64_t place; /* the peer's rank in the group; NONE if unknown */
    int64_t peer;  /* from ranks_finish(): an index of ranks, or NONE */
    int64_t last_sequence;
    bool has_run;
};

/* Medians over the steps in which a rank sends or receives. */
struct stage {
    int64_t steps;
    int64_t work_ns;       /* all but the time that communication holds it up */
    int64_t tail_ns;       /* the part of that in which it idles after its last exchange */
    int64_t first_wait_ns; /* in its first message, if that is a receive */
};

/* A rank's sums over its matched collectives. */
struct waits {
    int64_t waiting_ns, most_waiting_ns;
    int64_t caused_ns, most_caused_ns; /* how much longer the others were in them on average */
    int64_t arrived_last;
};

struct rank {
    struct process process;
    string_id origin;
    int64_t serial; /* how many were added before it */
    bool is_simulated, has_kernels;
    bool has_lost_count; /* after dropped records, so its sequence numbers are stale */
    int64_t seen_until;  /* since 1970 */
    int64_t quiet_ns;    /* from its last op or call until then */
    struct loss *losses;
    int64_t device; /* the busiest, or NONE */
    int64_t steps, last_step, median_step_ns;
    int64_t peak_bytes; /* NONE if unknown */
    bool has_split;
    struct mean_step mean;
    struct loop_times loop;
    struct activity *activities; /* the longest few of each kind */
    struct activity open;        /* where it was at the end; `node` is 0 if in no op */
    struct map last_sequences;   /* by group */
    struct pending_collective *pending;
    int64_t progress;                /* grows with each step and each of NCCL's collectives */
    int64_t last_finished_issued_at; /* since 1970 */
    struct channel *channels;
    struct message {
        int64_t key;
        int32_t collective, channel; /* indexes into this rank's arrays */
        bool is_by_order;
    } * messages;
    struct stage stage;
    int64_t covered_steps; /* the timed steps of which the collectives are kept */
    struct rank_collective {
        int32_t shared;         /* an index into ranks.collectives */
        int32_t step : 30;      /* the low bits of its number */
        bool is_apart : 1;      /* in an evaluation or a save before that step */
        bool shares_kernel : 1; /* with one before it, which has counted that time */
        int64_t ns;
    } * collectives;
    /* For the first of those: from the start of its step to its end, and on to the step's end. */
    struct margins {
        int64_t run_up_ns, rest_ns;
    } * margins;

    /* From ranks_finish(): sums over the matched collectives. For a figure per step, divide by
     * `matched_steps` and not by `steps`, because a long run keeps only its recent collectives. */
    int64_t matched, matched_steps;
    int64_t steps_with_collectives; /* fewer than `matched_steps` if some steps have none */
    int64_t waiting_ns, transfer_ns, arrived_last, caused_ns; /* as measured */
    struct waits judged;   /* without what a late start or a pipeline's bubbles explain */
    int64_t start_skew_ns; /* how long the first rank to begin waited for this one's start */
    int64_t lateness_ns;   /* how long the others wait for it in a step, if it is late */
    bool is_late;
};

struct hang {
    struct pending_collective collective;
    int64_t *waiting, *absent; /* indexes of ranks */
    bool may_pass;       /* they are running, and may only be saving a checkpoint or evaluating */
    bool is_consequence; /* they are themselves waiting in another hang */
};

struct ranks {
    struct strings strings;
    struct rank *all; /* by rank once finished */
    struct shared_collective {
        int64_t shortest_ns, second_ns, longest_ns, sum_ns;
        string_id group;
        int32_t ranks, ranks_apart;
        bool is_in_pause; /* on some rank */
        bool is_one_sided, is_by_order;
        bool is_message, has_unknown_peer;
    } * collectives;
    struct map collective_indexes, group_sizes;

    int64_t matched, unmatched, matched_by_order;
    int64_t *missing;        /* the numbers of ranks that left nothing */
    struct hang *hangs;      /* causes first */
    bool is_pipeline;        /* most steps have sends and receives, so `late` is a slow stage */
    const struct rank *late; /* the latest; NULL if none stands out */
    int64_t late_count;
    int64_t late_ns;              /* what the late ones cost the others in a step */
    struct activity *late_excess; /* what takes it longer than them, and by how much */
    struct late_start {
        const struct rank *rank; /* the last to begin the first compared step; NULL if immaterial */
        int64_t ns;              /* after the first rank to begin it */
    } late_start;
};

/* Of a finished rank: times in a mean step, and a count. NONE if no collective was matched. */
struct rank_means {
    int64_t waiting_ns, transfer_ns, caused_ns, arrived_last;
};

struct rank_means rank_means_of(const struct rank *rank);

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

/* Whether it takes any of some rank's step time. A barrier after a save by rank 0 does, since the
 * others wait there. The collectives of an evaluation by all ranks do not. */
static inline bool ranks_is_in_a_step(const struct shared_collective *shared)
{
    return shared->ranks_apart < shared->ranks && !shared->is_in_pause;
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

/* Fills in what a rank keeps of the profile's collectives, sends and receives. */
void ranks_add_collectives(struct ranks *ranks, struct rank *rank, const struct profile *profile);

/* Finds each channel's peer, and joins each send to its receive in `collectives`. */
void ranks_pair_messages(struct ranks *ranks);

/* The peer's end of a channel whose peer is known; NULL if it has never used it. */
const struct channel *ranks_other_end(const struct ranks *ranks, const struct rank *rank,
                                      const struct channel *channel);

/* `matches` are those of the profile's collectives. */
struct stage ranks_measure_stage(const struct profile *profile, const struct match *matches,
                                 int64_t device);
bool ranks_form_pipeline(const struct ranks *ranks);

/* Fills in `late` and what goes with it, for a pipeline. */
void ranks_find_slow_stage(struct ranks *ranks);

/* Counts one rank's time in a collective. */
void ranks_add_duration(struct shared_collective *shared, int64_t ns);

/* Shortens each rank's first collectives by its head start, and fills in `late_start`. */
void ranks_remove_start_skew(struct ranks *ranks);

/* Fills in `hangs`. */
void ranks_find_hangs(struct ranks *ranks);

#endif
