/* A view is a tree of rows with their own and total figures: by scope, by type of op, along the
 * graph's edges, by source line or by kernel. It is filtered and ordered by tfprof's options.
 *
 * A view is of the input's model if there is one, and then keeps tfprof's figures beside the true
 * ones. Otherwise it is of the profile, as the kernel view always is. Nothing here recurses, so
 * depth is no limit. */
#pragma once

#include "tfprof/views/graph.h"
#include "tfprof/views/patterns.h"

#define VIEW_ROOT_NAME "_TFProfRoot"

/* Rows are ordered by a figure, largest first, or by one of these. */
enum {
    ORDER_BY_NAME = -1,
    ORDER_BY_COST = -2, /* the figure that says most about the input */
};

/* These can be selected besides the figures. */
enum {
    SELECT_DEVICE = FIGURE_COUNT,
    SELECT_OP_TYPES,
    SELECT_INPUT_SHAPES,
    SELECT_COUNT
};

/* These are tfprof's options. Only nodes whose types match `account_types` count in any total. */
struct view_request {
    struct patterns account_types, start_names, trim_names, show_names, hide_names;
    int64_t max_depth;
    int64_t least[FIGURE_COUNT]; /* -min_micros and so on; for FIGURE_EXEC_COUNT, -min_occurrence */
    bool has_filter;             /* the user has given any of those above */
    bool accounts_only_shown;    /* totals leave out the rows that are filtered away */
    bool splits_at_every_slash;  /* as tfprof does, also inside the name of one scope */
    bool filters_as_tfprof;      /* so a filtered view of a model goes by name, and not by cost */
    int order;
    unsigned selected; /* a bit for each figure and SELECT_; 0 if the user has not chosen */
};

static const struct view_request view_defaults = {.max_depth = INT32_MAX, .order = ORDER_BY_COST};

static inline bool view_request_has(const struct view_request *request, int selection)
{
    return request->selected >> selection & 1;
}

struct row {
    const char *name;
    int64_t parent;                    /* an earlier row; NONE for the root, which is the first */
    int64_t depth;                     /* 0 for the root */
    bool is_accounted;                 /* it matches `account_types` */
    const struct graph_node **members; /* what its own amounts are of */
    const struct frame *frame;         /* or NULL */
    struct amounts own, total;
};

struct view {
    enum view_kind kind;
    struct view_request request; /* its patterns are borrowed, as are the next two */
    const struct profile *profile;
    struct model *model; /* NULL unless the view is of it */
    int64_t step;        /* NONE for the mean */
    struct graph *graph;
    struct row *rows; /* each before those under it, in the order asked for */
};

static inline bool view_is_of_model(const struct model *model, enum view_kind kind)
{
    return model && kind != VIEW_KERNEL;
}

/* Returns the code view if the input has any source line, and else the scope view. */
enum view_kind view_usual_kind(const struct profile *profile, const struct model *model);

/* The step is NONE, or one that the model has or the profile has kept, whichever is viewed. */
struct view view_create(const struct profile *profile, struct model *model, enum view_kind kind,
                        int64_t step, const struct view_request *request);
void view_free(struct view *view);

/* Splits a row's own amounts by the shapes of its inputs. The caller frees the sorted array. */
struct shape_use *view_shapes_of(const struct view *view, const struct row *row);

/* Returns tfprof's figure in a view of a model, and else the exact one. Times are nanoseconds. */
static inline int64_t view_value(const struct view *view, const struct amounts *amounts, int figure)
{
    return view->model ? amounts->shown[figure] * (figure_is_time(figure) ? 1000 : 1)
                       : amounts->exact[figure];
}

/* Returns tfprof's name for the figure in JSON, such as "exec_micros". */
const char *figure_key(enum figure figure);

extern const char *const view_names[VIEW_KERNEL + 1];

/* view_create() starts from this: all rows with their own amounts, each after its parent. */
struct row *view_grow_tree(const struct view *view);
