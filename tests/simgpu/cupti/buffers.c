#include "tests/simgpu/cupti/buffers.h"
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/cupti/activity.h"
#include "tests/simgpu/cupti/buffer.h"
#include "tests/simgpu/cupti/calls.h"
#include "tests/simgpu/cupti/functions.h"
#include "tests/simgpu/cupti/layout.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/driver/fault.h"
#include "tests/simgpu/driver/ledger.h"
#include "tests/simgpu/driver/settings.h"

#include <stdatomic.h>

enum {
    WORKER_POLL_NS = 500000
};

/* Where one thread, or every thread, writes. Queues are never freed. */
struct queue {
    /* Held while the client is asked for a buffer, as CUPTI does. Taken before `held_lock`. */
    pthread_mutex_t lock;
    struct buffer *filling;
    int64_t complete_ns; /* When all that it has been given so far is. */
    struct queue *next;
};

static struct queue shared_queue = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct queue *queues = &shared_queue;
/* Not an atomic, which a sanitizer in the program would not see. */
static pthread_mutex_t queues_lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic CUpti_BuffersCallbackRequestFunc request_callback;
static _Atomic CUpti_BuffersCallbackCompleteFunc complete_callback;
static _Atomic size_t dropped, undelivered_device_records;
static _Atomic int64_t period_ns;
static atomic_bool work_was_cut_off;

/* Guards what follows, and each buffer's state. The client is never called under it. */
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct buffer *held; /* All that the client has lent and not got back, oldest first. */
static uint64_t flushed_count, flushed_and_delivered;
static bool delivering_full;
static struct {
    const uint8_t *base;
    size_t valid_bytes;
} delivered[64];

static struct queue *own_queue(void)
{
    static _Thread_local struct queue *own;
    if (!activity_buffers_are_per_thread())
        return &shared_queue;
    if (!own) {
        own = NEW(struct queue);
        pthread_mutex_init(&own->lock, NULL);
        HOLD(&queues_lock);
        own->next = queues;
        queues = own;
    }
    return own;
}

static struct queue *newest_queue(void)
{
    HOLD(&queues_lock);
    return queues;
}

static bool is_zeroed(const uint8_t *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void hold(struct buffer *buffer)
{
    HOLD(&held_lock);
    struct buffer **link = &held;
    for (; *link; link = &(*link)->next_held)
        if (buffer->base < (*link)->base + (*link)->size &&
            (*link)->base < buffer->base + buffer->size)
            reject(MISUSE_OWNED_BUFFER, "the buffer request callback");
    *link = buffer;
    for (size_t i = 0; i < COUNT_OF(delivered); i++)
        if (delivered[i].base == buffer->base)
            delivered[i].base = NULL;
}

/* NULL if the client declines. */
static struct buffer *request(void)
{
    struct buffer offer = {0};
    CUpti_BuffersCallbackRequestFunc callback = request_callback;
    CALL_CLIENT(SITE_BUFFER_CALLBACK, callback(&offer.base, &offer.size, &offer.most_records));
    if (!offer.base || !offer.size) {
        if (cupti_release()->number < 1209)
            reject_unless_framework(MISUSE_DECLINED_BUFFER, "the buffer request callback");
        return NULL;
    }
    if ((uintptr_t)offer.base % 8)
        reject(MISUSE_MISALIGNED_BUFFER, "the buffer request callback");
    struct buffer *buffer = NEW(struct buffer);
    *buffer = offer;
    hold(buffer);
    if (activity_buffers_are_zeroed() && !is_zeroed(buffer->base, buffer->size))
        reject(MISUSE_DIRTY_BUFFER, "the buffer request callback");
    if (!activity_buffers_are_zeroed())
        memset(buffer->base, 0, buffer->size);
    return buffer;
}

static void mark_full(struct buffer *buffer)
{
    HOLD(&held_lock);
    buffer->state = BUFFER_FULL;
    pthread_cond_broadcast(&changed);
}

void buffers_append(const void *record, size_t bytes, int64_t complete_ns, uint32_t correlation)
{
    if (!request_callback || rules_site() == SITE_BUFFER_CALLBACK)
        return;
    if (complete_ns && work_was_cut_off && atomic_exchange(&work_was_cut_off, false))
        reject(MISUSE_FORCED_FLUSH, "cuptiActivityFlushAll");
    uint32_t kind = ((const CUpti_Activity *)record)->kind;
    struct queue *queue = own_queue();
    HOLD(&queue->lock);
    if (queue->filling && !buffer_has_room(queue->filling, kind)) {
        mark_full(queue->filling);
        queue->filling = NULL;
    }
    if (!queue->filling)
        queue->filling = request();
    if (!queue->filling || !buffer_has_room(queue->filling, kind)) {
        buffers_count_drop();
        ledger_quirk("no-buffer", layout_name(kind), correlation);
        return;
    }
    buffer_add(queue->filling, record, bytes, complete_ns, correlation);
    /* A queue's buffers come back in order, so each waits for the work in those before it. */
    queue->complete_ns = queue->filling->complete_ns = MAX(queue->complete_ns, complete_ns);
    undelivered_device_records += complete_ns != 0;
}

void buffers_append_saved(const uint8_t *records, size_t bytes)
{
    while (bytes && request_callback) {
        struct buffer *buffer = request();
        size_t stride = layout_size(((const CUpti_Activity *)records)->kind);
        if (!buffer || buffer->size < stride) {
            buffers_count_drop();
            ledger_quirk("no-buffer", "buffer", 0);
            bytes = 0;
        }
        /* A smaller buffer than the saved one takes whole records only. */
        while (bytes && stride && stride <= bytes && buffer->used + stride <= buffer->size) {
            memcpy(buffer->base + buffer->used, records, stride);
            buffer->used += stride;
            records += stride;
            bytes -= stride;
            stride = bytes ? layout_size(((const CUpti_Activity *)records)->kind) : 0;
        }
        if (buffer)
            mark_full(buffer);
    }
}

void buffers_count_drop(void)
{
    dropped++;
}

size_t buffers_undelivered_device_records(void)
{
    return undelivered_device_records;
}

size_t buffers_delivered_size(const uint8_t *base)
{
    HOLD(&held_lock);
    for (size_t i = 0; i < COUNT_OF(delivered); i++)
        if (delivered[i].base == base)
            return delivered[i].valid_bytes;
    return SIZE_MAX;
}

void buffers_forgive_cut(void)
{
    work_was_cut_off = false;
}

static bool is_complete(const struct buffer *buffer, int64_t now_ns)
{
    return buffer->complete_ns <= fault_records_reach(now_ns) && !fault_keeps_buffers();
}

/* Needs held_lock. Flushed buffers go in the order of their flush, and full ones when complete. */
static struct buffer *take_due(bool take_full, bool *any_waiting)
{
    static size_t deliveries;
    int64_t now_ns = clock_now_ns();
    for (struct buffer **link = &held; *link; link = &(*link)->next_held) {
        struct buffer *buffer = *link;
        *any_waiting |= buffer->state != BUFFER_FILLING;
        bool due = buffer->state == BUFFER_FLUSHED
                       ? buffer->flush_order == flushed_and_delivered + 1 &&
                             buffer->not_before_ns <= now_ns
                       : buffer->state == BUFFER_FULL && take_full && is_complete(buffer, now_ns);
        if (due) {
            *link = buffer->next_held;
            size_t slot = deliveries++ % COUNT_OF(delivered);
            delivered[slot].base = buffer->base;
            delivered[slot].valid_bytes = buffer->used;
            /* A flush must wait for a full buffer that is on its way, too. */
            delivering_full = buffer->state == BUFFER_FULL;
            return buffer;
        }
    }
    return NULL;
}

static void deliver(struct buffer *buffer)
{
    buffer_finish(buffer);
    undelivered_device_records -= buffer->device_records;
    CUpti_BuffersCallbackCompleteFunc callback = complete_callback;
    CALL_CLIENT(SITE_BUFFER_CALLBACK, callback(NULL, 0, buffer->base, buffer->size, buffer->used));
    HOLD(&held_lock);
    flushed_and_delivered += buffer->state == BUFFER_FLUSHED;
    delivering_full = false;
    pthread_cond_broadcast(&changed);
    free(buffer->entries);
    free(buffer);
}

/* It sleeps for lengths of time and never until one, since a replay scripts the clocks. */
static void *run_worker(void *unused)
{
    int64_t next_period_ns = 0;
    for (;;) {
        bool any_waiting = false, period_over = clock_now_ns() >= next_period_ns;
        pthread_mutex_lock(&held_lock);
        struct buffer *buffer = take_due(period_over, &any_waiting);
        if (!any_waiting)
            pthread_cond_wait(&changed, &held_lock);
        pthread_mutex_unlock(&held_lock);
        if (buffer)
            deliver(buffer);
        else if (period_over)
            next_period_ns = clock_now_ns() + period_ns;
        if (!buffer && any_waiting)
            sleep_ns(WORKER_POLL_NS);
    }
    return NULL;
}

static void start_worker(void)
{
    start_driver_thread(run_worker, "simgpu-cupti");
}

CUptiResult simgpu_cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                                  CUpti_BuffersCallbackCompleteFunc on_complete)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* This call succeeds even where CUPTI cannot start. */
    CUptiResult refusal = rules_check_control("cuptiActivityRegisterCallbacks");
    if (!on_request || !on_complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (refusal == CUPTI_SUCCESS) {
        pthread_once(&once, start_worker);
        complete_callback = on_complete;
        request_callback = on_request;
        buffers_forgive_cut();
    }
    return CUPTI_SUCCESS;
}

/* Needs held_lock. Returns false for a buffer that running work holds back. */
static bool flush_buffer(struct buffer *buffer, bool forced, int64_t now_ns)
{
    if (!is_complete(buffer, now_ns)) {
        if (!forced || fault_keeps_buffers())
            return false;
        if (buffer_cut_off(buffer, fault_records_reach(now_ns)))
            work_was_cut_off = true;
    }
    buffer->state = BUFFER_FLUSHED;
    buffer->flush_order = ++flushed_count;
    if (quirk_value(QUIRK_LATE_COMPLETION))
        buffer->not_before_ns = now_ns + quirk_value(QUIRK_LATE_COMPLETION) * NS_PER_MS;
    return true;
}

static void flush_full_buffers(bool forced, int64_t now_ns)
{
    HOLD(&held_lock);
    for (struct buffer *buffer = held; buffer; buffer = buffer->next_held)
        if (buffer->state == BUFFER_FULL)
            flush_buffer(buffer, forced, now_ns);
}

static void flush_queue(struct queue *queue, bool forced)
{
    HOLD(&queue->lock);
    int64_t now_ns = clock_now_ns();
    flush_full_buffers(forced, now_ns);
    pthread_mutex_lock(&held_lock);
    if (queue->filling && flush_buffer(queue->filling, forced, now_ns))
        queue->filling = NULL;
    pthread_mutex_unlock(&held_lock);
    if (forced && !fault_keeps_buffers())
        queue->complete_ns = 0;
}

CUptiResult simgpu_cuptiActivityFlushAll(uint32_t flags)
{
    BEGIN_CONTROL(cuptiActivityFlushAll);
    if (rules_site() == SITE_BUFFER_CALLBACK || rules_site() == SITE_RESOURCE_CALLBACK ||
        rules_site() == SITE_STATE_CALLBACK) {
        reject(MISUSE_FLUSH_IN_CALLBACK, "cuptiActivityFlushAll");
        return CUPTI_ERROR_INVALID_OPERATION;
    }
    if (!request_callback) {
        reject_unless_framework(MISUSE_FLUSH_UNREGISTERED, "cuptiActivityFlushAll");
        return CUPTI_ERROR_INVALID_OPERATION;
    }
    for (struct queue *queue = newest_queue(); queue; queue = queue->next)
        flush_queue(queue, flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    /* The work of a context that is going away would be lost in any case. */
    if (!activity_is_tracing() || call_ends_context())
        buffers_forgive_cut();

    HOLD(&held_lock);
    pthread_cond_broadcast(&changed);
    uint64_t awaited = flushed_count;
    while ((flushed_and_delivered < awaited || delivering_full) &&
           !quirk_value(QUIRK_LATE_COMPLETION))
        pthread_cond_wait(&changed, &held_lock);
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiActivityFlushPeriod(uint32_t milliseconds)
{
    BEGIN_CONTROL(cuptiActivityFlushPeriod);
    period_ns = milliseconds * NS_PER_MS;
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream,
                                                     size_t *count)
{
    rules_check_query("cuptiActivityGetNumDroppedRecords");
    if (!count)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *count = context ? 0 : atomic_exchange(&dropped, 0);
    return CUPTI_SUCCESS;
}
