/* Finds hangs, in which some ranks have long been in a collective or message that others never
 * issued.
 *
 * Counts of calls show that exactly, given the group and the peer. NCCL before 2.25 names no group,
 * and there the ranks that are stuck are taken to wait for those that are not. */
#include "profile/analysis/ranks/ranks.h"

#define LONG_WAIT_NS INT64_C(1000000000)
#define LONGEST_PAUSE_NS (600 * LONG_WAIT_NS) /* PyTorch's own timeout for NCCL */

/* Returns the rank's last sequence number in the group, or NONE if it is not known to be a member.
 * A rank that never issued anything there is known to be one only if there is no other group. */
static int64_t last_issued(const struct rank *rank, string_id group, bool is_only_group)
{
    if (rank->has_lost_count)
        return NONE;
    bool is_known_member = is_only_group && rank->process.rank != NONE &&
                           process_input(&rank->process)->has_every_collective;
    return map_get(&rank->last_sequences, group, is_known_member ? 0 : NONE);
}

static void add_waiting(const struct ranks *ranks, struct hang *hang, const struct rank *rank,
                        const struct pending_collective *pending)
{
    arrput(hang->waiting, rank - ranks->all);
    if (pending->age_ns > hang->collective.age_ns)
        hang->collective = *pending;
}

static void add_absent(const struct ranks *ranks, struct hang *hang, const struct rank *rank)
{
    bool has_ended =
        rank->process.ending == ENDING_EXITED || rank->process.ending == ENDING_CUT_OFF;
    /* The tape of a running rank may have been read, or saved, before the collective was issued. */
    if (!has_ended && rank->seen_until <= hang->collective.issued_at + LONG_WAIT_NS / 2)
        return;
    arrput(hang->absent, rank - ranks->all);
    hang->may_pass |= !has_ended && hang->collective.age_ns < LONGEST_PAUSE_NS;
}

static bool keep_if_hang(struct ranks *ranks, struct hang hang)
{
    if (hang.absent && hang.collective.age_ns > LONG_WAIT_NS) {
        arrput(ranks->hangs, hang);
        return true;
    }
    arrfree(hang.waiting);
    arrfree(hang.absent);
    return false;
}

static void find_in_group(struct ranks *ranks, string_id group, bool is_only_group)
{
    int64_t slowest = INT64_MAX;
    array_for_each (rank, ranks->all) {
        int64_t last = last_issued(rank, group, is_only_group);
        slowest = last == NONE ? slowest : MIN(slowest, last);
    }
    if (slowest == INT64_MAX)
        return;
    struct hang hang = {0};
    array_for_each (rank, ranks->all) {
        const struct pending_collective *pending =
            array_find(own, rank->pending,
                       !own->direction && own->group == group && own->sequence == slowest + 1);
        if (pending)
            add_waiting(ranks, &hang, rank, pending);
    }
    array_for_each (rank, ranks->all) {
        if (last_issued(rank, group, is_only_group) == slowest)
            add_absent(ranks, &hang, rank);
    }
    keep_if_hang(ranks, hang);
}

static void find_in_groups(struct ranks *ranks)
{
    struct map groups = {0};
    array_for_each (rank, ranks->all) {
        struct map_entry *own = map_entries(&rank->last_sequences);
        array_for_each (group, own)
            map_put(&groups, group->key, true);
        arrfree(own);
    }
    struct map_entry *all = map_entries(&groups);
    array_for_each (group, all)
        find_in_group(ranks, group->key, arrlen(all) == 1);
    arrfree(all);
    map_free(&groups);
}

/* A stage of a healthy pipeline can wait in one receive for most of a step. */
static bool has_waited_long(const struct rank *rank, const struct pending_collective *pending)
{
    if (rank->process.ending == ENDING_EXITED && !process_has_failed(&rank->process))
        return false;
    return pending->age_ns > MAX(LONG_WAIT_NS, pending->direction ? 2 * rank->median_step_ns : 0);
}

static bool has_peer(const struct rank *rank, const struct pending_collective *pending)
{
    return pending->direction && rank->channels[pending->channel].peer != NONE;
}

static void find_in_messages(struct ranks *ranks, const struct rank *rank)
{
    struct map named_peers = {0};
    array_for_each (pending, rank->pending) {
        if (!has_peer(rank, pending) || !has_waited_long(rank, pending))
            continue;
        const struct channel *channel = &rank->channels[pending->channel];
        const struct channel *other = ranks_other_end(ranks, rank, channel);
        const struct rank *peer = &ranks->all[channel->peer];
        if (peer->has_lost_count || pending->sequence <= (other ? other->last_sequence : 0) ||
            map_get(&named_peers, channel->peer, false))
            continue;
        struct hang hang = {0};
        add_waiting(ranks, &hang, rank, pending);
        add_absent(ranks, &hang, peer);
        map_put(&named_peers, channel->peer, keep_if_hang(ranks, hang));
    }
    map_free(&named_peers);
}

/* Whether the rank has long had something under way, and has finished nothing issued later. */
static bool is_stuck(const struct rank *rank)
{
    return array_find(pending, rank->pending,
                      pending->issued_at > rank->last_finished_issued_at &&
                          has_waited_long(rank, pending));
}

/* Returns the rank's first long wait that has no counts, and that a rank at `progress` has not
 * reached. If some ranks were not recorded, a message may be waiting for one of those. */
static const struct pending_collective *find_uncounted(const struct ranks *ranks,
                                                       const struct rank *rank, int64_t progress)
{
    array_for_each (pending, rank->pending) {
        bool is_uncounted = pending->direction ? !has_peer(rank, pending) && !ranks->missing
                                               : !pending->group && pending->progress > progress;
        if (is_uncounted && rank->has_kernels && has_waited_long(rank, pending) &&
            pending->issued_at > rank->last_finished_issued_at)
            return pending;
    }
    return NULL;
}

static bool may_be_absent(const struct rank *rank)
{
    return rank->process.rank != NONE && process_input(&rank->process)->has_every_collective &&
           !is_stuck(rank);
}

static void find_without_counts(struct ranks *ranks)
{
    int64_t slowest = INT64_MAX;
    array_for_each (rank, ranks->all)
        slowest = may_be_absent(rank) ? MIN(slowest, rank->progress) : slowest;
    struct hang hang = {0};
    array_for_each (rank, ranks->all) {
        const struct pending_collective *pending = find_uncounted(ranks, rank, slowest);
        if (pending)
            add_waiting(ranks, &hang, rank, pending);
    }
    array_for_each (rank, ranks->all) {
        if (may_be_absent(rank) &&
            (hang.collective.direction || rank->progress < hang.collective.progress))
            add_absent(ranks, &hang, rank);
    }
    hang.collective.sequence = NONE;
    keep_if_hang(ranks, hang);
}

/* One hang leads to the next along a pipeline, or from one group to another. */
static void mark_consequences(struct ranks *ranks)
{
    struct map waits = {0};
    array_for_each (hang, ranks->hangs) {
        array_for_each (index, hang->waiting)
            map_put(&waits, *index, true);
    }
    array_for_each (hang, ranks->hangs) {
        hang->is_consequence = true;
        array_for_each (index, hang->absent)
            hang->is_consequence &= map_get(&waits, *index, false) || is_stuck(&ranks->all[*index]);
    }
    map_free(&waits);
}

static int causes_and_oldest_first(const void *a, const void *b)
{
    const struct hang *x = a, *y = b;
    return ORDER(x->is_consequence, y->is_consequence)
               ?: ORDER(y->collective.age_ns, x->collective.age_ns);
}

void ranks_find_hangs(struct ranks *ranks)
{
    find_in_groups(ranks);
    array_for_each (rank, ranks->all)
        find_in_messages(ranks, rank);
    find_without_counts(ranks);
    mark_consequences(ranks);
    array_sort(ranks->hangs, causes_and_oldest_first);
}
