/* Makes the section that charts step times, their parts and peak memory over the run. Each series
 * has one number for each group of steps. */
#include "cli/views/steps.h"
#include "cli/report/sections.h"
#include "profile/analysis/step_groups.h"

enum {
    MOST_GROUPS = 10000,
    LEAST_GROUPS = 50,
};

static const struct column group_columns[] = {
    {"first", NULL, UNIT_COUNT, MEMBER(step_group, first)},
    {"last", NULL, UNIT_COUNT, MEMBER(step_group, last)},
    {"count", NULL, UNIT_COUNT, MEMBER(step_group, count)},
    {"wall", NULL, UNIT_TIME, MEMBER(step_group, ns)},
    {"slowest", NULL, UNIT_TIME, MEMBER(step_group, slowest.ns)},
    {"slowestStep", NULL, UNIT_COUNT, MEMBER(step_group, slowest.number)},
    {NULL, NULL, GROUP(step_group, amounts, step_amount_columns)},
    {0},
};

static const struct column peak_columns[] = {
    {"allocated", NULL, UNIT_BYTES, MEMBER(group_peaks, allocated)},
    {"reserved", NULL, UNIT_BYTES, MEMBER(group_peaks, reserved)},
    {0},
};

/* Returns a series for each category. */
static cJSON *parts_json(const struct step_groups *all, int64_t device_index)
{
    cJSON *parts = cJSON_CreateArray();
    for (int category = 0; category < CATEGORY_COUNT; category++) {
        struct numbers list = {0};
        for (int64_t at = device_index; at < arrlen(all->parts);
             at += arrlen(all->profile->devices))
            numbers_add(&list, all->parts[at].ns[category]);
        cJSON_AddItemToArray(parts, numbers_take(&list));
    }
    return parts;
}

cJSON *section_steps(const struct sheet *sheet)
{
    const struct profile *profile = profile_with_steps(sheet->profile);
    struct step_groups all = step_groups_of(profile, sheet_limit(sheet, MOST_GROUPS, LEAST_GROUPS));
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "total", profile_step_count(profile));
    cJSON_AddBoolToObject(object, "hasSetUp",
                          profile->steps && !profile_is_timed(profile, profile->steps));
    columns_json_series(object, group_columns, ALL_ROWS(all.groups));
    cJSON *parts = cJSON_AddObjectToObject(object, "parts");
    array_for_each (device, profile->devices) {
        if (device->events)
            json_add(parts, text_device(device->device).text,
                     parts_json(&all, device - profile->devices));
    }
    cJSON *peaks = cJSON_AddObjectToObject(object, "peaks");
    array_for_each (memory, profile->memory) {
        struct rows rows = {all.peaks ? &all.peaks[memory - profile->memory] : NULL,
                            arrlen(all.groups), arrlen(profile->memory) * sizeof(*all.peaks)};
        if (profile_is_main_memory(profile, memory) && memory->peak_allocated != NONE)
            columns_json_series(cJSON_AddObjectToObject(peaks, text_device(memory->device).text),
                                peak_columns, rows);
    }
    step_groups_free(&all);
    return object;
}
