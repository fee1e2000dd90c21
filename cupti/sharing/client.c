/* CUPTI serves one client, and the job's own profiler must get all that it would without us.
 *
 * One that traces shares it with us: it has our subscription (subscription.h) and copies of our
 * records (relay.h), and we go on recording. For anything else we pause, and its calls go to CUPTI:
 * hardware counters, kinds that displace ours, and the version 2 functions. */
#include "cupti/sharing/client.h"

#include "cupti/buffers.h"
#include "cupti/session.h"
#include "cupti/sharing/claims.h"
#include "cupti/sharing/client_clock.h"
#include "cupti/sharing/relay.h"
#include "cupti/sharing/subscription.h"

#include <dlfcn.h>
#include <errno.h>

enum {
    FLUSH_WAIT_FOR_KERNELS_MS = 2000,
    FLUSH_WAIT_FOR_BUFFERS_MS = 250,
    /* CUpti_ActivityAttribute. Later ones are settings of the version 2 functions. */
    LAST_PLAIN_ATTRIBUTE = 10,
};

static bool has_passed_clock;

static uint32_t number(const struct client_call *call, int index)
{
    return (uint32_t)(uintptr_t)call->arguments[index];
}

static int pass(const struct client_call *call)
{
    void *const *arguments = call->arguments;
    return call->original(arguments[0], arguments[1], arguments[2], arguments[3]);
}

/* Samples of counters do not pass through us, so for their times CUPTI must have the client's
 * clock. After that we could not trust our own times. */
static void pause_for_counters(void)
{
    CUpti_TimestampCallbackFunc clock = client_clock();
    cupti_session_pause(clock ? PAUSE_FOR_GOOD : PAUSE_KINDS);
    if (!clock)
        return;
    relay_flush();
    client_clock_set(NULL);
    has_passed_clock = true;
    cupti.ActivityRegisterTimestampCallback(clock);
}

static int subscribe_for_real(const struct client_call *call)
{
    /* CUPTI would refuse it without us too. */
    if (subscription_exists())
        return pass(call);
    cupti_session_pause(PAUSE_SUBSCRIPTION);
    int result = pass(call);
    if (result == CUPTI_SUCCESS && call->arguments[0])
        claims_update()->subscriber = *(void **)call->arguments[0];
    cupti_session_resume_if_free();
    return result;
}

static int subscribe(const struct client_call *call)
{
    void **handle = call->arguments[0], *ours = cupti_session_subscriber();
    if (!ours || !handle)
        return subscribe_for_real(call);
    if (!subscription_begin(call->arguments[1], call->arguments[2]))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    *handle = ours;
    return CUPTI_SUCCESS;
}

static bool is_ours(const void *handle)
{
    return handle && handle == cupti_session_subscriber();
}

static int unsubscribe(const struct client_call *call)
{
    int result = CUPTI_ERROR_INVALID_PARAMETER;
    if (!is_ours(call->arguments[0])) {
        result = pass(call);
    } else if (subscription_exists()) {
        subscription_end(call->arguments[0]);
        result = CUPTI_SUCCESS;
    }
    if (result == CUPTI_SUCCESS) {
        claims_update()->subscriber = NULL;
        claims_update()->uses_version_2 = false;
        cupti_session_resume_if_free();
    }
    return result;
}

static int enable_callbacks(const struct client_call *call)
{
    CUpti_SubscriberHandle handle = call->arguments[1];
    bool is_on = number(call, 0);
    if (!is_ours(handle))
        return pass(call);
    if (!subscription_exists())
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (call->function == HOOK_EnableAllDomains)
        return subscription_enable_all(handle, is_on);
    CUpti_CallbackDomain domain = (CUpti_CallbackDomain)number(call, 2);
    /* CUPTI takes the id 0 for the whole domain, and Proton passes it. */
    return call->function == HOOK_EnableDomain || !number(call, 3)
               ? subscription_enable_domain(handle, is_on, domain)
               : subscription_enable(handle, is_on, domain, number(call, 3));
}

static int register_callbacks(const struct client_call *call)
{
    if (!call->arguments[0] || !call->arguments[1])
        return CUPTI_ERROR_INVALID_PARAMETER;
    relay_set_callbacks(call->arguments[0], call->arguments[1]);
    return kinds_enabled() ? CUPTI_SUCCESS : buffers_register_again();
}

static int register_clock(const struct client_call *call)
{
    if (!call->arguments[0])
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (has_passed_clock)
        return pass(call);
    client_clock_set(call->arguments[0]);
    if (claims_update()->counter_users)
        pause_for_counters();
    return CUPTI_SUCCESS;
}

static int get_timestamp(const struct client_call *call)
{
    CUpti_TimestampCallbackFunc clock = client_clock();
    if (!clock || !call->arguments[0])
        return pass(call);
    *(uint64_t *)call->arguments[0] = clock();
    return CUPTI_SUCCESS;
}

static int use_version_2(const struct client_call *call)
{
    cupti_session_lock();
    claims_update()->uses_version_2 = true;
    cupti_session_pause(PAUSE_KINDS);
    cupti_session_unlock();
    return pass(call);
}

static int set_attribute(const struct client_call *call)
{
    uint32_t attribute = number(call, 0);
    /* These describe the buffers that CUPTI is given, which are ours. */
    if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER ||
        attribute == CUPTI_PER_THREAD_BUFFERS)
        return CUPTI_SUCCESS;
    return attribute <= LAST_PLAIN_ATTRIBUTE ? pass(call) : use_version_2(call);
}

static int pass_as_change(void *call)
{
    return pass(call);
}

static int set_thread_id_type(const struct client_call *call)
{
    static uint32_t type = CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
    if (number(call, 0) == type)
        return CUPTI_SUCCESS;
    int result = cupti_session_change(pass_as_change, (void *)call);
    type = result == CUPTI_SUCCESS ? number(call, 0) : type;
    return result;
}

static bool is_for_one_context(const struct client_call *call)
{
    return call->function == HOOK_ActivityEnableContext ||
           call->function == HOOK_ActivityDisableContext;
}

static uint32_t kind_of(const struct client_call *call)
{
    return number(call, is_for_one_context(call));
}

static void forget_kind(uint32_t kind)
{
    relay_switch(kind, false);
    claims_update()->kinds &= ~kind_bit(kind);
}

static int enable_kind(const struct client_call *call)
{
    uint32_t kind = kind_of(call);
    bool was_on = relay_kinds() & kind_bit(kind);
    /* A context's own settings replace the global ones, and so ours. */
    if (!kinds_describe(kind)->is_shareable || is_for_one_context(call)) {
        claims_update()->kinds |= kind_bit(kind);
        cupti_session_pause(PAUSE_KINDS);
    }
    relay_switch(kind, true);
    /* Enabling devices again lists them again, this time for the client. */
    bool is_on = kinds_enabled() & kind_bit(kind) && kind != CUPTI_ACTIVITY_KIND_DEVICE;
    int result = is_on ? CUPTI_SUCCESS : pass(call);
    if (result != CUPTI_SUCCESS && !was_on) {
        forget_kind(kind);
        cupti_session_resume_if_free();
    }
    return result;
}

static int disable_kind(const struct client_call *call)
{
    uint32_t kind = kind_of(call);
    int result = kinds_enabled() & kind_bit(kind) ? CUPTI_SUCCESS : pass(call);
    forget_kind(kind);
    return result;
}

static void resume_if_free(void)
{
    if (!cupti_session_try_lock())
        return;
    cupti_session_resume_if_free();
    cupti_session_unlock();
}

/* A forced flush cuts off the kernels that are running, for good. Unless the client is tracing
 * them, we let them finish, which brings all of its records too. */
static int flush(const struct client_call *call)
{
    bool is_forced = number(call, 0) & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    bool traces_kernels = relay_kinds() & kind_bit(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    int result = CUPTI_SUCCESS;
    if (!is_forced || traces_kernels || !kinds_enabled() ||
        !buffers_drain(FLUSH_WAIT_FOR_KERNELS_MS)) {
        int64_t serial = pool_newest_serial();
        result = pass(call);
        if (is_forced)
            buffers_await(serial, FLUSH_WAIT_FOR_BUFFERS_MS);
    }
    relay_flush();
    resume_if_free();
    return result;
}

static int count_dropped(const struct client_call *call)
{
    size_t *count = call->arguments[2];
    if (call->arguments[0] || !count || !kinds_enabled())
        return pass(call);
    *count = relay_take_dropped();
    return CUPTI_SUCCESS;
}

static int begin_counters(const struct client_call *call)
{
    claims_update()->counter_users++;
    pause_for_counters();
    int result = pass(call);
    claims_update()->counter_users -= result != CUPTI_SUCCESS;
    return result;
}

static int end_counters(const struct client_call *call)
{
    int result = pass(call);
    struct claims *claims = claims_update();
    claims->counter_users -= claims->counter_users > 0;
    return result;
}

/* The real one would end our recording too, and is known to crash. So we undo what the client did.
 */
static int finalize(const struct client_call *call)
{
    (void)call;
    struct claims *claims = claims_update();
    kind_set calls = kind_bit(CUPTI_ACTIVITY_KIND_RUNTIME) | kind_bit(CUPTI_ACTIVITY_KIND_DRIVER);
    for (kind_set rest = relay_kinds() | calls; rest; rest &= rest - 1) {
        uint32_t kind = (uint32_t)__builtin_ctzll(rest);
        if (!(kinds_enabled() & kind_bit(kind)))
            cupti.ActivityDisable((CUpti_ActivityKind)kind);
        relay_switch(kind, false);
    }
    if (subscription_exists())
        subscription_end(cupti_session_subscriber());
    if (claims->subscriber)
        cupti.Unsubscribe(claims->subscriber);
    relay_set_callbacks(NULL, NULL);
    client_clock_set(NULL);
    *claims = (struct claims){0};
    cupti_session_resume_if_free();
    return CUPTI_SUCCESS;
}

enum trait {
    BEGINS = 1,   /* a client may make this call first */
    NO_LOCK = 2,  /* it may be called from a buffer callback, or take long */
    IS_QUERY = 4, /* it changes nothing */
};

static const struct {
    int (*serve)(const struct client_call *call);
    int traits;
} handlers[HOOK_COUNT] = {
    [HOOK_Subscribe] = {subscribe, BEGINS},
    [HOOK_Subscribe_v2] = {subscribe_for_real, BEGINS},
    [HOOK_Unsubscribe] = {unsubscribe, 0},
    [HOOK_Finalize] = {finalize, 0},
    [HOOK_EnableCallback] = {enable_callbacks, 0},
    [HOOK_EnableDomain] = {enable_callbacks, 0},
    [HOOK_EnableAllDomains] = {enable_callbacks, 0},
    [HOOK_ActivityRegisterCallbacks] = {register_callbacks, BEGINS},
    [HOOK_ActivityRegisterTimestampCallback] = {register_clock, BEGINS},
    [HOOK_GetTimestamp] = {get_timestamp, NO_LOCK | IS_QUERY},
    [HOOK_ActivitySetAttribute] = {set_attribute, BEGINS | NO_LOCK},
    [HOOK_SetThreadIdType] = {set_thread_id_type, BEGINS},
    [HOOK_ActivityEnable] = {enable_kind, BEGINS},
    [HOOK_ActivityEnableAndDump] = {enable_kind, BEGINS},
    [HOOK_ActivityDisable] = {disable_kind, 0},
    [HOOK_ActivityEnableContext] = {enable_kind, BEGINS},
    [HOOK_ActivityDisableContext] = {disable_kind, 0},
    [HOOK_ActivityFlushAll] = {flush, NO_LOCK},
    [HOOK_ActivityGetNumDroppedRecords] = {count_dropped, NO_LOCK | IS_QUERY},
    [HOOK_ActivityRegisterCallbacks_v2] = {use_version_2, BEGINS},
    [HOOK_ActivitySetAttribute_v2] = {use_version_2, BEGINS},
    [HOOK_ActivityEnable_v2] = {use_version_2, BEGINS},
    [HOOK_ProfilerInitialize] = {begin_counters, BEGINS},
    [HOOK_ProfilerDeInitialize] = {end_counters, 0},
    [HOOK_PCSamplingEnable] = {begin_counters, BEGINS},
    [HOOK_PCSamplingDisable] = {end_counters, 0},
};

/* While a profiler is at work, the driver would refuse one that has another copy of CUPTI. Serving
 * it would take the first one's records away. */
static bool is_intruding(const struct client_call *call)
{
    static const void *_Atomic copy_in_use;
    Dl_info copy;
    if (!dladdr(call->called, &copy))
        return false;
    if (!subscription_exists() && !relay_is_tracing())
        copy_in_use = copy.dli_fbase;
    return copy.dli_fbase != copy_in_use;
}

static int serve_shared(const struct client_call *call)
{
    if (!(handlers[call->function].traits & IS_QUERY) && is_intruding(call))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (handlers[call->function].traits & NO_LOCK)
        return handlers[call->function].serve(call);
    cupti_session_lock();
    /* While we waited for the lock, the recording may have ended and left CUPTI to the client. */
    int result = cupti_session_is_shared() ? handlers[call->function].serve(call) : pass(call);
    cupti_session_unlock();
    return result;
}

void client_meet(enum hooked_function function)
{
    int saved_errno = errno;
    if (handlers[function].traits & BEGINS)
        cupti_session_meet_client();
    errno = saved_errno;
}

int client_serve(const struct client_call *call)
{
    int saved_errno = errno;
    bool is_handled = handlers[call->function].serve && cupti_session_is_shared();
    int result = is_handled ? serve_shared(call) : pass(call);
    errno = saved_errno;
    return result;
}
