#include "tests/hardware/probes/client.h"

#include "tests/hardware/probes/calls.h"
#include "tests/hardware/probes/records.h"
#include "tests/hardware/probes/timing.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_BYTES = 1 << 20,
    COMPLETION_WAIT_MS = 100
};

#define KIND(name) CUPTI_ACTIVITY_KIND_##name

static const struct client_setup setups[] = {
    {"agent",
     {KIND(DEVICE), KIND(CONCURRENT_KERNEL), KIND(MEMCPY), KIND(MEMSET), KIND(MEMORY2),
      KIND(MEMORY_POOL)},
     true},
    {"off", {0}, false},
    {"kernels", {KIND(CONCURRENT_KERNEL)}, false},
    {"api-records", {KIND(CONCURRENT_KERNEL), KIND(DRIVER)}, false},
    {"external-ids", {KIND(CONCURRENT_KERNEL), KIND(DRIVER), KIND(EXTERNAL_CORRELATION)}, false},
    {"events", {KIND(CONCURRENT_KERNEL), KIND(CUDA_EVENT), KIND(SYNCHRONIZATION)}, false},
};

static const struct client_setup *setup = &setups[0];
static void (*during_injection)(void);
static atomic_bool is_injected;
static atomic_int buffers_lent;

/* Returned buffers are used again, so that the memory probes see CUPTI's growth and not ours.
 * Each spare one starts with a pointer to the next. Nothing is called under the lock. */
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static void *spare_buffers;

void client_choose_setup(const char *name)
{
    for (setup = setups; setup < setups + COUNT_OF(setups); setup++) {
        if (strcmp(setup->name, name) == 0)
            return;
    }
    give_up(name, "no such set-up");
}

void client_call_during_injection(void (*function)(void))
{
    during_injection = function;
}

bool client_is_injected(void)
{
    return is_injected;
}

bool client_traces(CUpti_ActivityKind kind)
{
    const CUpti_ActivityKind *enabled = setup->kinds;
    while (*enabled && *enabled != kind)
        enabled++;
    return *enabled;
}

const char *client_path(void)
{
    Dl_info library;
    if (!dladdr(setups, &library))
        give_up("dladdr", "cannot find this library");
    return library.dli_fname;
}

static void *open_cupti(void)
{
    static const char *const sonames[] = {"libcupti.so.13", "libcupti.so.12"};
    static const char *const folders[] = {"lib64", "extras/CUPTI/lib64"};
    const char *chosen = getenv("CUPTI_PROBE_LIBRARY"), *toolkit = getenv("CUDA_HOME");
    if (chosen)
        return dlopen(chosen, RTLD_LAZY);
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(sonames); i++) {
        library = dlopen(sonames[i], RTLD_LAZY);
        for (size_t j = 0; !library && j < COUNT_OF(folders); j++) {
            char path[PATH_MAX];
            snprintf(path, sizeof(path), "%s/%s/%s", toolkit ? toolkit : "/usr/local/cuda",
                     folders[j], sonames[i]);
            library = dlopen(path, RTLD_LAZY);
        }
    }
    return library;
}

void *client_symbol(const char *name)
{
    static void *library; /* first set during injection, before CUPTI has threads */
    if (!library && !(library = open_cupti()))
        give_up("loading CUPTI", dlerror());
    void *symbol = dlsym(library, name);
    if (!symbol)
        give_up(name, "not in CUPTI");
    return symbol;
}

static void on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    pthread_mutex_lock(&spare_lock);
    void *spare = spare_buffers;
    if (spare)
        spare_buffers = *(void **)spare;
    pthread_mutex_unlock(&spare_lock);
    *buffer = spare ? spare : malloc(BUFFER_BYTES);
    if (!*buffer)
        give_up("lending a buffer", "out of memory");
    *size = BUFFER_BYTES;
    *most_records = 0;
    buffers_lent++;
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes)
{
    (void)context, (void)stream, (void)size;
    records_add_buffer(buffer, valid_bytes);
    pthread_mutex_lock(&spare_lock);
    *(void **)buffer = spare_buffers;
    spare_buffers = buffer;
    pthread_mutex_unlock(&spare_lock);
    buffers_lent--;
}

void client_flush(void)
{
    if (!setup->kinds[0])
        return;
    CUPTI(cuptiActivityFlushAll, 0);
    for (int waited_ms = 0; buffers_lent > 0 && waited_ms < COMPLETION_WAIT_MS; waited_ms++)
        sleep_ms(1);
}

int64_t client_flushed_kernels(void)
{
    client_flush();
    return records_totals().kernels;
}

/* In the agent's order. */
static void attach(void)
{
    CUpti_SubscriberHandle subscriber;
    CUPTI(cuptiSubscribe, &subscriber, calls_on_event, NULL);
    CUPTI(cuptiActivityRegisterCallbacks, on_request, on_complete);
    for (const CUpti_ActivityKind *kind = setup->kinds; *kind; kind++)
        CUPTI(cuptiActivityEnable, *kind);
    if (setup->has_callbacks)
        calls_enable(subscriber);
}

int InitializeInjection(void)
{
    if (atomic_exchange(&is_injected, true))
        return 1;
    if (setup->kinds[0])
        attach();
    if (during_injection)
        during_injection();
    return 1;
}
