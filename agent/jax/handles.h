/* A table from the plugin's handles to what we know of them. It takes no lock, and maps its memory
 * at the first put, so that other jobs have none. Any thread may use it, but each key belongs to
 * one thread at a time, as its object does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It starts with only `bits`, and has 2^bits entries. */
struct handles {
    int bits;
    struct handle_entry *_Atomic entries;
};

/* `value` is not 0. Returns false if there is no room, which is rare below half of the entries. */
bool handles_put(struct handles *table, uintptr_t key, uint64_t value);

/* Both give 0 for a key that is not there. */
uint64_t handles_get(const struct handles *table, uintptr_t key);
uint64_t handles_take(const struct handles *table, uintptr_t key);
