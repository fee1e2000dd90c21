/* This makes a CostGraphDef as TensorFlow does: a node costs its kernels' time in a step if it has
 * any, and else its own. Each figure is the largest seen. */
#include "proto/cost_graph.pb-c.h"
#include "tfprof/export/writers.h"

enum {
    MAX_OUTPUTS = 1 << 16
};

typedef Tfprof__CostGraphDef__Node cost_node;

static void add_node(struct model *model, Tfprof__CostGraphDef *root, int64_t index)
{
    const Tfprof__ProfileNode *source = model_node(model, index);
    cost_node *node = MESSAGE_ADD(&model->arena, root, node);
    node->name = source->name;
    node->device = source->canonical_device;
    node->id = (int32_t)index;
    message_for_each (input, source, inputs) {
        int32_t slot = model->nodes[index].slots[input->key];
        if (slot == NONE) {
            MESSAGE_APPEND(&model->arena, node, control_input, (int32_t)input->value);
            continue;
        }
        Tfprof__CostGraphDef__Node__InputInfo *info = MESSAGE_ADD(&model->arena, node, input_info);
        info->preceding_node = (int32_t)input->value;
        info->preceding_port = slot;
    }
}

static void add_output(struct obstack *arena, cost_node *node, const Tfprof__NodeOutput *output)
{
    if (output->slot < 0 || output->slot >= MAX_OUTPUTS || !output->tensor_description)
        return;
    while (node->n_output_info <= (size_t)output->slot) {
        Tfprof__CostGraphDef__Node__OutputInfo *added = MESSAGE_ADD(arena, node, output_info);
        added->alias_input_port = NONE;
        added->shape = MESSAGE_NEW(arena, tfprof__tensor_shape_proto);
        added->shape->unknown_rank = true;
    }
    Tfprof__CostGraphDef__Node__OutputInfo *info = node->output_info[output->slot];
    if (model_output_bytes(output) < info->size)
        return;
    info->size = model_output_bytes(output);
    info->dtype = output->tensor_description->dtype;
    info->shape =
        output->tensor_description->shape ? output->tensor_description->shape : info->shape;
}

static void add_bytes(struct model *model, cost_node *node, const struct model_exec *exec)
{
    const struct exec_bytes *bytes = &exec->bytes;
    int64_t temporary =
        exec->record || exec->memory ? bytes->declared_temp : bytes->peak - bytes->residual;
    node->temporary_memory_size = MAX(node->temporary_memory_size, temporary);
    node->persistent_memory_size = MAX(node->persistent_memory_size, bytes->persistent);
    Tfprof__NodeOutput **outputs = exec_outputs(model, exec);
    array_for_each (output, outputs)
        add_output(&model->arena, node, *output);
    arrfree(outputs);
}

static void add_step(struct model *model, cost_node **nodes, const struct model_step *step)
{
    struct map kernel_times = {0};
    array_for_each (exec, step->execs) {
        if (exec->node != NONE && exec->has_time &&
            model->lanes[exec->lane].kind == LANE_ALL_STREAMS)
            map_add(&kernel_times, exec->node, exec->duration);
    }
    array_for_each (exec, step->execs) {
        if (exec->node == NONE || model->lanes[exec->lane].kind != LANE_HOST)
            continue;
        cost_node *node = nodes[exec->node];
        /* `duration` has tfprof's minimum of one microsecond, which the cost model lacks. */
        int64_t own = exec->record ? exec->record->op_end_rel_micros : exec->duration;
        node->compute_cost = MAX(node->compute_cost, map_get(&kernel_times, exec->node, own));
        add_bytes(model, node, exec);
    }
    map_free(&kernel_times);
}

ProtobufCMessage *cost_graph_of(struct model *model, const struct model_step *only)
{
    Tfprof__CostGraphDef *root = MESSAGE_NEW(&model->arena, tfprof__cost_graph_def);
    for (int64_t index = 0; index < arrlen(model->nodes); index++)
        add_node(model, root, index);
    array_for_each (step, model->steps) {
        if (!only || step == only)
            add_step(model, root->node, step);
    }
    return &root->base;
}
