/* Runs into ExecProfiles, by tfprof's rules. */
#include "tfprof/model/sources.h"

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

static Tfprof__ExecProfile *exec_of(struct model *model, int64_t index,
                                    const struct model_step *step)
{
    Tfprof__ProfileNode *node = model_node(model, index);
    int64_t key = pair_key(index, step - model->steps), entry = map_get(&model->execs, key, NONE);
    if (entry != NONE)
        return node->execs[entry]->value;
    Tfprof__ProfileNode__ExecEntry *added =
        MESSAGE_NEW(&model->arena, tfprof__profile_node__exec_entry);
    added->key = step->number;
    added->value = MESSAGE_NEW(&model->arena, tfprof__exec_profile);
    map_put(&model->execs, key, (int64_t)node->n_execs);
    MESSAGE_APPEND(&model->arena, node, execs, added);
    return added->value;
}

static void add_device(struct obstack *arena, Tfprof__ExecProfile *exec, char *name)
{
    message_for_each (device, exec, devices) {
        if (device == name)
            return;
    }
    MESSAGE_APPEND(arena, exec, devices, name);
}

static Tfprof__ExecTime *times_on(struct obstack *arena, Tfprof__ExecProfile *exec,
                                  const struct model_lane *lane)
{
    if (lane->kind == LANE_HOST && exec->n_cpu_execs)
        return exec->cpu_execs[0]->value;
    message_for_each (known, exec, accelerator_execs) {
        if (known->key == lane->name)
            return known->value;
    }
    Tfprof__ExecProfile__TimesEntry *entry = MESSAGE_NEW(arena, tfprof__exec_profile__times_entry);
    entry->key = lane->name;
    entry->value = MESSAGE_NEW(arena, tfprof__exec_time);
    if (lane->kind == LANE_HOST)
        MESSAGE_APPEND(arena, exec, cpu_execs, entry);
    else
        MESSAGE_APPEND(arena, exec, accelerator_execs, entry);
    return entry->value;
}

static void add_time(struct obstack *arena, Tfprof__ExecProfile *exec,
                     const struct model_lane *lane, const struct model_run *run)
{
    Tfprof__Tuple *tuple = MESSAGE_NEW(arena, tfprof__tuple);
    MESSAGE_APPEND(arena, tuple, int64_values, run->start);
    MESSAGE_APPEND(arena, tuple, int64_values, run->duration);
    Tfprof__ExecTime *times = times_on(arena, exec, lane);
    MESSAGE_APPEND(arena, times, times, tuple);
    exec->run_count += run->is_counted;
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

static void add_bytes(struct obstack *arena, Tfprof__ExecProfile *exec,
                      const struct model_lane *lane, const struct model_run *run)
{
    const struct run_bytes *bytes = &run->bytes;
    Tfprof__ExecMemory *memory = MESSAGE_NEW(arena, tfprof__exec_memory);
    bool is_on_host = lane->device == HOST_DEVICE;
    *(is_on_host ? &memory->host_temp_bytes : &memory->accelerator_temp_bytes) =
        bytes->declared_temp;
    *(is_on_host ? &memory->host_persistent_bytes : &memory->accelerator_persistent_bytes) =
        bytes->declared_persistent;
    memory->memory_micros = run->sampled;
    memory->requested_bytes = bytes->requested;
    memory->peak_bytes = bytes->peak;
    memory->residual_bytes = bytes->residual;
    memory->output_bytes = bytes->output;
    memory->allocator_bytes_in_use = bytes->in_use;
    if (run->record)
        add_outputs(arena, memory, run->record);
    MESSAGE_APPEND(arena, exec, memory_execs, memory);
}

static void add_run(struct model *model, const struct model_step *step, const struct model_run *run)
{
    const struct model_lane *lane = &model->lanes[run->lane];
    if (run->node == NONE || (lane->kind == LANE_HOST && !place_node(model, run->node, lane)))
        return;
    Tfprof__ExecProfile *exec = exec_of(model, run->node, step);
    add_device(&model->arena, exec, lane->name);
    if (run->start <= 0)
        return;
    exec->all_start_micros =
        exec->all_start_micros ? MIN(exec->all_start_micros, run->start) : run->start;
    exec->latest_end_micros = MAX(exec->latest_end_micros, run->start + run->duration);
    if (run->has_time && (lane->kind == LANE_HOST || lane->kind == LANE_ALL_STREAMS))
        add_time(&model->arena, exec, lane, run);
    if (run->has_bytes)
        add_bytes(&model->arena, exec, lane, run);
}

static void add_allocation(struct model *model, const struct model_step *step,
                           const struct model_allocation *allocation)
{
    if (allocation->run == NONE || allocation->node == NONE)
        return;
    /* A reader takes each record for one of its node's own device. */
    const struct model_lane *lane = &model->lanes[step->runs[allocation->run].lane];
    if (lane->device != allocation->device || !place_node(model, allocation->node, lane))
        return;
    Tfprof__AllocationRecord *record = MESSAGE_NEW(&model->arena, tfprof__allocation_record);
    record->alloc_micros = allocation->time;
    record->alloc_bytes = allocation->bytes;
    Tfprof__ExecProfile *exec = exec_of(model, allocation->node, step);
    MESSAGE_APPEND(&model->arena, exec, allocations, record);
}

void model_account(struct model *model, const struct model_step *step, int64_t first_run,
                   int64_t first_allocation)
{
    for (int64_t i = first_run; i < arrlen(step->runs); i++)
        add_run(model, step, &step->runs[i]);
    for (int64_t i = first_allocation; i < arrlen(step->allocations); i++)
        add_allocation(model, step, &step->allocations[i]);
}
