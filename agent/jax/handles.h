/* A table from the plugin's handles to what we know of them. It takes no lock and does not
 * allocate. Any thread may use it, but each key belongs to one thread at a time, as its object
 * does.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct handle_entry {
    _Atomic uintptr_t key; /* 0 if the entry is free */
    _Atomic uint64_t value;
};

struct handles {
    struct handle_entry *entries;
    int bits; /* It has 2^bits entries. */
};

#define DEFINE_HANDLES(name, bits)                                                                 \
    static struct handle_entry name##_entries[1 << (bits)];                                        \
    static const struct handles name = {name##_entries, (bits)}

/* `value` is not 0. Returns false if there is no room, which is rare below half of the entries. */
bool handles_put(const struct handles *table, uintptr_t key, uint64_t value);

/* Both give 0 for a key that is not there. */
uint64_t handles_get(const struct handles *table, uintptr_t key);
uint64_t handles_take(const struct handles *table, uintptr_t key);
