/* Tensors in the host's memory, from TensorFlow's plain allocator and from its BFC allocators. */
#ifndef AGENT_TENSORFLOW_HOST_MEMORY_H
#define AGENT_TENSORFLOW_HOST_MEMORY_H

#include "tape/records.h"

/* A null `address` is a request that failed. */
void host_memory_put_block(const void *address, int64_t bytes);
void host_memory_put_free(const void *address);

/* Records no more blocks, because some cannot be seen and totals would be too low. */
void host_memory_give_up(void);
void host_memory_warn_if_missed(void);

void host_memory_after_fork(void);

#endif
