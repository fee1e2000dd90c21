#include "tests/simgpu/cupti/calls.h"
#include "tests/simgpu/cupti/activity.h"
#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/cupti/incidents.h"
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/cupti/timestamps.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/driver/ledger.h"
#include "tests/simgpu/driver/settings.h"

#include <stdatomic.h>

static _Thread_local struct api_call *innermost;
static _Atomic uint32_t ids_used;

void calls_reset_ids(void)
{
    ids_used = 0;
}

static uint32_t next_id(void)
{
    uint32_t step = 1, id;
    if (quirk_value(QUIRK_ID_GAPS))
        step += quirk_draw(QUIRK_ID_GAPS) % (uint64_t)(quirk_value(QUIRK_ID_GAPS) + 1);
    do
        id = (ids_used += step) - (uint32_t)quirk_value(QUIRK_ID_WRAP);
    while (id == CUPTI_CORRELATION_ID_UNKNOWN);
    return id;
}

/* While the runtime layer is recorded, the driver calls that it makes have no records. */
static bool is_recorded(const struct api_call *call)
{
    if (!activity_wants_call(call->domain, call->id))
        return false;
    return !call->outer || !activity_wants_runtime() || quirk_value(QUIRK_NESTED_RECORDS) ||
           quirk_value(QUIRK_NESTED_IDS);
}

static void find_followers(struct api_call *call)
{
    call->recorded = is_recorded(call);
    call->announced = callback_enabled(call->domain, call->id);
}

/* The client sees neither a record nor a callback, as for a launch made before it attached. */
static bool makes_orphan(const struct api_call *call)
{
    if (!call->symbol || !quirk_strikes(QUIRK_ORPHANS))
        return false;
    ledger_quirk(quirk_catalog[QUIRK_ORPHANS].name, "api", call->correlation);
    return true;
}

static void report_entry(struct api_call *call)
{
    if (call->announced)
        announce_call(call, NULL);
    if (call->recorded) {
        record_external_ids(call->correlation);
        call->start = timestamp_now();
    }
}

static void report_return(struct api_call *call, int result)
{
    if (call->recorded)
        record_call(call, timestamp_now(), result);
    if (call->announced)
        announce_call(call, &result);
}

void simgpu_call_enter(struct api_call *call)
{
    rules_check_cuda_call(call->function);
    call->outer = innermost;
    innermost = call;
    if (rules_site() != SITE_PROGRAM || rules_in_forked_child())
        return;
    find_followers(call);
    bool followed = call->recorded || call->announced;
    bool shares_id = call->outer && !(followed && quirk_value(QUIRK_NESTED_IDS));
    call->correlation = shares_id ? call->outer->correlation : next_id();
    call->hidden = call->outer ? call->outer->hidden : makes_orphan(call);
    if (call->hidden)
        call->recorded = call->announced = false;
    report_entry(call);
}

int simgpu_call_leave(struct api_call *call, int result)
{
    report_return(call, result);
    innermost = call->outer;
    if (call->launched && !call->outer)
        incidents_after_launch();
    return result;
}

void simgpu_replay_enter(struct api_call *call)
{
    if (callback_exists(call->domain, call->id))
        find_followers(call);
    report_entry(call);
}

void simgpu_replay_leave(struct api_call *call)
{
    report_return(call, 0);
}

uint32_t call_correlation(void)
{
    return innermost ? innermost->correlation : 0;
}

bool call_is_followed(void)
{
    for (const struct api_call *call = innermost; call; call = call->outer)
        if (call->recorded || call->announced || call->hidden)
            return true;
    return activity_wants_any_call();
}

void call_attach_work(struct work *work)
{
    work->correlation = call_correlation();
    work->launch_ns = clock_now_ns();
    for (struct api_call *call = innermost; call; call = call->outer) {
        call->launched = true;
        if (call->domain == CUPTI_CB_DOMAIN_RUNTIME_API)
            work->runtime_correlation = call->correlation;
    }
}

bool call_ends_context(void)
{
    static const char *const functions[] = {"cudaDeviceReset", "cuCtxDestroy_v2",
                                            "cuDevicePrimaryCtxReset_v2",
                                            "cuDevicePrimaryCtxRelease_v2"};
    for (size_t i = 0; innermost && i < COUNT_OF(functions); i++)
        if (strcmp(innermost->function, functions[i]) == 0)
            return true;
    return false;
}
