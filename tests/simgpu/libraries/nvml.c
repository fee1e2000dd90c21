/* NVML's start and end, its handles, and what PyTorch needs to set up expandable segments. */
#include "tests/simgpu/libraries/nvml.h"

#include <unistd.h>

struct fabric {
    unsigned version;
    uint8_t cluster[16];
    int status;
    unsigned clique;
    uint8_t state; /* 0: there is no fabric. */
};

pthread_mutex_t nvml_lock = PTHREAD_MUTEX_INITIALIZER;
int nvml_users;

/* These are about the library, and so hold for every GPU. */
static bool is_planted(enum health health)
{
    return simgpu_health(NO_DEVICE, health);
}

int nvmlInit_v2(void)
{
    HOLD(&nvml_lock);
    if (is_planted(HEALTH_LOG))
        fprintf(stderr, "simgpu: NVML started by thread %d of %d\n", gettid(), getpid());
    if (is_planted(HEALTH_NO_NVML))
        return DRIVER_NOT_LOADED;
    nvml_users++;
    return 0;
}

int nvmlInit(void)
{
    return nvmlInit_v2();
}

int nvmlInitWithFlags(unsigned flags)
{
    return nvmlInit_v2();
}

/* As the header says, a call too many is no error. */
int nvmlShutdown(void)
{
    HOLD(&nvml_lock);
    nvml_users -= nvml_users > 0;
    return 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device *device)
{
    HOLD(&nvml_lock);
    if (!nvml_users)
        return UNINITIALIZED;
    for (int physical = 0; physical < simgpu_machine_devices(); physical++) {
        for (int is_mig = 0; is_mig <= (simgpu_health(physical, HEALTH_MIG) != 0); is_mig++) {
            char own[64];
            snprintf(own, sizeof(own), "%s-73696d67-7075-0000-0000-00000000%02x%02x",
                     is_mig ? "MIG" : "GPU", is_mig * MIG_INSTANCE, physical);
            if (strcmp(uuid, own) != 0)
                continue;
            if (is_planted(HEALTH_LOG))
                fprintf(stderr, "simgpu: NVML looked up bus %d\n", physical + 1);
            *device = (physical + 1) | is_mig * MIG_HANDLE;
            return 0;
        }
    }
    return NOT_FOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvml_device instance, nvml_device *device)
{
    *device = instance & ~MIG_HANDLE;
    return instance & MIG_HANDLE ? 0 : INVALID_ARGUMENT;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    return cuDriverGetVersion(version);
}

/* XLA logs an error if it cannot read a version of three numbers here. */
int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    snprintf(version, size, "595.45.04");
    return 0;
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

/* PyTorch calls this oldest version, only for the text of an error. */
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
