/* Probes of how CUPTI fills small buffers, and when it gives them back. */
#include "tests/hardware/probes/calls.h"
#include "tests/hardware/probes/capture.h"
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/timing.h"

#include <stdlib.h>
#include <sys/param.h>

#define KERNEL CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL

enum {
    /* Fewer than the launch queue holds, so that no launch waits. */
    BUSY_KERNELS = 400,
    BUSY_KERNEL_MS = 3,
    LAUNCHES_PER_GRAPH_NODE = 25,
    GRAPH_LAUNCHES = 5,
    MOST_FLUSHES = 20,
    LONG_KERNEL_MS = 1200,
    SHORT_KERNELS = 300,
    THREADS = 64,
    ORDER_ROUNDS = 50,
    BLOCK_BYTES = 4096
};

/* Returns how many kernels the start has launched. */
static int64_t start_with_empty_buffers(void)
{
    gpu_start();
    return client_flushed_kernels();
}

static uint32_t launch(CUstream stream, int64_t ns)
{
    gpu_spin(stream, (uint64_t)ns);
    return calls_take_correlation();
}

/* The GPU is never idle, so CUPTI's newest buffer always has an unfinished kernel. */
void probe_busy_delivery(void)
{
    uint32_t launches[BUSY_KERNELS];
    start_with_empty_buffers();
    client_flush_often();
    for (int i = 0; i < BUSY_KERNELS; i++)
        launches[i] = launch(NULL, BUSY_KERNEL_MS * NS_PER_MS);
    gpu_poll(NULL);
    client_flush();

    int64_t timed = 0, most_delay_ns = 0;
    for (int i = 0; i < BUSY_KERNELS; i++) {
        const struct record *kernel = records_find(KERNEL, launches[i]);
        if (!kernel || !record_lasts(kernel, BUSY_KERNEL_MS * NS_PER_MS))
            continue;
        timed++;
        most_delay_ns = MAX(most_delay_ns, kernel->arrived_ns - (int64_t)kernel->end_ns);
    }
    fact("launches", BUSY_KERNELS);
    fact("timed", timed);
    fact("most_delay_ms", most_delay_ns / NS_PER_MS);
}

/* Thousands of buffers may still be on their way after a flush. */
static int64_t kernels_when_all_are_back(void)
{
    for (int i = 0; i < MOST_FLUSHES && loans_outstanding(); i++)
        client_flush();
    return client_flushed_kernels();
}

/* The smallest kernels as fast as one thread can launch them, and then in one large graph. */
void probe_flood(const char *launches)
{
    int64_t count = strtoll(launches, NULL, 10), nodes = count / LAUNCHES_PER_GRAPH_NODE;
    int64_t before = start_with_empty_buffers();
    CUstream stream = gpu_new_stream();
    client_flush_often();
    int64_t began_ns = now_ns(CLOCK_MONOTONIC);
    for (int64_t i = 0; i < count; i++)
        gpu_launch_empty(stream);
    fact("launches_a_second", count * 1000 * NS_PER_MS / (now_ns(CLOCK_MONOTONIC) - began_ns));
    CUDA(cuStreamSynchronize, stream);
    int64_t after_launches = kernels_when_all_are_back();
    fact("launches", count);
    fact("launch_records", after_launches - before);

    CUDA(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int64_t i = 0; i < nodes; i++)
        gpu_launch_empty(stream);
    CUgraphExec graph = capture_end(stream);
    for (int i = 0; i < GRAPH_LAUNCHES; i++)
        CUDA(cuGraphLaunch, graph, stream);
    CUDA(cuStreamSynchronize, stream);
    fact("graph_nodes", nodes);
    fact("graph_kernels", nodes * GRAPH_LAUNCHES);
    fact("graph_records", kernels_when_all_are_back() - after_launches);

    size_t dropped;
    CUPTI(cuptiActivityGetNumDroppedRecords, NULL, 0, &dropped);
    fact("dropped", (int64_t)dropped);
    fact("untimed", records_totals().untimed_kernels);
}

/* Another stream's short kernels are launched after the long one, and end long before it. */
void probe_long_kernel(void)
{
    uint32_t short_launches[SHORT_KERNELS];
    start_with_empty_buffers();
    CUstream slow = gpu_new_stream(), fast = gpu_new_stream();
    client_flush_often();
    uint32_t long_launch = launch(slow, LONG_KERNEL_MS * NS_PER_MS);
    for (int i = 0; i < SHORT_KERNELS; i++)
        short_launches[i] = launch(fast, 0);
    gpu_poll(fast);
    fact("ran_beside_it", CUDA_FUNCTION(cuStreamQuery)(slow) == CUDA_ERROR_NOT_READY);
    gpu_poll(slow);
    client_flush();

    const struct record *long_one = records_find(KERNEL, long_launch);
    int early = 0, in_its_buffer = 0, late_elsewhere = 0;
    for (int i = 0; long_one && i < SHORT_KERNELS; i++) {
        const struct record *kernel = records_find(KERNEL, short_launches[i]);
        if (!kernel || !record_lasts(kernel, 0))
            continue;
        if (kernel->buffer == long_one->buffer)
            in_its_buffer++;
        else if (kernel->arrived_ns < (int64_t)long_one->end_ns)
            early++;
        else
            late_elsewhere++;
    }
    fact("long_one_is_timed", record_lasts(long_one, LONG_KERNEL_MS * NS_PER_MS));
    fact("short_launches", SHORT_KERNELS);
    fact("arrived_while_it_ran", early);
    fact("held_in_its_buffer", in_its_buffer);
    fact("held_in_other_buffers", late_elsewhere);
}

static void launch_one(void *unused)
{
    (void)unused;
    gpu_spin(NULL, 0);
}

/* Each thread launches one kernel and ends, as in a server that has a thread for each request. */
void probe_one_queue(void)
{
    int64_t before = start_with_empty_buffers();
    for (int i = 0; i < THREADS; i++)
        gpu_run_on_thread(launch_one, NULL);
    CUDA(cuStreamSynchronize, NULL);
    fact("threads", THREADS);
    fact("kernels", client_flushed_kernels() - before);

    /* The first buffers hold the start's records. */
    int64_t first = INT64_MAX, last = 0;
    const struct record *record;
    for (int64_t i = 0; (record = records_at(i)); i++) {
        if (record->kind != KERNEL || before-- > 0)
            continue;
        first = MIN(first, record->buffer);
        last = MAX(last, record->buffer);
    }
    fact("buffers", last ? last - first + 1 : 0);
}

struct turn {
    CUstream stream;
    CUdeviceptr from, to;
    int64_t kernel_ns;
    uint32_t correlations[3];
};

static const CUpti_ActivityKind kinds_of_a_turn[] = {KERNEL, CUPTI_ACTIVITY_KIND_MEMSET,
                                                     CUPTI_ACTIVITY_KIND_MEMCPY};

static void take_turn(void *given)
{
    struct turn *turn = given;
    turn->correlations[0] = launch(turn->stream, turn->kernel_ns);
    CUDA(cuMemsetD8Async, turn->from, 1, BLOCK_BYTES, turn->stream);
    turn->correlations[1] = calls_take_correlation();
    CUDA(cuMemcpyDtoDAsync, turn->to, turn->from, BLOCK_BYTES, turn->stream);
    turn->correlations[2] = calls_take_correlation();
}

/* Threads take turns on a slow and a fast stream, so work ends far from the order of its calls. */
void probe_order(void)
{
    struct turn turns[2 * ORDER_ROUNDS];
    start_with_empty_buffers();
    struct turn slow = {.stream = gpu_new_stream(), .kernel_ns = 2 * NS_PER_MS};
    slow.from = gpu_allocate(BLOCK_BYTES);
    slow.to = gpu_allocate(BLOCK_BYTES);
    struct turn fast = {.stream = gpu_new_stream(), .from = slow.from, .to = slow.to};
    for (size_t i = 0; i < COUNT_OF(turns); i += 2) {
        turns[i] = slow;
        take_turn(&turns[i]);
        turns[i + 1] = fast;
        gpu_run_on_thread(take_turn, &turns[i + 1]);
    }
    CUDA(cuCtxSynchronize);
    client_flush();

    int64_t calls = 0, found = 0, ids_that_fell = 0, in_earlier_buffer = 0, buffers = 0, buffer = 0;
    uint32_t last_id = 0;
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        for (size_t j = 0; j < COUNT_OF(kinds_of_a_turn); j++, calls++) {
            uint32_t id = turns[i].correlations[j];
            ids_that_fell += calls && (int32_t)(id - last_id) <= 0;
            last_id = id;
            const struct record *record = records_find(kinds_of_a_turn[j], id);
            if (!record)
                continue;
            found++;
            in_earlier_buffer += record->buffer < buffer;
            buffers += record->buffer > buffer;
            buffer = MAX(buffer, record->buffer);
        }
    }
    fact("calls", calls);
    fact("records", found);
    fact("buffers", buffers);
    fact("ids_that_did_not_rise", ids_that_fell);
    fact("records_in_an_earlier_buffer", in_earlier_buffer);
}
