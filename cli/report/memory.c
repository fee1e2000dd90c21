/* Each device's memory: its holders at the peak and at a failure, and its course in a few steps. */
#include "cli/views/memory.h"
#include "cli/format/text.h"
#include "cli/report/memory_course.h"
#include "cli/report/sections.h"
#include "profile/model/step_rows.h"

enum {
    FIRST_STEPS = 2, /* which make the gradients and the optimizer's state */
    CHARTED_REASONS = KEEP_TYPICAL | KEEP_PEAK_MEMORY | KEEP_UNFINISHED,
};

static void add_holders(cJSON *object, const struct sheet *sheet, const struct snapshot *snapshot)
{
    struct holder *holders = memory_holders(sheet->profile, snapshot, BY_HOLDER), rest = {0};
    cJSON *list = cJSON_AddArrayToObject(object, "holders");
    int64_t limit = sheet_limit(sheet, MOST_HOLDERS, LEAST_HOLDERS);
    array_for_each (holder, holders) {
        if (holder - holders >= limit) {
            rest.bytes += holder->bytes;
            continue;
        }
        cJSON *row = json_append_object(list);
        cJSON_AddStringToObject(row, "name", text_label("%s", holder->name).text);
        cJSON_AddStringToObject(row, "source", holder->source);
        json_add_integer(row, "bytes", holder->bytes);
        json_add_integer(row, "blocks", holder->blocks);
    }
    json_add_integer(object, "unlisted", rest.bytes);
    json_add_integer(object, "unattributed", memory_unattributed(sheet->profile, snapshot));
    arrfree(holders);

    list = cJSON_AddArrayToObject(object, "kinds");
    holders = memory_holders(sheet->profile, snapshot, BY_KIND);
    array_for_each (kind, holders) {
        cJSON *row = json_append_object(list);
        cJSON_AddStringToObject(row, "name", kind->name);
        json_add_integer(row, "bytes", kind->bytes);
    }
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
        struct transcript cause;
        transcript_open(&cause);
        memory_print_cause(cause.out, profile, snapshot);
        transcript_close_into(&cause, object, "cause");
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
    struct transcript headlines;
    transcript_open(&headlines);
    memory_print_headlines(headlines.out, profile, memory);
    transcript_close_into(&headlines, object, "headlines");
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
