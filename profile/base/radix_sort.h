/* Sorts long arrays by an integer key, in linear time and with a spare copy of the array. With
 * qsort(), sorting would take a quarter of a large profile's time. */
#pragma once

#include "profile/base/containers.h"

/* The sort is stable, and its key is the int64_t with which each item starts. */
#define array_sort_by_key(array) radix_sort((array), arrlenu(array), sizeof(*(array)))

static inline int64_t radix_key(const char *item)
{
    int64_t key;
    memcpy(&key, item, sizeof(key));
    return key;
}

/* This is inline so that the size of an item is a constant. */
static inline __attribute__((always_inline)) void radix_sort(void *items, size_t count, size_t size)
{
    char *from = items;
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        lowest = MIN(lowest, radix_key(from + i * size));
        highest = MAX(highest, radix_key(from + i * size));
    }
    if (lowest >= highest)
        return;
    char *spare = must_malloc(count * size), *to = spare;
    uint64_t base = lowest, range = highest - base;
    for (int shift = 0; shift < 64 && range >> shift; shift += 8) {
        size_t places[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            places[(uint8_t)((radix_key(from + i * size) - base) >> shift) + 1]++;
        for (size_t digit = 1; digit < COUNT_OF(places); digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++) {
            uint8_t digit = (radix_key(from + i * size) - base) >> shift;
            memcpy(to + places[digit]++ * size, from + i * size, size);
        }
        char *sorted = to;
        to = from;
        from = sorted;
    }
    if (from == spare)
        memcpy(items, spare, count * size);
    free(spare);
}
