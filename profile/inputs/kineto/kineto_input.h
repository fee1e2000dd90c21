/* Reads a trace of PyTorch's profiler (Kineto), of any schema since 2020, from CUDA or ROCm. */
#ifndef PROFILE_INPUTS_KINETO_KINETO_INPUT_H
#define PROFILE_INPUTS_KINETO_KINETO_INPUT_H

#include "profile/base/error.h"
#include "profile/inputs/import/import_events.h"

/* A file that has been read, and is ready for import_events_reduce(). */
struct kineto_trace {
    struct profile *profile;
    struct import_events events;
    string_id host; /* 0 if the trace does not name it */
};

/* Returns 0; -ENOMSG if the file is no Chrome trace, or is TensorFlow's; or another negative errno.
 */
int kineto_input_read(const char *path, const struct reduce_options *options,
                      struct kineto_trace *trace, char ***warnings, struct error *error);

#endif
