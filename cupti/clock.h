/* Turns CUPTI's times into the tape's.
 *
 * CUPTI's clock is the wall clock, which can be stepped. Giving CUPTI our own clock corrupts times
 * in several releases, so we sample both clocks instead. An era is a stretch with one offset. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    CLOCK_MAX_ERAS = 32
};

struct clock_era {
    int64_t offset;   /* CUPTI's time less ours */
    int64_t earliest; /* in our time: the last sample before this era, and the first after it */
    int64_t latest;
};

struct clock_history {
    struct clock_era eras[CLOCK_MAX_ERAS]; /* newest first */
    int count;
    int64_t now;
};

/* Samples the clocks and returns what is known so far. Thread-safe. */
struct clock_history clock_sample(void);

/* Adds one pair of readings. */
void clock_history_add(struct clock_history *history, int64_t our_time, int64_t cupti_time);

/* Returns false if the interval is missing, reversed, or at no time that has passed. */
bool clock_convert(const struct clock_history *history, uint64_t cupti_start, uint64_t cupti_end,
                   int64_t *start, int64_t *duration);
