/* Hands each record, in time order, to the stages that it concerns. */
#include "profile/frameworks/framework.h"
#include "profile/model/clue_table.h"
#include "profile/reduce/memory/health.h"
#include "profile/reduce/stages.h"

static void apply_block(struct reducer *reducer, const struct tape_record *record)
{
    /* CUDA has started, so by now the agent would have said how attaching to it went. */
    struct process *process = &reducer->profile->process;
    bool is_pool = record->kind == TAPE_POOL_BLOCK;
    if (!is_pool && record->block.device != HOST_DEVICE && reducer->input->promises_kernels &&
        !process->cupti_path && !process->kernels_off_since && !reducer->host.has_gaps) {
        process->kernels_off_since = process->first_time;
        process->kernels_off_reason =
            strings_add_text(&reducer->profile->strings, "the CUDA driver did not load the agent");
    }
    int64_t bytes = record->block.bytes;
    if (!bytes && record->kind == TAPE_BLOCK && record->block.device == HOST_DEVICE &&
        reducer->input->frees_by_address) {
        bytes = -memory_tracker_size_at(&reducer->memory, HOST_DEVICE, record->block.address);
        if (!bytes)
            return;
    }
    struct host_thread *thread = host_thread(&reducer->host, record->thread);
    struct place place =
        span_nodes_place_block(&reducer->host, thread, bytes, record->kind == TAPE_OUT_OF_MEMORY);
    struct block_change change = {
        .level = is_pool ? LEVEL_POOL : LEVEL_TENSORS,
        .time = record->time,
        .device = record->block.device,
        .address = record->block.address,
        .bytes = bytes,
        .allocated = record->block.allocated,
        .reserved = record->block.reserved,
        .exec = place.exec,
        .op = place.working_op,
        .follows_allocation = place.follows_allocation,
        .is_in_collection = collections_run_on(&reducer->collections, record->thread),
        .thread = record->thread,
        .live_since = record->block.address == TAPE_TRANSIENT_ADDRESS && arrlen(thread->open)
                          ? thread->open->began
                          : 0,
    };
    (record->kind == TAPE_OUT_OF_MEMORY ? memory_tracker_fail : memory_tracker_apply)(
        &reducer->memory, slices_current(&reducer->slices), &change);
}

static void apply_role(struct reducer *reducer, const struct tape_record *record)
{
    const struct tape_tensor *tensor = &record->tensor;
    string_id owner = host_module_path(&reducer->host, tensor->module);
    if (memory_tracker_has_allocator(&reducer->memory, tensor->device))
        memory_tracker_give_role(&reducer->memory, tensor->device, tensor->address, tensor->role,
                                 owner);
    else
        driver_memory_add_role(&reducer->driver_memory, record, owner);
}

/* Marks the open slices that overlap the pause. Those that closed during it are marked already. */
static void apply_cupti_resumed(struct reducer *reducer, const struct tape_record *record)
{
    reducer->profile->recording.kernels_paused_ns = record->cupti_resumed.paused_ns;
    reducer->profile->recording.kernels_off_again = 0;
    for (int64_t i = slices_count(&reducer->slices) - 1; i >= 0; i--) {
        struct slice *slice = slices_at(&reducer->slices, i);
        if (slice->has_ended && slice->detail.header.end <= record->cupti_resumed.off_since)
            break;
        slice->had_kernels_off = true;
    }
    /* The ends of the calls that were open when the pause began were not seen. */
    array_for_each (thread, reducer->host.threads)
        launches_end_call(&reducer->launches, *thread, record->time, false);
}

static void apply_source(struct reducer *reducer, const struct tape_record *record)
{
    struct process *process = &reducer->profile->process;
    struct recording *recording = &reducer->profile->recording;
    const struct tape_source *source = &record->source;
    if (source->source == TAPE_SOURCE_FRAMEWORK && source->on) {
        process->framework = source->detail;
        reducer->host.has_framework = true;
        reducer->memory.is_planned = framework_of(reducer->profile)->memory_remedies;
    } else if (source->source == TAPE_SOURCE_ALLOCATORS) {
        reducer->memory.unseen |= source->version;
    } else if (source->source == TAPE_SOURCE_CUPTI && source->on) {
        process->cupti_path = source->detail;
        process->cupti_version = source->version;
    } else if (source->source == TAPE_SOURCE_CUPTI && recording->kernels_paused_ns) {
        if (!recording->kernels_off_again) {
            recording->kernels_off_again = record->time;
            process->kernels_off_reason = source->detail;
        }
    } else if (source->source == TAPE_SOURCE_CUPTI && !process->kernels_off_since) {
        /* If CUPTI was never on, nothing before this record has kernels either. */
        process->kernels_off_since = process->cupti_path ? record->time : process->first_time;
        process->kernels_off_reason = source->detail;
    }
}

static void apply_gap(struct reducer *reducer, const struct tape_record *record)
{
    host_abandon(&reducer->host, record->thread, record->time);
    collections_note_gap(&reducer->collections, record->thread);
    garbage_drop_piles(&reducer->memory.garbage);
    memory_tracker_note_gap(&reducer->memory, record->time);
    slices_current(&reducer->slices)->has_gap = true;
    /* Each profiling window of an import has its own device records. */
    if (!reducer->input->is_streamed)
        return;
    for (int64_t i = slices_count(&reducer->slices) - 1;
         i >= 0 && !slices_at(&reducer->slices, i)->was_open_at_gap; i--)
        slices_at(&reducer->slices, i)->was_open_at_gap = true;
}

static void apply_job_error(struct reducer *reducer, const struct tape_job_error *error)
{
    struct process *process = &reducer->profile->process;
    reducer->memory.has_job_failed = true;
    reducer->memory.has_job_failed_of_memory |= error->is_out_of_memory != 0;
    reducer->memory.garbage.is_dying |= error->is_out_of_memory && error->exception;
    process->exception = error->exception ?: process->exception;
    process->exit_status = error->exit_status ?: process->exit_status;
}

void reducer_apply(struct reducer *reducer, const struct tape_record *record)
{
    struct slice *slice = slices_current(&reducer->slices);
    switch (record->kind) {
    case TAPE_SPAN_BEGIN:
        host_begin(&reducer->host, record);
        priced_ops_begin_span(&reducer->priced_ops, record);
        samples_note_span(&reducer->samples);
        if (nodes_is_update(&reducer->nodes, &record->span_begin))
            reducer->memory.optimizer_began = record->time;
        break;
    case TAPE_SPAN_END:
        host_end(&reducer->host, record);
        break;
    case TAPE_SPAN_PHASE:
        host_phase(&reducer->host, record);
        break;
    case TAPE_COLLECTIVE:
        host_collective(&reducer->host, record);
        break;
    case TAPE_GAP:
        apply_gap(reducer, record);
        break;
    case TAPE_MODULE:
        if (!record->module.path)
            map_remove(&reducer->host.module_paths, record->module.id);
        break;
    case TAPE_CONTEXT:
        host_context(&reducer->host, record);
        if (record->context.flags & TAPE_AFTER_PROMPT)
            arrput(slice->prompts, record->time);
        if (record->context.flags & TAPE_IN_ANOMALY_MODE)
            clues_add_anomaly_mode(reducer->profile, record->time, slice->detail.header.start);
        break;
    case TAPE_SAMPLE:
        samples_add(&reducer->samples, record);
        break;
    case TAPE_THREAD_STACK:
        samples_add_thread_stack(&reducer->samples, record);
        break;
    case TAPE_COLLECTOR:
        if (collections_apply(&reducer->collections, record))
            garbage_end_collection(&reducer->memory.garbage, reducer->collections.is_last);
        break;
    case TAPE_THREAD_END:
        host_end_thread(&reducer->host, record->thread);
        break;
    case TAPE_SHAPES:
        host_shapes(&reducer->host, record);
        break;
    case TAPE_OPERAND:
        priced_ops_add_operand(&reducer->priced_ops, record);
        break;
    case TAPE_COMPILED_OP:
        span_nodes_describe(&reducer->host, host_thread(&reducer->host, record->thread),
                            &record->compiled_op);
        priced_ops_add_compiled(&reducer->priced_ops, record);
        break;
    case TAPE_ARGUMENT:
        memory_tracker_note_argument(&reducer->memory, &record->argument);
        break;
    case TAPE_DONATION:
        memory_tracker_donate(&reducer->memory, &record->donation);
        break;
    case TAPE_WAIT:
        launches_follow_wait(&reducer->launches, record);
        break;
    case TAPE_OPERANDS:
        reducer->host.has_shapes = record->ops.on;
        break;
    case TAPE_BLOCK:
    case TAPE_POOL_BLOCK:
    case TAPE_OUT_OF_MEMORY:
        apply_block(reducer, record);
        break;
    case TAPE_TENSOR:
        apply_role(reducer, record);
        break;
    case TAPE_NEW_TENSOR:
        new_tensors_add(&reducer->memory.new_tensors, record);
        break;
    case TAPE_TRAINABLE:
        driver_memory_add_trainable(&reducer->driver_memory, record);
        break;
    case TAPE_JOB_ERROR:
        apply_job_error(reducer, &record->job_error);
        break;
    case TAPE_CALL_BEGIN:
        host_note_call(&reducer->host, record);
        samples_note_call(&reducer->samples, record);
        launches_begin_call(&reducer->launches, record);
        if (record->call.kernel)
            routine_note_launch(&reducer->host.routine, slice, record->call.kernel);
        break;
    case TAPE_CALL_ALIAS:
        launches_add_alias(&reducer->launches, record);
        break;
    case TAPE_ORDER:
        launches_add_order(&reducer->launches, record);
        break;
    case TAPE_CALL_END:
        launches_end_call(&reducer->launches, host_thread(&reducer->host, record->thread),
                          record->time, record->call_end.failed);
        break;
    case TAPE_DEVICE_ERROR:
        launches_add_device_error(&reducer->launches, record);
        break;
    case TAPE_GRAPH_NODE:
        launches_add_graph_node(&reducer->launches, record);
        break;
    case TAPE_WORK:
        launches_add_work(&reducer->launches, record);
        break;
    case TAPE_DRIVER_MEMORY:
        driver_memory_add(&reducer->driver_memory, record);
        break;
    case TAPE_FAILED_REQUEST:
        driver_memory_add_failure(&reducer->driver_memory, record);
        break;
    case TAPE_VIRTUAL_MEMORY:
        driver_memory_add_virtual(&reducer->driver_memory, record);
        break;
    case TAPE_GPU_READING:
    case TAPE_XID:
        health_add(slice, record);
        break;
    case TAPE_SOURCE:
        apply_source(reducer, record);
        break;
    case TAPE_CUPTI_RESUMED:
        apply_cupti_resumed(reducer, record);
        break;
    case TAPE_PEAK:
        memory_tracker_restate_peak(&reducer->memory, &record->peak);
        break;
    case TAPE_OPS:
        host_switch_ops(&reducer->host, record);
        break;
    case TAPE_KEEP:
        slice->keep.before = MAX(slice->keep.before, record->keep.before);
        slice->keep.after = MAX(slice->keep.after, record->keep.after);
        break;
    default:
        break;
    }
}
