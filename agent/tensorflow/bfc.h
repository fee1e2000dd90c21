/* TensorFlow's best-fit allocators, on GPUs and on the host. */
#ifndef AGENT_TENSORFLOW_BFC_H
#define AGENT_TENSORFLOW_BFC_H

#include <stdbool.h>

/* Whether this thread is in a request to one. */
bool bfc_is_at_work(void);

/* Whether the one exists that TF_CPU_ALLOCATOR_USE_BFC asks for. */
bool bfc_serves_cpu(void);

/* Whether one exists for a GPU. */
bool bfc_serves_gpu(void);

#endif
