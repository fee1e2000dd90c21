/* The part of NVML that PyTorch needs to count devices and to set up expandable segments. */
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/bridge.h"

enum {
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3
};

/* A device's handle is one more than its index on the machine, and so is its PCI bus. */
typedef uintptr_t nvml_device;

struct fabric {
    unsigned version;
    uint8_t cluster[16];
    int status;
    unsigned clique;
    uint8_t state; /* 0: there is no fabric. */
};

int nvmlInit(void)
{
    return 0;
}

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlShutdown(void)
{
    return 0;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    return cuDriverGetVersion(version);
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = (unsigned)simgpu_machine_devices();
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device)
{
    *device = index + 1;
    return index < (unsigned)simgpu_machine_devices() ? 0 : INVALID_ARGUMENT;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvml_device *device)
{
    const char *bus = strchr(id, ':');
    return bus ? nvmlDeviceGetHandleByIndex_v2(strtoul(bus + 1, NULL, 16) - 1, device)
               : INVALID_ARGUMENT;
}

int nvmlDeviceGetGpuFabricInfoV(nvml_device device, struct fabric *fabric)
{
    fabric->state = 0;
    return 0;
}

/* Each process has devices of its own, so it sees no other. */
int nvmlDeviceGetComputeRunningProcesses(nvml_device device, unsigned *count, void *processes)
{
    *count = 0;
    return 0;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(nvml_device device, unsigned link, int *type)
{
    return NOT_SUPPORTED;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(nvml_device device, unsigned link, void *remote)
{
    return NOT_SUPPORTED;
}
