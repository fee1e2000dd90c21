/* TensorFlow's best-fit allocators, on GPUs and on the host. */
#pragma once

#include <stdbool.h>

/* Whether this thread is in a request to one. */
bool bfc_is_at_work(void);

/* An op is about to run on a GPU. Gives up the GPUs' memory unless it is from a known allocator. */
void bfc_check_gpu_allocator(void);
