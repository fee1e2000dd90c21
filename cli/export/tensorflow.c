#include "cli/export/tensorflow.h"

#include "cli/export/timeline.h"

int tensorflow_write(const char *path, struct model *model, enum model_format format, int64_t step,
                     struct error *error)
{
    struct output output;
    int status = output_open(&output, path, error);
    if (status)
        return status;
    model_export(output.stream, model, format, step);
    return output_close(&output, error);
}

struct drawing {
    struct chrome_trace trace;
    struct track track; /* of the latest group */
    struct lane *lanes; /* by slice */
};

static void draw_group(void *context, const char *title)
{
    struct drawing *drawing = context;
    track_free(&drawing->track);
    drawing->track =
        (struct track){.pid = canvas_process(&drawing->trace.canvas, title), .name = "ops"};
}

static void draw_slice(void *context, const struct model_slice *slice)
{
    struct drawing *drawing = context;
    cJSON *args = cJSON_CreateObject();
    if (slice->op)
        cJSON_AddStringToObject(args, "op", slice->op);
    if (slice->kernel)
        cJSON_AddStringToObject(args, "kernel", slice->kernel);
    if (slice->thread)
        json_add_integer(args, "thread", slice->thread);
    if (slice->output_bytes)
        json_add_integer(args, "output_bytes", slice->output_bytes);
    arrput(drawing->lanes, canvas_slice(&drawing->trace.canvas, &drawing->track, slice->category,
                                        slice->name, slice->start, slice->end, args));
}

static void draw_flow(void *context, const char *name, int64_t from, int64_t from_time, int64_t to,
                      int64_t to_time)
{
    struct drawing *drawing = context;
    canvas_flow(&drawing->trace.canvas, name, drawing->lanes[from], from_time, drawing->lanes[to],
                to_time);
}

static void draw_counter(void *context, const char *name, const char *series, int64_t time,
                         int64_t value)
{
    struct drawing *drawing = context;
    canvas_counter(&drawing->trace.canvas, drawing->track.pid, name, series, time, value);
}

int tensorflow_write_timeline(const char *path, const struct model *model, int64_t step,
                              const struct profile *profile, struct timeline_counts *counts,
                              struct error *error)
{
    struct drawing drawing = {0};
    int status =
        timeline_open(&drawing.trace, path, profile, step, model_step_start_ns(model, step), error);
    if (status)
        return status;
    model_draw(model, step,
               &(struct model_canvas){&drawing, draw_group, draw_slice, draw_flow, draw_counter});
    track_free(&drawing.track);
    arrfree(drawing.lanes);
    return chrome_trace_close(&drawing.trace, counts, error);
}
