#include "cli/report/memory_course.h"

enum {
    MOST_STRETCHES = 500,
    LEAST_STRETCHES = 16,
};

struct course {
    struct sheet *sheet;
    const struct detail *step;
    const struct block_event **events;
    struct map held, listed, changed; /* Their keys are nodes. */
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

/* Returns the totals at the start of the step, or NULL. */
static const struct holding *restart(struct course *course, const struct memory *memory)
{
    const struct holding *totals = NULL;
    map_free(&course->held);
    map_free(&course->changed);
    array_for_each (holding, course->step->holdings) {
        if (holding->device != memory->device || holding->level != memory->level)
            continue;
        hold(course, holding->node, holding->bytes);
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
        int64_t node = (*event)->node;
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

static void add_moment(struct course *course, int64_t time, int64_t allocated, int64_t reserved)
{
    numbers_add(&course->times, time - course->step->header.start);
    numbers_add(&course->allocated, allocated);
    numbers_add(&course->reserved, reserved);
    struct numbers pairs = {0};
    struct map_entry *changed = map_entries(&course->changed);
    array_for_each (node, changed) {
        if (!map_get(&course->listed, node->key, false))
            continue;
        string_id name = course->sheet->profile->nodes[node->key].name;
        numbers_add(&pairs, sheet_name(course->sheet, name));
        numbers_add(&pairs, map_get(&course->held, node->key, 0));
    }
    cJSON_AddItemToArray(course->changes, numbers_take(&pairs));
    arrfree(changed);
    map_free(&course->changed);
}

static void add_stretch(struct course *course, int64_t first, int64_t end)
{
    int64_t highest = first;
    for (int64_t i = first; i < end; i++)
        highest = course->events[i]->allocated > course->events[highest]->allocated ? i : highest;
    for (int64_t i = first; i < end; i++) {
        const struct block_event *event = course->events[i];
        hold(course, event->node, event->bytes);
        if (i == highest || i == end - 1)
            add_moment(course, event->time, event->allocated, event->reserved);
    }
}

/* A stretch is short both in time and in events, so bursts keep their shape when zoomed into. */
static void add_stretches(struct course *course)
{
    int64_t count = arrlen(course->events),
            stretches = sheet_limit(course->sheet, MOST_STRETCHES, LEAST_STRETCHES);
    int64_t longest = (course->step->header.end - course->step->header.start) / stretches;
    for (int64_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < MIN(count, first + count / stretches); end++) {
            if (course->events[end]->time - course->events[first]->time > longest)
                break;
        }
        add_stretch(course, first, end);
    }
}

cJSON *memory_course_json(struct sheet *sheet, const struct detail *step,
                          const struct memory *memory)
{
    struct course course = {sheet, step, .changes = cJSON_CreateArray()};
    array_for_each (event, step->blocks) {
        if (event->device == memory->device && event->level == memory->level)
            arrput(course.events, event);
    }
    restart(&course, memory);
    choose_holders(&course);
    const struct holding *totals = restart(&course, memory);
    if (totals)
        add_moment(&course,
                   MIN(step->header.start, course.events ? course.events[0]->time : INT64_MAX),
                   totals->bytes, totals->reserved);
    add_stretches(&course);

    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "step", profile_detail_number(sheet->profile, step));
    json_add_integer(object, "length", step->header.end - step->header.start);
    cJSON_AddBoolToObject(object, "hasTimes", !sheet->profile->recording.lacks_times);
    cJSON_AddBoolToObject(object, "isPartial", step->header.is_partial != 0);
    cJSON_AddItemToObject(object, "times", numbers_take(&course.times));
    cJSON_AddItemToObject(object, "allocated", numbers_take(&course.allocated));
    cJSON_AddItemToObject(object, "reserved", numbers_take(&course.reserved));
    cJSON_AddItemToObject(object, "changes", course.changes);
    if (!course.changes->child) {
        cJSON_Delete(object);
        object = NULL;
    }
    arrfree(course.events);
    map_free(&course.held);
    map_free(&course.listed);
    map_free(&course.changed);
    return object;
}
