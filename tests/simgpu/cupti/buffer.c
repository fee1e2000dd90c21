#include "tests/simgpu/cupti/buffer.h"
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/cupti/layout.h"
#include "tests/simgpu/cupti/timestamps.h"
#include "tests/simgpu/driver/ledger.h"
#include "tests/simgpu/driver/settings.h"

enum {
    NAME_SLOTS = 4096,
    NAME_SLOT_BYTES = 1 << 14
};

static uint32_t kind_at(const uint8_t *record)
{
    return ((const CUpti_Activity *)record)->kind;
}

/* The start of a device record, which its end follows. */
static uint64_t *times_at(uint8_t *record)
{
    _Static_assert(
        offsetof(CUpti_ActivityKernel9, start) == offsetof(CUpti_ActivityMemcpy5, start) &&
            offsetof(CUpti_ActivityKernel9, start) == offsetof(CUpti_ActivityMemset4, start) &&
            offsetof(CUpti_ActivityKernel9, start) == offsetof(CUpti_ActivityMemcpyPtoP4, start),
        "device records keep their times in one place");
    return (uint64_t *)(record + (kind_at(record) == CUPTI_ACTIVITY_KIND_GRAPH_TRACE
                                      ? offsetof(CUpti_ActivityGraphTrace, start)
                                      : offsetof(CUpti_ActivityKernel9, start)));
}

bool buffer_has_room(const struct buffer *buffer, uint32_t kind)
{
    return buffer->used + layout_size(kind) <= buffer->size &&
           (!buffer->most_records || buffer->count < buffer->most_records);
}

void buffer_add(struct buffer *buffer, const void *record, size_t bytes, int64_t complete_ns,
                uint32_t correlation)
{
    size_t stride = layout_size(kind_at(record));
    memcpy(buffer->base + buffer->used, record, MIN(bytes, stride));
    GROW(buffer->entries, buffer->count);
    buffer->entries[buffer->count++] =
        (struct buffer_entry){buffer->used, complete_ns, correlation};
    buffer->used += stride;
    buffer->device_records += complete_ns != 0;
}

bool buffer_cut_off(struct buffer *buffer, int64_t now_ns)
{
    bool cut = false;
    for (size_t i = 0; i < buffer->count; i++) {
        uint8_t *record = buffer->base + buffer->entries[i].offset;
        uint64_t *times = times_at(record);
        if (buffer->entries[i].complete_ns <= now_ns || (int64_t)times[1] <= now_ns)
            continue;
        times[1] = CUPTI_TIMESTAMP_UNKNOWN;
        if ((int64_t)times[0] > now_ns || settings()->fault.records != FAULT_RECORDS_STARTED)
            times[0] = CUPTI_TIMESTAMP_UNKNOWN;
        ledger_quirk("forced-flush", layout_name(kind_at(record)), buffer->entries[i].correlation);
        cut = true;
    }
    return cut;
}

static void convert_times(struct buffer *buffer)
{
    struct time_scale scale = time_scale_now();
    for (size_t i = 0; i < buffer->count; i++) {
        if (!buffer->entries[i].complete_ns)
            continue;
        uint64_t *times = times_at(buffer->base + buffer->entries[i].offset);
        times[0] = time_scale_apply(&scale, (int64_t)times[0]);
        times[1] = time_scale_apply(&scale, (int64_t)times[1]);
    }
}

/* Slots are given out afresh for each buffer, so a pointer's text changes between buffers. */
static void move_names_to_slots(struct buffer *buffer)
{
    static char slots[NAME_SLOTS][NAME_SLOT_BYTES];
    const char *names[NAME_SLOTS];
    size_t used = 0;
    for (size_t i = 0; i < buffer->count; i++) {
        CUpti_ActivityKernel9 *kernel = (void *)(buffer->base + buffer->entries[i].offset);
        if (kernel->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || !kernel->name)
            continue;
        size_t slot = 0;
        while (slot < used && names[slot] != kernel->name)
            slot++;
        if (slot == NAME_SLOTS)
            continue;
        if (slot == used) {
            names[used++] = kernel->name;
            snprintf(slots[slot], NAME_SLOT_BYTES, "%s", kernel->name);
        }
        kernel->name = slots[slot];
    }
}

static void shuffle_entries(struct buffer *buffer)
{
    static uint64_t state;
    state += settings()->seed;
    for (size_t left = buffer->count; left > 1; left--) {
        struct buffer_entry *drawn = &buffer->entries[random_next(&state) % left];
        struct buffer_entry last = buffer->entries[left - 1];
        buffer->entries[left - 1] = *drawn;
        *drawn = last;
    }
}

/* External ids come first: CUPTI writes one ahead of its call, and Kineto relies on that. */
static void rewrite_in_entry_order(struct buffer *buffer)
{
    uint8_t *copy = memcpy(checked(malloc(buffer->used)), buffer->base, buffer->used);
    uint8_t *end = buffer->base;
    for (int external = 1; external >= 0; external--) {
        for (size_t i = 0; i < buffer->count; i++) {
            const uint8_t *record = copy + buffer->entries[i].offset;
            if ((kind_at(record) == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) == external)
                end = mempcpy(end, record, layout_size(kind_at(record)));
        }
    }
    free(copy);
}

void buffer_finish(struct buffer *buffer)
{
    if (!buffer->count)
        return;
    convert_times(buffer);
    shuffle_entries(buffer);
    if (quirk_value(QUIRK_REUSED_NAMES))
        move_names_to_slots(buffer);
    rewrite_in_entry_order(buffer);
}
