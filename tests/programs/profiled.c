/* A job with a profiler of its own, which finds CUPTI with dlsym and traces steps 10 to 12 and 20
 * to 22 of 30. The GPU is kept busy, so kernels are under way whenever the profiler starts or
 * stops.
 *
 * Usage: profiled LIBRARY [WORD...]. It prints what the profiler got, as JSON.
 *
 *   register     Begin by registering the buffer callbacks, as PyTorch may.
 *   calls        Trace only API calls, as a CPU-only profile of PyTorch does.
 *   clock        Give CUPTI a clock of our own.
 *   first        Start the first profile before CUDA, and so from step 0.
 *   graphs       Also enable GRAPH_TRACE, which displaces the records of a graph's kernels.
 *   id-zero      Switch all of the driver's callbacks by the id 0, as Proton does.
 *   keep         Never unsubscribe, as PyTorch does not.
 *   long         A kernel of 3 s runs on another stream from step 5.
 *   stop         Just before the first profile, end the recording during a kernel of 1.5 s.
 *   finalize     End each profile with cuptiFinalize, and use system thread ids, as XLA does.
 *   version-2    Subscribe with cuptiSubscribe_v2.
 *   worker       Another thread launches all the while. */
#include <cupti.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <steptape.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    STEPS = 30,
    KERNELS_A_STEP = 40,
    KERNEL_NS = 100000,
    BUFFER_BYTES = 1 << 14,
    TICKS_PER_NS = 3,
    MOST_IDS = 1 << 20,
    KIND_COUNT = 64,
};

#define LONG_KERNEL_NS UINT64_C(3000000000)
#define STRING(name) #name
#define FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, STRING(name)))
#define CUDA(name, ...) check(FUNCTION(driver, name)(__VA_ARGS__), #name)
#define CUPTI(name, ...) check(FUNCTION(cupti, name)(__VA_ARGS__), #name)
#define KIND(name) CUPTI_ACTIVITY_KIND_##name

static void *driver, *cupti;
static char **words;
static CUcontext context;
static CUfunction kernel;
static CUpti_SubscriberHandle subscriber;
static _Atomic bool is_over;

static struct {
    _Atomic long records[KIND_COUNT], callbacks, buffers_lent;
    _Atomic long kernel_ticks, outside_profile, before_their_op;
    _Atomic uint64_t began;
    bool has_op[MOST_IDS];
} got;

static void check(int result, const char *function)
{
    if (result) {
        fprintf(stderr, "%s gave %d\n", function, result);
        exit(1);
    }
}

static bool has(const char *word)
{
    char **given = words;
    while (*given && strcmp(*given, word) != 0)
        given++;
    return *given;
}

static uint64_t read_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return TICKS_PER_NS * (now.tv_sec * UINT64_C(1000000000) + now.tv_nsec);
}

static uint64_t timestamp(void)
{
    uint64_t now;
    CUPTI(cuptiGetTimestamp, &now);
    return now;
}

static void on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(*size = BUFFER_BYTES);
    *most_records = 0;
    got.buffers_lent++;
}

static void take(const CUpti_Activity *record, uint64_t now)
{
    got.records[record->kind % KIND_COUNT]++;
    const CUpti_ActivityKernel9 *ran = (const void *)record;
    const CUpti_ActivityAPI *call = (const void *)record;
    if (record->kind == KIND(CONCURRENT_KERNEL)) {
        got.kernel_ticks += (long)(ran->end - ran->start);
        got.outside_profile += ran->start < got.began || ran->end > now;
    } else if (record->kind == KIND(EXTERNAL_CORRELATION)) {
        got.has_op[((const CUpti_ActivityExternalCorrelation *)record)->correlationId % MOST_IDS] =
            true;
    } else if (record->kind == KIND(DRIVER) &&
               call->cbid == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) {
        got.outside_profile += call->start < got.began || call->end > now;
        got.before_their_op += !got.has_op[call->correlationId % MOST_IDS];
    }
}

static void on_complete(CUcontext unused, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_size)
{
    (void)unused, (void)stream, (void)size;
    uint64_t now = timestamp();
    CUpti_Activity *record = NULL;
    while (FUNCTION(cupti, cuptiActivityGetNextRecord)(buffer, valid_size, &record) == 0)
        take(record, now);
    free(buffer);
    got.buffers_lent--;
}

static void on_call(void *count, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)domain, (void)id, (void)data;
    ++*(_Atomic long *)count;
}

static void switch_kinds(bool is_on)
{
    CUpti_ActivityKind kinds[] = {has("calls") ? 0 : KIND(CONCURRENT_KERNEL),
                                  has("graphs") ? KIND(GRAPH_TRACE) : 0, KIND(EXTERNAL_CORRELATION),
                                  KIND(DRIVER)};
    for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
        if (kinds[i] && is_on)
            CUPTI(cuptiActivityEnable, kinds[i]);
        else if (kinds[i])
            CUPTI(cuptiActivityDisable, kinds[i]);
    }
}

static void switch_callbacks(bool is_on)
{
    if (has("id-zero"))
        CUPTI(cuptiEnableCallback, is_on, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, 0);
    else
        CUPTI(cuptiEnableDomain, is_on, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
}

static void start_profile(void)
{
    int (*subscribe)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *, void *) =
        dlsym(cupti, has("version-2") ? "cuptiSubscribe_v2" : "cuptiSubscribe");
    if (has("register"))
        CUPTI(cuptiActivityRegisterCallbacks, on_request, on_complete);
    if (!subscriber)
        check(subscribe(&subscriber, on_call, &got.callbacks, NULL), "cuptiSubscribe");
    switch_callbacks(true);
    if (has("finalize"))
        CUPTI(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (has("clock"))
        CUPTI(cuptiActivityRegisterTimestampCallback, read_ticks);
    if (!has("register"))
        CUPTI(cuptiActivityRegisterCallbacks, on_request, on_complete);
    got.began = timestamp();
    switch_kinds(true);
}

static void stop_profile(void)
{
    if (!has("calls"))
        CUDA(cuStreamSynchronize, NULL);
    switch_callbacks(false);
    switch_kinds(false);
    /* PyTorch, too, flushes only if CUPTI has one of its buffers. */
    if (got.buffers_lent)
        CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (!has("keep")) {
        CUPTI(cuptiUnsubscribe, subscriber);
        subscriber = NULL;
    }
    if (has("finalize"))
        check(FUNCTION(cupti, cuptiFinalize)(), "cuptiFinalize");
}

static void launch(CUstream stream, uint64_t ns)
{
    CUDA(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&ns}, NULL);
}

static void *work_beside(void *unused)
{
    CUstream stream;
    CUDA(cuCtxSetCurrent, context);
    CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    for (; !is_over; usleep(100))
        launch(stream, 1000);
    CUDA(cuStreamSynchronize, stream);
    return unused;
}

static void launch_beside(uint64_t ns)
{
    CUstream stream;
    CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    launch(stream, ns);
}

/* It returns while the agent waits for the kernel. */
static void stop_recording(void)
{
    char path[PATH_MAX];
    const char *folder = getenv("STEPTAPE_OUTPUT");
    if (!has("long"))
        launch_beside(LONG_KERNEL_NS / 2);
    if (folder && snprintf(path, sizeof(path), "%s/stop", folder) > 0)
        close(creat(path, 0600));
    usleep(700000);
}

static void start_gpu(void)
{
    CUmodule module;
    CUDA(cuInit, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CUDA(cuCtxSetCurrent, context);
    CUDA(cuModuleLoadData, &module, ".visible .entry spin_kernel(.param .u64 ns) { ret; }");
    CUDA(cuModuleGetFunction, &kernel, module, "spin_kernel");
}

int main(int argc, char **argv)
{
    if (argc < 2 || !(driver = dlopen("libcuda.so.1", RTLD_NOW)) ||
        !(cupti = dlopen(argv[1], RTLD_NOW)))
        return 2;
    words = argv + 2;
    if (has("first"))
        start_profile();
    start_gpu();
    pthread_t worker;
    bool has_worker = has("worker") && pthread_create(&worker, NULL, work_beside, NULL) == 0;
    CUPTI(cuptiActivityPushExternalCorrelationId, CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 1);
    for (int step = 0; step < STEPS; step++) {
        if (step == 10 && has("stop"))
            stop_recording();
        if ((step == 10 && !has("first")) || step == 20)
            start_profile();
        if (step == 5 && has("long"))
            launch_beside(LONG_KERNEL_NS);
        for (int i = 0; i < KERNELS_A_STEP; i++)
            launch(NULL, KERNEL_NS);
        if (step == 12 || step == 22)
            stop_profile();
        steptape_step();
    }
    is_over = true;
    if (has_worker)
        pthread_join(worker, NULL);
    CUDA(cuStreamSynchronize, NULL);

    long others = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        others += got.records[kind];
    long kernels = got.records[KIND(CONCURRENT_KERNEL)], calls = got.records[KIND(DRIVER)];
    printf("{\"kernels\": %ld, \"calls\": %ld, \"other_records\": %ld, \"callbacks\": %ld, "
           "\"kernel_ns\": %ld, \"outside_profile\": %ld, \"before_their_op\": %ld, "
           "\"buffers_lent\": %ld}\n",
           kernels, calls, others - kernels - calls, got.callbacks,
           got.kernel_ticks / (has("clock") ? TICKS_PER_NS : 1), got.outside_profile,
           got.before_their_op, got.buffers_lent);
    return 0;
}
