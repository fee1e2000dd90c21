#include "cupti/sharing/windows.h"

#include "cupti/kinds.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    /* Enough for a client that switches its six kinds many times while the GPU catches up. */
    MOST_WINDOWS = 256
};

#define STILL_OPEN INT64_MAX
/* We do not follow every call, so the last id of a window is known only at our next one. */
#define CLOSING (INT64_MAX - 1)

/* Ids are 32 bits, and wrap within hours. Here they are unwrapped. */
static _Atomic int64_t latest_id;
static _Atomic bool has_closing;

/* Guards the windows. Nothing is called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct window {
    uint32_t kind; /* 0 for an unused place */
    int64_t after, until;
} windows[MOST_WINDOWS];
static int used;

static int64_t unwrap(uint32_t id)
{
    int64_t near = atomic_load_explicit(&latest_id, memory_order_relaxed);
    return near + (int32_t)(id - (uint32_t)near);
}

/* Needs the lock. */
static void finish_closing(int64_t until)
{
    has_closing = false;
    for (int i = 0; i < used; i++)
        windows[i].until = windows[i].until == CLOSING ? until : windows[i].until;
}

void windows_note_call(uint32_t correlation)
{
    int64_t id = unwrap(correlation);
    if (atomic_load_explicit(&has_closing, memory_order_relaxed)) {
        pthread_mutex_lock(&lock);
        finish_closing(id - 1);
        pthread_mutex_unlock(&lock);
    }
    atomic_store_explicit(&latest_id, id, memory_order_relaxed);
}

uint32_t windows_latest_id(void)
{
    return (uint32_t)latest_id;
}

/* Needs the lock. Once all places are used, the window that closed first gives way. */
static struct window *new_window(void)
{
    if (used < MOST_WINDOWS)
        return &windows[used++];
    struct window *oldest = windows;
    for (int i = 1; i < used; i++)
        oldest = windows[i].until < oldest->until ? &windows[i] : oldest;
    return oldest;
}

void windows_switch(uint32_t kind, bool is_on)
{
    if (!(kinds_recorded() & kind_bit(kind)))
        return;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < used; i++) {
        if (windows[i].kind == kind && windows[i].until == STILL_OPEN) {
            windows[i].until = CLOSING;
            has_closing = true;
        }
    }
    /* Before the first call there is no id to start from. */
    if (is_on)
        *new_window() = (struct window){kind, latest_id ? latest_id : INT64_MIN, STILL_OPEN};
    pthread_mutex_unlock(&lock);
}

static bool is_of_kind(const CUpti_Activity *record, uint32_t kind)
{
    return record->kind == kind ||
           (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2 && kind == CUPTI_ACTIVITY_KIND_MEMCPY);
}

bool windows_contain(const CUpti_Activity *record)
{
    uint32_t correlation = 0, offset = kinds_describe(record->kind)->correlation;
    if (offset)
        memcpy(&correlation, (const char *)record + offset, sizeof(correlation));
    /* Work with no id counts as launched just now. Devices are listed when their kind is enabled.
     */
    int64_t id = correlation ? unwrap(correlation) : latest_id + 1;
    bool is_inside = false;
    pthread_mutex_lock(&lock);
    for (int i = used - 1; i >= 0 && !is_inside; i--)
        is_inside = is_of_kind(record, windows[i].kind) &&
                    (!offset || (id > windows[i].after && id <= windows[i].until));
    pthread_mutex_unlock(&lock);
    return is_inside;
}

void windows_forget(void)
{
    pthread_mutex_lock(&lock);
    used = 0;
    latest_id = 0;
    pthread_mutex_unlock(&lock);
}
