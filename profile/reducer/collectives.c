#include "profile/reducer/collectives.h"

enum {
    MAX_RECENT_COLLECTIVES = 1 << 16,
    MAX_SIZE_PER_COLLECTIVE = 1024,
};

static void add_to_total(struct profile *profile, struct map *total_rows,
                         const struct collective *collective)
{
    int64_t key = pair_key(collective->node, collective->group);
    int64_t row = map_get(total_rows, key, NONE);
    if (row == NONE) {
        map_put(total_rows, key, row = arrlen(profile->collective_totals));
        arrput(profile->collective_totals,
               ((struct collective_total){collective->node, collective->group,
                                          .first_sequence = collective->sequence}));
    }
    struct collective_total *total = &profile->collective_totals[row];
    total->count++;
    total->device_sum_ns += collective->device_sum_ns;
    total->bytes =
        total->bytes < 0 || collective->bytes < 0 ? NONE : total->bytes + collective->bytes;
    total->first_sequence = collective->sequence < 0 ? NONE : total->first_sequence;
    total->last_sequence = total->first_sequence < 0 ? NONE : collective->sequence;
}

void collectives_drop_old(struct profile *profile)
{
    int64_t most =
        MIN(profile->recording.max_size / MAX_SIZE_PER_COLLECTIVE, MAX_RECENT_COLLECTIVES);
    int64_t excess = arrlen(profile->collectives) - most;
    if (most > 0 && excess > most)
        arrdeln(profile->collectives, 0, excess);
}

void collectives_add(struct profile *profile, struct map *total_rows, const struct detail *detail)
{
    struct collective *rows = NULL;
    struct map row_of_run = {0};
    array_for_each (run, detail->runs) {
        if (!profile->nodes[run->node].is_collective)
            continue;
        map_put(&row_of_run, run - detail->runs, arrlen(rows));
        arrput(rows, ((struct collective){.step = STEP_NOT_KNOWN_YET,
                                          .node = run->node,
                                          .group = run->group,
                                          .sequence = run->has_transfer ? run->sequence : NONE,
                                          .bytes = run->has_transfer ? run->bytes : NONE,
                                          .host_start = run->start}));
    }
    array_for_each (work, detail->work) {
        int64_t index =
            rows && work->kind == TAPE_KERNEL ? map_get(&row_of_run, work->run, NONE) : NONE;
        if (index == NONE)
            continue;
        struct collective *row = &rows[index];
        row->device_start =
            row->device_events++ ? MIN(row->device_start, work->start) : work->start;
        row->device_sum_ns += work->end - work->start;
    }
    array_for_each (row, rows) {
        if (!row->device_events && row->bytes <= 0)
            continue;
        arrput(profile->collectives, *row);
        add_to_total(profile, total_rows, row);
    }
    arrfree(rows);
    map_free(&row_of_run);
}
