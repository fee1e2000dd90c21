/* For objects that we know only by their addresses. */
#pragma once

#include <stdint.h>
#include <string.h>

/* 2^64 over the golden ratio, which carries every bit of a number into the top ones. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* An index into a table of 2^bits entries. */
static inline size_t hash_address(uintptr_t address, int bits)
{
    return address * HASH_MULTIPLIER >> (64 - bits);
}

static inline void *pointer_at(const void *base, size_t offset)
{
    void *pointer;
    memcpy(&pointer, (const char *)base + offset, sizeof(pointer));
    return pointer;
}

static inline int32_t int32_at(const void *base, size_t offset)
{
    int32_t value;
    memcpy(&value, (const char *)base + offset, sizeof(value));
    return value;
}

static inline int64_t int64_at(const void *base, size_t offset)
{
    int64_t value;
    memcpy(&value, (const char *)base + offset, sizeof(value));
    return value;
}
