/* This adds execs to the ExecProfiles of their nodes, by tfprof's rules of accounting. */
#include "tfprof/model/model.h"

/* The first canonical device sticks. Returns false for any other. */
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
    int64_t key = pair_key(index, step - model->steps),
            entry = map_get(&model->exec_profiles, key, NONE);
    if (entry != NONE)
        return node->execs[entry]->value;
    Tfprof__ProfileNode__ExecEntry *added =
        MESSAGE_NEW(&model->arena, tfprof__profile_node__exec_entry);
    added->key = step->number;
    added->value = MESSAGE_NEW(&model->arena, tfprof__exec_profile);
    map_put(&model->exec_profiles, key, (int64_t)node->n_execs);
    MESSAGE_APPEND(&model->arena, node, execs, added);
    return added->value;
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
    Tfprof__ExecProfile__TimesEntry *entry = MESSAGE_NEW(arena, tfprof__exec_profile__times_entry);
    entry->key = lane->name;
    entry->value = MESSAGE_NEW(arena, tfprof__exec_time);
    if (lane->kind == LANE_HOST)
        MESSAGE_APPEND(arena, exec_profile, cpu_execs, entry);
    else
        MESSAGE_APPEND(arena, exec_profile, accelerator_execs, entry);
    return entry->value;
}

static void add_time(struct obstack *arena, Tfprof__ExecProfile *exec_profile,
                     const struct model_lane *lane, const struct model_exec *exec)
{
    Tfprof__Tuple *tuple = MESSAGE_NEW(arena, tfprof__tuple);
    MESSAGE_APPEND(arena, tuple, int64_values, exec->start);
    MESSAGE_APPEND(arena, tuple, int64_values, exec->duration);
    Tfprof__ExecTime *times = times_on(arena, exec_profile, lane);
    MESSAGE_APPEND(arena, times, times, tuple);
    exec_profile->run_count += exec->is_counted;
}

static void add_outputs(struct obstack *arena, Tfprof__ExecMemory *memory,
                        const Tfprof__NodeExecStats *record)
{
    message_for_each (output, record, output) {
        if (!output->tensor_description || !output->tensor_description->allocation_description)
            continue;
        Tfprof__OutputEntry *entry = MESSAGE_NEW(arena, tfprof__output_entry);
        entry->key = output->slot;
        entry->value = MESSAGE_NEW(arena, tfprof__output_entry__memory);
        entry->value->bytes = model_output_bytes(output);
        entry->value->ptr = output->tensor_description->allocation_description->ptr;
        MESSAGE_APPEND(arena, memory, output_memory, entry);
    }
}

static void add_bytes(struct obstack *arena, Tfprof__ExecProfile *exec_profile,
                      const struct model_lane *lane, const struct model_exec *exec)
{
    const struct exec_bytes *bytes = &exec->bytes;
    Tfprof__ExecMemory *memory = MESSAGE_NEW(arena, tfprof__exec_memory);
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
    MESSAGE_APPEND(arena, exec_profile, memory_execs, memory);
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
    /* A reader takes each record for one of its node's own device. */
    const struct model_lane *lane = &model->lanes[step->execs[allocation->exec].lane];
    if (lane->device != allocation->device || !place_node(model, allocation->node, lane))
        return;
    Tfprof__AllocationRecord *record = MESSAGE_NEW(&model->arena, tfprof__allocation_record);
    record->alloc_micros = allocation->time;
    record->alloc_bytes = allocation->bytes;
    Tfprof__ExecProfile *exec_profile = exec_profile_of(model, allocation->node, step);
    MESSAGE_APPEND(&model->arena, exec_profile, allocations, record);
}

void model_account(struct model *model, const struct model_step *step, int64_t first_exec,
                   int64_t first_allocation)
{
    for (int64_t i = first_exec; i < arrlen(step->execs); i++)
        add_exec(model, step, &step->execs[i]);
    for (int64_t i = first_allocation; i < arrlen(step->allocations); i++)
        add_allocation(model, step, &step->allocations[i]);
}
