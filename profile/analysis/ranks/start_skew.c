/* Takes late starts out of the ranks' waits. Each rank starts its profiler, or leaves its set-up,
 * at its own moment. The others then wait once for the one that began last, which is not slow for
 * that.
 *
 * A collective ends on all ranks together, so the distance from the start of a step to that end
 * tells who began when, without comparing clocks. The collective that is used is the anchor. */
#include "profile/analysis/ranks/ranks.h"

enum {
    NOTED_PERCENT = 3, /* A late start is reported if it costs this much of the compared steps. */
};

/* An opening is one rank's first compared step, up to the end of its anchor. */
struct opening {
    struct rank *rank;
    int64_t first, anchor;  /* These are indexes into rank.collectives. */
    struct margins margins; /* These are the anchor's. */
    int64_t waited_ns;
};

/* The most extreme values among the ranks that share an anchor. */
struct extremes {
    int64_t ranks;
    int64_t longest_run_up, shortest_rest, longest_wait, greatest_skew;
};

static int64_t wait_in(const struct ranks *ranks, const struct rank_collective *own)
{
    const struct shared_collective *shared = &ranks->collectives[own->shared];
    return ranks_is_matched(ranks, shared) ? own->ns - shared->shortest_ns : 0;
}

/* The anchor is the first collective of the step's largest group, since skew that a small group
 * has evened out is still there between groups. */
static void add_opening(struct opening **openings, const struct ranks *ranks, struct rank *rank)
{
    int64_t first = NONE, anchor = NONE, size = 0;
    for (int64_t i = 0; i < arrlen(rank->margins); i++) {
        const struct shared_collective *shared = &ranks->collectives[rank->collectives[i].shared];
        if (!ranks_is_matched(ranks, shared))
            continue;
        first = first == NONE ? i : first;
        if (rank->collectives[i].step != rank->collectives[first].step)
            break;
        if (!shared->is_one_sided && !shared->is_message && shared->ranks > size) {
            anchor = i;
            size = shared->ranks;
        }
    }
    if (anchor == NONE)
        return;
    struct opening opening = {rank, first, anchor, .margins = rank->margins[anchor]};
    for (int64_t i = first; i <= anchor; i++)
        opening.waited_ns += wait_in(ranks, &rank->collectives[i]);
    arrput(*openings, opening);
}

/* A rank that also ends its step late is slow after its collectives, and would begin every step
 * late. If the others hardly waited for a late start, their GPUs still had earlier work. */
static int64_t skew_of(const struct opening *opening, const struct extremes *extremes)
{
    int64_t began_later = extremes->longest_run_up - opening->margins.run_up_ns;
    int64_t ended_later = opening->margins.rest_ns - extremes->shortest_rest;
    int64_t skew = MAX(began_later - ended_later, 0);
    int64_t waited_for = extremes->longest_wait - opening->waited_ns;
    return waited_for < skew / 2 ? waited_for : skew;
}

/* Takes `ns` out of the rank's waits. The anchor gives up all that is left, even beyond its wait:
 * the rank spent that much of its head start on being slow. */
static void take_head_start(const struct ranks *ranks, const struct opening *opening, int64_t ns)
{
    for (int64_t i = opening->first; i <= opening->anchor; i++) {
        struct rank_collective *own = &opening->rank->collectives[i];
        int64_t taken = i == opening->anchor ? ns : MIN(ns, wait_in(ranks, own));
        own->ns -= taken;
        ns -= taken;
    }
}

static void note_late_start(struct ranks *ranks, const struct opening *opening,
                            const struct extremes *extremes)
{
    const struct rank *rank = opening->rank;
    int64_t compared_ns =
        MAX(rank->matched_steps * rank->median_step_ns, opening->margins.run_up_ns);
    if (rank->start_skew_ns <= compared_ns / 100 * NOTED_PERCENT ||
        (ranks->late_start.rank && ranks->late_start.rank->start_skew_ns >= rank->start_skew_ns))
        return;
    ranks->late_start =
        (struct late_start){rank, extremes->longest_run_up - opening->margins.run_up_ns};
}

static struct extremes *extremes_of(struct extremes **all, struct map *indexes,
                                    const struct opening *opening)
{
    return array_at_key(*all, indexes, opening->rank->collectives[opening->anchor].shared,
                        (struct extremes){.longest_run_up = INT64_MIN, .shortest_rest = INT64_MAX});
}

void ranks_remove_start_skew(struct ranks *ranks)
{
    struct opening *openings = NULL;
    struct extremes *all = NULL;
    struct map indexes = {0};
    array_for_each (rank, ranks->all)
        add_opening(&openings, ranks, rank);
    array_for_each (opening, openings) {
        struct extremes *extremes = extremes_of(&all, &indexes, opening);
        extremes->ranks++;
        extremes->longest_run_up = MAX(extremes->longest_run_up, opening->margins.run_up_ns);
        extremes->shortest_rest = MIN(extremes->shortest_rest, opening->margins.rest_ns);
        extremes->longest_wait = MAX(extremes->longest_wait, opening->waited_ns);
    }
    array_for_each (opening, openings) {
        struct extremes *extremes = extremes_of(&all, &indexes, opening);
        int32_t anchor = opening->rank->collectives[opening->anchor].shared;
        if (extremes->ranks == ranks->collectives[anchor].ranks)
            opening->rank->start_skew_ns = skew_of(opening, extremes);
        extremes->greatest_skew = MAX(extremes->greatest_skew, opening->rank->start_skew_ns);
    }
    array_for_each (opening, openings) {
        const struct extremes *extremes = extremes_of(&all, &indexes, opening);
        take_head_start(ranks, opening, extremes->greatest_skew - opening->rank->start_skew_ns);
        note_late_start(ranks, opening, extremes);
    }
    arrfree(openings);
    arrfree(all);
    map_free(&indexes);
}
