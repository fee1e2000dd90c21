/* Stream-ordered allocation from each device's default pool. */
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/model.h"

#include <sys/mman.h>

enum {
    POOL_GRANULE_BYTES = 32 << 20
};

struct CUmemPoolHandle_st {
    struct device *device; /* NULL until the pool is first used. */
    struct pool_state state;
    uint64_t reserved_high_bytes, used_high_bytes;
};

static struct CUmemPoolHandle_st pools[MAX_DEVICES];

static CUmemoryPool default_pool(struct device *device)
{
    CUmemoryPool pool = &pools[device->ordinal];
    struct pool_state created = {.address = (uintptr_t)pool};
    {
        HOLD(&model_lock);
        if (pool->device)
            return pool;
        pool->device = device;
        pool->state = created;
    }
    record_pool(CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_CREATED, device->ordinal, &created, 0);
    return pool;
}

/* Needs model_lock. */
static bool take(CUmemoryPool pool, size_t bytes)
{
    struct pool_state *state = &pool->state;
    uint64_t needed = roundup(state->used_bytes + bytes, POOL_GRANULE_BYTES);
    if (needed > state->reserved_bytes) {
        if (!device_charge(pool->device, needed - state->reserved_bytes))
            return false;
        state->reserved_bytes = needed;
    }
    state->used_bytes += bytes;
    pool->reserved_high_bytes = MAX(pool->reserved_high_bytes, state->reserved_bytes);
    pool->used_high_bytes = MAX(pool->used_high_bytes, state->used_bytes);
    return true;
}

void pool_give_back(const struct region *region, struct pool_state *after)
{
    CUmemoryPool pool = region->backing;
    pool->state.used_bytes -= region->bytes;
    *after = pool->state;
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    TRY(stream_resolve(&stream));
    TRY(GIVE(address, 0));
    if (!bytes)
        return CUDA_SUCCESS;
    if (!pool)
        pool = default_pool(stream->context->device);
    struct region region = {.base = memory_map(bytes, PROT_READ | PROT_WRITE),
                            .bytes = bytes,
                            .kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                            .origin = REGION_POOLED,
                            .device = pool->device->ordinal,
                            .context = stream->context,
                            .backing = pool};
    if (!region.base)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct pool_state after;
    {
        HOLD(&model_lock);
        if (!take(pool, bytes)) {
            munmap(region.base, bytes);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        region_add(&region);
        after = pool->state;
    }
    *address = (uintptr_t)region.base;
    memory_change_report(&(struct memory_change){.kind = region.kind,
                                                 .device = region.device,
                                                 .address = *address,
                                                 .bytes = bytes,
                                                 .pool = &after,
                                                 .stream_id = stream->id});
    return CUDA_SUCCESS;
}

/* Memory freed during a capture stays, because each launch of the graph uses it again. */
static CUresult release(CUdeviceptr address, CUstream stream)
{
    TRY(stream_resolve(&stream));
    return address && !stream->capture ? memory_free(host_pointer(address), stream) : CUDA_SUCCESS;
}

static CUresult trim(CUmemoryPool pool, uint64_t keep_bytes)
{
    struct pool_state after;
    {
        HOLD(&model_lock);
        struct pool_state *state = &pool->state;
        uint64_t kept = MIN(MAX(keep_bytes, state->used_bytes), state->reserved_bytes);
        kept = roundup(kept, POOL_GRANULE_BYTES);
        if (kept == state->reserved_bytes)
            return CUDA_SUCCESS;
        pool->device->used_bytes -= state->reserved_bytes - kept;
        state->reserved_bytes = kept;
        after = *state;
    }
    record_pool(CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED, pool->device->ordinal, &after,
                keep_bytes);
    return CUDA_SUCCESS;
}

void pools_trim_after_sync(const struct device *device)
{
    CUmemoryPool pool = &pools[device->ordinal];
    trim(pool, pool->state.release_threshold);
}

/* NULL for the reuse policies, which are ints and have no effect here. */
static uint64_t *counter_of(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return &pool->state.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return &pool->state.reserved_bytes;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return &pool->reserved_high_bytes;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return &pool->state.used_bytes;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return &pool->used_high_bytes;
    default:
        return NULL;
    }
}

static CUresult get_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    HOLD(&model_lock);
    const uint64_t *counter = counter_of(pool, attribute);
    return counter ? GIVE((uint64_t *)value, *counter) : GIVE((int *)value, 1);
}

static CUresult set_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, const void *value)
{
    HOLD(&model_lock);
    uint64_t *counter = counter_of(pool, attribute);
    if (counter == &pool->state.reserved_bytes || counter == &pool->state.used_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (counter)
        *counter = *(const uint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    return TRACED(cuDeviceGetDefaultMemPool,
                  device_find(device) ? GIVE(pool, default_pool(device_at(device)))
                                      : CUDA_ERROR_INVALID_DEVICE,
                  pool, device);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    return TRACED(cuMemAllocAsync, allocate(address, bytes, NULL, stream), address, bytes, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    return TRACED(cuMemAllocFromPoolAsync, allocate(address, bytes, pool, stream), address, bytes,
                  pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    return TRACED(cuMemFreeAsync, release(address, stream), address, stream);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep_bytes)
{
    return TRACED(cuMemPoolTrimTo, trim(pool, keep_bytes), pool, keep_bytes);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return TRACED(cuMemPoolGetAttribute, get_attribute(pool, attribute, value), pool, attribute,
                  value);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return TRACED(cuMemPoolSetAttribute, set_attribute(pool, attribute, value), pool, attribute,
                  value);
}

/* Every device can reach all memory already. */
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    return TRACED(cuMemPoolSetAccess, CUDA_SUCCESS, pool, access, count);
}
