/* Kernels: a name, and a duration that grows with the number of threads. */
#include "tests/simgpu/driver/model.h"
#include "tests/simgpu/driver/settings.h"

enum {
    KERNEL_SETUP_NS = 2000,
    THREADS_PER_NS = 32
};

/* Never freed, since CUPTI's records point at the name. */
struct CUfunc_st {
    CUfunction next;
    uint64_t hash;
    enum timing timing;
    /* Off the alignment of malloc, so that free() rejects it. */
    char name[];
};

static CUfunction functions[1024];

static CUfunction function_new(const char *name, uint64_t hash, enum timing timing)
{
    size_t length = strlen(name);
    size_t padded = MAX(length, (size_t)quirk_value(QUIRK_LONG_NAMES));
    CUfunction function = checked(calloc(1, sizeof(*function) + padded + 1));
    function->hash = hash;
    /* torch.cuda._sleep launches a kernel of this name, with a number of cycles. */
    function->timing = strstr(name, "spin_kernel") ? TIMED_BY_PARAMETER : timing;
    memset(stpcpy(function->name, name), '_', padded - length);
    return function;
}

CUfunction simgpu_function(const char *name, enum timing timing)
{
    uint64_t hash = hash_text(name);
    CUfunction *bucket = &functions[hash % COUNT_OF(functions)];
    HOLD(&model_lock);
    for (CUfunction function = *bucket; function; function = function->next)
        if (function->hash == hash && strncmp(function->name, name, strlen(name)) == 0)
            return function;
    CUfunction function = function_new(name, hash, timing);
    function->next = *bucket;
    *bucket = function;
    return function;
}

const char *simgpu_function_name(CUfunction function)
{
    return function ? function->name : NULL;
}

CUresult kernel_describe(struct work *result, CUfunction function, const CUlaunchConfig *config,
                         void **arguments)
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    struct work work = {.kind = WORK_KERNEL,
                        .function = function,
                        .name = function->name,
                        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                        .shared_bytes = config->sharedMemBytes};
    uint64_t blocks = (uint64_t)work.grid[0] * work.grid[1] * work.grid[2];
    uint64_t threads = (uint64_t)work.block[0] * work.block[1] * work.block[2];
    if (!blocks || !threads || threads > 1024 ||
        (function->timing != TIMED_BY_THREADS && !arguments))
        return CUDA_ERROR_INVALID_VALUE;
    if (function->timing == TIMED_BY_MEETING) {
        work.meeting = arguments[0];
        work.duration_ns = work.meeting->duration_ns;
    } else if (function->timing == TIMED_BY_PARAMETER) {
        work.duration_ns = *(const int64_t *)arguments[0];
    } else {
        /* The hash sets kernels apart, so that a mix-up of two of them changes the sums. */
        work.duration_ns =
            (int64_t)(KERNEL_SETUP_NS + function->hash % 1024 + blocks * threads / THREADS_PER_NS);
    }
    return GIVE(result, work);
}

static CUresult launch(CUfunction function, const CUlaunchConfig *config, void **arguments)
{
    struct work work;
    TRY(kernel_describe(&work, function, config, arguments));
    return stream_submit(config->hStream, &work);
}

static CUstream per_thread_default(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

#define SHAPE_PARAMETERS                                                                           \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,         \
        unsigned block_z, unsigned shared_bytes
#define SHAPE grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes

CUresult cuLaunchKernel(CUfunction function, SHAPE_PARAMETERS, CUstream stream, void **arguments,
                        void **extra)
{
    CUlaunchConfig config = {SHAPE, stream, NULL, 0};
    return TRACED_LAUNCH(cuLaunchKernel, function, launch(function, &config, arguments), function,
                         SHAPE, stream, arguments, extra);
}

CUresult cuLaunchKernel_ptsz(CUfunction function, SHAPE_PARAMETERS, CUstream stream,
                             void **arguments, void **extra)
{
    CUlaunchConfig config = {SHAPE, per_thread_default(stream), NULL, 0};
    return TRACED_LAUNCH(cuLaunchKernel_ptsz, function, launch(function, &config, arguments),
                         function, SHAPE, stream, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, SHAPE_PARAMETERS, CUstream stream,
                                   void **arguments)
{
    CUlaunchConfig config = {SHAPE, stream, NULL, 0};
    return TRACED_LAUNCH(cuLaunchCooperativeKernel, function, launch(function, &config, arguments),
                         function, SHAPE, stream, arguments);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    return TRACED_LAUNCH(cuLaunchKernelEx, function, launch(function, config, arguments), config,
                         function, arguments, extra);
}

static int function_attribute(CUfunction_attribute attribute)
{
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return 1024;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return REGISTERS_PER_THREAD;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return 80;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return 48 << 10;
    default:
        return 0;
    }
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    return TRACED(cuFuncGetAttribute, GIVE(value, function_attribute(attribute)), value, attribute,
                  function);
}

/* Tuning has no effect on the modelled time. */
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    return TRACED(cuFuncSetAttribute, CUDA_SUCCESS, function, attribute, value);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference)
{
    return TRACED(cuFuncSetCacheConfig, CUDA_SUCCESS, function, preference);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    return TRACED(cuOccupancyMaxActiveBlocksPerMultiprocessor,
                  threads > 0 ? GIVE(blocks, MIN(32, 2048 / threads)) : CUDA_ERROR_INVALID_VALUE,
                  blocks, function, threads, shared_bytes);
}
