#include "cli/export/timeline.h"

#include "cli/export/slice_args.h"
#include "cli/export/timeline_memory.h"
#include "cli/export/timeline_samples.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "profile/analysis/critical_path.h"
#include "profile/analysis/dependencies.h"
#include "profile/analysis/time_words.h"
#include "profile/base/map.h"
#include "profile/base/radix_sort.h"
#include "profile/frameworks/kernel_names.h"
#include "profile/reduce/host/host_activity.h"

#include <inttypes.h>

/* This is one step while it is drawn. Lanes go index for index with its arrays. */
struct timeline {
    struct canvas *canvas;
    const struct profile *profile;
    const struct detail *step;
    const char *prefix; /* of each process's title */
    struct lane *span_lanes, *call_lanes;
    struct lane *work_lanes, *peer_lanes; /* on its stream, and on the other GPU of a copy */
    char **kernel_names;                  /* demangled, by string id */
    struct slice_args args;
};

/* An item is a slice to be drawn. Its group is a thread or a stream, and has one track. */
struct item {
    int64_t group, start, end;
    int64_t index; /* of a span or piece of work; past the spans, of a call */
};

static int by_group_and_time(const void *a, const void *b)
{
    const struct item *x = a, *y = b;
    if (x->group != y->group)
        return ORDER(x->group, y->group);
    return ORDER(x->start, y->start) ?: ORDER(y->end, x->end) ?: ORDER(x->index, y->index);
}

/* What never ended, as in a hang, lasts for as long as the process was seen. */
static int64_t end_if_open(const struct timeline *timeline, int64_t thread, string_id name,
                           int64_t start, int64_t end)
{
    const struct detail *step = timeline->step;
    bool is_open =
        step->header.row == NONE && array_find(open, timeline->profile->open_spans,
                                               open->thread == thread && open->name == name &&
                                                   MAX(open->start, step->header.start) == start);
    return is_open ? MAX(end, profile_seen_until(timeline->profile, step)) : end;
}

static int64_t end_of_span(const struct timeline *timeline, const struct span *span)
{
    return end_if_open(timeline, span->thread, span->name, span->start, span->end);
}

static int64_t end_of_call(const struct timeline *timeline, const struct call *call)
{
    return end_if_open(timeline, call->thread, call->name, call->start, call->end);
}

static void draw_span(struct timeline *timeline, struct track *track, const struct span *span,
                      int64_t end)
{
    cJSON *args = args_of_span(&timeline->args, span);
    bool is_range = span->kind == TAPE_SPAN_LABEL || span->kind == TAPE_SPAN_RANGE;
    timeline->span_lanes[span - timeline->step->spans] =
        canvas_slice(timeline->canvas, track, is_range ? "range" : "op",
                     profile_text(timeline->profile, span->name), span->start, end, args);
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
    canvas_slice(timeline->canvas, &track, "step", name.text, header->start,
                 profile_seen_until(timeline->profile, timeline->step), NULL);
    track_free(&track);
    /* A host that runs ahead begins a step while the GPU still works on the one before. */
    const struct step *step = profile_step_of(timeline->profile, timeline->step);
    if (!step || (step->starts_at <= header->start && step->ends_at <= header->end) ||
        step->ends_at < step->starts_at)
        return;
    track = (struct track){.pid = pid, .name = "step time"};
    canvas_slice(timeline->canvas, &track, "step_time",
                 text_label("%s, until its GPU work ends", name.text).text,
                 MAX(step->starts_at, header->start), MAX(step->ends_at, header->start), NULL);
    track_free(&track);
}

static void draw_link(struct timeline *timeline, struct track *track, const struct path_link *link)
{
    const struct profile *profile = timeline->profile;
    const struct node *node = &profile->nodes[detail_exec(timeline->step, link->exec)->node];
    const char *name = link->kind == LINK_BETWEEN_OPS ? "(between ops)"
                       : link->kind == LINK_DELAY     ? "(delay)"
                                                      : profile_text(profile, node->op);
    cJSON *args = args_of_link(&timeline->args, link);
    canvas_slice(timeline->canvas, track, "critical_path", name, link->start, link->end, args);
}

/* The short gaps between every two ops would double the lane, and are left blank. */
static void draw_critical_path(struct timeline *timeline, int pid)
{
    struct path_link *links = critical_path_of(timeline->profile, timeline->step).links;
    struct track track = {.pid = pid, .name = "critical path"};
    for (int64_t i = 0; i < arrlen(links);) {
        struct path_link link = links[i++];
        while (i < arrlen(links) && links[i].kind == link.kind && links[i].exec == link.exec)
            link.end = links[i++].end;
        if (link.kind == LINK_DEVICE || link.kind == LINK_HOST ||
            link.end - link.start > LAUNCH_LATENCY_NS)
            draw_link(timeline, &track, &link);
    }
    track_free(&track);
    arrfree(links);
}

static void draw_collections(struct timeline *timeline, int pid)
{
    struct track track = {.pid = pid, .name = "Python's collector"};
    array_for_each (collection, timeline->step->collections) {
        cJSON *args = args_of_collection(&timeline->args, collection);
        canvas_slice(timeline->canvas, &track, "python_gc",
                     text_label("gc, generation %" PRId64, collection->generation).text,
                     collection->start, collection->end, args);
    }
    track_free(&track);
}

static struct lane draw_call(struct timeline *timeline, struct track *track,
                             const struct call *call, int64_t end)
{
    cJSON *args = args_of_call(&timeline->args, call);
    return canvas_slice(timeline->canvas, track, "call",
                        profile_text(timeline->profile, call->name), call->start, end, args);
}

static void draw_samples(const struct timeline *timeline, int pid, const struct map *thread_names)
{
    const struct python_sample *samples = timeline->step->samples;
    array_for_each (sample, samples) {
        if (sample > samples && sample[-1].thread == sample->thread)
            continue;
        string_id thread = map_get(thread_names, sample->thread, 0);
        struct label name = text_label("Python samples: %s",
                                       thread ? profile_text(timeline->profile, thread) : "thread");
        struct track track = {pid, name.text, .nests = true};
        timeline_draw_samples(timeline->canvas, &track, timeline->profile, timeline->step,
                              sample->thread);
        track_free(&track);
    }
}

static void draw_host(struct timeline *timeline)
{
    const struct detail *step = timeline->step;
    int pid = canvas_process(timeline->canvas, text_label("%shost", timeline->prefix).text);
    draw_step_bar(timeline, pid);
    draw_critical_path(timeline, pid);
    draw_collections(timeline, pid);

    struct item *items = NULL;
    array_for_each (span, step->spans)
        arrput(items, ((struct item){span->thread, span->start, end_of_span(timeline, span),
                                     span - step->spans}));
    array_for_each (call, step->calls)
        arrput(items, ((struct item){call->thread, call->start, end_of_call(timeline, call),
                                     arrlen(step->spans) + (call - step->calls)}));
    array_sort(items, by_group_and_time);

    struct map names = {0};
    array_for_each (entry, timeline->profile->threads) {
        if (entry->name)
            map_put(&names, entry->thread, entry->name);
    }
    draw_samples(timeline, pid, &names);
    for (int64_t i = 0; i < arrlen(items);) {
        int64_t thread = items[i].group;
        string_id name = map_get(&names, thread, 0);
        struct track track = {pid, name ? profile_text(timeline->profile, name) : "thread",
                              .nests = true};
        /* With several ranks, threads on different hosts can have one id. */
        if (!*timeline->prefix && thread > 0 && thread < FIRST_OWN_TID)
            track.tid = (int)thread;
        for (; i < arrlen(items) && items[i].group == thread; i++) {
            int64_t call = items[i].index - arrlen(step->spans);
            if (call < 0)
                draw_span(timeline, &track, &step->spans[items[i].index], items[i].end);
            else
                timeline->call_lanes[call] =
                    draw_call(timeline, &track, &step->calls[call], items[i].end);
        }
        track_free(&track);
    }
    map_free(&names);
    arrfree(items);
}

/* A GPU's tracks are in the order of their groups, and its streams lie between these two. */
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
    struct lane lane = canvas_slice(timeline->canvas, track, category, name, work->start, work->end,
                                    args_of_work(&timeline->args, work));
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

static void draw_lost_time(const struct timeline *timeline, int pid, int64_t device)
{
    struct track track = {.pid = pid, .name = "not computing"};
    array_for_each (lost, timeline->step->lost) {
        if (lost->device != device)
            continue;
        cJSON *args = args_of_lost_stretch(&timeline->args, lost);
        canvas_slice(timeline->canvas, &track, "lost_time", category_words[lost->category].label,
                     lost->start, lost->end, args);
    }
    track_free(&track);
}

/* Without this, the streams of a host that runs ahead would seem idle until its work starts. */
static void draw_earlier_work(const struct timeline *timeline, int pid)
{
    const struct step *step = profile_step_of(timeline->profile, timeline->step);
    int64_t start = timeline->step->header.start;
    if (!step || step->starts_at <= start)
        return;
    struct track track = {.pid = pid, .name = "earlier steps"};
    canvas_slice(timeline->canvas, &track, "step_time",
                 "work of earlier steps is still running, and is not drawn", start, step->starts_at,
                 NULL);
    track_free(&track);
}

static void draw_device(struct timeline *timeline, int64_t device)
{
    const char *model = "";
    array_for_each (known, timeline->profile->devices)
        model = known->device == device ? profile_text(timeline->profile, known->name) : model;
    char *title = must_format("%s%s %s%s", timeline->prefix, text_device(device).text, model,
                              profile_is_simulated(timeline->profile) ? " (SIMULATED)" : "");
    int pid = canvas_process(timeline->canvas, title);
    free(title);
    draw_earlier_work(timeline, pid);
    draw_lost_time(timeline, pid, device);

    struct item *items = items_on(timeline->step, device);
    for (int64_t i = 0; i < arrlen(items);) {
        int64_t group = items[i].group;
        struct label stream = text_label("stream:%" PRId64, group);
        struct track track = {.pid = pid,
                              .name = group == ALL_STREAMS   ? "stream:all"
                                      : group == PEER_COPIES ? "copies with other GPUs"
                                                             : stream.text};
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
    array_for_each (lost, timeline->step->lost)
        map_put(&devices, lost->device, true);
    struct map_entry *in_order = map_entries(&devices);
    array_sort_by_key(in_order);
    array_for_each (device, in_order)
        draw_device(timeline, device->key);
    arrfree(in_order);
    map_free(&devices);
}

static void draw_launches(const struct timeline *timeline)
{
    const struct detail *step = timeline->step;
    for (int64_t i = 0; i < arrlen(step->work); i++) {
        const struct work *work = &step->work[i];
        struct lane own = timeline->work_lanes[i], peer = timeline->peer_lanes[i];
        /* Viewers drop a flow that runs backwards, and a kernel can seem to precede its launch. */
        int64_t launched = work->call == NONE ? INT64_MAX : step->calls[work->call].start;
        if (launched <= work->start || launched < work->end)
            canvas_flow(timeline->canvas, "launch", timeline->call_lanes[work->call], launched, own,
                        MAX(launched, work->start));
        if (work_peer(work) != NONE) {
            bool is_sender = work->device != work->to_device;
            canvas_flow(timeline->canvas, "copy", is_sender ? own : peer, work->start,
                        is_sender ? peer : own, work->start + (work->end - work->start) / 2);
        }
    }
}

/* Of several forward ops with one link, the last made the backward function. */
static void draw_gradients(const struct timeline *timeline)
{
    const struct span *spans = timeline->step->spans;
    struct map forward_spans = {0};
    for (int64_t i = 0; i < arrlen(spans); i++) {
        int64_t link = spans[i].gradient_link;
        if (link && spans[i].kind != TAPE_SPAN_BACKWARD) {
            map_put(&forward_spans, link, i);
            continue;
        }
        int64_t from = link ? map_get(&forward_spans, link, NONE) : NONE;
        if (from != NONE)
            canvas_flow(timeline->canvas, "backward", timeline->span_lanes[from], spans[from].start,
                        timeline->span_lanes[i], spans[i].start);
    }
    map_free(&forward_spans);
}

/* A CUDA event gets a flow between its two calls, and one between the work on either side. */
static void draw_events(const struct timeline *timeline)
{
    const struct detail *step = timeline->step;
    struct dependencies dependencies = dependencies_of(step);
    array_for_each (edge, dependencies.edges) {
        int64_t recorded = step->calls[edge->record_call].start;
        if (recorded <= step->calls[edge->wait_call].start)
            canvas_flow(timeline->canvas, "event", timeline->call_lanes[edge->record_call],
                        recorded, timeline->call_lanes[edge->wait_call],
                        step->calls[edge->wait_call].start);
        if (edge->from_work == NONE || edge->to_work == NONE)
            continue;
        const struct work *from = &step->work[edge->from_work], *to = &step->work[edge->to_work];
        if (from->stream != to->stream && from->start <= to->start)
            canvas_flow(timeline->canvas, "stream wait", timeline->work_lanes[edge->from_work],
                        from->start, timeline->work_lanes[edge->to_work], to->start);
    }
    dependencies_free(&dependencies);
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

struct lane *timeline_draw(struct canvas *canvas, const char *prefix, const struct profile *profile,
                           const struct detail *step)
{
    struct timeline timeline = {
        .canvas = canvas, .profile = profile, .step = step, .prefix = prefix};
    slice_args_init(&timeline.args, profile, step);
    timeline.span_lanes = must_calloc(arrlen(step->spans), sizeof(struct lane));
    timeline.call_lanes = must_calloc(arrlen(step->calls), sizeof(struct lane));
    timeline.work_lanes = must_calloc(arrlen(step->work), sizeof(struct lane));
    timeline.peer_lanes = must_calloc(arrlen(step->work), sizeof(struct lane));
    draw_host(&timeline);
    draw_devices(&timeline);
    draw_launches(&timeline);
    draw_gradients(&timeline);
    if (step->orders)
        draw_events(&timeline);
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            timeline_draw_memory(canvas, prefix, profile, step, memory,
                                 timeline_earliest_time(step));
    }
    free(timeline.span_lanes);
    free(timeline.call_lanes);
    free(timeline.peer_lanes);
    kernel_names_free(timeline.kernel_names);
    slice_args_free(&timeline.args);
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
    free(timeline_draw(&trace.canvas, "", profile, step));
    return chrome_trace_close(&trace, counts, error);
}
