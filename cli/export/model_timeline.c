#include "cli/export/tensorflow.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "tfprof/model/history.h"

enum {
    TOP_HOLDERS = 10
};

struct timeline {
    struct chrome_trace trace;
    const struct model *model;
    const struct model_step *step;
    struct lane *lanes; /* by run */
};

static int64_t start_of(const struct model_run *run)
{
    return run->start * 1000;
}

static int64_t end_of(const struct model_run *run)
{
    return (run->start + MAX(run->duration, 0)) * 1000;
}

static int by_lane_and_start(const void *a, const void *b)
{
    const struct model_run *x = *(const struct model_run *const *)a,
                           *y = *(const struct model_run *const *)b;
    if (x->lane != y->lane)
        return ORDER(x->lane, y->lane);
    return x->start != y->start ? ORDER(x->start, y->start) : ORDER(x, y);
}

static cJSON *args_of(const struct model *model, const struct model_run *run)
{
    cJSON *args = cJSON_CreateObject();
    if (run->node != NONE)
        cJSON_AddStringToObject(args, "op", model_node(model, run->node)->op);
    if (run->kernel)
        cJSON_AddStringToObject(args, "kernel", run->kernel);
    if (run->thread)
        json_add_integer(args, "thread", run->thread);
    if (run->bytes.output)
        json_add_integer(args, "output_bytes", run->bytes.output);
    return args;
}

/* Also the streams, copies and nodes that tfprof leaves out, under another category. */
static void draw_runs(struct timeline *timeline, const struct model_run **runs)
{
    static const char *const titles[] = {"Op scheduling threads", "Op execution threads", "Stream",
                                         "Copies", "Other"};
    const struct model *model = timeline->model;
    for (int64_t i = 0; i < arrlen(runs);) {
        int32_t index = runs[i]->lane;
        const struct model_lane *lane = &model->lanes[index];
        char *title = must_format("%s: %s", titles[lane->kind], lane->name);
        struct track track = {.pid = chrome_trace_process(&timeline->trace, title), .name = "ops"};
        free(title);
        for (; i < arrlen(runs) && runs[i]->lane == index; i++) {
            const struct model_run *run = runs[i];
            timeline->lanes[run - timeline->step->runs] = chrome_trace_slice(
                &timeline->trace, &track,
                run->node != NONE && lane->kind <= LANE_ALL_STREAMS ? "Op" : "Uncounted",
                model_run_name(model, run), start_of(run), end_of(run), args_of(model, run));
        }
        track_free(&track);
    }
}

static int by_end(const void *a, const void *b)
{
    return ORDER(end_of(*(const struct model_run *const *)a),
                 end_of(*(const struct model_run *const *)b));
}

static const struct model_run *last_ended_by(const struct model_run **runs, int64_t time)
{
    int64_t ended = bisect(i, arrlen(runs), end_of(runs[i]) <= time);
    return ended ? runs[ended - 1] : NULL;
}

/* In a loop, a run takes only the latest output of each input. */
static void draw_flows_to(struct timeline *timeline, const struct model_run *run,
                          const struct model_run ***by_node)
{
    const struct model *model = timeline->model;
    const Tfprof__ProfileNode *node = model_node(model, run->node);
    struct map drawn = {0};
    message_for_each (input, node, inputs) {
        const struct model_run *from = last_ended_by(by_node[input->value], start_of(run));
        /* A run too short for the clock is given a microsecond, in which the next may start. */
        from = from ? from : last_ended_by(by_node[input->value], start_of(run) + 1000);
        if (!from || from->lane == run->lane || start_of(from) > start_of(run) ||
            map_get(&drawn, input->value, false))
            continue;
        map_put(&drawn, input->value, true);
        char *name = must_format("%s_flow", model_run_name(model, from));
        chrome_trace_flow(&timeline->trace, name, timeline->lanes[from - timeline->step->runs],
                          MAX(MIN(end_of(from) - 1, start_of(run)), start_of(from)),
                          timeline->lanes[run - timeline->step->runs], start_of(run));
        free(name);
    }
    map_free(&drawn);
}

static void draw_flows(struct timeline *timeline, const struct model_run **runs)
{
    const struct model *model = timeline->model;
    const struct model_run ***by_node = must_calloc(arrlen(model->nodes) + 1, sizeof(*by_node));
    array_for_each (run, runs) {
        if ((*run)->node != NONE && model->lanes[(*run)->lane].kind == LANE_HOST)
            arrput(by_node[(*run)->node], *run);
    }
    for (int64_t node = 0; node < arrlen(model->nodes); node++)
        array_sort(by_node[node], by_end);
    for (int64_t node = 0; node < arrlen(model->nodes); node++) {
        array_for_each (run, by_node[node])
            draw_flows_to(timeline, *run, by_node);
    }
    for (int64_t node = 0; node < arrlen(model->nodes); node++)
        arrfree(by_node[node]);
    free(by_node);
}

struct holder {
    int32_t node;
    int64_t now, at_peak, most;
};

static int by_holding(const void *a, const void *b)
{
    const struct holder *x = a, *y = b;
    if (x->at_peak != y->at_peak)
        return ORDER(y->at_peak, x->at_peak);
    return x->most != y->most ? ORDER(y->most, x->most) : ORDER(x->node, y->node);
}

/* The largest at the peak, and then those that were largest at some other time. */
static struct holder *top_holders(const struct history *history)
{
    struct holder *all = NULL, *top = NULL;
    bool has_passed_peak = false;
    array_for_each (event, history->events) {
        if (event->node != NONE) {
            struct holder *holder = array_at(all, event->node);
            holder->node = event->node;
            holder->now += event->bytes;
            holder->most = MAX(holder->most, holder->now);
            holder->at_peak = has_passed_peak ? holder->at_peak : holder->now;
        }
        has_passed_peak |= event->in_use == history->peak;
    }
    array_sort(all, by_holding);
    for (int64_t i = 0; i < MIN(arrlen(all), TOP_HOLDERS) && all[i].most; i++)
        arrput(top, (struct holder){.node = all[i].node});
    arrfree(all);
    return top;
}

static void draw_holder(struct timeline *timeline, int pid, const struct holder *holders, int rank,
                        int64_t time)
{
    char name[32];
    snprintf(name, sizeof(name), "Top Allocation %02d:", rank);
    chrome_trace_counter(&timeline->trace, pid, name,
                         model_node(timeline->model, holders[rank].node)->name, time,
                         holders[rank].now);
}

/* Nothing is thinned. Events of one microsecond are a nanosecond apart, so a viewer shows them all.
 */
static void draw_memory(struct timeline *timeline, const struct history *history)
{
    const struct model_lane *found = NULL;
    array_for_each (lane, timeline->model->lanes)
        found = !found && lane->kind == LANE_HOST && lane->device == history->device ? lane : found;
    char *title =
        must_format("mem usage on:%s", found ? found->name : text_device(history->device).text);
    int pid = chrome_trace_process(&timeline->trace, title);
    free(title);
    struct holder *holders = top_holders(history);
    int64_t time = timeline->trace.origin - 1, held = 0;
    for (int rank = 0; rank < arrlen(holders); rank++)
        draw_holder(timeline, pid, holders, rank, timeline->trace.origin);
    array_for_each (event, history->events) {
        time = MAX(time + 1, event->time * 1000);
        chrome_trace_counter(&timeline->trace, pid, "Allocated Bytes", "in use", time,
                             event->in_use);
        int rank = 0;
        while (rank < arrlen(holders) && holders[rank].node != event->node)
            rank++;
        if (rank < arrlen(holders)) {
            holders[rank].now += event->bytes;
            held += event->bytes;
            draw_holder(timeline, pid, holders, rank, time);
        } else if (holders) {
            chrome_trace_counter(&timeline->trace, pid, "Top Allocations:", "all others", time,
                                 event->in_use - held);
        }
    }
    arrfree(holders);
}

int model_timeline_write(const char *path, const struct model *model, const struct model_step *step,
                         const struct profile *profile, struct timeline_counts *counts,
                         struct error *error)
{
    struct timeline timeline = {.model = model, .step = step};
    cJSON *metadata = cJSON_CreateObject();
    json_add_integer(metadata, "step", step->number);
    json_add_integer(metadata, "origin_ns", step->start * 1000);
    caveats_add_json(metadata, profile);
    int status = chrome_trace_open(&timeline.trace, path, step->start * 1000, metadata, error);
    if (status)
        return status;

    const struct model_run **runs = NULL;
    array_for_each (run, step->runs) {
        if (run->has_time)
            arrput(runs, run);
    }
    array_sort(runs, by_lane_and_start);
    timeline.lanes = must_calloc(arrlen(step->runs) + 1, sizeof(*timeline.lanes));
    draw_runs(&timeline, runs);
    draw_flows(&timeline, runs);
    struct history *histories = histories_of(model, step);
    array_for_each (history, histories)
        draw_memory(&timeline, history);
    histories_free(histories);
    free(timeline.lanes);
    arrfree(runs);
    return chrome_trace_close(&timeline.trace, counts, error);
}
