#include "tests/hardware/probes/loans.h"

#include "tests/hardware/probes/facts.h"
#include "tests/hardware/probes/timing.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#define SECOND_NS (1000 * NS_PER_MS)
/* Only the pages that are used take memory. */
#define ARENA_BYTES ((size_t)2 << 30)

/* A buffer of order N has SMALL_BYTES << N bytes. */
enum {
    SMALL_BYTES = 4096,
    MOST_ORDER_BY_RATE = 6,
    LARGE_ORDER = 8,
    REQUESTS_A_SECOND = 500
};

/* Comes right before its buffer. */
struct loan {
    _Alignas(64) struct loan *next_spare;
    int64_t number;
    int order;
};

static _Atomic int64_t outstanding;

/* Guards the rest. CUPTI is never called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *arena;
static size_t arena_used;
static int64_t loan_count;
/* Returned buffers are used again, so that the memory probes see CUPTI's growth and not ours. */
static struct loan *spares[LARGE_ORDER + 1];

/* The last second's bytes set the size, and it doubles at once if requests come far too often. */
static int order_by_rate(void)
{
    static int64_t began_ns, bytes, requests;
    static int order;
    int64_t now = now_ns(CLOCK_MONOTONIC);
    if (now - began_ns >= SECOND_NS) {
        int64_t wanted_bytes = bytes / REQUESTS_A_SECOND * SECOND_NS / (now - began_ns);
        order = 0;
        while (order < MOST_ORDER_BY_RATE && SMALL_BYTES << order < wanted_bytes)
            order++;
        began_ns = now;
        bytes = requests = 0;
    } else if (++requests % (2 * REQUESTS_A_SECOND) == 0) {
        order = MIN(order + 1, MOST_ORDER_BY_RATE);
    }
    bytes += SMALL_BYTES << order;
    return order;
}

static struct loan *new_loan(size_t bytes)
{
    if (!arena)
        arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED)
        give_up("lending a buffer", strerror(errno));
    struct loan *loan = (void *)(arena + arena_used);
    arena_used += sizeof(*loan) + bytes;
    if (arena_used > ARENA_BYTES)
        give_up("lending a buffer", "CUPTI holds 2 GiB of them");
    return loan;
}

uint8_t *loans_lend(enum buffer_sizes sizes, size_t *bytes)
{
    pthread_mutex_lock(&lock);
    int order = sizes == BUFFERS_LARGE ? LARGE_ORDER : 0;
    if (sizes == BUFFERS_BY_RATE)
        order = order_by_rate();
    *bytes = (size_t)SMALL_BYTES << order;
    struct loan *loan = spares[order] ? spares[order] : new_loan(*bytes);
    spares[order] = loan->next_spare;
    *loan = (struct loan){.number = ++loan_count, .order = order};
    outstanding++;
    pthread_mutex_unlock(&lock);
    return (uint8_t *)(loan + 1);
}

int64_t loans_number(const uint8_t *buffer)
{
    pthread_mutex_lock(&lock);
    int64_t number = 0;
    if ((uintptr_t)buffer - (uintptr_t)arena < arena_used)
        number = ((const struct loan *)buffer - 1)->number;
    pthread_mutex_unlock(&lock);
    return number;
}

void loans_take_back(uint8_t *buffer)
{
    struct loan *loan = (struct loan *)buffer - 1;
    pthread_mutex_lock(&lock);
    loan->next_spare = spares[loan->order];
    spares[loan->order] = loan;
    outstanding--;
    pthread_mutex_unlock(&lock);
}

int64_t loans_outstanding(void)
{
    return outstanding;
}
