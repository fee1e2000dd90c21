#include "profile/reducer/reducer.h"

#include "profile/reducer/driver_memory.h"
#include "profile/reducer/keeper.h"
#include "profile/reducer/sorter.h"
#include "profile/reducer/totals.h"

/* A kernel can wait minutes for another rank, and holds its whole CUPTI buffer back meanwhile. So
 * past the horizon a slice still waits this long, unless records are piling up behind it. */
#define PATIENCE_NS (60 * REDUCER_HORIZON_NS)

#define RENAME_WAIT_NS INT64_C(1000000000)
#define NAME_WAIT_NS (30 * RENAME_WAIT_NS)

/* Beyond these a record is not believed, which also keeps sums far from overflow. */
#define MAX_TIME (INT64_C(1) << 62)
#define MAX_AMOUNT (INT64_C(1) << 50)

enum {
    MAX_RECORDS_BEHIND = 500000,
    MAX_UNDECIDED_RECORDS = 1000000,
    MAX_SLICE_ITEMS = 1000000,
    MAX_UNSORTED_RECORDS = 4000000,
    MAX_DEVICE = 4095,
};

struct reducer {
    struct profile *profile;
    struct reduce_options options;
    struct nodes nodes;
    struct sorter sorter;
    int64_t newest_arrival, sorted_until;
    struct step_finder finder;
    struct queue undecided;
    int64_t now, records; /* as far as they have been applied */
    struct slices slices;
    struct host host;
    struct launches launches;
    struct ledgers ledgers;
    struct driver_memory driver_memory;
    struct totals totals;
    struct keeper keeper;
};

struct reducer *reducer_create(struct profile *profile, const struct reduce_options *options)
{
    struct reducer *reducer = must_calloc(1, sizeof(*reducer));
    reducer->profile = profile;
    reducer->options = *options;
    if (options->step_marker)
        profile->process.step_marker = strings_add_text(&profile->strings, options->step_marker);
    nodes_init(&reducer->nodes, profile);
    reducer->finder.nodes = &reducer->nodes;
    reducer->finder.only_ranges = profile->process.is_import;
    reducer->host.nodes = &reducer->nodes;
    reducer->host.slices = &reducer->slices;
    reducer->launches.host = &reducer->host;
    reducer->host.contexts.nodes = &reducer->nodes;
    reducer->ledgers.nodes = &reducer->nodes;
    reducer->ledgers.slices = &reducer->slices;
    reducer->ledgers.options = &reducer->options;
    reducer->driver_memory.ledgers = &reducer->ledgers;
    reducer->driver_memory.launches = &reducer->launches;
    reducer->totals.nodes = &reducer->nodes;
    reducer->keeper.profile = profile;
    reducer->keeper.asked_step = options->asked_step;
    return reducer;
}

static bool is_complete(const struct reducer *reducer, const struct slice *slice)
{
    bool is_far_behind = reducer->records - slice->records_at_end > MAX_RECORDS_BEHIND;
    /* Only the end of the next step tells which of its blocks are persistent. */
    if (!slice->has_ended ||
        (slices_current(&reducer->slices)->steps_before < slice->steps_before + 2 &&
         !is_far_behind))
        return false;
    if (reducer->profile->process.is_import ||
        (!slice->awaited && !slice->open_calls && !slice->has_open_ended_calls))
        return true;
    int64_t waited = reducer->now - slice->detail.header.end;
    return waited > PATIENCE_NS || (waited > REDUCER_HORIZON_NS && is_far_behind);
}

static bool may_close_oldest(const struct reducer *reducer)
{
    const struct slices *slices = &reducer->slices;
    int64_t reach = slices_at(slices, 0)->cut.step_end;
    for (int64_t i = 0; i == 0 || slices_at(slices, i)->detail.header.start < reach; i++) {
        if (!is_complete(reducer, slices_at(slices, i)))
            return false;
    }
    return true;
}

static void close_oldest(struct reducer *reducer)
{
    struct slice *slice = slices_at(&reducer->slices, 0);
    launches_close_slice(&reducer->launches, slice);
    driver_memory_close_slice(&reducer->driver_memory, slice);
    totals_add_oldest(&reducer->totals, &reducer->slices);
    if (slice->ends_period)
        keeper_offer(&reducer->keeper, &slice->detail);
    slices_drop_oldest(&reducer->slices);
}

/* `cut` is NULL if the period goes on in the next slice. */
static void end_slice(struct reducer *reducer, int64_t time, const struct cut *cut)
{
    struct slice *slice = slices_current(&reducer->slices);
    slice->detail.header.end = time;
    slice->has_ended = true;
    slice->records_at_end = reducer->records;
    slice->ends_period = cut != NULL;
    if (cut)
        slice->cut = *cut;
    if (slice->cut.is_step)
        ledgers_end_step(&reducer->ledgers, false, slice->cut.number);
    host_next_slice(&reducer->host, time);
    ledgers_note_holdings(&reducer->ledgers, false, &slices_current(&reducer->slices)->detail);
}

static void apply_block(struct reducer *reducer, const struct tape_record *record)
{
    /* CUDA has started, so by now the agent would have said how attaching to it went. */
    struct process *process = &reducer->profile->process;
    bool is_pool = record->kind == TAPE_POOL_BLOCK;
    if (!is_pool && record->block.device != HOST_DEVICE && !process->is_import &&
        !process->cupti_path && !process->kernels_off_since) {
        process->kernels_off_since = process->first_time;
        process->kernels_off_reason =
            strings_add_text(&reducer->profile->strings, "the CUDA driver did not load the agent");
    }
    struct place place = host_place(&reducer->host, host_thread(&reducer->host, record->thread),
                                    record->block.bytes > 0);
    struct block_change change = {
        .level = is_pool ? LEVEL_POOL : LEVEL_TENSORS,
        .time = record->time,
        .device = record->block.device,
        .address = record->block.address,
        .bytes = record->block.bytes,
        .allocated = record->block.allocated,
        .reserved = record->block.reserved,
        .run = place.run,
        .op = place.working_op,
        .follows_allocation = place.follows_allocation,
    };
    (record->kind == TAPE_OUT_OF_MEMORY ? ledgers_fail : ledgers_apply)(
        &reducer->ledgers, slices_current(&reducer->slices), &change);
}

static void apply_role(struct reducer *reducer, const struct tape_record *record)
{
    const struct tape_tensor *tensor = &record->tensor;
    string_id owner = contexts_module_path(&reducer->host.contexts, tensor->module);
    if (ledgers_has_prompt_tensors(&reducer->ledgers, tensor->device))
        ledgers_give_role(&reducer->ledgers, tensor->device, tensor->address, tensor->role, owner);
    else
        driver_memory_add_role(&reducer->driver_memory, record, owner);
}

static void apply_source(struct reducer *reducer, const struct tape_record *record)
{
    struct process *process = &reducer->profile->process;
    const struct tape_source *source = &record->source;
    if (source->source == TAPE_SOURCE_FRAMEWORK && source->on) {
        process->framework = source->detail;
        reducer->host.has_framework = true;
    } else if (source->source == TAPE_SOURCE_CUPTI && source->on) {
        process->cupti_path = source->detail;
        process->cupti_version = source->version;
    } else if (source->source == TAPE_SOURCE_CUPTI && !process->kernels_off_since) {
        /* If CUPTI was never on, nothing before this record has kernels either. */
        process->kernels_off_since = process->cupti_path ? record->time : process->first_time;
        process->kernels_off_reason = source->detail;
    }
}

static void apply(struct reducer *reducer, const struct tape_record *record)
{
    switch (record->kind) {
    case TAPE_SPAN_BEGIN:
        host_begin(&reducer->host, record);
        if (nodes_traits(&reducer->nodes, record->span_begin.name) & TRAIT_OPTIMIZER_STEP)
            reducer->ledgers.optimizer_began = record->time;
        break;
    case TAPE_SPAN_END:
        host_end(&reducer->host, record);
        break;
    case TAPE_SPAN_PHASE:
        host_phase(&reducer->host, record);
        break;
    case TAPE_COLLECTIVE:
        /* The agent sees every call of a group, so counting gives the sequence number. */
        host_collective(&reducer->host, record, !reducer->profile->process.is_import);
        break;
    case TAPE_GAP:
        host_abandon(&reducer->host, record->thread, record->time);
        break;
    case TAPE_CONTEXT:
        host_context(&reducer->host, record);
        break;
    case TAPE_SHAPES:
        host_shapes(&reducer->host, record);
        break;
    case TAPE_BLOCK:
    case TAPE_POOL_BLOCK:
    case TAPE_OUT_OF_MEMORY:
        apply_block(reducer, record);
        break;
    case TAPE_TENSOR:
        apply_role(reducer, record);
        break;
    case TAPE_JOB_ERROR:
        reducer->ledgers.has_job_failed = true;
        reducer->ledgers.has_job_failed_of_memory |= record->job_error.is_out_of_memory != 0;
        break;
    case TAPE_CALL_BEGIN:
        launches_begin_call(&reducer->launches, record);
        break;
    case TAPE_CALL_ALIAS:
        launches_add_alias(&reducer->launches, record);
        break;
    case TAPE_CALL_END:
        launches_end_call(&reducer->launches, record);
        break;
    case TAPE_GRAPH_NODE:
        launches_add_graph_node(&reducer->launches, record);
        break;
    case TAPE_WORK:
        launches_add_work(&reducer->launches, &record->work);
        break;
    case TAPE_DRIVER_MEMORY:
        driver_memory_add(&reducer->driver_memory, &record->driver_memory);
        break;
    case TAPE_VIRTUAL_MEMORY:
        driver_memory_add_virtual(&reducer->driver_memory, record);
        break;
    case TAPE_SOURCE:
        apply_source(reducer, record);
        break;
    default:
        break;
    }
}

/* A step is a half-open interval: at its last instant it has only the ends of its spans. */
static bool comes_before(const struct cut *cut, const struct tape_record *record)
{
    if (record->kind == TAPE_CALL_END)
        return false;
    return cut->time < record->time || (cut->time == record->time && record->kind != TAPE_SPAN_END);
}

static void take_cut(struct reducer *reducer, const struct cut *cut)
{
    end_slice(reducer, reducer->now = MAX(reducer->now, cut->time), cut);
    step_finder_take(&reducer->finder);
}

/* A module's name follows its first use: soon, unless the op is slow and Python has to wait. */
static bool awaits_name(struct reducer *reducer, const struct tape_record *record)
{
    int64_t module = record->kind == TAPE_CONTEXT ? record->context.module : 0;
    if (!module || reducer->profile->process.is_import)
        return false;
    bool is_named = contexts_module_path(&reducer->host.contexts, module);
    return reducer->profile->process.last_time - record->time <
           (is_named ? RENAME_WAIT_NS : NAME_WAIT_NS);
}

static void apply_decided(struct reducer *reducer, int64_t until)
{
    for (const struct tape_record *record; (record = queue_front(&reducer->undecided));) {
        const struct cut *cut = step_finder_next(&reducer->finder);
        if (cut && comes_before(cut, record)) {
            if (cut->is_waiting)
                break;
            take_cut(reducer, cut);
            continue;
        }
        if (record->kind != TAPE_CALL_END) {
            if (record->time >= until || (until != INT64_MAX && awaits_name(reducer, record)))
                break;
            reducer->now = record->time;
        }
        if (!reducer->profile->process.is_import &&
            detail_size(&slices_current(&reducer->slices)->detail) >= MAX_SLICE_ITEMS)
            end_slice(reducer, reducer->now, NULL);
        apply(reducer, record);
        queue_pop(&reducer->undecided);
        reducer->records++;
        while (may_close_oldest(reducer))
            close_oldest(reducer);
    }
}

static bool is_amount(int64_t value)
{
    return value > -MAX_AMOUNT && value < MAX_AMOUNT;
}

static bool is_device(int64_t device)
{
    return device >= HOST_DEVICE && device <= MAX_DEVICE;
}

static bool is_believable(const struct tape_record *record)
{
    if (record->time < 0 || record->time >= MAX_TIME)
        return false;
    switch (record->kind) {
    case TAPE_WORK:
        return record->work.kind >= TAPE_KERNEL && record->work.kind <= TAPE_MEMSET &&
               record->work.start < MAX_TIME && record->work.duration < MAX_AMOUNT &&
               is_amount(record->work.bytes) && record->work.device >= 0 &&
               record->work.device <= INT32_MAX;
    case TAPE_BLOCK:
    case TAPE_POOL_BLOCK:
    case TAPE_OUT_OF_MEMORY:
        return is_device(record->block.device) && is_amount(record->block.bytes) &&
               is_amount(record->block.allocated) && is_amount(record->block.reserved);
    case TAPE_DRIVER_MEMORY:
        return is_device(record->driver_memory.device) && is_amount(record->driver_memory.bytes) &&
               is_amount(record->driver_memory.pool_bytes) && record->driver_memory.when >= 0 &&
               record->driver_memory.when < MAX_TIME;
    case TAPE_VIRTUAL_MEMORY:
        return is_device(record->virtual_memory.device) && record->virtual_memory.bytes >= 0 &&
               is_amount(record->virtual_memory.bytes);
    case TAPE_COLLECTIVE:
        return is_amount(record->collective.bytes);
    case TAPE_LOSS:
        return is_amount(record->loss.count);
    default:
        return true;
    }
}

static void pass_on(struct reducer *reducer, const struct tape_record *record)
{
    if (!slices_count(&reducer->slices)) {
        reducer->profile->process.first_time = reducer->now = record->time;
        slices_open(&reducer->slices, record->time);
    }
    reducer->profile->process.last_time = MAX(reducer->profile->process.last_time, record->time);
    if (record->kind == TAPE_MODULE)
        contexts_name_module(&reducer->host.contexts, &record->module);
    step_finder_watch(&reducer->finder, record);
    queue_push(&reducer->undecided, record);
    bool is_full =
        reducer->undecided.count > MAX_UNDECIDED_RECORDS && !reducer->profile->process.is_import;
    if (is_full)
        step_finder_force(&reducer->finder, false);
    apply_decided(reducer, is_full ? INT64_MAX : step_finder_decided_until(&reducer->finder));
}

/* Takes in a record that has no place in time, and returns whether it was one. */
static bool note(struct profile *profile, const struct tape_record *record)
{
    if (!is_believable(record)) {
        profile_add_loss(profile, "malformed_records", 1);
    } else if (record->kind == TAPE_LOSS) {
        profile_add_loss(profile, profile_text(profile, record->loss.cause), record->loss.count);
    } else if (record->kind == TAPE_WARNING) {
        arrput(profile->warnings, (struct warning){record->text.text});
    } else if (record->kind == TAPE_THREAD_NAME) {
        arrput(profile->threads, ((struct thread_name){record->thread, record->text.text}));
    } else if (record->kind == TAPE_DEVICE) {
        struct device *device = profile_device(profile, record->device.device);
        device->name = record->device.name;
        device->uuid = record->device.uuid;
        device->memory_bytes = record->device.memory_bytes;
    } else if (record->kind == TAPE_PROCESS) {
        profile->process.pid = record->process.pid;
        profile->process.rank = record->process.rank;
        profile->process.host = record->process.host;
        profile->process.program = record->process.program;
        profile->process.has_base_time = true;
        profile->process.base_time = record->process.epoch_offset;
    } else {
        return false;
    }
    return true;
}

void reducer_add_in_order(struct reducer *reducer, const struct tape_record *record)
{
    if (!note(reducer->profile, record))
        pass_on(reducer, record);
}

static void receive_sorted(void *context, struct tape_record *record)
{
    struct reducer *reducer = context;
    if (record->time < reducer->sorted_until && record->kind != TAPE_GAP)
        profile_add_loss(reducer->profile, "late_host_records", 1);
    reducer->sorted_until = record->time = MAX(record->time, reducer->sorted_until);
    pass_on(reducer, record);
}

void reducer_add(struct reducer *reducer, const struct tape_record *record)
{
    if (record->kind == TAPE_PROCESS && !reducer->options.step_marker)
        reducer->profile->process.step_marker = record->process.step_marker;
    if (note(reducer->profile, record))
        return;
    if (record->kind == TAPE_WATERMARK) {
        sorter_release(&reducer->sorter, record->time, receive_sorted, reducer);
        return;
    }
    if (record->kind == TAPE_END) {
        reducer->profile->process.ending = ENDING_EXITED;
        return;
    }
    /* Damage has no time of its own: it lies after what was read before it. */
    if (record->kind == TAPE_GAP && !record->thread) {
        if (reducer->newest_arrival)
            sorter_add(&reducer->sorter,
                       &(struct tape_record){TAPE_GAP, .time = reducer->newest_arrival});
        return;
    }
    reducer->newest_arrival = MAX(reducer->newest_arrival, record->time);
    sorter_add(&reducer->sorter, record);
    /* A thread that never finishes its record would hold the watermark for ever. */
    if (reducer->sorter.waiting > MAX_UNSORTED_RECORDS)
        sorter_release(&reducer->sorter, reducer->newest_arrival, receive_sorted, reducer);
}

static void close_everything(struct reducer *reducer)
{
    step_finder_force(&reducer->finder, true);
    apply_decided(reducer, INT64_MAX);
    for (const struct cut *cut; (cut = step_finder_next(&reducer->finder));)
        take_cut(reducer, cut);
    end_slice(reducer, MAX(reducer->now, reducer->profile->process.last_time), &(struct cut){0});
    while (slices_count(&reducer->slices) > 1)
        close_oldest(reducer);
    slices_drop_oldest(&reducer->slices);
}

/* In an import these are only the edges of the profiling window, and have keys of their own. */
static void count_missing_work(struct profile *profile)
{
    profile_add_loss(profile, "untimed_device_records", profile->totals.untimed);
    profile_add_loss(profile, "launches_without_kernel", profile->totals.unfinished_launches);
    profile_add_loss(profile, "device_records_without_launch", profile->totals.without_launch);
    array_for_each (step, profile->steps)
        profile_add_loss(profile, "steps_missing_kernels", step->lacks_kernels);
}

void reducer_finish(struct reducer *reducer)
{
    sorter_release(&reducer->sorter, INT64_MAX, receive_sorted, reducer);
    if (slices_count(&reducer->slices))
        close_everything(reducer);
    ledgers_finish(&reducer->ledgers);
    totals_finish(&reducer->totals);
    keeper_finish(&reducer->keeper);
    if (!reducer->profile->process.is_import)
        count_missing_work(reducer->profile);

    totals_free(&reducer->totals);
    driver_memory_free(&reducer->driver_memory);
    ledgers_free(&reducer->ledgers);
    launches_free(&reducer->launches);
    host_free(&reducer->host);
    arrfree(reducer->slices.all);
    queue_free(&reducer->undecided);
    step_finder_free(&reducer->finder);
    sorter_free(&reducer->sorter);
    nodes_free(&reducer->nodes);
    free(reducer);
}
