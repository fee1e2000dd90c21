/* Puts the memory of one call of an executable on one device: which arrays are its arguments, its
 * outputs, and the one block in which XLA keeps all of its temporaries. */
#pragma once

#include "agent/jax/executables.h"

struct device_call {
    const struct executable *executable;
    const pjrt_device *device;
    pjrt_buffer *const *arguments;
    size_t argument_count;
    pjrt_buffer *const *outputs; /* NULL if the call has returned an error */
    /* A peak was set since its last call began, whose outputs this one may take and so name. */
    bool follows_peak;
};

/* Both come after the call has returned. */
void call_memory_put(const struct device_call *call);
void call_memory_put_failure(const struct device_call *call, const pjrt_error *error);
