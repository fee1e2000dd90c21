#include "tests/hardware/probes/records.h"

#include "tests/hardware/probes/timing.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_KEPT = 1 << 16,
    /* Disabling kinds under running kernels has made their ends milliseconds late. */
    MOST_TIME_ERROR_NS = 300000
};

/* Guards the totals. A kept record never changes once they count it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct record_totals totals;
static struct record kept[MOST_KEPT];

/* The struct versions are those of CUPTI 12.1; later ones only add fields at the end. */
#define WORK_RECORD(type, activity)                                                                \
    (struct record)                                                                                \
    {                                                                                              \
        .kind = (activity)->kind, .correlation = ((const type *)(activity))->correlationId,        \
        .device = ((const type *)(activity))->deviceId,                                            \
        .start_ns = ((const type *)(activity))->start, .end_ns = ((const type *)(activity))->end,  \
        .graph_node = ((const type *)(activity))->graphNodeId                                      \
    }

static struct record memory_record(const CUpti_ActivityMemory3 *memory)
{
    bool is_on_host = memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                      memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    bool is_release = memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    int64_t bytes = is_on_host ? 0 : (int64_t)memory->bytes;
    return (struct record){.kind = memory->kind,
                           .correlation = memory->correlationId,
                           .device = memory->deviceId,
                           .device_bytes = is_release ? -bytes : bytes};
}

static struct record device_record(const CUpti_ActivityDevice4 *device)
{
    return (struct record){.kind = device->kind,
                           .device = device->id,
                           .is_visible = device->isCudaVisible,
                           .uuid = device->uuid};
}

static struct record read_record(const CUpti_Activity *activity)
{
    switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return WORK_RECORD(CUpti_ActivityKernel9, activity);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return WORK_RECORD(CUpti_ActivityMemcpy5, activity);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return WORK_RECORD(CUpti_ActivityMemset4, activity);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return memory_record((const void *)activity);
    case CUPTI_ACTIVITY_KIND_DEVICE:
        return device_record((const void *)activity);
    default:
        return (struct record){.kind = activity->kind};
    }
}

static void count_kernel(const struct record *kernel)
{
    if (kernel->start_ns && kernel->end_ns >= kernel->start_ns)
        totals.kernel_ns += (int64_t)(kernel->end_ns - kernel->start_ns);
    else
        totals.untimed_kernels++;
    totals.kernels++;
    totals.kernels_before_untimed += !totals.untimed_kernels;
}

void records_add_buffer(uint8_t *buffer, size_t valid_bytes, int64_t number)
{
    __typeof__(&cuptiActivityGetNextRecord) next = CUPTI_FUNCTION(cuptiActivityGetNextRecord);
    CUpti_Activity *activity = NULL;
    CUptiResult result;
    int64_t arrived_ns = now_ns(CLOCK_REALTIME);
    while ((result = next(buffer, valid_bytes, &activity)) == CUPTI_SUCCESS) {
        struct record record = read_record(activity);
        record.buffer = number;
        record.arrived_ns = arrived_ns;
        pthread_mutex_lock(&lock);
        if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            count_kernel(&record);
        if (totals.all < MOST_KEPT)
            kept[totals.all] = record;
        totals.all++;
        pthread_mutex_unlock(&lock);
    }
    pthread_mutex_lock(&lock);
    totals.unreadable_buffers += result != CUPTI_ERROR_MAX_LIMIT_REACHED;
    pthread_mutex_unlock(&lock);
}

struct record_totals records_totals(void)
{
    pthread_mutex_lock(&lock);
    struct record_totals copy = totals;
    pthread_mutex_unlock(&lock);
    return copy;
}

const struct record *records_at(int64_t index)
{
    return index < MOST_KEPT && index < records_totals().all ? &kept[index] : NULL;
}

const struct record *records_find(CUpti_ActivityKind kind, uint32_t correlation)
{
    for (int64_t i = MIN(records_totals().all, MOST_KEPT) - 1; correlation && i >= 0; i--) {
        if (kept[i].kind == kind && kept[i].correlation == correlation)
            return &kept[i];
    }
    return NULL;
}

bool record_lasts(const struct record *record, int64_t ns)
{
    /* The GPU's clock and the host's can run at slightly different rates. */
    return record && record->start_ns &&
           llabs((int64_t)(record->end_ns - record->start_ns) - ns) <=
               MOST_TIME_ERROR_NS + ns / 100;
}
