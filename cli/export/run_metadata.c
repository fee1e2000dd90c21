#include "cli/export/tensorflow.h"
#include "profile/frameworks/kernel_names.h"

#include <inttypes.h>

char *allocator_name(struct model *model, int64_t device)
{
    return device == HOST_DEVICE ? "cpu"
                                 : arena_format(&model->arena, "GPU_%" PRId64 "_bfc", device);
}

static Tfprof__NodeOutput *new_output(struct model *model, const struct model_run *run,
                                      int32_t slot, int64_t bytes, uint64_t address)
{
    Tfprof__NodeOutput *output = MESSAGE_NEW(&model->arena, tfprof__node_output);
    Tfprof__AllocationDescription *block =
        MESSAGE_NEW(&model->arena, tfprof__allocation_description);
    block->requested_bytes = block->allocated_bytes = bytes;
    block->allocator_name = allocator_name(model, model->lanes[run->lane].device);
    block->ptr = address;
    output->slot = slot;
    output->tensor_description = MESSAGE_NEW(&model->arena, tfprof__tensor_description);
    output->tensor_description->allocation_description = block;
    return output;
}

/* Where they are not told apart, all of a run's output bytes are its first output. */
Tfprof__NodeOutput **run_outputs(struct model *model, const struct model_run *run)
{
    Tfprof__NodeOutput **outputs = NULL;
    if (run->record) {
        message_for_each (output, run->record, output)
            arrput(outputs, output);
    } else if (run->memory && run->memory->n_output_memory) {
        message_for_each (entry, run->memory, output_memory)
            arrput(outputs,
                   new_output(model, run, entry->key, entry->value->bytes, entry->value->ptr));
    } else if (run->bytes.output) {
        arrput(outputs, new_output(model, run, 0, run->bytes.output, 0));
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

static char *label_of(struct model *model, const Tfprof__ProfileNode *node, const char *name,
                      const char *op)
{
    char **inputs = NULL;
    message_for_each (input, node, inputs)
        arrput(inputs, without_colons(&model->arena, model_node(model, input->value)->name));
    obstack_printf(&model->arena, "%s = %s(", name, op);
    array_for_each (input, inputs)
        obstack_printf(&model->arena, "%s%s", input == inputs ? "" : ", ", *input);
    arrfree(inputs);
    obstack_grow0(&model->arena, ")", 1);
    return obstack_finish(&model->arena);
}

/* Less what the op declares, which a reader adds again. */
static void add_memory(struct model *model, Tfprof__NodeExecStats *record,
                       const struct model_run *run)
{
    const struct run_bytes *bytes = &run->bytes;
    Tfprof__AllocatorMemoryUsed *memory = MESSAGE_NEW(&model->arena, tfprof__allocator_memory_used);
    int64_t declared = bytes->declared_temp + bytes->declared_persistent;
    memory->allocator_name = allocator_name(model, model->lanes[run->lane].device);
    memory->total_bytes = bytes->requested - declared;
    memory->peak_bytes = bytes->peak - declared;
    memory->live_bytes = bytes->residual - bytes->declared_persistent;
    memory->allocator_bytes_in_use = bytes->in_use;
    MESSAGE_APPEND(&model->arena, record, memory, memory);
    record->memory_stats = MESSAGE_NEW(&model->arena, tfprof__memory_stats);
    record->memory_stats->temp_memory_size = bytes->declared_temp;
    record->memory_stats->persistent_memory_size = bytes->declared_persistent;
    Tfprof__NodeOutput **outputs = run_outputs(model, run);
    array_for_each (output, outputs)
        MESSAGE_APPEND(&model->arena, record, output, *output);
    arrfree(outputs);
}

static Tfprof__NodeExecStats *record_of(struct model *model, const struct model_run *run)
{
    const Tfprof__ProfileNode *node = model_node(model, run->node);
    Tfprof__NodeExecStats *record = MESSAGE_NEW(&model->arena, tfprof__node_exec_stats);
    char *name = without_colons(&model->arena, node->name),
         *op = without_colons(&model->arena, node->op);
    bool is_host = model->lanes[run->lane].kind == LANE_HOST;
    record->node_name = is_host ? name : arena_format(&model->arena, "%s:%s", name, op);
    if (run->kernel) {
        char *kernel = kernel_demangled(run->kernel);
        record->timeline_label = arena_text(&model->arena, kernel, strlen(kernel));
        free(kernel);
    } else {
        record->timeline_label = label_of(model, node, name, op);
    }
    record->thread_id = run->thread;
    record->scheduled_micros = run->scheduled;
    record->all_start_micros = run->start;
    record->op_start_rel_micros = run->compute_start - run->start;
    record->op_end_rel_micros = run->compute_end ? run->compute_end - run->start : run->duration;
    record->all_end_rel_micros = run->end - run->start;
    if (run->bytes.requested || run->bytes.output || run->bytes.in_use)
        add_memory(model, record, run);
    return record;
}

/* tfprof counts a record of no length as a microsecond. Up to one is taken from each of the node's
 * longer records for that, so that its total stays. */
static void allow_for_empty_records(const struct model_step *step, Tfprof__NodeExecStats **records)
{
    struct map owed = {0};
    array_for_each (run, step->runs) {
        int64_t key = pair_key(run->node, run->lane);
        if (!records[run - step->runs]->op_end_rel_micros)
            map_add(&owed, key, 1);
    }
    array_for_each (run, step->runs) {
        Tfprof__NodeExecStats *record = records[run - step->runs];
        int64_t key = pair_key(run->node, run->lane), left = map_get(&owed, key, 0);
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
    array_for_each (run, step->runs) {
        Tfprof__DeviceStepStats **device = &devices[run->lane];
        if (!*device) {
            *device = MESSAGE_NEW(&model->arena, tfprof__device_step_stats);
            (*device)->device = model->lanes[run->lane].name;
            MESSAGE_APPEND(&model->arena, stats, dev_stats, *device);
        }
        arrput(records, record_of(model, run));
        MESSAGE_APPEND(&model->arena, *device, node_stats, arrlast(records));
    }
    allow_for_empty_records(step, records);
    array_for_each (allocation, step->allocations) {
        if (allocation->run == NONE || !records[allocation->run]->n_memory)
            continue;
        Tfprof__AllocationRecord *record = MESSAGE_NEW(&model->arena, tfprof__allocation_record);
        record->alloc_micros = allocation->time;
        record->alloc_bytes = allocation->bytes;
        MESSAGE_APPEND(&model->arena, records[allocation->run]->memory[0], allocation_records,
                       record);
    }
    arrfree(records);
    free(devices);
    return stats;
}

int run_metadata_write(const char *path, struct model *model, const struct model_step *only,
                       struct error *error)
{
    Tfprof__RunMetadata root = TFPROF__RUN_METADATA__INIT;
    root.step_stats = only->source ? only->source : stats_of(model, only);
    return output_message(path, &root.base, error);
}
