#include "cupti/session.h"

#include "cupti/activity.h"
#include "cupti/buffers.h"
#include "cupti/callbacks.h"
#include "cupti/clock.h"
#include "tape/names.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/threads.h"
#include "tape/warnings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define YIELDED "another profiler in the job took over CUPTI"
#define INVALID_TIMES "CUPTI's timestamps have become invalid"

enum {
    /* CUPTI's own periodic flush delivers only full buffers. */
    FLUSH_PERIOD_MS = 100,
    EXIT_WAIT_FOR_KERNELS_MS = 250,
    YIELD_WAIT_FOR_KERNELS_MS = 2000,
    YIELD_WAIT_FOR_CALLS_MS = 500,
    /* For the flusher to finish, on top of those. A wedged GPU must not hold the job. */
    STOP_WAIT_MS = 2000,
    BREAK_WAIT_FOR_FLUSHER_MS = 1000,
    /* A burst that exhausts CUPTI's device buffers also has no times, but it passes. */
    MAX_UNTIMED_IN_A_ROW = 100,
    MAX_UNTIMED_FLUSHES = 4,
};

/* The state domain came with CUPTI 12.2, so older headers lack these. */
enum {
    STATE_DOMAIN = 6,
    STATE_FATAL_ERROR = 1,
    STATE_ERROR = 2
};

struct state_notification {
    CUptiResult result;
    const char *message;
};

enum state {
    UNATTACHED,
    REFUSED,
    ATTACHING,
    ATTACHED,
    BROKEN, /* CUPTI finalises itself after a fatal error, and a call meanwhile can crash */
    EXITING,
    YIELDING,
    STOPPED
};

/* Enabled once and left on: switching kinds mid-run has deadlocked and spoiled graph ids. */
static const struct {
    CUpti_ActivityKind kind;
    bool required;
} kinds[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, false},  {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, true},
    {CUPTI_ACTIVITY_KIND_MEMCPY, true},   {CUPTI_ACTIVITY_KIND_MEMSET, true},
    {CUPTI_ACTIVITY_KIND_MEMORY2, false}, {CUPTI_ACTIVITY_KIND_MEMORY_POOL, false},
};
enum {
    KIND_COUNT = sizeof(kinds) / sizeof(*kinds)
};

static _Atomic int state;
static _Atomic bool is_flushing;
static CUpti_SubscriberHandle subscriber;
static bool is_enabled[KIND_COUNT];

static bool change_state(int from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

static void put_source(bool on, const char *detail)
{
    tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_CUPTI, on, tape_intern_string(detail),
                                                cupti.version});
}

static void disable_kinds(void)
{
    for (int i = 0; i < KIND_COUNT; i++) {
        if (is_enabled[i])
            cupti.ActivityDisable(kinds[i].kind);
    }
}

/* A buffer is held back while one of its kernels runs. We may not synchronise, so we poll. */
static void flush_until_returned(int limit_ms)
{
    for (int waited = 0;; waited++) {
        cupti.ActivityFlushAll(0);
        if (!buffers_lent() || waited >= limit_ms)
            return;
        tape_sleep_ms(1);
    }
}

/* cuptiFinalize is never called: it synchronises contexts, and is known to crash. */
static void close_session(bool job_goes_on)
{
    if (job_goes_on) {
        disable_kinds();
        flush_until_returned(YIELD_WAIT_FOR_KERNELS_MS);
        for (int waited = 0; callbacks_have_open_calls() && waited < YIELD_WAIT_FOR_CALLS_MS;
             waited++)
            tape_sleep_ms(1);
    } else {
        flush_until_returned(EXIT_WAIT_FOR_KERNELS_MS);
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        /* Completions can trail the flush. */
        for (int waited = 0; buffers_lent() && waited < EXIT_WAIT_FOR_KERNELS_MS; waited++)
            tape_sleep_ms(1);
    }
    buffers_count_dropped();
    if (job_goes_on)
        cupti.Unsubscribe(subscriber);
}

/* `why` goes on the tape and into a warning, unless it is NULL. */
static void begin_stop(enum state how, const char *why)
{
    if (!change_state(ATTACHED, how))
        return;
    callbacks_mute();
    if (why) {
        put_source(false, why);
        tape_warn("kernels are not recorded from here on: %s", why);
    }
    tape_wake(&state);
}

static void stop(enum state how, const char *why, int limit_ms)
{
    int saved_errno = errno;
    begin_stop(how, why);
    for (int waited = 0; (state == EXITING || state == YIELDING) && waited < limit_ms; waited++)
        tape_sleep_ms(1);
    errno = saved_errno;
}

static bool times_stay_invalid(void)
{
    static int64_t before, flushes;
    int64_t untimed = activity_untimed_in_a_row();
    flushes = untimed < before || !untimed ? 0 : flushes + (untimed > before);
    before = untimed;
    return untimed > MAX_UNTIMED_IN_A_ROW && flushes >= MAX_UNTIMED_FLUSHES;
}

static void flush_completed(void)
{
    clock_sample();
    cupti.ActivityFlushAll(0);
    if (state != BROKEN)
        buffers_count_dropped();
    if (times_stay_invalid())
        begin_stop(YIELDING, INVALID_TIMES);
}

/* Makes all of our CUPTI calls after attaching, so the job waits for them only as long as it likes.
 */
static void run_flusher(void)
{
    for (;;) {
        int seen = state;
        if (seen == EXITING || seen == YIELDING || seen == STOPPED)
            break;
        tape_wait_ms(&state, seen, FLUSH_PERIOD_MS);
        is_flushing = true;
        if (state == ATTACHED)
            flush_completed();
        is_flushing = false;
    }
    if (state != STOPPED)
        close_session(state == YIELDING);
    state = STOPPED;
}

/* A broken CUPTI has no subscriber left, and what it holds from now on is another client's. */
static void give_up(const char *why)
{
    if (!change_state(BROKEN, STOPPED))
        stop(YIELDING, why, YIELD_WAIT_FOR_KERNELS_MS + STOP_WAIT_MS);
}

void cupti_session_end(void)
{
    /* It may still have records from before the error. */
    if (change_state(BROKEN, EXITING))
        tape_wake(&state);
    stop(EXITING, NULL, 2 * EXIT_WAIT_FOR_KERNELS_MS + STOP_WAIT_MS);
}

void cupti_session_yield(void)
{
    if (!change_state(UNATTACHED, REFUSED))
        give_up(YIELDED);
}

void cupti_session_leave(void)
{
    /* The driver may be attaching us just now. */
    for (int waited = 0; state == ATTACHING && waited < STOP_WAIT_MS; waited++)
        tape_sleep_ms(1);
    give_up(NULL);
}

void cupti_session_after_fork(void)
{
    if (state != UNATTACHED) {
        state = STOPPED;
        callbacks_mute();
    }
}

/* CUPTI begins to finalise itself when this returns. */
static void on_fatal_error(void)
{
    callbacks_mute();
    callbacks_end_own_call();
    put_source(false, "CUPTI stopped after a fatal error");
    if (!change_state(ATTACHED, BROKEN) && !change_state(ATTACHING, BROKEN))
        return;
    for (int waited = 0; is_flushing && waited < BREAK_WAIT_FOR_FLUSHER_MS; waited++)
        tape_sleep_ms(1);
}

static void on_state(CUpti_CallbackId id, const struct state_notification *notification)
{
    static _Atomic bool has_warned;
    if (id != STATE_FATAL_ERROR && id != STATE_ERROR)
        return;
    tape_count_loss("cupti_errors", 1);
    if (id == STATE_FATAL_ERROR)
        on_fatal_error();
    if (!atomic_exchange(&has_warned, true))
        tape_warn("kernel records may be missing: CUPTI reports error %d: %s",
                  (int)notification->result,
                  notification->message ? notification->message : "no message");
}

static void on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void *data)
{
    (void)unused;
    int saved_errno = errno;
    if (data && (int)domain == STATE_DOMAIN)
        on_state(id, data);
    else if (data)
        callbacks_on_event(domain, id, data);
    errno = saved_errno;
}

static CUptiResult enable_everything(void)
{
    clock_sample();
    CUptiResult result = cupti.ActivityRegisterCallbacks(buffers_on_request, buffers_on_complete);
    for (int i = 0; result == CUPTI_SUCCESS && i < KIND_COUNT; i++) {
        CUptiResult enabled = cupti.ActivityEnable(kinds[i].kind);
        is_enabled[i] = enabled == CUPTI_SUCCESS;
        result = kinds[i].required ? enabled : result;
    }
    if (result == CUPTI_SUCCESS)
        result = callbacks_enable(subscriber);
    if (result == CUPTI_SUCCESS) /* recording works without it */
        cupti.EnableDomain(1, subscriber, (CUpti_CallbackDomain)STATE_DOMAIN);
    return result;
}

static void warn_refused(CUptiResult result)
{
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        tape_warn("kernels are not recorded: another profiler already holds CUPTI");
    else
        tape_warn("kernels are not recorded: %s gave error %d%s", cupti.path, (int)result,
                  result == CUPTI_ERROR_NOT_INITIALIZED
                      ? "; it may be newer than the driver, and STEPTAPE_CUPTI picks another"
                      : "");
}

static bool attach(void)
{
    if (!cupti_load())
        return false;
    /* After a refusal CUPTI may not be called again, not even for the error's name. */
    CUptiResult result = cupti.Subscribe(&subscriber, on_event, NULL);
    if (result != CUPTI_SUCCESS) {
        warn_refused(result);
        return false;
    }
    result = enable_everything();
    int error = result == CUPTI_SUCCESS ? tape_start_thread("steptape-cupti", run_flusher) : 0;
    if (result == CUPTI_SUCCESS && !error)
        return true;

    if (error)
        tape_warn("kernels are not recorded: cannot start a thread: %s", strerror(-error));
    else
        tape_warn("kernels are not recorded: %s gave %s", cupti.path, cupti_error_name(result));
    callbacks_mute();
    disable_kinds();
    cupti.Unsubscribe(subscriber);
    return false;
}

/* The driver calls this from cuInit, having found us in CUDA_INJECTION64_PATH. */
__attribute__((visibility("default"))) int InitializeInjection(void)
{
    int saved_errno = errno;
    if (change_state(UNATTACHED, ATTACHING)) {
        tape_recorder_start();
        bool attached = tape_rings_are_open() && attach();
        put_source(attached, attached ? cupti.path : "CUPTI was switched off, missing or in use");
        /* Registered now, so that it runs before the driver's and CUPTI's own clean-up. */
        if (attached)
            atexit(cupti_session_end);
        if (!attached)
            state = STOPPED;
        change_state(ATTACHING, ATTACHED);
        tape_wake(&state);
    } else if (tape_rings_are_open() && change_state(REFUSED, STOPPED)) {
        put_source(false, YIELDED);
        warn_refused(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    }
    errno = saved_errno;
    return 1;
}
