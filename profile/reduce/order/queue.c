#include "profile/reduce/order/queue.h"

#include "profile/base/containers.h"
#include "tape/words.h"

enum {
    LARGEST_RECORD = sizeof(struct tape_record) / sizeof(int64_t),
    /* Blocks start small, since a job may have thousands of threads with a few records each. */
    SMALLEST_BLOCK = 4 * LARGEST_RECORD,
    LARGEST_BLOCK = 8192,
};

static __attribute__((noinline)) void add_block(struct queue *queue)
{
    size_t capacity = queue->last ? MIN(2 * queue->last->capacity, LARGEST_BLOCK) : SMALLEST_BLOCK;
    struct queue_block *block = must_malloc(sizeof(*block) + capacity * sizeof(int64_t));
    *block = (struct queue_block){.capacity = capacity};
    *(queue->last ? &queue->last->next : &queue->first) = block;
    queue->last = block;
}

void queue_push(struct queue *queue, const struct tape_record *record)
{
    if (!queue->last || queue->last->used + LARGEST_RECORD > queue->last->capacity)
        add_block(queue);
    struct queue_block *block = queue->last;
    size_t words = tape_record_words(record->kind);
    tape_copy_words(&block->words[block->used], record, words);
    block->used += words;
    queue->count++;
}

void queue_pop(struct queue *queue)
{
    struct queue_block *block = queue->first;
    queue->head += tape_record_words(queue_front(queue)->kind);
    queue->count--;
    if (queue->head < block->used)
        return;
    queue->head = block->used = 0;
    if (block->next) {
        queue->first = block->next;
        free(block);
    }
}

void queue_free(struct queue *queue)
{
    for (struct queue_block *block = queue->first, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *queue = (struct queue){0};
}
