#include "cli/export/timeline_links.h"

#include "profile/analysis/critical_path.h"
#include "profile/analysis/dependencies.h"
#include "profile/reduce/host/host_activity.h"

static void draw_link(const struct timeline *timeline, struct track *track,
                      const struct path_link *link)
{
    const struct profile *profile = timeline->profile;
    const struct node *node = &profile->nodes[detail_exec(timeline->step, link->exec)->node];
    const char *name = link->kind == LINK_BETWEEN_OPS ? "(between ops)"
                       : link->kind == LINK_DELAY     ? "(delay)"
                                                      : profile_text(profile, node->op);
    cJSON *args = cJSON_CreateObject();
    cJSON_AddStringToObject(args,
                            link->kind == LINK_DEVICE ? "on device"
                            : link->kind == LINK_HOST ? "on host"
                                                      : "before",
                            profile_text(profile, node->name));
    chrome_trace_slice(timeline->trace, track, "critical_path", name, link->start, link->end, args);
}

/* The short gaps between every two ops would double the lane, and are left blank. */
void timeline_draw_critical_path(const struct timeline *timeline, int pid)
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

static void draw_launches(const struct timeline *timeline)
{
    const struct detail *step = timeline->step;
    for (int64_t i = 0; i < arrlen(step->work); i++) {
        const struct work *work = &step->work[i];
        struct lane own = timeline->work_lanes[i], peer = timeline->peer_lanes[i];
        /* Viewers drop a flow that runs backwards, and a kernel can seem to precede its launch. */
        int64_t launched = work->call == NONE ? INT64_MAX : step->calls[work->call].start;
        if (launched <= work->start || launched < work->end)
            chrome_trace_flow(timeline->trace, "launch", timeline->call_lanes[work->call], launched,
                              own, MAX(launched, work->start));
        if (work_peer(work) != NONE) {
            bool is_sender = work->device != work->to_device;
            chrome_trace_flow(timeline->trace, "copy", is_sender ? own : peer, work->start,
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
            chrome_trace_flow(timeline->trace, "backward", timeline->span_lanes[from],
                              spans[from].start, timeline->span_lanes[i], spans[i].start);
    }
    map_free(&forward_spans);
}

/* Between the calls, and between the work on either side if there is any. */
static void draw_events(const struct timeline *timeline)
{
    const struct detail *step = timeline->step;
    struct dependencies dependencies = dependencies_of(step);
    array_for_each (edge, dependencies.edges) {
        int64_t recorded = step->calls[edge->record_call].start;
        if (recorded <= step->calls[edge->wait_call].start)
            chrome_trace_flow(timeline->trace, "event", timeline->call_lanes[edge->record_call],
                              recorded, timeline->call_lanes[edge->wait_call],
                              step->calls[edge->wait_call].start);
        if (edge->from_work == NONE || edge->to_work == NONE)
            continue;
        const struct work *from = &step->work[edge->from_work], *to = &step->work[edge->to_work];
        if (from->stream != to->stream && from->start <= to->start)
            chrome_trace_flow(timeline->trace, "stream wait", timeline->work_lanes[edge->from_work],
                              from->start, timeline->work_lanes[edge->to_work], to->start);
    }
    dependencies_free(&dependencies);
}

void timeline_draw_flows(const struct timeline *timeline)
{
    draw_launches(timeline);
    draw_gradients(timeline);
    if (timeline->step->orders)
        draw_events(timeline);
}
