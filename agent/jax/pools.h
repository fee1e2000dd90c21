/* The records of XLA's pool of memory on each GPU.
 *
 * XLA's allocator cannot be hooked. So blocks are the arrays that pass through PJRT, and totals are
 * what the allocator says of itself, as in device.memory_stats(). Where its peak is above anything
 * that we have seen, a block has come and gone within one call. */
#pragma once

#include "agent/jax/array_types.h"
#include "agent/jax/pjrt.h"

struct pool {
    int gpu; /* CUDA's number; -1 if its memory is not recorded */
    int64_t allocated, peak, reserved;
    bool has_new_peak; /* which is not on the tape yet */
};

struct pool pools_read(const pjrt_device *device);

/* The same for a GPU that has been read before. */
struct pool pools_read_again(int gpu);

/* Its figures as of the last record, which needs no call. `allocated` may be a little off. */
struct pool pools_recall(int gpu);

/* Changes `allocated` by `bytes`, and puts it as the total. `type` may be NULL. */
void pools_put_block(struct pool *pool, const void *key, int64_t bytes,
                     const struct array_type *type);

/* A block that has come and gone. If there is a new peak, it was reached with this block. With 0
 * `bytes`, it is as large as that peak needs, and there is none without one. */
void pools_put_transient(struct pool *pool, int64_t bytes);

/* `still_needed` is as in struct tape_block. */
void pools_put_failure(const struct pool *pool, int64_t bytes, const struct array_type *type,
                       int64_t still_needed);

/* How often a record has raised the peak of any GPU. */
int64_t pools_peak_count(void);

/* Puts a peak that was reached outside our hooks, or in the open span, on any GPU that is known. */
void pools_settle(void);

/* The size of the request in an error that says that a GPU is out of memory, to about four digits.
 * It is 0 for any other error, and for NULL. */
int64_t pools_failed_bytes(const pjrt_error *error);
