/* A hash map from integers to integers. A zeroed one is empty. The reducer uses several for each
 * record, and stb_ds's maps took a third of its time. */
#pragma once

#include "profile/base/containers.h"

struct map_entry {
    int64_t key, value;
};

/* It uses open addressing and is at most half full. A key of 0 marks a free slot, so that key is
 * stored apart. */
struct map {
    struct map_entry *slots;
    uint64_t mask, used;
    bool has_zero;
    int64_t zero_value;
};

int64_t map_get(const struct map *map, int64_t key, int64_t absent);
void map_put(struct map *map, int64_t key, int64_t value);
/* Adds to the key's value, which starts at 0, and returns the sum. It wraps if it must. */
int64_t map_add(struct map *map, int64_t key, int64_t amount);
/* Returns the key's value, which becomes `value` if it has none. No value may be negative. */
int64_t map_get_or_put(struct map *map, int64_t key, int64_t value);
void map_remove(struct map *map, int64_t key);
/* Removes the key, and returns the value that it had. */
int64_t map_take(struct map *map, int64_t key, int64_t absent);
int64_t map_size(const struct map *map);

/* These two return an array that the caller frees: in no order, or with the largest value first. */
struct map_entry *map_entries(const struct map *map);
struct map_entry *map_entries_by_value(const struct map *map);

/* Empties the map, and keeps its memory if that is small. */
void map_clear(struct map *map);

/* Leaves the map empty and usable. */
void map_free(struct map *map);

/* Makes one key from two numbers of at most 32 bits. */
static inline int64_t pair_key(int64_t high, int64_t low)
{
    return (int64_t)((uint64_t)high << 32 | (uint32_t)low);
}

/* Points at the element that the map `indexes` has for the key, first adding the last argument as
 * that element if there is none. */
#define array_at_key(array, indexes, key, ...)                                                     \
    ({                                                                                             \
        int64_t index_ = map_get_or_put((indexes), (key), arrlen(array));                          \
        if (index_ == arrlen(array))                                                               \
            arrput((array), (__VA_ARGS__));                                                        \
        &(array)[index_];                                                                          \
    })

/* A key that is made of two numbers of any size. Two pairs hardly ever get the same one. */
static inline int64_t mixed_key(int64_t first, int64_t second)
{
    uint64_t mixed = (uint64_t)first * UINT64_C(0x9e3779b97f4a7c15);
    return (int64_t)(((mixed ^ mixed >> 29) + (uint64_t)second) & INT64_MAX);
}
