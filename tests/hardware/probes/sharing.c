/* Probes of what lets the agent serve the job's own profiler while it goes on recording. */
#include "tests/hardware/probes/calls.h"
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/records.h"
#include "tests/hardware/probes/timing.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define KIND(name) CUPTI_ACTIVITY_KIND_##name

enum {
    COPY_ROUNDS = 40,
    BLOCK_BYTES = 4096,
    MOST_COPIES = 4096,
    COPY_BYTES = 1 << 20,
    /* The agent leaves records out, so the copies lie at other offsets than the originals. */
    LEAVE_OUT_EVERY = 7,
    SWITCHES = 20,
    KERNELS_PER_SWITCH = 10,
    KERNEL_NS = 1000000
};

/* What torch.profiler enables besides the agent's kinds. */
static void switch_profiler_kinds(bool is_on)
{
    static const CUpti_ActivityKind kinds[] = {KIND(RUNTIME), KIND(DRIVER),
                                               KIND(EXTERNAL_CORRELATION), KIND(OVERHEAD),
                                               KIND(SYNCHRONIZATION)};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (is_on)
            CUPTI(cuptiActivityEnable, kinds[i]);
        else
            CUPTI(cuptiActivityDisable, kinds[i]);
    }
}

struct reading {
    CUpti_ActivityKind kind;
    size_t offset;
    uint64_t start_ns;
    char name[32]; /* of a kernel */
};

static struct reading read_activity(const CUpti_Activity *activity, size_t offset)
{
    struct reading reading = {.kind = activity->kind, .offset = offset};
    const CUpti_ActivityKernel9 *kernel = (const void *)activity;
    if (activity->kind == KIND(CONCURRENT_KERNEL)) {
        reading.start_ns = kernel->start;
        snprintf(reading.name, sizeof(reading.name), "%s", kernel->name ? kernel->name : "");
    }
    return reading;
}

/* Guards the copies. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    _Alignas(8) uint8_t bytes[COPY_BYTES];
    size_t used;
    struct reading originals[MOST_COPIES];
    int seen, count;
} copies;

static void copy_record(const uint8_t *record, size_t bytes)
{
    pthread_mutex_lock(&lock);
    if (++copies.seen % LEAVE_OUT_EVERY && copies.count < MOST_COPIES &&
        bytes <= COPY_BYTES - copies.used) {
        copies.originals[copies.count++] = read_activity((const void *)record, copies.used);
        memcpy(copies.bytes + copies.used, record, bytes);
        copies.used += bytes;
    }
    pthread_mutex_unlock(&lock);
}

static bool next_record(uint8_t *buffer, size_t valid_bytes, CUpti_Activity **record)
{
    return CUPTI_FUNCTION(cuptiActivityGetNextRecord)(buffer, valid_bytes, record) == CUPTI_SUCCESS;
}

/* Each record reaches to the next. The original is then spoiled, as its reuse would. */
static void copy_buffer(uint8_t *buffer, size_t valid_bytes)
{
    CUpti_Activity *next = NULL;
    for (bool has_next = next_record(buffer, valid_bytes, &next); has_next;) {
        const uint8_t *start = (const uint8_t *)next;
        has_next = next_record(buffer, valid_bytes, &next);
        copy_record(start,
                    (size_t)((has_next ? (const uint8_t *)next : buffer + valid_bytes) - start));
    }
    memset(buffer, 'x', valid_bytes);
}

static void make_records_of_many_kinds(void)
{
    CUdeviceptr from = gpu_allocate(BLOCK_BYTES), to = gpu_allocate(BLOCK_BYTES);
    CUPTI(cuptiActivityPushExternalCorrelationId, CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 1);
    for (int i = 0; i < COPY_ROUNDS; i++) {
        gpu_spin(NULL, 0);
        gpu_launch_empty(NULL);
        CUDA(cuMemsetD8Async, from, 1, BLOCK_BYTES, NULL);
        CUDA(cuMemcpyDtoDAsync, to, from, BLOCK_BYTES, NULL);
        CUDA(cuStreamSynchronize, NULL);
    }
}

void probe_copied_records(void)
{
    gpu_start();
    client_flush();
    client_watch_buffers(copy_buffer);
    switch_profiler_kinds(true);
    make_records_of_many_kinds();
    client_flush();
    client_watch_buffers(NULL);

    int read = 0, equal = 0, named_kernels = 0;
    uint64_t kinds = 0;
    pthread_mutex_lock(&lock);
    for (CUpti_Activity *copy = NULL;
         read < copies.count && next_record(copies.bytes, copies.used, &copy); read++) {
        struct reading found = read_activity(copy, (size_t)((uint8_t *)copy - copies.bytes));
        const struct reading *original = &copies.originals[read];
        equal += found.kind == original->kind && found.offset == original->offset &&
                 found.start_ns == original->start_ns && strcmp(found.name, original->name) == 0;
        named_kernels += strstr(found.name, "_kernel") != NULL;
        kinds |= UINT64_C(1) << found.kind % 64;
    }
    fact("copied", copies.count);
    pthread_mutex_unlock(&lock);
    fact("read", read);
    fact("equal", equal);
    fact("named_kernels", named_kernels);
    fact("kinds", __builtin_popcountll(kinds));
}

/* Kernels are queued and running at every switch. */
void probe_other_kinds(void)
{
    uint32_t launches[(SWITCHES + 1) * KERNELS_PER_SWITCH];
    gpu_start();
    int64_t before = client_flushed_kernels();
    client_flush_often();
    for (size_t i = 0; i < COUNT_OF(launches); i++) {
        if (i && i % KERNELS_PER_SWITCH == 0)
            switch_profiler_kinds(i / KERNELS_PER_SWITCH % 2);
        gpu_spin(NULL, KERNEL_NS);
        launches[i] = calls_take_correlation();
    }
    CUDA(cuStreamSynchronize, NULL);
    fact("launches", COUNT_OF(launches));
    fact("switches", SWITCHES);
    fact("kernels", client_flushed_kernels() - before);

    int right = 0, call_records = 0;
    for (size_t i = 0; i < COUNT_OF(launches); i++)
        right += record_lasts(records_find(KIND(CONCURRENT_KERNEL), launches[i]), KERNEL_NS);
    const struct record *record;
    for (int64_t i = 0; (record = records_at(i)); i++)
        call_records += record->kind == KIND(DRIVER);
    fact("with_right_id_and_time", right);
    fact("call_records", call_records);
}
