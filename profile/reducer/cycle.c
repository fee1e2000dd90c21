#include "profile/reducer/cycle.h"

static void end_iteration(struct cycle *cycle, int64_t time)
{
    if (time)
        arrput(cycle->ends, time);
    map_free(&cycle->keys);
    cycle->closing_time = 0;
}

void cycle_add(struct cycle *cycle, int64_t key, int64_t time)
{
    if (map_get(&cycle->keys, key, false)) {
        end_iteration(cycle, cycle->last_time);
        cycle->closing_key = cycle->last_key;
        cycle->has_repeated = true;
    }
    map_put(&cycle->keys, key, true);
    cycle->last_key = key;
    cycle->last_time = time;
    if (cycle->has_repeated && key == cycle->closing_key)
        cycle->closing_time = time;
}

void cycle_close(struct cycle *cycle, bool strictly)
{
    if (map_size(&cycle->keys))
        end_iteration(cycle, strictly ? cycle->closing_time : cycle->last_time);
}

int64_t cycle_undecided_from(const struct cycle *cycle)
{
    if (arrlen(cycle->ends))
        return cycle->ends[0];
    if (!map_size(&cycle->keys))
        return INT64_MAX;
    return cycle->closing_time ? cycle->closing_time : cycle->last_time;
}

void cycle_clear(struct cycle *cycle)
{
    arrfree(cycle->ends);
    map_free(&cycle->keys);
    *cycle = (struct cycle){0};
}
