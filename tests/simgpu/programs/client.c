/*
 * The CUPTI client of simgpu's own tests: an injection library that prints what it is given as JSON
 * lines. The words in SIMGPU_CLIENT change its habits; a misuse's name makes it commit that misuse.
 */
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/catalog.h"

#define NVTX_NO_IMPL

#include <cupti.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

/* Looked up at each call, since not every release has every function. */
#define CALL(name, ...) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))(__VA_ARGS__)
#define PRINT(format, ...) print_line("{" format "}\n", __VA_ARGS__)

#if CUPTI_API_VERSION < 23
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable);
#endif
#if CUPTI_API_VERSION < 130200
CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind,
                                   void *options);
#endif

enum {
    DOMAIN_STATE = 6,
    ATTRIBUTE_PER_THREAD = 9,
    OWN_CLOCK_FACTOR = 3
};

static pid_t owner;
static atomic_int buffers_lent, buffers_returned;

/* One write for each line keeps the lines of threads and processes whole. */
__attribute__((format(printf, 1, 2))) static void print_line(const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0 || write(STDOUT_FILENO, line, (size_t)length) != length)
        abort();
    free(line);
}

static bool wants(const char *word)
{
    const char *words = getenv("SIMGPU_CLIENT");
    for (size_t length; words && *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == strlen(word) && memcmp(words, word, length) == 0)
            return true;
    }
    return false;
}

static void set_flag(int attribute, uint8_t value)
{
    CALL(cuptiActivitySetAttribute, (CUpti_ActivityAttribute)attribute, &(size_t){1}, &value);
}

static uint64_t own_clock(void)
{
    return OWN_CLOCK_FACTOR * (uint64_t)clock_read_ns(CLOCK_MONOTONIC);
}

static void on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    static _Alignas(8) uint8_t only_buffer[1024];
    *size = wants("small-buffers") || wants("owned-buffer") ? sizeof(only_buffer) : 1 << 20;
    *buffer = wants("declined-buffer") ? NULL
              : wants("owned-buffer")  ? only_buffer
                                       : checked(calloc(1, *size + 1));
    *most_records = 0;
    if (*buffer && wants("misaligned-buffer"))
        ++*buffer;
    if (*buffer && wants("dirty-buffer"))
        (*buffer)[*size - 1] = 1;
    buffers_lent += *buffer != NULL;
    PRINT("\"what\":\"request\",\"thread\":%d", gettid());
}

#define WORK_FORMAT                                                                                \
    "\"start\":%" PRIu64 ",\"end\":%" PRIu64 ",\"device\":%u,\"stream\":%u,\"correlation\":%u,"    \
    "\"graph\":%u,\"node\":%" PRIu64
#define WORK_VALUES(r)                                                                             \
    (r)->start, (r)->end, (r)->deviceId, (r)->streamId, (r)->correlationId, (r)->graphId,          \
        (r)->graphNodeId

static void print_kernel(const CUpti_ActivityKernel9 *r, int buffer)
{
    PRINT("\"what\":\"kernel\"," WORK_FORMAT ",\"name\":\"%s\",\"pointer\":%zu,\"buffer\":%d",
          WORK_VALUES(r), r->name ? r->name : "", (size_t)r->name, buffer);
    if (wants("freed-name"))
        free((void *)r->name);
    /* Kernel10's first new member, which CUPTI 12 does not have. */
    if (wants("past-record"))
        PRINT("\"what\":\"device-launched\",\"value\":%d", *(const volatile uint8_t *)(r + 1));
}

static void print_record(const CUpti_Activity *record, int buffer)
{
#define AS(type, ...)                                                                              \
    {                                                                                              \
        const type *r = (const type *)record;                                                      \
        PRINT(__VA_ARGS__);                                                                        \
        return;                                                                                    \
    }
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        print_kernel((const CUpti_ActivityKernel9 *)record, buffer);
        return;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        AS(CUpti_ActivityMemcpy5,
           "\"what\":\"memcpy\"," WORK_FORMAT ",\"bytes\":%" PRIu64 ",\"runtime_correlation\":%u",
           WORK_VALUES(r), r->bytes, r->runtimeCorrelationId)
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        AS(CUpti_ActivityMemcpyPtoP4, "\"what\":\"memcpy\"," WORK_FORMAT ",\"peers\":[%u,%u]",
           WORK_VALUES(r), r->srcDeviceId, r->dstDeviceId)
    case CUPTI_ACTIVITY_KIND_MEMSET:
        AS(CUpti_ActivityMemset4, "\"what\":\"memset\"," WORK_FORMAT, WORK_VALUES(r))
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        AS(CUpti_ActivityAPI,
           "\"what\":\"%s\",\"id\":%u,\"start\":%" PRIu64 ",\"end\":%" PRIu64
           ",\"thread\":%u,\"correlation\":%u",
           r->kind == CUPTI_ACTIVITY_KIND_DRIVER ? "driver" : "runtime", r->cbid, r->start, r->end,
           r->threadId, r->correlationId)
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        AS(CUpti_ActivityMemory3,
           "\"what\":\"%s\",\"address\":%" PRIu64 ",\"bytes\":%" PRIu64
           ",\"stream\":%u,\"pool_bytes\":%" PRIu64,
           r->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE ? "free"
                                                                                  : "alloc",
           r->address, r->bytes, r->streamId, r->memoryPoolConfig.pool.size)
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
        AS(CUpti_ActivityMemoryPool2, "\"what\":\"pool\",\"operation\":%d",
           r->memoryPoolOperationType)
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
        AS(CUpti_ActivityCudaEvent, "\"what\":\"event\",\"event\":%u,\"stream\":%u", r->eventId,
           r->streamId)
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        AS(CUpti_ActivitySynchronization, "\"what\":\"wait\",\"type\":%d,\"event\":%u", r->type,
           r->cudaEventId)
    case CUPTI_ACTIVITY_KIND_DEVICE:
        AS(CUpti_ActivityDevice4,
           "\"what\":\"device\",\"id\":%u,\"name\":\"%s\",\"visible\":%d,\"uuid_end\":%d", r->id,
           r->name, r->isCudaVisible, r->uuid.bytes[15])
    default:
        PRINT("\"what\":\"other\",\"kind\":%d", record->kind);
    }
#undef AS
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes)
{
    int number = buffers_returned;
    PRINT("\"what\":\"complete\",\"thread\":%d,\"bytes\":%zu", gettid(), valid_bytes);
    if (wants("flush-in-callback"))
        CALL(cuptiActivityFlushAll, 0);
    CUpti_Activity *record = NULL;
    while (CALL(cuptiActivityGetNextRecord, buffer, wants("past-valid-size") ? size : valid_bytes,
                &record) == CUPTI_SUCCESS)
        print_record(record, number);
    if (!wants("owned-buffer") && !wants("misaligned-buffer"))
        free(buffer);
    buffers_returned++;
}

static void on_call(const CUpti_CallbackData *call)
{
    bool entering = call->callbackSite == CUPTI_API_ENTER;
    if (entering)
        *call->correlationData = ~(uint64_t)call->correlationId;
    if (wants("print-calls"))
        PRINT("\"what\":\"%s\",\"function\":\"%s\",\"correlation\":%u,\"kept\":%d,\"thread\":%d,"
              "\"realtime\":%" PRId64 ",\"monotonic\":%" PRId64,
              entering ? "enter" : "exit", call->functionName, call->correlationId,
              *call->correlationData == ~(uint64_t)call->correlationId, gettid(),
              clock_read_ns(CLOCK_REALTIME), clock_read_ns(CLOCK_MONOTONIC));
    if (entering || !call->symbolName)
        return;
    if (wants("cuda-in-callback"))
        CALL(cuCtxGetCurrent, &(CUcontext){NULL});
    if (wants("synchronize-in-callback"))
        CALL(cuCtxSynchronize);
    if (wants("forced-flush"))
        CALL(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

static void on_node(CUpti_CallbackId id, const CUpti_GraphData *graph)
{
    uint64_t node = 0, original = 0;
    CALL(cuptiGetGraphNodeId, graph->node, &node);
    CALL(cuptiGetGraphNodeId, graph->originalNode, &original);
    PRINT("\"what\":\"%s\",\"node\":%" PRIu64 ",\"original\":%" PRIu64,
          id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED ? "cloned" : "created", node, original);
}

static void on_graph(CUpti_CallbackId id, const CUpti_GraphData *data)
{
    uint32_t graph = 0;
    uint64_t node = 0;
    CALL(cuptiGetGraphId, data->graph, &graph);
    CALL(cuptiGetGraphNodeId, data->node, &node);
    PRINT("\"what\":\"graph-event\",\"id\":%u,\"graph\":%u,\"node\":%" PRIu64, id, graph, node);
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED || id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
        on_node(id, resource->resourceDescriptor);
    if (id >= CUPTI_CBID_RESOURCE_GRAPH_CREATED && wants("print-graphs"))
        on_graph(id, resource->resourceDescriptor);
}

static void on_event(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void *details)
{
    if ((int)domain == DOMAIN_STATE)
        PRINT("\"what\":\"state\",\"id\":%u", id);
    else if (domain != CUPTI_CB_DOMAIN_RESOURCE)
        on_call(details);
    else
        on_resource(id, details);
}

static void flush(const char *what, uint32_t flags)
{
    CALL(cuptiActivityFlushAll, flags);
    PRINT("\"what\":\"%s\",\"outstanding\":%d", what, buffers_lent - buffers_returned);
}

static void finish(void)
{
    if (getpid() != owner && !wants("forked-child"))
        return;
    if (wants("period"))
        sleep_ns(100 * NS_PER_MS);
    PRINT("\"what\":\"exiting\",\"outstanding\":%d", buffers_lent - buffers_returned);
    flush("flushed", 0);
    flush("forced", CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    for (int waited_ms = 0; buffers_returned < buffers_lent && waited_ms < 500; waited_ms++)
        sleep_ns(NS_PER_MS);
    size_t dropped[2];
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        CALL(cuptiActivityGetNumDroppedRecords, NULL, 0, &dropped[i]);
    PRINT("\"what\":\"dropped\",\"counts\":[%zu,%zu]", dropped[0], dropped[1]);
}

static void on_signal(int signal_number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): this is the misuse. */
    CALL(cuptiActivityFlushAll, 0);
}

static void configure(void)
{
    if (wants("flush-unregistered"))
        CALL(cuptiActivityFlushAll, 0);
    if (wants("dirty-buffer"))
        set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, true);
    if (!wants("default-thread-ids"))
        CALL(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (wants("own-clock"))
        CALL(cuptiActivityRegisterTimestampCallback, own_clock);
    if (wants("period"))
        CALL(cuptiActivityFlushPeriod, 10);
    CALL(cuptiActivityRegisterCallbacks, on_request, on_complete);
}

static void enable(CUpti_SubscriberHandle subscriber)
{
    static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                               CUPTI_ACTIVITY_KIND_MEMCPY,
                                               CUPTI_ACTIVITY_KIND_MEMSET,
                                               CUPTI_ACTIVITY_KIND_MEMORY2,
                                               CUPTI_ACTIVITY_KIND_MEMORY_POOL,
                                               CUPTI_ACTIVITY_KIND_CUDA_EVENT,
                                               CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                                               CUPTI_ACTIVITY_KIND_DEVICE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        CALL(cuptiActivityEnable, kinds[i]);
    if (wants("graph-trace"))
        CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    CALL(cuptiEnableDomain, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE);
    CALL(cuptiEnableDomain, 1, subscriber, (CUpti_CallbackDomain)DOMAIN_STATE);
    if (wants("only-launches"))
        CALL(cuptiActivityEnableRuntimeApi, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, true);
    if (wants("no-calls"))
        return;
    CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_RUNTIME);
    CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_DRIVER);
    CALL(cuptiEnableDomain, 1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    CALL(cuptiEnableDomain, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
}

static void *keep_flushing(void *unused)
{
    for (;;) {
        sleep_ns(10 * NS_PER_MS);
        CALL(cuptiActivityFlushAll, 0);
    }
    return unused;
}

static void misbehave_while_tracing(CUpti_SubscriberHandle subscriber)
{
    if (wants("cuda-in-injection"))
        CALL(cuDeviceGetCount, &(int){0});
    if (wants("during-teardown"))
        pthread_create(&(pthread_t){0}, NULL, keep_flushing, NULL);
    if (wants("late-clock"))
        CALL(cuptiActivityRegisterTimestampCallback, own_clock);
    if (wants("late-thread-id-type"))
        CALL(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    if (wants("late-per-thread"))
        set_flag(ATTRIBUTE_PER_THREAD, false);
    if (wants("finalize"))
        CALL(cuptiFinalize);
    if (wants("serial-kernel"))
        CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_KERNEL);
    if (wants("mixed-versions"))
        CALL(cuptiActivityEnable_v2, subscriber, CUPTI_ACTIVITY_KIND_CONTEXT, NULL);
    if (wants("signal-handler")) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
    }
}

/* As an NVTX tool, it prints where ranges start and end. */
static nvtxRangeId_t on_range_start(const char *name)
{
    static nvtxRangeId_t last_id;
    PRINT("\"what\":\"start\",\"id\":%" PRIu64
          ",\"name\":\"%s\",\"thread\":%d,\"monotonic\":%" PRId64,
          ++last_id, name, gettid(), clock_read_ns(CLOCK_MONOTONIC));
    return last_id;
}

static void on_range_end(nvtxRangeId_t id)
{
    PRINT("\"what\":\"end\",\"id\":%" PRIu64 ",\"monotonic\":%" PRId64, id,
          clock_read_ns(CLOCK_MONOTONIC));
}

static nvtxStringHandle_t on_register(nvtxDomainHandle_t domain, const char *text)
{
    return (nvtxStringHandle_t)text;
}

/* The first descriptor of a payload: a schema's id, a size, and the address of the bytes. */
static int on_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range)
{
    const uint64_t *const *descriptor = (const void *)(uintptr_t)range->payload.ullValue;
    PRINT("\"what\":\"push\",\"name\":\"%s\",\"bytes\":%" PRIu64, range->message.ascii,
          descriptor ? descriptor[2][1] : 0);
    return 0;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table)
{
    const NvtxExportTableCallbacks *callbacks = find_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
    *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)on_range_start;
    *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)on_range_end;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
    *table[NVTX_CBID_CORE2_DomainRegisterStringA] = (NvtxFunctionPointer)on_register;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)on_push;
    return 1;
}

int InitializeInjection(void)
{
    uint32_t version = 0;
    CUpti_SubscriberHandle subscriber;
    if (!dlsym(RTLD_DEFAULT, "cuptiSubscribe")) {
        PRINT("\"what\":\"%s\"", "no-cupti");
        return 1;
    }
    owner = getpid();
    CALL(cuptiGetVersion, &version);
    CUptiResult result = CALL(cuptiSubscribe, &subscriber, on_event, NULL);
    if (wants("subscribe-twice"))
        result = CALL(cuptiSubscribe, &subscriber, on_event, NULL);
    PRINT("\"what\":\"subscribed\",\"result\":%d,\"version\":%u", result, version);
    if (result != CUPTI_SUCCESS && !wants("after-refusal"))
        return 1;
    configure();
    enable(subscriber);
    misbehave_while_tracing(subscriber);
    atexit(finish);
    return 1;
}

__attribute__((constructor)) static void on_load(void)
{
    if (wants("constructor"))
        CALL(cuptiGetVersion, &(uint32_t){0});
}
