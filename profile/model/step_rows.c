#include "profile/model/step_rows.h"

#include "profile/model/row_files.h"

static const struct step *find_in_files(const struct profile *profile, int64_t number)
{
    const struct row_block *blocks = profile->row_blocks;
    int64_t count = arrlen(blocks);
    /* Numbers nearly always rise, so the search starts at the first block that reaches this one. */
    int64_t likely = bisect(i, count, blocks[i].highest_number < number);
    for (int64_t i = 0; i < count; i++) {
        const struct row_block *block = &blocks[(likely + i) % count];
        if (number < block->lowest_number || number > block->highest_number)
            continue;
        const struct step *rows = row_files_read(profile, block, ROWS_WITH_DEVICES);
        const struct step *found = array_find(row, rows, row->number == number && !row->non_step);
        if (found)
            return found;
    }
    return NULL;
}

const struct step *profile_find_step(const struct profile *profile, int64_t number)
{
    if (number == NONE)
        return NULL;
    const struct step *steps = profile->steps;
    int64_t likely = bisect(i, arrlen(steps), steps[i].number < number);
    if (likely < arrlen(steps) && steps[likely].number == number && !steps[likely].merged_count)
        return &steps[likely];
    return find_in_files(profile, number)
               ?: array_find(step, steps, step->number == number && !step->merged_count);
}

bool profile_has_merged_step(const struct profile *profile, int64_t number)
{
    return array_find(step, profile->steps,
                      step->merged_count && step->number <= number && number <= step->last_number);
}

static const struct step *last_begun_in_files(const struct profile *profile, int64_t time)
{
    const struct row_block *blocks = profile->row_blocks;
    for (int64_t at = bisect(i, arrlen(blocks), blocks[i].start <= time) - 1; at >= 0; at--) {
        const struct step *rows = time < blocks[at].until
                                      ? row_files_read(profile, &blocks[at], ROWS_WITH_DEVICES)
                                      : NULL;
        for (int64_t row = bisect(i, arrlen(rows), rows[i].start <= time) - 1; row >= 0; row--) {
            if (!rows[row].non_step)
                return &rows[row];
        }
        if (!rows)
            break;
        time = blocks[at].start - 1;
    }
    return NULL;
}

static const struct step *last_begun(const struct profile *profile, int64_t time)
{
    const struct step *steps = profile->steps;
    int64_t begun = bisect(i, arrlen(steps), steps[i].start <= time);
    const struct step *step = begun ? &steps[begun - 1] : NULL;
    if (!step || !profile->merging.until)
        return step;
    bool is_followed_on = begun == arrlen(steps) ||
                          (step[1].number > step->number && step[1].number - 1 == step->number);
    if (!step->merged_count && (time < step->end || is_followed_on))
        return step;
    const struct step *stored = last_begun_in_files(profile, time);
    return stored || step->serial < profile->merging.until ? stored : step;
}

const struct step *profile_step_at(const struct profile *profile, int64_t time)
{
    const struct step *step = last_begun(profile, time);
    /* ProfilerStep ranges can overlap, and then the first counts. */
    while (step && !profile->merging.until && step > profile->steps && time < step[-1].end)
        step--;
    return step && time < step->end ? step : NULL;
}

const struct step *profile_step_before(const struct profile *profile, int64_t time)
{
    const struct step *step = last_begun(profile, time);
    while (step && step->end > time)
        step = step->start > INT64_MIN ? last_begun(profile, step->start - 1) : NULL;
    return step;
}

const struct step *table_walk_next(struct table_walk *walk)
{
    const struct profile *profile = walk->profile;
    bool has_step = walk->step < arrlen(profile->steps);
    if (walk->non_step < arrlen(profile->non_steps) &&
        (!has_step ||
         profile->non_steps[walk->non_step].serial < profile->steps[walk->step].serial))
        return &profile->non_steps[walk->non_step++];
    return has_step ? &profile->steps[walk->step++] : NULL;
}

static const struct row_block *block_with(const struct profile *profile, int64_t serial)
{
    const struct row_block *blocks = profile->row_blocks;
    int64_t begun = bisect(i, arrlen(blocks), blocks[i].first_serial <= serial);
    return begun && serial - blocks[begun - 1].first_serial < blocks[begun - 1].count
               ? &blocks[begun - 1]
               : NULL;
}

static bool are_in_files(const struct profile *profile, int64_t first, int64_t end)
{
    for (const struct row_block *block; first < end; first = block->first_serial + block->count) {
        if (!(block = block_with(profile, first)) ||
            !row_files_read(profile, block, ROWS_WITH_DEVICES))
            return false;
    }
    return true;
}

struct row_walk row_walk_begin(const struct profile *profile, int64_t since)
{
    row_files_hold(profile);
    const struct step *steps = profile->steps, *non_steps = profile->non_steps;
    int64_t begun = bisect(i, arrlen(steps), steps[i].start < since);
    int64_t bits = profile->merging.group_bits;
    int64_t first = begun ? steps[begun - 1].serial >> bits << bits : 0;
    return (struct row_walk){.tables = {profile, bisect(i, arrlen(steps), steps[i].serial < first),
                                        bisect(i, arrlen(non_steps), non_steps[i].serial < first)}};
}

static const struct step *next_in_files(struct row_walk *walk)
{
    const struct row_block *block = block_with(walk->tables.profile, walk->next);
    const struct step *rows =
        block ? row_files_read(walk->tables.profile, block, ROWS_WITH_DEVICES) : NULL;
    /* Some of the group's rows have been given, so its merged rows cannot stand in. */
    walk->has_failed = !rows;
    return rows ? &rows[walk->next++ - block->first_serial] : NULL;
}

/* The merged rows of a group overlap, so a group comes from the files whole or not at all. */
const struct step *row_walk_next(struct row_walk *walk)
{
    const struct profile *profile = walk->tables.profile;
    const struct merging *merging = &profile->merging;
    while (walk->next == walk->end) {
        const struct step *row = table_walk_next(&walk->tables);
        if (!row || row->serial >= merging->until)
            return row;
        if (row->serial >= walk->group_end) {
            int64_t first = row->serial >> merging->group_bits << merging->group_bits;
            walk->group_end = MIN(first + (INT64_C(1) << merging->group_bits), merging->until);
            if (are_in_files(profile, first, walk->group_end)) {
                walk->next = first;
                walk->end = walk->group_end;
            }
        }
        if (row->serial >= walk->end)
            return row;
    }
    return next_in_files(walk);
}
