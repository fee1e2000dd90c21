#include "cli/report/ranks_timeline.h"

#include "cli/export/merged_timeline.h"
#include "cli/report/packing.h"

int64_t ranks_timeline_choose_step(const struct findings *findings, const struct profile *first)
{
    if (findings_died_or_hung(findings))
        return LAST_KEPT_STEP;
    int64_t median = run_times_of(first).median_ns, best = LAST_KEPT_STEP, nearest = INT64_MAX;
    bool has_ops = false;
    array_for_each (kept, first->kept) {
        const struct step *step = profile_step_of(first, kept);
        if (!step || !profile_is_timed(first, step) ||
            !(kept->header.reasons & (KEEP_FIRST | KEEP_RECENT)))
            continue;
        bool is_whole = step->step_class == profile_averaged_class(first);
        int64_t distance = llabs(step_time(first, step) - median);
        if (is_whole > has_ops || (is_whole == has_ops && distance < nearest)) {
            best = step->number;
            nearest = distance;
            has_ops = is_whole;
        }
    }
    return best;
}

const struct detail *ranks_timeline_step(const struct profile *profile, int64_t number)
{
    if (number != LAST_KEPT_STEP)
        return profile_kept_step(profile, number);
    return arrlen(profile->kept) ? &arrlast(profile->kept) : NULL;
}

static int by_rank(const void *a, const void *b)
{
    const struct aligned_step *x = a, *y = b;
    return ORDER(x->profile->process.rank, y->profile->process.rank);
}

static cJSON *timeline_json(const struct aligned_step *steps, int64_t number, int64_t room)
{
    int64_t origin = merged_timeline_earliest_time(steps);
    struct page_canvas page;
    page_canvas_init(&page, origin);
    struct longest_wait wait = merged_timeline_draw(&page.canvas, steps);
    cJSON *drawing = packing_of(&page, &room);
    page_canvas_free(&page);
    if (!drawing)
        return NULL;
    cJSON *object = cJSON_CreateObject();
    json_add_if_known(object, "step", number);
    json_add_integer(object, "ranks", arrlen(steps));
    cJSON_AddBoolToObject(object, "isPartial",
                          array_find(step, steps, step->step->header.is_partial) != NULL);
    cJSON_AddStringToObject(object, "clocks", merged_timeline_clocks(steps).text);
    json_add(object, "drawing", drawing);
    if (wait.end > wait.start) {
        cJSON *moment = cJSON_AddObjectToObject(object, "wait");
        cJSON_AddStringToObject(moment, "kind", "wait");
        json_add_integer(moment, "start", wait.start - origin);
        json_add_integer(moment, "end", wait.end - origin);
    }
    return object;
}

cJSON *ranks_timeline_of(const struct profile **profiles, int64_t number, int64_t room)
{
    struct aligned_step *steps = NULL;
    bool has_rank_twice = false;
    for (int64_t i = 0; i < arrlen(profiles); i++) {
        const struct profile *profile = profiles[i];
        const struct detail *step = ranks_timeline_step(profile, number);
        if (!step || profile->process.rank == NONE || profile->recording.lacks_times)
            continue;
        has_rank_twice |=
            array_find(other, steps, other->profile->process.rank == profile->process.rank) != NULL;
        arrput(steps, ((struct aligned_step){profile, .step = step}));
    }
    cJSON *object = NULL;
    if (arrlen(steps) > 1 && !has_rank_twice) {
        array_sort(steps, by_rank);
        clocks_align(steps);
        object = timeline_json(steps, number, room);
    }
    aligned_steps_free(steps);
    return object;
}
