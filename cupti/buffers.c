#include "cupti/buffers.h"

#include "cupti/activity.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    BUFFER_SIZE = 1 << 20,
    POOL_COUNT = 14,
    BUFFERS_PER_THREAD = 2, /* one that fills, and one on its way back */
    MAX_COUNT_FOR_THREADS = 256,
    MAX_COUNT = 1024
};

/* The lowest free buffer is lent first, so most pages are never touched. */
static _Alignas(4096) uint8_t pool[POOL_COUNT][BUFFER_SIZE];
static uint8_t *_Atomic extras[MAX_COUNT - POOL_COUNT];
static _Atomic bool is_lent[MAX_COUNT];
static _Atomic int lent_count;

static uint8_t *buffer_at(int index)
{
    return index < POOL_COUNT ? pool[index] : extras[index - POOL_COUNT];
}

static uint8_t *map_extra(int index)
{
    int saved_errno = errno;
    void *buffer =
        mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
    if (buffer == MAP_FAILED)
        return NULL;
    extras[index - POOL_COUNT] = buffer;
    tape_put(TAPE_EXTRA_BUFFER, &(struct tape_extra_buffer){BUFFER_SIZE});
    return buffer;
}

/* Declining a buffer drops records, which CUPTI counts; but before 12.9 it crashes the job. From
 * 13.0 each thread holds a buffer of its own, however few records it has. */
static int most_lent(void)
{
    static _Atomic int threads;
    static TAPE_THREAD_LOCAL bool is_counted;
    if (cupti.version < CUPTI_VERSION_12_9)
        return MAX_COUNT;
    if (!is_counted && threads < MAX_COUNT_FOR_THREADS / BUFFERS_PER_THREAD)
        threads++;
    is_counted = true;
    int needed = BUFFERS_PER_THREAD * threads;
    return needed > POOL_COUNT ? needed : POOL_COUNT;
}

void buffers_on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    int limit = most_lent(), index = 0;
    while (index < limit && (is_lent[index] || atomic_exchange(&is_lent[index], true)))
        index++;
    *buffer = index < limit ? buffer_at(index) : NULL;
    if (!*buffer && index < limit)
        *buffer = map_extra(index);
    *size = *buffer ? BUFFER_SIZE : 0;
    *max_records = 0;
    lent_count += *buffer != NULL;
}

void buffers_on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                         size_t valid_size)
{
    (void)context, (void)stream, (void)size;
    int index = 0;
    while (index < MAX_COUNT && buffer_at(index) != buffer)
        index++;
    /* Anything else is another client's. */
    if (!buffer || index == MAX_COUNT)
        return;
    int saved_errno = errno;
    activity_record_buffer(buffer, valid_size);
    is_lent[index] = false;
    lent_count--;
    errno = saved_errno;
}

int buffers_lent(void)
{
    return lent_count;
}

void buffers_count_dropped(void)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_SUCCESS)
        tape_count_loss("cupti_records_dropped", (int64_t)dropped);
}
