#include "tfprof/checkers.h"

#include "profile/analysis/time_split.h"
#include "tfprof/model/node_names.h"
#include "tfprof/readers/readers.h"
#include "tfprof/tfprof.h"

enum {
    TOP = 3,
    CODE_LEVELS = 4,
    LEAST_SCOPE_MICROS = 100,
    LEAST_CODE_MICROS = 1000,
};

static const Tfprof__ExecProfile *latest_exec_profile(const Tfprof__ProfileNode *node)
{
    const Tfprof__ProfileNode__ExecEntry *latest = NULL;
    message_for_each (entry, node, execs)
        latest = !latest || entry->key > latest->key ? entry : latest;
    return latest ? latest->value : NULL;
}

/* tfprof's figure: each node's kernels in its own last step, over the span of all those. */
static double summed_share(const struct model *model, const char *device)
{
    int64_t start = INT64_MAX, end = 0, sum = 0;
    message_for_each (entry, model->root, nodes) {
        const Tfprof__ExecProfile *latest = strcmp(entry->value->canonical_device, device) == 0
                                                ? latest_exec_profile(entry->value)
                                                : NULL;
        if (!latest)
            continue;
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
        struct utilization found = {NULL, summed_share(model, lane->name), -1};
        array_for_each (device, use.devices) {
            if (device->device == lane->device && device->busy_ns && use.wall_ns)
                found.busy_share = (double)device->busy_ns / (double)use.wall_ns;
        }
        if (found.share < 0)
            continue;
        found.device = must_format("%s", lane->name);
        arrput(checks->utilization, found);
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
    const char *batch_norm = NULL;
    bool has_fused = false;
    array_for_each (node, ops->graph->nodes) {
        batch_norm = !batch_norm && strstr(node->name, "BatchNorm") ? node->name : batch_norm;
        /* tfprof knows only the first version of the fused op, and PyTorch's is always fused. */
        has_fused |= strstr(node->op, "FusedBatchNorm") || strstr(node->op, "::");
    }
    if (batch_norm && !has_fused)
        checks->unfused_batch_norm = must_format("%s", batch_norm);
    for (int64_t i = 0; model && !checks->nhwc_on_gpu && i < arrlen(model->nodes); i++) {
        const Tfprof__ProfileNode *node = model_node(model, i);
        /* The model keeps no attribute but data_format. */
        const ProtobufCBinaryData *format = node->n_attrs ? &node->attrs[0]->value->s : NULL;
        if (format && format->len && strcmp((const char *)format->data, "NHWC") == 0 &&
            strstr(node->canonical_device, "gpu"))
            checks->nhwc_on_gpu = must_format("%s", node->name);
    }
}

static void add_expense(struct checks *checks, const struct view *view, const struct row *row,
                        int depth)
{
    const int64_t *total = row->total.shown;
    arrput(checks->expenses,
           ((struct expense){view->kind, must_format("%s", row->name), depth, total[FIGURE_CPU],
                             total[FIGURE_ACCELERATOR], total[FIGURE_EXEC]}));
}

static int64_t *children_of(const struct view *view, int64_t parent)
{
    int64_t *children = NULL;
    for (int64_t i = parent + 1;
         i < arrlen(view->rows) && view->rows[i].depth > view->rows[parent].depth; i++) {
        if (view->rows[i].parent == parent)
            arrput(children, i);
    }
    return children;
}

static void add_top(struct checks *checks, const struct view *view)
{
    int64_t *children = children_of(view, 0);
    for (int64_t i = 0; i < MIN(arrlen(children), TOP); i++)
        add_expense(checks, view, &view->rows[children[i]], 0);
    arrfree(children);
}

/* Only where the code branches: a frame with one callee is taken for a library's. */
static void add_branches(struct checks *checks, const struct view *view, int64_t parent, int depth)
{
    int64_t *children = children_of(view, parent);
    for (int64_t i = 0;
         arrlen(children) > 1 && depth < CODE_LEVELS && i < MIN(arrlen(children), TOP); i++) {
        if (view->rows[children[i]].total.shown[FIGURE_EXEC] < LEAST_CODE_MICROS)
            continue;
        add_expense(checks, view, &view->rows[children[i]], depth);
        add_branches(checks, view, children[i], depth + 1);
    }
    arrfree(children);
}

/* Down to there each depth has one row, whose index it is. */
static int64_t first_branch(const struct view *view)
{
    int64_t shallowest_repeat = INT64_MAX;
    for (int64_t i = 1; i < arrlen(view->rows); i++) {
        if (view->rows[i].depth != i)
            shallowest_repeat = MIN(shallowest_repeat, view->rows[i].depth);
    }
    return shallowest_repeat == INT64_MAX ? 0 : shallowest_repeat - 1;
}

static struct view view_by_time(const struct profile *profile, struct model *model,
                                enum view_kind kind, int64_t least)
{
    struct view_request request = view_defaults;
    request.order = FIGURE_EXEC;
    request.least[FIGURE_EXEC] = least;
    return view_create(profile, model, kind, NONE, &request);
}

struct checks checks_run(const struct profile *profile, struct model *model)
{
    struct checks checks = {.is_of_model = model};
    if (model)
        check_model_use(&checks, model);
    else
        check_profile_use(&checks, profile);

    struct view view = view_by_time(profile, model, VIEW_OP, 1);
    checks.micros = view.rows->total.shown[FIGURE_EXEC];
    check_operations(&checks, &view);
    add_top(&checks, &view);
    view_free(&view);
    view = view_by_time(profile, model, VIEW_SCOPE, LEAST_SCOPE_MICROS);
    add_top(&checks, &view);
    view_free(&view);
    view = view_by_time(profile, model, VIEW_CODE, 1);
    add_branches(&checks, &view, first_branch(&view), 0);
    view_free(&view);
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
