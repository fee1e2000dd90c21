/* Virtual memory management. Contents belong to the mapping, and do not outlive it. The ledger has
 * the physical memory, while CUPTI's records tell of mappings that the device may access. */
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/ledger.h"
#include "tests/simgpu/driver/model.h"

#include <sys/mman.h>

enum {
    GRANULE_BYTES = 2 << 20
};

/* It takes device memory until it has been released and its last mapping is gone. */
struct physical {
    struct device *device;
    size_t bytes;
    int references;
};

static struct physical *physical_of(CUmemGenericAllocationHandle handle)
{
    return (struct physical *)host_pointer(handle);
}

static void report(const struct physical *physical, bool is_release)
{
    ledger_memory(&(struct memory_change){.is_release = is_release,
                                          .is_virtual = true,
                                          .kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                          .device = physical->device->ordinal,
                                          .address = (uintptr_t)physical,
                                          .bytes = physical->bytes});
}

static void record_mapping(const struct region *mapping, bool is_release)
{
    record_memory(&(struct memory_change){.is_release = is_release,
                                          .kind = mapping->kind,
                                          .device = mapping->device,
                                          .address = (uintptr_t)mapping->base,
                                          .bytes = mapping->bytes});
}

static CUresult check_size(size_t bytes)
{
    return bytes && bytes % GRANULE_BYTES == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes,
                       const CUmemAllocationProp *properties)
{
    TRY(check_size(bytes));
    if (!handle || !properties)
        return CUDA_ERROR_INVALID_VALUE;
    struct device *device = device_find(properties->location.id);
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    {
        HOLD(&model_lock);
        if (!device_charge(device, bytes))
            return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct physical *physical = NEW(struct physical);
    *physical = (struct physical){.device = device, .bytes = bytes, .references = 1};
    *handle = (uintptr_t)physical;
    report(physical, false);
    return CUDA_SUCCESS;
}

static CUresult release(struct physical *physical)
{
    if (!physical)
        return CUDA_ERROR_INVALID_VALUE;
    {
        HOLD(&model_lock);
        if (--physical->references)
            return CUDA_SUCCESS;
        physical->device->used_bytes -= physical->bytes;
    }
    report(physical, true);
    free(physical);
    return CUDA_SUCCESS;
}

static CUresult reserve(CUdeviceptr *address, size_t bytes)
{
    TRY(check_size(bytes));
    TRY(GIVE(address, (uintptr_t)memory_map(bytes, PROT_NONE)));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult map(char *base, size_t bytes, struct physical *physical)
{
    TRY(check_size(bytes));
    HOLD(&model_lock);
    if (!physical || bytes > physical->bytes || region_find(base) ||
        mprotect(base, bytes, PROT_READ | PROT_WRITE) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    physical->references++;
    region_add(&(struct region){.base = base,
                                .bytes = bytes,
                                .kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                .origin = REGION_MAPPED,
                                .device = physical->device->ordinal,
                                .backing = physical});
    return CUDA_SUCCESS;
}

/* `before` is the mapping as it was. */
static CUresult open_mapping(const char *base, struct region *before)
{
    HOLD(&model_lock);
    struct region *region = region_find(base);
    if (!region || region->origin != REGION_MAPPED)
        return CUDA_ERROR_INVALID_VALUE;
    *before = *region;
    region->is_accessible = true;
    return CUDA_SUCCESS;
}

static CUresult set_access(const char *base, size_t bytes)
{
    TRY(check_size(bytes));
    struct region mapping;
    for (size_t done = 0; done < bytes; done += mapping.bytes) {
        TRY(open_mapping(base + done, &mapping));
        if (!mapping.is_accessible)
            record_mapping(&mapping, false);
    }
    return CUDA_SUCCESS;
}

static CUresult take_mapping(const char *base, size_t most_bytes, struct region *mapping)
{
    HOLD(&model_lock);
    struct region *region = region_find(base);
    if (!region || region->origin != REGION_MAPPED || region->base != base ||
        region->bytes > most_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    *mapping = *region;
    region_remove(region);
    return CUDA_SUCCESS;
}

/* The range may span several whole mappings. */
static CUresult unmap(char *base, size_t bytes)
{
    TRY(check_size(bytes));
    struct region mapping;
    for (size_t done = 0; done < bytes; done += mapping.bytes) {
        TRY(take_mapping(base + done, bytes - done, &mapping));
        madvise(mapping.base, mapping.bytes, MADV_DONTNEED);
        mprotect(mapping.base, mapping.bytes, PROT_NONE);
        if (mapping.is_accessible)
            record_mapping(&mapping, true);
        TRY(release(mapping.backing));
    }
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    return TRACED(cuMemCreate, create(handle, bytes, properties), handle, bytes, properties, flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return TRACED(cuMemRelease, release(physical_of(handle)), handle);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    return TRACED(cuMemAddressReserve, reserve(address, bytes), address, bytes, alignment, hint,
                  flags);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    return TRACED(cuMemAddressFree,
                  munmap(host_pointer(address), bytes) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS,
                  address, bytes);
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    return TRACED(cuMemMap, map(host_pointer(address), bytes, physical_of(handle)), address, bytes,
                  offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    return TRACED(cuMemUnmap, unmap(host_pointer(address), bytes), address, bytes);
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count)
{
    return TRACED(cuMemSetAccess, set_access(host_pointer(address), bytes), address, bytes, access,
                  count);
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    return TRACED(cuMemGetAllocationGranularity, GIVE(bytes, GRANULE_BYTES), bytes, properties,
                  option);
}
