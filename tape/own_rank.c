#include "tape/own_rank.h"

#include "tape/process.h"

#include <errno.h>
#include <stdatomic.h>

enum {
    NUMBER_BITS = 28,
    NUMBER_MASK = (1 << NUMBER_BITS) - 1,
};

/* In one word, so that the writer never sees half of a change. */
static _Atomic uint64_t packed;
static struct tape_rank inherited;
static bool was_forked;

static struct tape_rank unpack(uint64_t word)
{
    return (struct tape_rank){(int64_t)(word & NUMBER_MASK) - 1,
                              (int64_t)(word >> NUMBER_BITS & NUMBER_MASK),
                              (int64_t)(word >> 2 * NUMBER_BITS)};
}

static void offer(struct tape_rank rank)
{
    uint64_t word = (uint64_t)rank.source << 2 * NUMBER_BITS |
                    (uint64_t)rank.world_size << NUMBER_BITS | (uint64_t)(rank.number + 1);
    uint64_t known = packed;
    while (unpack(known).source <= rank.source &&
           !atomic_compare_exchange_weak(&packed, &known, word))
        continue;
}

void tape_own_rank_reset(bool is_forked)
{
    packed = 0;
    inherited = tape_rank_in_environment();
    was_forked = is_forked;
}

/* No launcher has started such a child, so its variables describe its parent. */
static bool is_inherited(struct tape_rank rank)
{
    static _Atomic int is_spawned = -1;
    if (rank.number < 0 || rank.number != inherited.number || rank.source != inherited.source)
        return false;
    if (!was_forked && is_spawned < 0)
        is_spawned = tape_is_multiprocessing_child();
    return was_forked || is_spawned;
}

void tape_own_rank_read_environment(void)
{
    if (tape_own_rank().source == TAPE_RANK_FROM_GROUP)
        return;
    int saved_errno = errno;
    struct tape_rank rank = tape_rank_in_environment();
    if (is_inherited(rank))
        rank.source = TAPE_RANK_INHERITED;
    offer(rank);
    errno = saved_errno;
}

void tape_own_rank_set_group(int64_t number, int64_t world_size)
{
    if (number >= 0 && number < TAPE_MAX_RANKS && world_size >= 0 && world_size < TAPE_MAX_RANKS)
        offer((struct tape_rank){number, world_size, TAPE_RANK_FROM_GROUP});
}

struct tape_rank tape_own_rank(void)
{
    return unpack(packed);
}
