#include "cupti/sharing/relay.h"

#include "cupti/layout.h"
#include "cupti/sharing/client_clock.h"
#include "cupti/sharing/windows.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    /* A kernel that never ends would hold back every later record. */
    MOST_WAITING_BYTES = 16 << 20,
    /* CUpti_ActivityOverheadKind. Older headers lack the second. */
    OVERHEAD_OF_FLUSH = 1 << 16,
    OVERHEAD_OF_BUFFER_REQUEST = 7 << 16,
};

/* The client's records from one buffer. Each follows a word that has its size. */
struct batch {
    struct batch *next;
    int64_t serial;
    size_t words;
    uint64_t data[];
};

static _Atomic CUpti_BuffersCallbackRequestFunc request_callback;
static _Atomic CUpti_BuffersCallbackCompleteFunc complete_callback;
static _Atomic kind_set kinds_on;
static _Atomic size_t dropped;
static _Atomic bool has_stopped;

/* Guards `waiting`. It is never held across a call of CUPTI or of the client. */
static pthread_mutex_t waiting_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct batch *first, *last; /* by serial */
    size_t bytes;
} waiting;

/* Guards `target`, and is held while the client is called. Taken before `waiting_lock`. */
static pthread_mutex_t target_lock = PTHREAD_MUTEX_INITIALIZER;
static struct target {
    uint8_t *buffer;
    size_t size, most_records, used, records;
    CUpti_BuffersCallbackCompleteFunc complete; /* of the client that it came from */
} target;

static void request_target(void)
{
    CUpti_BuffersCallbackRequestFunc request = request_callback;
    if (target.buffer || !request)
        return;
    target = (struct target){.complete = complete_callback};
    request(&target.buffer, &target.size, &target.most_records);
}

static void complete_target(void)
{
    struct target full = target;
    target.buffer = NULL;
    if (full.buffer && full.complete)
        full.complete(NULL, 0, full.buffer, full.size, full.used);
}

static bool target_has_room(size_t size)
{
    return target.buffer && target.used + size <= target.size &&
           (!target.most_records || target.records < target.most_records);
}

static void add_to_target(const void *record, size_t size, const struct client_scale *scale)
{
    if (target.records && !target_has_room(size))
        complete_target();
    request_target();
    if (!target_has_room(size)) {
        dropped++;
        return;
    }
    client_clock_convert(scale, memcpy(target.buffer + target.used, record, size), size);
    target.used += size;
    target.records++;
}

static void add_waiting(struct batch *batch)
{
    pthread_mutex_lock(&waiting_lock);
    bool is_newest = waiting.first && waiting.last->serial < batch->serial;
    struct batch **link = is_newest ? &waiting.last->next : &waiting.first;
    while (*link && (*link)->serial < batch->serial)
        link = &(*link)->next;
    batch->next = *link;
    *link = batch;
    waiting.last = batch->next ? waiting.last : batch;
    waiting.bytes += batch->words * sizeof(uint64_t);
    pthread_mutex_unlock(&waiting_lock);
}

static struct batch *take_waiting(int64_t before_serial)
{
    pthread_mutex_lock(&waiting_lock);
    struct batch *batch = waiting.first;
    if (batch && (batch->serial < before_serial || waiting.bytes > MOST_WAITING_BYTES)) {
        waiting.first = batch->next;
        waiting.bytes -= batch->words * sizeof(uint64_t);
    } else {
        batch = NULL;
    }
    pthread_mutex_unlock(&waiting_lock);
    return batch;
}

static size_t words_of(size_t bytes)
{
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

/* Needs target_lock. PyTorch joins a call to its op only if the op's id has come first. */
static void move_waiting(int64_t before_serial)
{
    struct batch *batch = take_waiting(before_serial);
    if (!batch)
        return;
    struct client_scale scale = client_clock_sample();
    for (; batch; batch = take_waiting(before_serial)) {
        for (size_t at = 0; at < batch->words; at += 1 + words_of(batch->data[at]))
            add_to_target(&batch->data[at + 1], batch->data[at], &scale);
        free(batch);
    }
}

void relay_set_callbacks(CUpti_BuffersCallbackRequestFunc request,
                         CUpti_BuffersCallbackCompleteFunc complete)
{
    if (request != request_callback || complete != complete_callback)
        relay_flush();
    pthread_mutex_lock(&target_lock);
    if (request != request_callback)
        complete_target();
    complete_callback = complete;
    request_callback = request;
    pthread_mutex_unlock(&target_lock);
}

bool relay_has_client(void)
{
    return request_callback != NULL;
}

void relay_switch(uint32_t kind, bool is_on)
{
    kind_set bit = kind_bit(kind);
    kind_set before = is_on ? atomic_fetch_or(&kinds_on, bit) : atomic_fetch_and(&kinds_on, ~bit);
    if (is_on != ((before & bit) != 0))
        windows_switch(kind, is_on);
    /* PyTorch flushes only if it has been asked for a buffer, as CUPTI would at the first record.
     */
    if (is_on && pthread_mutex_trylock(&target_lock) == 0) {
        request_target();
        pthread_mutex_unlock(&target_lock);
    }
}

kind_set relay_kinds(void)
{
    return kinds_on;
}

static bool is_for_client(const CUpti_Activity *record, const struct loan *loan)
{
    /* These two are the cost of our own buffers, which are many and small. */
    if (record->kind == CUPTI_ACTIVITY_KIND_OVERHEAD)
        return activity_overhead_kind(record) != OVERHEAD_OF_FLUSH &&
               activity_overhead_kind(record) != OVERHEAD_OF_BUFFER_REQUEST;
    return !loan->is_for_us || !(kinds_recorded() & kind_bit(record->kind)) ||
           windows_contain(record);
}

void relay_take(uint8_t *buffer, size_t valid_size, const struct loan *loan)
{
    struct batch *batch = NULL;
    CUpti_Activity *next = NULL;
    if (!relay_has_client() ||
        cupti.ActivityGetNextRecord(buffer, valid_size, &next) != CUPTI_SUCCESS)
        return;
    /* Only CUPTI knows how large its records are: each reaches to the next. */
    for (uintptr_t start = (uintptr_t)next - (uintptr_t)buffer, end; start < valid_size;
         start = end) {
        bool has_next = cupti.ActivityGetNextRecord(buffer, valid_size, &next) == CUPTI_SUCCESS;
        end = has_next ? (uintptr_t)next - (uintptr_t)buffer : valid_size;
        if (end < start + sizeof(uint64_t) || end > valid_size)
            break;
        if (!is_for_client((const CUpti_Activity *)(buffer + start), loan))
            continue;
        if (!batch && (batch = malloc(sizeof(*batch) + 3 * (valid_size - start))))
            *batch = (struct batch){.serial = loan->serial};
        if (!batch) {
            dropped++;
            continue;
        }
        batch->data[batch->words] = end - start;
        memcpy(&batch->data[batch->words + 1], buffer + start, end - start);
        batch->words += 1 + words_of(end - start);
    }
    if (batch)
        add_waiting(batch);
}

void relay_pass_on(void)
{
    /* Whoever has the lock, or else the next buffer or flush, passes these on too. */
    if (!relay_has_client() || has_stopped || pthread_mutex_trylock(&target_lock) != 0)
        return;
    move_waiting(pool_oldest_serial());
    pthread_mutex_unlock(&target_lock);
}

void relay_flush(void)
{
    pthread_mutex_lock(&target_lock);
    move_waiting(INT64_MAX);
    if (target.records || !relay_is_tracing())
        complete_target();
    if (relay_is_tracing())
        request_target();
    pthread_mutex_unlock(&target_lock);
}

void relay_stop_passing_on(void)
{
    has_stopped = true;
}

void relay_count_dropped(size_t count)
{
    dropped += relay_is_tracing() ? count : 0;
}

size_t relay_take_dropped(void)
{
    return atomic_exchange(&dropped, 0);
}
