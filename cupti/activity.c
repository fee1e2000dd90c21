#include "cupti/activity.h"

#include "cupti/clock.h"
#include "cupti/gpu_idleness.h"
#include "cupti/gpu_watcher.h"
#include "cupti/layout.h"
#include "cupti/library.h"
#include "tape/names.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <stdatomic.h>
#include <stdio.h>

/* Indexed by CUpti_ActivityMemcpyKind and CUpti_ActivityMemoryKind. */
static const char *const directions[] = {"?",    "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                         "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
static const char *const memory_kinds[] = {"Unknown",       "Pageable",      "Pinned",
                                           "Device",        "Array",         "Managed",
                                           "Device Static", "Managed Static"};

/* Copies are named as in PyTorch's traces. Each name is formatted once. */
static tape_name copy_name(unsigned direction, unsigned from, unsigned to)
{
    static _Atomic tape_name
        names[COUNT_OF(directions)][COUNT_OF(memory_kinds)][COUNT_OF(memory_kinds)];
    direction = direction < COUNT_OF(directions) ? direction : 0;
    from = from < COUNT_OF(memory_kinds) ? from : 0;
    to = to < COUNT_OF(memory_kinds) ? to : 0;
    if (!names[direction][from][to]) {
        char text[64];
        snprintf(text, sizeof(text), "Memcpy %s (%s -> %s)", directions[direction],
                 memory_kinds[from], memory_kinds[to]);
        names[direction][from][to] = tape_intern_string(text);
    }
    return names[direction][from][to];
}

struct delivery {
    struct clock_history clock;
    struct hold hold;
};

/* Readers move held records up to their notice, which must not put one before its call. */
static int64_t held_at(const struct delivery *delivery, int64_t correlation)
{
    return (int32_t)(delivery->hold.last_id - (uint32_t)correlation) >= 0 ? delivery->hold.at : 0;
}

static _Atomic int64_t untimed_in_a_row;

int64_t activity_untimed_in_a_row(void)
{
    return untimed_in_a_row;
}

static void put_work(struct tape_work *work, const struct delivery *delivery, uint64_t start,
                     uint64_t end)
{
    if (!clock_convert(&delivery->clock, start, end, &work->start, &work->duration)) {
        /* A forced flush gives an end of 0 to work that has begun and not finished. */
        if (end || !clock_convert(&delivery->clock, start, start, &work->start, &work->duration))
            work->start = 0;
        work->duration = -1;
        untimed_in_a_row++;
    } else {
        /* A store would take the cache line from the job's threads. */
        if (untimed_in_a_row)
            untimed_in_a_row = 0;
        gpu_idleness_add_work(work->device, work->stream, work->start,
                              work->start + work->duration);
    }
    work->held_at = held_at(delivery, work->correlation);
    tape_put(TAPE_WORK, work);
    gpu_watcher->used(work->device);
}

static void put_kernel(const void *record, const struct delivery *delivery)
{
    const char *name = activity_kernel_name(record);
    struct tape_work work = {
        .kind = TAPE_KERNEL,
        .correlation = activity_kernel_correlation(record),
        .name = tape_intern_again(name && *name ? name : "(unnamed kernel)"),
        .device = activity_kernel_device(record),
        .stream = activity_kernel_stream(record),
        .graph_node = (int64_t)activity_kernel_graph_node(record),
        .grid = {activity_kernel_grid_x(record), activity_kernel_grid_y(record),
                 activity_kernel_grid_z(record)},
        .block = {activity_kernel_block_x(record), activity_kernel_block_y(record),
                  activity_kernel_block_z(record)},
    };
    put_work(&work, delivery, activity_kernel_start(record), activity_kernel_end(record));
}

static void put_copy(const void *record, const struct delivery *delivery)
{
    struct tape_work work = {
        .kind = TAPE_COPY,
        .correlation = activity_copy_correlation(record),
        .name = copy_name(activity_copy_direction(record), activity_copy_from_kind(record),
                          activity_copy_to_kind(record)),
        .device = activity_copy_device(record),
        .stream = activity_copy_stream(record),
        .bytes = (int64_t)activity_copy_bytes(record),
        .graph_node = (int64_t)activity_copy_graph_node(record),
    };
    put_work(&work, delivery, activity_copy_start(record), activity_copy_end(record));
}

static void put_peer_copy(const void *record, const struct delivery *delivery)
{
    struct tape_work work = {
        .kind = TAPE_COPY,
        .correlation = activity_peer_correlation(record),
        .name = copy_name(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                          CUPTI_ACTIVITY_MEMORY_KIND_DEVICE),
        .device = activity_peer_device(record),
        .stream = activity_peer_stream(record),
        .bytes = (int64_t)activity_peer_bytes(record),
        .graph_node = (int64_t)activity_peer_graph_node(record),
        .from_device = activity_peer_from_device(record),
        .to_device = activity_peer_to_device(record),
    };
    put_work(&work, delivery, activity_peer_start(record), activity_peer_end(record));
}

static void put_memset(const void *record, const struct delivery *delivery)
{
    struct tape_work work = {
        .kind = TAPE_MEMSET,
        .correlation = activity_memset_correlation(record),
        .name = tape_intern_again("Memset (Device)"),
        .device = activity_memset_device(record),
        .stream = activity_memset_stream(record),
        .bytes = (int64_t)activity_memset_bytes(record),
        .graph_node = (int64_t)activity_memset_graph_node(record),
    };
    put_work(&work, delivery, activity_memset_start(record), activity_memset_end(record));
}

static int64_t instant(const struct delivery *delivery, uint64_t cupti_time)
{
    int64_t time, duration;
    return clock_convert(&delivery->clock, cupti_time, cupti_time, &time, &duration)
               ? time
               : delivery->clock.now;
}

static void put_memory(const void *record, const struct delivery *delivery)
{
    uint32_t kind = activity_memory_kind(record), operation = activity_memory_operation(record);
    bool on_device = kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE ||
                     kind == CUPTI_ACTIVITY_MEMORY_KIND_ARRAY ||
                     kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC;
    int64_t bytes = (int64_t)(activity_memory_bytes(record) & INT64_MAX);
    struct tape_driver_memory memory = {
        .correlation = activity_memory_correlation(record),
        .device = on_device ? (int64_t)activity_memory_device(record) : TAPE_HOST_DEVICE,
        .address = (int64_t)activity_memory_address(record),
        .bytes = operation == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION ? bytes : -bytes,
        .when = instant(delivery, activity_memory_time(record)),
        .from_pool = activity_memory_is_async(record) != 0,
        .held_at = held_at(delivery, activity_memory_correlation(record)),
    };
    /* An imported pool has its owner's process id in that place. */
    if (memory.from_pool &&
        activity_memory_pool_type(record) == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL)
        memory.pool_bytes = (int64_t)activity_memory_pool_bytes(record);
    tape_put(TAPE_DRIVER_MEMORY, &memory);
    if (kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE)
        gpu_watcher->used(memory.device);
}

/* As nvidia-smi prints it. */
static tape_name uuid_name(const char prefix[static 3], struct activity_uuid uuid)
{
    char text[48], *out = mempcpy(text, prefix, 3);
    for (int i = 0; i < 16; i++)
        out += sprintf(out, i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                       uuid.bytes[i]);
    return tape_intern_string(text);
}

/* The name is ours to free, says the header; a few bytes per device are not worth the risk. */
static void put_device(const void *record)
{
    if (!activity_device_is_visible(record))
        return;
    struct tape_device device = {
        .device = activity_device_id(record),
        .name = tape_intern_string(activity_device_name(record)),
        .uuid = uuid_name("GPU", activity_device_uuid(record)),
        .memory_bytes = (int64_t)activity_device_memory(record),
    };
    tape_put(TAPE_DEVICE, &device);
    struct gpu_identity identity = {.uuid = device.uuid};
    if (activity_device_is_mig(record)) {
        identity.mig_uuid = uuid_name("MIG", activity_device_mig_uuid(record));
        identity.mig_instance = activity_device_mig_instance(record);
    }
    gpu_watcher->found(device.device, identity);
}

static bool put_record(const CUpti_Activity *record, const struct delivery *delivery)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        put_kernel(record, delivery);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        put_copy(record, delivery);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        put_peer_copy(record, delivery);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        put_memset(record, delivery);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        put_memory(record, delivery);
        return true;
    case CUPTI_ACTIVITY_KIND_DEVICE:
        put_device(record);
        return true;
    default:
        return false;
    }
}

void activity_record_buffer(uint8_t *buffer, size_t valid_size, struct hold hold, bool is_shared)
{
    struct delivery delivery = {clock_sample(), hold};
    CUpti_Activity *record = NULL;
    CUptiResult result;
    int64_t unknown = 0;
    /* Only CUPTI knows how large its records are. */
    while ((result = cupti.ActivityGetNextRecord(buffer, valid_size, &record)) == CUPTI_SUCCESS)
        unknown += !put_record(record, &delivery) && !is_shared;
    tape_count_loss("unknown_cupti_records", unknown);
    tape_count_loss("unreadable_cupti_buffers", result != CUPTI_ERROR_MAX_LIMIT_REACHED);
}
