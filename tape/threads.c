#include "tape/threads.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic int running;
static _Atomic pid_t counted_process; /* a fork's child has none of them */

static void *run_counted(void *function)
{
    ((void (*)(void))function)();
    running--;
    return NULL;
}

int tape_own_threads(void)
{
    return running;
}

int tape_start_thread(const char *name, void (*run)(void))
{
    if (atomic_exchange(&counted_process, getpid()) != getpid())
        running = 0;
    running++;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_counted, run);
    running -= error != 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!error) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return -error;
}

void tape_sleep_ms(int milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

void tape_wait_ms(_Atomic int *word, int value, int milliseconds)
{
    struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &limit, NULL, 0);
}

void tape_wake(_Atomic int *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
