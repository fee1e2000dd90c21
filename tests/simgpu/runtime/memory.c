/* The runtime's allocations, pools, copies and memsets. */
#include "tests/simgpu/runtime/registry.h"
#include "tests/simgpu/runtime/runtime.h"

/* Unlike the driver, the runtime answers a request for nothing with a null pointer. */
#define UNLESS_EMPTY(address, bytes, allocation) ((bytes) ? (allocation) : (*(address) = NULL, 0))

cudaError_t cudaMalloc(void **address, size_t bytes)
{
    return TRACED(cudaMalloc, v3020,
                  UNLESS_EMPTY(address, bytes, cuMemAlloc((CUdeviceptr *)address, bytes)), address,
                  bytes);
}

cudaError_t cudaMallocManaged(void **address, size_t bytes, unsigned flags)
{
    return TRACED(cudaMallocManaged, v6000, cuMemAllocManaged((CUdeviceptr *)address, bytes, flags),
                  address, bytes, flags);
}

cudaError_t cudaMallocHost(void **address, size_t bytes)
{
    return TRACED(cudaMallocHost, v3020,
                  UNLESS_EMPTY(address, bytes, cuMemHostAlloc(address, bytes, 0)), address, bytes);
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags)
{
    return TRACED(cudaHostAlloc, v3020,
                  UNLESS_EMPTY(address, bytes, cuMemHostAlloc(address, bytes, flags)), address,
                  bytes, flags);
}

cudaError_t cudaFree(void *address)
{
    return TRACED(cudaFree, v3020, cuMemFree(device_pointer(address)), address);
}

cudaError_t cudaFreeHost(void *address)
{
    return TRACED(cudaFreeHost, v3020, cuMemFreeHost(address), address);
}

cudaError_t cudaHostRegister(void *address, size_t bytes, unsigned flags)
{
    return TRACED(cudaHostRegister, v4000, cuMemHostRegister(address, bytes, flags), address, bytes,
                  flags);
}

cudaError_t cudaHostUnregister(void *address)
{
    return TRACED(cudaHostUnregister, v4000, cuMemHostUnregister(address), address);
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *address, unsigned flags)
{
    return TRACED(cudaHostGetDevicePointer, v3020,
                  cuMemHostGetDevicePointer((CUdeviceptr *)on_device, address, flags), on_device,
                  address, flags);
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return TRACED(cudaMemGetInfo, v3020, cuMemGetInfo(free_bytes, total_bytes), free_bytes,
                  total_bytes);
}

static int describe_pointer(struct cudaPointerAttributes *result, const void *address)
{
    unsigned managed;
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *values[] = {&result->type, &result->device, &result->devicePointer, &result->hostPointer,
                      &managed};
    TRY(cuPointerGetAttributes(COUNT_OF(values), attributes, values, device_pointer(address)));
    if (managed)
        result->type = cudaMemoryTypeManaged;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *result, const void *address)
{
    return TRACED_WITHOUT_CONTEXT(cudaPointerGetAttributes, v4000,
                                  describe_pointer(result, address), result, address);
}

cudaError_t cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream)
{
    return TRACED(cudaMallocAsync, v11020, cuMemAllocAsync((CUdeviceptr *)address, bytes, stream),
                  address, bytes, stream);
}

cudaError_t cudaMallocFromPoolAsync(void **address, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    return TRACED(cudaMallocFromPoolAsync, v11020,
                  cuMemAllocFromPoolAsync((CUdeviceptr *)address, bytes, pool, stream), address,
                  bytes, pool, stream);
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream)
{
    return TRACED(cudaFreeAsync, v11020, cuMemFreeAsync(device_pointer(address), stream), address,
                  stream);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    return TRACED(cudaDeviceGetDefaultMemPool, v11020, cuDeviceGetDefaultMemPool(pool, device),
                  pool, device);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    return TRACED(cudaMemPoolGetAttribute, v11020,
                  cuMemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value), pool,
                  attribute, value);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    return TRACED(cudaMemPoolSetAttribute, v11020,
                  cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value), pool,
                  attribute, value);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const struct cudaMemAccessDesc *access,
                                 size_t count)
{
    return TRACED(cudaMemPoolSetAccess, v11020,
                  cuMemPoolSetAccess(pool, (const CUmemAccessDesc *)access, count), pool, access,
                  count);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep_bytes)
{
    return TRACED(cudaMemPoolTrimTo, v11020, cuMemPoolTrimTo(pool, keep_bytes), pool, keep_bytes);
}

/* Allocations made during a capture come from the default pool, so graphs hold none. */
cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value)
{
    return TRACED(cudaDeviceGetGraphMemAttribute, v11040, (*(uint64_t *)value = 0), device,
                  attribute, value);
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value)
{
    return TRACED(cudaDeviceSetGraphMemAttribute, v11040, 0, device, attribute, value);
}

/* Each direction has its own driver function, which a client of the driver layer sees. */
static int copy(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return cuMemcpyHtoD(device_pointer(target), source, bytes);
    case cudaMemcpyDeviceToHost:
        return cuMemcpyDtoH(target, device_pointer(source), bytes);
    case cudaMemcpyDeviceToDevice:
        return cuMemcpyDtoD(device_pointer(target), device_pointer(source), bytes);
    default:
        return cuMemcpy(device_pointer(target), device_pointer(source), bytes);
    }
}

static int copy_async(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind,
                      cudaStream_t stream)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return cuMemcpyHtoDAsync(device_pointer(target), source, bytes, stream);
    case cudaMemcpyDeviceToHost:
        return cuMemcpyDtoHAsync(target, device_pointer(source), bytes, stream);
    case cudaMemcpyDeviceToDevice:
        return cuMemcpyDtoDAsync(device_pointer(target), device_pointer(source), bytes, stream);
    default:
        return cuMemcpyAsync(device_pointer(target), device_pointer(source), bytes, stream);
    }
}

cudaError_t cudaMemcpy(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind)
{
    return TRACED(cudaMemcpy, v3020, copy(target, source, bytes, kind), target, source, bytes,
                  kind);
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes,
                            enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return TRACED(cudaMemcpyAsync, v3020, copy_async(target, source, bytes, kind, stream), target,
                  source, bytes, kind, stream);
}

cudaError_t cudaMemcpyPeer(void *target, int target_device, const void *source, int source_device,
                           size_t bytes)
{
    return TRACED(cudaMemcpyPeer, v4000,
                  cuMemcpyPeer(device_pointer(target), NULL, device_pointer(source), NULL, bytes),
                  target, target_device, source, source_device, bytes);
}

cudaError_t cudaMemcpyPeerAsync(void *target, int target_device, const void *source,
                                int source_device, size_t bytes, cudaStream_t stream)
{
    return TRACED(cudaMemcpyPeerAsync, v4000,
                  cuMemcpyPeerAsync(device_pointer(target), NULL, device_pointer(source), NULL,
                                    bytes, stream),
                  target, target_device, source, source_device, bytes, stream);
}

cudaError_t cudaMemcpy2DAsync(void *target, size_t target_pitch, const void *source,
                              size_t source_pitch, size_t width, size_t height,
                              enum cudaMemcpyKind kind, cudaStream_t stream)
{
    CUDA_MEMCPY2D shape = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = device_pointer(source),
                           .srcPitch = source_pitch,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = device_pointer(target),
                           .dstPitch = target_pitch,
                           .WidthInBytes = width,
                           .Height = height};
    return TRACED(cudaMemcpy2DAsync, v3020, cuMemcpy2DAsync(&shape, stream), target, target_pitch,
                  source, source_pitch, width, height, kind, stream);
}

static int copy_to_variable(const void *variable, const void *source, size_t bytes, size_t offset,
                            enum cudaMemcpyKind kind)
{
    void *address;
    TRY(registry_variable(variable, &address));
    return copy((char *)address + offset, source, bytes, kind);
}

cudaError_t cudaMemcpyToSymbol(const void *variable, const void *source, size_t bytes,
                               size_t offset, enum cudaMemcpyKind kind)
{
    return TRACED(cudaMemcpyToSymbol, v3020,
                  copy_to_variable(variable, source, bytes, offset, kind), variable, source, bytes,
                  offset, kind);
}

cudaError_t cudaGetSymbolAddress(void **address, const void *variable)
{
    return TRACED(cudaGetSymbolAddress, v3020, registry_variable(variable, address), address,
                  variable);
}

cudaError_t cudaMemset(void *target, int value, size_t bytes)
{
    return TRACED(cudaMemset, v3020, cuMemsetD8(device_pointer(target), value, bytes), target,
                  value, bytes);
}

cudaError_t cudaMemsetAsync(void *target, int value, size_t bytes, cudaStream_t stream)
{
    return TRACED(cudaMemsetAsync, v3020,
                  cuMemsetD8Async(device_pointer(target), value, bytes, stream), target, value,
                  bytes, stream);
}
