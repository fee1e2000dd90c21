/* The runtime's device management. */
#include "tests/simgpu/runtime/runtime.h"

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 0;
    return TRACED_WITHOUT_CONTEXT(cudaGetDeviceCount, v3020, cuDeviceGetCount(count), count);
}

cudaError_t cudaGetDevice(int *device)
{
    return TRACED_WITHOUT_CONTEXT(cudaGetDevice, v3020, (*device = runtime_current_device(), 0),
                                  device);
}

cudaError_t cudaSetDevice(int device)
{
    CUcontext context;
    return TRACED_WITHOUT_CONTEXT(cudaSetDevice, v3020,
                                  simgpu_primary_context(device, true, &context), device);
}

static int attribute_of(int device, CUdevice_attribute attribute)
{
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

static int describe(struct cudaDeviceProp *properties, int device)
{
#define ATTRIBUTE(name) attribute_of(device, CU_DEVICE_ATTRIBUTE_##name)
    *properties = (struct cudaDeviceProp)
    {
        .major = ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR), .minor = ATTRIBUTE(COMPUTE_CAPABILITY_MINOR),
        .multiProcessorCount = ATTRIBUTE(MULTIPROCESSOR_COUNT), .warpSize = ATTRIBUTE(WARP_SIZE),
        .maxThreadsPerBlock = ATTRIBUTE(MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiProcessor = ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR),
        .maxBlocksPerMultiProcessor = ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR),
        .maxThreadsDim = {ATTRIBUTE(MAX_BLOCK_DIM_X), ATTRIBUTE(MAX_BLOCK_DIM_Y),
                          ATTRIBUTE(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {ATTRIBUTE(MAX_GRID_DIM_X), ATTRIBUTE(MAX_GRID_DIM_Y),
                        ATTRIBUTE(MAX_GRID_DIM_Z)},
        .regsPerBlock = ATTRIBUTE(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .sharedMemPerBlock = ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerBlockOptin = ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .sharedMemPerMultiprocessor = ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .reservedSharedMemPerBlock = ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK),
        .totalConstMem = ATTRIBUTE(TOTAL_CONSTANT_MEMORY), .memPitch = ATTRIBUTE(MAX_PITCH),
        .textureAlignment = ATTRIBUTE(TEXTURE_ALIGNMENT), .l2CacheSize = ATTRIBUTE(L2_CACHE_SIZE),
        .memoryBusWidth = ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH), .pciBusID = ATTRIBUTE(PCI_BUS_ID),
        .asyncEngineCount = ATTRIBUTE(ASYNC_ENGINE_COUNT),
        .canMapHostMemory = ATTRIBUTE(CAN_MAP_HOST_MEMORY),
        .concurrentKernels = ATTRIBUTE(CONCURRENT_KERNELS),
        .unifiedAddressing = ATTRIBUTE(UNIFIED_ADDRESSING),
        .managedMemory = ATTRIBUTE(MANAGED_MEMORY),
        .cooperativeLaunch = ATTRIBUTE(COOPERATIVE_LAUNCH),
        .streamPrioritiesSupported = ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED),
        .hostRegisterSupported = ATTRIBUTE(HOST_REGISTER_SUPPORTED),
        .memoryPoolsSupported = ATTRIBUTE(MEMORY_POOLS_SUPPORTED),
#if CUDART_VERSION < 13000
        .clockRate = ATTRIBUTE(CLOCK_RATE), .memoryClockRate = ATTRIBUTE(MEMORY_CLOCK_RATE),
#endif
    };
#undef ATTRIBUTE
    TRY(cuDeviceGetName(properties->name, sizeof(properties->name), device));
    TRY(cuDeviceGetUuid_v2(&properties->uuid, device));
    return cuDeviceTotalMem(&properties->totalGlobalMem, device);
}

/* CUDA 12's header gives this function the suffix _v2. */
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
#if CUDART_VERSION < 13000
    return TRACED_WITHOUT_CONTEXT(cudaGetDeviceProperties_v2, v12000, describe(properties, device),
                                  properties, device);
#else
    return TRACED_WITHOUT_CONTEXT(cudaGetDeviceProperties, v12000, describe(properties, device),
                                  properties, device);
#endif
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    return TRACED_WITHOUT_CONTEXT(
        cudaDeviceGetAttribute, v5000,
        cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device), value, attribute,
        device);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device)
{
    return TRACED_WITHOUT_CONTEXT(cudaDeviceGetPCIBusId, v4010,
                                  cuDeviceGetPCIBusId(text, size, device), text, size, device);
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    return TRACED_WITHOUT_CONTEXT(cudaDeviceCanAccessPeer, v4000,
                                  cuDeviceCanAccessPeer(can, device, peer), can, device, peer);
}

static int enable_peer(int peer, unsigned flags)
{
    CUcontext context;
    TRY(simgpu_primary_context(peer, false, &context));
    return cuCtxEnablePeerAccess(context, flags);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    return TRACED(cudaDeviceEnablePeerAccess, v4000, enable_peer(peer, flags), peer, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    return TRACED(cudaDeviceGetStreamPriorityRange, v5050,
                  cuCtxGetStreamPriorityRange(least, greatest), least, greatest);
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit)
{
    return TRACED(cudaDeviceGetLimit, v3020, cuCtxGetLimit(value, (CUlimit)limit), value, limit);
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    return TRACED(cudaDeviceSetLimit, v3020, cuCtxSetLimit((CUlimit)limit, value), limit, value);
}

cudaError_t cudaDeviceSynchronize(void)
{
    return TRACED_AS(cudaDeviceSynchronize, cudaDeviceSynchronize_v3020, NEEDS_CONTEXT, NULL,
                     cuCtxSynchronize(), NULL);
}

cudaError_t cudaDeviceReset(void)
{
    return TRACED_AS(cudaDeviceReset, cudaDeviceReset_v3020, NEEDS_DRIVER, NULL,
                     cuDevicePrimaryCtxReset(runtime_current_device()), NULL);
}
