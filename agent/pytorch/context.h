/* Tells the tape where each thread's Python is. All but the start is safe in any hook. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>
#include <stdint.h>

struct context {
    uint32_t changes;  /* counts this thread's TAPE_CONTEXT records */
    int64_t optimizer; /* tells apart those whose step() or zero_grad() is running; 0 if none */
    int64_t module, site, flags; /* as in struct tape_context */
};

/* For the thread that is starting a framework, whose package is "torch" or "jax". A job may start
 * both. Warns if this Python cannot be read, and returns whether it can. */
bool context_start(void *library, const char *framework);
bool context_is_started(void);

/* Puts a TAPE_CONTEXT if the calling thread has moved. `op` is an op that is starting, or NULL.
 * Until it ends, calls from the same frame are answered without reading the stack. */
struct context context_update(const void *op);

/* As in struct tape_context, as of this thread's last update. */
tape_name context_stack(void);

/* False under torch.no_grad(), on this thread. It reads no stack. */
bool context_records_gradients(void);

/* Whether FSDP was making room for whole parameters, as of this thread's last update. */
bool context_was_unsharding(void);

/* While ops are off: puts the thread's context with a flag that its stack does not show. */
void context_put_with(enum tape_context_flag flag);

void context_end_op(const void *op);

/* For what happens outside ops, which would otherwise get the line of the last one. */
void context_refresh(void);

/* While ops are off, nothing would tell the tape when the thread has moved on. */
void context_forget(void);

/* Holds off context_forget() on this thread, for a hook that is known to stay at one line. */
void context_hold(bool holds);

/* In the child of a fork. */
void context_after_fork(void);
