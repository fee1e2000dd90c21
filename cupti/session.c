#include "cupti/session.h"

#include "cupti/activity.h"
#include "cupti/buffers.h"
#include "cupti/callbacks.h"
#include "cupti/clock.h"
#include "cupti/device_errors.h"
#include "cupti/gpu_watcher.h"
#include "cupti/sharing/claims.h"
#include "cupti/sharing/client_clock.h"
#include "cupti/sharing/relay.h"
#include "cupti/sharing/subscription.h"
#include "cupti/sharing/windows.h"
#include "tape/names.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/threads.h"
#include "tape/warnings.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define YIELDED "another profiler in the job needed CUPTI to itself"
#define INVALID_TIMES "CUPTI's timestamps have become invalid"

enum {
    /* CUPTI's own periodic flush delivers only full buffers. */
    FLUSH_PERIOD_MS = 100,
    /* It doubles, so the devices' names come before a long kernel can share their buffer. */
    FIRST_FLUSH_PERIOD_MS = 4,
    EXIT_WAIT_FOR_KERNELS_MS = 250,
    PAUSE_WAIT_FOR_KERNELS_MS = 1000,
    PAUSE_WAIT_FOR_CALLS_MS = 500,
    /* For the flusher to finish, on top of those. A wedged GPU must not hold the job. */
    STOP_WAIT_MS = 2000,
    WAIT_FOR_FLUSH_MS = 1000,
    /* A burst that exhausts CUPTI's device buffers also has no times, but it passes. */
    MAX_UNTIMED_IN_A_ROW = 100,
    MAX_UNTIMED_FLUSHES = 4,
};

enum {
    STATE_FATAL_ERROR = 1,
    STATE_ERROR = 2
};

struct state_notification {
    CUptiResult result;
    const char *message;
};

enum state {
    UNATTACHED,
    REFUSED, /* another client came first, and we could not attach beside it */
    ATTACHING,
    RECORDING,
    PAUSED,
    BROKEN, /* CUPTI finalises itself after a fatal error, and a call meanwhile can crash */
    EXITING,
    LEAVING,
    STOPPED
};

static _Atomic int state;
static _Atomic bool is_flushing, is_shared, expects_injection;
static _Atomic int64_t flush_count;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
/* The lock guards these. */
static CUpti_SubscriberHandle subscriber;
static int64_t paused_at, paused_ns;

static bool change_state(int from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

static void put_source(bool on, const char *detail)
{
    tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_CUPTI, on, tape_intern_string(detail),
                                                cupti.version});
}

static void await_flush(void)
{
    for (int waited = 0; is_flushing && waited < WAIT_FOR_FLUSH_MS; waited++)
        tape_sleep_ms(1);
}

/* CUPTI begins to finalise itself when this returns. */
static void on_fatal_error(void)
{
    is_shared = false;
    callbacks_mute();
    callbacks_end_own_call();
    put_source(false, "CUPTI stopped after a fatal error");
    if (change_state(RECORDING, BROKEN) || change_state(ATTACHING, BROKEN) ||
        change_state(PAUSED, STOPPED))
        await_flush();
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
    if (data && (int)domain == CUPTI_STATE_DOMAIN)
        on_state(id, data);
    else if (data)
        callbacks_on_event(domain, id, data);
    errno = saved_errno;
    subscription_forward(domain, id, data);
}

static void unsubscribe(void)
{
    cupti.Unsubscribe(subscriber);
    subscriber = NULL;
    callbacks_forget_open_calls();
}

/* After a refused subscription CUPTI may not be called again, not even for the error's name. */
static CUptiResult subscribe(void)
{
    CUptiResult result = cupti.Subscribe(&subscriber, on_event, NULL);
    if (result != CUPTI_SUCCESS)
        subscriber = NULL;
    else
        cupti.holds_driver = true;
    windows_forget();
    return result;
}

static CUptiResult enable_everything(void)
{
    clock_sample();
    buffers_set_recording(true);
    CUptiResult result = buffers_register();
    if (result == CUPTI_SUCCESS)
        result = kinds_enable();
    return result == CUPTI_SUCCESS ? callbacks_enable(subscriber) : result;
}

/* Work that is unfinished now never gets its times. */
static void flush_by_force(void)
{
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    buffers_await(pool_newest_serial(), EXIT_WAIT_FOR_KERNELS_MS);
}

/* Disabling a kind under running kernels has given them late ends, so we first let them finish. */
static void disable_everything(void)
{
    buffers_drain(PAUSE_WAIT_FOR_KERNELS_MS);
    callbacks_mute();
    kinds_disable(relay_kinds());
    /* Behind a long kernel, the next client's first records would join ours in one buffer. */
    if (!buffers_drain(PAUSE_WAIT_FOR_KERNELS_MS) && !relay_is_tracing())
        flush_by_force();
    buffers_count_dropped();
    buffers_set_recording(false);
}

static void release_subscription(void)
{
    if (!subscriber || subscription_exists())
        return;
    for (int waited = 0; callbacks_have_open_calls() && waited < PAUSE_WAIT_FOR_CALLS_MS; waited++)
        tape_sleep_ms(1);
    unsubscribe();
}

/* A client that has begun to share CUPTI with us goes on doing so. So does a later one if CUPTI
 * still has a buffer of ours, which must not reach the client's callback. */
static void leave(void)
{
    if (!paused_at)
        disable_everything();
    release_subscription();
    if (!subscriber && !relay_has_client() && !relay_is_tracing() && !client_clock() &&
        pool_oldest_serial() == INT64_MAX)
        is_shared = false;
}

static void warn_stopped(const char *why)
{
    tape_warn("kernels are not recorded from here on: %s", why);
}

void cupti_session_pause(enum pause_depth depth)
{
    if (change_state(RECORDING, PAUSED)) {
        await_flush();
        put_source(false, YIELDED);
        paused_at = tape_now();
        disable_everything();
    }
    if (depth != PAUSE_KINDS)
        release_subscription();
    if (depth == PAUSE_FOR_GOOD && change_state(PAUSED, STOPPED))
        warn_stopped(YIELDED);
}

void cupti_session_resume_if_free(void)
{
    if (claims_exist() || state != PAUSED || relay_is_tracing())
        return;
    /* A buffer that went to another client's callbacks never comes back, so the wait has an end. */
    if (pool_oldest_serial() != INT64_MAX && !buffers_drain(0) && claims_are_recent())
        return;
    pool_write_off();
    CUptiResult result = subscriber ? CUPTI_SUCCESS : subscribe();
    if (result == CUPTI_SUCCESS && (result = enable_everything()) != CUPTI_SUCCESS)
        disable_everything();
    if (result != CUPTI_SUCCESS) {
        cupti_session_pause(PAUSE_FOR_GOOD);
    } else if (change_state(PAUSED, RECORDING)) {
        paused_ns += tape_now() - paused_at;
        tape_put(TAPE_CUPTI_RESUMED, &(struct tape_cupti_resumed){paused_at, paused_ns});
        paused_at = 0;
    }
}

int cupti_session_change(int (*change)(void *context), void *context)
{
    if (state != RECORDING)
        return change(context);
    /* What other threads launch meanwhile has no record, which marks its step. */
    buffers_drain(PAUSE_WAIT_FOR_KERNELS_MS);
    kinds_disable(relay_kinds());
    int result = change(context);
    if (kinds_enable() != CUPTI_SUCCESS)
        cupti_session_pause(PAUSE_FOR_GOOD);
    return result;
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
    buffers_note_held();
    if (state == RECORDING)
        buffers_clear_backlog();
    if (times_stay_invalid() && change_state(RECORDING, LEAVING)) {
        put_source(false, INVALID_TIMES);
        warn_stopped(INVALID_TIMES);
    }
}

/* cuptiFinalize is never called: it synchronises contexts, and is known to crash. */
static void collect_last_records(void)
{
    buffers_drain(EXIT_WAIT_FOR_KERNELS_MS);
    flush_by_force();
    buffers_count_dropped();
}

/* Makes our own CUPTI calls after attaching, so the job waits for them only as long as it likes. */
static void run_flusher(void)
{
    int period_ms = FIRST_FLUSH_PERIOD_MS;
    for (int seen; (seen = state) != EXITING && seen != LEAVING && seen != STOPPED;) {
        tape_wait_ms(&state, seen, period_ms);
        period_ms = 2 * period_ms < FLUSH_PERIOD_MS ? 2 * period_ms : FLUSH_PERIOD_MS;
        is_flushing = true;
        if (state == RECORDING)
            flush_completed();
        is_flushing = false;
        flush_count++;
        if (state == PAUSED && cupti_session_try_lock()) {
            if (claims_are_quiet())
                cupti_session_resume_if_free();
            cupti_session_unlock();
        }
    }
    if (state == EXITING) {
        collect_last_records();
    } else if (state == LEAVING) {
        cupti_session_lock();
        leave();
        cupti_session_unlock();
    }
    state = STOPPED;
}

static void await_flusher(int limit_ms)
{
    int saved_errno = errno;
    tape_wake(&state);
    for (int waited = 0; (state == EXITING || state == LEAVING) && waited < limit_ms; waited++)
        tape_sleep_ms(1);
    errno = saved_errno;
}

void cupti_session_end(void)
{
    relay_stop_passing_on();
    callbacks_mute();
    /* A broken CUPTI may still have records from before the error. */
    if (!change_state(RECORDING, EXITING) && !change_state(BROKEN, EXITING))
        change_state(PAUSED, STOPPED);
    await_flusher(2 * EXIT_WAIT_FOR_KERNELS_MS + STOP_WAIT_MS);
    gpu_watcher->ending();
}

static void await_attached(void)
{
    for (int waited = 0; state == ATTACHING && waited < STOP_WAIT_MS; waited++)
        tape_sleep_ms(1);
}

void cupti_session_catch_up(void)
{
    /* A flush that is under way may have begun before the last launch. */
    int64_t awaited = flush_count + 2;
    for (int waited = 0; state == RECORDING && flush_count < awaited && waited < WAIT_FOR_FLUSH_MS;
         waited++) {
        tape_wake(&state);
        tape_sleep_ms(1);
    }
    if (state == RECORDING)
        buffers_await(pool_newest_serial(), EXIT_WAIT_FOR_KERNELS_MS);
}

void cupti_session_leave(void)
{
    /* The driver may be attaching us just now. */
    await_attached();
    if (!change_state(RECORDING, LEAVING) && !change_state(PAUSED, LEAVING))
        change_state(BROKEN, STOPPED);
    await_flusher(2 * PAUSE_WAIT_FOR_KERNELS_MS + STOP_WAIT_MS);
}

void cupti_session_after_fork(void)
{
    is_shared = false;
    if (state != UNATTACHED) {
        state = STOPPED;
        callbacks_mute();
    }
}

static void warn_refused(CUptiResult result)
{
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        tape_warn("kernels are not recorded: another profiler already holds CUPTI; run the job "
                  "without that profiler");
    else
        tape_warn_with(cupti.path, "kernels are not recorded: CUPTI gave error %d%s", (int)result,
                       result == CUPTI_ERROR_NOT_INITIALIZED
                           ? "; it may be newer than the driver, so set STEPTAPE_CUPTI to the path "
                             "of an older libcupti"
                           : "");
}

static bool start_recording(void)
{
    CUptiResult result = enable_everything();
    int error = result == CUPTI_SUCCESS ? tape_start_thread("steptape-cupti", run_flusher) : 0;
    if (result == CUPTI_SUCCESS && !error)
        return true;

    if (error)
        tape_warn("kernels are not recorded: cannot start a thread: %s", strerror(-error));
    else
        tape_warn_with(cupti.path, "kernels are not recorded: CUPTI gave %s",
                       cupti_error_name(result));
    callbacks_mute();
    kinds_disable(0);
    unsubscribe();
    return false;
}

/* Why we could not attach ahead of the driver. It matters only if the job goes on to use a GPU. */
static CUptiResult early_refusal = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;

static void attach(bool is_early)
{
    tape_recorder_start();
    bool is_loaded = tape_rings_are_open() && cupti_load();
    CUptiResult result = is_loaded ? subscribe() : CUPTI_SUCCESS;
    if (result != CUPTI_SUCCESS && is_early) {
        early_refusal = result;
        state = REFUSED;
        return;
    }
    if (result != CUPTI_SUCCESS)
        warn_refused(result);
    bool is_attached = subscriber && start_recording();
    put_source(is_attached, is_attached ? cupti.path : "CUPTI was switched off, missing or in use");
    is_shared = is_attached && state == ATTACHING;
    if (!is_attached)
        state = STOPPED;
    change_state(ATTACHING, RECORDING);
    tape_wake(&state);
}

void cupti_session_expect_injection(void)
{
    expects_injection = true;
}

void cupti_session_meet_client(void)
{
    if (change_state(UNATTACHED, expects_injection ? ATTACHING : REFUSED) && expects_injection) {
        attach(true);
        atexit(cupti_session_end);
    }
    await_attached();
    /* A broken CUPTI has no subscriber left, and what it holds from now on is the client's. */
    change_state(BROKEN, STOPPED);
}

bool cupti_session_is_shared(void)
{
    return is_shared;
}

void cupti_session_lock(void)
{
    pthread_mutex_lock(&lock);
}

bool cupti_session_try_lock(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}

void cupti_session_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void *cupti_session_subscriber(void)
{
    return subscriber;
}

/* The driver calls this from cuInit, having found us in CUDA_INJECTION64_PATH. */
__attribute__((visibility("default"))) int InitializeInjection(void)
{
    int saved_errno = errno;
    device_errors_note_blocking();
    if (change_state(UNATTACHED, ATTACHING)) {
        attach(false);
    } else if (tape_rings_are_open() && change_state(REFUSED, STOPPED)) {
        put_source(false, "CUPTI was switched off, missing or in use");
        warn_refused(early_refusal);
    }
    /* Registered now, so that it runs before the driver's and CUPTI's own clean-up. */
    if (state != STOPPED) {
        atexit(cupti_session_end);
        gpu_watcher->attached();
    }
    errno = saved_errno;
    return 1;
}
