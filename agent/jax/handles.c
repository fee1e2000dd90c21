/* A key lies among the few entries after its hash. All of those are searched, so that removing a
 * key need leave no mark. */
#include "agent/jax/handles.h"

#include "agent/addresses.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    REACH = 24
};

struct handle_entry {
    _Atomic uintptr_t key; /* 0 if the entry is free */
    _Atomic uint64_t value;
};

static bool map_entries(struct handles *table)
{
    size_t size = sizeof(struct handle_entry) << table->bits;
    int saved_errno = errno;
    struct handle_entry *none = NULL;
    void *entries = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (entries != MAP_FAILED && !atomic_compare_exchange_strong(&table->entries, &none, entries))
        munmap(entries, size);
    errno = saved_errno;
    return table->entries;
}

static struct handle_entry *entry_at(const struct handles *table, uintptr_t key, size_t distance)
{
    size_t mask = ((size_t)1 << table->bits) - 1;
    return &table->entries[(hash_address(key, table->bits) + distance) & mask];
}

static struct handle_entry *find(const struct handles *table, uintptr_t key)
{
    if (!table->entries)
        return NULL;
    for (size_t i = 0; key && i < REACH; i++) {
        struct handle_entry *entry = entry_at(table, key, i);
        if (atomic_load_explicit(&entry->key, memory_order_relaxed) == key)
            return entry;
    }
    return NULL;
}

static struct handle_entry *claim(const struct handles *table, uintptr_t key)
{
    for (size_t i = 0; key && i < REACH; i++) {
        struct handle_entry *entry = entry_at(table, key, i);
        uintptr_t none = 0;
        if (!entry->key && atomic_compare_exchange_strong(&entry->key, &none, key))
            return entry;
    }
    return NULL;
}

bool handles_put(struct handles *table, uintptr_t key, uint64_t value)
{
    if (!table->entries && !map_entries(table))
        return false;
    struct handle_entry *entry = find(table, key) ?: claim(table, key);
    if (entry)
        atomic_store_explicit(&entry->value, value, memory_order_release);
    return entry;
}

uint64_t handles_get(const struct handles *table, uintptr_t key)
{
    struct handle_entry *entry = find(table, key);
    return entry ? atomic_load_explicit(&entry->value, memory_order_acquire) : 0;
}

uint64_t handles_take(const struct handles *table, uintptr_t key)
{
    struct handle_entry *entry = find(table, key);
    uint64_t value = entry ? atomic_exchange(&entry->value, 0) : 0;
    if (entry)
        atomic_store_explicit(&entry->key, 0, memory_order_release);
    return value;
}
