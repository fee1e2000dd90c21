/* Records what the arguments of a CUDA call say. Only after it has succeeded are its pointers and
 * handles sound. */
#pragma once

#include "cupti/call_rules.h"
#include "cupti/library.h"

void arguments_put_virtual_memory(CUpti_CallbackId id, const void *parameters);

/* `is_per_thread`: the caller was built with a default stream for each thread. */
void arguments_put_order(const CUpti_CallbackData *data, enum call_effect effect,
                         bool is_per_thread);

/* At the end of any outermost call that allocates or frees, whether it has failed or not. */
void arguments_put_failed_request(const char *name, const CUpti_CallbackData *data);
