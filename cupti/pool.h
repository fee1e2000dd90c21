/* The memory behind the buffers that we lend to CUPTI. Every function is thread-safe, and takes no
 * lock. The pool has 12 MiB of its own, and maps more only while all of that is lent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    POOL_PAGE_BYTES = 4096,
    POOL_MOST_PAGES = 64, /* in one buffer */
    POOL_MOST_MIB = 1024,
};

/* A held buffer may go on filling. Only records up to the call `last_id` were in it at `at`. */
struct hold {
    int64_t at; /* 0 if it was never marked */
    uint32_t last_id;
};

struct loan {
    int64_t serial; /* counts from 1, in the order of lending */
    struct hold hold;
    bool is_for_us; /* false if it was lent while only the job's profiler was tracing */
};

/* `pages` is a power of two. Returns NULL if the pool would pass `most_mib`, or cannot grow. */
uint8_t *pool_lend(int pages, int most_mib, bool is_for_us);

/* CUPTI has given a buffer back. Returns false if it is not ours. */
bool pool_receive(const uint8_t *buffer, struct loan *loan);

/* The records of a received buffer have been read. Until then it counts as lent. */
void pool_release(const uint8_t *buffer);

int64_t pool_newest_serial(void);

/* The buffers that are lent now may never come back. pool_oldest_serial() and pool_mark_held()
 * pass over them. */
void pool_write_off(void);

/* INT64_MAX if nothing is lent. */
int64_t pool_oldest_serial(void);

int64_t pool_lent_bytes(void);

/* Marks our unmarked buffers that were lent before `lent_before`, and returns their number. */
int pool_mark_held(int64_t lent_before, struct hold hold);
