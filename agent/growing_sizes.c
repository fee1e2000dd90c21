#include "agent/growing_sizes.h"

#include "agent/addresses.h"
#include "host_timers/loops.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    CLASS_BITS = 6,
    CLASS_COUNT = 1 << CLASS_BITS,
    /* After a rise, a size is watched for twice the time since its last one, within these turns. */
    SHORTEST_WATCH = 16,
    LONGEST_WATCH = 2048,
};

/* Sizes share a class by their hash. */
static _Atomic int32_t live[CLASS_COUNT];
static _Atomic uint64_t watched; /* a bit for each class */
static _Atomic uint32_t judged_turn;

static struct {
    _Atomic int32_t most_live;
    _Atomic uint32_t last_rise, watch;
} history[CLASS_COUNT];

static __attribute__((noinline)) void judge(uint32_t turn)
{
    if (atomic_exchange(&judged_turn, turn) == turn)
        return;
    uint64_t rising = 0;
    for (int i = 0; i < CLASS_COUNT; i++) {
        uint32_t since = turn - history[i].last_rise;
        if (live[i] > history[i].most_live) {
            bool recurs = since > SHORTEST_WATCH / 2 && since <= LONGEST_WATCH / 2;
            history[i].most_live = live[i];
            history[i].watch = recurs ? 2 * since : SHORTEST_WATCH;
            history[i].last_rise = turn;
            since = 0;
        }
        rising |= (uint64_t)(since < history[i].watch) << i;
    }
    atomic_store_explicit(&watched, rising, memory_order_relaxed);
}

bool growing_sizes_note(int64_t bytes)
{
    uint32_t turn = loops_turn();
    if (turn != atomic_load_explicit(&judged_turn, memory_order_relaxed))
        judge(turn);
    size_t index = hash_address((uintptr_t)llabs(bytes), CLASS_BITS);
    atomic_fetch_add_explicit(&live[index], (bytes > 0) - (bytes < 0), memory_order_relaxed);
    return bytes > 0 && atomic_load_explicit(&watched, memory_order_relaxed) >> index & 1;
}
