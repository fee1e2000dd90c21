/* A binary min-heap, kept in a growable array that starts as NULL and is freed with arrfree(). Its
 * first item has the lowest key, and among equal keys the lowest value. */
#pragma once

#include "profile/base/containers.h"

struct heap_item {
    int64_t key, value;
};

void heap_push(struct heap_item **heap, int64_t key, int64_t value);

/* The heap must not be empty. */
struct heap_item heap_pop(struct heap_item *heap);

/* Gives the first item a new key. */
void heap_change_first(struct heap_item *heap, int64_t key);
