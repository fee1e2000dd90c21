/* This makes a graph from a model. Each node has its figures twice: as tfprof shows them, and
 * without the faults of tfprof's accounting. */
#include "tfprof/model/model.h"
#include "tfprof/model/node_names.h"
#include "tfprof/views/graph.h"

#include <inttypes.h>

#define TRAINABLE "_trainable_variables"

enum {
    LONGEST_FUNCTION = 19,
    CUT_FUNCTION = 17
};

/* tfprof averages over the steps that the node is in, and truncates each figure. */
static void set_shown(int64_t *figures, const struct model *model, int64_t index, int64_t step)
{
    const Tfprof__ProfileNode *node = model_node(model, index);
    int64_t steps = arrlen(model->nodes[index].sums);
    array_for_each (sums, model->nodes[index].sums) {
        for (int i = 0; (step == NONE || sums->step == step) && i < FIGURE_PARAMETERS; i++)
            figures[i] += sums->figures[i];
    }
    for (int i = 0; step == NONE && steps && i < FIGURE_COUNT; i++)
        figures[i] /= steps;
    figures[FIGURE_FLOAT_OPS] = node->float_ops * (steps ? figures[FIGURE_EXEC_COUNT] : 1);
    figures[FIGURE_PARAMETERS] = node->n_shape > 0;
    message_for_each (size, node, shape)
        figures[FIGURE_PARAMETERS] *= MAX(size, 0);
}

static void add_exact_exec(int64_t *figures, const struct model *model,
                           const struct model_exec *exec)
{
    const struct exec_bytes *bytes = &exec->bytes;
    bool is_host = model->lanes[exec->lane].kind == LANE_HOST;
    if (exec->has_time && (is_host || model_is_work(model, exec))) {
        figures[is_host ? FIGURE_CPU : FIGURE_ACCELERATOR] += exec->duration * 1000;
        figures[FIGURE_EXEC] += exec->duration * 1000;
    }
    /* The temporaries that an op declares have been counted by its allocator already. */
    int64_t counted = bytes->requested - bytes->declared_temp - bytes->declared_persistent;
    int64_t twice = MAX(MIN(bytes->declared_temp, counted), 0);
    figures[FIGURE_EXEC_COUNT] += exec->is_counted;
    figures[FIGURE_REQUESTED] += bytes->requested - twice;
    figures[FIGURE_PEAK] += bytes->peak - twice;
    figures[FIGURE_RESIDUAL] += bytes->residual;
    figures[FIGURE_OUTPUT] += bytes->output;
}

static bool has_type(const struct graph_node *node, const char *wanted)
{
    return array_find(type, node->types, strcmp(*type, wanted) == 0);
}

static void set_exact(struct graph *graph, const struct model *model, int64_t number)
{
    int64_t steps = 0;
    array_for_each (step, model->steps) {
        if (number == NONE ? !model_is_steady(model, step) : step->number != number)
            continue;
        steps++;
        array_for_each (exec, step->execs) {
            if (exec->node != NONE)
                add_exact_exec(graph->nodes[exec->node].amounts.exact, model, exec);
        }
    }
    graph->exact_steps = MAX(steps, 1);
    bool knows_trainable = array_find(node, graph->nodes, has_type(node, TRAINABLE));
    array_for_each (node, graph->nodes) {
        int64_t *exact = node->amounts.exact;
        bool is_weight = knows_trainable
                             ? has_type(node, TRAINABLE)
                             : has_type(node, "VariableV2") || has_type(node, "Variable") ||
                                   has_type(node, "VarHandleOp");
        exact[FIGURE_PARAMETERS] =
            is_weight ? node->amounts.shown[FIGURE_PARAMETERS] * graph->exact_steps : 0;
        exact[FIGURE_FLOAT_OPS] = model_node(model, node - graph->nodes)->float_ops *
                                  (steps ? exact[FIGURE_EXEC_COUNT] : 1);
    }
}

static void grow_by_sizes(struct obstack *arena, size_t count, const int64_t *sizes)
{
    for (size_t i = 0; i < count; i++)
        obstack_printf(arena, "%s%" PRId64, i ? "x" : "", sizes[i]);
    obstack_printf(arena, "%s", count ? "" : "unknown");
}

static const char *finish_text(struct obstack *arena)
{
    obstack_1grow(arena, '\0');
    return obstack_finish(arena);
}

/* This takes the shape of the output that each input uses, where tfprof always takes the first. */
static const char *input_shapes_of(struct obstack *arena, const struct model *model, int64_t index)
{
    message_for_each (input, model_node(model, index), inputs) {
        int32_t slot = model->nodes[index].slots[input->key];
        if (slot == NONE)
            continue;
        const Tfprof__Tuple *shape = &(Tfprof__Tuple)TFPROF__TUPLE__INIT;
        message_for_each (output, model_node(model, input->value), output_shapes)
            shape = output->key == slot ? output->value : shape;
        obstack_printf(arena, "%s%d:", obstack_object_size(arena) ? "|" : "", input->key);
        grow_by_sizes(arena, shape->n_int64_values, shape->int64_values);
    }
    return obstack_object_size(arena) ? finish_text(arena) : NULL;
}

static struct frame frame_of(struct graph *graph, const struct model *model,
                             const Tfprof__CodeDef__Trace *trace, const char *suffix)
{
    const char *file = *trace->file ? trace->file : model_text(model, trace->file_id, "?");
    const char *function =
        *trace->function ? trace->function : model_text(model, trace->function_id, "?");
    bool is_cut = strlen(function) > LONGEST_FUNCTION;
    char *label = arena_format(&graph->arena, "%s:%d:%.*s%s%s", basename(file), trace->lineno,
                               is_cut ? CUT_FUNCTION : LONGEST_FUNCTION, function,
                               is_cut ? "..." : "", suffix);
    return (struct frame){label, file, trace->lineno};
}

static bool has_frames(const Tfprof__ProfileNode *node)
{
    return node->trace && node->trace->n_traces;
}

/* Backward work goes under the frames of its forward node, and is left out if that has none. */
static void set_frames(struct graph *graph, struct model *model, int64_t index)
{
    const Tfprof__ProfileNode *node = model_node(model, index);
    if (!model->root->has_trace || !has_frames(node))
        return;
    char *name = node_forward_name(node->name), *again = name ? node_forward_name(name) : NULL;
    int64_t forward = name ? model_find_node(model, name, strlen(name)) : index;
    if (!again && forward != NONE && has_frames(model_node(model, forward))) {
        message_for_each (trace, model_node(model, forward)->trace, traces)
            arrput(graph->nodes[index].frames,
                   frame_of(graph, model, trace, name ? GRADIENT_LABEL : ""));
    }
    free(name);
    free(again);
}

struct graph *graph_of_model(struct model *model, int64_t step, enum view_kind kind)
{
    struct graph *graph = graph_create();
    graph->is_tfprof = true;
    for (int64_t index = 0; index < arrlen(model->nodes); index++) {
        const Tfprof__ProfileNode *source = model_node(model, index);
        struct graph_node node = {source->name, source->op, source->canonical_device,
                                  .amounts.definitions = 1};
        message_for_each (type, source, op_types)
            arrput(node.types, type);
        message_for_each (input, source, inputs)
            arrput(node.inputs, input->value);
        if (source->n_shape) {
            grow_by_sizes(&graph->arena, source->n_shape, source->shape);
            node.shape = finish_text(&graph->arena);
        }
        set_shown(node.amounts.shown, model, index, step);
        arrput(graph->nodes, node);
        if (kind == VIEW_CODE)
            set_frames(graph, model, index);
    }
    set_exact(graph, model, step);
    array_for_each (node, graph->nodes) {
        const char *shapes = input_shapes_of(&graph->arena, model, node - graph->nodes);
        if (shapes)
            arrput(node->shape_uses, ((struct shape_use){shapes, node->amounts}));
    }
    graph_sort(graph);
    return graph;
}
