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
    COMPLETION_WAIT_MS = 100,
    FLUSH_PERIOD_MS = 100,
    /* CUpti_ActivityAttribute. The headers have it from 12.3. */
    PER_THREAD_ACTIVITY_BUFFER = 9
};

#define KIND(name) CUPTI_ACTIVITY_KIND_##name
#define AS_THE_AGENT                                                                               \
    .kinds = {KIND(DEVICE), KIND(CONCURRENT_KERNEL), KIND(MEMCPY), KIND(MEMSET), KIND(MEMORY2)},   \
    .has_callbacks = true, .has_one_queue = true

static const struct client_setup setups[] = {
    {"agent", AS_THE_AGENT, .sizes = BUFFERS_BY_RATE},
    {"small-buffers", AS_THE_AGENT, .sizes = BUFFERS_SMALL},
    {"large-buffers", AS_THE_AGENT, .sizes = BUFFERS_LARGE},
    {.name = "off"},
    {"kernels", .kinds = {KIND(CONCURRENT_KERNEL)}},
    {"api-records", .kinds = {KIND(CONCURRENT_KERNEL), KIND(DRIVER)}},
    {"external-ids", .kinds = {KIND(CONCURRENT_KERNEL), KIND(DRIVER), KIND(EXTERNAL_CORRELATION)}},
    {"events", .kinds = {KIND(CONCURRENT_KERNEL), KIND(CUDA_EVENT), KIND(SYNCHRONIZATION)}},
};

static const struct client_setup *setup = &setups[0];
static void (*during_injection)(void);
static void (*_Atomic watch_buffer)(uint8_t *buffer, size_t valid_bytes);
static atomic_bool is_injected, is_exiting;
static CUpti_SubscriberHandle subscriber;
static pthread_t flusher;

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

static const char *file_of(const void *address)
{
    Dl_info library;
    if (!dladdr(address, &library))
        give_up("dladdr", "cannot find a library's file");
    return library.dli_fname;
}

const char *client_path(void)
{
    return file_of(setups);
}

const char *client_cupti_path(void)
{
    return file_of(client_symbol("cuptiGetVersion"));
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
    *buffer = loans_lend(setup->sizes, size);
    *most_records = 0;
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes)
{
    (void)context, (void)stream, (void)size;
    int64_t number = loans_number(buffer);
    if (!number)
        return;
    records_add_buffer(buffer, valid_bytes, number);
    if (watch_buffer)
        watch_buffer(buffer, valid_bytes);
    loans_take_back(buffer);
}

void client_watch_buffers(void (*function)(uint8_t *buffer, size_t valid_bytes))
{
    watch_buffer = function;
}

void client_flush(void)
{
    if (!setup->kinds[0])
        return;
    CUPTI(cuptiActivityFlushAll, 0);
    for (int waited_ms = 0; loans_outstanding() && waited_ms < COMPLETION_WAIT_MS; waited_ms++)
        sleep_ms(1);
}

int64_t client_flushed_kernels(void)
{
    client_flush();
    return records_totals().kernels;
}

static void *run_flusher(void *unused)
{
    for (sleep_ms(FLUSH_PERIOD_MS); !is_exiting; sleep_ms(FLUSH_PERIOD_MS))
        CUPTI(cuptiActivityFlushAll, 0);
    return unused;
}

static void stop_flusher(void)
{
    is_exiting = true;
    pthread_join(flusher, NULL);
}

void client_flush_often(void)
{
    require_success(pthread_create(&flusher, NULL, run_flusher, NULL), "pthread_create");
    atexit(stop_flusher);
}

void client_switch_kinds(bool is_on)
{
    for (const CUpti_ActivityKind *kind = setup->kinds; *kind; kind++) {
        if (is_on)
            CUPTI(cuptiActivityEnable, *kind);
        else /* The agent goes on if a kind cannot be disabled. */
            CUPTI_FUNCTION(cuptiActivityDisable)(*kind);
    }
}

/* In the agent's order. */
void client_attach(void)
{
    CUPTI(cuptiSubscribe, &subscriber, calls_on_event, NULL);
    if (setup->has_one_queue) {
        /* Releases before 12.3 refuse the attribute, and have one queue in any case. */
        CUPTI_FUNCTION(cuptiActivitySetAttribute)
        ((CUpti_ActivityAttribute)PER_THREAD_ACTIVITY_BUFFER, &(size_t){1}, &(uint8_t){0});
    }
    CUPTI(cuptiActivityRegisterCallbacks, on_request, on_complete);
    client_switch_kinds(true);
    if (setup->has_callbacks)
        calls_enable(subscriber);
}

void client_detach(void)
{
    client_flush();
    client_switch_kinds(false);
    client_flush();
    CUPTI(cuptiUnsubscribe, subscriber);
}

int InitializeInjection(void)
{
    if (atomic_exchange(&is_injected, true))
        return 1;
    const char *chosen = getenv("CUPTI_PROBE_SETUP");
    if (chosen)
        client_choose_setup(chosen);
    if (setup->kinds[0])
        client_attach();
    if (setup->kinds[0] && chosen)
        client_flush_often();
    if (during_injection)
        during_injection();
    return 1;
}
