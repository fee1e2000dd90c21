/* Tensors in the host's memory, from TensorFlow's plain allocator and from its BFC allocators. */
#pragma once

#include "agent/tensorflow/api.h"
#include "tape/records.h"

/* A null `address` is a request that failed. */
void host_memory_put_block(const void *address, int64_t bytes);
void host_memory_put_free(const void *address);

/* TensorFlow has made the BFC allocator that TF_CPU_ALLOCATOR_USE_BFC asks for. */
void host_memory_note_bfc(void);
bool host_memory_uses_bfc(void);

/* The first call of each makes one small tensor, and gives up the host's memory unless its block is
 * seen to come and go. The C API's tensors and those of ops can take different ways through the
 * allocator; the second needs a TFE_Op. Not for hooks that run under TensorFlow's locks. */
void host_memory_check_raw_blocks(const struct tensorflow_api *tf);
void host_memory_check_tensors(const struct tensorflow_api *tf, const void *op);

void host_memory_warn_if_missed(void);

void host_memory_after_fork(void);
