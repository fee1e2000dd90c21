/* What every unit test includes. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A number from 0 to below `limit`, the same on every machine for one seed. */
static inline int64_t pick(uint64_t *seed, int64_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return (int64_t)((*seed >> 33) % (uint64_t)limit);
}

#endif
