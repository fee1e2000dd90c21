/* Small helpers for every part of simgpu. A test tool may stop when memory runs out. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

static inline void *checked(void *memory)
{
    if (!memory) {
        fputs("simgpu: out of host memory\n", stderr);
        abort();
    }
    return memory;
}

#define NEW(type) ((type *)checked(calloc(1, sizeof(type))))

/* Makes room for `array[count]`. Capacity is implied: the next power of two. */
#define GROW(array, count)                                                                         \
    do {                                                                                           \
        size_t used_ = (count);                                                                    \
        if ((used_ & (used_ - 1)) == 0)                                                            \
            (array) = checked(realloc(array, (used_ ? 2 * used_ : 1) * sizeof(*(array))));         \
    } while (0)

static inline void unlock_on_leaving(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds a mutex until the end of the enclosing block. */
#define HOLD(mutex)                                                                                \
    __attribute__((cleanup(unlock_on_leaving), unused)) pthread_mutex_t *const held_ =             \
        (pthread_mutex_lock(mutex), (mutex))

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static inline struct timespec timespec_from_ns(int64_t ns)
{
    return (struct timespec){ns / NS_PER_SECOND, ns % NS_PER_SECOND};
}

static inline void sleep_ns(int64_t ns)
{
    struct timespec duration = timespec_from_ns(ns);
    nanosleep(&duration, NULL);
}

/* It takes none of the program's signals. Faults stay unblocked, so that the guard pages can report
 * them. */
static inline void start_driver_thread(void *(*run)(void *), const char *name)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) != 0)
        checked(NULL);
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* FNV-1a. */
static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    return hash;
}
