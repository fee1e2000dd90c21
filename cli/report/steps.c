/* Step times and peaks over the run, in groups of steps if there are many. */
#include "cli/report/sections.h"
#include "cli/views/time_split.h"
#include "profile/analysis/memory.h"
#include "profile/model/row_files.h"
#include "profile/model/step_rows.h"
#include "profile/model/step_times.h"

enum {
    MOST_GROUPS = 10000,
    LEAST_GROUPS = 50,
};

struct group {
    int64_t first, last, count, wall;
    struct slowest_step slowest;
    bool is_timed;
    int64_t merged_in; /* the reducer's group of its last merged row, or NONE */
};

/* A group's sums on a device. They leave out steps whose device records are missing. */
struct parts {
    int64_t ns[CATEGORY_COUNT];
};

struct peaks {
    int64_t allocated, reserved;
};

/* A long run's rows are read from files one at a time, so only their groups are kept. */
struct chart {
    const struct profile *profile;
    int64_t group_size;
    struct group *groups;
    struct parts *parts; /* for each group, one for each of profile.devices */
    struct peaks *peaks; /* for each group, one for each of profile.memory */
};

/* Set-up is never averaged with what follows. Merged rows that overlap stay together. */
static bool joins(const struct chart *chart, const struct group *group, const struct step *step)
{
    return group->is_timed &&
           (group->count < chart->group_size ||
            group->merged_in == step->serial >> chart->profile->merging.group_bits);
}

static void begin_group(struct chart *chart, const struct step *step)
{
    const struct profile *profile = chart->profile;
    arrput(chart->groups,
           ((struct group){step->number, step->number, .slowest = slowest_in_row(profile, step),
                           profile_is_timed(profile, step), NONE}));
    for (int64_t i = 0; i < arrlen(profile->devices); i++)
        arrput(chart->parts, (struct parts){0});
    for (int64_t i = 0; i < arrlen(profile->memory); i++)
        arrput(chart->peaks, ((struct peaks){NONE, NONE}));
}

static void add_device_figures(struct chart *chart, const struct step *step)
{
    const struct profile *profile = chart->profile;
    int64_t at = arrlen(chart->parts) - arrlen(profile->devices);
    array_for_each (device, profile->devices) {
        struct parts *parts = &chart->parts[at++];
        struct step_device row = profile_step_device(profile, step, device->device);
        bool has_split = time_step_has_split(step, &row);
        for (int category = 0; has_split && category < CATEGORY_COUNT; category++)
            parts->ns[category] += row.categories[category];
    }
    at = arrlen(chart->peaks) - arrlen(profile->memory);
    array_for_each (memory, profile->memory) {
        struct peaks *peaks = &chart->peaks[at++];
        struct step_device row = profile_step_device(profile, step, memory->device);
        peaks->allocated = MAX(peaks->allocated, memory_step_peak(memory, &row));
        if (memory->level != LEVEL_DRIVER)
            peaks->reserved = MAX(peaks->reserved, row.peak_reserved);
    }
}

static void add_row(struct chart *chart, const struct step *step)
{
    const struct profile *profile = chart->profile;
    if (!chart->groups || !joins(chart, &arrlast(chart->groups), step))
        begin_group(chart, step);
    struct group *group = &arrlast(chart->groups);
    struct slowest_step own = slowest_in_row(profile, step);
    group->slowest = own.ns > group->slowest.ns ? own : group->slowest;
    group->last = MAX(group->last, step->merged_count ? step->last_number : step->number);
    group->count += step_weight(step);
    group->wall += step_time(profile, step);
    if (step->merged_count)
        group->merged_in = step->serial >> profile->merging.group_bits;
    add_device_figures(chart, step);
}

static void clear(struct chart *chart)
{
    arrfree(chart->groups);
    arrfree(chart->parts);
    arrfree(chart->peaks);
}

static void add_rows(struct chart *chart)
{
    struct row_walk walk = row_walk_begin(chart->profile, INT64_MIN);
    for (const struct step *row; (row = row_walk_next(&walk));) {
        if (!row->non_step)
            add_row(chart, row);
    }
    row_files_release(chart->profile);
    if (!walk.has_failed)
        return;
    /* The merged rows have every step too, in larger groups. */
    clear(chart);
    array_for_each (step, chart->profile->steps)
        add_row(chart, step);
}

static void add_times(cJSON *object, const struct chart *chart)
{
    struct numbers firsts = {0}, lasts = {0}, counts = {0}, walls = {0}, longest = {0}, which = {0};
    array_for_each (group, chart->groups) {
        numbers_add(&firsts, group->first);
        numbers_add(&lasts, group->last);
        numbers_add(&counts, group->count);
        numbers_add(&walls, group->wall);
        numbers_add(&longest, group->slowest.ns);
        numbers_add(&which, group->slowest.number);
    }
    cJSON_AddItemToObject(object, "first", numbers_take(&firsts));
    cJSON_AddItemToObject(object, "last", numbers_take(&lasts));
    cJSON_AddItemToObject(object, "count", numbers_take(&counts));
    cJSON_AddItemToObject(object, "wall", numbers_take(&walls));
    cJSON_AddItemToObject(object, "slowest", numbers_take(&longest));
    cJSON_AddItemToObject(object, "slowestStep", numbers_take(&which));
}

/* A list of sums for each category. */
static cJSON *parts_json(const struct chart *chart, int64_t device_index)
{
    cJSON *parts = cJSON_CreateArray();
    for (int category = 0; category < CATEGORY_COUNT; category++) {
        struct numbers list = {0};
        for (int64_t at = device_index; at < arrlen(chart->parts);
             at += arrlen(chart->profile->devices))
            numbers_add(&list, chart->parts[at].ns[category]);
        cJSON_AddItemToArray(parts, numbers_take(&list));
    }
    return parts;
}

static cJSON *peaks_json(const struct chart *chart, int64_t memory_index)
{
    struct numbers allocated = {0}, reserved = {0};
    for (int64_t at = memory_index; at < arrlen(chart->peaks);
         at += arrlen(chart->profile->memory)) {
        numbers_add(&allocated, chart->peaks[at].allocated);
        numbers_add(&reserved, chart->peaks[at].reserved);
    }
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToObject(object, "allocated", numbers_take(&allocated));
    cJSON_AddItemToObject(object, "reserved", numbers_take(&reserved));
    return object;
}

cJSON *section_steps(const struct sheet *sheet)
{
    const struct profile *profile = profile_with_steps(sheet->profile);
    int64_t total = profile_step_count(profile),
            most = sheet_limit(sheet, MOST_GROUPS, LEAST_GROUPS);
    struct chart chart = {profile, .group_size = (total + most - 1) / most};
    add_rows(&chart);
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "total", total);
    cJSON_AddBoolToObject(object, "hasSetUp",
                          profile->steps && !profile_is_timed(profile, profile->steps));
    add_times(object, &chart);
    cJSON *parts = cJSON_AddObjectToObject(object, "parts");
    array_for_each (device, profile->devices) {
        if (device->events)
            cJSON_AddItemToObject(parts, text_device(device->device).text,
                                  parts_json(&chart, device - profile->devices));
    }
    cJSON *peaks = cJSON_AddObjectToObject(object, "peaks");
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory) && memory->peak_allocated != NONE)
            cJSON_AddItemToObject(peaks, text_device(memory->device).text,
                                  peaks_json(&chart, memory - profile->memory));
    }
    clear(&chart);
    return object;
}
