#include "cli/export/merged_timeline.h"

#include "cli/export/timeline.h"

#include <inttypes.h>

/* An arrival is a collective's first kernel on one rank, on the common clock. */
struct arrival {
    int64_t key, start, end;
    struct lane lane;
};

struct label merged_timeline_clocks(const struct aligned_step *steps)
{
    int64_t error = 0;
    bool uses_collectives = false, uses_wall_clock = false;
    array_for_each (step, steps) {
        error = error == NONE || step->error_ns == NONE ? NONE : MAX(error, step->error_ns);
        uses_collectives |= step->alignment == ALIGNED_BY_COLLECTIVES;
        uses_wall_clock |= step->alignment == ALIGNED_BY_WALL_CLOCK;
    }
    if (uses_wall_clock)
        return text_label("Some ranks share no collective here and go by their hosts' wall clocks, "
                          "so the error is unknown.");
    if (!uses_collectives)
        return text_label("The ranks share one host's clock, so there is no error between them.");
    if (!error)
        return text_label(
            "Clocks are aligned by the ends of collectives, which then agree exactly.");
    return error == NONE
               ? text_label("Clocks are aligned by one collective, so the error is unknown.")
               : text_label("Clocks are aligned by the ends of collectives, which then "
                            "agree within %s.",
                            text_time(error).text);
}

void merged_timeline_add_json(cJSON *object, const struct aligned_step *steps)
{
    static const char *const methods[] = {"reference", "same_host", "collectives", "wall_clock"};
    bool is_simulated = false;
    cJSON *clocks = cJSON_AddArrayToObject(object, "clocks");
    cJSON *lost = cJSON_AddObjectToObject(object, "lost");
    array_for_each (step, steps) {
        const struct profile *profile = step->profile;
        cJSON *clock = json_append_object(clocks);
        json_add_if_known(clock, "rank", profile->process.rank);
        cJSON_AddStringToObject(clock, "aligned_by", methods[step->alignment]);
        json_add_integer(clock, "offset_ns", step->offset);
        json_add_if_known(clock, "error_ns", step->error_ns);
        is_simulated |= profile_is_simulated(profile);
        array_for_each (loss, profile->losses) {
            const char *cause = profile_text(profile, loss->cause);
            cJSON *sum = cJSON_GetObjectItemCaseSensitive(lost, cause);
            sum = sum ? sum : cJSON_AddNumberToObject(lost, cause, 0);
            cJSON_SetNumberValue(sum, sum->valuedouble + (double)loss->count);
        }
    }
    cJSON_AddBoolToObject(object, "simulated", is_simulated);
}

static void add_arrivals(struct arrival **arrivals, const struct aligned_step *step,
                         const struct lane *lanes)
{
    const struct detail *detail = step->step;
    struct map by_start = {0};
    array_for_each (work, detail->work) {
        if (work->exec != NONE &&
            step->profile->nodes[detail->execs[work->exec].node].is_collective)
            map_put(&by_start, work->start, work - detail->work);
    }
    array_for_each (row, step->collectives) {
        int64_t key = step->matches[row - step->collectives].key;
        int64_t work = row->device_events ? map_get(&by_start, row->device_start, NONE) : NONE;
        if (key && work != NONE)
            arrput(*arrivals,
                   ((struct arrival){key, row->device_start + step->offset,
                                     detail->work[work].end + step->offset, lanes[work]}));
    }
    map_free(&by_start);
}

static int by_key_and_latest_first(const void *a, const void *b)
{
    const struct arrival *x = a, *y = b;
    return ORDER(x->key, y->key) ?: ORDER(y->start, x->start) ?: ORDER(x->lane.pid, y->lane.pid);
}

/* Flows go from the last rank to each that waited for it, and to it from each that had finished. */
static struct longest_wait draw_collectives(struct canvas *canvas, struct arrival *arrivals)
{
    array_sort(arrivals, by_key_and_latest_first);
    struct longest_wait longest = {0};
    const struct arrival *last = NULL;
    array_for_each (other, arrivals) {
        if (!last || last->key != other->key) {
            last = other;
        } else if (last->start < other->end) {
            canvas_flow(canvas, "collective", last->lane, last->start, other->lane, last->start);
            if (last->start - other->start > longest.end - longest.start)
                longest = (struct longest_wait){other->start, last->start};
        } else {
            canvas_flow(canvas, "collective", other->lane, other->start, last->lane, last->start);
        }
    }
    return longest;
}

int64_t merged_timeline_earliest_time(const struct aligned_step *steps)
{
    int64_t time = INT64_MAX;
    array_for_each (step, steps)
        time = MIN(time, timeline_earliest_time(step->step) + step->offset);
    return time;
}

struct longest_wait merged_timeline_draw(struct canvas *canvas, const struct aligned_step *steps)
{
    int64_t origin = canvas->origin;
    struct arrival *arrivals = NULL;
    array_for_each (step, steps) {
        canvas->origin = origin - step->offset;
        struct lane *lanes =
            timeline_draw(canvas, text_label("rank %" PRId64 " ", step->profile->process.rank).text,
                          step->profile, step->step);
        add_arrivals(&arrivals, step, lanes);
        free(lanes);
    }
    canvas->origin = origin;
    struct longest_wait longest = draw_collectives(canvas, arrivals);
    arrfree(arrivals);
    return longest;
}

int merged_timeline_write(const char *path, const struct aligned_step *steps,
                          struct timeline_counts *counts, struct error *error)
{
    int64_t origin = merged_timeline_earliest_time(steps);
    cJSON *metadata = cJSON_CreateObject();
    json_add_integer(metadata, "step", profile_detail_number(steps->profile, steps->step));
    json_add_integer(metadata, "origin_ns", origin);
    merged_timeline_add_json(metadata, steps);
    struct chrome_trace trace;
    int status = chrome_trace_open(&trace, path, origin, metadata, error);
    if (status)
        return status;
    (void)merged_timeline_draw(&trace.canvas, steps);
    return chrome_trace_close(&trace, counts, error);
}
