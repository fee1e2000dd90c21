/* A map from integers to integers; zeroed, it is empty. The reducer uses several for each record,
 * and with stb_ds's they took a third of its time. */
#ifndef PROFILE_BASE_MAP_H
#define PROFILE_BASE_MAP_H

#include <stdbool.h>
#include <stdint.h>

struct map_entry {
    int64_t key, value;
};

/* Open addressing, at most half full. A key of 0 marks a free slot, so that key is kept apart. */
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
/* The key's value, which becomes `value` if it has none. No value may be negative. */
int64_t map_get_or_put(struct map *map, int64_t key, int64_t value);
void map_remove(struct map *map, int64_t key);
int64_t map_size(const struct map *map);

/* An array, in no order, that the caller frees. */
struct map_entry *map_entries(const struct map *map);

/* The same, largest value first. */
struct map_entry *map_entries_by_value(const struct map *map);

/* Leaves it empty. */
void map_free(struct map *map);

/* One key from two numbers of at most 32 bits. */
static inline int64_t pair_key(int64_t high, int64_t low)
{
    return (int64_t)((uint64_t)high << 32 | (uint32_t)low);
}

#endif
