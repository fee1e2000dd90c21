/*
 * Replaces clock_gettime for the whole process. The monotonic and real-time clocks stand still
 * from their first reading, move only when they are set, and stay a constant apart.
 */
#pragma once

#include <stdint.h>

/* Takes a time on CLOCK_MONOTONIC that is not earlier than the last. */
void scripted_clock_set(int64_t time_ns);

/* Lets the clocks run on from where they stand. */
void scripted_clock_release(void);

/* The machine's own CLOCK_MONOTONIC. */
int64_t true_now_ns(void);
