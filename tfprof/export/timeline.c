/* This draws one step of a model as tfprof does: a group of slices for each lane, flows along the
 * graph's edges between lanes, and each device's memory with its largest holders. */
#include "profile/base/labels.h"
#include "tfprof/model/history.h"
#include "tfprof/tfprof.h"

enum {
    TOP_HOLDERS = 10
};

struct timeline {
    const struct model_canvas *canvas;
    const struct model *model;
    const struct model_step *step;
    int64_t *slices; /* by exec, the number of its slice */
};

static int64_t start_of(const struct model_exec *exec)
{
    return exec->start * 1000;
}

static int64_t end_of(const struct model_exec *exec)
{
    return (exec->start + MAX(exec->duration, 0)) * 1000;
}

static int by_lane_and_start(const void *a, const void *b)
{
    const struct model_exec *x = *(const struct model_exec *const *)a,
                            *y = *(const struct model_exec *const *)b;
    if (x->lane != y->lane)
        return ORDER(x->lane, y->lane);
    return x->start != y->start ? ORDER(x->start, y->start) : ORDER(x, y);
}

/* Frees the title. */
static void begin_group(const struct timeline *timeline, char *title)
{
    timeline->canvas->group(timeline->canvas->context, title);
    free(title);
}

/* The streams, copies and nodes that tfprof leaves out are drawn too, under another category. */
static void draw_execs(struct timeline *timeline, const struct model_exec **execs)
{
    static const char *const titles[] = {"Op scheduling threads", "Op execution threads", "Stream",
                                         "Copies", "Other"};
    const struct model *model = timeline->model;
    for (int64_t i = 0; i < arrlen(execs); i++) {
        const struct model_exec *exec = execs[i];
        const struct model_lane *lane = &model->lanes[exec->lane];
        if (!i || exec->lane != execs[i - 1]->lane)
            begin_group(timeline, must_format("%s: %s", titles[lane->kind], lane->name));
        struct model_slice slice = {
            .category = exec->node != NONE && lane->kind <= LANE_ALL_STREAMS ? "Op" : "Uncounted",
            .name = model_exec_name(model, exec),
            .start = start_of(exec),
            .end = end_of(exec),
            .op = exec->node == NONE ? NULL : model_node(model, exec->node)->op,
            .kernel = exec->kernel,
            .thread = exec->thread,
            .output_bytes = exec->bytes.output,
        };
        timeline->canvas->slice(timeline->canvas->context, &slice);
        timeline->slices[exec - timeline->step->execs] = i;
    }
}

static int by_end(const void *a, const void *b)
{
    return ORDER(end_of(*(const struct model_exec *const *)a),
                 end_of(*(const struct model_exec *const *)b));
}

static const struct model_exec *last_ended_by(const struct model_exec **execs, int64_t time)
{
    int64_t ended = bisect(i, arrlen(execs), end_of(execs[i]) <= time);
    return ended ? execs[ended - 1] : NULL;
}

/* In a loop, an exec takes only the latest output of each input. */
static void draw_flows_to(struct timeline *timeline, const struct model_exec *exec,
                          const struct model_exec ***by_node)
{
    const struct model *model = timeline->model;
    const Tfprof__ProfileNode *node = model_node(model, exec->node);
    struct map drawn = {0};
    message_for_each (input, node, inputs) {
        const struct model_exec *from = last_ended_by(by_node[input->value], start_of(exec));
        /* An exec too short for the clock is given a microsecond, in which the next may start. */
        from = from ? from : last_ended_by(by_node[input->value], start_of(exec) + 1000);
        if (!from || from->lane == exec->lane || start_of(from) > start_of(exec) ||
            map_get(&drawn, input->value, false))
            continue;
        map_put(&drawn, input->value, true);
        char *name = must_format("%s_flow", model_exec_name(model, from));
        timeline->canvas->flow(timeline->canvas->context, name,
                               timeline->slices[from - timeline->step->execs],
                               MAX(MIN(end_of(from) - 1, start_of(exec)), start_of(from)),
                               timeline->slices[exec - timeline->step->execs], start_of(exec));
        free(name);
    }
    map_free(&drawn);
}

static void draw_flows(struct timeline *timeline, const struct model_exec **execs)
{
    const struct model *model = timeline->model;
    const struct model_exec ***by_node = must_calloc(arrlen(model->nodes) + 1, sizeof(*by_node));
    array_for_each (exec, execs) {
        if ((*exec)->node != NONE && model->lanes[(*exec)->lane].kind == LANE_HOST)
            arrput(by_node[(*exec)->node], *exec);
    }
    for (int64_t node = 0; node < arrlen(model->nodes); node++)
        array_sort(by_node[node], by_end);
    for (int64_t node = 0; node < arrlen(model->nodes); node++) {
        array_for_each (exec, by_node[node])
            draw_flows_to(timeline, *exec, by_node);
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

static void draw_counter(const struct timeline *timeline, const char *name, const char *series,
                         int64_t time, int64_t value)
{
    timeline->canvas->counter(timeline->canvas->context, name, series, time, value);
}

static void draw_holder(struct timeline *timeline, const struct holder *holders, int rank,
                        int64_t time)
{
    char name[32];
    snprintf(name, sizeof(name), "Top Allocation %02d:", rank);
    draw_counter(timeline, name, model_node(timeline->model, holders[rank].node)->name, time,
                 holders[rank].now);
}

/* Nothing is thinned. Events of one microsecond are a nanosecond apart, so a viewer shows them all.
 */
static void draw_memory(struct timeline *timeline, const struct history *history)
{
    const struct model_lane *found = NULL;
    array_for_each (lane, timeline->model->lanes)
        found = !found && lane->kind == LANE_HOST && lane->device == history->device ? lane : found;
    begin_group(timeline, must_format("mem usage on:%s",
                                      found ? found->name : text_device(history->device).text));
    struct holder *holders = top_holders(history);
    int64_t origin = timeline->step->start * 1000, time = origin - 1, held = 0;
    for (int rank = 0; rank < arrlen(holders); rank++)
        draw_holder(timeline, holders, rank, origin);
    array_for_each (event, history->events) {
        time = MAX(time + 1, event->time * 1000);
        draw_counter(timeline, "Allocated Bytes", "in use", time, event->in_use);
        int rank = 0;
        while (rank < arrlen(holders) && holders[rank].node != event->node)
            rank++;
        if (rank < arrlen(holders)) {
            holders[rank].now += event->bytes;
            held += event->bytes;
            draw_holder(timeline, holders, rank, time);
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
                                must_calloc(arrlen(step->execs) + 1, sizeof(*timeline.slices))};
    const struct model_exec **execs = NULL;
    array_for_each (exec, step->execs) {
        if (exec->has_time)
            arrput(execs, exec);
    }
    array_sort(execs, by_lane_and_start);
    draw_execs(&timeline, execs);
    draw_flows(&timeline, execs);
    struct history *histories = histories_of(model, step);
    array_for_each (history, histories)
        draw_memory(&timeline, history);
    histories_free(histories);
    free(timeline.slices);
    arrfree(execs);
}
