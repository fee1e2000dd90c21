#include "tests/simgpu/cupti/incidents.h"
#include "tests/simgpu/cupti/activity.h"
#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/cupti/calls.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/driver/ledger.h"
#include "tests/simgpu/driver/model.h"
#include "tests/simgpu/driver/settings.h"

#include <dlfcn.h>

enum {
    RIVAL_BUFFER_BYTES = 1 << 20,
    RIVAL_BUFFERS = 64,
    TEARDOWN_MS = 300
};

/* The rival calls CUPTI through the global symbols, as a linked profiler does. */
#define RIVAL_CALL(function, ...)                                                                  \
    do {                                                                                           \
        __typeof__(function) *found_ = dlsym(RTLD_DEFAULT, #function);                             \
        if (found_)                                                                                \
            found_(__VA_ARGS__);                                                                   \
    } while (0)

static const CUpti_ActivityKind rival_kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER};

static uint8_t *rival_memory;

static void note(enum quirk quirk)
{
    ledger_quirk(quirk_catalog[quirk].name, "", 0);
}

static void rival_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    static _Atomic size_t requests;
    *buffer = rival_memory + requests++ % RIVAL_BUFFERS * RIVAL_BUFFER_BYTES;
    *size = RIVAL_BUFFER_BYTES;
    *most_records = 0;
}

/* Buffers that the first client had not taken back end up here, and are lost to it. */
static void rival_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                           size_t valid_bytes)
{
    if ((uintptr_t)buffer - (uintptr_t)rival_memory >= RIVAL_BUFFERS * RIVAL_BUFFER_BYTES)
        ledger_quirk(quirk_catalog[QUIRK_TAKEOVER].name, "buffer", 0);
}

/* Like recent Kineto, the rival does not subscribe. */
static void start_rival(void)
{
    note(QUIRK_TAKEOVER);
    rival_memory = checked(calloc(RIVAL_BUFFERS, RIVAL_BUFFER_BYTES));
    RIVAL_CALL(cuptiActivityRegisterCallbacks, rival_request, rival_complete);
    for (size_t i = 0; i < COUNT_OF(rival_kinds); i++)
        RIVAL_CALL(cuptiActivityEnable, rival_kinds[i]);
}

static void stop_rival(void)
{
    for (size_t i = 0; i < COUNT_OF(rival_kinds); i++)
        RIVAL_CALL(cuptiActivityDisable, rival_kinds[i]);
    RIVAL_CALL(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* CUPTI then calls cuptiFinalize itself, which may block the thread for a while. */
static void fail_fatally(void)
{
    note(QUIRK_FATAL_ERROR);
    announce_fatal_error(CUPTI_ERROR_OUT_OF_MEMORY, "a simulated fatal error");
    rules_note_teardown(true);
    activity_stop();
    callbacks_reset();
    sleep_ns(TEARDOWN_MS * NS_PER_MS);
    rules_note_teardown(false);
}

/* The step waits for the work already queued, whose times the ledger has fixed. */
static void step_clock(void)
{
    note(QUIRK_CLOCK_STEP);
    int64_t now_ns = clock_now_ns(), busy_until_ns = contexts_busy_until();
    clock_step_at(MAX(now_ns, busy_until_ns) + 1, quirk_value(QUIRK_CLOCK_STEP) * NS_PER_MS);
}

void incidents_after_launch(void)
{
    static _Atomic int64_t launches;
    int64_t count = ++launches;
    if (count == quirk_value(QUIRK_TAKEOVER))
        start_rival();
    if (count == 2 * quirk_value(QUIRK_TAKEOVER))
        stop_rival();
    if (count == quirk_value(QUIRK_FATAL_ERROR))
        fail_fatally();
    if (count == quirk_value(QUIRK_CLOCK_STEP_AFTER) && quirk_value(QUIRK_CLOCK_STEP))
        step_clock();
    if (count == quirk_value(QUIRK_ID_RESET)) {
        note(QUIRK_ID_RESET);
        calls_reset_ids();
    }
}
