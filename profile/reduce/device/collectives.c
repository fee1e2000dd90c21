#include "profile/reduce/device/collectives.h"

#include "profile/reduce/device/collective_matching.h"

static bool owns_kernels(const struct collective *row)
{
    return row->device_events && row->batch != BATCH_FIRST && row->batch != BATCH_LATER;
}

static void add_to_total(struct profile *profile, struct map *total_rows,
                         const struct collective *collective)
{
    struct collective_total *total = array_at_key(
        profile->collective_totals, total_rows, pair_key(collective->node, collective->group),
        (struct collective_total){.node = collective->node,
                                  .group = collective->group,
                                  .first_sequence = collective->sequence});
    total->count++;
    total->device_sum_ns += owns_kernels(collective) ? collective->device_sum_ns : 0;
    total->bytes =
        total->bytes < 0 || collective->bytes < 0 ? NONE : total->bytes + collective->bytes;
    total->first_sequence =
        collective->sequence < 0 || collective->peer ? NONE : total->first_sequence;
    total->last_sequence = total->first_sequence < 0 ? NONE : collective->sequence;
}

void collectives_drop_old(struct profile *profile)
{
    int64_t most = collectives_kept(profile), excess = arrlen(profile->collectives) - most;
    if (excess <= most)
        return;
    /* Part of a step would count as a whole one in the figures per step. */
    int64_t whole = excess;
    while (whole > 0 && profile->collectives[whole - 1].step == profile->collectives[excess].step)
        whole--;
    arrdeln(profile->collectives, 0, whole > excess / 2 ? whole : excess);
}

void collectives_add(struct profile *profile, struct names *names, struct map *total_rows,
                     const struct detail *detail)
{
    struct collective *rows = collectives_in(names, detail);
    array_for_each (row, rows) {
        row->step = STEP_NOT_KNOWN_YET;
        arrput(profile->collectives, *row);
        if (owns_kernels(row) || row->bytes > 0)
            add_to_total(profile, total_rows, row);
    }
    arrfree(rows);
}
