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

/* For cudaMemcpy and cudaMemcpyAsync: the source if that is copied to the host, or else NULL. */
const void *arguments_downloaded(const CUpti_CallbackData *data);

/* Where a call's parameters have its stream. */
struct stream_place {
    size_t offset;            /* plus one; 0 if it has none that we know of */
    bool is_in_configuration; /* the offset is into the struct that the first one points at */
};

/* `name` has no version or other suffix. */
struct stream_place arguments_find_stream(const char *name, enum call_effect effect);

/* Returns a number that tells the call's stream from others, or 0. It calls no CUPTI function. */
int64_t arguments_queue(const CUpti_CallbackData *data, struct stream_place place,
                        bool is_per_thread);
