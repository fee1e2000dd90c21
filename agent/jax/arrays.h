/* Follows the arrays that are live on GPUs. A block's address on the tape is its array's handle. */
#pragma once

#include "agent/jax/pools.h"

/* Hooks the functions that make arrays without running a program, and those that free them. */
void arrays_hook(struct pjrt_api *api);

struct array_type arrays_type_of(const pjrt_buffer *array);

/* Puts the block of a new array. */
void arrays_add(struct pool *pool, const pjrt_buffer *array, const struct array_type *type);
bool arrays_has(const pjrt_buffer *array);

/* The memory of `argument` now belongs to `output`. Returns false if that argument is not known. */
bool arrays_donate(const pjrt_buffer *argument, const pjrt_buffer *output);

/* Names the holder of an array, if that is known. */
void arrays_put_argument(const pjrt_buffer *array, tape_name holder, bool trains);

/* A failed call may still give arrays. They have no memory, and fail any call that takes them. */
void arrays_add_failed(const pjrt_buffer *array);
bool arrays_has_failed(const pjrt_buffer *array);
