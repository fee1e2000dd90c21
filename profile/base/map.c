#include "profile/base/map.h"

enum {
    FEWEST_SLOTS = 16
};

static uint64_t home_of(const struct map *map, int64_t key)
{
    uint64_t mixed = (uint64_t)key * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return mixed >> 32 & map->mask;
}

/* Returns the key's slot, or else the free one where it would go. */
static struct map_entry *find(const struct map *map, int64_t key)
{
    uint64_t i = home_of(map, key);
    while (map->slots[i].key && map->slots[i].key != key)
        i = (i + 1) & map->mask;
    return &map->slots[i];
}

int64_t map_get(const struct map *map, int64_t key, int64_t absent)
{
    if (!key)
        return map->has_zero ? map->zero_value : absent;
    const struct map_entry *slot = map->slots ? find(map, key) : NULL;
    return slot && slot->key ? slot->value : absent;
}

static void grow(struct map *map)
{
    struct map_entry *old = map->slots;
    uint64_t old_count = old ? map->mask + 1 : 0, count = MAX(2 * old_count, FEWEST_SLOTS);
    map->slots = must_calloc(count, sizeof(*old));
    map->mask = count - 1;
    for (uint64_t i = 0; i < old_count; i++) {
        if (old[i].key)
            *find(map, old[i].key) = old[i];
    }
    free(old);
}

void map_put(struct map *map, int64_t key, int64_t value)
{
    if (!key) {
        map->has_zero = true;
        map->zero_value = value;
        return;
    }
    if (!map->slots || 2 * map->used > map->mask)
        grow(map);
    struct map_entry *slot = find(map, key);
    map->used += !slot->key;
    *slot = (struct map_entry){key, value};
}

int64_t map_add(struct map *map, int64_t key, int64_t amount)
{
    int64_t sum = (int64_t)((uint64_t)map_get(map, key, 0) + (uint64_t)amount);
    map_put(map, key, sum);
    return sum;
}

int64_t map_get_or_put(struct map *map, int64_t key, int64_t value)
{
    int64_t known = map_get(map, key, -1);
    if (known >= 0)
        return known;
    map_put(map, key, value);
    return value;
}

int64_t map_take(struct map *map, int64_t key, int64_t absent)
{
    int64_t value = !key && map->has_zero ? map->zero_value : absent;
    map->has_zero &= key != 0;
    struct map_entry *slot = key && map->slots ? find(map, key) : NULL;
    if (!slot || !slot->key)
        return value;
    value = slot->value;
    /* Each later entry of the cluster moves into the hole, unless that is before its home. */
    uint64_t hole = slot - map->slots;
    for (uint64_t i = (hole + 1) & map->mask; map->slots[i].key; i = (i + 1) & map->mask) {
        if (((i - home_of(map, map->slots[i].key)) & map->mask) >= ((i - hole) & map->mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].key = 0;
    map->used--;
    return value;
}

void map_remove(struct map *map, int64_t key)
{
    map_take(map, key, 0);
}

int64_t map_size(const struct map *map)
{
    return (int64_t)map->used + map->has_zero;
}

struct map_entry *map_entries(const struct map *map)
{
    struct map_entry *entries = NULL;
    if (map->has_zero)
        arrput(entries, ((struct map_entry){0, map->zero_value}));
    for (uint64_t i = 0; map->slots && i <= map->mask; i++) {
        if (map->slots[i].key)
            arrput(entries, map->slots[i]);
    }
    return entries;
}

static int by_value(const void *a, const void *b)
{
    const struct map_entry *x = a, *y = b;
    return ORDER(y->value, x->value) ?: ORDER(x->key, y->key);
}

struct map_entry *map_entries_by_value(const struct map *map)
{
    struct map_entry *entries = map_entries(map);
    array_sort(entries, by_value);
    return entries;
}

void map_clear(struct map *map)
{
    if (map->mask >= FEWEST_SLOTS)
        map_free(map);
    for (uint64_t i = 0; map->used && i < FEWEST_SLOTS; i++)
        map->slots[i].key = 0;
    map->used = 0;
    map->has_zero = false;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
