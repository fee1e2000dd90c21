#include "profile/reduce/order/sorter.h"

static int64_t open_queue(struct sorter *sorter, const struct tape_record *first)
{
    int64_t index = arrlen(sorter->unused) ? arrpop(sorter->unused) : arrlen(sorter->threads);
    array_at(sorter->threads, index)->thread = first->thread;
    map_put(&sorter->indexes, first->thread, index);
    heap_push(&sorter->by_time, first->time, index);
    return index;
}

void sorter_add(struct sorter *sorter, const struct tape_record *record)
{
    int64_t index = sorter->recent;
    if (!IS_INDEX(index, sorter->threads) || sorter->threads[index].thread != record->thread ||
        !sorter->threads[index].records.count)
        index = map_get(&sorter->indexes, record->thread, -1);
    sorter->recent = index < 0 ? open_queue(sorter, record) : index;
    queue_push(&sorter->threads[sorter->recent].records, record);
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

/* The place in the heap of the first record, among those at or below `at` that have its time. */
static int64_t first_of_equals(const struct sorter *sorter, int64_t at)
{
    const struct heap_item *heap = sorter->by_time;
    int64_t first = at;
    for (int64_t child = 2 * at + 1; child <= 2 * at + 2 && child < arrlen(heap); child++) {
        if (heap[child].key != heap[at].key)
            continue;
        int64_t other = first_of_equals(sorter, child);
        if (precedes(queue_front(&sorter->threads[heap[other].value].records),
                     queue_front(&sorter->threads[heap[first].value].records)))
            first = other;
    }
    return first;
}

void sorter_release(struct sorter *sorter, int64_t until,
                    void (*receive)(void *context, struct tape_record *record), void *context)
{
    struct heap_item *heap = sorter->by_time;
    while (arrlen(heap) && heap->key < until) {
        /* Their keys are equal, so the swap keeps the heap in order of time. */
        int64_t at = first_of_equals(sorter, 0), index = heap[at].value;
        heap[at].value = heap->value;
        heap->value = index;
        struct thread_queue *first = &sorter->threads[index];
        receive(context, queue_front(&first->records));
        queue_pop(&first->records);
        sorter->waiting--;
        if (first->records.count) {
            heap_change_first(heap, queue_front(&first->records)->time);
            continue;
        }
        heap_pop(heap);
        queue_free(&first->records);
        map_remove(&sorter->indexes, first->thread);
        arrput(sorter->unused, index);
    }
}

void sorter_free(struct sorter *sorter)
{
    array_for_each (thread, sorter->threads)
        queue_free(&thread->records);
    arrfree(sorter->threads);
    arrfree(sorter->unused);
    arrfree(sorter->by_time);
    map_free(&sorter->indexes);
}
