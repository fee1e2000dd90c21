#include "profile/reduce/device/call_ids.h"

enum {
    /* The records of one buffer come in no order. */
    NEAR_CURSOR = 32
};

static bool is_above_all(const struct call_ids *ids, int64_t id)
{
    return ids->first == arrlen(ids->rising) || id > arrlast(ids->rising).key;
}

void call_ids_put(struct call_ids *ids, int64_t id, int64_t serial)
{
    if (!is_above_all(ids, id)) {
        map_put(&ids->others, id, serial);
        return;
    }
    arrput(ids->rising, ((struct map_entry){id, serial}));
    if (map_size(&ids->others))
        map_remove(&ids->others, id);
}

int64_t call_ids_get(struct call_ids *ids, int64_t id)
{
    int64_t serial = map_size(&ids->others) ? map_get(&ids->others, id, -1) : -1;
    if (serial >= 0 || is_above_all(ids, id))
        return serial;
    const struct map_entry *rising = ids->rising;
    int64_t low = ids->cursor - NEAR_CURSOR, high = ids->cursor + NEAR_CURSOR;
    if (low < ids->first || low >= arrlen(rising) || rising[low].key > id)
        low = ids->first;
    if (high < low || high >= arrlen(rising) || rising[high].key < id)
        high = arrlen(rising) - 1;
    ids->cursor = low + bisect(i, high - low, rising[low + i].key < id);
    return rising[ids->cursor].key == id ? rising[ids->cursor].value : -1;
}

void call_ids_forget(struct call_ids *ids, int64_t id, int64_t serial)
{
    if (map_size(&ids->others) && map_get(&ids->others, id, serial) < serial)
        map_remove(&ids->others, id);
    while (ids->first < arrlen(ids->rising) && ids->rising[ids->first].value < serial)
        ids->first++;
    if (ids->first && 2 * ids->first >= arrlen(ids->rising)) {
        arrdeln(ids->rising, 0, ids->first);
        ids->first = 0;
    }
}

struct map call_ids_from(const struct call_ids *ids, int64_t serial)
{
    struct map all = {0};
    array_for_each (entry, ids->rising) {
        if (entry->value >= serial)
            map_put(&all, entry->key, entry->value);
    }
    struct map_entry *others = map_entries(&ids->others);
    array_for_each (entry, others)
        map_put(&all, entry->key, entry->value);
    arrfree(others);
    return all;
}

void call_ids_free(struct call_ids *ids)
{
    arrfree(ids->rising);
    map_free(&ids->others);
    *ids = (struct call_ids){0};
}
