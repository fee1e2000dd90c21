/* Probes of which device memory CUPTI's MEMORY2 records cover. */
#include "tests/hardware/probes/calls.h"
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/records.h"

#include <stdio.h>

enum {
    BLOCK_BYTES = 64 << 20
};

/* The net size of all memory records so far. */
static int64_t recorded_bytes(void)
{
    client_flush();
    int64_t bytes = 0;
    const struct record *record;
    for (int64_t i = 0; (record = records_at(i)); i++)
        bytes += record->device_bytes;
    return bytes;
}

/* A plain block, which shows that memory records arrive at all. */
static void allocate_control(void)
{
    int64_t before = recorded_bytes();
    gpu_allocate(BLOCK_BYTES);
    fact("block_bytes", BLOCK_BYTES);
    fact("plain_block_recorded_bytes", recorded_bytes() - before);
}

void probe_context_memory(void)
{
    gpu_start();
    fact("used_bytes", gpu_used_bytes());
    fact("recorded_bytes", recorded_bytes());
    allocate_control();
}

/* States what the call just made showed of itself, and brings `bytes` up to date. */
static void report_call(const char *function, int64_t *bytes)
{
    char name[64];
    snprintf(name, sizeof(name), "%s_has_callback", function);
    fact(name, calls_take_correlation() != 0);
    int64_t before = *bytes;
    *bytes = recorded_bytes();
    snprintf(name, sizeof(name), "%s_recorded_bytes", function);
    fact(name, *bytes - before);
}

void probe_virtual_memory(void)
{
    const CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = device};
    const CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    gpu_start();
    allocate_control();
    CUDA(cuMemAddressReserve, &address, BLOCK_BYTES, 0, 0, 0);
    calls_take_correlation();

    int64_t bytes = recorded_bytes();
    CUDA(cuMemCreate, &handle, BLOCK_BYTES, &properties, 0);
    report_call("cuMemCreate", &bytes);
    CUDA(cuMemMap, address, BLOCK_BYTES, 0, handle, 0);
    report_call("cuMemMap", &bytes);
    CUDA(cuMemSetAccess, address, BLOCK_BYTES, &access, 1);
    report_call("cuMemSetAccess", &bytes);
    CUDA(cuMemUnmap, address, BLOCK_BYTES);
    report_call("cuMemUnmap", &bytes);
    CUDA(cuMemRelease, handle);
    report_call("cuMemRelease", &bytes);
}
