/* The model keeps time on CLOCK_MONOTONIC. Only what it reports is on CLOCK_REALTIME. */
#pragma once

#include <stdint.h>

int64_t clock_now_ns(void);
void clock_wait_until(int64_t model_ns);

/* What CLOCK_REALTIME read, or will read, at that moment. */
int64_t clock_to_realtime(int64_t model_ns);

/* Steps CLOCK_REALTIME at a moment that is later than every time converted so far. */
void clock_step_at(int64_t model_ns, int64_t step_ns);
