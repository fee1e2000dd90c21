/* A hang: some ranks have long been in a collective that others never issued. */
#include "profile/analysis/ranks.h"

#define LONG_WAIT_NS INT64_C(1000000000)
#define LONGEST_PAUSE_NS (600 * LONG_WAIT_NS) /* PyTorch's own timeout for NCCL */

/* A rank that never reached a group's first collective is known to belong only if there is no
 * other group. NONE for one that is not known to. */
static int64_t last_issued(const struct rank *rank, string_id group, bool is_only_group)
{
    if (rank->has_lost_count)
        return NONE;
    bool is_known_member = is_only_group && rank->process.rank != NONE && !rank->process.is_import;
    return map_get(&rank->last_sequences, group, is_known_member ? 0 : NONE);
}

static const struct pending_collective *find_pending(const struct rank *rank, string_id group,
                                                     int64_t sequence)
{
    array_for_each (pending, rank->pending) {
        if (pending->group == group && pending->sequence == sequence)
            return pending;
    }
    return NULL;
}

static bool has_ended(const struct rank *rank)
{
    return rank->process.ending == ENDING_EXITED || rank->process.ending == ENDING_CUT_OFF;
}

/* The tape of a running rank may have been read, or saved, before the collective was issued. */
static bool was_seen_after(const struct rank *rank, const struct pending_collective *collective)
{
    return has_ended(rank) || rank->seen_until > collective->issued_at + LONG_WAIT_NS / 2;
}

static void find_hang(struct ranks *ranks, string_id group, bool is_only_group)
{
    int64_t slowest = INT64_MAX;
    array_for_each (rank, ranks->all) {
        int64_t last = last_issued(rank, group, is_only_group);
        slowest = last == NONE ? slowest : MIN(slowest, last);
    }
    struct hang hang = {0};
    array_for_each (rank, ranks->all) {
        const struct pending_collective *pending =
            slowest < INT64_MAX ? find_pending(rank, group, slowest + 1) : NULL;
        if (pending)
            arrput(hang.waiting, rank - ranks->all);
        if (pending && pending->age_ns > hang.collective.age_ns)
            hang.collective = *pending;
    }
    array_for_each (rank, ranks->all) {
        if (last_issued(rank, group, is_only_group) == slowest &&
            was_seen_after(rank, &hang.collective)) {
            arrput(hang.absent, rank - ranks->all);
            hang.may_pass |= !has_ended(rank) && hang.collective.age_ns < LONGEST_PAUSE_NS;
        }
    }
    if (hang.absent && hang.collective.age_ns > LONG_WAIT_NS) {
        arrput(ranks->hangs, hang);
    } else {
        arrfree(hang.waiting);
        arrfree(hang.absent);
    }
}

static int oldest_first(const void *a, const void *b)
{
    return ORDER(((const struct hang *)b)->collective.age_ns,
                 ((const struct hang *)a)->collective.age_ns);
}

void ranks_find_hangs(struct ranks *ranks)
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
        find_hang(ranks, group->key, arrlen(all) == 1);
    array_sort(ranks->hangs, oldest_first);
    arrfree(all);
    map_free(&groups);
}
