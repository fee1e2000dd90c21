/* The runtime's kernel launches, and what it knows about kernels. */
#include "tests/simgpu/runtime/registry.h"
#include "tests/simgpu/runtime/runtime.h"

#define SHAPE(grid, block) (grid).x, (grid).y, (grid).z, (block).x, (block).y, (block).z

/* In `expression`, `function` is the kernel that `stub` stands for. */
#define TRACED_LAUNCH(name, version, parameter_type, stub, expression, ...)                        \
    ({                                                                                             \
        CUfunction function = registry_function(stub);                                             \
        TRACED_AS(name, name##_##version, NEEDS_CONTEXT, simgpu_function_name(function),           \
                  function ? as_launch_error(expression) : cudaErrorInvalidDeviceFunction,         \
                  (&(parameter_type){__VA_ARGS__}));                                               \
    })

__typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;

/* The arguments of kernel<<<...>>>, which can hold launches themselves. */
static _Thread_local cudaLaunchConfig_t pending[16];
static _Thread_local size_t pending_count;

static int as_launch_error(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE ? cudaErrorInvalidConfiguration : (int)result;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    if (pending_count == COUNT_OF(pending))
        return cudaErrorInvalidConfiguration;
    pending[pending_count++] = (cudaLaunchConfig_t){grid, block, shared_bytes, stream, NULL, 0};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    if (!pending_count)
        return cudaErrorMissingConfiguration;
    const cudaLaunchConfig_t *config = &pending[--pending_count];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_bytes = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

/* `traced_name` is the function that CUPTI reports, and `driver_name` the one beneath it. */
#define DEFINE_LAUNCH(name, traced_name, version, driver_name)                                     \
    cudaError_t name(const void *stub, dim3 grid, dim3 block, void **arguments,                    \
                     size_t shared_bytes, cudaStream_t stream)                                     \
    {                                                                                              \
        return TRACED_LAUNCH(                                                                      \
            traced_name, version, cudaLaunchKernel_v7000_params, stub,                             \
            driver_name(function, SHAPE(grid, block), shared_bytes, stream, arguments, NULL),      \
            stub, grid, block, arguments, shared_bytes, stream);                                   \
    }

DEFINE_LAUNCH(cudaLaunchKernel, cudaLaunchKernel, v7000, cuLaunchKernel)
DEFINE_LAUNCH(cudaLaunchKernel_ptsz, cudaLaunchKernel_ptsz, v7000, cuLaunchKernel_ptsz)

#if CUDART_VERSION >= 13000
DEFINE_LAUNCH(__cudaLaunchKernel, __cudaLaunchKernel, v13000, cuLaunchKernel)
DEFINE_LAUNCH(__cudaLaunchKernel_ptsz, __cudaLaunchKernel_ptsz, v13000, cuLaunchKernel_ptsz)

/* A kernel's handle is its stub. */
cudaError_t __cudaGetKernel(const void **kernel, const void *stub)
{
    *kernel = stub;
    return registry_function(stub) ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}
#endif

cudaError_t cudaLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream)
{
    return TRACED_LAUNCH(
        cudaLaunchCooperativeKernel, v9000, cudaLaunchCooperativeKernel_v9000_params, stub,
        cuLaunchCooperativeKernel(function, SHAPE(grid, block), shared_bytes, stream, arguments),
        stub, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *stub,
                                void **arguments)
{
    CUlaunchConfig converted = {SHAPE(config->gridDim, config->blockDim), config->dynamicSmemBytes,
                                config->stream, NULL, 0};
    return TRACED_LAUNCH(cudaLaunchKernelExC, v11060, cudaLaunchKernelExC_v11060_params, stub,
                         cuLaunchKernelEx(&converted, function, arguments, NULL), config, stub,
                         arguments);
}

static int describe(struct cudaFuncAttributes *result, CUfunction function)
{
    if (!function)
        return cudaErrorInvalidDeviceFunction;
    /* The structure grows within a major version, so only its oldest part is written. */
    memset(result, 0, offsetof(struct cudaFuncAttributes, clusterDimMustBeSet));
    TRY(cuFuncGetAttribute(&result->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                           function));
    TRY(cuFuncGetAttribute(&result->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    TRY(cuFuncGetAttribute(&result->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function));
    TRY(cuFuncGetAttribute(&result->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function));
    return cuFuncGetAttribute(&result->maxDynamicSharedSizeBytes,
                              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *result, const void *stub)
{
    return TRACED(cudaFuncGetAttributes, v3020, describe(result, registry_function(stub)), result,
                  stub);
}

static int give_function(cudaFunction_t *function, const void *stub)
{
    *function = registry_function(stub);
    return *function ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *stub)
{
    return TRACED(cudaGetFuncBySymbol, v11000, give_function(function, stub), function, stub);
}

cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value)
{
    return TRACED(
        cudaFuncSetAttribute, v9000,
        cuFuncSetAttribute(registry_function(stub), (CUfunction_attribute)attribute, value), stub,
        attribute, value);
}

static int count_active_blocks(int *blocks, const void *stub, int threads, size_t shared_bytes)
{
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, registry_function(stub), threads,
                                                       shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub,
                                                          int threads, size_t shared_bytes)
{
    return TRACED(cudaOccupancyMaxActiveBlocksPerMultiprocessor, v6050,
                  count_active_blocks(blocks, stub, threads, shared_bytes), blocks, stub, threads,
                  shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags)
{
    return TRACED(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, v7000,
                  count_active_blocks(blocks, stub, threads, shared_bytes), blocks, stub, threads,
                  shared_bytes, flags);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image,
                                enum cudaJitOption *jit_options, void **jit_values,
                                unsigned jit_count, enum cudaLibraryOption *options, void **values,
                                unsigned count)
{
    return TRACED(cudaLibraryLoadData, v12060,
                  cuLibraryLoadData(library, image, NULL, NULL, 0, NULL, NULL, 0), library, image,
                  jit_options, jit_values, jit_count, options, values, count);
}

static int find_kernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name)
{
    TRY(cuLibraryGetKernel(kernel, library, name));
    registry_add_handle((CUfunction)*kernel);
    return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name)
{
    return TRACED(cudaLibraryGetKernel, v12060, find_kernel(kernel, library, name), kernel, library,
                  name);
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library)
{
    return TRACED(cudaLibraryUnload, v12060, cuLibraryUnload(library), library);
}
#endif
