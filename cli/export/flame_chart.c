#include "cli/export/flame_chart.h"

#include "cli/views/caveats.h"

#include <errno.h>

int flame_chart_write(const char *path, const struct view *view, struct timeline_counts *counts,
                      struct error *error)
{
    const struct profile *profile = view->profile;
    if (profile->recording.lacks_times)
        return error_set(
            error, -ENODATA,
            "%s has no times, which a flame chart needs; `steptape memory` shows what it holds",
            profile->origin);
    struct chrome_trace trace;
    cJSON *metadata = cJSON_CreateObject();
    cJSON_AddStringToObject(metadata, "view", view_names[view->kind]);
    caveats_add_json(metadata, profile);
    int status = chrome_trace_open(&trace, path, 0, metadata, error);
    if (status)
        return status;
    struct track track = {.pid = canvas_process(&trace.canvas, profile_is_simulated(profile)
                                                                   ? "flame chart (SIMULATED)"
                                                                   : "flame chart"),
                          .name = view_names[view->kind],
                          .nests = true};
    /* What each row has left for the rows under it. Rounding could make them overrun it. */
    struct room {
        int64_t start, end;
    } *rooms = must_calloc(arrlen(view->rows), sizeof(*rooms)), whole = {0, INT64_MAX};
    array_for_each (row, view->rows) {
        const struct amounts *total = &row->total;
        struct room *parent = row->parent == NONE ? &whole : &rooms[row->parent],
                    *room = &rooms[row - view->rows];
        int64_t ns = view_value(view, total, FIGURE_EXEC);
        *room = (struct room){parent->start,
                              parent->start + MAX(MIN(ns, parent->end - parent->start), 0)};
        parent->start = room->end;
        if (room->end == room->start)
            continue;
        cJSON *args = cJSON_CreateObject();
        for (int i = 0; i < FIGURE_COUNT; i++) {
            if (total->shown[i])
                json_add_integer(args, figure_key(i), total->shown[i]);
        }
        canvas_slice(&trace.canvas, &track, "Op", row->name, room->start, room->end, args);
    }
    free(rooms);
    track_free(&track);
    return chrome_trace_close(&trace, counts, error);
}
