/* Probes of how a tool gets into a process, and what a second one does to it. */
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/records.h"
#include "tests/hardware/probes/timing.h"

#include <stdatomic.h>
#include <stdlib.h>

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

enum {
    LAUNCHES = 10,
    BUFFER_BYTES = 1 << 20,
    COMPLETION_WAIT_MS = 100
};

void probe_setenv_before_load(void)
{
    if (getenv(INJECTION_VARIABLE))
        give_up(INJECTION_VARIABLE, "it must not be set for this probe");
    setenv(INJECTION_VARIABLE, client_path(), true);
    CUDA(cuInit, 0);
    fact("injected", client_is_injected());
}

/* As in a program linked against the driver, whose constructor can run before a preload's. */
void probe_setenv_after_load(void)
{
    gpu_load_driver();
    probe_setenv_before_load();
}

/* From the most harmless call to the least. */
static void call_cuda(void)
{
    int value;
    CUcontext context;
    fact("injected", true);
    fact("cuDriverGetVersion", CUDA_FUNCTION(cuDriverGetVersion)(&value));
    fact("cuDeviceGetCount", CUDA_FUNCTION(cuDeviceGetCount)(&value));
    fact("cuDevicePrimaryCtxRetain", CUDA_FUNCTION(cuDevicePrimaryCtxRetain)(&context, 0));
    fact("cuInit", CUDA_FUNCTION(cuInit)(0));
}

void probe_cuda_in_injection(void)
{
    client_call_during_injection(call_cuda);
    gpu_start();
    fact("kernels", client_flushed_kernels());
}

static atomic_int intruder_kernels;

static void intruder_on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

/* The buffer is not freed, because it may be the first client's. */
static void intruder_on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t valid_bytes)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    while (CUPTI_FUNCTION(cuptiActivityGetNextRecord)(buffer, valid_bytes, &record) ==
           CUPTI_SUCCESS)
        intruder_kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
}

static void launch_and_count(const char *first_name, const char *second_name)
{
    int64_t first = client_flushed_kernels(), second = intruder_kernels;
    for (int i = 0; i < LAUNCHES; i++)
        gpu_spin(NULL, 0);
    CUDA(cuStreamSynchronize, NULL);
    client_flush();
    sleep_ms(COMPLETION_WAIT_MS);
    fact(first_name, records_totals().kernels - first);
    fact(second_name, intruder_kernels - second);
}

/* The second client uses the activity API without subscribing. */
void probe_second_client(void)
{
    gpu_start();
    fact("launches", LAUNCHES);
    launch_and_count("first_before", "second_before");
    fact("register_result",
         CUPTI_FUNCTION(cuptiActivityRegisterCallbacks)(intruder_on_request, intruder_on_complete));
    launch_and_count("first_during", "second_during");
    fact("disable_result",
         CUPTI_FUNCTION(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    launch_and_count("first_after", "second_after");
}
