/* This draws one step of a model as tfprof does: a group of slices for each lane, flows along the
 * graph's edges between lanes, and each device's memory with its largest holders. */
#include "profile/base/labels.h"
#include "profile/base/radix_sort.h"
#include "tfprof/model/history.h"

enum {
    TOP_HOLDERS = 10
};

struct timeline {
    const struct model_canvas *canvas;
    const struct model *model;
    const struct model_step *step;
    int64_t *slices; /* by exec, the number of its slice */
};

/* Frees the title. */
static void begin_group(const struct timeline *timeline, char *title)
{
    timeline->canvas->group(timeline->canvas->context, title);
    free(title);
}

/* The streams, copies and nodes that tfprof leaves out are drawn too, under another category. */
static void draw_execs(struct timeline *timeline, const struct keyed_exec *execs)
{
    static const char *const titles[] = {"Op scheduling threads", "Op execution threads", "Stream",
                                         "Copies", "Other"};
    const struct model *model = timeline->model;
    for (int64_t i = 0; i < arrlen(execs); i++) {
        const struct model_exec *exec = execs[i].exec;
        const struct model_lane *lane = &model->lanes[exec->lane];
        if (!i || exec->lane != execs[i - 1].exec->lane)
            begin_group(timeline, must_format("%s: %s", titles[lane->kind], lane->name));
        struct model_slice slice = {
            .category = exec->node != NONE && lane->kind <= LANE_ALL_STREAMS ? "Op" : "Uncounted",
            .name = model_exec_name(model, exec),
            .start = exec->start * 1000,
            .end = model_exec_end(exec) * 1000,
            .op = exec->node == NONE ? NULL : model_node(model, exec->node)->op,
            .kernel = exec->kernel,
            .thread = exec->thread,
            .output_bytes = exec->bytes.output,
        };
        timeline->canvas->slice(timeline->canvas->context, &slice);
        timeline->slices[exec - timeline->step->execs] = i;
    }
}

static const struct model_exec *last_ended_by(const struct keyed_exec *by_end, int64_t micros)
{
    int64_t ended = bisect(i, arrlen(by_end), by_end[i].key <= micros);
    return ended ? by_end[ended - 1].exec : NULL;
}

/* In a loop, an exec takes only the latest output of each input. */
static void draw_flows_to(struct timeline *timeline, const struct model_exec *exec,
                          struct keyed_exec **by_node)
{
    const struct model_exec *first = timeline->step->execs;
    struct map drawn = {0};
    message_for_each (input, model_node(timeline->model, exec->node), inputs) {
        const struct model_exec *from = last_ended_by(by_node[input->value], exec->start);
        /* An exec too short for the clock is given a microsecond, in which the next may start. */
        from = from ? from : last_ended_by(by_node[input->value], exec->start + 1);
        if (!from || from->lane == exec->lane || from->start > exec->start ||
            map_add(&drawn, input->value, 1) > 1)
            continue;
        char *name = must_format("%s_flow", model_exec_name(timeline->model, from));
        int64_t arrives = exec->start * 1000;
        int64_t leaves = MAX(MIN(model_exec_end(from) * 1000 - 1, arrives), from->start * 1000);
        timeline->canvas->flow(timeline->canvas->context, name, timeline->slices[from - first],
                               leaves, timeline->slices[exec - first], arrives);
        free(name);
    }
    map_free(&drawn);
}

static void draw_flows(struct timeline *timeline, struct keyed_exec *execs)
{
    const struct model *model = timeline->model;
    struct keyed_exec **by_node = must_calloc(arrlen(model->nodes), sizeof(*by_node));
    array_for_each (each, execs)
        each->key = model_exec_end(each->exec);
    array_sort_by_key(execs);
    array_for_each (each, execs) {
        if (each->exec->node != NONE && model->lanes[each->exec->lane].kind == LANE_HOST)
            arrput(by_node[each->exec->node], *each);
    }
    for (int64_t node = 0; node < arrlen(model->nodes); node++) {
        array_for_each (each, by_node[node])
            draw_flows_to(timeline, each->exec, by_node);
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
    return ORDER(y->at_peak, x->at_peak) ?: ORDER(y->most, x->most) ?: ORDER(x->node, y->node);
}

/* Returns the largest holders at the peak, and then those that were largest at some other time. */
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

static void draw_counter(const struct timeline *timeline, const char *name, const char *series,
                         int64_t time, int64_t value)
{
    timeline->canvas->counter(timeline->canvas->context, name, series, time, value);
}

static void draw_holder(struct timeline *timeline, const struct holder *holders, int rank,
                        int64_t time)
{
    draw_counter(timeline, text_label("Top Allocation %02d:", rank).text,
                 model_node(timeline->model, holders[rank].node)->name, time, holders[rank].now);
}

/* Every event is drawn. Those of one microsecond are a nanosecond apart, so that all show. */
static void draw_memory(struct timeline *timeline, const struct history *history)
{
    const struct model_lane *found = array_find(
        lane, timeline->model->lanes, lane->kind == LANE_HOST && lane->device == history->device);
    begin_group(timeline, must_format("mem usage on:%s",
                                      found ? found->name : text_device(history->device).text));
    struct holder *holders = top_holders(history);
    int64_t origin = timeline->step->start * 1000, time = origin - 1, held = 0;
    for (int rank = 0; rank < arrlen(holders); rank++)
        draw_holder(timeline, holders, rank, origin);
    array_for_each (event, history->events) {
        time = MAX(time + 1, event->time * 1000);
        draw_counter(timeline, "Allocated Bytes", "in use", time, event->in_use);
        struct holder *holder = array_find(each, holders, each->node == event->node);
        if (holder) {
            holder->now += event->bytes;
            held += event->bytes;
            draw_holder(timeline, holders, (int)(holder - holders), time);
        } else if (holders) {
            draw_counter(timeline, "Top Allocations:", "all others", time, event->in_use - held);
        }
    }
    arrfree(holders);
}

int64_t model_step_start_ns(const struct model *model, int64_t number)
{
    return model_find_step(model, number)->start * 1000;
}

void model_draw(const struct model *model, int64_t number, const struct model_canvas *canvas)
{
    const struct model_step *step = model_find_step(model, number);
    struct timeline timeline = {canvas, model, step,
                                must_calloc(arrlen(step->execs), sizeof(*timeline.slices))};
    struct keyed_exec *execs = model_execs_by_start(step);
    array_for_each (each, execs)
        each->key = each->exec->lane;
    array_sort_by_key(execs);
    draw_execs(&timeline, execs);
    draw_flows(&timeline, execs);
    struct history *histories = histories_of(model, step);
    array_for_each (history, histories)
        draw_memory(&timeline, history);
    histories_free(histories);
    free(timeline.slices);
    arrfree(execs);
}
