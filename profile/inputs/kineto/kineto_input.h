/* Reads a trace of PyTorch's profiler (Kineto), of any schema since 2020, from CUDA or ROCm.
 *
 * It gives a profile with only the header's facts, and the events to reduce into it. */
#pragma once

#include "profile/base/error.h"
#include "profile/inputs/import/import_events.h"

/* The caller owns the profile and the events, and passes both to import_events_reduce(). */
struct kineto_trace {
    struct profile *profile;
    struct import_events events;
    string_id host; /* 0 if the trace does not name it */
};

/* Returns 0 or a negative errno, which is -ENOMSG for no Chrome trace or for TensorFlow's. */
int kineto_input_read(const char *path, const struct reduce_options *options,
                      struct kineto_trace *trace, char ***warnings, struct error *error);
