#include "profile/reduce/steps/recurrence.h"

enum {
    HISTORY_BITS = 64,
    /* Usual work that is skipped at random can be missing from half of one window by chance. */
    LONG_WINDOW = 3 * RECURRENCE_WINDOW,
    /* Jobs that make new modules as they go would bring new keys without end. */
    MAX_KEYS = 1 << 16,
};

static const struct recurring_key *find(const struct recurrence *recurrence, int64_t key)
{
    int64_t row = map_get(&recurrence->rows, key, NONE);
    return row == NONE ? NULL : &recurrence->all[row];
}

static struct recurring_key *find_or_add(struct recurrence *recurrence, int64_t key)
{
    if (arrlen(recurrence->all) >= MAX_KEYS)
        recurrence_free(recurrence);
    return array_at_key(recurrence->all, &recurrence->rows, key,
                        (struct recurring_key){.key = key});
}

void recurrence_note(struct recurrence *recurrence, int64_t key)
{
    struct recurring_key *entry = find_or_add(recurrence, key);
    int64_t age = recurrence->iterations - entry->newest;
    entry->history = (age < HISTORY_BITS ? entry->history << age : 0) | 1;
    entry->newest = recurrence->iterations;
}

/* Counts the iterations in [first, end) that did this. */
static int64_t times_done(const struct recurring_key *entry, int64_t first, int64_t end)
{
    int64_t count = 0;
    for (int64_t i = MAX(first, entry->newest - HISTORY_BITS + 1); i < end && i <= entry->newest;
         i++)
        count += (int64_t)(entry->history >> (entry->newest - i) & 1);
    return count;
}

/* "Most" is over half by two, since every second iteration and a final evaluation are not most. */
static int64_t most_of(int64_t count)
{
    return MAX(MIN(count / 2 + 2, count), 2);
}

static bool is_in_most(const struct recurring_key *entry, int64_t end, int64_t window)
{
    /* What follows each update cannot be in the first iteration. */
    int64_t first = MAX(end - window, 1 - times_done(entry, 0, 1));
    return times_done(entry, first, end) >= most_of(end - first);
}

enum frequency recurrence_judge(const struct recurrence *recurrence, int64_t key, int64_t iteration,
                                bool must_decide)
{
    const struct recurring_key *entry = find(recurrence, key);
    if (!entry)
        return OCCASIONAL;
    int64_t known = MAX(recurrence->iterations, entry->newest + 1),
            needed = most_of(RECURRENCE_WINDOW);
    int64_t end = MIN(iteration + RECURRENCE_WINDOW, known);
    int64_t done_since = times_done(entry, iteration, end);
    if (done_since >= needed ||
        times_done(entry, iteration + 1 - RECURRENCE_WINDOW, iteration + 1) >= needed ||
        (known >= RECURRENCE_WINDOW && is_in_most(entry, known, LONG_WINDOW)))
        return USUAL;
    /* A loop's first iterations have no past to go by, so they wait for a whole window. */
    if (end - iteration - done_since > RECURRENCE_WINDOW - needed && known >= RECURRENCE_WINDOW)
        return OCCASIONAL;
    if (!must_decide)
        return NOT_KNOWN_YET;
    return is_in_most(entry, known, RECURRENCE_WINDOW) ? USUAL : OCCASIONAL;
}

bool recurrence_is_usual(const struct recurrence *recurrence, int64_t key)
{
    const struct recurring_key *entry = find(recurrence, key);
    return entry && is_in_most(entry, recurrence->iterations, RECURRENCE_WINDOW);
}

void recurrence_save(const struct recurrence *recurrence, struct state_row **rows)
{
    array_for_each (entry, recurrence->all) {
        if (recurrence_is_usual(recurrence, entry->key))
            state_put(rows, STATE_RECURRING_KEY, entry->key);
    }
}

void recurrence_restore(struct recurrence *recurrence, const struct state_row *row)
{
    int64_t key;
    if (state_get(row, STATE_RECURRING_KEY, &key))
        *find_or_add(recurrence, key) = (struct recurring_key){
            key, recurrence->iterations - 1, (UINT64_C(1) << RECURRENCE_WINDOW) - 1};
}

void recurrence_free(struct recurrence *recurrence)
{
    map_free(&recurrence->rows);
    arrfree(recurrence->all);
}
