#include "profile/analysis/step_groups.h"

#include "profile/analysis/memory.h"
#include "profile/model/row_files.h"
#include "profile/model/step_rows.h"

/* Set-up is never averaged with what follows. Merged rows that overlap stay together. */
static bool joins(const struct step_groups *all, const struct step_group *group,
                  const struct step *step)
{
    return group->is_timed &&
           (group->count < all->size ||
            group->merged_in == step->serial >> all->profile->merging.group_bits);
}

static void begin_group(struct step_groups *all, const struct step *step)
{
    const struct profile *profile = all->profile;
    arrput(all->groups, ((struct step_group){
                            step->number, step->number, .slowest = slowest_in_row(profile, step),
                            .is_timed = profile_is_timed(profile, step), .merged_in = NONE}));
    for (int64_t i = 0; i < arrlen(profile->devices); i++)
        arrput(all->parts, (struct group_parts){0});
    for (int64_t i = 0; i < arrlen(profile->memory); i++)
        arrput(all->peaks, ((struct group_peaks){NONE, NONE}));
}

static void add_device_figures(struct step_groups *all, const struct step *step)
{
    const struct profile *profile = all->profile;
    int64_t at = arrlen(all->parts) - arrlen(profile->devices);
    array_for_each (device, profile->devices) {
        struct group_parts *parts = &all->parts[at++];
        struct step_device row = profile_step_device(profile, step, device->device);
        bool has_split = step_split_time(step, &row) != 0;
        for (int category = 0; has_split && category < CATEGORY_COUNT; category++)
            parts->ns[category] += row.categories[category];
    }
    at = arrlen(all->peaks) - arrlen(profile->memory);
    array_for_each (memory, profile->memory) {
        struct group_peaks *peaks = &all->peaks[at++];
        struct step_device row = profile_step_device(profile, step, memory->device);
        peaks->allocated = MAX(peaks->allocated, memory_step_peak(memory, &row));
        if (memory->level != LEVEL_DRIVER)
            peaks->reserved = MAX(peaks->reserved, row.peak_reserved);
    }
}

static void add_row(struct step_groups *all, const struct step *step)
{
    const struct profile *profile = all->profile;
    if (!all->groups || !joins(all, &arrlast(all->groups), step))
        begin_group(all, step);
    struct step_group *group = &arrlast(all->groups);
    struct step_figures own = step_figures_of(profile, step);
    group->slowest = own.slowest.ns > group->slowest.ns ? own.slowest : group->slowest;
    group->last = MAX(group->last, own.last_number);
    group->count += own.count;
    group->ns += step_time(profile, step);
    step_amounts_add(&group->amounts, &own.amounts);
    if (step->merged_count)
        group->merged_in = step->serial >> profile->merging.group_bits;
    add_device_figures(all, step);
}

void step_groups_free(struct step_groups *all)
{
    arrfree(all->groups);
    arrfree(all->parts);
    arrfree(all->peaks);
}

struct step_groups step_groups_of(const struct profile *profile, int64_t most)
{
    struct step_groups all = {profile, .size = (profile_step_count(profile) + most - 1) / most};
    struct row_walk walk = row_walk_begin(profile, INT64_MIN);
    for (const struct step *row; (row = row_walk_next(&walk));) {
        if (!row->non_step)
            add_row(&all, row);
    }
    row_files_release(profile);
    if (walk.has_failed) {
        /* The merged rows have every step too, in larger groups. */
        step_groups_free(&all);
        array_for_each (step, profile->steps)
            add_row(&all, step);
    }
    return all;
}
