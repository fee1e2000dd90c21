#include "cli/export/chrome_trace.h"

#include "cli/format/text.h"
#include "profile/base/containers.h"

int chrome_trace_open(struct chrome_trace *trace, const char *path, int64_t origin, cJSON *metadata,
                      struct error *error)
{
    *trace = (struct chrome_trace){.origin = origin, .next_pid = 1, .next_tid = FIRST_OWN_TID};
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
    *counts = trace->counts;
    fputs("\n]}\n", trace->output.stream);
    return output_close(&trace->output, error);
}

static void add_micros(cJSON *event, const char *key, int64_t nanoseconds)
{
    cJSON_AddItemToObjectCS(event, key, cJSON_CreateRaw(text_micros(nanoseconds).text));
}

static cJSON *new_event(const char *phase, const char *name, struct lane lane)
{
    cJSON *event = cJSON_CreateObject();
    cJSON_AddItemToObjectCS(event, "ph", cJSON_CreateStringReference(phase));
    cJSON_AddItemToObjectCS(event, "name", cJSON_CreateStringReference(name));
    cJSON_AddItemToObjectCS(event, "pid", json_integer(lane.pid));
    cJSON_AddItemToObjectCS(event, "tid", json_integer(lane.tid));
    return event;
}

static void write_event(struct chrome_trace *trace, cJSON *event)
{
    if (trace->has_events)
        fputs(",\n", trace->output.stream);
    trace->has_events = true;
    json_write(trace->output.stream, event);
}

static void write_name(struct chrome_trace *trace, const char *kind, struct lane lane,
                       const char *name)
{
    cJSON *event = new_event("M", kind, lane);
    cJSON_AddStringToObject(cJSON_AddObjectToObject(event, "args"), "name", name);
    write_event(trace, event);
}

int chrome_trace_process(struct chrome_trace *trace, const char *title)
{
    int pid = trace->next_pid++;
    write_name(trace, "process_name", (struct lane){pid, pid}, title);
    cJSON *order = new_event("M", "process_sort_index", (struct lane){pid, pid});
    json_add_integer(cJSON_AddObjectToObject(order, "args"), "sort_index", pid);
    write_event(trace, order);
    return pid;
}

static bool fits(const struct track *track, struct track_lane *lane, int64_t start, int64_t end)
{
    while (arrlen(lane->open_ends) && arrlast(lane->open_ends) <= start)
        (void)arrpop(lane->open_ends);
    return !arrlen(lane->open_ends) || (track->nests && end <= arrlast(lane->open_ends));
}

static struct lane place(struct chrome_trace *trace, struct track *track, int64_t start,
                         int64_t end)
{
    int64_t index = 0;
    while (index < arrlen(track->lanes) && !fits(track, &track->lanes[index], start, end))
        index++;
    if (index == arrlen(track->lanes)) {
        arrput(track->lanes,
               (struct track_lane){.tid = !index && track->tid ? track->tid : trace->next_tid++});
        char *name = must_format("%s%s", track->name, index ? " (overlap)" : "");
        write_name(trace, "thread_name", (struct lane){track->pid, arrlast(track->lanes).tid},
                   name);
        free(name);
    }
    arrput(track->lanes[index].open_ends, end);
    return (struct lane){track->pid, track->lanes[index].tid};
}

struct lane chrome_trace_slice(struct chrome_trace *trace, struct track *track,
                               const char *category, const char *name, int64_t start, int64_t end,
                               cJSON *args)
{
    struct lane lane = place(trace, track, start, end);
    cJSON *event = new_event("X", name, lane);
    cJSON_AddItemToObjectCS(event, "cat", cJSON_CreateStringReference(category));
    add_micros(event, "ts", start - trace->origin);
    add_micros(event, "dur", end - start);
    if (args)
        cJSON_AddItemToObjectCS(event, "args", args);
    write_event(trace, event);
    trace->counts.slices++;
    return lane;
}

static void write_flow_end(struct chrome_trace *trace, const char *phase, const char *name,
                           struct lane lane, int64_t time)
{
    cJSON *event = new_event(phase, name, lane);
    cJSON_AddStringToObject(event, "cat", "flow");
    json_add_integer(event, "id", trace->counts.flows);
    add_micros(event, "ts", time - trace->origin);
    if (*phase == 'f') /* binds to the slice around it, not to the next one */
        cJSON_AddStringToObject(event, "bp", "e");
    write_event(trace, event);
}

void chrome_trace_flow(struct chrome_trace *trace, const char *name, struct lane from,
                       int64_t from_time, struct lane to, int64_t to_time)
{
    trace->counts.flows++;
    write_flow_end(trace, "s", name, from, from_time);
    write_flow_end(trace, "f", name, to, to_time);
}

void chrome_trace_counter(struct chrome_trace *trace, int pid, const char *name, const char *series,
                          int64_t time, int64_t value)
{
    cJSON *event = new_event("C", name, (struct lane){pid, pid});
    add_micros(event, "ts", time - trace->origin);
    json_add_integer(cJSON_AddObjectToObject(event, "args"), series, value);
    write_event(trace, event);
    trace->counts.counter_values++;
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
