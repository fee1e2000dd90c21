/* This gives each kind of view its shape, before any row is filtered. */
#include "profile/base/map.h"
#include "profile/frameworks/names.h"
#include "tfprof/views/view.h"

#define SCOPE_TYPE "_TFScopeParent"
/* Each row holds its whole path, so without a limit their size is the square of the depth. */
#define MAX_SCOPE_LENGTH 2048

struct tree {
    struct graph *graph;
    const struct view_request *request;
    struct row *rows;
    struct strings names;
    struct map children; /* by parent and name */
};

static int64_t add_row(struct tree *tree, int64_t parent, const char *name)
{
    bool is_accounted = !tree->request->account_types.is_given;
    arrput(tree->rows, ((struct row){name, parent, .is_accounted = is_accounted}));
    return arrlen(tree->rows) - 1;
}

static int64_t child_named(struct tree *tree, int64_t parent, const char *name, size_t length)
{
    int64_t key = pair_key(parent, strings_add(&tree->names, name, length));
    int64_t row = map_get_or_put(&tree->children, key, arrlen(tree->rows));
    if (row == arrlen(tree->rows))
        add_row(tree, parent, arena_text(&tree->graph->arena, name, length));
    return row;
}

/* Returns how many of the accounted patterns match the node's types. */
static int matches_of(const struct tree *tree, const struct graph_node *node)
{
    const struct patterns *types = &tree->request->account_types;
    return types->is_given ? patterns_matching(types, node->types, arrlen(node->types)) : 1;
}

static void add_member(struct row *row, const struct graph_node *node)
{
    arrput(row->members, node);
    amounts_add(&row->own, &node->amounts);
}

/* tfprof counts a node again for each further pattern that it matches. */
static void add_to_group(struct tree *tree, int64_t index, const struct graph_node *node)
{
    struct row *row = &tree->rows[index];
    int matches = matches_of(tree, node);
    if (!matches)
        return;
    row->is_accounted = true;
    add_member(row, node);
    for (int i = 0; i < FIGURE_COUNT && tree->graph->is_tfprof; i++)
        row->own.shown[i] += i == FIGURE_EXEC_COUNT ? 0 : (matches - 1) * node->amounts.shown[i];
}

static void add_scope(struct tree *tree, const struct graph_node *node)
{
    bool is_plain = tree->graph->is_tfprof || tree->request->splits_at_every_slash;
    int64_t row = 0;
    for (const char *slash = node->name;; slash++) {
        if (slash - node->name > MAX_SCOPE_LENGTH)
            slash += strlen(slash);
        else
            slash = is_plain ? strchrnul(slash, '/') : name_scope_end(slash);
        int64_t count = arrlen(tree->rows);
        row = child_named(tree, row, node->name, slash - node->name);
        if (row == count)
            tree->rows[row].is_accounted |=
                patterns_match(&tree->request->account_types, SCOPE_TYPE);
        if (!*slash)
            break;
    }
    /* tfprof counts a node that is not accounted if one under it is. */
    tree->rows[row].is_accounted = matches_of(tree, node);
    if (tree->rows[row].is_accounted || tree->graph->is_tfprof)
        add_member(&tree->rows[row], node);
}

static void add_frames(struct tree *tree, const struct graph_node *node)
{
    int64_t row = 0;
    array_for_each (frame, node->frames) {
        row = child_named(tree, row, frame->label, strlen(frame->label));
        tree->rows[row].frame = frame;
    }
    if (row)
        add_to_group(tree, row, node);
}

/* This walks depth first from each unconsumed node. A node goes under the first to reach it. */
static void add_inputs(struct tree *tree)
{
    const struct graph_node *nodes = tree->graph->nodes;
    bool *is_input = must_calloc(arrlen(nodes), 1), *is_seen = must_calloc(arrlen(nodes), 1);
    struct visit {
        int64_t node, parent;
    } *stack = NULL;
    array_for_each (node, nodes) {
        array_for_each (input, node->inputs)
            is_input[*input] = true;
    }
    for (int64_t node = arrlen(nodes) - 1; node >= 0; node--) {
        if (!is_input[node])
            arrput(stack, ((struct visit){node, 0}));
    }
    while (arrlen(stack)) {
        struct visit visit = arrpop(stack);
        const struct graph_node *node = &nodes[visit.node];
        if (is_seen[visit.node])
            continue;
        is_seen[visit.node] = true;
        if (matches_of(tree, node)) {
            visit.parent = add_row(tree, visit.parent, node->name);
            add_member(&tree->rows[visit.parent], node);
            tree->rows[visit.parent].is_accounted = true;
        }
        for (int64_t i = arrlen(node->inputs) - 1; i >= 0; i--)
            arrput(stack, ((struct visit){node->inputs[i], visit.parent}));
    }
    arrfree(stack);
    free(is_input);
    free(is_seen);
}

struct row *view_grow_tree(const struct view *view)
{
    enum view_kind kind = view->kind;
    struct tree tree = {.graph = view->graph, .request = &view->request};
    add_row(&tree, NONE, VIEW_ROOT_NAME);
    if (kind == VIEW_GRAPH)
        add_inputs(&tree);
    array_for_each (node, view->graph->nodes) {
        if (kind == VIEW_SCOPE)
            add_scope(&tree, node);
        else if (kind == VIEW_OP)
            add_to_group(&tree, child_named(&tree, 0, node->op, strlen(node->op)), node);
        else if (kind != VIEW_GRAPH)
            add_frames(&tree, node);
    }
    strings_free(&tree.names);
    map_free(&tree.children);
    return tree.rows;
}
