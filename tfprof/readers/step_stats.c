/* This reads a StepStats into a step of a model. Each NodeExecStats becomes one exec. */
#include "tfprof/readers/readers.h"

#include <errno.h>

#define KERNEL_MARK "@@"

/* tfprof's rule: a name ends at its first colon, and an unknown one is a node of its own type. */
static int64_t node_of(struct model *model, const char *name)
{
    size_t length = strcspn(name, ":");
    int64_t node = model_find_node(model, name, length);
    if (node != NONE) {
        model->nodes[node].is_covered = true;
        return node;
    }
    bool is_dropped = memmem(name, length, "MEMCPY", strlen("MEMCPY"));
    for (const char *const *dropped = (const char *const[]){"_SOURCE", "RecvTensor", NULL};
         *dropped; dropped++)
        is_dropped |= length == strlen(*dropped) && strncmp(name, *dropped, length) == 0;
    return is_dropped ? NONE : model_add_node(model, name, length, NULL);
}

/* Until 2018 the device's sizes had fields of their own. */
static void bring_up_to_date(struct obstack *arena, Tfprof__MemoryStats *stats)
{
    stats->temp_memory_size += stats->device_temp_memory_size;
    stats->persistent_memory_size += stats->device_persistent_memory_size;
    message_for_each (id, stats, device_persistent_tensor_alloc_ids)
        MESSAGE_APPEND(arena, stats, persistent_tensor_alloc_ids, id);
    stats->device_temp_memory_size = stats->device_persistent_memory_size = 0;
    stats->n_device_persistent_tensor_alloc_ids = 0;
}

static struct exec_bytes bytes_of(const Tfprof__NodeExecStats *record)
{
    struct exec_bytes bytes = {0};
    if (record->memory_stats) {
        bytes.declared_temp = record->memory_stats->temp_memory_size;
        bytes.declared_persistent = record->memory_stats->persistent_memory_size;
    }
    bytes.residual = bytes.persistent = bytes.declared_persistent;
    bytes.requested = bytes.peak = bytes.declared_temp + bytes.declared_persistent;
    message_for_each (memory, record, memory) {
        bytes.requested += memory->total_bytes;
        bytes.peak += memory->peak_bytes;
        bytes.residual += memory->live_bytes;
        if (strstr(memory->allocator_name, "GPU"))
            bytes.in_use = MAX(bytes.in_use, memory->allocator_bytes_in_use);
    }
    message_for_each (output, record, output)
        bytes.output += model_output_bytes(output);
    return bytes;
}

static void add_allocations(struct model_step *step, const struct model_exec *exec, int64_t device)
{
    message_for_each (memory, exec->record, memory) {
        bool is_on_gpu = model_allocator_device(memory->allocator_name) != HOST_DEVICE;
        message_for_each (record, memory, allocation_records) {
            struct model_allocation allocation = {
                record->alloc_micros, is_on_gpu ? MAX(device, 0) : HOST_DEVICE, record->alloc_bytes,
                exec->node, (int32_t)arrlen(step->execs)};
            arrput(step->allocations, allocation);
        }
    }
}

/* TensorFlow's versions put the kernel after the node's name, in the label, or nowhere. */
static const char *kernel_of(const Tfprof__NodeExecStats *record)
{
    const char *mark = strstr(record->node_name, KERNEL_MARK), *label = record->timeline_label;
    return mark ? mark + strlen(KERNEL_MARK) : *label && !strstr(label, " = ") ? label : NULL;
}

static void add_record(struct model *model, struct model_step *step, int32_t lane,
                       Tfprof__NodeExecStats *record)
{
    if (record->memory_stats)
        bring_up_to_date(&model->arena, record->memory_stats);
    bool has_time = record->all_start_micros > 0, is_host = model->lanes[lane].kind == LANE_HOST;
    struct model_exec exec = {
        .node = (int32_t)node_of(model, record->node_name),
        .lane = lane,
        .thread = record->thread_id,
        .has_time = has_time,
        .is_counted = has_time && is_host,
        .has_bytes = has_time && is_host,
        .start = record->all_start_micros,
        .duration = record->op_end_rel_micros ? record->op_end_rel_micros : 1,
        .kernel = is_host ? NULL : kernel_of(record),
        .record = record,
    };
    exec.end = exec.start + MAX(MAX(exec.duration, record->all_end_rel_micros), 1);
    if (exec.has_bytes) {
        exec.bytes = bytes_of(record);
        add_allocations(step, &exec, model->lanes[lane].device);
    }
    model_add_exec(step, &exec);
}

int model_add_step_stats(struct model *model, int64_t number, Tfprof__StepStats *stats,
                         const char *path, struct error *error)
{
    struct model_step *step = model_step(model, number);
    int64_t first_exec = arrlen(step->execs), first_allocation = arrlen(step->allocations);
    if (!step->source)
        step->source = MESSAGE_NEW(&model->arena, tfprof__step_stats);
    bool has_gpu = false, has_kernels = false;
    message_for_each (device, stats, dev_stats) {
        int32_t lane = model_lane(model, device->device);
        has_gpu |= model->lanes[lane].device != HOST_DEVICE;
        has_kernels |= model->lanes[lane].kind == LANE_ALL_STREAMS;
        MESSAGE_APPEND(&model->arena, step->source, dev_stats, device);
        message_for_each (record, device, node_stats) {
            const char *fault = model_fault_of_record(model, step, record);
            if (fault)
                return error_set(error, -EBADMSG, "%s: node \"%s\" on %s has %s", path,
                                 record->node_name, device->device, fault);
            add_record(model, step, lane, record);
        }
    }
    model->root->miss_accelerator_stream |= has_gpu && !has_kernels;
    model_account(model, step, first_exec, first_allocation);
    return 0;
}
