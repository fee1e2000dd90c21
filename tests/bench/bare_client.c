/* A CUPTI client that asks for the agent's kinds and callbacks, and does nothing with them. It
 * shows what any recorder of kernels and their calls must cost. The driver loads it from
 * CUDA_INJECTION64_PATH, into a job that has loaded CUPTI already. */
#include "cupti/call_rules.h"
#include "cupti/callbacks.h"
#include "cupti/kinds.h"
#include "cupti/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 1 << 20,
    FLUSH_PERIOD_US = 100000,
};

struct cupti_library cupti;

static _Atomic int64_t records;
static _Atomic bool is_ending;
static pthread_t flusher;

static void on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void *data)
{
    (void)unused, (void)domain, (void)id, (void)data;
}

static void on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_size)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    while (cupti.ActivityGetNextRecord(buffer, valid_size, &record) == CUPTI_SUCCESS)
        records++;
    free(buffer);
}

static void enable_calls(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain)
{
    for (uint32_t id = 1; id < CALLBACK_ID_COUNT; id++) {
        const char *versioned = NULL;
        char name[CALL_NAME_SIZE];
        if (cupti.GetCallbackName(domain, id, &versioned) != CUPTI_SUCCESS || !versioned)
            continue;
        call_plain_name(name, versioned);
        if (call_rule_for(name))
            cupti.EnableCallback(1, subscriber, domain, id);
    }
}

static void *keep_flushing(void *unused)
{
    for (; !is_ending; usleep(FLUSH_PERIOD_US))
        cupti.ActivityFlushAll(0);
    return unused;
}

/* A client that got nothing would pass for a very cheap one. */
static void end(void)
{
    is_ending = true;
    pthread_join(flusher, NULL);
    if (!records) {
        fputs("bare client: CUPTI delivered no records\n", stderr);
        _exit(1);
    }
}

__attribute__((visibility("default"))) int InitializeInjection(void)
{
#define RESOLVE(name) cupti.name = dlsym(RTLD_DEFAULT, "cupti" #name);
    CUPTI_FUNCTIONS(RESOLVE)
#undef RESOLVE
    CUpti_SubscriberHandle subscriber;
    if (!cupti.Subscribe || cupti.Subscribe(&subscriber, on_event, NULL) != CUPTI_SUCCESS ||
        cupti.ActivityRegisterCallbacks(on_request, on_complete) != CUPTI_SUCCESS ||
        kinds_enable() != CUPTI_SUCCESS || pthread_create(&flusher, NULL, keep_flushing, NULL)) {
        fputs("bare client: CUPTI is missing or in use\n", stderr);
        _exit(1);
    }
    enable_calls(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    enable_calls(subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    atexit(end);
    return 1;
}
