#include "profile/model/row_cache.h"

#include <unistd.h>

void row_cache_clear(struct row_cache *cache, bool closes_temporary)
{
    arrfree(cache->rows);
    arrfree(cache->devices);
    struct map_entry *entries = map_entries(&cache->descriptors);
    map_free(&cache->descriptors);
    array_for_each (entry, entries) {
        if (entry->key == TEMPORARY_ROW_FILE && !closes_temporary)
            map_put(&cache->descriptors, entry->key, entry->value);
        else
            close((int)entry->value);
    }
    arrfree(entries);
}
