/* Probes of what the driver and CUPTI say about devices. */
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/records.h"

#include <string.h>

void probe_describe(void)
{
    int count, version;
    size_t bytes;
    char name[256];
    CUDA(cuInit, 0);
    CUDA(cuDeviceGetName, name, sizeof(name), 0);
    CUDA(cuDeviceGetCount, &count);
    CUDA(cuDeviceTotalMem, &bytes, 0);
    CUDA(cuDriverGetVersion, &version);
    fact_text("device", name);
    fact("devices", count);
    fact("device_bytes", (int64_t)bytes);
    fact("driver_cuda_version", version);
}

/* An id is -1 where no record gave one. */
void probe_device_records(void)
{
    CUuuid uuid;
    uint32_t version;
    gpu_start();
    CUDA(cuDeviceGetUuid, &uuid, 0);
    client_flush();

    int64_t visible = 0, hidden = 0, device_id = -1, kernel_device_id = -1;
    const struct record *record;
    for (int64_t i = 0; (record = records_at(i)); i++) {
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            kernel_device_id = record->device;
        if (record->kind != CUPTI_ACTIVITY_KIND_DEVICE)
            continue;
        visible += record->is_visible;
        hidden += !record->is_visible;
        if (record->is_visible && memcmp(&record->uuid, &uuid, sizeof(uuid)) == 0)
            device_id = record->device;
    }
    CUPTI(cuptiGetVersion, &version);
    fact("cupti_version", version);
    fact_text("cupti_file", client_cupti_path());
    fact("visible_devices", visible);
    fact("hidden_devices", hidden);
    fact("device_id", device_id);
    fact("kernel_device_id", kernel_device_id);
}
