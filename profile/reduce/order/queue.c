#include "profile/reduce/order/queue.h"

#include "profile/base/containers.h"

enum {
    LARGEST_RECORD = sizeof(struct tape_record) / sizeof(int64_t)
};

static void make_room(struct queue *queue)
{
    size_t used = queue->tail - queue->head;
    if (used)
        memmove(queue->words, queue->words + queue->head, used * sizeof(int64_t));
    queue->head = 0;
    queue->tail = used;
    if (2 * (used + LARGEST_RECORD) > queue->capacity) {
        queue->capacity = 2 * (used + 2 * LARGEST_RECORD);
        queue->words = must_realloc(queue->words, queue->capacity * sizeof(int64_t));
    }
}

void queue_push(struct queue *queue, const struct tape_record *record)
{
    if (queue->tail + LARGEST_RECORD > queue->capacity)
        make_room(queue);
    size_t words = tape_record_words(record->kind);
    memcpy(queue->words + queue->tail, record, words * sizeof(int64_t));
    queue->tail += words;
    queue->count++;
}

void queue_free(struct queue *queue)
{
    free(queue->words);
    *queue = (struct queue){0};
}
