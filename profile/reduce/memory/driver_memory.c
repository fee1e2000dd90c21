#include "profile/reduce/memory/driver_memory.h"

static void add_event(const struct driver_memory *memory, struct call_ref call,
                      struct driver_event event)
{
    if (event.device == HOST_DEVICE)
        return;
    struct slice *slice =
        call.slice ? call.slice : slices_near(memory->tracker->slices, event.time);
    event.call = call.index;
    arrput(slice->driver_events, event);
}

void driver_memory_add(struct driver_memory *memory, const struct tape_record *delivery)
{
    const struct tape_driver_memory *record = &delivery->driver_memory;
    struct call_ref call = launches_find(memory->launches, record->correlation, record->when);
    if (call.slice)
        launches_answer(call);
    else if (launches_was_counted(memory->launches, delivery->time, record->correlation,
                                  record->when))
        return;
    /* CUPTI reports mappings too, whose memory we have already counted from the calls. */
    if (call.slice && call.slice->detail.calls[call.index].kind == TAPE_CALL_VIRTUAL_MEMORY)
        return;
    add_event(memory, call,
              (struct driver_event){.time = record->when,
                                    .device = record->device,
                                    .address = record->address,
                                    .bytes = record->bytes,
                                    .pool_bytes = record->from_pool ? record->pool_bytes : 0});
}

static void add_physical_event(struct driver_memory *memory, const struct tape_record *record,
                               const struct physical *physical, int sign)
{
    /* The address is negative, so that it is no real block's. */
    add_event(memory, launches_open_call(memory->launches, record->thread),
              (struct driver_event){.time = record->time,
                                    .device = physical->device,
                                    .address = -physical->serial,
                                    .bytes = sign * physical->bytes});
}

static void add_reference(struct driver_memory *memory, const struct tape_record *record,
                          int64_t handle, int change)
{
    struct physical *physical = hmgetp_null(memory->physical, handle);
    if (!physical || (physical->references += change) > 0)
        return;
    add_physical_event(memory, record, physical, -1);
    (void)hmdel(memory->physical, handle);
}

/* One call may unmap several neighbouring mappings. */
static void unmap(struct driver_memory *memory, const struct tape_record *record)
{
    int64_t address = record->virtual_memory.address;
    for (int64_t left = record->virtual_memory.bytes; left > 0;) {
        const struct mapping *found = hmgetp_null(memory->mappings, address);
        if (!found)
            return;
        struct mapping mapping = *found;
        (void)hmdel(memory->mappings, address);
        add_reference(memory, record, mapping.handle, -1);
        address = (int64_t)((uint64_t)address + mapping.bytes);
        left -= mapping.bytes;
    }
}

void driver_memory_add_virtual(struct driver_memory *memory, const struct tape_record *record)
{
    const struct tape_virtual_memory *call = &record->virtual_memory;
    if (call->action == TAPE_VIRTUAL_CREATE) {
        struct physical physical = {call->handle, ++memory->physical_count, call->device,
                                    call->bytes, 1};
        hmputs(memory->physical, physical);
        add_physical_event(memory, record, &physical, 1);
    } else if (call->action == TAPE_VIRTUAL_MAP) {
        hmputs(memory->mappings, ((struct mapping){call->address, call->bytes, call->handle}));
        add_reference(memory, record, call->handle, 1);
    } else if (call->action == TAPE_VIRTUAL_UNMAP) {
        unmap(memory, record);
    } else if (call->action == TAPE_VIRTUAL_RETAIN || call->action == TAPE_VIRTUAL_RELEASE) {
        add_reference(memory, record, call->handle, call->action == TAPE_VIRTUAL_RETAIN ? 1 : -1);
    }
}

void driver_memory_add_failure(struct driver_memory *memory, const struct tape_record *record)
{
    struct host *host = memory->launches->host;
    const struct process *process = &host->nodes->profile->process;
    /* A framework tries again when CUDA refuses, so only its own report counts. Without CUPTI
     * nothing is known of what holds the memory. */
    if ((process->framework && !record->failed_request.is_frameworks) || !process->cupti_path ||
        process->kernels_off_since)
        return;
    struct place place = span_nodes_place(host, host_thread(host, record->thread), false);
    add_event(memory, (struct call_ref){slices_current(host->slices), NONE},
              (struct driver_event){.time = record->time,
                                    .device = record->failed_request.device,
                                    .bytes = record->failed_request.bytes,
                                    .is_failure = true,
                                    .exec = place.exec,
                                    .op = place.working_op});
}

static int by_time(const void *a, const void *b)
{
    const struct driver_event *x = a, *y = b;
    return ORDER(x->time, y->time) ?: ORDER(x->call, y->call) ?: ORDER(x->address, y->address);
}

void driver_memory_add_role(struct driver_memory *memory, const struct tape_record *record,
                            string_id owner)
{
    const struct tape_tensor *tensor = &record->tensor;
    if (tensor->role)
        add_event(memory, (struct call_ref){slices_current(memory->tracker->slices), NONE},
                  (struct driver_event){.time = record->time,
                                        .device = tensor->device,
                                        .address = tensor->address,
                                        .role = tensor->role,
                                        .owner = owner});
}

void driver_memory_add_trainable(struct driver_memory *memory, const struct tape_record *record)
{
    const struct tape_tensor *tensor = &record->tensor;
    if (memory_tracker_has_allocator(memory->tracker, tensor->device))
        memory_tracker_note_trainable(memory->tracker, tensor->device, tensor->address);
    else
        add_event(memory, (struct call_ref){slices_current(memory->tracker->slices), NONE},
                  (struct driver_event){.time = record->time,
                                        .device = tensor->device,
                                        .address = tensor->address,
                                        .is_trainable = true});
}

/* The driver has given out the whole pool, however much of it is in use. */
static void resize_pool(struct driver_memory *memory, struct slice *slice,
                        struct block_change change, int64_t pool_bytes)
{
    if (pool_bytes == map_get(&memory->pool_sizes, change.device, 0))
        return;
    change.address = INT64_MIN;
    change.bytes = pool_bytes;
    map_put(&memory->pool_sizes, change.device, pool_bytes);
    memory_tracker_apply(memory->tracker, slice, &change);
}

/* With backend:cudaMallocAsync, PyTorch reports nothing and each tensor is a block of the driver's
 * pool. The pool is then what is reserved. */
static void apply_to_pool(struct driver_memory *memory, struct slice *slice,
                          struct block_change change, int64_t pool_bytes)
{
    resize_pool(memory, slice, change, pool_bytes);
    change.level = LEVEL_TENSORS;
    change.reserved = pool_bytes;
    memory_tracker_apply(memory->tracker, slice, &change);
}

void driver_memory_close_slice(struct driver_memory *memory, struct slice *slice)
{
    struct memory_tracker *tracker = memory->tracker;
    /* Once CUPTI has been off, we no longer know which blocks are live. */
    int64_t off_since = tracker->profile->process.kernels_off_since;
    if (off_since && off_since < slice->detail.header.end) {
        memory_tracker_drop_partial(tracker, &slice->detail);
        return;
    }
    memory_tracker_note_holdings(tracker, true, &slice->detail);
    array_sort(slice->driver_events, by_time);
    array_for_each (event, slice->driver_events) {
        const struct call *call = event->call == NONE ? NULL : &slice->detail.calls[event->call];
        struct block_change change = {
            .level = LEVEL_DRIVER,
            .is_late = true,
            .time = event->time,
            .device = event->device,
            .address = event->address,
            .bytes = event->bytes,
            .allocated = NONE,
            .reserved = NONE,
            .exec = call ? call->exec : NONE,
            .op = call ? call->op : 0,
        };
        bool has_allocator = memory_tracker_has_allocator(tracker, event->device);
        bool has_framework = tracker->profile->process.framework;
        if (event->is_trainable) {
            memory_tracker_note_trainable(tracker, event->device, event->address);
        } else if (event->role) {
            memory_tracker_give_role(tracker, event->device, event->address, event->role,
                                     event->owner);
        } else if (event->is_failure) {
            change.level = has_framework ? LEVEL_TENSORS : LEVEL_DRIVER;
            change.exec = event->exec;
            change.op = event->op;
            if (!has_allocator)
                memory_tracker_fail(tracker, slice, &change);
        } else if (event->pool_bytes && has_framework && !has_allocator) {
            apply_to_pool(memory, slice, change, event->pool_bytes);
        } else if (event->pool_bytes && tracker->is_planned) {
            /* XLA's allocator for such a pool knows what is in use, but not the pool's size. */
            resize_pool(memory, slice, change, event->pool_bytes);
            memory_tracker_restate_peak(
                tracker, &(struct tape_peak){event->device, .reserved = event->pool_bytes});
        } else {
            memory_tracker_apply(tracker, slice, &change);
        }
    }
    memory_tracker_end_step(tracker, true, slice);
    memory_tracker_drop_partial(tracker, &slice->detail);
}

void driver_memory_save(const struct driver_memory *memory, bool late, struct state_row **rows)
{
    if (late) {
        state_put_map(rows, STATE_POOL_SIZE, &memory->pool_sizes);
        return;
    }
    for (int64_t i = 0; i < hmlen(memory->physical); i++)
        state_put(rows, STATE_PHYSICAL, memory->physical[i]);
    for (int64_t i = 0; i < hmlen(memory->mappings); i++)
        state_put(rows, STATE_MAPPING, memory->mappings[i]);
}

void driver_memory_restore(struct driver_memory *memory, const struct state_row *row)
{
    struct physical physical;
    struct mapping mapping;
    state_get_map(row, STATE_POOL_SIZE, &memory->pool_sizes);
    if (state_get(row, STATE_PHYSICAL, &physical)) {
        hmputs(memory->physical, physical);
        memory->physical_count = MAX(memory->physical_count, physical.serial);
    } else if (state_get(row, STATE_MAPPING, &mapping) && mapping.bytes > 0) {
        hmputs(memory->mappings, mapping);
    }
}

void driver_memory_free(struct driver_memory *memory)
{
    hmfree(memory->physical);
    hmfree(memory->mappings);
    map_free(&memory->pool_sizes);
}
