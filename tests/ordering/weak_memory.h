/* A processor with the weakest ordering that C11 allows for, on which real code can be tried.
 *
 * The code is compiled for ThreadSanitizer, whose calls arrive here instead. Its threads take turns
 * at random. An atomic load may return any of the last few stores that ordering does not rule out,
 * and two plain accesses that nothing orders are a fault. A store is seen by all within half a
 * millisecond, and no load sees a store that has yet to run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WEAK_THREADS = 8
};

/* Runs `first` as a thread, until all threads have ended or there is a fault, which it returns. */
const char *weak_run(uint64_t seed, void (*first)(int thread));

/* These are for the threads, whose ids count from 1. */
int weak_start_thread(void (*run)(int thread));
int weak_own_thread(void);
/* If it has, all that it did is now visible, as when the kernel gives that answer. */
bool weak_has_ended(int thread);
/* In nanoseconds. The thread may lose its turn before and after the reading. */
int64_t weak_now(void);
void weak_fault(const char *what);

/* How many places in the code have so far asked for just acquire or just release order. */
int weak_ordering_places(void);
/* Makes one of them relaxed, or none for -1. */
void weak_relax_place(int place);

/* For instrumentation.c. `place` is the address of the calling code. */
enum weak_update {
    WEAK_EXCHANGE,
    WEAK_ADD,
    WEAK_COMPARE
};

struct weak_access {
    void *address;
    size_t size;
    int order;
    const void *place;
};

void weak_touch(const void *address, bool is_write);
uint64_t weak_load(struct weak_access access);
void weak_store(struct weak_access access, uint64_t value);
/* Returns the value before. */
uint64_t weak_update(struct weak_access access, enum weak_update how, uint64_t value,
                     uint64_t expected);
