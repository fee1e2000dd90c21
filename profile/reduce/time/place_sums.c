#include "profile/reduce/time/place_sums.h"

#include "profile/model/schema.h"

/* Outside every op, only the CUDA call tells places apart. */
static bool is_entry_of(const struct time_total *total, int64_t device,
                        const struct time_place *place)
{
    return total->device == device && total->part == place->part &&
           total->reason == place->reason &&
           (place->node != ROOT_NODE || total->call == place->call);
}

static struct place_sum *entry_of(struct place_sums *sums, int64_t device,
                                  const struct time_place *place)
{
    int64_t key = pair_key(place->node, place->source);
    int64_t first = map_get(&sums->first_entries, key, NONE);
    for (int64_t i = first; i != NONE; i = sums->entries[i].next) {
        if (is_entry_of(&sums->entries[i].period, device, place))
            return &sums->entries[i];
    }
    struct place_sum entry = {.period = {.device = device,
                                         .part = place->part,
                                         .reason = place->reason,
                                         .node = place->node,
                                         .source = place->source,
                                         .call = place->call},
                              .rows = {[0 ... CLASS_OUTSIDE] = NONE},
                              .next = first};
    map_put(&sums->first_entries, key, arrlen(sums->entries));
    arrput(sums->entries, entry);
    return &arrlast(sums->entries);
}

void place_sums_add(struct place_sums *sums, int64_t device, const struct time_place *place,
                    int64_t start, int64_t end)
{
    struct place_sum *entry = entry_of(sums, device, place);
    if (!entry->period.ns)
        arrput(sums->touched, entry - sums->entries);
    entry->period.stretches += !entry->period.ns || entry->last_end != start;
    entry->period.ns += end - start;
    entry->period.call = place->call ? place->call : entry->period.call;
    entry->last_end = end;
    if (place->behind.part) {
        entry->period.behind = place->behind;
        entry->period.behind_ns += end - start;
    }
}

void place_sums_end_period(struct place_sums *sums, struct profile *profile,
                           enum step_class step_class)
{
    array_for_each (index, sums->touched) {
        struct place_sum *entry = &sums->entries[*index];
        struct time_total period = entry->period;
        entry->period.ns = entry->period.stretches = entry->period.behind_ns = 0;
        if (step_class == CLASS_OUTSIDE && profile->steps)
            continue;
        if (entry->rows[step_class] == NONE) {
            entry->rows[step_class] = arrlen(profile->time_totals);
            entry->period.step_class = step_class;
            arrput(profile->time_totals, entry->period);
        }
        struct time_total *total = &profile->time_totals[entry->rows[step_class]];
        total->ns += period.ns;
        total->stretches += period.stretches;
        total->steps++;
        total->behind = period.behind_ns ? period.behind : total->behind;
        total->behind_ns += period.behind_ns;
    }
    arrfree(sums->touched);
}

static struct place_sum *entry_like(struct place_sums *sums, const struct time_total *total)
{
    struct time_place place = {total->part, total->reason, total->node, total->source,
                               .call = total->call};
    return entry_of(sums, total->device, &place);
}

void place_sums_take_back(struct place_sums *sums, struct profile *profile,
                          const struct time_total *sum)
{
    int64_t row = entry_like(sums, sum)->rows[sum->step_class];
    if (row == NONE)
        return;
    struct time_total *total = &profile->time_totals[row];
    total->ns -= sum->ns;
    total->stretches -= sum->stretches;
    total->behind_ns -= sum->behind_ns;
}

void place_sums_adopt_totals(struct place_sums *sums, const struct profile *profile)
{
    array_for_each (entry, sums->entries) {
        for (size_t i = 0; i < COUNT_OF(entry->rows); i++)
            entry->rows[i] = NONE;
    }
    array_for_each (total, profile->time_totals)
        entry_like(sums, total)->rows[total->step_class] = total - profile->time_totals;
}

struct saved_entry {
    struct time_total period;
    int64_t last_end;
};

void place_sums_save(const struct place_sums *sums, enum state_kind kind, struct state_row **rows)
{
    array_for_each (index, sums->touched) {
        struct saved_entry saved = {sums->entries[*index].period, sums->entries[*index].last_end};
        state_put(rows, kind, saved);
    }
}

bool place_sums_restore(struct place_sums *sums, const struct profile *profile,
                        const struct state_row *row)
{
    struct saved_entry saved;
    memcpy(&saved, row->field, sizeof(saved));
    if (!schema_row_is_sound(DIGEST_TIME_TOTALS, &saved.period, profile) || saved.period.ns <= 0)
        return false;
    struct place_sum *entry = entry_like(sums, &saved.period);
    if (!entry->period.ns)
        arrput(sums->touched, entry - sums->entries);
    entry->period = saved.period;
    entry->last_end = saved.last_end;
    return true;
}

void place_sums_free(struct place_sums *sums)
{
    arrfree(sums->entries);
    arrfree(sums->touched);
    map_free(&sums->first_entries);
}
