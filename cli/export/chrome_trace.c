#include "cli/export/chrome_trace.h"

#include "cli/format/text.h"

static void add_micros(cJSON *event, const char *key, int64_t nanoseconds)
{
    cJSON_AddItemToObjectCS(event, key, cJSON_CreateRaw(text_micros(nanoseconds).text));
}

static cJSON *new_event(const char *phase, const char *name, int pid, int tid)
{
    cJSON *event = cJSON_CreateObject();
    cJSON_AddItemToObjectCS(event, "ph", cJSON_CreateStringReference(phase));
    cJSON_AddItemToObjectCS(event, "name", cJSON_CreateStringReference(name));
    cJSON_AddItemToObjectCS(event, "pid", json_integer(pid));
    cJSON_AddItemToObjectCS(event, "tid", json_integer(tid));
    return event;
}

static void write_event(struct canvas *canvas, cJSON *event)
{
    struct chrome_trace *trace = (struct chrome_trace *)canvas;
    if (trace->has_events)
        fputs(",\n", trace->output.stream);
    trace->has_events = true;
    json_write(trace->output.stream, event);
}

static void write_name(struct canvas *canvas, cJSON *event, const char *name)
{
    cJSON_AddStringToObject(cJSON_AddObjectToObject(event, "args"), "name", name);
    write_event(canvas, event);
}

static void write_process(struct canvas *canvas, int pid, const char *title)
{
    write_name(canvas, new_event("M", "process_name", pid, pid), title);
    cJSON *order = new_event("M", "process_sort_index", pid, pid);
    json_add_integer(cJSON_AddObjectToObject(order, "args"), "sort_index", pid);
    write_event(canvas, order);
}

static void write_lane(struct canvas *canvas, struct lane lane, const char *name)
{
    write_name(canvas, new_event("M", "thread_name", lane.pid, lane.tid), name);
}

static void write_slice(struct canvas *canvas, struct lane lane, const char *category,
                        const char *name, int64_t start, int64_t end, cJSON *args)
{
    cJSON *event = new_event("X", name, lane.pid, lane.tid);
    cJSON_AddItemToObjectCS(event, "cat", cJSON_CreateStringReference(category));
    add_micros(event, "ts", start);
    add_micros(event, "dur", end - start);
    if (args)
        cJSON_AddItemToObjectCS(event, "args", args);
    write_event(canvas, event);
}

static void write_flow_end(struct canvas *canvas, const char *phase, const char *name,
                           struct lane lane, int64_t time)
{
    cJSON *event = new_event(phase, name, lane.pid, lane.tid);
    cJSON_AddStringToObject(event, "cat", "flow");
    json_add_integer(event, "id", canvas->counts.flows);
    add_micros(event, "ts", time);
    if (*phase == 'f') /* binds to the slice around it, not to the next one */
        cJSON_AddStringToObject(event, "bp", "e");
    write_event(canvas, event);
}

static void write_flow(struct canvas *canvas, const char *name, struct lane from, int64_t from_time,
                       struct lane to, int64_t to_time)
{
    write_flow_end(canvas, "s", name, from, from_time);
    write_flow_end(canvas, "f", name, to, to_time);
}

static void write_counter(struct canvas *canvas, int pid, const char *name, const char *series,
                          int64_t time, int64_t value)
{
    cJSON *event = new_event("C", name, pid, pid);
    add_micros(event, "ts", time);
    json_add_integer(cJSON_AddObjectToObject(event, "args"), series, value);
    write_event(canvas, event);
}

int chrome_trace_open(struct chrome_trace *trace, const char *path, int64_t origin, cJSON *metadata,
                      struct error *error)
{
    static const struct canvas_form form = {write_process, write_lane, write_slice, write_flow,
                                            .counter = write_counter};
    *trace = (struct chrome_trace){.canvas = {&form, .origin = origin}};
    int status = output_open(&trace->output, path, error);
    if (status) {
        cJSON_Delete(metadata);
        return status;
    }
    fputs("{\"displayTimeUnit\":\"ns\",\"steptape\":", trace->output.stream);
    json_write(trace->output.stream, metadata);
    fputs(",\"traceEvents\":[\n", trace->output.stream);
    return 0;
}

int chrome_trace_close(struct chrome_trace *trace, struct timeline_counts *counts,
                       struct error *error)
{
    *counts = trace->canvas.counts;
    fputs("\n]}\n", trace->output.stream);
    return output_close(&trace->output, error);
}
