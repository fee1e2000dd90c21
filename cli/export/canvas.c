#include "cli/export/canvas.h"

#include "profile/base/containers.h"

int canvas_process(struct canvas *canvas, const char *title)
{
    canvas->form->process(canvas, ++canvas->process_count, title);
    return canvas->process_count;
}

static bool fits(const struct track *track, struct track_lane *lane, int64_t start, int64_t end)
{
    while (arrlen(lane->open_ends) && arrlast(lane->open_ends) <= start)
        (void)arrpop(lane->open_ends);
    return !arrlen(lane->open_ends) || (track->nests && end <= arrlast(lane->open_ends));
}

static struct lane place(struct canvas *canvas, struct track *track, int64_t start, int64_t end)
{
    int64_t index = 0;
    while (index < arrlen(track->lanes) && !fits(track, &track->lanes[index], start, end))
        index++;
    if (index == arrlen(track->lanes)) {
        int tid = !index && track->tid ? track->tid : FIRST_OWN_TID + canvas->own_tid_count++;
        arrput(track->lanes, (struct track_lane){.tid = tid});
        char *name = must_format("%s%s", track->name, index ? " (overlap)" : "");
        canvas->form->lane(canvas, (struct lane){track->pid, .tid = tid}, name);
        free(name);
    }
    arrput(track->lanes[index].open_ends, end);
    return (struct lane){track->pid, track->lanes[index].tid, canvas->counts.slices++};
}

struct lane canvas_slice(struct canvas *canvas, struct track *track, const char *category,
                         const char *name, int64_t start, int64_t end, cJSON *args)
{
    struct lane lane = place(canvas, track, start, end);
    canvas->form->slice(canvas, lane, category, name, start - canvas->origin, end - canvas->origin,
                        args);
    return lane;
}

void canvas_flow(struct canvas *canvas, const char *name, struct lane from, int64_t from_time,
                 struct lane to, int64_t to_time)
{
    canvas->counts.flows++;
    canvas->form->flow(canvas, name, from, from_time - canvas->origin, to,
                       to_time - canvas->origin);
}

void canvas_counter(struct canvas *canvas, int pid, const char *name, const char *series,
                    int64_t time, int64_t value)
{
    canvas->counts.counter_values++;
    canvas->form->counter(canvas, pid, name, series, time - canvas->origin, value);
}

void track_free(struct track *track)
{
    array_for_each (lane, track->lanes)
        arrfree(lane->open_ends);
    arrfree(track->lanes);
}

void timeline_counts_add_json(cJSON *object, const struct timeline_counts *counts)
{
    json_add_integer(object, "slices", counts->slices);
    json_add_integer(object, "flows", counts->flows);
    json_add_integer(object, "counter_values", counts->counter_values);
}
