/* Makes the section on memory. For each device it has the holders at the peak and at a failure, and
 * for a few steps a "course": the data for a chart of who held the memory through that step.
 *
 * Each point of a course is a real allocation or free, and lists the holders whose bytes differ
 * from the point before. If there are too many, each bucket gives only its highest and its last. */
#include "cli/views/memory.h"
#include "cli/report/parameters.h"
#include "cli/report/sections.h"
#include "cli/views/memory_reconciliation.h"
#include "profile/analysis/fitting/failure_words.h"
#include "profile/model/step_rows.h"

enum {
    MOST_HOLDERS = 2000,
    LEAST_HOLDERS = 10,
    LARGEST_TENSORS = 5,
    MOST_BUCKETS = 500,
    LEAST_BUCKETS = 16,
    FIRST_STEPS = 2, /* These are charted, since they make the gradients and optimizer state. */
    PARAMETERS_NODE = -2, /* This stands for a node in a course. */
    CHARTED_REASONS = KEEP_TYPICAL | KEEP_PEAK_MEMORY | KEEP_UNFINISHED,
};

static void add_holders(cJSON *object, const struct sheet *sheet, const struct snapshot *snapshot,
                        struct folding folding)
{
    static const struct column kind_columns[] = {{"name", NULL, NAME(holder, name)},
                                                 {"bytes", NULL, UNIT_BYTES, MEMBER(holder, bytes)},
                                                 {0}};
    struct strings names = {0};
    struct holder *holders = folded_holders(sheet->profile, snapshot, BY_HOLDER, folding, &names);
    cJSON *list = cJSON_AddArrayToObject(object, "holders");
    int64_t limit = sheet_limit(sheet, MOST_HOLDERS, LEAST_HOLDERS);
    for (int64_t i = 0; i < MIN(arrlen(holders), limit); i++) {
        cJSON *row = json_append_object(list);
        cJSON_AddStringToObject(row, "name", text_label("%s", holders[i].name).text);
        cJSON_AddStringToObject(row, "source", stack_text(holders[i].source).text);
        cJSON_AddStringToObject(row, "stack", stack_whole_text(holders[i].source).text);
        columns_json(row, holder_columns, &holders[i]);
    }
    json_add_integer(object, "unlisted", memory_holders_beyond(holders, limit).bytes);
    json_add_integer(object, "unattributed", memory_unattributed(sheet->profile, snapshot).bytes);
    arrfree(holders);
    strings_free(&names);

    holders = memory_holders(sheet->profile, snapshot, BY_KIND);
    columns_json_list(object, "kinds", kind_columns, ALL_ROWS(holders));
    arrfree(holders);
}

static void add_largest_tensors(cJSON *object, const struct profile *profile,
                                const struct snapshot *snapshot)
{
    struct block_figures *blocks = memory_largest_blocks(profile, snapshot, LARGEST_TENSORS);
    cJSON *list = cJSON_AddArrayToObject(object, "tensors");
    array_for_each (block, blocks) {
        if (shape_bytes(&block->shape))
            json_append_text(list, text_label("%s (%s)", shape_text(&block->shape).text,
                                              text_bytes(block->bytes).text)
                                       .text);
    }
    arrfree(blocks);
}

/* An unfinished step ends with its last record, which may be the failure itself. */
static cJSON *whole_gpu_json(const struct profile *profile, const struct snapshot *snapshot)
{
    static const struct column columns[] = {{"key", NULL, NAME(memory_part, key)},
                                            {"label", NULL, NAME(memory_part, label)},
                                            {"value", NULL, UNIT_BYTES, MEMBER(memory_part, bytes)},
                                            {0}};
    struct reconciliation whole;
    if (!reconciliation_for(profile, snapshot, &whole))
        return NULL;
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "moment", memory_moment(profile, whole.time).text);
    json_add_integer(object, "used", whole.used);
    struct memory_part *parts = reconciliation_parts(&whole);
    columns_json_list(object, "parts", columns, ALL_ROWS(parts));
    arrfree(parts);
    return object;
}

static cJSON *snapshot_json(const struct sheet *sheet, const struct snapshot *snapshot)
{
    const struct profile *profile = sheet->profile;
    const struct detail *detail = profile_kept_at(profile, snapshot->time);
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
    add_holders(object, sheet, snapshot, (struct folding){.is_unfolded = true});
    add_holders(cJSON_AddObjectToObject(object, "folded"), sheet, snapshot, (struct folding){0});
    add_largest_tensors(object, profile, snapshot);
    json_add(object, "wholeGpu", whole_gpu_json(profile, snapshot));
    if (snapshot->purpose == SNAPSHOT_FAILURE) {
        json_add_integer(object, "requested", snapshot->requested);
        cJSON_AddStringToObject(object, "by", memory_site_label(profile, snapshot->site).text);
        cJSON_AddBoolToObject(object, "isFatal", snapshot->is_fatal != 0);
        ADD_PRINTED(object, "cause", memory_print_cause, profile, snapshot);
    }
    return object;
}

struct course {
    struct sheet *sheet;
    const struct detail *step;
    const struct block_event **events;
    struct step_parameters parameters;
    /* These give each node's bytes, whether it is named, and whether it has just changed. */
    struct map held, listed, changed;
    struct numbers times, allocated, reserved;
    cJSON *changes;
};

static void hold(struct course *course, int64_t node, int64_t bytes)
{
    if (node == NONE)
        return;
    map_add(&course->held, node, bytes);
    map_put(&course->changed, node, true);
}

static int64_t holder_of(const struct course *course, const struct block_event *event)
{
    return is_of_parameter(&course->parameters, event) ? PARAMETERS_NODE : event->node;
}

/* Sets `held` to what each node had at the start of the step. Returns the totals then, or NULL. */
static const struct holding *restart(struct course *course, const struct memory *memory)
{
    const struct holding *totals = NULL;
    map_free(&course->held);
    map_free(&course->changed);
    array_for_each (holding, course->step->holdings) {
        if (holding->device != memory->device || holding->level != memory->level)
            continue;
        int64_t weights = map_get(&course->parameters.at_start, holding->node, 0);
        hold(course, holding->node, holding->bytes - weights);
        hold(course, weights ? PARAMETERS_NODE : NONE, weights);
        totals = holding->node == NONE ? holding : totals;
    }
    return totals;
}

/* Lists the nodes that hold the most at any moment. */
static void choose_holders(struct course *course)
{
    struct map most = {0};
    struct map_entry *entries = map_entries(&course->held);
    array_for_each (entry, entries)
        map_put(&most, entry->key, entry->value);
    arrfree(entries);
    array_for_each (event, course->events) {
        int64_t node = holder_of(course, *event);
        hold(course, node, (*event)->bytes);
        if (map_get(&course->held, node, 0) > map_get(&most, node, 0))
            map_put(&most, node, map_get(&course->held, node, 0));
    }
    entries = map_entries_by_value(&most);
    int64_t limit = sheet_limit(course->sheet, MOST_HOLDERS, LEAST_HOLDERS);
    for (int64_t i = 0; i < MIN(arrlen(entries), limit); i++)
        map_put(&course->listed, entries[i].key, true);
    arrfree(entries);
    map_free(&most);
}

static void add_point(struct course *course, int64_t time, int64_t allocated, int64_t reserved)
{
    numbers_add(&course->times, time - course->step->header.start);
    numbers_add(&course->allocated, allocated);
    numbers_add(&course->reserved, reserved);
    struct numbers pairs = {0};
    struct map_entry *changed = map_entries(&course->changed);
    array_for_each (node, changed) {
        if (!map_get(&course->listed, node->key, false))
            continue;
        string_id name = node->key == PARAMETERS_NODE
                             ? PARAMETERS_NAME
                             : course->sheet->profile->nodes[node->key].name;
        numbers_add(&pairs, sheet_name(course->sheet, name));
        numbers_add(&pairs, map_get(&course->held, node->key, 0));
    }
    cJSON_AddItemToArray(course->changes, numbers_take(&pairs));
    arrfree(changed);
    map_free(&course->changed);
}

static void add_bucket(struct course *course, int64_t first, int64_t end)
{
    int64_t highest = first;
    for (int64_t i = first; i < end; i++)
        highest = course->events[i]->allocated > course->events[highest]->allocated ? i : highest;
    for (int64_t i = first; i < end; i++) {
        const struct block_event *event = course->events[i];
        hold(course, holder_of(course, event), event->bytes);
        if (i == highest || i == end - 1)
            add_point(course, event->time, event->allocated, event->reserved);
    }
}

/* A bucket is short both in time and in events, so bursts keep their shape when zoomed into. */
static void add_buckets(struct course *course)
{
    int64_t count = arrlen(course->events),
            buckets = sheet_limit(course->sheet, MOST_BUCKETS, LEAST_BUCKETS);
    int64_t longest = (course->step->header.end - course->step->header.start) / buckets;
    for (int64_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < MIN(count, first + count / buckets); end++) {
            if (course->events[end]->time - course->events[first]->time > longest)
                break;
        }
        add_bucket(course, first, end);
    }
}

/* Adds nothing if the step has no record of that device's memory. */
static void add_course(cJSON *list, struct sheet *sheet, const struct detail *step,
                       const struct memory *memory)
{
    struct course course = {sheet, step,
                            .parameters = step_parameters_of(sheet->profile, step, memory)};
    array_for_each (event, step->blocks) {
        if (event->device == memory->device && event->level == memory->level)
            arrput(course.events, event);
    }
    restart(&course, memory);
    choose_holders(&course);
    const struct holding *totals = restart(&course, memory);
    if (totals || course.events) {
        course.changes = cJSON_CreateArray();
        int64_t start = MIN(step->header.start, course.events ? course.events[0]->time : INT64_MAX);
        if (totals)
            add_point(&course, start, totals->bytes, totals->reserved);
        add_buckets(&course);

        cJSON *object = json_append_object(list);
        json_add_integer(object, "step", profile_detail_number(sheet->profile, step));
        json_add_integer(object, "length", step->header.end - step->header.start);
        cJSON_AddBoolToObject(object, "hasTimes", !sheet->profile->recording.lacks_times);
        cJSON_AddBoolToObject(object, "isPartial", step->header.is_partial != 0);
        json_add(object, "times", numbers_take(&course.times));
        json_add(object, "allocated", numbers_take(&course.allocated));
        json_add(object, "reserved", numbers_take(&course.reserved));
        json_add(object, "changes", course.changes);
    }
    arrfree(course.events);
    step_parameters_free(&course.parameters);
    map_free(&course.held);
    map_free(&course.listed);
    map_free(&course.changed);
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
    json_add(object, "peak", peak ? snapshot_json(sheet, peak) : NULL);
    json_add(object, "failure", failure ? snapshot_json(sheet, failure) : NULL);

    const struct detail *of_peak = peak ? profile_kept_at(profile, peak->time) : NULL,
                        *of_failure = failure ? profile_kept_at(profile, failure->time) : NULL;
    cJSON *courses = cJSON_AddArrayToObject(object, "courses");
    array_for_each (detail, profile->kept) {
        bool is_charted =
            detail == of_peak || detail == of_failure || detail < profile->kept + FIRST_STEPS ||
            detail == &arrlast(profile->kept) || detail->header.reasons & CHARTED_REASONS;
        if (is_charted)
            add_course(courses, sheet, detail, memory);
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
