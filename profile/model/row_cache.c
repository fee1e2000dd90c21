#include "profile/model/row_cache.h"

#include <unistd.h>

void row_cache_forget_rows(struct row_cache *cache)
{
    arrfree(cache->rows);
    arrfree(cache->devices);
}

void row_cache_close_files(struct row_cache *cache, bool closes_temporary)
{
    struct map_entry *entries = map_entries(&cache->descriptors);
    array_for_each (entry, entries) {
        if (entry->key != TEMPORARY_ROW_FILE || closes_temporary) {
            close((int)entry->value);
            map_remove(&cache->descriptors, entry->key);
        }
    }
    arrfree(entries);
}

void row_cache_free(struct row_cache *cache)
{
    row_cache_close_files(cache, true);
    map_free(&cache->descriptors);
    row_cache_forget_rows(cache);
    free(cache);
}
