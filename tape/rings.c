/* A ring is a chain of blocks from one fixed pool: its thread adds blocks at the tail and the
 * writer returns them from the head. So a busy thread can use the whole pool, while the memory used
 * stays the same however many threads there are. A new thread takes over the ring of one that has
 * ended, so threads may come and go faster than the writer looks at them. */
#include "tape/rings.h"

#include "tape/words.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BLOCK_WORDS = 1023,
    BLOCK_COUNT = 2560, /* 20 MiB in all */
    PREFETCH_BYTES = 256,
    IDLE_DRAINS_BEFORE_PROBE = 4,
    PROBES_BY_A_NEW_THREAD = 16,
    /* Covers the moment between a thread setting `writing` and other cores seeing it. */
    WATERMARK_MARGIN_NS = 1000000,
};

/* Blocks are known by their index plus one, so that 0 is none. */
struct block {
    _Atomic uint32_t used; /* words; stored after the record that it publishes */
    _Atomic uint32_t next; /* in a ring, set once `used` is final; also links the free list */
    int64_t words[BLOCK_WORDS];
};

/* The owners that are no threads. */
enum {
    RING_FREE = 0,
    RING_CHANGING = -1, /* is being set up or given back */
};

struct ring {
    _Alignas(64) _Atomic pid_t owner;
    _Atomic pid_t process; /* the child of a vfork shares the rings, but sees none of the threads */
    /* The owning thread's. */
    _Atomic bool writing; /* set from before the clock is read until the record is published */
    bool has_gap;
    int64_t last_time;
    struct block *_Atomic tail;
    _Atomic int64_t last_span, last_launch, last_call; /* as in struct tape_progress */
    /* The writer's, once the ring is live. */
    _Alignas(64) struct block *head;
    uint32_t words_read;
    uint32_t idle_drains;
    uint32_t last_thread; /* whose record was read last, or 0 */
    int64_t complete_until;
};

static struct block blocks[BLOCK_COUNT];
static struct ring rings[TAPE_RING_COUNT];
static _Atomic uint32_t blocks_touched, rings_touched;
/* Beyond the one that each ring always has. */
static _Atomic int32_t filled_blocks;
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

/* Asking the kernel spares us a thread-exit destructor, which other destructors could outlive. */
static bool has_ended(pid_t process, pid_t thread)
{
    return syscall(SYS_tgkill, process, thread, 0) != 0 && errno == ESRCH;
}

/* Our records follow those that the last owner left, and each says whose it is. */
static struct ring *take_over_ring(pid_t thread)
{
    static _Atomic uint32_t cursor;
    uint32_t count = rings_touched;
    pid_t process = getpid();
    for (uint32_t i = 0; i < count && i < PROBES_BY_A_NEW_THREAD; i++) {
        struct ring *ring = &rings[cursor++ % count];
        pid_t owner = ring->owner;
        if (owner > 0 && ring->process == process && has_ended(process, owner) &&
            atomic_compare_exchange_strong(&ring->owner, &owner, thread)) {
            /* Reading this is what orders us after the last owner's writes. */
            atomic_exchange(&ring->writing, false);
            return ring;
        }
    }
    return NULL;
}

static struct ring *take_free_ring(pid_t thread)
{
    struct block *block = take_block();
    if (!block)
        return NULL;
    for (uint32_t i = 0; i < TAPE_RING_COUNT; i++) {
        struct ring *ring = &rings[i];
        pid_t expected = RING_FREE;
        if (ring->owner != RING_FREE ||
            !atomic_compare_exchange_strong(&ring->owner, &expected, RING_CHANGING))
            continue;
        for (uint32_t touched = rings_touched; touched <= i;)
            atomic_compare_exchange_weak(&rings_touched, &touched, i + 1);
        ring->writing = ring->has_gap = false;
        ring->head = block;
        ring->tail = block;
        ring->words_read = ring->idle_drains = 0;
        ring->complete_until = 0;
        ring->process = getpid();
        ring->owner = thread;
        return ring;
    }
    give_back(block);
    return NULL;
}

static __attribute__((noinline)) struct ring *claim_ring(void)
{
    /* Probing takes system calls, which a thread that found no ring must not pay for each event. */
    static TAPE_THREAD_LOCAL pid_t refused;
    int saved_errno = errno;
    pid_t thread = (pid_t)syscall(SYS_gettid);
    struct ring *ring = refused == thread ? NULL : take_over_ring(thread);
    errno = saved_errno;
    ring = ring ? ring : take_free_ring(thread);
    refused = ring ? 0 : thread;
    if (ring)
        ring->last_span = ring->last_launch = ring->last_call = 0;
    return own_ring = ring;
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
        filled_blocks++;
        atomic_store_explicit(&block->next, number_of(fresh), memory_order_release);
        atomic_store_explicit(&ring->tail, fresh, memory_order_relaxed);
        block = fresh;
        used = 0;
    }
    struct tape_record *record = (struct tape_record *)&block->words[used];
    record->kind = kind;
    record->thread = (uint32_t)atomic_load_explicit(&ring->owner, memory_order_relaxed);
    record->time = time;
    if (fields)
        tape_copy_words(record->field, fields, tape_layouts[kind].field_count);
    atomic_store_explicit(&block->used, used + words, memory_order_release);
    /* The writer's core had these lines last. */
    __builtin_prefetch((char *)record + PREFETCH_BYTES, 1, 0);
    if (words > 8)
        __builtin_prefetch((char *)record + PREFETCH_BYTES + 64, 1, 0);
    return true;
}

static inline void note_progress(struct ring *ring, enum tape_kind kind, int64_t time,
                                 const void *fields)
{
    if (kind == TAPE_SPAN_BEGIN) {
        atomic_store_explicit(&ring->last_span, time, memory_order_relaxed);
    } else if (kind == TAPE_CALL_END) {
        atomic_store_explicit(&ring->last_call, time, memory_order_relaxed);
    } else if (kind == TAPE_CALL_BEGIN) {
        atomic_store_explicit(&ring->last_call, INT64_MAX, memory_order_relaxed);
        if (tape_call_launches(fields))
            atomic_store_explicit(&ring->last_launch, time, memory_order_relaxed);
    } else if (kind == TAPE_COMPILED_OP) {
        /* For several GPUs, XLA launches on threads of its own while the job's thread waits. */
        atomic_store_explicit(&ring->last_launch, time, memory_order_relaxed);
    }
}

bool tape_rings_progress(uint32_t index, struct tape_progress *progress)
{
    if (index >= rings_touched)
        return false;
    const struct ring *ring = &rings[index];
    pid_t owner = ring->owner;
    *progress = owner > 0 ? (struct tape_progress){owner, ring->last_span, ring->last_launch,
                                                   ring->last_call}
                          : (struct tape_progress){0};
    return true;
}

bool tape_put_unless_after(int64_t silence_ns, enum tape_kind kind, const void *fields)
{
    if (atomic_load_explicit(&closed, memory_order_relaxed))
        return true;
    struct ring *ring = own_ring ? own_ring : claim_ring();
    /* `writing` is already set only if a signal handler interrupted this function. */
    if (!ring || atomic_load_explicit(&ring->writing, memory_order_relaxed)) {
        dropped++;
        return true;
    }
    atomic_store_explicit(&ring->writing, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);

    int64_t time = tape_now();
    int64_t last_call = atomic_load_explicit(&ring->last_call, memory_order_relaxed);
    bool is_soon = time - (kind == TAPE_CALL_BEGIN ? last_call : ring->last_time) <= silence_ns;
    ring->last_time = time;
    if (is_soon) {
        note_progress(ring, kind, time, fields);
        if (ring->has_gap)
            ring->has_gap = !append(ring, TAPE_GAP, time, NULL);
        if (ring->has_gap || !append(ring, kind, time, fields)) {
            ring->has_gap = true;
            dropped++;
        }
    }
    atomic_store_explicit(&ring->writing, false, memory_order_release);
    return is_soon;
}

void tape_put(enum tape_kind kind, const void *fields)
{
    tape_put_unless_after(INT64_MAX, kind, fields);
}

void tape_rings_set_open(bool open)
{
    closed = !open;
}

bool tape_rings_are_open(void)
{
    return !atomic_load_explicit(&closed, memory_order_relaxed);
}

bool tape_rings_are_half_full(void)
{
    return filled_blocks > BLOCK_COUNT / 2;
}

/* Hands over the start of a run of one thread's records, of which `first` is the first. */
static void announce(struct ring *ring, const struct tape_drain *drain,
                     const struct tape_record *first)
{
    uint32_t last = ring->last_thread;
    ring->last_thread = first->thread;
    /* By now its id may be that of a new thread. */
    if (last && last != first->thread && has_ended(getpid(), (pid_t)last))
        drain->record(drain->context,
                      &(struct tape_record){TAPE_THREAD_END, last, .time = first->time});
    drain->thread(drain->context, first->thread, last != first->thread);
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
        while (ring->words_read < used) {
            const struct tape_record *record = (void *)&block->words[ring->words_read];
            if (!found || record->thread != ring->last_thread)
                announce(ring, drain, record);
            found = true;
            drain->record(drain->context, record);
            ring->words_read += tape_record_words(record->kind);
            ring->complete_until = record->time;
        }
        if (!next)
            return found;
        ring->head = &blocks[next - 1];
        ring->words_read = 0;
        give_back(block);
        filled_blocks--;
        if (ring->complete_until > until)
            return found;
    }
}

int64_t tape_rings_drain(const struct tape_drain *drain)
{
    int64_t now = tape_now();
    int64_t complete_until = now - WATERMARK_MARGIN_NS;
    for (uint32_t i = 0; i < rings_touched; i++) {
        struct ring *ring = &rings[i];
        pid_t owner = ring->owner;
        if (owner <= 0)
            continue;
        bool ended = ++ring->idle_drains % IDLE_DRAINS_BEFORE_PROBE == 0 &&
                     has_ended(getpid(), owner) &&
                     atomic_compare_exchange_strong(&ring->owner, &owner, RING_CHANGING);
        bool was_writing = atomic_load_explicit(&ring->writing, memory_order_acquire);
        if (drain_ring(ring, drain, ended ? INT64_MAX : now))
            ring->idle_drains = 0;
        if (ended) {
            give_back(ring->head);
            ring->owner = RING_FREE;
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
    filled_blocks = 0;
    free_list = 0;
    dropped = 0;
    own_ring = NULL;
}
