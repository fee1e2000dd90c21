#include "profile/base/heap.h"

static bool precedes(struct heap_item a, struct heap_item b)
{
    return a.key != b.key ? a.key < b.key : a.value < b.value;
}

void heap_push(struct heap_item **heap, int64_t key, int64_t value)
{
    struct heap_item item = {key, value};
    arrput(*heap, item);
    int64_t at = arrlen(*heap) - 1;
    for (; at && precedes(item, (*heap)[(at - 1) / 2]); at = (at - 1) / 2)
        (*heap)[at] = (*heap)[(at - 1) / 2];
    (*heap)[at] = item;
}

static void replace_first(struct heap_item *heap, struct heap_item item)
{
    int64_t at = 0, count = arrlen(heap);
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

struct heap_item heap_pop(struct heap_item *heap)
{
    struct heap_item first = heap[0], last = arrpop(heap);
    replace_first(heap, last);
    return first;
}

void heap_change_first(struct heap_item *heap, int64_t key)
{
    replace_first(heap, (struct heap_item){key, heap->value});
}
