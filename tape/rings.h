/* The event path: each thread appends to its own ring, and the writer thread drains them all. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>
#include <time.h>

#define TAPE_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* 0 if the clock cannot be read. */
static inline int64_t tape_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline int64_t tape_now(void)
{
    return tape_clock_ns(CLOCK_MONOTONIC);
}

/* Appends a record with the current time. `fields` is the kind's struct, or NULL if it has none.
 * Never blocks, allocates or changes errno. If there is no room, the record is counted as lost. */
void tape_put(enum tape_kind kind, const void *fields);

/* The same, unless this thread has put nothing for longer than `silence_ns`; before a CUDA call,
 * only other calls count. Then it returns false, so that the caller can first say where the thread
 * has got to. The clock is read only once. */
bool tape_put_unless_after(int64_t silence_ns, enum tape_kind kind, const void *fields);

/* While closed, tape_put() does nothing. The rings start open. */
void tape_rings_set_open(bool open);
bool tape_rings_are_open(void);

/* Whether half of the room is taken by records that the writer has yet to drain. */
bool tape_rings_are_half_full(void);

/* When a thread last put some kinds of record; 0 if it never has. */
struct tape_progress {
    int64_t thread; /* 0 if the ring has none */
    int64_t last_span, last_launch;
    int64_t last_call; /* the end of a CUDA call, or INT64_MAX while one is open */
};

enum {
    TAPE_RING_COUNT = 2048
};

/* Any thread may ask. Returns false once `index` is past the rings that have been used. */
bool tape_rings_progress(uint32_t index, struct tape_progress *progress);

struct tape_drain {
    /* Comes before each run of a thread's records. */
    void (*thread)(void *context, uint32_t thread, bool first_time);
    void (*record)(void *context, const struct tape_record *record);
    void *context;
};

/* Hands over everything appended so far, and reclaims the rings of threads that have ended.
 * Returns a watermark: no record that is still to come has an earlier time. One caller only. */
int64_t tape_rings_drain(const struct tape_drain *drain);

/* Returns how many records were dropped since the last call. */
int64_t tape_rings_take_dropped(void);

/* Forgets all threads and records. Only for the child of a fork. */
void tape_rings_reset(void);
