/* This sends a model's execs and allocations through the reducer, so that tfprof's files get the
 * reports that every input has. */
#include "profile/inputs/import/import_events.h"
#include "tfprof/model/history.h"
#include "tfprof/readers/readers.h"

enum {
    THREADS_TRIED = 64,
    NO_OP_THREAD = INT32_MAX,
};

struct importer {
    const struct model *model;
    struct profile *profile;
    struct import_events events;
    /* These are of the current step. */
    const struct model_step *step;
    int64_t shift;     /* steps from separate files may overlap, and are moved apart */
    uint32_t *threads; /* by exec */
};

static int64_t ns_at(const struct importer *importer, int64_t micros)
{
    return (micros + importer->shift) * 1000;
}

static int32_t intern(struct importer *importer, const char *text)
{
    return (int32_t)strings_add_text(&importer->profile->strings, text);
}

static struct import_moment moment(int64_t time, int64_t position, uint32_t thread)
{
    return (struct import_moment){time, (int32_t)position, thread};
}

/* Without a graph the type is only in the label, "name = Type(inputs)". */
static int32_t type_of(struct importer *importer, const struct model_exec *exec)
{
    const Tfprof__ProfileNode *node = model_node(importer->model, exec->node);
    const char *equals = exec->record && strcmp(node->op, node->name) == 0
                             ? strstr(exec->record->timeline_label, " = ")
                             : NULL;
    const char *type = equals ? equals + strlen(" = ") : node->op;
    return (int32_t)strings_add(&importer->profile->strings, type,
                                equals ? strcspn(type, "(") : strlen(type));
}

static void add_span(struct importer *importer, const struct model_exec *exec, uint32_t thread,
                     enum tape_span_kind kind, int64_t start, int64_t end)
{
    struct import_op op = {moment(start, arrlen(importer->events.ops), thread),
                           end,
                           NONE,
                           intern(importer, model_exec_name(importer->model, exec)),
                           .collective = NONE,
                           .note = type_of(importer, exec),
                           .kind = kind};
    arrput(importer->events.ops, op);
}

/* A ProfileProto has no threads, and asynchronous ops overlap on theirs. So each exec gets one that
 * is free. */
static uint32_t free_thread(int64_t **ends, int64_t start, int64_t end)
{
    int64_t index = MAX(arrlen(*ends) - THREADS_TRIED, 0);
    while (index < arrlen(*ends) && (*ends)[index] > start)
        index++;
    *array_at(*ends, index) = end;
    return (uint32_t)index + 1;
}

/* Launches are not recorded. One stands at the start of the node's last exec before the kernel. */
static void add_work(struct importer *importer, const struct model_exec *exec,
                     const struct model_exec *launcher)
{
    struct import_events *events = &importer->events;
    bool is_copy = model_is_copy(importer->model, exec);
    const char *name = is_copy || exec->node == NONE ? model_exec_name(importer->model, exec)
                                                     : "(kernel not named)";
    struct tape_work work = {
        .kind = is_copy ? TAPE_COPY : TAPE_KERNEL,
        .correlation = launcher ? arrlen(events->calls) : NO_CORRELATION,
        .name = intern(importer, exec->kernel ? exec->kernel : name),
        .device = MAX(importer->model->lanes[exec->lane].device, 0),
        .start = ns_at(importer, exec->start),
        .duration = MAX(exec->duration, 0) * 1000,
        .bytes = NONE,
    };
    struct import_work entry = {moment(work.start, arrlen(events->work), 0), NONE, .work = work};
    arrput(events->work, entry);
    if (!launcher)
        return;
    int64_t time = ns_at(importer, launcher->start);
    struct import_call call = {
        moment(time, arrlen(events->calls), importer->threads[launcher - importer->step->execs]),
        time, work.correlation, intern(importer, "launch"), .first_work = NONE};
    arrput(events->calls, call);
}

static bool is_on_host(const struct importer *importer, const struct model_exec *exec)
{
    return exec->node != NONE && importer->model->lanes[exec->lane].kind == LANE_HOST;
}

static void add_execs(struct importer *importer)
{
    const struct model_exec *execs = importer->step->execs;
    struct keyed_exec *in_order = model_execs_by_start(importer->step);
    struct map launchers = {0}; /* by node: its first host exec, and then its latest */
    int64_t *ends = NULL;
    array_for_each (each, in_order) {
        const struct model_exec *exec = each->exec;
        if (!is_on_host(importer, exec))
            continue;
        int64_t start = ns_at(importer, exec->start), end = ns_at(importer, model_exec_end(exec));
        importer->threads[exec - execs] = free_thread(&ends, start, end);
        add_span(importer, exec, importer->threads[exec - execs], TAPE_SPAN_GRAPH_NODE, start, end);
        map_get_or_put(&launchers, exec->node, exec - execs);
    }
    array_for_each (each, in_order) {
        int64_t launcher = map_get(&launchers, each->exec->node, NONE);
        if (is_on_host(importer, each->exec))
            map_put(&launchers, each->exec->node, each->exec - execs);
        else if (model_is_work(importer->model, each->exec))
            add_work(importer, each->exec, launcher == NONE ? NULL : &execs[launcher]);
    }
    map_free(&launchers);
    arrfree(ends);
    arrfree(in_order);
}

static void add_block(struct importer *importer, int64_t time, uint32_t thread,
                      struct tape_block block)
{
    struct import_block entry = {moment(time, arrlen(importer->events.blocks), thread),
                                 .block = block};
    arrput(importer->events.blocks, entry);
}

/* Events of one microsecond keep their order, and each allocation lies in a span of its node. */
static void add_history(struct importer *importer, const struct history *history, uint32_t thread,
                        int64_t end)
{
    int64_t *live = must_calloc(history->block_count + 1, sizeof(*live)), time = 0, in_use = 0;
    array_for_each (event, history->events) {
        time = MAX(time + 1, ns_at(importer, event->time));
        bool is_unseen = event->exec == NONE && event->node == NONE;
        live[event->block] += is_unseen ? 0 : event->bytes;
        in_use = event->in_use;
        uint32_t own_thread = event->exec == NONE ? 0 : importer->threads[event->exec];
        if (!own_thread && event->bytes > 0 && event->exec != NONE && event->node != NONE)
            add_span(importer, &importer->step->execs[event->exec], thread, TAPE_SPAN_GRAPH_HOLDER,
                     time, time + 1);
        if (!is_unseen || !event->bytes)
            add_block(
                importer, time, own_thread ? own_thread : thread,
                (struct tape_block){history->device, event->block, event->bytes, in_use, NONE, 0});
    }
    /* Each step's records stand alone, and say nothing of its blocks afterwards. */
    for (int64_t block = 1; block <= history->block_count; block++) {
        if (live[block])
            add_block(importer, MAX(time, end) + 1, thread,
                      (struct tape_block){history->device, block, -live[block],
                                          in_use -= live[block], NONE, 0});
    }
    free(live);
}

/* Returns when the step ends, in microseconds. */
static int64_t add_step(struct importer *importer, const struct model_step *step, int64_t earliest)
{
    importer->step = step;
    importer->shift = MAX(earliest - step->start, 0);
    importer->threads = must_calloc(arrlen(step->execs), sizeof(*importer->threads));
    struct import_op range = {
        moment(ns_at(importer, step->start), arrlen(importer->events.ops), NO_OP_THREAD),
        ns_at(importer, step->end), step->number, .collective = NONE, .kind = TAPE_SPAN_STEP};
    arrput(importer->events.ops, range);
    add_execs(importer);
    struct history *histories = histories_of(importer->model, step);
    int64_t last = step->end;
    array_for_each (history, histories) {
        add_history(importer, history, NO_OP_THREAD - 1 - (history - histories), range.end);
        last = history->events
                   ? MAX(last, arrlast(history->events).time + arrlen(history->events) / 1000)
                   : last;
    }
    histories_free(histories);
    free(importer->threads);
    return last + importer->shift;
}

/* A GPU that has no lane of kernels must not be reported as idle. */
static void note_missing_kernels(const struct model *model, struct profile *profile, int64_t start)
{
    if (model->has_lane_kind[LANE_ALL_STREAMS] || model->has_lane_kind[LANE_STREAM])
        return;
    int64_t unknown = 0;
    bool has_gpu_ops = false;
    array_for_each (step, model->steps) {
        array_for_each (exec, step->execs) {
            const struct model_lane *lane = &model->lanes[exec->lane];
            has_gpu_ops |= lane->kind == LANE_HOST && lane->device != HOST_DEVICE;
            unknown += lane->kind == LANE_OTHER && !strstr(lane->name, "cpu") &&
                       (strstr(lane->name, "device:") || lane->device != HOST_DEVICE);
        }
    }
    profile_add_loss(profile, UNKNOWN_DEVICE_EVENTS, unknown);
    if (!has_gpu_ops || unknown)
        return;
    profile->process.kernels_off_since = start;
    profile->process.kernels_off_reason = strings_add_text(
        &profile->strings, "TensorFlow ran ops on a GPU, but traced none of its streams");
}

void model_input_reduce(const struct model *model, struct profile *profile,
                        const struct reduce_options *options)
{
    struct importer importer = {.model = model, .profile = profile};
    array_for_each (lane, model->lanes) {
        if (lane->device != HOST_DEVICE && lane->kind == LANE_HOST)
            profile_device(profile, lane->device)->name = intern(&importer, lane->name);
    }
    int64_t end = 0;
    array_for_each (step, model->steps) {
        if (step->start > 0)
            end = add_step(&importer, step, end + 2);
    }
    if (importer.events.ops)
        note_missing_kernels(model, profile, importer.events.ops[0].at.start);
    import_events_reduce(&importer.events, profile, options);
}
