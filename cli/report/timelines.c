/* Makes the timelines of one process: its kept steps, and the moment that shows each finding.
 * Steps are drawn in order of importance for as long as there is room. The others are only listed.
 */
#include "cli/export/timeline.h"
#include "cli/report/packing.h"
#include "cli/report/sections.h"
#include "cli/views/kept.h"
#include "profile/analysis/findings/moments.h"

enum {
    MOST_LISTED_STEPS = 128,
    LISTED_STEP_BYTES = 160,
    /* A kernel is drawn twice, and the critical path has most ops again. */
    SLICES_PER_ITEM = 2,
    /* While a job's exit waits, the steps that nothing singles out get this part of the room. */
    ORDINARY_FRACTION = 4,
    /* A step that would have to shrink by more than this is drawn only if it is the first. */
    MOST_SHRINKING = 8,
};

static const enum keep_reason foremost_reasons[] = {KEEP_UNFINISHED, KEEP_TYPICAL, KEEP_SLOWEST,
                                                    KEEP_PEAK_MEMORY};
static const enum keep_reason further_reasons[] = {KEEP_BEFORE_FAILURE, KEEP_WANTED, KEEP_SLOW,
                                                   KEEP_NEW_SEQUENCE,   KEEP_RECENT, KEEP_FIRST};

static void want(const struct detail ***steps, const struct detail *step)
{
    if (step && arrlen(*steps) < MOST_LISTED_STEPS)
        array_find_or_add(each, *steps, *each == step, step);
}

static void want_kept_for(const struct detail ***steps, const struct profile *profile,
                          const enum keep_reason *reasons, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        array_for_each (step, profile->kept)
            want(steps, step->header.reasons & reasons[i] ? step : NULL);
    }
}

/* Times count from the drawing's origin. */
static void add_moments(cJSON *list, const struct detail ***steps, const struct profile *profile,
                        const struct findings *findings, int64_t process)
{
    static const char *const kinds[MOMENT_KIND_COUNT] = {
        "step",           "lost_time", "work",     "op",      "allocation",
        "failed_request", "suspect",   "suspects", "last_op", "end"};
    array_for_each (finding, findings->all) {
        if (finding->process != process)
            continue;
        struct moment moment = finding_moment(findings, finding, profile);
        if (!moment.step)
            continue;
        want(steps, moment.step);
        int64_t origin = timeline_earliest_time(moment.step);
        cJSON *object = json_append_object(list);
        json_add_integer(object, "finding", finding - findings->all);
        json_add_integer(object, "step", profile_detail_number(profile, moment.step));
        cJSON_AddStringToObject(object, "kind", kinds[moment.kind]);
        json_add_integer(object, "start", moment.start - origin);
        json_add_integer(object, "end", moment.end - origin);
    }
}

static cJSON *drawing_of(const struct profile *profile, const struct detail *step, int64_t *room)
{
    struct page_canvas page;
    page_canvas_init(&page, timeline_earliest_time(step));
    free(timeline_draw(&page.canvas, "", profile, step));
    cJSON *drawing = packing_of(&page, room);
    page_canvas_free(&page);
    return drawing;
}

static cJSON *step_json(const struct sheet *sheet, const struct detail *detail)
{
    const struct step *step = profile_step_of(sheet->profile, detail);
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "step", profile_detail_number(sheet->profile, detail));
    json_add_integer(object, "length",
                     step ? step_time(sheet->profile, step)
                          : profile_seen_until(sheet->profile, detail) - detail->header.start);
    cJSON_AddBoolToObject(object, "isStep", step != NULL);
    cJSON_AddBoolToObject(object, "isPartial", detail->header.is_partial != 0);
    cJSON_AddBoolToObject(object, "lacksOps", step && step->lacks_ops);
    cJSON_AddBoolToObject(object, "lacksKernels",
                          detail->header.lacks_kernels || (step && step->lacks_kernels));
    json_add(object, "reasons", kept_reasons_json(detail));
    /* With --step-marker, the steps differ from those that the run's timelines show. */
    char *timeline = sheet->step_marker ? NULL : sheet->find_timeline(sheet->profile, detail);
    json_add_text(object, "timeline", timeline ? timeline : "");
    free(timeline);
    return object;
}

cJSON *section_timelines(const struct sheet *sheet, const struct findings *findings,
                         int64_t process, int64_t room)
{
    const struct profile *profile = sheet->profile;
    cJSON *object = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(object, "steps");
    cJSON *moments = cJSON_AddArrayToObject(object, "moments");
    const struct detail **steps = NULL;
    int64_t foremost = 0;
    if (!profile->recording.lacks_times) {
        add_moments(moments, &steps, profile, findings, process);
        want_kept_for(&steps, profile, foremost_reasons, COUNT_OF(foremost_reasons));
        foremost = arrlen(steps);
        want_kept_for(&steps, profile, further_reasons, COUNT_OF(further_reasons));
    }
    int64_t listed = MIN(arrlen(steps), MAX(foremost, room / 4 / LISTED_STEP_BYTES));
    int64_t ordinary_room = sheet->delays_exit ? room / ORDINARY_FRACTION : room;
    room -= listed * LISTED_STEP_BYTES;
    for (int64_t i = 0; i < listed; i++) {
        room = i == foremost ? MIN(room, ordinary_room) : room;
        /* Each of the foremost steps leaves a third of the room to those after it. */
        int64_t share = i + 1 < foremost ? room * 2 / 3 : room, left = share;
        int64_t likely = detail_size(steps[i]) * SLICES_PER_ITEM * PACKED_SLICE_BYTES;
        bool is_drawn = !i || likely <= share * (i < foremost ? MOST_SHRINKING : 1);
        cJSON *step = step_json(sheet, steps[i]);
        json_add(step, "drawing", is_drawn ? drawing_of(profile, steps[i], &left) : NULL);
        cJSON_AddItemToArray(list, step);
        room -= share - left;
    }
    json_add_integer(object, "unlisted", steps ? arrlen(profile->kept) - listed : 0);
    arrfree(steps);
    return object;
}
