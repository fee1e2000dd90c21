#include "agent/tensorflow/completion.h"

#include "host_timers/timers.h"

#include <stdatomic.h>

enum {
    MAX_WAITING = 8192,
    MAX_TRIES = 64
};

/* Copies of the wrapper share one. `users` counts them, plus 1 until the original is destroyed. */
static struct waiter {
    _Atomic int users;
    int64_t span;
    struct cxx_function original;
} waiters[MAX_WAITING];

static struct waiter *claim(void)
{
    static _Atomic unsigned next;
    for (int i = 0; i < MAX_TRIES; i++) {
        struct waiter *waiter = &waiters[next++ % MAX_WAITING];
        int unused = 0;
        if (atomic_compare_exchange_strong(&waiter->users, &unused, 2))
            return waiter;
    }
    return NULL;
}

static void invoke(const struct cxx_functor *wrapper)
{
    struct waiter *waiter = wrapper->words[0];
    timer_end(waiter->span);
    waiter->original.invoke(&waiter->original.functor);
}

static bool manage(struct cxx_functor *to, const struct cxx_functor *from,
                   enum cxx_operation operation)
{
    struct waiter *waiter = (operation == CXX_DESTROY ? to : from)->words[0];
    struct cxx_functor *original = &waiter->original.functor;
    if (operation == CXX_CLONE) {
        waiter->users++;
        *to = *from;
    } else if (operation != CXX_DESTROY) {
        return waiter->original.manage(to, original, operation);
    } else if (--waiter->users == 1) {
        waiter->original.manage(original, original, CXX_DESTROY);
        waiter->users = 0;
    }
    return false;
}

bool completion_watch(struct cxx_function *done, int64_t span)
{
    struct waiter *waiter = done->manage ? claim() : NULL;
    if (!waiter)
        return false;
    waiter->span = span;
    waiter->original = *done;
    *done = (struct cxx_function){{{waiter}}, manage, invoke};
    return true;
}
