#include "profile/reducer/sorter.h"

#include "profile/base/containers.h"

static struct queue *queue_of(struct sorter *sorter, uint32_t thread)
{
    int64_t count = arrlen(sorter->threads), index = sorter->recent;
    if (index >= count || sorter->threads[index].thread != thread) {
        for (index = 0; index < count && sorter->threads[index].thread != thread;)
            index++;
        if (index == count)
            arrput(sorter->threads, (struct thread_queue){.thread = thread});
        sorter->recent = index;
    }
    return &sorter->threads[index].records;
}

void sorter_add(struct sorter *sorter, const struct tape_record *record)
{
    queue_push(queue_of(sorter, record->thread), record);
    sorter->waiting++;
}

/* Ties are broken by content alone, so the order of arrival cannot show. */
static bool precedes(const struct tape_record *a, const struct tape_record *b)
{
    if (a->time != b->time)
        return a->time < b->time;
    if (a->kind == TAPE_BLOCK && b->kind == TAPE_BLOCK && a->block.device == b->block.device)
        return a->block.sequence < b->block.sequence;
    /* What CUPTI delivers follows the call that caused it. */
    bool a_follows = a->kind == TAPE_WORK || a->kind == TAPE_DRIVER_MEMORY;
    bool b_follows = b->kind == TAPE_WORK || b->kind == TAPE_DRIVER_MEMORY;
    return a_follows != b_follows ? b_follows : a->thread < b->thread;
}

void sorter_release(struct sorter *sorter, int64_t until,
                    void (*receive)(void *context, struct tape_record *record), void *context)
{
    while (arrlen(sorter->threads)) {
        struct thread_queue *first = sorter->threads;
        for (struct thread_queue *other = first + 1;
             other < sorter->threads + arrlen(sorter->threads); other++) {
            if (precedes(queue_front(&other->records), queue_front(&first->records)))
                first = other;
        }
        struct tape_record *record = queue_front(&first->records);
        if (record->time >= until)
            return;
        receive(context, record);
        queue_pop(&first->records);
        sorter->waiting--;
        if (!first->records.count) {
            queue_free(&first->records);
            arrdelswap(sorter->threads, first - sorter->threads);
        }
    }
}

void sorter_free(struct sorter *sorter)
{
    array_for_each (thread, sorter->threads)
        queue_free(&thread->records);
    arrfree(sorter->threads);
}
