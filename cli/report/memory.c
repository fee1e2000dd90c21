/* Makes the section on memory. For each device it has the holders at the peak and at a failure, and
 * the course of memory through a few steps. */
#include "cli/views/memory.h"
#include "cli/report/memory_course.h"
#include "cli/report/sections.h"
#include "profile/model/step_rows.h"

enum {
    FIRST_STEPS = 2, /* They make the gradients and the optimizer's state. */
    CHARTED_REASONS = KEEP_TYPICAL | KEEP_PEAK_MEMORY | KEEP_UNFINISHED,
};

static void add_holders(cJSON *object, const struct sheet *sheet, const struct snapshot *snapshot)
{
    static const struct column kind_columns[] = {{"name", NULL, NAME(holder, name)},
                                                 {"bytes", NULL, UNIT_BYTES, MEMBER(holder, bytes)},
                                                 {0}};
    struct holder *holders = memory_holders(sheet->profile, snapshot, BY_HOLDER);
    cJSON *list = cJSON_AddArrayToObject(object, "holders");
    int64_t limit = sheet_limit(sheet, MOST_HOLDERS, LEAST_HOLDERS);
    for (int64_t i = 0; i < MIN(arrlen(holders), limit); i++) {
        cJSON *row = json_append_object(list);
        cJSON_AddStringToObject(row, "name", text_label("%s", holders[i].name).text);
        cJSON_AddStringToObject(row, "source", holders[i].source);
        columns_json(row, holder_columns, &holders[i]);
    }
    json_add_integer(object, "unlisted", memory_holders_beyond(holders, limit).bytes);
    json_add_integer(object, "unattributed", memory_unattributed(sheet->profile, snapshot).bytes);
    arrfree(holders);

    holders = memory_holders(sheet->profile, snapshot, BY_KIND);
    columns_json_list(object, "kinds", kind_columns, ALL_ROWS(holders));
    arrfree(holders);
}

/* An unfinished step ends with its last record, which may be the failure itself. */
static const struct detail *detail_at(const struct profile *profile, int64_t time)
{
    const struct detail *found = NULL;
    array_for_each (detail, profile->kept) {
        if (detail->header.start <= time && time <= detail->header.end)
            found = detail;
    }
    return found;
}

static cJSON *snapshot_json(const struct sheet *sheet, const struct snapshot *snapshot)
{
    if (!snapshot)
        return cJSON_CreateNull();
    const struct profile *profile = sheet->profile;
    const struct detail *detail = detail_at(profile, snapshot->time);
    const struct step *step = profile_step_at(profile, snapshot->time);
    int64_t number = step ? step->number : detail ? profile_detail_number(profile, detail) : NONE;
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "moment", memory_moment(profile, snapshot->time).text);
    json_add_if_known(object, "step", number);
    const struct step *before = profile_step_before(profile, snapshot->time);
    json_add_if_known(object, "afterStep", before ? before->number : NONE);
    json_add_if_known(object, "at", detail ? snapshot->time - detail->header.start : NONE);
    json_add_integer(object, "allocated", snapshot->allocated);
    json_add_if_known(object, "reserved", snapshot->reserved);
    add_holders(object, sheet, snapshot);
    if (snapshot->purpose == SNAPSHOT_FAILURE) {
        json_add_integer(object, "requested", snapshot->requested);
        cJSON_AddStringToObject(object, "by", memory_site_label(profile, snapshot->site).text);
        cJSON_AddBoolToObject(object, "isFatal", snapshot->is_fatal != 0);
        ADD_PRINTED(object, "cause", memory_print_cause, profile, snapshot);
    }
    return object;
}

static void add_device(cJSON *list, struct sheet *sheet, const struct memory *memory)
{
    const struct profile *profile = sheet->profile;
    const struct snapshot *peak = profile_snapshot(profile, memory, SNAPSHOT_PEAK),
                          *failure = profile_snapshot(profile, memory, SNAPSHOT_FAILURE);
    cJSON *object = json_append_object(list);
    cJSON_AddStringToObject(object, "device", text_device(memory->device).text);
    cJSON_AddBoolToObject(object, "hasTotals", memory->peak_allocated != NONE);
    json_add_integer(object, "highest",
                     memory->peak_allocated == NONE ? memory->peak_net : memory->peak_allocated);
    json_add_if_known(object, "highestReserved", memory->peak_reserved);
    ADD_PRINTED(object, "headlines", memory_print_headlines, profile, memory);
    cJSON_AddItemToObject(object, "peak", snapshot_json(sheet, peak));
    cJSON_AddItemToObject(object, "failure", snapshot_json(sheet, failure));

    const struct detail *of_peak = peak ? detail_at(profile, peak->time) : NULL,
                        *of_failure = failure ? detail_at(profile, failure->time) : NULL;
    cJSON *courses = cJSON_AddArrayToObject(object, "courses");
    array_for_each (detail, profile->kept) {
        bool is_charted =
            detail == of_peak || detail == of_failure || detail < profile->kept + FIRST_STEPS ||
            detail == &arrlast(profile->kept) || detail->header.reasons & CHARTED_REASONS;
        cJSON *course = is_charted ? memory_course_json(sheet, detail, memory) : NULL;
        if (course)
            cJSON_AddItemToArray(courses, course);
    }
}

cJSON *section_memory(struct sheet *sheet)
{
    cJSON *list = cJSON_CreateArray();
    array_for_each (memory, sheet->profile->memory) {
        if (profile_is_main_memory(sheet->profile, memory) || memory->failed_requests)
            add_device(list, sheet, memory);
    }
    return list;
}
