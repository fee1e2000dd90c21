#include "profile/reduce/host/forward_ops.h"

#include <sys/mman.h>

enum {
    SLOT_COUNT = 1 << 18,
    TABLE_SIZE = SLOT_COUNT * sizeof(struct forward_op),
    MAX_THREADS = 64
};

static struct forward_thread *thread_of(struct forward_ops *ops, uint32_t id)
{
    struct forward_thread *known = array_find(thread, ops->threads, thread->id == id);
    if (known)
        return known;
    /* DataParallel starts new threads for each forward pass. */
    if (arrlen(ops->threads) == MAX_THREADS) {
        struct forward_thread *stalest = ops->threads;
        array_for_each (thread, ops->threads)
            stalest = thread->last_time < stalest->last_time ? thread : stalest;
        munmap(stalest->slots, TABLE_SIZE);
        arrdelswap(ops->threads, stalest - ops->threads);
    }
    /* The slots are mapped, so that only the pages in use cost anything. */
    void *slots =
        mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        return NULL;
    arrput(ops->threads, ((struct forward_thread){.id = id, .slots = slots}));
    return &arrlast(ops->threads);
}

void forward_ops_add(struct forward_ops *ops, const struct tape_record *begin, struct forward_op op)
{
    struct forward_thread *thread = thread_of(ops, begin->thread);
    if (!thread)
        return;
    thread->last_time = begin->time;
    op.sequence_plus_one = (uint32_t)begin->span_begin.sequence + 1;
    thread->slots[begin->span_begin.sequence % SLOT_COUNT] = op;
    if (begin->span_begin.framework_thread)
        thread->framework_id = begin->span_begin.framework_thread;
}

static const struct forward_op *find_on(const struct forward_thread *thread, int64_t sequence)
{
    const struct forward_op *op = &thread->slots[sequence % SLOT_COUNT];
    return op->sequence_plus_one == (uint32_t)sequence + 1 ? op : NULL;
}

const struct forward_op *forward_ops_find(struct forward_ops *ops,
                                          const struct tape_span_begin *backward, uint32_t *id)
{
    if (backward->sequence < 0 || !backward->framework_thread)
        return NULL;
    /* Traces do not say which thread has which framework id, but a unique match does. */
    struct forward_thread *match = NULL;
    int matches = 0;
    array_for_each (thread, ops->threads) {
        *id = thread->id;
        if (thread->framework_id == backward->framework_thread)
            return find_on(thread, backward->sequence);
        if (!thread->framework_id && find_on(thread, backward->sequence)) {
            match = thread;
            matches++;
        }
    }
    if (matches != 1)
        return NULL;
    match->framework_id = backward->framework_thread;
    *id = match->id;
    return find_on(match, backward->sequence);
}

void forward_ops_free(struct forward_ops *ops)
{
    array_for_each (thread, ops->threads)
        munmap(thread->slots, TABLE_SIZE);
    arrfree(ops->threads);
}
