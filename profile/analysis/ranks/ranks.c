#include "profile/analysis/ranks/ranks.h"

#include "profile/base/statistics.h"

#include <math.h>

enum {
    MOST_JITTER_PERCENT = 20,
    JITTER_ERRORS = 5,
    MAX_LISTED_MISSING = 1 << 17,
    SHOWN_EXCESSES = 3,
};

static int by_rank(const void *a, const void *b, void *ranks)
{
    const struct rank *x = a, *y = b;
    return rank_order(x->process.rank, ranks_text(ranks, x->origin), y->process.rank,
                      ranks_text(ranks, y->origin));
}

void ranks_add_duration(struct shared_collective *shared, int64_t ns)
{
    shared->ranks++;
    shared->sum_ns += ns;
    shared->longest_ns = MAX(shared->longest_ns, ns);
    shared->second_ns = MIN(shared->second_ns, MAX(shared->shortest_ns, ns));
    shared->shortest_ns = MIN(shared->shortest_ns, ns);
}

/* A collective ends on all ranks together, so the last to arrive is in it for the shortest time,
 * whatever the clocks say. In a one-sided one that holds only if all the others waited. */
static bool is_last(const struct shared_collective *shared, int64_t ns)
{
    return ns == shared->shortest_ns && ns < shared->second_ns &&
           (!shared->is_one_sided || shared->second_ns > shared->longest_ns / 2);
}

static struct waits waits_of(const struct ranks *ranks, const struct rank *rank)
{
    struct waits waits = {0};
    array_for_each (own, rank->collectives) {
        const struct shared_collective *shared = &ranks->collectives[own->shared];
        if (!ranks_is_matched(ranks, shared) || own->shares_kernel)
            continue;
        int64_t waiting = own->is_non_step ? 0 : own->ns - shared->shortest_ns;
        waits.waiting_ns += waiting;
        waits.most_waiting_ns = MAX(waits.most_waiting_ns, waiting);
        int64_t caused = (shared->sum_ns - own->ns) / (shared->ranks - 1) - own->ns;
        waits.arrived_last += is_last(shared, own->ns);
        if (caused <= 0 || (shared->is_one_sided && !is_last(shared, own->ns)))
            continue;
        waits.caused_ns += caused;
        waits.caused_terms++;
        waits.caused_squares += (double)caused * (double)caused;
        waits.most_caused_ns = MAX(waits.most_caused_ns, caused);
    }
    return waits;
}

/* Returns the share of steps that have a collective, which is under 1 in local SGD. The highest of
 * any rank counts, since one rank may only have lost a record. */
static double share_with_collectives(const struct ranks *ranks)
{
    double share = 0;
    array_for_each (rank, ranks->all) {
        int64_t steps = 0, last = NONE;
        array_for_each (own, rank->collectives) {
            steps += !own->is_non_step && own->step != last;
            last = own->is_non_step ? last : own->step;
        }
        share = MAX(share, (double)steps / (double)MAX(MAX(rank->covered_steps, steps), 1));
    }
    return share > 0 ? share : 1;
}

static void add_up(const struct ranks *ranks, struct rank *rank, double share)
{
    int64_t last_matched = 0;
    array_for_each (own, rank->collectives) {
        const struct shared_collective *shared = &ranks->collectives[own->shared];
        if (!ranks_is_matched(ranks, shared))
            continue;
        rank->steps_with_collectives += !rank->matched++ || own->step != last_matched;
        last_matched = own->step;
        rank->transfer_ns += own->shares_kernel || own->is_non_step ? 0 : shared->shortest_ns;
    }
    if (rank->matched)
        rank->matched_steps = llround((double)rank->steps_with_collectives / share);
    struct waits waits = waits_of(ranks, rank);
    rank->waiting_ns = waits.waiting_ns;
    rank->arrived_last = waits.arrived_last;
    rank->caused_ns = waits.caused_ns;
    rank->judged.arrived_last = waits.arrived_last;
}

static void judge_waits(struct ranks *ranks)
{
    ranks_remove_start_skew(ranks);
    array_for_each (shared, ranks->collectives) {
        shared->shortest_ns = shared->second_ns = INT64_MAX;
        shared->longest_ns = shared->sum_ns = shared->ranks = 0;
    }
    array_for_each (rank, ranks->all) {
        array_for_each (own, rank->collectives)
            ranks_add_duration(&ranks->collectives[own->shared], own->ns);
    }
    array_for_each (rank, ranks->all)
        rank->judged = waits_of(ranks, rank);
}

static int64_t caused_in_a_step(const struct rank *rank, bool spares_worst)
{
    spares_worst &= rank->steps_with_collectives >= STEPS_TO_SPARE_ONE;
    return (rank->judged.caused_ns - (spares_worst ? rank->judged.most_caused_ns : 0)) /
           MAX(rank->matched_steps, 1);
}

/* Returns the standard error of a rank's caused_in_a_step(), from how much its terms vary. The
 * longest is left out. Equal stalls that come by turns have a cause, and so are no jitter. */
static double error_of(const struct rank *rank)
{
    const struct waits *waits = &rank->judged;
    double longest = (double)waits->most_caused_ns, sum = (double)waits->caused_ns - longest;
    double squares = waits->caused_squares - longest * longest -
                     sum * sum / (double)MAX(waits->caused_terms - 1, 1);
    return sqrt(fmax(squares, 0)) / (double)MAX(rank->matched_steps, 1);
}

/* Returns the lateness that chance could give. Over a few steps, how long the rank itself waits
 * shows the jitter. Over many, the other ranks show it, since a late rank's own terms may vary
 * for a good reason, as when it saves every tenth step. */
static int64_t jitter_of(const struct ranks *ranks, const struct rank *rank, int64_t step_ns)
{
    int64_t jitter = 3 * rank->judged.waiting_ns / MAX(rank->matched_steps, 1);
    if (rank->steps_with_collectives >= STEPS_TO_SPARE_ONE) {
        int64_t *errors = NULL;
        array_for_each (other, ranks->all) {
            if (other != rank && other->matched)
                arrput(errors, (int64_t)error_of(other));
        }
        /* The more ranks there are, the further out the latest lies by chance. */
        double by_chance = sqrt(2 * log((double)arrlen(ranks->all)));
        jitter = (int64_t)((JITTER_ERRORS + by_chance) * (double)median_of(errors));
        arrfree(errors);
    }
    return MIN(jitter, step_ns / 100 * MOST_JITTER_PERCENT);
}

/* Returns the median wait in a step of the late ranks, or of the others. */
static int64_t median_wait(const struct ranks *ranks, bool is_late)
{
    int64_t *waits = NULL;
    array_for_each (rank, ranks->all) {
        if (rank->matched && rank->is_late == is_late)
            arrput(waits, rank->judged.waiting_ns / rank->matched_steps);
    }
    int64_t median = median_of(waits);
    arrfree(waits);
    return median;
}

/* Some rank is always last. A late one is waited for longer than a prompt one, and not through a
 * single stall. Several can be, as on one slow host, so "prompt" is the lower quartile. */
static void find_late(struct ranks *ranks)
{
    const struct rank *worst = ranks->all;
    array_for_each (rank, ranks->all)
        worst = caused_in_a_step(rank, true) > caused_in_a_step(worst, true) ? rank : worst;
    int64_t *others = NULL;
    array_for_each (rank, ranks->all) {
        if (rank != worst && rank->matched)
            arrput(others, caused_in_a_step(rank, false));
    }
    if (!others)
        return;
    int64_t prompt = lower_quartile_of(others);
    arrfree(others);
    int64_t step_ns = worst->covered_steps ? worst->median_step_ns
                                           : worst->process.last_time - worst->process.first_time;
    int64_t least =
        MAX(step_ns / 100 * LATE_PERCENT, (caused_in_a_step(worst, true) - prompt) / 4 * 3);
    if (caused_in_a_step(worst, true) - prompt <= MAX(least, jitter_of(ranks, worst, step_ns)))
        return;
    array_for_each (rank, ranks->all) {
        rank->is_late = caused_in_a_step(rank, true) - prompt > least;
        rank->lateness_ns = rank->is_late ? caused_in_a_step(rank, false) : 0;
        ranks->late_count += rank->is_late;
    }
    ranks->late = worst;
    ranks->late_ns = ranks->late_count == 1 ? caused_in_a_step(worst, false) - prompt
                                            : median_wait(ranks, false) - median_wait(ranks, true);
}

static int64_t time_in(const struct rank *rank, const struct timed_place *like)
{
    int64_t ns = 0;
    array_for_each (place, rank->places) {
        if (place->part == like->part && place->node == like->node && place->source == like->source)
            ns += place->ns;
    }
    return ns;
}

static int longest_first(const void *a, const void *b)
{
    return ORDER(((const struct timed_place *)b)->ns, ((const struct timed_place *)a)->ns);
}

static int64_t time_in_all(const struct rank *rank, int64_t part)
{
    if (part < PART_COUNT)
        return rank->mean.parts[part];
    return loop_time_per_step(&rank->loop,
                              part == COMPARED_SAVES ? PHASE_SAVES : PHASE_EVALUATIONS);
}

/* Returns the time beyond the other ranks' median: at the place, or in all of its part. */
static int64_t excess_of(const struct ranks *ranks, const struct timed_place *place, bool is_part)
{
    int64_t *others = NULL;
    array_for_each (rank, ranks->all) {
        if (!rank->is_late && (rank->has_split || place->part >= PART_COUNT))
            arrput(others, is_part ? time_in_all(rank, place->part) : time_in(rank, place));
    }
    int64_t excess = others ? place->ns - median_of(others) : 0;
    arrfree(others);
    return excess;
}

/* Lists the parts that take the late rank longer, each with the place that has half of that. */
static void explain_late(struct ranks *ranks)
{
    for (int part = 0; part < COMPARED_PART_COUNT; part++) {
        struct timed_place whole = {part, .ns = time_in_all(ranks->late, part)}, worst = {0};
        whole.ns = part == PART_COMMUNICATION ? 0 : excess_of(ranks, &whole, true);
        if (whole.ns <= ranks->late_ns / 10)
            continue;
        array_for_each (place, ranks->late->places) {
            int64_t excess = place->part == part ? excess_of(ranks, place, false) : 0;
            if (excess > worst.ns) {
                worst = *place;
                worst.ns = excess;
            }
        }
        if (worst.ns >= whole.ns / 2)
            whole = (struct timed_place){part,
                                         worst.node,
                                         worst.source,
                                         worst.call,
                                         .ns = whole.ns,
                                         .is_sampled = worst.is_sampled,
                                         .activity = worst.activity};
        arrput(ranks->late_excess, whole);
    }
    array_sort(ranks->late_excess, longest_first);
    if (arrlen(ranks->late_excess) > SHOWN_EXCESSES)
        arrsetlen(ranks->late_excess, SHOWN_EXCESSES);
}

static void find_missing(struct ranks *ranks)
{
    int64_t world_size = 0;
    struct map present = {0};
    array_for_each (rank, ranks->all) {
        world_size = MAX(world_size, MAX(rank->process.world_size, rank->process.rank));
        map_put(&present, rank->process.rank, true);
    }
    for (int64_t number = 0; number < MIN(world_size, MAX_LISTED_MISSING); number++) {
        if (!map_get(&present, number, false))
            arrput(ranks->missing, number);
    }
    map_free(&present);
}

void ranks_finish(struct ranks *ranks)
{
    if (!ranks->all)
        return;
    qsort_r(ranks->all, arrlen(ranks->all), sizeof(*ranks->all), by_rank, ranks);
    ranks_pair_messages(ranks);
    array_for_each (shared, ranks->collectives) {
        ranks->matched += ranks_is_matched(ranks, shared);
        ranks->unmatched += ranks_is_in_a_step(shared) && !ranks_is_matched(ranks, shared) &&
                            !shared->has_unknown_peer;
        ranks->matched_by_order += ranks_is_matched(ranks, shared) && shared->is_by_order;
    }
    double share = share_with_collectives(ranks);
    array_for_each (rank, ranks->all) {
        add_up(ranks, rank, share);
        ranks_add_up_sites(ranks, rank);
    }
    ranks_find_bandwidths(ranks);
    ranks_find_slow_stage(ranks);
    if (!ranks->is_pipeline) {
        judge_waits(ranks);
        find_late(ranks);
    }
    array_for_each (rank, ranks->all) {
        arrfree(rank->collectives);
        arrfree(rank->margins);
    }
    find_missing(ranks);
    ranks_find_hangs(ranks);
    if (ranks->late) {
        explain_late(ranks);
        ranks_explain_late_gpu(ranks);
    }
    ranks_find_collector_wait(ranks);
}

void ranks_free(struct ranks *ranks)
{
    array_for_each (rank, ranks->all) {
        arrfree(rank->losses);
        arrfree(rank->health);
        arrfree(rank->xids);
        arrfree(rank->places);
        arrfree(rank->sites);
        arrfree(rank->pending);
        arrfree(rank->collectives);
        arrfree(rank->margins);
        arrfree(rank->channels);
        arrfree(rank->messages);
        map_free(&rank->last_sequences);
    }
    array_for_each (hang, ranks->hangs) {
        arrfree(hang->waiting);
        arrfree(hang->absent);
    }
    arrfree(ranks->all);
    arrfree(ranks->collectives);
    arrfree(ranks->loads);
    arrfree(ranks->bandwidths);
    arrfree(ranks->missing);
    arrfree(ranks->hangs);
    arrfree(ranks->late_excess);
    arrfree(ranks->collector_steps);
    map_free(&ranks->collector_step_indexes);
    map_free(&ranks->collective_indexes);
    map_free(&ranks->group_sizes);
    strings_free(&ranks->strings);
}
