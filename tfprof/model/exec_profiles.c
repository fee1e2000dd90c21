/* This adds execs to the ExecProfiles of their nodes, by tfprof's rules of accounting. */
#include "tfprof/model/model.h"

/* A node stays on the first canonical device that it is seen on. Returns false for any other. */
static bool place_node(struct model *model, int64_t index, const struct model_lane *lane)
{
    Tfprof__ProfileNode *node = model_node(model, index);
    if (*node->canonical_device)
        return node->canonical_device == lane->name;
    const char *gpu = strstr(lane->name, "gpu:");
    node->canonical_device = lane->name;
    node->host_device =
        gpu ? arena_format(&model->arena, "%.*scpu:0", (int)(gpu - lane->name), lane->name)
            : lane->name;
    model_add_type(model, index, lane->name);
    return true;
}

static Tfprof__ExecProfile *exec_profile_of(struct model *model, int64_t index,
                                            const struct model_step *step)
{
    Tfprof__ProfileNode *node = model_node(model, index);
    size_t entry = map_get_or_put(&model->exec_profiles, pair_key(index, step - model->steps),
                                  (int64_t)node->n_execs);
    if (entry == node->n_execs)
        MESSAGE_ADD(&model->arena, node, execs)->key = step->number;
    return node->execs[entry]->value;
}

static void add_device(struct obstack *arena, Tfprof__ExecProfile *exec_profile, char *name)
{
    message_for_each (device, exec_profile, devices) {
        if (device == name)
            return;
    }
    MESSAGE_APPEND(arena, exec_profile, devices, name);
}

static Tfprof__ExecTime *times_on(struct obstack *arena, Tfprof__ExecProfile *exec_profile,
                                  const struct model_lane *lane)
{
    if (lane->kind == LANE_HOST && exec_profile->n_cpu_execs)
        return exec_profile->cpu_execs[0]->value;
    message_for_each (known, exec_profile, accelerator_execs) {
        if (known->key == lane->name)
            return known->value;
    }
    Tfprof__ExecProfile__TimesEntry *entry =
        lane->kind == LANE_HOST ? MESSAGE_ADD(arena, exec_profile, cpu_execs)
                                : MESSAGE_ADD(arena, exec_profile, accelerator_execs);
    entry->key = lane->name;
    return entry->value;
}

static void add_time(struct obstack *arena, Tfprof__ExecProfile *exec_profile,
                     const struct model_lane *lane, const struct model_exec *exec)
{
    Tfprof__ExecTime *times = times_on(arena, exec_profile, lane);
    Tfprof__Tuple *tuple = MESSAGE_ADD(arena, times, times);
    MESSAGE_APPEND(arena, tuple, int64_values, exec->start);
    MESSAGE_APPEND(arena, tuple, int64_values, exec->duration);
    exec_profile->run_count += exec->is_counted;
}

static void add_outputs(struct obstack *arena, Tfprof__ExecMemory *memory,
                        const Tfprof__NodeExecStats *record)
{
    message_for_each (output, record, output) {
        if (!output->tensor_description || !output->tensor_description->allocation_description)
            continue;
        Tfprof__OutputEntry *entry = MESSAGE_ADD(arena, memory, output_memory);
        entry->key = output->slot;
        entry->value->bytes = model_output_bytes(output);
        entry->value->ptr = output->tensor_description->allocation_description->ptr;
    }
}

static void add_bytes(struct obstack *arena, Tfprof__ExecProfile *exec_profile,
                      const struct model_lane *lane, const struct model_exec *exec)
{
    const struct exec_bytes *bytes = &exec->bytes;
    Tfprof__ExecMemory *memory = MESSAGE_ADD(arena, exec_profile, memory_execs);
    bool is_on_host = lane->device == HOST_DEVICE;
    *(is_on_host ? &memory->host_temp_bytes : &memory->accelerator_temp_bytes) =
        bytes->declared_temp;
    *(is_on_host ? &memory->host_persistent_bytes : &memory->accelerator_persistent_bytes) =
        bytes->declared_persistent;
    memory->memory_micros = exec->sampled;
    memory->requested_bytes = bytes->requested;
    memory->peak_bytes = bytes->peak;
    memory->residual_bytes = bytes->residual;
    memory->output_bytes = bytes->output;
    memory->allocator_bytes_in_use = bytes->in_use;
    if (exec->record)
        add_outputs(arena, memory, exec->record);
}

static void add_exec(struct model *model, const struct model_step *step,
                     const struct model_exec *exec)
{
    const struct model_lane *lane = &model->lanes[exec->lane];
    if (exec->node == NONE || (lane->kind == LANE_HOST && !place_node(model, exec->node, lane)))
        return;
    Tfprof__ExecProfile *exec_profile = exec_profile_of(model, exec->node, step);
    add_device(&model->arena, exec_profile, lane->name);
    if (exec->start <= 0)
        return;
    exec_profile->all_start_micros = exec_profile->all_start_micros
                                         ? MIN(exec_profile->all_start_micros, exec->start)
                                         : exec->start;
    exec_profile->latest_end_micros =
        MAX(exec_profile->latest_end_micros, exec->start + exec->duration);
    if (exec->has_time && (lane->kind == LANE_HOST || lane->kind == LANE_ALL_STREAMS))
        add_time(&model->arena, exec_profile, lane, exec);
    if (exec->has_bytes)
        add_bytes(&model->arena, exec_profile, lane, exec);
}

static void add_allocation(struct model *model, const struct model_step *step,
                           const struct model_allocation *allocation)
{
    if (allocation->exec == NONE || allocation->node == NONE)
        return;
    /* A record names no device, so only those of the node's own device can be given. */
    const struct model_lane *lane = &model->lanes[step->execs[allocation->exec].lane];
    if (lane->device != allocation->device || !place_node(model, allocation->node, lane))
        return;
    Tfprof__ExecProfile *exec_profile = exec_profile_of(model, allocation->node, step);
    Tfprof__AllocationRecord *record = MESSAGE_ADD(&model->arena, exec_profile, allocations);
    record->alloc_micros = allocation->time;
    record->alloc_bytes = allocation->bytes;
}

void model_account(struct model *model, const struct model_step *step, int64_t first_exec,
                   int64_t first_allocation)
{
    for (int64_t i = first_exec; i < arrlen(step->execs); i++)
        add_exec(model, step, &step->execs[i]);
    for (int64_t i = first_allocation; i < arrlen(step->allocations); i++)
        add_allocation(model, step, &step->allocations[i]);
}
