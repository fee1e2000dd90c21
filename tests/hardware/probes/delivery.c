/* Probes of which records arrive, when, and with what ids and times. */
#include "tests/hardware/probes/calls.h"
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/records.h"
#include "tests/hardware/probes/timing.h"
#include "tests/simgpu/replay/saved_format.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    ROUNDS = 20,
    BLOCK_BYTES = 1 << 16,
    LONG_KERNEL_MS = 600
};

enum call {
    ALLOCATION,
    COPY,
    MEMSET,
    KERNEL,
    RELEASE,
    CALL_COUNT
};

static const struct {
    const char *name;
    CUpti_ActivityKind kind;
} calls[CALL_COUNT] = {
    [ALLOCATION] = {"allocations", CUPTI_ACTIVITY_KIND_MEMORY2},
    [COPY] = {"copies", CUPTI_ACTIVITY_KIND_MEMCPY},
    [MEMSET] = {"memsets", CUPTI_ACTIVITY_KIND_MEMSET},
    [KERNEL] = {"kernels", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
    [RELEASE] = {"releases", CUPTI_ACTIVITY_KIND_MEMORY2},
};

struct round {
    uint32_t correlations[CALL_COUNT];
    int64_t launched_ns, finished_ns; /* CLOCK_REALTIME around the kernel */
};

static struct round make_each_call(void)
{
    static const char source[BLOCK_BYTES];
    struct round round;
    CUdeviceptr block = gpu_allocate(BLOCK_BYTES);
    round.correlations[ALLOCATION] = calls_take_correlation();
    CUDA(cuMemcpyHtoD, block, source, BLOCK_BYTES);
    round.correlations[COPY] = calls_take_correlation();
    CUDA(cuMemsetD8Async, block, 1, BLOCK_BYTES, NULL);
    round.correlations[MEMSET] = calls_take_correlation();
    round.launched_ns = now_ns(CLOCK_REALTIME);
    gpu_spin(NULL, NS_PER_MS);
    round.correlations[KERNEL] = calls_take_correlation();
    CUDA(cuStreamSynchronize, NULL);
    round.finished_ns = now_ns(CLOCK_REALTIME);
    CUDA(cuMemFree, block);
    round.correlations[RELEASE] = calls_take_correlation();
    return round;
}

static const struct record *record_of(const struct round *round, enum call call)
{
    return records_find(calls[call].kind, round->correlations[call]);
}

/* States how many calls of each kind have a record with the id that their callback gave. */
void probe_correlation(void)
{
    struct round rounds[ROUNDS];
    gpu_start();
    for (int i = 0; i < ROUNDS; i++)
        rounds[i] = make_each_call();
    client_flush();

    fact("calls", ROUNDS);
    for (enum call call = 0; call < CALL_COUNT; call++) {
        int matched = 0;
        for (int i = 0; i < ROUNDS; i++)
            matched += record_of(&rounds[i], call) != NULL;
        fact(calls[call].name, matched);
    }
    int64_t outside_ns = 0;
    for (int i = 0; i < ROUNDS; i++) {
        const struct record *kernel = record_of(&rounds[i], KERNEL);
        if (!kernel)
            continue;
        outside_ns = MAX(outside_ns, rounds[i].launched_ns - (int64_t)kernel->start_ns);
        outside_ns = MAX(outside_ns, (int64_t)kernel->end_ns - rounds[i].finished_ns);
    }
    fact("most_ns_outside_host_window", outside_ns);
}

static void *flush(void *unused)
{
    client_flush();
    return unused;
}

/* As the agent does. It matters where buffers belong to threads. */
static int64_t kernels_after_flush_elsewhere(void)
{
    pthread_t thread;
    require_success(pthread_create(&thread, NULL, flush, NULL), "pthread_create");
    pthread_join(thread, NULL);
    return records_totals().kernels;
}

void probe_partial_flush(void)
{
    gpu_start();
    for (int i = 1; i < ROUNDS; i++)
        gpu_spin(NULL, 0);
    CUDA(cuStreamSynchronize, NULL);
    fact("launches", ROUNDS);
    fact("before_flush", records_totals().kernels);
    fact("after_flush", kernels_after_flush_elsewhere());

    gpu_spin(NULL, LONG_KERNEL_MS * NS_PER_MS);
    fact("while_one_more_runs", kernels_after_flush_elsewhere());
    fact("flush_waited_for_it", CUDA_FUNCTION(cuStreamQuery)(NULL) != CUDA_ERROR_NOT_READY);
    CUDA(cuStreamSynchronize, NULL);
    fact("after_it_ends", kernels_after_flush_elsewhere());
    fact("untimed", records_totals().untimed_kernels);
}

static void add_saved_chunk(FILE *file, struct saved_chunk chunk)
{
    size_t padded_bytes = roundup(chunk.bytes, 8);
    uint8_t *bytes = malloc(padded_bytes + 1);
    if (!bytes || fread(bytes, 1, padded_bytes, file) != padded_bytes)
        give_up("reading saved buffers", "the file is cut short");
    if (chunk.type == SAVED_BUFFER)
        records_add_buffer(bytes, chunk.bytes, 0);
    if (chunk.type == SAVED_TOTALS && chunk.bytes >= sizeof(struct saved_totals)) {
        const struct saved_totals *totals = (const void *)bytes;
        fact("dropped_records", (int64_t)totals->dropped_records);
        fact("omitted_buffers", (int64_t)totals->omitted_buffers);
    }
    free(bytes);
}

/* Counts with this machine's CUPTI what a replay of the file must find later. */
void probe_saved_buffers(const char *path)
{
    CUDA(cuInit, 0);
    FILE *file = fopen(path, "rb");
    struct saved_header header;
    if (!file)
        give_up(path, strerror(errno));
    if (fread(&header, sizeof(header), 1, file) != 1 ||
        memcmp(header.magic, SAVED_MAGIC, sizeof(header.magic)) != 0)
        give_up(path, "not a file of saved buffers");
    uint32_t version;
    CUPTI(cuptiGetVersion, &version);
    if (version != header.cupti_version)
        give_up(path, "saved by another release of CUPTI, whose records have other sizes");
    for (struct saved_chunk chunk; fread(&chunk, sizeof(chunk), 1, file) == 1;)
        add_saved_chunk(file, chunk);
    fclose(file);
    struct record_totals totals = records_totals();
    fact("records", totals.all);
    fact("unreadable_buffers", totals.unreadable_buffers);
    fact("kernels", totals.kernels);
    fact("kernel_ns", totals.kernel_ns);
    fact("untimed_kernels", totals.untimed_kernels);
}
