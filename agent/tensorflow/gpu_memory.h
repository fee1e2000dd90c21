/* Each GPU's blocks and totals, over all BFC allocators that TensorFlow has on it. */
#pragma once

#include <stdint.h>

/* `bytes` is negative for what is given back. A null `address` is a request that failed. */
void gpu_memory_put_block(int device, const void *address, int64_t bytes);
void gpu_memory_reserve(int device, int64_t bytes);
