#include "profile/reduce/time/place_sums.h"

#include "profile/model/schema.h"

/* Outside every op, only the CUDA call tells places apart. Inside one, a call such as instantiating
 * a graph must not lend its name to the op's own time. */
static bool is_entry_of(const struct time_total *total, int64_t device,
                        const struct time_place *place)
{
    return total->device == device && total->part == place->part &&
           total->reason == place->reason &&
           ((place->node != ROOT_NODE && (place->part != PART_IN_NODE || place->reason)) ||
            total->call == place->call);
}

/* Each sampled stack behind a synchronisation has an entry of its own. */
static struct place_sum *entry_of(struct place_sums *sums, int64_t device,
                                  const struct time_place *place, bool is_sampled)
{
    int64_t key = pair_key(place->node, place->source);
    if (is_sampled && place->behind.part)
        key = mixed_key(key, place->behind.source);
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

static void add_time(struct place_sums *sums, struct place_sum *entry,
                     const struct time_place *place, int64_t start, int64_t end)
{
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

void place_sums_add(struct place_sums *sums, int64_t device, const struct time_place *place,
                    int64_t start, int64_t end)
{
    add_time(sums, entry_of(sums, device, place, false), place, start, end);
}

void place_sums_add_sampled(struct place_sums *sums, int64_t device, const struct time_place *place,
                            int64_t start, int64_t end, int64_t activity)
{
    struct place_sum *entry = entry_of(sums, device, place, true);
    add_time(sums, entry, place, start, end);
    entry->period.sampled_ns[activity] += end - start;
}

void place_sums_end_period(struct place_sums *sums, struct profile *profile,
                           const struct step *step)
{
    enum step_class step_class = step ? step_split_class(step) : CLASS_OUTSIDE;
    array_for_each (index, sums->touched) {
        struct place_sum *entry = &sums->entries[*index];
        struct time_total period = entry->period;
        time_total_add(&entry->period, &period, -1);
        if (step_class == CLASS_OUTSIDE && profile->steps)
            continue;
        if (entry->rows[step_class] == NONE) {
            entry->rows[step_class] = arrlen(profile->time_totals);
            entry->period.step_class = step_class;
            arrput(profile->time_totals, entry->period);
        }
        struct time_total *total = &profile->time_totals[entry->rows[step_class]];
        time_total_add(total, &period, 1);
        total->steps++;
        if (step && period.ns > total->worst_ns) {
            total->worst_ns = period.ns;
            total->worst_step = step->number;
        }
        total->behind = period.behind_ns ? period.behind : total->behind;
    }
    arrfree(sums->touched);
}

static int64_t non_step_key(const struct time_total *total)
{
    return mixed_key(pair_key(total->non_step, total->source), total->device);
}

void place_sums_keep_non_step(const struct place_sums *sums, struct profile *profile, int64_t kind)
{
    struct map rows = {0};
    array_for_each (index, sums->touched) {
        struct time_total sampled = sums->entries[*index].period;
        if (!time_total_sampled(&sampled))
            continue;
        struct time_total row = {CLASS_OUTSIDE, sampled.device, PART_BETWEEN_OPS,
                                 .source = time_total_sampled_stack(&sampled), .non_step = kind};
        for (int64_t i = map_size(&rows) ? INT64_MAX : 0; i < arrlen(profile->non_step_totals); i++)
            map_put(&rows, non_step_key(&profile->non_step_totals[i]), i);
        time_total_add(array_at_key(profile->non_step_totals, &rows, non_step_key(&row), row),
                       &sampled, 1);
    }
    map_free(&rows);
}

static struct place_sum *entry_like(struct place_sums *sums, const struct time_total *total)
{
    struct time_place place = {total->part,   total->reason, total->node,
                               total->source, total->call,   total->behind};
    return entry_of(sums, total->device, &place, time_total_sampled(total) != 0);
}

void place_sums_take_back(struct place_sums *sums, struct profile *profile,
                          const struct time_total *sum)
{
    int64_t row = entry_like(sums, sum)->rows[sum->step_class];
    if (row == NONE)
        return;
    struct time_total *total = &profile->time_totals[row];
    time_total_add(total, sum, -1);
    total->worst_ns = MAX(total->worst_ns - sum->ns, 0);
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
