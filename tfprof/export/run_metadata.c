/* This makes a RunMetadata of one step. A step that was read from StepStats gives those again, and
 * any other gets a NodeExecStats for each exec. */
#include "profile/frameworks/kernel_names.h"
#include "tfprof/export/writers.h"

#include <inttypes.h>

char *allocator_name(struct model *model, int64_t device)
{
    return device == HOST_DEVICE ? "cpu"
                                 : arena_format(&model->arena, "GPU_%" PRId64 "_bfc", device);
}

Tfprof__TensorDescription *tensor_of(struct model *model, char *allocator, int64_t bytes)
{
    Tfprof__TensorDescription *tensor = MESSAGE_NEW(&model->arena, tfprof__tensor_description);
    Tfprof__AllocationDescription *block = tensor->allocation_description =
        MESSAGE_NEW(&model->arena, tfprof__allocation_description);
    block->requested_bytes = block->allocated_bytes = bytes;
    block->allocator_name = allocator;
    return tensor;
}

static Tfprof__NodeOutput *new_output(struct model *model, const struct model_exec *exec,
                                      int32_t slot, int64_t bytes, uint64_t address)
{
    Tfprof__NodeOutput *output = MESSAGE_NEW(&model->arena, tfprof__node_output);
    output->slot = slot;
    output->tensor_description =
        tensor_of(model, allocator_name(model, model->lanes[exec->lane].device), bytes);
    output->tensor_description->allocation_description->ptr = address;
    return output;
}

/* Where they are not told apart, all of an exec's output bytes are its first output. */
Tfprof__NodeOutput **exec_outputs(struct model *model, const struct model_exec *exec)
{
    Tfprof__NodeOutput **outputs = NULL;
    if (exec->record) {
        message_for_each (output, exec->record, output)
            arrput(outputs, output);
    } else if (exec->memory && exec->memory->n_output_memory) {
        message_for_each (entry, exec->memory, output_memory)
            arrput(outputs,
                   new_output(model, exec, entry->key, entry->value->bytes, entry->value->ptr));
    } else if (exec->bytes.output) {
        arrput(outputs, new_output(model, exec, 0, exec->bytes.output, 0));
    }
    return outputs;
}

/* TensorFlow's tools cut a name at its first colon, which would merge all of PyTorch's ops. */
static char *without_colons(struct obstack *arena, const char *name)
{
    char *copy = arena_text(arena, name, strlen(name));
    for (char *c = copy; (c = strchr(c, ':'));)
        *c = '_';
    return copy;
}

static char *label_of(struct model *model, const Tfprof__ProfileNode *node)
{
    obstack_printf(&model->arena, "%s = %s(", node->name, node->op);
    message_for_each (input, node, inputs)
        obstack_printf(&model->arena, "%s%s", input->key ? ", " : "",
                       model_node(model, input->value)->name);
    return without_colons(&model->arena, arena_format(&model->arena, ")"));
}

/* What the op declares is taken off, because a reader adds it again. */
static void add_memory(struct model *model, Tfprof__NodeExecStats *record,
                       const struct model_exec *exec)
{
    const struct exec_bytes *bytes = &exec->bytes;
    Tfprof__AllocatorMemoryUsed *memory = MESSAGE_ADD(&model->arena, record, memory);
    int64_t declared = bytes->declared_temp + bytes->declared_persistent;
    memory->allocator_name = allocator_name(model, model->lanes[exec->lane].device);
    memory->total_bytes = bytes->requested - declared;
    memory->peak_bytes = bytes->peak - declared;
    memory->live_bytes = bytes->residual - bytes->declared_persistent;
    memory->allocator_bytes_in_use = bytes->in_use;
    record->memory_stats = MESSAGE_NEW(&model->arena, tfprof__memory_stats);
    record->memory_stats->temp_memory_size = bytes->declared_temp;
    record->memory_stats->persistent_memory_size = bytes->declared_persistent;
    Tfprof__NodeOutput **outputs = exec_outputs(model, exec);
    array_for_each (output, outputs)
        MESSAGE_APPEND(&model->arena, record, output, *output);
    arrfree(outputs);
}

static Tfprof__NodeExecStats *record_of(struct model *model, const struct model_exec *exec)
{
    const Tfprof__ProfileNode *node = model_node(model, exec->node);
    Tfprof__NodeExecStats *record = MESSAGE_NEW(&model->arena, tfprof__node_exec_stats);
    char *name = without_colons(&model->arena, node->name),
         *op = without_colons(&model->arena, node->op);
    bool is_host = model->lanes[exec->lane].kind == LANE_HOST;
    record->node_name = is_host ? name : arena_format(&model->arena, "%s:%s", name, op);
    char *kernel = exec->kernel ? kernel_demangled(exec->kernel) : NULL;
    record->timeline_label =
        kernel ? arena_text(&model->arena, kernel, strlen(kernel)) : label_of(model, node);
    free(kernel);
    record->thread_id = exec->thread;
    record->scheduled_micros = exec->scheduled;
    record->all_start_micros = exec->start;
    record->op_start_rel_micros = exec->compute_start ? exec->compute_start - exec->start : 0;
    record->op_end_rel_micros =
        exec->compute_end ? exec->compute_end - exec->start : exec->duration;
    record->all_end_rel_micros = exec->end - exec->start;
    if (exec->bytes.requested || exec->bytes.output || exec->bytes.in_use)
        add_memory(model, record, exec);
    return record;
}

/* tfprof counts a record of no length as a microsecond. Up to one is taken from each of the node's
 * longer records for that, so that its total stays. */
static void allow_for_empty_records(const struct model_step *step, Tfprof__NodeExecStats **records)
{
    struct map owed = {0};
    array_for_each (exec, step->execs) {
        if (!records[exec - step->execs]->op_end_rel_micros)
            map_add(&owed, pair_key(exec->node, exec->lane), 1);
    }
    array_for_each (exec, step->execs) {
        Tfprof__NodeExecStats *record = records[exec - step->execs];
        int64_t key = pair_key(exec->node, exec->lane), left = map_get(&owed, key, 0);
        if (left && record->op_end_rel_micros > MAX(record->op_start_rel_micros, 1)) {
            record->op_end_rel_micros--;
            map_put(&owed, key, left - 1);
        }
    }
    map_free(&owed);
}

static Tfprof__StepStats *stats_of(struct model *model, const struct model_step *step)
{
    Tfprof__StepStats *stats = MESSAGE_NEW(&model->arena, tfprof__step_stats);
    Tfprof__DeviceStepStats **devices = must_calloc(arrlen(model->lanes) + 1, sizeof(*devices));
    Tfprof__NodeExecStats **records = NULL;
    array_for_each (exec, step->execs) {
        Tfprof__DeviceStepStats **device = &devices[exec->lane];
        if (!*device) {
            *device = MESSAGE_ADD(&model->arena, stats, dev_stats);
            (*device)->device = model->lanes[exec->lane].name;
        }
        arrput(records, record_of(model, exec));
        MESSAGE_APPEND(&model->arena, *device, node_stats, arrlast(records));
    }
    allow_for_empty_records(step, records);
    array_for_each (allocation, step->allocations) {
        if (allocation->exec == NONE || !records[allocation->exec]->n_memory)
            continue;
        Tfprof__AllocationRecord *record =
            MESSAGE_ADD(&model->arena, records[allocation->exec]->memory[0], allocation_records);
        record->alloc_micros = allocation->time;
        record->alloc_bytes = allocation->bytes;
    }
    arrfree(records);
    free(devices);
    return stats;
}

ProtobufCMessage *run_metadata_of(struct model *model, const struct model_step *only)
{
    Tfprof__RunMetadata *root = MESSAGE_NEW(&model->arena, tfprof__run_metadata);
    root->step_stats = only->source ? only->source : stats_of(model, only);
    return &root->base;
}
