/* Probes of which calls have callbacks, and what those say. */
#include "tests/hardware/probes/calls.h"
#include "tests/hardware/probes/probes.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    PAGE_BYTES = 1 << 16
};

static void fact_of(const char *function, const char *what, int64_t value)
{
    char name[96];
    snprintf(name, sizeof(name), "%s_%s", function, what);
    fact(name, value);
}

static void forget_last_call(void)
{
    calls_take_correlation();
    calls_take_end();
}

static void report_callbacks(const char *function, CUresult result)
{
    uint32_t began = calls_take_correlation();
    fact_of(function, "result", result);
    fact_of(function, "has_callbacks", calls_take_end().correlation == began && began);
}

#define TRY_CALL(function, ...)                                                                    \
    (forget_last_call(), report_callbacks(#function, CUDA_FUNCTION(function)(__VA_ARGS__)))

static void do_nothing(void *unused)
{
    (void)unused;
}

void probe_waiting_calls(void)
{
    static _Alignas(PAGE_BYTES) char page[PAGE_BYTES];
    gpu_start();
    CUstream stream = gpu_new_stream();
    CUdeviceptr word = gpu_allocate(sizeof(uint32_t));
    CUDA(cuMemsetD8Async, word, 0, sizeof(uint32_t), stream);
    TRY_CALL(cuStreamWaitValue32, stream, word, 0, CU_STREAM_WAIT_VALUE_EQ);
    TRY_CALL(cuLaunchHostFunc, stream, do_nothing, NULL);
    TRY_CALL(cuMemHostRegister, page, sizeof(page), 0);
    CUDA(cuStreamSynchronize, stream);

    CUgraph graph;
    CUgraphExec executable;
    CUDA(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    gpu_spin(stream, 0);
    CUDA(cuStreamEndCapture, stream, &graph);
    TRY_CALL(cuGraphInstantiateWithFlags, &executable, graph, 0);
}

static void report_refusal(const char *function, int result)
{
    struct call_end end = calls_take_end();
    fact_of(function, "result", result);
    fact_of(function, "callback_result", end.result);
    fact_of(function, "callback_bytes", end.bytes);
    fact_of(function, "callback_device", end.device);
}

/* The runtime of CUPTI's own major version: beside it, as in PyTorch's wheels, or the loader's. */
static void *open_runtime(void)
{
    uint32_t version;
    char path[PATH_MAX];
    CUPTI(cuptiGetVersion, &version);
    const char *name = version >= 130000 ? "libcudart.so.13" : "libcudart.so.12";
    const char *cupti = client_cupti_path(), *slash = strrchr(cupti, '/');
    snprintf(path, sizeof(path), "%.*s%s", slash ? (int)(slash + 1 - cupti) : 0, cupti, name);
    void *runtime = dlopen(path, RTLD_NOW);
    return runtime ? runtime : dlopen(name, RTLD_NOW);
}

void probe_failed_allocation(void)
{
    size_t bytes;
    CUdeviceptr block;
    gpu_start();
    CUstream stream = gpu_new_stream();
    CUDA(cuDeviceTotalMem, &bytes, 0);
    /* An odd size shows whether the callback has the request, or a rounded one. */
    bytes += 12345;
    fact("requested_bytes", (int64_t)bytes);
    forget_last_call();
    report_refusal("cuMemAlloc", CUDA_FUNCTION(cuMemAlloc)(&block, bytes));
    report_refusal("cuMemAllocAsync", CUDA_FUNCTION(cuMemAllocAsync)(&block, bytes, stream));

    void *runtime = open_runtime(), *address;
    if (!runtime)
        return;
    int (*allocate)(void **, size_t) = dlsym(runtime, "cudaMalloc");
    int (*allocate_async)(void **, size_t, CUstream) = dlsym(runtime, "cudaMallocAsync");
    if (!allocate || !allocate_async)
        give_up("the CUDA runtime", "it lacks cudaMalloc or cudaMallocAsync");
    report_refusal("cudaMalloc", allocate(&address, bytes));
    report_refusal("cudaMallocAsync", allocate_async(&address, bytes, stream));
}
