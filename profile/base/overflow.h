/* Keeps sums of a file's figures from wrapping unnoticed.
 *
 * Readers refuse the figures that no run can have, and can say where those are. As a second check,
 * the analysis is compiled with -fsanitize=signed-integer-overflow, whose handlers are here. That
 * also covers digests, and figures of several files that are too large only together. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* This bounds one size, count, or duration in nanoseconds, where it is 13 days. */
#define MAX_AMOUNT (INT64_C(1) << 50)

/* This bounds the sum of an input's durations, where it is 36 years, and that of its sizes. */
#define MAX_SUM_OF_FIGURES (INT64_C(1) << 60)

static inline bool is_within(int64_t value, int64_t limit)
{
    return value > -limit && value < limit;
}

/* Adds the size of `value`, which must be within MAX_SUM_OF_FIGURES. Returns false, now and from
 * then on, once the sum is not. */
static inline bool sum_stays_possible(int64_t *sum, int64_t value)
{
    if (*sum < MAX_SUM_OF_FIGURES)
        *sum += value < 0 ? -value : value;
    return *sum < MAX_SUM_OF_FIGURES;
}

/* `handler` is called on each overflow. If it returns, the result wraps. */
void overflow_set_handler(void (*handler)(void));

/* Whether any checked operation has overflowed since this process started. */
bool overflow_has_happened(void);
