/* Seeded choices. */
#pragma once

#include <stdint.h>

/* A number from 0 to below `limit`, the same on every machine for one seed. */
static inline int64_t pick(uint64_t *seed, int64_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return (int64_t)((*seed >> 33) % (uint64_t)limit);
}
