#include "tape/cycle.h"

#include <string.h>

#define UNKNOWN_KEY INT64_MIN

enum {
    /* Some key of an iteration comes at most this often; AAABBB is two phases of a job. */
    MAX_SHORTEST_RUN = 2
};

static int64_t last_key(const struct cycle *cycle)
{
    return cycle->keys[cycle->count - 1];
}

/* The first pending event with this key, or their count. */
static int find(const struct cycle *cycle, int64_t key)
{
    int index = 0;
    while (index < cycle->count && cycle->keys[index] != key)
        index++;
    return index;
}

/* How many events in a row, from `first` on, have its key. */
static int run_length(const struct cycle *cycle, int first)
{
    int next = first + 1;
    while (next < cycle->count && cycle->keys[next] == cycle->keys[first])
        next++;
    return next - first;
}

int cycle_last_run(const struct cycle *cycle)
{
    int first = cycle->count;
    while (first > 0 && cycle->keys[first - 1] == last_key(cycle))
        first--;
    return cycle->count - first;
}

static void end_at(struct cycle *cycle, int index)
{
    if (index >= cycle->settled)
        cycle->on_end(cycle->context, cycle->times[index]);
}

static void forget(struct cycle *cycle, int count)
{
    if (!count)
        return;
    cycle->began = cycle->times[count - 1];
    cycle->count -= count;
    cycle->settled = cycle->settled > count ? cycle->settled - count : 0;
    memmove(cycle->keys, cycle->keys + count, (size_t)cycle->count * sizeof(int64_t));
    memmove(cycle->times, cycle->times + count, (size_t)cycle->count * sizeof(int64_t));
}

static void learn(struct cycle *cycle, int first, int count)
{
    memcpy(cycle->pattern, cycle->keys + first, (size_t)count * sizeof(int64_t));
    cycle->pattern_length = count;
}

/* How many of the first `count` events make an iteration like the last one; or 0. */
static int like_the_last(const struct cycle *cycle, int count)
{
    if (!cycle->pattern_length || !count || cycle->keys[0] != cycle->pattern[0])
        return 0;
    if (cycle->pattern_length == 1)
        return cycle->is_strict;
    while (count && cycle->keys[count - 1] != cycle->pattern[cycle->pattern_length - 1])
        count--;
    return count;
}

/* Ends iterations among events that show no cycle. */
static void end_one_by_one(struct cycle *cycle, int first, int count)
{
    for (int run; first < count; first += run) {
        run = run_length(cycle, first);
        bool is_last_of_singles = first + 1 >= count || run_length(cycle, first + 1) > 1;
        if (run == 1 && (cycle->is_strict || !is_last_of_singles))
            continue;
        for (int i = first; i < first + run && i < count; i++)
            end_at(cycle, i);
    }
}

static void end_without_cycle(struct cycle *cycle, int count)
{
    int whole = like_the_last(cycle, count);
    if (whole)
        end_at(cycle, whole - 1);
    end_one_by_one(cycle, whole, count);
}

static void end_before_return(struct cycle *cycle, int64_t key)
{
    int first = find(cycle, key), count = cycle->count;
    bool are_phases = true;
    for (int i = first; i < count; i += run_length(cycle, i))
        are_phases &= run_length(cycle, i) > MAX_SHORTEST_RUN;

    end_without_cycle(cycle, first);
    if (are_phases) {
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
    int count = cycle->count, run = cycle_last_run(cycle);
    bool is_known_loop =
        cycle->pattern_length == 1 && run == count && cycle->pattern[0] == last_key(cycle);
    if (run <= (is_known_loop ? 1 : CYCLE_MAX_RUN))
        return;
    end_without_cycle(cycle, count - run);
    for (int i = count - run; i < count - 1; i++)
        end_at(cycle, i);
    learn(cycle, count - 1, 1);
    forget(cycle, count - 1);
}

static void name_the_unknown(struct cycle *cycle, int64_t key)
{
    for (int i = 0; i < cycle->count; i++)
        cycle->keys[i] = key;
    cycle->pattern[0] = key;
}

bool cycle_comes_back(const struct cycle *cycle, int64_t key)
{
    return cycle->count && last_key(cycle) != key && find(cycle, key) < cycle->count;
}

void cycle_add(struct cycle *cycle, int64_t key, int64_t time)
{
    if (cycle->count == CYCLE_MAX_EVENTS)
        cycle_close(cycle);
    if (cycle->count && last_key(cycle) == UNKNOWN_KEY)
        name_the_unknown(cycle, key);
    else if (cycle_comes_back(cycle, key))
        end_before_return(cycle, key);
    cycle->keys[cycle->count] = key;
    cycle->times[cycle->count++] = time;
    end_repeats(cycle);
}

void cycle_add_expected(struct cycle *cycle, int64_t time)
{
    int64_t key = cycle->count ? last_key(cycle) : UNKNOWN_KEY;
    if (cycle->pattern_length > 1)
        key = cycle->pattern[cycle->count % cycle->pattern_length];
    cycle_add(cycle, key, time);
}

void cycle_prolong(struct cycle *cycle, int64_t time)
{
    if (cycle->count)
        cycle->times[cycle->count - 1] = time;
}

/* Whether the pending events are only the start of an iteration like the last. */
static bool is_midway(const struct cycle *cycle)
{
    return cycle->count < cycle->pattern_length &&
           memcmp(cycle->keys, cycle->pattern, (size_t)cycle->count * sizeof(int64_t)) == 0;
}

void cycle_force(struct cycle *cycle)
{
    if (!is_midway(cycle))
        end_without_cycle(cycle, cycle->count);
    cycle->settled = cycle->count;
}

void cycle_close(struct cycle *cycle)
{
    if (!is_midway(cycle))
        end_without_cycle(cycle, cycle->count);
    else if (cycle->count && !cycle->is_strict)
        end_at(cycle, cycle->count - 1);
    forget(cycle, cycle->count);
    cycle->pattern_length = 0;
}

void cycle_clear(struct cycle *cycle)
{
    cycle->count = cycle->settled = cycle->pattern_length = 0;
    cycle->began = 0;
}

int64_t cycle_last_start(const struct cycle *cycle)
{
    bool is_one_run = cycle->count > 1 && cycle_last_run(cycle) == cycle->count;
    return is_one_run ? cycle->times[cycle->count - 2] : cycle->began;
}

int64_t cycle_undecided_from(const struct cycle *cycle)
{
    return cycle->settled < cycle->count ? cycle->times[cycle->settled] : INT64_MAX;
}
