/* Decides when to give up on a kernel that holds back every later record.
 *
 * CUPTI returns its buffers in order, so nothing arrives while one kernel runs, on whatever stream.
 * A forced flush ends that, at the price of the times of all work that is unfinished just then. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The buffers that CUPTI has at one moment, as pool.h numbers them. */
struct backlog {
    int64_t time;
    int64_t oldest_serial, newest_serial;
    int64_t bytes;
};

/* Starts as zeros. */
struct backlog_watch {
    struct backlog last;
    int64_t stuck_since;           /* the oldest buffer has been the same */
    int64_t grew_at, launching_ns; /* since then */
};

/* Call this after each unforced flush. */
bool backlog_needs_forced_flush(struct backlog_watch *watch, struct backlog now);
