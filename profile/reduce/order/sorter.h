/* Merges the threads of a tape, each in its own order, into one stream in time order. */
#pragma once

#include "profile/base/heap.h"
#include "profile/base/map.h"
#include "profile/reduce/order/queue.h"

struct sorter {
    struct thread_queue {
        uint32_t thread;
        struct queue records;
    } * threads;
    int64_t *unused;           /* indexes of the empty queues */
    struct map indexes;        /* of the other queues, by thread */
    struct heap_item *by_time; /* the same, by the time of their first record */
    int64_t recent;            /* the index last added to */
    int64_t waiting;           /* records, in all queues */
};

void sorter_add(struct sorter *sorter, const struct tape_record *record);

/* Passes on, in order, each record with a time before `until`. */
void sorter_release(struct sorter *sorter, int64_t until,
                    void (*receive)(void *context, struct tape_record *record), void *context);

void sorter_free(struct sorter *sorter);
