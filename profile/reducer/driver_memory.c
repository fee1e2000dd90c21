#include "profile/reducer/driver_memory.h"

static void add_event(const struct driver_memory *memory, struct call_ref call,
                      struct driver_event event)
{
    if (event.device == HOST_DEVICE)
        return;
    struct slice *slice =
        call.slice ? call.slice : slices_near(memory->launches->host->slices, event.time);
    event.call = call.index;
    arrput(slice->driver_events, event);
}

void driver_memory_add(struct driver_memory *memory, const struct tape_driver_memory *record)
{
    struct call_ref call = launches_find(memory->launches, record->correlation, record->when);
    /* If CUPTI reports virtual memory too, we have already counted it from the call. */
    if (call.slice && call.slice->detail.calls[call.index].kind == TAPE_CALL_VIRTUAL_MEMORY)
        return;
    add_event(
        memory, call,
        (struct driver_event){record->when, record->device, record->address, record->bytes, NONE});
}

static void add_physical_event(struct driver_memory *memory, const struct tape_record *record,
                               const struct physical *physical, int sign)
{
    /* Negative, so that it is no real block's address. */
    int64_t address = -physical->serial;
    add_event(memory, launches_open_call(memory->launches, record->thread),
              (struct driver_event){record->time, physical->device, address, sign * physical->bytes,
                                    NONE});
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

static int by_time(const void *a, const void *b)
{
    const struct driver_event *x = a, *y = b;
    if (x->time != y->time)
        return ORDER(x->time, y->time);
    return x->call != y->call ? ORDER(x->call, y->call) : ORDER(x->address, y->address);
}

void driver_memory_close_slice(struct ledgers *ledgers, struct slice *slice)
{
    ledgers_note_holdings(ledgers, LEVEL_DRIVER, &slice->detail);
    array_sort(slice->driver_events, by_time);
    array_for_each (event, slice->driver_events) {
        const struct call *call = event->call == NONE ? NULL : &slice->detail.calls[event->call];
        struct block_change change = {
            .level = LEVEL_DRIVER,
            .time = event->time,
            .device = event->device,
            .address = event->address,
            .bytes = event->bytes,
            .allocated = NONE,
            .reserved = NONE,
            .run = call ? call->run : NONE,
            .op = call ? call->op : 0,
        };
        ledgers_apply(ledgers, slice, &change);
    }
}

void driver_memory_free(struct driver_memory *memory)
{
    hmfree(memory->physical);
    hmfree(memory->mappings);
}
