/* Step times and peaks over the run, in groups of steps if there are many. */
#include "cli/render/time_split.h"
#include "cli/report/sections.h"
#include "profile/memory_views.h"
#include "profile/step_times.h"

enum {
    MOST_GROUPS = 10000,
    LEAST_GROUPS = 50,
};

/* Rows of profile.steps. */
struct group {
    const struct step *first, *end;
};

/* The merged rows of one of the reducer's groups overlap, so they stay together. */
static struct group *groups_of_long_run(const struct profile *profile, int64_t most)
{
    int64_t bits = profile->merging.group_bits;
    while (arrlast(profile->steps).serial >> bits >= most)
        bits++;
    struct group *groups = NULL;
    array_for_each (step, profile->steps) {
        if (!groups || !profile_is_timed(profile, arrlast(groups).first) ||
            arrlast(groups).first->serial >> bits != step->serial >> bits)
            arrput(groups, (struct group){.first = step});
        arrlast(groups).end = step + 1;
    }
    return groups;
}

/* Set-up is never averaged with what follows. */
static struct group *make_groups(const struct sheet *sheet, const struct profile *profile)
{
    int64_t count = arrlen(profile->steps), most = sheet_limit(sheet, MOST_GROUPS, LEAST_GROUPS);
    if (count && profile->merging.until)
        return groups_of_long_run(profile, most);
    struct group *groups = NULL;
    for (int64_t at = 0, size; at < count; at += size) {
        size = profile_is_timed(profile, &profile->steps[at]) ? (count + most - 1) / most : 1;
        arrput(groups,
               ((struct group){profile->steps + at, profile->steps + MIN(at + size, count)}));
    }
    return groups;
}

static void add_times(cJSON *object, const struct profile *profile, const struct group *groups)
{
    struct numbers firsts = {0}, lasts = {0}, counts = {0}, walls = {0}, longest = {0}, which = {0};
    array_for_each (group, groups) {
        struct slowest_step slowest = slowest_in_row(profile, group->first);
        int64_t wall = 0, count = 0, last = group->end[-1].number;
        for (const struct step *step = group->first; step < group->end; step++) {
            wall += step_time(profile, step);
            count += step_weight(step);
            last = step->merged_count ? MAX(last, step->last_number) : last;
            struct slowest_step own = slowest_in_row(profile, step);
            slowest = own.ns > slowest.ns ? own : slowest;
        }
        numbers_add(&firsts, group->first->number);
        numbers_add(&lasts, last);
        numbers_add(&counts, count);
        numbers_add(&walls, wall);
        numbers_add(&longest, slowest.ns);
        numbers_add(&which, slowest.number);
    }
    cJSON_AddItemToObject(object, "first", numbers_take(&firsts));
    cJSON_AddItemToObject(object, "last", numbers_take(&lasts));
    cJSON_AddItemToObject(object, "count", numbers_take(&counts));
    cJSON_AddItemToObject(object, "wall", numbers_take(&walls));
    cJSON_AddItemToObject(object, "slowest", numbers_take(&longest));
    cJSON_AddItemToObject(object, "slowestStep", numbers_take(&which));
}

/* A list of sums for each category. They leave out steps whose device records are missing. */
static cJSON *parts_json(const struct profile *profile, const struct group *groups, int64_t device)
{
    struct numbers lists[CATEGORY_COUNT] = {0};
    array_for_each (group, groups) {
        int64_t sums[CATEGORY_COUNT] = {0};
        for (const struct step *step = group->first; step < group->end; step++) {
            struct step_device row = profile_step_device(profile, step, device);
            bool has_split = time_step_has_split(step, &row);
            for (int category = 0; has_split && category < CATEGORY_COUNT; category++)
                sums[category] += row.categories[category];
        }
        for (int category = 0; category < CATEGORY_COUNT; category++)
            numbers_add(&lists[category], sums[category]);
    }
    cJSON *parts = cJSON_CreateArray();
    for (int category = 0; category < CATEGORY_COUNT; category++)
        cJSON_AddItemToArray(parts, numbers_take(&lists[category]));
    return parts;
}

static cJSON *peaks_json(const struct profile *profile, const struct group *groups,
                         const struct memory *memory)
{
    struct numbers allocated = {0}, reserved = {0};
    bool is_driver = memory->level == LEVEL_DRIVER;
    array_for_each (group, groups) {
        int64_t most_allocated = NONE, most_reserved = NONE;
        for (const struct step *step = group->first; step < group->end; step++) {
            struct step_device row = profile_step_device(profile, step, memory->device);
            most_allocated = MAX(most_allocated, memory_step_peak(memory, &row));
            most_reserved = MAX(most_reserved, is_driver ? NONE : row.peak_reserved);
        }
        numbers_add(&allocated, most_allocated);
        numbers_add(&reserved, most_reserved);
    }
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToObject(object, "allocated", numbers_take(&allocated));
    cJSON_AddItemToObject(object, "reserved", numbers_take(&reserved));
    return object;
}

cJSON *section_steps(const struct sheet *sheet)
{
    const struct profile *profile = profile_with_steps(sheet->profile);
    struct group *groups = make_groups(sheet, profile);
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "total", profile_step_count(profile));
    cJSON_AddBoolToObject(object, "hasSetUp",
                          profile->steps && !profile_is_timed(profile, profile->steps));
    add_times(object, profile, groups);
    cJSON *parts = cJSON_AddObjectToObject(object, "parts");
    array_for_each (device, profile->devices) {
        if (device->events)
            cJSON_AddItemToObject(parts, text_device(device->device).text,
                                  parts_json(profile, groups, device->device));
    }
    cJSON *peaks = cJSON_AddObjectToObject(object, "peaks");
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory) && memory->peak_allocated != NONE)
            cJSON_AddItemToObject(peaks, text_device(memory->device).text,
                                  peaks_json(profile, groups, memory));
    }
    arrfree(groups);
    return object;
}
