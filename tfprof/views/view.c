#include "tfprof/views/view.h"

const char *const view_names[] = {"scope", "op", "graph", "code", "kernel"};

const char *figure_key(enum figure figure)
{
    static const char *const keys[FIGURE_COUNT] = {"exec_micros",     "accelerator_exec_micros",
                                                   "cpu_exec_micros", "run_count",
                                                   "requested_bytes", "peak_bytes",
                                                   "residual_bytes",  "output_bytes",
                                                   "parameters",      "float_ops"};
    return keys[figure];
}

struct viewer {
    struct view *view;
    int order; /* a figure, or ORDER_BY_NAME */
    struct state {
        bool is_kept; /* it or a row under it is accounted */
        bool is_shown;
        bool hides_children;
        int64_t level; /* tfprof's depth, in which the root is 1; 0 before a start */
        int64_t shown_parent;
    } * states;
};

/* Means are taken last, so that many small nodes do not round to nothing. */
static void add_up(struct viewer *viewer)
{
    struct row *rows = viewer->view->rows;
    for (int64_t i = arrlen(rows) - 1; i >= 0; i--) {
        viewer->states[i].is_kept |= rows[i].is_accounted || !i;
        amounts_add(&rows[i].total, &rows[i].own);
        if (i && viewer->states[i].is_kept) {
            viewer->states[rows[i].parent].is_kept = true;
            amounts_add(&rows[rows[i].parent].total, &rows[i].total);
        }
        graph_take_mean(viewer->view->graph, &rows[i].own);
        graph_take_mean(viewer->view->graph, &rows[i].total);
    }
}

static int compare(const void *a, const void *b, void *context)
{
    const struct viewer *viewer = context;
    const struct view *view = viewer->view;
    const struct row *x = &view->rows[*(const int64_t *)a], *y = &view->rows[*(const int64_t *)b];
    int figure = viewer->order, order;
    if (figure == ORDER_BY_NAME)
        return strcmp(x->name, y->name);
    if (figure == FIGURE_EXEC_COUNT && view->kind == VIEW_OP)
        order = ORDER(y->own.definitions, x->own.definitions);
    else if (view->model)
        order = ORDER(y->total.shown[figure], x->total.shown[figure]);
    else
        order = ORDER(y->total.exact[figure], x->total.exact[figure]);
    if (!order && !view->model)
        order = ORDER(y->total.exact[FIGURE_CPU], x->total.exact[FIGURE_CPU]);
    return order ?: strcmp(x->name, y->name);
}

static void sort(struct viewer *viewer, int64_t *indexes)
{
    if (indexes)
        qsort_r(indexes, arrlen(indexes), sizeof(*indexes), compare, viewer);
}

/* As in tfprof, each view applies the minimums to slightly different figures. */
static bool passes(const struct viewer *viewer, const struct row *row, const struct amounts *total)
{
    const struct view_request *request = &viewer->view->request;
    enum view_kind kind = viewer->view->kind;
    bool is_one_node = kind == VIEW_SCOPE || kind == VIEW_GRAPH;
    for (int i = 0; i < FIGURE_COUNT; i++) {
        int64_t value = is_one_node && (i == FIGURE_EXEC_COUNT || i >= FIGURE_PARAMETERS)
                            ? row->own.shown[i]
                        : i == FIGURE_EXEC_COUNT && kind == VIEW_OP   ? row->own.definitions
                        : i == FIGURE_EXEC_COUNT && kind == VIEW_CODE ? INT64_MAX
                                                                      : total->shown[i];
        if (value < request->least[i])
            return false;
    }
    return (!request->show_names.is_given || patterns_match(&request->show_names, row->name)) &&
           !patterns_match(&request->hide_names, row->name);
}

static bool is_start(const struct viewer *viewer, const struct row *row)
{
    const struct patterns *starts = &viewer->view->request.start_names;
    return !starts->is_given || patterns_match(starts, row->name);
}

/* The code view hides a trimmed row itself, and the others only what is under it. */
static void filter_tree(struct viewer *viewer)
{
    const struct view_request *request = &viewer->view->request;
    struct state *states = viewer->states;
    states[0].hides_children = patterns_match(&request->trim_names, VIEW_ROOT_NAME);
    for (int64_t i = 1; i < arrlen(viewer->view->rows); i++) {
        const struct row *row = &viewer->view->rows[i];
        const struct state *parent = &states[row->parent];
        struct state *state = &states[i];
        state->shown_parent = parent->is_shown ? row->parent : parent->shown_parent;
        state->level = parent->level ? parent->level + 1 : is_start(viewer, row) ? 2 : 0;
        state->hides_children =
            parent->hides_children || !state->is_kept || state->level > request->max_depth;
        if (state->hides_children || !state->level)
            continue;
        state->hides_children = patterns_match(&request->trim_names, row->name);
        state->is_shown = passes(viewer, row, &row->total) &&
                          !(state->hides_children && viewer->view->kind == VIEW_CODE);
    }
}

/* To tfprof the op view is a chain, in which each row's total takes in all later rows. */
static void filter_chain(struct viewer *viewer)
{
    const struct row *rows = viewer->view->rows;
    int64_t *chain = NULL, first = 0, end;
    for (int64_t i = 1; i < arrlen(rows); i++) {
        if (viewer->states[i].is_kept)
            arrput(chain, i);
    }
    sort(viewer, chain);
    while (first < arrlen(chain) && !is_start(viewer, &rows[chain[first]]))
        first++;
    for (end = first; end < arrlen(chain) && end - first <= viewer->view->request.max_depth &&
                      !patterns_match(&viewer->view->request.trim_names, rows[chain[end]].name);)
        end++;
    struct amounts later = {0};
    for (int64_t i = arrlen(chain) - 1; i >= first; i--) {
        const struct row *row = &rows[chain[i]];
        amounts_add(&later, &row->own);
        viewer->states[chain[i]].is_shown =
            i < end && passes(viewer, row, viewer->view->model ? &later : &row->own);
    }
    arrfree(chain);
}

static void add_up_shown(struct viewer *viewer)
{
    struct row *rows = viewer->view->rows;
    array_for_each (row, rows)
        row->total = row->own;
    for (int64_t i = arrlen(rows) - 1; i > 0; i--) {
        if (viewer->states[i].is_shown)
            amounts_add(&rows[viewer->states[i].shown_parent].total, &rows[i].total);
    }
}

static struct row *put_in_order(struct viewer *viewer)
{
    struct row *rows = viewer->view->rows, *ordered = NULL;
    int64_t **children = must_calloc(arrlen(rows), sizeof(*children)), *stack = NULL;
    for (int64_t i = 1; i < arrlen(rows); i++) {
        if (viewer->states[i].is_shown)
            arrput(children[viewer->states[i].shown_parent], i);
        else
            arrfree(rows[i].members);
    }
    for (arrput(stack, 0); arrlen(stack);) {
        int64_t index = arrpop(stack);
        arrput(ordered, rows[index]);
        sort(viewer, children[index]);
        while (arrlen(children[index])) {
            int64_t child = arrpop(children[index]);
            rows[child].parent = arrlen(ordered) - 1;
            rows[child].depth = rows[index].depth + 1;
            arrput(stack, child);
        }
        arrfree(children[index]);
    }
    free(children);
    arrfree(stack);
    arrfree(rows);
    return ordered;
}

/* What tfprof's filters keep depends on the order, and its own default is by name. */
static int order_of(const struct view *view)
{
    if (view->request.order != ORDER_BY_COST)
        return view->request.order;
    if (view->model && view->request.filters_as_tfprof && view->request.has_filter)
        return ORDER_BY_NAME;
    return view->profile->recording.lacks_times  ? FIGURE_REQUESTED
           : !view->model                        ? FIGURE_ACCELERATOR
           : model_facts(view->model).step_count ? FIGURE_EXEC
                                                 : FIGURE_PARAMETERS;
}

enum view_kind view_usual_kind(const struct profile *profile, const struct model *model)
{
    bool has_lines = (model && model_facts(model).has_source_lines) ||
                     array_find(figures, profile->node_totals, figures->source);
    return has_lines ? VIEW_CODE : VIEW_SCOPE;
}

struct view view_create(const struct profile *profile, struct model *model, enum view_kind kind,
                        int64_t step, const struct view_request *request)
{
    struct view view = {kind, *request, profile, view_is_of_model(model, kind) ? model : NULL,
                        .step = step};
    view.graph =
        view.model ? graph_of_model(model, step, kind)
                   : graph_of_profile(profile,
                                      step == NONE ? NULL : profile_kept_step(profile, step), kind);
    view.rows = view_grow_tree(&view);
    struct viewer viewer = {&view, order_of(&view),
                            must_calloc(arrlen(view.rows), sizeof(*viewer.states))};
    add_up(&viewer);
    (kind == VIEW_OP ? filter_chain : filter_tree)(&viewer);
    if (request->accounts_only_shown && kind != VIEW_CODE)
        add_up_shown(&viewer);
    view.rows = put_in_order(&viewer);
    free(viewer.states);
    return view;
}

static int by_shapes(const void *a, const void *b)
{
    return strcmp(((const struct shape_use *)a)->shapes, ((const struct shape_use *)b)->shapes);
}

struct shape_use *view_shapes_of(const struct view *view, const struct row *row)
{
    struct shape_use *all = NULL, *distinct = NULL;
    array_for_each (member, row->members) {
        array_for_each (use, (*member)->shape_uses)
            arrput(all, *use);
    }
    array_sort(all, by_shapes);
    array_for_each (use, all) {
        if (distinct && by_shapes(use, &arrlast(distinct)) == 0)
            amounts_add(&arrlast(distinct).amounts, &use->amounts);
        else
            arrput(distinct, *use);
    }
    array_for_each (use, distinct)
        graph_take_shape_mean(view->graph, use);
    arrfree(all);
    return distinct;
}

void view_free(struct view *view)
{
    array_for_each (row, view->rows)
        arrfree(row->members);
    arrfree(view->rows);
    graph_free(view->graph);
}
