#include "tfprof/checkers.h"

#include "profile/analysis/time_split.h"
#include "tfprof/model/node_names.h"
#include "tfprof/readers/readers.h"

enum {
    TOP = 3,
    CODE_LEVELS = 4,
    LEAST_SCOPE_MICROS = 100,
    LEAST_CODE_MICROS = 1000,
};

/* tfprof adds up each node's kernels in its own last step, and divides by the span of them all. */
static double summed_share(const struct model *model, const char *device)
{
    int64_t start = INT64_MAX, end = 0, sum = 0;
    message_for_each (entry, model->root, nodes) {
        if (!entry->value->n_execs || strcmp(entry->value->canonical_device, device) != 0)
            continue;
        const Tfprof__ProfileNode__ExecEntry *last = entry->value->execs[0];
        message_for_each (each, entry->value, execs)
            last = each->key > last->key ? each : last;
        const Tfprof__ExecProfile *latest = last->value;
        start = latest->all_start_micros ? MIN(start, latest->all_start_micros) : start;
        end = MAX(end, latest->latest_end_micros);
        sum += model_sum_of_times(latest->n_accelerator_execs, latest->accelerator_execs);
    }
    return end > start ? (double)sum / (double)(end - start) : -1;
}

static void check_model_use(struct checks *checks, struct model *model)
{
    model_unpack(model);
    struct model_use use = model_use_of(model, NONE);
    array_for_each (lane, model->lanes) {
        if (lane->kind != LANE_HOST || lane->device == HOST_DEVICE)
            continue;
        const struct device_use *gpu =
            array_find(each, use.devices, each->device == lane->device && each->busy_ns);
        double share = summed_share(model, lane->name);
        double busy = gpu && use.wall_ns ? (double)gpu->busy_ns / (double)use.wall_ns : -1;
        if (share >= 0)
            arrput(checks->utilization,
                   ((struct utilization){must_format("%s", lane->name), share, busy}));
    }
    arrfree(use.devices);
}

static void check_profile_use(struct checks *checks, const struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    array_for_each (device, profile->devices) {
        array_for_each (split, splits) {
            double share = (double)split->busy_ns / (double)MAX(split->wall_ns, 1);
            if (split->device == device->device)
                arrput(
                    checks->utilization,
                    ((struct utilization){node_device_name(profile, split->device), share, share}));
        }
    }
    time_splits_free(splits);
}

static void check_operations(struct checks *checks, const struct view *ops)
{
    const struct model *model = ops->model;
    const struct graph_node *nodes = ops->graph->nodes;
    const struct graph_node *batch_norm = array_find(node, nodes, strstr(node->name, "BatchNorm"));
    /* tfprof knows only the first version of the fused op, and PyTorch's is always fused. */
    if (batch_norm &&
        !array_find(node, nodes, strstr(node->op, "FusedBatchNorm") || strstr(node->op, "::")))
        checks->unfused_batch_norm = must_format("%s", batch_norm->name);
    for (int64_t i = 0; model && !checks->nhwc_on_gpu && i < arrlen(model->nodes); i++) {
        const Tfprof__ProfileNode *node = model_node(model, i);
        /* The model keeps no attribute but data_format. */
        const ProtobufCBinaryData *format = node->n_attrs ? &node->attrs[0]->value->s : NULL;
        if (format && format->len && strcmp((const char *)format->data, "NHWC") == 0 &&
            strstr(node->canonical_device, "gpu"))
            checks->nhwc_on_gpu = must_format("%s", node->name);
    }
}

/* Adds the first rows under `parent`. The code view goes on below them, but only where the code
 * branches, since a frame with one callee is taken for a library's. */
static void add_expenses(struct checks *checks, const struct view *view, int64_t parent, int depth)
{
    const struct row *rows = view->rows;
    int64_t top[TOP], count = 0;
    for (int64_t i = parent + 1;
         count < TOP && i < arrlen(rows) && rows[i].depth > rows[parent].depth; i++) {
        if (rows[i].parent == parent)
            top[count++] = i;
    }
    bool is_code = view->kind == VIEW_CODE;
    for (int64_t i = 0; i < count; i++) {
        const int64_t *total = rows[top[i]].total.shown;
        if (is_code && (count == 1 || total[FIGURE_EXEC] < LEAST_CODE_MICROS))
            continue;
        arrput(checks->expenses, ((struct expense){view->kind, must_format("%s", rows[top[i]].name),
                                                   depth, total[FIGURE_CPU],
                                                   total[FIGURE_ACCELERATOR], total[FIGURE_EXEC]}));
        if (is_code && depth + 1 < CODE_LEVELS)
            add_expenses(checks, view, top[i], depth + 1);
    }
}

/* Returns the first row that branches. Down to there each depth has one row, at that index. */
static int64_t first_branch(const struct view *view)
{
    int64_t shallowest_repeat = INT64_MAX;
    for (int64_t i = 1; i < arrlen(view->rows); i++) {
        if (view->rows[i].depth != i)
            shallowest_repeat = MIN(shallowest_repeat, view->rows[i].depth);
    }
    return shallowest_repeat == INT64_MAX ? 0 : shallowest_repeat - 1;
}

static void check_view(struct checks *checks, const struct profile *profile, struct model *model,
                       enum view_kind kind)
{
    struct view_request request = view_defaults;
    request.order = FIGURE_EXEC;
    request.least[FIGURE_EXEC] = kind == VIEW_SCOPE ? LEAST_SCOPE_MICROS : 1;
    struct view view = view_create(profile, model, kind, NONE, &request);
    if (kind == VIEW_OP) {
        checks->micros = view.rows->total.shown[FIGURE_EXEC];
        check_operations(checks, &view);
    }
    add_expenses(checks, &view, kind == VIEW_CODE ? first_branch(&view) : 0, 0);
    view_free(&view);
}

struct checks checks_run(const struct profile *profile, struct model *model)
{
    struct checks checks = {.is_of_model = model};
    if (model)
        check_model_use(&checks, model);
    else
        check_profile_use(&checks, profile);
    check_view(&checks, profile, model, VIEW_OP);
    check_view(&checks, profile, model, VIEW_SCOPE);
    check_view(&checks, profile, model, VIEW_CODE);
    return checks;
}

void checks_free(struct checks *checks)
{
    array_for_each (utilization, checks->utilization)
        free(utilization->device);
    array_for_each (expense, checks->expenses)
        free(expense->name);
    arrfree(checks->utilization);
    arrfree(checks->expenses);
    free(checks->unfused_batch_norm);
    free(checks->nhwc_on_gpu);
}
