/* A first-in, first-out queue of tape records, each stored at its own size. A zeroed one is empty.
 * It is a chain of blocks, so a record is never moved however long it waits. */
#pragma once

#include "tape/records.h"

struct queue_block {
    struct queue_block *next;
    size_t used, capacity; /* in words */
    int64_t words[];
};

struct queue {
    struct queue_block *first, *last;
    size_t head; /* in the first block */
    int64_t count;
};

void queue_push(struct queue *queue, const struct tape_record *record);

/* NULL if empty. Valid until it is popped. */
static inline struct tape_record *queue_front(const struct queue *queue)
{
    return queue->count ? (struct tape_record *)&queue->first->words[queue->head] : NULL;
}

void queue_pop(struct queue *queue);
void queue_free(struct queue *queue);
