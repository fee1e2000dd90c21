/* A ring is a chain of blocks from one fixed pool: its thread adds blocks at the tail and the
 * writer returns them from the head. So a busy thread can use the whole pool, while the memory used
 * stays the same however many threads there are. */
#include "tape/rings.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BLOCK_WORDS = 1023,
    BLOCK_COUNT = 2560, /* 20 MiB in all */
    RING_COUNT = 2048,
    PREFETCH_BYTES = 256,
    IDLE_DRAINS_BEFORE_PROBE = 4,
    /* Covers the moment between a thread setting `writing` and other cores seeing it. */
    WATERMARK_MARGIN_NS = 1000000,
};

/* Blocks are known by their index plus one, so that 0 is none. */
struct block {
    _Atomic uint32_t used; /* words; stored after the record that it publishes */
    _Atomic uint32_t next; /* in a ring, set once `used` is final; also links the free list */
    int64_t words[BLOCK_WORDS];
};

enum ring_state {
    RING_FREE,
    RING_CLAIMED,
    RING_LIVE
};

struct ring {
    _Alignas(64) _Atomic int state;
    uint32_t thread;
    /* The owning thread's. */
    _Atomic bool writing; /* set from before the clock is read until the record is published */
    bool has_gap;
    struct block *_Atomic tail;
    /* The writer's, once the ring is live. */
    _Alignas(64) struct block *head;
    uint32_t words_read;
    uint32_t idle_drains;
    bool announced;
    int64_t complete_until;
};

static struct block blocks[BLOCK_COUNT];
static struct ring rings[RING_COUNT];
static _Atomic uint32_t blocks_touched, rings_touched;
/* The top of the free list, below a change count that defeats ABA. */
static _Atomic uint64_t free_list;
static _Atomic int64_t dropped;
static _Atomic bool closed;
static int64_t watermark;
static TAPE_THREAD_LOCAL struct ring *own_ring;

static uint64_t with_top(uint64_t list, uint32_t top)
{
    return ((list >> 32) + 1) << 32 | top;
}

static uint32_t number_of(const struct block *block)
{
    return block - blocks + 1;
}

static struct block *take_block(void)
{
    struct block *block = NULL;
    for (uint64_t list = free_list; !block && (uint32_t)list;) {
        struct block *top = &blocks[(uint32_t)list - 1];
        if (atomic_compare_exchange_weak(&free_list, &list, with_top(list, top->next)))
            block = top;
    }
    for (uint32_t touched = blocks_touched; !block && touched < BLOCK_COUNT;) {
        if (atomic_compare_exchange_weak(&blocks_touched, &touched, touched + 1))
            block = &blocks[touched];
    }
    if (block) {
        block->used = 0;
        block->next = 0;
    }
    return block;
}

static void give_back(struct block *block)
{
    uint64_t list = free_list;
    do
        block->next = (uint32_t)list;
    while (!atomic_compare_exchange_weak(&free_list, &list, with_top(list, number_of(block))));
}

static __attribute__((noinline)) struct ring *claim_ring(void)
{
    struct block *block = take_block();
    if (!block)
        return NULL;
    for (uint32_t i = 0; i < RING_COUNT; i++) {
        struct ring *ring = &rings[i];
        int expected = RING_FREE;
        if (ring->state != RING_FREE ||
            !atomic_compare_exchange_strong(&ring->state, &expected, RING_CLAIMED))
            continue;
        for (uint32_t touched = rings_touched; touched <= i;)
            atomic_compare_exchange_weak(&rings_touched, &touched, i + 1);
        ring->thread = syscall(SYS_gettid);
        ring->writing = ring->has_gap = ring->announced = false;
        ring->head = block;
        ring->tail = block;
        ring->words_read = ring->idle_drains = 0;
        ring->complete_until = 0;
        ring->state = RING_LIVE;
        return own_ring = ring;
    }
    give_back(block);
    return NULL;
}

static inline bool append(struct ring *ring, enum tape_kind kind, int64_t time, const void *fields)
{
    size_t words = tape_record_words(kind);
    struct block *block = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    uint32_t used = atomic_load_explicit(&block->used, memory_order_relaxed);
    if (__builtin_expect(used + words > BLOCK_WORDS, 0)) {
        struct block *fresh = take_block();
        if (!fresh)
            return false;
        atomic_store_explicit(&block->next, number_of(fresh), memory_order_release);
        atomic_store_explicit(&ring->tail, fresh, memory_order_relaxed);
        block = fresh;
        used = 0;
    }
    struct tape_record *record = (struct tape_record *)&block->words[used];
    record->kind = kind;
    record->thread = ring->thread;
    record->time = time;
    if (fields)
        memcpy(record->field, fields, tape_layouts[kind].field_count * sizeof(int64_t));
    atomic_store_explicit(&block->used, used + words, memory_order_release);
    /* The writer's core had these lines last. */
    __builtin_prefetch((char *)record + PREFETCH_BYTES, 1, 0);
    if (words > 8)
        __builtin_prefetch((char *)record + PREFETCH_BYTES + 64, 1, 0);
    return true;
}

void tape_put(enum tape_kind kind, const void *fields)
{
    if (atomic_load_explicit(&closed, memory_order_relaxed))
        return;
    struct ring *ring = own_ring ? own_ring : claim_ring();
    /* `writing` is already set only if a signal handler interrupted this function. */
    if (!ring || atomic_load_explicit(&ring->writing, memory_order_relaxed)) {
        dropped++;
        return;
    }
    atomic_store_explicit(&ring->writing, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);

    int64_t time = tape_now();
    if (ring->has_gap)
        ring->has_gap = !append(ring, TAPE_GAP, time, NULL);
    if (ring->has_gap || !append(ring, kind, time, fields)) {
        ring->has_gap = true;
        dropped++;
    }
    atomic_store_explicit(&ring->writing, false, memory_order_release);
}

void tape_rings_set_open(bool open)
{
    closed = !open;
}

bool tape_rings_are_open(void)
{
    return !atomic_load_explicit(&closed, memory_order_relaxed);
}

/* Stops at the first record at or after `until`, so that a busy thread cannot hold the writer.
 * Returns whether there were records. */
static bool drain_ring(struct ring *ring, const struct tape_drain *drain, int64_t until)
{
    bool found = false;
    for (;;) {
        struct block *block = ring->head;
        uint32_t next = atomic_load_explicit(&block->next, memory_order_acquire);
        uint32_t used = atomic_load_explicit(&block->used, memory_order_acquire);
        if (ring->words_read < used && !found) {
            drain->thread(drain->context, ring->thread, !ring->announced);
            found = ring->announced = true;
        }
        while (ring->words_read < used) {
            const struct tape_record *record = (void *)&block->words[ring->words_read];
            drain->record(drain->context, record);
            ring->words_read += tape_record_words(record->kind);
            ring->complete_until = record->time;
        }
        if (!next)
            return found;
        ring->head = &blocks[next - 1];
        ring->words_read = 0;
        give_back(block);
        if (ring->complete_until > until)
            return found;
    }
}

/* Asking the kernel spares us a thread-exit destructor, which other destructors could outlive. */
static bool has_ended(const struct ring *ring)
{
    return syscall(SYS_tgkill, getpid(), ring->thread, 0) != 0 && errno == ESRCH;
}

int64_t tape_rings_drain(const struct tape_drain *drain)
{
    int64_t now = tape_now();
    int64_t complete_until = now - WATERMARK_MARGIN_NS;
    for (uint32_t i = 0; i < rings_touched; i++) {
        struct ring *ring = &rings[i];
        if (ring->state != RING_LIVE)
            continue;
        bool ended = ++ring->idle_drains % IDLE_DRAINS_BEFORE_PROBE == 0 && has_ended(ring);
        bool was_writing = atomic_load_explicit(&ring->writing, memory_order_acquire);
        if (drain_ring(ring, drain, ended ? INT64_MAX : now))
            ring->idle_drains = 0;
        if (ended) {
            give_back(ring->head);
            ring->state = RING_FREE;
        } else if (was_writing && ring->complete_until < complete_until) {
            complete_until = ring->complete_until;
        }
    }
    if (complete_until > watermark)
        watermark = complete_until;
    return watermark;
}

int64_t tape_rings_take_dropped(void)
{
    return atomic_exchange(&dropped, 0);
}

void tape_rings_reset(void)
{
    memset(rings, 0, rings_touched * sizeof(*rings));
    rings_touched = blocks_touched = 0;
    free_list = 0;
    dropped = 0;
    own_ring = NULL;
}
