/* A first-in, first-out queue of tape records, each stored at its own size. */
#pragma once

#include "tape/records.h"

struct queue {
    int64_t *words;
    size_t head, tail, capacity;
    int64_t count;
};

void queue_push(struct queue *queue, const struct tape_record *record);

/* NULL if empty. Valid until the next push. */
static inline struct tape_record *queue_front(const struct queue *queue)
{
    return queue->count ? (struct tape_record *)&queue->words[queue->head] : NULL;
}

static inline void queue_pop(struct queue *queue)
{
    queue->head += tape_record_words(((struct tape_record *)&queue->words[queue->head])->kind);
    queue->count--;
}

void queue_free(struct queue *queue);
