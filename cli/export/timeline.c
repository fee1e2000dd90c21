#include "cli/export/timeline.h"

#include "cli/export/timeline_links.h"
#include "cli/export/timeline_memory.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "profile/base/map.h"
#include "profile/base/radix_sort.h"
#include "profile/frameworks/kernel_names.h"

#include <inttypes.h>

/* Something to draw. Those of one group share a track. */
struct item {
    int64_t group, start, end;
    int64_t index; /* of a span or piece of work; past the spans, of a call */
};

static int by_group_and_time(const void *a, const void *b)
{
    const struct item *x = a, *y = b;
    if (x->group != y->group)
        return ORDER(x->group, y->group);
    if (x->start != y->start)
        return ORDER(x->start, y->start);
    return x->end != y->end ? ORDER(y->end, x->end) : ORDER(x->index, y->index);
}

static void add_exec(cJSON *args, const struct timeline *timeline, const struct exec *exec)
{
    const struct profile *profile = timeline->profile;
    cJSON_AddStringToObject(args, exec->is_scope ? "scope" : "node",
                            profile_node_name(profile, exec->node));
    if (exec->source)
        cJSON_AddStringToObject(args, "source", profile_text(profile, exec->source));
    if (exec->traits & EXEC_RECOMPUTED)
        cJSON_AddTrueToObject(args, "recomputed");
    if (exec->traits & EXEC_COMPILED)
        cJSON_AddTrueToObject(args, "compiled");
    if (!exec->has_transfer)
        return;
    if (exec->group)
        cJSON_AddStringToObject(args, "group", profile_text(profile, exec->group));
    if (exec->sequence >= 0)
        json_add_integer(args, "sequence", exec->sequence);
    if (exec->bytes >= 0)
        json_add_integer(args, "collective_bytes", exec->bytes);
}

static void draw_span(struct timeline *timeline, struct track *track, const struct span *span)
{
    cJSON *args = span->exec != NONE || span->shapes || span->kind == TAPE_SPAN_API_OP
                      ? cJSON_CreateObject()
                      : NULL;
    if (span->exec != NONE)
        add_exec(args, timeline, &timeline->step->execs[span->exec]);
    if (span->shapes)
        cJSON_AddStringToObject(args, "shapes", profile_text(timeline->profile, span->shapes));
    if (span->kind == TAPE_SPAN_API_OP) {
        json_add_integer(args, "scheduled_rel_ns", -span->waited);
        if (span->compute_start)
            json_add_integer(args, "compute_start_rel_ns", span->compute_start - span->start);
        if (span->compute_end)
            json_add_integer(args, "compute_end_rel_ns", span->compute_end - span->start);
    }
    bool is_range = span->kind == TAPE_SPAN_LABEL || span->kind == TAPE_SPAN_RANGE;
    timeline->span_lanes[span - timeline->step->spans] = chrome_trace_slice(
        timeline->trace, track, is_range ? "range" : "op",
        profile_text(timeline->profile, span->name), span->start, span->end, args);
}

static struct map names_by_thread(const struct profile *profile)
{
    struct map names = {0};
    array_for_each (entry, profile->threads) {
        if (entry->name)
            map_put(&names, entry->thread, entry->name);
    }
    return names;
}

static struct track thread_track(const struct profile *profile, const struct map *names, int pid,
                                 int64_t thread)
{
    string_id name = map_get(names, thread, 0);
    struct track track = {
        .pid = pid, .name = name ? profile_text(profile, name) : "thread", .nests = true};
    track.tid = thread > 0 && thread < FIRST_OWN_TID ? (int)thread : 0;
    return track;
}

static void draw_step_bar(struct timeline *timeline, int pid)
{
    const struct detail_header *header = &timeline->step->header;
    int64_t number = profile_detail_number(timeline->profile, timeline->step);
    struct label name =
        timeline->profile->steps
            ? text_label("step %" PRId64 "%s", number, header->row == NONE ? " (unfinished)" : "")
            : text_label("whole recording");
    struct track track = {.pid = pid, .name = "steps"};
    chrome_trace_slice(timeline->trace, &track, "step", name.text, header->start, header->end,
                       NULL);
    track_free(&track);
}

static void draw_host(struct timeline *timeline)
{
    const struct detail *step = timeline->step;
    char *title = must_format("%shost", timeline->prefix);
    int pid = chrome_trace_process(timeline->trace, title);
    free(title);
    draw_step_bar(timeline, pid);
    timeline_draw_critical_path(timeline, pid);

    struct item *items = NULL;
    array_for_each (span, step->spans)
        arrput(items, ((struct item){span->thread, span->start, span->end, span - step->spans}));
    array_for_each (call, step->calls)
        arrput(items, ((struct item){call->thread, call->start, call->end,
                                     arrlen(step->spans) + (call - step->calls)}));
    array_sort(items, by_group_and_time);

    struct map names = names_by_thread(timeline->profile);
    for (int64_t i = 0; i < arrlen(items);) {
        int64_t thread = items[i].group;
        struct track track = thread_track(timeline->profile, &names, pid, thread);
        /* Threads on different hosts can have one id. */
        track.tid = *timeline->prefix ? 0 : track.tid;
        for (; i < arrlen(items) && items[i].group == thread; i++) {
            int64_t call = items[i].index - arrlen(step->spans);
            if (call < 0)
                draw_span(timeline, &track, &step->spans[items[i].index]);
            else
                timeline->call_lanes[call] =
                    chrome_trace_slice(timeline->trace, &track, "call",
                                       profile_text(timeline->profile, step->calls[call].name),
                                       items[i].start, items[i].end, NULL);
        }
        track_free(&track);
    }
    map_free(&names);
    arrfree(items);
}

static void add_dimensions(cJSON *args, const char *key, const int64_t dimensions[3])
{
    char text[80];
    snprintf(text, sizeof(text), "%" PRId64 " x %" PRId64 " x %" PRId64, dimensions[0],
             dimensions[1], dimensions[2]);
    if (dimensions[0])
        cJSON_AddStringToObject(args, key, text);
}

static cJSON *work_args(const struct timeline *timeline, const struct work *work)
{
    cJSON *args = cJSON_CreateObject();
    if (work->exec != NONE)
        add_exec(args, timeline, &timeline->step->execs[work->exec]);
    if (work->kind != TAPE_KERNEL && work->bytes >= 0)
        json_add_integer(args, "bytes", work->bytes);
    add_dimensions(args, "grid", work->grid);
    add_dimensions(args, "block", work->block);
    return args;
}

/* The groups of a GPU's items, in the order of their tracks. Streams lie between these two. */
#define ALL_STREAMS INT64_MIN
#define PEER_COPIES INT64_MAX

/* stream:all names work by its op, and a stream by its kernel. */
static void draw_work(struct timeline *timeline, struct track *track, const struct item *item)
{
    static const char *const categories[] = {"stream_kernel", "stream_copy", "stream_memset"};
    const struct profile *profile = timeline->profile;
    const struct work *work = &timeline->step->work[item->index];
    const char *category = item->group == ALL_STREAMS   ? "stream_all"
                           : item->group == PEER_COPIES ? "peer_copy"
                                                        : categories[work->kind];
    const char *name =
        kernel_demangled_once(&timeline->kernel_names, &profile->strings, work->name);
    if (item->group == ALL_STREAMS && work->exec != NONE)
        name = profile_text(profile, profile->nodes[timeline->step->execs[work->exec].node].op);
    struct lane lane = chrome_trace_slice(timeline->trace, track, category, name, work->start,
                                          work->end, work_args(timeline, work));
    if (item->group != ALL_STREAMS)
        (item->group == PEER_COPIES ? timeline->peer_lanes : timeline->work_lanes)[item->index] =
            lane;
}

static struct item *items_on(const struct detail *step, int64_t device)
{
    struct item *items = NULL;
    array_for_each (work, step->work) {
        struct item item = {PEER_COPIES, work->start, work->end, work - step->work};
        if (work_peer(work) == device)
            arrput(items, item);
        if (work->device != device)
            continue;
        item.group = ALL_STREAMS;
        arrput(items, item);
        item.group = (uint32_t)work->stream;
        arrput(items, item);
    }
    array_sort(items, by_group_and_time);
    return items;
}

static void draw_device(struct timeline *timeline, int64_t device)
{
    const char *model = "";
    array_for_each (known, timeline->profile->devices)
        model = known->device == device ? profile_text(timeline->profile, known->name) : model;
    char *title = must_format("%s%s %s%s", timeline->prefix, text_device(device).text, model,
                              profile_is_simulated(timeline->profile) ? " (SIMULATED)" : "");
    int pid = chrome_trace_process(timeline->trace, title);
    free(title);

    struct item *items = items_on(timeline->step, device);
    for (int64_t i = 0; i < arrlen(items);) {
        int64_t group = items[i].group;
        char stream[48];
        snprintf(stream, sizeof(stream), "stream:%" PRId64, group);
        struct track track = {.pid = pid,
                              .name = group == ALL_STREAMS   ? "stream:all"
                                      : group == PEER_COPIES ? "copies with other GPUs"
                                                             : stream};
        for (; i < arrlen(items) && items[i].group == group; i++)
            draw_work(timeline, &track, &items[i]);
        track_free(&track);
    }
    arrfree(items);
}

static void draw_devices(struct timeline *timeline)
{
    struct map devices = {0};
    array_for_each (work, timeline->step->work) {
        map_put(&devices, work->device, true);
        if (work_peer(work) != NONE)
            map_put(&devices, work_peer(work), true);
    }
    struct map_entry *in_order = map_entries(&devices);
    array_sort_by_key(in_order);
    array_for_each (device, in_order)
        draw_device(timeline, device->key);
    arrfree(in_order);
    map_free(&devices);
}

int64_t timeline_earliest_time(const struct detail *step)
{
    int64_t time = step->header.start;
    array_for_each (work, step->work)
        time = MIN(time, work->start);
    array_for_each (block, step->blocks)
        time = MIN(time, block->time);
    return time;
}

struct lane *timeline_draw(struct chrome_trace *trace, const char *prefix,
                           const struct profile *profile, const struct detail *step)
{
    struct timeline timeline = {.trace = trace, .profile = profile, .step = step, .prefix = prefix};
    timeline.span_lanes = must_calloc(arrlen(step->spans), sizeof(struct lane));
    timeline.call_lanes = must_calloc(arrlen(step->calls), sizeof(struct lane));
    timeline.work_lanes = must_calloc(arrlen(step->work), sizeof(struct lane));
    timeline.peer_lanes = must_calloc(arrlen(step->work), sizeof(struct lane));
    draw_host(&timeline);
    draw_devices(&timeline);
    timeline_draw_flows(&timeline);
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            timeline_draw_memory(trace, prefix, profile, step, memory,
                                 timeline_earliest_time(step));
    }
    free(timeline.span_lanes);
    free(timeline.call_lanes);
    free(timeline.peer_lanes);
    kernel_names_free(timeline.kernel_names);
    return timeline.work_lanes;
}

int timeline_open(struct chrome_trace *trace, const char *path, const struct profile *profile,
                  int64_t number, int64_t origin, struct error *error)
{
    cJSON *metadata = cJSON_CreateObject();
    json_add_integer(metadata, "step", number);
    json_add_integer(metadata, "origin_ns", origin);
    caveats_add_json(metadata, profile);
    return chrome_trace_open(trace, path, origin, metadata, error);
}

int timeline_write(const char *path, const struct profile *profile, const struct detail *step,
                   struct timeline_counts *counts, struct error *error)
{
    struct chrome_trace trace;
    int status = timeline_open(&trace, path, profile, profile_detail_number(profile, step),
                               timeline_earliest_time(step), error);
    if (status)
        return status;
    free(timeline_draw(&trace, "", profile, step));
    return chrome_trace_close(&trace, counts, error);
}
