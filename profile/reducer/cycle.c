#include "profile/reducer/cycle.h"

#define UNKNOWN_KEY INT64_MIN

enum {
    /* A key that comes more often than this in a row is a loop of its own. */
    MAX_RUN = 10,
    /* Some key of an iteration comes at most this often; AAABBB is two phases of a job. */
    MAX_SHORTEST_RUN = 2,
    MAX_PENDING = 4096,
};

/* How many events in a row, from `first` on, have its key. */
static int64_t run_length(const struct cycle *cycle, int64_t first)
{
    int64_t next = first + 1;
    while (next < arrlen(cycle->pending) && cycle->pending[next].key == cycle->pending[first].key)
        next++;
    return next - first;
}

static int64_t last_run_length(const struct cycle *cycle)
{
    int64_t first = arrlen(cycle->pending);
    while (first > 0 && cycle->pending[first - 1].key == arrlast(cycle->pending).key)
        first--;
    return arrlen(cycle->pending) - first;
}

static void end_at(struct cycle *cycle, int64_t index)
{
    if (!cycle->pending[index].is_settled)
        arrput(cycle->ends, cycle->pending[index].time);
}

static void forget(struct cycle *cycle, int64_t count)
{
    if (!count)
        return;
    cycle->began = cycle->pending[count - 1].time;
    arrdeln(cycle->pending, 0, count);
    map_free(&cycle->keys);
    array_for_each (event, cycle->pending)
        map_put(&cycle->keys, event->key, true);
}

static void learn(struct cycle *cycle, int64_t first, int64_t count)
{
    arrfree(cycle->pattern);
    for (int64_t i = first; i < first + count; i++)
        arrput(cycle->pattern, cycle->pending[i].key);
}

/* How many of the first `count` events make an iteration like the last one; or 0. */
static int64_t like_the_last(const struct cycle *cycle, int64_t count)
{
    if (!cycle->pattern || !count || cycle->pending[0].key != cycle->pattern[0])
        return 0;
    if (arrlen(cycle->pattern) == 1)
        return cycle->is_strict;
    while (count && cycle->pending[count - 1].key != arrlast(cycle->pattern))
        count--;
    return count;
}

/* Ends iterations among events that show no cycle. */
static void end_one_by_one(struct cycle *cycle, int64_t first, int64_t count)
{
    for (int64_t run; first < count; first += run) {
        run = run_length(cycle, first);
        bool is_last_of_singles = first + 1 >= count || run_length(cycle, first + 1) > 1;
        if (run == 1 && (cycle->is_strict || !is_last_of_singles))
            continue;
        for (int64_t i = first; i < MIN(first + run, count); i++)
            end_at(cycle, i);
    }
}

static void end_without_cycle(struct cycle *cycle, int64_t count)
{
    int64_t whole = like_the_last(cycle, count);
    if (whole)
        end_at(cycle, whole - 1);
    end_one_by_one(cycle, whole, count);
}

static void end_before_return(struct cycle *cycle, int64_t key)
{
    int64_t first = 0, count = arrlen(cycle->pending), shortest = INT64_MAX;
    while (cycle->pending[first].key != key)
        first++;
    for (int64_t i = first; i < count; i += run_length(cycle, i))
        shortest = MIN(shortest, run_length(cycle, i));

    end_without_cycle(cycle, first);
    if (shortest > MAX_SHORTEST_RUN) {
        end_one_by_one(cycle, first, count);
        learn(cycle, count - 1, 1);
    } else {
        end_at(cycle, count - 1);
        learn(cycle, first, count - first);
    }
    forget(cycle, count);
}

/* The last event stays, since another key may follow it in its iteration. */
static void end_repeats(struct cycle *cycle)
{
    int64_t count = arrlen(cycle->pending), run = last_run_length(cycle);
    bool is_known_loop = arrlen(cycle->pattern) == 1 && run == count &&
                         cycle->pattern[0] == arrlast(cycle->pending).key;
    if (run <= (is_known_loop ? 1 : MAX_RUN))
        return;
    end_without_cycle(cycle, count - run);
    for (int64_t i = count - run; i < count - 1; i++)
        end_at(cycle, i);
    learn(cycle, count - 1, 1);
    forget(cycle, count - 1);
}

static void name_the_unknown(struct cycle *cycle, int64_t key)
{
    array_for_each (event, cycle->pending)
        event->key = key;
    if (cycle->pattern)
        cycle->pattern[0] = key;
    map_free(&cycle->keys);
}

void cycle_add(struct cycle *cycle, int64_t key, int64_t time)
{
    if (arrlen(cycle->pending) >= MAX_PENDING)
        cycle_close(cycle);
    int64_t last_key = arrlen(cycle->pending) ? arrlast(cycle->pending).key : key;
    if (last_key == UNKNOWN_KEY)
        name_the_unknown(cycle, key);
    else if (last_key != key && map_get(&cycle->keys, key, false))
        end_before_return(cycle, key);
    arrput(cycle->pending, ((struct cycle_event){.key = key, .time = time}));
    map_put(&cycle->keys, key, true);
    end_repeats(cycle);
}

void cycle_add_expected(struct cycle *cycle, int64_t time)
{
    int64_t count = arrlen(cycle->pending), key = count ? arrlast(cycle->pending).key : UNKNOWN_KEY;
    if (arrlen(cycle->pattern) > 1)
        key = cycle->pattern[count % arrlen(cycle->pattern)];
    cycle_add(cycle, key, time);
}

void cycle_prolong(struct cycle *cycle, int64_t time)
{
    if (arrlen(cycle->pending))
        arrlast(cycle->pending).time = time;
}

/* Whether the pending events are only the start of an iteration like the last. */
static bool is_midway(const struct cycle *cycle)
{
    if (arrlen(cycle->pending) >= arrlen(cycle->pattern))
        return false;
    array_for_each (event, cycle->pending) {
        if (event->key != cycle->pattern[event - cycle->pending])
            return false;
    }
    return true;
}

void cycle_force(struct cycle *cycle)
{
    if (!is_midway(cycle))
        end_without_cycle(cycle, arrlen(cycle->pending));
    array_for_each (event, cycle->pending)
        event->is_settled = true;
}

void cycle_close(struct cycle *cycle)
{
    int64_t count = arrlen(cycle->pending);
    if (!is_midway(cycle))
        end_without_cycle(cycle, count);
    else if (count && !cycle->is_strict)
        end_at(cycle, count - 1);
    forget(cycle, count);
    arrfree(cycle->pattern);
}

int64_t cycle_last_start(const struct cycle *cycle)
{
    int64_t count = arrlen(cycle->pending);
    return count < 2 || map_size(&cycle->keys) > 1 ? cycle->began : cycle->pending[count - 2].time;
}

int64_t cycle_undecided_from(const struct cycle *cycle)
{
    if (arrlen(cycle->ends))
        return cycle->ends[0];
    array_for_each (event, cycle->pending) {
        if (!event->is_settled)
            return event->time;
    }
    return INT64_MAX;
}

void cycle_clear(struct cycle *cycle)
{
    arrfree(cycle->ends);
    arrfree(cycle->pending);
    arrfree(cycle->pattern);
    map_free(&cycle->keys);
    cycle->began = 0;
}
