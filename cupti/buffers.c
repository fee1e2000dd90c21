#include "cupti/buffers.h"

#include "cupti/activity.h"
#include "cupti/backlog.h"
#include "cupti/pool.h"
#include "cupti/sharing/relay.h"
#include "cupti/sharing/windows.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/threads.h"
#include "tape/warnings.h"

#include <errno.h>
#include <stdatomic.h>

#define SECOND_NS INT64_C(1000000000)

enum {
    /* A page holds 16 to 19 kernels, depending on the release. */
    MOST_BUFFERS_A_SECOND = 500,
    /* With longer between two requests, launches are rare now, whatever the last second had. */
    LONGEST_BUSY_GAP_NS = 10000000,
    /* A million records can be waiting for the GPU before we decline a buffer. */
    MOST_MIB = 256,
    WAIT_FOR_WRITER_MS = 500,
};

static _Atomic bool is_recording = true;

/* Threads that race here only blur the estimate. */
static struct {
    _Atomic int64_t began, last_request;
    _Atomic int requests, pages_lent;
    _Atomic int pages; /* of the next buffer; 0 at first */
} second;

static int pages_for(int64_t pages_a_second)
{
    int pages = 1;
    while (pages < POOL_MOST_PAGES && (int64_t)pages * MOST_BUFFERS_A_SECOND < pages_a_second)
        pages *= 2;
    return pages;
}

/* Buffers grow only while launches stay frequent, since a large one that is left over from a burst
 * would take minutes to fill with slow kernels. */
static int choose_pages(void)
{
    int64_t now = tape_now(), elapsed = now - second.began;
    if (elapsed >= SECOND_NS || !second.pages) {
        second.began = now;
        second.requests = 0;
        second.pages = pages_for(atomic_exchange(&second.pages_lent, 0) * SECOND_NS /
                                 (elapsed > SECOND_NS ? elapsed : SECOND_NS));
    }
    int pages = second.pages;
    if (++second.requests % (2 * MOST_BUFFERS_A_SECOND) == 0 && pages < POOL_MOST_PAGES)
        second.pages = 2 * pages;
    if (now - atomic_exchange(&second.last_request, now) > LONGEST_BUSY_GAP_NS)
        pages = 1;
    second.pages_lent += pages;
    return pages;
}

/* Declining a buffer drops records, which CUPTI counts. But before 12.9 it crashes the job, and the
 * job's own profiler must not lose records to a limit of ours. */
static void on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    bool may_decline = cupti.version >= CUPTI_VERSION_12_9 && !relay_is_tracing();
    int pages = choose_pages();
    *buffer = pool_lend(pages, may_decline ? MOST_MIB : POOL_MOST_MIB, is_recording);
    if (!*buffer && pages > 1)
        *buffer = pool_lend(pages = 1, MOST_MIB, is_recording);
    *size = *buffer ? (size_t)pages * POOL_PAGE_BYTES : 0;
    *max_records = 0;
}

/* The records behind a long kernel all come at once, and would overflow the rings. This is CUPTI's
 * own thread, which launches do not wait for. A stalled disk holds it up only once. */
static void await_room(void)
{
    static _Atomic bool is_writer_stalled;
    if (tape_rings_are_half_full() && !is_writer_stalled)
        tape_recorder_catch_up(WAIT_FOR_WRITER_MS);
    is_writer_stalled = tape_rings_are_half_full();
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_size)
{
    (void)context, (void)stream, (void)size;
    struct loan loan;
    /* Anything else is another client's. */
    if (!pool_receive(buffer, &loan))
        return;
    int saved_errno = errno;
    if (loan.is_for_us) {
        await_room();
        activity_record_buffer(buffer, valid_size, loan.hold, relay_has_client());
    }
    if (loan.hold.at)
        tape_put(TAPE_HELD_BUFFERS, &(struct tape_held_buffers){loan.hold.at, -1});
    relay_take(buffer, valid_size, &loan);
    pool_release(buffer);
    relay_pass_on();
    errno = saved_errno;
}

CUptiResult buffers_register(void)
{
    /* From 13.0 each thread would hold a buffer of its own, however few records it has, and a
     * server may start a thread for each request. Releases before 12.3 refuse the attribute. */
    uint8_t is_per_thread = false;
    size_t size = sizeof(is_per_thread);
    cupti.ActivitySetAttribute((CUpti_ActivityAttribute)CUPTI_PER_THREAD_BUFFERS, &size,
                               &is_per_thread);
    return buffers_register_again();
}

CUptiResult buffers_register_again(void)
{
    return cupti.ActivityRegisterCallbacks(on_request, on_complete);
}

void buffers_set_recording(bool is_on)
{
    is_recording = is_on;
}

static bool poll(int64_t serial, int limit_ms, bool flushes)
{
    for (int waited = 0; pool_oldest_serial() <= serial; waited++) {
        if (waited > limit_ms)
            return false;
        if (waited)
            tape_sleep_ms(1);
        if (flushes)
            cupti.ActivityFlushAll(0);
    }
    return true;
}

bool buffers_drain(int limit_ms)
{
    /* CUPTI may have records for which it has not yet asked for a buffer. */
    cupti.ActivityFlushAll(0);
    return poll(pool_newest_serial(), limit_ms, true);
}

bool buffers_await(int64_t serial, int limit_ms)
{
    return poll(serial, limit_ms, false);
}

void buffers_note_held(void)
{
    uint32_t last_id = windows_latest_id();
    int64_t now = tape_now();
    int count = pool_mark_held(now - TAPE_HELD_AFTER_NS, (struct hold){now, last_id});
    if (count)
        tape_put(TAPE_HELD_BUFFERS, &(struct tape_held_buffers){now, count});
}

void buffers_clear_backlog(void)
{
    static struct backlog_watch watch;
    struct backlog now = {tape_now(), pool_oldest_serial(), pool_newest_serial(),
                          pool_lent_bytes()};
    /* The job's own profiler must not lose a kernel to us. */
    if (!relay_is_tracing() && backlog_needs_forced_flush(&watch, now))
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

void buffers_count_dropped(void)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) != CUPTI_SUCCESS)
        return;
    relay_count_dropped(dropped);
    if (is_recording)
        tape_count_loss("cupti_records_dropped", (int64_t)dropped);
}
