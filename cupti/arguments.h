/* Records what the arguments of a CUDA call say. Only after it has succeeded are they sound. */
#ifndef CUPTI_ARGUMENTS_H
#define CUPTI_ARGUMENTS_H

#include "cupti/call_rules.h"
#include "cupti/library.h"

void arguments_put_virtual_memory(CUpti_CallbackId id, const void *parameters);

/* `is_per_thread`: the caller was built with a default stream for each thread. */
void arguments_put_order(const CUpti_CallbackData *data, enum call_effect effect,
                         bool is_per_thread);

#endif
