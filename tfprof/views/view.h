/* tfprof's views of a graph, with its options. Nothing here recurses, so depth is no limit. */
#ifndef TFPROF_VIEWS_VIEW_H
#define TFPROF_VIEWS_VIEW_H

#include "tfprof/views/graph.h"
#include "tfprof/views/patterns.h"

#define VIEW_ROOT_NAME "_TFProfRoot"

enum {
    ORDER_BY_NAME = NONE
};

struct view_options {
    struct patterns account_types, start_names, trim_names, show_names, hide_names;
    int64_t max_depth;
    int64_t least[FIGURE_COUNT]; /* that of FIGURE_RUNS is tfprof's occurrence */
    bool accounts_only_shown;
    bool splits_at_every_slash; /* as tfprof does, also inside the name of one scope */
    int order;                  /* a figure, largest first; or ORDER_BY_NAME */
};

static const struct view_options view_defaults = {.max_depth = INT32_MAX, .order = ORDER_BY_NAME};

struct row {
    const char *name;
    int64_t parent; /* an earlier row; NONE for the root, which is the first */
    int64_t depth;  /* 0 for the root */
    bool is_accounted;
    const struct graph_node **members; /* what its own amounts are of */
    const struct frame *frame;         /* or NULL */
    struct amounts own, total;
};

struct view {
    enum view_kind kind;
    struct graph *graph;
    struct row *rows; /* each before those under it, in the order asked for */
};

/* Takes over the graph, which must have been made for this kind. */
struct view view_create(struct graph *graph, enum view_kind kind,
                        const struct view_options *options);
void view_free(struct view *view);

/* A row's own amounts by its inputs' shapes, in their order as texts. The caller frees the array.
 */
struct shape_use *view_shapes_of(const struct view *view, const struct row *row);

/* tfprof's for its own files, and else the exact one. Times are nanoseconds. */
static inline int64_t view_value(const struct view *view, const struct amounts *amounts, int figure)
{
    return view->graph->is_tfprof ? amounts->shown[figure] * (figure_is_time(figure) ? 1000 : 1)
                                  : amounts->exact[figure];
}

/* For view_create(): all rows with their own amounts, each after its parent. */
struct row *view_grow_tree(struct graph *graph, enum view_kind kind,
                           const struct view_options *options);

#endif
