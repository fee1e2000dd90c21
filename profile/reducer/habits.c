#include "profile/reducer/habits.h"

enum {
    HISTORY_BITS = 64,
    /* A habit that is skipped at random can be missing from half of one window by chance. */
    LONG_WINDOW = 3 * HABIT_WINDOW,
    /* Jobs that make new modules as they go would bring new keys without end. */
    MAX_KEYS = 1 << 16,
};

static const struct habit *find(const struct habits *habits, int64_t key)
{
    int64_t row = map_get(&habits->rows, key, NONE);
    return row == NONE ? NULL : &habits->all[row];
}

static struct habit *find_or_add(struct habits *habits, int64_t key)
{
    if (arrlen(habits->all) >= MAX_KEYS)
        habits_free(habits);
    return array_at_key(habits->all, &habits->rows, key, (struct habit){.key = key});
}

void habits_note(struct habits *habits, int64_t key)
{
    struct habit *habit = find_or_add(habits, key);
    int64_t age = habits->iterations - habit->newest;
    habit->history = (age < HISTORY_BITS ? habit->history << age : 0) | 1;
    habit->newest = habits->iterations;
}

/* In the iterations from `first` up to, but without, `end`. */
static int64_t times_done(const struct habit *habit, int64_t first, int64_t end)
{
    int64_t count = 0;
    for (int64_t i = MAX(first, habit->newest - HISTORY_BITS + 1); i < end && i <= habit->newest;
         i++)
        count += (int64_t)(habit->history >> (habit->newest - i) & 1);
    return count;
}

/* Every second iteration and one more, as with a final evaluation, is not yet most of them. */
static int64_t most_of(int64_t count)
{
    return MAX(MIN(count / 2 + 2, count), 2);
}

static bool is_in_most(const struct habit *habit, int64_t end, int64_t window)
{
    /* What follows each update cannot be in the first iteration. */
    int64_t first = MAX(end - window, 1 - times_done(habit, 0, 1));
    return times_done(habit, first, end) >= most_of(end - first);
}

enum frequency habits_judge(const struct habits *habits, int64_t key, int64_t iteration,
                            bool must_decide)
{
    const struct habit *habit = find(habits, key);
    if (!habit)
        return OCCASIONAL;
    int64_t known = MAX(habits->iterations, habit->newest + 1), needed = most_of(HABIT_WINDOW);
    int64_t end = MIN(iteration + HABIT_WINDOW, known);
    int64_t done_since = times_done(habit, iteration, end);
    if (done_since >= needed ||
        times_done(habit, iteration + 1 - HABIT_WINDOW, iteration + 1) >= needed ||
        (known >= HABIT_WINDOW && is_in_most(habit, known, LONG_WINDOW)))
        return HABITUAL;
    /* A loop's first iterations have no past to go by, so they wait for a whole window. */
    if (end - iteration - done_since > HABIT_WINDOW - needed && known >= HABIT_WINDOW)
        return OCCASIONAL;
    if (!must_decide)
        return NOT_KNOWN_YET;
    return is_in_most(habit, known, HABIT_WINDOW) ? HABITUAL : OCCASIONAL;
}

bool habits_have(const struct habits *habits, int64_t key)
{
    const struct habit *habit = find(habits, key);
    return habit && is_in_most(habit, habits->iterations, HABIT_WINDOW);
}

struct saved_habit {
    int64_t key;
};

void habits_save(const struct habits *habits, struct state_row **rows)
{
    array_for_each (habit, habits->all) {
        struct saved_habit saved = {habit->key};
        if (habits_have(habits, habit->key))
            state_put(rows, STATE_HABIT, saved);
    }
}

void habits_restore(struct habits *habits, const struct state_row *row)
{
    struct saved_habit saved;
    if (state_get(row, STATE_HABIT, &saved))
        *find_or_add(habits, saved.key) =
            (struct habit){saved.key, habits->iterations - 1, (UINT64_C(1) << HABIT_WINDOW) - 1};
}

void habits_free(struct habits *habits)
{
    map_free(&habits->rows);
    arrfree(habits->all);
}
